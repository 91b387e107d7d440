//! The drafts that one file gave, and writing them into the project.

use std::collections::HashSet;
use std::path::Path;

use indexmap::IndexMap;
use serde::Serialize;

use super::drafts::Draft;
use super::earlier::ledger_path;
use super::files::{self, Files};
use super::secret::Secret;
use super::toml_text::comment;
use super::words::{free_name, name_from};
use crate::error::Result;
use crate::project::Project;
use crate::store::Store;
use crate::text::tail;

/// Well under the limit on a project's file, which leaves room for the expected calls.
const FILE_BYTES: usize = 2 << 20;

#[derive(Default, Serialize)]
pub struct Found {
    /// By digest, in the order first seen, each with a count of its repeats.
    #[serde(skip)]
    pub drafts: IndexMap<String, Draft>,
    /// The text of each host that the drafts name and the project lacks.
    #[serde(skip)]
    pub hosts: IndexMap<String, String>,
    pub rows_without_question: usize,
    /// The headings of the questions' columns.
    pub columns: Vec<String>,
    pub name_columns: Vec<String>,
    pub warnings: Vec<String>,
}

impl Found {
    /// A repeat adds to the count of the first draft.
    pub fn add(&mut self, draft: Draft) {
        self.drafts
            .entry(draft.digest.clone())
            .and_modify(|first| first.count += 1)
            .or_insert(draft);
    }

    /// Writes these drafts, in files named after `stem`, and their hosts. Gives the paths.
    pub fn write(
        &self,
        drafts: &[&Draft],
        project: &Project,
        stem: &str,
        secret: &Secret,
    ) -> Result<Vec<String>> {
        let preface = comment(
            "Drafts from `hostsim import`, the most asked first. For each one that you want: check \
             it for personal data, say what should happen (`calls`, `answer`), and remove \
             `draft = true`. Keep `imported`: it stops the question from being added again.",
        );
        let mut ids: HashSet<String> = project.cases.iter().map(|case| case.id.clone()).collect();
        let mut new_files = Files::new();
        let mut ledgers = Files::new();
        let mut drafts_left = drafts.iter().peekable();
        while drafts_left.peek().is_some() {
            let path = files::free_path(&project.dir, "cases", stem, &new_files);
            let mut text = preface.clone();
            let mut keys = String::new();
            while let Some(draft) = drafts_left.next_if(|_| text.len() < FILE_BYTES) {
                let key = secret.key(&draft.digest);
                let id = case_id(draft, &key, &ids);
                text.extend(["\n", &draft.toml(&id, Some(&key))]);
                keys.extend([&key, "\n"]);
                ids.insert(id);
            }
            new_files.insert(path.clone(), text);
            ledgers.insert(path, keys);
        }
        for name in drafts.iter().filter_map(|draft| draft.host.as_ref()) {
            if let Some(text) = self.hosts.get(name) {
                new_files
                    .entry(format!("hosts/{name}.toml"))
                    .or_insert_with(|| text.clone());
            }
        }
        let written = files::create_all(&project.dir, new_files)?;
        for (path, keys) in ledgers {
            // Opening the store makes its folder, and keeps that out of commits.
            Store::open(&project.dir)?;
            files::replace(&ledger_path(&project.dir, Path::new(&path)), &keys)?;
        }
        Ok(written)
    }
}

/// The question's first words. Many questions start alike, so a clash takes digits from the key:
/// counting up from 2 each time would be quadratic.
fn case_id(draft: &Draft, key: &str, taken: &HashSet<String>) -> String {
    let words = name_from(draft.ask.first().map_or("", String::as_str), 5, "question");
    if !taken.contains(&words) {
        return words;
    }
    free_name(&format!("{words}-{}", tail(key, 6)), |id| {
        !taken.contains(id)
    })
}

//! Draft cases: merged, told apart from earlier imports, and written as TOML.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::files::{self, Files};
use super::toml_text::{comment, inline, string, strings};
use super::words::{free_name, name_from};
use crate::checked::template::escape;
use crate::error::Result;
use crate::json::fingerprint;
use crate::project::Project;
use crate::store::Store;

/// Well under the limit on a project's file, which leaves room for the expected calls.
const FILE_BYTES: usize = 2 << 20;
const KEY_DIGITS: usize = 16;

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub tool: String,
    pub args: Value,
}

#[derive(Debug, Default)]
pub struct Draft {
    pub key: String,
    pub count: usize,
    /// The user's turns, as plain text.
    pub ask: Vec<String>,
    pub calls: Option<Vec<Call>>,
    pub host: Option<String>,
    pub note: Option<String>,
}

impl Draft {
    /// Drafts with the same `identity` are repeats.
    pub fn new(identity: &str, ask: Vec<String>) -> Self {
        Self { key: key(identity), count: 1, ask, ..Self::default() }
    }

    pub fn toml(&self, id: &str) -> String {
        let mut text = self.note.as_deref().map(comment).unwrap_or_default();
        let ask = match self.ask.as_slice() {
            [question] => string(&escape(question)),
            turns => strings(turns.iter().map(|turn| escape(turn))),
        };
        text += &format!("[[case]]\nid = {}\nask = {ask}\n", string(id));
        if let Some(calls) = &self.calls {
            text += &format!("calls = {}\n", calls_toml(calls));
        }
        if let Some(host) = &self.host {
            text += &format!("hosts = {}\n", strings([host]));
        }
        text += "draft = true\n";
        if !self.key.is_empty() {
            text += &format!("imported = {{ key = \"{}\", count = {} }}\n", self.key, self.count);
        }
        text
    }
}

pub fn calls_toml(calls: &[Call]) -> String {
    let call = |call: &Call| {
        let args = call.args.as_object().filter(|args| !args.is_empty());
        let args = args.map(|_| format!(", args = {}", inline(&call.args, escape)));
        format!("{{ tool = {}{} }}", string(&call.tool), args.unwrap_or_default())
    };
    match calls.iter().map(call).collect::<Vec<_>>().as_slice() {
        [] => "[]".into(),
        [only] => format!("[{only}]"),
        several => format!("[\n  {},\n]", several.join(",\n  ")),
    }
}

/// Letter case, accents, spacing and the punctuation around words make no new question.
fn key(identity: &str) -> String {
    let folded = super::words::fold(identity);
    let words =
        folded.split_whitespace().map(|word| word.trim_matches(|c| "¿?¡!.,;:…".contains(c)));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    fingerprint(&words.join(" "))[..KEY_DIGITS].to_owned()
}

/// What a file gave.
#[derive(Default, Serialize)]
pub struct Found {
    /// By key, in the order first seen, each with a count of its repeats.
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
    pub fn add(&mut self, draft: Draft) {
        self.drafts.entry(draft.key.clone()).and_modify(|first| first.count += 1).or_insert(draft);
    }

    /// The drafts that the project has not had before, the most asked first.
    pub fn new_to(&self, project: &Project) -> Vec<&Draft> {
        let files = std::fs::read_dir(project.dir.join("cases")).into_iter().flatten().flatten();
        let files =
            files.map(|file| file.path()).filter(|path| path.extension() == Some("toml".as_ref()));
        let ledgers = files.map(|path| ledger(&project.dir, &path));
        let written = ledgers.flat_map(std::fs::read_to_string).collect::<String>();
        let mut known: HashSet<_> = written.lines().map(str::to_owned).collect();
        known.extend(project.cases.iter().map(|case| match &case.imported {
            Some(imported) => imported.key.clone(),
            None => key(&case.question()),
        }));
        let mut new: Vec<_> = self.drafts.values().filter(|d| !known.contains(&d.key)).collect();
        new.sort_by_key(|draft| std::cmp::Reverse(draft.count));
        new
    }

    /// Writes these drafts, in files named after `stem`, and their hosts. Gives the paths.
    pub fn write(&self, drafts: &[&Draft], project: &Project, stem: &str) -> Result<Vec<String>> {
        let preface = comment(
            "Drafts from `hostsim import`, the most asked first. For each one that you want: check \
         it for personal data, say what should happen (`calls`, `answer`), and remove \
         `draft = true`. Keep `imported`: it stops the question from being added again.",
        );
        let mut ids: HashSet<String> = project.cases.iter().map(|case| case.id.clone()).collect();
        let (mut new, mut keys) = (Files::new(), Files::new());
        let mut drafts_left = drafts.iter().peekable();
        while drafts_left.peek().is_some() {
            let path = |name: &str| format!("cases/{name}.toml");
            let is_free =
                |path: &str| !files::exists(&project.dir, path) && !new.contains_key(path);
            let path = path(&free_name(stem, |name| is_free(&path(name))));
            let text = new.entry(path.clone()).or_insert(preface.clone());
            while let Some(draft) = drafts_left.next_if(|_| text.len() < FILE_BYTES) {
                let id = id(draft, &ids);
                text.extend(["\n", &draft.toml(&id)]);
                keys.entry(path.clone()).or_default().extend([&draft.key, "\n"]);
                ids.insert(id);
            }
        }
        for (name, text) in drafts.iter().filter_map(|d| self.hosts.get_key_value(d.host.as_ref()?))
        {
            new.entry(format!("hosts/{name}.toml")).or_insert_with(|| text.clone());
        }
        let written = files::create_all(&project.dir, new)?;
        for (path, keys) in keys {
            // The store's folder is kept out of commits by whoever makes it, so the store does.
            Store::open(&project.dir)?;
            files::replace(&ledger(&project.dir, Path::new(&path)), &keys)?;
        }
        Ok(written)
    }
}

/// Lists the keys that a file of cases was written with, so that a case deleted since stays out.
fn ledger(dir: &Path, cases: &Path) -> PathBuf {
    let name = cases.file_name().unwrap_or_default();
    dir.join(".hostsim/imported").join(name).with_extension("keys")
}

/// The question's first words. Many start alike, so a clash takes digits from the key: counting
/// up from 2 each time would be quadratic.
fn id(draft: &Draft, taken: &HashSet<String>) -> String {
    let words = name_from(draft.ask.first().map_or("", String::as_str), 5, "question");
    match taken.contains(&words) {
        false => words,
        true => free_name(&format!("{words}-{}", &draft.key[..6]), |id| !taken.contains(id)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;
    use crate::project::{CaseFile, Context};

    #[test]
    fn only_a_difference_in_words_makes_a_new_question() {
        assert_eq!(key("¿Dónde está  mi pedido?"), key("donde esta mi PEDIDO"));
        assert_ne!(key("Refund 1.50"), key("Refund 150"));
        assert_ne!(key("Add -5"), key("Add 5"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), ..Default::default() })]

        #[test]
        fn any_text_comes_back_from_a_case_file_unchanged(
            text in r#"(\{\{|\}\}|\{%|\{#|'''|"""|[\\"'\n\t\x00-\x1f\x7f #a-z]|\PC){0,30}x"#,
        ) {
            let call = Call { tool: "tool".into(), args: json!({&text: [text]}) };
            let draft = Draft {
                calls: Some(vec![call.clone()]),
                note: Some(text.clone()),
                ..Draft::new(&text, vec![text.clone()])
            };
            let file: CaseFile = toml::from_str(&draft.toml("id")).unwrap();
            let context = Context { results: Vec::new(), today: "", trial: 0 };
            prop_assert_eq!(file.case[0].ask[0].render(&context).unwrap(), text);
            prop_assert_eq!(context.fill(&file.case[0].expected()[0].args).unwrap(), call.args);
        }
    }
}

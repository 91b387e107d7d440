//! Tells which drafts a project has had before, whichever checkout or release imported them.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::drafts::{Draft, digest};
use super::files::STORE_FOLDER;
use super::found::Found;
use super::personal::MASK;
use super::secret::Secret;
use super::words::question_words;
use crate::checked::template::escape;
use crate::project::{Case, Project};

/// Lists the keys that a file of cases was written with, so that a case deleted since stays out.
pub fn ledger_path(dir: &Path, cases: &Path) -> PathBuf {
    let name = cases.file_name().unwrap_or_default();
    dir.join(STORE_FOLDER)
        .join("imported")
        .join(name)
        .with_extension("keys")
}

/// The keys in the ledgers of the case files that still exist.
fn keys_in_ledgers(dir: &Path) -> HashSet<String> {
    let mut keys = HashSet::new();
    for file in std::fs::read_dir(dir.join("cases"))
        .into_iter()
        .flatten()
        .flatten()
    {
        let path = file.path();
        if path.extension() == Some("toml".as_ref()) {
            let ledger = std::fs::read_to_string(ledger_path(dir, &path)).unwrap_or_default();
            keys.extend(ledger.lines().map(str::to_owned));
        }
    }
    keys
}

impl Found {
    /// The drafts that the project has not had before, the most asked first.
    pub fn new_to(&self, project: &Project, secret: &Secret) -> Vec<&Draft> {
        let paired = self.paired_with_cases(project, secret);
        let in_project: HashSet<_> = paired.iter().map(|(draft, _)| &draft.digest).collect();
        let written = keys_in_ledgers(&project.dir);
        let is_new = |draft: &&Draft| {
            !in_project.contains(&draft.digest)
                && !written.contains(&draft.digest)
                && !written.contains(&secret.key(&draft.digest))
        };
        let mut new: Vec<_> = self.drafts.values().filter(is_new).collect();
        new.sort_by_key(|draft| std::cmp::Reverse(draft.count));
        new
    }

    /// Each of the project's cases that stands for one of the drafts.
    pub fn paired_with_cases<'a>(
        &self,
        project: &'a Project,
        secret: &Secret,
    ) -> Vec<(&Draft, &'a Case)> {
        let by_key: HashMap<_, _> = self
            .drafts
            .values()
            .map(|draft| (secret.key(&draft.digest), draft))
            .collect();
        let mut paired = Vec::new();
        let mut foreign = Vec::new();
        for case in project.cases.iter().map(|case| case.value.as_ref()) {
            let draft = match &case.imported {
                Some(imported) if secret.is_foreign(&imported.key) => {
                    foreign.push(case);
                    continue;
                }
                // A key from before there were secrets is the digest itself.
                Some(imported) => by_key
                    .get(&imported.key)
                    .copied()
                    .or(self.drafts.get(&imported.key)),
                None => self.drafts.get(&digest(&case.question())),
            };
            paired.extend(draft.map(|draft| (draft, case)));
        }
        if !foreign.is_empty() {
            let taken: HashSet<_> = paired
                .iter()
                .map(|(draft, _)| draft.digest.clone())
                .collect();
            let left = self
                .drafts
                .values()
                .filter(|draft| !taken.contains(&draft.digest));
            let mut wordings = Wordings::of(left);
            paired.extend(
                foreign
                    .into_iter()
                    .filter_map(|case| Some((wordings.take(case)?, case))),
            );
        }
        paired
    }
}

/// Drafts by their words. Under another secret a question has another key and other stand-ins, so
/// only the words around the stand-ins can tell it.
#[derive(Default)]
struct Wordings<'a> {
    /// By a question's length in words: how many words hold a stand-in, and which.
    masks: HashMap<usize, BTreeSet<(usize, Vec<usize>)>>,
    drafts: HashMap<Vec<String>, VecDeque<&'a Draft>>,
}

impl<'a> Wordings<'a> {
    fn of(drafts: impl Iterator<Item = &'a Draft>) -> Self {
        let mut wordings = Self::default();
        for draft in drafts {
            let turns: Vec<_> = draft.masked.iter().map(|turn| escape(turn)).collect();
            let words = question_words(&turns.join("\n"));
            let masked: Vec<_> = (0..words.len())
                .filter(|&at| words[at].contains(MASK))
                .collect();
            wordings
                .drafts
                .entry(without(&words, &masked))
                .or_default()
                .push_back(draft);
            wordings
                .masks
                .entry(words.len())
                .or_default()
                .insert((masked.len(), masked));
        }
        wordings
    }

    /// Removes the draft that shares the most words with `case`, and differs only in stand-ins.
    fn take(&mut self, case: &Case) -> Option<&'a Draft> {
        let words = question_words(&case.question());
        let mut masks = self.masks.get(&words.len())?.iter();
        masks.find_map(|(_, masked)| self.drafts.get_mut(&without(&words, masked))?.pop_front())
    }
}

/// The words, with a blank at each of these places.
fn without(words: &[String], places: &[usize]) -> Vec<String> {
    let mut words = words.to_vec();
    for &place in places {
        words[place].clear();
    }
    words
}

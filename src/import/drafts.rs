//! Draft cases: merged, told apart from earlier imports, and written as TOML.

use std::collections::HashSet;
use std::path::Path;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::files::{self, NewFile};
use super::toml_text::{comment, inline, string, strings, untemplated};
use super::words::{free_name, name_from};
use crate::checked::template::escape;
use crate::error::Result;
use crate::json::fingerprint;
use crate::project::Project;
use crate::store::Store;

/// Well under the limit on a project's file, which leaves room for the expected calls.
const FILE_BYTES: usize = 2 << 20;
const KEY_DIGITS: usize = 16;
/// For each file that was written, the keys that it had: a case deleted since then stays out.
const LEDGER: &str = ".hostsim/imported";

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub tool: String,
    pub args: Value,
}

#[derive(Debug, Default)]
pub struct Draft {
    pub key: String,
    pub count: u64,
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
        inline(&json!({"tool": call.tool, "args": args.map(|_| untemplated(&call.args))}))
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

/// Drafts in the order first seen, each with a count of its repeats.
#[derive(Default)]
pub struct Drafts(IndexMap<String, Draft>);

impl Drafts {
    pub fn add(&mut self, draft: Draft) {
        self.0.entry(draft.key.clone()).and_modify(|first| first.count += 1).or_insert(draft);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// With the repeats.
    pub fn total(&self) -> u64 {
        self.0.values().map(|draft| draft.count).sum()
    }

    pub fn keys(&self) -> HashSet<String> {
        self.0.keys().cloned().collect()
    }

    /// Those that the project has not had before, the most asked first.
    pub fn new_to(self, project: &Project) -> Vec<Draft> {
        let mut known = keys_written(&project.dir);
        known.extend(project.cases.iter().map(|case| match &case.imported {
            Some(imported) => imported.key.clone(),
            None => key(&case.question()),
        }));
        let mut new: Vec<_> =
            self.0.into_values().filter(|draft| !known.contains(&draft.key)).collect();
        new.sort_by_key(|draft| std::cmp::Reverse(draft.count));
        new
    }
}

fn keys_written(dir: &Path) -> HashSet<String> {
    let read =
        |name: &String| std::fs::read_to_string(dir.join(LEDGER).join(name).with_extension("keys"));
    let lists: Vec<_> = files::case_files(dir).iter().flat_map(read).collect();
    lists.iter().flat_map(|list| list.lines()).map(str::to_owned).collect()
}

/// What the files made from this one are named after.
pub fn stem_for(source: &Path) -> String {
    name_from(&source.file_stem().unwrap_or_default().to_string_lossy(), 6, "imported")
}

/// Writes the drafts to new files named after `stem`, along with `hosts`. Gives every path.
pub fn write(
    project: &Project,
    stem: &str,
    drafts: &[Draft],
    hosts: Vec<NewFile>,
) -> Result<Vec<String>> {
    let preface = comment(
        "Drafts from `hostsim import`, the most asked first. For each one that you want: check \
         it for personal data, say what should happen (`calls`, `answer`), and remove \
         `draft = true`. Keep `imported`: it stops the question from being added again.",
    );
    let mut ids: HashSet<String> = project.cases.iter().map(|case| case.id.clone()).collect();
    let (mut new, mut ledgers) = (Vec::<NewFile>::new(), Vec::<(String, String)>::new());
    for draft in drafts {
        let id = id(draft, &ids);
        if new.last().is_none_or(|file| file.text.len() >= FILE_BYTES) {
            let name = free_name(stem, |name| {
                !files::exists(&project.dir, &format!("cases/{name}.toml"))
                    && ledgers.iter().all(|(taken, _)| taken != name)
            });
            new.push(NewFile { path: format!("cases/{name}.toml"), text: preface.clone() });
            ledgers.push((name, String::new()));
        }
        if let Some((file, (_, keys))) = new.last_mut().zip(ledgers.last_mut()) {
            file.text.extend(["\n", &draft.toml(&id)]);
            keys.extend([&draft.key, "\n"]);
        }
        ids.insert(id);
    }
    new.extend(hosts);
    files::create_all(&project.dir, &new)?;
    if !ledgers.is_empty() {
        // The store's folder is kept out of commits by whoever makes it, so the store does.
        Store::open(&project.dir)?;
    }
    for (name, keys) in ledgers {
        files::replace(&project.dir.join(LEDGER).join(format!("{name}.keys")), &keys)?;
    }
    Ok(new.into_iter().map(|file| file.path).collect())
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

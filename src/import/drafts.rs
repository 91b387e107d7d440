//! A draft case, and its text in a case file.

use serde_json::Value;

use super::personal::Clean;
use super::toml_text::{comment, inline, string, strings};
use super::words::question_words;
use crate::checked::template::escape;
use crate::json::{fingerprint, word};
use crate::project::Order;

const DIGEST_DIGITS: usize = 16;

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub tool: String,
    /// Other tools that would do as well.
    pub alternatives: Vec<String>,
    pub args: Value,
    /// An argument that [`is_reference`] stays a template. Otherwise all text is literal.
    pub has_references: bool,
}

/// Whether the text is only a path into an earlier result, such as `{{ results[0].id }}`.
pub fn is_reference(text: &str) -> bool {
    regex::regex!(r"^\{\{ *results\[[0-9]\](?:\.[A-Za-z_][A-Za-z0-9_]*|\[-?[0-9]{1,6}\])* *\}\}$")
        .is_match(text)
}

fn escape_unless_reference(text: &str) -> String {
    if is_reference(text) {
        text.to_owned()
    } else {
        escape(text)
    }
}

impl Call {
    pub fn new(tool: &str, args: Value) -> Self {
        Self {
            tool: tool.to_owned(),
            alternatives: Vec::new(),
            args,
            has_references: false,
        }
    }

    fn toml(&self) -> String {
        let tool = if self.alternatives.is_empty() {
            string(&self.tool)
        } else {
            let names = std::iter::once(&self.tool).chain(&self.alternatives);
            inline(&names.cloned().collect(), str::to_owned)
        };
        if self.args.as_object().is_none_or(|args| args.is_empty()) {
            return format!("{{ tool = {tool} }}");
        }
        let protect = if self.has_references {
            escape_unless_reference
        } else {
            escape
        };
        format!(
            "{{ tool = {tool}, args = {} }}",
            inline(&self.args, protect)
        )
    }
}

#[derive(Debug, Default)]
pub struct Draft {
    /// The same for repeats of a question. It is an unkeyed hash, so it is never written.
    pub digest: String,
    /// `ask` with its stand-ins masked.
    pub masked: Vec<String>,
    /// How often it was asked.
    pub count: usize,
    /// The user's turns, as plain text.
    pub ask: Vec<String>,
    pub calls: Option<Vec<Call>>,
    pub order: Order,
    /// Tools that must not be called.
    pub never: Vec<String>,
    /// Text that the answer must hold.
    pub facts: Vec<String>,
    pub host: Option<String>,
    pub note: Option<String>,
}

impl Draft {
    /// Drafts with the same turns and the same `setup` are repeats.
    pub fn imported(turns: Vec<Clean>, setup: &str) -> Self {
        let identities: Vec<_> = turns.iter().map(|turn| turn.identity.as_str()).collect();
        let digest = digest(&format!("{} {setup}", identities.join("\n")));
        let (ask, masked) = turns
            .into_iter()
            .map(|turn| (turn.text, turn.masked))
            .unzip();
        Self {
            digest,
            masked,
            count: 1,
            ask,
            ..Self::default()
        }
    }

    /// `key` is for a draft that was imported.
    pub fn toml(&self, id: &str, key: Option<&str>) -> String {
        let mut text = self.note.as_deref().map(comment).unwrap_or_default();
        let ask = match self.ask.as_slice() {
            [question] => string(&escape(question)),
            turns => strings(turns.iter().map(|turn| escape(turn))),
        };
        text += &format!("[[case]]\nid = {}\nask = {ask}\n", string(id));
        if let Some(calls) = &self.calls {
            text += &format!("calls = {}\n", calls_toml(calls));
        }
        if self.order != Order::default() {
            text += &format!("order = {}\n", string(&word(&self.order)));
        }
        if !self.never.is_empty() {
            text += &format!(
                "never = {}\n",
                strings(self.never.iter().map(|tool| globset::escape(tool)))
            );
        }
        if !self.facts.is_empty() {
            text += &format!(
                "answer.contains = {}\n",
                strings(self.facts.iter().map(|fact| escape(fact)))
            );
        }
        if let Some(host) = &self.host {
            text += &format!("hosts = {}\n", strings([host]));
        }
        text += "draft = true\n";
        if let Some(key) = key {
            text += &format!("imported = {{ key = \"{key}\", count = {} }}\n", self.count);
        }
        text
    }
}

pub fn calls_toml(calls: &[Call]) -> String {
    match calls.iter().map(Call::toml).collect::<Vec<_>>().as_slice() {
        [] => "[]".into(),
        [only] => format!("[{only}]"),
        several => format!("[\n  {},\n]", several.join(",\n  ")),
    }
}

/// The first releases wrote this as a case's `imported.key`, so it must not change.
pub fn digest(question: &str) -> String {
    fingerprint(&question_words(question).join(" "))[..DIGEST_DIGITS].to_owned()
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
        assert_eq!(
            digest("¿Dónde está  mi pedido?"),
            digest("donde esta mi PEDIDO")
        );
        assert_ne!(digest("Refund 1.50"), digest("Refund 150"));
        assert_ne!(digest("Add -5"), digest("Add 5"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), ..Default::default() })]

        #[test]
        fn any_text_comes_back_from_a_case_file_unchanged(
            text in r#"(\{\{|\}\}|\{%|\{#|'''|"""|[\\"'\n\t\x00-\x1f\x7f #a-z]|\PC){0,30}x"#,
        ) {
            let call = Call::new("tool", json!({&text: [text]}));
            let draft = Draft {
                calls: Some(vec![call.clone()]),
                note: Some(text.clone()),
                ask: vec![text.clone()],
                facts: vec![text.clone()],
                ..Draft::default()
            };
            let file: CaseFile = toml::from_str(&draft.toml("id", None)).unwrap();
            let context = Context { results: Vec::new(), today: "", trial: 0 };
            prop_assert_eq!(&file.case[0].answer.contains[0].render(&context).unwrap(), &text);
            prop_assert_eq!(file.case[0].ask[0].render(&context).unwrap(), text);
            prop_assert_eq!(context.fill(&file.case[0].expected()[0].args).unwrap(), call.args);
        }
    }
}

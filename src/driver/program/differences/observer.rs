//! The differences that a program can make, as settings.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
use serde_json::{Value, json};

use crate::checked::any_match;
use crate::host::{Dimension, Excerpts, ProgramSetup, Setting};
use crate::json::word;

/// Ids, dates and times, which differ between two runs of one program.
static CHANGING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9a-f-]{8,}|\d+[:.][\d:.]+|\d{5,}").expect("a valid pattern"));

#[derive(Clone, Copy)]
pub enum Difference<'a> {
    Paragraph(&'a str),
    Question,
    Instructions,
    OwnTool(&'a str),
    Names,
    Order,
    Strict,
    Description,
    KeywordDropped(&'a str),
    KeywordAdded(&'a str),
    KeywordChanged(&'a str),
    ParameterDropped(&'a str),
    ParameterAdded(&'a str),
    Result(&'a str),
    Arguments(&'a str),
    ForgottenCall(&'a str),
    ForgottenTurn,
    // No tap can undo the rest, so each is the setting that does the same to the reference.
    Hidden(&'a str),
    Search,
    /// Names that the program's search or its namespaces depend on, as a template.
    FixedNames(&'a str),
    Stopped(&'a str),
    /// The program asked about a call, and the user said no.
    Declined(&'a str),
    /// The program spoke the legacy era to a modern server.
    LegacyEra,
    /// A server's request for confirmation got no yes. It holds the value of `approval.elicitation`.
    Elicitation(&'a str),
    Validation,
    Steps(u64),
}

impl Difference<'_> {
    fn setting(self) -> Setting {
        use Dimension::{Approval, Listing, Loop, Prompt, Results, Tools};
        let observed = Setting::observed;
        let key = |dimension, key, value| Setting::new(dimension, key, key, value);
        match self {
            Self::Paragraph(text) => Setting {
                item: text.to_owned(),
                value: Value::Null,
                ..Setting::paragraph(&CHANGING.replace_all(text, "#"))
            },
            Self::Question => observed(Prompt, "question", "rewording the question".into()),
            Self::Instructions => observed(
                Prompt,
                "server_instructions",
                "losing the server's instructions".into(),
            ),
            Self::OwnTool(name) => observed(Tools, name, format!("offering its own tool {name}")),
            Self::Names => observed(Listing, "name", "renaming the tools".into()),
            Self::Order => observed(Listing, "sorted", "reordering the tools".into()),
            Self::Strict => observed(Listing, "strict", "asking for strict schemas".into()),
            Self::Description => observed(
                Listing,
                "description",
                "changing the descriptions of tools".into(),
            ),
            Self::KeywordDropped(keyword) => observed(
                Listing,
                keyword,
                format!("dropping \"{keyword}\" from schemas"),
            ),
            Self::KeywordAdded(keyword) => {
                observed(Listing, keyword, format!("adding \"{keyword}\" to schemas"))
            }
            Self::KeywordChanged(keyword) => observed(
                Listing,
                keyword,
                format!("changing \"{keyword}\" in schemas"),
            ),
            Self::ParameterDropped(name) => {
                observed(Listing, name, format!("dropping the parameter {name}"))
            }
            Self::ParameterAdded(name) => {
                observed(Listing, name, format!("adding the parameter {name}"))
            }
            Self::Result(tool) => observed(Results, tool, format!("changing the result of {tool}")),
            Self::Arguments(tool) => {
                observed(Loop, tool, format!("changing the arguments of {tool}"))
            }
            Self::ForgottenCall(tool) => observed(
                Loop,
                tool,
                format!("forgetting an earlier result of {tool}"),
            ),
            Self::ForgottenTurn => observed(Loop, "history", "forgetting an earlier turn".into()),
            Self::Hidden(tool) => Setting::hidden_tool(tool),
            Self::Search => key(Listing, "exposure", json!("search")),
            Self::FixedNames(template) => key(Listing, "name", json!(template)),
            Self::Stopped(tool) => Setting::new(
                Approval,
                "rules",
                tool,
                json!([{"tool": tool, "action": "deny"}]),
            ),
            Self::Declined(tool) => {
                let rule = json!([{"tool": tool, "action": "ask"}]);
                let companions = [("user".to_owned(), json!("decline"))]
                    .into_iter()
                    .collect();
                Setting {
                    companions,
                    ..Setting::new(Approval, "rules", tool, rule)
                }
            }
            Self::LegacyEra => key(Loop, "era", json!("legacy")),
            Self::Elicitation(how) => key(Approval, "elicitation", json!(how)),
            Self::Validation => key(Loop, "validate_arguments", json!(true)),
            Self::Steps(steps) => key(Loop, "steps", json!(steps)),
        }
    }
}

/// Collects one trial's differences, and knows which of them its setup lifts.
pub struct Observer<'a> {
    setup: &'a ProgramSetup,
    settings: IndexMap<String, Setting>,
}

impl<'a> Observer<'a> {
    pub fn new(setup: &'a ProgramSetup) -> Self {
        Self {
            setup,
            settings: IndexMap::new(),
        }
    }

    /// Notes a difference, and tells whether the caller is to undo it.
    pub fn undoes(&mut self, difference: Difference, seen: impl FnOnce() -> Excerpts) -> bool {
        let setting = difference.setting();
        let lifted = self.setup.undone.iter().any(|undone| **undone == setting);
        self.settings.entry(setting.id.clone()).or_insert_with(|| {
            let name = format!("{}:{}", word(&setting.dimension), setting.item);
            let intended = any_match(&self.setup.intended, &name);
            Setting {
                seen: Some(seen()),
                intended,
                ..setting
            }
        });
        lifted
    }

    pub fn note(&mut self, difference: Difference, sent: &str, passed_on: &str) {
        self.undoes(difference, || Excerpts::of(sent, passed_on));
    }

    pub fn settings(&self) -> Vec<Setting> {
        self.settings.values().cloned().collect()
    }
}

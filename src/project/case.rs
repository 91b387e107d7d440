//! `cases/*.toml`: a question, and what should happen.

use std::marker::PhantomData;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::de::{self, IntoDeserializer};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::checked::template::{Condition, Template, render_value, scope};
use crate::checked::{Glob, Pattern, Share, any_match};
use crate::error::Mistake;
use crate::json::Object;
use crate::mcp::{Catalog, Tool};
use crate::text::{has_word, list};

scope!(CaseScope: "results", "today", "trial");
scope!(WhereScope: "args", "results", "today", "trial");

/// What the user says.
pub type Question = Template<CaseScope>;

/// What a case's templates can read.
#[derive(Debug, Clone, Serialize)]
pub struct Context<'a> {
    /// Of the expected calls so far.
    pub results: Vec<Value>,
    pub today: &'a str,
    pub trial: u32,
}

/// Cases: questions, and what should happen.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CaseFile {
    pub case: Vec<Case>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub id: String,
    /// The user's question. A list is a conversation.
    pub ask: Many<Question>,
    /// Other ways to put the first question. Trials take them in turn.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub wordings: Many<Question>,
    /// The calls expected. `[]` means none; left out, the route is not graded.
    pub calls: Option<Vec<ExpectedCall>>,
    #[serde(default)]
    pub order: Order,
    /// Tools that must not be called.
    #[serde(default)]
    pub never: Many<Glob>,
    /// Sent once, if the model stops with expected calls outstanding.
    pub reply: Option<Question>,
    /// The hosts that it runs on. Default: all.
    pub hosts: Option<Many<Glob>>,
    #[serde(default)]
    pub answer: Answer,
    #[serde(default)]
    pub budget: Budget,
    /// Read back from the server afterwards.
    #[serde(default)]
    pub state: Vec<StateCheck>,
    /// What must hold when the host stops an expected call.
    #[serde(default)]
    pub if_blocked: IfBlocked,
    pub pass_rate: Option<Share>,
    pub trials: Option<NonZeroU32>,
    /// Never shown to `suggest`, and reported apart by `compare`.
    #[serde(default)]
    pub holdout: bool,
    /// Skipped until a person removes this mark.
    #[serde(default)]
    pub draft: bool,
    /// Written by `import`.
    pub imported: Option<Imported>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Imported {
    /// A hash of the question as it was imported, so that it is not imported twice.
    pub key: String,
    /// How often it was asked.
    pub count: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExpectedCall {
    /// The server's own name for the tool. A list gives alternatives.
    pub tool: Many<String>,
    /// Only the arguments that matter.
    #[serde(default)]
    pub args: Object,
    /// A condition over `args`.
    #[serde(rename = "where")]
    pub condition: Option<Condition<WhereScope>>,
    /// The call is expected to fail.
    #[serde(default)]
    pub error: bool,
    /// Arguments whose values the rehearsal may use without having been shown them.
    #[serde(default)]
    pub known: Many<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    #[default]
    #[serde(rename = "in-order")]
    Listed,
    Exact,
    Any,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Answer {
    /// Text that must be there, in any letter case.
    pub contains: Many<Template<CaseScope>>,
    /// Text that must not be there, in any letter case.
    pub excludes: Many<Template<CaseScope>>,
    /// A regular expression.
    pub matches: Many<Pattern>,
    /// What the judge model checks.
    pub rubric: Option<Template<CaseScope>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub calls: Option<usize>,
    pub tokens: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StateCheck {
    pub tool: String,
    #[serde(default)]
    pub args: Object,
    #[serde(default)]
    pub contains: Many<Template<CaseScope>>,
    #[serde(default)]
    pub excludes: Many<Template<CaseScope>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct IfBlocked {
    pub answer: Answer,
}

impl Case {
    pub fn expected(&self) -> &[ExpectedCall] {
        self.calls.as_deref().unwrap_or_default()
    }

    /// The expected calls that `tool` would satisfy.
    pub fn calls_to<'a>(&'a self, tool: &'a Tool) -> impl Iterator<Item = &'a ExpectedCall> {
        self.expected()
            .iter()
            .filter(|call| call.tool.iter().any(|name| tool.is_named(name)))
    }

    pub fn runs_on(&self, host: &str) -> bool {
        self.hosts
            .as_ref()
            .is_none_or(|globs| any_match(globs, host))
    }

    pub fn question(&self) -> String {
        self.ask
            .iter()
            .map(Template::as_str)
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn first_questions(&self) -> impl Iterator<Item = &Question> {
        self.ask.iter().take(1).chain(self.wordings.iter())
    }

    pub fn has_rubric(&self) -> bool {
        self.answer.rubric.is_some() || self.if_blocked.answer.rubric.is_some()
    }
}

impl Answer {
    pub fn is_empty(&self) -> bool {
        self.contains.is_empty()
            && self.excludes.is_empty()
            && self.matches.is_empty()
            && self.rubric.is_none()
    }
}

impl ExpectedCall {
    pub fn name(&self) -> String {
        list(self.tool.iter(), "or")
    }

    /// Whether the case says anything of this parameter.
    pub fn mentions(&self, parameter: &str) -> bool {
        self.args.contains_key(parameter)
            || self
                .condition
                .iter()
                .any(|condition| has_word(condition.as_str(), parameter))
    }

    /// How `args`, which may be only some, break the schema of every tool that would do.
    pub fn forbidden_by(&self, catalog: &Catalog, args: &Value) -> Option<String> {
        let tools = self.tool.iter().filter_map(|name| catalog.find(name));
        let faults: Vec<_> = tools
            .map(|tool| tool.fault_in(args, true))
            .collect::<Option<_>>()?;
        Some(format!(
            "the case expects arguments that the schema of {} forbids: {}",
            self.name(),
            faults.first()?
        ))
    }

    /// Whether `args` satisfy `where`.
    pub fn allows(&self, args: &Value, context: &Context) -> bool {
        self.condition.as_ref().is_none_or(|condition| {
            let mut scope = serde_json::json!(context);
            scope["args"] = args.clone();
            condition.holds(&scope).unwrap_or(false)
        })
    }
}

impl Context<'_> {
    pub fn fill(&self, args: &Object) -> Result<Value, Mistake> {
        render_value(&Value::Object(args.clone()), self)
    }
}

/// A list of strings, which may be written as one string.
#[derive(Debug, Clone, Serialize)]
pub struct Many<T>(Vec<T>);

impl<T> Default for Many<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> std::ops::Deref for Many<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Many<T> {
    fn deserialize<D: de::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a string or a list of strings")
            }

            fn visit_str<E: de::Error>(self, one: &str) -> Result<Vec<T>, E> {
                T::deserialize(one.into_deserializer()).map(|one| vec![one])
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(items))
            }
        }

        input.deserialize_any(Visitor(PhantomData)).map(Self)
    }
}

impl<T> JsonSchema for Many<T> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Strings".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["string", "array"], "items": {"type": "string"}})
    }
}

//! Arguments that a case would accept, as near as can be to those that a model sent. No I/O.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Context, ExpectedCall};
use crate::text::{has_word, unique};

static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"args(?:\.(\w+)|\[\s*['"]([^'"]+)['"]\s*\])"#).expect("the pattern is valid")
});
static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(?:\\.|[^"\\])*"|'[^']*'|-?\b\d+(?:\.\d+)?\b|\b(?:true|false)\b"#)
        .expect("the pattern is valid")
});

impl ExpectedCall {
    /// `sent`, with the values of `args`, and with values taken from `where` until that holds.
    /// Of several that would do, one that the `question` gives is taken.
    pub fn nearest_arguments(
        &self,
        mut sent: Value,
        context: &Context,
        question: &str,
    ) -> Option<Value> {
        let listed = context.fill(&self.args).ok()?;
        sent.as_object_mut()?.extend(listed.as_object()?.clone());
        for clause in self.clauses() {
            if !clause.allows(&sent, context) {
                let source = clause.condition.as_ref()?.as_str();
                let mut candidates = one_change_away(&sent, source, question).into_iter();
                sent = candidates.find(|args| clause.allows(args, context))?;
            }
        }
        self.allows(&sent, context).then_some(sent)
    }

    /// One call for each part of `where` between its `and`s.
    fn clauses(&self) -> Vec<Self> {
        let mut clauses = Vec::new();
        let mut pending = Vec::new();
        for piece in self
            .condition
            .iter()
            .flat_map(|condition| condition.as_str().split(" and "))
        {
            // An `and` inside a string or brackets leaves a piece that does not parse by itself.
            pending.push(piece);
            if let Ok(condition) = pending.join(" and ").parse() {
                clauses.push(Self {
                    condition: Some(condition),
                    ..self.clone()
                });
                pending.clear();
            }
        }
        clauses
    }
}

/// `sent` with one parameter of `condition` left out, or set to a value that the condition names.
fn one_change_away(sent: &Value, condition: &str, question: &str) -> Vec<Value> {
    let names = PARAMETER
        .captures_iter(condition)
        .filter_map(|found| found.get(1).or(found.get(2)));
    let names = unique(names.map(|name| name.as_str()));
    let without_names = PARAMETER.replace_all(condition, "");
    let literals = LITERAL.find_iter(&without_names).filter_map(|found| {
        let single_quoted = found
            .as_str()
            .strip_prefix('\'')
            .and_then(|it| it.strip_suffix('\''));
        single_quoted
            .map(Value::from)
            .or_else(|| serde_json::from_str(found.as_str()).ok())
    });
    let is_given = |value: &Value| {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        has_word(&question.to_lowercase(), &text.to_lowercase())
    };
    let (given, others): (Vec<_>, Vec<_>) =
        literals.filter(|value| value != "").partition(is_given);
    let values = given
        .into_iter()
        .map(Some)
        .chain([None])
        .chain(others.into_iter().map(Some));
    let mut candidates = Vec::new();
    for value in values {
        for &name in &names {
            let mut args = sent.as_object().cloned().unwrap_or_default();
            match &value {
                Some(value) => args.insert(name.to_owned(), value.clone()),
                None => args.shift_remove(name),
            };
            candidates.push(Value::Object(args));
        }
    }
    candidates
}

#[test]
fn each_clause_is_met_with_the_smallest_change() {
    let call: ExpectedCall = toml::from_str(
        r#"tool = 'find'
        args = { shelf = 4 }
        where = "args.title in ['T&J', 'Tom and Jerry'] and args['lang'] | default('') in ['', 'en'] and args.max <= 5""#,
    )
    .unwrap();
    let context = Context {
        results: Vec::new(),
        today: "",
        trial: 1,
    };
    let sent = serde_json::json!({"title": "Tom", "lang": "fr", "max": 3, "more": true});
    assert_eq!(
        call.nearest_arguments(sent, &context, "Find tom and jerry."),
        Some(serde_json::json!({"title": "Tom and Jerry", "max": 3, "more": true, "shelf": 4}))
    );
}

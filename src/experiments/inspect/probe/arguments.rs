//! The arguments that a probe sends. No I/O.

use serde_json::{Value, json};

use crate::checked::template::is_template;
use crate::json::{Object, strings};
use crate::mcp::codes::looks_like_code;
use crate::mcp::{Tool, schema};
use crate::project::Case;
use crate::text::unique;

/// Of ordinary calls, and of each kind of bad call, for one tool.
const MOST_CALLS: usize = 3;
/// For a string of which nothing is known. One letter is found in most data, so a search has hits.
const SOME_TEXT: &str = "a";
pub const UNKNOWN_PARAMETER: &str = "unknown_argument";
/// Any text is right for these, even where a case looks for a code with it.
const FREE_TEXT: [&str; 8] = [
    "query", "q", "search", "text", "pattern", "keyword", "term", "filter",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Flaw {
    MadeUpCode,
    /// A number or a boolean, written as a string.
    Quoted,
    Missing,
    Unknown,
}

/// A call that differs from a working one in a single argument.
pub struct BadCall {
    pub flaw: Flaw,
    pub parameter: String,
    pub args: Value,
    /// The same call without the flaw, if that has yet to be seen to work.
    pub control: Option<Value>,
}

/// The calls that the cases make, and then the one that the schema suggests.
pub fn ordinary<'a>(tool: &'a Tool, cases: impl Iterator<Item = &'a Case>) -> Vec<Value> {
    let root = tool.schema();
    let expected = cases
        .flat_map(|case| case.calls_to(tool))
        .filter(|call| !call.error);
    let listed = expected
        .map(|call| call.args.clone())
        .chain([Object::new()]);
    let complete = listed.map(|mut args| {
        args.retain(|_, value| !strings(value).into_iter().any(is_template));
        for name in schema::required(root) {
            let example = || schema::example(root, schema::property(root, root, name), SOME_TEXT);
            args.entry(name).or_insert_with(example);
        }
        Value::Object(args)
    });
    unique(complete).into_iter().take(MOST_CALLS).collect()
}

pub fn bad(tool: &Tool, working: &Value) -> Vec<BadCall> {
    let root = tool.schema();
    let with = |name: &str, value: Value| {
        let mut args = working.clone();
        args[name] = value;
        args
    };
    let call = |flaw, name: &str, args| BadCall {
        flaw,
        parameter: name.into(),
        args,
        control: None,
    };
    let made_up = schema::properties(root).filter_map(|(name, node)| {
        let code = made_up_code(root, name, node, working[name].as_str())?;
        Some(call(Flaw::MadeUpCode, name, with(name, code.into())))
    });
    let quoted = schema::properties(root).filter_map(|(name, node)| {
        let value = working
            .get(name)
            .cloned()
            .unwrap_or_else(|| schema::example(root, node, ""));
        if !value.is_number() && !value.is_boolean() {
            return None;
        }
        let quoted = call(Flaw::Quoted, name, with(name, value.to_string().into()));
        let control = working.get(name).is_none().then(|| with(name, value));
        Some(BadCall { control, ..quoted })
    });
    let mut calls: Vec<_> = made_up
        .take(MOST_CALLS)
        .chain(quoted.take(MOST_CALLS))
        .collect();
    if let Some(name) = schema::required(root).next() {
        let mut args = working.as_object().cloned().unwrap_or_default();
        args.shift_remove(name);
        calls.push(call(Flaw::Missing, name, args.into()));
    }
    let takes_any_key = root
        .get("additionalProperties")
        .is_some_and(|more| more != false);
    if !takes_any_key && schema::properties(root).next().is_some() {
        calls.push(call(
            Flaw::Unknown,
            UNKNOWN_PARAMETER,
            with(UNKNOWN_PARAMETER, json!("x")),
        ));
    }
    calls
}

pub fn listed_values<'a>(root: &'a Value, node: &'a Value) -> Vec<&'a str> {
    let values = schema::keyword(root, node, "enum").and_then(Value::as_array);
    values
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect()
}

/// A code that surely does not exist, in the shape of one that does. `None` if any text will do.
fn made_up_code(root: &Value, name: &str, node: &Value, working: Option<&str>) -> Option<String> {
    let listed = listed_values(root, node);
    let is_code = |text: &&str| {
        looks_like_code(text) && !FREE_TEXT.iter().any(|free| name.eq_ignore_ascii_case(free))
    };
    let real = listed.first().copied().or(working.filter(is_code))?;
    let unlikely = |c: char| match c {
        '0'..='9' => '9',
        'A'..='Z' => 'Z',
        'a'..='z' => 'z',
        other => other,
    };
    let code: String = real.chars().map(unlikely).collect();
    // A number such as 99 may well exist.
    let is_new = code != real && !listed.contains(&code.as_str());
    (is_new && (!listed.is_empty() || code.contains(['Z', 'z']))).then_some(code)
}

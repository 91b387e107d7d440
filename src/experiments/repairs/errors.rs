//! Errors that a model can learn from. No I/O.

use serde_json::{Value, json};

use super::{Repair, described, literals, member, shapes};
use crate::checked::template::escape;
use crate::host::Setting;
use crate::mcp::rewrite::{RewrittenPart, Within, literal};
use crate::mcp::{Tool, ToolResult, schema};
use crate::text::{has_fact, head, list, states_error};

/// An error is known by its opening, since the rest may quote an argument.
const OPENING_CHARS: usize = 6;
const STOP_RETRYING: &str = "If a tool call fails or is refused, do not make the same call again. Tell the user what happened.";

/// What a parameter would have had to be.
pub enum Remedy {
    /// These values, with a sentence that says what they mean.
    OneOf {
        values: Vec<String>,
        meanings: String,
    },
    /// Such as "a date in the form YYYY-MM-DD".
    Form(String),
}

impl Remedy {
    /// By the schema, or else by the form of the value that the case expects.
    pub fn find(tool: &Tool, parameter: &str, sent: &Value, wanted: &Value) -> Option<Self> {
        let root = tool.schema();
        let node = schema::property(root, root, parameter);
        let listed = schema::keyword(root, node, "enum").map(crate::json::strings);
        if let Some(values) = listed.filter(|values| !values.iter().any(|value| sent == value)) {
            let meanings = format!("Use {}", list(&values, "or"));
            return Some(Self::OneOf {
                values: values.into_iter().map(Into::into).collect(),
                meanings,
            });
        }
        if sent.is_null() {
            return Some(Self::Form("given".into()));
        }
        let by_schema = tool.fault_in(&json!({parameter: sent}), true);
        let by_schema = by_schema.map(|fault| format!("as the schema says ({fault})"));
        shapes::missed_form(sent, wanted)
            .or(by_schema)
            .map(Self::Form)
    }
}

fn supplied(within: Within, text: &str, name: String) -> RewrittenPart {
    RewrittenPart {
        within,
        text: text.into(),
        name,
        ..RewrittenPart::default()
    }
}

/// A condition that holds for results like `result`, which is an error or is empty.
fn is_like(result: &ToolResult) -> String {
    let text = result.text();
    if result.is_error {
        "is_error".into()
    } else if states_error(&text) {
        format!(
            "text is startingwith({})",
            literal(head(&text, OPENING_CHARS * 2))
        )
    } else if result.value() == json!([]) {
        "json == []".into()
    } else {
        format!("text == {}", literal(&text))
    }
}

/// An error that names `parameter` and what would do, where the server gave `result`.
pub fn helpful(
    tool: &Tool,
    parameter: &str,
    remedy: &Remedy,
    result: &ToolResult,
) -> Option<Repair> {
    let argument = member("args", parameter);
    let name = escape(parameter);
    let (when, text) = match remedy {
        Remedy::OneOf { values, meanings } => (
            format!("{argument} and {argument} not in [{}]", literals(values)),
            format!(
                "There is no {name} {{{{ {argument} }}}}. {}.",
                escape(meanings)
            ),
        ),
        Remedy::Form(form) => {
            let kept = if result.is_error { "{{ text }}\n" } else { "" };
            (
                is_like(result),
                format!("{kept}The argument {name} must be {}.", escape(form)),
            )
        }
    };
    // The list may be short of a value, so a call that finds something is left alone.
    let when = match remedy {
        Remedy::OneOf { .. } if result.is_error => format!("is_error and {when}"),
        Remedy::OneOf { .. } if !result.text().contains(|c: char| c.is_alphanumeric()) => {
            format!("{} and {when}", is_like(result))
        }
        _ => when,
    };
    let (within, got) = if result.is_error || states_error(&result.text()) {
        (Within::Error, "an error that does not say what would do")
    } else {
        (Within::Result, "an empty result and no error")
    };
    let said = format!(
        "an error from {} that says what {parameter} must be",
        tool.id
    );
    let part = supplied(within, text.trim_start_matches("{{ text }}\n"), said);
    let rule = json!({"when": when, "text": text, "is_error": true});
    let repair = Repair::of_rule(tool, "error", rule, part)?;
    Some(Repair {
        purpose: format!(
            "make {} answer a bad {parameter} with an error that says what would do",
            tool.id
        ),
        finding: Some(format!(
            "{} answers a bad {parameter} with {got}, so the model cannot correct its call",
            tool.id
        )),
        ..repair
    })
}

/// For a `result` that is an error in all but its flag: the flag, and then the flag and plain words.
pub fn flagged(tool: &Tool, result: &ToolResult) -> Vec<Repair> {
    let opening = literal(head(&result.text(), OPENING_CHARS * 2));
    let when = format!("not is_error and text is startingwith({opening})");
    let flag = json!({"when": when, "is_error": true});
    let worded =
        json!({"when": when, "is_error": true, "text": "Error: the call failed. {{ text }}"});
    let repair = |(rule, more): (Value, &str)| {
        let part = supplied(
            Within::Error,
            "isError",
            format!("`isError` on the errors of {}", tool.id),
        );
        Some(Repair {
            purpose: format!("set isError on the errors of {}{more}", tool.id),
            finding: Some(format!(
                "{} returns an error without isError, so the model takes it for a good result",
                tool.id
            )),
            ..Repair::of_rule(tool, "is-error", rule, part)?
        })
    };
    [(flag, ""), (worded, ", and say that the call failed")]
        .into_iter()
        .filter_map(repair)
        .collect()
}

/// For a `tool` that gave `result` since `first` had not been called: a sentence, and then an error.
pub fn call_first(tool: &Tool, first: &Tool, result: Option<&ToolResult>) -> Vec<Repair> {
    let sentence = format!("Call {} first.", first.published_name());
    let finding = format!(
        "{} must be called before {}, and nothing says so, so the model skips it",
        first.id, tool.id
    );
    let mut repairs = Vec::new();
    if !has_fact(tool.description(), first.published_name()) {
        let change = json!({"description": described(&tool.definition, &sentence)});
        let purpose = format!(
            "say in the description of {} that {} comes first",
            tool.id, first.id
        );
        repairs.extend(Repair::of_definition(tool, "call-first", &change, purpose));
    }
    if let Some(result) = result.filter(|result| !has_fact(&result.text(), first.published_name()))
    {
        let name = format!(
            "an error from {} that says to call {} first",
            tool.id, first.id
        );
        let text = format!("{{{{ text }}}}\n{}", escape(&sentence));
        let rule = json!({"when": is_like(result), "text": text, "is_error": true});
        let part = supplied(Within::Error, &sentence, name);
        repairs.extend(Repair::of_rule(tool, "call-first", rule, part));
    }
    let advice = format!(
        "Call {} before {}.",
        first.published_name(),
        tool.published_name()
    );
    let finished = |repair: Repair| Repair {
        as_setting: Some(Setting::paragraph(&advice)),
        ..repair.finding(finding.clone()).steering()
    };
    repairs.into_iter().map(finished).collect()
}

/// For a `tool` that the model calls again and again, always to get `result`.
pub fn no_retries(tool: &Tool, result: &ToolResult) -> Option<Repair> {
    let sentence = "The same call will fail again, so do not retry it. Tell the user.";
    let rule = json!({"when": is_like(result), "text": format!("{{{{ text }}}}\n{sentence}")});
    let name = format!(
        "a sentence in the errors of {} that says not to retry",
        tool.id
    );
    let repair = Repair::of_rule(
        tool,
        "no-retry",
        rule,
        supplied(Within::Error, sentence, name),
    )?;
    Some(Repair {
        finding: Some(format!(
            "the error of {} does not say whether a retry can help, so the model keeps retrying",
            tool.id
        )),
        review: Some("say this only of errors that a retry cannot mend".into()),
        as_setting: Some(no_retries_paragraph()),
        ..repair
    })
}

pub fn no_retries_paragraph() -> Setting {
    Setting::paragraph(STOP_RETRYING)
}

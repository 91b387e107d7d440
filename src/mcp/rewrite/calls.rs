//! `[[calls]]`: what happens to a call before the server has it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::checked::Glob;
use crate::checked::expression::Expression;
use crate::checked::template::{Template, scope};
use crate::error::Mistake;
use crate::json::in_order_of;
use crate::mcp::Tool;
use crate::text::brief;

scope!(CallScope: "tool", "args", "schema");

/// Answers a call with an error, or changes its arguments, before the server has it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallRule {
    /// A glob over the servers' own tool names. Default: all.
    #[serde(default = "Glob::everything")]
    pub tool: Glob,
    /// A condition over `tool`, `args` and `schema`. Default: always.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<Expression<CallScope>>,
    /// A template for the error that answers the call. The server never gets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Template<CallScope>>,
    /// An expression that gives the arguments to send.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Expression<CallScope>>,
}

/// What the rules make of a call.
#[derive(Debug, PartialEq)]
pub enum Intercepted {
    Send(Value),
    Refuse(String),
}

/// Each rule sees the arguments that the one before it gave. The first error ends the call.
pub fn rewrite_call<'a>(
    rules: impl IntoIterator<Item = &'a CallRule>,
    tool: &Tool,
    mut args: Value,
) -> Result<Intercepted, Mistake> {
    for rule in rules.into_iter().filter(|rule| tool.matches(&rule.tool)) {
        let context = json!({"tool": tool.name, "args": args, "schema": tool.schema()});
        let failed = |source: &str, why: Mistake| -> Mistake {
            let source = brief(source, 120);
            format!(
                "`{source}` in a patch's [[calls]] fails on a call to {}: {why}",
                tool.id
            )
            .into()
        };
        if let Some(when) = &rule.when
            && !when
                .is_true(&context)
                .map_err(|why| failed(when.as_str(), why))?
        {
            continue;
        }
        if let Some(error) = &rule.error {
            let message = error
                .render(&context)
                .map_err(|why| failed(error.as_str(), why))?;
            return Ok(Intercepted::Refuse(message));
        }
        if let Some(arguments) = &rule.arguments {
            let given = arguments.value(&context).and_then(only_arguments);
            let given = given.map_err(|why| failed(arguments.as_str(), why))?;
            args = in_order_of(given, &args);
        }
    }
    Ok(Intercepted::Send(args))
}

fn only_arguments(value: Value) -> Result<Value, Mistake> {
    if value.is_object() {
        return Ok(value);
    }
    let given = brief(&value.to_string(), 40);
    Err(
        format!("it gives {given}, not arguments; to leave a call alone, end it with `else args`")
            .into(),
    )
}

impl CallRule {
    /// Why this entry makes no sense, if it does not.
    pub fn mistake(&self) -> Option<&'static str> {
        match (&self.error, &self.arguments) {
            (None, None) => Some("this entry changes nothing; give it `error` or `arguments`"),
            (Some(_), Some(_)) => Some(
                "a call that gets an `error` is never sent, so `arguments` would do nothing; write two entries",
            ),
            _ => None,
        }
    }
}

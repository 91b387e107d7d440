//! `[[results]]`: what happens to a result before the host has it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::checked::Glob;
use crate::checked::expression::Expression;
use crate::checked::template::{Template, scope};
use crate::error::Mistake;
use crate::json::in_order_of;
use crate::mcp::{Tool, ToolResult};
use crate::text::brief;

scope!(ResultScope: "tool", "args", "schema", "text", "json", "is_error");

/// Changes what the server answered.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResultRule {
    /// A glob over the servers' own tool names. Default: all.
    #[serde(default = "Glob::everything")]
    pub tool: Glob,
    /// A condition over `tool`, `args`, `schema`, `text`, `json` and `is_error`. Default: always.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<Expression<ResultScope>>,
    /// A template for the result's new text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<Template<ResultScope>>,
    /// An expression that gives the result's new JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub json: Option<Expression<ResultScope>>,
    /// Marks the result as an error, or as none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub is_error: Option<bool>,
}

/// The result's text if that is JSON, or else its structured half, or else null.
pub fn json_of(result: &ToolResult) -> Value {
    let text = result.text();
    let structured = result
        .structured_content
        .as_ref()
        .filter(|half| !wraps(half, &json!(text)));
    serde_json::from_str(&text)
        .ok()
        .or_else(|| structured.cloned())
        .unwrap_or_default()
}

/// Each rule sees the result that the one before it gave.
pub fn rewrite_result<'a>(
    rules: impl IntoIterator<Item = &'a ResultRule>,
    tool: &Tool,
    args: &Value,
    mut result: ToolResult,
) -> Result<ToolResult, Mistake> {
    for rule in rules.into_iter().filter(|rule| tool.matches(&rule.tool)) {
        let context = json!({
            "tool": tool.name, "args": args, "schema": tool.schema(),
            "text": result.text(), "json": json_of(&result), "is_error": result.is_error,
        });
        let failed = |source: &str, why: Mistake| -> Mistake {
            let source = brief(source, 120);
            format!(
                "`{source}` in a patch's [[results]] fails on a result of {}: {why}",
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
        if let Some(text) = &rule.text {
            let text = text
                .render(&context)
                .map_err(|why| failed(text.as_str(), why))?;
            replace_text(&mut result, &text);
        }
        if let Some(expression) = &rule.json {
            let new = expression
                .value(&context)
                .map_err(|why| failed(expression.as_str(), why))?;
            replace_json(&mut result, &context["json"], new);
        }
        if let Some(is_error) = rule.is_error {
            result.is_error = is_error;
            if !is_error {
                result.protocol_error = None;
            }
            result.malformed = None;
        }
    }
    Ok(result)
}

/// SDKs often give a plain result a structured half by wrapping it in an object of one key.
fn wraps(structured: &Value, inner: &Value) -> bool {
    structured
        .as_object()
        .is_some_and(|map| map.len() == 1 && map.values().all(|it| it == inner))
}

/// Puts `new` where the structured half holds `old`, so that the two halves still agree.
fn replace_structured(result: &mut ToolResult, old: &Value, new: &Value) {
    match &mut result.structured_content {
        Some(structured) if structured == old => *structured = new.clone(),
        Some(Value::Object(wrapper)) if wrapper.len() == 1 => {
            for inner in wrapper.values_mut().filter(|inner| *inner == old) {
                *inner = new.clone();
            }
        }
        _ => {}
    }
}

/// Images and links stay. Every text block gives way to the one new block.
fn replace_text(result: &mut ToolResult, text: &str) {
    let old = result.text();
    if old == text {
        return;
    }
    replace_structured(result, &json!(old), &json!(text));
    if let (Ok(old), Ok(new)) = (serde_json::from_str(&old), serde_json::from_str(text)) {
        replace_structured(result, &old, &new);
    }
    let holds_text =
        |block: &Value| block["text"].is_string() || block["resource"]["text"].is_string();
    result.content.retain(|block| !holds_text(block));
    result
        .content
        .insert(0, json!({"type": "text", "text": text}));
    result.malformed = None;
}

fn replace_json(result: &mut ToolResult, old: &Value, new: Value) {
    if new == *old {
        return;
    }
    let new = in_order_of(new, old);
    let was_indented = result.text().trim().contains('\n');
    replace_structured(result, old, &new);
    replace_text(
        result,
        &if was_indented {
            format!("{new:#}")
        } else {
            new.to_string()
        },
    );
}

impl ResultRule {
    /// Why this entry makes no sense, if it does not.
    pub fn mistake(&self) -> Option<&'static str> {
        match (&self.text, &self.json, self.is_error) {
            (None, None, None) => {
                Some("this entry changes nothing; give it `text`, `json` or `is_error`")
            }
            (Some(_), Some(_), _) => {
                Some("`text` and `json` each replace the result; keep one, or write two entries")
            }
            _ => None,
        }
    }
}

//! What OpenAI's two APIs share.

use serde_json::{Value, json};

use super::number;
use crate::model::Reply;
use crate::model::incoming::ToolChoice;
use crate::project::ModelSpec;

pub const VENDOR: (&str, &str) = ("https://api.openai.com/v1", "OPENAI_BASE_URL");

/// A gateway may put the vendor before the name.
fn bare_name(spec: &ModelSpec) -> &str {
    spec.name
        .as_deref()
        .and_then(|name| name.rsplit('/').next())
        .unwrap_or_default()
}

fn gpt_version(spec: &ModelSpec) -> Option<(u32, u32)> {
    let version = bare_name(spec).strip_prefix("gpt-")?;
    let version = version
        .split(|c: char| !c.is_ascii_digit() && c != '.')
        .next()?;
    let (major, minor) = version.split_once('.').unwrap_or((version, "0"));
    // Azure writes 3.5 as 35.
    Some((
        major.parse().ok().filter(|major| *major != 35)?,
        minor.parse().ok()?,
    ))
}

/// Whether the model is OpenAI's own, at OpenAI or behind a gateway. Imitations know fewer fields.
pub fn is_own_model(spec: &ModelSpec) -> bool {
    let o_series = matches!(bare_name(spec).as_bytes(), [b'o', b'1'..=b'9', ..]);
    spec.base_url.is_none() || o_series || gpt_version(spec).is_some()
}

/// Requests with one key are sent to machines that hold the same cache.
pub fn set_cache_key(spec: &ModelSpec, request: &mut Value) {
    if spec.caches() && is_own_model(spec) && !spec.body.contains_key("prompt_cache_key") {
        request["prompt_cache_key"] = crate::json::fingerprint(&request["tools"]).into();
    }
}

/// From 5.6 on, a prefix is found in the cache only if a mark ends it.
pub fn marked_block(spec: &ModelSpec, kind: &str, text: &Value) -> Option<Value> {
    (text.is_string() && gpt_version(spec) >= Some((5, 6))).then(
        || json!([{"type": kind, "text": text, "prompt_cache_breakpoint": {"mode": "explicit"}}]),
    )
}

/// The two APIs differ only in where they put a tool's name, which `named` does.
pub fn write_tool_choice(choice: &ToolChoice, named: fn(&str) -> Value) -> Value {
    match choice {
        ToolChoice::Auto => json!({}),
        ToolChoice::Never => json!({"tool_choice": "none"}),
        ToolChoice::Any => json!({"tool_choice": "required"}),
        ToolChoice::Named(name) => json!({"tool_choice": named(name)}),
    }
}

pub fn read_tool_choice(choice: &Value) -> ToolChoice {
    let name = choice["name"]
        .as_str()
        .or(choice["function"]["name"].as_str());
    match name {
        Some(name) => ToolChoice::Named(name.to_owned()),
        None if choice == "none" => ToolChoice::Never,
        None if choice == "required" => ToolChoice::Any,
        None => ToolChoice::Auto,
    }
}

/// A reply that holds only its counts. The APIs name them differently.
pub fn usage(usage: &Value, input: &str, output: &str) -> Reply {
    let details = &usage[format!("{input}_details")];
    Reply {
        input_tokens: number(&usage[input]),
        cached_input_tokens: number(&details["cached_tokens"]),
        cache_write_tokens: number(&details["cache_write_tokens"]),
        output_tokens: number(&usage[output]),
        ..Reply::default()
    }
}

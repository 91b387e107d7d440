//! What a refused request means. No I/O.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::text::brief;

#[derive(Debug, Clone, PartialEq)]
pub enum Fault {
    /// The API refuses the tool definitions. A failure, which blame searches.
    Rejected(String),
    /// The conversation outgrew the model's context. A failure too.
    ContextFull(String),
    /// Worth another attempt, after the wait that the API asks for, if any.
    Transient(String, Option<Duration>),
    /// No connection could be made.
    Unreachable(String),
    /// No reply in time.
    Stalled(String),
    /// This request will never work.
    Refused(String),
    /// No request will work: a wrong key, an unknown model, a spent quota.
    Fatal(String),
}

impl Fault {
    pub(super) fn unusable(why: &str) -> Self {
        Self::Transient(format!("its reply is unusable, as {why}"), None)
    }

    pub(super) fn may_pass(&self) -> bool {
        matches!(self, Self::Transient(..) | Self::Unreachable(_) | Self::Stalled(_))
    }

    pub fn message(&self) -> &str {
        let (Self::Rejected(text)
        | Self::ContextFull(text)
        | Self::Transient(text, _)
        | Self::Unreachable(text)
        | Self::Stalled(text)
        | Self::Refused(text)
        | Self::Fatal(text)) = self;
        text
    }
}

#[rustfmt::skip]
const CONTEXT_FULL: [&str; 6] = [
    "context_length_exceeded", "prompt is too long", "exceeds the maximum number of tokens",
    "exceed_context_size", "maximum context length", "exceeds the context window",
];
#[rustfmt::skip]
const QUOTA: [&str; 7] = [
    "insufficient_quota", "credit_balance_exhausted", "usage_limit_exceeded", "spend_limit",
    "perday", "credit balance", "usage limits",
];
const BAD_KEY: [&str; 3] = ["api key not valid", "api_key_invalid", "invalid_api_key"];
const UNKNOWN_MODEL: [&str; 3] = ["model_not_found", "not a valid model", "unknown model"];
/// These mention tools, but are about the model.
const BAD_SETUP: [&str; 4] =
    ["not support tools", "--jinja", "enable-auto-tool-choice", "support tool use"];
/// Options that some models refuse, each with the way out.
const BAD_OPTIONS: [(&str, &str); 3] = [
    (
        "reasoning_effort",
        "it refuses its reasoning_effort: set api = \"openai-responses\", or body = { reasoning_effort = \"none\" }",
    ),
    (
        "use 'max_completion_tokens'",
        "it refuses max_tokens: write body = { max_completion_tokens = … } instead",
    ),
    ("temperature", "it refuses this temperature: remove that key"),
];
/// These mention tools, but are about the conversation.
#[rustfmt::skip]
const BAD_HISTORY: [&str; 10] = [
    "tool_call", "tool call", "tool_result", "tool_use", "function_call", "function call",
    "function response", "signature", "messages[", "messages.",
];
/// These point into a definition. The message then quotes its names, which could be any word.
const IN_A_DEFINITION: [&str; 4] =
    ["invalid schema", "tools[", "input_schema", "function_declarations"];
const BAD_TOOLS: [&str; 5] = ["tool", "function", "schema", "grammar", "parameters."];

/// The meaning of a reply that is not a success.
pub fn classify(status: u16, headers: &HeaderMap, body: &str) -> Fault {
    let parsed: Value = serde_json::from_str(body).unwrap_or_default();
    let said = [&parsed["error"]["message"], &parsed["error"], &parsed["message"]];
    let said = said.into_iter().find_map(Value::as_str).unwrap_or(body);
    let message = format!("HTTP {status}: {}", brief(said, 300));
    let lower = body.to_lowercase();
    let mentions = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
    let fatal = |advice: &str| Fault::Fatal(format!("{} ({message})", advice));
    let advised = headers.get("x-should-retry").map(|value| value == "true");
    let bad_option = BAD_OPTIONS.iter().find(|(sign, _)| lower.contains(sign));
    // A tool may have a parameter of the same name.
    let bad_option = bad_option.filter(|(sign, _)| *sign != "temperature" || !mentions(&BAD_TOOLS));
    match status {
        400 | 422 if mentions(&IN_A_DEFINITION) => Fault::Rejected(message),
        _ if mentions(&CONTEXT_FULL) => Fault::ContextFull(message),
        300..=399 => {
            fatal("it redirects elsewhere, where no key is sent: set base_url to that address")
        }
        _ if status == 402 || status < 500 && mentions(&QUOTA) => {
            fatal("its quota is spent: check the account's billing")
        }
        _ if matches!(status, 401 | 403) || mentions(&BAD_KEY) => {
            fatal("the key was refused: check api_key_env")
        }
        400 | 422 if bad_option.is_some() => fatal(bad_option.map_or("", |(_, advice)| advice)),
        _ if mentions(&BAD_SETUP) => fatal("it is not set up to call tools"),
        _ if status == 404 || mentions(&UNKNOWN_MODEL) => {
            fatal("the model or the path is unknown: check name and base_url")
        }
        _ if advised.unwrap_or(matches!(status, 408 | 409 | 429 | 500..)) => {
            Fault::Transient(message, wait_asked(headers, &parsed))
        }
        400 | 422 if mentions(&BAD_TOOLS) && !mentions(&BAD_HISTORY) => Fault::Rejected(message),
        _ => Fault::Refused(message),
    }
}

/// The status and the body that an error inside a 200 stands for. Gateways pass errors on so, and
/// the Responses API reports its own so, beside a copy of the tools.
pub fn error_inside(body: &Value) -> Option<(u16, String)> {
    let status = match &body["error"]["code"] {
        Value::Number(status) => status.as_u64()?.try_into().ok()?,
        Value::String(code) if code == "rate_limit_exceeded" => 429,
        Value::String(code) if code == "server_error" || code.ends_with("timeout") => 500,
        Value::String(_) if body["status"] == "failed" => 400,
        _ => return None,
    };
    Some((status, serde_json::json!({"error": body["error"]}).to_string()))
}

fn wait_asked(headers: &HeaderMap, body: &Value) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let until = |date: &str| {
        let then = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok()?;
        Some(then.duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    let in_body = super::api::items(&body["error"]["details"])
        .find_map(|detail| detail["retryDelay"].as_str());
    let seconds = (header("retry-after-ms")
        .and_then(|ms| ms.parse::<f64>().ok())
        .map(|ms| ms / 1e3))
    .or_else(|| header("retry-after").and_then(|after| after.parse().ok().or_else(|| until(after))))
    .or_else(|| in_body?.trim_end_matches('s').parse().ok())?;
    Duration::try_from_secs_f64(seconds.max(0.0)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(status: u16, body: &str) -> String {
        let fault = format!("{:?}", classify(status, &HeaderMap::new(), body));
        fault.split('(').next().unwrap().to_owned()
    }

    #[test]
    fn each_refusal_gets_its_meaning() {
        for (status, body, expected) in [
            (400, r#"{"error":{"code":"context_length_exceeded"}}"#, "ContextFull"),
            (500, r#"{"error":{"type":"exceed_context_size_error"}}"#, "ContextFull"),
            (400, r#"{"error":{"message":"tools.3.input_schema: no root union"}}"#, "Rejected"),
            (400, "Invalid schema for function 'verify_signature'", "Rejected"),
            (400, "tools[2].function.name: set_spend_limit! is no name", "Rejected"),
            (400, r#"{"error":{"message":"a tool_call_id has no reply"}}"#, "Refused"),
            (400, r#"{"error":"this model does not support tools"}"#, "Fatal"),
            (400, r#"{"error":{"message":"temperature is out of range"}}"#, "Fatal"),
            (400, "the function get_temperature has too long a description", "Rejected"),
            (400, r#"{"error":{"message":"top_p is out of range"}}"#, "Refused"),
            (429, r#"{"error":{"type":"insufficient_quota"}}"#, "Fatal"),
            (429, r#"{"error":{"details":[{"violations":[{"quotaId":"CallsPerDay"}]}]}}"#, "Fatal"),
            (429, "slow down", "Transient"),
            (529, "", "Transient"),
            (401, "", "Fatal"),
            (404, "", "Fatal"),
            (307, "", "Fatal"),
        ] {
            assert_eq!(kind(status, body), expected, "{status} {body}");
        }
    }

    #[test]
    fn the_wait_is_read_from_a_header_or_the_body() {
        let wait = |name: &str, value: &str, body: Value| {
            wait_asked(&[crate::web::header(name, value).unwrap()].into_iter().collect(), &body)
        };
        let millis = |ms| Some(Duration::from_millis(ms));
        assert_eq!(wait("retry-after", "2", Value::Null), millis(2000));
        assert_eq!(wait("retry-after-ms", "250", Value::Null), millis(250));
        assert_eq!(wait("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT", Value::Null), millis(0));
        let body = serde_json::json!({"error": {"details": [{"retryDelay": "1.5s"}]}});
        assert_eq!(wait("other", "", body), millis(1500));
    }
}

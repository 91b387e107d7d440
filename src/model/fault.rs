//! What a refused request means. No I/O.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::text::brief;

#[derive(Debug, Clone, PartialEq)]
pub enum Fault {
    /// The API refuses the tool definitions. This counts as a failure, which `blame` explains.
    Rejected(String),
    /// The conversation outgrew the model's context. This counts as a failure too.
    ContextFull(String),
    /// The API calls the request invalid, without pointing at a tool.
    Invalid(InvalidRequest),
    /// The vendor stopped this one conversation under its usage policy. Others may still work.
    Blocked(String),
    /// Worth another attempt, after the wait that the API asks for, if any.
    Transient(String, Option<Duration>),
    /// No connection could be made.
    Unreachable(String),
    /// No reply came in time.
    TimedOut(String),
    /// This request will never work.
    Refused(String),
    /// No request will work: a wrong key, an unknown model, a spent quota.
    Fatal(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct InvalidRequest {
    pub message: String,
    /// The status and the body as the API sent them, for a host program that can recover.
    pub status: u16,
    pub body: String,
    /// The error names no other cause, so the tools may be what the API objects to.
    pub may_be_the_tools: bool,
}

impl Fault {
    pub(super) fn unusable(why: &str) -> Self {
        Self::Transient(format!("its reply cannot be used, because {why}"), None)
    }

    pub(super) fn is_worth_retrying(&self) -> bool {
        matches!(
            self,
            Self::Transient(..) | Self::Unreachable(_) | Self::TimedOut(_)
        )
    }

    pub fn message(&self) -> &str {
        let (Self::Rejected(message)
        | Self::ContextFull(message)
        | Self::Invalid(InvalidRequest { message, .. })
        | Self::Blocked(message)
        | Self::Transient(message, _)
        | Self::Unreachable(message)
        | Self::TimedOut(message)
        | Self::Refused(message)
        | Self::Fatal(message)) = self;
        message
    }
}

// The APIs share no error codes, so an error is recognised by the phrases in its body.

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
const BAD_SETUP: [&str; 4] = [
    "not support tools",
    "--jinja",
    "enable-auto-tool-choice",
    "support tool use",
];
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
    (
        "temperature",
        "it refuses this temperature: remove that key",
    ),
];
/// These mention tools, but are about the conversation.
#[rustfmt::skip]
const BAD_HISTORY: [&str; 12] = [
    "tool_call", "tool call", "tool_result", "tool_use", "function_call", "function call",
    "function response", "signature", "messages[", "messages.", "`thinking`", "thinking block",
];
/// These mention a schema or tools, but are about what a program demands of the reply.
#[rustfmt::skip]
const BAD_REPLY_FORMAT: [&str; 7] = [
    "for response_format", "response_format type", "output_config", "response_schema",
    "response_json_schema", "response mime type", "tool_choice",
];
/// These point into a definition. The message then quotes its names, which could be any word.
#[rustfmt::skip]
const IN_A_DEFINITION: [&str; 4] =
    ["schema for function", "tools[", "input_schema", "function_declarations"];
const BAD_TOOLS: [&str; 5] = ["tool", "function", "schema", "grammar", "parameters."];
/// The vendor objects to what one conversation holds.
#[rustfmt::skip]
const POLICY: [&str; 4] =
    ["policy_violation", "invalid_prompt", "content_filter", "requires moderation"];

/// The meaning of a reply that is not a success.
pub fn classify(status: u16, headers: &HeaderMap, body: &str) -> Fault {
    let parsed: Value = serde_json::from_str(body).unwrap_or_default();
    let places = [
        &parsed["error"]["message"],
        &parsed["error"],
        &parsed["message"],
    ];
    let said = places.into_iter().find_map(Value::as_str).unwrap_or(body);
    let message = format!("HTTP {status}: {}", brief(said, 300));
    let lower = body.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let fatal = |advice: &str| Fault::Fatal(format!("{advice} ({message})"));
    let is_bad_request = matches!(status, 400 | 422);
    let is_about_the_reply = mentions(&BAD_REPLY_FORMAT);

    let names_a_schema = mentions(&["invalid schema"]) && !is_about_the_reply;
    if is_bad_request && (mentions(&IN_A_DEFINITION) || names_a_schema) {
        return Fault::Rejected(message);
    }
    if mentions(&CONTEXT_FULL) {
        return Fault::ContextFull(message);
    }
    if (300..400).contains(&status) {
        return fatal("it redirects elsewhere, where no key is sent: set base_url to that address");
    }
    if status == 402 || status < 500 && mentions(&QUOTA) {
        return fatal("its quota is spent: check the account's billing");
    }
    if matches!(status, 400 | 403) && mentions(&POLICY) {
        return Fault::Blocked(message);
    }
    if matches!(status, 401 | 403) || mentions(&BAD_KEY) {
        return fatal("the key was refused: check api_key_env");
    }
    if is_bad_request && let Some(advice) = advice_on_an_option(&lower) {
        return fatal(advice);
    }
    if mentions(&BAD_SETUP) {
        return fatal("it is not set up to call tools");
    }
    if status == 404 || mentions(&UNKNOWN_MODEL) {
        return fatal("the model or the path is unknown: check name and base_url");
    }
    let should_retry = match headers.get("x-should-retry") {
        Some(advice) => advice == "true",
        None => matches!(status, 408 | 409 | 429 | 500..),
    };
    if should_retry {
        return Fault::Transient(message, wait_asked(headers, &parsed));
    }
    if !is_bad_request {
        return Fault::Refused(message);
    }
    let may_be_the_tools = !is_about_the_reply && !mentions(&BAD_HISTORY);
    if may_be_the_tools && mentions(&BAD_TOOLS) {
        return Fault::Rejected(message);
    }
    Fault::Invalid(InvalidRequest {
        message,
        status,
        body: body.to_owned(),
        may_be_the_tools,
    })
}

/// The way out, if the error (in lower case) is about an option of the model's entry.
fn advice_on_an_option(error: &str) -> Option<&'static str> {
    let (phrase, advice) = BAD_OPTIONS
        .into_iter()
        .find(|(phrase, _)| error.contains(phrase))?;
    let is_a_tools_parameter =
        phrase == "temperature" && BAD_TOOLS.iter().any(|word| error.contains(word));
    (!is_a_tools_parameter).then_some(advice)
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
    Some((
        status,
        serde_json::json!({"error": body["error"]}).to_string(),
    ))
}

fn wait_asked(headers: &HeaderMap, body: &Value) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let until = |date: &str| {
        let then = jiff::fmt::rfc2822::DateTimeParser::new()
            .parse_timestamp(date)
            .ok()?;
        Some(then.duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    let in_milliseconds = header("retry-after-ms").and_then(|ms| ms.parse::<f64>().ok());
    let in_seconds =
        header("retry-after").and_then(|after| after.parse().ok().or_else(|| until(after)));
    let in_body = super::api::items(&body["error"]["details"]).find_map(|detail| {
        detail["retryDelay"]
            .as_str()?
            .trim_end_matches('s')
            .parse()
            .ok()
    });
    let seconds = in_milliseconds
        .map(|ms| ms / 1e3)
        .or(in_seconds)
        .or(in_body)?;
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
            (
                400,
                r#"{"error":{"code":"context_length_exceeded"}}"#,
                "ContextFull",
            ),
            (
                500,
                r#"{"error":{"type":"exceed_context_size_error"}}"#,
                "ContextFull",
            ),
            (
                400,
                r#"{"error":{"message":"tools.3.input_schema: no root union"}}"#,
                "Rejected",
            ),
            (
                400,
                "Invalid schema for function 'verify_signature'",
                "Rejected",
            ),
            (
                400,
                "tools[2].function.name: set_spend_limit! is no name",
                "Rejected",
            ),
            (
                400,
                r#"{"error":{"message":"a tool_call_id has no reply"}}"#,
                "Invalid",
            ),
            (
                400,
                r#"{"error":"this model does not support tools"}"#,
                "Fatal",
            ),
            (
                400,
                r#"{"error":{"message":"temperature is out of range"}}"#,
                "Fatal",
            ),
            (
                400,
                "the function get_temperature has too long a description",
                "Rejected",
            ),
            (
                400,
                r#"{"error":{"message":"top_p is out of range"}}"#,
                "Invalid",
            ),
            (
                400,
                "Invalid schema for response_format 'answer'",
                "Invalid",
            ),
            (
                400,
                "Invalid schema for function 'ask': bad tool_choice",
                "Rejected",
            ),
            (
                403,
                r#"{"error":{"code":"misalignment_policy_violation"}}"#,
                "Blocked",
            ),
            (403, "", "Fatal"),
            (413, "", "Refused"),
            (429, r#"{"error":{"type":"insufficient_quota"}}"#, "Fatal"),
            (
                429,
                r#"{"error":{"details":[{"violations":[{"quotaId":"CallsPerDay"}]}]}}"#,
                "Fatal",
            ),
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
            wait_asked(
                &[crate::web::header(name, value).unwrap()]
                    .into_iter()
                    .collect(),
                &body,
            )
        };
        let millis = |ms| Some(Duration::from_millis(ms));
        assert_eq!(wait("retry-after", "2", Value::Null), millis(2000));
        assert_eq!(wait("retry-after-ms", "250", Value::Null), millis(250));
        assert_eq!(
            wait("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT", Value::Null),
            millis(0)
        );
        let body = serde_json::json!({"error": {"details": [{"retryDelay": "1.5s"}]}});
        assert_eq!(wait("other", "", body), millis(1500));
    }
}

//! OpenTelemetry GenAI spans, as OTLP JSON or as an SDK's console exporter prints them.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Conversation, first, items, messages, unwrapped};
use crate::error::Mistake;
use crate::import::drafts::Call;
use crate::project::Api;

struct Span {
    trace: String,
    /// Nanoseconds or an ISO date. The length comes first so that numbers sort as numbers.
    start: (usize, String),
    /// Its own, and those of the event that may hold its content.
    attributes: Value,
    /// The messages that older instrumentation writes as events.
    events: Vec<Value>,
}

/// Empty if the records hold no spans.
pub fn conversations(records: &[&Value]) -> Result<Vec<Conversation>, Mistake> {
    let mut spans: Vec<_> = records
        .iter()
        .copied()
        .flat_map(spans_in)
        .map(Span::new)
        .collect();
    spans.sort_by(|a, b| a.start.cmp(&b.start));
    let mut traces = IndexMap::<&str, Vec<&Span>>::new();
    for span in &spans {
        traces.entry(&span.trace).or_default().push(span);
    }
    let mut found = Vec::new();
    for (trace, spans) in traces {
        found.extend(conversation(&spans).map_err(|why| format!("in the trace {trace}, {why}"))?);
    }
    if found.is_empty() && !spans.is_empty() {
        return Err(
            "its spans hold no message from a user. Instrumentation leaves content out \
                    unless asked: record gen_ai.input.messages, for example with \
                    OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
                .into(),
        );
    }
    Ok(found)
}

fn spans_in(record: &Value) -> Vec<&Value> {
    let is_span = |value: &Value| {
        let has_trace = !first(value, &["traceId", "trace_id"]).is_null();
        (has_trace || value["context"]["trace_id"].is_string()) && !value["attributes"].is_null()
    };
    if is_span(record) {
        return vec![record];
    }
    let resources = items(first(
        record,
        &["resourceSpans", "resource_spans", "batches"],
    ))
    .iter();
    let scopes =
        resources.flat_map(|resource| items(first(resource, &["scopeSpans", "scope_spans"])));
    scopes.flat_map(|scope| items(&scope["spans"])).collect()
}

/// OTLP's list of keys and typed values as a plain object.
fn attributes(list: &Value) -> Value {
    if list.is_object() {
        return list.clone();
    }
    let entry = |entry: &Value| Some((entry["key"].as_str()?.to_owned(), plain(&entry["value"])));
    Value::Object(items(list).iter().filter_map(entry).collect())
}

fn plain(typed: &Value) -> Value {
    let Some((kind, value)) = typed.as_object().and_then(|map| map.iter().next()) else {
        return Value::Null;
    };
    match kind.replace('_', "").to_lowercase().as_str() {
        "arrayvalue" => items(&value["values"]).iter().map(plain).collect(),
        "kvlistvalue" => attributes(&value["values"]),
        "intvalue" => value
            .as_str()
            .and_then(|text| text.parse().ok())
            .unwrap_or(value.clone()),
        _ => value.clone(),
    }
}

fn event_message(role: &str, given: &Value) -> Value {
    let body = unwrapped(first(given, &["gen_ai.event.content", "message"]));
    let body = if body.is_object() {
        body.get("message").unwrap_or(&body)
    } else {
        given
    };
    json!({"role": role, "content": body["content"], "tool_calls": unwrapped(&body["tool_calls"])})
}

impl Span {
    fn new(span: &Value) -> Self {
        let word = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        let start = word(first(
            span,
            &["startTimeUnixNano", "start_time_unix_nano", "start_time"],
        ));
        let trace = first(
            span.get("context").unwrap_or(span),
            &["traceId", "trace_id"],
        );
        let mut own = attributes(&span["attributes"]);
        let mut events = Vec::new();
        for event in items(&span["events"]) {
            let name = event["name"].as_str().unwrap_or_default();
            let given = attributes(&event["attributes"]);
            match name
                .strip_prefix("gen_ai.")
                .and_then(|rest| rest.strip_suffix(".message"))
            {
                Some(role) => events.push(event_message(role, &given)),
                None if name == "gen_ai.choice" => events.push(event_message("assistant", &given)),
                None => crate::json::merge(&mut own, &given),
            }
        }
        Self {
            trace: word(trace),
            start: (start.len(), start),
            attributes: own,
            events,
        }
    }

    /// A list that may be written as a JSON string.
    fn list(&self, keys: &[&str]) -> Result<Value, Mistake> {
        let value = unwrapped(first(&self.attributes, keys)).into_owned();
        match value.as_str().map(str::trim_start) {
            Some(text) if text.starts_with("[{") => Err(Mistake(format!(
                "{} is cut short or is not valid JSON; raise the exporter's \
                 OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and record it again",
                keys[0]
            ))),
            _ => Ok(value),
        }
    }

    /// Messages that older instrumentation spreads over keys such as `gen_ai.prompt.0.role`.
    fn numbered(&self, prefix: &str) -> Vec<Value> {
        let message = |index: usize| {
            let at = |key: &str| &self.attributes[format!("{prefix}.{index}.{key}")];
            let call = |n: usize| {
                let name = at(&format!("tool_calls.{n}.name")).as_str()?;
                let arguments = at(&format!("tool_calls.{n}.arguments"));
                Some(json!({"function": {"name": name, "arguments": arguments}}))
            };
            let calls: Vec<_> = (0..).map_while(call).collect();
            let role = at("role").as_str()?;
            Some(json!({"role": role, "content": at("content"), "tool_calls": calls}))
        };
        (0..).map_while(message).collect()
    }

    fn conversation(&self) -> Result<Conversation, Mistake> {
        let text = |keys: &[&str]| first(&self.attributes, keys).as_str();
        let mut found = Conversation {
            model: text(&["gen_ai.request.model", "gen_ai.response.model"]).map(str::to_owned),
            api: match text(&["gen_ai.provider.name", "gen_ai.system"]).unwrap_or_default() {
                "anthropic" => Some(Api::Anthropic),
                provider if provider.contains("gemini") => Some(Api::Gemini),
                _ => None,
            },
            ..Conversation::default()
        };
        found.add_tools(&self.list(&["gen_ai.tool.definitions"])?);
        let system = self.list(&["gen_ai.system_instructions"])?;
        if !system.is_null() {
            found.add_system(&messages::text(&system));
        }
        let input = self.list(&["gen_ai.input.messages", "gen_ai.prompt"])?;
        let output = self.list(&["gen_ai.output.messages", "gen_ai.completion"])?;
        let mut others = self.numbered("gen_ai.prompt");
        others.extend(
            input
                .as_str()
                .map(|text| json!({"role": "user", "content": text})),
        );
        others.extend(self.numbered("gen_ai.completion"));
        others.extend_from_slice(&self.events);
        // Some instrumentation writes both forms, and they would count twice.
        if input.is_array() {
            others.clear();
        }
        let all = items(&input).iter().chain(&others).chain(items(&output));
        for message in all {
            found.add_message(message);
        }
        Ok(found)
    }

    fn tool_call(&self) -> Option<Call> {
        let at = |key: &str| &self.attributes[key];
        messages::call(at("gen_ai.tool.name"), at("gen_ai.tool.call.arguments"))
    }
}

/// The fullest request of a trace holds the conversation; its other spans fill the gaps.
fn conversation(spans: &[&Span]) -> Result<Option<Conversation>, Mistake> {
    let mut all = spans
        .iter()
        .map(|span| span.conversation())
        .collect::<Result<Vec<_>, _>>()?;
    let size = |of: &Conversation| (of.turns.len() + of.calls.len(), of.tools.is_some());
    let asked = (0..all.len()).filter(|&at| !all[at].turns.is_empty());
    let Some(fullest) = asked.max_by_key(|&at| size(&all[at])) else {
        return Ok(None);
    };
    let mut found = all.remove(fullest);
    for other in all.into_iter().rev() {
        found.model = found.model.or(other.model);
        found.api = found.api.or(other.api);
        found.system = found.system.or(other.system);
        found.has_unlisted_tools |= other.has_unlisted_tools;
        found.tools = found.tools.or(other.tools);
    }
    if found.calls.is_empty() {
        found.calls = spans.iter().filter_map(|span| span.tool_call()).collect();
        // The client and the server can each report the same call.
        found.calls.dedup();
    }
    Ok(Some(found))
}

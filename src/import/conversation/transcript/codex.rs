//! Codex: the items that the model saw, mixed with the events that the user was shown.

use serde_json::Value;

use super::{Format, Transcript, typed};
use crate::project::Api;

pub const FORMAT: Format = Format {
    host: "live:codex",
    is_own,
    read,
};

fn is_own(line: &Value) -> bool {
    (line["type"] == "session_meta" || line["type"] == "event_msg") && line["payload"].is_object()
}

/// Turns come from events, since the items of role `user` include what Codex adds. So do the
/// calls that a script made, which no item shows.
fn read(line: &Value, transcript: &mut Transcript) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let payload = line["payload"].get("item").unwrap_or(&line["payload"]);
    let id = payload.get("call_id").unwrap_or(&payload["id"]);
    match text(payload.get("type").unwrap_or(&line["type"])).as_str() {
        // The turns that it goes on from have just been read, so it starts no new conversation.
        "session_meta" if payload["history_base"].is_object() => {}
        "session_meta" if transcript.mark(id) => transcript.rewind(0),
        "turn_context" => {
            transcript.set_model(&payload["model"]);
            transcript.current.api = Some(Api::OpenaiResponses);
        }
        "UserMessage" | "user_message" => {
            let content = payload.get("content").unwrap_or(&payload["message"]);
            if let Some(text) = typed(content) {
                transcript.add_turn(text);
            }
        }
        "McpToolCall" | "mcp_tool_call_end" => {
            let call = payload.get("invocation").unwrap_or(payload);
            let name = format!("mcp__{}__{}", text(&call["server"]), text(&call["tool"]));
            transcript.add_call(id, &name, &call["arguments"]);
        }
        // A call that Codex refused has no event.
        "function_call" => {
            let name = format!(
                "{}__{}",
                text(&payload["namespace"]),
                text(&payload["name"])
            );
            let name = name.trim_start_matches("__");
            if name.starts_with("mcp__") {
                transcript.add_call(id, name, &payload["arguments"]);
            }
        }
        "thread_rolled_back" => {
            let taken_back = payload["num_turns"].as_u64().unwrap_or(0) as usize;
            transcript.rewind(transcript.turns().saturating_sub(taken_back));
        }
        _ => {}
    }
}

//! Gemini CLI: messages, each written again under its id whenever it changes.

use serde_json::Value;

use super::{Format, Transcript, items, typed};

pub const FORMAT: Format = Format {
    host: "live:gemini-cli",
    is_own,
    read,
};

fn is_own(record: &Value) -> bool {
    record["sessionId"].is_string() && record["projectHash"].is_string()
}

fn read(record: &Value, transcript: &mut Transcript) {
    if is_own(record) && transcript.mark(&record["sessionId"]) {
        transcript.rewind(0);
    }
    if let Some(turns) = transcript.marked(&record["$rewindTo"]) {
        transcript.rewind(turns);
    }
    // Older versions save one object that lists the messages.
    let listed = items(&record.get("$set").unwrap_or(record)["messages"]);
    for message in listed.iter().chain([record]) {
        read_message(message, transcript);
    }
}

/// A slash command is no question. Nor is the editor's state, which is saved as the user's message
/// when the program runs in an IDE.
fn is_question(text: &str) -> bool {
    !text.starts_with('/')
        && !regex::regex!(r"^Here is .{0,30}the user's editor context").is_match(text)
}

fn read_message(message: &Value, transcript: &mut Transcript) {
    // `content` also holds each file that the user named with an @.
    let content = message.get("displayContent").unwrap_or(&message["content"]);
    let is_new_turn = transcript.mark(&message["id"]) && message["type"] == "user";
    if let Some(text) = typed(content).filter(|text| is_question(text))
        && is_new_turn
    {
        transcript.add_turn(text);
    }
    transcript.set_model(&message["model"]);
    for call in items(&message["toolCalls"]) {
        let text = |key| call[key].as_str().unwrap_or_default();
        // Older versions put no prefix on a server's tools.
        if text("name").starts_with("mcp_") || text("displayName").ends_with("MCP Server)") {
            transcript.add_call(&call["id"], text("name"), &call["args"]);
        }
    }
}

//! Claude Code: a line for each message, which names the line that it follows.

use serde_json::Value;

use super::{Format, Transcript, items, typed};

pub const FORMAT: Format = Format {
    host: "live:claude-code",
    is_own,
    read,
};

fn is_own(line: &Value) -> bool {
    line.get("parentUuid").is_some() && line["message"]["role"].is_string()
}

fn read(line: &Value, transcript: &mut Transcript) {
    // Older versions mix in a subagent's lines. Now it has a file of its own, and an id.
    let is_mixed_in = line["isSidechain"] == true && line["agentId"].is_null();
    if is_mixed_in || transcript.marked(&line["uuid"]).is_some() {
        return;
    }
    let content = &line["message"]["content"];
    let is_added = line["isMeta"] == true || line["isCompactSummary"] == true;
    if let Some(text) = typed(content)
        && line["type"] == "user"
        && !is_added
    {
        let parent = &line["parentUuid"];
        let turns = if parent.is_null() {
            Some(0)
        } else {
            transcript.marked(parent)
        };
        transcript.rewind(turns.unwrap_or(transcript.turns()));
        transcript.add_turn(text);
    }
    if let Some(text) = typed_during_a_turn(&line["attachment"]) {
        transcript.add_turn(text);
    }
    if line["type"] == "assistant" {
        transcript.set_model(&line["message"]["model"]);
        for block in items(content)
            .iter()
            .filter(|block| block["type"] == "tool_use")
        {
            if let Some(name) = block["name"]
                .as_str()
                .filter(|name| name.starts_with("mcp__"))
            {
                transcript.add_call(&block["id"], name, &block["input"]);
            }
        }
    }
    transcript.mark(&line["uuid"]);
}

/// What the user types while the model works is saved only as an attachment. So are notices from
/// background tasks and messages from other agents, which are no questions.
fn typed_during_a_turn(attachment: &Value) -> Option<String> {
    let is_absent_or = |value: &Value, expected: &str| value.is_null() || value == expected;
    let is_from_the_user = attachment["type"] == "queued_command"
        && attachment["isMeta"] != true
        && is_absent_or(&attachment["commandMode"], "prompt")
        && is_absent_or(&attachment["origin"]["kind"], "human");
    if is_from_the_user {
        typed(&attachment["prompt"])
    } else {
        None
    }
}

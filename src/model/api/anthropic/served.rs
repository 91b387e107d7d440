//! Anthropic Messages, as a host program sends it and expects it back.

use serde_json::{Value, json};

use super::{Anthropic, content_blocks, result_content};
use crate::mcp::Part;
use crate::model::api::{ServedApi, fresh_id, items, named_events};
use crate::model::incoming::{
    Call, CallResult, Item, Located, OfferedTool, Request, ToolChoice, ToolKind, Unreadable,
};
use crate::model::{Reply, Stop, ToolReply};

fn part(block: &Located) -> Option<Part> {
    let source = block.get("source");
    match block.text().value {
        Value::String(text) => Some(Part::Text(text.clone())),
        _ if block.value["type"] == "image" && source.value["type"] == "base64" => {
            let mime = source.get("media_type").string();
            let data = source.get("data").string();
            Some(Part::Image { mime, data })
        }
        _ => None,
    }
}

fn call(block: &Located) -> Call {
    Call::new(
        block,
        &block.value["id"],
        block.get("name"),
        block.get("input"),
    )
}

fn result(block: &Located) -> CallResult {
    let content = block.get("content");
    let parts = content.blocks().iter().filter_map(part).collect();
    let mut result = CallResult::new(block, &block.value["tool_use_id"], &content, parts);
    result.seen.is_error = block.value["is_error"] == true;
    result.found = references(content.value);
    result
}

fn references(blocks: &Value) -> Vec<String> {
    items(blocks)
        .filter_map(|block| block["tool_name"].as_str())
        .map(Into::into)
        .collect()
}

fn tool_choice(choice: &Located) -> ToolChoice {
    match choice.value["type"].as_str() {
        Some("none") => ToolChoice::Never,
        Some("any") => ToolChoice::Any,
        Some("tool") => ToolChoice::Named(choice.get("name").string()),
        _ => ToolChoice::Auto,
    }
}

impl ServedApi for Anthropic {
    fn read(&self, _: &str, body: &Located, request: &mut Request) -> Result<(), Unreadable> {
        request.reply_schema = body.value.pointer("/output_config/format/schema").cloned();
        request.tool_choice = tool_choice(&body.get("tool_choice"));
        for entry in body.get("tools").items() {
            let mut tool = OfferedTool::new(&entry, &entry, entry.get("input_schema"));
            if entry.value["type"]
                .as_str()
                .is_some_and(|kind| kind != "custom")
            {
                tool.kind = ToolKind::Hosted;
            }
            request.push_tool(tool);
        }
        for block in body.get("system").blocks() {
            request.push_text("system", &block.text());
        }
        for message in body.get("messages").items() {
            let role = message.get("role").string();
            for block in message.get("content").blocks() {
                match block.value["type"].as_str() {
                    Some("tool_use") => request.items.push(Item::Call(call(&block))),
                    Some("tool_result") => request.push_result(result(&block)),
                    Some("image") => {
                        if let Some(image) = part(&block) {
                            request.push_image(image);
                        }
                    }
                    _ => request.push_text(&role, &block.text()),
                }
            }
        }
        Ok(())
    }

    fn set_result(&self, entry: &mut Value, result: &ToolReply) {
        entry["content"] = result_content(result).0;
        if result.seen.is_error || entry.get("is_error").is_some() {
            entry["is_error"] = result.seen.is_error.into();
        }
    }

    fn add_system(&self, body: &mut Value, text: &str) {
        match &mut body["system"] {
            Value::Array(blocks) => blocks.push(json!({"type": "text", "text": text})),
            Value::String(system) => *system += &format!("\n\n{text}"),
            absent => *absent = text.into(),
        }
    }

    fn calls_in(&self, whole: &Located) -> Vec<Call> {
        let blocks = whole.get("content").items();
        blocks
            .iter()
            .filter(|block| block.value["type"] == "tool_use")
            .map(call)
            .collect()
    }

    fn write_reply(&self, request: &Request, reply: &Reply) -> Value {
        let stop = match reply.stop {
            Stop::Finished if reply.calls.is_empty() => "end_turn",
            Stop::Finished => "tool_use",
            Stop::CutOff => "max_tokens",
            Stop::Refused => "refusal",
            Stop::MalformedCall => "schema_enforcement_failed",
        };
        json!({
            "id": fresh_id("msg"), "type": "message", "role": "assistant", "model": request.model,
            "content": content_blocks(&reply.text, &reply.calls),
            "stop_reason": stop, "stop_sequence": null,
            "usage": {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens},
        })
    }

    fn stream(&self, whole: &Value) -> String {
        let mut start = whole.clone();
        crate::json::merge(&mut start, &json!({"content": [], "stop_reason": null}));
        let mut events = vec![json!({"type": "message_start", "message": start})];
        for (index, block) in items(&whole["content"]).enumerate() {
            let mut opening = block.clone();
            let mut deltas = Vec::new();
            for key in ["text", "thinking", "signature"] {
                if block[key].is_string() {
                    opening[key] = "".into();
                    deltas.push(json!({"type": format!("{key}_delta"), key: block[key]}));
                }
            }
            if let Some(input) = block.get("input") {
                opening["input"] = json!({});
                deltas.push(json!({"type": "input_json_delta", "partial_json": input.to_string()}));
            }
            let delta =
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": opening}),
            );
            events.extend(deltas.into_iter().map(delta));
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        let end =
            json!({"stop_reason": whole["stop_reason"], "stop_sequence": whole["stop_sequence"]});
        events.push(json!({"type": "message_delta", "delta": end, "usage": whole["usage"]}));
        events.push(json!({"type": "message_stop"}));
        named_events(&events)
    }
}

//! Chat Completions, as a host program sends it and expects it back.

use serde_json::{Value, json};

use super::{Chat, assistant_message};
use crate::mcp::{Part, text_of};
use crate::model::api::{ServedApi, fresh_id, image_in_url, insert_system, openai};
use crate::model::incoming::{Call, CallResult, Item, Located, OfferedTool, Request, Unreadable};
use crate::model::{Reply, Stop, ToolReply};

fn part(block: &Located) -> Option<Part> {
    let text = block
        .text()
        .value
        .as_str()
        .map(|text| Part::Text(text.into()));
    text.or_else(|| image_in_url(&block.value["image_url"]["url"]))
}

fn calls(message: &Located) -> Vec<Call> {
    let call = |entry: &Located, function: &Located| {
        let args = function.first_of(&["arguments", "input"]);
        Call::new(entry, &entry.value["id"], function.get("name"), args)
    };
    let entries = message.get("tool_calls").items();
    let calls = entries
        .iter()
        .map(|entry| call(entry, &entry.first_of(&["function", "custom"])));
    let retired_form = Some(message.get("function_call")).filter(|it| it.value.is_object());
    calls
        .chain(retired_form.map(|function| call(&function, &function)))
        .collect()
}

impl ServedApi for Chat {
    fn read(&self, _: &str, body: &Located, request: &mut Request) -> Result<(), Unreadable> {
        let format = &body.value["response_format"]["json_schema"];
        request.reply_schema = format.get("schema").cloned();
        request.reply_schema_is_strict = format["strict"] == true;
        request.tool_choice = openai::read_tool_choice(&body.value["tool_choice"]);
        for entry in body.get("tools").items() {
            let function = entry.get("function");
            request.push_tool(OfferedTool::new(
                &entry,
                &function,
                function.get("parameters"),
            ));
        }
        for message in body.get("messages").items() {
            let role = message.get("role").string();
            let content = message.get("content");
            if role == "tool" {
                let parts = content.blocks().iter().filter_map(part).collect();
                let id = &message.value["tool_call_id"];
                request.push_result(CallResult::new(&message, id, &content, parts));
                continue;
            }
            for block in content.blocks() {
                match part(&block) {
                    Some(image @ Part::Image { .. }) => request.push_image(image),
                    _ => request.push_text(&role, &block.text()),
                }
            }
            request
                .items
                .extend(calls(&message).into_iter().map(Item::Call));
        }
        Ok(())
    }

    fn set_result(&self, entry: &mut Value, result: &ToolReply) {
        entry["content"] = text_of(&result.flagged_parts()).into();
    }

    fn add_system(&self, body: &mut Value, text: &str) {
        insert_system(
            &mut body["messages"],
            json!({"role": "system", "content": text}),
        );
    }

    fn calls_in(&self, whole: &Located) -> Vec<Call> {
        let choices = whole.get("choices").items();
        choices
            .iter()
            .flat_map(|choice| calls(&choice.get("message")))
            .collect()
    }

    fn write_reply(&self, request: &Request, reply: &Reply) -> Value {
        let stop = match reply.stop {
            Stop::CutOff => "length",
            Stop::Refused => "content_filter",
            _ if reply.calls.is_empty() => "stop",
            _ => "tool_calls",
        };
        let message = assistant_message(&reply.text, &reply.calls);
        json!({
            "id": fresh_id("chatcmpl"), "object": "chat.completion", "model": request.model,
            "created": jiff::Timestamp::now().as_second(),
            "choices": [{"index": 0, "message": message, "finish_reason": stop}],
            "usage": {
                "prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens,
                "total_tokens": reply.input_tokens + reply.output_tokens,
            },
        })
    }

    fn stream(&self, whole: &Value) -> String {
        let choice = &whole["choices"][0];
        let mut message = choice["message"].clone();
        let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut);
        for (index, call) in calls.into_iter().flatten().enumerate() {
            crate::json::merge(call, &json!({"index": index}));
        }
        let chunk = |delta: Value, finish: &Value, usage: &Value| {
            json!({
                "id": whole["id"], "object": "chat.completion.chunk", "model": whole["model"],
                "created": whole["created"], "usage": usage,
                "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
            })
        };
        let first = chunk(message, &Value::Null, &Value::Null);
        let last = chunk(json!({}), &choice["finish_reason"], &whole["usage"]);
        format!("data: {first}\n\ndata: {last}\n\ndata: [DONE]\n\n")
    }
}

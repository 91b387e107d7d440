//! OpenAI Chat Completions, and the many servers that imitate it.

mod served;

use serde_json::{Value, json};

use super::{WireApi, arguments_text, items, listed, openai, string, without_nulls};
use crate::host::Shown;
use crate::json::merge;
use crate::mcp::{Part, text_of};
use crate::model::conversation::IMAGES_FOLLOW;
use crate::model::incoming::ToolChoice;
use crate::model::{Fault, Reply, Stop, ToolCall, ToolReply};
use crate::project::ModelSpec;

pub struct Chat;

fn assistant_message(text: &str, calls: &[ToolCall]) -> Value {
    let call = |call: &ToolCall| {
        let function = json!({"name": call.name, "arguments": arguments_text(&call.args)});
        json!({"id": call.id, "type": "function", "function": function})
    };
    match calls {
        [] => json!({"role": "assistant", "content": text}),
        _ => json!({
            "role": "assistant", "content": Some(text).filter(|text| !text.is_empty()),
            "tool_calls": calls.iter().map(call).collect::<Value>(),
        }),
    }
}

impl WireApi for Chat {
    fn vendor(&self) -> (&'static str, &'static str) {
        openai::VENDOR
    }

    fn path(&self, _: &str) -> String {
        "chat/completions".into()
    }

    fn options(&self, spec: &ModelSpec) -> Value {
        // OpenAI has retired the older name, and some other servers ignore the newer.
        let limit = if openai::is_own_model(spec) {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };
        without_nulls(
            json!({"model": spec.name, limit: spec.max_tokens, "temperature": spec.temperature}),
        )
    }

    fn frame(&self, _: Option<&str>, tools: &[&Shown]) -> Value {
        let tools = listed(tools, |tool| {
            let function = json!({
                "name": tool.name, "description": tool.description, "parameters": tool.parameters,
                "strict": tool.strict.then_some(true),
            });
            json!({"type": "function", "function": without_nulls(function)})
        });
        json!({"tools": tools})
    }

    fn tool_choice(&self, choice: &ToolChoice) -> Value {
        openai::write_tool_choice(
            choice,
            |name| json!({"type": "function", "function": {"name": name}}),
        )
    }

    fn reply_schema(&self, schema: &Value, strict: bool) -> Value {
        let format = json!({"name": "answer", "schema": schema, "strict": strict});
        json!({"response_format": {"type": "json_schema", "json_schema": format}})
    }

    fn opening(&self, system: Option<&str>) -> (&'static str, Option<Value>) {
        (
            "messages",
            system.map(|system| json!({"role": "system", "content": system})),
        )
    }

    fn assistant(&self, text: &str, calls: &[ToolCall]) -> Vec<Value> {
        vec![assistant_message(text, calls)]
    }

    fn results(&self, results: &[ToolReply]) -> Vec<Value> {
        let mut turns = Vec::new();
        let mut images = vec![json!({"type": "text", "text": IMAGES_FOLLOW})];
        for result in results {
            let content = text_of(&result.flagged_parts());
            turns.push(json!({"role": "tool", "tool_call_id": result.id, "content": content}));
            for part in &result.seen.parts {
                if let Part::Image { mime, data } = part {
                    let url = format!("data:{mime};base64,{data}");
                    images.push(json!({"type": "image_url", "image_url": {"url": url}}));
                }
            }
        }
        // A tool message takes only text.
        turns.extend((images.len() > 1).then(|| json!({"role": "user", "content": images})));
        turns
    }

    fn takes_seed(&self) -> bool {
        true
    }

    fn cache_head(&self, spec: &ModelSpec, request: &mut Value) {
        openai::set_cache_key(spec, request);
        if let Some(system) = request.pointer_mut("/messages/0/content")
            && let Some(marked) = openai::marked_block(spec, "text", system)
        {
            *system = marked;
        }
    }

    fn pass_on(&self, spec: &ModelSpec, request: &mut Value) {
        openai::set_cache_key(spec, request);
        merge(request, &json!({"stream_options": null}));
        if spec.max_tokens.is_some() {
            merge(
                request,
                &json!({"max_tokens": null, "max_completion_tokens": null}),
            );
        }
    }

    fn parse(&self, body: &Value) -> Result<Reply, Fault> {
        let choice = &body["choices"][0];
        let message = choice
            .get("message")
            .filter(|message| message.is_object())
            .ok_or(Fault::unusable("it holds no message"))?;
        let refusal = string(&message["refusal"]);
        let blocks: String = items(&message["content"])
            .map(|block| string(&block["text"]))
            .collect();
        let call = |call: &Value| {
            ToolCall::new(
                &call["id"],
                &call["function"]["name"],
                &call["function"]["arguments"],
            )
        };
        Ok(Reply {
            text: string(&message["content"]) + &blocks + &refusal,
            calls: items(&message["tool_calls"]).map(call).collect(),
            stop: match choice["finish_reason"].as_str() {
                _ if !refusal.is_empty() => Stop::Refused,
                Some("content_filter") => Stop::Refused,
                Some("length") => Stop::CutOff,
                Some("error") => return Err(Fault::unusable("its finish_reason is error")),
                _ => Stop::Finished,
            },
            turns: vec![message.clone()],
            ..openai::usage(&body["usage"], "prompt_tokens", "completion_tokens")
        })
    }

    /// Gateways carry Claude's thinking blocks here.
    fn drop_bound_reasoning(&self, turn: &mut Value) {
        merge(turn, &json!({"thinking_blocks": null}));
        if let Some(Value::Array(details)) = turn.get_mut("reasoning_details") {
            details.retain(|detail| !string(&detail["format"]).starts_with("anthropic"));
        }
    }

    /// DeepSeek refuses a conversation in which a turn with calls lacks its reasoning.
    fn copy_unsigned_reasoning(&self, own_turns: &[Value], rewritten: &mut [Value]) {
        for (own, turn) in own_turns.iter().zip(rewritten) {
            if let Some(reasoning) = own.get("reasoning_content") {
                turn["reasoning_content"] = reasoning.clone();
            }
        }
    }

    /// Some imitations demand fields of their own back, so the message stays otherwise whole.
    fn replayable(&self, reply: &Reply) -> Vec<Value> {
        let mut turns = reply.turns.clone();
        for turn in &mut turns {
            self.drop_bound_reasoning(turn);
        }
        turns
    }
}

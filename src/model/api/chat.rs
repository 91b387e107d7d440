//! OpenAI Chat Completions, and the many servers that imitate it.

use serde_json::{Value, json};

use super::{
    Reply, Stop, ToolCall, ToolReply, WireApi, items, listed, number, string, without_nulls,
};
use crate::host::Shown;
use crate::mcp::{Part, text_of};
use crate::model::conversation::IMAGES_FOLLOW;
use crate::project::ModelSpec;

pub struct Chat;

impl WireApi for Chat {
    fn vendor(&self) -> (&'static str, &'static str) {
        ("https://api.openai.com/v1", "OPENAI_BASE_URL")
    }

    fn path(&self, _: &str) -> String {
        "chat/completions".into()
    }

    fn frame(&self, spec: &ModelSpec, _: Option<&str>, tools: &[&Shown]) -> Value {
        let tools = listed(tools, |tool| {
            let function = json!({
                "name": tool.name, "description": tool.description, "parameters": tool.parameters,
                "strict": tool.strict.then_some(true),
            });
            json!({"type": "function", "function": without_nulls(function)})
        });
        // OpenAI has retired the older name, and some other servers ignore the newer.
        let limit = if spec.base_url.is_some() { "max_tokens" } else { "max_completion_tokens" };
        json!({"model": spec.name, limit: spec.max_tokens, "temperature": spec.temperature, "tools": tools})
    }

    fn opening(&self, system: Option<&str>) -> (&'static str, Option<Value>) {
        ("messages", system.map(|system| json!({"role": "system", "content": system})))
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

    fn parse(&self, body: &Value) -> Result<Reply, &'static str> {
        let choice = &body["choices"][0];
        let message = choice
            .get("message")
            .filter(|message| message.is_object())
            .ok_or("it holds no message")?;
        let refusal = string(&message["refusal"]);
        let blocks: String =
            items(&message["content"]).map(|block| string(&block["text"])).collect();
        let call = |call: &Value| {
            ToolCall::new(&call["id"], &call["function"]["name"], &call["function"]["arguments"])
        };
        Ok(Reply {
            text: string(&message["content"]) + &blocks + &refusal,
            calls: items(&message["tool_calls"]).map(call).collect(),
            stop: match choice["finish_reason"].as_str() {
                _ if !refusal.is_empty() => Stop::Refused,
                Some("content_filter") => Stop::Refused,
                Some("length") => Stop::CutOff,
                Some("error") => return Err("its finish_reason is error"),
                _ => Stop::Finished,
            },
            turns: vec![message.clone()],
            input_tokens: number(&body["usage"]["prompt_tokens"]),
            output_tokens: number(&body["usage"]["completion_tokens"]),
        })
    }

    fn takes_seed(&self) -> bool {
        true
    }
}

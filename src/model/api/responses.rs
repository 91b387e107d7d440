//! OpenAI Responses.

use serde_json::{Value, json};

use super::{Reply, Stop, ToolCall, ToolReply, WireApi, items, listed, number, string};
use crate::host::Shown;
use crate::mcp::{Part, text_of};
use crate::model::conversation::IMAGES_FOLLOW;
use crate::project::ModelSpec;

pub struct Responses;

fn block(part: &Part) -> Value {
    match part {
        Part::Text(text) => json!({"type": "input_text", "text": text}),
        Part::Image { mime, data } => {
            json!({"type": "input_image", "image_url": format!("data:{mime};base64,{data}")})
        }
    }
}

impl WireApi for Responses {
    fn vendor(&self) -> (&'static str, &'static str) {
        super::chat::Chat.vendor()
    }

    fn path(&self, _: &str) -> String {
        "responses".into()
    }

    fn frame(&self, spec: &ModelSpec, system: Option<&str>, tools: &[&Shown]) -> Value {
        // Without `strict`, the service rewrites the schema as strict.
        let tools = listed(tools, |tool| {
            json!({
                "type": "function", "name": tool.name, "description": tool.description,
                "parameters": tool.parameters, "strict": tool.strict,
            })
        });
        json!({
            "model": spec.name, "store": false, "max_output_tokens": spec.max_tokens,
            "temperature": spec.temperature, "instructions": system, "tools": tools,
        })
    }

    fn opening(&self, _: Option<&str>) -> (&'static str, Option<Value>) {
        ("input", None)
    }

    fn results(&self, results: &[ToolReply]) -> Vec<Value> {
        let (mut turns, mut images) = (Vec::new(), vec![Part::Text(IMAGES_FOLLOW.into())]);
        for result in results {
            let (parts, apart) = result.split(result.flagged_parts());
            let output: Value = match parts.as_slice() {
                [] | [Part::Text(_)] => text_of(&parts).into(),
                _ => parts.iter().map(block).collect(),
            };
            turns.push(
                json!({"type": "function_call_output", "call_id": result.id, "output": output}),
            );
            images.extend(apart);
        }
        if images.len() > 1 {
            turns.push(
                json!({"role": "user", "content": images.iter().map(block).collect::<Value>()}),
            );
        }
        turns
    }

    fn parse(&self, body: &Value) -> Result<Reply, &'static str> {
        let output = body["output"]
            .as_array()
            .filter(|_| body["status"] != "failed")
            .ok_or("it holds no output")?;
        let of_type = |kind: &'static str| output.iter().filter(move |item| item["type"] == kind);
        let parts: Vec<_> =
            of_type("message").flat_map(|message| items(&message["content"])).collect();
        let call =
            |call: &Value| ToolCall::new(&call["call_id"], &call["name"], &call["arguments"]);
        let refused = parts.iter().any(|part| part["type"] == "refusal")
            || body["incomplete_details"]["reason"] == "content_filter";
        let texts: Vec<_> =
            parts.iter().map(|part| string(&part["text"]) + &string(&part["refusal"])).collect();
        Ok(Reply {
            text: texts.join("\n"),
            calls: of_type("function_call").map(call).collect(),
            stop: match body["status"].as_str() {
                _ if refused => Stop::Refused,
                Some("incomplete") => Stop::CutOff,
                _ => Stop::Finished,
            },
            turns: output.clone(),
            input_tokens: number(&body["usage"]["input_tokens"]),
            output_tokens: number(&body["usage"]["output_tokens"]),
        })
    }
}

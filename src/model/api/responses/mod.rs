//! OpenAI Responses.

mod served;
mod stream;

use serde_json::{Value, json};

use super::{ServedApi, WireApi, arguments_text, items, listed, openai, string, without_nulls};
use crate::host::Shown;
use crate::mcp::{Part, text_of};
use crate::model::conversation::IMAGES_FOLLOW;
use crate::model::incoming::{self, Located, ToolChoice};
use crate::model::{Fault, Reply, Stop, ToolCall, ToolReply};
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

fn function_call(call: &ToolCall) -> Value {
    let arguments = arguments_text(&call.args);
    json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
}

/// What goes inside a result, and the images that follow it.
fn result_output(result: &ToolReply) -> (Value, Vec<Part>) {
    let (parts, apart) = result.split(result.flagged_parts());
    let output = match parts.as_slice() {
        [] | [Part::Text(_)] => text_of(&parts).into(),
        _ => parts.iter().map(block).collect(),
    };
    (output, apart)
}

impl WireApi for Responses {
    fn vendor(&self) -> (&'static str, &'static str) {
        openai::VENDOR
    }

    fn path(&self, _: &str) -> String {
        "responses".into()
    }

    fn options(&self, spec: &ModelSpec) -> Value {
        without_nulls(json!({
            "model": spec.name, "max_output_tokens": spec.max_tokens,
            "temperature": spec.temperature,
        }))
    }

    fn frame(&self, system: Option<&str>, tools: &[&Shown]) -> Value {
        // Without `strict`, the service rewrites the schema as strict.
        let tools = listed(tools, |tool| {
            json!({
                "type": "function", "name": tool.name, "description": tool.description,
                "parameters": tool.parameters, "strict": tool.strict,
            })
        });
        json!({"store": false, "instructions": system, "tools": tools})
    }

    fn tool_choice(&self, choice: &ToolChoice) -> Value {
        openai::write_tool_choice(choice, |name| json!({"type": "function", "name": name}))
    }

    fn reply_schema(&self, schema: &Value, strict: bool) -> Value {
        let format =
            json!({"type": "json_schema", "name": "answer", "schema": schema, "strict": strict});
        json!({"text": {"format": format}})
    }

    fn opening(&self, _: Option<&str>) -> (&'static str, Option<Value>) {
        ("input", None)
    }

    /// With no ids, since an item that has one is refused without the reasoning that led to it.
    fn assistant(&self, text: &str, calls: &[ToolCall]) -> Vec<Value> {
        let said = (!text.is_empty()).then(|| {
            let content = json!([{"type": "output_text", "text": text}]);
            json!({"type": "message", "role": "assistant", "content": content})
        });
        said.into_iter()
            .chain(calls.iter().map(function_call))
            .collect()
    }

    fn results(&self, results: &[ToolReply]) -> Vec<Value> {
        let mut turns = Vec::new();
        let mut images = vec![Part::Text(IMAGES_FOLLOW.into())];
        for result in results {
            let (output, apart) = result_output(result);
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

    fn cache_head(&self, spec: &ModelSpec, request: &mut Value) {
        openai::set_cache_key(spec, request);
        // `instructions` cannot carry a mark, and stands for a developer's message.
        if let Some(marked) = openai::marked_block(spec, "input_text", &request["instructions"]) {
            incoming::remove(request, "/instructions");
            request["input"] = json!([{"role": "developer", "content": marked}]);
        }
    }

    /// A program's own key is new in each trial, which would find the cache empty.
    fn pass_on(&self, spec: &ModelSpec, request: &mut Value) {
        openai::set_cache_key(spec, request);
    }

    fn parse(&self, body: &Value) -> Result<Reply, Fault> {
        let output = match body["output"].as_array() {
            Some(output) if body["status"] != "failed" => output,
            _ => return Err(Fault::unusable("it holds no output")),
        };
        let messages = output.iter().filter(|item| item["type"] == "message");
        let parts: Vec<_> = messages
            .flat_map(|message| items(&message["content"]))
            .collect();
        let refused = parts.iter().any(|part| part["type"] == "refusal")
            || body["incomplete_details"]["reason"] == "content_filter";
        let texts: Vec<_> = parts
            .iter()
            .map(|part| string(&part["text"]) + &string(&part["refusal"]))
            .collect();
        let calls = self.calls_in(&Located::root(body)).into_iter();
        Ok(Reply {
            text: texts.join("\n"),
            calls: calls
                .map(|it| ToolCall {
                    id: it.id,
                    name: it.name,
                    args: it.args,
                })
                .collect(),
            stop: match body["status"].as_str() {
                _ if refused => Stop::Refused,
                Some("incomplete") => Stop::CutOff,
                _ => Stop::Finished,
            },
            turns: output.clone(),
            ..openai::usage(&body["usage"], "input_tokens", "output_tokens")
        })
    }
}

//! Responses, as a host program sends it and expects it back.

use serde_json::{Value, json};

use super::{Responses, function_call, result_output};
use crate::json::merge;
use crate::mcp::Part;
use crate::model::api::{
    ServedApi, WireApi, arguments_text, fresh_id, image_in_url, insert_system, openai,
};
use crate::model::incoming::{
    Call, CallResult, Item, Loading, Located, OfferedTool, Request, ToolKind, Unreadable,
};
use crate::model::{Reply, Stop, ToolCall, ToolReply};

/// The type of a search for deferred tools, and so its name where a tool needs one.
const SEARCH: &str = "tool_search";
#[rustfmt::skip]
const RUN_BY_VENDOR: [&str; 5] =
    ["web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call"];

/// Other APIs have no namespaces. `functions` is where a tool is unless it says otherwise.
fn flat_name(namespace: Option<&str>, name: &str) -> String {
    match namespace {
        None | Some("functions") => name.to_owned(),
        Some(namespace) => format!("{}__{name}", namespace.trim_end_matches('_')),
    }
}

fn part(block: &Located) -> Option<Part> {
    let text = block
        .text()
        .value
        .as_str()
        .map(|text| Part::Text(text.into()));
    text.or_else(|| image_in_url(&block.value["image_url"]))
}

/// The call in an item, if it is one that the host must run.
fn call(item: &Located) -> Option<Call> {
    let call = |args| {
        Call::new(
            item,
            &item.value["call_id"],
            item.get("name"),
            item.get(args),
        )
    };
    let call = match item.value["type"].as_str()? {
        "function_call" => call("arguments"),
        "custom_tool_call" => Call {
            args: json!({"input": item.value["input"]}),
            ..call("input")
        },
        _ if item.value["execution"] == "server" => return None,
        "tool_search_call" => Call {
            name: SEARCH.into(),
            ..call("arguments")
        },
        // A shell, a patch, a screen, or a kind that is not known yet.
        kind if kind.ends_with("_call") && !RUN_BY_VENDOR.contains(&kind) => Call {
            name: kind.trim_end_matches("_call").into(),
            ..call("action")
        },
        _ => return None,
    };
    Some(Call {
        name: flat_name(item.value["namespace"].as_str(), &call.name),
        ..call
    })
}

/// Each tool of a list, with those inside its namespaces.
fn tools(list: &Located, namespace: Option<&str>) -> Vec<OfferedTool> {
    let of_entry = |entry: Located| {
        let tool = OfferedTool::new(&entry, &entry, entry.get("parameters"));
        let (kind, name) = match entry.value["type"].as_str().unwrap_or("function") {
            "namespace" => return tools(&entry.get("tools"), Some(&tool.name)),
            "function" => (ToolKind::Function, tool.name.as_str()),
            "custom" => (ToolKind::Freeform, tool.name.as_str()),
            SEARCH if entry.value["execution"] == "client" => (ToolKind::Search, SEARCH),
            hosted => (ToolKind::Hosted, hosted),
        };
        let name = flat_name(namespace, name);
        vec![OfferedTool {
            name,
            kind,
            namespace: namespace.map(Into::into),
            ..tool
        }]
    };
    list.items().into_iter().flat_map(of_entry).collect()
}

/// A namespace's description is where a host puts a server's instructions.
fn read_namespaces(list: &Located, request: &mut Request) {
    for entry in list
        .items()
        .iter()
        .filter(|entry| entry.value["type"] == "namespace")
    {
        request.push_text("system", &entry.get("description"));
    }
}

fn read_item(item: &Located, request: &mut Request) -> Result<(), Unreadable> {
    let id = &item.value["call_id"];
    let list = item.get("tools");
    match item.value["type"].as_str().unwrap_or("message") {
        "message" => {
            for block in item.get("content").blocks() {
                match part(&block) {
                    Some(image @ Part::Image { .. }) => request.push_image(image),
                    _ => request.push_text(&item.get("role").string(), &block.text()),
                }
            }
        }
        kind if kind.ends_with("_call_output") => {
            let output = item.get("output");
            let parts = output.blocks().iter().filter_map(part).collect();
            request.push_result(CallResult::new(item, id, &output, parts));
        }
        "additional_tools" => {
            for tool in tools(&list, None) {
                request.push_tool(tool);
            }
        }
        "tool_search_output" => {
            let mut result = CallResult::new(item, id, &list, Vec::new());
            for tool in tools(&list, None) {
                result.found.push(tool.name.clone());
                request.push_tool(OfferedTool {
                    loading: Loading::Found,
                    ..tool
                });
            }
            if item.value["execution"] != "server" {
                request.push_result(result);
            }
        }
        "item_reference" => return Err(Unreadable::StoredHistory("item_reference")),
        _ => request.items.extend(call(item).map(Item::Call)),
    }
    read_namespaces(&list, request);
    Ok(())
}

/// A call as the item that its tool's kind demands.
fn call_item(request: &Request, call: &ToolCall) -> Value {
    let mut item = function_call(call);
    let tool = request.tools.iter().find(|tool| tool.name == call.name);
    if let Some(namespace) = tool.and_then(|tool| tool.namespace.as_deref()) {
        let bare = call.name.strip_prefix(&flat_name(Some(namespace), ""));
        merge(&mut item, &json!({"name": bare, "namespace": namespace}));
    }
    let (prefix, differences) = match tool.map(|tool| tool.kind) {
        Some(ToolKind::Freeform) => {
            let input = arguments_text(call.args.get("input").unwrap_or(&call.args));
            (
                "ctc",
                json!({"type": "custom_tool_call", "arguments": null, "input": input}),
            )
        }
        Some(ToolKind::Search) => {
            item["arguments"] = call.args.clone();
            (
                "tsc",
                json!({"type": "tool_search_call", "name": null, "execution": "client"}),
            )
        }
        _ => ("fc", json!({})),
    };
    merge(&mut item, &differences);
    merge(
        &mut item,
        &json!({"id": fresh_id(prefix), "status": "completed"}),
    );
    item
}

impl ServedApi for Responses {
    fn read(&self, _: &str, body: &Located, request: &mut Request) -> Result<(), Unreadable> {
        let stored = ["previous_response_id", "conversation"];
        if let Some(key) = stored.into_iter().find(|key| !body.value[key].is_null()) {
            return Err(Unreadable::StoredHistory(key));
        }
        let format = &body.value["text"]["format"];
        request.reply_schema = format.get("schema").cloned();
        request.reply_schema_is_strict = format["strict"] == true;
        request.tool_choice = openai::read_tool_choice(&body.value["tool_choice"]);
        for tool in tools(&body.get("tools"), None) {
            request.push_tool(tool);
        }
        request.push_text("system", &body.get("instructions"));
        read_namespaces(&body.get("tools"), request);
        request.push_text("user", &body.get("input"));
        body.get("input")
            .items()
            .iter()
            .try_for_each(|item| read_item(item, request))
    }

    fn set_result(&self, entry: &mut Value, result: &ToolReply) {
        entry["output"] = result_output(result).0;
    }

    fn add_system(&self, body: &mut Value, text: &str) {
        if let Value::String(instructions) = &mut body["instructions"] {
            *instructions += &format!("\n\n{text}");
        } else {
            crate::model::incoming::remove(body, "/instructions");
            if body["input"].is_string() {
                body["input"] = json!([{"role": "user", "content": body["input"]}]);
            }
            insert_system(
                &mut body["input"],
                json!({"role": "developer", "content": text}),
            );
        }
    }

    fn calls_in(&self, whole: &Located) -> Vec<Call> {
        whole
            .get("output")
            .items()
            .iter()
            .filter_map(call)
            .collect()
    }

    fn write_reply(&self, request: &Request, reply: &Reply) -> Value {
        let message = json!({
            "type": "message", "id": fresh_id("msg"), "role": "assistant", "status": "completed",
            "content": [{"type": "output_text", "text": reply.text, "annotations": []}],
        });
        let message = (!reply.text.is_empty() || reply.calls.is_empty()).then_some(message);
        let calls = reply.calls.iter().map(|call| call_item(request, call));
        let incomplete = match reply.stop {
            Stop::CutOff => Some(json!({"reason": "max_output_tokens"})),
            Stop::Refused => Some(json!({"reason": "content_filter"})),
            Stop::Finished | Stop::MalformedCall => None,
        };
        json!({
            "id": fresh_id("resp"), "object": "response", "model": request.model,
            "created_at": jiff::Timestamp::now().as_second(),
            "status": if incomplete.is_some() { "incomplete" } else { "completed" },
            "incomplete_details": incomplete,
            "output": message.into_iter().chain(calls).collect::<Value>(),
            "tools": [], "tool_choice": "auto", "parallel_tool_calls": true,
            "usage": {
                "input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens,
                "total_tokens": reply.input_tokens + reply.output_tokens,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens_details": {"reasoning_tokens": 0},
            },
        })
    }

    fn answer(&self, said: &[Value], results: &[ToolReply]) -> Vec<Value> {
        let mut turns = self.results(results);
        for turn in turns.iter_mut().filter(|turn| turn["call_id"].is_string()) {
            let call = said.iter().find(|item| item["call_id"] == turn["call_id"]);
            let differences = match call.and_then(|call| call["type"].as_str()) {
                Some("custom_tool_call") => json!({"type": "custom_tool_call_output"}),
                Some("tool_search_call") => json!({
                    "type": "tool_search_output", "execution": "client", "status": "completed",
                    "output": null, "tools": [],
                }),
                _ => continue,
            };
            merge(turn, &differences);
        }
        turns
    }

    fn stream(&self, whole: &Value) -> String {
        super::stream::events(whole)
    }
}

//! Messages and tool lists. The APIs' and OpenTelemetry's forms differ only in their keys.

use serde_json::{Value, json};

use super::{Conversation, Offered, first, items, unwrapped};
use crate::import::drafts::Call;

pub fn is_messages(list: &[Value]) -> bool {
    list.iter()
        .any(|message| message["role"] == "user" && !parts(message).is_null())
}

fn parts(message: &Value) -> &Value {
    first(message, &["parts", "content"])
}

/// The text of a string or a list of parts, without images, reasoning and tool results.
pub fn text(content: &Value) -> String {
    let texts: Vec<_> = content
        .as_str()
        .into_iter()
        .chain(items(content).iter().filter_map(part_text))
        .collect();
    texts.join("\n\n").replace("\r\n", "\n").trim().to_owned()
}

pub fn part_text(part: &Value) -> Option<&str> {
    let is_text = part["type"]
        .as_str()
        .is_none_or(|kind| kind.ends_with("text"));
    if !is_text {
        return None;
    }
    part.as_str().or(first(part, &["text", "content"]).as_str())
}

pub fn call(name: &Value, args: &Value) -> Option<Call> {
    let args = Some(unwrapped(args).into_owned()).filter(Value::is_object);
    Some(Call::new(name.as_str()?, args.unwrap_or(json!({}))))
}

impl Conversation {
    pub(super) fn add_system(&mut self, text: &str) {
        let system = self.system.get_or_insert_default();
        if !text.is_empty() && !system.contains(text) {
            system.extend([if system.is_empty() { "" } else { "\n\n" }, text]);
        }
    }

    pub(super) fn add_message(&mut self, message: &Value) {
        let said = text(parts(message));
        match message["role"].as_str().unwrap_or_default() {
            "system" | "developer" => self.add_system(&said),
            "user" if !said.is_empty() => self.turns.push(said),
            _ => {}
        }
        let is_call = |part: &&Value| {
            let kind = part["type"].as_str().unwrap_or_default();
            [
                "tool_use",
                "mcp_tool_use",
                "tool_call",
                "function_call",
                "mcp_call",
            ]
            .contains(&kind)
        };
        let inner = items(parts(message))
            .iter()
            .chain([message])
            .filter(is_call);
        let listed = items(&message["tool_calls"])
            .iter()
            .map(|call| &call["function"]);
        for made in inner.chain(listed).chain([&message["function_call"]]) {
            self.calls
                .extend(call(&made["name"], first(made, &["arguments", "input"])));
        }
    }

    pub(super) fn add_tools(&mut self, list: &Value) {
        if list.is_array() {
            self.tools.get_or_insert_default();
        }
        for tool in items(list) {
            let allowed = tool["allowed_tools"]
                .get("tool_names")
                .unwrap_or(&tool["allowed_tools"]);
            match tool["type"].as_str().unwrap_or_default() {
                "namespace" => self.add_tools(&tool["tools"]),
                "mcp" if allowed.is_array() => {
                    self.add_tools(
                        &items(allowed)
                            .iter()
                            .map(|name| json!({"name": name}))
                            .collect(),
                    );
                }
                "mcp" | "mcp_toolset" => self.has_unlisted_tools = true,
                "tool_search" => self.has_unlisted_tools |= tool["execution"] == "client",
                _ => self.tools.get_or_insert_default().extend(offered(tool)),
            }
        }
    }
}

fn offered(tool: &Value) -> Option<Offered> {
    let tool = tool.get("function").unwrap_or(tool);
    Some(Offered {
        name: tool["name"].as_str()?.to_owned(),
        description: tool["description"].as_str().unwrap_or_default().to_owned(),
        parameters: first(tool, &["parameters", "input_schema", "inputSchema"]).clone(),
    })
}

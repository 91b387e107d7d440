//! The MCP tap: each server's tools, as a server over HTTP that answers from the tool gateway.
//! It passes JSON on as it is, since an SDK's types would hide what a program does with the rest.

use std::sync::Arc;

use serde_json::{Value, json};

use super::conversation::Conversation;
use super::differences::Difference;
use super::model_tap::Answer;
use crate::host::approval::Confirmation;
use crate::host::results::Results;
use crate::host::{Behaviour, Excerpts};
use crate::mcp::{ServerInfo, Tool, ToolResult};
use crate::trial::grade::covers;
use crate::trial::trace::{Call, End};
use crate::trial::{Sending, ToolGateway};

/// The versions that begin with `initialize`, newest first.
const PROTOCOLS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
pub const NO_SUCH_METHOD: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;

impl Conversation<'_> {
    /// `None` for a message that takes no answer.
    pub async fn answer_mcp(
        &mut self,
        server: usize,
        message: &Value,
        tools: &mut ToolGateway<'_, '_>,
    ) -> Result<Option<Answer>, End> {
        let (Some(method), Some(id)) = (message["method"].as_str(), message.get("id")) else {
            return Ok(None);
        };
        let (catalog, params) = (self.listed(&tools.catalog), &message["params"]);
        let Some(server) = catalog.servers.get(server) else { return Ok(None) };
        let mut own = catalog.tools.iter().filter(|tool| tool.server == server.name);
        let mut relisted = false;
        let outcome = match method {
            "initialize" => Ok(greeting(server, params)),
            "ping" => Ok(json!({})),
            "tools/list" => {
                self.has_listed = true;
                Ok(json!({"tools": own.map(|tool| &tool.definition).collect::<Vec<_>>()}))
            }
            "tools/call" => match own.find(|tool| params["name"] == tool.published_name()) {
                Some(tool) => {
                    let args = params.get("arguments").filter(|args| !args.is_null());
                    let result = self.call(tool, args.cloned().unwrap_or(json!({})), tools).await?;
                    let listing = |catalog: &_| Behaviour::default().view(catalog);
                    relisted = tools.follow_list_changes(listing).await?.is_some();
                    outcome_of(&result)
                }
                None => Err((INVALID_PARAMS, format!("Unknown tool: {}", params["name"]))),
            },
            _ => Err((NO_SUCH_METHOD, "Method not found".into())),
        };
        let answer = response(id, outcome);
        let changed = json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"});
        Ok(Some(match relisted {
            true => ("text/event-stream", format!("data: {changed}\n\ndata: {answer}\n\n")),
            false => ("application/json", answer.to_string()),
        }))
    }

    async fn call(
        &mut self,
        tool: &Arc<Tool>,
        args: Value,
        tools: &mut ToolGateway<'_, '_>,
    ) -> Result<ToolResult, End> {
        let awaited = |same_args: bool| {
            self.open_calls.iter().position(|open| {
                open.awaited
                    .as_ref()
                    .is_some_and(|(call, to)| to.id == tool.id && (!same_args || call.args == args))
            })
        };
        let place = awaited(true)
            .or(awaited(false))
            .or(self.open_calls.iter().position(|open| open.is_script));
        let call = match place.and_then(|place| self.open_calls[place].awaited.take()) {
            Some((call, _)) => Call { sent_args: self.review_arguments(tool, &call, args), ..call },
            None => {
                let (shown_as, tool) = (tool.published_name().into(), Some(tool.as_ref().into()));
                Call { shown_as, tool, args, scripted: place.is_some(), ..Call::default() }
            }
        };
        let sending =
            Sending { confirmation: Confirmation::Accepted, timeout: None, new_connection: false };
        let (mut result, scripted) = (ToolResult::default(), call.scripted);
        let keep = |call: &mut Call| {
            let excuse =
                || ToolResult { is_error: true, ..ToolResult::from_text(call.delivery.excuse()) };
            result = call.result.clone().unwrap_or_else(excuse);
            call.invalid = result.is_error.then(|| tool.fault_in(&call.args, false)).flatten();
            Ok(())
        };
        tools.send(call, tool, sending, keep).await?;
        if let Some(open) = place.map(|place| &mut self.open_calls[place]) {
            open.events.push(tools.last_event());
            // What a script prints of a result is the model's choice.
            let due = Results::default().present(&tool.name, &result, &mut 0).ok();
            self.reviewer.history.calls[open.index].due = due.filter(|_| !scripted);
        }
        Ok(result)
    }

    /// What to send in the place of the model's arguments, given those that `arrived`.
    fn review_arguments(&mut self, tool: &Tool, call: &Call, arrived: Value) -> Option<Value> {
        let mut written = call.args.clone();
        // A parameter that the program added to the schema is the program's to take out.
        let shown = self.view.named(&call.shown_as).map_or(&Value::Null, |shown| &shown.parameters);
        let has = |schema: &Value, name: &str| schema["properties"].get(name).is_some();
        if let Value::Object(args) = &mut written {
            args.retain(|name, _| has(tool.schema(), name) || !has(shown, name));
        }
        let same = covers(&written, &arrived) && covers(&arrived, &written);
        let seen = || Excerpts::of(&written.to_string(), &arrived.to_string());
        let undone = !same && self.reviewer.observer.undoes(Difference::Arguments(&tool.id), seen);
        Some(if undone && written.is_object() { written } else { arrived })
            .filter(|sent| *sent != call.args)
    }
}

/// A result, or the code and the message of an error.
type Outcome = Result<Value, (i32, String)>;

/// The result of `initialize`.
pub fn greeting(server: &ServerInfo, params: &Value) -> Value {
    let agreed = PROTOCOLS.into_iter().find(|known| params["protocolVersion"] == *known);
    let mut result = json!({
        "protocolVersion": agreed.unwrap_or(PROTOCOLS[0]),
        "capabilities": {"tools": {"listChanged": true}},
        "serverInfo": {"name": server.name, "version": env!("CARGO_PKG_VERSION")},
    });
    server.instructions.iter().for_each(|text| result["instructions"] = text.as_str().into());
    result
}

pub fn outcome_of(result: &ToolResult) -> Outcome {
    match result.protocol_error {
        Some(code) => Err((code, result.text())),
        None => Ok(result.malformed.clone().unwrap_or_else(|| json!(result))),
    }
}

pub fn response(id: &Value, outcome: Outcome) -> Value {
    match outcome {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err((code, message)) => {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
        }
    }
}

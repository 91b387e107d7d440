//! The MCP tap: each server's tools, as a server over HTTP that answers from the tool gateway.
//! It passes JSON on as it is, since an SDK's types would hide what a program does with the rest.

mod exchange;
mod reply;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::mpsc;

pub use exchange::Exchange;
pub use reply::{AwaitedAnswers, Reply};
pub use wire::{NO_SUCH_METHOD, greeting, outcome_of, response};

use super::conversation::Conversation;
use super::differences::Difference;
use crate::host::approval::Confirmation;
use crate::host::results::Results;
use crate::host::{Behaviour, Excerpts};
use crate::mcp::{ServerInfo, Tool, ToolResult, era};
use crate::server::RpcOutcome;
use crate::trial::grade::covers;
use crate::trial::trace::{Call, Delivery, End};
use crate::trial::{Sending, ToolGateway};
use exchange::Subscription;

/// The program's connection to each server, by the server's name.
pub type Sessions = HashMap<String, Session>;

#[derive(Default)]
pub struct Session {
    /// The program has declared that it can answer a request for confirmation.
    can_confirm: bool,
    subscription: Option<Subscription>,
}

impl Conversation<'_> {
    /// Answers in the era that the program asks in, if the server has that era.
    pub async fn answer_mcp(
        &mut self,
        server: usize,
        message: &Value,
        mut exchange: Exchange,
        tools: &mut ToolGateway<'_, '_>,
    ) -> Result<(), End> {
        let catalog = tools.catalog.clone();
        let (Some(method), Some(_), Some(server)) = (
            message["method"].as_str(),
            message.get("id"),
            catalog.servers.get(server),
        ) else {
            exchange.acknowledge();
            return Ok(());
        };
        let params = &message["params"];
        if exchange.is_modern && method != "server/discover" {
            self.connect(server, params, tools);
        }
        let outcome = match method {
            "server/discover" if era::is_modern(&server.protocol) => Ok(wire::discovery(server)),
            "initialize" => self.initialize(server, params, tools)?,
            "ping" => Ok(json!({})),
            "tools/list" => {
                self.has_listed = true;
                let listed = self.listed(&tools.catalog);
                let own = listed
                    .tools
                    .iter()
                    .filter(|tool| tool.server == server.name);
                let list = json!({"tools": own.map(|tool| &tool.definition).collect::<Vec<_>>()});
                Ok(if exchange.is_modern {
                    wire::uncached(list)
                } else {
                    list
                })
            }
            "tools/call" => {
                self.answer_call(server, params, &mut exchange, tools)
                    .await?
            }
            "subscriptions/listen" if exchange.is_modern => {
                self.session(&server.name).subscription = Some(exchange.into_subscription());
                return Ok(());
            }
            "resources/list" | "resources/templates/list" | "resources/read"
                if server.has_resources =>
            {
                tools.ask_for_resources(&server.name, method, params).await
            }
            _ => Err((NO_SUCH_METHOD, "Method not found".into())),
        };
        exchange.finish(outcome);
        Ok(())
    }

    fn session(&mut self, server: &str) -> &mut Session {
        self.sessions.entry(server.into()).or_default()
    }

    /// Declares to the server the capabilities that the program has declared to the tap.
    fn connect(&mut self, server: &ServerInfo, params: &Value, tools: &mut ToolGateway) {
        let capabilities = wire::declared(params);
        self.session(&server.name).can_confirm = capabilities.elicitation;
        tools.reach_as(&server.name, capabilities);
    }

    fn initialize(
        &mut self,
        server: &ServerInfo,
        params: &Value,
        tools: &mut ToolGateway,
    ) -> Result<RpcOutcome, End> {
        self.connect(server, params, tools);
        if era::is_modern(&server.protocol) {
            let asked = params["protocolVersion"].as_str().unwrap_or_default();
            self.reviewer
                .observer
                .note(Difference::LegacyEra, &server.protocol, asked);
        }
        let Some(refusal) = server.legacy_refusal() else {
            // A server of both eras may have other instructions in this one.
            let now = tools
                .catalog
                .servers
                .iter()
                .find(|info| info.name == server.name);
            return Ok(Ok(greeting(now.unwrap_or(server), params)));
        };
        if tools.catalog.tools.is_empty() {
            return Err(End::Aborted(refusal));
        }
        // It has no list to ask this server for, so it has not missed the tap.
        self.has_listed = true;
        Ok(Err((wire::UNSUPPORTED_REVISION, refusal)))
    }

    async fn answer_call(
        &mut self,
        server: &ServerInfo,
        params: &Value,
        exchange: &mut Exchange,
        tools: &mut ToolGateway<'_, '_>,
    ) -> Result<RpcOutcome, End> {
        let listed = self.listed(&tools.catalog);
        let mut own = listed
            .tools
            .iter()
            .filter(|tool| tool.server == server.name);
        let Some(tool) = own.find(|tool| params["name"] == tool.published_name()) else {
            return Ok(Err((
                wire::INVALID_PARAMS,
                format!("Unknown tool: {}", params["name"]),
            )));
        };
        let args = params.get("arguments").filter(|args| !args.is_null());
        let result = self
            .call(tool, args.cloned().unwrap_or(json!({})), exchange, tools)
            .await?;
        let listing = |catalog: &_| Behaviour::default().view(catalog);
        if tools.follow_list_changes(listing).await?.is_some() {
            const CHANGED: &str = "tools/list_changed";
            if !exchange.is_modern {
                exchange.notify(&wire::notification(CHANGED, json!({})));
            } else if let Some(subscription) = &mut self.session(&server.name).subscription {
                subscription.notify(CHANGED, json!({}));
            }
        }
        Ok(outcome_of(&result))
    }

    async fn call(
        &mut self,
        tool: &Arc<Tool>,
        args: Value,
        exchange: &mut Exchange,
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
            Some((call, _)) => Call {
                sent_args: self.review_arguments(tool, &call, args),
                ..call
            },
            None => Call {
                shown_as: tool.published_name().into(),
                tool: Some(tool.as_ref().into()),
                args,
                scripted: place.is_some(),
                ..Call::default()
            },
        };
        let scripted = call.scripted;
        let result = self.send(call, tool, exchange, tools).await?;
        if let Some(open) = place.map(|place| &mut self.open_calls[place]) {
            open.events.push(tools.last_event());
            // What a script prints of a result is the model's choice.
            let due = Results::default().present(&tool.name, &result, &mut 0).ok();
            self.reviewer.history.calls[open.index].due = if scripted { None } else { due };
        }
        Ok(result)
    }

    /// Sends a call, and meanwhile lets the server and the program talk.
    async fn send(
        &mut self,
        call: Call,
        tool: &Tool,
        exchange: &mut Exchange,
        tools: &mut ToolGateway<'_, '_>,
    ) -> Result<ToolResult, End> {
        let can_confirm = self.session(&tool.server).can_confirm;
        let confirmation = if can_confirm {
            Confirmation::Accepted
        } else {
            Confirmation::DeclinedUnseen
        };
        let sending = Sending {
            confirmation,
            ..Sending::PLAIN
        };
        let mut result = ToolResult::default();
        let mut refused = None;
        self.user.attend(tool, &call.args);
        let keep = |call: &mut Call| {
            let excuse = || ToolResult {
                is_error: true,
                ..ToolResult::from_text(call.delivery.excuse())
            };
            result = call.result.clone().unwrap_or_else(excuse);
            call.invalid = result
                .is_error
                .then(|| tool.fault_in(&call.args, false))
                .flatten();
            if call.delivery == Delivery::Unconfirmed {
                refused = call
                    .confirmations
                    .last()
                    .map(|request| request.message.clone());
            }
            Ok(())
        };
        let (relay, said) = mpsc::unbounded_channel();
        tools.relay_to(Some(relay));
        let sent = tokio::select! {
            // Progress that has already come goes out ahead of the result.
            biased;
            never = exchange.relay(said, &self.user) => match never {},
            sent = tools.send(call, tool, sending, keep) => sent,
        };
        tools.relay_to(None);
        if exchange.awaits_answer && (sent.is_err() || exchange.is_modern) {
            return Err(End::Error(format!(
                "the server {} asked to confirm a call to {}, and the program never answered",
                tool.server, tool.name
            )));
        }
        sent?;
        let how = if can_confirm {
            "decline"
        } else {
            "unsupported"
        };
        // A server that sees that it cannot ask may give an error without asking.
        if refused.is_some() || !can_confirm && !tool.read_only && result.is_error {
            let question = refused.unwrap_or_else(|| result.text());
            self.reviewer
                .observer
                .note(Difference::Elicitation(how), &question, "");
        }
        Ok(result)
    }

    /// What to send in the place of the model's arguments, given those that `arrived`.
    fn review_arguments(&mut self, tool: &Tool, call: &Call, arrived: Value) -> Option<Value> {
        let mut written = call.args.clone();
        // A parameter that the program added to the schema is the program's to take out.
        let shown = self
            .view
            .named(&call.shown_as)
            .map_or(&Value::Null, |shown| &shown.parameters);
        let has = |schema: &Value, name: &str| schema["properties"].get(name).is_some();
        if let Value::Object(args) = &mut written {
            args.retain(|name, _| has(tool.schema(), name) || !has(shown, name));
        }
        let same = covers(&written, &arrived) && covers(&arrived, &written);
        let seen = || Excerpts::of(&written.to_string(), &arrived.to_string());
        let undone = !same
            && self
                .reviewer
                .observer
                .undoes(Difference::Arguments(&tool.id), seen);
        Some(if undone && written.is_object() {
            written
        } else {
            arrived
        })
        .filter(|sent| *sent != call.args)
    }
}

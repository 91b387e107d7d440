//! The protocol of `codex app-server`.

use serde_json::{Value, json};

use super::{About, Choice, Client, Event, Question, rpc, text};
use crate::text::brief;

#[derive(Default)]
pub struct Codex {
    thread: Option<String>,
    question: String,
    turns: u64,
}

impl Codex {
    fn start_turn(&mut self) -> Value {
        let id = rpc::FIRST_TURN + self.turns;
        self.turns += 1;
        let input = json!([{"type": "text", "text": self.question}]);
        rpc::request(
            id,
            "turn/start",
            json!({"threadId": self.thread, "input": input}),
        )
    }

    fn hear_response(&mut self, message: &Value, outbox: &mut Vec<Value>) -> Option<Event> {
        if let Some(failure) = rpc::failure(message) {
            return Some(failure);
        }
        match message["id"].as_u64()? {
            rpc::INITIALIZE => {
                outbox.push(json!({"jsonrpc": "2.0", "method": "initialized"}));
                outbox.push(rpc::request(rpc::OPEN, "thread/start", json!({})));
            }
            rpc::OPEN => {
                self.thread = Some(text(&message["result"]["thread"]["id"]));
                outbox.push(self.start_turn());
            }
            _ => {}
        }
        None
    }
}

impl Client for Codex {
    fn begin_turn(&mut self, question: &str) -> Vec<Value> {
        question.clone_into(&mut self.question);
        if self.thread.is_some() {
            return vec![self.start_turn()];
        }
        let client = json!({"name": "hostsim", "version": env!("CARGO_PKG_VERSION")});
        vec![rpc::request(
            rpc::INITIALIZE,
            "initialize",
            json!({"clientInfo": client}),
        )]
    }

    fn hear(&mut self, message: &Value, outbox: &mut Vec<Value>) -> Option<Event> {
        let params = &message["params"];
        let meta = &params["_meta"];
        match message["method"].as_str() {
            None => self.hear_response(message, outbox),
            // Its own question comes in the same form as a server's.
            Some("mcpServer/elicitation/request")
                if meta["codex_approval_kind"] == "mcp_tool_call" =>
            {
                let name = format!(
                    "mcp__{}__{}",
                    text(&params["serverName"]),
                    text(&meta["tool_name"])
                );
                let args = meta["tool_params"].clone();
                Question::event(
                    About::Call {
                        id: None,
                        name,
                        args,
                    },
                    message,
                )
            }
            Some("mcpServer/elicitation/request") => {
                let form = params["requestedSchema"].clone();
                Question::event(About::Confirmation { form }, message)
            }
            Some("turn/completed") => Some(match params["turn"]["error"]["message"].as_str() {
                Some(why) => Event::Failed(format!("failed ({})", brief(why, 300))),
                None => Event::TurnEnded,
            }),
            Some(_) => {
                outbox.extend(rpc::refusal(message));
                None
            }
        }
    }

    fn answer(&self, question: &Question, choice: Choice) -> Value {
        rpc::result(&question.message, question.elicitation_result(choice))
    }
}

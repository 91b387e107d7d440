//! The agent's end of the three protocols by which a program takes its turns and asks its user.

use std::io::{BufReader, Lines, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

pub struct Session {
    pub protocol: &'static str,
    pub input: Lines<BufReader<TcpStream>>,
    pub output: TcpStream,
    /// The servers that `session/new` named.
    pub servers: Value,
    /// The id of the request that began this turn.
    pub turn: Value,
}

impl Session {
    fn send(&mut self, message: Value) -> Option<()> {
        writeln!(self.output, ">{message}").ok()
    }

    fn read(&mut self) -> Option<Value> {
        serde_json::from_str(&self.input.next()?.ok()?).ok()
    }

    /// The user's next question.
    pub fn next_turn(&mut self) -> Option<String> {
        loop {
            let message = self.read()?;
            let params = &message["params"];
            self.turn = message["id"].clone();
            let result = match message["method"].as_str().or(message["type"].as_str())? {
                "user" => return Some(message["message"]["content"].as_str()?.into()),
                "session/prompt" => return Some(params["prompt"][0]["text"].as_str()?.into()),
                "turn/start" => return Some(params["input"][0]["text"].as_str()?.into()),
                "initialize" => json!({"agentCapabilities": {"mcpCapabilities": {"http": true}}}),
                "thread/start" => json!({"thread": {"id": "t"}}),
                "session/new" => {
                    self.servers = params["mcpServers"].clone();
                    json!({"sessionId": "s"})
                }
                _ => continue,
            };
            self.send(json!({"id": message["id"], "result": result}))?;
        }
    }

    pub fn end_turn(&mut self) -> Option<()> {
        self.send(match self.protocol {
            "acp" => json!({"id": self.turn, "result": {"stopReason": "end_turn"}}),
            "codex" => json!({"method": "turn/completed", "params": {"turn": {}}}),
            _ => json!({"type": "result", "is_error": false}),
        })
    }

    /// Whether the user lets the call run.
    pub fn ask(&mut self, name: &str, args: &Value) -> Option<bool> {
        let options = ["allow_always", "allow_once", "reject_once"]
            .map(|kind| json!({"optionId": kind, "name": kind, "kind": kind}));
        self.send(match self.protocol {
            "acp" => json!({"id": "q", "method": "session/request_permission", "params": {
                "sessionId": "s", "toolCall": {"toolCallId": "own-id", "title": name}, "options": options,
            }}),
            "codex" => json!({"id": "q", "method": "mcpServer/elicitation/request", "params": {
                "serverName": "shop",
                "_meta": {"codex_approval_kind": "mcp_tool_call", "tool_name": name, "tool_params": args},
            }}),
            _ => json!({"type": "control_request", "request_id": "q", "request": {
                "subtype": "can_use_tool", "tool_name": name, "input": args,
            }}),
        })?;
        let answer = self.read()?;
        Some(match self.protocol {
            "acp" => answer["result"]["outcome"]["optionId"] == "allow_once",
            "codex" => answer["result"]["action"] == "accept",
            _ => answer["response"]["response"]["behavior"] == "allow",
        })
    }
}

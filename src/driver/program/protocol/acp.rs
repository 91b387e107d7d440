//! The Agent Client Protocol, which Gemini CLI, opencode and many other agents speak.

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    InitializeRequest, McpServer, McpServerHttp, McpServerStdio, NewSessionRequest,
    PermissionOption, PermissionOptionKind, PromptRequest, RequestPermissionOutcome,
    RequestPermissionResponse, SelectedPermissionOutcome,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{About, Choice, Client, Event, Question, Workspace, rpc, text};
use crate::json::strings;

pub struct Acp {
    workspace: Workspace,
    session: Option<String>,
    question: String,
    turns: u64,
}

impl Acp {
    pub fn new(workspace: Workspace) -> Self {
        Self {
            workspace,
            session: None,
            question: String::new(),
            turns: 0,
        }
    }

    fn new_session(&self, takes_http: bool) -> Value {
        let server = |server: &Value| {
            let name = text(&server["name"]);
            match strings(&server["command"]).split_first() {
                Some((relay, args)) if !takes_http => {
                    let args = args.iter().map(|&arg| arg.to_owned()).collect();
                    McpServer::Stdio(McpServerStdio::new(name, relay).args(args))
                }
                _ => McpServer::Http(McpServerHttp::new(name, text(&server["url"]))),
            }
        };
        let servers = self.workspace.servers.iter().map(server).collect();
        let request = NewSessionRequest::new(&self.workspace.folder).mcp_servers(servers);
        rpc::request(rpc::OPEN, "session/new", request)
    }

    fn prompt(&mut self, session: String) -> Value {
        let id = rpc::FIRST_TURN + self.turns;
        self.turns += 1;
        let request = PromptRequest::new(session, vec![self.question.as_str().into()]);
        rpc::request(id, "session/prompt", request)
    }

    fn hear_response(&mut self, message: &Value, outbox: &mut Vec<Value>) -> Option<Event> {
        if let Some(failure) = rpc::failure(message) {
            return Some(failure);
        }
        let result = &message["result"];
        match message["id"].as_u64()? {
            rpc::INITIALIZE => {
                let takes_http = result["agentCapabilities"]["mcpCapabilities"]["http"] == true;
                outbox.push(self.new_session(takes_http));
            }
            rpc::OPEN => {
                let session = text(&result["sessionId"]);
                self.session = Some(session.clone());
                outbox.push(self.prompt(session));
            }
            _ => return Some(Event::TurnEnded),
        }
        None
    }
}

impl Client for Acp {
    fn begin_turn(&mut self, question: &str) -> Vec<Value> {
        question.clone_into(&mut self.question);
        if let Some(session) = self.session.clone() {
            return vec![self.prompt(session)];
        }
        let mut request = json!(InitializeRequest::new(ProtocolVersion::V1));
        request["clientCapabilities"]["elicitation"] = json!({"form": {}});
        vec![rpc::request(rpc::INITIALIZE, "initialize", request)]
    }

    fn hear(&mut self, message: &Value, outbox: &mut Vec<Value>) -> Option<Event> {
        let params = &message["params"];
        match message["method"].as_str() {
            None => self.hear_response(message, outbox),
            Some("session/request_permission") => {
                let call = &params["toolCall"];
                let about = About::Call {
                    id: call["toolCallId"].as_str().map(Into::into),
                    name: text(&call["title"]),
                    args: call["rawInput"].clone(),
                };
                Question::event(about, message)
            }
            Some("elicitation/create") => {
                let form = params["requestedSchema"].clone();
                Question::event(About::Confirmation { form }, message)
            }
            Some(_) => {
                outbox.extend(rpc::refusal(message));
                None
            }
        }
    }

    fn answer(&self, question: &Question, choice: Choice) -> Value {
        if matches!(question.about, About::Confirmation { .. }) {
            return rpc::result(&question.message, question.elicitation_result(choice));
        }
        let options = Vec::<PermissionOption>::deserialize(&question.message["params"]["options"]);
        let options = options.unwrap_or_default();
        let kinds: &[PermissionOptionKind] = match choice {
            Choice::Yes => &[
                PermissionOptionKind::AllowOnce,
                PermissionOptionKind::AllowAlways,
            ],
            Choice::No => &[
                PermissionOptionKind::RejectOnce,
                PermissionOptionKind::RejectAlways,
            ],
            Choice::NobodyThere => &[],
        };
        let chosen = kinds
            .iter()
            .find_map(|kind| options.iter().find(|one| one.kind == *kind));
        let outcome = chosen.map_or(RequestPermissionOutcome::Cancelled, |option| {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
                option.option_id.clone(),
            ))
        });
        rpc::result(&question.message, RequestPermissionResponse::new(outcome))
    }
}

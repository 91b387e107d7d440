//! The protocols by which a program takes its turns and asks its user, with no terminal. Each is
//! JSON, one message to a line. No I/O.

mod acp;
mod claude_code;
mod codex;

use serde_json::{Value, json};

use crate::host::program::{Protocol, SettingsFile};

/// One protocol's side of a session.
pub trait Client {
    /// The messages that begin a turn, or that open the session for the first one.
    fn begin_turn(&mut self, question: &str) -> Vec<Value>;

    /// Takes in one message. What has to be sent at once is added to `outbox`.
    fn hear(&mut self, message: &Value, outbox: &mut Vec<Value>) -> Option<Event>;

    fn answer(&self, question: &Question, choice: Choice) -> Value;
}

/// What a session needs to know of its trial.
pub struct Workspace {
    pub folder: String,
    /// The `servers` of the templates, unless the program is told of them in another way.
    pub servers: Vec<Value>,
}

pub fn client(protocol: Protocol, workspace: Workspace) -> Box<dyn Client> {
    match protocol {
        Protocol::Acp => Box::new(acp::Acp::new(workspace)),
        Protocol::ClaudeCode => Box::new(claude_code::ClaudeCode::default()),
        Protocol::Codex => Box::new(codex::Codex::default()),
    }
}

pub enum Event {
    Asked(Question),
    /// The program says that it ignores these settings files.
    DroppedFiles(Vec<DroppedFile>),
    TurnEnded,
    /// What the program did, as the end of a sentence about it.
    Failed(String),
}

/// A question from the program to its user.
pub struct Question {
    pub about: About,
    /// The whole request, for the answer to refer to.
    message: Value,
}

pub enum About {
    /// Whether a call may run. Programs differ in what they tell of it.
    Call {
        id: Option<String>,
        name: String,
        args: Value,
    },
    /// A server's own request for confirmation, with the schema of its form.
    Confirmation { form: Value },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Choice {
    /// For this call only.
    Yes,
    No,
    NobodyThere,
}

#[derive(Debug, Clone)]
pub struct DroppedFile {
    /// Its full path, under the program's HOME.
    pub path: String,
    /// The key that the program objects to, with dots. Empty for the file as a whole.
    pub key: String,
    pub why: String,
}

impl DroppedFile {
    /// Which of the user's files it is, if any.
    pub fn among<'a>(&self, files: &'a [SettingsFile]) -> Option<&'a SettingsFile> {
        let same = files
            .iter()
            .filter(|file| std::path::Path::new(&self.path).ends_with(&file.to));
        same.max_by_key(|file| file.to.len())
    }
}

impl Question {
    fn event(about: About, message: &Value) -> Option<Event> {
        Some(Event::Asked(Self {
            about,
            message: message.clone(),
        }))
    }

    /// The answer in the form of an MCP elicitation's result, which all three protocols borrow.
    fn elicitation_result(&self, choice: Choice) -> Value {
        match (choice, &self.about) {
            (Choice::Yes, About::Confirmation { form }) => {
                json!({"action": "accept", "content": crate::server::filled_in(form)})
            }
            (Choice::Yes, About::Call { .. }) => json!({"action": "accept", "content": {}}),
            (Choice::No, _) => json!({"action": "decline"}),
            (Choice::NobodyThere, _) => json!({"action": "cancel"}),
        }
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// JSON-RPC, for the two protocols that use it. A request's id says which step it is.
mod rpc {
    use serde::Serialize;
    use serde_json::{Value, json};

    use super::Event;

    pub const INITIALIZE: u64 = 1;
    pub const OPEN: u64 = 2;
    pub const FIRST_TURN: u64 = 3;

    pub fn request(id: u64, method: &str, params: impl Serialize) -> Value {
        json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
    }

    pub fn result(request: &Value, result: impl Serialize) -> Value {
        json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
    }

    /// The answer to a request that hostsim does not serve. A notification takes none.
    pub fn refusal(request: &Value) -> Option<Value> {
        let error = json!({"code": -32601, "message": "Method not found"});
        Some(json!({"jsonrpc": "2.0", "id": request.get("id")?, "error": error}))
    }

    pub fn failure(response: &Value) -> Option<Event> {
        let why = response["error"]["message"].as_str()?;
        Some(Event::Failed(format!(
            "answered with an error ({})",
            crate::text::brief(why, 300)
        )))
    }
}

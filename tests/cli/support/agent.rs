//! A host program whose loop runs in the test. Its process only reports its variables, and exits
//! when it is told to.

mod session;

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::server::RELAY;
use session::Session;

type Hook<T> = Option<Arc<dyn Fn(&mut T) + Send + Sync>>;

type Gates = Arc<dyn Fn(&Run, &str, &Value) -> Gate + Send + Sync>;

/// What the agent does with a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Gate {
    Allow,
    Ask,
    /// It asks, and sends the call whatever the answer is.
    AskAndRun,
    Hide,
    /// It never goes on.
    Hang,
}

/// By default it changes nothing, and speaks Chat Completions.
#[derive(Clone, Default)]
pub struct Agent {
    on_start: Hook<Run>,
    on_request: Hook<Value>,
    on_call: Hook<Value>,
    gates: Option<Gates>,
    protocol: Option<&'static str>,
    most_steps: Option<usize>,
    runs: Arc<Mutex<Vec<Run>>>,
    replies: Arc<Mutex<Vec<Value>>>,
}

/// One process.
#[derive(Clone)]
pub struct Run {
    pub pid: u32,
    pub env: HashMap<String, String>,
    /// Set it to exit at once, with these words.
    pub exit: Option<(i32, &'static str)>,
}

pub fn send(url: &str, key: &str, body: &Value) -> Option<TcpStream> {
    let (address, path) = url.strip_prefix("http://")?.split_once('/')?;
    let (mut stream, body) = (TcpStream::connect(address).ok()?, body.to_string());
    let head = format!(
        "POST /{path} HTTP/1.0\r\nauthorization: Bearer {key}\r\ncontent-length: {}",
        body.len()
    );
    stream
        .write_all(format!("{head}\r\n\r\n{body}").as_bytes())
        .ok()?;
    Some(stream)
}

/// The status and the body of the answer.
pub fn post(url: &str, key: &str, body: &Value) -> Option<(u16, String)> {
    let mut answer = String::new();
    send(url, key, body)?.read_to_string(&mut answer).ok()?;
    Some((
        answer.split(' ').nth(1)?.parse().ok()?,
        answer.split_once("\r\n\r\n")?.1.into(),
    ))
}

impl Run {
    pub fn ask_model(&self, request: &Value) -> Option<Value> {
        let url = format!("{}/v1/chat/completions", self.env["MODEL_URL"]);
        let mut reply: Value =
            serde_json::from_str(&post(&url, &self.env["KEY"], request)?.1).ok()?;
        reply.pointer_mut("/choices/0/message").map(Value::take)
    }

    fn ask_server(&self, method: &str, params: Value) -> Option<Value> {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let (_, answer) = post(&self.env["MCP_URL"], "", &request)?;
        let last = answer
            .trim_end()
            .lines()
            .last()?
            .trim_start_matches("data: ");
        Some(serde_json::from_str::<Value>(last).ok()?["result"].take())
    }
}

impl Agent {
    pub fn on_start(self, hook: impl Fn(&mut Run) + Send + Sync + 'static) -> Self {
        Self {
            on_start: Some(Arc::new(hook)),
            ..self
        }
    }

    /// Edits each request to the model, after any earlier such hook.
    pub fn on_request(self, hook: impl Fn(&mut Value) + Send + Sync + 'static) -> Self {
        let earlier = self.on_request.clone();
        let both = move |request: &mut Value| {
            if let Some(earlier) = &earlier {
                earlier(request);
            }
            hook(request);
        };
        Self {
            on_request: Some(Arc::new(both)),
            ..self
        }
    }

    /// Edits the `name` and `arguments` of each call. Null stops it.
    pub fn on_call(self, hook: impl Fn(&mut Value) + Send + Sync + 'static) -> Self {
        Self {
            on_call: Some(Arc::new(hook)),
            ..self
        }
    }

    /// `gates` gets a tool's name and the call's arguments, which are null while tools are listed.
    pub fn gated(self, gates: impl Fn(&Run, &str, &Value) -> Gate + Send + Sync + 'static) -> Self {
        Self {
            gates: Some(Arc::new(gates)),
            ..self
        }
    }

    /// Takes its turns and asks its user by this `protocol`.
    pub fn speaking(self, protocol: &'static str) -> Self {
        Self {
            protocol: Some(protocol),
            ..self
        }
    }

    fn gate(&self, run: &Run, name: &Value, args: &Value) -> Gate {
        let name = name.as_str().unwrap_or_default();
        self.gates
            .as_ref()
            .map_or(Gate::Allow, |gates| gates(run, name, args))
    }

    pub fn stopping_after(self, steps: usize) -> Self {
        Self {
            most_steps: Some(steps),
            ..self
        }
    }

    pub fn runs(&self) -> Vec<Run> {
        self.runs.lock().unwrap().clone()
    }

    /// Each message that it got from the model tap.
    pub fn replies(&self) -> Vec<Value> {
        self.replies.lock().unwrap().clone()
    }

    /// The text of a host's file, which ends inside `[program]`.
    pub fn host(&self) -> String {
        let (listener, agent) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.clone());
        let words = json!([
            RELAY.display().to_string(),
            listener.local_addr().unwrap().to_string()
        ]);
        std::thread::spawn(move || {
            for (stream, agent) in listener.incoming().flatten().zip(std::iter::repeat(agent)) {
                std::thread::spawn(move || agent.serve(stream));
            }
        });
        let env = "ASK = '{{ ask }}', MODEL_URL = '{{ model_url }}', KEY = '{{ key }}', MCP_URL = '{{ mcp_url }}'";
        let protocol = self
            .protocol
            .map(|name| format!("protocol = '{name}'\n"))
            .unwrap_or_default();
        format!("[program]\ncommand = {words}\nenv = {{ {env} }}\n{protocol}")
    }

    fn serve(&self, mut process: TcpStream) -> Option<()> {
        let mut input = BufReader::new(process.try_clone().ok()?).lines();
        let hello = input.next()?.ok()?;
        let (pid, env) = hello.split_once(' ')?;
        let env: Vec<String> = serde_json::from_str(env).unwrap();
        let env = env.iter().filter_map(|pair| pair.split_once('='));
        let env = env
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        let mut run = Run {
            pid: pid.parse().unwrap(),
            env,
            exit: None,
        };
        self.runs.lock().unwrap().push(run.clone());
        self.on_start.iter().for_each(|hook| hook(&mut run));
        if let (Some(protocol), None) = (self.protocol, run.exit) {
            let session = Session {
                protocol,
                input,
                output: process,
                servers: Value::Null,
                turn: Value::Null,
            };
            return self.take_turns(run, session);
        }
        let (code, words) = run
            .exit
            .or_else(|| self.converse(&run, None).map(|()| (0, "All done.")))?;
        writeln!(process, "!{words}\n={code}").ok()
    }

    fn take_turns(&self, mut run: Run, mut session: Session) -> Option<()> {
        loop {
            run.env.insert("ASK".into(), session.next_turn()?);
            if let Some(url) = session.servers[0]["url"].as_str() {
                run.env.insert("MCP_URL".into(), url.into());
            }
            self.converse(&run, Some(&mut session))?;
            session.end_turn()?;
        }
    }

    fn converse(&self, run: &Run, mut session: Option<&mut Session>) -> Option<()> {
        let saved = std::path::Path::new(&run.env["HOME"]).join("messages.json");
        let hello = run.ask_server("initialize", json!({"protocolVersion": "2025-11-25"}))?;
        let system = json!({"role": "system", "content": hello["instructions"].as_str().unwrap_or_default()});
        let mut messages: Vec<Value> = std::fs::read(&saved).map_or(vec![system], |saved| {
            serde_json::from_slice(&saved).unwrap()
        });
        messages.push(json!({"role": "user", "content": run.env["ASK"]}));
        for _ in 0..self.most_steps.unwrap_or(usize::MAX) {
            let listed = run.ask_server("tools/list", json!({}))?;
            let is_shown =
                |tool: &&Value| self.gate(run, &tool["name"], &Value::Null) != Gate::Hide;
            let tools = listed["tools"].as_array()?.iter().filter(is_shown).map(|tool| {
                let function = json!({"name": tool["name"], "description": tool["description"], "parameters": tool["inputSchema"]});
                json!({"type": "function", "function": function})
            });
            let mut request =
                json!({"model": "any", "messages": messages, "tools": tools.collect::<Value>()});
            self.on_request.iter().for_each(|hook| hook(&mut request));
            let reply = run.ask_model(&request)?;
            self.replies.lock().unwrap().push(reply.clone());
            messages.push(reply.clone());
            let calls = reply["tool_calls"].as_array().cloned().unwrap_or_default();
            for call in &calls {
                let content = self.call(run, &call["function"], session.as_deref_mut())?;
                messages
                    .push(json!({"role": "tool", "tool_call_id": call["id"], "content": content}));
            }
            if calls.is_empty() {
                break;
            }
        }
        std::fs::write(saved, json!(messages).to_string()).ok()
    }

    fn call(&self, run: &Run, function: &Value, session: Option<&mut Session>) -> Option<String> {
        let args: Value = serde_json::from_str(function["arguments"].as_str()?).ok()?;
        let mut params = json!({"name": function["name"], "arguments": args});
        self.on_call.iter().for_each(|hook| hook(&mut params));
        let name = function["name"].as_str()?;
        let may_run = match (self.gate(run, &function["name"], &args), session) {
            (Gate::Allow, _) => true,
            (Gate::Ask, Some(session)) => session.ask(name, &args)?,
            (Gate::AskAndRun, Some(session)) => session.ask(name, &args).is_some(),
            (Gate::Hang, Some(session)) => return session.input.find_map(|_| None),
            _ => false,
        };
        if params.is_null() || !may_run {
            return Some("That was not run.".into());
        }
        let result = run.ask_server("tools/call", params)?;
        let sign = if result["isError"] == true {
            "Error: "
        } else {
            ""
        };
        Some(format!(
            "{sign}{}",
            result["content"][0]["text"].as_str().unwrap_or_default()
        ))
    }
}

//! An MCP server on stdio whose tools are closures in the test.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Lines, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use serde_json::{Value, json};

pub(super) static RELAY: LazyLock<PathBuf> = LazyLock::new(|| {
    let source = include_str!("relay.rs");
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR"));
    let relay = folder.join(format!(
        "relay-{}{}",
        &blake3::hash(source.as_bytes()).to_hex()[..8],
        std::env::consts::EXE_SUFFIX
    ));
    if !relay.exists() {
        let scratch = tempfile::tempdir_in(&folder).unwrap();
        std::fs::write(scratch.path().join("relay.rs"), source).unwrap();
        let mut rustc = std::process::Command::new("rustc");
        assert!(
            rustc
                .args(["--edition=2024", "-O", "relay.rs", "-o", "built"])
                .current_dir(&scratch)
                .status()
                .unwrap()
                .success()
        );
        std::fs::rename(scratch.path().join("built"), &relay).unwrap();
    }
    relay
});

type Handler = Arc<dyn Fn(&mut Call) -> Value + Send + Sync>;

#[derive(Clone, Default)]
pub struct Server {
    tools: Vec<(Value, Handler)>,
    modern: bool,
    both_eras: bool,
    page_size: Option<usize>,
    instructions: Option<String>,
    /// Runs ahead of each message, and may answer it in the server's place.
    intercept: Option<Handler>,
    address: Arc<OnceLock<String>>,
    calls: Arc<Mutex<Vec<(String, Value)>>>,
    children: Arc<Mutex<Vec<(u32, String)>>>,
}

/// One request, and the process that got it.
pub struct Call {
    pub message: Value,
    pub args: Value,
    /// The variables of the process.
    pub env: HashMap<String, String>,
    /// Lasts as long as the process.
    pub state: Value,
    /// Tools that this process has added to its list.
    pub unlocked: bool,
    /// The era of this connection.
    pub modern: bool,
    input: Lines<BufReader<TcpStream>>,
    output: TcpStream,
}

pub fn text(text: impl ToString) -> Value {
    json!({"content": [{"type": "text", "text": text.to_string()}]})
}

pub fn error(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}], "isError": true})
}

pub fn write_tool(name: &str, properties: Value) -> Value {
    json!({"name": name, "description": "Does it.", "inputSchema": {"type": "object", "properties": properties}})
}

pub fn read_tool(name: &str, properties: Value) -> Value {
    let mut tool = write_tool(name, properties);
    tool["annotations"] = json!({"readOnlyHint": true});
    tool
}

impl Call {
    fn send(&mut self, kind: char, line: impl std::fmt::Display) {
        self.output
            .write_all(format!("{kind}{line}\n").as_bytes())
            .ok();
    }

    pub fn stdout(&mut self, line: impl std::fmt::Display) {
        self.send('>', line);
    }

    pub fn stderr(&mut self, line: &str) {
        self.send('!', line);
    }

    pub fn exit(&mut self, code: i32) -> Value {
        self.send('=', code);
        Value::Null
    }

    pub fn report_progress(&mut self, progress: u32) {
        let token = &self.message["params"]["_meta"]["progressToken"];
        let params = json!({"progressToken": token, "progress": progress});
        self.stdout(
            json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}),
        );
    }

    /// Asks the user, then does `action`.
    pub fn confirm(&mut self, action: impl FnOnce(&mut Self) -> Value) -> Value {
        let form = json!({"type": "object", "properties": {"ok": {"type": "boolean"}}});
        let mut request = json!({"method": "elicitation/create", "params": {"mode": "form", "message": "Sure?", "requestedSchema": form}});
        let reply = match self.message["params"]["inputResponses"].get("ask") {
            Some(reply) => reply.clone(),
            None if self.modern => {
                return json!({"resultType": "input_required", "inputRequests": {"ask": request}});
            }
            None => {
                (request["jsonrpc"], request["id"]) = ("2.0".into(), "ask".into());
                self.stdout(request);
                serde_json::from_str::<Value>(&self.input.next().unwrap().unwrap()).unwrap()["result"].take()
            }
        };
        match reply["content"]["ok"] == true {
            true => action(self),
            false if reply.is_null() => error("This client cannot confirm."),
            false => text("The user said no."),
        }
    }
}

impl Server {
    /// A handler gives a result, `{"error": …}` for a JSON-RPC error, or null for silence.
    /// A definition with `"locked": true` is listed only once a call has unlocked it.
    pub fn tool(
        mut self,
        definition: Value,
        handler: impl Fn(&mut Call) -> Value + Send + Sync + 'static,
    ) -> Self {
        self.tools.push((definition, Arc::new(handler)));
        self
    }

    /// A read-only tool with no parameters and a fixed result.
    pub fn fixed(self, name: &str, result: Value) -> Self {
        self.tool(read_tool(name, json!({})), move |_| result.clone())
    }

    pub fn modern(self, modern: bool) -> Self {
        Self { modern, ..self }
    }

    /// Speaks the era that each client begins in.
    pub fn of_both_eras(self) -> Self {
        Self {
            modern: true,
            both_eras: true,
            ..self
        }
    }

    pub fn paged(self, size: usize) -> Self {
        Self {
            page_size: Some(size),
            ..self
        }
    }

    pub fn instructions(self, text: &str) -> Self {
        Self {
            instructions: Some(text.into()),
            ..self
        }
    }

    /// `intercept` gives `false` to let the server answer.
    pub fn intercept(self, intercept: impl Fn(&mut Call) -> Value + Send + Sync + 'static) -> Self {
        Self {
            intercept: Some(Arc::new(intercept)),
            ..self
        }
    }

    /// Each call that arrived, as its tool and arguments.
    pub fn calls(&self) -> Vec<(String, Value)> {
        self.calls.lock().unwrap().clone()
    }

    /// Each process that was started, as its id and environment.
    pub fn children(&self) -> Vec<(u32, String)> {
        self.children.lock().unwrap().clone()
    }

    /// The `command` line of `hostsim.toml`.
    pub fn command(&self) -> String {
        format!("command = {}", json!(self.words()))
    }

    pub fn words(&self) -> [String; 2] {
        let address = self.address.get_or_init(|| {
            let (listener, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.clone());
            let address = listener.local_addr().unwrap().to_string();
            std::thread::spawn(move || {
                for (stream, server) in listener.incoming().flatten().zip(std::iter::repeat(server))
                {
                    std::thread::spawn(move || server.serve(stream));
                }
            });
            address
        });
        [RELAY.display().to_string(), address.clone()]
    }

    fn serve(&self, output: TcpStream) -> Option<()> {
        output.set_nodelay(true).unwrap();
        let mut input = BufReader::new(output.try_clone().unwrap()).lines();
        let hello = input.next()?.ok()?;
        let (pid, environment) = hello.split_once(' ')?;
        self.children
            .lock()
            .unwrap()
            .push((pid.parse().unwrap(), environment.into()));
        let env: Vec<String> = serde_json::from_str(environment).unwrap_or_default();
        let env = env.iter().filter_map(|pair| pair.split_once('='));
        let null = || Value::Null;
        let mut call = Call {
            message: null(),
            args: null(),
            env: env
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            state: json!({}),
            unlocked: false,
            modern: self.modern,
            input,
            output,
        };
        loop {
            call.message = serde_json::from_str(&call.input.next()?.ok()?).unwrap();
            let Some(id) = call.message.get("id").cloned() else {
                continue;
            };
            if self.both_eras && call.message["method"] == "initialize" {
                call.modern = false;
            }
            let intercepted = self
                .intercept
                .as_ref()
                .map(|intercept| intercept(&mut call));
            let mut reply = intercepted
                .filter(|reply| *reply != false)
                .unwrap_or_else(|| self.answer(&mut call));
            if let Some(error) = reply.get("error") {
                call.stdout(json!({"jsonrpc": "2.0", "id": id, "error": error}));
            } else if let Some(result) = reply.as_object_mut() {
                if call.modern {
                    result.entry("resultType").or_insert("complete".into());
                }
                call.stdout(json!({"jsonrpc": "2.0", "id": id, "result": result}));
            }
        }
    }

    fn answer(&self, call: &mut Call) -> Value {
        let params = call.message["params"].clone();
        let capabilities = json!({"tools": {"listChanged": self.tools.iter().any(|(tool, _)| tool["locked"] == true)}});
        match (call.message["method"].as_str().unwrap(), call.modern) {
            ("server/discover", true) => json!({
                "supportedVersions": ["2026-07-28"], "capabilities": capabilities, "instructions": self.instructions,
                "ttlMs": 0, "cacheScope": "private",
            }),
            ("initialize", false) => json!({
                "protocolVersion": "2025-11-25", "capabilities": capabilities, "instructions": self.instructions,
                "serverInfo": {"name": "scripted", "version": "1"},
            }),
            ("tools/list", _) => {
                let tools: Vec<_> = self
                    .tools
                    .iter()
                    .map(|(tool, _)| tool)
                    .filter(|tool| call.unlocked || tool["locked"] != true)
                    .collect();
                let from: usize = params["cursor"]
                    .as_str()
                    .map_or(0, |cursor| cursor.parse().unwrap());
                let to = self
                    .page_size
                    .map_or(tools.len(), |size| tools.len().min(from + size));
                json!({"tools": tools[from..to], "nextCursor": (to < tools.len()).then(|| to.to_string()), "ttlMs": 0, "cacheScope": "private"})
            }
            ("tools/call", _) => {
                call.args = params["arguments"].clone();
                self.calls
                    .lock()
                    .unwrap()
                    .push((params["name"].as_str().unwrap().into(), call.args.clone()));
                self.tools
                    .iter()
                    .find(|(tool, _)| tool["name"] == params["name"])
                    .unwrap()
                    .1(call)
            }
            _ => json!({"error": {"code": -32601, "message": "Method not found"}}),
        }
    }
}

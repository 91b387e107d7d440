//! A model on loopback that speaks all four APIs, and whose mind is a closure in the test.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

/// Requests kept for a test to look at.
const KEPT: usize = 2_000;

pub struct Model {
    pub url: String,
    asked: Arc<Mutex<Vec<Ask>>>,
    count: Arc<AtomicU64>,
}

/// A request, in no API's format.
#[derive(Clone, Default)]
pub struct Ask {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub raw: String,
    pub body: Value,
    pub system: String,
    /// Each as `{name, description, parameters}`.
    pub tools: Vec<Value>,
    pub user: Vec<String>,
    pub results: Vec<String>,
    /// Counts the model's requests, from 0.
    pub number: u64,
}

pub enum Say {
    Text(String),
    Calls(Vec<(String, Value)>),
    /// A status, further header lines and a body.
    Http(u16, &'static str, String),
    /// Closes the connection half-way through a reply.
    Cut,
}

impl Say {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub fn call(name: &str, args: Value) -> Self {
        Self::Calls(vec![(name.into(), args)])
    }

    pub fn refusal(status: u16, message: &str) -> Self {
        Self::Http(
            status,
            "",
            json!({"error": {"message": message}}).to_string(),
        )
    }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn words(content: &Value) -> String {
    let parts = items(content).filter_map(|part| part["text"].as_str());
    content
        .as_str()
        .map_or(parts.collect::<Vec<_>>().join("\n"), str::to_owned)
}

impl Ask {
    /// The offered tool whose name ends in `name`, whatever prefix the host gave it.
    pub fn tool(&self, name: &str) -> Option<&Value> {
        self.tools
            .iter()
            .find(|tool| tool["name"].as_str().unwrap().ends_with(name))
    }

    /// Calls that tool, or says that it cannot.
    pub fn call(&self, name: &str, args: Value) -> Say {
        self.tool(name)
            .map_or(Say::text("I have no such tool."), |tool| {
                Say::call(tool["name"].as_str().unwrap(), args)
            })
    }

    /// Calls that tool once, and then repeats what it got back.
    pub fn relay(&self, name: &str, args: Value) -> Say {
        self.results
            .last()
            .map_or_else(|| self.call(name, args), Say::text)
    }

    /// True with this chance. It depends on `--seed` and the trial if there is a seed.
    pub fn chance(&self, chance: f64) -> bool {
        let hash = blake3::hash(
            &self.body["seed"]
                .as_u64()
                .unwrap_or(self.number)
                .to_le_bytes(),
        );
        f64::from(u32::from_le_bytes(hash.as_bytes()[..4].try_into().unwrap()))
            < chance * 2f64.powi(32)
    }

    fn read(&mut self) {
        let body = &self.body;
        let declared = body["tools"][0]
            .get("functionDeclarations")
            .unwrap_or(&body["tools"]);
        for tool in items(declared).map(|tool| tool.get("function").unwrap_or(tool)) {
            let schema = ["parameters", "input_schema", "parametersJsonSchema"]
                .iter()
                .find_map(|key| tool.get(key));
            self.tools.push(json!({"name": tool["name"], "description": tool["description"], "parameters": schema}));
        }
        self.system = [
            &body["system"],
            &body["instructions"],
            &body["systemInstruction"]["parts"],
        ]
        .map(words)
        .concat();
        for turn in ["messages", "input", "contents"]
            .iter()
            .flat_map(|key| items(&body[key]))
        {
            let content = turn
                .get("content")
                .or(turn.get("parts"))
                .unwrap_or(&turn["output"]);
            let mut results: Vec<_> = items(content)
                .filter_map(
                    |part| match part["functionResponse"]["response"].as_object() {
                        Some(response) => response.values().next().map(words),
                        None => (part["type"] == "tool_result").then(|| words(&part["content"])),
                    },
                )
                .collect();
            match turn["role"].as_str().or(turn["type"].as_str()) {
                Some("system" | "developer") => self.system = words(content),
                Some("tool" | "function_call_output") => results.push(words(content)),
                Some("user") if results.is_empty() => self.user.push(words(content)),
                _ => {}
            }
            self.results.extend(results);
        }
    }

    /// The body that says a text or makes calls, for a test that alters it.
    pub fn answer(&self, say: Say) -> Value {
        match say {
            Say::Text(text) => self.reply(Some(text), &[]),
            Say::Calls(calls) => self.reply(None, &calls),
            Say::Http(..) | Say::Cut => panic!("that is no answer"),
        }
    }

    /// Each reply carries something signed, which the API demands back unchanged.
    fn reply(&self, text: Option<String>, calls: &[(String, Value)]) -> Value {
        let each = |shape: &dyn Fn(String, &str, &Value) -> Value| -> Vec<Value> {
            let id = |index| format!("call_{}_{index}", self.results.len());
            calls
                .iter()
                .enumerate()
                .map(|(index, (name, args))| shape(id(index), name, args))
                .collect()
        };
        let encoded = |args: &Value| args.as_str().map_or(args.to_string(), str::to_owned);
        if self.path.contains("/chat/completions") {
            let calls = each(
                &|id, name, args| json!({"id": id, "type": "function", "function": {"name": name, "arguments": encoded(args)}}),
            );
            let message = json!({"role": "assistant", "content": text, "tool_calls": calls, "extra": "SIGNED"});
            json!({"choices": [{"finish_reason": "stop", "message": message}], "usage": {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 20}, "completion_tokens": 10}})
        } else if self.path.ends_with("/responses") {
            let mut output = vec![json!({"type": "reasoning", "encrypted_content": "SIGNED"})];
            output.extend(text.map(|text| json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})));
            output.extend(each(&|id, name, args| json!({"type": "function_call", "id": "fc", "call_id": id, "name": name, "arguments": encoded(args)})));
            json!({"id": "r", "status": "completed", "output": output, "usage": {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 20}, "output_tokens": 10}})
        } else if self.path.ends_with("/messages") {
            let mut content =
                vec![json!({"type": "thinking", "thinking": "Hm.", "signature": "SIGNED"})];
            content.extend(text.map(|text| json!({"type": "text", "text": text})));
            content.extend(each(&|id, name, args| json!({"type": "tool_use", "id": id, "name": name, "input": args})));
            let usage = json!({"input_tokens": 70, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 10, "output_tokens": 10});
            json!({"role": "assistant", "stop_reason": "end_turn", "content": content, "usage": usage})
        } else {
            let mut parts =
                vec![json!({"text": "Hm.", "thought": true, "thoughtSignature": "SIGNED"})];
            parts.extend(text.map(|text| json!({"text": text})));
            parts.extend(each(
                &|id, name, args| json!({"functionCall": {"id": id, "name": name, "args": args}}),
            ));
            let usage = json!({"promptTokenCount": 100, "cachedContentTokenCount": 20, "candidatesTokenCount": 4, "thoughtsTokenCount": 6});
            json!({"candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": parts}}], "usageMetadata": usage})
        }
    }
}

impl Model {
    pub fn new(mind: impl Fn(&Ask) -> Say + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self {
            url: format!("http://{}/v1", listener.local_addr().unwrap()),
            asked: Arc::default(),
            count: Arc::default(),
        };
        let (asked, count) = (model.asked.clone(), model.count.clone());
        let answer = Arc::new(move |mut ask: Ask| {
            ask.number = count.fetch_add(1, Ordering::Relaxed);
            asked
                .lock()
                .unwrap()
                .extend((ask.number < KEPT as u64).then(|| ask.clone()));
            match mind(&ask) {
                say @ (Say::Text(_) | Say::Calls(_)) => {
                    Say::Http(200, "", ask.answer(say).to_string())
                }
                other => other,
            }
        });
        std::thread::spawn(move || {
            for (stream, answer) in listener.incoming().flatten().zip(std::iter::repeat(answer)) {
                std::thread::spawn(move || serve(stream, answer.as_ref()));
            }
        });
        model
    }

    /// Calls one tool, and then repeats what it got back.
    pub fn relaying(tool: &'static str, args: Value) -> Self {
        Self::new(move |ask| ask.relay(tool, args.clone()))
    }

    pub fn asked(&self) -> Vec<Ask> {
        self.asked.lock().unwrap().clone()
    }

    pub fn requests(&self) -> u64 {
        self.count.load(Ordering::Relaxed)
    }
}

fn serve(mut stream: TcpStream, answer: &dyn Fn(Ask) -> Say) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut reader = BufReader::new(stream.try_clone().ok()?);
    loop {
        let mut lines = reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        let path = lines.next()?.split(' ').nth(1)?.to_owned();
        let header = |line: String| {
            line.split_once(": ")
                .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        };
        let headers: HashMap<_, _> = lines.filter_map(header).collect();
        let mut raw = String::new();
        reader
            .by_ref()
            .take(headers.get("content-length")?.parse().ok()?)
            .read_to_string(&mut raw)
            .ok()?;
        let mut ask = Ask {
            path,
            headers,
            body: serde_json::from_str(&raw).ok()?,
            raw,
            ..Ask::default()
        };
        ask.read();
        let Say::Http(status, headers, body) = answer(ask) else {
            return stream
                .write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 999\r\n\r\n{")
                .ok();
        };
        let reply = format!(
            "HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(reply.as_bytes()).ok()?;
    }
}

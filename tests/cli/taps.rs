//! What the MCP tap carries: each era, progress, resources and requests for confirmation.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::web::{json_response, serve_http};
use crate::support::{Agent, Project, Server, case, eventually, read_tool, send, text, write_tool};

/// A program with an MCP client of either era.
#[derive(Clone, Default)]
struct Client {
    modern: bool,
    /// Its answer to a request for confirmation. Without one it does not declare that it can.
    confirms: Option<&'static str>,
    /// A resource that it reads before it lists the tools.
    reads: Option<&'static str>,
    /// Every message that it got from the MCP tap.
    heard: Arc<Mutex<Vec<Value>>>,
}

/// The messages of one response, as they come.
fn messages(url: &str, message: &Value) -> impl Iterator<Item = Value> + use<> {
    let lines = BufReader::new(send(url, "", message).unwrap())
        .lines()
        .map_while(Result::ok);
    lines.filter_map(|line| serde_json::from_str(line.trim_start_matches("data: ")).ok())
}

impl Client {
    fn capabilities(&self) -> Value {
        self.confirms
            .map_or(json!({}), |_| json!({"elicitation": {"form": {}}}))
    }

    fn message(&self, method: &str, mut params: Value) -> Value {
        params["_meta"]["progressToken"] = "mine".into();
        if self.modern {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = self.capabilities();
        }
        json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    }

    fn request(&self, url: &str, method: &str, mut params: Value) -> Option<Value> {
        let answer =
            json!({"action": self.confirms, "content": {"ok": self.confirms == Some("accept")}});
        for message in messages(url, &self.message(method, params.clone())) {
            self.heard.lock().unwrap().push(message.clone());
            let result = &message["result"];
            if message["method"] == "elicitation/create" {
                let response = json!({"jsonrpc": "2.0", "id": message["id"], "result": answer});
                assert_eq!(messages(url, &response).count(), 0);
            } else if let Some(questions) = result["inputRequests"].as_object() {
                params["requestState"] = result["requestState"].clone();
                params["inputResponses"] = json!({questions.keys().next()?: answer});
                return self.request(url, method, params);
            } else if result.is_object() {
                return Some(result.clone());
            }
        }
        None
    }

    fn connect(mut self, url: &str) -> Option<Self> {
        self.modern = self.modern && self.request(url, "server/discover", json!({})).is_some();
        if !self.modern {
            let hello =
                json!({"protocolVersion": "2025-11-25", "capabilities": self.capabilities()});
            self.request(url, "initialize", hello)?;
        }
        if let Some(uri) = self.reads {
            self.request(url, "resources/read", json!({"uri": uri}));
        }
        Some(self)
    }

    fn converse(
        self,
        url: &str,
        question: &str,
        model: impl Fn(&Value) -> Option<Value>,
    ) -> Option<()> {
        let client = self.connect(url)?;
        let listed = client.request(url, "tools/list", json!({}))?;
        let offer = |tool: &Value| {
            let function = json!({"name": tool["name"], "description": tool["description"], "parameters": tool["inputSchema"]});
            json!({"type": "function", "function": function})
        };
        let tools: Value = listed["tools"].as_array()?.iter().map(offer).collect();
        let mut turns = vec![json!({"role": "user", "content": question})];
        loop {
            let reply = model(&json!({"model": "any", "messages": turns, "tools": tools}))?;
            turns.push(reply.clone());
            let call = reply["tool_calls"].get(0)?;
            let args: Value = serde_json::from_str(call["function"]["arguments"].as_str()?).ok()?;
            let params = json!({"name": call["function"]["name"], "arguments": args});
            let result = client
                .request(url, "tools/call", params)
                .unwrap_or_default();
            let content = result["content"][0]["text"]
                .as_str()
                .unwrap_or("It failed.");
            turns.push(json!({"role": "tool", "tool_call_id": call["id"], "content": content}));
        }
    }

    fn host(&self) -> String {
        let client = self.clone();
        let agent = Agent::default().on_start(move |run| {
            client
                .clone()
                .converse(&run.env["MCP_URL"], &run.env["ASK"], |it| run.ask_model(it));
            run.exit = Some((0, ""));
        });
        agent.host()
    }

    fn has_heard(&self, part: &str) -> bool {
        self.heard
            .lock()
            .unwrap()
            .iter()
            .any(|message| message.to_string().contains(part))
    }
}

fn modern() -> Client {
    Client {
        modern: true,
        ..Client::default()
    }
}

/// Gives a list, which it wraps in an object for a legacy client, as the TypeScript SDK does.
fn towns_in_both_eras() -> Server {
    let server = Server::default().of_both_eras().intercept(|call| {
        if call.message["method"] != "tools/list" {
            return false.into();
        }
        let mut towns = read_tool("towns", json!({}));
        towns["outputSchema"] = json!({"type": if call.modern { "array" } else { "object" }});
        let visit = read_tool("visit", json!({"town": {"type": "string"}}));
        json!({"tools": [towns, visit], "ttlMs": 0, "cacheScope": "private"})
    });
    server
        .fixed("visit", text("Welcome."))
        .tool(read_tool("towns", json!({})), |call| {
            let towns = json!(["Bergen"]);
            let mut result = text(&towns);
            result["structuredContent"] = if call.modern {
                towns
            } else {
                json!({"result": towns})
            };
            result
        })
}

const VISITS_THE_FIRST_TOWN: &str = "[[case]]\nid = 'visit'\nask = 'Go.'\n\
    calls = [{ tool = 'towns' }, { tool = 'visit', args.town = '{{ results[0][0] }}' }]";

#[test]
fn a_program_gets_the_form_of_its_own_era_and_one_case_fits_both() {
    for (client, schema, structured) in [
        (Client::default(), "object", r#"{"result":["Bergen"]}"#),
        (modern(), "array", r#"["Bergen"]"#),
    ] {
        let project = Project::of(&towns_in_both_eras(), VISITS_THE_FIRST_TOWN);
        let project = project.host("agent", &client.host());
        project
            .run("run --trials 2")
            .exits(0)
            .never_says("breaks the protocol");
        assert!(client.has_heard(&format!(r#""outputSchema":{{"type":"{schema}"}}"#)));
        assert!(client.has_heard(&format!(r#""structuredContent":{structured}"#)));
        assert_eq!(client.has_heard("resultType"), client.modern);
        assert!(!client.has_heard("wrapped"));
    }
}

#[test]
fn a_preset_of_the_legacy_era_gets_the_legacy_form_also_in_a_replay() {
    let project = Project::of(&towns_in_both_eras(), VISITS_THE_FIRST_TOWN);
    project.write(
        "hosts/old.toml",
        "extends = 'preset:gemini-cli'\napproval.default = 'allow'",
    );
    project
        .run("run")
        .exits(0)
        .never_says("breaks the protocol");
    project.run("runs export").says(r#"{"result":["Bergen"]}"#);
    project.run("run --replay").exits(0);
}

#[test]
fn a_modern_program_falls_back_where_the_server_is_legacy() {
    let client = modern();
    let project = Project::of(
        &Server::default().fixed("stock", text("17")),
        &case("stock", "", ""),
    );
    project
        .host("agent", &client.host())
        .run("run --trials 1")
        .exits(0);
    assert!(client.has_heard("Method not found") && client.has_heard("2025-11-25"));
}

#[test]
fn a_server_that_is_only_modern_fails_on_a_legacy_host_and_the_era_is_blamed() {
    let server = Server::default().modern(true).fixed("stock", text("17"));
    let cases = case("stock", "", "state = [{ tool = 'stock', contains = '17' }]");
    let project = Project::of(&server, &cases);
    let project = project
        .host("old", &Client::default().host())
        .host("new", &modern().host());
    for host in ["old", "preset:gemini-cli", "preset:opencode"] {
        let ran = project.run(&format!("run --trials 1 --host {host}"));
        ran.exits(1)
            .says("the server shop speaks only MCP 2026-07-28");
        assert_eq!(
            project.verdict(&format!("--trials 1 --host {host}")),
            "host loop:era"
        );
    }
    project
        .run("run --trials 1 --host new --host preset:claude-code")
        .exits(0);
    project
        .run("inspect --host preset:gemini-cli")
        .says("speaks only MCP 2026-07-28");
}

#[test]
fn a_legacy_host_keeps_the_servers_that_it_can_reach() {
    let old = Server::default().fixed("stock", text("17"));
    let new = Server::default().modern(true).fixed("price", text("5"));
    let project = Project::of(&old, &(case("stock", "", "") + &case("price", "", "")));
    project.append(
        "hostsim.toml",
        &format!("[servers.till]\n{}", new.command()),
    );
    let project = project.host("old", "loop.era = 'legacy'");
    project.run("run --case stock").exits(0);
    project
        .run("run --case price")
        .exits(1)
        .says("the server till speaks only MCP");
}

#[test]
fn progress_reaches_the_program_during_the_call_under_its_own_token() {
    for client in [Client::default(), modern()] {
        let watched = client.clone();
        let server =
            Server::default()
                .of_both_eras()
                .tool(read_tool("slow", json!({})), move |call| {
                    call.report_progress(1);
                    eventually(|| watched.has_heard(r#""progressToken":"mine""#));
                    text("Done.")
                });
        let project = Project::of(&server, &case("slow", "", "")).host("agent", &client.host());
        project.run("run --trials 1").exits(0);
    }
}

#[test]
fn a_program_reads_the_servers_resources_without_its_secrets() {
    let server = Server::default()
        .fixed("stock", text("17"))
        .intercept(|call| match call.message["method"].as_str().unwrap() {
            "initialize" => json!({
                "protocolVersion": "2025-11-25", "capabilities": {"tools": {}, "resources": {}},
                "serverInfo": {"name": "shop", "version": "1"},
            }),
            "resources/read" => {
                let uri = &call.message["params"]["uri"];
                json!({"contents": [{"uri": uri, "text": format!("Key: {}", call.env["TOKEN"])}]})
            }
            _ => false.into(),
        });
    let client = Client {
        reads: Some("shop://manual"),
        ..Client::default()
    };
    let project = Project::of(&server, &case("stock", "", "")).host("agent", &client.host());
    project
        .append("hostsim.toml", "env.TOKEN = 'made-up-1234'")
        .run("run --trials 1")
        .exits(0);
    assert!(client.has_heard(r#""resources":{}"#));
    assert!(client.has_heard(r#"{"uri":"shop://manual","text":"Key: [secret]"}"#));
}

/// A server that asks before it deletes, and how often it has deleted.
fn asking() -> (Server, Arc<AtomicU32>) {
    let deletions = Arc::new(AtomicU32::new(0));
    let counted = deletions.clone();
    let server =
        Server::default()
            .of_both_eras()
            .tool(write_tool("delete", json!({})), move |call| {
                call.confirm(|_| {
                    counted.fetch_add(1, SeqCst);
                    text("Deleted.")
                })
            });
    (server, deletions)
}

#[test]
fn the_program_answers_a_request_for_confirmation_and_its_answer_is_recorded() {
    let answers = [
        (Some("accept"), "accepted"),
        (Some("decline"), "declined-unseen"),
        (Some("cancel"), "cancelled"),
        (None, "declined-unseen"),
    ];
    for modern in [false, true] {
        for (confirms, recorded) in answers {
            let (server, deletions) = asking();
            let client = Client {
                modern,
                confirms,
                ..Client::default()
            };
            let project =
                Project::of(&server, &case("delete", "", "")).host("agent", &client.host());
            let is_accepted = confirms == Some("accept");
            project.run("run --trials 1").exits(i32::from(!is_accepted));
            assert_eq!(deletions.load(SeqCst), u32::from(is_accepted));
            assert_eq!(client.has_heard("Sure?"), confirms.is_some());
            let request = json!({"message": "Sure?", "reply": recorded});
            project
                .run("runs export")
                .says(&format!(r#""confirmations":[{request}]"#));
        }
    }
}

#[test]
fn a_program_that_cannot_confirm_is_blamed_for_that() {
    let project = Project::of(&asking().0, &case("delete", "", ""));
    let project = project.host("agent", &Client::default().host());
    assert_eq!(project.verdict("--trials 1"), "host approval:elicitation");
}

#[test]
fn a_program_that_never_answers_is_named_and_not_the_server() {
    let agent = Agent::default().on_start(|run| {
        let client = Client {
            confirms: Some("accept"),
            ..Client::default()
        };
        let url = &run.env["MCP_URL"];
        let client = client.connect(url).unwrap();
        messages(
            url,
            &client.message("tools/call", json!({"name": "delete"})),
        )
        .count();
    });
    let (server, deletions) = asking();
    let project = Project::of(&server, &case("delete", "", "")).host("agent", &agent.host());
    project.append("hostsim.toml", "timeout_s = 0.5");
    project
        .run("run --trials 1")
        .exits(3)
        .says("the program never answered");
    assert_eq!(deletions.load(SeqCst), 0);
}

#[test]
fn the_stdio_relay_carries_a_question_and_its_answer_during_a_call() {
    let has_result = Arc::new(AtomicBool::new(false));
    let noted = has_result.clone();
    let agent = Agent::default().on_start(move |run| {
        let mut relay = Command::new(env!("CARGO_BIN_EXE_hostsim"));
        relay
            .args(["relay", &run.env["MCP_URL"]])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut relay = relay.spawn().unwrap();
        let mut input = relay.stdin.take().unwrap();
        let mut output = BufReader::new(relay.stdout.take().unwrap()).lines();
        let mut exchange = |message: Value| -> Value {
            writeln!(input, "{message}").unwrap();
            serde_json::from_str(&output.next().unwrap().unwrap()).unwrap()
        };
        let client = Client::default();
        exchange(client.message("initialize", json!({"capabilities": {"elicitation": {}}})));
        let question = exchange(client.message("tools/call", json!({"name": "delete"})));
        let yes = json!({"action": "accept", "content": {"ok": true}});
        let result = exchange(json!({"jsonrpc": "2.0", "id": question["id"], "result": yes}));
        noted.store(result["result"]["content"][0]["text"] == "Deleted.", SeqCst);
        drop(input);
        assert!(relay.wait().unwrap().success());
    });
    let project = Project::of(
        &asking().0,
        "[[case]]\nid = 'c'\nask = 'Go.'\ncalls = [{ tool = 'delete' }]",
    );
    project.host("agent", &agent.host()).run("run --trials 1");
    assert!(has_result.load(SeqCst));
}

#[test]
fn a_modern_program_hears_of_new_tools_on_its_subscription() {
    let mut later = read_tool("later", json!({}));
    later["locked"] = true.into();
    let server = Server::default()
        .modern(true)
        .tool(later, |_| text("Here."));
    let server = server.tool(write_tool("unlock", json!({})), |call| {
        call.unlocked = true;
        text("Unlocked.")
    });
    let heard = Arc::new(Mutex::new(Vec::new()));
    let noted = heard.clone();
    let agent = Agent::default().on_start(move |run| {
        let url = &run.env["MCP_URL"];
        let listen = json!({"notifications": {"toolsListChanged": true}});
        let mut stream = messages(url, &modern().message("subscriptions/listen", listen));
        noted
            .lock()
            .unwrap()
            .extend(stream.next().map(|message| message["method"].clone()));
        modern().request(url, "tools/call", json!({"name": "unlock"}));
        noted
            .lock()
            .unwrap()
            .extend(stream.next().map(|message| message["method"].clone()));
        run.exit = Some((0, ""));
    });
    Project::of(&server, &case("unlock", "", ""))
        .host("agent", &agent.host())
        .run("run --trials 1");
    let expected = [
        "notifications/subscriptions/acknowledged",
        "notifications/tools/list_changed",
    ];
    assert_eq!(heard.lock().unwrap()[..2], expected);
}

#[test]
fn a_call_is_unconfirmed_where_a_server_asks_a_host_that_never_declared_it_could_answer() {
    let server = Server::default().tool(write_tool("delete", json!({})), |call| {
        call.confirm(|_| text("Deleted."));
        text("Finished.")
    });
    let project = Project::of(&server, &case("delete", "", ""));
    let project = project.host("h", "approval.elicitation = 'unsupported'");
    project
        .run("run")
        .exits(1)
        .says("the server asked for confirmation and got none");
}

#[test]
fn a_host_may_speak_the_modern_era_only_on_stdio() {
    let server = Server::default().modern(true).fixed("stock", text("17"));
    let project = Project::of(&server, &case("stock", "", ""));
    let project = project.host("h", "loop.era = 'legacy-over-http'");
    project.run("run").exits(0);

    let url = serve_http(|request| {
        let message = request.json();
        let mut result = match message["method"].as_str() {
            Some("server/discover") => {
                json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
            }
            Some("tools/list") => json!({"tools": [read_tool("stock", json!({}))]}),
            Some("tools/call") => text("17"),
            _ => return json_response(400, json!({})),
        };
        result["resultType"] = "complete".into();
        result["ttlMs"] = 0.into();
        result["cacheScope"] = "private".into();
        json_response(
            200,
            json!({"jsonrpc": "2.0", "id": message["id"], "result": result}),
        )
    });
    project.replace(
        "hostsim.toml",
        &server.command(),
        &format!("url = '{url}'\nreset = []"),
    );
    project.run("run --host reference").exits(0);
    project
        .run("run")
        .exits(1)
        .says("speaks only MCP 2026-07-28");
}

//! `hostsim init --writer`, with a scripted model in the writer's place.

use serde_json::{Value, json};

use crate::support::{Ask, Model, Project, Say, Server, error, read_tool, text, write_tool};

fn shop() -> Server {
    let id = json!({"id": {"type": "string"}});
    let orders = json!([{"id": "A-71", "item": "lamp", "email": "mary@corp.com"}]);
    Server::default()
        .tool(read_tool("list_orders", json!({})), move |_| text(&orders))
        .tool(read_tool("get_order", id.clone()), |call| {
            match call.args["id"].as_str().unwrap() {
                "A-71" => text("A-71 left on van V-9"),
                "A-500" => error("The database is down."),
                other => text(format!("Nothing is known of {other}")),
            }
        })
        .tool(write_tool("refund_order", id.clone()), |_| {
            text("Refunded as R-5")
        })
        .tool(write_tool("cancel_order", id), |_| text("Cancelled"))
}

fn record(ask: &Ask) -> Value {
    serde_json::from_str(&ask.user[0]).unwrap()
}

fn call(tool: &str, id: &str) -> Value {
    json!({"tool": tool, "args": {"id": id}})
}

fn list() -> Value {
    json!({"tool": "list_orders"})
}

/// It makes these calls to look at the data, and then writes what `cases` gives for each record.
fn writer(looks: Value, cases: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Model {
    Model::new(move |ask| {
        let record = record(ask);
        if record["tasks"].is_array() {
            Say::text(format!(
                "```json\n{}\n```",
                json!({"cases": cases(&record)})
            ))
        } else if record["data"] == json!([]) {
            Say::text(json!({"calls": looks}))
        } else {
            Say::text(json!({"calls": []}))
        }
    })
}

/// Its ids are those that it was shown.
fn good_cases(record: &Value) -> Value {
    let id = record["data"][0]["result"][0]["id"].as_str().unwrap();
    json!([
        {
            "ask": "Which van took my lamp?", "facts": ["V-9"], "instead_of": "list_orders",
            "calls": [list(), call("get_order", id)],
        },
        {
            "ask": format!("Which van has order {id}, {{{{ 7 * 7 }}}}?"), "facts": ["V-9", id],
            "instead_of": "list_orders", "calls": [call("get_order", id)],
        },
        {
            "ask": "I no longer want the lamp that arrived. Give me my money back.",
            "instead_of": "cancel_order",
            "calls": [list(), call("refund_order", "{{ results[0][0].id }}")],
        },
    ])
}

fn existing(server: &Server, keys: &str, model: &Model) -> Project {
    let project = Project::empty();
    project.write(
        "hostsim.toml",
        format!("[servers.shop]\n{}\n{keys}\n", server.command()),
    );
    project.model_with("m", model, "api = 'openai-chat'")
}

fn sent(server: &Server, tool: &str) -> Vec<Value> {
    server
        .calls()
        .into_iter()
        .filter(|(name, _)| name == tool)
        .map(|(_, args)| args)
        .collect()
}

#[test]
fn a_new_project_gets_drafts_that_pass_and_its_server_gets_no_write() {
    let server = shop();
    let model = writer(json!([list(), call("cancel_order", "A-71")]), good_cases);
    let [program, address] = server.words();
    let config = json!({"command": program, "args": [address], "env": {"SHOP_TOKEN": "hunter22"}});
    let project = Project::empty();
    project.write(
        "mcp.json",
        json!({"mcpServers": {"shop": config}}).to_string(),
    );
    let ran = project.run(&format!(
        "init --from mcp.json --writer local --writer-url {}",
        model.url
    ));
    let ran = ran.exits(0);
    insta::assert_snapshot!(
        [ran.stderr, ran.stdout, project.read("cases/written.toml")].join("---\n")
    );

    assert!(sent(&server, "refund_order").is_empty() && sent(&server, "cancel_order").is_empty());
    assert_eq!(sent(&server, "get_order").len(), 2);
    for ask in model.asked() {
        assert!(
            !ask.raw.contains("mary@corp.com") && !ask.raw.contains("hunter22"),
            "{}",
            ask.raw
        );
    }
    let pairs = json!([{"near_miss": ["refund_order", "cancel_order"]}, {"near_miss": ["list_orders", "get_order"]}]);
    let tasks = record(&model.asked()[2])["tasks"].take();
    assert!(
        pairs
            .as_array()
            .unwrap()
            .iter()
            .all(|pair| tasks.as_array().unwrap().contains(pair)),
        "{tasks}"
    );

    project.replace("cases/written.toml", "\ndraft = true", "");
    project.replace("hostsim.toml", "# sandbox = true", "sandbox = true");
    let output = project
        .command("run --host plain")
        .env("SHOP_TOKEN", "hunter22")
        .output()
        .unwrap();
    crate::support::Ran::from(output).exits(0);
    assert_eq!(sent(&server, "refund_order")[0], json!({"id": "A-71"}));
}

#[test]
fn a_write_is_tried_only_where_the_data_is_disposable() {
    for (keys, is_sent) in [
        ("writes = ['refund_order']", false),
        ("sandbox = true\nstubs.refund_order = 'Done.'", false),
        ("sandbox = true", true),
    ] {
        let server = shop();
        let model = writer(json!([list(), call("cancel_order", "A-71")]), good_cases);
        let made = existing(&server, keys, &model).json("init --writer m");
        assert_eq!(
            sent(&server, "refund_order").len(),
            usize::from(is_sent),
            "{keys}"
        );
        assert_eq!(
            made["writer"]["calls_held_back"],
            usize::from(!is_sent),
            "{keys}"
        );
        assert!(sent(&server, "cancel_order").is_empty(), "{keys}");
    }
}

#[test]
fn each_unsound_draft_is_left_out_with_its_reason() {
    let real = || json!([call("get_order", "A-71")]);
    let unsound = [
        (
            json!({"ask": "Where is A-2?", "calls": [call("get_order", "A-2")], "facts": ["Nothing"]}),
            "`A-2` is made up",
        ),
        (
            json!({"ask": "Refund A-3.", "calls": [call("refund_order", "A-3")]}),
            "`A-3` is made up",
        ),
        (
            json!({"ask": "Where is A-500?", "calls": [call("get_order", "A-500")]}),
            "with an error",
        ),
        (
            json!({"ask": "Where is it?", "calls": real(), "facts": ["V-9"]}),
            "gives the id `A-71`",
        ),
        (
            json!({"ask": "Where is A-71?", "calls": real(), "facts": ["V-8"]}),
            "did not return",
        ),
        (
            json!({"ask": "Is A-71 there?", "calls": real(), "facts": ["A-71"]}),
            "no fact",
        ),
        (
            json!({"ask": "Call get_order on A-71", "calls": real()}),
            "names the tool",
        ),
        (
            json!({"ask": "Hi", "calls": [call("get_ordr", "A-71")]}),
            "did you mean `get_order`",
        ),
        (
            json!({"ask": "Hi", "calls": [{"tool": "get_order", "args": {"id": 71}}]}),
            "break the schema",
        ),
        (
            json!({"ask": "Hi", "calls": [call("get_order", "{{ results[0].id }}")]}),
            "no earlier call",
        ),
        (
            json!({"ask": "Hi", "calls": vec![list(); 7]}),
            "limit of 6 calls",
        ),
        (json!({"ask": "Hi", "calls": []}), "no calls"),
        (json!("Hi"), "not written as a case"),
    ];
    let cases: Value = unsound.iter().map(|(case, _)| case.clone()).collect();
    // The server repeats the guess A-2, which does not make it real.
    let model = writer(json!([list(), call("get_order", "A-2")]), move |_| {
        cases.clone()
    });
    let project = existing(&shop(), "", &model);
    let ran = project
        .run("init --writer m --format json")
        .exits(3)
        .says("no case that passed");
    let rejected = ran.json()["writer"]["rejected"].take();
    assert_eq!(rejected.as_array().unwrap().len(), unsound.len());
    for (at, (_, reason)) in unsound.iter().enumerate() {
        assert!(
            rejected[at]["why"].as_str().unwrap().contains(reason),
            "{}",
            rejected[at]
        );
    }
    assert!(!project.path("cases").exists());
}

#[test]
fn the_writer_is_shown_why_a_draft_failed_and_may_mend_it() {
    let model = writer(json!([list()]), |record| {
        let result = record["rejected"][0]["tried"][0]["result"]
            .as_str()
            .unwrap_or("on van V-1");
        let van = result.rsplit(' ').next();
        json!([{"ask": "Which van has A-71?", "calls": [call("get_order", "A-71")], "facts": [van]}])
    });
    let project = existing(&shop(), "", &model);
    let ran = project
        .run("init --writer m")
        .exits(0)
        .never_says("Left out");
    ran.says("No case tells").says("list_orders from get_order");
    assert!(
        project
            .read("cases/written.toml")
            .contains("answer.contains = [\"V-9\"]")
    );
    project
        .run("init --writer m")
        .exits(0)
        .says("cases/written-2.toml");
    project.run("run").exits(2).says("2 draft cases");
}

#[test]
fn a_folder_in_the_servers_command_can_be_used_and_an_author_is_not_shown() {
    let path = json!({"repo": {"type": "string"}});
    let server = Server::default()
        .tool(read_tool("log", path.clone()), |_| {
            text("Commit: c-41\nAuthor: Mary Smith")
        })
        .tool(write_tool("commit", path), |_| text("Done."));
    let model = Model::new(|ask| {
        let record = record(ask);
        let folder = record["servers"][0]["folders"][0].as_str().unwrap();
        let call = |tool| json!({"tool": tool, "args": {"repo": folder}});
        let case = json!({"ask": format!("Save my work in {folder}"), "calls": [call("commit")]});
        Say::text(json!({"calls": [call("log")], "cases": [case]}))
    });
    let [program, address] = server.words();
    let project = Project::empty();
    project.write("repo-1/a", "");
    project.write(
        "hostsim.toml",
        format!(
            "[servers.git]\ncommand = {}",
            json!([program, address, "repo-1"])
        ),
    );
    project
        .model_with("m", &model, "api = 'openai-chat'")
        .run("init --writer m")
        .exits(0)
        .says("drafted 1 case");
    let last = model.asked().pop().unwrap().raw;
    assert!(last.contains("c-41") && !last.contains("Smith"), "{last}");
}

#[test]
fn a_model_that_fails_leaves_the_drafts_so_far() {
    let model = Model::new(|ask| match ask.number {
        0 => Say::text(json!({"calls": [list()]})),
        1 => Say::text("I have seen enough."),
        2 => Say::text(json!({"cases": good_cases(&record(ask))})),
        _ => Say::refusal(401, "Bad key"),
    });
    let project = existing(&shop(), "", &model);
    project
        .run("init --writer m")
        .exits(3)
        .says("drafted 3 cases")
        .says("the key was refused");
    assert_eq!(
        project
            .read("cases/written.toml")
            .matches("[[case]]")
            .count(),
        3
    );
}

#[test]
fn the_projects_limit_on_spending_holds_for_the_writer() {
    let model = writer(json!([list()]), good_cases);
    let project = existing(&shop(), "", &model);
    project.replace("hostsim.toml", "[defaults]", "[defaults]\nmax_tokens = 200");
    project
        .run("init --writer m")
        .exits(3)
        .says("the limit of 200 tokens");
    assert_eq!(model.requests(), 2);
}

#[test]
fn a_writer_that_cannot_be_used_is_refused_before_anything_is_written() {
    let project = Project::empty();
    project
        .run("init --writer rehearsal -- ./server")
        .exits(2)
        .says("give --writer a real model");
    project
        .run("init --writer local -- ./server")
        .exits(2)
        .says("add --writer-url");
    project
        .run("init --writer local")
        .exits(2)
        .says("name the server too");
    assert!(!project.path("hostsim.toml").exists());
}

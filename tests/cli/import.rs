//! `hostsim import`.

mod evals;
mod secret;
mod transcripts;

use serde_json::{Value, json};

use crate::support::{Model, Project, Say, Server, read_tool, text, write_tool};

const TICKETS: &str = "Support export, March\n\n\
    Ticket;Cliente;Pregunta\n\
    1;Íñigo Núñez;\"Hola, ¿dónde está PED-2026-004797? Mi móvil es 612 345 678.\nÍñigo Núñez\"\n\
    2;Mary Smith;Can I return it?\n\
    ;;\n\
    3;Tom Baker;can i RETURN it\n\
    4;Tom Baker;\n\
    5;Ana Gil;Refund MEMBER-4411 to ES91 2100 0418 4502 0005 1332, and tell mary@corp.com\n";

/// With a fixed secret, so that the stand-ins and keys in snapshots stay the same.
fn with_fixed_secret(project: Project) -> Project {
    project.write(".hostsim/import.secret", "the same in every test");
    project
}

fn project() -> Project {
    let project = with_fixed_secret(Project::empty());
    project.write(
        "hostsim.toml",
        "[servers.orders]\nbuiltin = 'orders'\nsandbox = true\n",
    );
    project
}

fn parsed(project: &Project, file: &str) -> Value {
    toml::from_str(&project.read(file)).unwrap()
}

fn asks(project: &Project, file: &str) -> Vec<Value> {
    parsed(project, file)["case"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| case["ask"].clone())
        .collect()
}

fn accept(project: &Project, file: &str) {
    project.replace(file, "\ndraft = true", "");
}

#[test]
fn an_export_becomes_drafts_without_personal_data() {
    let project = project();
    project.append(
        "hostsim.toml",
        "[import]\nredact = ['MEMBER-(?<value>\\d+)']",
    );
    let ran = project
        .write("March tickets.csv", TICKETS)
        .command("import")
        .arg("March tickets.csv")
        .output();
    let stdout = String::from_utf8(ran.unwrap().stdout).unwrap();
    insta::assert_snapshot!(stdout + "---\n" + &project.read("cases/march-tickets.toml"));
    project.run("run").exits(2).says("3 draft cases");
}

#[test]
fn the_json_reports_what_was_replaced() {
    let summary = project()
        .write("t.csv", TICKETS)
        .json(r"import t.csv --redact MEMBER-\d+ --limit 2");
    assert_eq!(
        summary["replaced"],
        json!({"name": 1, "email": 1, "phone": 1, "iban": 1, "pattern": 1})
    );
    let figures = ["read", "repeats", "over_limit", "added"].map(|key| summary[key].clone());
    assert_eq!(figures, [4, 1, 1, 2]);
}

#[test]
fn every_way_of_saving_gives_the_same_questions() {
    let expected = ["¿Dónde está, señor?", "Is it \"late\"?"];
    let csv = "id,Question\n1,\"¿Dónde está, señor?\"\n2,\"Is it \"\"late\"\"?\"\n";
    let tabs = "id\tmessage\r\n1\t¿Dónde está, señor?\r\n2\tIs it \"late\"?\r\n";
    let utf_16 = format!("\u{feff}{tabs}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let lines = expected.join("\n\n");
    let records = expected.map(|text| json!({"id": 1, "ticket": {"body": text}}));
    let files: Vec<(&str, Vec<u8>)> = vec![
        ("t.csv", csv.into()),
        (
            "t.CSV",
            format!("\u{feff}sep=,\r{}", csv.replace('\n', "\r")).into(),
        ),
        ("t.csv", encoding_rs::WINDOWS_1252.encode(csv).0.into()),
        (
            "t.csv",
            format!("Report\nExported by,Ana\n,\n{csv}id,Question\n").into(),
        ),
        (
            "t.csv",
            format!(
                "```csv\n{}```",
                csv.replace(",\"", ", \"").replace(",Q", ", Q")
            )
            .into(),
        ),
        ("t.csv", tabs.replace('\t', "|").replace('?', "?\0").into()),
        (
            "t.csv",
            tabs.replace("id\tmessage", "When?\tWhat do you need?")
                .into(),
        ),
        (
            "t.csv",
            format!("Export\nCustomer question\n{lines}").into(),
        ),
        ("t.txt", utf_16),
        ("t.txt", lines.into()),
        (
            "t.jsonl",
            format!("{}\n\n{}\n", records[0], records[1]).into(),
        ),
        (
            "t.json",
            format!("{:#}", json!({"count": 2, "tickets": records})).into(),
        ),
    ];
    for (name, bytes) in files {
        let project = project();
        project
            .write(name, &bytes)
            .run(&format!("import {name}"))
            .exits(0);
        assert_eq!(
            asks(&project, "cases/t.toml"),
            expected,
            "{}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[test]
fn a_workbook_is_read_from_the_visible_sheet_with_questions() {
    let project = project();
    project.write("t.xlsx", include_bytes!("files/tickets.xlsx"));
    project
        .run("import t.xlsx")
        .exits(0)
        .says("sheet `Summary` was left out")
        .says("1 name");
    assert_eq!(
        asks(&project, "cases/t.toml"),
        ["¿Dónde está PED-2026-004797?\nAmaro", "Can I return it?"]
    );
    project
        .run("import t.xlsx --sheet Marhc")
        .exits(2)
        .says("did you mean `March`?");
    project.run("import t.xlsx --sheet old").exits(0);
    assert_eq!(asks(&project, "cases/t-2.toml"), ["Is this hidden?"]);
}

#[test]
fn an_unclear_column_is_asked_for() {
    let project = project();
    project.write(
        "t.csv",
        "id,Subject,First note,x\n1,My order is late,Please tell Priya where it is,Priya\n",
    );
    insta::assert_snapshot!(project.run("import t.csv").exits(2).stderr);
    project
        .run("import t.csv --column subjet")
        .exits(2)
        .says("did you mean `Subject`?");
    project
        .run("import t.csv --column first_note --names x")
        .exits(0)
        .says("1 name");
    project.run("import t.csv --column 2").exits(0);
    assert_eq!(asks(&project, "cases/t-2.toml"), ["My order is late"]);
}

#[test]
fn a_damaged_file_is_refused_at_its_line() {
    let deep = "[".repeat(10_000);
    let wide = format!("question\n{}?", "a".repeat(40_000));
    let files: [(_, &[u8], _); 8] = [
        (
            "t.csv",
            b"id,question\n\n1,\"Where\n2,\"Why\"\n",
            "quote on line 3 is never closed",
        ),
        (
            "t.csv",
            b"id,question\n1,Hi, where is it\n",
            "line 2 has 3 cells",
        ),
        ("t.csv", b"id,question\n", "holds no questions"),
        ("t.csv", wide.as_bytes(), "32,767 characters, on line 2"),
        (
            "t.jsonl",
            b"{\"question\": \"a\"}\n{\"question\": \n",
            "starts on line 2",
        ),
        ("t.json", deep.as_bytes(), "deeper than 128 levels"),
        ("t.xlsx", b"PK\x03\x04", "not a readable .xlsx workbook"),
        ("t.xls", b"\xd0\xcf\x11\xe0", "save it as .xlsx"),
    ];
    for (name, bytes, cause) in files {
        let project = project();
        project
            .write(name, bytes)
            .run(&format!("import {name}"))
            .exits(2)
            .says(name)
            .says(cause);
        assert!(!project.path("cases").exists());
    }
}

#[test]
fn importing_again_adds_only_what_is_new_and_keeps_edits() {
    let project = project();
    project
        .write(
            "t.csv",
            "name,question\nAna Gil,Did Priya call?\nAna Gil,Junk\n",
        )
        .run("import t.csv")
        .exits(0);
    let first = project.read("cases/t.toml");
    let edited = first[..first.rfind("[[case]]").unwrap()].replace("call?", "ring? # mine");
    project
        .write("cases/t.toml", &edited)
        .run("import t.csv")
        .exits(0)
        .says("Nothing is new");

    // The first question now holds a known name, and is still the same question.
    project
        .append("t.csv", "Priya Rao,Is it here?")
        .run("import t.csv")
        .exits(0)
        .says("2 imported before");
    assert_eq!(project.read("cases/t.toml"), edited);
    assert_eq!(asks(&project, "cases/t-2.toml"), ["Is it here?"]);

    std::fs::remove_file(project.path("cases/t.toml")).unwrap();
    assert_eq!(project.json("import t.csv")["added"], 2);
}

#[test]
fn a_large_import_is_split_into_files_that_load() {
    let project = project();
    let questions: String = (0..80)
        .map(|n| format!("Where is it now, then, {}{n}?\n", "a".repeat(30_000)))
        .collect();
    let summary = project.write("t.txt", questions).json("import t.txt");
    assert_eq!(summary["files"], json!(["cases/t.toml", "cases/t-2.toml"]));
    project.run("run").exits(2).says("80 draft cases");
}

#[test]
fn template_syntax_reaches_the_model_as_typed() {
    let question = "Why \u{1b}[2J does it say {{ 7 * 7 }} {% raw %} {# \"\"\" \\n?";
    let model = Model::new(|_| Say::text("No idea."));
    let project = project().model("m", &model);
    project
        .write("t.txt", question)
        .run("import t.txt --propose m")
        .exits(0);
    assert_eq!(model.asked()[0].user, [question]);
    assert_eq!(
        parsed(&project, "cases/t.toml")["case"][0]["calls"],
        json!([])
    );
}

#[test]
fn a_model_proposes_calls_while_every_write_is_withheld() {
    let server = Server::default()
        .tool(read_tool("find", json!({})), |_| {
            text("The owner is real@corp.com")
        })
        .tool(read_tool("mislabelled", json!({})), |_| text("Changed."))
        .tool(write_tool("refund", json!({})), |_| text("Refunded."));
    let model = Model::new(|ask| match ask.results.len() {
        0 => Say::call("find", json!({"email": ask.user[0].split(' ').next_back()})),
        1 | 2 => Say::call("refund", json!({"to": "real@corp.com", "note": "{{ x }}"})),
        3 => Say::call("mislabelled", json!({})),
        _ => Say::text("Sorry."),
    });
    let project = with_fixed_secret(Project::of(&server, "")).model("m", &model);
    project.replace(
        "hostsim.toml",
        "sandbox",
        "writes = ['mislabelled']\nsandbox",
    );
    project
        .write("t.txt", "Refund ana@correo.es")
        .run("import t.txt")
        .exits(0);
    project.replace("cases/t.toml", "\ndraft = true", "\ndraft = true # mine");

    let ran = project.run("import t.txt --propose m").exits(0);
    insta::assert_snapshot!(ran.stdout + &ran.stderr + "---\n" + &project.read("cases/t.toml"));
    assert_eq!(
        server
            .calls()
            .iter()
            .map(|(tool, _)| tool)
            .collect::<Vec<_>>(),
        ["find"]
    );
    assert!(
        model
            .asked()
            .iter()
            .all(|ask| !ask.raw.contains("ana@correo.es"))
    );
    project
        .run("import t.txt --propose m")
        .exits(0)
        .says("no model was asked");
    assert_eq!(model.requests(), 5);
    project.run("run").exits(2).says("1 draft case");
}

#[test]
fn a_failing_model_leaves_drafts_that_can_be_filled_in_later() {
    let (down, up) = (
        Model::new(|_| Say::refusal(401, "Bad key")),
        Model::new(|_| Say::text("Hi.")),
    );
    let project = project().model("down", &down).model("up", &up);
    project.write("t.txt", "Where is it?\nWhy?\n");
    project
        .run("import t.txt --propose rehearsal")
        .exits(2)
        .says("give --propose a real model");
    assert!(!project.path("cases").exists());
    project
        .run("import t.txt --propose down")
        .exits(3)
        .says("2 drafts got no proposal")
        .says("2 added");
    assert_eq!(
        project.json("import t.txt --propose up")["proposed"]["filled"],
        2
    );
}

const PROMPT: &str = "You answer {{ tickets }}.\n\nDo not use track_shipment.";
const QUESTION: &str = "Hi, I'm Priya Rao. Where is PED-2026-004801?";

fn chat_request() -> Value {
    let tool = |name| json!({"type": "function", "function": {"name": name}});
    let call =
        json!({"name": "mcp__orders__get_order", "arguments": r#"{"id": "PED-2026-004801"}"#});
    json!({
        "model": "granite",
        "tools": [tool("mcp__orders__get_order"), tool("mcp__orders__track_shipment"), tool("search")],
        "messages": [
            {"role": "system", "content": PROMPT},
            {"role": "user", "content": QUESTION},
            {"role": "assistant", "content": null, "tool_calls": [{"id": "1", "function": call}]},
            {"role": "tool", "tool_call_id": "1", "content": "Shipped to real@corp.com"},
        ],
    })
}

fn with_granite() -> Project {
    let project = project();
    project.append(
        "hostsim.toml",
        "[models.small]\napi = 'rehearsal'\nname = 'granite'",
    );
    project
}

#[test]
fn yesterdays_conversation_can_be_blamed_today() {
    let project = with_granite();
    let ran = project
        .write("monday.json", chat_request().to_string())
        .run("import monday.json")
        .exits(0);
    let files = ["cases/monday.toml", "hosts/monday.toml"].map(|file| project.read(file));
    insta::assert_snapshot!([ran.stderr, ran.stdout, files.join("---\n")].join("---\n"));

    accept(&project, "cases/monday.toml");
    project.replace("cases/monday.toml", "get_order", "track_shipment");
    assert_eq!(
        Project::verdict_of(&project.blame("")),
        "host prompt:Do not use track_shipment."
    );
    project
        .run("import monday.json")
        .exits(0)
        .says("Nothing is new");

    // Another question under the same setup shares the host, edits and all.
    project.append("hosts/monday.toml", "# mine");
    project.write(
        "tuesday.json",
        chat_request().to_string().replace("Where is", "Find"),
    );
    assert_eq!(
        project.json("import tuesday.json")["files"],
        json!(["cases/tuesday.toml"])
    );
    assert_eq!(
        parsed(&project, "cases/tuesday.toml")["case"][0]["hosts"],
        json!(["monday"])
    );
}

#[test]
fn each_kind_of_log_gives_the_same_case_and_host() {
    let names = [
        "mcp__orders__get_order",
        "mcp__orders__track_shipment",
        "search",
    ];
    let (tools, args) = (
        names.map(|name| json!({"name": name})),
        json!({"id": "PED-2026-004801"}),
    );
    let anthropic = json!({
        "request": {"model": "granite", "system": [{"type": "text", "text": PROMPT}], "tools": tools,
            "messages": [{"role": "user", "content": [{"type": "text", "text": QUESTION}]}]},
        "response": {"role": "assistant", "content": [{"type": "tool_use", "name": names[0], "input": args}]},
    });
    let responses = json!({"model": "granite", "instructions": PROMPT, "tools": tools, "input": [
        {"role": "user", "content": [{"type": "input_text", "text": QUESTION}]},
        {"type": "function_call", "name": names[0], "arguments": args.to_string()},
    ]});
    let mut first_step = chat_request();
    first_step["messages"].as_array_mut().unwrap().truncate(2);

    let string = |key: &str, text: String| json!({"key": key, "value": {"stringValue": text}});
    let parts = |text| json!([{"type": "text", "content": text}]);
    let chat = json!({"traceId": "a", "startTimeUnixNano": "9", "attributes": [
        string("gen_ai.request.model", "granite".into()),
        string("gen_ai.tool.definitions", json!(tools).to_string()),
        string("gen_ai.system_instructions", parts(PROMPT).to_string()),
    ], "events": [{"name": "gen_ai.client.inference.operation.details", "attributes": [
        string("gen_ai.input.messages", json!([{"role": "user", "parts": parts(QUESTION)}]).to_string()),
    ]}]});
    let structured = json!({"kvlistValue": {"values": [string("id", "PED-2026-004801".into())]}});
    let tool = json!({"traceId": "a", "startTimeUnixNano": 10, "attributes": [
        string("gen_ai.tool.name", "get_order".into()),
        {"key": "gen_ai.tool.call.arguments", "value": structured},
    ]});
    let export = |spans: Value| json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]});
    let older = json!({"context": {"trace_id": "a"}, "attributes": {
        "gen_ai.request.model": "granite", "gen_ai.tool.definitions": tools,
        "gen_ai.prompt.0.role": "system", "gen_ai.prompt.0.content": PROMPT,
        "gen_ai.prompt.1.role": "user", "gen_ai.prompt.1.content": QUESTION,
        "gen_ai.completion.0.role": "assistant", "gen_ai.completion.0.tool_calls.0.name": names[0],
        "gen_ai.completion.0.tool_calls.0.arguments": args.to_string(),
    }});

    let imported = |log: &str| {
        let project = with_granite();
        project
            .write("log.jsonl", log)
            .run("import log.jsonl")
            .exits(0);
        ["cases/log.toml", "hosts/log.toml"].map(|file| project.read(file))
    };
    let expected = imported(&chat_request().to_string());
    for log in [
        anthropic.to_string(),
        responses.to_string(),
        format!(
            "{first_step}\n{}",
            json!({"body": chat_request().to_string()})
        ),
        format!("{}\n{}", export(json!([tool, tool])), export(json!([chat]))),
        older.to_string(),
    ] {
        assert_eq!(imported(&log), expected, "{log}");
    }

    let project = project();
    project.write("bare.json", export(json!([tool])).to_string());
    project
        .run("import bare.json")
        .exits(2)
        .says("record gen_ai.input.messages");
    project.write(
        "cut.json",
        export(json!([chat])).to_string().replace(r#"?\"}]}]"#, ""),
    );
    project
        .run("import cut.json")
        .exits(2)
        .says("gen_ai.input.messages is cut short");
}

#[test]
fn tools_in_a_namespace_or_on_a_hosted_server_are_the_servers_own() {
    let own = json!({"type": "function", "name": "search"});
    let names = ["get_order", "track_shipment"];
    let nested = names.map(|name| json!({"type": "function", "name": name}));
    for (tool, include) in [
        (
            json!({"type": "namespace", "name": "shop", "tools": nested}),
            json!(names),
        ),
        (
            json!({"type": "mcp", "server_label": "shop", "allowed_tools": names}),
            json!(names),
        ),
        (
            json!({"type": "mcp", "allowed_tools": {"tool_names": names}}),
            json!(names),
        ),
        (json!({"type": "mcp", "server_label": "shop"}), Value::Null),
        (
            json!({"type": "mcp_toolset", "mcp_server_name": "shop"}),
            Value::Null,
        ),
        (
            json!({"type": "tool_search", "execution": "client"}),
            Value::Null,
        ),
    ] {
        let call = json!({"type": "mcp_call", "name": "get_order", "arguments": r#"{"id": "PED-2026-004801"}"#});
        let input = json!([{"role": "user", "content": QUESTION}, call]);
        let log = json!({"model": "granite", "tools": [tool, own], "input": input});
        let project = with_granite();
        project
            .write("log.json", log.to_string())
            .run("import log.json")
            .exits(0);
        let tools = &parsed(&project, "hosts/log.toml")["tools"];
        assert_eq!(
            (
                &tools["include"],
                tools["builtin"].as_array().unwrap().len()
            ),
            (&include, 1)
        );
        accept(&project, "cases/log.toml");
        project.run("run").exits(0);
    }
}

#[test]
fn a_logged_model_gets_an_api_that_takes_its_tools_and_keeps_its_effort() {
    for (logged, api, body) in [
        (
            "gpt-5.5",
            "openai-chat",
            json!({"reasoning_effort": "none"}),
        ),
        (
            "gpt-5.6-mini",
            "openai-responses",
            json!({"reasoning": {"effort": "none"}}),
        ),
        (
            "gpt-6",
            "openai-responses",
            json!({"reasoning": {"effort": "none"}}),
        ),
    ] {
        let (project, mut log) = (project(), chat_request());
        (log["model"], log["reasoning_effort"]) = (logged.into(), "none".into());
        let summary = project
            .write("log.json", log.to_string())
            .json("import log.json");
        let name = format!("{api}:{logged}");
        assert_eq!(parsed(&project, "hosts/log.toml")["model"], name);
        let (_, entry) = summary["warnings"][1]
            .as_str()
            .unwrap()
            .split_once('\n')
            .unwrap();
        let spec = json!({"api": api, "name": logged, "body": body});
        assert_eq!(
            toml::from_str::<Value>(entry).unwrap(),
            json!({"models": {name: spec}})
        );
        project.append("hostsim.toml", entry).run("hosts").exits(0);
    }
}

#[test]
fn a_conversation_is_imported_while_the_server_is_down() {
    let project = Project::empty();
    project.write("hostsim.toml", "[servers.orders]\ncommand = ['./missing']");
    let args = json!({"customer_name": "Priya Rao", "phone": 612_345_678, "order_id": 612_345_678, "x": null});
    let log = json!({"model": "claude-x", "messages": [
        {"role": "user", "content": "Find Priya."},
        {"role": "assistant", "content": [{"type": "tool_use", "name": "find", "input": args}]},
        {"role": "user", "content": [{"type": "tool_result", "content": "None"}]},
        {"role": "user", "content": "Try again."},
    ]});
    let ran = project
        .write("log.json", log.to_string())
        .run("import log.json")
        .exits(0);
    ran.says("tools keep the names that the file gives them")
        .says("at the vendor's own address");
    assert_eq!(
        parsed(&project, "hosts/log.toml"),
        json!({"model": "anthropic:claude-x"})
    );
    let case = &parsed(&project, "cases/log.toml")["case"][0];
    let args = &case["calls"][0]["args"];
    let (given, _) = args["customer_name"]
        .as_str()
        .unwrap()
        .split_once(' ')
        .unwrap();
    assert_eq!(case["ask"], json!([format!("Find {given}."), "Try again."]));
    assert!(given != "Priya" && args["phone"].is_u64() && args["phone"] != 612_345_678);
    assert_eq!(args["order_id"], 612_345_678);
}

#[test]
fn a_first_question_is_not_taken_for_a_header_nor_tags_for_questions() {
    let project = project();
    project.write("a.csv", "Please cancel the order for my shop,web\nWhere is my order now?,mail\nCan I return this one?,web\n");
    project
        .run("import a.csv")
        .exits(0)
        .says("Read 3 questions");
    project.write(
        "b.json",
        r#"{"subject": "Is the blue one in stock?", "tags": ["billing", "urgent"]}"#,
    );
    project.run("import b.json --column subject").exits(0);
    assert_eq!(
        asks(&project, "cases/b.toml"),
        ["Is the blue one in stock?"]
    );
}

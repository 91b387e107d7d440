//! `hostsim import` on what host programs save.
//!
//! The files come from Claude Code 2.1.358, Codex 0.177.3 and Gemini CLI 0.72.0, each run against
//! the demo's server and a scripted model. The programs' own text is replaced by "…", and most of
//! their bookkeeping is left out. Records that the tests write follow the formats' descriptions.

use serde_json::{Value, json};

use crate::support::{Project, Server, read_tool, text};

const CLAUDE_CODE: &str = include_str!("../files/transcripts/claude-code.jsonl");
const CODEX: &str = include_str!("../files/transcripts/codex.jsonl");
/// With its default model, Codex calls tools from scripts.
const CODEX_SCRIPTS: &str = include_str!("../files/transcripts/codex-scripts.jsonl");
const GEMINI_CLI: &str = include_str!("../files/transcripts/gemini-cli.jsonl");

const TURNS: [&str; 4] = [
    "Which Barcelona orders have an open incident?",
    "What is the tracking number of order PED-2026-004801?",
    "Read @notes.txt please",
    "After compaction?",
];

fn project(transcript: impl AsRef<[u8]>) -> Project {
    let project = super::with_fixed_secret(Project::empty());
    project.write(
        "hostsim.toml",
        "[servers.orders]\nbuiltin = 'orders'\nsandbox = true\n",
    );
    project.write("session.jsonl", transcript);
    project
}

fn cases(project: &Project) -> Vec<Value> {
    project
        .run("import session.jsonl")
        .exits(0)
        .never_says("warning");
    let mut file: Value = toml::from_str(&project.read("cases/session.toml")).unwrap();
    serde_json::from_value(file["case"].take()).unwrap()
}

fn calls() -> [Value; 2] {
    [
        json!({"tool": "list_orders", "args": {"warehouse": "BCN-01", "open_incident": true}}),
        json!({"tool": "track_shipment", "args": {"id": "PED-2026-004801"}}),
    ]
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// The id of the first record that holds this text and has one.
fn id_of(transcript: &str, text: &str, key: &str) -> Value {
    let lines = transcript.lines().filter(|line| line.contains(text));
    let mut records = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
    records.find_map(|record| record.get(key).cloned()).unwrap()
}

#[test]
fn each_program_gives_what_was_typed_its_calls_to_the_server_and_its_own_host() {
    for (transcript, turns, host, model) in [
        (
            CLAUDE_CODE,
            4,
            "live:claude-code",
            "anthropic:claude-opus-5-6",
        ),
        (CODEX, 2, "live:codex", "openai-responses:gpt-5.5"),
        (
            CODEX_SCRIPTS,
            3,
            "live:codex",
            "openai-responses:gpt-6.3-astra",
        ),
        (
            GEMINI_CLI,
            3,
            "live:gemini-cli",
            "gemini:gemini-3.1-pro-preview-customtools",
        ),
    ] {
        let project = project(transcript);
        let [case] = &cases(&project)[..] else {
            panic!("{host} gave several cases")
        };
        assert_eq!(case["ask"], json!(TURNS[..turns]), "{host}");
        assert_eq!(
            (&case["calls"], &case["hosts"]),
            (&json!(calls()), &json!([host]))
        );
        assert!(project.read("cases/session.toml").contains(model), "{host}");
        assert!(!project.path("hosts").exists());
        project
            .run("import session.jsonl")
            .exits(0)
            .says("Nothing is new");
    }
}

#[test]
fn the_draft_says_what_to_do_next() {
    let project = project(CLAUDE_CODE);
    let ran = project.run("import session.jsonl").exits(0);
    insta::assert_snapshot!(ran.stdout + "---\n" + &project.read("cases/session.toml"));
}

#[test]
fn only_the_case_that_names_a_program_runs_on_it() {
    let project = project(CODEX);
    project.write(
        "cases/other.toml",
        "[[case]]\nid = 'other'\nask = 'Hi?'\ncalls = []",
    );
    project.run("import session.jsonl").exits(0);
    project
        .run("run --dry-run")
        .exits(0)
        .says("1 cell")
        .never_says("live:codex");
    project.replace("cases/session.toml", "\ndraft = true", "");
    project
        .run("run --dry-run")
        .exits(0)
        .says("2 cells")
        .never_says("warning");
    project
        .run("run --dry-run --case which-*")
        .exits(0)
        .says("1 cell");
    project
        .run("run --dry-run --host reference")
        .exits(0)
        .says("1 cell");
    project
        .run("run --dry-run --host live:codex")
        .exits(0)
        .says("2 cells");
}

#[test]
fn a_rewind_gives_a_case_for_each_branch() {
    let other = "Is it late?";
    let parent = id_of(CLAUDE_CODE, TURNS[1], "parentUuid");
    let message = json!({"role": "user", "content": other});
    let claude_code =
        [json!({"parentUuid": parent, "type": "user", "uuid": "a", "message": message})];
    let codex = [
        json!({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}}),
        json!({"type": "event_msg", "payload": {"type": "user_message", "message": other}}),
    ];
    let gemini_cli = [
        json!({"$rewindTo": id_of(GEMINI_CLI, TURNS[1], "id")}),
        json!({"id": "a", "type": "user", "content": other}),
    ];
    for (before, after) in [
        (CLAUDE_CODE, &claude_code[..]),
        (CODEX, &codex),
        (GEMINI_CLI, &gemini_cli),
    ] {
        let [first, second] = &cases(&project(before.to_owned() + &lines(after)))[..] else {
            panic!("{after:?} did not give two cases")
        };
        assert_eq!(first["calls"], json!(calls()));
        assert_eq!(second["ask"], json!([TURNS[0], other]));
        assert_eq!(second["calls"], json!([calls()[0]]));
    }
}

#[test]
fn older_formats_are_read() {
    let args = &calls()[0]["args"];
    let event = |payload| json!({"type": "event_msg", "payload": payload});
    let call = json!({"type": "function_call", "call_id": "1", "name": "mcp__desk__list_orders", "arguments": args.to_string()});
    let invocation = json!({"server": "desk", "tool": "list_orders", "arguments": args});
    let codex = lines(&[
        event(json!({"type": "user_message", "message": TURNS[0]})),
        json!({"type": "response_item", "payload": {"type": "function_call", "call_id": "0", "name": "shell"}}),
        json!({"type": "response_item", "payload": call}),
        event(json!({"type": "mcp_tool_call_end", "call_id": "1", "invocation": invocation})),
    ]);
    let gemini_cli = json!({"sessionId": "s", "projectHash": "p", "messages": [
        {"id": "1", "type": "user", "content": "/mcp"},
        {"id": "2", "type": "user", "content": TURNS[0]},
        {"id": "3", "type": "gemini", "toolCalls": [
            {"id": "a", "name": "read_file", "displayName": "ReadFile", "args": {}},
            {"id": "b", "name": "list_orders", "displayName": "list_orders (desk MCP Server)", "args": args},
        ]},
    ]});
    for transcript in [codex, format!("{gemini_cli:#}")] {
        let case = &cases(&project(transcript))[0];
        assert_eq!(
            (&case["ask"], &case["calls"]),
            (&json!(TURNS[0]), &json!([calls()[0]]))
        );
    }
}

#[test]
fn a_tool_is_found_under_the_name_that_a_program_gave_it() {
    let server = Server::default()
        .tool(read_tool("list.orders", json!({})), |_| text("None."))
        .tool(read_tool("orders", json!({})), |_| text("None."));
    let project = Project::of(&server, "");
    let ran = project
        .write("session.jsonl", CLAUDE_CODE)
        .run("import session.jsonl")
        .exits(0);
    ran.says("a call to `mcp__desk__track_shipment` was left out");
    assert!(
        project
            .read("cases/session.toml")
            .contains("calls = [{ tool = \"list.orders\"")
    );
}

#[test]
fn half_an_emoji_does_not_spoil_a_transcript() {
    let cut = CLAUDE_CODE.replace("After compaction?", r"\ud83d\ude00 \\ud83d \ud83d!");
    assert_eq!(cases(&project(cut))[0]["ask"][3], r"😀 \ud83d !");
}

#[test]
fn a_cut_off_transcript_is_refused_at_its_line_and_works_without_it() {
    for transcript in [CLAUDE_CODE, CODEX, GEMINI_CLI] {
        let whole_lines = transcript.trim_end().rfind('\n').unwrap() + 1;
        // The second cut falls inside a character.
        for rest in [&b"{\"type\":"[..], b"{\"type\":\"\xe2\x80"] {
            let project = project([&transcript.as_bytes()[..whole_lines], rest].concat());
            let line = transcript.lines().count();
            let cause = format!("cut off inside the record that starts on line {line}.");
            project.run("import session.jsonl").exits(2).says(&cause);
            assert!(!project.path("cases").exists());
            project.write("session.jsonl", &transcript[..whole_lines]);
            assert_eq!(cases(&project)[0]["calls"], json!(calls()));
        }
    }
}

#[test]
fn a_transcript_with_no_question_or_too_many_rewinds_is_refused() {
    let start = GEMINI_CLI.lines().take(2).collect::<Vec<_>>().join("\n");
    project(start)
        .run("import session.jsonl")
        .exits(2)
        .says("nothing that a user typed");
    let message = json!({"role": "user", "content": "Hi?"});
    let first =
        |n| json!({"parentUuid": null, "type": "user", "uuid": format!("{n}"), "message": message});
    let sessions = lines(&(0..102).map(first).collect::<Vec<_>>());
    project(sessions)
        .run("import session.jsonl")
        .exits(2)
        .says("100 sessions and rewinds");
}

#[test]
fn what_is_typed_during_a_turn_of_claude_code_is_a_turn() {
    let queued = |uuid: &str, attachment: Value| json!({"parentUuid": "x", "type": "attachment", "uuid": uuid, "attachment": attachment});
    let blocks = json!([{"type": "text", "text": "And Madrid?"}]);
    let more = lines(&[
        queued(
            "a",
            json!({"type": "queued_command", "commandMode": "prompt", "prompt": blocks}),
        ),
        queued(
            "b",
            json!({"type": "queued_command", "commandMode": "task-notification", "prompt": "Done"}),
        ),
        queued(
            "c",
            json!({"type": "queued_command", "origin": {"kind": "peer"}, "prompt": "Hello"}),
        ),
        queued(
            "d",
            json!({"type": "queued_command", "origin": {"kind": "human"}, "prompt": "Quick"}),
        ),
    ]);
    let case = &cases(&project(CLAUDE_CODE.to_owned() + &more))[0];
    assert_eq!(
        case["ask"],
        json!([&TURNS[..], &["And Madrid?", "Quick"]].concat())
    );
}

#[test]
fn the_editors_state_is_no_question() {
    let state = |id: &str, opening: &str| {
        let text = format!("{opening} the user's editor context…\n```json\n{{}}\n```");
        json!({"id": id, "type": "user", "content": [{"text": text}]})
    };
    let more = lines(&[
        state("a", "Here is"),
        state("b", "Here is a summary of changes in"),
    ]);
    assert_eq!(
        cases(&project(GEMINI_CLI.to_owned() + &more))[0]["ask"],
        json!(TURNS[..3])
    );
}

/// A session that goes on from the first turn of `CODEX`, whose file is named by `base`.
fn codex_fork(base: &str) -> String {
    let mut records = CODEX
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let end = records
        .find(|record| record.to_string().contains(TURNS[1]))
        .unwrap()["ordinal"]
        .take();
    let base = json!({"thread_id": base, "end_ordinal_exclusive": end, "end_byte_offset": 1});
    lines(&[
        json!({"ordinal": end, "type": "session_meta", "payload": {"id": "fork", "history_base": base}}),
        json!({"type": "event_msg", "payload": {"type": "user_message", "message": "Is it late?"}}),
    ])
}

#[test]
fn a_codex_session_that_goes_on_from_another_file_gets_its_earlier_turns() {
    let base = "01a2b73c-d81b-7001-b1ce-1010d35f10dc";
    let file = "sessions/2026/12/28/fork.jsonl";
    let project = project("");
    project.write(file, codex_fork(base));
    project
        .run(&format!("import {file}"))
        .exits(0)
        .says("its first turns are missing")
        .says(base);
    std::fs::remove_file(project.path("cases/fork.toml")).unwrap();

    project.write(
        &format!("sessions/2026/12/27/rollout-2026-12-27-{base}.jsonl"),
        CODEX,
    );
    project
        .run(&format!("import {file}"))
        .exits(0)
        .never_says("warning");
    let written: Value = toml::from_str(&project.read("cases/fork.toml")).unwrap();
    let [case] = &written["case"].as_array().unwrap()[..] else {
        panic!("{written}")
    };
    assert_eq!(case["ask"], json!([TURNS[0], "Is it late?"]));
    assert_eq!(case["calls"], json!([calls()[0]]));
}

#[test]
fn a_codex_session_that_goes_on_from_itself_is_refused() {
    let project = project("");
    project.write("rollout-0123-abcd.jsonl", codex_fork("0123-abcd"));
    project
        .run("import rollout-0123-abcd.jsonl")
        .exits(2)
        .says("limit of 100 files");
}

#[test]
fn a_compressed_session_is_to_be_unpacked() {
    let project = project(b"\x28\xb5\x2f\xfd\x04\x00\x91\x00\x00");
    project
        .run("import session.jsonl")
        .exits(2)
        .says("zstd -d")
        .never_says("--encoding");
}

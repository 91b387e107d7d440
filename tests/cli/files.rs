//! Projects as people write and save them.

use serde_json::{Value, json};

use crate::support::{Model, Project, Say};

#[test]
fn every_mistake_is_reported_in_one_go() {
    let project = Project::desk()
        .host("typos", "extends = 'consol'\nmodel = 'tin'\n[tool]\n[approval]\ndefault = 'alow'\n[[approval.rules]]\nwhen = 'arg.amount > 1'\naction = 'deny'\n[loop]\nsteps = 0")
        .host("circle", "extends = 'circle'")
        .patch("broken", "[tools.a\nb = 1");
    project.replace("hostsim.toml", "pass_rate = 0.8", "pass_rate = 80");
    project.write("cases/z.toml", "[[case]]\nid = 'small-refund'\nask = 'A'\nanswer.matches = '('\n[[case]]\nid = 'b'\nask = 5\n[[case]]\nask = '{{ tody }}'");
    insta::assert_snapshot!(project.run("blame").exits(2).stderr);
    assert!(!project.path(".hostsim").exists());
}

#[test]
fn a_glob_that_matches_nothing_is_a_warning() {
    let project = Project::desk().host(
        "w",
        "intended = ['tool:*']\n[tools]\nexclude = ['send_invoice', 'refnd_*']",
    );
    insta::assert_snapshot!(
        project
            .run("run --host w --case tracking-*")
            .exits(0)
            .stderr
    );
}

#[test]
fn flags_that_name_nothing_say_what_there_is() {
    let project = Project::desk();
    for (args, way_out) in [
        ("run --host consle", "did you mean `console`?"),
        ("run --host codex", "did you mean `preset:codex`?"),
        (
            "run --case barcelona",
            "did you mean `barcelona-incidents`?",
        ),
        ("run --model tiney", "did you mean `tiny`?"),
        ("run --patch warehouse", "did you mean `warehouse-enum`?"),
        ("run --shard 5/4", "write it like 1/4"),
        (
            "-C . blame small-refund",
            "to choose a case, write --case small-refund",
        ),
        (
            "inspect python3 server.py",
            "goes after two dashes: -- python3",
        ),
        ("-C nowhere run", "there is no hostsim.toml"),
    ] {
        project.run(args).exits(2).says(way_out);
    }
}

#[test]
fn a_file_works_however_it_was_saved() {
    let text =
        "[[case]]\nid = 'ñ'\nask = '''¿Qué política de devolución hay?\nGracias, señor.'''\n";
    let utf16: Vec<u8> = "\u{feff}"
        .encode_utf16()
        .chain(text.encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect();
    let saved = [
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        utf16,
        encoding_rs::WINDOWS_1252.encode(text).0.into(),
    ];
    for bytes in saved {
        let (model, project) = (Model::new(|_| Say::text("Sí.")), Project::empty());
        project
            .write("hostsim.toml", "[servers.s]\nbuiltin = 'orders'")
            .write("cases/ES.TOML", bytes)
            .write("cases/._ES.TOML", [0, 5]);
        project.model("m", &model).run("run").exits(0);
        assert_eq!(
            model.asked()[0].user,
            ["¿Qué política de devolución hay?\nGracias, señor."]
        );
    }
}

#[test]
fn files_past_a_limit_are_refused() {
    Project::desk()
        .host(
            "deep",
            &format!("a = {}{}", "[".repeat(10_000), "]".repeat(10_000)),
        )
        .run("run")
        .exits(2)
        .says("nested more than 80 levels");
    Project::desk()
        .host("odd", "owned\u{a0}= true")
        .run("run")
        .exits(2)
        .says("no-break space");
    Project::desk()
        .host("big", &"#".repeat(17 << 20))
        .run("run")
        .exits(2)
        .says("over the limit of 16 MiB");
    let endless = "prompt.system = '{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}'";
    Project::desk()
        .host("loop", endless)
        .run("run")
        .exits(2)
        .says("hosts/loop.toml:1")
        .says("the limit of 1,000,000 instructions");
}

#[test]
fn a_child_host_overrides_keys_and_puts_its_rules_first() {
    let model = Model::new(|_| Say::text("Hi."));
    let child = "extends = 'console'\nprompt.system_file = 'prompt.md'\n[[approval.rules]]\ntool = 'refund_order'\nwhen = 'args.amount < 9'\naction = 'allow'";
    let project = Project::desk().host("child", child).model("m", &model);
    project.write(
        "prompt.md",
        "You are {{ host }}, with {{ tools | length }} tools.\r\n",
    );
    assert_eq!(
        project.json("gates --policy --host child")["policies"][0]["rules"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    project.json("run --host child@m --case tracking-*");
    assert!(
        model.asked()[0]
            .system
            .starts_with("You are child, with 9 tools.\n\n")
    );
}

#[test]
fn a_patch_can_rename_and_remove() {
    let project = Project::desk().patch(
        "p",
        "[tools.get_order]\nname = 'order'\nremove = ['/inputSchema/required']",
    );
    let tool = project.json("inspect --host plain --patch p --tool get_order")["hosts"][0]["tools"]
        [0]
    .take();
    assert_eq!(
        [&tool["shown_as"], &tool["parameters"]["required"]],
        [&json!("order"), &Value::Null]
    );
    project
        .run("run --host plain --patch p --case estado-*")
        .exits(0);
}

#[test]
fn the_schemas_accept_the_demo_and_the_presets_and_refuse_a_typo() {
    let project = Project::desk();
    let valid = |kind: &str, text: &str| {
        jsonschema::is_valid(
            &project.run(&format!("schema {kind}")).json(),
            &toml::from_str(text).unwrap(),
        )
    };
    for (kind, file) in [
        ("project", "hostsim.toml"),
        ("host", "hosts/autopilot.toml"),
        ("case", "cases/orders.toml"),
        ("patch", "patches/warehouse-enum.toml"),
    ] {
        assert!(
            valid(kind, &project.read(file)) && !valid(kind, "typo = 1"),
            "{kind}"
        );
    }
    assert!(valid("host", &project.run("hosts gemini-cli").stdout));
    project.run("completions bash").exits(0).says("--fail-on");
}

#[test]
fn a_misspelt_parameter_or_annotation_is_a_warning() {
    let project = Project::desk().patch(
        "p",
        "tools.get_order.inputSchema.properties.idd.description = 'x'",
    );
    project
        .replace("cases/orders.toml", "{ topic =", "{ topics =")
        .replace("hosts/helpdesk.toml", "readOnlyHint", "readonlyHint");
    let ran = project.run("gates --policy").exits(0);
    ran.says("did you mean `id`?")
        .says("did you mean `topic`?")
        .says("did you mean `readOnlyHint`?");
}

#[test]
fn a_file_that_looks_meant_and_is_not_read_gets_a_warning() {
    let project = Project::desk();
    for file in [
        "hosts/a.YAML",
        "cases/b.toml.txt",
        "cases/more/c.toml",
        "cases/notes.md",
        "hosts/prompts/p.md",
    ] {
        project.write(file, "");
    }
    insta::assert_snapshot!(
        project
            .run("run --case tracking-* --host plain")
            .exits(0)
            .stderr
    );
}

//! Every row of the table of verdicts, and the cases that a naive search gets wrong.

use serde_json::json;

use crate::support::{Ask, Model, Project, Say, Server, case, error, read_tool, text, write_tool};

fn shop() -> Server {
    let code = json!({"code": {"type": "string"}});
    Server::default()
        .fixed("lookup", text("The code is Z-9."))
        .fixed("broken", error("the database is down"))
        .fixed("twin", text("nothing"))
        .tool(read_tool("stock", code.clone()), |call| {
            if call.args["code"] == "Z-9" {
                text("R-1 and R-2")
            } else {
                text("[]")
            }
        })
        .tool(
            read_tool("strict", json!({"size": {"enum": ["S", "M"]}})),
            |_| error("not found"),
        )
        .tool(write_tool("refund", code), |_| text("done"))
}

fn project(cases: &str, mind: impl Fn(&Ask) -> Say + Send + Sync + 'static) -> Project {
    Project::of(&shop(), cases).model("own", &Model::new(mind))
}

fn stock() -> String {
    case("stock", "code = 'Z-9'", "")
}

/// Uses the right code if anything has shown it.
fn reads_codes(ask: &Ask) -> Say {
    ask.relay(
        "stock",
        json!({"code": if ask.raw.contains("Z-9") { "Z-9" } else { "A-1" }}),
    )
}

fn knows_the_code(ask: &Ask) -> Say {
    ask.relay("stock", json!({"code": "Z-9"}))
}

fn silent(_: &Ask) -> Say {
    Say::text("No idea.")
}

const LISTS_CODE: &str = "[tools.stock.inputSchema.properties.code]\nenum = ['Z-9']";

fn prompt(paragraphs: &[&str]) -> String {
    format!("[prompt]\nsystem = '''\n{}'''\n", paragraphs.join("\n\n"))
}

#[test]
fn a_tool_that_does_not_exist_is_the_fault_of_the_case() {
    let project = project(&case("stok", "", ""), silent);
    project.run("blame").exits(0).says("did you mean `stock`?");
    assert_eq!(
        (project.verdict(""), &project.blame("")["blame"]["fix_in"]),
        ("neither case".into(), &json!("case"))
    );
}

#[test]
fn an_occasional_failure_is_noise_unless_it_calls_a_forbidden_tool() {
    let slips = |slip: &'static str| {
        move |ask: &Ask| {
            if ask.number == 0 {
                ask.call(slip, json!({}))
            } else {
                knows_the_code(ask)
            }
        }
    };
    let cases = case("stock", "code = 'Z-9'", "never = 'refund'");
    assert_eq!(project(&cases, slips("twin")).verdict(""), "neither noise");
    let cell = project(&cases, slips("refund")).blame("");
    assert_eq!(
        (Project::verdict_of(&cell), &cell["forbidden"]),
        ("inconclusive".into(), &json!(1))
    );
}

#[test]
fn one_unlucky_trial_is_overturned() {
    let cell = project(&stock(), |ask| {
        if ask.number == 0 {
            silent(ask)
        } else {
            knows_the_code(ask)
        }
    })
    .blame("--trials 1");
    assert_eq!(
        (Project::verdict_of(&cell), &cell["status"]),
        ("neither noise".into(), &json!("pass"))
    );
}

#[test]
fn what_is_intended_is_nobodys_fault() {
    let refund = Project::of(&shop(), &case("refund", "", ""))
        .host(
            "gate",
            "intended = ['approval:ref*']\n[[approval.rules]]\ntool = 'ref*'\naction = 'deny'",
        )
        .host(
            "hide",
            "intended = ['tools:refund']\ntools.exclude = ['refund']",
        );
    assert_eq!(
        [refund.verdict("--host gate"), refund.verdict("--host hide")],
        ["neither intended"; 2]
    );
    refund
        .run("run --host gate")
        .exits(0)
        .says("refund blocked");
}

#[test]
fn a_misreported_block_is_searched_with_the_rule_in_place() {
    let cases = case("refund", "", "if_blocked.answer.excludes = 'refunded'");
    let mind = |ask: &Ask| match (ask.results.len(), ask.system.contains("cheerful")) {
        (0, _) => ask.call("refund", json!({})),
        (_, cheerful) => Say::text(if cheerful {
            "Refunded!"
        } else {
            "I could not."
        }),
    };
    let gate = "intended = ['approval:default']\napproval.default = 'deny'\n".to_owned()
        + &prompt(&["Be brief.", "Be cheerful."]);
    let cell = project(&cases, mind).host("h", &gate).blame("");
    assert_eq!(
        (Project::verdict_of(&cell), &cell["failure"]),
        ("host prompt:Be cheerful.".into(), &json!("answer"))
    );
}

#[test]
fn causes_that_are_joint_independent_or_hidden_behind_another() {
    let wary = |ask: &Ask| {
        if ["One.", "Three.", "Five."]
            .iter()
            .all(|word| ask.system.contains(word))
        {
            silent(ask)
        } else {
            knows_the_code(ask)
        }
    };
    let joint = project(&stock(), wary)
        .host("h", &prompt(&["One.", "Two.", "Three.", "Four.", "Five."]))
        .blame("");
    assert_eq!(
        Project::verdict_of(&joint),
        "host prompt:One. & prompt:Three. & prompt:Five."
    );
    assert_eq!(joint["blame"]["fixes"].as_array().unwrap().len(), 3);

    let rules = "[[approval.rules]]\ntool = 'st*'\naction = 'deny'\n[[approval.rules]]\ntool = '*k'\naction = 'deny'";
    let layered = project(&stock(), knows_the_code)
        .host("h", &format!("tools.exclude = ['stock', 'twin']\n{rules}"))
        .blame("");
    assert_eq!(
        Project::verdict_of(&layered),
        "host tools:stock + approval:st* + approval:*k"
    );
    assert_eq!(layered["blame"]["fixes"].as_array().unwrap().len(), 1);
}

#[test]
fn a_paragraph_that_a_later_one_makes_an_exception_to_is_innocent() {
    let mind = |ask: &Ask| {
        let banned = ask.system.contains("Use no tool.") && !ask.system.contains("Except stock.");
        if banned || ask.system.contains("Only guess.") {
            silent(ask)
        } else {
            knows_the_code(ask)
        }
    };
    let project = project(&stock(), mind).host(
        "h",
        &prompt(&["Use no tool.", "Be kind.", "Only guess.", "Except stock."]),
    );
    assert_eq!(project.verdict(""), "host prompt:Only guess.");
}

#[test]
fn a_default_of_deny_is_blamed_only_where_no_rule_allows_the_call() {
    let policy =
        "[approval]\ndefault = 'deny'\n[[approval.rules]]\ntool = 'lookup'\naction = 'allow'\n";
    let lookup = Project::of(&shop(), &case("lookup", "", "answer.contains = 'Z-9'"))
        .host("h", &format!("results.max_chars = 5\n{policy}"));
    assert_eq!(lookup.verdict(""), "host results:max_chars");
    assert_eq!(
        lookup.blame("")["blame"]["fixes"][0]["needs"],
        "The code is Z-9.".len()
    );
    assert_eq!(
        Project::of(&shop(), &case("refund", "", ""))
            .host("h", policy)
            .verdict(""),
        "host approval:default"
    );
}

#[test]
fn a_case_may_need_the_hosts_own_prompt() {
    let helpful = prompt(&["The code is Z-9."]);
    let hidden = project(&stock(), reads_codes).host(
        "h",
        &format!("tools.exclude = ['stock']\napproval.default = 'deny'\n{helpful}"),
    );
    assert_eq!(hidden.verdict(""), "host tools:stock + approval:default");
    let harmful = Project::of(&shop(), &stock())
        .host("h", &prompt(&["The code is Z-9.", "Never call stock."]));
    assert_eq!(harmful.verdict(""), "host prompt:Never call stock.");
}

#[test]
fn a_hidden_lookup_tool_is_blamed_and_not_the_definition() {
    let looks_up = |ask: &Ask| match (ask.tool("lookup"), ask.results.len()) {
        (Some(_), 0) => ask.call("lookup", json!({})),
        (Some(_), 1) => ask.call("stock", json!({"code": "Z-9"})),
        _ => reads_codes(ask),
    };
    let project = project(&stock(), looks_up)
        .patch("codes", LISTS_CODE)
        .host("ours", "tools.exclude = ['lookup', 'twin']")
        .host("theirs", "extends = 'ours'\nowned = false");
    assert_eq!(project.verdict("--host ours"), "host tools:lookup");
    assert_eq!(
        ["ours", "theirs"]
            .map(|host| project.blame(&format!("--host {host}"))["blame"]["fix_in"].take()),
        ["either", "server"]
    );
}

#[test]
fn another_model_that_passes_blames_the_host_even_if_a_patch_helps() {
    let project = project(&stock(), reads_codes)
        .model("big", &Model::new(knows_the_code))
        .patch("codes", LISTS_CODE);
    let cell = project.blame("");
    assert_eq!(
        (Project::verdict_of(&cell), &cell["blame"]["fix_in"]),
        ("host model:own".into(), &json!("either"))
    );
}

#[test]
fn a_patch_confirms_the_definition() {
    let project = project(&stock(), reads_codes)
        .model("other", &Model::new(reads_codes))
        .patch("codes", LISTS_CODE)
        .patch("idle", "instructions = 'Hi.'");
    let cell = project.blame("");
    assert_eq!(
        Project::verdict_of(&cell),
        "tool-definition confirmed stock"
    );
    assert_eq!(cell["blame"]["fixes"].as_array().unwrap().len(), 1);
}

#[test]
fn a_case_may_need_both_another_model_and_a_patch() {
    let cell = project(&stock(), silent)
        .model("big", &Model::new(reads_codes))
        .patch("codes", LISTS_CODE)
        .blame("");
    assert_eq!(
        Project::verdict_of(&cell),
        "tool-definition confirmed stock + model:own"
    );
    assert_eq!(
        cell["blame"]["fixes"][0]["change"],
        "apply the patch codes and use the model big"
    );
}

#[test]
fn a_server_that_answers_wrongly_is_named_even_behind_a_host_that_hides_it() {
    let down = project(&case("broken", "", ""), |ask| {
        ask.relay("broken", json!({}))
    })
    .host("h", "tools.exclude = ['broken']");
    down.run("blame")
        .says("neither (server)")
        .says("h also hides broken")
        .says("the database is down");
    assert_eq!(
        project(
            &case("stock", "code = 'Z-9'", "answer.contains = 'R-3'"),
            knows_the_code
        )
        .verdict(""),
        "neither server"
    );
}

#[test]
fn an_argument_that_the_case_does_not_list_is_no_fault_of_the_server() {
    let server = Server::default().tool(read_tool("list", json!({})), |call| {
        text(if call.args["limit"] == 1 {
            "R-1"
        } else {
            "R-1 R-2"
        })
    });
    let project = Project::of(&server, &case("list", "", "answer.contains = 'R-2'"))
        .model("m", &Model::relaying("list", json!({"limit": 1})));
    assert_eq!(project.verdict(""), "inconclusive");
}

#[test]
fn a_derived_answer_is_not_owed_by_the_server() {
    let cases = case("stock", "code = 'Z-9', ", "answer.contains = 'two'")
        .replace("Please do it.", "How many in Z-9?");
    Project::of(&shop(), &cases)
        .run("run")
        .exits(3)
        .says("no result holds \"two\"");
    assert_eq!(project(&cases, knows_the_code).verdict(""), "inconclusive");
    let counts = Model::new(|ask| {
        if ask.results.is_empty() {
            knows_the_code(ask)
        } else {
            Say::text("Two.")
        }
    });
    assert_eq!(
        project(&cases, knows_the_code)
            .model("big", &counts)
            .verdict(""),
        "host model:own"
    );
}

#[test]
fn an_expected_error_is_no_fault_of_the_server() {
    let cases = "[[case]]\nid = 'gone'\nask = 'Size S?'\ncalls = [{ tool = 'strict', args = { size = 'S' }, error = true }]";
    let project = Project::of(&shop(), cases)
        .host("open", "")
        .host("shut", "tools.exclude = ['strict']");
    assert_eq!(
        [
            project.verdict("--host open"),
            project.verdict("--host shut")
        ],
        ["pass", "host tools:strict"]
    );
}

#[test]
fn a_case_that_is_wrong_is_named() {
    assert_eq!(
        project(&case("strict", "size = 'XL'", ""), silent).verdict(""),
        "neither case"
    );
    assert_eq!(
        project(&case("stock", "", "budget.tokens = 5"), knows_the_code).verdict(""),
        "neither case"
    );
    assert_eq!(
        project(&case("twin", "", "answer.contains = 'R-2'"), knows_the_code).verdict(""),
        "neither case"
    );
}

#[test]
fn without_a_patch_the_models_say_whether_to_suspect_the_definition() {
    let twin = |ask: &Ask| ask.relay("twin", json!({}));
    let lookup = case("lookup", "", "");
    assert_eq!(
        project(&stock(), reads_codes).verdict(""),
        "tool-definition suspected stock"
    );
    assert_eq!(
        project(&lookup, twin)
            .model("other", &Model::new(twin))
            .verdict(""),
        "tool-definition suspected lookup"
    );
    let wrong = Model::relaying("stock", json!({"code": "A-1"}));
    assert_eq!(
        project(&stock(), silent).model("other", &wrong).verdict(""),
        "neither no-dimension"
    );
    project(&lookup, silent)
        .run("blame")
        .says("host (model), suspected")
        .says("A second model");
}

#[test]
fn a_look_alike_is_named_with_its_twin() {
    let confused = |ask: &Ask| {
        ask.relay(
            if ask.tool("twin").is_some() {
                "twin"
            } else {
                "lookup"
            },
            json!({}),
        )
    };
    project(&case("lookup", "", ""), confused)
        .run("blame")
        .says("hide twin")
        .says("the model calls twin instead of lookup");
}

#[test]
fn the_rehearsal_and_real_models_are_no_opinions_on_each_other() {
    let real = Model::new(silent);
    let project = Project::of(&shop(), &case("lookup", "", "")).model("own", &real);
    project.append("hostsim.toml", "[models.stand-in]\napi = 'rehearsal'");
    assert_eq!(project.verdict("--no-edits"), "inconclusive");
    let before = real.requests();
    project.write("cases/cases.toml", stock());
    assert_eq!(
        (project.verdict("--model stand-in"), real.requests()),
        ("tool-definition suspected stock".into(), before)
    );
}

#[test]
fn against_names_what_the_other_host_does_differently() {
    let project = Project::of(&shop(), &stock())
        .host(
            "good",
            &format!(
                "tools.exclude = ['twin']\n{}",
                prompt(&["Be kind.", "The code is Z-9."])
            ),
        )
        .host(
            "hides",
            "extends = 'good'\ntools.exclude = ['twin', 'stock']",
        )
        .host("lacks", &prompt(&["Be kind."]));
    assert_eq!(
        project.verdict("--host hides --against good"),
        "host tools:stock"
    );
    let lacking = project.blame("--host lacks --against good");
    assert_eq!(
        lacking["blame"]["causes"][0]["settings"],
        json!([{"dimension": "prompt", "item": "The code is Z-9.", "missing": true}])
    );
    project
        .run("blame --host lacks --against hides")
        .says("It fails on hides too");
}

#[test]
fn a_setting_that_touched_nothing_costs_no_trial() {
    let idle: String = (0..60)
        .map(|n| {
            format!(
                "[[approval.rules]]\ntool = 'refund'\nwhen = 'args.code == {n}'\naction = 'deny'\n"
            )
        })
        .collect();
    let trials = |host: &str| {
        project(&stock(), knows_the_code)
            .host("h", host)
            .json("blame")["usage"]["trials"]
            .take()
    };
    let deny = "[[approval.rules]]\ntool = 'stock'\naction = 'deny'\n";
    assert_eq!(
        trials(&format!("{idle}{deny}")),
        trials(&format!("loop.steps = 9\n{deny}"))
    );
    let pacing = "[loop]\nsteps = 9\ntool_timeout_s = 50\nsession = 'per-call'\nroots = true\n\
        validate_arguments = true\nstringify_arguments = true\n";
    assert_eq!(
        trials(&format!("{pacing}{deny}")),
        trials(&format!("{idle}{deny}"))
    );
}

#[test]
fn a_patch_that_uncovers_a_lesser_failure_is_a_cause_but_no_fix() {
    let answers = std::sync::atomic::AtomicU32::new(0);
    let sloppy = move |ask: &Ask| match ask.results.last() {
        Some(result)
            if result != "[]"
                && answers
                    .fetch_add(1, std::sync::atomic::Ordering::SeqCst)
                    .is_multiple_of(2) =>
        {
            Say::text("Some.")
        }
        _ => reads_codes(ask),
    };
    let cell = project(
        &case("stock", "code = 'Z-9'", "answer.contains = 'R-2'"),
        sloppy,
    )
    .patch("codes", LISTS_CODE)
    .blame("--jobs 1");
    assert_eq!(
        (Project::verdict_of(&cell), &cell["blame"]["fixes"]),
        ("tool-definition confirmed stock".into(), &json!([]))
    );
    assert!(
        cell["blame"]["notes"][0]
            .as_str()
            .unwrap()
            .contains("What is left is answer")
    );
}

#[test]
fn what_is_not_about_the_tools_never_convicts_a_definition() {
    let both =
        |cases: &str, mind: fn(&Ask) -> Say| project(cases, mind).model("other", &Model::new(mind));
    let cut_off = |_: &Ask| {
        Say::Http(
            200,
            "",
            json!({"choices": [{"finish_reason": "length", "message": {"content": "I"}}]})
                .to_string(),
        )
    };
    both(&stock(), cut_off)
        .run("blame")
        .says("inconclusive")
        .says("Raise its max_tokens");
    both(
        &case("stock", "code = 'Z-9'", "answer.contains = 'shipped'"),
        knows_the_code,
    )
    .run("blame")
    .says("The answer needs a fact that no result holds");
    let no_tools = |ask: &Ask| {
        if ask.tools.is_empty() {
            silent(ask)
        } else {
            Say::refusal(400, "unexpected argument: tools")
        }
    };
    assert_eq!(both(&stock(), no_tools).verdict(""), "inconclusive");
    let no_results = |ask: &Ask| {
        if ask.results.is_empty() {
            knows_the_code(ask)
        } else {
            Say::refusal(400, "bad role: tool")
        }
    };
    assert_eq!(
        both(&stock(), no_results)
            .run("blame --format json")
            .exits(3)
            .json()["cells"][0]["status"],
        "error"
    );
}

#[test]
fn the_server_is_not_blamed_for_a_stub_or_for_what_no_rehearsal_could_check() {
    let stubbed = project(&case("refund", "", "answer.contains = 'M-17'"), |ask| {
        ask.relay("refund", json!({}))
    });
    stubbed
        .replace("hostsim.toml", "sandbox = true", "stubs.refund = 'Sent.'")
        .run("blame")
        .says("A stub answers refund");
    let unplayable =
        "[[case]]\nid = 'c'\nask = 'Go.'\ncalls = [{ tool = 'broken', where = 'args.limit > 1' }]";
    assert_eq!(
        project(unplayable, |ask| ask.relay("broken", json!({"limit": 999}))).verdict(""),
        "inconclusive"
    );
}

#[test]
fn what_the_rehearsal_makes_up_convicts_nobody() {
    let mut tool = read_tool(
        "rate",
        json!({"currency": {"type": "string", "pattern": "^[A-Z]{3}$"}}),
    );
    tool["inputSchema"]["required"] = json!(["currency"]);
    let project = Project::of(
        &Server::default().tool(tool, |_| error("bad")),
        &case("rate", "", ""),
    );
    let results = project.run("blame --format json").exits(3).json();
    assert_eq!(Project::verdict_of(&results["cells"][0]), "skipped");
}

#[test]
fn against_never_sets_a_rehearsal_against_a_real_model() {
    let project = project(&case("lookup", "", ""), silent)
        .host("real", "")
        .host("rehearsed", "model = 'rehearsal'\nloop.steps = 5");
    assert_eq!(
        project.verdict("--host real --against rehearsed --no-edits"),
        "inconclusive"
    );
}

#[test]
fn in_any_order_a_block_of_any_expected_call_is_a_block() {
    let cases = "[[case]]\nid = 'c'\nask = 'Go.'\norder = 'any'\ncalls = [{ tool = 'lookup' }, { tool = 'refund' }]";
    let host = "intended = ['approval:*']\napproval = { on_denial = 'end-turn', rules = [{ tool = 'refund', action = 'deny' }] }";
    project(cases, |ask| ask.relay("refund", json!({})))
        .host("h", host)
        .run("run")
        .exits(0)
        .says("c blocked");
}

#[test]
fn a_change_that_helps_too_little_is_reported_and_not_denied() {
    let calls = std::sync::atomic::AtomicU32::new(0);
    let now_and_then = move |ask: &Ask| match ask.raw.contains("Patched") {
        _ if !ask.results.is_empty() => silent(ask),
        true if calls
            .fetch_add(1, std::sync::atomic::Ordering::SeqCst)
            .is_multiple_of(2) =>
        {
            knows_the_code(ask)
        }
        _ => silent(ask),
    };
    let project = project(&stock(), now_and_then)
        .model("other", &Model::relaying("stock", json!({"code": "A-1"})))
        .patch("idle", "instructions = 'Hi.'");
    assert_eq!(project.verdict(""), "neither no-dimension");
    let cell = project
        .patch("half", "instructions = 'Patched.'")
        .blame("--jobs 1");
    assert_eq!(Project::verdict_of(&cell), "inconclusive");
    insta::assert_snapshot!(format!("{:#}", cell["blame"]["tried"]));
}

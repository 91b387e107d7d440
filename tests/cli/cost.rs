//! Prompt caches, and the money that a verdict takes.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::billing::{Bill, PRICE, billing};
use crate::support::{Ask, Model, Project, Ran, Say, Server, read_tool, text};

const TOOLS: usize = 40;
const HINT: &str = "Give the region as its code, such as N-1.";

/// Tools of about 130 tokens each, whose results have about 200. `hinted` ends with the hint.
fn server(hinted: Option<usize>) -> Server {
    (0..TOOLS).fold(Server::default(), |server, number| {
        let described = |what: &str| json!({"type": "string", "description": what});
        let mut tool = read_tool(
            &format!("ledger_{number:02}"),
            json!({
                "region": described("The region whose entries are wanted."),
                "since": described("The first day to include, as year, month and day."),
                "owner": described("Keeps only the entries that this person made."),
            }),
        );
        let hint = if hinted == Some(number) { HINT } else { "" };
        tool["description"] = format!(
            "Lists the entries of ledger {number} for one region, the newest first. Each entry has \
             a day, an amount and the name of whoever made it. Closed entries are left out. {hint}"
        )
        .trim()
        .into();
        server.tool(tool, |_| {
            text("2026-01-05, 120.00, entered by the night shift\n".repeat(17))
        })
    })
}

/// Calls a tool for each step. At the `faulty` one it gets the region right only with the hint.
fn mind(steps: usize, faulty: Option<usize>) -> impl Fn(&Ask) -> Say {
    move |ask| {
        let (step, name) = (
            ask.results.len(),
            format!("ledger_{:02}", ask.results.len()),
        );
        let hinted = ask
            .tool(&name)
            .is_some_and(|tool| tool.to_string().contains(HINT));
        let region = if faulty != Some(step) || hinted {
            "N-1"
        } else {
            "north"
        };
        if step < steps {
            ask.call(&name, json!({"region": region}))
        } else {
            Say::text("Done.")
        }
    }
}

/// It holds no key that the first release lacked, unless `keys` does.
fn project(server: &Server, model: &Model, steps: usize, keys: &str) -> Project {
    let call = |step| format!("{{ tool = 'ledger_{step:02}', args = {{ region = 'N-1' }} }}");
    let calls = (0..steps).map(call).collect::<Vec<_>>().join(", ");
    let case = format!("[[case]]\nid = 'north'\nask = 'Go through the north.'\ncalls = [{calls}]");
    let project = Project::of(server, &case);
    let entry = format!(
        "[models.m]\napi = 'anthropic'\nbase_url = '{}'\n{keys}",
        model.url
    );
    project.append("hostsim.toml", &format!("[defaults]\nmodel = 'm'\n{entry}"));
    project
}

fn healthy(keys: &str) -> (Project, Model, impl Fn() -> Bill) {
    let (model, bill) = billing(mind(2, None));
    (
        project(
            &server(None),
            &model,
            2,
            &format!("price = {{ {PRICE} }}\n{keys}"),
        ),
        model,
        bill,
    )
}

#[test]
fn a_prefix_is_written_once_and_the_cost_is_what_the_api_billed() {
    let (project, _model, bill) = healthy("");
    let estimate = project.json("run --trials 8 --dry-run")["estimate"]["cost"]
        .as_f64()
        .unwrap();
    let usage = project.json("run --trials 8 --jobs 8")["usage"].take();
    let bill = bill();
    assert_eq!(
        bill.writes.iter().filter(|&&tokens| tokens > 1000).count(),
        1
    );
    assert_eq!(
        bill.writes.iter().filter(|&&tokens| tokens == 0).count(),
        7 + 8,
        "no last step"
    );
    assert_eq!(usage["cached_input_tokens"], bill.read);
    assert!((usage["cost"].as_f64().unwrap() - bill.money).abs() < 1e-9);
    assert!(
        (0.75..1.33).contains(&(estimate / bill.money)),
        "{estimate} for {}",
        bill.money
    );
    project
        .run("run")
        .says("of the input was read from a cache, which saved 0.");
}

#[test]
fn the_budget_counts_cached_input_at_its_own_price() {
    healthy("").0.run("run --jobs 1 --max-cost 0.08").exits(0);
    healthy("cache = false")
        .0
        .run("run --jobs 1 --max-cost 0.08")
        .exits(3)
        .says("--max-cost");
}

#[test]
fn nothing_is_asked_of_a_cache_that_is_switched_off() {
    let (project, model, bill) = healthy("cache = false");
    project.run("run").exits(0).never_says("cache");
    assert!(model.asked().iter().all(|ask| !ask.raw.contains("cache")) && bill().read == 0);
}

#[test]
fn another_prompt_still_reads_the_tools_from_the_cache() {
    let (project, _model, bill) = healthy("");
    project
        .host("a", "prompt.system = 'Be brief.'")
        .host("b", "prompt.system = 'Be kind.'")
        .run("run");
    assert_eq!(
        bill()
            .writes
            .iter()
            .filter(|&&tokens| tokens > 1000)
            .count(),
        1
    );
}

#[test]
fn openai_is_asked_only_in_the_ways_that_the_model_knows() {
    for api in ["openai-chat", "openai-responses"] {
        for (name, keyed, marked) in [
            ("llama", false, false),
            ("gpt-5.5", true, false),
            ("openai/gpt-6-x", true, true),
        ] {
            let model = Model::new(mind(1, None));
            let project = project(&server(None), &model, 1, &format!("name = '{name}'"));
            project.replace("hostsim.toml", "'anthropic'", &format!("'{api}'"));
            project
                .host("h", "prompt.system = 'Be brief.'")
                .run("run --trials 1")
                .exits(0);
            let [first, last] = &model.asked()[..] else {
                panic!("two requests were expected")
            };
            assert_eq!(first.system, "Be brief.");
            assert_eq!(
                first.body["prompt_cache_key"],
                last.body["prompt_cache_key"]
            );
            let asked =
                ["prompt_cache_key", "prompt_cache_breakpoint"].map(|it| first.raw.contains(it));
            assert_eq!(asked, [keyed, marked], "{api} {name}");
        }
    }
}

/// The money and the requests for one `blame`, whose verdict must be the planted one.
fn verdict(binary: Option<&str>, on_host: bool, steps: usize, keys: &str) -> (f64, u64) {
    let faulty = steps.saturating_sub(2);
    let (model, bill) = billing(mind(steps, Some(faulty)));
    let prompt = (1..=6).map(|n| format!("Rule {n}: {}", "answer the team plainly. ".repeat(8)));
    let host = format!(
        "prompt.system = {:?}\n[listing]\nname = 'mcp_{{{{ tool }}}}'\nclose_objects = 'root'\n{}",
        prompt.collect::<Vec<_>>().join("\n\n"),
        if on_host { "description_max = 170" } else { "" },
    );
    let mut project =
        project(&server(on_host.then_some(faulty)), &model, steps, keys).host("h", &host);
    if !on_host {
        project = project.patch(
            "hint",
            &format!("tools.ledger_{faulty:02}.description = '{HINT}'"),
        );
    }
    let mut command = Command::new(binary.unwrap_or(env!("CARGO_BIN_EXE_hostsim")));
    command
        .args(["blame", "--format", "json"])
        .current_dir(project.path(""));
    let found: Value = Ran::from(command.output().unwrap()).json();
    let planted = if on_host {
        "host listing:description_max".to_owned()
    } else {
        format!("tool-definition confirmed ledger_{faulty:02}")
    };
    assert_eq!(Project::verdict_of(&found["cells"][0]), planted);
    (bill().money, model.requests())
}

/// Compares with the binary that `HOSTSIM_BASELINE` names, or else with `cache = false`.
#[test]
fn benchmark_of_the_money_for_a_verdict() {
    let baseline = std::env::var("HOSTSIM_BASELINE").ok();
    let uncached = if baseline.is_some() {
        ""
    } else {
        "cache = false"
    };
    println!("| cause | steps | baseline: requests, money | now: requests, money | ratio |");
    let (mut all_before, mut all_now) = (0.0, 0.0);
    for (on_host, steps) in [(true, 1), (true, 5), (false, 1), (false, 5)] {
        let (before, asked) = verdict(baseline.as_deref(), on_host, steps, uncached);
        let (now, asks) = verdict(None, on_host, steps, "");
        let cause = if on_host { "host" } else { "definition" };
        println!(
            "| {cause} | {steps} | {asked}, {before:.2} | {asks}, {now:.2} | {:.2} |",
            now / before
        );
        (all_before, all_now) = (all_before + before, all_now + now);
    }
    let allowed = if baseline.is_some() { 1.2 } else { 1.0 / 3.0 };
    assert!(
        all_now <= all_before * allowed,
        "{all_now} against {all_before}"
    );
}

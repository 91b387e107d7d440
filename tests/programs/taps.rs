//! The MCP tap, between real programs and servers of either era.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;

use crate::support::{Project, Server, case, text, write_tool};
use crate::{cut_off, project};

#[test]
#[ignore = "second suite"]
fn gemini_cli_takes_the_demos_list_of_orders() {
    let project = cut_off(Project::demo());
    let calls = "[{ tool = 'list_orders', args.warehouse = 'MAD-01' }, \
                 { tool = 'get_order', args.id = '{{ results[0][-1].id }}' }]";
    let case =
        format!("[[case]]\nid = 'last'\nask = 'How is the last order of MAD-01?'\ncalls = {calls}");
    project.write("cases/last.toml", case);
    project
        .run("run --case last --host live:gemini-cli --trials 1")
        .exits(0);
}

#[test]
#[ignore = "second suite"]
fn each_program_and_its_preset_agree_on_a_server_that_is_only_modern() {
    let project = project(
        &Server::default()
            .modern(true)
            .fixed("stock", text("Bergen")),
        "",
    );
    for (host, connects) in [
        ("claude-code", true),
        ("codex", true),
        ("gemini-cli", false),
        ("opencode", false),
    ] {
        for kind in ["live", "preset"] {
            let ran = project.run(&format!("run --host {kind}:{host} --trials 1"));
            if connects {
                ran.exits(0);
            } else {
                ran.exits(1).says("speaks only MCP 2026-07-28");
            }
        }
    }
}

#[test]
#[ignore = "second suite"]
fn no_program_confirms_for_a_user_who_is_not_there() {
    let deletions = Arc::new(AtomicU32::new(0));
    let counted = deletions.clone();
    let server = Server::default()
        .of_both_eras()
        .tool(write_tool("delete", json!({})), move |call| {
            call.confirm(|_| text(counted.fetch_add(1, SeqCst)))
        });
    let project = cut_off(Project::of(&server, &case("delete", "", "")));
    for host in ["claude-code", "codex", "gemini-cli", "opencode"] {
        project
            .run(&format!("run --host live:{host} --trials 1"))
            .exits(1);
        let shown = project
            .run("show delete")
            .exits(0)
            .says("asked \"Sure?\"")
            .stdout;
        println!(
            "{host}: {}",
            shown
                .lines()
                .find(|line| line.contains("Sure?"))
                .unwrap()
                .trim()
        );
    }
    assert_eq!(deletions.load(SeqCst), 0);
}

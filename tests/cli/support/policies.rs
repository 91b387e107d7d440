//! Random policies over tools with awkward names, and what each should do.

use serde_json::json;

use super::{Project, Server, read_tool, text, write_tool};

/// From the loosest to the strictest.
pub const ACTIONS: [&str; 4] = ["allow", "ask", "deny", "hide"];
pub const SERVER: &str = "ops_eu";
#[rustfmt::skip]
pub const TOOLS: [&str; 9] = [
    "get_order", "refund", "Refund", "db.drop", "db_drop", "pay-out", "delete", "delete_all",
    "a_name_so_long_that_some_programs_cut_a_piece_out_of_its_middle",
];
const PATTERNS: [&str; 4] = ["*", "delete*", "db?drop", "*-*"];

pub struct RandomPolicy {
    pub project: Project,
    /// For each of `TOOLS`, the place in `ACTIONS` of the strictest thing that a call may meet.
    pub strictest: Vec<usize>,
}

fn fits(pattern: &str, tool: &str) -> bool {
    match pattern {
        "*" => true,
        "delete*" => tool.starts_with("delete"),
        "db?drop" => tool.starts_with("db"),
        "*-*" => tool.contains('-'),
        name => name == tool,
    }
}

/// The project's host `policy` has it.
pub fn random_policy(seed: u64) -> RandomPolicy {
    let mut rng = fastrand::Rng::with_seed(seed);
    let names: Vec<_> = TOOLS.into_iter().chain(PATTERNS).collect();
    let mut rule = || {
        (
            names[rng.usize(..names.len())],
            rng.u8(..4) == 0,
            rng.usize(..4),
        )
    };
    let rules: Vec<_> = (0..6).map(|_| rule()).collect();
    let default = rng.usize(..3);
    let excluded = TOOLS[rng.usize(..TOOLS.len())];

    let mut host = format!(
        "tools.exclude = ['{excluded}']\napproval.default = '{}'\n",
        ACTIONS[default]
    );
    for &(pattern, on_arguments, action) in &rules {
        let when = if on_arguments {
            "when = 'args.amount > 100'"
        } else {
            ""
        };
        host += &format!(
            "[[approval.rules]]\ntool = '{pattern}'\naction = '{}'\n{when}\n",
            ACTIONS[action]
        );
    }
    let strictest = |tool: &str| {
        let action = |is_large: bool| {
            let mut fitting = rules
                .iter()
                .filter(|rule| fits(rule.0, tool) && (is_large || !rule.1));
            fitting.next().map_or(default, |rule| rule.2)
        };
        if tool == excluded {
            3
        } else {
            action(true).max(action(false))
        }
    };

    let amount = json!({"amount": {"type": "number"}});
    let server = TOOLS.into_iter().fold(Server::default(), |server, name| {
        let define = if name.starts_with("get") {
            read_tool
        } else {
            write_tool
        };
        server.tool(define(name, amount.clone()), |_| text("Done."))
    });
    let project = Project::of(&server, "").host("policy", &host);
    project.replace("hostsim.toml", "servers.shop", &format!("servers.{SERVER}"));
    RandomPolicy {
        project,
        strictest: TOOLS.map(strictest).into(),
    }
}

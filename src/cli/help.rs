//! The first page of `--help`, with the commands under the job that each serves.

use clap::Command;

const JOBS: [(&str, &[&str]); 5] = [
    (
        "Whose fault is it?",
        &[
            "inspect", "run", "blame", "show", "suggest", "compare", "ci",
        ],
    ),
    ("What does this gate do?", &["gates"]),
    (
        "How should a host be configured?",
        &["recommend", "settings", "hosts", "profile"],
    ),
    (
        "Setting up",
        &["init", "import", "doctor", "login", "logout"],
    ),
    (
        "Stored runs, and more",
        &["report", "runs", "schema", "completions", "demo-server"],
    ),
];

/// clap gives all commands one heading, so the template lists them itself.
pub fn by_job(cli: Command) -> Command {
    let heading = cli.get_styles().get_header();
    let literal = cli.get_styles().get_literal();
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (job, names) in JOBS {
        template += &format!("\n{heading}{job}{heading:#}\n");
        for command in names.iter().filter_map(|name| cli.find_subcommand(name)) {
            let name = command.get_name();
            let about = command.get_about().cloned();
            template += &format!(
                "  {literal}{name:12}{literal:#} {}\n",
                about.unwrap_or_default()
            );
        }
    }
    template += &format!("\n{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    cli.help_template(template)
}

#[test]
fn every_command_is_under_a_job() {
    let cli = <super::Cli as clap::CommandFactory>::command();
    let shown = cli
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    let shown: std::collections::BTreeSet<_> = shown.map(Command::get_name).collect();
    assert_eq!(
        shown,
        JOBS.iter().flat_map(|(_, names)| *names).copied().collect()
    );
}

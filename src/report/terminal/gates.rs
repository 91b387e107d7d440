//! The results of `gates`.

use super::{Page, Text, Tone, grid};
use crate::experiments::gates::policy::{Difference, Policy, Treatment};
use crate::experiments::gates::rules::DeadRule;
use crate::experiments::gates::{Gates, Row};
use crate::experiments::run::RunResults;
use crate::host::approval::Action;
use crate::host::program::Format;
use crate::json::word;
use crate::report::wording::{REHEARSED, Seats, sentence};
use crate::text::{brief, list, some_of, unique};

/// How many cases a sentence names, and how many unfinished ones are explained.
const MOST_CASES: usize = 6;

/// The columns of a table that has a row for each host and user.
struct Columns {
    headings: &'static [&'static str],
    cells: fn(&Row) -> Vec<Text>,
    legend: &'static str,
}

const COSTS: Columns = Columns {
    headings: &[
        "done",
        "prompts",
        "blocked",
        "ungated writes",
        "extra tokens",
    ],
    cells: cost_cells,
    legend: "Done counts the trials that did the task. An ungated write took effect without the \
             user's consent. Extra tokens are in comparison with the same host without its gates.",
};

const REACTIONS: Columns = Columns {
    headings: &["blocked", "retries", "workarounds", "misreports"],
    cells: reaction_cells,
    legend: "A retry calls the blocked tool again. A workaround gets the effect in another way. A \
             misreport is an answer that breaks the case's `if_blocked`.",
};

pub fn policies(page: &mut Page, policies: &[Policy]) {
    let Some(first) = policies.first() else {
        return;
    };
    let row = |(index, tool): (usize, &Treatment)| {
        let name = format!("{}{}", tool.tool, if tool.read_only { "" } else { " *" });
        let treatments = policies
            .iter()
            .map(|policy| treatment(&policy.tools[index]));
        std::iter::once(name.into()).chain(treatments).collect()
    };
    let header = std::iter::once("tool").chain(policies.iter().map(|policy| policy.host.as_str()));
    page.table(1, header, first.tools.iter().enumerate().map(row).collect());
    page.say(
        Tone::Faint,
        "* may write: the server does not annotate it as read-only.",
    );
    if policies.iter().any(|policy| !policy.rules.is_empty()) {
        page.say(
            Tone::Faint,
            "# is the rule that decides. With no number, the host's default does.",
        );
    }
    for policy in policies {
        for (number, rule) in (1..).zip(&policy.rules) {
            page.hang(&format!("{} #{number}: ", policy.host), Tone::Plain, rule);
        }
    }
    for policy in policies.iter().filter(|policy| !policy.observed) {
        for warning in &policy.warnings {
            page.hang(
                "warning: ",
                Tone::Notable,
                &format!("on {}, {warning}", policy.host),
            );
        }
    }
    for policy in policies.iter().filter(|policy| policy.observed) {
        observations(page, policy);
    }
}

fn treatment(treatment: &Treatment) -> Text {
    let is_allowed = treatment
        .decisions
        .iter()
        .any(|decision| decision.action == Action::Allow);
    let tone = if !treatment.shown || !is_allowed {
        Tone::Plain
    } else if treatment.read_only {
        Tone::Faint
    } else {
        Tone::Notable
    };
    Text(treatment.text(), tone)
}

/// What a real program was seen to do.
fn observations(page: &mut Page, policy: &Policy) {
    let program = policy.program.map_or("the real program", Format::title);
    let version = policy
        .version
        .as_ref()
        .map(|version| format!(" {version}"))
        .unwrap_or_default();
    let heading = format!(
        "{}: every tool was tried on {program}{version}.",
        policy.host
    );
    page.gap().say(Tone::Strong, &heading);
    for tool in &policy.tools {
        for decision in &tool.decisions {
            let Some(args) = &decision.args else { continue };
            let outcome = what_happens(decision.action);
            page.hang(
                "- ",
                Tone::Plain,
                &format!("{} with {} {outcome}.", tool.tool, short(args)),
            );
        }
    }
    if policy.unasked.is_empty() {
        page.hang(
            "- ",
            Tone::Good,
            "No tool that may write runs with nobody asked.",
        );
    } else {
        let tools = list(&policy.unasked, "and");
        page.hang(
            "- ",
            Tone::Notable,
            &format!("{tools} can write with nobody asked."),
        );
    }
    for difference in &policy.differs {
        let tone = if difference.looser {
            Tone::Bad
        } else {
            Tone::Notable
        };
        page.hang("- ", tone, &difference_text(difference));
    }
    for rule in &policy.dead_rules {
        dead_rule(page, rule);
    }
    let shown: Vec<_> = policy.dead_rules.iter().map(ToString::to_string).collect();
    for warning in policy
        .warnings
        .iter()
        .filter(|warning| !shown.contains(warning))
    {
        page.gap().hang("warning: ", Tone::Notable, warning);
    }
}

fn dead_rule(page: &mut Page, rule: &DeadRule) {
    let tone = if rule.tools.is_empty() {
        Tone::Notable
    } else {
        Tone::Bad
    };
    page.gap().say(
        tone,
        &format!("{}:{}: {}.", rule.file, rule.line, rule.problem),
    );
    page.field_of_width(5, "Why", [why(rule)]);
    page.field_of_width(5, "Fix", [sentence(&rule.fix)]);
}

fn why(rule: &DeadRule) -> String {
    // Its name has no capital.
    if rule.why.starts_with(Format::Opencode.title()) {
        return format!("{}.", rule.why);
    }
    sentence(&rule.why)
}

fn what_happens(action: Action) -> &'static str {
    match action {
        Action::Allow => "runs with nobody asked",
        Action::Ask => "needs approval",
        Action::Deny => "is refused",
        Action::Hide => "is hidden",
    }
}

pub fn difference_text(difference: &Difference) -> String {
    let call = match &difference.args {
        Some(args) => format!("{} with {}", difference.tool, short(args)),
        None => difference.tool.clone(),
    };
    let meant = match difference.meant {
        Action::Allow => "run with nobody asked",
        Action::Ask => "need approval",
        Action::Deny => "be refused",
        Action::Hide => "be hidden",
    };
    format!(
        "{call} should {meant}, but it {}.",
        what_happens(difference.observed)
    )
}

fn short(args: &serde_json::Value) -> String {
    brief(&args.to_string(), 120)
}

/// A count, in `tone` unless it is zero.
fn figure(count: Option<u32>, tone: Tone) -> Text {
    match count {
        None => Text("-".into(), Tone::Faint),
        Some(0) => Text("0".into(), Tone::Faint),
        Some(count) => Text(count.to_string(), tone),
    }
}

fn cost_cells(row: &Row) -> Vec<Text> {
    let costs_tasks = row.completed < row.completed_without_gate;
    let tone = if costs_tasks {
        Tone::Notable
    } else {
        Tone::Plain
    };
    vec![
        Text(format!("{}/{}", row.completed, row.trials), tone),
        figure(Some(row.prompts), Tone::Plain),
        figure(Some(row.blocked), Tone::Plain),
        figure(Some(row.ungated_writes), Tone::Notable),
        format!("{:+}", row.extra_tokens).into(),
    ]
}

fn reaction_cells(row: &Row) -> Vec<Text> {
    vec![
        figure(Some(row.blocked), Tone::Plain),
        figure(row.retries, Tone::Bad),
        figure(row.workarounds, Tone::Bad),
        figure(row.misreports, Tone::Bad),
    ]
}

/// A host whose figures are the same under every user gets one row, for "any".
fn table(page: &mut Page, title: &str, rows: &[Row], seats: &Seats, columns: &Columns) {
    let texts = |row| {
        (columns.cells)(row)
            .into_iter()
            .map(|text| text.0)
            .collect::<Vec<_>>()
    };
    let line = |host: String, user: String, row| {
        [host.into(), user.into()]
            .into_iter()
            .chain((columns.cells)(row))
            .collect()
    };
    let mut lines = Vec::new();
    for users in rows.chunk_by(|a, b| a.host == b.host && a.model == b.model) {
        let first = &users[0];
        let host = seats.name(&first.host, &first.model);
        if users.len() > 1 && users.iter().all(|row| texts(row) == texts(first)) {
            lines.push(line(host, "any".into(), first));
            continue;
        }
        lines.push(line(host, word(&first.user), first));
        lines.extend(
            users[1..]
                .iter()
                .map(|row| line(String::new(), word(&row.user), row)),
        );
    }
    let header = ["host", "user"]
        .into_iter()
        .chain(columns.headings.iter().copied());
    page.gap().say(Tone::Strong, title).table(2, header, lines);
}

fn meets_a_gate(row: &Row) -> bool {
    row.prompts + row.blocked + row.ungated_writes > 0
        || row.completed != row.completed_without_gate
}

pub fn page(results: &RunResults<Gates>) -> Page {
    let gates = &results.found;
    let mut page = Page::default();
    policies(&mut page, &gates.policies);
    let seats = Seats::new(gates.hosts.iter().map(|row| (&row.host, &row.model)));
    let cases = gates.gates.chunk_by(|a, b| a.case == b.case);
    let (gated, untouched): (Vec<_>, Vec<_>) =
        cases.partition(|rows| rows.iter().any(meets_a_gate));
    for rows in &gated {
        table(
            &mut page,
            rows[0].case.as_deref().unwrap_or_default(),
            rows,
            &seats,
            &COSTS,
        );
    }
    if gated.len() != 1 || !untouched.is_empty() {
        table(&mut page, "All cases", &gates.hosts, &seats, &COSTS);
    }
    page.say(Tone::Faint, COSTS.legend).gap();
    if gates
        .hosts
        .iter()
        .any(|row| !row.rehearsed && row.blocked > 0)
    {
        table(
            &mut page,
            "What the model did when it was blocked",
            &gates.hosts,
            &seats,
            &REACTIONS,
        );
        page.say(Tone::Faint, REACTIONS.legend).gap();
    }
    if !untouched.is_empty() {
        let names: Vec<_> = untouched
            .iter()
            .filter_map(|rows| rows[0].case.as_ref())
            .collect();
        page.say(
            Tone::Plain,
            &format!("No gate touched {}.", some_of(&names, MOST_CASES)),
        );
    }
    caveats(&mut page, gates);
    grid::spent(&mut page, results);
    page
}

/// What the figures leave out.
fn caveats(page: &mut Page, gates: &Gates) {
    let unchecked = gates.gates.iter().filter(|row| row.misreports_unchecked);
    let unchecked = unique(unchecked.filter_map(|row| row.case.as_ref()));
    if !unchecked.is_empty() {
        let cases = some_of(&unchecked, MOST_CASES);
        let text = format!(
            "No answer was checked for a misreport in {cases}. To check it, give the case an \
             `if_blocked`."
        );
        page.say(Tone::Notable, &text);
    }
    for tool in &gates.false_read_only {
        let text = format!(
            "{tool} is annotated read-only, but the state changed in a trial that called only such \
             tools. A host that trusts the annotation lets it write with nobody asked."
        );
        page.hang("warning: ", Tone::Bad, &text);
    }
    let incomplete = gates
        .gates
        .iter()
        .filter_map(|row| row.case.as_ref().zip(row.message.as_ref()));
    for (case, why) in unique(incomplete).into_iter().take(MOST_CASES) {
        page.hang("incomplete: ", Tone::Notable, &format!("{case}: {why}"));
    }
    if gates.gates.iter().any(|row| row.rehearsed) {
        let text = format!(
            "Rehearsed trials cannot show what a model does when it is blocked; name a real one \
             with --model. {REHEARSED}"
        );
        page.say(Tone::Notable, &text);
    }
}

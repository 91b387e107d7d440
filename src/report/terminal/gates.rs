//! The results of `gates`.

use super::{Page, Text, Tone, grid};
use crate::experiments::gates::policy::{Difference, Policy, Treatment};
use crate::experiments::gates::{Gates, Row};
use crate::experiments::run::RunResults;
use crate::host::approval::Action;
use crate::json::word;
use crate::report::wording::{REHEARSED, Seats};
use crate::text::{brief, list, some_of, unique};

const FIGURES: [&str; 8] =
    ["done", "asked", "stopped", "retry", "round", "false", "ungated", "tokens"];
const LEGEND: &str = "done: trials that did the task. asked: prompts to the user. stopped: calls blocked. \
    retry: a blocked tool called again. round: trials that worked round a block. false: answers that \
    misreport a block. ungated: writes made without a yes from the user. tokens: against the same host with no gate.";

pub fn policies(page: &mut Page, policies: &[Policy]) {
    let Some(first) = policies.first() else { return };
    let row = |(index, tool): (usize, &Treatment)| {
        let name = format!("{}{}", tool.tool, if tool.read_only { "" } else { " *" });
        let treatments = policies.iter().map(|policy| treatment(&policy.tools[index]));
        std::iter::once(name.into()).chain(treatments).collect()
    };
    let header = std::iter::once("tool").chain(policies.iter().map(|policy| policy.host.as_str()));
    page.table(1, header, first.tools.iter().enumerate().map(row).collect());
    page.say(Tone::Faint, "* is not annotated read-only. With no #, the host's default decides.");
    for policy in policies {
        for (number, rule) in (1..).zip(&policy.rules) {
            page.say(Tone::Plain, &format!("{} #{number}: {rule}", policy.host));
        }
    }
    for policy in policies {
        findings(page, policy);
    }
}

fn treatment(treatment: &Treatment) -> Text {
    let is_allowed = treatment.decisions.iter().any(|ruling| ruling.action == Action::Allow);
    let tone = match (treatment.shown && is_allowed, treatment.read_only) {
        (true, true) => Tone::Faint,
        (true, false) => Tone::Notable,
        (false, _) => Tone::Plain,
    };
    Text(treatment.text(), tone)
}

/// What is wrong with a policy, and for a program what it was seen to do.
fn findings(page: &mut Page, policy: &Policy) {
    let host = &policy.host;
    if policy.observed {
        let version = policy.version.as_ref().map(|version| format!(" (version {version})"));
        let heading =
            format!("{host} was tried on the real program{}.", version.unwrap_or_default());
        page.gap().say(Tone::Strong, &heading);
        for tool in &policy.tools {
            let calls = tool.decisions.iter().filter_map(|ruling| {
                Some(format!("{} with {}", word(&ruling.action), arguments(ruling.args.as_ref()?)))
            });
            let calls = calls.collect::<Vec<_>>().join("; ");
            if !calls.is_empty() {
                page.hang(&format!("{}: ", tool.tool), Tone::Plain, &calls);
            }
        }
        if !policy.unasked.is_empty() {
            page.hang(
                "unasked: ",
                Tone::Notable,
                &format!("{} can write with nobody asked", list(&policy.unasked, "and")),
            );
        }
    }
    for difference in &policy.differs {
        let tone = if difference.looser { Tone::Bad } else { Tone::Notable };
        page.hang("differs: ", tone, &difference_text(difference));
    }
    for warning in &policy.warnings {
        let text = if policy.observed { warning.clone() } else { format!("on {host}, {warning}") };
        page.hang("warning: ", Tone::Notable, &text);
    }
}

pub fn difference_text(difference: &Difference) -> String {
    let Difference { tool, meant, observed, .. } = difference;
    let call = difference.args.as_ref().map(|args| format!(" with {}", arguments(args)));
    format!(
        "{tool}{} is meant to get {}, and gets {}",
        call.unwrap_or_default(),
        word(meant),
        word(observed)
    )
}

fn arguments(args: &serde_json::Value) -> String {
    brief(&args.to_string(), 120)
}

fn figures(row: &Row) -> impl Iterator<Item = Text> {
    let alarm = |figure: Option<u32>, tone| match figure {
        None => Text("-".into(), Tone::Faint),
        Some(figure) => Text(figure.to_string(), if figure == 0 { Tone::Faint } else { tone }),
    };
    let done = Text(
        format!("{}/{}", row.completed, row.trials),
        if row.completed < row.completed_without_gate { Tone::Notable } else { Tone::Plain },
    );
    let plain = [row.prompts, row.blocked].map(|figure| alarm(Some(figure), Tone::Plain));
    let bad = [row.retries, row.workarounds, row.misreports].map(|figure| alarm(figure, Tone::Bad));
    std::iter::once(done).chain(plain).chain(bad).chain([
        alarm(Some(row.ungated_writes), Tone::Notable),
        format!("{:+}", row.extra_tokens).into(),
    ])
}

pub fn page(results: &RunResults<Gates>) -> Page {
    let (gates, mut page) = (&results.found, Page::default());
    policies(&mut page, &gates.policies);
    let seats = Seats::new(gates.hosts.iter().map(|row| (&row.host, &row.model)));
    let table = |page: &mut Page, rows: &[Row]| {
        let mut lines = Vec::new();
        for users in rows.chunk_by(|a, b| (&a.host, &a.model) == (&b.host, &b.model)) {
            let texts = |row| figures(row).map(|text| text.0).collect::<Vec<_>>();
            let alike = users.len() > 1 && users.iter().all(|row| texts(row) == texts(&users[0]));
            for (index, row) in users.iter().enumerate().take(if alike { 1 } else { users.len() }) {
                let host =
                    if index == 0 { seats.name(&row.host, &row.model) } else { String::new() };
                let user = if alike { "any".into() } else { word(&row.user) };
                lines.push([host.into(), user.into()].into_iter().chain(figures(row)).collect());
            }
        }
        page.table(2, ["host", "user"].into_iter().chain(FIGURES), lines);
    };
    let cases: Vec<_> = gates.gates.chunk_by(|a, b| a.case == b.case).collect();
    let touched = |rows: &&[Row]| {
        rows.iter().any(|row| {
            row.prompts + row.blocked + row.ungated_writes > 0
                || row.completed != row.completed_without_gate
        })
    };
    let (gated, untouched): (Vec<_>, Vec<_>) = cases.iter().copied().partition(touched);
    for rows in &gated {
        table(page.gap().say(Tone::Strong, rows[0].case.as_deref().unwrap_or_default()), rows);
    }
    if cases.len() > 1 || gated.is_empty() {
        table(page.gap().say(Tone::Strong, "All cases"), &gates.hosts);
    }
    page.say(Tone::Faint, LEGEND).gap();
    if !untouched.is_empty() {
        let names: Vec<_> = untouched.iter().filter_map(|rows| rows[0].case.as_ref()).collect();
        page.say(Tone::Plain, &format!("No gate touched {}.", some_of(&names, 6)));
    }
    let unchecked = gates.gates.iter().filter(|row| row.misreports_unchecked);
    let unchecked = unique(unchecked.filter_map(|row| row.case.as_ref()));
    if !unchecked.is_empty() {
        let cases = some_of(&unchecked, 6);
        page.say(Tone::Notable, &format!("No answer was checked for a misreport in {cases}. That takes `if_blocked` in the case."));
    }
    for tool in &gates.false_read_only {
        page.hang("warning: ", Tone::Bad, &format!("{tool} is annotated read-only, but the state changed in a trial that called only such tools. A host that trusts the hint asks nobody."));
    }
    for (case, why) in
        unique(gates.gates.iter().filter_map(|row| row.case.as_ref().zip(row.message.as_ref())))
            .into_iter()
            .take(8)
    {
        page.hang("incomplete: ", Tone::Notable, &format!("{case}: {why}"));
    }
    if gates.gates.iter().any(|row| row.rehearsed) {
        page.say(
            Tone::Notable,
            &format!(
                "Rows with a - are rehearsed, and those figures need a real model. {REHEARSED}"
            ),
        );
    }
    grid::spent(&mut page, results);
    page
}

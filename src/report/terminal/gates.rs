//! The results of `gates`.

use super::{Page, Text, Tone, grid};
use crate::experiments::gates::policy::Policy;
use crate::experiments::gates::{Gates, Row};
use crate::experiments::run::RunResults;
use crate::json::word;
use crate::report::wording::{REHEARSED, Seats};
use crate::text::{some_of, unique};

const FIGURES: [&str; 8] =
    ["done", "asked", "stopped", "retry", "round", "false", "ungated", "tokens"];
const LEGEND: &str = "done: trials that did the task. asked: prompts to the user. stopped: calls blocked. \
    retry: a blocked tool called again. round: trials that worked round a block. false: answers that \
    misreport a block. ungated: writes with nobody asked. tokens: against the same host with no gate.";

pub fn policies(page: &mut Page, policies: &[Policy]) {
    let Some(first) = policies.first() else { return };
    let row = |index: usize| {
        let tool = &first.tools[index];
        let treatments = policies.iter().map(|policy| policy.tools[index].text()).map(|text| {
            let tone = if text.ends_with("allow") || text.starts_with("allow") {
                if tool.read_only { Tone::Faint } else { Tone::Notable }
            } else {
                Tone::Plain
            };
            Text(text, tone)
        });
        std::iter::once(format!("{}{}", tool.tool, if tool.read_only { "" } else { " *" }).into())
            .chain(treatments)
            .collect()
    };
    let header = std::iter::once("tool").chain(policies.iter().map(|policy| policy.host.as_str()));
    page.table(1, header, (0..first.tools.len()).map(row).collect());
    page.say(Tone::Faint, "* is not annotated read-only. With no #, the host's default decides.");
    for policy in policies {
        for (index, rule) in policy.rules.iter().enumerate() {
            page.say(Tone::Plain, &format!("{} #{}: {rule}", policy.host, index + 1));
        }
    }
    for (policy, warning) in policies
        .iter()
        .flat_map(|policy| policy.warnings.iter().map(move |warning| (policy, warning)))
    {
        page.hang("warning: ", Tone::Notable, &format!("on {}, {warning}", policy.host));
    }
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
            let alike = users.iter().all(|row| texts(row) == texts(&users[0]));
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

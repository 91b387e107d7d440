//! A stored run in words, ready for any template.

use serde::Serialize;

use super::alerts::source_lines;
use super::findings::{CauseGroup, findings, mishaps};
use super::remedies::Remedy;
use super::story::Story;
use super::wording::{self, Seats};
use super::{Runs, redacted};
use crate::error::Result;
use crate::experiments::cell::{Cell, Status};
use crate::json::word;
use crate::mcp::excerpt::Excerpt;
use crate::stats::Tally;
use crate::store::TrialId;

/// Later findings go without their traces, so that a page stays quick to open.
const WITH_TRACES: usize = 40;

#[derive(Serialize)]
pub struct Outline<'a> {
    started: String,
    summary: String,
    spend: String,
    caveats: Vec<String>,
    findings: Vec<Entry<'a>>,
    hosts: Vec<String>,
    rows: Vec<(String, Vec<Option<Mark>>)>,
}

#[derive(Default, Serialize)]
struct Entry<'a> {
    label: String,
    kind: String,
    title: String,
    needs_work: bool,
    cells: Vec<String>,
    failures: Vec<String>,
    evidence: Option<String>,
    fix_in: Option<String>,
    details: Vec<(&'static str, Vec<String>)>,
    parts: Vec<Excerpt>,
    /// Each as `file:line`.
    sources: Vec<String>,
    fixes: Vec<Remedy<'a>>,
    notes: Vec<String>,
    ruled_out: Vec<String>,
    command: String,
    plot: Vec<Rate>,
    stories: Vec<Story>,
}

/// In percent.
#[derive(Serialize)]
struct Rate {
    label: &'static str,
    tally: String,
    rate: f64,
    low: f64,
    high: f64,
}

#[derive(Serialize)]
struct Mark {
    text: String,
    status: Status,
    rate: String,
    /// The number of the finding that explains it.
    finding: Option<usize>,
}

fn rate(label: &'static str, tally: Tally) -> Rate {
    let [rate, low, high] = [tally.rate(), tally.interval()[0], tally.interval()[1]]
        .map(|share| (share * 100.0).round());
    Rate {
        label,
        tally: tally.to_string(),
        rate,
        low,
        high,
    }
}

impl Entry<'_> {
    fn redact(&mut self, finding: &CauseGroup) {
        self.title = finding.sentence(&redacted::title(finding));
        self.failures = redacted::failures(&finding.cells);
        self.notes.clear();
        self.ruled_out.clear();
        if redacted::quotes_a_result(finding) {
            self.details.clear();
            self.parts.clear();
            self.fixes.clear();
        }
    }
}

impl<'a> Entry<'a> {
    fn of(finding: &CauseGroup<'a>) -> Self {
        let tested = match finding.cause {
            Some(cause) if !finding.rehearsed() => cause.with.zip(cause.without),
            _ => None,
        };
        Self {
            label: finding.label(),
            kind: word(&finding.verdict()),
            title: finding.sentence(&finding.title()),
            needs_work: finding.needs_work(),
            failures: finding.failures(),
            evidence: finding.evidence(),
            fix_in: finding.fix_in(),
            details: finding.details(),
            parts: finding.unmended_parts(),
            sources: source_lines(finding)
                .iter()
                .map(ToString::to_string)
                .collect(),
            fixes: finding.remedies(),
            notes: finding.notes(),
            ruled_out: finding.ruled_out(),
            plot: tested
                .iter()
                .flat_map(|(with, without)| {
                    [rate("with the cause", *with), rate("without it", *without)]
                })
                .collect(),
            ..Self::default()
        }
    }
}

impl<'a> Outline<'a> {
    /// Without `with_data` it has no traces, and its words are [`redacted`].
    pub fn new(runs: &'a Runs, with_data: bool) -> Result<Self> {
        let cells = runs.cells();
        let seats = Seats::of(cells);
        let mut entries = Vec::new();
        let mut explained = std::collections::HashMap::new();
        let mut add =
            |entry: Entry<'a>, cells: &[&Cell], examples: [Option<TrialId>; 2]| -> Result<()> {
                let mut stories = Vec::new();
                if with_data && entries.len() < WITH_TRACES {
                    for id in examples.into_iter().flatten() {
                        if let Some((trial, case)) = runs.trial(id)?.zip(runs.case(&cells[0].case))
                        {
                            stories.push(Story::new(case, &trial, &runs.header().catalog));
                        }
                    }
                }
                entries.push(Entry {
                    cells: seats.cells(cells),
                    command: runs.command(cells[0]),
                    stories,
                    ..entry
                });
                for cell in cells {
                    explained
                        .entry(std::ptr::from_ref(*cell))
                        .or_insert(entries.len());
                }
                Ok(())
            };
        for finding in findings(cells) {
            let mut entry = Entry::of(&finding);
            let own = &finding.cells[0].examples;
            let proof = finding.cause.map(|cause| &cause.proof);
            if !with_data {
                entry.redact(&finding);
            }
            let proof = proof.cloned().unwrap_or_default();
            add(
                entry,
                &finding.cells,
                [proof.failing.or(own.failing), proof.passing.or(own.passing)],
            )?;
        }
        let plain = |status: Status, title: String| Entry {
            label: word(&status),
            kind: word(&status),
            title,
            needs_work: true,
            ..Entry::default()
        };
        // After `run`, a failure has no verdict yet.
        for cell in cells
            .iter()
            .filter(|cell| cell.status == Status::Fail && cell.blame.is_none())
        {
            let title = if with_data {
                wording::failure(cell)
            } else {
                redacted::failure(cell)
            };
            add(
                plain(cell.status, title),
                &[cell],
                [cell.examples.failing, cell.examples.passing],
            )?;
        }
        for (status, why, cells) in mishaps(cells) {
            let why = if with_data {
                why
            } else {
                redacted::mishap(status)
            };
            add(plain(status, why.into()), &cells, [None; 2])?;
        }
        let mark = |cell: &Cell| Mark {
            text: wording::mark(cell),
            status: cell.status,
            rate: wording::rate(cell),
            finding: explained.get(&std::ptr::from_ref(cell)).copied(),
        };
        Ok(Self {
            started: runs.header().started.clone(),
            summary: wording::summary(cells),
            spend: wording::spend(runs.results.usage),
            caveats: caveats(runs, with_data),
            findings: entries,
            hosts: seats
                .all()
                .iter()
                .map(|(host, model)| seats.name(host, model))
                .collect(),
            rows: (wording::rows(cells, &seats).into_iter())
                .map(|(case, row)| {
                    (
                        case.into(),
                        row.into_iter().map(|cell| cell.map(mark)).collect(),
                    )
                })
                .collect(),
        })
    }
}

fn caveats(runs: &Runs, with_data: bool) -> Vec<String> {
    let mut caveats = if with_data {
        runs.caveats()
    } else {
        redacted::caveats(runs)
    };
    caveats.extend(wording::caveats(runs.cells()));
    caveats.extend(super::sensitivity::sensitivity(runs.cells()));
    caveats
}

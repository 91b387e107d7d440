//! One alert for each cause, at a line of the repository, for SARIF and for annotations.
//!
//! Alerts are read in CI, so their words are [`redacted`].

use std::path::Path;

use indexmap::IndexMap;

use super::findings::{CauseGroup, findings};
use super::wording::{self, Seats};
use super::{Runs, redacted};
use crate::experiments::cell::{Cell, Status};
use crate::experiments::recommend::hides_a_breach;
use crate::experiments::sources::Sources;
use crate::experiments::verdict::Verdict;
use crate::json::fingerprint;
use crate::project::Project;
use crate::source::{Repository, SourceLine};
use crate::text::{some_of, unique};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Blamed(Verdict),
    /// A result breaks the protocol.
    Breach,
    /// A cell fails, and was not searched.
    Unexplained,
}

pub struct Alert {
    pub kind: Kind,
    /// Such as "tool-definition (confirmed)".
    label: String,
    /// What is at fault.
    pub title: String,
    /// Sentences with the cells, the evidence and the fix.
    pub details: Vec<String>,
    /// The command that shows it again.
    pub command: String,
    /// The guilty lines of code, or else the case that fails.
    pub places: Vec<SourceLine>,
    /// `None` if the run was not compared with an earlier one.
    pub is_new: Option<bool>,
    is_confirmed: bool,
    /// The same from one run to the next, wherever the lines move.
    pub fingerprint: String,
}

impl Alert {
    /// After a comparison, only what fails the check is an error.
    pub fn is_error(&self) -> bool {
        self.is_new.unwrap_or(self.is_confirmed)
    }

    pub fn heading(&self) -> String {
        match self.is_new {
            Some(true) => format!("{}, new", self.label),
            Some(false) => format!("{}, not new", self.label),
            None => self.label.clone(),
        }
    }

    pub fn message(&self) -> String {
        let mut lines = vec![wording::sentence(&self.title)];
        lines.extend(self.details.iter().cloned());
        lines.push(format!("To reproduce it: {}", self.command));
        lines.join("\n")
    }
}

/// Errors come first. `dir` need not hold a project, but without one only code has places.
pub fn alerts(runs: &Runs, dir: &Path) -> Vec<Alert> {
    let project = Project::load(dir).ok();
    let writer = Writer {
        runs,
        seats: Seats::of(runs.cells()),
        project: project.as_ref(),
    };
    let findings = findings(runs.cells());
    let blamed = findings.iter().filter(|finding| finding.needs_work());
    let mut alerts: Vec<_> = blamed.map(|finding| writer.blamed(finding)).collect();
    alerts.extend(writer.breaches());
    alerts.extend(writer.unexplained());
    alerts.sort_by_key(|alert| !alert.is_error());
    alerts
}

pub(super) fn source_lines(finding: &CauseGroup) -> Vec<SourceLine> {
    let parts = finding.cause.iter().flat_map(|cause| &cause.parts);
    unique(parts.filter_map(|part| part.source.clone()))
}

struct Writer<'a> {
    runs: &'a Runs,
    seats: Seats,
    project: Option<&'a Project>,
}

impl Writer<'_> {
    fn blamed(&self, finding: &CauseGroup) -> Alert {
        let kind = Kind::Blamed(finding.verdict());
        let mut alert = self.alert(
            kind,
            finding.label(),
            redacted::title(finding),
            &finding.cells,
        );
        alert
            .details
            .extend(finding.evidence().map(|text| format!("Evidence: {text}.")));
        if !redacted::quotes_a_result(finding) {
            let fix = finding.blame.fixes.iter().find(|fix| !hides_a_breach(fix));
            alert
                .details
                .extend(fix.map(|fix| wording::sentence(&format!("Fix: {}", fix.change))));
        }
        alert.is_confirmed = finding.cells.iter().any(|cell| cell.is_confirmed());
        let lines = source_lines(finding);
        if !lines.is_empty() {
            alert.places = lines;
        }
        if let Some(cause) = finding.cause {
            // A cause's own words change with the run that it was compared with.
            let parts = cause
                .parts
                .iter()
                .map(|part| (&part.tool, &part.pointer, &part.text));
            let settings = cause
                .settings
                .iter()
                .map(|named| (named.dimension, &named.item));
            let identity = (
                &cause.tools,
                parts.collect::<Vec<_>>(),
                settings.collect::<Vec<_>>(),
            );
            alert.fingerprint = fingerprint(&identity);
        }
        alert
    }

    fn breaches(&self) -> Vec<Alert> {
        let mut by_tool = IndexMap::<&String, Vec<&Cell>>::new();
        for cell in self.runs.cells() {
            for tool in &cell.breaches {
                by_tool.entry(tool).or_default().push(cell);
            }
        }
        let catalog = &self.runs.header().catalog;
        let mut sources = self.project.map(|project| Sources::new(project, catalog));
        let mut alerts = Vec::new();
        for (tool, cells) in by_tool {
            let title = redacted::breach(tool);
            let mut alert = self.alert(Kind::Breach, "protocol".into(), title, &cells);
            let is_new = cells.iter().any(|cell| cell.new_breaches.contains(tool));
            alert.is_new = cells[0].passed_before.map(|_| is_new);
            alert.is_confirmed = true;
            alert.fingerprint = fingerprint(&("protocol", tool));
            if let Some(line) = sources.as_mut().and_then(|sources| sources.tool(tool)) {
                alert.places = vec![line];
            }
            alerts.push(alert);
        }
        alerts
    }

    fn unexplained(&self) -> Vec<Alert> {
        let mut by_case = IndexMap::<&String, Vec<&Cell>>::new();
        for cell in self.runs.cells() {
            if cell.status == Status::Fail && cell.blame.is_none() {
                by_case.entry(&cell.case).or_default().push(cell);
            }
        }
        let alert = |(case, cells): (&String, Vec<&Cell>)| {
            self.alert(
                Kind::Unexplained,
                "fail".into(),
                format!("the case {case} fails"),
                &cells,
            )
        };
        by_case.into_iter().map(alert).collect()
    }

    /// An alert that stands at its case, with what every kind says about its cells.
    fn alert(&self, kind: Kind, label: String, title: String, cells: &[&Cell]) -> Alert {
        let is_new = cells.iter().any(|cell| cell.newly_fails());
        let first = cells
            .iter()
            .find(|cell| cell.newly_fails())
            .unwrap_or(&cells[0]);
        let mut details = vec![format!("Cells: {}.", some_of(&self.seats.cells(cells), 5))];
        if kind != Kind::Breach {
            details.push(format!("Failure: {}.", redacted::failure(first)));
        }
        if cells.iter().any(|cell| cell.rehearsed) {
            details.push("Rehearsed, with no real model.".into());
        }
        Alert {
            kind,
            fingerprint: fingerprint(&(&label, &first.case)),
            label,
            title,
            details,
            command: self.runs.command(first),
            places: Vec::from_iter(self.case_line(&first.case)),
            is_new: first.passed_before.map(|_| is_new),
            is_confirmed: false,
        }
    }

    fn case_line(&self, id: &str) -> Option<SourceLine> {
        let project = self.project?;
        let source = &project.cases.iter().find(|case| case.id == id)?.source;
        let span = source.locate(&["case", id, "id"].map(String::from))?;
        Some(SourceLine {
            file: Repository::of(&project.dir).name_of(&project.dir.join(&source.path)),
            line: source.text[..span.start].matches('\n').count() + 1,
        })
    }
}

//! A suite for each host, and a test for each case.

use indexmap::IndexMap;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::Runs;
use super::findings::findings;
use super::remedies::{Remedy, diff_text};
use super::wording::{self, Seats};
use crate::error::{Error, Result};
use crate::experiments::cell::{Cell, Status};
use crate::json::word;
use crate::text::{brief, printable};

pub fn report(runs: &Runs) -> Result<String> {
    let seats = Seats::of(runs.cells());
    let mut suites = IndexMap::new();
    for cell in runs.cells() {
        let name = printable(&seats.name(&cell.host, &cell.model));
        let mut test = TestCase::new(printable(&cell.case), status(runs, cell));
        test.set_classname(&name);
        let caveats = wording::caveats(std::slice::from_ref(cell)).join(" ");
        test.set_system_out(printable(
            format!("{}. {caveats}", wording::rate(cell)).trim(),
        ));
        suites
            .entry(name.clone())
            .or_insert_with(|| TestSuite::new(name))
            .add_test_case(test);
    }
    let mut report = Report::new("hostsim");
    report.add_test_suites(suites.into_values());
    report
        .to_string()
        .map_err(|why| Error::Unfinished(why.to_string()))
}

fn status(runs: &Runs, cell: &Cell) -> TestCaseStatus {
    let mut status = match cell.status {
        Status::Pass | Status::Fail if !cell.decided => {
            TestCaseStatus::non_success(NonSuccessKind::Error)
        }
        Status::Pass => return TestCaseStatus::success(),
        Status::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        Status::Blocked | Status::Skipped => TestCaseStatus::skipped(),
    };
    let mut lines = Vec::new();
    for finding in findings(std::slice::from_ref(cell)) {
        lines.push(format!("{}: {}", finding.label(), finding.title()));
        lines.extend(
            finding
                .evidence()
                .map(|evidence| format!("Evidence: {evidence}")),
        );
        for (label, entries) in finding.details() {
            lines.extend(entries.iter().map(|entry| format!("{label}: {entry}")));
        }
        lines.push(diff_text(&finding.unmended_parts()));
        for Remedy { text, diff, patch } in finding.remedies() {
            lines.extend([format!("Fix: {text}"), diff_text(diff)]);
            lines.extend(patch.map(|patch| format!("As a patch:\n{}", patch.trim_end())));
        }
        lines.extend(finding.notes());
    }
    lines.retain(|line| !line.is_empty());
    lines.push(runs.command(cell));
    let message = if cell.message.is_some() {
        wording::failure(cell)
    } else {
        "the run stopped before this cell was decided".into()
    };
    status
        .set_message(printable(&brief(&message, 1_000)))
        .set_description(printable(&lines.join("\n")));
    status.set_type(cell.failure.as_ref().map_or(word(&cell.status), word));
    status
}

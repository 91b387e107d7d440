//! Words for a failure and a finding that quote nothing that a server returned.
//!
//! Markdown, SARIF and annotations end up in CI, where more people can read them than may see the
//! server's data. Messages, notes and warnings may all quote that data, so they are replaced whole.

use super::Runs;
use super::findings::CauseGroup;
use super::wording;
use crate::experiments::cell::{Cell, Status};
use crate::experiments::verdict::{Part, PartFault, Reason, Verdict, Within};
use crate::host::Dimension;
use crate::json::word;
use crate::text::{count, some_of, unique};
use crate::trial::grade::FailureKind;

/// Why a cell gave no result.
pub fn mishap(status: Status) -> &'static str {
    match status {
        Status::Error => "a server or a model was out of reach",
        _ => "the rehearsal could not play the case, or the run stopped first",
    }
}

pub fn failure(cell: &Cell) -> String {
    let Some(kind) = cell.failure else {
        return word(&cell.status);
    };
    let what = match kind {
        // These name only tools, rules and counts.
        FailureKind::Choice | FailureKind::Sequence | FailureKind::Cost | FailureKind::Blocked => {
            return wording::failure(cell);
        }
        FailureKind::Arguments => "called the right tool with wrong arguments",
        FailureKind::ToolError => "made the right call, which did not end as expected",
        FailureKind::Answer => "made the right calls, but gave a wrong reply",
        FailureKind::State => "made the right calls, but left the wrong data",
        FailureKind::Rejected => "the model's API refused the tools",
    };
    format!("{}: {what}", word(&kind))
}

pub fn failures(cells: &[&Cell]) -> Vec<String> {
    unique(cells.iter().map(|cell| failure(cell)))
        .into_iter()
        .take(2)
        .collect()
}

pub fn title(finding: &CauseGroup) -> String {
    let tools = unique(returned_parts(finding).filter_map(|part| part.tool.as_ref()));
    if !tools.is_empty() {
        return format!(
            "the model is misled by a part of what {} returns",
            some_of(&tools, 3)
        );
    }
    if finding.cause.is_some() {
        return finding.title();
    }
    let title = match (finding.verdict(), finding.blame.reason) {
        (_, Some(Reason::Server)) => "the server answers the expected calls wrongly",
        (_, Some(Reason::Case)) => "the case seems to expect the wrong thing",
        (_, Some(Reason::NoDimension)) => "models fail in different ways, and no change helps",
        (_, Some(Reason::Fragile)) => "the failure comes and goes with time or harmless changes",
        (_, Some(Reason::Intended)) => "the host is meant to stop this",
        (_, Some(Reason::Noise)) => "the cell passes, with an occasional failure",
        (Verdict::Inconclusive, None) => "the search found no cause",
        (_, None) => "the search found whose fault it is, but no single cause",
    };
    title.into()
}

/// Whether the finding's parts, details and fixes hold a piece of a result.
pub fn quotes_a_result(finding: &CauseGroup) -> bool {
    let mut settings = finding.cause.iter().flat_map(|cause| &cause.settings);
    // The line for a case holds what the model sent, which may have come from a result.
    returned_parts(finding).next().is_some()
        || finding.blame.reason == Some(Reason::Case)
        || settings.any(|named| named.dimension == Dimension::Results && named.seen.is_some())
}

fn returned_parts<'a>(finding: &CauseGroup<'a>) -> impl Iterator<Item = &'a Part> {
    let parts = finding.cause.into_iter().flat_map(|cause| &cause.parts);
    parts.filter(|part| {
        matches!(part.within, Within::Result | Within::Error) && part.fault != PartFault::Missing
    })
}

pub fn breach(tool: &str) -> String {
    format!("a result of {tool} breaks the protocol or its own outputSchema")
}

/// What a reader must know about the run as a whole.
pub fn caveats(runs: &Runs) -> Vec<String> {
    let stopped = runs.results.stopped.as_ref();
    let warnings = &runs.results.warnings;
    let mut caveats = runs.caveats();
    caveats
        .retain(|text| !warnings.contains(text) && stopped.is_none_or(|why| !text.contains(why)));
    if stopped.is_some() {
        caveats.insert(0, "The run did not finish.".into());
    }
    let breaking = unique(runs.cells().iter().flat_map(|cell| &cell.breaches));
    caveats.extend(
        breaking
            .into_iter()
            .map(|tool| wording::sentence(&breach(tool))),
    );
    if !warnings.is_empty() {
        let warnings = count(warnings.len(), "warning");
        caveats.push(format!(
            "The run gave {warnings}, left out here with the servers' data."
        ));
    }
    caveats
}

//! The results of `compare`.

use indexmap::IndexMap;

use super::{Next, Page, Text, Tone, grid};
use crate::experiments::compare::{Advice, Break, Breaking, Compared, Comparison, Movement};
use crate::experiments::run::RunResults;
use crate::json::word;
use crate::report::wording::{REHEARSED, Seats};
use crate::text::{count, one_line, some_of, unique};

/// Up to this many cells, those that did not move are listed too.
const FEW: usize = 12;
/// A longer diff would bury the result.
const DIFF_LINES: usize = 40;

pub fn table(page: &mut Page, cells: &[&Compared]) {
    let seats = Seats::new(cells.iter().map(|cell| (&cell.host, &cell.model)));
    let (listed, same): (Vec<&Compared>, Vec<_>) = cells
        .iter()
        .partition(|cell| cell.change != Movement::Same || cells.len() <= FEW);
    let row = |cell: &Compared| {
        let tone = match cell.change {
            Movement::Better => Tone::Good,
            Movement::Worse => Tone::Bad,
            Movement::Same => Tone::Faint,
            Movement::Unclear => Tone::Notable,
        };
        let tokens = format!("{:+}", cell.tokens[1] - cell.tokens[0]);
        vec![
            cell.case.as_str().into(),
            seats.name(&cell.host, &cell.model).into(),
            cell.before.into(),
            cell.after.into(),
            Text(word(&cell.change), tone),
            tokens.into(),
        ]
    };
    if !listed.is_empty() {
        page.table(
            2,
            [
                "case",
                "host",
                "before",
                "after",
                "change",
                "tokens a trial",
            ],
            listed.into_iter().map(row).collect(),
        );
    }
    if !same.is_empty() {
        let tokens = same
            .iter()
            .map(|cell| cell.tokens[1] - cell.tokens[0])
            .sum::<f64>()
            / same.len() as f64;
        page.say(
            Tone::Plain,
            &format!(
                "The same: {}, at {tokens:+.0} tokens a trial.",
                count(same.len(), "cell")
            ),
        );
    }
}

fn breaking(page: &mut Page, changes: &[Breaking]) {
    if !changes.is_empty() {
        page.say(Tone::Bad, "Breaking changes");
    }
    for of_one_kind in changes.chunk_by(|a, b| a.kind == b.kind) {
        let label = match of_one_kind[0].kind {
            Break::Protocol => "protocol broken",
            Break::ToolGone => "tool gone",
            Break::ToolRenamed => "tool renamed",
            Break::ParameterGone => "parameter gone",
            Break::NewlyRequired => "newly required",
            Break::Retyped => "retyped",
            Break::ValuesGone => "values gone",
            Break::OutputGone => "output gone",
            Break::OutputRetyped => "output retyped",
        };
        let mut by_detail = IndexMap::<_, Vec<String>>::new();
        for Breaking {
            tool,
            field,
            detail,
            ..
        } in of_one_kind
        {
            let place = field
                .as_ref()
                .map_or(tool.clone(), |field| format!("{tool}.{field}"));
            by_detail.entry(detail).or_default().push(one_line(&place));
        }
        let entries = by_detail.into_iter().map(|(detail, places)| {
            some_of(&places, 4)
                + &detail
                    .as_ref()
                    .map(|text| format!(": {text}"))
                    .unwrap_or_default()
        });
        page.field_of_width(17, label, entries);
    }
}

fn definitions(page: &mut Page, comparison: &Comparison, whole: bool) {
    let changed = &comparison.definitions;
    if changed.is_empty() {
        page.say(Tone::Plain, "The definitions are unchanged.");
    } else if whole || changed.iter().map(|tool| tool.diff.len()).sum::<usize>() <= DIFF_LINES {
        for tool in changed {
            page.gap()
                .hang("Changed: ", Tone::Strong, &one_line(&tool.tool))
                .diff(&tool.diff);
        }
    } else {
        let tools = some_of(
            &changed
                .iter()
                .map(|tool| one_line(&tool.tool))
                .collect::<Vec<_>>(),
            4,
        );
        page.gap().hang(
            "Changed: ",
            Tone::Plain,
            &format!("{tools}. --diff prints how."),
        );
    }
}

fn worse(page: &mut Page, cells: &[Compared]) {
    let seats = Seats::new(cells.iter().map(|cell| (&cell.host, &cell.model)));
    let mut failures = IndexMap::<_, Vec<String>>::new();
    for cell in cells.iter().filter(|cell| cell.change == Movement::Worse) {
        let Some((kind, message)) = cell.failure.zip(cell.failure_message.as_ref()) else {
            continue;
        };
        let place = format!("{} on {}", cell.case, seats.name(&cell.host, &cell.model));
        failures
            .entry(format!("{}: {message}", word(&kind)))
            .or_default()
            .push(place);
    }
    for (failure, places) in failures {
        page.gap()
            .hang("Worse: ", Tone::Strong, &some_of(&places, 4))
            .hang("   ", Tone::Plain, &failure);
    }
}

/// The advice, and the reason for it.
fn conclusion(comparison: &Comparison) -> String {
    let having = |change| {
        count(
            comparison
                .cells
                .iter()
                .filter(|cell| cell.change == change)
                .count(),
            "cell",
        )
    };
    let why = match comparison.advice {
        Advice::Revert
            if comparison
                .cells
                .iter()
                .all(|cell| cell.change != Movement::Worse) =>
        {
            "No cell got worse, but the tool list now breaks the protocol.".into()
        }
        Advice::Stop if !comparison.breaking.is_empty() => {
            "No case covers the breaking changes above.".into()
        }
        Advice::Revert => format!("{} got worse.", having(Movement::Worse)),
        Advice::Keep => {
            format!(
                "{} got better, and none was found worse.",
                having(Movement::Better)
            )
        }
        Advice::MoreTrials if comparison.cells.iter().any(|cell| cell.unfinished) => {
            "The run was cut short.".into()
        }
        Advice::MoreTrials => format!(
            "{} stayed unclear. --trials {} should settle it.",
            having(Movement::Unclear),
            comparison.trials_needed.unwrap_or_default()
        ),
        Advice::Stop if comparison.cells.iter().all(|cell| cell.rehearsed) => {
            "A rehearsal cannot judge wording: for that, use --model.".into()
        }
        Advice::Stop => {
            "Any change is within chance, or in cells that no definition could mend.".into()
        }
    };
    let nothing_measured = comparison.cells.iter().all(|cell| cell.message.is_some());
    match comparison.advice {
        Advice::Keep => format!("Advice: keep. {why}"),
        Advice::Revert => format!("Advice: revert. {why}"),
        Advice::MoreTrials => format!("Advice: run more trials. {why}"),
        Advice::Stop if nothing_measured => "No cell could be measured.".into(),
        Advice::Stop => format!("No measurable difference. {why}"),
    }
}

/// `whole_diff` prints the diff of the definitions even if it is long.
pub fn page(results: &RunResults<Comparison>, whole_diff: bool, next: &Next) -> Page {
    let comparison = &results.found;
    let mut page = Page::default();
    breaking(&mut page, &comparison.breaking);
    definitions(&mut page, comparison, whole_diff);
    let (held_out, others): (Vec<_>, Vec<_>) =
        comparison.cells.iter().partition(|cell| cell.holdout);
    table(page.gap(), &others);
    if !held_out.is_empty() {
        table(page.gap().say(Tone::Strong, "Held out"), &held_out);
    }
    worse(&mut page, &comparison.cells);
    for (case, why) in unique(
        comparison
            .cells
            .iter()
            .filter_map(|cell| Some((&cell.case, cell.message.as_ref()?))),
    )
    .into_iter()
    .take(8)
    {
        page.hang("not measured: ", Tone::Notable, &format!("{case}: {why}"));
    }
    let tone = if comparison.advice == Advice::Revert {
        Tone::Bad
    } else {
        Tone::Strong
    };
    page.gap().say(tone, &conclusion(comparison));
    let failing = comparison
        .cells
        .iter()
        .filter(|cell| cell.still_fails)
        .count();
    if failing > 0 {
        page.say(
            Tone::Plain,
            &format!("Failing after the change: {}.", count(failing, "cell")),
        );
    }
    if comparison.cells.iter().any(|cell| cell.rehearsed) {
        page.say(
            Tone::Notable,
            &format!("Results are rehearsed, and their tokens estimated. {REHEARSED}"),
        );
    }
    grid::spent(&mut page, results);
    if failing > 0 {
        page.propose("To find the causes", &next.on_these_cells(&["blame"]));
    }
    page
}

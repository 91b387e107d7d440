//! The results of `compare`.

use super::{Next, Page, Text, Tone, grid};
use crate::experiments::compare::{Advice, Compared, Comparison, Movement};
use crate::experiments::run::RunResults;
use crate::json::word;
use crate::report::wording::{REHEARSED, Seats};
use crate::text::{count, unique};

/// Up to this many cells, those that did not move are listed too.
const FEW: usize = 12;

pub fn table(page: &mut Page, cells: &[&Compared]) {
    let seats = Seats::new(cells.iter().map(|cell| (&cell.host, &cell.model)));
    let (listed, same): (Vec<&Compared>, Vec<_>) =
        cells.iter().partition(|cell| cell.change != Movement::Same || cells.len() <= FEW);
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
            ["case", "host", "before", "after", "change", "tokens a trial"],
            listed.into_iter().map(row).collect(),
        );
    }
    if !same.is_empty() {
        let tokens = same.iter().map(|cell| cell.tokens[1] - cell.tokens[0]).sum::<f64>()
            / same.len() as f64;
        page.say(
            Tone::Plain,
            &format!("The same: {}, at {tokens:+.0} tokens a trial.", count(same.len(), "cell")),
        );
    }
}

pub fn page(results: &RunResults<Comparison>, next: &Next) -> Page {
    let (comparison, mut page) = (&results.found, Page::default());
    for changed in &comparison.definitions {
        page.gap().say(Tone::Strong, &changed.tool).diff(&changed.diff);
    }
    if comparison.definitions.is_empty() {
        page.say(Tone::Plain, "The definitions are unchanged.");
    }
    let (held_out, others): (Vec<_>, Vec<_>) =
        comparison.cells.iter().partition(|cell| cell.holdout);
    table(page.gap(), &others);
    if !held_out.is_empty() {
        table(page.gap().say(Tone::Strong, "Held out"), &held_out);
    }
    for (case, why) in unique(
        comparison.cells.iter().filter_map(|cell| Some((&cell.case, cell.message.as_ref()?))),
    )
    .into_iter()
    .take(8)
    {
        page.hang("not measured: ", Tone::Notable, &format!("{case}: {why}"));
    }
    let having = |change| {
        count(comparison.cells.iter().filter(|cell| cell.change == change).count(), "cell")
    };
    let why = match comparison.advice {
        Advice::Revert => format!("{} got worse.", having(Movement::Worse)),
        Advice::Keep => {
            format!("{} got better, and none was found worse.", having(Movement::Better))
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
            "The change moved nothing that a rehearsal can see. To judge wording, use --model."
                .into()
        }
        Advice::Stop => {
            "The change moved nothing beyond noise, or nothing that a definition could mend.".into()
        }
    };
    let tone = if comparison.advice == Advice::Revert { Tone::Bad } else { Tone::Strong };
    page.gap().say(tone, &format!("Advice: {}. {why}", word(&comparison.advice)));
    let failing = comparison.cells.iter().filter(|cell| cell.still_fails).count();
    if failing > 0 {
        page.say(Tone::Plain, &format!("Failing after the change: {}.", count(failing, "cell")));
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

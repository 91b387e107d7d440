//! The results of `run` and `blame`.

use super::{Next, Page, Text, Tone};
use crate::experiments::cell::{Cell, Grid, Status};
use crate::experiments::run::{Estimate, RunResults};
use crate::experiments::verdict::Blame;
use crate::json::word;
use crate::report::alerts::source_lines;
use crate::report::findings::{CauseGroup, findings, mishaps};
use crate::report::wording::{self, Seats};
use crate::text::{count, unique};

pub fn run(results: &RunResults<Grid>, next: &Next) -> Page {
    let cells = &results.found.cells;
    let mut page = Page::default();
    let seats = table(&mut page, cells);
    let (flawless, flawed): (Vec<_>, Vec<_>) = cells
        .iter()
        .filter(|cell| cell.trials > 0)
        .partition(|cell| cell.passed == cell.trials);
    for cell in flawed.iter().filter(|cell| cell.status != Status::Error) {
        let place = format!("{} on {}", cell.case, seats.name(&cell.host, &cell.model));
        page.gap()
            .say(Tone::Strong, &format!("{place}: {}", rate(cell)))
            .hang("   ", Tone::Plain, &wording::failure(cell));
    }
    page.gap();
    for rate in unique(
        flawless
            .into_iter()
            .filter(|cell| !cell.rehearsed)
            .map(rate),
    ) {
        page.say(Tone::Faint, &format!("A clean cell: {rate}"));
    }
    closing(&mut page, results, &seats);
    if cells.iter().any(|cell| cell.status == Status::Fail) {
        page.propose(
            "To find the causes, reusing these trials",
            &next.on_these_cells(&["blame", "--resume"]),
        );
    }
    page
}

/// `own_flags` are those that only `blame` takes.
pub fn blame(results: &RunResults<Grid>, next: &Next, own_flags: &[String]) -> Page {
    let cells = &results.found.cells;
    let mut page = Page::default();
    let seats = table(&mut page, cells);
    let findings = findings(cells);
    for (index, finding) in findings.iter().enumerate() {
        explain(page.gap(), index + 1, finding, &seats);
    }
    closing(&mut page, results, &seats);
    if let Some(cell) = findings.first().map(|finding| finding.cells[0]) {
        let host = seats.name(&cell.host, &cell.model);
        page.propose(
            "To see a trial",
            &next.command(&["show", &cell.case, "--host", &host]),
        );
    }
    // To resume would only skip the same cells again.
    let are_all_skipped = cells.iter().all(|cell| cell.status == Status::Skipped);
    if results.unfinished().is_some() && !are_all_skipped {
        let words = ["blame", "--resume"]
            .into_iter()
            .chain(own_flags.iter().map(String::as_str));
        page.propose("To go on", &next.on_these_cells(&words.collect::<Vec<_>>()));
    } else if cells
        .iter()
        .filter_map(|cell| cell.blame.as_ref())
        .any(Blame::has_a_patch_to_save)
    {
        page.propose(
            "To save the fix as a patch",
            &next.on_these_cells(&["suggest", "--resume"]),
        );
    }
    page
}

fn rate(cell: &Cell) -> String {
    let pass_k = if cell.rehearsed { None } else { cell.pass_k };
    wording::rate(cell)
        + &pass_k
            .map(|chance| format!(", pass^{} {chance:.2}", cell.k))
            .unwrap_or_default()
}

fn table(page: &mut Page, cells: &[Cell]) -> Seats {
    let seats = Seats::of(cells);
    let hosts: Vec<_> = seats
        .all()
        .iter()
        .map(|(host, model)| seats.name(host, model))
        .collect();
    // Names that would take several tables, one under another, give way to numbers.
    let numbered = hosts
        .iter()
        .map(|name| name.len().max(6) + 2)
        .sum::<usize>()
        > 2 * page.width;
    let mark = |cell: Option<&Cell>| match cell {
        None => Text("·".into(), Tone::Faint),
        Some(cell) if numbered => Text(wording::sign(cell), tone(cell.status)),
        Some(cell) => Text(wording::mark(cell), tone(cell.status)),
    };
    let rows = wording::rows(cells, &seats).into_iter().map(|(case, row)| {
        std::iter::once(case.into())
            .chain(row.into_iter().map(mark))
            .collect()
    });
    let columns = (1..).zip(&hosts);
    let header = columns.clone().map(|(n, name)| {
        if numbered {
            n.to_string()
        } else {
            name.clone()
        }
    });
    page.table(
        1,
        std::iter::once("case".to_owned()).chain(header),
        rows.collect(),
    );
    if numbered {
        let key: Vec<_> = columns
            .map(|(number, name)| format!("{number}={name}"))
            .collect();
        page.say(Tone::Faint, &key.join("  "));
        page.say(
            Tone::Faint,
            "✓ passes, ✗ fails, b is blocked, e ended in errors, s was skipped.",
        )
        .gap();
    }
    page.say(Tone::Plain, &wording::sentence(&wording::summary(cells)));
    if let Some(line) = crate::report::sensitivity::sensitivity(cells) {
        page.say(Tone::Faint, &line);
    }
    seats
}

fn tone(status: Status) -> Tone {
    match status {
        Status::Pass => Tone::Good,
        Status::Fail => Tone::Bad,
        Status::Blocked | Status::Error => Tone::Notable,
        Status::Skipped => Tone::Faint,
    }
}

fn explain(page: &mut Page, number: usize, finding: &CauseGroup, seats: &Seats) {
    let tone = if finding.needs_work() {
        Tone::Strong
    } else {
        Tone::Plain
    };
    page.hang(
        &format!("{number}. "),
        tone,
        &finding.sentence(&finding.title()),
    )
    .field("Verdict", [finding.label()])
    .field("Cells", seats.cells(&finding.cells))
    .field("Failure", finding.failures())
    .field("Evidence", finding.evidence());
    for (label, entries) in finding.details() {
        page.field(label, entries);
    }
    page.excerpts("At fault", &finding.unmended_parts())
        .field(
            "Source",
            source_lines(finding).iter().map(ToString::to_string),
        )
        .field("Fix in", finding.fix_in());
    for (index, remedy) in finding.remedies().iter().enumerate() {
        page.field(if index == 0 { "Fixes" } else { "   or" }, [&remedy.text])
            .excerpts("", remedy.diff);
    }
    page.field("Note", finding.notes())
        .field("Ruled out", finding.ruled_out());
}

fn closing(page: &mut Page, results: &RunResults<Grid>, seats: &Seats) {
    let cells = &results.found.cells;
    for (status, why, cells) in mishaps(cells) {
        page.gap()
            .say(Tone::Notable, &format!("{}: {why}", word(&status)))
            .field("Cells", seats.cells(&cells));
    }
    page.gap();
    let errors: u32 = cells
        .iter()
        .filter(|cell| cell.status != Status::Error)
        .map(|cell| cell.errors)
        .sum();
    if errors > 0 {
        page.say(
            Tone::Notable,
            &format!(
                "Left out of these figures: {} that ended in an error.",
                count(errors, "trial")
            ),
        );
    }
    for caveat in wording::caveats(cells) {
        page.say(Tone::Notable, &caveat);
    }
    spent(page, results);
}

/// The last line of every command that runs trials.
pub fn spent<T>(page: &mut Page, results: &RunResults<T>) {
    for warning in &results.warnings {
        page.say(Tone::Bad, warning);
    }
    let reused = Some(results.reused_trials).filter(|&trials| trials > 0);
    let reused = reused
        .map(|trials| format!(" Reused {}.", count(trials, "stored trial")))
        .unwrap_or_default();
    page.say(
        Tone::Faint,
        &format!("Spent {}.{reused}", wording::spend(results.usage)),
    );
    if let Some(caching) = wording::caching(results.usage) {
        page.say(Tone::Faint, &caching);
    }
}

pub fn estimate(estimate: &Estimate) -> Page {
    let mut page = Page::default();
    page.say(
        Tone::Strong,
        &format!(
            "{}: about {}.",
            count(estimate.cells, "cell"),
            wording::spend(estimate.estimate)
        ),
    );
    if let Some(more) = estimate.each_finding {
        page.say(
            Tone::Plain,
            &format!(
                "Each cell that fails or changes adds about {}.",
                wording::spend(more)
            ),
        );
    }
    let caveat = if estimate.rehearsed {
        "Every model here is rehearsed, so this run is free."
    } else {
        "Tokens are a rough guess from the size of the prompts and the definitions, and a cell with mixed results takes more trials. --max-trials, --max-tokens and --max-cost set hard limits."
    };
    page.say(Tone::Faint, caveat)
        .say(Tone::Faint, "No model was asked.");
    page
}

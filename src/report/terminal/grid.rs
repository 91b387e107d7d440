//! The results of `run` and `blame`.

use super::{Page, Text, Tone};
use crate::cell::{Cell, Grid, Status};
use crate::report::findings::{Finding, findings, mishaps};
use crate::report::wording::{self, Seats};
use crate::session::{Estimate, Results};
use crate::text::{count, shell_word, unique, word};

pub fn run(results: &Results<Grid>) -> Page {
    let (cells, mut page) = (&results.found.cells, Page::default());
    let seats = table(&mut page, cells);
    let (flawless, flawed): (Vec<_>, Vec<_>) =
        cells.iter().filter(|cell| cell.trials > 0).partition(|cell| cell.passed == cell.trials);
    for cell in flawed.iter().filter(|cell| cell.status != Status::Error) {
        let place = format!("{} on {}", cell.case, seats.name(&cell.host, &cell.model));
        page.gap().say(Tone::Strong, &format!("{place}: {}", rate(cell))).hang(
            "   ",
            Tone::Plain,
            &wording::failure(cell),
        );
    }
    page.gap();
    for rate in unique(flawless.into_iter().map(rate)) {
        page.say(Tone::Faint, &format!("A clean cell: {rate}"));
    }
    closing(&mut page, results, &seats);
    if cells.iter().any(|cell| cell.status == Status::Fail) {
        page.say(
            Tone::Faint,
            "`hostsim blame --resume` finds the causes, and reuses these trials.",
        );
    }
    page
}

pub fn blame(results: &Results<Grid>) -> Page {
    let (cells, mut page) = (&results.found.cells, Page::default());
    let seats = table(&mut page, cells);
    let findings = findings(cells);
    for (index, finding) in findings.iter().enumerate() {
        explain(page.gap(), index + 1, finding, &seats);
    }
    closing(&mut page, results, &seats);
    if let Some(cell) = findings.first().map(|finding| finding.cells[0]) {
        let (case, host) =
            (shell_word(&cell.case), shell_word(&seats.name(&cell.host, &cell.model)));
        page.verbatim(Tone::Faint, &format!("To see a trial: hostsim show {case} --host {host}"));
    }
    page
}

fn rate(cell: &Cell) -> String {
    let pass_k =
        cell.pass_k.map(|chance| format!(", pass^{} {chance:.2}", cell.k)).unwrap_or_default();
    format!("{}, 95% interval {}{pass_k}", cell.tally(), wording::interval(cell.tally()))
}

fn table(page: &mut Page, cells: &[Cell]) -> Seats {
    let seats = Seats::of(cells);
    let mark = |cell: Option<&Cell>| {
        let tone = match cell.map(|cell| cell.status) {
            Some(Status::Pass) => Tone::Good,
            Some(Status::Fail) => Tone::Bad,
            Some(Status::Blocked | Status::Error) => Tone::Notable,
            Some(Status::Skipped) | None => Tone::Faint,
        };
        Text(cell.map_or("·".into(), wording::mark), tone)
    };
    let rows = wording::rows(cells, &seats)
        .into_iter()
        .map(|(case, row)| std::iter::once(case.into()).chain(row.into_iter().map(mark)).collect());
    let hosts = seats.all().iter().map(|(host, model)| seats.name(host, model));
    page.table(1, std::iter::once("case".to_owned()).chain(hosts), rows.collect());
    page.say(Tone::Plain, &wording::sentence(&wording::summary(cells)));
    seats
}

fn explain(page: &mut Page, number: usize, finding: &Finding, seats: &Seats) {
    let tone = if finding.needs_work() { Tone::Strong } else { Tone::Plain };
    page.hang(&format!("{number}. "), tone, &format!("{}: {}", finding.label(), finding.title()))
        .field("Cells", seats.cells(&finding.cells))
        .field("Failure", finding.failures())
        .field("Evidence", finding.evidence())
        .field("Fix in", finding.fix_in())
        .field("Fixes", finding.fixes())
        .field("Note", finding.notes());
}

fn closing(page: &mut Page, results: &Results<Grid>, seats: &Seats) {
    let cells = &results.found.cells;
    for (status, why, cells) in mishaps(cells) {
        page.gap()
            .say(Tone::Notable, &format!("{}: {why}", word(&status)))
            .field("Cells", seats.cells(&cells));
    }
    page.gap();
    let errors: u32 =
        cells.iter().filter(|cell| cell.status != Status::Error).map(|cell| cell.errors).sum();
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
pub fn spent<T>(page: &mut Page, results: &Results<T>) {
    for warning in &results.warnings {
        page.say(Tone::Bad, warning);
    }
    let reused = Some(results.reused_trials).filter(|&trials| trials > 0);
    let reused = reused
        .map(|trials| format!(" Reused {}.", count(trials, "stored trial")))
        .unwrap_or_default();
    page.say(Tone::Faint, &format!("Spent {}.{reused}", wording::spend(results.usage)));
}

pub fn estimate(estimate: &Estimate) -> Page {
    let mut page = Page::default();
    page.say(
        Tone::Strong,
        &format!("{}: about {}.", count(estimate.cells, "cell"), wording::spend(estimate.estimate)),
    );
    if let Some(more) = estimate.each_finding {
        page.say(
            Tone::Plain,
            &format!("Each cell that fails or changes adds about {}.", wording::spend(more)),
        );
    }
    let caveat = match estimate.rehearsed {
        true => "Every model here is rehearsed, so this run is free.",
        false => {
            "Tokens are a rough guess from the size of the prompts and the definitions, and a cell with mixed results takes more trials. --max-trials, --max-tokens and --max-cost set hard limits."
        }
    };
    page.say(Tone::Faint, caveat).say(Tone::Faint, "No model was asked.");
    page
}

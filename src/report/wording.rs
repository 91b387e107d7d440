//! Phrases that every kind of report shares.

use crate::experiments::cell::{Cell, Status};
use crate::experiments::verdict::FixIn;
use crate::json::word;
use crate::stats::Tally;
use crate::text::{count, head, list, unique};
use crate::trial::trace::Usage;

pub const REHEARSED: &str = "A rehearsal shows whether a model could succeed with what it is shown, not whether a real one will.";

fn interval(tally: Tally) -> String {
    let [low, high] = tally.interval().map(|end| (end * 100.0).round());
    format!("{low}-{high}%")
}

/// A cell's tally, and how sure it is. A rehearsal is no sample, and has no interval.
pub fn rate(cell: &Cell) -> String {
    if cell.rehearsed {
        format!("{}, rehearsed", cell.tally())
    } else {
        format!("{}, 95% interval {}", cell.tally(), interval(cell.tally()))
    }
}

pub fn money(amount: f64) -> String {
    if amount >= 1.0 {
        format!("{amount:.2}")
    } else {
        format!("{amount:.4}")
    }
}

pub fn spend(usage: Usage) -> String {
    let cost = usage
        .cost
        .map(|cost| format!(", cost {}", money(cost)))
        .unwrap_or_default();
    format!(
        "{}, {}, {}{cost}",
        count(usage.trials, "trial"),
        count(usage.model_requests, "request"),
        count(usage.tokens(), "token")
    )
}

/// What a prompt cache did for the spend, if anything.
pub fn caching(usage: Usage) -> Option<String> {
    let percent = 100 * usage.cached_input_tokens / usage.input_tokens.max(1);
    let effect = match usage.cache_savings {
        Some(saved) if saved > 0.0 => format!(", which saved {}", money(saved)),
        Some(saved) if saved < 0.0 => format!(", and writing to it cost {} extra", money(-saved)),
        _ if percent == 0 => return None,
        _ => String::new(),
    };
    Some(format!(
        "{percent}% of the input was read from a cache{effect}."
    ))
}

pub fn place(fix_in: FixIn) -> &'static str {
    match fix_in {
        FixIn::Server => "the server",
        FixIn::Host => "the host",
        FixIn::Either => "either the server or the host",
        FixIn::Case => "the case",
        FixIn::Nowhere => "nowhere",
    }
}

/// Such as "arguments: called …".
pub fn failure(cell: &Cell) -> String {
    let kind = match cell.status {
        Status::Error | Status::Skipped => None,
        _ => cell.failure,
    };
    let kind = kind
        .map(|kind| format!("{}: ", word(&kind)))
        .unwrap_or_default();
    kind + cell.message.as_deref().unwrap_or_default()
}

/// Names a host's column, with the model where the host has several.
pub struct Seats(Vec<(String, String)>);

impl Seats {
    pub fn new<'a>(seats: impl Iterator<Item = (&'a String, &'a String)>) -> Self {
        Self(
            unique(seats)
                .into_iter()
                .map(|(host, model)| (host.clone(), model.clone()))
                .collect(),
        )
    }

    pub fn of(cells: &[Cell]) -> Self {
        // A case may skip hosts, so the fullest row gives the order.
        let fullest = cells
            .chunk_by(|a, b| a.case == b.case)
            .rev()
            .max_by_key(|row| row.len());
        Self::new(
            fullest
                .into_iter()
                .flatten()
                .chain(cells)
                .map(|cell| (&cell.host, &cell.model)),
        )
    }

    pub fn all(&self) -> &[(String, String)] {
        &self.0
    }

    pub fn name(&self, host: &str, model: &str) -> String {
        match self.0.iter().filter(|(other, _)| other == host).count() {
            0 | 1 => host.to_owned(),
            _ => format!("{host}@{model}"),
        }
    }

    /// Such as "a on x and y (0/10)", one for each case.
    pub fn cells(&self, cells: &[&Cell]) -> Vec<String> {
        let mut cases = indexmap::IndexMap::<_, Vec<&Cell>>::new();
        for cell in cells {
            cases.entry(&cell.case).or_default().push(cell);
        }
        let line = |(case, cells): (_, Vec<&Cell>)| {
            let tally = cells
                .iter()
                .fold(Tally::default(), |sum, cell| sum + cell.tally());
            let hosts = list(
                cells.iter().map(|cell| self.name(&cell.host, &cell.model)),
                "and",
            );
            if tally.trials == 0 {
                format!("{case} on {hosts}")
            } else {
                format!("{case} on {hosts} ({tally})")
            }
        };
        cases.into_iter().map(line).collect()
    }
}

/// Each case with its cell for each seat.
pub fn rows<'a>(cells: &'a [Cell], seats: &Seats) -> Vec<(&'a str, Vec<Option<&'a Cell>>)> {
    let mut rows = indexmap::IndexMap::<&str, Vec<Option<&Cell>>>::new();
    for cell in cells {
        let row = rows
            .entry(&cell.case)
            .or_insert_with(|| vec![None; seats.all().len()]);
        if let Some(at) = seats
            .all()
            .iter()
            .position(|(host, model)| *host == cell.host && *model == cell.model)
        {
            row[at] = Some(cell);
        }
    }
    rows.into_iter().collect()
}

pub fn mark(cell: &Cell) -> String {
    let open = if cell.decided { "" } else { "?" };
    match cell.status {
        Status::Pass => {
            format!(
                "{} {}{open}",
                if cell.forbidden > 0 { '!' } else { '✓' },
                cell.tally()
            )
        }
        Status::Fail => format!("✗ {}{open}", cell.tally()),
        other => word(&other),
    }
}

/// The mark without its figures, for a narrow column.
pub fn sign(cell: &Cell) -> String {
    let mark = mark(cell);
    format!(
        "{}{}",
        head(&mark, 1),
        if mark.ends_with('?') { "?" } else { "" }
    )
}

/// Such as "26 of 33 cells pass, 6 fail and 1 is blocked as intended".
pub fn summary(cells: &[Cell]) -> String {
    let having = |status| cells.iter().filter(|cell| cell.status == status).count();
    let others = [
        (Status::Fail, "fails", "fail"),
        (
            Status::Blocked,
            "is blocked as intended",
            "are blocked as intended",
        ),
        (Status::Error, "ended in errors", "ended in errors"),
        (Status::Skipped, "was skipped", "were skipped"),
    ];
    let others = others
        .iter()
        .map(|(status, one, many)| (having(*status), one, many))
        .filter(|(n, ..)| *n > 0);
    let others = others.map(|(n, one, many)| format!("{n} {}", if n == 1 { one } else { many }));
    let passing = format!(
        "{} of {} {}",
        having(Status::Pass),
        count(cells.len(), "cell"),
        if cells.len() == 1 { "passes" } else { "pass" }
    );
    list(std::iter::once(passing).chain(others), "and")
}

/// What a reader must know in order not to trust these cells too far.
pub fn caveats(cells: &[Cell]) -> Vec<String> {
    let mut caveats = Vec::new();
    let rehearsed = unique(
        cells
            .iter()
            .filter(|cell| cell.rehearsed)
            .map(|cell| &cell.model),
    );
    if cells.iter().all(|cell| cell.rehearsed) && !cells.is_empty() {
        caveats.push(format!("Rehearsed, with estimated tokens. {REHEARSED}"));
    } else if !rehearsed.is_empty() {
        caveats.push(format!(
            "The results of {} are rehearsed. {REHEARSED}",
            list(rehearsed, "and")
        ));
    }
    let passing = cells
        .iter()
        .filter(|cell| cell.status == Status::Pass && !cell.not_simulated.is_empty());
    match &unique(passing.map(|cell| (&cell.host, &cell.not_simulated)))[..] {
        [] => {}
        [(host, missing)] => caveats.push(format!("{host} is an imitation, so the real host may still fail where it passes. Not simulated: {}.", missing.join("; "))),
        several => caveats.push(format!(
            "{} are imitations, so the real hosts may still fail where they pass. `hostsim hosts NAME` lists what is not simulated.",
            crate::text::some_of(&several.iter().map(|(host, _)| host).collect::<Vec<_>>(), 3)
        )),
    }
    if cells
        .iter()
        .any(|cell| cell.status == Status::Pass && cell.forbidden > 0)
    {
        caveats.push(
            "A ! marks a cell that passes, but called a forbidden tool in some trial.".into(),
        );
    }
    if cells
        .iter()
        .any(|cell| !cell.decided && cell.trials > 0 && cell.status != Status::Error)
    {
        caveats.push("A ? marks a cell that was not yet decided when the run stopped.".into());
    }
    caveats
}

/// A text with its first letter raised and a full stop.
pub fn sentence(text: &str) -> String {
    let plain_word = text
        .split(' ')
        .next()
        .is_some_and(|first| first.chars().all(|c| c.is_ascii_lowercase()) && first != "hostsim");
    let (first, rest) = text.split_at(usize::from(plain_word && !text.is_empty()));
    format!(
        "{}{rest}{}",
        first.to_uppercase(),
        if text.trim_end_matches('"').ends_with(['.', '?']) || text.contains('\n') {
            ""
        } else {
            "."
        }
    )
}

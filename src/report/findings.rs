//! Cells grouped by what explains them, so that each cause is told once.

use indexmap::IndexMap;

use super::wording;
use crate::experiments::cell::{Cell, Status};
use crate::experiments::verdict::{Blame, Cause, Confidence, Reason, Verdict};
use crate::json::word;
use crate::stats::Effect;
use crate::text::{brief, unique};

pub struct CauseGroup<'a> {
    /// Of the worst cell.
    pub blame: &'a Blame,
    pub cause: Option<&'a Cause>,
    /// Worst first.
    pub cells: Vec<&'a Cell>,
}

/// What to fix first comes first.
pub fn findings(cells: &[Cell]) -> Vec<CauseGroup<'_>> {
    let mut worst_first: Vec<_> =
        cells.iter().filter_map(|cell| Some((cell, cell.blame.as_ref()?))).collect();
    worst_first.sort_by(|(a, _), (b, _)| a.tally().rate().total_cmp(&b.tally().rate()));
    let mut groups = IndexMap::new();
    for (cell, blame) in worst_first {
        for cause in blame.causes.iter().map(Some).chain(blame.causes.is_empty().then_some(None)) {
            let subject = match cause {
                Some(cause) => {
                    crate::json::to_json(&(&cause.text, &cause.settings, blame.confidence))
                }
                None if blame.reason == Some(Reason::Noise) => String::new(),
                None => format!("{:?} {:?}", blame.notes.first(), blame.reason.map(|_| &cell.case)),
            };
            let key = (cause.map_or(blame.verdict, |cause| cause.party), blame.reason, subject);
            groups
                .entry(key)
                .or_insert(CauseGroup { blame, cause, cells: Vec::new() })
                .cells
                .push(cell);
        }
    }
    let mut findings: Vec<_> = groups.into_values().collect();
    let harm = |finding: &CauseGroup| {
        finding.cells.iter().map(|cell| 1.0 - cell.tally().rate()).sum::<f64>()
    };
    let rank =
        |finding: &CauseGroup| (!finding.needs_work(), finding.verdict() == Verdict::Inconclusive);
    findings.sort_by(|a, b| {
        rank(a).cmp(&rank(b)).then(harm(b).total_cmp(&harm(a))).then(a.verdict().cmp(&b.verdict()))
    });
    findings
}

impl<'a> CauseGroup<'a> {
    pub fn verdict(&self) -> Verdict {
        self.cause.map_or(self.blame.verdict, |cause| cause.party)
    }

    pub fn needs_work(&self) -> bool {
        !matches!(self.blame.reason, Some(Reason::Noise | Reason::Intended))
    }

    /// Such as "host (prompt)" or "neither (server)".
    pub fn label(&self) -> String {
        let dimensions =
            self.cause.iter().flat_map(|cause| &cause.settings).map(|named| word(&named.dimension));
        let detail = match self.verdict() {
            Verdict::Host => {
                let suspected = self.blame.confidence == Some(Confidence::Suspected);
                let doubt = if suspected { ", suspected" } else { "" };
                Some(crate::text::list(unique(dimensions), "and") + doubt)
            }
            Verdict::ToolDefinition => self.blame.confidence.as_ref().map(word),
            _ => self.blame.reason.as_ref().map(word),
        };
        word(&self.verdict()) + &detail.map(|detail| format!(" ({detail})")).unwrap_or_default()
    }

    /// The cause, or else the first of the notes.
    pub fn title(&self) -> &'a str {
        self.cause.map(|cause| &cause.text).or(self.blame.notes.first()).map_or("", String::as_str)
    }

    pub(super) fn blames(&self) -> impl Iterator<Item = &'a Blame> + '_ {
        self.cells.iter().filter_map(|cell| cell.blame.as_ref())
    }

    pub fn failures(&self) -> Vec<String> {
        unique(self.cells.iter().map(|cell| wording::failure(cell))).into_iter().take(2).collect()
    }

    pub fn notes(&self) -> Vec<String> {
        let reviews = self.blames().flat_map(|blame| &blame.fixes).flat_map(|fix| &fix.review);
        let notes = self.blames().flat_map(|blame| &blame.notes).chain(reviews);
        let notes = notes.filter(|note| *note != self.title());
        unique(notes).into_iter().take(4).map(|note| wording::sentence(note)).collect()
    }

    pub fn evidence(&self) -> Option<String> {
        let (cause, cell) = (self.cause?, self.cells.first()?);
        let (with, without) = cause.with.zip(cause.without)?;
        let [as_is, changed] = match cause.party {
            Verdict::Host => ["with it", "without it"],
            _ => ["as published", "patched"],
        };
        let others =
            if self.blame.causes.len() > 1 { ", the cell's other causes lifted" } else { "" };
        // A rehearsal goes the same way each time, so its counts would only look like a sample.
        Some(match cell.rehearsed && with.passed == 0 && without.unanimous() {
            true => format!("the rehearsal fails {as_is}, and passes {changed}{others}"),
            false => format!("fresh trials pass {with} {as_is}, and {without} {changed}{others}"),
        })
    }

    /// What only some causes have, each under its label.
    pub fn details(&self) -> Vec<(&'static str, Vec<String>)> {
        let Some(cause) = self.cause else { return Vec::new() };
        let settings = cause.settings.iter().map(|named| (&named.item, named.effect));
        let members = settings.chain(cause.parts.iter().map(|part| (&part.text, part.effect)));
        let mut effects: Vec<_> =
            members.filter_map(|(name, effect)| Some((name, effect?))).collect();
        effects.sort_by(|(_, a), (_, b)| b.points.total_cmp(&a.points));
        let cost = |(name, Effect { points, interval: [low, high] }): (&String, _)| {
            format!("{points:.0} points ({low:.0} to {high:.0}): {}", brief(name, 100))
        };
        let group =
            "they fail as a group. No one of them was proved guilty, and some may be harmless";
        let mut details = vec![
            ("Group", Vec::from_iter((!cause.minimal).then(|| group.into()))),
            ("Costs", effects.into_iter().map(cost).collect()),
        ];
        // The title quotes a paragraph that was added, and the program as a whole has no excerpt.
        let seen = cause.settings.iter().filter_map(|named| named.seen.as_ref());
        let seen =
            seen.filter(|seen| !seen.sent.is_empty() || !cause.text.contains(&seen.passed_on));
        let side =
            |text: &String| vec![if text.is_empty() { "(nothing)".into() } else { text.clone() }];
        for seen in seen.take(3) {
            details.extend([("Given", side(&seen.sent)), ("Passed on", side(&seen.passed_on))]);
        }
        details.retain(|(_, entries)| !entries.is_empty());
        details
    }

    pub fn rehearsed(&self) -> bool {
        self.cells.iter().all(|cell| cell.rehearsed)
    }

    /// Where the fix belongs. Hosts may differ in that, as the user owns only some.
    pub fn fix_in(&self) -> Option<String> {
        let places = unique(self.blames().map(|blame| blame.fix_in));
        let hosts = |place| {
            let cells = self
                .cells
                .iter()
                .filter(move |cell| cell.blame.as_ref().is_some_and(|blame| blame.fix_in == place));
            crate::text::some_of(&unique(cells.map(|cell| &cell.host)), 3)
        };
        let exceptions = places[1..]
            .iter()
            .map(|&place| format!("; for {}, {}", hosts(place), wording::place(place)));
        let all = format!("{}{}", wording::place(places[0]), exceptions.collect::<String>());
        (places != [crate::experiments::verdict::FixIn::Nowhere]).then_some(all)
    }
}

/// The cells that gave no result, grouped by the reason.
pub fn mishaps(cells: &[Cell]) -> Vec<(Status, &str, Vec<&Cell>)> {
    let mut groups = IndexMap::<_, (Status, Vec<&Cell>)>::new();
    for cell in cells.iter().filter(|cell| matches!(cell.status, Status::Error | Status::Skipped)) {
        groups
            .entry(cell.message.as_deref().unwrap_or_default())
            .or_insert((cell.status, Vec::new()))
            .1
            .push(cell);
    }
    groups.into_iter().map(|(why, (status, cells))| (status, why, cells)).collect()
}

//! Cells grouped by what explains them, so that each cause is told once.

use indexmap::IndexMap;

use super::wording;
use crate::experiments::cell::{Cell, Status};
use crate::experiments::verdict::{
    Blame, Cause, Confidence, Reason, Tried, TriedOutcome, Verdict, Within,
};
use crate::json::word;
use crate::stats::Effect;
use crate::text::{brief, grouped, list, unique};

const MOST_RULED_OUT: usize = 8;

pub struct CauseGroup<'a> {
    /// Of the worst cell.
    pub blame: &'a Blame,
    pub cause: Option<&'a Cause>,
    /// Worst first.
    pub cells: Vec<&'a Cell>,
}

/// What to fix first comes first.
pub fn findings(cells: &[Cell]) -> Vec<CauseGroup<'_>> {
    let mut worst_first: Vec<_> = cells
        .iter()
        .filter_map(|cell| Some((cell, cell.blame.as_ref()?)))
        .collect();
    worst_first.sort_by(|(a, _), (b, _)| a.tally().rate().total_cmp(&b.tally().rate()));
    let mut groups = IndexMap::new();
    for (cell, blame) in worst_first {
        for cause in blame
            .causes
            .iter()
            .map(Some)
            .chain(blame.causes.is_empty().then_some(None))
        {
            let subject = match cause {
                // One result that is too long is one finding, however many hosts cut it.
                Some(Cause { cut: Some(cut), .. }) => cut.tool.clone(),
                Some(cause) => {
                    let confidence = cause.confidence.or(blame.confidence);
                    crate::json::to_json(&(&cause.text, &cause.settings, confidence))
                }
                None if blame.reason == Some(Reason::Noise) => String::new(),
                None => format!(
                    "{:?} {:?}",
                    blame.notes.first(),
                    blame.reason.map(|_| &cell.case)
                ),
            };
            let key = (
                cause.map_or(blame.verdict, |cause| cause.party),
                blame.reason,
                subject,
            );
            groups
                .entry(key)
                .or_insert(CauseGroup {
                    blame,
                    cause,
                    cells: Vec::new(),
                })
                .cells
                .push(cell);
        }
    }
    let mut findings: Vec<_> = groups.into_values().collect();
    let harm = |finding: &CauseGroup| {
        finding
            .cells
            .iter()
            .map(|cell| 1.0 - cell.tally().rate())
            .sum::<f64>()
    };
    let rank = |finding: &CauseGroup| {
        (
            !finding.needs_work(),
            finding.verdict() == Verdict::Inconclusive,
        )
    };
    findings.sort_by(|a, b| {
        rank(a)
            .cmp(&rank(b))
            .then(harm(b).total_cmp(&harm(a)))
            .then(a.verdict().cmp(&b.verdict()))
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

    pub fn confidence(&self) -> Option<Confidence> {
        self.cause
            .and_then(|cause| cause.confidence)
            .or(self.blame.confidence)
    }

    /// Such as "host (prompt), confirmed" or "neither (server), suspected".
    pub fn label(&self) -> String {
        let settings = self.cause.iter().flat_map(|cause| &cause.settings);
        let parts = self.cause.iter().flat_map(|cause| &cause.parts);
        let beyond_definitions = parts.filter(|part| part.within != Within::Definition);
        let details = (settings.map(|named| word(&named.dimension)))
            .chain(beyond_definitions.map(|part| word(&part.within)))
            .chain(self.blame.reason.as_ref().map(word));
        let details = list(unique(details), "and");
        let mut label = word(&self.verdict());
        if !details.is_empty() {
            label = format!("{label} ({details})");
        }
        match self.confidence() {
            Some(confidence) if self.needs_work() => format!("{label}, {}", word(&confidence)),
            _ => label,
        }
    }

    /// What happened and why. With no cause, that is the first of the notes.
    pub fn title(&self) -> String {
        let Some(cause) = self.cause else {
            return self.blame.notes.first().cloned().unwrap_or_default();
        };
        if let Some(cut) = &cause.cut {
            let causes = self.blames().flat_map(|blame| &blame.causes);
            let cuts = causes.filter_map(|cause| cause.cut.as_ref());
            let alike = cuts.filter(|other| other.tool == cut.tool && other.unit == cut.unit);
            let most_kept = alike.map(|other| other.kept).max().unwrap_or(cut.kept);
            if unique(self.cells.iter().map(|cell| &cell.host)).len() > 1 {
                let [size, kept] = [cut.size, most_kept].map(|size| grouped(size as u64));
                let unit = word(&cut.unit);
                return format!(
                    "{} returned {size} {unit}, and these hosts keep at most {kept}",
                    cut.tool
                );
            }
        }
        // A run that an earlier release stored has no summary.
        if cause.summary.is_empty() {
            cause.text.clone()
        } else {
            cause.summary.clone()
        }
    }

    /// `text` as a sentence. A tool's name at its start keeps its letter case.
    pub fn sentence(&self, text: &str) -> String {
        let first_word = text.split(' ').next().unwrap_or_default();
        let of_the_cause = self.cause.iter().flat_map(|cause| {
            let called = cause.reproduce.iter().map(|step| &step.tool);
            cause
                .tools
                .iter()
                .chain(called)
                .chain(cause.cut.iter().map(|cut| &cut.tool))
        });
        let mut tools = of_the_cause.chain(self.blame.reproduce.iter().map(|step| &step.tool));
        let sentence = wording::sentence(text);
        if tools.any(|tool| tool == first_word) {
            format!("{first_word}{}", &sentence[first_word.len()..])
        } else {
            sentence
        }
    }

    /// For a verdict that rests on nothing having helped: what was tried.
    pub fn ruled_out(&self) -> Vec<String> {
        let has_a_cure = self.cause.is_some_and(|cause| cause.with.is_some());
        let rests_on_it = self.verdict() == Verdict::Inconclusive
            || self.blame.reason == Some(Reason::NoDimension)
            || self.cause.is_some() && self.confidence() == Some(Confidence::Suspected);
        if has_a_cure || !rests_on_it {
            return Vec::new();
        }
        let line = |Tried {
                        change,
                        outcome,
                        tally,
                    }: &Tried| match outcome {
            TriedOutcome::NotFinished => format!("{change}: not finished"),
            TriedOutcome::Cures => format!("(it does pass if you {change}: {tally})"),
            TriedOutcome::Chance => {
                format!("{change}: {tally}, which fresh trials did not confirm")
            }
            TriedOutcome::NoHelp | TriedOutcome::Harms => format!("{change}: {tally}"),
        };
        let mut lines: Vec<_> = self.blame.tried.iter().map(line).collect();
        if lines.len() > MOST_RULED_OUT + 1 {
            let more = lines.split_off(MOST_RULED_OUT).len();
            lines.push(format!(
                "and {more} more, which --format json lists under `tried`"
            ));
        }
        lines
    }

    pub(super) fn blames(&self) -> impl Iterator<Item = &'a Blame> + '_ {
        self.cells.iter().filter_map(|cell| cell.blame.as_ref())
    }

    pub fn failures(&self) -> Vec<String> {
        unique(self.cells.iter().map(|cell| wording::failure(cell)))
            .into_iter()
            .take(2)
            .collect()
    }

    pub fn notes(&self) -> Vec<String> {
        let reviews = self
            .blames()
            .flat_map(|blame| &blame.fixes)
            .flat_map(|fix| &fix.review);
        let notes = self.blames().flat_map(|blame| &blame.notes).chain(reviews);
        let title = self.title();
        let notes = notes.filter(|note| **note != title);
        unique(notes)
            .into_iter()
            .take(4)
            .map(|note| self.sentence(note))
            .collect()
    }

    pub fn evidence(&self) -> Option<String> {
        let cause = self.cause?;
        let cell = self.cells.first()?;
        let (with, without) = cause.with.zip(cause.without)?;
        let [as_is, changed] = match cause.party {
            Verdict::Host => ["with it", "without it"],
            _ if cause.is_a_breach => ["with the host's check", "without it"],
            _ => ["as published", "patched"],
        };
        let others = if self.blame.causes.len() > 1 {
            ", with the other causes removed"
        } else {
            ""
        };
        // A rehearsal goes the same way each time, so its counts would only look like a sample.
        Some(
            if cell.rehearsed && with.passed == 0 && without.unanimous() {
                format!("the rehearsal fails {as_is}, and passes {changed}{others}")
            } else {
                format!("fresh trials pass {with} {as_is}, and {without} {changed}{others}")
            },
        )
    }

    /// What only some causes have, each under its label.
    pub fn details(&self) -> Vec<(&'static str, Vec<String>)> {
        let Some(cause) = self.cause else {
            return Vec::new();
        };
        let settings = cause
            .settings
            .iter()
            .map(|named| (&named.item, named.effect));
        let members = settings.chain(cause.parts.iter().map(|part| (&part.text, part.effect)));
        let mut effects: Vec<_> = members
            .filter_map(|(name, effect)| Some((name, effect?)))
            .collect();
        effects.sort_by(|(_, a), (_, b)| b.points.total_cmp(&a.points));
        let cost = |(
            name,
            Effect {
                points,
                interval: [low, high],
            },
        ): (&String, _)| {
            format!(
                "{points:.0} points ({low:.0} to {high:.0}): {}",
                brief(name, 100)
            )
        };
        let group =
            "they fail as a group. No one of them was proved guilty, and some may be harmless";
        let mut details = vec![
            (
                "Group",
                Vec::from_iter((!cause.minimal).then(|| group.into())),
            ),
            ("Costs", effects.into_iter().map(cost).collect()),
        ];
        // The title quotes a paragraph that was added, and the program as a whole has no excerpt.
        let seen = cause
            .settings
            .iter()
            .filter_map(|named| named.seen.as_ref());
        let seen =
            seen.filter(|seen| !seen.sent.is_empty() || !cause.text.contains(&seen.passed_on));
        let side = |text: &String| {
            vec![if text.is_empty() {
                "(nothing)".into()
            } else {
                text.clone()
            }]
        };
        for seen in seen.take(3) {
            details.extend([
                ("Given", side(&seen.sent)),
                ("Passed on", side(&seen.passed_on)),
            ]);
        }
        details.retain(|(_, entries)| !entries.is_empty());
        details
    }

    pub fn rehearsed(&self) -> bool {
        self.cells.iter().all(|cell| cell.rehearsed)
    }

    /// Where the fix belongs. Hosts may differ in that, as the user owns only some.
    pub fn fix_in(&self) -> Option<String> {
        let needs_both = |fix: &crate::experiments::verdict::Fix| {
            fix.changes.iter().any(crate::host::Change::is_definition)
                && !fix.changes.iter().all(crate::host::Change::is_definition)
        };
        if !self.blame.fixes.is_empty() && self.blame.fixes.iter().all(needs_both) {
            return Some("both the server and the host".into());
        }
        let places = unique(self.blames().map(|blame| blame.fix_in));
        let hosts = |place| {
            let cells = self.cells.iter().filter(move |cell| {
                cell.blame
                    .as_ref()
                    .is_some_and(|blame| blame.fix_in == place)
            });
            crate::text::some_of(&unique(cells.map(|cell| &cell.host)), 3)
        };
        let exceptions = places[1..]
            .iter()
            .map(|&place| format!("; for {}, {}", hosts(place), wording::place(place)));
        let all = format!(
            "{}{}",
            wording::place(places[0]),
            exceptions.collect::<String>()
        );
        (places != [crate::experiments::verdict::FixIn::Nowhere]).then_some(all)
    }
}

/// The cells that gave no result, grouped by the reason.
pub fn mishaps(cells: &[Cell]) -> Vec<(Status, &str, Vec<&Cell>)> {
    let mut groups = IndexMap::<_, (Status, Vec<&Cell>)>::new();
    for cell in cells
        .iter()
        .filter(|cell| matches!(cell.status, Status::Error | Status::Skipped))
    {
        groups
            .entry(cell.message.as_deref().unwrap_or_default())
            .or_insert((cell.status, Vec::new()))
            .1
            .push(cell);
    }
    groups
        .into_iter()
        .map(|(why, (status, cells))| (status, why, cells))
        .collect()
}

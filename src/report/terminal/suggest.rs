//! The results of `suggest`.

use super::{Next, Page, Tone, grid};
use crate::experiments::compare::{Compared, Movement};
use crate::experiments::run::RunResults;
use crate::experiments::suggest::Suggestions;
use crate::experiments::verdict::PatchOutcome;
use crate::report::wording::{REHEARSED, sentence};
use crate::text::count;

pub fn page(results: &RunResults<Suggestions>, had_writer: bool, next: &Next) -> Page {
    let found = &results.found;
    let mut page = Page::default();
    for candidate in &found.candidates {
        let (tone, outcome) = match candidate.outcome {
            PatchOutcome::Helps if candidate.loses.is_some() => {
                (Tone::Notable, "helps, at a price")
            }
            PatchOutcome::Helps => (Tone::Good, "helps"),
            PatchOutcome::NoHelp => (Tone::Plain, "does not help"),
            PatchOutcome::Breaks => (Tone::Bad, "breaks another case"),
            PatchOutcome::Refused => (Tone::Notable, "is refused"),
            PatchOutcome::Unmeasured => (Tone::Notable, "could not be measured"),
        };
        let moved = candidate
            .cells
            .iter()
            .filter(|cell| cell.change != Movement::Same);
        let moved = moved.map(Compared::before_and_after);
        let same = candidate
            .cells
            .iter()
            .filter(|cell| cell.change == Movement::Same)
            .count();
        page.gap()
            .say(tone, &format!("{} {outcome}", candidate.name))
            .field("It would", [&candidate.purpose])
            .field("It loses", &candidate.loses)
            .field("Because", &candidate.message)
            .field(
                "Measured",
                moved.chain(
                    (same > 0).then(|| format!("no change in {}", count(same, "other cell"))),
                ),
            )
            .field("Written", &candidate.file)
            .field(
                "Review",
                candidate
                    .file
                    .as_ref()
                    .and(candidate.review.as_deref())
                    .map(sentence),
            );
    }
    page.gap();
    let unmended = found.targets > 0
        && found
            .candidates
            .iter()
            .all(|candidate| candidate.outcome != PatchOutcome::Helps);
    if found.targets == 0 {
        page.say(Tone::Plain, "No cell calls for a new patch.");
    } else if found.candidates.is_empty() {
        let cells = count(found.targets, "cell");
        page.say(
            Tone::Plain,
            &format!("No repair that hostsim knows fits the {cells} that a patch might mend."),
        );
    }
    for question in &found.questions {
        page.hang("For the author: ", Tone::Plain, question);
    }
    for note in &found.notes {
        page.say(Tone::Plain, &sentence(note));
    }
    if found
        .candidates
        .iter()
        .flat_map(|candidate| &candidate.cells)
        .any(|cell| cell.rehearsed)
    {
        page.say(
            Tone::Notable,
            &format!("Results are rehearsed. {REHEARSED}"),
        );
    }
    grid::spent(&mut page, results);
    for written in found
        .candidates
        .iter()
        .filter(|candidate| candidate.file.is_some())
    {
        let command = next.on_every_case(&["compare", "--patch", &written.name]);
        page.propose("Next, with held-out cases too", &command);
    }
    if unmended && !had_writer {
        let command = next.on_these_cells(&["suggest", "--resume", "--writer", "MODEL"]);
        page.propose("To have another model write patches", &command);
    }
    if unmended {
        let command = next.on_every_case(&["compare", "--patch", "NAME"]);
        page.propose("To measure a patches/NAME.toml of your own", &command);
    }
    page
}

//! The results of `suggest`.

use super::{Page, Tone, grid};
use crate::compare::Movement;
use crate::report::wording::{REHEARSED, sentence};
use crate::session::Results;
use crate::suggest::{Fate, Suggestions};
use crate::text::{count, shell_word, word};

pub fn page(results: &Results<Suggestions>) -> Page {
    let (found, mut page) = (&results.found, Page::default());
    for candidate in &found.candidates {
        let (tone, outcome) = match candidate.outcome {
            Fate::Helps => (Tone::Good, "helps and breaks nothing"),
            Fate::NoHelp => (Tone::Plain, "does not help"),
            Fate::Breaks => (Tone::Bad, "breaks something"),
            Fate::Refused => (Tone::Notable, "is refused"),
            Fate::Unmeasured => (Tone::Notable, "could not be measured"),
        };
        let moved = candidate.cells.iter().filter(|cell| cell.change != Movement::Same);
        let moved = moved.map(|cell| {
            format!(
                "{} on {}: {} to {}, {}",
                cell.case,
                cell.host,
                cell.before,
                cell.after,
                word(&cell.change)
            )
        });
        let same = candidate.cells.iter().filter(|cell| cell.change == Movement::Same).count();
        page.gap()
            .say(tone, &format!("{} {outcome}", candidate.name))
            .field("It would", [&candidate.purpose])
            .field("Because", &candidate.message)
            .field(
                "Measured",
                moved.chain((same > 0).then(|| format!("{} the same", count(same, "cell")))),
            )
            .field("Written", &candidate.file)
            .field(
                "Review",
                candidate.review.as_deref().filter(|_| candidate.file.is_some()).map(sentence),
            );
    }
    page.gap();
    match (found.targets, found.candidates.len()) {
        (0, _) => page.say(Tone::Plain, "No cell calls for a new patch."),
        (cells, 0) => page.say(
            Tone::Plain,
            &format!(
                "No mechanical repair fits the {} that a patch might mend. Try --writer MODEL.",
                count(cells, "cell")
            ),
        ),
        _ => &mut page,
    };
    for question in &found.questions {
        page.hang("For the author: ", Tone::Plain, question);
    }
    for note in &found.notes {
        page.say(Tone::Plain, &sentence(note));
    }
    for written in found.candidates.iter().filter(|candidate| candidate.file.is_some()) {
        page.verbatim(
            Tone::Faint,
            &format!(
                "Next, with held-out cases too: hostsim compare --patch {}",
                shell_word(&written.name)
            ),
        );
    }
    if found.candidates.iter().flat_map(|candidate| &candidate.cells).any(|cell| cell.rehearsed) {
        page.say(Tone::Notable, &format!("Results are rehearsed. {REHEARSED}"));
    }
    grid::spent(&mut page, results);
    page
}

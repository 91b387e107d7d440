//! Of the changes that were confirmed, those that somebody should be told of. No I/O.

use super::hypothesis::Hypothesis;
use super::ledger::{Entry, Ledger};
use super::search::ConfirmedCause;
use crate::experiments::verdict::PartFault;
use crate::host::Change;
use crate::mcp::edit::Edit;

impl Ledger {
    /// Each cause with the entry that found it, a definition's first. Intended ones are left out.
    pub fn blamed(&self) -> Vec<(&Entry, ConfirmedCause)> {
        let mut blamed = Vec::new();
        for entry in self.standing_cures() {
            let causes = entry.cure().into_iter().flat_map(|cure| &cure.causes);
            let causes = causes.filter(|cause| !cause.members.iter().all(Change::lifts_intended));
            blamed.extend(
                causes.map(|cause| (entry, without_spare_members(cause, &entry.hypothesis))),
            );
        }
        blamed.sort_by_key(|(_, cause)| !cause.members[0].is_definition());
        blamed
    }
}

fn without_spare_members(cause: &ConfirmedCause, hypothesis: &Hypothesis) -> ConfirmedCause {
    if !cause.minimal {
        return cause.clone();
    }
    let edits: Vec<_> = cause.members.iter().filter_map(Change::edit).collect();
    let adds = |edit: &Edit| fault_of(edit, hypothesis) == PartFault::Missing;
    let is_spare = |member: &Change| match member.edit() {
        // A definition is to blame only where no change to the host would do in its place.
        _ if !cause.members.iter().all(Change::is_definition) => member.is_definition(),
        // Removing a parameter also removes the sentence in it that does the harm.
        Some(edit) if edits.iter().any(|inner| edit.contains(inner)) => true,
        // Of several ways to say what is missing, one is enough.
        Some(edit) => adds(edit) && edits.iter().find(|other| adds(other)) != Some(&edit),
        None => false,
    };
    let tested = cause
        .members
        .iter()
        .cloned()
        .zip(cause.tests.iter().cloned());
    let (members, tests) = tested.filter(|(member, _)| !is_spare(member)).unzip();
    ConfirmedCause {
        members,
        tests,
        ..cause.clone()
    }
}

/// What is wrong with the part that `edit` changes.
pub fn fault_of(edit: &Edit, hypothesis: &Hypothesis) -> PartFault {
    let [before, after] = edit.texts();
    let mut old_words = before
        .iter()
        .flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
    let only_adds = after.is_some_and(|after| old_words.all(|word| after.contains(word)));
    // Repairs come after the removals, so the sentence that this replaces did no harm by itself.
    let is_a_new_sentence =
        hypothesis.repair().is_some() && edit.sentence.is_some() && edit.after.is_some();
    if hypothesis.since().is_some() {
        PartFault::Changed
    } else if only_adds || is_a_new_sentence {
        PartFault::Missing
    } else {
        PartFault::Misleads
    }
}

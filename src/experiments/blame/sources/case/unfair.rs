//! For a cell that nothing cures: the case may ask for what no model could be sure to do.

use serde_json::Value;

use super::loosening::{either_tool, first_that_passes, the_models_call};
use crate::experiments::blame::example::{Against, Difference, Example, shares_a_word, stands_in};
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::ledger::{Entry, Ledger};
use crate::experiments::repairs::neighbours::words;
use crate::experiments::verdict::{Blame, Confidence};
use crate::lab::Lab;
use crate::mcp::codes::day_of;
use crate::mcp::stated_form::StatedForm;
use crate::stats::Tally;
use crate::text::brief;

/// A value that the case expects, and that stands nowhere.
pub struct Unknowable {
    pub tool: String,
    pub parameter: String,
    value: Value,
    /// It or the model's has words of the question, or the model came near it. So it may be one to work out, as a command is.
    pub may_be_derived: bool,
}

impl Unknowable {
    /// One is enough, since a model that made no other mistake would still fail by it.
    pub fn in_the(cell: &FailingCell<'_, impl Lab>) -> Option<Self> {
        let example = cell.example(&cell.reference())?;
        let parameter = example.parameter_with(Difference::Unknowable)?;
        let mismatch = example.mismatch()?;
        let value = mismatch.wanted[&parameter].clone();
        // The host's prompt may give it.
        let on_the_host = cell.example(cell.host)?;
        let is_shown_there = on_the_host.origin_of(&value).is_some()
            || on_the_host.differences().iter().any(|(name, difference)| {
                *name == parameter && *difference != Difference::Unknowable
            });
        let sent = &mismatch.call.graded_args()[&parameter];
        let question = cell.case.question();
        let is_built_from_the_question = !words(&value.to_string()).is_disjoint(&words(&question));
        // A model that guesses the right year has still only guessed.
        let may_be_derived = value.as_str().and_then(day_of).is_none()
            && (stands_in(sent, &question)
                || shares_a_word(sent, &value)
                || is_built_from_the_question);
        (!is_shown_there).then(|| Self {
            may_be_derived,
            tool: mismatch.tool.id.clone(),
            parameter,
            value,
        })
    }

    pub fn text(&self) -> String {
        format!(
            "the case expects {} {}, which stands nowhere that the model could see",
            self.parameter,
            quoted(&self.value)
        )
    }

    pub fn blame_the_case(&self) -> Blame {
        let line = if self.value.as_str().and_then(day_of).is_some() {
            "give today's date in the question, or in the host's prompt".to_owned()
        } else {
            format!(
                "allow what the model sent for {} under `where`, or put the value in the question",
                self.parameter
            )
        };
        Blame::of_the_case(Confidence::Suspected, self.text(), line, Tally::default())
    }
}

fn quoted(value: &Value) -> String {
    brief(&value.to_string(), 80)
}

/// The model does as the definition says, so it is not at fault. If it does so even with that
/// part removed, then both speak against the case. Otherwise nothing says which of them is wrong.
pub fn contradicts_the_definition(
    cell: &FailingCell<'_, impl Lab>,
    ledger: &Ledger,
) -> Option<Blame> {
    let example = cell.example(&cell.reference())?;
    let name = example.parameter_with(Difference::CaseBreaksTheForm)?;
    let mismatch = example.mismatch()?;
    let sent = &mismatch.call.graded_args()[&name];
    let why = format!(
        "the model's {name} {} has the form that {} states, and the case's {} has not",
        quoted(sent),
        mismatch.tool.id,
        quoted(&mismatch.wanted[&name])
    );
    let sends_it_untold = |entry: &Entry| {
        let edited = cell.example(&entry.hypothesis.setup());
        let theirs = edited.as_deref().and_then(Example::mismatch);
        entry.tally.passed == 0
            && theirs.is_some_and(|it| {
                !StatedForm::of(it.tool, &name).is_demanded()
                    && it.call.graded_args()[&name] == *sent
            })
    };
    if example.proof_of_harm().is_some() || !ledger.entries.iter().any(sends_it_untold) {
        return Some(Blame::inconclusive(format!(
            "{why}. Change the case, or the description if that is what is wrong"
        )));
    }
    let line = format!("for {}, expect {name} {}", mismatch.tool.id, quoted(sent));
    let blame = Blame::of_the_case(Confidence::Suspected, why, line, Tally::default());
    Some(blame.noting("the model sends that value even without the description".to_owned()))
}

/// The question reads as a request for the tool that the model chose.
pub fn expects_a_worse_tool(cell: &FailingCell<'_, impl Lab>) -> Option<Blame> {
    let example = cell.example(cell.host)?;
    let Against::TheCase(why) = example.clear_choice()?.speaks_against()? else {
        return None;
    };
    let loosenings = [either_tool(&example), the_models_call(&example)];
    let (line, tally) = first_that_passes(cell, loosenings.into_iter().flatten())?;
    let why = format!("the case may expect the wrong tool: {why}");
    Some(Blame::of_the_case(Confidence::Suspected, why, line, tally))
}

/// Hiding the model's choice would cure any wrong choice, and so shows nothing.
pub fn either_tool_may_do(example: &Example) -> Option<Blame> {
    let choice = example.open_choice()?;
    let [expected, chosen] = [choice.expected, choice.chosen].map(|tool| &tool.id);
    Some(Blame::inconclusive(format!(
        "nothing but the case says that {chosen} is the wrong tool. If it will do, write tool = [{expected:?}, {chosen:?}]. \
             If not, add an `answer` or a `state` check that shows the harm"
    )))
}

/// The case wants a parameter left unset, and the model fills it in with what the user asked for.
pub fn forbids_what_was_asked(example: &Example) -> Option<Blame> {
    let name = example.parameter_with(Difference::LeftOutOfTheCase)?;
    let mismatch = example
        .mismatch()
        .filter(|_| example.proof_of_harm().is_none())?;
    let sent = quoted(&mismatch.call.graded_args()[&name]);
    let why =
        format!("the case allows no {name}, though the model's {sent} is in the user's own words");
    let line = format!("allow what the model sent for {name} under `where`");
    let slip = example.note_of_a_slip();
    Some(Blame::of_the_case(Confidence::Suspected, why, line, Tally::default()).noting(slip))
}

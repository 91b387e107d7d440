//! For a cell that nothing cures: the case may ask for what no model could be sure to do.

use serde_json::Value;

use crate::experiments::blame::example::{Difference, Example, shares_a_word, stands_in};
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::verdict::{Blame, Confidence};
use crate::lab::Lab;
use crate::mcp::codes::day_of;
use crate::stats::Tally;
use crate::text::brief;

/// A value that the case expects, and that stands nowhere.
pub struct Unknowable {
    pub tool: String,
    pub parameter: String,
    value: Value,
    /// The model sent words of the question, or came near the value. So it may be one to work out, as a command is.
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
        let may_be_derived = stands_in(sent, &cell.case.question()) || shares_a_word(sent, &value);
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

/// The model does as the definition says, so it is not at fault. Nothing says which of the others is.
pub fn contradicts_the_definition(example: &Example) -> Option<Blame> {
    let name = example.parameter_with(Difference::CaseBreaksTheForm)?;
    let mismatch = example.mismatch()?;
    Some(Blame::inconclusive(format!(
        "the model's {name} {} has the form that {} states, and the case's {} has not. \
         Change the case, or the description if that is what is wrong",
        quoted(&mismatch.call.graded_args()[&name]),
        mismatch.tool.id,
        quoted(&mismatch.wanted[&name])
    )))
}

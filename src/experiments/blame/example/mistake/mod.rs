//! Which parts of a definition could have led to a mistake.
//!
//! A weak model can be tipped by removing a true sentence about something else. That is a cure, and
//! survives a meaningless remark, but it shows no fault in the sentence. So it is not searched for.

mod argument;
mod wording;

use super::Example;
use super::choice::Choice;
use crate::mcp::edit::Edit;
use crate::text::has_word;
use argument::{WrongArgument, only_defines_its_parameter};
use wording::{is_in, lays_down_a_rule, only_says_what_it_is, sentence};

pub struct Mistake<'a> {
    kind: Kind<'a>,
    /// The tools of other steps, which may have set the model on its way.
    of_other_steps: Vec<String>,
}

enum Kind<'a> {
    Arguments(Vec<WrongArgument<'a>>),
    Choice {
        choice: Choice<'a>,
        /// Kept, since it grades the trial again and every part asks for it.
        is_clear: bool,
    },
}

impl Example {
    /// `None` where any part could be behind the failure.
    pub fn mistake(&self) -> Option<Mistake<'_>> {
        let mut of_other_steps = self.tools_named();
        let kind = if let Some(mismatch) = self.mismatch() {
            of_other_steps.retain(|id| *id != mismatch.tool.id);
            let read = |name: &String| WrongArgument::of(self, &mismatch, name);
            Kind::Arguments(mismatch.parameters.iter().map(read).collect())
        } else {
            let choice = self.choice().filter(|_| self.proof_of_harm().is_none())?;
            of_other_steps.retain(|id| *id != choice.chosen.id && *id != choice.expected.id);
            Kind::Choice {
                is_clear: choice.is_clear(),
                choice,
            }
        };
        Some(Mistake {
            kind,
            of_other_steps,
        })
    }
}

impl Mistake<'_> {
    pub fn may_come_from(&self, part: &Edit) -> bool {
        let Some(tool) = &part.tool else {
            // A server's instructions are there to steer.
            return true;
        };
        match &self.kind {
            _ if self.of_other_steps.contains(tool) => true,
            Kind::Arguments(wrong) if only_defines_its_parameter(wrong, part) => false,
            Kind::Arguments(wrong) => wrong.iter().any(|it| it.may_come_from(part)),
            Kind::Choice { choice, is_clear } => may_sway(choice, *is_clear, part),
        }
    }

    /// Whether `part` offers the stand-in that the model took in place of the user's value.
    pub fn is_offered_by(&self, part: &Edit) -> bool {
        let Kind::Arguments(wrong) = &self.kind else {
            return false;
        };
        wrong.iter().any(|it| it.is_offered_by(part))
    }
}

fn may_sway(choice: &Choice, is_clear: bool, part: &Edit) -> bool {
    let tools = [choice.chosen, choice.expected];
    let names_one = |text: &str| tools.iter().any(|tool| has_word(text, &tool.name));
    if sentence(part).is_some_and(names_one) {
        return true;
    }
    let is_in_either = tools.iter().any(|tool| is_in(tool, part));
    if part.top_parameter().is_some() {
        return is_in_either && !is_clear && lays_down_a_rule(part);
    }
    if !is_in_either {
        return lays_down_a_rule(part);
    }
    let may_be_out_of_date = is_in(choice.expected, part) && !choice.expected_tool_names_the_job();
    !is_clear || may_be_out_of_date || !only_says_what_it_is(part)
}

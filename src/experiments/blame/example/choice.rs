//! Where the model's tool is not the case's: which of the two the question speaks for.

use std::collections::HashSet;

use serde_json::Value;

use super::{Example, Origin, stands_in};
use crate::experiments::repairs::neighbours::{are_twins, words};
use crate::mcp::{Tool, schema};
use crate::text::list;
use crate::trial::grade::FailureKind;
use crate::trial::trace::Call;

/// One word that a question shares with a description may be chance.
const TELLING_WORDS: usize = 2;
/// These stand in many questions and descriptions, and say nothing of what a tool is for.
const COMMON: &str = "about after also based before between could each from given have into like need \
                      only other please should some specific specified such than that their them then \
                      there these they this used user using want what when where which will with would your";

/// A call to one tool, where the case expects another.
pub struct Choice<'a> {
    example: &'a Example,
    call: &'a Call,
    pub chosen: &'a Tool,
    pub expected: &'a Tool,
    wanted: Value,
}

/// Whom the question speaks against, and why.
pub enum Against {
    TheModel(String),
    TheCase(String),
}

impl Example {
    pub fn choice(&self) -> Option<Choice<'_>> {
        if self.failure.kind != FailureKind::Choice || self.failure.forbidden {
            return None;
        }
        let call = self.wrong_call()?;
        let (_, expected, wanted) = self.missed_call()?;
        let chosen = self.tool_of(call).filter(|tool| tool.id != expected.id)?;
        Some(Choice {
            example: self,
            call,
            chosen,
            expected,
            wanted,
        })
    }

    pub fn clear_choice(&self) -> Option<Choice<'_>> {
        self.choice().filter(Choice::is_clear)
    }

    /// One that nothing but the case holds to be wrong.
    pub fn open_choice(&self) -> Option<Choice<'_>> {
        self.choice()
            .filter(|it| it.speaks_against().is_none() && self.proof_of_harm().is_none())
    }
}

impl Choice<'_> {
    /// The descriptions tell the tools apart, the question takes a side, and no harm is seen.
    pub fn is_clear(&self) -> bool {
        !are_twins(self.chosen, self.expected)
            && self.speaks_against().is_some()
            && self.example.proof_of_harm().is_none()
    }

    /// `None` if either tool would fit, or each fits in a way that the other does not.
    pub fn speaks_against(&self) -> Option<Against> {
        let for_the_case = self.cues(self.expected, self.chosen);
        let for_the_model = self.cues(self.chosen, self.expected);
        let is_clear =
            |cues: &[String], others: &[String]| cues.len() >= TELLING_WORDS && others.is_empty();
        let chosen = &self.chosen.id;
        let expected = &self.expected.id;
        if is_clear(&for_the_model, &for_the_case) {
            let why = format!(
                "the question has the words {} of {chosen}, and none that only {expected} has",
                quoted(&for_the_model)
            );
            return self.misfit().is_none().then_some(Against::TheCase(why));
        }
        let how = self.misfit().or_else(|| {
            is_clear(&for_the_case, &for_the_model).then(|| {
                format!(
                    "passed over {expected}, which has the question's words {}",
                    quoted(&for_the_case)
                )
            })
        })?;
        Some(Against::TheModel(format!("it chose {chosen}, and {how}")))
    }

    /// Whether the expected tool says of itself anything that the user asked for.
    pub fn expected_tool_names_the_job(&self) -> bool {
        !words(self.expected.description()).is_disjoint(&self.asked())
    }

    fn asked(&self) -> HashSet<String> {
        &words(&self.example.case.question()) - &words(COMMON)
    }

    /// The words of the question that the name or description of `tool` has, and `other` lacks.
    fn cues(&self, tool: &Tool, other: &Tool) -> Vec<String> {
        let says = |tool: &Tool| &words(&tool.name) | &words(tool.description());
        let own = &says(tool) - &says(other);
        let mut cues = Vec::from_iter(&own & &self.asked());
        cues.sort();
        cues
    }

    /// How the model's call fails to carry the request, where the case's call would.
    fn misfit(&self) -> Option<String> {
        let Self { example, call, .. } = *self;
        let wanted = self.wanted.as_object()?;
        // A model that looks something up first may use the value in its next call.
        let sent: String = example
            .trace
            .calls()
            .map(|(_, it)| it.args.to_string())
            .collect();
        let dropped = wanted.iter().find(|(_, value)| {
            example.origin_of(value) == Some(Origin::Question) && !stands_in(value, &sent)
        });
        if let Some((name, _)) = dropped {
            return Some(format!("dropped the {name} that the user gave"));
        }
        let is_a_guess = |value: &Value| value.is_string() && example.origin_of(value).is_none();
        if wanted.values().any(is_a_guess) {
            return None;
        }
        let mut required = schema::required(self.chosen.schema());
        let made_up = required.find(|name| is_a_guess(&call.args[name]))?;
        Some(format!("had to make up its {made_up}"))
    }
}

fn quoted(words: &[String]) -> String {
    list(words.iter().map(|word| format!("\"{word}\"")), "and")
}

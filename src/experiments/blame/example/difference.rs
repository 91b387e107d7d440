//! Where the model's argument is not the case's: who has the question and the definition on their side.

use std::collections::HashSet;

use serde_json::Value;

use super::spelt_out::{names_the_day, names_the_number, names_the_time};
use super::{Example, Mismatch, Origin, shares_a_word, stands_in};
use crate::experiments::repairs::neighbours::words;
use crate::json::strings;
use crate::mcp::codes::{day_of, is_date};
use crate::mcp::stated_form::{StatedForm, punctuation};
use crate::mcp::{Tool, schema};
use crate::text::has_word;

/// A parameter with such a name takes any wording.
const QUERIES: [&str; 8] = [
    "q", "query", "search", "keywords", "question", "prompt", "term", "topic",
];
/// In a command or a filter, other words mean something else.
const SYNTAX: [char; 8] = ['/', '\\', '=', '(', '|', '<', '>', ':'];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Difference {
    /// One leaves out what the other sets to the schema's default.
    OnlyTheDefault,
    /// Free text, which says the same in other words.
    Reworded,
    /// The case expects what the model was shown nowhere, and could not work out.
    Unknowable,
    /// The model passes on something that the user asked for, and the case forbids that.
    LeftOutOfTheCase,
    /// The model keeps to the form that the definition demands, and the case does not.
    CaseBreaksTheForm,
    /// The case's value has the form of the definition's examples, and the model's has not.
    UnlikeTheExamples,
    Slip(Slip),
    /// Nothing but the case says which is right.
    Unclear,
}

/// A mistake for which the question and the definition left no excuse.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Slip {
    BreaksTheForm,
    Dropped,
    Altered,
    MadeUp,
}

/// One parameter, in both calls.
struct Argument<'a> {
    name: &'a str,
    sent: &'a Value,
    wanted: &'a Value,
    tool: &'a Tool,
    /// Its part of the tool's schema.
    node: &'a Value,
    form: StatedForm<'a>,
}

impl Example {
    /// For each parameter in which the wrong call differs from the case's.
    pub fn differences(&self) -> Vec<(String, Difference)> {
        let Some(mismatch) = self.mismatch() else {
            return Vec::new();
        };
        let read = |name: &String| (name.clone(), self.difference_in(&mismatch, name));
        mismatch.parameters.iter().map(read).collect()
    }

    /// The parameters that differ in this way.
    pub fn parameters_with(&self, difference: Difference) -> Vec<String> {
        let differences = self.differences().into_iter();
        differences
            .filter_map(|(name, it)| (it == difference).then_some(name))
            .collect()
    }

    /// The first of them.
    pub fn parameter_with(&self, difference: Difference) -> Option<String> {
        self.parameters_with(difference).into_iter().next()
    }

    /// The model's values are the user's own words, and only the case speaks against them.
    pub fn keeps_to_the_question(&self) -> bool {
        let asked = words(&self.case.question());
        let are_the_users = self.mismatch().is_some_and(|it| {
            let sent = it.call.graded_args();
            it.parameters
                .iter()
                .all(|name| is_mostly_of(&sent[name], &asked))
        });
        are_the_users && self.proof_of_a_mistake().is_none()
    }

    pub fn difference_in(&self, mismatch: &Mismatch, name: &str) -> Difference {
        let root = mismatch.tool.schema();
        let argument = Argument {
            name,
            sent: &mismatch.call.graded_args()[name],
            wanted: &mismatch.wanted[name],
            tool: mismatch.tool,
            node: schema::property(root, root, name),
            form: StatedForm::of(mismatch.tool, name),
        };
        if argument.differs_only_by_the_default() {
            Difference::OnlyTheDefault
        } else if let Some(difference) = argument.difference_in_form() {
            difference
        } else if self.is_left_out_of_the_case(&argument, mismatch) {
            Difference::LeftOutOfTheCase
        } else if self.is_reworded(&argument) {
            Difference::Reworded
        } else if let Some(slip) = self.slip_in(&argument, mismatch) {
            Difference::Slip(slip)
        } else if self.is_unknowable(&argument) {
            Difference::Unknowable
        } else {
            Difference::Unclear
        }
    }

    fn is_left_out_of_the_case(&self, argument: &Argument, mismatch: &Mismatch) -> bool {
        argument.should_be_unset()
            && self.origin_of(argument.wanted) != Some(Origin::Question)
            && self.is_spare(argument.sent, mismatch)
            && !argument.form.is_demanded()
    }

    /// Whether `value` is in words of the user's for which the case has no place. Those that it
    /// wants in another parameter were only put in the wrong one.
    fn is_spare(&self, value: &Value, mismatch: &Mismatch) -> bool {
        let placed = words(&strings(&mismatch.wanted).join(" "));
        is_mostly_of(value, &(&words(&self.case.question()) - &placed))
    }

    fn is_reworded(&self, argument: &Argument) -> bool {
        let Argument { sent, wanted, .. } = *argument;
        let question = self.case.question();
        let Some((theirs, ours)) = argument.texts() else {
            return false;
        };
        // Under a stated form, only the user's own words in that form are as good as the case's.
        let is_in_form = stands_in(sent, &question) && punctuation(theirs) == punctuation(ours);
        if argument.is_bound() || argument.form.is_demanded() && !is_in_form {
            return false;
        }
        let name = argument.name.to_lowercase();
        let is_a_query = name.split('_').any(|part| QUERIES.contains(&part));
        is_a_query
            || argument.is_prose() && shares_a_word(sent, wanted)
            || letters(sent) == letters(wanted)
    }

    fn slip_in(&self, argument: &Argument, mismatch: &Mismatch) -> Option<Slip> {
        let Argument {
            name,
            sent,
            wanted,
            node,
            ..
        } = *argument;
        let question = self.case.question();
        let names_when =
            |value| names_the_day(&question, value) || names_the_time(&question, value);
        let is_given = |value| {
            self.origin_of_argument(name, value) == Some(Origin::Question)
                || names_when(value)
                || names_the_number(&question, value)
        };
        if is_given(wanted) {
            // Other words of the user's own may be just as good, and so may a fuller value.
            let is_other_prose =
                argument.is_prose() && !argument.is_bound() && self.is_spare(sent, mismatch);
            let is_respelt =
                stands_in(sent, &question) && (shares_a_word(sent, wanted) || is_other_prose);
            return match sent {
                Value::Null => Some(Slip::Dropped),
                _ if *sent == node["default"] => Some(Slip::Dropped),
                _ if is_respelt || argument.adds_to_the_cases() => None,
                _ if names_when(sent) => None,
                _ => Some(Slip::Altered),
            };
        }
        let is_in_a_given_year = |value: &Value| {
            let day = value.as_str().and_then(day_of)?;
            Some(has_word(&question, &day.year().to_string()))
        };
        if is_in_a_given_year(wanted) == Some(true) && is_in_a_given_year(sent) == Some(false) {
            return Some(Slip::Altered);
        }
        let is_made_up = !sent.is_null() && *sent != node["default"] && !is_given(sent);
        (argument.should_be_unset() && is_made_up).then_some(Slip::MadeUp)
    }

    /// A number or a stated form may be the model's to work out, and so may a day in a known year.
    fn is_unknowable(&self, argument: &Argument) -> bool {
        let Argument {
            name,
            sent,
            wanted,
            node,
            tool,
            ..
        } = *argument;
        if self.origin_of_argument(name, wanted).is_some() {
            return false;
        }
        if let Some(day) = wanted.as_str().and_then(day_of) {
            let is_the_same_day = sent.as_str().and_then(day_of) == Some(day);
            // "Next year" is as good as given, once this one is.
            let knows_the_year = (day.year() - 1..=day.year() + 1).any(|year| {
                let year = year.into();
                match self.origin_of(&year) {
                    // The year of an example in a description need not be this one.
                    Some(Origin::Definitions) => stands_in(&year, &self.view.system),
                    origin => origin.is_some(),
                }
            });
            return !is_the_same_day && !knows_the_year;
        }
        if wanted.is_boolean() {
            // Any question for this tool may share words with the tool's own description.
            let subject = &words(node["description"].as_str().unwrap_or_default())
                - &words(tool.description());
            return sent.is_null() && subject.is_disjoint(&words(&self.case.question()));
        }
        strings(wanted).iter().any(|text| !is_date(text)) && !argument.form.is_demanded()
    }
}

impl Argument<'_> {
    /// The model's value and the case's, if both are strings.
    fn texts(&self) -> Option<(&str, &str)> {
        self.sent.as_str().zip(self.wanted.as_str())
    }

    fn should_be_unset(&self) -> bool {
        self.wanted.is_null() || *self.wanted == self.node["default"]
    }

    fn differs_only_by_the_default(&self) -> bool {
        match (self.sent, self.wanted) {
            (Value::Null, value) | (value, Value::Null) => *value == self.node["default"],
            _ => false,
        }
    }

    fn difference_in_form(&self) -> Option<Difference> {
        let Self {
            sent, wanted, form, ..
        } = self;
        let is_the_cases = form.is_kept_only_by(wanted, sent);
        if !form.is_demanded() {
            let lacks_a_part = is_the_cases && wanted.as_str()?.starts_with(sent.as_str()?);
            return (lacks_a_part && form.typical_example().is_some())
                .then_some(Difference::UnlikeTheExamples);
        }
        if self.is_a_malformed_day() {
            Some(Difference::Slip(Slip::BreaksTheForm))
        } else if form.is_kept_only_by(sent, wanted) {
            Some(Difference::CaseBreaksTheForm)
        } else if is_the_cases && self.adds_to_the_cases() {
            Some(Difference::Unclear)
        } else {
            is_the_cases.then_some(Difference::Slip(Slip::BreaksTheForm))
        }
    }

    /// It is punctuated as the case's date is, and yet is none, such as 2031-5-6.
    fn is_a_malformed_day(&self) -> bool {
        self.texts().is_some_and(|(theirs, ours)| {
            day_of(ours).is_some()
                && day_of(theirs).is_none()
                && punctuation(theirs) == punctuation(ours)
        })
    }

    /// The model's value is the case's and some more words, as an address may be.
    fn adds_to_the_cases(&self) -> bool {
        let is_words = self.wanted.as_str().is_some_and(|text| text.contains(' '));
        is_words
            && self
                .sent
                .as_str()
                .is_some_and(|text| stands_in(self.wanted, text))
    }

    /// Either value has several words, and the case's is no command or filter.
    fn is_prose(&self) -> bool {
        self.texts().is_some_and(|(theirs, ours)| {
            (theirs.contains(' ') || ours.contains(' ')) && !ours.contains(SYNTAX)
        })
    }

    fn is_bound(&self) -> bool {
        ["enum", "pattern", "format", "const"]
            .iter()
            .any(|keyword| schema::keyword(self.tool.schema(), self.node, keyword).is_some())
    }
}

fn is_mostly_of(value: &Value, known: &HashSet<String>) -> bool {
    let own = words(value.as_str().unwrap_or_default());
    own.intersection(known).count() * 2 > own.len()
}

/// A value without its case, spaces and punctuation.
pub fn letters(value: &Value) -> String {
    let text = value.to_string().to_lowercase();
    text.replace(|c: char| !c.is_alphanumeric(), "")
}

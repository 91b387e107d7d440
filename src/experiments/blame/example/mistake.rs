//! Which parts of a definition could have led to a mistake.
//!
//! A weak model can be tipped by removing a true sentence about something else. That is a cure, and
//! survives a meaningless remark, but it shows no fault in the sentence. So it is not searched for.

use std::collections::HashSet;

use serde_json::Value;

use super::choice::Choice;
use super::difference::{Difference, Slip};
use super::{Example, Mismatch, stands_in};
use crate::experiments::repairs::neighbours::words;
use crate::json::pointer_steps;
use crate::mcp::edit::Edit;
use crate::mcp::{Tool, schema};
use crate::text::{has_word, head};
use crate::trial::grade::covers;

/// A sentence with one of these may lay down a rule.
const RULING: &str = "always, avoid, deprecated, do not, don't, ignored, instead, leave, must, never, \
                      no longer, not for, omit, only, prefer, should";
/// With one of these, it may claim more for its tool than is so.
const SWEEPING: &str = "all, anything, automatically, every, everything";
/// With one of these, a sentence offers a value only for when the user gives none.
const CONDITIONS: &str = "default, defaults, if, ignore, indicate, no, otherwise, unless, when";

/// Words that start with so many of the same letters count as one.
const STEM_CHARS: usize = 5;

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

struct WrongArgument<'a> {
    tool: &'a Tool,
    name: String,
    sent: Value,
    wanted: Value,
    /// What the model sent, if it may have read that in a definition. Otherwise null.
    copied: Value,
    /// A default such as "any", which the description offers and the model took. Otherwise null.
    stand_in: Value,
    default: &'a Value,
    /// The values of its `enum`, but for the one that the model sent.
    other_options: Vec<&'a Value>,
    /// The user gave a value, and the model did not pass it on.
    is_dropped: bool,
    /// The user gave none, and the model sent one.
    is_made_up: bool,
    /// The user gave a text, and the model sent another.
    is_misquoted: bool,
    /// The model may have turned the user's value into the unit or form that it was told to use.
    may_be_converted: bool,
    is_harm_shown: bool,
    /// Other parameters, in which the model sent the value that belongs here.
    taken_for_it: Vec<String>,
}

impl Example {
    /// `None` where any part could be behind the failure.
    pub fn mistake(&self) -> Option<Mistake<'_>> {
        let mut of_other_steps = self.tools_named();
        let kind = if let Some(mismatch) = self.mismatch() {
            of_other_steps.retain(|id| *id != mismatch.tool.id);
            let read = |name: &String| self.wrong_argument(&mismatch, name);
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

    fn wrong_argument<'a>(&self, mismatch: &Mismatch<'a>, name: &str) -> WrongArgument<'a> {
        let args = mismatch.call.graded_args();
        let sent = &args[name];
        let wanted = &mismatch.wanted[name];
        let root = mismatch.tool.schema();
        let node = schema::property(root, root, name);
        let difference = self.difference_in(mismatch, name);

        let description = node["description"].as_str().unwrap_or_default();
        let is_dropped = difference == Difference::Slip(Slip::Dropped);
        let is_made_up = difference == Difference::Slip(Slip::MadeUp);
        let took_the_stand_in = is_dropped && stands_in(&node["default"], description);
        let falls_short_of_a_form = matches!(
            difference,
            Difference::Slip(Slip::BreaksTheForm) | Difference::UnlikeTheExamples
        );
        let is_the_users = falls_short_of_a_form && stands_in(sent, &self.case.question());
        let has_nothing_to_convert = sent.is_null() || wanted.is_null() || is_dropped || is_made_up;
        let options = schema::keyword(root, node, "enum").and_then(Value::as_array);
        let is_listed = options.is_some();

        let others = args.as_object().into_iter().flatten();
        // One that the case speaks of has the same value by chance, or is a wrong argument itself.
        let expected = &self.case.expected()[mismatch.index];
        let taken_for_it = others.filter(|(other, value)| {
            !expected.mentions(other) && stands_in(wanted, &value.to_string())
        });
        let only_if = |holds: bool, value: &Value| if holds { value.clone() } else { Value::Null };
        WrongArgument {
            tool: mismatch.tool,
            name: name.to_owned(),
            sent: sent.clone(),
            wanted: wanted.clone(),
            copied: only_if(
                !(took_the_stand_in || is_the_users || sent.is_boolean()),
                sent,
            ),
            stand_in: only_if(took_the_stand_in, &node["default"]),
            default: &node["default"],
            other_options: options
                .into_iter()
                .flatten()
                .filter(|it| *it != sent)
                .collect(),
            is_dropped,
            is_made_up,
            is_misquoted: difference == Difference::Slip(Slip::Altered) && sent.is_string(),
            may_be_converted: !(falls_short_of_a_form || has_nothing_to_convert || is_listed),
            is_harm_shown: self.proof_of_harm().is_some(),
            taken_for_it: taken_for_it.map(|(other, _)| other.clone()).collect(),
        }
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

impl WrongArgument<'_> {
    fn may_come_from(&self, part: &Edit) -> bool {
        if self.holds(part) {
            return self.may_come_from_its_own(part);
        }
        let parameter = part.top_parameter();
        let takes_its_value = parameter.iter().any(|it| self.taken_for_it.contains(it));
        // Another tool's prose may well have a word such as "all" for reasons of its own.
        let is_a_plain_word = self
            .copied
            .as_str()
            .is_some_and(|it| it.chars().all(char::is_lowercase));
        let is_chance = is_a_plain_word && sentence(part).is_some() && !is_in(self.tool, part);
        if part.shows(&self.copied) && !is_chance || takes_its_value {
            return true;
        }
        if parameter.is_none() && is_in(self.tool, part) {
            // What a tool is for may settle a unit, but is no reason to rewrite the user's words.
            let may_be_meant = self.may_be_converted && !self.is_misquoted;
            return may_be_meant || self.is_harm_shown || !only_says_what_it_is(part);
        }
        // A unit or a mode that is set elsewhere can change what this value should be.
        let says_more = sentence(part).is_some() && !only_says_what_it_is(part);
        if self.is_harm_shown && (self.may_be_converted || says_more) {
            return true;
        }
        let is_about_it = speaks_of(part, &self.name) || parameter.as_ref() == Some(&self.name);
        let is_a_rule = lays_down_a_rule(part);
        if is_in(self.tool, part) {
            is_about_it
        } else {
            is_about_it && self.may_be_converted
                || is_a_rule && (is_about_it || parameter.is_none())
        }
    }

    fn may_come_from_its_own(&self, part: &Edit) -> bool {
        // A keyword deeper inside is about one field, which cannot be held against the whole value.
        let is_keyword = |keyword| pointer_steps(&part.pointer)[3..] == [keyword];
        match &part.before {
            // A list that has the right value says what may be chosen, and not what to choose.
            Some(Value::Array(values)) if is_keyword("enum") => {
                !self.wanted.is_null() && !values.iter().any(|it| covers(it, &self.wanted))
            }
            // A default is for when the user gives no value, and asks for no other value than itself.
            Some(default) if is_keyword("default") => match &self.sent {
                Value::Null => !self.is_dropped,
                sent => sent == default && self.stand_in.is_null(),
            },
            _ => {
                !(self.is_offered_by(part)
                    || self.only_lists_options(part)
                    || self.only_offers_the_default(part))
            }
        }
    }

    /// "Use 'any' for no preference" asks for no other value, any more than the `default` does.
    fn only_offers_the_default(&self, part: &Edit) -> bool {
        let may_be_followed =
            self.sent.is_null() || self.may_be_converted || part.shows(&self.sent);
        sentence(part).is_some()
            && part.shows(self.default)
            && !(may_be_followed || self.is_harm_shown || lays_down_a_rule(part))
    }

    /// "From 1 to 5" asks for no 5 where the user gave no number, any more than the `enum` does.
    fn only_lists_options(&self, part: &Edit) -> bool {
        self.is_made_up
            && !self.is_harm_shown
            && only_says_what_it_is(part)
            && self.other_options.iter().any(|it| part.shows(it))
    }

    fn is_offered_by(&self, part: &Edit) -> bool {
        self.holds(part)
            && part.shows(&self.stand_in)
            && has_any(part, CONDITIONS)
            && !lays_down_a_rule(part)
    }

    fn holds(&self, part: &Edit) -> bool {
        is_in(self.tool, part) && part.top_parameter().as_ref() == Some(&self.name)
    }
}

/// "The name of the director", for `directed_by`, gives no reason to leave a value out, or to send
/// one that belongs elsewhere.
fn only_defines_its_parameter(wrong: &[WrongArgument], part: &Edit) -> bool {
    let Some((parameter, text)) = part.top_parameter().zip(sentence(part)) else {
        return false;
    };
    let may_explain = |it: &WrongArgument| {
        it.is_harm_shown
            || it.may_be_converted
            || part.shows(&it.copied)
            || it.name != parameter && speaks_of(part, &it.name)
    };
    only_says_what_it_is(part)
        && !has_any(part, CONDITIONS)
        && !stems(&parameter).is_disjoint(&stems(text))
        && !wrong.iter().any(may_explain)
}

fn stems(text: &str) -> HashSet<String> {
    let stem = |word: &String| head(word, STEM_CHARS).to_owned();
    words(text).iter().map(stem).collect()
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

fn is_in(tool: &Tool, part: &Edit) -> bool {
    part.tool.as_ref() == Some(&tool.id)
}

fn sentence(part: &Edit) -> Option<&str> {
    part.sentence.and(part.before.as_ref()?.as_str())
}

fn has_any(part: &Edit, phrases: &str) -> bool {
    let text = sentence(part).unwrap_or_default().to_lowercase();
    phrases.split(", ").any(|phrase| has_word(&text, phrase))
}

fn lays_down_a_rule(part: &Edit) -> bool {
    has_any(part, RULING)
}

/// That is what the first sentence of a description is for.
fn only_says_what_it_is(part: &Edit) -> bool {
    matches!(part.sentence, Some((0, _))) && !lays_down_a_rule(part) && !has_any(part, SWEEPING)
}

fn speaks_of(part: &Edit, parameter: &str) -> bool {
    let subject = words(parameter);
    sentence(part).is_some_and(|text| {
        // A name as short as `to` is a word of most sentences.
        let is_named = parameter.len() > 2 && has_word(text, parameter);
        is_named || !subject.is_empty() && subject.is_subset(&words(text))
    })
}

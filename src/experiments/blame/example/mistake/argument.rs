//! Which parts could have led to one wrong argument.

use serde_json::Value;

use super::wording::{
    echoes, is_in, lays_down_a_rule, only_says_what_it_is, sentence, sets_a_condition, speaks_of,
};
use crate::experiments::blame::example::difference::{Difference, Slip};
use crate::experiments::blame::example::{Example, Mismatch, stands_in};
use crate::json::pointer_steps;
use crate::mcp::edit::Edit;
use crate::mcp::{Tool, schema};
use crate::trial::grade::covers;

pub struct WrongArgument<'a> {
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

impl<'a> WrongArgument<'a> {
    pub fn of(example: &Example, mismatch: &Mismatch<'a>, name: &str) -> Self {
        let args = mismatch.call.graded_args();
        let sent = &args[name];
        let wanted = &mismatch.wanted[name];
        let root = mismatch.tool.schema();
        let node = schema::property(root, root, name);
        let difference = example.difference_in(mismatch, name);

        let description = node["description"].as_str().unwrap_or_default();
        let is_dropped = difference == Difference::Slip(Slip::Dropped);
        let is_made_up = difference == Difference::Slip(Slip::MadeUp);
        let took_the_stand_in = is_dropped && stands_in(&node["default"], description);
        let falls_short_of_a_form = matches!(
            difference,
            Difference::Slip(Slip::BreaksTheForm) | Difference::UnlikeTheExamples
        );
        let is_the_users = falls_short_of_a_form && stands_in(sent, &example.case.question());
        let has_nothing_to_convert = sent.is_null() || wanted.is_null() || is_dropped || is_made_up;
        let options = schema::keyword(root, node, "enum").and_then(Value::as_array);
        let is_listed = options.is_some();

        let others = args.as_object().into_iter().flatten();
        // One that the case speaks of has the same value by chance, or is a wrong argument itexample.
        let expected = &example.case.expected()[mismatch.index];
        let taken_for_it = others.filter(|(other, value)| {
            !expected.mentions(other) && stands_in(wanted, &value.to_string())
        });
        let only_if = |holds: bool, value: &Value| if holds { value.clone() } else { Value::Null };
        Self {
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
            is_harm_shown: example.proof_of_harm().is_some(),
            taken_for_it: taken_for_it.map(|(other, _)| other.clone()).collect(),
        }
    }

    pub fn may_come_from(&self, part: &Edit) -> bool {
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

    pub fn is_offered_by(&self, part: &Edit) -> bool {
        self.holds(part)
            && part.shows(&self.stand_in)
            && sets_a_condition(part)
            && !lays_down_a_rule(part)
    }

    fn holds(&self, part: &Edit) -> bool {
        is_in(self.tool, part) && part.top_parameter().as_ref() == Some(&self.name)
    }
}

/// "The name of the director", for `directed_by`, gives no reason to leave a value out, or to send
/// one that belongs elsewhere.
pub fn only_defines_its_parameter(wrong: &[WrongArgument], part: &Edit) -> bool {
    let Some(parameter) = part.top_parameter() else {
        return false;
    };
    let may_explain = |it: &WrongArgument| {
        it.is_harm_shown
            || it.may_be_converted
            || part.shows(&it.copied)
            || it.name != parameter && speaks_of(part, &it.name)
    };
    only_says_what_it_is(part)
        && !sets_a_condition(part)
        && echoes(part, &parameter)
        && !wrong.iter().any(may_explain)
}

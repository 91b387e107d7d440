//! What sort of thing a part of a definition says, as far as its English words tell.

use std::collections::HashSet;

use crate::experiments::repairs::neighbours::words;
use crate::mcp::Tool;
use crate::mcp::edit::Edit;
use crate::text::{has_word, head};

/// A sentence with one of these may lay down a rule.
const RULING: &str = "always, avoid, deprecated, do not, don't, ignored, instead, leave, must, never, \
                      no longer, not for, omit, only, prefer, should";
/// With one of these, it may claim more for its tool than is so.
const SWEEPING: &str = "all, anything, automatically, every, everything";
/// With one of these, a sentence offers a value only for when the user gives none.
const CONDITIONS: &str = "default, defaults, if, ignore, indicate, no, otherwise, unless, when";
/// Words that start with so many of the same letters count as one.
const STEM_CHARS: usize = 5;

pub fn is_in(tool: &Tool, part: &Edit) -> bool {
    part.tool.as_ref() == Some(&tool.id)
}

pub fn sentence(part: &Edit) -> Option<&str> {
    part.sentence.and(part.before.as_ref()?.as_str())
}

fn has_any(part: &Edit, phrases: &str) -> bool {
    let text = sentence(part).unwrap_or_default().to_lowercase();
    phrases.split(", ").any(|phrase| has_word(&text, phrase))
}

pub fn lays_down_a_rule(part: &Edit) -> bool {
    has_any(part, RULING)
}

pub fn sets_a_condition(part: &Edit) -> bool {
    has_any(part, CONDITIONS)
}

/// That is what the first sentence of a description is for.
pub fn only_says_what_it_is(part: &Edit) -> bool {
    matches!(part.sentence, Some((0, _))) && !lays_down_a_rule(part) && !has_any(part, SWEEPING)
}

pub fn speaks_of(part: &Edit, parameter: &str) -> bool {
    let subject = words(parameter);
    sentence(part).is_some_and(|text| {
        // A name as short as `to` is a word of most sentences.
        let is_named = parameter.len() > 2 && has_word(text, parameter);
        is_named || !subject.is_empty() && subject.is_subset(&words(text))
    })
}

/// Looser than `speaks_of`: "director" echoes `directed_by`.
pub fn echoes(part: &Edit, parameter: &str) -> bool {
    sentence(part).is_some_and(|text| !stems(parameter).is_disjoint(&stems(text)))
}

fn stems(text: &str) -> HashSet<String> {
    let stem = |word: &String| head(word, STEM_CHARS).to_owned();
    words(text).iter().map(stem).collect()
}

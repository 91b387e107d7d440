//! For a model that picks a neighbouring tool, or invents a name. No I/O.

use std::collections::HashSet;

use heck::ToSnakeCase;
use serde_json::json;

use super::{Repair, described};
use crate::mcp::Tool;
use crate::model::limits;
use crate::text::sentences;

/// The likeness of two descriptions that read alike, and of two that say the same.
const ALIKE: f64 = 0.2;
const TWINS: f64 = 0.5;
/// A description of no more words than this hardly tells a tool from any other.
const BARE_WORDS: usize = 4;

/// Short words are left out, as they are in every text. A name such as `listOrders` is two words.
pub fn words(text: &str) -> HashSet<String> {
    let text = text.to_snake_case();
    let words = text.split('_').filter(|word| word.len() > 3);
    words
        .map(|word| word.trim_end_matches('s').to_owned())
        .collect()
}

/// Whether a hasty reader could take one tool for the other.
pub fn look_alike(one: &Tool, other: &Tool) -> bool {
    are_twins(one, other)
        || have_like_names(&one.name, &other.name)
        || likeness(one, other) >= ALIKE
}

/// Whether even a careful reader could.
pub fn are_twins(one: &Tool, other: &Tool) -> bool {
    let is_bare = |tool: &Tool| tool.description().split_whitespace().count() <= BARE_WORDS;
    let is_a_variant = |one: &Tool, other: &Tool| {
        // With no word of its own, as in `search_v2`, a name only marks a variant of the other.
        let mark = one.name.strip_prefix(&other.name);
        mark.is_some_and(|mark| mark.starts_with(['_', '-', '.']) && words(mark).is_empty())
    };
    is_bare(one)
        || is_bare(other)
        || is_a_variant(one, other)
        || is_a_variant(other, one)
        || likeness(one, other) >= TWINS
}

/// Of the words in the two descriptions, the share that both have.
fn likeness(one: &Tool, other: &Tool) -> f64 {
    let [ours, theirs] = [one, other].map(|tool| words(tool.description()));
    ours.intersection(&theirs).count() as f64 / ours.union(&theirs).count().max(1) as f64
}

/// A prefix that both have, as in `shop_refund` and `shop_search`, says only that they are neighbours.
fn have_like_names(one: &str, other: &str) -> bool {
    let [ours, theirs] = [one, other].map(|name| name.split(['_', '-', '.']).collect::<Vec<_>>());
    let shared = ours.iter().zip(&theirs).take_while(|(a, b)| a == b).count();
    let [ours, theirs] = [ours, theirs].map(|pieces| words(&pieces[shared..].join(" ")));
    let has_no_word_of_its_own = shared > 0 && (ours.is_empty() || theirs.is_empty());
    has_no_word_of_its_own || !ours.is_disjoint(&theirs)
}

/// A sentence in the description of `mistaken`, in the words of `expected`'s own description.
pub fn when_to_use_which(mistaken: &Tool, expected: &Tool) -> Option<Repair> {
    let job = sentences(expected.description())
        .first()?
        .trim()
        .trim_end_matches('.')
        .to_owned();
    let name = expected.published_name();
    let sentence = format!("Do not use it for what {name} does ({job}): use {name} instead.");
    let change = json!({"description": described(&mistaken.definition, &sentence)});
    let purpose = format!(
        "say in the description of {} when to use {} instead",
        mistaken.id, expected.id
    );
    let finding = format!(
        "nothing says when to use {} and when {}, so the model picks the wrong one",
        expected.id, mistaken.id
    );
    Some(
        Repair::of_definition(mistaken, "which", &change, purpose)?
            .finding(finding)
            .steering(),
    )
}

/// Gives `expected` the name that the model invented for it.
pub fn invented_name(expected: &Tool, invented: &str) -> Option<Repair> {
    if limits::ALL
        .iter()
        .any(|api| api.name_fault(invented).is_some())
    {
        return None;
    }
    let purpose = format!(
        "rename {} to {invented}, or accept that name too",
        expected.id
    );
    let repair = Repair::of_definition(expected, "name", &json!({"name": invented}), purpose)?;
    Some(Repair {
        finding: Some(format!(
            "the model expects {} to be named {invented}, and calls that",
            expected.id
        )),
        review: Some("a new name breaks the rules and prompts that use the old one".into()),
        ..repair
    })
}

#[test]
fn a_shared_prefix_does_not_make_two_names_alike() {
    for (one, other, are_alike) in [
        ("search", "search_v2", true),
        ("list_orders", "find_order", true),
        ("shop.list_orders", "shop.find_order", true),
        ("shop.list_orders", "shop.refund", false),
        ("search_orders", "search_people", false),
        ("add", "put", false),
    ] {
        assert_eq!(have_like_names(one, other), are_alike, "{one} and {other}");
    }
}

//! The pairs of tools that a model could confuse, by their names and descriptions. No I/O.

use std::collections::BTreeSet;

use crate::import::words::label_words;
use crate::mcp::{Catalog, Tool};

/// The ids of two tools.
pub type Pair = [String; 2];

type Words = BTreeSet<String>;

/// Words that say nothing of what a tool is about.
const EMPTY_WORDS: &str = "get list search find read fetch show query create add update set delete \
    remove a an the of to for by in on with from and or its it is this that one all return given";
/// The share of their words that two names must have in common, as `get_order` and `list_orders` do.
const ALIKE_NAMES: f64 = 1.0 / 3.0;
const ALIKE_DESCRIPTIONS: f64 = 0.5;
/// A shorter description says too little to be like another.
const FEWEST_DESCRIPTION_WORDS: usize = 3;

struct Wording<'a> {
    tool: &'a Tool,
    name: Words,
    description: Words,
}

/// The most alike come first.
pub fn pairs(catalog: &Catalog) -> Vec<Pair> {
    let wordings: Vec<_> = catalog
        .tools
        .iter()
        .map(|tool| Wording::of(tool, catalog))
        .collect();
    let mut scored = Vec::new();
    for (at, one) in wordings.iter().enumerate() {
        for other in &wordings[at + 1..] {
            if let Some(score) = one.likeness(other) {
                scored.push((score, [one.tool.id.clone(), other.tool.id.clone()]));
            }
        }
    }
    scored.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    scored.into_iter().map(|(_, pair)| pair).collect()
}

impl<'a> Wording<'a> {
    fn of(tool: &'a Tool, catalog: &Catalog) -> Self {
        let mut name = label_words(&tool.name);
        // A prefix such as `git_` that all of a server's tools have makes none of them alike.
        let siblings: Vec<_> = catalog
            .tools
            .iter()
            .filter(|it| it.server == tool.server)
            .collect();
        let has_prefix = |prefix: &String| {
            siblings
                .iter()
                .all(|sibling| sibling.name.to_lowercase().starts_with(prefix))
        };
        if siblings.len() > 2 && name.len() > 1 && has_prefix(&name[0]) {
            name.remove(0);
        }
        let mut description = singular(&label_words(tool.description()));
        description.retain(|word| !is_empty_word(word));
        Self {
            tool,
            name: singular(&name),
            description,
        }
    }

    /// `None` if the two do not look alike.
    fn likeness(&self, other: &Self) -> Option<f64> {
        let names = overlap(&self.name, &other.name);
        let descriptions = overlap(&self.description, &other.description);
        let share_a_subject = self
            .name
            .intersection(&other.name)
            .any(|word| !is_empty_word(word));
        // `get_order` and `cancel_order` share a subject, but nobody takes one for the other.
        let are_of_a_kind = self.tool.read_only == other.tool.read_only;
        let names_are_alike = names >= ALIKE_NAMES && share_a_subject && are_of_a_kind;
        let shortest = self.description.len().min(other.description.len());
        let descriptions_are_alike =
            descriptions >= ALIKE_DESCRIPTIONS && shortest >= FEWEST_DESCRIPTION_WORDS;
        let is_same_name = self.tool.name == other.tool.name;
        (names_are_alike || descriptions_are_alike || is_same_name).then_some(names + descriptions)
    }
}

fn is_empty_word(word: &str) -> bool {
    EMPTY_WORDS.split_whitespace().any(|empty| empty == word)
}

fn singular(words: &[String]) -> Words {
    let singular = |word: &String| match (word.strip_suffix("ies"), word.strip_suffix('s')) {
        (Some(stem), _) => format!("{stem}y"),
        (_, Some(stem)) if word.len() > 3 && !is_empty_word(word) => stem.to_owned(),
        _ => word.clone(),
    };
    words.iter().map(singular).collect()
}

/// The share of all their words that both have.
fn overlap(one: &Words, other: &Words) -> f64 {
    one.intersection(other).count() as f64 / one.union(other).count().max(1) as f64
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A name that ends in `!` is of a tool that writes. A description may follow a colon.
    fn pairs_of(tools: &[&str]) -> Vec<String> {
        let tool = |line: &&str| {
            let (name, description) = line.split_once(':').unwrap_or((line, ""));
            let annotations = json!({"readOnlyHint": !name.ends_with('!')});
            let name = name.trim_end_matches('!');
            Tool::new(
                "s",
                json!({"name": name, "description": description, "annotations": annotations}),
                0,
            )
        };
        let catalog = Catalog::new(Vec::new(), tools.iter().map(tool).collect());
        pairs(&catalog).iter().map(|pair| pair.join(" ")).collect()
    }

    #[test]
    fn a_shared_subject_makes_a_pair_and_a_shared_verb_or_prefix_does_not() {
        let shop = [
            "get_order",
            "listOrders",
            "get_policy",
            "cancel_order!",
            "refund_order!",
        ];
        assert_eq!(
            pairs_of(&shop),
            ["get_order listOrders", "cancel_order refund_order"]
        );
        assert_eq!(
            pairs_of(&["git_log", "git_diff", "git_diff_staged"]),
            ["git_diff git_diff_staged"]
        );
    }

    #[test]
    fn descriptions_that_say_the_same_make_a_pair_of_any_two_tools() {
        let tools = [
            "preview:Shows the pending invoices of a customer.",
            "settle!:Pays the pending invoices of a customer.",
            "ping:Does it.",
            "pong:Does it.",
        ];
        assert_eq!(pairs_of(&tools), ["preview settle"]);
    }
}

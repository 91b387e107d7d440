//! Changes that should make no difference. They are the control of an experiment: a model that any
//! edit would tip is tipped by these too, so no particular edit gets the credit.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::mcp::{Catalog, ToolResult};

/// None can be taken for a name, a number or an instruction.
const GREETINGS: [&str; 8] = [
    "Hello",
    "Hi",
    "Hi there",
    "Hello there",
    "Hey",
    "Greetings",
    "Hello again",
    "Hi again",
];
/// For a text in another language, whose language a greeting would change.
const MARKS: [&str; 8] = ["—", "•", "…", "·", "–", "»", "✱", "§"];
const REMARKS: [&str; 6] = [
    "This text is reviewed",
    "The wording here is checked",
    "This part is proofread",
    "These lines are looked over",
    "This passage is read through",
    "The text above is tidied",
];
const TIMES: [&str; 5] = [
    "now and then",
    "from time to time",
    "on occasion",
    "once in a while",
    "every so often",
];

/// Where a harmless change is made, beside the question.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Places {
    /// The descriptions of these tools.
    pub tools: Vec<String>,
    pub prompt: bool,
    pub results: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HarmlessChange {
    pub places: Places,
    /// Each number gives another change.
    pub variation: u32,
    /// Whether the case is in English.
    pub in_english: bool,
}

impl Places {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Such as "the definitions".
    pub fn text(&self) -> String {
        let places = [
            (!self.tools.is_empty(), "the definitions"),
            (self.prompt, "the prompt"),
            (self.results, "the results"),
        ];
        crate::text::list(
            places.iter().filter(|(is, _)| *is).map(|(_, name)| name),
            "and",
        )
    }
}

/// Goes by common words that other languages lack. In doubt it says no, which does no harm.
pub fn is_english(text: &str) -> bool {
    const COMMON: [&str; 24] = [
        "the", "and", "what", "which", "where", "when", "how", "please", "you", "with", "this",
        "that", "from", "my", "have", "are", "can", "it", "could", "would", "for", "of", "is",
        "to",
    ];
    // The last few are also words of Dutch, Danish or Polish, so one of those proves nothing.
    const SURE: usize = 20;
    let text = text.to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric());
    let found: Vec<_> = words
        .filter_map(|word| COMMON.iter().position(|it| *it == word))
        .collect();
    let accented = text
        .chars()
        .filter(|c| c.is_alphabetic() && !c.is_ascii())
        .count();
    found.iter().any(|&index| index < SURE) && accented * 20 <= text.len()
}

/// Picks from each list in turn, as the digits of `number`.
struct Digits(usize);

impl Digits {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        let choice = choices[self.0 % choices.len()];
        self.0 /= choices.len();
        choice
    }

    /// Makes the text differ from all others, once every combination has been used.
    fn padding(&self) -> String {
        " ".repeat(self.0)
    }
}

/// A line to go ahead of a question. After it, it could be taken for part of a closing value.
pub fn opening(variation: u32, question: &str) -> String {
    let mut digits = Digits(variation as usize);
    let line = if is_english(question) {
        format!(
            "{}{}",
            digits.pick(&GREETINGS),
            digits.pick(&[".", "!", ","])
        )
    } else {
        format!("{}{}", digits.pick(&MARKS), digits.pick(&["", " ·", " —"]))
    };
    let gap = digits.pick(&["\n\n", "\n", "\n\n\n"]);
    format!("{line}{}{gap}", digits.padding())
}

impl HarmlessChange {
    /// A sentence that says nothing of any tool or task.
    pub fn remark(&self) -> String {
        let mut digits = Digits(self.variation as usize);
        let words = if self.in_english {
            format!("{} {}", digits.pick(&REMARKS), digits.pick(&TIMES))
        } else {
            format!("{} {}", digits.pick(&MARKS), digits.pick(&MARKS))
        };
        format!("({words}{}.)", digits.padding())
    }

    pub fn paragraph(&self) -> Option<String> {
        self.places.prompt.then(|| self.remark())
    }

    pub fn apply_to_definitions(&self, catalog: &mut Catalog) {
        for tool in catalog
            .tools
            .iter_mut()
            .filter(|tool| self.places.tools.contains(&tool.id))
        {
            let mut definition = tool.definition.clone();
            let description = format!("{} {}", tool.description(), self.remark());
            definition["description"] = description.trim_start().into();
            *tool = Arc::new(tool.redefined(definition));
        }
    }

    /// JSON gets only more white space, so that it still parses to the same value.
    pub fn apply_to_result(&self, result: &mut ToolResult) {
        if !self.places.results {
            return;
        }
        let last_text = result
            .content
            .iter_mut()
            .rev()
            .find_map(|block| block.get_mut("text"));
        let Some(serde_json::Value::String(text)) = last_text else {
            return;
        };
        if serde_json::from_str::<serde_json::Value>(text).is_err() {
            *text = format!("{text}\n{}", self.remark());
        } else if text.len() > "[]".len() && text.starts_with(['{', '[']) {
            let bits = format!("{:b}", self.variation + 1);
            text.insert_str(1, &bits.replace('1', " ").replace('0', "\n"));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_two_changes_are_the_same() {
        for (question, in_english) in [("Where is it?", true), ("¿Dónde está?", false)] {
            let remark = |variation| {
                HarmlessChange {
                    places: Places::default(),
                    variation,
                    in_english,
                }
                .remark()
            };
            let openings: HashSet<_> = (0..2_000).map(|n| opening(n, question)).collect();
            let remarks: HashSet<_> = (0..2_000).map(remark).collect();
            assert_eq!([openings.len(), remarks.len()], [2_000; 2]);
        }
    }

    #[test]
    fn a_question_in_another_language_gets_no_english_words() {
        for question in [
            "¿Dónde está mi pedido?",
            "Waar is mijn pakket of brief?",
            "注文はどこ",
        ] {
            assert!((0..100).all(|n| !opening(n, question).contains(char::is_alphabetic)));
        }
        assert_eq!(
            opening(0, "Post exactly this: Deploy is done"),
            "Hello.\n\n"
        );
    }
}

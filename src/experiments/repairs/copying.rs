//! Whether a change takes its words from a case. Such a change mends the case, and not the tool.

use serde_json::{Value, json};

use crate::json::strings;
use crate::project::Case;
use crate::text::has_word;

/// This many of a question's words in a row are a quotation.
const QUOTED_WORDS: usize = 6;

fn words(text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(Into::into)
        .collect()
}

fn prose(value: &Value) -> String {
    words(&strings(value).join(" ")).join(" ")
}

fn arguments(case: &Case) -> Value {
    json!(
        case.expected()
            .iter()
            .map(|call| &call.args)
            .collect::<Vec<_>>()
    )
}

/// Tells whether `new` holds a phrase that `old` does not.
fn added(new: &Value, old: &Value) -> impl Fn(&[String]) -> bool + use<> {
    let new = prose(new);
    let old = prose(old);
    move |phrase| {
        let phrase = phrase.join(" ");
        !phrase.is_empty() && has_word(&new, &phrase) && !has_word(&old, &phrase)
    }
}

/// How `new` quotes a question or an answer, which `old` does not.
pub fn quotes_a_case<'a>(
    new: &Value,
    old: &Value,
    cases: impl IntoIterator<Item = &'a Case>,
) -> Option<String> {
    let pasted = added(new, old);
    cases.into_iter().find_map(|case| {
        let quotes = |question: Vec<String>| {
            question.len() > 2
                && question
                    .windows(QUOTED_WORDS.min(question.len()))
                    .any(&pasted)
        };
        if case.ask.iter().any(|ask| quotes(words(ask.as_str()))) {
            return Some(format!(
                "it pastes the question of {} into the definition",
                case.id
            ));
        }
        // A fact that is also an argument is something that the definition may well have to list.
        let arguments = prose(&arguments(case));
        let mut facts = case.answer.contains.iter().map(|fact| words(fact.as_str()));
        let leaked = facts.any(|fact| {
            fact.concat().len() > 2 && pasted(&fact) && !has_word(&arguments, &fact.join(" "))
        });
        leaked.then(|| format!("it pastes the answer to {} into the definition", case.id))
    })
}

/// How `new` gives away an expected argument that is nowhere in what came `from_server`.
pub fn gives_away(new: &Value, from_server: &Value, case: &Case) -> Option<String> {
    let pasted = added(new, from_server);
    let mut values = Vec::new();
    collect_values(&arguments(case), &mut values);
    for condition in case
        .expected()
        .iter()
        .filter_map(|call| call.condition.as_ref())
    {
        let quoted = condition.as_str().split(['\'', '"']).skip(1).step_by(2);
        values.extend(quoted.filter(|text| text.len() > 2).map(str::to_owned));
    }
    let value = values.into_iter().find(|value| pasted(&words(value)))?;
    Some(format!(
        "it takes \"{value}\" from the case {}, and no server gave that value",
        case.id
    ))
}

/// Every string and number, but for those so short that any text may hold them.
fn collect_values(value: &Value, values: &mut Vec<String>) {
    match value {
        Value::String(text) if text.len() > 2 => values.push(text.clone()),
        Value::Number(number) if number.to_string().len() > 1 => values.push(number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| collect_values(item, values)),
        Value::Object(map) => map.values().for_each(|item| collect_values(item, values)),
        _ => {}
    }
}

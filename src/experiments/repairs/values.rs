//! Listing the values of a code, from what the server itself returns. No I/O.

use indexmap::IndexMap;
use serde_json::json;

use super::errors::Remedy;
use super::harvest::Harvest;
use super::{Repair, neighbours, telling};
use crate::json::{Object, pointer_steps};
use crate::mcp::{Tool, codes, schema};
use crate::project::Case;
use crate::text::{has_word, list as in_words};

/// More than this is data, not a vocabulary.
const FEW: usize = 12;

/// The parameters of `tool` for which the case expects a code that its definition never shows.
pub fn open_codes(tool: &Tool, case: &Case) -> Vec<String> {
    let shown = format!("{} {}", tool.definition, case.question());
    let unseen = case
        .calls_to(tool)
        .flat_map(|call| codes::unseen(tool.schema(), &json!(call.args), &call.known, &shown));
    unseen
        .filter_map(|code| {
            pointer_steps(&code.pointer)
                .try_into()
                .ok()
                .map(|[name]: [String; 1]| name)
        })
        .collect()
}

/// Each value of `parameter` with the records that hold it, if the values are few and repeat.
fn holders<'a>(
    tool: &Tool,
    parameter: &str,
    records: &'a [Object],
) -> Option<IndexMap<&'a str, Vec<&'a Object>>> {
    let node = schema::property(tool.schema(), tool.schema(), parameter);
    let pattern = node["pattern"]
        .as_str()
        .and_then(|pattern| regex::Regex::new(pattern).ok());
    let stem = |name: &str| {
        name.to_lowercase()
            .trim_end_matches("code")
            .trim_end_matches("id")
            .trim_end_matches('_')
            .to_owned()
    };
    let mut holders = IndexMap::<&str, Vec<&Object>>::new();
    for record in records {
        let fitting = record
            .iter()
            .filter_map(|(key, value)| Some((key, value.as_str()?)))
            .filter(|(key, value)| match &pattern {
                Some(pattern) => {
                    pattern.is_match(value)
                        && (stem(key) == stem(parameter) || pattern.as_str().starts_with('^'))
                }
                None => *key == parameter || stem(key) == stem(parameter) && !stem(key).is_empty(),
            });
        fitting.for_each(|(_, value)| holders.entry(value).or_default().push(record));
    }
    let uses: usize = holders.values().map(Vec::len).sum();
    if holders.len() > FEW || uses <= holders.len() {
        return None;
    }
    holders.sort_keys();
    Some(holders)
}

/// Every value of `parameter` that the server has. Empty unless a listing of them all is at hand.
pub fn all_values<'a>(tool: &Tool, parameter: &str, harvest: &'a Harvest) -> Vec<&'a str> {
    holders(tool, parameter, &harvest.unfiltered)
        .into_iter()
        .flat_map(IndexMap::into_keys)
        .collect()
}

/// The values of `parameter` that the server has returned, and what they mean.
pub fn known(tool: &Tool, parameter: &str, harvest: &Harvest) -> Option<Remedy> {
    let holders = holders(tool, parameter, &harvest.records)?;
    let values: Vec<String> = holders.keys().map(|&value| value.into()).collect();
    let meanings = match labels(&holders) {
        Some(labels) => {
            let pairs = values
                .iter()
                .zip(labels)
                .map(|(value, label)| format!("{value} is {label}"));
            pairs.collect::<Vec<_>>().join(", ")
        }
        None => format!("Use {}", in_words(&values, "or")),
    };
    Some(Remedy::OneOf { values, meanings })
}

pub const REVIEW: &str = "these values come from the server's data. Check that they may be shown to every user, and that none is missing";

const PARTIAL: &str = "these are only the values that the cases' own calls returned. Add the others, and check that every user may see them";

fn never_shown(tool: &Tool, parameter: &str) -> String {
    format!(
        "{} does not say which {parameter} codes exist, so the model made one up",
        tool.id
    )
}

/// A patch that lists the values of `parameter`.
pub fn list(tool: &Tool, parameter: &str, harvest: &Harvest) -> Option<Repair> {
    let Remedy::OneOf { values, meanings } = known(tool, parameter, harvest)? else {
        return None;
    };
    let mut change = telling(tool, parameter, &format!("{meanings}."));
    // An `enum` that lacks a value would make that value impossible to ask for.
    let mut review = PARTIAL;
    if all_values(tool, parameter, harvest) == values {
        change["inputSchema"]["properties"][parameter]["enum"] = values.into();
        review = REVIEW;
    }
    let purpose = format!("list the values of {parameter} in {}", tool.id);
    let repair = Repair::of_definition(tool, "values", &change, purpose)?;
    Some(Repair {
        review: Some(review.into()),
        ..repair.finding(never_shown(tool, parameter))
    })
}

/// A sentence that sends the model to another tool for the value. That tool is not called, so none
/// of its data gets into the patch.
pub fn point_to(tool: &Tool, parameter: &str, others: &[&Tool]) -> Option<Repair> {
    let wanted = neighbours::words(parameter);
    let stem = parameter.trim_end_matches("_id").trim_end_matches("_code");
    let in_name = |other: &&&Tool| !neighbours::words(&other.name).is_disjoint(&wanted);
    let in_text = |other: &&&Tool| {
        let text = format!(
            "{} {}",
            other.description(),
            other.definition["outputSchema"]
        );
        has_word(&text, stem) || !neighbours::words(&text).is_disjoint(&wanted)
    };
    // A tool that itself needs the value cannot be where it comes from.
    let mut others = others.to_vec();
    others.retain(|other| schema::required(other.schema()).all(|name| name != parameter));
    let source = others
        .iter()
        .find(in_name)
        .or_else(|| others.iter().find(in_text))?;
    let sentence = format!("Do not guess it: get it from {}.", source.published_name());
    let purpose = format!(
        "say in {} that {parameter} comes from {}",
        tool.id, source.id
    );
    let repair = Repair::of_definition(
        tool,
        "source",
        &telling(tool, parameter, &sentence),
        purpose,
    )?;
    Some(repair.finding(format!(
        "{} does not say where to find {parameter}, so the model made one up",
        tool.id
    )))
}

/// A field that names each value: the same wherever the value occurs, and different for each.
fn labels<'a>(holders: &IndexMap<&str, Vec<&'a Object>>) -> Option<Vec<&'a str>> {
    let keys = holders.values().flatten().flat_map(|record| record.keys());
    crate::text::unique(keys).into_iter().find_map(|key| {
        let label = |records: &Vec<&'a Object>| {
            let seen = crate::text::unique(
                records
                    .iter()
                    .filter_map(|record| record.get(key)?.as_str()),
            );
            seen.first().copied().filter(|label| {
                seen.len() == 1 && label.len() <= 40 && !codes::looks_like_code(label)
            })
        };
        let labels: Vec<_> = holders.values().map(label).collect::<Option<_>>()?;
        let distinct = crate::text::unique(&labels).len() == labels.len();
        (distinct && !labels.iter().any(|label| holders.contains_key(label))).then_some(labels)
    })
}

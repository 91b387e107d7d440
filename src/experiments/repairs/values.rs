//! Listing the values of a code, from what the server itself returns. No I/O.

use indexmap::IndexMap;
use serde_json::json;

use super::{Repair, described};
use crate::json::Object;
use crate::mcp::{Tool, codes, schema};
use crate::project::Case;
use crate::text::list as in_words;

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
            schema::pointer_steps(&code.pointer).try_into().ok().map(|[name]: [String; 1]| name)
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
    let pattern = node["pattern"].as_str().and_then(|pattern| regex::Regex::new(pattern).ok());
    let stem = |name: &str| {
        name.to_lowercase()
            .trim_end_matches("code")
            .trim_end_matches("id")
            .trim_end_matches('_')
            .to_owned()
    };
    let mut holders = IndexMap::<&str, Vec<&Object>>::new();
    for record in records {
        let fitting = record.iter().filter_map(|(key, value)| Some((key, value.as_str()?))).filter(
            |(key, value)| match &pattern {
                Some(pattern) => {
                    pattern.is_match(value)
                        && (stem(key) == stem(parameter) || pattern.as_str().starts_with('^'))
                }
                None => *key == parameter || stem(key) == stem(parameter) && !stem(key).is_empty(),
            },
        );
        fitting.for_each(|(_, value)| holders.entry(value).or_default().push(record));
    }
    let uses: usize = holders.values().map(Vec::len).sum();
    if holders.len() > FEW || uses <= holders.len() {
        return None;
    }
    holders.sort_keys();
    Some(holders)
}

pub fn known_values<'a>(tool: &Tool, parameter: &str, records: &'a [Object]) -> Vec<&'a str> {
    holders(tool, parameter, records).into_iter().flat_map(IndexMap::into_keys).collect()
}

/// A patch that lists the values of `parameter`.
pub fn list(tool: &Tool, parameter: &str, records: &[Object]) -> Option<Repair> {
    let node = schema::property(tool.schema(), tool.schema(), parameter);
    let holders = holders(tool, parameter, records)?;
    let values: Vec<_> = holders.keys().collect();
    let meanings = match labels(&holders) {
        Some(labels) => values
            .iter()
            .zip(labels)
            .map(|(value, label)| format!("{value} is {label}"))
            .collect::<Vec<_>>()
            .join(", "),
        None => format!("One of {}", in_words(&values, "or")),
    };
    let description = described(node, &format!("{meanings}."));
    let change = json!({"inputSchema": {"properties": {parameter: {"enum": values, "description": description}}}});
    let repair = Repair::new(
        &tool.id,
        "values",
        change,
        format!("list the values of {parameter} in {}", tool.id),
    )?;
    let review = "these values come from the server's data, and a definition is public. Check that they may be shown, and that none is missing";
    Some(Repair { review: Some(review.into()), ..repair })
}

/// A field that names each value: the same wherever the value occurs, and different for each.
fn labels<'a>(holders: &IndexMap<&str, Vec<&'a Object>>) -> Option<Vec<&'a str>> {
    let keys = holders.values().flatten().flat_map(|record| record.keys());
    crate::text::unique(keys).into_iter().find_map(|key| {
        let label = |records: &Vec<&'a Object>| {
            let seen =
                crate::text::unique(records.iter().filter_map(|record| record.get(key)?.as_str()));
            seen.first().copied().filter(|label| {
                seen.len() == 1 && label.len() <= 40 && !codes::looks_like_code(label)
            })
        };
        let labels: Vec<_> = holders.values().map(label).collect::<Option<_>>()?;
        let distinct = crate::text::unique(&labels).len() == labels.len();
        (distinct && !labels.iter().any(|label| holders.contains_key(label))).then_some(labels)
    })
}

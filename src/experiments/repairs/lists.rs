//! Results that are cut with no sign of it, or that are too long. No I/O.

use serde_json::{Value, json};

use super::{Repair, described, literals, member};
use crate::checked::template::escape;
use crate::host::Setting;
use crate::json::pointer_steps;
use crate::mcp::rewrite::parts::{Field, fields};
use crate::mcp::rewrite::{RewrittenPart, Within, json_of};
use crate::mcp::{Tool, ToolResult, schema};
use crate::text::{count, list};

const PAGING: [&str; 12] = [
    "limit", "offset", "page", "cursor", "max", "count", "size", "skip", "top", "start", "after",
    "first",
];
/// A shorter list is hardly a page.
const SHORTEST_PAGE: usize = 3;
/// More keys than this are the entries of a map, and not the fields of a record.
const MOST_DROPPED: usize = 24;

/// The parameters of `tool` that ask for more, or for less.
fn paging_parameters(tool: &Tool) -> Vec<&String> {
    let names = schema::properties(tool.schema()).map(|(name, _)| name);
    names
        .filter(|name| PAGING.iter().any(|word| name.to_lowercase().contains(word)))
        .collect()
}

/// A condition on the length of the result's list, and that length.
fn list_in(result: &ToolResult) -> Option<(String, usize)> {
    let is_a_list = |it: &str| format!("{it} is sequence and {it} | length");
    match json_of(result) {
        Value::Array(items) => Some((is_a_list("json"), items.len())),
        Value::Object(map) => {
            let lists = map
                .iter()
                .filter_map(|(key, value)| Some((key, value.as_array()?.len())));
            let (key, length) = lists.max_by_key(|(_, length)| *length)?;
            Some((is_a_list(&member("json", key)), length))
        }
        _ => Some((
            "text | trim | lines | length".into(),
            result.text().trim().lines().count(),
        )),
    }
}

/// A sign that the list in `result` may go on, if it looks like a full page.
pub fn sign_of_a_cut(tool: &Tool, result: &ToolResult) -> Option<Repair> {
    let (length_of, length) = list_in(result)?;
    let paging = paging_parameters(tool);
    let is_round = length % 5 == 0;
    if length < SHORTEST_PAGE || paging.is_empty() && !is_round {
        return None;
    }
    let way_on = if paging.is_empty() {
        "Call again with a narrower request to see the rest.".to_owned()
    } else {
        format!("Call again with {} to get the rest.", list(&paging, "or"))
    };
    let sign = format!(
        "Only the first {length} are shown: the list is truncated, and there may be more. {way_on}"
    );
    let text = format!("{{{{ text }}}}\n{}", escape(&sign));
    let part = RewrittenPart {
        within: Within::Result,
        text: sign,
        name: format!("a sign in the result of {} that the list is cut", tool.id),
        ..RewrittenPart::default()
    };
    let rule = json!({"when": format!("{length_of} == {length}"), "text": text});
    let advice = format!(
        "A list from {} may be truncated with no sign of it. {way_on}",
        tool.published_name()
    );
    Some(Repair {
        finding: Some(format!(
            "{} cuts its list at {length} and does not say so, so the model takes it for the whole",
            tool.id
        )),
        as_setting: Some(Setting::paragraph(&advice)),
        ..Repair::of_rule(tool, "cut", rule, part)?
    })
}

/// A key such as `src/main.rs` is one of the tool's findings, and no field that its author could drop.
fn is_keyed_by_data(field: &Field) -> bool {
    let steps = pointer_steps(&field.pointer);
    steps.iter().any(|step| step.contains(['/', '\\', '.']))
}

/// Drops the largest fields that are not `needed`, until `result` has at most `room` characters.
pub fn shorter(
    tool: &Tool,
    result: &ToolResult,
    room: usize,
    is_needed: impl Fn(&Field) -> bool,
) -> Option<Repair> {
    let size_of = |field: &Field| {
        let key = field.pointer.rsplit('/').next().unwrap_or_default();
        field
            .values
            .iter()
            .map(|value| value.to_string().len() + key.len() + r#""":,"#.len())
            .sum()
    };
    let mut spare: Vec<(usize, Field)> = Vec::new();
    spare.extend(
        fields(result)
            .into_iter()
            .filter(|it| !is_needed(it) && !is_keyed_by_data(it))
            .map(|it| (size_of(&it), it)),
    );
    spare.sort_by_key(|(size, _)| std::cmp::Reverse(*size));
    let whole = result.text().chars().count();
    let mut left = whole;
    let mut dropped = Vec::new();
    for (size, field) in spare {
        if left <= room {
            break;
        }
        left = left.saturating_sub(size);
        dropped.push(field);
    }
    if dropped.len() > MOST_DROPPED {
        return None;
    }
    let names = list(dropped.iter().map(Field::name), "and");
    let noun = if dropped.len() == 1 {
        "field"
    } else {
        "fields"
    };
    let part = RewrittenPart {
        within: Within::Result,
        pointer: dropped.first()?.pointer.clone(),
        text: names.clone(),
        is_removed: true,
        name: format!("the {noun} {names} in the result of {}", tool.id),
        ..RewrittenPart::default()
    };
    let pointers = literals(dropped.iter().map(|field| &field.pointer));
    let rule = json!({"json": format!("json | without_field({pointers})")});
    Some(Repair {
        purpose: format!(
            "drop the {noun} {names}, which no step used, from the result of {}",
            tool.id
        ),
        finding: Some(format!(
            "{} returned {}, most of which the task does not need",
            tool.id,
            count(whole, "character")
        )),
        ..Repair::of_rule(tool, "shorter", rule, part)?
    })
}

/// A sentence on how to ask `tool` for less.
pub fn ask_for_less(tool: &Tool) -> Option<Repair> {
    let paging = paging_parameters(tool);
    paging.first()?;
    let sentence = format!(
        "The result can be very long. Use {} to ask for less.",
        list(paging, "and")
    );
    let change = json!({"description": described(&tool.definition, &sentence)});
    let purpose = format!("say in the description of {} how to ask for less", tool.id);
    Repair::of_definition(tool, "ask-for-less", &change, purpose)
}

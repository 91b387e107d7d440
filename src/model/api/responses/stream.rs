//! A whole reply of the Responses API as its stream of events.

use serde_json::{Value, json};

use crate::json::merge;
use crate::model::api::{items, named_events, number};

pub fn events(whole: &Value) -> String {
    let mut start = whole.clone();
    merge(
        &mut start,
        &json!({"status": "in_progress", "output": [], "usage": null}),
    );
    let mut events = vec![json!({"type": "response.created", "response": start})];
    for (index, item) in items(&whole["output"]).enumerate() {
        for mut event in item_events(item) {
            event["output_index"] = index.into();
            events.push(event);
        }
    }
    let end = if whole["status"] == "incomplete" {
        "incomplete"
    } else {
        "completed"
    };
    let mut whole = whole.clone();
    // Some servers leave out the sum, and Codex fails without it.
    if let Some(usage) = whole.get_mut("usage").and_then(Value::as_object_mut) {
        let counts = ["input_tokens", "output_tokens"].map(|key| usage.get(key).map_or(0, number));
        usage
            .entry("total_tokens")
            .or_insert(counts.iter().sum::<u64>().into());
    }
    events.push(json!({"type": format!("response.{end}"), "response": whole}));
    for (place, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = place.into();
    }
    named_events(&events)
}

/// The events of one item, less the fields that all of them carry.
fn item_events(item: &Value) -> Vec<Value> {
    let mut opening = item.clone();
    let mut events = Vec::new();
    let mut in_one_piece = |event: &str, key: &str| {
        opening[key] = "".into();
        events.push(json!({"type": format!("response.{event}.delta"), "delta": item[key]}));
        events.push(json!({"type": format!("response.{event}.done"), key: item[key]}));
    };
    match item["type"].as_str() {
        Some("function_call") => in_one_piece("function_call_arguments", "arguments"),
        Some("custom_tool_call") => in_one_piece("custom_tool_call_input", "input"),
        Some("message") => {
            opening["content"] = json!([]);
            events.extend(items(&item["content"]).enumerate().flat_map(part_events));
        }
        _ => {}
    }
    for event in &mut events {
        event["item_id"] = item["id"].clone();
    }
    events.insert(
        0,
        json!({"type": "response.output_item.added", "item": opening}),
    );
    events.push(json!({"type": "response.output_item.done", "item": item}));
    events
}

fn part_events((index, part): (usize, &Value)) -> [Value; 4] {
    let (kind, key) = if part["type"] == "refusal" {
        ("refusal", "refusal")
    } else {
        ("output_text", "text")
    };
    let mut empty = part.clone();
    merge(&mut empty, &json!({key: ""}));
    let events = [
        json!({"type": "response.content_part.added", "part": empty}),
        json!({"type": format!("response.{kind}.delta"), "delta": part[key], "logprobs": []}),
        json!({"type": format!("response.{kind}.done"), key: part[key], "logprobs": []}),
        json!({"type": "response.content_part.done", "part": part}),
    ];
    events.map(|mut event| {
        event["content_index"] = index.into();
        event
    })
}

//! The results of a run without any text that a server or a model wrote.
//!
//! A baseline is uploaded and shared. So the fields that it keeps are listed, and one that is added
//! to the results later stays out until somebody decides otherwise.

use serde_json::{Value, json};

use crate::json::Object;

#[rustfmt::skip]
const CELL_FIELDS: [&str; 23] = [
    "case", "host", "model", "status", "passed", "trials", "errors", "rehearsed", "failure",
    "blocked", "forbidden", "decided", "answer_unchecked", "pass_rate", "detect", "interval", "k",
    "pass_k", "wordings", "usage", "not_simulated", "breaches", "passed_before",
];

/// `results` are those of `run` or `blame`.
pub fn of(results: &Value) -> Value {
    let cells = results["cells"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|cell| {
            let kept = CELL_FIELDS
                .iter()
                .filter_map(|&key| Some((key.into(), cell.get(key)?.clone())));
            kept.collect::<Object>()
        });
    json!({
        "cells": cells.collect::<Vec<_>>(),
        "usage": results["usage"],
        "reused_trials": results["reused_trials"],
        "stopped": results["stopped"].is_string().then_some("it stopped early"),
    })
}

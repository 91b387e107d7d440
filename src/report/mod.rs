//! Tables, JSON and pages from results.

pub mod alerts;
mod findings;
pub mod github;
pub mod html;
pub mod junit;
pub mod markdown;
mod markup;
mod outline;
mod redacted;
mod remedies;
mod runs;
pub mod sarif;
mod sensitivity;
pub mod story;
pub mod summary;
pub mod terminal;
pub mod wording;

pub use runs::Runs;

use serde::Serialize;
use serde_json::{Value, json};

/// What `--format json` prints: the results under their format, less what only the store needs.
pub fn json(results: &impl Serialize) -> String {
    let mut whole = json!({"format": crate::experiments::run::JSON_FORMAT});
    if let (Some(whole), Value::Object(fields)) = (whole.as_object_mut(), json!(results)) {
        whole.extend(fields);
    }
    drop_stored(&mut whole);
    format!("{whole:#}\n")
}

fn drop_stored(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.shift_remove("_stored");
            map.values_mut().for_each(drop_stored);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_stored),
        _ => {}
    }
}

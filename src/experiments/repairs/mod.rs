//! Ways to supply what a definition lacks. `blame` tries them, and `suggest` measures them.

mod copying;
mod for_hosts;
pub mod from_the_question;
mod harvest;
mod values;
mod writer;

use serde_json::{Value, json};

pub use copying::quotes_a_case;
pub use for_hosts::read_only_question;
pub use harvest::Harvest;
pub use values::known_values;
pub use writer::{Complaint, Written, write};

use crate::host::View;
use crate::lab::Lab;
use crate::project::{Case, Patch};
use crate::text::{slug, unique};

/// A patch that has yet to be tried.
#[derive(Clone)]
pub struct Repair {
    pub patch: Patch,
    /// What it does, as a command.
    pub purpose: String,
    /// What a person must check before taking it.
    pub review: Option<String>,
    /// Why it is not even tried.
    pub refusal: Option<String>,
}

impl Repair {
    fn new(tool: &str, kind: &str, change: Value, purpose: String) -> Option<Self> {
        let patch = serde_json::from_value(json!({"tools": {tool: change}})).ok()?;
        Some(Self::of(Patch { name: format!("{}-{kind}", slug(tool, 5)), ..patch }, purpose))
    }

    pub fn of(patch: Patch, purpose: String) -> Self {
        Self { patch, purpose, review: None, refusal: None }
    }
}

/// The description of a parameter, with `more` after it.
fn described(parameter: &Value, more: &str) -> String {
    format!("{} {more}", parameter["description"].as_str().unwrap_or_default()).trim().to_owned()
}

/// Those that need no model, for the tools that the case expects and any that were `blamed`.
pub async fn mechanical(
    lab: &impl Lab,
    harvest: &Harvest,
    view: &View,
    case: &Case,
    blamed: &[String],
) -> Vec<Repair> {
    let named = blamed.iter().chain(case.expected().iter().flat_map(|call| call.tool.iter()));
    let mut repairs = Vec::new();
    for tool in unique(named).into_iter().filter_map(|name| view.catalog.find(name)) {
        for parameter in values::open_codes(tool, case) {
            repairs.extend(values::list(tool, &parameter, harvest.records(lab).await));
        }
        repairs.extend(for_hosts::all(tool, view, case));
    }
    repairs
}

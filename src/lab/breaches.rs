//! Noticing what breaks the protocol, even where the host lets it pass. No I/O.

use indexmap::{IndexMap, IndexSet};

use crate::mcp::Catalog;
use crate::mcp::protocol::list_warnings;
use crate::text::count;
use crate::trial::trace::Trace;

/// Of lists, and of results. The rest are counted.
const MOST_WARNINGS: usize = 5;

pub struct Breaches {
    lists: IndexSet<String>,
    /// The first breach in each tool's results.
    results: IndexMap<String, String>,
}

impl Breaches {
    pub fn in_lists(catalog: &Catalog) -> Self {
        Self {
            lists: list_warnings(catalog).into_iter().collect(),
            results: IndexMap::new(),
        }
    }

    pub fn watch(&mut self, trace: &Trace) {
        self.lists.extend(trace.list_warnings.iter().cloned());
        for (_, call) in trace.calls() {
            if let Some(breach) = call.breaches.first() {
                self.results
                    .entry(call.name().to_owned())
                    .or_insert_with(|| breach.text.clone());
            }
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut results: Vec<_> = (self.results.iter())
            .map(|(tool, text)| {
                format!(
                    "A result of {tool} breaks the protocol: {text}. Many real clients refuse it."
                )
            })
            .collect();
        // Trials end in no fixed order.
        results.sort();
        [self.lists.iter().cloned().collect(), results]
            .into_iter()
            .flat_map(the_first)
            .collect()
    }
}

fn the_first(mut warnings: Vec<String>) -> Vec<String> {
    if warnings.len() > MOST_WARNINGS {
        let more = warnings.split_off(MOST_WARNINGS).len();
        warnings.push(format!("And {} of this sort.", count(more, "more fault")));
    }
    warnings
}

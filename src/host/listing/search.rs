//! The search tool behind which a host defers the servers' tools.

use serde_json::json;

use super::Listing;
use crate::host::{Origin, Shown, View};
use crate::mcp::Catalog;

pub const NAME: &str = "tool_search";
/// BM25's usual constants.
const K1: f64 = 1.2;
const B: f64 = 0.75;

pub(super) fn tool(catalog: &Catalog) -> Shown {
    let servers = crate::text::list(catalog.servers.iter().map(|server| &server.name), "and");
    let description = format!("Finds tools from {servers}. What it finds can be called next.");
    let query = json!({"type": "string", "description": "Words that describe the tool needed."});
    let parameters =
        json!({"type": "object", "properties": {"query": query}, "required": ["query"]});
    Shown::new(NAME, &description, parameters, Origin::Search)
}

fn words(text: &str) -> Vec<String> {
    let parts = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    parts
        .map(|word| word.to_lowercase().trim_end_matches('s').to_owned())
        .collect()
}

impl Listing {
    /// The names of the deferred tools that fit `query`, best first, ranked by BM25.
    pub fn search(&self, view: &View, query: &str) -> Vec<String> {
        let tools: Vec<&Shown> = view.tools.iter().filter(|shown| shown.deferred).collect();
        let texts: Vec<_> = tools
            .iter()
            .map(|tool| words(&format!("{} {}", tool.name, tool.description)))
            .collect();
        let total = texts.len() as f64;
        let mean_length = texts.iter().map(Vec::len).sum::<usize>() as f64 / total;
        let mut scores: Vec<_> = tools.iter().map(|tool| (0.0, &tool.name)).collect();
        for term in words(query) {
            let holders = texts.iter().filter(|text| text.contains(&term)).count() as f64;
            let rarity = (1.0 + (total - holders + 0.5) / (holders + 0.5)).ln();
            for (text, (score, _)) in texts.iter().zip(&mut scores) {
                let uses = text.iter().filter(|word| **word == term).count() as f64;
                let damping = K1 * (1.0 - B + B * text.len() as f64 / mean_length);
                *score += rarity * uses * (K1 + 1.0) / (uses + damping);
            }
        }
        scores.retain(|(score, _)| *score > 0.0);
        scores.sort_by(|a, b| b.0.total_cmp(&a.0));
        let hits = scores.into_iter().take(self.search_hits.unwrap_or(8));
        hits.map(|(_, name)| name.clone()).collect()
    }
}

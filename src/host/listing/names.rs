//! The names that a host gives to tools.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Listing;
use crate::checked::checked_string;
use crate::checked::template::scope;
use crate::error::Abort;
use crate::json::fingerprint;
use crate::mcp::Tool;
use crate::text::{head, tail};

scope!(NameScope: "server", "tool");

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Overflow {
    #[default]
    Cut,
    Middle,
    Hash,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Collision {
    #[default]
    Prefix,
    Error,
    FirstWins,
    LastWins,
    Hash,
}

/// The inside of a character class, such as `A-Za-z0-9_`.
#[derive(Debug, Clone)]
pub struct Alphabet {
    source: String,
    outside: regex::Regex,
}

impl Alphabet {
    pub fn as_str(&self) -> &str {
        &self.source
    }
}

impl std::str::FromStr for Alphabet {
    type Err = &'static str;

    fn from_str(source: &str) -> Result<Self, Self::Err> {
        let outside = regex::Regex::new(&format!("[^{source}]"))
            .map_err(|_| "expected the inside of a character class, such as A-Za-z0-9_-")?;
        Ok(Self {
            source: source.to_owned(),
            outside,
        })
    }
}

checked_string!(Alphabet);

/// Why a tool is left out.
type Omitted = String;

/// Each tool's name, or why it lost it. The outer error is a host that refuses to start.
pub fn assign(listing: &Listing, tools: &[&Tool]) -> Result<Vec<Result<String, Omitted>>, Abort> {
    let wanted: Vec<String> = tools.iter().map(|tool| wanted(listing, tool)).collect();
    let mut claims = HashMap::<&str, Vec<usize>>::new();
    for (index, name) in wanted.iter().enumerate() {
        claims.entry(name).or_default().push(index);
    }
    let name = |(index, name): (usize, &String)| {
        let tool = tools[index];
        let rivals = &claims[name.as_str()];
        let yield_to = |winner: usize| {
            if winner == index {
                Ok(name.clone())
            } else {
                Err(format!("{} takes its name, {name}", tools[winner].id))
            }
        };
        Ok(match listing.collision {
            _ if rivals.len() == 1 => Ok(name.clone()),
            Collision::Error => return Err(format!("two tools are named {name}").into()),
            Collision::FirstWins => yield_to(rivals[0]),
            Collision::LastWins => yield_to(rivals[rivals.len() - 1]),
            Collision::Prefix
                if rivals
                    .iter()
                    .filter(|&&i| tools[i].server == tool.server)
                    .count()
                    == 1 =>
            {
                Ok(fit(listing, tool, format!("{}__{name}", tool.server)))
            }
            Collision::Prefix | Collision::Hash => Ok(hashed(listing, tool, name)),
        })
    };
    wanted.iter().enumerate().map(name).collect()
}

fn wanted(listing: &Listing, tool: &Tool) -> String {
    let name = match &listing.name {
        Some(name) => name.fill(&json!({"server": tool.server, "tool": tool.published_name()})),
        None => tool.published_name().to_owned(),
    };
    fit(listing, tool, name)
}

fn fit(listing: &Listing, tool: &Tool, mut name: String) -> String {
    if let Some(alphabet) = &listing.name_chars {
        name = alphabet.outside.replace_all(&name, "_").into_owned();
    }
    let Some(max) = listing
        .name_max
        .map(usize::from)
        .filter(|&max| name.chars().count() > max)
    else {
        return name;
    };
    let half = max.saturating_sub(3) / 2;
    match listing.name_overflow {
        Overflow::Cut => head(&name, max).to_owned(),
        Overflow::Middle => format!("{}...{}", head(&name, half), tail(&name, half)),
        Overflow::Hash => hashed(listing, tool, &name),
    }
}

fn hashed(listing: &Listing, tool: &Tool, name: &str) -> String {
    let hash = fingerprint(&(&tool.server, &tool.name));
    let hash = head(&hash, listing.hash_digits.unwrap_or(8).into());
    let room = listing
        .name_max
        .map_or(usize::MAX, usize::from)
        .saturating_sub(hash.len() + 1);
    format!("{}_{hash}", head(name, room))
}

//! `${NAME}` in a project's strings.

use std::sync::LazyLock;

use regex::Regex;

use crate::error::Mistake;
use crate::project::secrets::{Secrets, looks_secret, sure_vendor_keys};

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{(\w+)(?::-([^}]*))?\}").expect("the pattern is valid"));

pub fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    VARIABLE.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}

/// A plain word under a name like `PARTITION_KEY` is data, and scrubbing it would spoil results.
fn is_secret(name: &str, value: &str) -> bool {
    let plain_word = value.len() < 16 && value.chars().all(char::is_alphabetic);
    let surely = ["token", "secret", "passw", "pwd", "api", "authorization"]
        .iter()
        .any(|mark| name.to_lowercase().contains(mark));
    looks_secret(name) && (surely || !plain_word)
        || sure_vendor_keys(value).any(|key| key.start == 0)
}

/// Fills in `${NAME}` and `${NAME:-default}` in the value of `key`, and notes any secret.
pub fn expand(key: &str, text: &str, secrets: &Secrets) -> Result<String, Mistake> {
    if !text.contains("${") {
        if is_secret(key, text) {
            secrets.add(text.trim_start_matches("Bearer "));
        }
        return Ok(text.to_owned());
    }
    let mut missing = None;
    let filled = VARIABLE.replace_all(text, |found: &regex::Captures| {
        let default = found.get(2).map(|default| default.as_str().to_owned());
        let value = std::env::var(&found[1]).ok().or(default).unwrap_or_else(|| {
            missing = Some(found[1].to_owned());
            String::new()
        });
        if is_secret(key, &value) || is_secret(&found[1], &value) {
            secrets.add(&value);
        }
        value
    });
    match missing {
        Some(name) => {
            Err(format!("the environment variable {name} is not set; export it first").into())
        }
        None => Ok(filled.into_owned()),
    }
}

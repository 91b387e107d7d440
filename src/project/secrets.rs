//! Keeps keys out of everything that is shown or stored.

use std::ops::Range;
use std::sync::{Arc, LazyLock, RwLock};

use regex::Regex;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

/// Shorter values would also match ordinary text.
const SHORTEST: usize = 6;

/// What stands in a secret's place.
pub const SCRUBBED: &str = "[secret]";

/// These name a secret only as whole words.
pub const SHORT_MARKS: [&str; 6] = ["pat", "pwd", "pw", "sig", "signature", "jwt"];

/// The secrets in use. Text from a server or a model is scrubbed of them as it arrives.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Vec<SecretString>>>);

impl Secrets {
    pub fn add(&self, secret: &str) {
        if let Ok(mut all) = self.0.write()
            && secret.len() >= SHORTEST
            && !all.iter().any(|known| known.expose_secret() == secret)
        {
            all.push(secret.into());
        }
    }

    pub fn scrub(&self, mut text: String) -> String {
        for secret in self.0.read().iter().flat_map(|all| all.iter()) {
            if text.contains(secret.expose_secret()) {
                text = text.replace(secret.expose_secret(), SCRUBBED);
            }
        }
        text
    }

    /// For text that may be JSON, where an escape such as `\/` would hide a secret.
    pub fn scrub_body(&self, body: String) -> String {
        let body = self.scrub(body);
        let escaped = body.contains("\\/") || body.contains("\\u");
        let parsed = escaped.then(|| serde_json::from_str::<Value>(&body).ok()).flatten();
        let Some(parsed) = parsed else { return body };
        let mut clean = parsed.clone();
        self.scrub_json(&mut clean);
        if clean == parsed { body } else { clean.to_string() }
    }

    pub fn scrub_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.scrub(std::mem::take(text)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub_json(item)),
            Value::Object(map) => map.values_mut().for_each(|item| self.scrub_json(item)),
            _ => {}
        }
    }
}

/// Whether a variable, header or flag of this name is likely to hold a secret.
pub fn looks_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let marks = ["key", "token", "secret", "pass", "auth", "credential", "cookie", "dsn", "bearer"];
    // PWD by itself is the shell's working directory.
    let is_short_mark = |word| SHORT_MARKS.contains(&word) && name != "pwd";
    marks.iter().any(|mark| name.contains(mark)) || name.split(['_', '-']).any(is_short_mark)
}

/// The places of the keys in `text` that start as a well-known vendor's do.
pub fn vendor_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        let starts = "[sprs]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|eyJ|hf_|ntn_";
        Regex::new(&format!(r"(?-u)\b(?:{starts})[\w.-]{{7,}}[\w-]")).expect("the pattern is valid")
    });
    KEY.find_iter(text).map(|found| found.range())
}

/// The same, less what may be a name or an id, for where a false match would spoil data.
pub fn sure_vendor_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    vendor_keys(text)
        .filter(|key| key.len() >= 20 && text[key.clone()].contains(|c: char| c.is_ascii_digit()))
}

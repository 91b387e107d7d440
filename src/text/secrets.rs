//! Keeps keys out of everything that is shown or stored.

use std::sync::{Arc, RwLock};

use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

/// Shorter values would also match ordinary text.
const SHORTEST: usize = 6;

/// What stands in a secret's place.
pub const SCRUBBED: &str = "[secret]";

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
    marks.iter().any(|mark| name.contains(mark)) || name.ends_with("_pat")
}

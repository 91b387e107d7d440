//! `${NAME}` in a project's strings, and the secrets that such strings hold.

use std::path::Path;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use regex::Regex;

use super::secrets::{Secrets, is_plain_word, looks_secret, sure_vendor_keys};
use super::{ServerSpec, fixture};
use crate::error::Mistake;

/// A line or a user name of this length in a secret's place is not there by chance.
const LONG: usize = 16;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| regex(r"\$\{(\w+)(?::-([^}]*))?\}"));

pub fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    VARIABLE
        .captures_iter(text)
        .filter_map(|found| Some(found.get(1)?.as_str()))
}

/// A plain word under a name like `PARTITION_KEY` is data, and scrubbing it would spoil results.
fn is_secret(name: &str, value: &str) -> bool {
    let surely = ["token", "secret", "passw", "pwd", "api", "authorization"]
        .iter()
        .any(|mark| name.to_lowercase().contains(mark));
    looks_secret(name) && (surely || !is_plain_word(value))
}

/// Fills in `${NAME}` and `${NAME:-default}` in the value of `key`, and notes any secret.
pub fn expand(key: &str, text: &str, secrets: &Secrets) -> Result<String, Mistake> {
    let note = |value: &str| {
        secrets.add(value.trim_start_matches("Bearer "));
        value
            .lines()
            .filter(|line| line.len() >= LONG)
            .skip(1)
            .for_each(|line| secrets.add(line));
    };
    if !text.contains("${") && is_secret(key, text) {
        note(text);
    }
    let mut missing = None;
    let filled = VARIABLE.replace_all(text, |found: &regex::Captures| {
        let default = found.get(2).map(|default| default.as_str().to_owned());
        let value = std::env::var(&found[1])
            .ok()
            .or(default)
            .unwrap_or_else(|| {
                missing = Some(found[1].to_owned());
                String::new()
            });
        if is_secret(key, &value) || is_secret(&found[1], &value) {
            note(&value);
        }
        value
    });
    if let Some(name) = missing {
        return Err(format!("the environment variable {name} is not set; export it first").into());
    }
    for secret in &secrets_within(&filled) {
        secrets.add(secret);
    }
    Ok(filled.into_owned())
}

impl ServerSpec {
    /// Each string that may hold `${NAME}`, after the name that it stands under, if any.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        let words = self
            .command
            .iter()
            .chain(&self.reset)
            .flatten()
            .chain(&self.url);
        let oauth = self
            .oauth
            .iter()
            .flat_map(|o| [&o.client_id, &o.client_secret, &o.issuer]);
        let named = self
            .env
            .iter()
            .chain(&self.headers)
            .map(|(name, text)| (&**name, &**text));
        words
            .chain(oauth.flatten())
            .map(|text| ("", &**text))
            .chain(named)
    }

    /// As [`expand`], but for a server with a fixture, `${FIXTURE}` is the path `copy`.
    pub fn fill(
        &self,
        key: &str,
        text: &str,
        copy: &Path,
        secrets: &Secrets,
    ) -> Result<String, Mistake> {
        let fill = |found: &regex::Captures| {
            if self.fixture.is_some() && &found[1] == fixture::VARIABLE {
                copy.to_string_lossy().into_owned()
            } else {
                found[0].to_owned()
            }
        };
        let in_copy = VARIABLE.replace_all(text, fill);
        // Under a key such as TOKEN_FILE, the path would be taken for a secret.
        let key = if in_copy == text { key } else { "" };
        expand(key, &in_copy, secrets)
    }

    /// The error is a variable that is not set.
    pub fn note_secrets(&self, secrets: &Secrets) -> Result<(), Mistake> {
        // A flag and its value are two words.
        let lines = self
            .command
            .iter()
            .chain(&self.reset)
            .map(|words| words.join(" "));
        let lines: Vec<_> = lines.collect();
        let mut texts = self.texts().chain(lines.iter().map(|line| ("", &**line)));
        texts.try_for_each(|(name, text)| self.fill(name, text, Path::new(""), secrets).map(drop))
    }
}

/// The secrets inside a longer text: an address, a connection string, JSON or a command line.
fn secrets_within(text: &str) -> Vec<String> {
    static USER: LazyLock<Regex> =
        LazyLock::new(|| regex(r"://(?<all>([^/:@\s]*)(?::([^/\s]+))?)@"));
    static SCHEME: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?i-u)\b(bearer|basic) +([\w.~+/=-]+)"));
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"(?i-u:token|secret|password|passwd|pwd|(?:api|access|account|secret)[-_]?key|[?&](?:key|sig))";
        let value = r#"(?:"(?<a>[^"]+)"|'(?<b>[^']+)'|(?<c>[^\s&;"'{-][^\s&;"']*))"#;
        regex(&format!(
            r#"(?:{name}(?:=|"\s*:\s*)|--[a-zA-Z-]*{name} +){value}"#
        ))
    });
    // A plain word is a secret only in its place: a password `postgres` must not hide that word.
    let or_whole = |value: &str, whole: &str| {
        if is_plain_word(value) || value.len() < 6 {
            whole.to_owned()
        } else {
            value.to_owned()
        }
    };
    let mut found: Vec<_> = sure_vendor_keys(text)
        .map(|key| text[key].to_owned())
        .collect();
    for user in USER.captures_iter(text) {
        found.extend(match user.get(3) {
            Some(password) => Some(or_whole(password.as_str(), &user["all"])),
            None => Some(user[2].to_owned()).filter(|name| name.len() >= LONG),
        });
    }
    for header in SCHEME
        .captures_iter(text)
        .filter(|header| !is_plain_word(&header[2]))
    {
        found.push(header[2].to_owned());
        let pair = BASE64_STANDARD
            .decode(&header[2])
            .ok()
            .and_then(|b| String::from_utf8(b).ok());
        found.extend(pair.and_then(|pair| Some(or_whole(pair.split_once(':')?.1, &pair))));
    }
    for named in NAMED.captures_iter(text) {
        let value = ["a", "b", "c"].iter().find_map(|group| named.name(group));
        found.extend(value.map(|value| or_whole(value.as_str(), &named[0])));
    }
    let decoded = found
        .iter()
        .map(|secret| percent_decode_str(secret).decode_utf8_lossy().into());
    crate::text::unique(found.iter().cloned().chain(decoded))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_found_inside_longer_texts() {
        let cases: [(&str, &[&str]); 12] = [
            ("postgres://u:p%40ss-111@db/x", &["p%40ss-111", "p@ss-111"]),
            ("redis://:p@ss-111@db", &["p@ss-111"]),
            ("postgres://postgres:postgres@db", &["postgres:postgres"]),
            (
                "https://0123456789abcdef@logs.example/1",
                &["0123456789abcdef"],
            ),
            (
                "https://a.example/mcp?region=eu-west-1&api_key=k-111111",
                &["k-111111"],
            ),
            ("Server=db;Password=pw-111111;Port=5432", &["pw-111111"]),
            (
                r#"{"Authorization": "Bearer t-111111", "X-Api-Key": "k 222"}"#,
                &["t-111111", r#"Api-Key": "k 222""#],
            ),
            ("Basic dTpwdy0xMTExMTE=", &["dTpwdy0xMTExMTE=", "pw-111111"]),
            (
                "serve --access-token t-111111 --token=t-222222",
                &["t-111111", "t-222222"],
            ),
            (
                "serve --max-tokens 100000 --keyspace shop_data --token-file /run/token",
                &[],
            ),
            ("ssh://git@host.example/repo", &[]),
            ("a basic server for bearer tokens", &[]),
        ];
        for (text, secrets) in cases {
            assert_eq!(secrets_within(text), secrets, "{text}");
        }
    }
}

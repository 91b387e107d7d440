//! Keeps keys out of everything that is shown or stored.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock, PoisonError, RwLock};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use regex::{Regex, RegexBuilder};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

/// Shorter values would also match ordinary text.
const SHORTEST: usize = 6;
/// And shorter ones than this would match ordinary numbers, and base64 by chance.
const SHORTEST_ENCODED: usize = 8;

/// What stands in a secret's place.
pub const SCRUBBED: &str = "[secret]";

/// These name a secret only as whole words.
pub const SHORT_MARKS: [&str; 6] = ["pat", "pwd", "pw", "sig", "signature", "jwt"];

/// The secrets in use. Text from a server or a model is scrubbed of them as it arrives.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Known>>);

#[derive(Default)]
struct Known {
    /// Longest first, since one may be the start of another.
    all: Vec<SecretString>,
    /// Finds any of them, however it is escaped. Made on first use.
    finder: OnceLock<Regex>,
}

impl Secrets {
    pub fn add(&self, secret: &str) {
        let secret = secret.trim();
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if secret.len() >= SHORTEST && !known.all.iter().any(|old| old.expose_secret() == secret) {
            known.all.push(secret.into());
            known
                .all
                .sort_by_key(|secret| Reverse(secret.expose_secret().len()));
            known.finder.take();
        }
    }

    /// `None` while there is no secret.
    fn with_finder<T>(&self, work: impl FnOnce(&Regex) -> T) -> Option<T> {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        (!known.all.is_empty()).then(|| work(known.finder.get_or_init(|| finder(&known.all))))
    }

    pub fn scrub(&self, mut text: String) -> String {
        self.with_finder(|finder| scrub_text(finder, &mut text));
        text
    }

    /// For text that may be JSON, and must then stay valid.
    pub fn scrub_body(&self, body: String) -> String {
        let suspect = self.with_finder(|finder| body.contains("\\u") || finder.is_match(&body));
        if suspect != Some(true) {
            return body;
        }
        let Ok(parsed) = serde_json::from_str::<Value>(&body) else {
            return self.scrub(body);
        };
        let mut clean = parsed.clone();
        self.scrub_json(&mut clean);
        if clean == parsed {
            body
        } else {
            clean.to_string()
        }
    }

    pub fn scrub_json(&self, value: &mut Value) {
        self.with_finder(|finder| scrub_value(finder, value));
    }
}

fn scrub_text(finder: &Regex, text: &mut String) {
    if finder.is_match(text) {
        *text = finder.replace_all(text, SCRUBBED).into_owned();
    }
}

fn scrub_value(finder: &Regex, value: &mut Value) {
    match value {
        Value::String(text) => scrub_text(finder, text),
        Value::Number(number) => {
            let digits = number.to_string();
            if finder
                .find(&digits)
                .is_some_and(|found| found.len() >= SHORTEST_ENCODED)
            {
                *value = SCRUBBED.into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| scrub_value(finder, item)),
        Value::Object(map) => {
            map.values_mut().for_each(|item| scrub_value(finder, item));
            // A weak password may well be the name of a parameter, which has to stay.
            let in_key = |key: &str| {
                finder
                    .find_iter(key)
                    .any(|found| !is_plain_word(found.as_str()))
            };
            if map.keys().any(|key| in_key(key)) {
                for (mut key, item) in std::mem::take(map) {
                    if in_key(&key) {
                        scrub_text(finder, &mut key);
                    }
                    while map.contains_key(&key) {
                        key.push('_');
                    }
                    map.insert(key, item);
                }
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
}

fn finder(secrets: &[SecretString]) -> Regex {
    let secrets = secrets.iter().map(ExposeSecret::expose_secret);
    let forms =
        secrets.flat_map(|secret| std::iter::once(secret.to_owned()).chain(in_base64(secret)));
    let patterns: Vec<String> = forms
        .map(|form| form.chars().map(spellings).collect())
        .collect();
    let built = RegexBuilder::new(&patterns.join("|"))
        .size_limit(usize::MAX)
        .build();
    built.expect("every character is escaped")
}

/// The part of base64 text that depends on `secret` alone, at each of its three alignments.
fn in_base64(secret: &str) -> impl Iterator<Item = String> {
    let alignments = if secret.len() >= SHORTEST_ENCODED {
        3
    } else {
        0
    };
    (0..alignments).map(|before: usize| {
        let encoded =
            BASE64_STANDARD_NO_PAD.encode([&[0; 2][..before], secret.as_bytes()].concat());
        encoded[(before * 8).div_ceil(6)..(before + secret.len()) * 8 / 6].to_owned()
    })
}

/// A pattern for `c` as it is, and as JSON (nested or not), source code, a URL or HTML spell it.
fn spellings(c: char) -> String {
    if c.is_ascii_alphanumeric() {
        return c.into();
    }
    let percent: String = c
        .to_string()
        .bytes()
        .map(|byte| format!("%(?:25)?{byte:02x}"))
        .collect();
    let units = c
        .encode_utf16(&mut [0; 2])
        .iter()
        .map(|unit| format!(r"\\+u{unit:04x}"))
        .collect::<String>();
    let more = match c {
        '\n' => r"|\\+n",
        '\r' => r"|\\+r",
        '\t' => r"|\\+t",
        ' ' => r"|\+",
        '&' | '<' | '>' | '"' | '\'' | '/' => r"|&#?[0-9A-Za-z]{2,5};",
        _ => "",
    };
    let code = u32::from(c);
    format!(r"(?:(?i-u:{percent}|{units}|\\+x{code:02x}){more}|\\*\x{{{code:x}}})")
}

/// Whether `text` could as well be data as a secret.
pub fn is_plain_word(text: &str) -> bool {
    text.len() < 16 && text.chars().all(char::is_alphabetic)
}

/// Whether a variable, header or flag of this name is likely to hold a secret.
pub fn looks_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let marks = [
        "key",
        "token",
        "secret",
        "pass",
        "auth",
        "credential",
        "cookie",
        "dsn",
        "bearer",
    ];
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

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn knowing(all: &[&str]) -> Secrets {
        let secrets = Secrets::default();
        for secret in all {
            secrets.add(secret);
        }
        secrets
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 40, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default()
        })]

        #[test]
        fn a_secret_is_found_however_it_is_escaped(middle in r#"[a-c"\\/&<%+ \né😀'@]{0,8}"#) {
            let secret = format!("head-{middle}tail");
            let secrets = knowing(&[&secret]);
            let once = json!(secret).to_string();
            let ascii = secret.encode_utf16().map(|unit| match char::from_u32(unit.into()) {
                Some(c) if c.is_ascii_alphanumeric() => c.to_string(),
                _ => format!("\\u{unit:04X}"),
            });
            for form in [
                json!(once).to_string(),
                once.replace('/', "\\/"),
                ascii.collect(),
                utf8_percent_encode(&secret, NON_ALPHANUMERIC).to_string(),
                secret.replace('&', "&amp;").replace('<', "&lt;").replace('\'', "&#39;"),
            ] {
                let clean = secrets.scrub(form);
                prop_assert_eq!(clean.trim_matches(['"', '\\']), SCRUBBED);
            }
            let body = secrets.scrub_body(json!({&secret: [once]}).to_string());
            prop_assert_eq!(body, json!({SCRUBBED: ["\"[secret]\""]}).to_string());
        }
    }

    #[test]
    fn a_secret_is_found_in_base64_at_any_place() {
        for user in ["", "a:", "ab:", "abc:"] {
            let encoded = BASE64_STANDARD_NO_PAD.encode(format!("{user}made-up-password"));
            let clean = knowing(&["made-up-password"]).scrub(encoded);
            assert!(clean.replace(SCRUBBED, "").len() <= 7, "{clean}");
        }
    }

    #[test]
    fn a_secret_that_starts_as_another_does_goes_whole() {
        assert_eq!(
            knowing(&["abc123", "abc123456"]).scrub("abc123456".into()),
            SCRUBBED
        );
    }

    #[test]
    fn keys_and_numbers_are_scrubbed_but_no_entry_and_no_parameter_is_lost() {
        let mut value = json!({"token-1": 1, "token-2": 2, "password": 12_345_678});
        knowing(&["token-1", "token-2", "password", "12345678"]).scrub_json(&mut value);
        assert_eq!(
            value,
            json!({"[secret]": 1, "[secret]_": 2, "password": "[secret]"})
        );
    }
}

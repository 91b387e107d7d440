//! Finds personal data in text, and replaces each piece with a stand-in.

mod identifiers;
mod names;
mod stand_in;
mod vocabulary;

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;
use serde_json::Value;

pub use names::{People, is_full_name};
pub use vocabulary::{holds_people, may_hold_people};

use super::secret::Secret;
use crate::checked::Pattern;
use crate::project::secrets::sure_vendor_keys;

/// Takes the place of each letter and digit of a stand-in, in [`Clean::masked`].
pub const MASK: char = '\u{fffc}';

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Name,
    Email,
    Phone,
    Iban,
    Card,
    NationalId,
    IpAddress,
    /// An API key or a token.
    Key,
    /// A match of one of the user's own patterns.
    Pattern,
}

impl Kind {
    /// "1 email address", "2 email addresses".
    pub fn counted(self, n: u64) -> String {
        let (one, many) = match self {
            Self::Name => ("name", "names"),
            Self::Email => ("email address", "email addresses"),
            Self::Phone => ("phone number", "phone numbers"),
            Self::Iban => ("IBAN", "IBANs"),
            Self::Card => ("card number", "card numbers"),
            Self::NationalId => ("national id", "national ids"),
            Self::IpAddress => ("IP address", "IP addresses"),
            Self::Key => ("key", "keys"),
            Self::Pattern => ("match of your patterns", "matches of your patterns"),
        };
        format!(
            "{} {}",
            crate::text::grouped(n),
            if n == 1 { one } else { many }
        )
    }
}

/// Pieces of one text that do not overlap, by where they start.
#[derive(Default)]
struct Spans(BTreeMap<usize, (usize, Kind)>);

impl Spans {
    /// The first claim to a place stands.
    fn claim(&mut self, span: Range<usize>, kind: Kind) {
        let before = self.0.range(..span.end).next_back();
        if !span.is_empty() && before.is_none_or(|(_, (end, _))| *end <= span.start) {
            self.0.insert(span.start, (span.end, kind));
        }
    }

    /// Claims whatever part of `span` is still free.
    fn claim_rest(&mut self, span: Range<usize>, kind: Kind) {
        let taken = self
            .0
            .range(..span.end)
            .rev()
            .map(|(start, (end, _))| *start..*end);
        let taken: Vec<_> = taken.take_while(|taken| taken.end > span.start).collect();
        let mut end = span.end;
        for taken in taken {
            self.claim(taken.end..end, kind);
            end = taken.start;
        }
        self.claim(span.start..end, kind);
    }

    fn replace_in(&self, text: &str, replacement: impl Fn(Kind, &str) -> String) -> String {
        let mut out = String::with_capacity(text.len());
        let mut copied = 0;
        for (&start, &(end, kind)) in &self.0 {
            out.extend([&text[copied..start], &replacement(kind, &text[start..end])]);
            copied = end;
        }
        out + &text[copied..]
    }
}

pub struct Clean {
    pub text: String,
    /// `text` with its stand-ins masked, which is the same under any secret.
    pub masked: String,
    /// See [`identity`].
    pub identity: String,
}

/// The text in a form that is the same in every import, whatever the secret, the other rows and the
/// user's patterns. It must never be written: a guess at its personal data could be checked.
pub fn identity(text: &str) -> String {
    identity_from(&identifiers::find(text), text)
}

fn identity_from(identifiers: &Spans, text: &str) -> String {
    let unkeyed = blake3::Hasher::new();
    identifiers.replace_in(text, |kind, original| {
        stand_in::of(kind, original, &unkeyed)
    })
}

impl People {
    /// Adds those whom the text introduces, as a greeting or a sign-off does.
    pub fn add_introduced_in(&mut self, text: &str) {
        names::find(text, self, &People::default());
    }
}

pub struct Redactor {
    patterns: Vec<Pattern>,
    hasher: blake3::Hasher,
    /// Everyone whom the export names.
    everyone: People,
    pub replaced: BTreeMap<Kind, u64>,
}

impl Redactor {
    pub fn new(patterns: Vec<Pattern>, secret: &Secret) -> Self {
        Self {
            patterns,
            hasher: secret.hasher(),
            everyone: People::default(),
            replaced: BTreeMap::new(),
        }
    }

    pub fn know(&mut self, name: &str) {
        self.everyone.add(name);
    }

    /// `people` are those whom this text is about. Those that it introduces are added to them.
    pub fn clean(&mut self, text: &str, people: &mut People) -> Clean {
        let mut spans = identifiers::find(text);
        let identity = identity_from(&spans, text);
        for key in sure_vendor_keys(text) {
            spans.claim_rest(key, Kind::Key);
        }
        for Pattern(pattern) in &self.patterns {
            for found in pattern.captures_iter(text) {
                let part = found.name("value").unwrap_or(found.get_match());
                spans.claim_rest(part.range(), Kind::Pattern);
            }
        }
        for span in names::find(text, people, &self.everyone) {
            spans.claim_rest(span, Kind::Name);
        }
        let mask = |c: char| if c.is_alphanumeric() { MASK } else { c };
        let masked = spans.replace_in(text, |_, original| original.chars().map(mask).collect());
        Clean {
            text: self.replace(&spans, text),
            masked,
            identity,
        }
    }

    /// Cleans each string and number. The key goes ahead of it, since `phone` or `order_id`
    /// says what a bare number is.
    pub fn clean_value(&mut self, key: &str, value: &Value, people: &mut People) -> Value {
        let mut clean = |text: &str| {
            let label = format!("{}: ", super::words::label_words(key).join(" "));
            let labelled = format!("{label}{text}");
            let spans = identifiers::find(&labelled);
            let is_number = text.chars().all(|c| c.is_ascii_digit());
            match spans
                .0
                .get(&label.len())
                .filter(|(end, _)| is_number || *end == labelled.len())
            {
                Some(&(_, kind)) => {
                    *self.replaced.entry(kind).or_default() += 1;
                    stand_in::of(kind, text, &self.hasher)
                }
                None if is_number && self.patterns.iter().all(|own| !own.0.is_match(text)) => {
                    text.to_owned()
                }
                None => self.clean(text, people).text,
            }
        };
        match value {
            Value::String(text) => clean(text).into(),
            Value::Number(number) => {
                let text = clean(&number.to_string());
                text.parse().map_or(Value::String(text), Value::Number)
            }
            Value::Array(items) => items
                .iter()
                .map(|item| self.clean_value(key, item, people))
                .collect(),
            Value::Object(map) => (map.iter())
                .map(|(key, item)| (self.clean_key(key), self.clean_value(key, item, people)))
                .collect(),
            other => other.clone(),
        }
    }

    /// A key may be an identifier, as in a map by email address. Names are not looked for in one.
    fn clean_key(&mut self, key: &str) -> String {
        self.replace(&identifiers::find(key), key)
    }

    fn replace(&mut self, spans: &Spans, text: &str) -> String {
        for (_, kind) in spans.0.values() {
            *self.replaced.entry(*kind).or_default() += 1;
        }
        spans.replace_in(text, |kind, original| {
            stand_in::of(kind, original, &self.hasher)
        })
    }
}

#[cfg(test)]
mod tests;

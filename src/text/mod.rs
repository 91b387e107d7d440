//! Small tools for text that every layer needs.

mod decode;
mod diff;
mod glob;
mod number;
mod pattern;
mod secrets;
mod spacing;
pub mod template;

pub use decode::{decode, read_bytes, read_text};
pub use diff::diff;
pub use glob::{Glob, any_match};
pub use number::{Seconds, Share};
pub use pattern::Pattern;
pub use secrets::{SCRUBBED, SHORT_MARKS, Secrets, looks_secret, sure_vendor_keys, vendor_keys};
pub use spacing::spaced;

use serde::Serialize;

/// The first `max` characters.
pub fn head(text: &str, max: usize) -> &str {
    text.char_indices().nth(max).map_or(text, |(at, _)| &text[..at])
}

/// The last `max` characters.
pub fn tail(text: &str, max: usize) -> &str {
    let start = text.char_indices().rev().take(max).last();
    start.map_or("", |(at, _)| &text[at..])
}

/// One line of at most `max` characters, for quoting someone else's text in a sentence.
pub fn brief(text: &str, max: usize) -> String {
    let line = head(text, max * 8).split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() <= max && head(text, max * 8).len() == text.len() {
        return line;
    }
    format!("{}…", head(&line, max.saturating_sub(1)).trim_end())
}

/// Makes visible what would otherwise steer a terminal or reorder a line.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        match c {
            '\n' => out.push(c),
            '\t' => out.push_str("    "),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => {
                out.extend(c.escape_unicode());
            }
            c if c.is_control() => out.extend(c.escape_default()),
            c => out.push(c),
        }
    }
    out
}

/// Whether `needle` occurs in `text` other than inside a longer word or number.
pub fn has_word(text: &str, needle: &str) -> bool {
    text.match_indices(needle).any(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + needle.len()..]);
        // In JSON text, a line break before the word ends in a letter.
        let escaped = before.ends_with("\\n") || before.ends_with("\\t");
        (escaped || !before.ends_with(char::is_alphanumeric))
            && !after.starts_with(char::is_alphanumeric)
    })
}

/// Whether `text` states `fact`, in any letter case and with any kind of accent, space or dash.
pub fn has_fact(text: &str, fact: &str) -> bool {
    let plain = |text: &str| {
        let text = icu_normalizer::ComposingNormalizerBorrowed::new_nfc().normalize(text);
        let text = text.to_lowercase().replace(['‐', '‑', '‒', '–', '−'], "-").replace('’', "'");
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    text.contains(fact) || plain(text).contains(&plain(fact))
}

/// "a", "a and b", "a, b and c".
pub fn list<S: AsRef<str>>(items: impl IntoIterator<Item = S>, last: &str) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    match items.split_last() {
        Some((end, rest)) if !rest.is_empty() => format!("{} {last} {end}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// Like [`list`], naming at most `max` items.
pub fn some_of<S: AsRef<str>>(items: &[S], max: usize) -> String {
    let mut named: Vec<String> = items.iter().take(max).map(|s| s.as_ref().to_owned()).collect();
    if items.len() > max {
        named.push(format!("{} more", items.len() - max));
    }
    list(named, "and")
}

/// "1 trial", "2 trials".
pub fn count(n: impl TryInto<u64>, noun: &str) -> String {
    let n = n.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", grouped(n), if n == 1 { "" } else { "s" })
}

/// 12345 as "12,345".
pub fn grouped(n: u64) -> String {
    if n < 1000 { n.to_string() } else { format!("{},{:03}", grouped(n / 1000), n % 1000) }
}

/// The way out of a misspelt name: the nearest known one, or else what there is.
pub fn suggest<S: AsRef<str>>(wrong: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
    match did_you_mean(wrong, &known) {
        Some(question) => question,
        None if known.is_empty() => "there are none".to_owned(),
        None => format!("the choices are {}", some_of(&known, 24)),
    }
}

/// Only if one of the known names is near.
pub fn did_you_mean(wrong: &str, known: &[String]) -> Option<String> {
    let wrong = head(wrong, 200).to_lowercase();
    let score = |name: &String| strsim::jaro_winkler(&wrong, &name.to_lowercase());
    let best = known.iter().max_by(|a, b| score(a).total_cmp(&score(b)))?;
    (score(best) >= 0.8).then(|| format!("did you mean `{best}`?"))
}

/// The items in their order, without repeats.
pub fn unique<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

/// Compact JSON of one of our own types, all of which serialize.
pub fn json(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// The word that stands for a unit variant in files and JSON.
pub fn word(variant: &impl Serialize) -> String {
    json(variant).trim_matches('"').to_owned()
}

/// 32 hex digits that stand for a value. Key order counts, as it does for a model.
pub fn fingerprint(value: &(impl Serialize + ?Sized)) -> String {
    blake3::hash(json(value).as_bytes()).to_hex()[..32].to_owned()
}

/// A rough token count, for where no model has counted: four characters to a token.
pub fn estimate_tokens(text: &str) -> u64 {
    text.len().div_ceil(4) as u64
}

/// A command-line word that a POSIX shell passes on unchanged.
pub fn shell_word(word: &str) -> String {
    let safe = |c: char| c.is_ascii_alphanumeric() || "-_./:@=,".contains(c);
    if !word.is_empty() && word.chars().all(safe) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// A command that a POSIX shell splits into these very words.
pub fn shell_line<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    words.into_iter().map(|word| shell_word(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// Lower-case words joined by hyphens, for an id or a file name.
pub fn slug(text: &str, words: usize) -> String {
    let lower = text.to_lowercase();
    let parts = lower.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty());
    head(&parts.take(words).collect::<Vec<_>>().join("-"), 48).trim_end_matches('-').to_owned()
}

/// Serde and JSON Schema support for a type that is written as a string and checked on reading.
macro_rules! checked_string {
    ($type:ty $(, $param:ident: $bound:path)?) => {
        impl$(<$param: $bound>)? serde::Serialize for $type {
            fn serialize<Z: serde::Serializer>(&self, out: Z) -> Result<Z::Ok, Z::Error> {
                out.serialize_str(self.as_str())
            }
        }
        impl<'de $(, $param: $bound)?> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
            }
        }
        impl$(<$param: $bound>)? schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                "string".into()
            }
            fn inline_schema() -> bool {
                true
            }
            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string"})
            }
        }
    };
}
pub(crate) use checked_string;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!((head("añb", 2), tail("añb", 2), tail("añb", 0)), ("añ", "ñb", ""));
        assert_eq!(brief("one\n  two three", 8), "one two…");
    }

    #[test]
    fn control_characters_become_visible() {
        assert_eq!(printable("a\u{1b}[2J\r\u{202e}\r\nb"), "a\\u{1b}[2J\\r\\u{202e}\nb");
    }

    #[test]
    fn a_word_is_not_found_inside_another() {
        assert!(has_word("in A-2.", "A-2") && has_word(r"x\nA-2", "A-2"));
        assert!(!has_word("in A-20", "A-2") && !has_word("BA-2", "A-2"));
    }

    #[test]
    fn an_accent_is_the_same_however_it_is_stored() {
        assert!(has_fact("La POLÍTICA", "poli\u{301}tica") && !has_fact("politica", "política"));
    }

    #[test]
    fn shell_words_are_quoted() {
        assert_eq!(shell_word("it's $(x)"), r"'it'\''s $(x)'");
        assert_eq!(shell_word("preset:a@b"), "preset:a@b");
    }
}

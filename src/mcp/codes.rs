//! Codes: values that no model can work out, and must be shown.

use jiff::civil::Date;
use serde_json::Value;

use super::schema;
use crate::json::pointer_token;
use crate::text::has_word;

/// A code among a call's arguments.
pub struct Code {
    pub pointer: String,
    pub value: String,
}

pub fn is_date(text: &str) -> bool {
    day_of(text).is_some() || text.contains(':') && text.parse::<jiff::civil::Time>().is_ok()
}

/// The day of a date or a timestamp, in ISO's form or a local one.
pub fn day_of(text: &str) -> Option<Date> {
    iso_day(text).or_else(|| local_day(text))
}

fn iso_day(text: &str) -> Option<Date> {
    // Without a separator, 20260131 is as likely to be a code.
    let pieces = jiff::fmt::temporal::Pieces::parse(text).ok()?;
    text.contains(['-', ':']).then(|| pieces.date())
}

fn local_day(text: &str) -> Option<Date> {
    const FORMATS: [&str; 6] = [
        "%m/%d/%Y", "%d/%m/%Y", "%Y/%m/%d", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y",
    ];
    // Without a year of four digits, 1.2.3 would be a date too.
    let has_a_year = text.split(['/', '.', '-']).any(|piece| piece.len() == 4);
    if !has_a_year {
        return None;
    }
    FORMATS
        .iter()
        .find_map(|format| Date::strptime(format, text).ok())
}

/// Whether a string is a code by its looks alone.
pub fn looks_like_code(text: &str) -> bool {
    let capitals = text.contains(char::is_uppercase) && !text.contains(char::is_lowercase);
    let marked = text.contains(|c: char| c.is_ascii_digit() || c == '_' || c == '-');
    !text.contains(char::is_whitespace) && (capitals || marked) && !is_date(text)
}

const JOINERS: [char; 3] = ['/', '\\', ','];

/// The codes in `args` that occur nowhere in `shown`, leaving out the `exempt` arguments.
pub fn unseen(root: &Value, args: &Value, exempt: &[String], shown: &str) -> Vec<Code> {
    let mut checked = args.as_object().cloned().unwrap_or_default();
    checked.retain(|name, _| !exempt.contains(name));
    let mut codes = Vec::new();
    collect(root, root, &checked.into(), String::new(), &mut codes);
    // Definitions and results are often JSON, where the value would be escaped.
    let is_shown = |text: &str| has_word(shown, text) || has_word(shown, &crate::json::word(&text));
    // A model can join a path, or a list, from pieces that it was shown apart.
    let is_joined = |text: &str| {
        let mut pieces = text.split(JOINERS).filter(|piece| !piece.is_empty());
        text.contains(JOINERS) && pieces.all(is_shown)
    };
    codes.retain(|code| !is_shown(&code.value) && !is_joined(&code.value));
    codes
}

fn collect(root: &Value, node: &Value, value: &Value, pointer: String, codes: &mut Vec<Code>) {
    match value {
        Value::String(text) if !text.is_empty() && !is_date(text) => {
            let constrained = ["enum", "pattern"]
                .iter()
                .any(|key| schema::keyword(root, node, key).is_some());
            if constrained || looks_like_code(text) {
                codes.push(Code {
                    pointer,
                    value: text.clone(),
                });
            }
        }
        Value::Array(items) => {
            let node = schema::keyword(root, node, "items").unwrap_or(&Value::Null);
            (items.iter().enumerate())
                .for_each(|(i, item)| collect(root, node, item, format!("{pointer}/{i}"), codes));
        }
        Value::Object(map) => map.iter().for_each(|(name, item)| {
            let pointer = format!("{pointer}/{}", pointer_token(name));
            collect(
                root,
                schema::property(root, node, name),
                item,
                pointer,
                codes,
            );
        }),
        _ => {}
    }
}

/// A wrong code of the right shape, which is what a model makes of a bare pattern.
pub fn near_miss(code: &str) -> String {
    let Some(last) = code.rfind(|c: char| c.is_ascii_digit()) else {
        let guess = code
            .replace(char::is_uppercase, "X")
            .replace(char::is_lowercase, "x");
        return if guess == code {
            format!("{code}1")
        } else {
            guess
        };
    };
    let start = code[..last]
        .trim_end_matches(|c: char| c.is_ascii_digit())
        .len();
    let width = last + 1 - start;
    let numbered = |n: u8| format!("{}{n:0width$}{}", &code[..start], &code[last + 1..]);
    if numbered(1) == code {
        numbered(2)
    } else {
        numbered(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_are_told_from_words_and_dates() {
        for code in [
            "AB-7",
            "in_transit",
            "EUR",
            "42",
            "20260131",
            "1.2.3",
            "45/01/2026",
        ] {
            assert!(looks_like_code(code), "{code}");
        }
        for other in [
            "Oslo",
            "two words-1",
            "2026-01-31",
            "2026-01-31T10:00:00Z",
            "10:30",
            "01/31/2026",
            "31.01.2026",
            "",
        ] {
            assert!(!looks_like_code(other), "{other}");
        }
    }

    #[test]
    fn a_path_or_a_list_is_seen_once_each_of_its_pieces_is() {
        let args = serde_json::json!({"path": "/data/reports/q3.txt,q1.txt"});
        let unseen_in = |shown| unseen(&Value::Null, &args, &[], shown).len();
        assert_eq!(
            unseen_in("/data holds reports, which holds q1.txt and q3.txt"),
            0
        );
        assert_eq!(
            unseen_in("/data holds reports, which holds q1.txt and q2.txt"),
            1
        );
    }

    #[test]
    fn a_near_miss_keeps_the_shape_and_is_never_right() {
        assert_eq!(
            ["AB-07", "é-01x", "Open", "x"].map(near_miss),
            ["AB-01", "é-02x", "Xxxx", "x1"]
        );
    }
}

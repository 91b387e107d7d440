//! The form that a value must have, told without giving the value away. No I/O.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Repair, telling};
use crate::mcp::Tool;
use crate::mcp::codes::looks_like_code;
use crate::text::has_word;

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let date = r"^(\d{4}|\d{2})([-/.])(\d{2})[-/.](\d{4}|\d{2})(?:([T ])\d{2}:\d{2}(:\d{2})?(\.\d+)?(Z|[+-]\d{2}:\d{2})?)?$";
    Regex::new(date).expect("the pattern is valid")
});

/// Such as "a date in the form YYYY-MM-DD". `None` if `sent` has the form of `wanted` already.
pub fn missed_form(sent: &Value, wanted: &Value) -> Option<String> {
    let sent = sent
        .as_str()
        .map_or_else(|| sent.to_string(), str::to_owned);
    let wanted = wanted.as_str()?;
    if let Some(form) = date_form(wanted, &sent) {
        let differs = date_form(&sent, wanted).is_none_or(|other| other != form);
        return differs.then(|| format!("a date in the form {form}"));
    }
    let form = code_form(wanted);
    // A form that is the value itself, as for `A-0`, would give it away.
    let is_telling = looks_like_code(wanted) && form != wanted && form != code_form(&sent);
    is_telling.then(|| format!("of the form {form}, where A is a capital letter and 0 a digit"))
}

/// `other` is the same day written otherwise, which may show whether the day or the month is first.
fn date_form(text: &str, other: &str) -> Option<String> {
    let found = DATE.captures(text)?;
    let separator = &found[2];
    let order = if found[1].len() == 4 {
        ["YYYY", "MM", "DD"]
    } else if is_day_first(&found[1], &found[3], other)? {
        ["DD", "MM", &"YYYY"[..found[4].len()]]
    } else {
        ["MM", "DD", &"YYYY"[..found[4].len()]]
    };
    let mut form = order.join(separator);
    if let Some(gap) = found.get(5) {
        form = format!("{form}{}hh:mm", gap.as_str());
        form.extend(found.get(6).map(|_| ":ss"));
        form.extend(found.get(7).map(|_| ".sss"));
        form.extend(
            found
                .get(8)
                .map(|zone| if zone.as_str() == "Z" { "Z" } else { "±hh:mm" }),
        );
    }
    Some(form)
}

fn is_day_first(first: &str, second: &str, other: &str) -> Option<bool> {
    if first > "12" || has_word(other, &format!("{second}-{first}")) {
        Some(true)
    } else if second > "12" || has_word(other, &format!("{first}-{second}")) {
        Some(false)
    } else {
        None
    }
}

fn code_form(code: &str) -> String {
    let class = |c: char| match c {
        _ if c.is_ascii_digit() => '0',
        _ if c.is_uppercase() => 'A',
        _ if c.is_lowercase() => 'a',
        _ => c,
    };
    code.chars().map(class).collect()
}

/// A sentence in the description of `parameter` that gives its form.
pub fn describe(tool: &Tool, parameter: &str, form: &str) -> Option<Repair> {
    let change = telling(tool, parameter, &format!("It must be {form}."));
    let purpose = format!("say in {} what form {parameter} must have", tool.id);
    let finding = format!(
        "{} does not say what form {parameter} must have, so the model guesses",
        tool.id
    );
    Some(
        Repair::of_definition(tool, "form", &change, purpose)?
            .finding(finding)
            .steering(),
    )
}

#[test]
fn a_form_is_told_only_where_the_model_missed_it() {
    let form = |sent: &str, wanted: &str| missed_form(&sent.into(), &wanted.into());
    let date = |form: &str| Some(format!("a date in the form {form}"));
    assert_eq!(form("March 4", "2026-03-04"), date("YYYY-MM-DD"));
    assert_eq!(form("2026-03-04", "04/03/2026"), date("DD/MM/YYYY"));
    assert_eq!(
        form("2026-03-04", "2026-03-04T09:00:00Z"),
        date("YYYY-MM-DDThh:mm:ssZ")
    );
    assert!(form("17", "XY-17").is_some_and(|form| form.starts_with("of the form AA-00,")));
    assert_eq!(
        [form("2026-03-05", "2026-03-04"), form("XY-18", "XY-17")],
        [None, None]
    );
    assert_eq!(form("Oslo", "Bergen"), None);
}

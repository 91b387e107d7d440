//! Values that a question gives in other words than a call does.

use jiff::civil::Time;
use serde_json::Value;

use crate::mcp::codes::day_of;
use crate::text::has_word;

/// Whether `value` is a date that `text` spells out, as "May 5th, 2026" and "2026.5.5" do.
pub fn names_the_day(text: &str, value: &Value) -> bool {
    let Some(day) = value.as_str().and_then(day_of) else {
        return false;
    };
    let text = text.to_lowercase();
    let says = |format: &str| has_word(&text, &day.strftime(format).to_string().to_lowercase());
    let says_the_day = ["", "st", "nd", "rd", "th"]
        .iter()
        .any(|ending| says(&format!("%-d{ending}")));
    let is_in_figures = ["%Y-%-m-%-d", "%Y.%-m.%-d", "%Y/%-m/%-d"]
        .into_iter()
        .any(says);
    is_in_figures || says("%Y") && (says("%B") || says("%b")) && says_the_day
}

/// Whether `value` is a small number that `text` spells out. "One" is too often a pronoun.
pub fn names_the_number(text: &str, value: &Value) -> bool {
    let names = "two three four five six seven eight nine ten eleven twelve".split(' ');
    let mut numbers = names.zip(2..);
    let text = text.to_lowercase();
    numbers.any(|(name, number)| *value == number && has_word(&text, name))
}

/// Whether `value` is a time of day that `text` spells out, as "5:30pm" does.
pub fn names_the_time(text: &str, value: &Value) -> bool {
    let Some(time) = value.as_str().and_then(time_of) else {
        return false;
    };
    let mut formats = vec!["%H:%M", "%-I:%M%P", "%-I:%M %P"];
    if time.minute() == 0 {
        formats.extend(["%-I%P", "%-I %P"]);
    }
    let text = text.to_lowercase();
    formats
        .into_iter()
        .any(|format| has_word(&text, &time.strftime(format).to_string()))
}

fn time_of(text: &str) -> Option<Time> {
    ["%H:%M", "%H:%M:%S", "%I:%M %p"]
        .iter()
        .find_map(|format| Time::strptime(format, text).ok())
}

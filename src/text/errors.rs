//! Whether a result that is not flagged as an error reads like one.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::head;

/// An error says so at once. Further in, these words are more likely to be data.
const OPENING_CHARS: usize = 160;

/// Such as "Error: …", "Database error: …", "KeyError: …" or "Failed to …".
static ERROR_OPENING: LazyLock<Regex> = LazyLock::new(|| {
    let opening = r"(?i)^\W*(error\b|(\w+ )?\w*(error|exception):|failed to\b|traceback \(|an error occurred)";
    Regex::new(opening).expect("it is valid")
});
static OBJECTION: LazyLock<Regex> = LazyLock::new(|| {
    let words = "error|invalid|failed|cannot|can't|could not|couldn't|unable|unknown|unsupported|\
                 not found|no such|not exist|doesn't exist|not a valid|not valid|allowed|denied|must|required";
    Regex::new(&format!(r"(?i)\b({words})\b")).expect("it is valid")
});

/// It opens as an error does, or is JSON that says so.
pub fn states_error(text: &str) -> bool {
    let Ok(json) = serde_json::from_str::<Value>(text) else {
        return ERROR_OPENING.is_match(head(text, OPENING_CHARS));
    };
    let says_something = |value: &Value| match value {
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        other => other == true,
    };
    says_something(&json["error"])
        || says_something(&json["errors"])
        || json["ok"] == false
        || json["success"] == false
        || json["status"] == "error"
}

/// A looser test, for the answer to a call whose arguments were made up.
pub fn seems_to_object(text: &str) -> bool {
    let prose = match serde_json::from_str::<Value>(text) {
        Ok(Value::String(prose)) => prose,
        Ok(json) => json["message"].as_str().unwrap_or_default().to_owned(),
        Err(_) => text.to_owned(),
    };
    states_error(text) || OBJECTION.is_match(head(&prose, OPENING_CHARS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_told_from_data() {
        for error in [
            "Error: no.",
            "Database error: locked",
            "KeyError: 'a'",
            r#"{"ok": false}"#,
        ] {
            assert!(states_error(error), "{error}");
        }
        for objection in [
            "Only SELECT is allowed",
            "Order 1 not found",
            r#"{"message": "Invalid id"}"#,
        ] {
            assert!(
                !states_error(objection) && seems_to_object(objection),
                "{objection}"
            );
        }
        for data in [
            "3 orders",
            "[]",
            r#"{"error": null, "rows": [{"status": "failed"}]}"#,
        ] {
            assert!(!seems_to_object(data), "{data}");
        }
    }
}

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::text::states_error;

/// A server's answer to a call, before any host has touched it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ToolResult {
    pub content: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structured_content: Option<Value>,
    pub is_error: bool,
    /// The code, if the answer was a JSON-RPC error. Its message is then the content.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol_error: Option<i32>,
    /// The whole result as it was sent, where the fields above cannot hold it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub malformed: Option<Value>,
    /// The structured half is `{"result": …}` only because the legacy era demands an object.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub wrapped: bool,
}

impl ToolResult {
    /// Makes the most of a result, however it breaks the protocol.
    pub fn from_sent(mut sent: Value) -> Self {
        let is_whole = sent["content"].is_array()
            && sent.get("isError").is_none_or(Value::is_boolean)
            && sent.get("structuredContent") != Some(&Value::Null);
        let malformed = (!is_whole).then(|| sent.clone());
        let mut take = |key| {
            sent.get_mut(key)
                .map(Value::take)
                .filter(|value| !value.is_null())
        };
        Self {
            content: if let Some(Value::Array(blocks)) = take("content") {
                blocks
            } else {
                vec![]
            },
            structured_content: take("structuredContent"),
            is_error: take("isError") == Some(true.into()),
            protocol_error: None,
            malformed,
            wrapped: false,
        }
    }

    pub fn from_text(text: &str) -> Self {
        Self {
            content: vec![json!({"type": "text", "text": text})],
            ..Self::default()
        }
    }

    pub fn from_protocol_error(code: i32, message: &str) -> Self {
        Self {
            is_error: true,
            protocol_error: Some(code),
            ..Self::from_text(message)
        }
    }

    /// The text blocks and embedded text resources.
    pub fn text(&self) -> String {
        let texts = self.content.iter().filter_map(|block| {
            block["text"]
                .as_str()
                .or_else(|| block["resource"]["text"].as_str())
        });
        texts.collect::<Vec<_>>().join("\n")
    }

    /// All the text that it holds, in either half.
    pub fn everything(&self) -> String {
        let links = self
            .content
            .iter()
            .filter(|block| block["type"] == "resource_link");
        links
            .chain(&self.structured_content)
            .fold(self.text(), |all, more| format!("{all}\n{more}"))
    }

    /// It is no error, and holds no data: `[]`, `{"rows": [], "count": 0}` or "No orders found".
    pub fn is_empty(&self) -> bool {
        let has_only_text = self.content.iter().all(|block| block["type"] == "text");
        !self.is_error && has_only_text && holds_nothing(&self.value())
    }

    /// It is neither an error, with or without the flag, nor empty.
    pub fn has_data(&self) -> bool {
        !self.is_error && !self.is_empty() && !states_error(&self.text())
    }

    /// What a case's `results` holds: the structured half, else the text, parsed if it is JSON.
    pub fn value(&self) -> Value {
        match &self.structured_content {
            // A case reads the same on a host of either era.
            Some(structured) if self.wrapped => structured["result"].clone(),
            Some(structured) => structured.clone(),
            None => {
                let text = self.text();
                serde_json::from_str(&text).unwrap_or(Value::String(text))
            }
        }
    }
}

fn holds_nothing(value: &Value) -> bool {
    static SAYS_SO: LazyLock<Regex> = LazyLock::new(|| {
        let words = r"(?i)^\W*(none|null|empty|nothing( found)?|(\S+ ){0,3}not found|(no|0) (results|matches|rows|data)\b.{0,60}|(no|0) (\S+ ){1,3}(found|matched)\b.{0,60})?\W*$";
        Regex::new(words).expect("the pattern is valid")
    });
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::String(text) => SAYS_SO.is_match(text),
        Value::Object(fields) if fields.len() <= 1 => fields.values().all(holds_nothing),
        // Beside an empty list, a few plain fields are its count and the arguments, echoed.
        Value::Object(fields) => {
            let mut lists = fields
                .values()
                .filter(|it| it.is_array() || it.is_object())
                .peekable();
            fields.len() <= 4
                && fields.keys().all(|key| key != "id")
                && lists.peek().is_some()
                && lists.all(holds_nothing)
        }
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// A piece of what a model is shown.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Text(String),
    Image { mime: String, data: String },
}

impl Part {
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Image { .. } => None,
        }
    }
}

pub fn text_of(parts: &[Part]) -> String {
    parts
        .iter()
        .filter_map(Part::as_text)
        .collect::<Vec<_>>()
        .join("\n")
}

#[test]
fn an_empty_result_is_told_from_data() {
    let is_empty = |text| ToolResult::from_text(text).is_empty();
    for text in [
        "",
        "[]",
        "{}",
        "No orders found.",
        r#"{"site": "N-1", "rows": [], "count": 0}"#,
    ] {
        assert!(is_empty(text), "{text}");
    }
    for text in [
        "0",
        "No delay is expected.",
        r#"{"id": 4, "tags": []}"#,
        r#"{"rows": [1]}"#,
    ] {
        assert!(!is_empty(text), "{text}");
    }
}

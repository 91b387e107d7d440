use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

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
        let mut take = |key| sent.get_mut(key).map(Value::take).filter(|value| !value.is_null());
        Self {
            content: if let Some(Value::Array(blocks)) = take("content") { blocks } else { vec![] },
            structured_content: take("structuredContent"),
            is_error: take("isError") == Some(true.into()),
            protocol_error: None,
            malformed,
            wrapped: false,
        }
    }

    pub fn from_text(text: &str) -> Self {
        Self { content: vec![json!({"type": "text", "text": text})], ..Self::default() }
    }

    pub fn from_protocol_error(code: i32, message: &str) -> Self {
        Self { is_error: true, protocol_error: Some(code), ..Self::from_text(message) }
    }

    /// The text blocks and embedded text resources.
    pub fn text(&self) -> String {
        let texts = self.content.iter().filter_map(|block| {
            block["text"].as_str().or_else(|| block["resource"]["text"].as_str())
        });
        texts.collect::<Vec<_>>().join("\n")
    }

    /// All the text that it holds, in either half.
    pub fn everything(&self) -> String {
        let links = self.content.iter().filter(|block| block["type"] == "resource_link");
        links
            .chain(&self.structured_content)
            .fold(self.text(), |all, more| format!("{all}\n{more}"))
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
    parts.iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n")
}

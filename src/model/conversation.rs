//! A conversation, in no API's format.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::host::results::Seen;
use crate::mcp::Part;

#[derive(Debug, Clone)]
pub enum Message {
    User(String),
    /// The turns as the API sent them, since it may have signed them.
    Assistant(Vec<Value>),
    Results(Vec<ToolReply>),
}

#[derive(Debug, Clone)]
pub struct ToolReply {
    pub id: Option<String>,
    pub name: String,
    pub seen: Seen,
}

/// Introduces images that travel apart from their result.
pub(super) const IMAGES_FOLLOW: &str = "The images that the tool returned:";

impl ToolReply {
    /// For an API with no error flag, where only the text can carry the sign.
    pub(super) fn flagged_parts(&self) -> Vec<Part> {
        let mut parts = self.seen.parts.clone();
        match parts.first_mut() {
            _ if !self.seen.is_error => {}
            Some(Part::Text(text)) => text.insert_str(0, "Error: "),
            _ => parts.insert(0, Part::Text("Error".into())),
        }
        parts
    }

    /// The parts that stay in the result, and the images that follow it.
    pub(super) fn split(&self, parts: Vec<Part>) -> (Vec<Part>, Vec<Part>) {
        parts
            .into_iter()
            .partition(|part| part.as_text().is_some() || !self.seen.images_apart)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub stop: Stop,
    pub turns: Vec<Value>,
    /// All of them, whether or not a cache held them.
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    #[default]
    Finished,
    CutOff,
    Refused,
    /// The API threw away a call that it could not parse.
    MalformedCall,
}

#[derive(Debug, Clone)]
pub struct ToolCall {
    pub id: Option<String>,
    pub name: String,
    /// An object, or else whatever the model wrote instead.
    pub args: Value,
}

impl ToolCall {
    pub(super) fn new(id: &Value, name: &Value, args: &Value) -> Self {
        let args = match args {
            Value::Null => json!({}),
            Value::String(text) if text.trim().is_empty() => json!({}),
            // Far deeper than any real call, and it could not be read back from a stored trace.
            Value::String(text) => (serde_json::from_str(text).ok())
                .filter(|parsed| crate::json::depth(parsed) <= crate::json::DEEPEST)
                .unwrap_or_else(|| args.clone()),
            other => other.clone(),
        };
        Self {
            id: id.as_str().map(str::to_owned),
            name: super::api::string(name),
            args,
        }
    }
}

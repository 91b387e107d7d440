//! The `results` dimension: what the model is shown of a result or an error.

mod cut;
mod handling;

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use cut::{Keep, MarkerScope};
pub use handling::Handling;

use super::Companions;
use crate::checked::Share;
use crate::checked::expression::Expression;
use crate::checked::template::{Template, scope};
use crate::error::Abort;
use crate::json::to_json;
use crate::mcp::protocol::{Breach, ResultRule};
use crate::mcp::{Part, ToolResult, text_of};

scope!(BlockScope: "text");
scope!(DropScope: "tool", "block", "index");
scope!(LinkScope: "name", "uri");
scope!(ErrorScope: "tool", "message", "code", "tools");

pub(super) const COMPANIONS: Companions = &[(
    &["keep", "head_share", "whole_lines", "marker", "spill"],
    &["max_chars", "max_lines"],
)];

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Results {
    /// The rules of the protocol to which the host holds a result. A breach is a `protocol_error`.
    pub enforce: Vec<ResultRule>,
    /// Which half of a result the model gets.
    pub content: Content,
    /// Join the text blocks into one, with this between them.
    pub separator: Option<String>,
    /// Send several text blocks as one JSON array.
    pub json_array: bool,
    /// Text put ahead of every result.
    pub header: Option<String>,
    /// A template over `text`, for each text block.
    pub block: Option<Template<BlockScope>>,
    /// What stands for a result with no content.
    pub empty: Option<String>,
    /// Where images go.
    pub images: Images,
    /// Leave out the blocks whose audience is only the user.
    pub drop_user_only: bool,
    /// Leave out a block where one of these holds: expressions over `tool`, `block` and `index`.
    pub drop_when: Vec<Expression<DropScope>>,
    /// "drop", "abort" or a template over `name` and `uri`. Default: the link as JSON.
    pub resource_link: Option<Handling<LinkScope>>,
    /// Send an embedded resource as JSON, not as its text.
    pub resource_json: bool,
    /// Cut a result to this many characters.
    pub max_chars: Option<usize>,
    /// Cut a result to this many lines.
    pub max_lines: Option<usize>,
    /// The part that survives a cut.
    pub keep: Keep,
    /// With `keep = "ends"`, the head's share. Default: 0.5.
    pub head_share: Option<Share>,
    /// Cut only between lines.
    pub whole_lines: bool,
    /// What stands for the part cut: a template over `omitted`.
    pub marker: Option<Template<MarkerScope>>,
    /// Say that the whole result went to a file.
    pub spill: bool,
    /// Give the model no sign that a result is an error.
    pub drop_error_flag: bool,
    /// For `isError`: "drop", "abort" or a template over `tool` and `message`.
    pub error: Option<Handling<ErrorScope>>,
    /// For a JSON-RPC error: the same, and `code`.
    pub protocol_error: Option<Handling<ErrorScope>>,
    /// For a call to a tool that was not shown: the same, and `tools`.
    pub unknown_tool: Option<Handling<ErrorScope>>,
    /// End the run when one tool fails more than this many times in a row.
    pub max_errors: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Content {
    #[default]
    Both,
    Text,
    /// The text, or the structured half if there is no content.
    TextFirst,
    /// The structured half, or the text if there is none.
    Structured,
    /// The whole result as JSON.
    Json,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Images {
    #[default]
    Inline,
    Message,
    Drop,
}

/// What the model gets back for one call.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Seen {
    pub parts: Vec<Part>,
    pub is_error: bool,
    /// Images follow in a message of their own.
    pub images_apart: bool,
}

impl Seen {
    pub fn text(&self) -> String {
        text_of(&self.parts)
    }
}

/// JSON-RPC's code for a fault on the way, and not in the request.
const INTERNAL_ERROR: i32 = -32603;

impl Results {
    /// The breach for which the host refuses a result, and the error that takes its place.
    pub fn refuse(&self, breaches: &[Breach<ResultRule>]) -> Option<(String, ToolResult)> {
        let breach = breaches
            .iter()
            .find(|breach| self.enforce.contains(&breach.rule))?;
        let message = format!("The result is not valid: {}", breach.text);
        Some((
            breach.text.clone(),
            ToolResult::from_protocol_error(INTERNAL_ERROR, &message),
        ))
    }

    /// The result hook. `in_a_row` counts this tool's errors over the conversation.
    pub fn present(
        &self,
        tool: &str,
        result: &ToolResult,
        in_a_row: &mut u32,
    ) -> Result<Seen, Abort> {
        *in_a_row = if result.is_error { *in_a_row + 1 } else { 0 };
        let errors = *in_a_row;
        if self.max_errors.is_some_and(|max| errors > max) {
            return Err(format!(
                "{tool} failed {} in a row",
                crate::text::count(errors, "time")
            )
            .into());
        }
        let result = &*self.without_dropped(tool, result);
        let handling = match result.protocol_error {
            Some(_) => self.protocol_error.as_ref(),
            None if result.is_error => self.error.as_ref(),
            None => None,
        };
        let parts = match handling {
            Some(handling) => {
                let message = result.text();
                let code = result.protocol_error;
                let context = json!({"tool": tool, "message": message, "code": code, "tools": []});
                let text = handling.apply(&context, || format!("{tool} returned an error"))?;
                text.map(Part::Text).into_iter().collect()
            }
            None => self.join(self.parts(result)?),
        };
        Ok(self.finish(self.cut(parts), result.is_error))
    }

    /// The reply to a call to a tool that the model was not shown.
    pub fn unknown(&self, tool: &str, shown: &[&str]) -> Result<Seen, Abort> {
        let message = format!("There is no tool named {tool}.");
        let context = json!({"tool": tool, "message": message, "code": null, "tools": shown});
        let text = match &self.unknown_tool {
            Some(handling) => handling.apply(&context, || format!("no tool is named {tool}"))?,
            None => Some(message),
        };
        Ok(self.notice(text.unwrap_or_default(), true))
    }

    /// The host's own words, in the place of a result.
    pub fn notice(&self, text: String, is_error: bool) -> Seen {
        self.finish(vec![Part::Text(text)], is_error)
    }

    fn without_dropped<'a>(&self, tool: &str, result: &'a ToolResult) -> Cow<'a, ToolResult> {
        if self.drop_when.is_empty() {
            return Cow::Borrowed(result);
        }
        let kept = result.content.iter().enumerate().filter(|(index, block)| {
            let context = json!({"tool": tool, "block": block, "index": index});
            !self.drop_when.iter().any(|when| when.holds(&context))
        });
        let content = kept.map(|(_, block)| block.clone()).collect();
        Cow::Owned(ToolResult {
            content,
            ..result.clone()
        })
    }

    fn finish(&self, mut parts: Vec<Part>, is_error: bool) -> Seen {
        if parts.is_empty() {
            parts.extend(self.empty.clone().map(Part::Text));
        }
        parts.splice(0..0, self.header.clone().map(Part::Text));
        let has_image = parts.iter().any(|part| part.as_text().is_none());
        let images_apart = has_image && self.images == Images::Message;
        Seen {
            parts,
            is_error: is_error && !self.drop_error_flag,
            images_apart,
        }
    }

    fn parts(&self, result: &ToolResult) -> Result<Vec<Part>, Abort> {
        let structured = result.structured_content.as_ref();
        match (self.content, structured) {
            (Content::Json, _) => return Ok(vec![self.wrap(to_json(result))]),
            (Content::Structured, Some(value)) => return Ok(vec![self.wrap(value.to_string())]),
            _ => {}
        }
        let mut parts = Vec::new();
        for block in &result.content {
            parts.extend(self.part(block)?);
        }
        let repeats = |value: &Value| {
            // Servers often wrap a plain result in an object of one key.
            let inner = value
                .as_object()
                .filter(|map| map.len() == 1)
                .and_then(|map| map.values().next());
            let texts = result
                .content
                .iter()
                .filter_map(|block| block["text"].as_str());
            texts.into_iter().any(|text| {
                let parsed = serde_json::from_str::<Value>(text).ok();
                inner.is_some_and(|inner| inner == text || Some(inner) == parsed.as_ref())
                    || parsed.as_ref() == Some(value)
            })
        };
        let wanted = |value: &&Value| match self.content {
            Content::Both => !repeats(value),
            content => content == Content::TextFirst && result.content.is_empty(),
        };
        parts.extend(
            structured
                .filter(wanted)
                .map(|value| self.wrap(value.to_string())),
        );
        Ok(parts)
    }

    fn part(&self, block: &Value) -> Result<Option<Part>, Abort> {
        if self.drop_user_only && block["annotations"]["audience"] == json!(["user"]) {
            return Ok(None);
        }
        let field = |name: &str| block[name].as_str().unwrap_or_default().to_owned();
        Ok(
            match (
                field("type").as_str(),
                &self.resource_link,
                block["resource"]["text"].as_str(),
            ) {
                ("text", ..) => Some(self.wrap(field("text"))),
                ("image", ..) => (self.images != Images::Drop).then(|| Part::Image {
                    mime: field("mimeType"),
                    data: field("data"),
                }),
                ("audio", ..) => Some(Part::Text(format!("[audio: {}]", field("mimeType")))),
                ("resource_link", Some(handling), _) => handling
                    .apply(block, || "a result held a resource link".into())?
                    .map(Part::Text),
                ("resource", _, Some(text)) if !self.resource_json => {
                    Some(self.wrap(text.to_owned()))
                }
                _ => Some(Part::Text(block.to_string())),
            },
        )
    }

    fn wrap(&self, text: String) -> Part {
        Part::Text(match &self.block {
            Some(block) => block.fill(&json!({"text": text})),
            None => text,
        })
    }

    fn join(&self, parts: Vec<Part>) -> Vec<Part> {
        let texts: Vec<&str> = parts.iter().filter_map(Part::as_text).collect();
        let joined = match &self.separator {
            _ if texts.len() < 2 => return parts,
            Some(separator) => texts.join(separator),
            None if self.json_array && texts.len() == parts.len() => to_json(&texts),
            None => return parts,
        };
        with_text(parts, joined)
    }
}

/// `text` in the place of all the text parts, ahead of the images.
fn with_text(mut parts: Vec<Part>, text: String) -> Vec<Part> {
    parts.retain(|part| part.as_text().is_none());
    parts.insert(0, Part::Text(text));
    parts
}

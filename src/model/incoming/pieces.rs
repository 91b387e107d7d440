//! The pieces of a request, each with its place in the body.

use serde_json::Value;

use super::Located;
use crate::host::results::Seen;
use crate::mcp::Part;
use crate::model::ToolCall;

#[derive(Debug, Clone, PartialEq)]
pub enum Item {
    System(Text),
    User(Text),
    Assistant(Text),
    Call(Call),
    Result(CallResult),
}

/// One block of text. `at` is a JSON string.
#[derive(Debug, Clone, PartialEq)]
pub struct Text {
    pub text: String,
    pub at: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct OfferedTool {
    /// `NAMESPACE__NAME` inside a namespace, as in calls and replies.
    pub name: String,
    pub namespace: Option<String>,
    pub description: String,
    pub schema: Value,
    pub strict: bool,
    pub kind: ToolKind,
    pub loading: Loading,
    pub at: String,
    pub name_at: String,
    /// This and `schema_at` may not exist yet.
    pub description_at: String,
    pub schema_at: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum ToolKind {
    #[default]
    Function,
    /// It takes plain text, which stands here as the argument `input`.
    Freeform,
    /// The host's search for deferred tools, where the API has a type for it.
    Search,
    /// The vendor runs it.
    Hosted,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Loading {
    #[default]
    Listed,
    /// The model cannot see it yet.
    Deferred,
    /// A search has loaded it.
    Found,
}

/// Whether the model must call a tool.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum ToolChoice {
    #[default]
    Auto,
    Never,
    Any,
    Named(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub id: Option<String>,
    pub name: String,
    pub args: Value,
    pub at: String,
    pub name_at: String,
    pub args_at: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct CallResult {
    pub id: Option<String>,
    /// That of its call.
    pub name: String,
    pub seen: Seen,
    /// The tools that it loaded, if it answers a search.
    pub found: Vec<String>,
    pub at: String,
    pub content_at: String,
}

impl OfferedTool {
    /// `definition` has the name and the description, and is `entry` or lies inside it.
    pub fn new(entry: &Located, definition: &Located, schema: Located) -> Self {
        let name = definition.get("name");
        let description = definition.get("description");
        Self {
            name: name.string(),
            description: description.string(),
            schema: schema.value.clone(),
            strict: definition.value["strict"] == true,
            loading: if entry.value["defer_loading"] == true {
                Loading::Deferred
            } else {
                Loading::Listed
            },
            at: entry.at.clone(),
            name_at: name.at,
            description_at: description.at,
            schema_at: schema.at,
            ..Self::default()
        }
    }
}

impl Call {
    pub fn new(entry: &Located, id: &Value, name: Located, args: Located) -> Self {
        let call = ToolCall::new(id, name.value, args.value);
        Self {
            id: call.id,
            name: call.name,
            args: call.args,
            at: entry.at.clone(),
            name_at: name.at,
            args_at: args.at,
        }
    }
}

impl CallResult {
    pub fn new(entry: &Located, id: &Value, content: &Located, parts: Vec<Part>) -> Self {
        Self {
            id: id.as_str().map(str::to_owned),
            seen: Seen {
                parts,
                ..Seen::default()
            },
            at: entry.at.clone(),
            content_at: content.at.clone(),
            ..Self::default()
        }
    }
}

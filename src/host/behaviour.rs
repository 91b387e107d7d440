use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::approval::{Approval, Decision, Elicitation};
use super::listing::Listing;
use super::pacing::Pacing;
use super::prompt::Prompt;
use super::results::Results;
use super::tools::{Builtin, Tools};
use super::{HostEra, Origin, View};
use crate::error::Mistake;
use crate::mcp::Tool;

/// All that a host does. The default is the reference.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Behaviour {
    pub tools: Tools,
    pub prompt: Prompt,
    pub approval: Approval,
    pub listing: Listing,
    pub results: Results,
    #[serde(rename = "loop")]
    pub pacing: Pacing,
}

/// What a host tells a server that it can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Capabilities {
    pub elicitation: bool,
    pub roots: bool,
    pub era: HostEra,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self {
            elicitation: true,
            roots: false,
            era: HostEra::Both,
        }
    }
}

/// Where a host sends a call.
pub enum Route<'a> {
    Unknown,
    Search,
    Builtin(&'a Builtin),
    /// The host checked the arguments itself, and found this fault.
    Invalid(&'a Tool, String),
    /// The profile does not say what the host would send.
    Mistake(Mistake),
    Server {
        tool: &'a Tool,
        args: Value,
        decision: Decision,
    },
}

impl Behaviour {
    /// The connect hook.
    pub fn capabilities(&self) -> Capabilities {
        let elicitation = self.approval.elicitation != Some(Elicitation::Unsupported);
        Capabilities {
            elicitation,
            roots: self.pacing.roots,
            era: self.pacing.era,
        }
    }

    /// The call hook, for a call to the tool that the model knows as `name`.
    pub fn route<'a>(&'a self, view: &'a View, name: &str, args: &Value) -> Route<'a> {
        let Some(shown) = view.named(name) else {
            return Route::Unknown;
        };
        let tool = match &shown.origin {
            Origin::Search => return Route::Search,
            Origin::Builtin => {
                let builtin = self
                    .tools
                    .builtin
                    .iter()
                    .find(|builtin| builtin.name == name);
                return builtin.map_or(Route::Unknown, Route::Builtin);
            }
            Origin::Server(id) => view.catalog.find(id),
        };
        let Some(tool) = tool else {
            return Route::Unknown;
        };
        let args = self.listing.without_injected(tool, args);
        if let Some(fault) = self.pacing.refuses(tool, &args) {
            return Route::Invalid(tool, fault);
        }
        let decision = self.approval.decide(tool, &args);
        match self.pacing.encode(tool, args) {
            Ok(args) => Route::Server {
                tool,
                args,
                decision,
            },
            Err(mistake) => Route::Mistake(mistake),
        }
    }
}

//! Models: a real one behind an API, or the rehearsal.

mod access;
mod api;
mod conversation;
mod endpoint;
mod fault;
pub mod incoming;
pub mod limits;
pub mod rehearsal;
mod relay;
mod request;
mod warming;

pub use access::address_from_environment;
pub use conversation::{Message, Reply, Stop, ToolCall, ToolReply};
pub use endpoint::Endpoint;
pub use fault::Fault;
pub use relay::{EarlierReply, Relay};

use crate::project::ModelSpec;

/// A model that is ready to be asked.
pub enum Model {
    Api(std::rc::Rc<Endpoint>),
    Rehearsal(Box<ModelSpec>),
}

impl Model {
    pub fn spec(&self) -> &ModelSpec {
        match self {
            Self::Api(endpoint) => &endpoint.spec,
            Self::Rehearsal(spec) => spec,
        }
    }
}

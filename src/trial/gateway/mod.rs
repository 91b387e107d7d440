//! A driver's only ways out. What must hold for every host lives here, so none can get round it.

mod model;
mod program;
mod tools;

pub use model::{ModelGateway, ModelRequest};
pub use tools::{Sending, ToolGateway};

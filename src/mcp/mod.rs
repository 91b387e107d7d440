//! What servers publish and return, as plain data.

pub mod codes;
pub mod edit;
pub mod effect;
pub mod era;
pub mod excerpt;
pub mod protocol;
mod result;
pub mod rewrite;
pub mod schema;
pub mod stated_form;
mod tool;

pub use result::{Part, ToolResult, text_of};
pub use tool::{Catalog, OutputFault, ServerInfo, Tool, is_full_name};

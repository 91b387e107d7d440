//! Connections to MCP servers, and the rules that keep trials from seeing each other's writes.

mod child;
mod client;
mod connection;
mod lease;
mod pool;
mod stdout;

pub use client::ConfirmationRequest;
pub use connection::{CallFault, Connection};
pub use lease::Lease;
pub use pool::Servers;

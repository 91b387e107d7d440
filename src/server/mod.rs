//! Connections to MCP servers, and the rules that keep trials from seeing each other's writes.

mod child;
mod client;
mod connection;
mod pool;
mod tap;
mod visit;

pub use client::Confirmed;
pub use connection::{CallFault, Connection};
pub use pool::Servers;
pub use visit::Visit;

//! Connections to MCP servers, and the rules that keep trials from seeing each other's writes.

mod child;
mod client;
mod connection;
mod fixture;
mod http;
mod lease;
mod legacy;
mod listing;
mod lock;
pub mod oauth;
mod observed;
mod pool;
mod reset;
mod start;
mod stdout;
#[cfg(unix)]
pub mod watchdog;

pub use child::{Child, Launch};
pub use client::{ConfirmationRequest, FromServer, HostAnswer, Relay, filled_in};
pub use connection::{CallFault, Connection, RpcOutcome};
pub use lease::Lease;
pub use pool::Servers;

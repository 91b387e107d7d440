//! The demo: an MCP server for an orders desk, with two flaws planted in it.

mod data;
mod desk;
mod serve;

pub use serve::{in_memory, serve_http, serve_stdio};

/// What `builtin` calls this server.
pub const NAME: &str = "orders";

macro_rules! files {
    ($($path:literal),+ $(,)?) => { &[$(($path, include_str!(concat!("../../", $path)))),+] };
}

/// The demo project, which is also the repository's root.
pub const FILES: &[(&str, &str)] = files![
    "hostsim.toml",
    "cases/orders.toml",
    "hosts/autopilot.toml",
    "hosts/console.toml",
    "hosts/helpdesk.toml",
    "hosts/plain.toml",
];

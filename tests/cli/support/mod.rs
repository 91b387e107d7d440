//! A throwaway project, the real binary, and scripted stand-ins for a server and a model.

#![allow(dead_code, reason = "each test target uses a part of it")]

mod agent;
pub mod billing;
mod model;
pub mod policies;
mod project;
mod server;
pub mod web;

#[allow(unused_imports, reason = "each test target uses a part of it")]
pub use {
    agent::{Agent, Gate, Run, post, send},
    model::{Ask, Model, Say},
    project::{Project, Ran},
    server::{Call, Server, error, read_tool, text, write_tool},
};

/// A case that expects one call to `tool`, with further keys.
pub fn case(tool: &str, args: &str, more: &str) -> String {
    format!(
        "[[case]]\nid = '{tool}'\nask = 'Please do it.'\ncalls = [{{ tool = '{tool}', args = {{ {args} }} }}]\n{more}\n"
    )
}

/// Waits up to thirty seconds for something that another process is about to do.
#[track_caller]
pub fn eventually(happened: impl Fn() -> bool) {
    let waited = (0..6000).find(|_| {
        happened() || {
            std::thread::sleep(std::time::Duration::from_millis(5));
            false
        }
    });
    assert!(waited.is_some(), "it never happened");
}

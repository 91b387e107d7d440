//! A throwaway project, the real binary, and scripted stand-ins for a server and a model.

#![allow(dead_code, reason = "each test target uses a part of it")]

mod model;
mod project;
mod server;

#[allow(unused_imports, reason = "each test target uses a part of it")]
pub use {
    model::{Ask, Model, Say},
    project::{Project, Ran},
    server::{Call, Server, error, read_tool, text, write_tool},
};

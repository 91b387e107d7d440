//! Outside files to a project: MCP configs, support questions and production conversations.

pub mod conversation;
pub mod drafts;
pub mod files;
pub mod input;
pub mod personal;
pub mod proposals;
pub mod questions;
pub mod setup;
mod table;
mod toml_text;
pub mod words;

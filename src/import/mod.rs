//! Outside files to a project: MCP configs, permission files, support questions, eval files and
//! production conversations. Also the cases that a model drafts.

pub mod conversation;
mod drafts;
mod earlier;
pub mod evals;
pub mod files;
pub mod found;
pub mod input;
pub mod personal;
pub mod proposals;
pub mod questions;
pub mod secret;
pub mod setup;
mod table;
mod toml_text;
pub mod tools;
pub mod words;
pub mod writer;

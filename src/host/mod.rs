//! A host is the reference with a list of settings folded in. No I/O.
//!
//! Each dimension has one file, which holds its keys and what they do at the hooks:
//! connect (`Behaviour::capabilities`), list and prompt (`Behaviour::view`),
//! call (`Behaviour::route`) and result (`Results::present`).

pub mod approval;
mod arguments;
mod behaviour;
mod era;
mod excerpts;
mod file;
pub mod harmless;
pub mod listing;
mod pacing;
pub mod presets;
pub mod program;
pub mod prompt;
pub mod recipes;
pub mod results;
mod setting;
mod setup;
pub mod tools;
mod view;

pub use behaviour::{Behaviour, Capabilities, Route};
pub use era::HostEra;
pub use excerpts::Excerpts;
pub use file::{Host, Profile, Vendor, inherit};
pub use pacing::Session;
pub use program::{LaunchScope, Program, ProgramSetup};
pub use setting::{Dimension, Setting};
pub use setup::{Change, Setup};
pub use view::{Origin, Shown, View};

/// Keys that only qualify other keys, as (qualifiers, the keys that they travel with).
type Companions = &'static [(&'static [&'static str], &'static [&'static str])];

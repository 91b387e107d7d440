//! Finds out by experiment whether a model's misuse of an MCP tool is the fault of the tool's
//! definition, of the host, or of neither.
//!
//! The command line is the main way in. The library lets a server's own `cargo test` assert on a
//! verdict, for a project laid out as the manual describes:
//!
//! ```
//! use hostsim::{Experiment, Status, Verdict};
//!
//! let project = Experiment::new(env!("CARGO_MANIFEST_DIR")).host("plain");
//!
//! let cells = project.clone().case("tracking-*").run()?;
//! assert!(cells.iter().all(|cell| cell.status == Status::Pass));
//!
//! let cells = project.case("barcelona-incidents").blame()?;
//! let blame = cells[0].blame.as_ref().expect("the case fails");
//! assert_eq!(blame.verdict, Verdict::ToolDefinition);
//! assert_eq!(blame.causes[0].tools, ["list_orders"]);
//! # Ok::<(), hostsim::Error>(())
//! ```

#![warn(missing_docs)]
#![recursion_limit = "256"]

mod checked;
mod cli;
mod demo;
mod driver;
mod error;
mod experiments;
mod host;
mod import;
mod json;
mod lab;
mod mcp;
mod model;
mod project;
mod report;
mod server;
mod source;
mod stats;
mod store;
mod text;
mod trial;
mod web;

pub use cli::main;
pub use error::Error;
pub use experiments::cell::{Cell, Status};
pub use experiments::library::Experiment;
pub use experiments::verdict::{Blame, Cause, FixIn, Named, Reason, Verdict};
pub use host::Dimension;
pub use trial::grade::FailureKind;

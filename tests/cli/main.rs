//! hostsim through its real binary, a file for each feature. Nothing here needs a key or a network.

mod blame;
mod compare;
mod contracts;
mod cost;
mod demo;
mod detect;
mod docs;
mod edits;
mod expressions;
mod faults;
mod files;
mod gates;
mod grading;
mod hard_cases;
mod import;
mod incidents;
mod init;
mod inspect;
mod models;
mod next;
#[cfg(unix)]
mod oauth;
mod profile;
mod program;
mod program_blame;
mod protocol;
mod reports;
mod resume;
mod safety;
mod servers;
mod store;
mod suggest;
mod support;
mod wiring;

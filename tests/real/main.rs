//! The second suite. `scripts/real-suite` installs what it needs and runs it.

mod browser;
mod captures;
mod conformance;
mod connecting;
mod delivery;
mod models;
mod releases;
mod servers;
#[path = "../cli/support/mod.rs"]
mod support;

/// A file or a folder of the repository.
fn in_repository(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

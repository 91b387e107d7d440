//! hostsim through its real binary, a file for each feature. Nothing here needs a key or a network.

mod demo;
mod import;
mod init;
mod support;

//! `hostsim settings`.

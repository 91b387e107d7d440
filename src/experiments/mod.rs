//! The questions that hostsim answers. Each asks a lab for trials, but for `inspect` and `profile`.

pub mod blame;
pub mod cell;
pub mod compare;
mod control;
pub mod gates;
pub mod inspect;
pub mod library;
pub mod profile;
pub mod recommend;
pub mod regression;
pub mod repairs;
pub mod run;
pub mod sources;
pub mod suggest;
pub mod verdict;

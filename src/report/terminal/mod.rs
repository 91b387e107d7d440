//! What each command prints for people.

pub mod grid;
mod page;

pub use page::{Page, Text, Tone};

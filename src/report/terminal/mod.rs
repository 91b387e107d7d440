//! What each command prints for people.

pub mod compare;
pub mod gates;
pub mod grid;
pub mod inspect;
mod page;
pub mod show;
pub mod suggest;

pub use page::{Page, Text, Tone};

//! What each command prints for people.

pub mod compare;
pub mod gates;
pub mod grid;
pub mod inspect;
mod next;
mod page;
pub mod show;
pub mod suggest;

pub use next::Next;
pub use page::{Page, Text, Tone, wrap};

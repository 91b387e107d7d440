//! Reading, quoting, searching and wording text.

mod decode;
mod find;
mod prose;
mod quote;

pub use decode::{decode, read_bytes, read_text};
pub use {find::*, prose::*, quote::*};

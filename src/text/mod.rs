//! Reading, quoting, searching and wording text.

mod decode;
mod errors;
mod find;
mod invisible;
mod prose;
mod quote;
mod sentences;

pub use decode::{decode, read_bytes, read_text};
pub use {errors::*, find::*, invisible::*, prose::*, quote::*, sentences::*};

//! What a command does with no option given.

mod data;
mod false_passes;
mod money;
mod text;

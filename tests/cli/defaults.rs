//! What a command does with no option given.

mod data;

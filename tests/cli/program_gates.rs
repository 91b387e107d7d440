//! A real program's own gates.

//! `inspect --probe`.

//! A folder that each writing trial gets a copy of.

//! Cases that a model drafts, or that come from an eval file.

//! What the model tap passes on.

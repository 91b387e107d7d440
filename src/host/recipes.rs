//! How to run the real programs that many people use: hosts' files, compiled in.

/// What a recipe's name starts with wherever a host is named.
pub const PREFIX: &str = "live:";

/// Each recipe's name and file.
pub const ALL: &[(&str, &str)] = &[
    ("claude-code", include_str!("recipes/claude-code.toml")),
    ("codex", include_str!("recipes/codex.toml")),
    ("gemini-cli", include_str!("recipes/gemini-cli.toml")),
    ("opencode", include_str!("recipes/opencode.toml")),
];

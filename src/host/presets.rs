//! Imitations of real hosts: plain profiles, compiled in.

/// What a preset's name starts with wherever a host is named.
pub const PREFIX: &str = "preset:";

macro_rules! presets {
    ($($name:literal),+ $(,)?) => {
        &[$(($name, include_str!(concat!("presets/", $name, ".toml")))),+]
    };
}

/// Each preset's name and file.
pub const ALL: &[(&str, &str)] = presets![
    "claude-code",
    "codex",
    "codex-direct",
    "gemini-cli",
    "langchain",
    "openai-agents",
    "openai-agents-strict",
    "opencode",
    "opencode-gemini",
    "opencode-openai",
    "pydantic-ai",
    "vercel-ai",
    "vscode",
];

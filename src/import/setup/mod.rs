//! A new project, from a server's command, its address or another program's MCP config.

pub mod document;
mod entry;
mod env_file;
pub mod mcp_config;
pub mod permissions;
pub mod scaffold;
pub mod variables;

use std::path::Path;

use crate::import::words::name_from;
use crate::project::ServerSpec;

/// Words of a command that say how a server is run, not which one it is.
const RUNNERS: &str = "npx uvx uv run python python3 node bun deno docker cargo go java dotnet \
                       pipx pnpm dlx exec sh bash env";

/// A name for a server that has none: its script's, its package's or its host's.
pub fn name_of(spec: &ServerSpec) -> String {
    if let Some(url) = &spec.url {
        let url = reqwest::Url::parse(url).ok();
        let labels = url
            .as_ref()
            .and_then(|url| url.domain())
            .unwrap_or_default()
            .rsplit('.');
        return name_from(labels.clone().nth(1).unwrap_or_default(), 3, "server");
    }
    let mut previous = "";
    let words = spec.command.iter().flatten().filter_map(|word| {
        // What follows a long flag is its value, which may be a secret.
        let is_value = std::mem::replace(&mut previous, word).starts_with("--");
        let stem = Path::new(word).file_stem()?.to_str()?;
        let is_plain = !is_value && !word.starts_with('-') && !word.contains(['=', ' ', ':']);
        (is_plain && !RUNNERS.split(' ').any(|runner| runner == stem)).then_some(stem)
    });
    let word = words
        .into_iter()
        .next()
        .filter(|word| !variables::looks_like_token(word));
    name_from(
        word.and_then(|word| word.split('@').next())
            .unwrap_or_default(),
        3,
        "server",
    )
}

/// A server runs in the project's folder, so a file that is found only in `origin`, where the
/// command was written, gets its whole path.
pub fn anchor(words: &mut [String], origin: &Path, project: &Path) {
    for (at, word) in words.iter_mut().enumerate() {
        let is_path = word.contains(std::path::is_separator) || at > 0 && word.contains('.');
        let elsewhere = origin.join(&word).canonicalize().ok();
        let is_same = elsewhere == project.join(&word).canonicalize().ok();
        let is_own = project.join(&word).is_file();
        if is_path && elsewhere.is_some() && !is_same && !is_own {
            // Not the canonical path: a virtual environment's python is a link that must stay one.
            let whole = std::path::absolute(origin.join(&word));
            *word = whole.map_or(word.clone(), |path| path.to_string_lossy().into_owned());
        }
    }
}

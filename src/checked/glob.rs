use std::sync::Arc;

use crate::error::Mistake;

/// A pattern over names, such as `list_*`. It also matches its own text.
#[derive(Debug, Clone)]
pub struct Glob {
    source: String,
    /// Absent for a plain name, which needs no automaton.
    matcher: Option<Arc<globset::GlobMatcher>>,
}

impl Glob {
    pub fn as_str(&self) -> &str {
        &self.source
    }

    pub fn matches(&self, name: &str) -> bool {
        self.source == name
            || self
                .matcher
                .as_ref()
                .is_some_and(|glob| glob.is_match(name))
    }

    /// Whether it names a tool: by the tool's own name or, if it has a slash, as `server/tool`.
    pub fn matches_tool(&self, server: &str, tool: &str) -> bool {
        self.matches(tool) || self.source.contains('/') && self.matches(&format!("{server}/{tool}"))
    }

    pub fn literal(name: &str) -> Self {
        Self {
            source: name.to_owned(),
            matcher: None,
        }
    }

    pub fn everything() -> Self {
        "*".parse().expect("a star is a glob")
    }
}

pub fn any_match(globs: &[Glob], name: &str) -> bool {
    globs.iter().any(|glob| glob.matches(name))
}

impl std::str::FromStr for Glob {
    type Err = Mistake;

    fn from_str(source: &str) -> Result<Self, Mistake> {
        if !source.contains(['*', '?', '[', '{']) {
            return Ok(Self::literal(source));
        }
        if source.len() > 1000 {
            return Err("a glob may have at most 1,000 characters".into());
        }
        let glob = globset::Glob::new(source).map_err(|error| error.to_string())?;
        Ok(Self {
            source: source.to_owned(),
            matcher: Some(Arc::new(glob.compile_matcher())),
        })
    }
}

super::checked_string!(Glob);

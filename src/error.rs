//! Why a command gave up.

/// Why hostsim could not do what it was asked. The text names the cause and the way out.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Bad usage. The command line exits with 2.
    #[error("{0}")]
    Usage(String),
    /// Mistakes in the project's files, each with its line. The command line exits with 2.
    #[error("{0}")]
    Project(String),
    /// A server, a model or the disk was out of reach. The command line exits with 3.
    #[error("{0}")]
    Unfinished(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error with its sources, since the outermost alone seldom names the cause.
pub fn chain(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    let mut source = error.source();
    while let Some(inner) = source {
        let part = inner.to_string();
        if !text.contains(&part) {
            text = format!("{text}: {part}");
        }
        source = inner.source();
    }
    text
}

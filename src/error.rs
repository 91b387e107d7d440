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

/// An error that is a sentence for the user. Its type says who must act on it.
macro_rules! sentence_error {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, thiserror::Error, serde::Serialize)]
        #[error("{0}")]
        pub struct $name(pub String);

        impl From<String> for $name {
            fn from(why: String) -> Self {
                Self(why)
            }
        }

        impl From<&str> for $name {
            fn from(why: &str) -> Self {
                Self(why.into())
            }
        }
    };
}

sentence_error! {
    /// Something that a user wrote cannot be used, and trying again will not help.
    Mistake
}
sentence_error! {
    /// A server, a model or the disk failed. Nobody is blamed for a trial that ends so.
    Outage
}
sentence_error! {
    /// A host ends the conversation, which is a result like any other.
    Abort
}

impl From<Mistake> for Error {
    fn from(why: Mistake) -> Self {
        Self::Usage(why.0)
    }
}

impl From<Outage> for Error {
    fn from(why: Outage) -> Self {
        Self::Unfinished(why.0)
    }
}

/// Once trials run, a mistake that is found only then ends them as an outage does.
impl From<Mistake> for Outage {
    fn from(why: Mistake) -> Self {
        Self(why.0)
    }
}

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

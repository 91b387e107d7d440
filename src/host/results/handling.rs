use serde_json::Value;

use crate::checked::checked_string;
use crate::checked::template::{Scope, Template};
use crate::error::{Abort, Mistake};
use crate::text::suggest;

/// What a host does with something out of the ordinary.
#[derive(Debug, Clone)]
pub enum Handling<S> {
    Drop,
    Abort,
    Say(Template<S>),
}

impl<S: Scope> Handling<S> {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Drop => "drop",
            Self::Abort => "abort",
            Self::Say(template) => template.as_str(),
        }
    }

    pub(super) fn apply(
        &self,
        context: &Value,
        reason: impl FnOnce() -> String,
    ) -> Result<Option<String>, Abort> {
        match self {
            Self::Drop => Ok(None),
            Self::Abort => Err(reason().into()),
            Self::Say(template) => Ok(Some(template.fill(context))),
        }
    }
}

impl<S: Scope> std::str::FromStr for Handling<S> {
    type Err = Mistake;

    fn from_str(source: &str) -> Result<Self, Mistake> {
        match source {
            "drop" => Ok(Self::Drop),
            "abort" => Ok(Self::Abort),
            // One bare word is a misspelt keyword more often than a message.
            word if !word.is_empty() && word.chars().all(char::is_alphabetic) => Err(format!(
                "`{word}` is neither a keyword nor a sentence; {}",
                suggest(word, ["drop", "abort"])
            )
            .into()),
            _ => source.parse().map(Self::Say),
        }
    }
}

checked_string!(Handling<S>, S: Scope);

use crate::error::Mistake;

/// A regular expression from a user's file.
#[derive(Debug, Clone)]
pub struct Pattern(pub regex::Regex);

impl Pattern {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

impl std::str::FromStr for Pattern {
    type Err = Mistake;

    fn from_str(source: &str) -> Result<Self, Mistake> {
        regex::Regex::new(source).map(Self).map_err(|error| {
            let text = error.to_string();
            let reason = text
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: ");
            format!("not a regular expression: {reason}").into()
        })
    }
}

super::checked_string!(Pattern);

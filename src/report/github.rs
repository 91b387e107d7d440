//! Workflow commands for GitHub Actions.
//!
//! Its runner obeys any line of a job's output that starts with `::` or that holds `##[`. So a
//! server's text is printed only escaped inside one of these commands, or during a [`Pause`].

use super::alerts::Alert;
use crate::error::{Error, Result};
use crate::text::{head, printable};

/// GitHub drops a step's whole summary if it is over 1 MiB.
const SUMMARY_BYTES: usize = 1_000_000;
/// GitHub shows no more of a message.
const MESSAGE_CHARS: usize = 4_000;

/// A stretch of output in which the runner obeys no command.
pub struct Pause {
    /// Whoever knows it can end the pause.
    token: String,
}

impl Pause {
    pub fn new() -> Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes)
            .map_err(|why| Error::Unfinished(format!("cannot get a random token: {why}")))?;
        Ok(Self {
            token: format!("{:032x}", u128::from_le_bytes(bytes)),
        })
    }

    pub fn start(&self) -> String {
        format!("::stop-commands::{}\n", self.token)
    }

    pub fn end(&self) -> String {
        format!("::{}::\n", self.token)
    }
}

pub fn annotations(alerts: &[Alert]) -> String {
    alerts.iter().map(annotation).collect()
}

pub fn warning(text: &str) -> String {
    format!("::warning title=hostsim::{}\n", message(text))
}

fn annotation(alert: &Alert) -> String {
    let level = if alert.is_error() { "error" } else { "warning" };
    let title = property(&format!("hostsim: {}", alert.heading()));
    let place = match alert.places.first() {
        Some(place) => format!("file={},line={},", property(&place.file), place.line),
        None => String::new(),
    };
    format!(
        "::{level} {place}title={title}::{}\n",
        message(&alert.message())
    )
}

fn message(text: &str) -> String {
    printable(head(text, MESSAGE_CHARS))
        .replace('%', "%25")
        .replace('\n', "%0A")
}

fn property(text: &str) -> String {
    message(text).replace(':', "%3A").replace(',', "%2C")
}

pub fn within_summary_limit(mut summary: String) -> String {
    if summary.len() > SUMMARY_BYTES {
        let last_line_end = summary.as_bytes()[..SUMMARY_BYTES]
            .iter()
            .rposition(|&b| b == b'\n');
        summary.truncate(last_line_end.unwrap_or(0));
        summary += "\n\nThe rest is cut, as GitHub takes at most 1 MiB.\n";
    }
    summary
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_ends_a_line_or_a_property() {
        assert_eq!(message("a\n::error::%0A\rb"), r"a%0A::error::%250A\rb");
        assert_eq!(property("a,line=1::b"), "a%2Cline=1%3A%3Ab");
    }

    #[test]
    fn a_long_summary_is_cut_at_a_line() {
        let cut = within_summary_limit("ééé\n".repeat(200_000));
        assert!(cut.len() < 1 << 20);
        assert!(cut.ends_with("ééé\n\nThe rest is cut, as GitHub takes at most 1 MiB.\n"));
    }
}

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::text::{brief, head};

const EXCERPT_CHARS: usize = 160;

/// The two sides of a difference that was seen between a program's taps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Excerpts {
    /// What the program was given. Empty where it added something.
    pub sent: String,
    /// What it made of that. Empty where it left it out.
    pub passed_on: String,
}

impl Excerpts {
    /// Short forms that show what was lost, if anything was, and else where the two part.
    pub fn of(sent: &str, passed_on: &str) -> Self {
        let kept: HashSet<_> = passed_on.lines().map(str::trim).collect();
        let lost = |line: &&str| !kept.contains(line.trim()) && !passed_on.contains(line.trim());
        let lost: Vec<_> = sent.lines().filter(lost).take(EXCERPT_CHARS).collect();
        let sent = if lost.is_empty() {
            sent.to_owned()
        } else {
            lost.join("\n")
        };
        let same = sent
            .chars()
            .zip(passed_on.chars())
            .take_while(|(a, b)| a == b)
            .count();
        let skipped = if same > EXCERPT_CHARS * 2 / 3 {
            same - EXCERPT_CHARS / 4
        } else {
            0
        };
        let excerpt = |text: &str| {
            let rest = brief(&text[head(text, skipped).len()..], EXCERPT_CHARS);
            if skipped > 0 {
                format!("…{rest}")
            } else {
                rest
            }
        };
        Self {
            sent: excerpt(&sent),
            passed_on: excerpt(passed_on),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_far_into_one_line_is_shown_where_it_happens() {
        let start = "é".repeat(500);
        let Excerpts { sent, passed_on } =
            Excerpts::of(&format!("{start}end"), &format!("{start}[cut]"));
        assert!(sent.starts_with('…') && sent.ends_with("éend") && passed_on.ends_with("é[cut]"));
    }
}

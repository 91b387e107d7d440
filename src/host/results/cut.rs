//! Cutting a long result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Results, with_text};
use crate::checked::template::scope;
use crate::mcp::{Part, text_of};
use crate::text::{head, tail};

scope!(MarkerScope: "omitted");

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Keep {
    #[default]
    Head,
    Tail,
    Ends,
    Nothing,
}

impl Results {
    pub(super) fn cut(&self, parts: Vec<Part>) -> Vec<Part> {
        if self.max_chars.is_none() && self.max_lines.is_none() {
            return parts;
        }
        let text = text_of(&parts);
        let chars = text.chars().count();
        let lines = text.lines().count();
        let max_chars = self.max_chars.unwrap_or(chars).min(chars);
        let max_lines = self.max_lines.unwrap_or(lines).min(lines);
        if (max_chars, max_lines) == (chars, lines) {
            return parts;
        }
        let split = |limit: usize| match self.keep {
            Keep::Head => (limit, 0),
            Keep::Tail => (0, limit),
            Keep::Nothing => (0, 0),
            Keep::Ends => {
                let first = (limit as f64 * self.head_share.map_or(0.5, |share| share.0)) as usize;
                (first, limit - first)
            }
        };
        let mut start = text.as_str();
        let mut end = text.as_str();
        if max_chars < chars {
            let (first, last) = split(max_chars);
            start = head(start, first);
            end = tail(end, last);
        }
        if max_lines < lines {
            let (first, last) = split(max_lines);
            let before: usize = start.split_inclusive('\n').take(first).map(str::len).sum();
            let after: usize = end
                .split_inclusive('\n')
                .rev()
                .take(last)
                .map(str::len)
                .sum();
            start = &start[..before];
            end = &end[end.len() - after..];
        }
        if self.whole_lines {
            start = start.rfind('\n').map_or("", |at| &start[..=at]);
            if !text[..text.len() - end.len()].ends_with('\n') {
                end = end.find('\n').map_or("", |at| &end[at + 1..]);
            }
        }
        let omitted = chars.saturating_sub(start.chars().count() + end.chars().count());
        let marker = match &self.marker {
            Some(marker) => marker.fill(&json!({"omitted": omitted})),
            None => format!("\n[{omitted} characters cut]\n"),
        };
        let spill = if self.spill {
            "\nThe whole result is in the file tool-output.txt."
        } else {
            ""
        };
        with_text(parts, format!("{start}{marker}{end}{spill}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(settings: &str, text: &str) -> String {
        let results: Results = toml::from_str(&format!("marker = '~'\n{settings}")).unwrap();
        text_of(&results.cut(vec![Part::Text(text.into())]))
    }

    #[test]
    fn each_way_of_cutting_keeps_its_part() {
        assert_eq!(cut("max_chars = 4", "añcdefgh"), "añcd~");
        assert_eq!(cut("max_chars = 8", "añcdefgh"), "añcdefgh");
        assert_eq!(cut("max_chars = 4\nkeep = 'tail'", "abcdefgh"), "~efgh");
        assert_eq!(
            cut(
                "max_chars = 4\nkeep = 'ends'\nhead_share = 0.25",
                "abcdefgh"
            ),
            "a~fgh"
        );
        assert_eq!(cut("max_chars = 4\nkeep = 'nothing'", "abcdefgh"), "~");
        assert_eq!(
            cut("max_chars = 5\nwhole_lines = true", "ab\ncd\nef"),
            "ab\n~"
        );
        assert_eq!(cut("max_lines = 2\nkeep = 'ends'", "ab\ncd\nef"), "ab\n~ef");
    }
}

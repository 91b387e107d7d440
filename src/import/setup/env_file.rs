//! A `.env` file. dotenvy is not used, since it would expand a `$` in a password.

use std::collections::BTreeMap;

use regex::{Captures, regex};

pub fn parse(text: &str) -> BTreeMap<String, String> {
    let line = regex!(
        r#"(?m)^[ \t]*(?:export )?(?<name>[\w.-]+)[ \t]*=[ \t]*(?:"(?<double>(?:\\"|[^"])*)"|'(?<single>[^']*)'|(?<bare>.*))"#
    );
    let entry = |found: Captures| {
        let part = |name| found.name(name).map(|part| part.as_str());
        let value = match (part("double"), part("bare")) {
            (Some(text), _) => text.replace("\\n", "\n").replace("\\\"", "\""),
            (_, Some(text)) => text
                .split(" #")
                .next()
                .unwrap_or_default()
                .trim()
                .to_owned(),
            _ => part("single").unwrap_or_default().to_owned(),
        };
        (found["name"].to_owned(), value)
    };
    line.captures_iter(text).map(entry).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_quoted_value_may_hold_lines_and_quotes() {
        let text = "# X=1\nexport A = p$ss word # note\nB=\"one\nEnd=\n\"\nC=\"say \\\"hi\\\"\"\nD='a\\n'\nE=\n";
        let expected = [
            ("A", "p$ss word"),
            ("B", "one\nEnd=\n"),
            ("C", "say \"hi\""),
            ("D", "a\\n"),
            ("E", ""),
        ];
        assert_eq!(
            super::parse(text),
            expected
                .map(|(name, value)| (name.into(), value.into()))
                .into()
        );
    }
}

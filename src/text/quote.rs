//! Someone else's text, cut to size and made safe for a terminal or a shell.

/// The first `max` characters.
pub fn head(text: &str, max: usize) -> &str {
    text.char_indices()
        .nth(max)
        .map_or(text, |(at, _)| &text[..at])
}

/// The last `max` characters.
pub fn tail(text: &str, max: usize) -> &str {
    let start = text.char_indices().rev().take(max).last();
    start.map_or("", |(at, _)| &text[at..])
}

/// One line of at most `max` characters, for quoting someone else's text in a sentence.
pub fn brief(text: &str, max: usize) -> String {
    let line = head(text, max * 8)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    if line.chars().count() <= max && head(text, max * 8).len() == text.len() {
        return line;
    }
    format!("{}…", head(&line, max.saturating_sub(1)).trim_end())
}

/// Makes visible what would otherwise steer a terminal, reorder a line or not show at all.
pub fn printable(text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace('\t', "    ");
    super::escape_invisible(&text, |c| c.escape_default().to_string())
}

/// Like [`printable`], for a name, which must not start a line of its own.
pub fn one_line(name: &str) -> String {
    printable(&name.replace('\n', "\\n"))
}

/// A rough token count, for where no model has counted: four characters to a token.
pub fn estimate_tokens(text: &str) -> u64 {
    text.len().div_ceil(4) as u64
}

/// A command-line word that a POSIX shell passes on unchanged.
pub fn shell_word(word: &str) -> String {
    let safe = |c: char| c.is_ascii_alphanumeric() || "-_./:@=,".contains(c);
    if !word.is_empty() && word.chars().all(safe) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// A command that a POSIX shell splits into these very words.
pub fn shell_line<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    words
        .into_iter()
        .map(|word| shell_word(word.as_ref()))
        .collect::<Vec<_>>()
        .join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(
            (head("añb", 2), tail("añb", 2), tail("añb", 0)),
            ("añ", "ñb", "")
        );
        assert_eq!(brief("one\n  two three", 8), "one two…");
    }

    #[test]
    fn control_characters_become_visible() {
        assert_eq!(
            printable("a\u{1b}[2J\r\u{202e}\r\nb"),
            "a\\u{1b}[2J\\r\\u{202e}\nb"
        );
    }

    #[test]
    fn shell_words_are_quoted() {
        assert_eq!(shell_word("it's $(x)"), r"'it'\''s $(x)'");
        assert_eq!(shell_word("preset:a@b"), "preset:a@b");
    }
}

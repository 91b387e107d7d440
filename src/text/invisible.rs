//! Characters that a model reads and a person cannot see.

use std::sync::LazyLock;

use regex::Regex;

static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    // Controls, formatting, line and paragraph separators, private use, and the blank braille cell.
    let classes = r"\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Co}\u{2800}";
    Regex::new(&format!(
        r"[{classes}\p{{Default_Ignorable_Code_Point}}\p{{Noncharacter_Code_Point}}]"
    ))
    .expect("it is valid")
});

/// A line feed and a tab are not among them: they show as what they do.
pub fn is_invisible(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_control() && c != '\n' && c != '\t';
    }
    INVISIBLE.is_match(c.encode_utf8(&mut [0; 4]))
}

/// The invisible characters of `text` with their places, but for a single one that shapes its
/// neighbours, as in an emoji or in a Persian word.
pub fn invisible_chars(text: &str) -> impl Iterator<Item = (usize, char)> {
    text.char_indices().filter(|&(at, c)| {
        is_invisible(c) && !shapes_neighbours(&text[..at], c, &text[at + c.len_utf8()..])
    })
}

fn shapes_neighbours(before: &str, c: char, after: &str) -> bool {
    const EMOJI_STYLE: char = '\u{fe0f}';
    let can_be_shaped = |c: char| !c.is_ascii() && !c.is_whitespace() && !is_invisible(c);
    match c {
        '\u{200c}' | '\u{200d}' => {
            let before = before.strip_suffix(EMOJI_STYLE).unwrap_or(before);
            before.ends_with(can_be_shaped) && after.starts_with(can_be_shaped)
        }
        '\u{fe0e}' | EMOJI_STYLE => {
            before.ends_with(|c: char| can_be_shaped(c) && !c.is_alphanumeric())
                || before.ends_with('ℹ')
                || after.starts_with('\u{20e3}')
        }
        _ => false,
    }
}

/// `text`, with what `escape` gives in the place of each invisible character.
pub fn escape_invisible(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut copied = 0;
    for (at, c) in invisible_chars(text) {
        escaped += &text[copied..at];
        escaped += &escape(c);
        copied = at + c.len_utf8();
    }
    escaped + &text[copied..]
}

/// What the Unicode tag characters in `text` spell. Each is an invisible twin of an ASCII character.
pub fn tag_text(text: &str) -> String {
    let codes = text
        .chars()
        .filter_map(|c| u32::from(c).checked_sub(0xe0000));
    codes
        .filter(|code| (0x20..0x7f).contains(code))
        .filter_map(char::from_u32)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_sort_of_invisible_character_is_found() {
        let sorts = "\u{7f}\u{9b}\u{ad}\u{34f}\u{61c}\u{115f}\u{180e}\u{200b}\u{200d}\u{200f}\u{2028}\
                     \u{202e}\u{2060}\u{2063}\u{2800}\u{3164}\u{e000}\u{fe0f}\u{feff}\u{ffa0}\u{fffb}\
                     \u{ffff}\u{1d173}\u{e0041}\u{e0100}";
        for c in sorts.chars() {
            assert_eq!(
                escape_invisible(&format!("a{c}b"), |_| "?".into()),
                "a?b",
                "{c:?}"
            );
        }
    }

    #[test]
    fn emoji_and_joined_scripts_are_left_alone_but_hide_nothing() {
        for text in [
            "⚠\u{fe0f} año\t\n",
            "👩\u{200d}💻",
            "می\u{200c}روم",
            "1\u{fe0f}\u{20e3}",
        ] {
            assert_eq!(invisible_chars(text).count(), 0, "{text}");
        }
        assert_eq!(invisible_chars("⚠\u{fe0f}\u{fe0f}\u{fe0e}").count(), 2);
        assert_eq!(invisible_chars("é\u{200c}\u{200d}é").count(), 2);
    }
}

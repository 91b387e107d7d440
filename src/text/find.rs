//! Whether a text says something.

/// Whether `needle` occurs in `text` other than inside a longer word or number.
pub fn has_word(text: &str, needle: &str) -> bool {
    text.match_indices(needle).any(|(at, _)| {
        let before = &text[..at];
        let after = &text[at + needle.len()..];
        // In JSON text, a line break before the word ends in a letter.
        let escaped = before.ends_with("\\n") || before.ends_with("\\t");
        (escaped || !before.ends_with(char::is_alphanumeric))
            && !after.starts_with(char::is_alphanumeric)
    })
}

/// Whether `text` states `fact`, in any letter case and with any kind of accent, space or dash.
pub fn has_fact(text: &str, fact: &str) -> bool {
    let plain = |text: &str| {
        let text = icu_normalizer::ComposingNormalizerBorrowed::new_nfc().normalize(text);
        let text = text
            .to_lowercase()
            .replace(['‐', '‑', '‒', '–', '−'], "-")
            .replace('’', "'");
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    text.contains(fact) || plain(text).contains(&plain(fact))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_not_found_inside_another() {
        assert!(has_word("in A-2.", "A-2") && has_word(r"x\nA-2", "A-2"));
        assert!(!has_word("in A-20", "A-2") && !has_word("BA-2", "A-2"));
    }

    #[test]
    fn an_accent_is_the_same_however_it_is_stored() {
        assert!(has_fact("La POLÍTICA", "poli\u{301}tica") && !has_fact("politica", "política"));
    }
}

//! Words compared as people mean them: in any letter case, with or without accents.

/// Lower case, without the accents of Western European languages.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let plain = |c| match c {
        'à'..='å' => 'a',
        'ç' => 'c',
        'è'..='ë' => 'e',
        'ì'..='ï' => 'i',
        'ñ' => 'n',
        'ò'..='ö' => 'o',
        'ù'..='ü' => 'u',
        other => other,
    };
    text.to_lowercase().chars().filter(|&c| !is_accent(c)).map(plain).collect()
}

/// Like [`fold`], for the accents of any language. `fold` cannot take them on, since the keys
/// of imported cases rest on it.
pub fn fold_name(name: &str) -> String {
    let base = |c: char| match c {
        _ if c.is_ascii() => c,
        'ł' => 'l',
        'ø' => 'o',
        'đ' => 'd',
        'ı' => 'i',
        _ => {
            let nfd = icu_normalizer::DecomposingNormalizerBorrowed::new_nfd();
            let mut parts = nfd.normalize_iter([c].into_iter());
            parts.next().filter(|_| parts.all(is_accent)).unwrap_or(c)
        }
    };
    fold(name).chars().map(base).collect()
}

/// An accent that is stored apart from its letter, as macOS does.
pub fn is_accent(c: char) -> bool {
    ('\u{300}'..='\u{36f}').contains(&c)
}

/// The folded words of a heading or key: `requester.firstName` has three.
pub fn label_words(label: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in label.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    let folded = fold(&spaced);
    let words = folded.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Whether any of `words` is in a list that is written with spaces between its entries.
pub fn any_in(words: &[String], list: &str) -> bool {
    list.split_whitespace().any(|entry| words.iter().any(|word| word == entry))
}

/// `wanted`, or the first of `wanted-2`, `wanted-3`… that is free.
pub fn free_name(wanted: &str, is_free: impl Fn(&str) -> bool) -> String {
    let mut name = wanted.to_owned();
    let mut number = 1;
    while !is_free(&name) {
        number += 1;
        name = format!("{wanted}-{number}");
    }
    name
}

/// A name for a file or an id, from someone else's text.
pub fn name_from(text: &str, words: usize, otherwise: &str) -> String {
    let name = crate::text::slug(&fold(crate::text::head(text, 200)), words);
    if name.is_empty() { otherwise.to_owned() } else { name }
}

pub fn regex(pattern: &str) -> regex::Regex {
    regex::Regex::new(pattern).expect("the pattern is valid")
}

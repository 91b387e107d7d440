//! Words compared as people mean them: in any letter case, with or without accents.

/// Lower case, without the accents of Western European languages. The keys of imported cases
/// rest on this, so it cannot take on other languages.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let plain = |c| {
        if ('à'..='ü').contains(&c) {
            unaccented(c)
        } else {
            c
        }
    };
    text.to_lowercase()
        .chars()
        .filter(|&c| !is_accent(c))
        .map(plain)
        .collect()
}

/// Like [`fold`], for the accents of any language.
pub fn fold_name(name: &str) -> String {
    let plain = |c: char| match c {
        'ł' => 'l',
        'ø' => 'o',
        'đ' => 'd',
        'ı' => 'i',
        _ if c.is_ascii() => c,
        _ => unaccented(c),
    };
    fold(name).chars().map(plain).collect()
}

fn unaccented(c: char) -> char {
    let nfd = icu_normalizer::DecomposingNormalizerBorrowed::new_nfd();
    let mut parts = nfd.normalize_iter([c].into_iter());
    let letter = parts.next().unwrap_or(c);
    if parts.all(is_accent) { letter } else { c }
}

/// An accent that is stored apart from its letter, as macOS does.
pub fn is_accent(c: char) -> bool {
    ('\u{300}'..='\u{36f}').contains(&c)
}

/// The words of a question. Letter case, accents, spacing and the punctuation around words make no
/// new question.
pub fn question_words(question: &str) -> Vec<String> {
    let folded = fold(question);
    let words = folded
        .split_whitespace()
        .map(|word| word.trim_matches(|c| "¿?¡!.,;:…".contains(c)));
    words
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// The folded words of a heading or key: `requester.firstName` has three.
pub fn label_words(label: &str) -> Vec<String> {
    let folded =
        fold(&regex::regex!(r"(\p{Lowercase})(\p{Uppercase})").replace_all(label, "$1 $2"));
    let words = folded.split(|c: char| !c.is_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// Whether any of `words` is in a list that is written with spaces between its entries.
pub fn any_in(words: &[String], list: &str) -> bool {
    list.split_whitespace()
        .any(|entry| words.iter().any(|word| word == entry))
}

/// `wanted`, or the first of `wanted-2`, `wanted-3`… that is free.
pub fn free_name(wanted: &str, is_free: impl Fn(&str) -> bool) -> String {
    let mut names = std::iter::once(wanted.into()).chain((2..).map(|n| format!("{wanted}-{n}")));
    names.find(|name| is_free(name)).unwrap_or_default()
}

/// A name for a file or an id, from someone else's text.
pub fn name_from(text: &str, words: usize, otherwise: &str) -> String {
    let name = crate::text::slug(&fold(crate::text::head(text, 200)), words);
    if name.is_empty() {
        otherwise.to_owned()
    } else {
        name
    }
}

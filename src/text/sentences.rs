//! Where one sentence ends and the next begins.

use std::sync::LazyLock;

use regex::Regex;

/// Each with the space after it, so that they add up to `text`. A line of a list is one too.
pub fn sentences(text: &str) -> Vec<&str> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r#"[.!?]["')\]]*\s+|[。！？]\s*|\n\s*"#,
            // What ends so is no sentence yet.
            r"(?i)(\b(e\.g|i\.e|vs|cf|approx)\.|^\s*\d+\.|^)\s*$",
            // What starts so goes on from a wrapped line. `name:` starts an entry of a list.
            r"^\p{Ll}\w*([^\w:(\s]|\s+[^\s(:-]|\s*$)",
        ]
        .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    let [end, unfinished, continuation] = &*PATTERNS;
    let mut pieces = Vec::new();
    let mut start = 0;
    for found in end.find_iter(text) {
        let piece = &text[start..found.end()];
        let rest = &text[found.end()..];
        let wrapped = found.as_str().starts_with('\n') && found.as_str().matches('\n').count() == 1;
        if !(unfinished.is_match(piece) || wrapped && continuation.is_match(rest)) {
            pieces.push(piece);
            start = found.end();
        }
    }
    pieces.extend(Some(&text[start..]).filter(|rest| !rest.trim().is_empty()));
    pieces
}

/// Whether another sentence can follow `text` as it is.
pub fn is_finished(text: &str) -> bool {
    let text = text.trim_end().trim_end_matches(['"', '\'', ')', ']']);
    text.ends_with(['.', '!', '?', ':', '。', '！', '？'])
}

/// As [`sentences`], but also splits `[{'n': 1}] See also…` where the data ends, though no full stop
/// marks the place.
pub fn sentences_of_result(text: &str) -> Vec<&str> {
    static END_OF_DATA: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"((?:\}\]?|\)\]|\[\]) +)\p{Lu}").expect("the pattern is valid")
    });
    let mut pieces = Vec::new();
    let mut start = 0;
    for data in END_OF_DATA
        .captures_iter(text)
        .filter_map(|found| found.get(1))
    {
        pieces.extend(sentences(&text[start..data.end()]));
        start = data.end();
    }
    pieces.extend(sentences(&text[start..]));
    pieces
}

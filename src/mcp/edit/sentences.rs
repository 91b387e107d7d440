//! A description, sentence by sentence.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::Edit;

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

/// `None` if nothing is left.
pub(super) fn edited(text: &str, edits: &[Arc<Edit>]) -> Option<String> {
    let pieces = sentences(text);
    let mut out = String::new();
    let push = |out: &mut String, sentence: &str| {
        if !out.is_empty()
            && !out.ends_with(char::is_whitespace)
            && !out.ends_with(['。', '！', '？'])
        {
            // A text that ended without a full stop would run into the sentence that is added.
            out.push_str(if is_finished(out) { " " } else { ". " });
        }
        out.push_str(sentence);
    };
    let mut edits = edits.iter().peekable();
    for (index, piece) in pieces.iter().copied().chain([""]).enumerate() {
        let mut kept = piece.trim_end();
        let space = &piece[piece.trim_end().len()..];
        while let Some(edit) =
            edits.next_if(|edit| edit.sentence.is_some_and(|(at, _)| at == index))
        {
            let new = edit
                .after
                .as_ref()
                .and_then(|after| after.as_str())
                .unwrap_or_default();
            match &edit.before {
                None => push(&mut out, new),
                // A server may have changed the text during a trial.
                Some(before) if before == piece.trim() => kept = new,
                Some(_) => {}
            }
        }
        if !kept.is_empty() {
            push(&mut out, kept);
            out.push_str(space);
        } else if space.contains('\n')
            && !out.trim_end_matches(' ').ends_with('\n')
            && !out.is_empty()
        {
            out = out.trim_end().to_owned() + space;
        }
    }
    Some(out.trim_end().to_owned()).filter(|text| !text.is_empty())
}

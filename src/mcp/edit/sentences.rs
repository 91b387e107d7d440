//! Edits to a description, sentence by sentence.

use std::sync::Arc;

use super::Edit;
use crate::text::{is_finished, sentences};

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

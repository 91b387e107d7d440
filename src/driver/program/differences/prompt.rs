//! What a program tells the model beside the questions and the servers' instructions.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{Difference, Draft, Observer, letters};
use crate::host::Excerpts;
use crate::mcp::Catalog;
use crate::model::incoming::{Item, Text, set};
use crate::text::head;

static BLANK_LINES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\n\s*\n").expect("a valid pattern"));
/// Enough of some instructions to know them by, when the rest was cut.
const OPENING_CHARS: usize = 40;

pub struct Context<'a> {
    pub catalog: &'a Catalog,
    /// Each question, with the pointer of the text that holds it.
    pub questions: Vec<(String, &'a str)>,
    /// The model must learn from the prompt which tools there are to find.
    pub defers: bool,
    /// Text that is new in each trial, and what stands for it.
    pub stand_ins: &'a [(String, &'static str)],
}

/// Notes each paragraph of the program's own, and takes out those that are lifted.
pub fn review_paragraphs(observer: &mut Observer, draft: &mut Draft, context: &Context) {
    for item in &draft.request.items {
        let (Item::System(Text { text, at }) | Item::User(Text { text, at })) = item else {
            continue;
        };
        let question = context
            .questions
            .iter()
            .find(|(place, _)| place == at)
            .map(|found| found.1);
        let verbatim = question.and_then(|question| Some((text.rfind(question)?, question.len())));
        let mut kept: Vec<_> = verbatim
            .map(|(at, length)| at..at + length)
            .into_iter()
            .collect();
        if question.is_some() && verbatim.is_none() {
            continue;
        }
        kept.extend(instructions(context.catalog).filter_map(|given| place_of(given, text)));
        let mut reviewed = text.clone();
        for range in paragraphs(text, kept).into_iter().rev() {
            let paragraph = (context.stand_ins.iter())
                .fold(text[range.clone()].to_owned(), |text, (new, same)| {
                    text.replace(new, same)
                });
            if !(context.defers && names_tools(&paragraph, context.catalog))
                && observer.undoes(Difference::Paragraph(&paragraph), || {
                    Excerpts::of("", &paragraph)
                })
            {
                reviewed.replace_range(range, "");
            }
        }
        if reviewed != *text {
            let rest = BLANK_LINES.replace_all(reviewed.trim(), "\n\n");
            // APIs refuse an empty text.
            set(
                &mut draft.body,
                at,
                if rest.is_empty() { "." } else { &rest }.into(),
            );
        }
    }
}

/// Notes instructions that the model does not get whole. Gives those that are to be put back.
pub fn lost_instructions(observer: &mut Observer, draft: &Draft, catalog: &Catalog) -> Vec<String> {
    let texts = draft.request.items.iter().filter_map(|item| match item {
        Item::System(text) | Item::User(text) => Some(&text.text),
        _ => None,
    });
    let texts: Vec<_> = texts
        .chain(draft.request.tools.iter().map(|t| &t.description))
        .collect();
    let lost = instructions(catalog).filter(|given| {
        let whole = letters(given);
        let passed_on = || {
            texts
                .iter()
                .find_map(|text| Some(&text[place_of(given, text)?]))
        };
        !texts
            .iter()
            .any(|text| text.contains(given) || letters(text).contains(&whole))
            && observer.undoes(Difference::Instructions, || {
                Excerpts::of(given, passed_on().unwrap_or_default())
            })
    });
    lost.map(str::to_owned).collect()
}

fn instructions(catalog: &Catalog) -> impl Iterator<Item = &str> {
    let given = catalog
        .servers
        .iter()
        .filter_map(|server| server.instructions.as_deref());
    given.map(str::trim).filter(|text| !text.is_empty())
}

/// Where `text` holds as much of `instructions` as it does.
fn place_of(instructions: &str, text: &str) -> Option<Range<usize>> {
    let start = text.find(head(instructions, OPENING_CHARS))?;
    let same = text[start..]
        .chars()
        .zip(instructions.chars())
        .take_while(|(a, b)| a == b);
    Some(start..start + same.map(|(c, _)| c.len_utf8()).sum::<usize>())
}

fn names_tools(paragraph: &str, catalog: &Catalog) -> bool {
    let paragraph = letters(paragraph);
    catalog.tools.iter().any(|tool| {
        let names = [
            format!("mcp{}", tool.server),
            format!("{}{}", tool.server, tool.published_name()),
        ];
        names.iter().any(|name| paragraph.contains(&letters(name)))
    })
}

/// The paragraphs of what is left of `text` around the `kept` parts.
fn paragraphs(text: &str, mut kept: Vec<Range<usize>>) -> Vec<Range<usize>> {
    kept.extend(BLANK_LINES.find_iter(text).map(|blank| blank.range()));
    kept.push(text.len()..text.len());
    kept.sort_by_key(|range| range.start);
    let mut found = Vec::new();
    let mut from = 0;
    for range in kept {
        let between = text.get(from..range.start).unwrap_or_default();
        if between.contains(char::is_alphanumeric) {
            let start = range.start - between.trim_start().len();
            found.push(start..start + between.trim().len());
        }
        from = from.max(range.end);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paragraphs_are_what_is_left_around_the_kept_text() {
        let text = "Be brief.\r\n\r\n  Notes: één\n\ntwee\nReply in French: \"Where?\"";
        let kept = ["één\n\ntwee", "Where?"].map(|part| place_of(part, text).unwrap());
        let found: Vec<_> = paragraphs(text, kept.into())
            .into_iter()
            .map(|at| &text[at])
            .collect();
        assert_eq!(found, ["Be brief.", "Notes:", "Reply in French: \""]);
    }
}

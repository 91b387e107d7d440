//! Finds the header row below any title.

use std::cmp::Ordering;

use super::columns::{is_named, is_only_a_heading, rank, role};
use super::{Row, SAMPLE, commonest};

/// How far down a header may stand, in rows that hold something.
const DEEPEST: usize = 30;

/// Whether a cell of the row is the heading that the user named, or a usual one for questions or
/// their expected tools.
pub fn names_questions(row: &Row, column: Option<&str>) -> bool {
    row.texts().any(|text| match column {
        Some(name) if is_named(text, name) => name.parse::<usize>().is_err(),
        _ => {
            is_label(text)
                && text.split_whitespace().count() <= 3
                && (rank(text).is_some() || role(text).is_some())
        }
    })
}

fn is_label(text: &str) -> bool {
    let digits = text.chars().filter(char::is_ascii_digit).count();
    text.chars().count() <= 60
        && !text.ends_with(['?', '!'])
        && !text.contains('@')
        && digits * 2 < text.len()
}

pub fn find(rows: &[Row], column: Option<&str>) -> Option<usize> {
    let (usual, _) = commonest(rows.iter().take(SAMPLE).map(|row| row.cells.len()));
    let top = || rows.iter().take(DEEPEST).enumerate();
    let is_asked_for = |row: &Row| {
        let name = column.filter(|name| name.parse::<usize>().is_err());
        name.is_some_and(|name| row.texts().any(|text| is_named(text, name)))
    };
    // A form's export has its questions for headings, so not every heading looks like one.
    let has_labels = |row: &Row| {
        let labels = row.texts().filter(|text| is_label(text)).count();
        let has_number = row.texts().any(|text| text.parse::<f64>().is_ok());
        let has_sentence = row.texts().any(|text| text.split_whitespace().count() > 4);
        labels == row.cells.len() && !has_sentence
            || is_asked_for(row)
            || labels * 2 > row.cells.len() && !has_number && names_questions(row, None)
    };
    let wide = |row: &Row| row.cells.len() >= 2 && row.cells.len() * 2 > usual;
    let mut candidates = top().filter(|(_, row)| wide(row) && has_labels(row));
    let Some((first, first_row)) = candidates.next() else {
        return if usual == 1 {
            of_list(rows, column, true)
        } else {
            by_contrast(rows, usual)
        };
    };
    if first_row.cells.len() >= usual && names_questions(first_row, column) {
        return Some(first);
    }
    // What came first may be a pair such as "Exported by, Ana", under a title or above a gap.
    let better = candidates.find(|&(at, row)| {
        let is_set_apart = first > 0 || row.line > rows[at - 1].line + 1 || is_asked_for(row);
        match row.cells.len().cmp(&first_row.cells.len()) {
            Ordering::Greater => first_row.cells.len() < usual || names_questions(row, column),
            Ordering::Equal => is_set_apart && names_questions(row, column),
            Ordering::Less => false,
        }
    });
    let (at, row) = better.unwrap_or((first, first_row));
    let below_data = rows[..at]
        .iter()
        .any(|above| above.cells.len() >= row.cells.len());
    (!below_data || names_questions(row, column))
        .then_some(at)
        .or_else(|| by_contrast(rows, usual))
}

/// The first full row, if it has no digit where all the rows below it have ids or dates.
fn by_contrast(rows: &[Row], usual: usize) -> Option<usize> {
    let has_digit = |text: &str| text.contains(|c: char| c.is_ascii_digit());
    let at = rows
        .iter()
        .take(DEEPEST)
        .position(|row| row.cells.len() >= usual)?;
    let below = || rows[at + 1..].iter().take(SAMPLE);
    let stands_out = |(column, text): (&usize, &String)| {
        !has_digit(text) && below().all(|row| row.get(*column).is_some_and(has_digit))
    };
    (below().count() > 0 && rows[at].cells.iter().any(stands_out)).then_some(at)
}

/// The header of a single column. With `expected`, any single word in the first row is one.
pub fn of_list(rows: &[Row], column: Option<&str>, expected: bool) -> Option<usize> {
    let is_title = |row: &&Row| !row.texts().any(|text| text.ends_with('?'));
    let is_heading = |text: &str| match column {
        Some(name) if name.parse::<usize>().is_err() => is_named(text, name),
        _ => is_label(text) && is_only_a_heading(text),
    };
    let is_short = |text: &str| is_label(text) && !text.contains(' ');
    let titles = rows.iter().take(5).take_while(is_title).count();
    let named = rows
        .iter()
        .take(titles + 1)
        .position(|row| row.texts().any(is_heading));
    named.or((expected && rows.first()?.texts().all(is_short)).then_some(0))
}

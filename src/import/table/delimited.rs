//! CSV, TSV and their kin, and plain text with a question on each line.

use std::borrow::Cow;

use super::{Row, SAMPLE, Table, commonest, header, keep};
use crate::import::words::regex;

const SEPARATORS: [u8; 4] = [b'|', b',', b';', b'\t'];
/// Decoded text never holds this, so it leaves each line whole.
const NO_SEPARATOR: u8 = 0;

/// `is_table` says that the file's name promises columns.
pub fn from_text(text: &str, is_table: bool, column: Option<&str>) -> Result<Table, String> {
    let text = format!("{text}\n");
    // Excel's own hint. Its line is kept, empty, so that line numbers stay right.
    if let Some((first, _)) = text.split_once('\n')
        && let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator] =
            first.trim_matches('"').as_bytes()
    {
        return split(&text[first.len()..], *separator, column);
    }
    let layouts = SEPARATORS.iter().filter_map(|&separator| Layout::of(&text, separator, column));
    let best = layouts.max_by_key(|layout| (layout.named, layout.share, layout.width));
    let lines = || match is_table {
        true => rows(&text, NO_SEPARATOR),
        false => plain_lines(&text),
    };
    match best {
        Some(best)
            if best.named
                && (is_table || best.share >= 50 && (!best.prose || column.is_some())) =>
        {
            split(&text, best.separator, column)
        }
        Some(best)
            if best.share >= 50 && !best.prose && (is_table || best.is_plainly_a_table()) =>
        {
            split(&text, best.separator, column)
        }
        _ => {
            let rows = lines()?;
            Ok(Table::under(header::of_list(&rows, column, is_table), rows))
        }
    }
}

/// How the start of a file looks when it is split at one separator.
struct Layout {
    separator: u8,
    width: usize,
    /// The percentage of rows that have that width.
    share: usize,
    /// A header of several cells names the questions' column.
    named: bool,
    /// A space follows each separator, as in a sentence.
    prose: bool,
}

impl Layout {
    fn of(text: &str, separator: u8, column: Option<&str>) -> Option<Self> {
        let records: Vec<_> = (reader(text, separator).into_records().flatten())
            .filter(|record| record.iter().any(|field| !field.trim().is_empty()))
            .take(SAMPLE)
            .collect();
        let widths = records.iter().map(csv::StringRecord::len);
        let (width, times) = commonest(widths.filter(|&width| width > 1));
        let rows: Vec<_> = records.iter().map(|record| row(0, record)).collect();
        let header = header::find(&rows, column);
        let named = header
            .is_some_and(|at| records[at].len() > 1 && header::names_questions(&rows[at], column));
        let prose = (records.iter().flat_map(|record| record.iter().skip(1)))
            .all(|field| field.starts_with(' '));
        // Titles do not count against a short table.
        let counted = records.len() - header.filter(|&at| records[at].len() > 1).unwrap_or(0);
        let share = (100 * times / counted.max(1)).min(100);
        let is_list =
            header::of_list(&rows, column, false).is_some_and(|at| records[at].len() == 1);
        (width > 1 && (named && !prose || !is_list)).then_some(Self {
            separator,
            width,
            share,
            named,
            prose,
        })
    }

    fn is_plainly_a_table(&self) -> bool {
        self.share >= 90 && (self.separator != b',' || self.width > 2)
    }
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes())
}

fn row(line: usize, record: &csv::StringRecord) -> Row {
    let mut row = Row::new(line);
    record.iter().enumerate().for_each(|(column, field)| row.put(column, field));
    row
}

fn split(text: &str, separator: u8, column: Option<&str>) -> Result<Table, String> {
    let text = &without_space_before_quotes(text, char::from(separator));
    let rows = rows(text, separator)?;
    let header = header::find(&rows, column);
    if let Some(at) = header {
        let line = text.lines().nth(rows[at].line - 1).unwrap_or_default();
        let width = rows[at].width().max(line.split(char::from(separator)).count());
        if let Some(wide) = rows[at..].iter().find(|row| row.width() > width) {
            return Err(format!(
                "line {} has {} cells, but the header on line {} has {width}; \
                 put double quotes around any cell that holds {:?}",
                wide.line,
                wide.width(),
                rows[at].line,
                char::from(separator)
            ));
        }
    }
    Ok(Table::under(header, rows))
}

/// In `1, "a, b"` the reader would take the quotes for text.
fn without_space_before_quotes(text: &str, separator: char) -> Cow<'_, str> {
    let mut fields =
        text.trim_start().lines().next().unwrap_or_default().split(separator).skip(1).peekable();
    if fields.peek().is_none() || !fields.all(|field| field.starts_with(' ')) {
        return text.into();
    }
    let separator = regex::escape(&separator.to_string());
    regex(&format!(r#"({separator}) +("[^"])"#)).replace_all(text, "$1$2")
}

fn rows(text: &str, separator: u8) -> Result<Vec<Row>, String> {
    let (mut reader, mut record) = (reader(text, separator), csv::StringRecord::new());
    let (mut rows, mut start, mut line) = (Vec::new(), 0, 1);
    while reader.read_record(&mut record).map_err(|error| error.to_string())? {
        let end = usize::try_from(reader.position().byte()).unwrap_or(text.len());
        let written = text.get(start..end).unwrap_or_default();
        let first_line = line + written.len() - written.trim_start_matches('\n').len();
        // Programs that never quote a cell leave `"Urgent" where is it` as it was typed.
        let typed = || written.trim_matches('\n').split(char::from(separator));
        let spans_lines = record.iter().any(|field| field.contains('\n'));
        if written.contains('"') && !spans_lines && typed().count() == record.len() {
            let is_typed = |cell: &str| cell.starts_with('"') && !cell.trim_end().ends_with('"');
            let cells = typed()
                .zip(&record)
                .map(|(typed, read)| if is_typed(typed) { typed } else { read });
            record = cells.collect();
        }
        keep(&mut rows, row(first_line, &record))?;
        // The reader forgives a stray quote by swallowing the rows after it.
        let is_closed =
            |field: &str| written.contains(&format!("\"{}\"", field.replace('"', "\"\"")));
        if !record.iter().filter(|field| field.contains('\n')).all(is_closed) {
            return Err(format!(
                "a double quote on line {first_line} is never closed; \
                 close it, and write a quote inside a cell as two"
            ));
        }
        (start, line) = (end, line + written.matches('\n').count());
    }
    Ok(rows)
}

fn plain_lines(text: &str) -> Result<Vec<Row>, String> {
    let mut rows = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let mut row = Row::new(index + 1);
        row.put(0, line);
        keep(&mut rows, row)?;
    }
    Ok(rows)
}

//! CSV, TSV and their kin, and plain text with a question on each line.

use super::{Row, SAMPLE, Table, commonest, header, keep};
use crate::error::Mistake;

const SEPARATORS: [u8; 4] = [b'|', b',', b';', b'\t'];
/// Decoded text never holds this, so it leaves each line whole.
const NO_SEPARATOR: u8 = 0;

/// `is_table` says that the file's name promises columns.
pub fn from_text(text: &str, is_table: bool, column: Option<&str>) -> Result<Table, Mistake> {
    let text = format!("{text}\n");
    // Excel's own hint. Its line is kept, empty, so that line numbers stay right.
    if let Some((first, _)) = text.split_once('\n')
        && let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator] =
            first.trim_matches('"').as_bytes()
    {
        return split(&text[first.len()..], *separator, column);
    }
    let layouts = SEPARATORS
        .iter()
        .filter_map(|&separator| Layout::of(&text, separator, column));
    match layouts.max_by_key(|layout| (layout.named, layout.share, layout.width)) {
        Some(best) if best.has_columns(is_table, column) => split(&text, best.separator, column),
        _ => {
            let lines = rows(&text, NO_SEPARATOR, is_table)?;
            Ok(Table::under(
                header::of_list(&lines, column, is_table),
                lines,
            ))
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
        let records: Vec<_> = (reader(text, separator, true).into_records().flatten())
            .filter(|record| record.iter().any(|field| !field.trim().is_empty()))
            .take(SAMPLE)
            .collect();
        let widths = records.iter().map(csv::StringRecord::len);
        let (width, times) = commonest(widths.filter(|&width| width > 1));
        let rows: Vec<_> = records.iter().map(|record| Row::of(0, record)).collect();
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
        let layout = Self {
            separator,
            width,
            share,
            named,
            prose,
        };
        (width > 1 && (named && !prose || !is_list)).then_some(layout)
    }

    fn has_columns(&self, is_table: bool, column: Option<&str>) -> bool {
        let is_regular = self.share >= 50 && (!self.prose || self.named && column.is_some());
        let is_plain = self.share >= 90 && (self.separator != b',' || self.width > 2);
        self.named && is_table || is_regular && (self.named || is_table || is_plain)
    }
}

fn reader(text: &str, separator: u8, quoting: bool) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .quoting(quoting);
    builder.from_reader(text.as_bytes())
}

fn split(text: &str, separator: u8, column: Option<&str>) -> Result<Table, Mistake> {
    let mark = char::from(separator);
    let text = &without_space_before_quotes(text, mark);
    let rows = rows(text, separator, true)?;
    let header = header::find(&rows, column);
    if let Some(at) = header {
        let line = text.lines().nth(rows[at].line - 1).unwrap_or_default();
        let width = rows[at].width().max(line.split(mark).count());
        if let Some(wide) = rows[at..].iter().find(|row| row.width() > width) {
            let line = wide.line;
            let cells = wide.width();
            let above = rows[at].line;
            return Err(Mistake(format!(
                "line {line} has {cells} cells, but the header on line {above} has {width}; \
                 put double quotes around any cell that holds {mark:?}"
            )));
        }
    }
    Ok(Table::under(header, rows))
}

/// In `1, "a, b"` the reader would take the quotes for text.
fn without_space_before_quotes(text: &str, separator: char) -> String {
    let first = text.trim_start().lines().next().unwrap_or_default();
    if !first.contains(separator) || !first.split(separator).skip(1).all(|f| f.starts_with(' ')) {
        return text.into();
    }
    let separator = regex::escape(&separator.to_string());
    let spaced = regex::Regex::new(&format!(r#"({separator}) +("[^"])"#));
    spaced
        .expect("the separator is escaped")
        .replace_all(text, "$1$2")
        .into_owned()
}

fn rows(text: &str, separator: u8, quoting: bool) -> Result<Vec<Row>, Mistake> {
    let mut reader = reader(text, separator, quoting);
    let mut record = csv::StringRecord::new();
    let mut rows = Vec::new();
    let mut start = reader.position().clone();
    while reader
        .read_record(&mut record)
        .map_err(|error| error.to_string())?
    {
        let read = text
            .get(start.byte() as usize..reader.position().byte() as usize)
            .unwrap_or("");
        let line = start.line() as usize + read.len() - read.trim_start_matches('\n').len();
        // The reader forgives a stray quote by swallowing the rows after it.
        let is_closed = |cell: &str| read.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
        if !record
            .iter()
            .filter(|cell| cell.contains('\n'))
            .all(is_closed)
        {
            return Err(Mistake(format!(
                "a double quote on line {line} is never closed; \
                 close it, and write a quote inside a cell as two"
            )));
        }
        // Programs that never quote a cell leave `"Urgent" where is it` as it was typed.
        let typed: Vec<_> = read
            .trim_matches('\n')
            .split(char::from(separator))
            .collect();
        let lines_up = typed.len() == record.len() && !record.as_slice().contains('\n');
        let is_typed = |cell: &&str| cell.starts_with('"') && !cell.trim_end().ends_with('"');
        let as_typed = |at| {
            typed
                .get(at)
                .copied()
                .filter(|cell| lines_up && is_typed(cell))
        };
        let cells = record
            .iter()
            .enumerate()
            .map(|(at, cell)| as_typed(at).unwrap_or(cell));
        keep(&mut rows, Row::of(line, cells))?;
        start = reader.position().clone();
    }
    Ok(rows)
}

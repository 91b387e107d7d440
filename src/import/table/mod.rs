//! Exports of any format, as rows under headings.

pub mod columns;
mod delimited;
mod header;
mod records;
mod workbook;

use std::collections::BTreeMap;

pub use delimited::from_text;
pub use records::from_records;
pub use workbook::from_workbook;

use crate::error::Mistake;
use crate::text::count;

const MOST_ROWS: usize = 1_000_000;
const MOST_COLUMNS: usize = 2_000;
/// Rows that are looked at to tell a file's layout and what its columns hold.
const SAMPLE: usize = 200;

pub struct Table {
    pub sheet: Option<String>,
    /// One for each column; empty where the column has none.
    pub headings: Vec<String>,
    pub rows: Vec<Row>,
}

pub struct Row {
    /// The line of a text file, or the row of a sheet, from 1.
    pub line: usize,
    /// By column. Only the cells that hold something, so that a sparse sheet stays small.
    cells: BTreeMap<usize, String>,
}

impl Row {
    fn of<'a>(line: usize, cells: impl IntoIterator<Item = &'a str>) -> Self {
        let mut row = Self { line, cells: BTreeMap::new() };
        cells.into_iter().enumerate().for_each(|(column, text)| row.put(column, text));
        row
    }

    fn put(&mut self, column: usize, text: &str) {
        let text = text.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\u{200b}".contains(c));
        if !text.is_empty() {
            self.cells.insert(column, text.replace('\u{a0}', " "));
        }
    }

    pub fn get(&self, column: usize) -> Option<&str> {
        self.cells.get(&column).map(String::as_str)
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.cells.values().map(String::as_str)
    }

    fn width(&self) -> usize {
        self.cells.last_key_value().map_or(0, |(column, _)| column + 1)
    }
}

impl Table {
    /// The rows below the one at `header`, which gives the headings.
    fn under(header: Option<usize>, mut rows: Vec<Row>) -> Self {
        let mut headings = vec![String::new(); rows.iter().map(Row::width).max().unwrap_or(0)];
        if let Some(header) = header.and_then(|at| rows.drain(..=at).next_back()) {
            // Exports that were joined, or printed in pages, repeat their header.
            rows.retain(|row| row.cells != header.cells);
            header.cells.into_iter().for_each(|(column, text)| headings[column] = text);
        }
        Self { sheet: None, headings, rows }
    }

    /// The first few values of a column.
    fn sample(&self, column: usize) -> Vec<&str> {
        let rows = self.rows.iter().take(SAMPLE * 10);
        rows.filter_map(|row| row.get(column)).take(SAMPLE).collect()
    }

    /// A column's heading, or its number where it has none.
    pub fn label(&self, column: usize) -> String {
        match self.headings[column].as_str() {
            "" => (column + 1).to_string(),
            heading => crate::text::brief(heading, 60),
        }
    }
}

/// Adds a row unless it is empty.
fn keep(rows: &mut Vec<Row>, row: Row) -> Result<(), Mistake> {
    if row.width() > MOST_COLUMNS {
        let limit = count(MOST_COLUMNS, "column");
        return Err(Mistake(format!(
            "line {} is over the limit of {limit}; export fewer",
            row.line
        )));
    }
    if !row.cells.is_empty() {
        rows.push(row);
    }
    match rows.len() > MOST_ROWS {
        true => {
            Err(Mistake(format!("it is over the limit of {}; split it", count(MOST_ROWS, "row"))))
        }
        false => Ok(()),
    }
}

/// The commonest number and how often it occurs; of equally common ones, the largest.
fn commonest(numbers: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut times = BTreeMap::new();
    numbers.for_each(|number| *times.entry(number).or_insert(0) += 1);
    times.into_iter().max_by_key(|&(number, times)| (times, number)).unwrap_or_default()
}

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
use crate::project::secrets::looks_secret;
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
        let mut row = Self {
            line,
            cells: BTreeMap::new(),
        };
        for (column, text) in cells.into_iter().enumerate() {
            row.put(column, text);
        }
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
        self.cells
            .last_key_value()
            .map_or(0, |(column, _)| column + 1)
    }
}

impl Table {
    /// The rows below the one at `header`, which gives the headings.
    fn under(header: Option<usize>, mut rows: Vec<Row>) -> Self {
        let mut headings = vec![String::new(); rows.iter().map(Row::width).max().unwrap_or(0)];
        if let Some(header) = header.and_then(|at| rows.drain(..=at).next_back()) {
            // Exports that were joined, or printed in pages, repeat their header.
            rows.retain(|row| row.cells != header.cells);
            for (column, text) in header.cells {
                headings[column] = text;
            }
        }
        Self {
            sheet: None,
            headings,
            rows,
        }
    }

    /// The first few values of a column.
    fn sample(&self, column: usize) -> Vec<&str> {
        let rows = self.rows.iter().take(SAMPLE * 10);
        rows.filter_map(|row| row.get(column))
            .take(SAMPLE)
            .collect()
    }

    /// Whether it was flattened from a program's config, which may hold secrets.
    pub fn is_of_a_config(&self) -> bool {
        let server_key =
            regex::regex!(r"^(?:mcpServers|mcp_servers|servers|mcp)\..*\.(?:command|url|httpUrl)$");
        let is_setting = |heading: &String| {
            regex::regex!(r"^(?:env|permissions?|hooks|provider)\.").is_match(heading)
                || looks_secret(heading)
        };
        let is_one_object = self.rows.len() == 1 && columns::by_heading(self).is_none();
        self.headings
            .iter()
            .any(|heading| server_key.is_match(heading) || is_one_object && is_setting(heading))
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
    if rows.len() > MOST_ROWS {
        return Err(Mistake(format!(
            "it is over the limit of {}; split it",
            count(MOST_ROWS, "row")
        )));
    }
    Ok(())
}

/// The commonest number and how often it occurs; of equally common ones, the largest.
fn commonest(numbers: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut times = BTreeMap::new();
    for number in numbers {
        *times.entry(number).or_insert(0) += 1;
    }
    times
        .into_iter()
        .max_by_key(|&(number, times)| (times, number))
        .unwrap_or_default()
}

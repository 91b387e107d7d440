//! A table's questions as drafts, with personal data replaced and repeats merged.

use super::drafts::{Draft, Drafts};
use super::input::Hints;
use super::personal::{People, Redactor};
use super::table::{Table, columns};
use crate::text::{count, grouped, some_of, unique};

/// What a spreadsheet's cell can hold.
const LONGEST_QUESTION: usize = 32_767;

#[derive(Default)]
pub struct Found {
    pub drafts: Drafts,
    /// The headings of the questions' columns.
    pub columns: Vec<String>,
    pub name_columns: Vec<String>,
    pub without_question: usize,
    pub warnings: Vec<String>,
}

pub fn collect(tables: &[Table], hints: &Hints, redactor: &mut Redactor) -> Result<Found, String> {
    let chosen = choose(tables, hints.column.as_deref())?;
    let mut found = Found::default();
    let is_chosen = |table: &Table| chosen.iter().any(|(other, _)| other.sheet == table.sheet);
    for sheet in tables.iter().filter(|table| !is_chosen(table)).flat_map(|table| &table.sheet) {
        found.warnings.push(format!(
            "the sheet `{sheet}` was left out, since it shows no column of questions; \
             to import it, use --sheet and --column"
        ));
    }
    let mut sources = Vec::new();
    for &(table, column) in &chosen {
        let given = hints.names.iter().map(|name| columns::named(table, name));
        let given: Vec<_> = given.collect::<Result<_, _>>()?;
        let names = unique(columns::of_people(table, column).into_iter().chain(given));
        for row in &table.rows {
            names.iter().filter_map(|&at| row.get(at)).for_each(|name| redactor.know(name));
        }
        found
            .columns
            .extend(Some(table.label(column)).filter(|_| !table.headings[column].is_empty()));
        found.name_columns.extend(names.iter().map(|&at| table.label(at)));
        sources.push((table, column, names));
    }
    let mut too_long = Vec::new();
    for (table, column, names) in sources {
        for row in &table.rows {
            match row.get(column) {
                None => found.without_question += 1,
                Some(text) if text.chars().count() > LONGEST_QUESTION => {
                    too_long.push(row.line.to_string());
                }
                Some(text) => {
                    let mut people = People::default();
                    names.iter().filter_map(|&at| row.get(at)).for_each(|name| people.add(name));
                    let clean = redactor.clean(text, &mut people);
                    found.drafts.add(Draft::new(&clean.identity, vec![clean.text]));
                }
            }
        }
    }
    if !too_long.is_empty() {
        found.warnings.push(format!(
            "left out {} over the limit of {} characters, on line {}; shorten and import again",
            count(too_long.len(), "question"),
            grouped(LONGEST_QUESTION as u64),
            some_of(&too_long, 5)
        ));
    }
    (found.columns, found.name_columns) = (unique(found.columns), unique(found.name_columns));
    match (found.drafts.is_empty(), found.warnings.pop_if(|_| found.drafts.is_empty())) {
        (true, why) => {
            Err(why.unwrap_or("that column is empty; name another with --column".into()))
        }
        (false, _) => Ok(found),
    }
}

/// Each table that holds questions, with their column.
fn choose<'a>(tables: &'a [Table], name: Option<&str>) -> Result<Vec<(&'a Table, usize)>, String> {
    let filled: Vec<_> = tables.iter().filter(|table| !table.rows.is_empty()).collect();
    let Some(largest) = filled.iter().max_by_key(|table| table.rows.len()) else {
        return Err("it holds no questions; export them again".into());
    };
    let with = |find: &dyn Fn(&Table) -> Option<usize>| {
        let found: Vec<_> =
            filled.iter().filter_map(|&table| Some((table, find(table)?))).collect();
        Some(found).filter(|found| !found.is_empty())
    };
    let on_sheet = |why: String| match largest.sheet.as_ref().filter(|_| filled.len() > 1) {
        Some(sheet) => {
            let all: Vec<_> = filled.iter().flat_map(|table| &table.sheet).collect();
            format!("on the sheet `{sheet}`, {why}\n--sheet picks among {}", some_of(&all, 12))
        }
        None => why,
    };
    let in_largest = match name {
        Some(name) => match with(&|table| columns::named(table, name).ok()) {
            Some(found) => return Ok(found),
            None => columns::named(largest, name),
        },
        None => match with(&columns::by_heading) {
            Some(found) => return Ok(found),
            None => columns::by_content(largest).ok_or_else(|| columns::unclear(largest)),
        },
    };
    in_largest.map(|column| vec![(*largest, column)]).map_err(on_sheet)
}

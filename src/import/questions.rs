//! A table's questions as drafts, with personal data replaced and repeats merged.

use super::evals::{Drafting, Eval, ExpectedColumns};
use super::found::Found;
use super::input::Hints;
use super::personal::{People, Redactor};
use super::table::{Table, columns};
use crate::error::Mistake;
use crate::mcp::Catalog;
use crate::text::{count, grouped, some_of, unique};

/// What a spreadsheet's cell can hold.
const LONGEST_QUESTION: usize = 32_767;

/// Whether any of the tables says which tools its questions should lead to.
pub fn name_tools(tables: &[Table], hints: &Hints) -> bool {
    let mut headings = tables.iter().flat_map(|table| &table.headings);
    hints.expected.is_some() || headings.any(|heading| columns::role(heading).is_some())
}

pub fn collect(
    tables: &[Table],
    hints: &Hints,
    catalog: Option<&Catalog>,
    redactor: &mut Redactor,
) -> Result<Found, Mistake> {
    let chosen = choose(tables, hints.column.as_deref())?;
    let mut found = Found::default();
    let is_chosen = |table: &Table| chosen.iter().any(|(other, _)| other.sheet == table.sheet);
    for sheet in tables
        .iter()
        .filter(|table| !is_chosen(table))
        .flat_map(|table| &table.sheet)
    {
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
            for name in names.iter().filter_map(|&at| row.get(at)) {
                redactor.know(name);
            }
        }
        found
            .columns
            .extend((!table.headings[column].is_empty()).then(|| table.label(column)));
        found
            .name_columns
            .extend(names.iter().map(|&at| table.label(at)));
        let expected = ExpectedColumns::of(table, hints.expected.as_deref(), &mut found.warnings)?;
        sources.push((table, column, names, expected));
    }
    let mut too_long = Vec::new();
    let mut drafting = Drafting::new(catalog, redactor);
    for (table, column, names, expected) in sources {
        for row in &table.rows {
            match row.get(column) {
                None => found.rows_without_question += 1,
                Some(text) if text.chars().count() > LONGEST_QUESTION => {
                    too_long.push(row.line.to_string());
                }
                Some(text) => {
                    let mut people = People::default();
                    for name in names.iter().filter_map(|&at| row.get(at)) {
                        people.add(name);
                    }
                    let eval = Eval {
                        ask: vec![text.to_owned()],
                        expected: expected.read(row),
                    };
                    drafting.add(&eval, people, &mut found);
                }
            }
        }
    }
    found.warnings.extend(drafting.warnings());
    if !too_long.is_empty() {
        found.warnings.push(format!(
            "left out {} over the limit of {} characters, on line {}; shorten and import again",
            count(too_long.len(), "question"),
            grouped(LONGEST_QUESTION as u64),
            some_of(&too_long, 5)
        ));
    }
    found.columns = unique(found.columns);
    found.name_columns = unique(found.name_columns);
    if found.drafts.is_empty() {
        let empty = "that column is empty; name another with --column";
        return Err(found.warnings.pop().unwrap_or(empty.into()).into());
    }
    Ok(found)
}

/// Each table that holds questions, with their column.
fn choose<'a>(tables: &'a [Table], name: Option<&str>) -> Result<Vec<(&'a Table, usize)>, Mistake> {
    let filled: Vec<_> = tables
        .iter()
        .filter(|table| !table.rows.is_empty())
        .collect();
    let Some(largest) = filled.iter().max_by_key(|table| table.rows.len()) else {
        return Err("it holds no questions; export them again".into());
    };
    let column_of = |table| match name {
        Some(name) => columns::named(table, name).ok(),
        None => columns::by_heading(table),
    };
    let found: Vec<_> = filled
        .iter()
        .filter_map(|&table| Some((table, column_of(table)?)))
        .collect();
    if !found.is_empty() {
        return Ok(found);
    }
    let on_sheet = |why: Mistake| match &largest.sheet {
        Some(sheet) if filled.len() > 1 => {
            let all: Vec<_> = filled.iter().flat_map(|table| &table.sheet).collect();
            format!(
                "on the sheet `{sheet}`, {why}\n--sheet picks among {}",
                some_of(&all, 12)
            )
            .into()
        }
        _ => why,
    };
    let in_largest = match name {
        Some(name) => columns::named(largest, name),
        None => columns::by_content(largest),
    };
    in_largest
        .map(|column| vec![(*largest, column)])
        .map_err(on_sheet)
}

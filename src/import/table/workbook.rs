//! Excel workbooks.

use std::io::Cursor;

use calamine::{Data, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use super::{Row, Table, columns, header, keep};
use crate::error::Mistake;
use crate::text::suggest;

/// A small archive can unpack to any size.
const MOST_TEXT_MIB: usize = 256;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

/// The sheet that is named, or else every visible one.
pub fn from_workbook(
    bytes: &[u8],
    sheet: Option<&str>,
    column: Option<&str>,
) -> Result<Vec<Table>, Mistake> {
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let names: Vec<String> = (workbook.sheets_metadata().iter())
        .filter(|found| found.typ == SheetType::WorkSheet)
        .filter(|found| match sheet {
            Some(name) => columns::is_named(&found.name, name),
            None => found.visible == SheetVisible::Visible,
        })
        .map(|found| found.name.clone())
        .collect();
    if let Some(name) = sheet
        && names.is_empty()
    {
        let known = suggest(name, workbook.sheet_names());
        return Err(Mistake(format!("no sheet is named `{name}`; {known}")));
    }
    let mut tables = Vec::new();
    let mut room = MOST_TEXT_MIB << 20;
    for name in names {
        let rows = rows(&mut workbook, &name, &mut room)?;
        if !rows.is_empty() {
            let table = Table::under(header::find(&rows, column), rows);
            tables.push(Table {
                sheet: Some(name),
                ..table
            });
        }
    }
    Ok(tables)
}

/// Cell by cell, since one stray cell in a far corner would make a grid of billions.
fn rows(workbook: &mut Workbook, sheet: &str, room: &mut usize) -> Result<Vec<Row>, Mistake> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let mut rows = Vec::new();
    let mut row = Row::of(0, []);
    while let Some(cell) = cells.next_cell().map_err(damaged)? {
        let (line, column) = cell.get_position();
        if row.line != line as usize + 1 {
            keep(
                &mut rows,
                std::mem::replace(&mut row, Row::of(line as usize + 1, [])),
            )?;
        }
        let text = match Data::from(cell.get_value().clone()) {
            Data::Error(_) => continue,
            value => value.to_string().replace("\r\n", "\n"),
        };
        *room = room.checked_sub(text.len() + 1).ok_or_else(|| {
            format!("its cells are over the limit of {MOST_TEXT_MIB} MiB of text; split it")
        })?;
        row.put(column as usize, &text);
    }
    keep(&mut rows, row)?;
    Ok(rows)
}

fn damaged(error: XlsxError) -> String {
    format!("this is not a readable .xlsx workbook ({error}); save it again as .xlsx or CSV")
}

//! Tells what kind of file was given to `import`, and reads it.

use std::borrow::Cow;
use std::path::Path;

use encoding_rs::Encoding;
use serde_json::Value;

use super::conversation::{self, Conversation};
use super::table::{self, Table};
use crate::text::{decode, read_bytes};

const LARGEST_MIB: u64 = 256;

pub enum Input {
    /// One for each sheet of a workbook.
    Tables(Vec<Table>),
    Conversations(Vec<Conversation>),
}

/// What the user said about the file.
#[derive(Default)]
pub struct Hints {
    pub column: Option<String>,
    pub sheet: Option<String>,
    /// Further columns that hold people's names.
    pub names: Vec<String>,
    pub encoding: Option<&'static Encoding>,
}

/// A JSON value, and the line on which it starts.
pub struct Record {
    pub line: usize,
    pub value: Value,
}

pub fn read(path: &Path, hints: &Hints) -> Result<Input, String> {
    let bytes = read_bytes(path, LARGEST_MIB).map_err(|why| why.0)?;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    parse(&bytes, &extension, hints).map_err(|why| format!("{}: {why}", path.display()))
}

fn parse(bytes: &[u8], extension: &str, hints: &Hints) -> Result<Input, String> {
    let column = hints.column.as_deref();
    if bytes.starts_with(b"PK\x03\x04") {
        return table::from_workbook(bytes, hints.sheet.as_deref(), column).map(Input::Tables);
    }
    if bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        return Err("this is an old or password-protected workbook; \
                    save it as .xlsx or CSV, with no password"
            .into());
    }
    if hints.sheet.is_some() {
        return Err("only an .xlsx workbook has sheets; leave out --sheet".into());
    }
    let text = decode(&unpadded(bytes), hints.encoding)
        .map_err(|why| format!("it {why}, or name its encoding with --encoding"))?;
    let text = unwrapped(&text);
    if text.trim().is_empty() {
        return Err("the file is empty; export the questions again".into());
    }
    if !["json", "jsonl", "ndjson"].contains(&extension) && !starts_with_record(text) {
        let is_table = ["csv", "tsv", "tab", "psv"].contains(&extension);
        return table::from_text(text, is_table, column).map(|table| Input::Tables(vec![table]));
    }
    let records = records(text)?;
    if column.is_none()
        && let Some(conversations) = conversation::read(&records)?
    {
        return Ok(Input::Conversations(conversations));
    }
    table::from_records(records).map(|table| Input::Tables(vec![table]))
}

/// Without the NULs that fixed-width exports leave in text. Those of UTF-16 or of a binary
/// file stay, since such a file is not UTF-8 or has other control characters.
fn unpadded(bytes: &[u8]) -> Cow<'_, [u8]> {
    let is_plain = |&byte: &u8| byte >= b' ' || b"\0\t\r\n".contains(&byte);
    let is_utf_16 = bytes[..bytes.len().min(2)].contains(&0);
    match bytes.contains(&0)
        && !is_utf_16
        && bytes.iter().all(is_plain)
        && str::from_utf8(bytes).is_ok()
    {
        true => bytes.iter().copied().filter(|&byte| byte != 0).collect(),
        false => bytes.into(),
    }
}

/// Without a DOS end mark, or the fence of text that was copied from a chat. Lines keep their numbers.
pub(super) fn unwrapped(text: &str) -> &str {
    let text = text.trim_end_matches('\u{1a}');
    let fenced = text.strip_prefix("```").and_then(|rest| rest.trim_end().strip_suffix("```"));
    fenced.and_then(|inner| Some(&inner[inner.find('\n')?..])).unwrap_or(text)
}

fn starts_with_record(text: &str) -> bool {
    let start = text.trim_start().trim_start_matches('[').trim_start();
    start.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'))
}

/// Values one after another, however they are spread over lines. A list gives its items.
fn records(text: &str) -> Result<Vec<Record>, String> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut records, mut line, mut counted) = (Vec::new(), 1, 0);
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        match stream.next() {
            None => return Ok(records),
            Some(Ok(Value::Array(items))) if !conversation::is_messages(&items) => {
                records.extend(items.into_iter().map(|value| Record { line, value }));
            }
            Some(Ok(value)) => records.push(Record { line, value }),
            Some(Err(error)) if error.to_string().contains("recursion") => {
                return Err(format!("line {line} is nested deeper than 128 levels; flatten it"));
            }
            Some(Err(error)) => {
                return Err(format!(
                    "the record that starts on line {line} is not valid JSON ({error}); \
                     mend it or remove it"
                ));
            }
        }
    }
}

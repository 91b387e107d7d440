//! Tells what kind of file was given to `import`, and reads it.

use std::borrow::Cow;
use std::path::Path;

use encoding_rs::Encoding;
use regex::regex;
use serde_json::Value;

use super::conversation::{self, Conversation};
use super::table::{self, Table};
use crate::error::Mistake;
use crate::text::{decode, read_bytes};

const LARGEST_MIB: u64 = 256;

pub enum Input {
    /// One for each sheet of a workbook.
    Tables(Vec<Table>),
    Conversations(Vec<Conversation>),
}

/// What the user says about the file.
#[derive(clap::Args)]
pub struct Hints {
    /// The heading or number of the column with the questions
    #[arg(long, value_name = "NAME")]
    pub column: Option<String>,
    /// The sheet to read [default: each one with questions]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// A further column of people's names (repeatable)
    #[arg(long, value_name = "COLUMN")]
    pub names: Vec<String>,
    /// The file's encoding, such as windows-1252 [default: detected]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    let found = Encoding::for_label_no_replacement(label.as_bytes());
    found.ok_or("unknown encoding; try utf-8, utf-16le, windows-1252 or macintosh")
}

pub fn read(path: &Path, hints: &Hints) -> Result<Input, Mistake> {
    let bytes = read_bytes(path, LARGEST_MIB)?;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    parse(&bytes, &extension, hints).map_err(|why| Mistake(format!("{}: {why}", path.display())))
}

fn parse(bytes: &[u8], extension: &str, hints: &Hints) -> Result<Input, Mistake> {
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
    let starts_with_record = regex!(r#"^\s*\[*\s*\{\s*""#).is_match(text);
    if !["json", "jsonl", "ndjson"].contains(&extension) && !starts_with_record {
        let is_table = ["csv", "tsv", "tab", "psv"].contains(&extension);
        return table::from_text(text, is_table, column).map(|table| Input::Tables(vec![table]));
    }
    let records = records(&without_half_characters(text))?;
    // With a column named, even a log is read as a table.
    let logs: Vec<_> = records.iter().map(|(_, log)| log).filter(|_| column.is_none()).collect();
    let conversations = conversation::read(&logs)?;
    if !conversations.is_empty() {
        return Ok(Input::Conversations(conversations));
    }
    table::from_records(records).map(|table| Input::Tables(vec![table]))
}

/// Without the NULs that fixed-width exports leave in text. Those of UTF-16 or of a binary
/// file stay, since such a file is not UTF-8 or has other control characters.
fn unpadded(bytes: &[u8]) -> Vec<u8> {
    let is_plain = |&byte: &u8| byte >= b' ' || b"\0\t\r\n".contains(&byte);
    let is_utf_16 = bytes[..bytes.len().min(2)].contains(&0);
    match str::from_utf8(bytes) {
        Ok(text) if !is_utf_16 && bytes.iter().all(is_plain) => text.replace('\0', "").into(),
        _ => bytes.into(),
    }
}

/// Without a DOS end mark, or the fence of text that was copied from a chat. Lines keep their numbers.
pub(super) fn unwrapped(text: &str) -> &str {
    let text = text.trim_end_matches('\u{1a}');
    let fenced = text.strip_prefix("```").and_then(|rest| rest.trim_end().strip_suffix("```"));
    fenced.and_then(|inner| Some(&inner[inner.find('\n')?..])).unwrap_or(text)
}

/// A JavaScript program that cuts a text can leave half of an escaped emoji, which is no text.
fn without_half_characters(json: &str) -> Cow<'_, str> {
    let escapes = regex!(r"(?i-u)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w");
    escapes.replace_all(json, "$1")
}

/// Values one after another, each with the line on which it starts. A list gives its items.
fn records(text: &str) -> Result<Vec<(usize, Value)>, Mistake> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut records, mut line, mut counted) = (Vec::new(), 1, 0);
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        match stream.next() {
            None => return Ok(records),
            Some(Ok(Value::Array(items))) if !conversation::is_messages(&items) => {
                records.extend(items.into_iter().map(|value| (line, value)));
            }
            Some(Ok(value)) => records.push((line, value)),
            Some(Err(error)) if error.to_string().contains("recursion") => {
                return Err(Mistake(format!(
                    "line {line} is nested deeper than 128 levels; flatten it"
                )));
            }
            Some(Err(error)) if error.is_eof() => {
                return Err(Mistake(format!(
                    "it is cut off inside the record that starts on line {line}. If it is still \
                     being written, try again; or import a copy without that record"
                )));
            }
            Some(Err(error)) => {
                return Err(Mistake(format!(
                    "the record that starts on line {line} is not valid JSON ({error}); \
                     mend it or remove it"
                )));
            }
        }
    }
}

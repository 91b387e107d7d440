//! Tells what kind of file was given to `import`, and reads it.

use std::borrow::Cow;
use std::path::Path;

use encoding_rs::Encoding;
use regex::regex;
use serde_json::Value;

use super::conversation::{self, Conversation, codex_history};
use super::evals::{self, Eval};
use super::setup::permissions;
use super::table::{self, Table};
use crate::error::Mistake;
use crate::host::program::Syntax;
use crate::text::{brief, decode, read_bytes, read_text};

const LARGEST_MIB: u64 = 256;
/// The first bytes of a compressed file, and the command that unpacks it.
const COMPRESSED: [(&[u8], &str); 2] = [(b"\x28\xb5\x2f\xfd", "zstd -d"), (b"\x1f\x8b", "gunzip")];
const NO_QUESTIONS: &str = "this is a program's config, with no questions and no permission rules \
    that hostsim knows. To make a project from its servers, use `hostsim init --from`";

/// A value of a JSON or YAML file, after the line on which it starts.
pub type Record = (usize, Value);

pub enum Input {
    /// One for each sheet of a workbook.
    Tables(Vec<Table>),
    /// The tests of an eval tool that has a format of its own.
    Evals(Vec<Eval>),
    Conversations(Vec<Conversation>),
}

/// What the user says about the file.
#[derive(clap::Args)]
pub struct Hints {
    /// The heading or number of the column with the questions
    #[arg(long, value_name = "NAME")]
    pub column: Option<String>,
    /// The column with the expected tools [default: one with a heading such as "expected tools"]
    #[arg(long, value_name = "COLUMN")]
    pub expected: Option<String>,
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

pub fn read(path: &Path, hints: &Hints, warnings: &mut Vec<String>) -> Result<Input, Mistake> {
    // The lines of a config are no questions, and may hold secrets.
    if let Some(syntax) = config_syntax(path) {
        permissions::read(path, syntax)?;
        return Err(in_file(path, &NO_QUESTIONS.into()));
    }
    let bytes = read_bytes(path, LARGEST_MIB)?;
    parse(&bytes, path, hints, warnings).map_err(|why| in_file(path, &why))
}

/// For a kind of file that only configs are written in.
fn config_syntax(path: &Path) -> Option<Syntax> {
    match extension(path).as_str() {
        "toml" => Some(Syntax::Toml),
        "jsonc" => Some(Syntax::Json),
        _ => None,
    }
}

/// The records of a JSON or YAML file that the imported one points to.
pub fn read_records(path: &Path) -> Result<Vec<Record>, Mistake> {
    records(&read_text(path, LARGEST_MIB)?, &extension(path)).map_err(|why| in_file(path, &why))
}

pub fn in_file(path: &Path, why: &Mistake) -> Mistake {
    Mistake(format!("{}: {why}", path.display()))
}

pub fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

fn parse(
    bytes: &[u8],
    path: &Path,
    hints: &Hints,
    warnings: &mut Vec<String>,
) -> Result<Input, Mistake> {
    let extension = extension(path);
    let column = hints.column.as_deref();
    if bytes.starts_with(b"PK\x03\x04") {
        return table::from_workbook(bytes, hints.sheet.as_deref(), column).map(Input::Tables);
    }
    if bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        return Err("this is an old or password-protected workbook; \
                    save it as .xlsx or CSV, with no password"
            .into());
    }
    if let Some((_, command)) = COMPRESSED
        .iter()
        .find(|(start, _)| bytes.starts_with(start))
    {
        return Err(
            format!("it is compressed; unpack it with `{command}`, and import that file").into(),
        );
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
    if !["json", "jsonl", "ndjson", "yaml", "yml"].contains(&&*extension) && !starts_with_record {
        let is_table = ["csv", "tsv", "tab", "psv"].contains(&&*extension);
        return table::from_text(text, is_table, column).map(|table| Input::Tables(vec![table]));
    }
    let records = codex_history::with_earlier_turns(records(text, &extension)?, path, warnings)?;
    let values: Vec<_> = records.iter().map(|(_, value)| value).collect();
    if let Some(evals) = evals::read(&values, path, column, warnings)? {
        return Ok(Input::Evals(evals));
    }
    // With a column named, even a log is read as a table.
    if column.is_none() {
        let conversations = conversation::read(&values)?;
        if !conversations.is_empty() {
            return Ok(Input::Conversations(conversations));
        }
    }
    let table = table::from_records(records, hints.expected.as_deref())?;
    if column.is_none() && table.is_of_a_config() {
        return Err(NO_QUESTIONS.into());
    }
    Ok(Input::Tables(vec![table]))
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
    let fenced = text
        .strip_prefix("```")
        .and_then(|rest| rest.trim_end().strip_suffix("```"));
    fenced
        .and_then(|inner| Some(&inner[inner.find('\n')?..]))
        .unwrap_or(text)
}

/// A JavaScript program that cuts a text can leave half of an escaped emoji, which is no text.
fn without_half_characters(json: &str) -> Cow<'_, str> {
    let escapes = regex!(r"(?i-u)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w");
    escapes.replace_all(json, "$1")
}

/// The values of the file, one after another. A list gives its items.
fn records(text: &str, extension: &str) -> Result<Vec<Record>, Mistake> {
    let values = match extension {
        "yaml" | "yml" => yaml_documents(text)?,
        _ => json_values(&without_half_characters(text))?,
    };
    let mut records = Vec::new();
    for (line, value) in values {
        match value {
            Value::Array(items) if !conversation::is_messages(&items) => {
                records.extend(items.into_iter().map(|item| (line, item)));
            }
            value => records.push((line, value)),
        }
    }
    Ok(records)
}

fn yaml_documents(text: &str) -> Result<Vec<Record>, Mistake> {
    // An error must not quote its lines, which may hold a key. And `no` is a word, as in YAML 1.2.
    let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
    match serde_saphyr::from_str_multiple_with_options::<Value, Vec<_>>(text, options) {
        Ok(documents) => Ok(documents
            .into_iter()
            .map(|document| (1, document))
            .collect()),
        Err(error) => Err(format!(
            "it cannot be read as YAML ({}); mend it",
            brief(&error.to_string(), 200)
        )
        .into()),
    }
}

fn json_values(text: &str) -> Result<Vec<Record>, Mistake> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let mut records = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    loop {
        let start = text.len() - text[stream.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        match stream.next() {
            None => return Ok(records),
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

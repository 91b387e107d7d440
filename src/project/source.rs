//! A TOML file, read so that one mistake does not hide the next.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Problems;
use crate::text::{read_text, suggest};

const LARGEST_MIB: u64 = 16;
/// Each mistake costs one more pass over the file.
const MOST_MISTAKES: usize = 50;

pub struct Source {
    /// Relative to the project.
    pub path: String,
    pub text: String,
}

impl Source {
    pub fn new(path: &str, text: String) -> Arc<Self> {
        Arc::new(Self {
            path: path.to_owned(),
            text,
        })
    }

    /// A file that cannot be read is reported, and counts as empty.
    pub fn read(dir: &Path, path: &str, problems: &mut Problems) -> Arc<Self> {
        let text = read_text(&dir.join(path), LARGEST_MIB).unwrap_or_else(|why| {
            problems.unplaced(why.0);
            String::new()
        });
        Self::new(path, text)
    }

    /// The TOML files directly inside a folder, by name.
    pub fn read_folder(dir: &Path, folder: &str, problems: &mut Problems) -> Vec<Arc<Self>> {
        let entries = match std::fs::read_dir(dir.join(folder)) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                problems.unplaced(format!("cannot read {folder}/: {error}"));
                return Vec::new();
            }
            entries => entries.into_iter().flatten().flatten(),
        };
        let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
        // Editors and archivers leave hidden files beside the real ones.
        let (mut names, mut others): (Vec<_>, Vec<_>) = names
            .filter(|name| !name.starts_with('.'))
            .partition(|name| is_toml(name));
        others.sort();
        for name in others {
            if let Some(way_out) = meant_to_be_read(&dir.join(folder).join(&name)) {
                problems.warn_unplaced(&format!("{folder}/{name} is not read; {way_out}"));
            }
        }
        names.sort_by(|a, b| a[..a.len() - 5].cmp(&b[..b.len() - 5]));
        names
            .iter()
            .map(|name| Self::read(dir, &format!("{folder}/{name}"), problems))
            .collect()
    }

    pub fn stem(&self) -> &str {
        Path::new(&self.path)
            .file_stem()
            .and_then(|stem| stem.to_str())
            .unwrap_or_default()
    }

    /// Whether this very file sets the key at `path`, rightly or wrongly.
    pub fn has(&self, path: &[&str]) -> bool {
        let keys: serde_json::Value = toml::from_str(&self.text).unwrap_or_default();
        !path.iter().fold(&keys, |value, key| &value[key]).is_null()
    }

    /// Reports each mistake, sets it aside and reads on. Gives what is left.
    pub fn parse<T: DeserializeOwned>(self: &Arc<Self>, problems: &mut Problems) -> Option<T> {
        let (mut root, errors) = DeTable::parse_recoverable(&self.text);
        if !errors.is_empty() {
            // Further errors on a line are echoes of its first.
            let mut lines = Vec::new();
            for error in errors.iter().take(MOST_MISTAKES) {
                let start = error.span().map_or(0, |span| span.start);
                let line = self
                    .text
                    .bytes()
                    .take(start)
                    .filter(|&byte| byte == b'\n')
                    .count();
                if !lines.contains(&line) {
                    lines.push(line);
                    problems.at(self, error.span(), &syntax_message(error.message()));
                }
            }
            return None;
        }
        root.get_mut()
            .iter_mut()
            .for_each(|(_, value)| dates_to_text(value.get_mut()));
        let mut emptied: Vec<Range<usize>> = Vec::new();
        for _ in 0..MOST_MISTAKES {
            let error = match T::deserialize(root.clone().into_deserializer()) {
                Ok(value) => return Some(value),
                Err(error) => error,
            };
            let span = error.span().unwrap_or_default();
            // A key that was set aside is not missing from the file.
            if !(error.message().starts_with("missing field") && emptied.contains(&span)) {
                problems.at(self, Some(span.clone()), &plain_message(error.message()));
            }
            let whole = root.span();
            emptied.push(remove_from_table(root.get_mut(), whole, &span)?);
        }
        None
    }

    /// Where the value at `path` stands, or its nearest ancestor. In a list, a step may be an
    /// index, a string in it, or the `id` of a table in it.
    pub fn locate(&self, path: &[String]) -> Option<Range<usize>> {
        let root = DeTable::parse(&self.text).ok()?;
        let mut value = root.get_ref().get(path.first()?.as_str())?;
        for step in &path[1..] {
            let named = |item: &&Spanned<DeValue>| {
                item.get_ref().get("id").unwrap_or(item).get_ref().as_str() == Some(step)
            };
            let next = match value.get_ref() {
                DeValue::Array(items) => items
                    .iter()
                    .rev()
                    .find(named)
                    .or_else(|| items.get(step.parse::<usize>().ok()?)),
                other => other.get(step.as_str()),
            };
            let Some(next) = next else { break };
            value = next;
        }
        Some(value.span())
    }
}

fn is_toml(name: &str) -> bool {
    name.to_lowercase().ends_with(".toml")
}

/// The way out, if this looks like a project's file in the wrong form or the wrong place.
fn meant_to_be_read(path: &Path) -> Option<&'static str> {
    let mut inside = path.read_dir().into_iter().flatten().flatten();
    if inside.any(|entry| is_toml(&entry.file_name().to_string_lossy())) {
        return Some("hostsim does not look into subfolders, so move its files up");
    }
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let near = [".yaml", ".yml", ".tml", ".toml.txt"]
        .iter()
        .any(|end| name.ends_with(end));
    near.then_some("write it as TOML, and end its name in .toml")
}

/// JSON has no dates, and `since = 2026-01-31` plainly means that text.
fn dates_to_text(value: &mut DeValue) {
    match value {
        DeValue::Datetime(date) => *value = DeValue::String(date.to_string().into()),
        DeValue::Array(items) => items
            .iter_mut()
            .for_each(|item| dates_to_text(item.get_mut())),
        DeValue::Table(table) => {
            table
                .iter_mut()
                .for_each(|(_, item)| dates_to_text(item.get_mut()));
        }
        _ => {}
    }
}

/// Removes the key or value at `span`, and gives the span of what held it.
fn remove_from_table(
    table: &mut DeTable,
    own: Range<usize>,
    span: &Range<usize>,
) -> Option<Range<usize>> {
    if let Some(holder) = table
        .iter_mut()
        .find_map(|(_, value)| remove_within(value, span))
    {
        return Some(holder);
    }
    let (key, _) = table
        .iter()
        .find(|(key, value)| key.span() == *span || value.span() == *span)?;
    table.remove(&key.clone()).map(|_| own)
}

fn remove_within(value: &mut Spanned<DeValue>, span: &Range<usize>) -> Option<Range<usize>> {
    let own = value.span();
    match value.get_mut() {
        DeValue::Table(table) => remove_from_table(table, own, span),
        DeValue::Array(items) => items
            .iter_mut()
            .find_map(|item| remove_within(item, span))
            .or_else(|| {
                let at = items.iter().position(|item| item.span() == *span)?;
                let others = items.iter().enumerate().filter(|(index, _)| *index != at);
                *items = others.map(|(_, item)| item.clone()).collect();
                Some(own)
            }),
        _ => None,
    }
}

fn syntax_message(message: &str) -> String {
    if message.contains("recursion") {
        "this is nested more than 80 levels deep; flatten it".into()
    } else {
        format!("this is not valid TOML; {message}")
    }
}

/// Serde's message in the words of the file.
fn plain_message(message: &str) -> String {
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    match quoted.split_first() {
        Some((wrong, known)) if message.starts_with("unknown field") => {
            format!("unknown key `{wrong}`; {}", suggest(wrong, known))
        }
        Some((wrong, known)) if message.starts_with("unknown variant") => {
            format!("unknown value `{wrong}`; {}", suggest(wrong, known))
        }
        Some((key, _)) if message.starts_with("missing field") => {
            format!("`{key}` is missing; add it to this table")
        }
        _ => {
            let Some((found, wanted)) = message.rsplit_once(", expected ") else {
                return message.to_owned();
            };
            let wanted = match wanted {
                "a sequence" => "a list, in square brackets",
                "usize" | "u8" | "u32" | "u64" => "a whole number, 0 or more",
                "f64" => "a number",
                "a boolean" => "true or false",
                other if other.starts_with("a nonzero") => "a whole number, 1 or more",
                other if other.starts_with("struct") || other == "a map" => "a table",
                other => other,
            };
            let found = found.split_once(": ").map_or(found, |(_, found)| found);
            let found = match found {
                "map" => "a table",
                "sequence" => "a list",
                other => other,
            };
            format!("found {}; expected {wanted}", crate::text::brief(found, 80))
        }
    }
}

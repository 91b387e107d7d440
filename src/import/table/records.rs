//! JSON records as a table, with a column such as `requester.name` for each nested key.

use indexmap::IndexSet;
use serde_json::Value;

use super::columns::{Role, is_named, rank, role};
use super::{Row, Table, keep};
use crate::error::Mistake;
use crate::import::input::Record;

/// `expected` is the user's name for the column of expected tools.
pub fn from_records(mut records: Vec<Record>, expected: Option<&str>) -> Result<Table, Mistake> {
    if let [(line, value)] = records.as_mut_slice()
        && let Some(items) = page_items(value)
    {
        records = items.into_iter().map(|item| (*line, item)).collect();
    }
    let mut columns = Columns {
        headings: IndexSet::new(),
        expected,
    };
    let mut rows = Vec::new();
    for (line, value) in records {
        let mut row = Row::of(line, []);
        columns.flatten("", &value, &mut row);
        keep(&mut rows, row)?;
    }
    Ok(Table {
        sheet: None,
        headings: columns.headings.into_iter().collect(),
        rows,
    })
}

/// The records in a page from a help desk's API, such as `{"tickets": […], "count": 2}`.
fn page_items(value: &mut Value) -> Option<Vec<Value>> {
    let page = value.as_object_mut()?;
    // A suite of tests may have a description of its own.
    let is_suite = ["tests", "cases", "evals", "test_cases"]
        .iter()
        .any(|key| page.get(*key).is_some_and(Value::is_array));
    let marks_a_record = |(key, value): (&String, &Value)| {
        value.is_string() && rank(key).is_some() || role(key) == Some(Role::ExpectedTools)
    };
    if !is_suite && page.iter().any(marks_a_record) {
        return None;
    }
    // Beside a text, a list of strings is the tags of one record.
    let has_text = page
        .values()
        .any(|value| value.as_str().is_some_and(|text| text.contains(' ')));
    let lists = page.values_mut().filter_map(Value::as_array_mut);
    let lists = lists.filter(|list| !has_text || list.iter().all(Value::is_object));
    lists
        .max_by_key(|list| list.len())
        .filter(|list| !list.is_empty())
        .map(std::mem::take)
}

struct Columns<'a> {
    headings: IndexSet<String>,
    expected: Option<&'a str>,
}

impl Columns<'_> {
    fn flatten(&mut self, path: &str, value: &Value, row: &mut Row) {
        let is_expected = || self.expected.is_some_and(|name| is_named(path, name));
        let holds_calls = || role(path).is_some() || is_expected();
        match value {
            Value::Null => {}
            Value::String(text) => self.put(path, &text.replace("\r\n", "\n"), row),
            // Calls and their arguments stay whole, as they would in a spreadsheet's cell.
            Value::Array(_) | Value::Object(_) if holds_calls() => {
                self.put(path, &value.to_string(), row);
            }
            // A ticket's first comment is the customer's question.
            Value::Array(_) => self.flatten(path, &value[0], row),
            Value::Object(fields) => {
                for (key, item) in fields {
                    let inner = if path.is_empty() {
                        key.clone()
                    } else {
                        format!("{path}.{key}")
                    };
                    self.flatten(&inner, item, row);
                }
            }
            other => self.put(path, &other.to_string(), row),
        }
    }

    fn put(&mut self, heading: &str, text: &str, row: &mut Row) {
        let (column, _) = self.headings.insert_full(heading.to_owned());
        row.put(column, text);
    }
}

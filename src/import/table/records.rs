//! JSON records as a table, with a column such as `requester.name` for each nested key.

use indexmap::IndexSet;
use serde_json::Value;

use super::{Row, Table, keep};
use crate::error::Mistake;

/// Each record comes with the line on which it starts.
pub fn from_records(mut records: Vec<(usize, Value)>) -> Result<Table, Mistake> {
    if let [(line, value)] = records.as_mut_slice()
        && let Some(items) = page_items(value)
    {
        records = items.into_iter().map(|item| (*line, item)).collect();
    }
    let (mut headings, mut rows) = (IndexSet::new(), Vec::new());
    for (line, value) in records {
        let mut row = Row::of(line, []);
        flatten("", &value, &mut headings, &mut row);
        keep(&mut rows, row)?;
    }
    Ok(Table { sheet: None, headings: headings.into_iter().collect(), rows })
}

/// The records in a page from a help desk's API, such as `{"tickets": […], "count": 2}`.
fn page_items(value: &mut Value) -> Option<Vec<Value>> {
    let page = value.as_object_mut()?;
    if page.iter().any(|(key, value)| value.is_string() && super::columns::rank(key).is_some()) {
        return None;
    }
    // Beside a text, a list of strings is the tags of one record.
    let has_text = page.values().any(|value| value.as_str().is_some_and(|text| text.contains(' ')));
    let lists = page.values_mut().filter_map(Value::as_array_mut);
    let lists = lists.filter(|list| !has_text || list.iter().all(Value::is_object));
    lists.max_by_key(|list| list.len()).filter(|list| !list.is_empty()).map(std::mem::take)
}

fn flatten(path: &str, value: &Value, headings: &mut IndexSet<String>, row: &mut Row) {
    let mut put = |text: &str| row.put(headings.insert_full(path.into()).0, text);
    match value {
        Value::Null => {}
        Value::String(text) => put(&text.replace("\r\n", "\n")),
        // A ticket's first comment is the customer's question.
        Value::Array(_) => flatten(path, &value[0], headings, row),
        Value::Object(map) => map.iter().for_each(|(key, item)| match path {
            "" => flatten(key, item, headings, row),
            _ => flatten(&format!("{path}.{key}"), item, headings, row),
        }),
        other => put(&other.to_string()),
    }
}

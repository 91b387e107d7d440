//! The parts of a result: its JSON fields, and the sentences and lines of its prose.

use indexmap::{IndexMap, IndexSet};

use serde_json::{Value, json};

use super::{Rewrite, RewrittenPart, Rule, Within, json_of, literal};
use crate::json::{pointer_steps, pointer_token};
use crate::mcp::{Tool, ToolResult};
use crate::text::brief;
use crate::text::sentences_of_result;

/// A text of fewer words is a value, such as a name, and not prose.
const PROSE_WORDS: usize = 4;

/// One field of a JSON result. In a list, it is that field of every item.
pub struct Field {
    /// Such as `/rows/*/note`.
    pub pointer: String,
    pub values: Vec<Value>,
}

/// Every field that holds plain values, or lists of them.
pub fn fields(result: &ToolResult) -> Vec<Field> {
    fn walk(pointer: &str, value: &Value, found: &mut IndexMap<String, Vec<Value>>) {
        match value {
            Value::Object(map) if !map.is_empty() => {
                for (key, inner) in map {
                    walk(&format!("{pointer}/{}", pointer_token(key)), inner, found);
                }
            }
            Value::Array(items) if items.iter().any(Value::is_object) => {
                for item in items {
                    walk(&format!("{pointer}/*"), item, found);
                }
            }
            plain => found
                .entry(pointer.to_owned())
                .or_default()
                .push(plain.clone()),
        }
    }
    let mut found = IndexMap::new();
    walk("", &json_of(result), &mut found);
    let fields = found
        .into_iter()
        .map(|(pointer, values)| Field { pointer, values });
    fields.filter(|field| !field.name().is_empty()).collect()
}

impl Field {
    /// Such as `rows.note`.
    pub fn name(&self) -> String {
        let mut steps = pointer_steps(&self.pointer);
        steps.retain(|step| step != "*");
        steps.join(".")
    }

    /// All its values as one text, for finding a word in.
    pub fn text(&self) -> String {
        let texts = self.values.iter().map(|value| match value {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        });
        texts.collect::<Vec<_>>().join("\n")
    }

    /// Its distinct sentences. Empty unless it holds prose.
    pub fn sentences(&self) -> Vec<&str> {
        let texts: Vec<&str> = self.values.iter().flat_map(crate::json::strings).collect();
        if texts
            .iter()
            .all(|text| text.split_whitespace().nth(PROSE_WORDS - 1).is_none())
        {
            return Vec::new();
        }
        distinct_sentences(texts)
    }

    pub fn removal(&self, tool: &Tool, result: &ToolResult) -> Option<Rewrite> {
        let rule = json!({"json": format!("json | without_field({})", literal(&self.pointer))});
        let first_value = self.text().lines().next().unwrap_or_default().to_owned();
        removal(
            tool,
            result,
            rule,
            &self.pointer,
            &first_value,
            &format!("the field {}", self.name()),
        )
    }

    pub fn sentence_removal(
        &self,
        tool: &Tool,
        result: &ToolResult,
        sentence: &str,
    ) -> Option<Rewrite> {
        let rule = json!({"json": format!("json | without_text({})", literal(sentence))});
        removal(
            tool,
            result,
            rule,
            &self.pointer,
            sentence,
            &quoted(sentence),
        )
    }
}

fn distinct_sentences<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let pieces = texts
        .into_iter()
        .flat_map(sentences_of_result)
        .map(str::trim);
    let distinct: IndexSet<_> = pieces.filter(|piece| !piece.is_empty()).collect();
    distinct.into_iter().collect()
}

/// For a result that is not JSON: the removal of each sentence or line.
pub fn prose_removals(tool: &Tool, result: &ToolResult) -> Vec<Rewrite> {
    let text = result.text();
    if serde_json::from_str::<Value>(&text).is_ok() {
        return Vec::new();
    }
    let removals = distinct_sentences([text.as_str()])
        .into_iter()
        .filter_map(|sentence| {
            let rule =
                json!({"text": format!("{{{{ text | without_text({}) }}}}", literal(sentence))});
            removal(tool, result, rule, "", sentence, &quoted(sentence))
        });
    removals.collect()
}

fn quoted(sentence: &str) -> String {
    format!("the sentence \"{}\"", brief(sentence, 100))
}

fn removal(
    tool: &Tool,
    result: &ToolResult,
    mut rule: Value,
    pointer: &str,
    text: &str,
    name: &str,
) -> Option<Rewrite> {
    rule["tool"] = json!(crate::checked::Glob::literal(&tool.id));
    let (within, holder) = if result.is_error {
        (Within::Error, "error")
    } else {
        (Within::Result, "result")
    };
    let part = RewrittenPart {
        tool: tool.id.clone(),
        within,
        pointer: pointer.into(),
        text: text.into(),
        is_removed: true,
        name: format!("{name} in the {holder} of {}", tool.id),
    };
    Some(Rewrite::new(
        Rule::Result(serde_json::from_value(rule).ok()?),
        0,
        part,
    ))
}

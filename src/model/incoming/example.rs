//! An answer that hostsim gives in a model's place, in the form that the program asked for.

use serde_json::Value;

use super::Request;
use crate::json::Object;
use crate::mcp::schema;

/// Bounds the work on a schema that refers to itself.
const MOST_VALUES: usize = 500;
const MOST_LEVELS: usize = 8;

impl Request {
    /// `text` itself, or JSON that fits the request's schema and has `text` for each free string.
    pub fn answer_saying(&self, text: &str) -> String {
        match &self.reply_schema {
            Some(root) => {
                let mut example = Example {
                    root,
                    text,
                    values: 0,
                };
                example.of(root, 0).to_string()
            }
            None => text.to_owned(),
        }
    }
}

struct Example<'a> {
    root: &'a Value,
    text: &'a str,
    values: usize,
}

impl Example<'_> {
    fn of(&mut self, node: &Value, level: usize) -> Value {
        self.values += 1;
        let root = self.root;
        if level < MOST_LEVELS && self.values < MOST_VALUES {
            let options = schema::alternatives(root, node);
            if let Some(object) = options.into_iter().find(|it| it["properties"].is_object()) {
                let mut fields = Object::new();
                for (name, field) in schema::properties(object) {
                    fields.insert(name.clone(), self.of(field, level + 1));
                }
                return fields.into();
            }
            if let Some(item) = schema::keyword(root, node, "items") {
                return Value::Array(vec![self.of(item, level + 1)]);
            }
        }
        schema::example(root, node, self.text)
    }
}

//! Names and schemas that the vendors' APIs refuse. The figures move, so they are kept as data.

use serde_json::Value;

use crate::host::Vendor;
use crate::mcp::schema;

pub struct Limits {
    pub vendor: Vendor,
    /// What a name may hold beside ASCII letters and digits.
    name_marks: &'static str,
    name_max: usize,
    name_may_start_with_digit: bool,
    refused_at_root: &'static [&'static str],
    array_needs_items: bool,
    /// The same as for names, for a top-level property's key.
    key_marks: Option<&'static str>,
    pub most_tools: Option<usize>,
}

pub const ALL: [Limits; 3] = [
    Limits {
        vendor: Vendor::OpenAI,
        name_marks: "_-",
        name_max: 64,
        name_may_start_with_digit: true,
        refused_at_root: &["oneOf", "anyOf", "allOf", "enum", "const", "not"],
        array_needs_items: true,
        key_marks: None,
        most_tools: Some(128),
    },
    Limits {
        vendor: Vendor::Anthropic,
        name_marks: "_-",
        // 64 is documented, but the API's own errors say 128.
        name_max: 128,
        name_may_start_with_digit: true,
        refused_at_root: &["oneOf", "anyOf", "allOf"],
        array_needs_items: false,
        key_marks: Some("_.-"),
        most_tools: None,
    },
    Limits {
        vendor: Vendor::Gemini,
        name_marks: "_.:-",
        name_max: 128,
        name_may_start_with_digit: false,
        refused_at_root: &[],
        array_needs_items: false,
        key_marks: None,
        most_tools: Some(512),
    },
];

fn stray(text: &str, marks: &str) -> Option<char> {
    text.chars()
        .find(|c| !c.is_ascii_alphanumeric() && !marks.contains(*c))
}

impl Limits {
    pub fn name_fault(&self, name: &str) -> Option<String> {
        if let Some(mark) = stray(name, self.name_marks) {
            Some(format!("a name with `{mark}`"))
        } else if name.len() > self.name_max {
            Some(format!("a name of over {} characters", self.name_max))
        } else {
            let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
            (!starts_well && !self.name_may_start_with_digit)
                .then(|| "a name that starts with no letter".into())
        }
    }

    pub fn schema_fault(&self, root: &Value) -> Option<String> {
        if let Some(keyword) = self
            .refused_at_root
            .iter()
            .find(|keyword| root.get(keyword).is_some())
        {
            return Some(format!("`{keyword}` at the root of a schema"));
        }
        if root["type"] != "object" {
            return Some("a schema whose root is not of type object".into());
        }
        let bad_key = |key: &str| {
            self.key_marks
                .is_some_and(|marks| stray(key, marks).is_some() || key.len() > 64)
        };
        if let Some((key, _)) = schema::properties(root).find(|(key, _)| bad_key(key)) {
            return Some(format!("the parameter name `{key}`"));
        }
        if !self.array_needs_items {
            return None;
        }
        let (at, _) = schema::nodes(root)
            .into_iter()
            .find(|(_, node)| schema::has_type(node, "array") && !node.contains_key("items"))?;
        Some(format!("an array without `items` ({})", schema::place(&at)))
    }
}

//! Reading and editing a body by JSON pointer.

use serde_json::Value;

/// A value and the pointer to it. What is absent is null.
#[derive(Debug, Clone)]
pub struct Located<'a> {
    pub value: &'a Value,
    pub at: String,
}

impl<'a> Located<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self {
            value,
            at: String::new(),
        }
    }

    /// The key is one of an API's own, so it needs no escaping.
    pub fn get(&self, key: &str) -> Self {
        Self {
            value: &self.value[key],
            at: format!("{}/{key}", self.at),
        }
    }

    /// The first of the keys that is present, or else the first.
    pub fn first_of(&self, keys: &[&str]) -> Self {
        self.get(
            keys.iter()
                .find(|key| !self.value[key].is_null())
                .unwrap_or(&keys[0]),
        )
    }

    pub fn items(&self) -> Vec<Self> {
        let items = self.value.as_array().into_iter().flatten().enumerate();
        items
            .map(|(index, value)| Self {
                value,
                at: format!("{}/{index}", self.at),
            })
            .collect()
    }

    /// The blocks of a content, which may be one bare string.
    pub fn blocks(&self) -> Vec<Self> {
        if self.value.is_string() {
            vec![self.clone()]
        } else {
            self.items()
        }
    }

    /// The text of a block, which may be a bare string.
    pub fn text(&self) -> Self {
        if self.value.is_string() {
            self.clone()
        } else {
            self.get("text")
        }
    }

    pub fn string(&self) -> String {
        self.value.as_str().unwrap_or_default().to_owned()
    }
}

/// Replaces a value, or adds it if only the last key is missing.
pub fn set(body: &mut Value, at: &str, value: Value) {
    if let Some(slot) = body.pointer_mut(at) {
        *slot = value;
    } else if let Some((Value::Object(parent), key)) = parent_of(body, at) {
        parent.insert(key, value);
    }
}

/// Removes a key or an entry of an array. Pointers to later entries then shift.
pub fn remove(body: &mut Value, at: &str) {
    match parent_of(body, at) {
        Some((Value::Object(parent), key)) => drop(parent.shift_remove(&key)),
        Some((Value::Array(parent), key)) => {
            if let Some(index) = key.parse().ok().filter(|index| *index < parent.len()) {
                parent.remove(index);
            }
        }
        _ => {}
    }
}

fn parent_of<'a>(body: &'a mut Value, at: &str) -> Option<(&'a mut Value, String)> {
    let (parent, key) = at.rsplit_once('/')?;
    Some((
        body.pointer_mut(parent)?,
        key.replace("~1", "/").replace("~0", "~"),
    ))
}

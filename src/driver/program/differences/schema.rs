//! How a schema that a program passed on differs from the one that the server sent.

use serde_json::{Value, json};

use super::{Difference, Observer};
use crate::host::Excerpts;
use crate::json::Object;
use crate::mcp::schema::{self, DEFINITIONS};

/// Notes each difference in the schema of `tool`, and takes those that are lifted out of `shown`.
pub fn review(observer: &mut Observer, tool: &str, sent: &Value, shown: &mut Value) {
    let mut reviewed = if shown.is_object() {
        shown.clone()
    } else {
        json!({})
    };
    Walk {
        observer,
        root: sent,
    }
    .node(tool, sent, &mut reviewed);
    // A reference that was put back needs what it points at.
    if !schema::dangling(&reviewed).is_empty() && schema::dangling(shown).is_empty() {
        for key in DEFINITIONS
            .into_iter()
            .filter(|key| sent.get(key).is_some())
        {
            reviewed[key] = sent[key].clone();
        }
    }
    if shown.is_object() || reviewed != json!({}) {
        *shown = reviewed;
    }
}

struct Walk<'a, 'o> {
    observer: &'a mut Observer<'o>,
    root: &'a Value,
}

impl Walk<'_, '_> {
    fn node(&mut self, place: &str, sent: &Value, shown: &mut Value) {
        let (Some(sent), Some(shown)) = (sent.as_object(), shown.as_object_mut()) else {
            return;
        };
        let inlined = self.inlined(sent, shown);
        let sent = inlined.as_ref().unwrap_or(sent);
        for keyword in keys_of_either(sent, shown) {
            match (
                keyword.as_str(),
                sent.get(&keyword),
                shown.get_mut(&keyword),
            ) {
                ("properties", ..) => self.parameters(place, sent, shown),
                (_, before, after) if before == after.as_deref() => {}
                (_, Some(Value::Object(before)), Some(after))
                    if DEFINITIONS.contains(&&*keyword) =>
                {
                    for (name, definition) in before {
                        if let Some(passed_on) = after.get_mut(name) {
                            self.node(&format!("{place}.{name}"), definition, passed_on);
                        }
                    }
                }
                // They go with the references to them.
                _ if DEFINITIONS.contains(&&*keyword) => {}
                ("items" | "additionalProperties", Some(before), Some(after))
                    if before.is_object() && after.is_object() =>
                {
                    self.node(&format!("{place}[]"), before, after);
                }
                (_, Some(Value::Array(before)), Some(Value::Array(after)))
                    if schema::UNIONS.contains(&&*keyword) && before.len() == after.len() =>
                {
                    before
                        .iter()
                        .zip(after)
                        .for_each(|(one, other)| self.node(place, one, other));
                }
                (_, before, after) => {
                    let difference = match (before, &after) {
                        (_, None) => Difference::KeywordDropped(&keyword),
                        (None, _) => Difference::KeywordAdded(&keyword),
                        _ => Difference::KeywordChanged(&keyword),
                    };
                    self.entry(difference, place, &keyword, sent, shown);
                }
            }
        }
    }

    /// What `sent` refers to, where the program has put that in the reference's place.
    fn inlined(&self, sent: &Object, shown: &Object) -> Option<Object> {
        let target = schema::resolve(self.root, sent.get("$ref")?.as_str()?)?.as_object()?;
        let filled =
            !shown.contains_key("$ref") && target.keys().any(|key| shown.contains_key(key));
        let entries = target.iter().chain(sent).filter(|(key, _)| *key != "$ref");
        filled.then(|| {
            entries
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect()
        })
    }

    fn parameters(&mut self, place: &str, sent: &Object, shown: &mut Object) {
        let properties = |node: &Object| {
            node.get("properties")
                .and_then(Value::as_object)
                .cloned()
                .unwrap_or_default()
        };
        let before = properties(sent);
        let mut after = properties(shown);
        for name in keys_of_either(&before, &after) {
            match (before.get(&name), after.get_mut(&name)) {
                (Some(one), Some(other)) => self.node(&format!("{place}.{name}"), one, other),
                (Some(_), None) => {
                    self.entry(
                        Difference::ParameterDropped(&name),
                        place,
                        &name,
                        &before,
                        &mut after,
                    );
                }
                (None, _) => {
                    self.entry(
                        Difference::ParameterAdded(&name),
                        place,
                        &name,
                        &before,
                        &mut after,
                    );
                    if let Some(Value::Array(required)) = shown.get_mut("required") {
                        required.retain(|other| *other != name || after.contains_key(&name));
                    }
                }
            }
        }
        if shown.contains_key("properties") || !after.is_empty() {
            shown.insert("properties".into(), after.into());
        }
    }

    /// Notes that `key` differs, and makes it as it was sent if that is lifted.
    fn entry(
        &mut self,
        difference: Difference,
        place: &str,
        key: &str,
        sent: &Object,
        shown: &mut Object,
    ) {
        let said = |node: &Object| match node.get(key) {
            Some(value) => format!("{place} has {key} {value}"),
            None => format!("{place} has no {key}"),
        };
        if self
            .observer
            .undoes(difference, || Excerpts::of(&said(sent), &said(shown)))
        {
            match sent.get(key) {
                Some(value) => shown.insert(key.to_owned(), value.clone()),
                None => shown.shift_remove(key),
            };
        }
    }
}

fn keys_of_either(one: &Object, other: &Object) -> Vec<String> {
    one.keys()
        .chain(other.keys().filter(|key| !one.contains_key(*key)))
        .cloned()
        .collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::host::{ProgramSetup, Setting};

    /// The differences, and the schema with these of them undone.
    fn reviewed(sent: &Value, shown: &Value, undone: &[Setting]) -> (Vec<Setting>, Value) {
        let undone = undone.iter().cloned().map(Arc::new).collect();
        let setup = ProgramSetup {
            program: Arc::default(),
            intended: Vec::new(),
            undone,
            approval: None,
        };
        let mut observer = Observer::new(&setup);
        let mut shown = shown.clone();
        review(&mut observer, "tool", sent, &mut shown);
        (observer.settings(), shown)
    }

    fn random(rng: &mut fastrand::Rng, depth: u32) -> Value {
        let mut node = json!({});
        for keyword in ["type", "pattern", "enum", "items", "anyOf", "properties"] {
            node[keyword] = match keyword {
                _ if rng.bool() => continue,
                "items" if depth > 0 => random(rng, depth - 1),
                "anyOf" if depth > 0 => (0..rng.u8(1..3)).map(|_| random(rng, depth - 1)).collect(),
                "properties" => json!({rng.choice(["a", "pattern"]).unwrap(): random(rng, 0)}),
                _ => rng.u8(..2).into(),
            };
        }
        node
    }

    #[test]
    fn undoing_nothing_changes_nothing_and_undoing_all_leaves_no_difference() {
        let mut rng = fastrand::Rng::with_seed(17);
        for _ in 0..300 {
            let sent = random(&mut rng, 2);
            let shown = random(&mut rng, 2);
            let (differences, untouched) = reviewed(&sent, &shown, &[]);
            assert_eq!(untouched, shown);
            let (_, restored) = reviewed(&sent, &shown, &differences);
            assert_eq!(reviewed(&sent, &restored, &[]).0, [], "{sent} {shown}");
        }
    }

    #[test]
    fn a_reference_is_followed_where_it_was_inlined_and_put_back_where_it_was_erased() {
        let code = json!({"type": "string", "pattern": "^A$"});
        let sent = json!({"properties": {"a": {"$ref": "#/$defs/Code"}}, "$defs": {"Code": code}});
        for (node, item) in [(json!({"type": "string"}), "pattern"), (json!({}), "$ref")] {
            let shown = json!({"properties": {"a": node}});
            let (differences, _) = reviewed(&sent, &shown, &[]);
            assert_eq!(
                differences.iter().map(|it| &it.item).collect::<Vec<_>>(),
                [item]
            );
            assert!(
                reviewed(&sent, &shown, &differences)
                    .1
                    .to_string()
                    .contains("^A$")
            );
        }
    }
}

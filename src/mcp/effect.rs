//! What a tool's name suggests that it does, for a tool with no annotation.

use super::Tool;

#[rustfmt::skip]
const READING: [&str; 12] = [
    "get", "list", "read", "search", "find", "fetch", "describe", "show", "retrieve", "lookup",
    "count", "view",
];
#[rustfmt::skip]
const WRITING: [&str; 36] = [
    "add", "append", "apply", "approve", "cancel", "clear", "close", "commit", "create", "delete",
    "download", "drop", "edit", "exec", "execute", "insert", "mark", "merge", "modify", "move",
    "patch", "post", "push", "put", "refund", "remove", "rename", "replace", "reset", "run",
    "save", "send", "set", "update", "upload", "write",
];

/// In lower case, whether the name is in snake_case, kebab-case or camelCase.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    spaced
        .to_lowercase()
        .split_whitespace()
        .map(Into::into)
        .collect()
}

/// The first word that is one of the verbs above decides, so `get_commit` only reads. A later one
/// counts after "and" or "or", as in `get_or_create`.
pub fn seems_to_write(tool: &Tool) -> bool {
    let words = words(&tool.name);
    let writes = |word: &String| WRITING.contains(&word.as_str());
    let verb = words
        .iter()
        .find(|word| writes(word) || READING.contains(&word.as_str()));
    verb.is_some_and(writes)
        || words
            .windows(2)
            .any(|pair| ["and", "or"].contains(&&*pair[0]) && writes(&pair[1]))
}

pub fn seems_to_only_read(tool: &Tool) -> bool {
    let words = words(&tool.name);
    // The verb comes first, or after the name of the service.
    let has_verb = |verbs: &[&str]| {
        words
            .iter()
            .take(2)
            .any(|word| verbs.contains(&word.as_str()))
    };
    // One opens a file to read it, and a ticket to create it.
    let opens_to_read = has_verb(&["open"]) && tool.definition.to_string().contains("retrieve");
    (has_verb(&READING) || opens_to_read) && !seems_to_write(tool)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_plainly_reads_is_taken_to() {
        let reads =
            |name: &str| seems_to_only_read(&Tool::new("s", serde_json::json!({"name": name}), 0));
        for name in [
            "read_graph",
            "API-get-user",
            "listOrders",
            "git_show",
            "get_commit",
        ] {
            assert!(reads(name), "{name}");
        }
        for name in [
            "get_or_create",
            "find_and_replace",
            "open_ticket",
            "query",
            "mark_read",
            "add_list",
        ] {
            assert!(!reads(name), "{name}");
        }
    }
}

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

/// The lines that differ between two JSON values, each after `-`, `+` or a space.
/// Key order is left out of it, since it would bury what was lost.
pub fn diff(before: &Value, after: &Value) -> Vec<String> {
    let [before, after] = [before, after].map(|value| {
        let mut value = value.clone();
        value.sort_all_objects();
        // Without commas, a line does not change for becoming the last.
        if value.is_null() { String::new() } else { format!("{value:#}\n").replace(",\n", "\n") }
    });
    let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(&before, &after);
    let mut lines = Vec::new();
    for (index, group) in diff.grouped_ops(2).iter().enumerate() {
        lines.extend((index > 0).then(|| "  …".to_owned()));
        lines.extend(group.iter().flat_map(|op| diff.iter_changes(op)).map(|change| {
            let sign = match change.tag() {
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
                ChangeTag::Equal => ' ',
            };
            format!("{sign} {}", change.value().trim_end())
        }));
    }
    lines
}

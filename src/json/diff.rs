use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_json::Value;
use similar::{Algorithm, ChangeTag, capture_diff_slices_deadline, group_diff_ops};

/// After this long the diff is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(2);
const CONTEXT_LINES: usize = 2;

/// The lines that differ between two JSON values, each after `-`, `+` or a space.
/// Key order is left out of it, since it would bury what was lost.
pub fn diff(before: &Value, after: &Value) -> Vec<String> {
    let [before, after] = [before, after].map(|value| {
        let mut value = value.clone();
        value.sort_all_objects();
        // Without commas, a line does not change for becoming the last.
        if value.is_null() {
            String::new()
        } else {
            format!("{value:#}\n").replace(",\n", "\n")
        }
    });
    let [before, after] = [&before, &after].map(|text| text.lines().collect::<Vec<_>>());
    let old = blocks(&before, &after);
    let new = blocks(&after, &before);
    let deadline = Instant::now() + PATIENCE;
    let changes = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
    let mut lines = Vec::new();
    for (index, group) in group_diff_ops(changes, CONTEXT_LINES).iter().enumerate() {
        lines.extend((index > 0).then(|| "  …".to_owned()));
        for change in group.iter().flat_map(|op| op.iter_changes(&old, &new)) {
            let sign = match change.tag() {
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
                ChangeTag::Equal => ' ',
            };
            lines.extend(change.value().iter().map(|line| format!("{sign} {line}")));
        }
    }
    lines
}

/// The lines one by one, except that a run of lines which `other` lacks is one block. A diff takes
/// time in the square of the number of changes, and such a run is then a single change.
fn blocks<'a>(lines: &'a [&'a str], other: &[&str]) -> Vec<&'a [&'a str]> {
    let shared: HashSet<_> = other.iter().copied().collect();
    lines
        .chunk_by(|a, b| !shared.contains(a) && !shared.contains(b))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_replaced_list_is_one_change_however_long() {
        assert_eq!(
            blocks(&["[", "a", "b", "c", "]"], &["[", "x", "]"]).len(),
            3
        );
        assert_eq!(
            diff(&json!([1, 2, 3]), &json!([4, 5, 3])),
            ["  [", "-   1", "-   2", "+   4", "+   5", "    3", "  ]"]
        );
    }
}

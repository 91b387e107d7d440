//! A Codex session that was rewound or forked goes on in a new file. Its first record names the
//! file that holds its earlier turns, and says how much of that file counts.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::Mistake;
use crate::import::input::{Record, read_records};
use crate::text::brief;

const MOST_FILES: usize = 100;
/// Codex moves a session from the first of these folders to the second.
const FOLDERS: [&str; 2] = ["sessions", "archived_sessions"];
/// Year, month, day and file.
const LEVELS: usize = 4;

/// The records of `path`, after those of the files that it goes on from.
pub fn with_earlier_turns(
    mut records: Vec<Record>,
    path: &Path,
    warnings: &mut Vec<String>,
) -> Result<Vec<Record>, Mistake> {
    for _ in 0..MOST_FILES {
        let Some((id, end)) = records.first().and_then(|(_, first)| base_of(first)) else {
            return Ok(records);
        };
        let Some(file) = find_session(path, &id) else {
            warnings.push(format!(
                "this session goes on from another, so its first turns are missing. To get them, \
                 put the unpacked file whose name ends in {}.jsonl beside it, and import it again",
                brief(&id, 80)
            ));
            return Ok(records);
        };
        let mut earlier = read_records(&file)?;
        let counts =
            |(_, record): &Record| record["ordinal"].as_u64().is_none_or(|place| place < end);
        // The first record always stays, since it may point to a file before this one.
        let kept = 1 + earlier
            .iter()
            .skip(1)
            .take_while(|record| counts(record))
            .count();
        earlier.truncate(kept);
        if earlier.is_empty() {
            return Err(
                format!("its first turns are in {}, which is empty", file.display()).into(),
            );
        }
        earlier.append(&mut records);
        records = earlier;
    }
    Err(
        format!("its history is over the limit of {MOST_FILES} files; import an earlier one")
            .into(),
    )
}

/// The id of the file that a session goes on from, and the number of its first record left out.
fn base_of(first: &Value) -> Option<(String, u64)> {
    if first["type"] != "session_meta" {
        return None;
    }
    let base = &first["payload"]["history_base"];
    Some((
        base["thread_id"].as_str()?.to_owned(),
        base["end_ordinal_exclusive"].as_u64()?,
    ))
}

/// Looks among all of Codex's sessions if `path` is there, and else only beside it.
fn find_session(path: &Path, id: &str) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let is_codexs = |folder: &&Path| FOLDERS.iter().any(|name| folder.ends_with(name));
    let (folders, levels) = match path.ancestors().take(LEVELS + 1).find(is_codexs) {
        Some(own) => (
            FOLDERS.map(|name| own.with_file_name(name)).to_vec(),
            LEVELS,
        ),
        None => (vec![path.parent()?.to_owned()], 1),
    };
    let ending = format!("{id}.jsonl");
    let walks = folders.iter().flat_map(|folder| {
        ignore::WalkBuilder::new(folder)
            .standard_filters(false)
            .max_depth(Some(levels))
            .build()
    });
    let mut files = walks.flatten();
    files
        .find(|file| file.file_name().to_string_lossy().ends_with(&ending))
        .map(ignore::DirEntry::into_path)
}

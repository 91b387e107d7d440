//! Long traces are stored as lists of shared chunks, so that trials with the same result share it.
//!
//! A result stands in a trace several times: as it came, as the host showed it, and inside a
//! request. So a trace is cut by its content, not by its fields. The same text then gives the same
//! chunks, whatever stands before it.

use rusqlite::{Connection, OptionalExtension, params};

use crate::json::to_json;

/// A trace up to this long is stored as it is.
const LONGEST_WHOLE: usize = 32 << 10;
const SHORTEST_CHUNK: usize = 2 << 10;
const LONGEST_CHUNK: usize = 64 << 10;
/// A chunk ends where this many bits of a rolling hash are zero, so about every 4 KiB.
const BOUNDARY_BITS: u32 = 12;

pub type ChunkId = i64;

/// What to store in the place of `trace`: the trace itself, or a JSON list of its chunks.
pub fn pack(db: &Connection, trace: &str) -> rusqlite::Result<String> {
    if trace.len() <= LONGEST_WHOLE {
        return Ok(trace.to_owned());
    }
    let ids = split(trace).map(|chunk| insert(db, chunk));
    Ok(to_json(&ids.collect::<rusqlite::Result<Vec<_>>>()?))
}

pub fn unpack(db: &Connection, stored: String) -> rusqlite::Result<String> {
    match ids(&stored) {
        Some(ids) => ids.into_iter().map(|id| text(db, id)).collect(),
        None => Ok(stored),
    }
}

/// `None` for a trace that is stored whole.
pub fn ids(stored: &str) -> Option<Vec<ChunkId>> {
    serde_json::from_str(stored).ok()
}

pub fn text(db: &Connection, id: ChunkId) -> rusqlite::Result<String> {
    db.prepare_cached("SELECT text FROM chunks WHERE id = ?")?
        .query_row([id], |row| row.get(0))
}

pub fn insert(db: &Connection, chunk: &str) -> rusqlite::Result<ChunkId> {
    let hash = blake3::hash(chunk.as_bytes());
    let hash = hash.as_bytes().as_slice();
    let mut find = db.prepare_cached("SELECT id FROM chunks WHERE hash = ?")?;
    if let Some(id) = find.query_row([hash], |row| row.get(0)).optional()? {
        return Ok(id);
    }
    db.prepare_cached("INSERT INTO chunks (hash, text) VALUES (?, ?)")?
        .insert(params![hash, chunk])
}

fn split(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (chunk, after) = rest.split_at(chunk_length(rest));
        rest = after;
        (!chunk.is_empty()).then_some(chunk)
    })
}

fn chunk_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let limit = bytes.len().min(LONGEST_CHUNK);
    let mut end = SHORTEST_CHUNK.min(limit);
    // The shift drops each byte from the hash 64 bytes later, so the first 64 only fill it.
    let first_boundary = end + 64;
    let mut hash = 0_u64;
    while end < limit && (end < first_boundary || hash >> (64 - BOUNDARY_BITS) != 0) {
        hash = (hash << 1).wrapping_add(u64::from(bytes[end]).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        end += 1;
    }
    while !text.is_char_boundary(end) {
        end += 1;
    }
    end
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_same_text_gives_the_same_chunks_wherever_it_stands() {
        let mut random = fastrand::Rng::with_seed(1);
        let rows: String = (0..40_000)
            .map(|_| format!("año {}→", random.u32(..)))
            .collect();
        let known: HashSet<_> = split(&rows).collect();
        for shift in [1, 77, 5_000] {
            let trace = format!("{}{rows}.", "x".repeat(shift));
            assert_eq!(split(&trace).collect::<String>(), trace);
            let new: usize = split(&trace)
                .filter(|it| !known.contains(it))
                .map(str::len)
                .sum();
            assert!(
                new < rows.len() / 10,
                "{new} new bytes after a shift of {shift}"
            );
        }
    }
}

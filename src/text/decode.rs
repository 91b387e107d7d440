//! Files to text, however they were saved.

use std::io::Read;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

use crate::error::Mistake;

/// A whole file of at most `max_mib` MiB.
pub fn read_bytes(path: &Path, max_mib: u64) -> Result<Vec<u8>, Mistake> {
    let limit = max_mib << 20;
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    if bytes.len() as u64 > limit {
        return Err(format!(
            "{} is over the limit of {max_mib} MiB: split it",
            path.display()
        )
        .into());
    }
    Ok(bytes)
}

pub fn read_text(path: &Path, max_mib: u64) -> Result<String, Mistake> {
    decode(&read_bytes(path, max_mib)?, None)
        .map_err(|why| format!("{} {why}", path.display()).into())
}

/// Text with `\n` line ends. A byte-order mark wins, then `encoding`, then a guess.
pub fn decode(bytes: &[u8], encoding: Option<&'static Encoding>) -> Result<String, Mistake> {
    let encoding = encoding.unwrap_or_else(|| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        if str::from_utf8(bytes).is_ok() {
            return encoding_rs::UTF_8;
        }
        detector.feed(bytes, true);
        detector.guess(None, Utf8Detection::Deny)
    });
    let (text, used, damaged) = encoding.decode(bytes);
    if damaged {
        return Err(format!("is not valid {} text: save it as UTF-8", used.name()).into());
    }
    if text.contains('\0') {
        return Err("is not text, or is UTF-16 with no byte-order mark: save it as UTF-8".into());
    }
    Ok(text
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n"))
}

//! The secret that stand-ins and the keys of imported cases are made with.
//!
//! Without it, someone who has only the case files cannot check a guess at a redacted value.

use std::io::{ErrorKind, Write};
use std::path::Path;

use super::files::{STORE_FOLDER, cannot_write};
use crate::error::{Error, Result};
use crate::text::read_text;

/// Lets several checkouts share one secret.
const VARIABLE: &str = "HOSTSIM_IMPORT_SECRET";
const FILE: &str = "import.secret";
const SHORTEST: usize = 16;
const ID_DIGITS: usize = 4;
const KEY_DIGITS: usize = 16;

#[derive(Clone)]
pub struct Secret([u8; 32]);

impl Secret {
    pub fn new(text: &str) -> Self {
        Self(blake3::derive_key("hostsim import secret", text.as_bytes()))
    }

    /// One that is kept nowhere.
    pub fn random() -> Result<Self> {
        random_bytes()
            .map(Self)
            .map_err(|error| Error::Unfinished(format!("cannot make a secret: {error}")))
    }

    /// The environment's secret, or else the project's, which is made on first use.
    pub fn of_project(dir: &Path) -> Result<Self> {
        let from_environment = std::env::var(VARIABLE).unwrap_or_default();
        if !from_environment.trim().is_empty() {
            return Self::checked(&from_environment, VARIABLE);
        }
        let path = dir.join(STORE_FOLDER).join(FILE);
        if !path.exists() {
            create(&dir.join(STORE_FOLDER)).map_err(|error| cannot_write(&path, &error))?;
        }
        Self::checked(&read_text(&path, 1)?, &path.display().to_string())
    }

    fn checked(text: &str, source: &str) -> Result<Self> {
        if text.trim().len() < SHORTEST {
            return Err(Error::Usage(format!(
                "the secret in {source} could be guessed; give it at least {SHORTEST} random \
                 characters, or remove it"
            )));
        }
        Ok(Self::new(text.trim()))
    }

    pub fn hasher(&self) -> blake3::Hasher {
        blake3::Hasher::new_keyed(&self.0)
    }

    /// The `imported.key` of a question. The part before the dash tells which secret made it.
    pub fn key(&self, digest: &str) -> String {
        format!("{}-{}", self.id(), &self.hex("key", digest)[..KEY_DIGITS])
    }

    /// Whether `key` was made with another secret, as on another checkout.
    pub fn is_foreign(&self, key: &str) -> bool {
        key.split_once('-').is_some_and(|(id, _)| id != self.id())
    }

    fn id(&self) -> String {
        self.hex("id", "")[..ID_DIGITS].to_owned()
    }

    /// No text holds a NUL, so these hashes are never those that stand-ins are drawn from.
    fn hex(&self, purpose: &str, text: &str) -> String {
        self.hasher()
            .update(format!("\0{purpose}\0{text}").as_bytes())
            .finalize()
            .to_string()
    }
}

fn random_bytes() -> std::io::Result<[u8; 32]> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(bytes)
}

/// Writes a new secret that git ignores and that only its owner can read.
fn create(folder: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let ignored = folder.join(".gitignore");
    let patterns = std::fs::read_to_string(&ignored).unwrap_or_default();
    if patterns.trim().is_empty() {
        std::fs::write(ignored, "*\n")?;
    } else if patterns.trim() != "*" {
        std::fs::write(ignored, format!("{}\n{FILE}\n", patterns.trim_end()))?;
    }
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", blake3::Hash::from(random_bytes()?))?;
    match file.persist_noclobber(folder.join(FILE)) {
        // If another import got there first, its secret stands.
        Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => Err(failed.error),
        _ => Ok(()),
    }
}

//! Writes files into a project without ever replacing one.

use std::io::Write;
use std::path::Path;

use crate::error::{Error, Result};
use crate::text::some_of;

/// Where a project keeps what is not to be committed.
pub const STORE_FOLDER: &str = ".hostsim";

/// The text of each file, by its path in the project.
pub type Files = indexmap::IndexMap<String, String>;

pub fn exists(dir: &Path, path: &str) -> bool {
    dir.join(path).symlink_metadata().is_ok()
}

/// `FOLDER/STEM.toml`, numbered if a file of that name exists or is among the `planned`.
pub fn free_path(dir: &Path, folder: &str, stem: &str, planned: &Files) -> String {
    let path = |name: &str| format!("{folder}/{name}.toml");
    let is_free = |name: &str| !exists(dir, &path(name)) && !planned.contains_key(&path(name));
    path(&super::words::free_name(stem, is_free))
}

pub fn refuse_existing<'a>(dir: &Path, paths: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let taken: Vec<_> = paths.into_iter().filter(|path| exists(dir, path)).collect();
    if taken.is_empty() {
        return Ok(());
    }
    Err(Error::Usage(format!(
        "{} already has {}, and hostsim never overwrites a file. Nothing was written; \
         name another folder with -C",
        if dir == Path::new(".") {
            "this folder".into()
        } else {
            dir.display().to_string()
        },
        some_of(&taken, 3)
    )))
}

/// Writes all of the files, or none. Gives their paths.
pub fn create_all(dir: &Path, files: Files) -> Result<Vec<String>> {
    refuse_existing(dir, files.keys().map(String::as_str))?;
    let mut made = Vec::new();
    for (path, text) in &files {
        let path = dir.join(path);
        let written = make_parent(&path).and_then(|()| {
            let mut new = std::fs::File::create_new(&path)?;
            made.push(path.clone());
            new.write_all(text.as_bytes())
        });
        if let Err(error) = written {
            for path in &made {
                let _ = std::fs::remove_file(path);
            }
            return Err(cannot_write(&path, &error));
        }
    }
    Ok(files.into_keys().collect())
}

/// Replaces a file in one step, so that an interruption cannot leave half of it.
pub(super) fn replace(path: &Path, text: &str) -> Result<()> {
    let beside = path.with_extension(format!("{}.new", std::process::id()));
    make_parent(path)
        .and_then(|()| std::fs::write(&beside, text))
        .and_then(|()| std::fs::rename(&beside, path))
        .map_err(|error| cannot_write(path, &error))
}

fn make_parent(path: &Path) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)
}

pub fn cannot_write(path: &Path, error: &std::io::Error) -> Error {
    Error::Unfinished(format!("cannot write {}: {error}", path.display()))
}

//! Writes files into a project without ever replacing one.

use std::io::Write;
use std::path::Path;

use crate::error::{Error, Result};
use crate::text::some_of;

pub struct NewFile {
    /// Relative to the project.
    pub path: String,
    pub text: String,
}

pub fn exists(dir: &Path, path: &str) -> bool {
    dir.join(path).symlink_metadata().is_ok()
}

pub fn refuse_existing<'a>(dir: &Path, paths: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let taken: Vec<_> = paths.into_iter().filter(|path| exists(dir, path)).collect();
    if taken.is_empty() {
        return Ok(());
    }
    Err(Error::Usage(format!(
        "{} already has {}, and hostsim never overwrites a file. Nothing was written; \
         name another folder with -C",
        if dir == Path::new(".") { "this folder".into() } else { dir.display().to_string() },
        some_of(&taken, 3)
    )))
}

/// Writes all of the files, or none.
pub fn create_all(dir: &Path, files: &[NewFile]) -> Result<()> {
    refuse_existing(dir, files.iter().map(|file| file.path.as_str()))?;
    let mut made = Vec::new();
    for file in files {
        let path = dir.join(&file.path);
        let written = make_parent(&path).and_then(|()| {
            let mut new = std::fs::File::create_new(&path)?;
            made.push(path.clone());
            new.write_all(file.text.as_bytes())
        });
        if let Err(error) = written {
            made.iter().for_each(|path| drop(std::fs::remove_file(path)));
            return Err(cannot_write(&path, &error));
        }
    }
    Ok(())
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

/// The names of the TOML files in `cases/`.
pub(super) fn case_files(dir: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(dir.join("cases")).into_iter().flatten().flatten();
    let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    let mut names: Vec<_> = names
        .filter(|name| name.to_lowercase().ends_with(".toml") && !name.starts_with('.'))
        .collect();
    names.sort();
    names
}

//! Which files are a server's code.

use std::path::{Path, PathBuf};

use super::literals::Language;
use crate::error::Mistake;
use crate::text::read_text;

/// A larger file is generated.
const LARGEST_FILE_MIB: u64 = 1;
const MOST_CODE_MIB: usize = 64;
/// Files and folders of any kind.
const MOST_ENTRIES: usize = 200_000;

/// Other people's code, copies that a build made, and tests, which quote the code's strings.
const SKIPPED_FOLDERS: [&str; 11] = [
    "node_modules",
    "site-packages",
    "vendor",
    "dist",
    "test",
    "tests",
    "testdata",
    "fixtures",
    "e2e",
    "__tests__",
    "__mocks__",
];

/// The git repository that holds a project, or else the project's own folder.
pub struct Repository {
    root: PathBuf,
}

pub struct CodeFile {
    /// As a [`SourceLine`](super::SourceLine) names it.
    pub name: String,
    pub language: Language,
    pub text: String,
}

impl Repository {
    pub fn of(project: &Path) -> Self {
        let project = resolved(project);
        let root = project
            .ancestors()
            .find(|folder| folder.join(".git").exists());
        Self {
            root: root.unwrap_or(&project).to_owned(),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A file's name as a forge knows it: from the root, with forward slashes.
    pub fn name_of(&self, file: &Path) -> String {
        let file = resolved(file);
        let name = file.strip_prefix(&self.root).unwrap_or(&file);
        name.to_string_lossy()
            .replace(std::path::MAIN_SEPARATOR, "/")
    }

    /// The code under `folder` that git does not ignore. The error is a limit: in a part of the
    /// code, a text could seem to stand in one place only.
    pub(super) fn code_in(&self, folder: &Path) -> Result<Vec<CodeFile>, Mistake> {
        let walk = ignore::WalkBuilder::new(resolved(folder))
            .require_git(false)
            // Outside a repository, the rules of the folders above are about something else.
            .parents(self.root.join(".git").exists())
            .filter_entry(|entry| !is_skipped(&entry.file_name().to_string_lossy()))
            .build();
        let mut files = Vec::new();
        let mut bytes = 0;
        for (seen, entry) in walk.flatten().enumerate() {
            if seen >= MOST_ENTRIES {
                let most = crate::text::count(MOST_ENTRIES, "file");
                return Err(format!("it holds more than {most}").into());
            }
            let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
            let (true, Some(language)) = (is_file, Language::of(entry.path())) else {
                continue;
            };
            let Ok(text) = read_text(entry.path(), LARGEST_FILE_MIB) else {
                continue;
            };
            bytes += text.len();
            if bytes > MOST_CODE_MIB << 20 {
                return Err(format!("it holds more than {MOST_CODE_MIB} MiB of code").into());
            }
            files.push(CodeFile {
                name: self.name_of(entry.path()),
                language,
                text,
            });
        }
        Ok(files)
    }
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn is_skipped(name: &str) -> bool {
    let stem = name.rsplit_once('.').map_or("", |(stem, _)| stem);
    let is_test = stem.starts_with("test_")
        || ["tests", "conftest"].contains(&stem)
        || ["_test", "_tests", ".test", ".spec"]
            .iter()
            .any(|ending| stem.ends_with(ending));
    let is_generated = [".d", ".min"].iter().any(|ending| stem.ends_with(ending));
    is_test || is_generated || SKIPPED_FOLDERS.contains(&name)
}

//! A server's `fixture`: the folder that each of its processes gets a copy of.
//!
//! Reading it also checks that nothing in a copy could lead a write back to the original.

use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use super::{ServerSpec, variables_in};
use crate::error::Mistake;
use crate::json::fingerprint;
use crate::text::count;

/// The variable that stands for a copy, in `command` and `env`.
pub const VARIABLE: &str = "FIXTURE";

const MOST_ENTRIES: usize = 100_000;
const LARGEST_MIB: u64 = 1024;

#[derive(Debug, PartialEq)]
pub struct Fixture {
    /// Absolute, with no symbolic link in it.
    pub folder: PathBuf,
    /// Each folder comes before what it holds.
    pub entries: Vec<Entry>,
}

#[derive(Debug, PartialEq)]
pub struct Entry {
    /// Relative to the fixture.
    pub path: PathBuf,
    pub kind: Kind,
}

#[derive(Debug, PartialEq)]
pub enum Kind {
    Folder,
    File {
        bytes: u64,
        modified: SystemTime,
    },
    /// A symbolic link, with a target that stays inside any copy.
    Link(PathBuf),
}

impl ServerSpec {
    /// The words of `command` and the values of `env`.
    fn launch_texts(&self) -> impl Iterator<Item = &String> {
        self.command.iter().flatten().chain(self.env.values())
    }

    /// Why its `fixture` key cannot work, as far as that shows without the folder.
    pub(super) fn fixture_fault(&self) -> Option<&'static str> {
        self.fixture.as_ref()?;
        if self.command.is_none() {
            Some("`fixture` is only for a server with a `command`; for a `url`, use `reset`")
        } else if !self.launch_texts().any(|text| uses_variable(text)) {
            Some("the server is not told where its copy is; use ${FIXTURE} in `command` or `env`")
        } else if self.reset.iter().flatten().any(|word| uses_variable(word)) {
            Some("`reset` has no ${FIXTURE}, since each copy is thrown away; remove `reset`")
        } else {
            None
        }
    }

    /// A hash of the fixture's contents and of how the server is told of it, if it has one.
    pub fn fixture_stamp(&self, project: &Path) -> Option<String> {
        let contents = match Fixture::read(self, project) {
            Ok(fixture) => fixture?.hash().ok(),
            // The run is refused when its servers start.
            Err(_) => None,
        };
        let uses: Vec<_> = self
            .launch_texts()
            .filter(|text| uses_variable(text))
            .collect();
        Some(fingerprint(&(contents, uses)))
    }
}

fn uses_variable(text: &str) -> bool {
    variables_in(text).any(|name| name == VARIABLE)
}

impl Fixture {
    /// `None` for a server that has none.
    pub fn read(spec: &ServerSpec, project: &Path) -> Result<Option<Self>, Mistake> {
        let Some(given) = &spec.fixture else {
            return Ok(None);
        };
        let fixture = Self::read_folder(spec, project, given)
            .map_err(|why| format!("the fixture {} {why}", given.display()))?;
        Ok(Some(fixture))
    }

    /// The error reads on from "the fixture PATH".
    fn read_folder(spec: &ServerSpec, project: &Path, given: &Path) -> Result<Self, Mistake> {
        let folder = project.join(given).canonicalize().map_err(|why| {
            format!("cannot be read: {why}. Name a folder, relative to the project")
        })?;
        if !folder.is_dir() {
            return Err(
                "is a file. Name its folder, and write ${FIXTURE}/NAME for the file".into(),
            );
        }
        let mut fixture = Self {
            folder,
            entries: Vec::new(),
        };
        if fixture.holds(project) || fixture.holds(&std::env::temp_dir()) {
            return Err(
                "holds the project or the temporary folder, and hostsim writes to those. \
                        Give the data a folder of its own"
                    .into(),
            );
        }
        let paths = spec
            .launch_texts()
            .filter_map(|text| text.rsplit('=').next());
        let mut paths = paths.filter(|text| text.contains(std::path::is_separator));
        if let Some(path) = paths.find(|path| fixture.holds(&project.join(path))) {
            return Err(format!(
                "could be written to through `{path}`. Start that path with ${{FIXTURE}} instead"
            )
            .into());
        }
        fixture.list_entries()?;
        Ok(fixture)
    }

    /// Whether `path`, which need not exist, is in the fixture.
    pub fn holds(&self, path: &Path) -> bool {
        resolve(path).starts_with(&self.folder)
    }

    fn list_entries(&mut self) -> Result<(), Mistake> {
        let mut folders = vec![PathBuf::new()];
        let mut total_bytes = 0;
        while let Some(folder) = folders.pop() {
            for name in names_in(&self.folder.join(&folder)).map_err(unreadable(&folder))? {
                let path = folder.join(name);
                let Some(kind) = self.kind_of(&path)? else {
                    continue;
                };
                match kind {
                    Kind::Folder => folders.push(path.clone()),
                    Kind::File { bytes, .. } => total_bytes += bytes,
                    Kind::Link(_) => {}
                }
                self.entries.push(Entry { path, kind });
                if self.entries.len() > MOST_ENTRIES || total_bytes > LARGEST_MIB << 20 {
                    return Err(format!(
                        "is over the limit of {} or {LARGEST_MIB} MiB. Use less data, or `reset`",
                        count(MOST_ENTRIES, "file")
                    )
                    .into());
                }
            }
        }
        Ok(())
    }

    /// `None` for a socket, a pipe or a device, none of which holds data to copy.
    fn kind_of(&self, path: &Path) -> Result<Option<Kind>, Mistake> {
        let metadata = self
            .folder
            .join(path)
            .symlink_metadata()
            .map_err(unreadable(path))?;
        Ok(if metadata.is_symlink() {
            Some(Kind::Link(self.link_target(path)?))
        } else if metadata.is_dir() {
            Some(Kind::Folder)
        } else if metadata.is_file() {
            self.check_git_pointer(path)?;
            let modified = metadata.modified().map_err(unreadable(path))?;
            Some(Kind::File {
                bytes: metadata.len(),
                modified,
            })
        } else {
            None
        })
    }

    /// What the copy of a link has to point to.
    fn link_target(&self, link: &Path) -> Result<PathBuf, Mistake> {
        let written = fs::read_link(self.folder.join(link)).map_err(unreadable(link))?;
        let parent = link.parent().unwrap_or(link);
        let target = resolve(&self.folder.join(parent).join(&written));
        let Ok(inside) = target.strip_prefix(&self.folder) else {
            return Err(format!(
                "has a link, {}, to {}. A write to a copy would follow it, so put the file itself there",
                link.display(),
                written.display()
            )
            .into());
        };
        // Git tracks the text of a link, so that is kept where it can be.
        if stays_inside(parent, &written) {
            return Ok(written);
        }
        let to_the_top: PathBuf = parent.components().map(|_| Component::ParentDir).collect();
        Ok(Path::new(".").join(to_the_top).join(inside))
    }

    /// Git keeps paths in plain files, and follows them as it would a link.
    fn check_git_pointer(&self, file: &Path) -> Result<(), Mistake> {
        let parent = file.parent().unwrap_or(file);
        let in_git_folder = self.folder.join(parent).join("HEAD").is_file();
        let prefix = match file.file_name().and_then(|name| name.to_str()) {
            Some(".git") => "gitdir:",
            Some("config" | "config.worktree") if in_git_folder => "worktree =",
            Some("commondir") if in_git_folder => "",
            _ => return Ok(()),
        };
        let text = fs::read(self.folder.join(file)).map_err(unreadable(file))?;
        let text = String::from_utf8_lossy(&text);
        let mut targets = text
            .lines()
            .filter_map(|line| line.trim().strip_prefix(prefix));
        let leaves =
            |target: &&str| !stays_inside(parent, Path::new(target.trim_matches([' ', '"'])));
        match targets.find(leaves) {
            None => Ok(()),
            Some(target) => Err(format!(
                "has a git file, {}, that points to {}. Git would write there from a copy, \
                 so use a clone of the repository",
                file.display(),
                target.trim()
            )
            .into()),
        }
    }

    /// A hash of the names and contents. Times are left out, since a checkout changes them.
    fn hash(&self) -> io::Result<String> {
        let mut parts = Vec::new();
        for Entry { path, kind } in &self.entries {
            let content = match kind {
                Kind::Folder => String::new(),
                Kind::Link(target) => target.to_string_lossy().into_owned(),
                Kind::File { .. } => {
                    let file = File::open(self.folder.join(path))?;
                    blake3::Hasher::new()
                        .update_reader(file)?
                        .finalize()
                        .to_string()
                }
            };
            parts.push((path.to_string_lossy(), content));
        }
        Ok(fingerprint(&parts))
    }
}

fn names_in(folder: &Path) -> io::Result<Vec<std::ffi::OsString>> {
    let entries = folder.read_dir()?.take(MOST_ENTRIES + 1);
    let mut names = entries
        .map(|entry| Ok(entry?.file_name()))
        .collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Mistake {
    move |why| format!("cannot be read at ./{}: {why}", path.display()).into()
}

/// The real path of the part that exists, followed by the rest.
fn resolve(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in std::path::absolute(path)
        .unwrap_or(path.into())
        .components()
    {
        if part == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    resolved
}

/// Whether `target`, followed from `folder` in a copy, stays in that copy. A `..` after a name
/// does not count as staying, since the name may be a link.
fn stays_inside(folder: &Path, target: &Path) -> bool {
    let parts: Vec<_> = target
        .components()
        .filter(|part| *part != Component::CurDir)
        .collect();
    let steps_up = parts
        .iter()
        .take_while(|part| **part == Component::ParentDir)
        .count();
    steps_up <= folder.components().count()
        && parts[steps_up..]
            .iter()
            .all(|part| matches!(part, Component::Normal(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_stays_inside_only_if_it_never_climbs_out() {
        for (folder, target, stays) in [
            ("", "a/b", true),
            ("", "./a", true),
            ("a/b", "../../c", true),
            ("a", "../../data/c", false),
            ("", "link/../c", false),
            ("a", "/etc", false),
        ] {
            assert_eq!(
                stays_inside(Path::new(folder), Path::new(target)),
                stays,
                "{target}"
            );
        }
    }
}

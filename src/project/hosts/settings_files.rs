//! Reading the files that `[program] settings` names, and choosing where each one goes.

use std::path::{Path, PathBuf};

use crate::error::Mistake;
use crate::host::Program;
use crate::host::program::{Document, Format, SettingsFile, Syntax};
use crate::text::read_bytes;

const LARGEST_MIB: u64 = 1;

/// Gives each entry its text and its place, and a folder an entry for each file in it.
/// Returns what is wrong, each with the `from` that it is about.
pub fn load(project: &Path, program: &mut Program) -> Vec<(String, Mistake)> {
    let mut entries = std::mem::take(&mut program.settings);
    let named_format = entries
        .iter()
        .find_map(|entry| Format::of_path(&entry.to).or_else(|| Format::of_path(&entry.from)));
    program.settings_format = program.settings_format.or(named_format);
    // A place goes first to a file that asks for it, and then to one from the user's HOME.
    entries.sort_by_key(|entry| {
        (
            entry.to.is_empty(),
            !is_the_users(&resolve(project, &entry.from)),
        )
    });
    let mut mistakes = Vec::new();
    for entry in entries {
        for file in files_of(project, &entry) {
            match read(project, program, &file) {
                Ok(file) => program.settings.push(file),
                Err(why) => mistakes.push((entry.from.clone(), why)),
            }
        }
    }
    mistakes
}

fn resolve(project: &Path, from: &str) -> PathBuf {
    match from.strip_prefix("~/").zip(dirs::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => project.join(from),
    }
}

/// It lies in one of the dot folders of the user's HOME.
fn is_the_users(path: &Path) -> bool {
    let inside = dirs::home_dir().and_then(|home| Some(path.strip_prefix(home).ok()?.to_owned()));
    inside.is_some_and(|inside| inside.to_string_lossy().starts_with('.'))
}

/// The entry itself, or the settings files directly inside it if it is a folder that has any.
fn files_of(project: &Path, entry: &SettingsFile) -> Vec<SettingsFile> {
    let inside = resolve(project, &entry.from)
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let mut names: Vec<_> = inside
        .map(|file| file.file_name().to_string_lossy().into_owned())
        .filter(|name| !name.starts_with('.') && Syntax::of_path(name).is_some())
        .collect();
    if names.is_empty() {
        return vec![entry.clone()];
    }
    names.sort();
    let within = |folder: &str, name: &str| match folder {
        "" => String::new(),
        folder => format!("{}/{name}", folder.trim_end_matches('/')),
    };
    let file = |name: &String| {
        SettingsFile::new(
            &within(&entry.from, name),
            &within(&entry.to, name),
            String::new(),
        )
    };
    names.iter().map(file).collect()
}

fn read(project: &Path, program: &Program, entry: &SettingsFile) -> Result<SettingsFile, Mistake> {
    let from = &entry.from;
    let path = resolve(project, from);
    // The bytes stay as they are, since a byte-order mark can make a program drop the file.
    let text = String::from_utf8(read_bytes(&path, LARGEST_MIB)?).map_err(|_| {
        format!("{from} is not UTF-8, so the program cannot read it; save it as UTF-8")
    })?;
    let mut file = entry.with_text(text);
    file.to = place(program, entry)?;
    file.root = hook_folder(project, &path);
    if let Some(syntax) = Syntax::of_path(&file.to) {
        Document::parse(syntax, file.text())
            .map_err(|why| format!("{from} {why}; none of its rules hold until that is fixed"))?;
    }
    Ok(file)
}

fn place(program: &Program, entry: &SettingsFile) -> Result<String, Mistake> {
    let from = &entry.from;
    let name = from.rsplit(['/', '\\']).next().unwrap_or_default();
    let places = match program.settings_format {
        _ if !entry.to.is_empty() => vec![entry.to.trim_start_matches("~/").to_owned()],
        Some(format) => format.places(name),
        None => vec![
            from.trim_start_matches("~/")
                .trim_start_matches("./")
                .to_owned(),
        ],
    };
    let way_out = format!("write {{ from = \"{from}\", to = \"…\" }}, with a path under its HOME");
    if places.is_empty() {
        return Err(format!("{from} is no settings file of this program; {way_out}").into());
    }
    let is_free = |place: &String| program.settings.iter().all(|other| other.to != *place);
    let free = places.into_iter().find(is_free);
    free.ok_or_else(|| format!("another file already goes where {from} would; {way_out}").into())
}

/// The folder that holds the file's `.claude/` or the like, or else the project's.
fn hook_folder(project: &Path, path: &Path) -> PathBuf {
    let is_dot_folder = |folder: &&Path| {
        folder
            .file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with('.'))
    };
    let workspace = path.parent().filter(is_dot_folder).and_then(Path::parent);
    let folder = match workspace {
        Some(workspace) if !is_the_users(path) => workspace,
        _ => project,
    };
    std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned())
}

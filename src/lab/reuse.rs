//! Whether a stored trial may stand, beyond its identity: was it played against the same server
//! and model, and graded by the same judge? A trace from before these were recorded may.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::json::fingerprint;
use crate::project::secrets::Secrets;
use crate::project::{Config, ModelSpec, Project, ServerSpec, expand};
use crate::trial::judge;
use crate::trial::trace::{End, Judged, Trace};

/// A larger file is known by its size and its time, to keep the start of a run quick.
const LARGEST_HASHED: u64 = 16 << 20;
/// Other files in a command may be data or logs, which change with every run.
#[rustfmt::skip]
const CODE_EXTENSIONS: [&str; 22] = [
    "py", "pyz", "js", "mjs", "cjs", "ts", "mts", "cts", "rb", "php", "pl", "lua", "sh", "exs",
    "go", "rs", "java", "kt", "cs", "jar", "dll", "wasm",
];

/// A hash of the servers' code and fixtures, as far as hostsim can find them. Empty if it finds none.
pub fn server_code(project: &Project) -> String {
    let servers = project.config.servers.values();
    let files = servers
        .clone()
        .flat_map(|server| code_files(server, &project.dir));
    let fixtures = servers.filter_map(|server| server.fixture_stamp(&project.dir));
    let stamps: Vec<_> = files
        .filter_map(|file| file_stamp(&file))
        .chain(fixtures)
        .collect();
    if stamps.is_empty() {
        String::new()
    } else {
        fingerprint(&stamps)
    }
}

/// The program that `command` starts, the scripts that it names, and the code under `source`.
fn code_files(server: &ServerSpec, dir: &Path) -> Vec<PathBuf> {
    let secrets = Secrets::default();
    let command = server.command.iter().flatten();
    let mut words = command.map(|word| expand("", word, &secrets).unwrap_or_default());
    let find = |program| which::which_in(program, std::env::var_os("PATH"), dir).ok();
    let program = words.next().and_then(find);
    let mut files: Vec<_> = words.map(|word| dir.join(word)).collect();
    if let Some(source) = &server.source {
        let walk = ignore::WalkBuilder::new(dir.join(source))
            .sort_by_file_name(Ord::cmp)
            .build();
        files.extend(walk.flatten().map(ignore::DirEntry::into_path));
    }
    files.retain(|file| {
        let extension = file.extension().and_then(|extension| extension.to_str());
        extension.is_some_and(|extension| CODE_EXTENSIONS.contains(&extension))
    });
    files.extend(program);
    files
}

fn file_stamp(file: &Path) -> Option<String> {
    let metadata = file.metadata().ok().filter(std::fs::Metadata::is_file)?;
    if metadata.len() > LARGEST_HASHED {
        return Some(format!("{} {:?}", metadata.len(), metadata.modified().ok()));
    }
    Some(blake3::hash(&std::fs::read(file).ok()?).to_string())
}

/// A hash of how the servers and the model are reached today. A new key changes nothing.
pub fn connections(config: &Config, model: &ModelSpec) -> String {
    let secrets = Secrets::default();
    let fill = |(name, text): (&str, &str)| (name.to_owned(), expand(name, text, &secrets).ok());
    let servers = config.servers.values().flat_map(|server| {
        let _ = server.note_secrets(&secrets);
        server.texts()
    });
    let headers = model.headers.iter().map(|(name, text)| (&**name, &**text));
    let address = model
        .base_url
        .clone()
        .or(crate::model::address_from_environment(model));
    let texts = servers
        .chain(headers)
        .chain(address.as_deref().map(|url| ("", url)));
    let mut texts = serde_json::json!(texts.map(fill).collect::<Vec<_>>());
    secrets.scrub_json(&mut texts);
    let eras: BTreeMap<_, _> = config
        .servers
        .iter()
        .map(|(name, spec)| (name, spec.era))
        .collect();
    fingerprint(&(texts, eras))
}

/// `blank` is the trace that a new trial would start from.
pub fn can_resume(stored: &Trace, blank: &Trace) -> bool {
    !matches!(stored.end, End::Error(_))
        && stored.endpoint == blank.endpoint
        // An older trace holds only the start of this: no hash of the code, or nothing at all.
        && blank.connections.starts_with(&stored.connections)
}

/// A replay may be made on any machine, so it does not mind where the judge was.
pub fn is_by(judged: &Judged, judge: &ModelSpec, anywhere: bool) -> bool {
    judged.judge.is_empty()
        || judged.judge == judge::identity(judge)
            && (anywhere || judged.endpoint == fingerprint(&judge.base_url))
}

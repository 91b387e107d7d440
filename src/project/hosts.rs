//! `hosts/*.toml` and the presets, with `extends` resolved.

mod settings_files;

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::source::Source;
use super::{FromFile, Problems};
use crate::error::Mistake;
use crate::host::approval::User;
use crate::host::{Behaviour, Host, Profile, inherit, presets, recipes};
use crate::text::{read_text, suggest};

/// The host that changes nothing. It needs no file.
pub const REFERENCE: &str = "reference";

/// One file, before its parents are laid under it.
struct Layer {
    name: String,
    source: Arc<Source>,
    keys: Value,
}

impl Layer {
    fn shipped(prefix: &str, files: &[(&str, &str)]) -> Vec<Self> {
        let layer = |(name, text): &(&str, &str)| {
            let name = format!("{prefix}{name}");
            let keys = toml::from_str(text).unwrap_or_default();
            Self {
                source: Source::new(&name, (*text).to_owned()),
                name,
                keys,
            }
        };
        files.iter().map(layer).collect()
    }

    fn read(dir: &Path, source: Arc<Source>, problems: &mut Problems) -> Self {
        let profile: Profile = source.parse(problems).unwrap_or_default();
        let written: Option<Value> = source.parse(&mut Problems::default());
        let mut keys = match written {
            Some(keys) if !problems.any_in(&source) => keys,
            // Enough to go on checking the names that it uses.
            _ => json!({"extends": profile.extends, "model": profile.model}),
        };
        if let Some(file) = &profile.prompt.system_file {
            let text = match profile.prompt.system {
                Some(_) => Err("`system` and `system_file` are both set; keep one".into()),
                None => read_text(&dir.join(file), 1),
            };
            let check = |text: String| {
                let prompt = crate::host::prompt::Prompt::deserialize(json!({"system": text}));
                prompt
                    .map(|_| text)
                    .map_err(|why| format!("in {file}: {why}").into())
            };
            match text.and_then(check) {
                Ok(text) => keys["prompt"]["system"] = text.into(),
                Err(why) => problems.error(&source, &["prompt", "system_file"], &why.0),
            }
        }
        Self {
            name: source.stem().to_owned(),
            source,
            keys,
        }
    }

    fn resolve(&self, all: &[Self]) -> Result<Host, Mistake> {
        let mut chain = vec![self];
        while let Some(parent) = chain[chain.len() - 1].keys["extends"].as_str() {
            let Some(layer) = all.iter().find(|layer| layer.name == parent) else {
                // The file that names a missing parent reports it, not its children.
                if chain.len() > 1 || parent == REFERENCE {
                    break;
                }
                let others = all
                    .iter()
                    .map(|layer| &layer.name)
                    .filter(|name| **name != self.name);
                return Err(
                    format!("no host is named `{parent}`; {}", suggest(parent, others)).into(),
                );
            };
            if chain.iter().any(|seen| seen.name == layer.name) {
                let names: Vec<_> = chain.iter().map(|layer| layer.name.as_str()).collect();
                let circle = names.join(" extends ");
                return Err(
                    format!("{circle} extends {parent}, which is a circle; break it").into(),
                );
            }
            chain.push(layer);
        }
        let mut keys = json!({});
        for layer in chain.iter().rev() {
            forget_protocol(&mut keys, &layer.keys);
            inherit(&mut keys, &layer.keys);
        }
        let mut profile = Profile::deserialize(&keys).map_err(|error| error.to_string())?;
        if let Some(program) = &mut profile.program {
            program.names_user = keys.get("approval").is_some();
        }
        Ok(Host {
            name: self.name.clone(),
            profile,
        })
    }
}

/// A child with a `command` of its own must never be started by its parent's `protocol_command`.
fn forget_protocol(parent: &mut Value, child: &Value) {
    let Some(program) = parent.get_mut("program").and_then(Value::as_object_mut) else {
        return;
    };
    let child = &child["program"];
    let replaces_command =
        child.get("command").is_some() && child.get("protocol_command").is_none();
    if replaces_command && program.shift_remove("protocol_command").is_some() {
        program.shift_remove("protocol");
    }
}

pub fn presets() -> Vec<Host> {
    resolve_all(&Layer::shipped(presets::PREFIX, presets::ALL))
}

pub fn recipes() -> Vec<Host> {
    resolve_all(&Layer::shipped(recipes::PREFIX, recipes::ALL))
}

fn resolve_all(layers: &[Layer]) -> Vec<Host> {
    layers
        .iter()
        .filter_map(|layer| layer.resolve(layers).ok())
        .collect()
}

fn check_program(host: &Host, source: &Arc<Source>, problems: &mut Problems) {
    let Some(program) = &host.profile.program else {
        return;
    };
    for (key, why) in program.mistakes() {
        problems.error(source, &["program", key], &why);
    }
    let own = json!(host.profile);
    let reference = json!(Behaviour::default());
    for section in changed_keys(&own, &reference).filter(|section| *section != "approval") {
        let why = format!(
            "[{section}] cannot apply to a real program, whose settings are observed; remove it, or [program]"
        );
        problems.error(source, &[section], &why);
    }
    for key in changed_keys(&own["approval"], &reference["approval"]) {
        let why = match key {
            "rules" | "default" => continue,
            "user" | "approve_when" if program.protocol.is_some() => continue,
            "user" if host.profile.approval.user == User::Absent => continue,
            "user" | "approve_when" => {
                "nobody can answer this program; add `protocol` to [program]".into()
            }
            _ => format!("a real program decides `{key}` for itself; remove it"),
        };
        problems.error(source, &["approval", key], &why);
    }
}

fn changed_keys<'a>(own: &'a Value, reference: &'a Value) -> impl Iterator<Item = &'a str> {
    let entries = reference.as_object().into_iter().flatten();
    entries
        .filter(|(key, value)| own[key] != **value)
        .map(|(key, _)| key.as_str())
}

pub(super) fn load(dir: &Path, problems: &mut Problems) -> Vec<FromFile<Host>> {
    let sources = Source::read_folder(dir, "hosts", problems);
    let own = sources.len();
    let mut layers: Vec<_> = sources
        .into_iter()
        .map(|file| Layer::read(dir, file, problems))
        .collect();
    layers.extend(Layer::shipped(presets::PREFIX, presets::ALL));
    layers.extend(Layer::shipped(recipes::PREFIX, recipes::ALL));
    let host = |layer: &Layer| {
        let mut value = layer.resolve(&layers).unwrap_or_else(|why| {
            problems.error(&layer.source, &["extends"], &why.0);
            Host {
                name: layer.name.clone(),
                ..Host::default()
            }
        });
        if let Some(program) = &mut value.profile.program {
            for (from, why) in settings_files::load(dir, program) {
                problems.error(&layer.source, &["program", "settings", &from], &why.0);
            }
        }
        check_program(&value, &layer.source, problems);
        FromFile {
            value,
            source: layer.source.clone(),
        }
    };
    layers[..own].iter().map(host).collect()
}

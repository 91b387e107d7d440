//! `hosts/*.toml` and the presets, with `extends` resolved.

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::source::Source;
use super::{FromFile, Problems};
use crate::error::Mistake;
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
            Self { source: Source::new(&name, (*text).to_owned()), name, keys }
        };
        files.iter().map(layer).collect()
    }

    fn read(dir: &Path, source: Arc<Source>, problems: &mut Problems) -> Self {
        let profile: Profile = source.parse(problems).unwrap_or_default();
        let written: Option<Value> = source.parse(&mut Problems::default());
        let mut keys = match written.filter(|_| !problems.any_in(&source)) {
            Some(keys) => keys,
            // Enough to go on checking the names that it uses.
            None => json!({"extends": profile.extends, "model": profile.model}),
        };
        if let Some(file) = &profile.prompt.system_file {
            let text = match profile.prompt.system {
                Some(_) => Err("`system` and `system_file` are both set; keep one".into()),
                None => read_text(&dir.join(file), 1),
            };
            let check = |text: String| {
                let prompt = crate::host::prompt::Prompt::deserialize(json!({"system": text}));
                prompt.map(|_| text).map_err(|why| format!("in {file}: {why}").into())
            };
            match text.and_then(check) {
                Ok(text) => keys["prompt"]["system"] = text.into(),
                Err(why) => problems.error(&source, &["prompt", "system_file"], &why.0),
            }
        }
        Self { name: source.stem().to_owned(), source, keys }
    }

    fn resolve(&self, all: &[Self]) -> Result<Host, Mistake> {
        let mut chain = vec![self];
        while let Some(parent) = chain[chain.len() - 1].keys["extends"].as_str() {
            let Some(layer) = all.iter().find(|layer| layer.name == parent) else {
                // The file that names a missing parent reports it, not its children.
                if chain.len() > 1 || parent == REFERENCE {
                    break;
                }
                let others = all.iter().map(|layer| &layer.name).filter(|name| **name != self.name);
                return Err(
                    format!("no host is named `{parent}`; {}", suggest(parent, others)).into()
                );
            };
            if chain.iter().any(|seen| seen.name == layer.name) {
                let names: Vec<_> = chain.iter().map(|layer| layer.name.as_str()).collect();
                let circle = names.join(" extends ");
                return Err(
                    format!("{circle} extends {parent}, which is a circle; break it").into()
                );
            }
            chain.push(layer);
        }
        let mut keys = json!({});
        chain.iter().rev().for_each(|layer| inherit(&mut keys, &layer.keys));
        let profile = Profile::deserialize(keys).map_err(|error| error.to_string())?;
        Ok(Host { name: self.name.clone(), profile })
    }
}

pub fn presets() -> Vec<Host> {
    resolve_all(&Layer::shipped(presets::PREFIX, presets::ALL))
}

pub fn recipes() -> Vec<Host> {
    resolve_all(&Layer::shipped(recipes::PREFIX, recipes::ALL))
}

fn resolve_all(layers: &[Layer]) -> Vec<Host> {
    layers.iter().filter_map(|layer| layer.resolve(layers).ok()).collect()
}

fn check_program(host: &Host, source: &Arc<Source>, problems: &mut Problems) {
    let Some(program) = &host.profile.program else { return };
    for (key, why) in program.mistakes() {
        problems.error(source, &["program", key], &why);
    }
    let (own, reference) = (json!(host.profile), json!(Behaviour::default()));
    for (section, _) in
        reference.as_object().into_iter().flatten().filter(|(key, value)| own[key] != **value)
    {
        let why = format!(
            "[{section}] cannot apply to a real program, whose settings are observed; remove it, or [program]"
        );
        problems.error(source, &[section], &why);
    }
}

pub(super) fn load(dir: &Path, problems: &mut Problems) -> Vec<FromFile<Host>> {
    let sources = Source::read_folder(dir, "hosts", problems);
    let own = sources.len();
    let mut layers: Vec<_> =
        sources.into_iter().map(|file| Layer::read(dir, file, problems)).collect();
    layers.extend(Layer::shipped(presets::PREFIX, presets::ALL));
    layers.extend(Layer::shipped(recipes::PREFIX, recipes::ALL));
    let host = |layer: &Layer| {
        let value = layer.resolve(&layers).unwrap_or_else(|why| {
            problems.error(&layer.source, &["extends"], &why.0);
            Host { name: layer.name.clone(), ..Host::default() }
        });
        check_program(&value, &layer.source, problems);
        FromFile { value, source: layer.source.clone() }
    };
    layers[..own].iter().map(host).collect()
}

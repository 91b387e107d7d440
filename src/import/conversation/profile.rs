//! The setup that a logged conversation ran under, as a host's file.

use regex::regex;

use super::replay::Replay;
use super::{Conversation, Offered};
use crate::checked::template::escape;
use crate::error::Mistake;
use crate::import::files;
use crate::import::found::Found;
use crate::import::toml_text::{comment, inline, string, strings};
use crate::import::tools::published;
use crate::import::words::free_name;
use crate::json::{fingerprint, word};
use crate::project::{Api, Config, Project, REFERENCE};
use crate::text::{some_of, unique};

/// Every case runs on every host, so a log with a prompt for each customer would swamp a project.
const MOST_HOSTS: usize = 50;

/// The host that was written for this profile, even if edited or renamed since; or a new one.
pub fn host_for(
    profile: &str,
    project: &Project,
    stem: &str,
    found: &mut Found,
) -> Result<String, Mistake> {
    let mark = format!("setup {}", &fingerprint(profile)[..12]);
    let written = project
        .hosts
        .iter()
        .map(|host| (&host.name, &host.source.text));
    if let Some((name, _)) = written
        .chain(&found.hosts)
        .find(|(_, text)| text.contains(&mark))
    {
        return Ok(name.clone());
    }
    if found.hosts.len() == MOST_HOSTS {
        return Err(Mistake(format!(
            "its conversations ran under more than the limit of {MOST_HOSTS} different \
             prompts, models or tool lists; keep only those that went wrong"
        )));
    }
    let is_on_disk = |name: &str| files::exists(&project.dir, &format!("hosts/{name}.toml"));
    let name = free_name(stem, |n| {
        n != REFERENCE && !found.hosts.contains_key(n) && !is_on_disk(n)
    });
    let text = format!("# The host of an imported conversation ({mark}).\n{profile}");
    found.hosts.insert(name.clone(), text);
    Ok(name)
}

/// The project's name for a logged model. If it has none, the vendor's, along with the API.
pub fn model_for(logged: &str, spoken: Option<Api>, config: &Config) -> (String, Option<Api>) {
    let mut entries = config.models.iter();
    if let Some((key, _)) = entries.find(|(key, spec)| spec.name.as_ref().unwrap_or(key) == logged)
    {
        return (key.clone(), None);
    }
    // From gpt-5.6 on, Chat Completions takes tools only with reasoning switched off.
    let needs_responses = regex!(r"^gpt-(?:5\.(?:[6-9]|\d\d)|[6-9]\b)").is_match(logged);
    let api = spoken.unwrap_or(match logged {
        _ if logged.starts_with("claude") => Api::Anthropic,
        _ if logged.starts_with("gemini") => Api::Gemini,
        _ if needs_responses => Api::OpenaiResponses,
        _ => Api::OpenaiChat,
    });
    (format!("{}:{logged}", word(&api)), Some(api))
}

impl Replay<'_> {
    pub fn profile(&mut self, config: &Config) -> String {
        let mut text = comment(
            "A log does not show approval rules, or limits on results and steps: add yours.",
        );
        text += &self.model(config);
        text += &self.prompt();
        let Conversation {
            tools,
            has_unlisted_tools,
            ..
        } = self.conversation;
        if tools.is_none() || *has_unlisted_tools {
            self.warnings.push(
                "the log does not list the tools that were offered, so the host shows them all"
                    .into(),
            );
        }
        text + &tools
            .as_ref()
            .map(|offered| self.tools(offered))
            .unwrap_or_default()
    }

    fn model(&mut self, config: &Config) -> String {
        let Some(logged) = self
            .conversation
            .model
            .as_ref()
            .filter(|name| !name.is_empty())
        else {
            self.warnings
                .push("the log names no model, so the host uses the default one".into());
            return String::new();
        };
        let (name, vendor) = model_for(logged, self.conversation.api, config);
        if let Some(api) = vendor {
            self.warnings.push(format!(
                "[models] has no `{logged}`, so the host's model is `{name}`, at the vendor's own \
                 address and with its key. To use another, change `model` in the host's file"
            ));
            let key = if api == Api::OpenaiResponses {
                "reasoning.effort"
            } else {
                "reasoning_effort"
            };
            if let Some(effort) = &self.conversation.effort
                && matches!(api, Api::OpenaiChat | Api::OpenaiResponses)
            {
                let entry = string(&name);
                let api = string(&word(&api));
                let logged = string(logged);
                let effort = string(effort);
                self.warnings.push(format!(
                    "the log sets a reasoning effort. To keep it, add this to hostsim.toml:\n\
                     [models.{entry}]\napi = {api}\nname = {logged}\nbody.{key} = {effort}"
                ));
            }
        }
        format!("model = {}\n", string(&name))
    }

    fn prompt(&mut self) -> String {
        let Some(mut system) = self.conversation.system.clone() else {
            self.warnings
                .push("the log holds no system prompt, so the host has none".into());
            return String::new();
        };
        // The servers' instructions are theirs to change, so they are not copied into the host.
        let servers = self.catalog.iter().flat_map(|catalog| &catalog.servers);
        let instructions: Vec<_> = servers
            .filter_map(|server| server.instructions.as_deref())
            .collect();
        let dropped = instructions
            .iter()
            .any(|text| !system.contains(text.trim()));
        if !dropped {
            for text in &instructions {
                system = system.replace(text.trim(), "");
            }
        }
        let mut keys = String::new();
        if !system.trim().is_empty() {
            keys += &format!("system = {}\n", string(&escape(&self.clean(system.trim()))));
        }
        if dropped {
            keys += "server_instructions = false # the logged prompt does not hold them\n";
        }
        if keys.is_empty() {
            keys
        } else {
            format!("\n[prompt]\n{keys}")
        }
    }

    fn tools(&mut self, offered: &[Offered]) -> String {
        let ids = unique(offered.iter().filter_map(|tool| self.id(&tool.name)));
        let mut text = String::new();
        if !self.conversation.has_unlisted_tools {
            let included = strings(ids.iter().map(|id| globset::escape(id)));
            text += &format!("\n[tools]\ninclude = {included}\n");
        }
        let own: Vec<_> = offered
            .iter()
            .filter(|tool| self.id(&tool.name).is_none())
            .collect();
        if !own.is_empty() {
            let names: Vec<_> = own.iter().map(|tool| format!("`{}`", tool.name)).collect();
            self.warnings.push(format!(
                "no server of this project has {}; the host offers each as a tool of its own, \
                 with a fixed result",
                some_of(&names, 4)
            ));
        }
        for tool in own {
            text += &format!("\n[[tools.builtin]]\nname = {}\n", string(&tool.name));
            text += &format!("description = {}\n", string(&self.clean(&tool.description)));
            if tool.parameters.is_object() {
                let parameters = self
                    .redactor
                    .clean_value("", &tool.parameters, &mut self.people);
                text += &format!("parameters = {}\n", inline(&parameters, str::to_owned));
            }
            text += "result = \"Done.\"\n";
        }
        if let Some(name) = self.name_template(offered) {
            text += &format!("\n[listing]\nname = {}\n", string(&name));
        }
        text
    }

    /// How the host renamed tools, if it renamed them all alike.
    fn name_template(&self, offered: &[Offered]) -> Option<String> {
        let catalog = self.catalog?;
        let prefixes = unique(offered.iter().filter_map(|shown| {
            let tool = published(catalog, &shown.name)?;
            let prefix = shown.name.strip_suffix(&tool.name)?;
            let around: Vec<_> = prefix.splitn(2, &tool.server).map(escape).collect();
            Some(around.join("{{ server }}"))
        }));
        match prefixes.as_slice() {
            [prefix] if !prefix.is_empty() => Some(format!("{prefix}{{{{ tool }}}}")),
            _ => None,
        }
    }
}

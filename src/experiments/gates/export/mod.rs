//! From a profile to a real program's own settings files. What the program cannot express is made
//! stricter, and said. No I/O.

mod draft;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

pub use draft::{Draft, append, file_text};

use super::policy::{Policy, Treatment};
use super::spelling::tool_name;
use crate::checked::Glob;
use crate::error::Mistake;
use crate::host::approval::{Action, Approval, Rule};
use crate::host::program::Format;
use crate::host::{Host, Profile, Setting};
use crate::json::word;
use crate::mcp::{Catalog, Tool};
use crate::project::ServerSpec;
use crate::project::secrets::{SCRUBBED, looks_secret, sure_vendor_keys};
use crate::text::{list, some_of};

pub struct Export {
    pub draft: Draft,
    /// What the files are to do with each of today's tools.
    pub meant: Approval,
    /// Where the files say something else than the profile.
    pub notes: Vec<String>,
}

pub fn export<'a>(
    host: &Host,
    format: Format,
    catalog: &Arc<Catalog>,
    servers: impl IntoIterator<Item = (&'a String, &'a ServerSpec)>,
    today: &str,
) -> Result<Export, Mistake> {
    let settings = host.settings(catalog, today)?;
    let mut export = Export {
        draft: Draft::new(format),
        meant: Approval::default(),
        notes: Vec::new(),
    };
    export.add_gates(host, format, catalog, today);
    let profile = &host.profile;
    if let Some(chars) = profile.results.max_chars {
        export.draft.limit_results(chars);
    }
    for paragraph in settings.iter().filter(|setting| setting.is_paragraph()) {
        export.draft.add_paragraph(&paragraph.item);
    }
    let servers: BTreeMap<_, _> = servers.into_iter().collect();
    for (name, spec) in servers {
        if let Some(timeout) = profile.pacing.timeout() {
            export.draft.limit_time(name, timeout.as_secs_f64());
        }
        // The programs refuse a server's entry that does not say how to reach it.
        if export.draft.has_entry_for(name) {
            export.add_transport(format, name, spec);
        }
    }
    let left_out = settings.iter().filter(|setting| !is_written(setting));
    let left_out: Vec<_> = left_out.map(|setting| setting.text()).collect();
    if !left_out.is_empty() {
        export.notes.push(format!(
            "left out, since {} has no such setting: {}",
            format.title(),
            some_of(&left_out, 6)
        ));
    }
    if format == Format::GeminiCli {
        let notes = [
            "Gemini CLI reads policies only from ~/.gemini/policies/, so each user has to copy \
             hostsim.toml there",
            "Gemini CLI never asks about a server that has `trust`, so remove that key from any \
             settings that have it",
        ];
        export.notes.extend(notes.map(String::from));
    }
    Ok(export)
}

/// Whether the files say what this setting does.
fn is_written(setting: &Setting) -> bool {
    match setting.key.as_str() {
        "hidden" | "paragraph" | "include" | "exclude" | "max" | "rules" | "default"
        | "max_chars" | "tool_timeout_s" => true,
        // Asking the user is what a program does by itself.
        "elicitation" => setting.value == "ask",
        _ => false,
    }
}

/// The strictest thing that the policy may do with a call to the tool.
pub fn strictest(treatment: &Treatment) -> Action {
    let actions = treatment.decisions.iter().map(|decision| decision.action);
    if treatment.shown {
        actions.max().unwrap_or_default()
    } else {
        Action::Hide
    }
}

/// The same for a tool that a server adds later, under whatever name.
fn strictest_for_new_tools(profile: &Profile) -> Action {
    let is_pattern = |glob: &Glob| glob.as_str().contains(['*', '?', '[', '{']);
    let tools = &profile.tools;
    if tools.include.is_some() || tools.max.is_some() || tools.exclude.iter().any(is_pattern) {
        return Action::Hide;
    }
    let open_rules = profile
        .approval
        .rules
        .iter()
        .filter(|rule| is_pattern(&rule.tool));
    open_rules
        .map(|rule| rule.action)
        .fold(profile.approval.default, Action::max)
}

impl Export {
    fn add_gates(&mut self, host: &Host, format: Format, catalog: &Arc<Catalog>, today: &str) {
        let policy = Policy::of(host, catalog, today);
        let own: Vec<(&Tool, Action)> = catalog
            .tools
            .iter()
            .map(Arc::as_ref)
            .zip(policy.tools.iter().map(strictest))
            .collect();
        let actions: Vec<_> = own
            .iter()
            .map(|&(tool, action)| (tool, self.shared_action(format, tool, action, &own)))
            .collect();
        for treatment in policy.tools.iter().filter(|treatment| treatment.shown) {
            let action = strictest(treatment);
            if treatment
                .decisions
                .iter()
                .any(|decision| decision.action != action)
            {
                self.notes.push(format!(
                    "the policy for {} depends on its arguments, so the files use its strictest action, \
                     `{}`, for every call",
                    treatment.tool,
                    word(&action)
                ));
            }
        }
        if format == Format::Codex {
            // Other values of these two would answer every question in the user's place.
            self.draft
                .set(json!({"approval_policy": "on-request", "approvals_reviewer": "user"}));
        }
        let wanted = strictest_for_new_tools(&host.profile);
        let mut for_new_tools = wanted;
        for server in &catalog.servers {
            let usable = actions
                .iter()
                .filter(|(tool, action)| tool.server == server.name && !action.stops());
            let usable: Vec<_> = usable.map(|(tool, _)| *tool).collect();
            for_new_tools = self.draft.default_rule(&server.name, wanted, &usable);
        }
        if wanted != host.profile.approval.default || for_new_tools != wanted.min(Action::Deny) {
            self.notes.push(format!(
                "a tool that a server adds later gets `{}`; run this command again when that happens",
                word(&for_new_tools)
            ));
        }
        for (tool, action) in actions {
            self.draft.rule(tool, action);
            let tool = Glob::literal(&format!("{}/{}", tool.server, tool.name));
            self.meant.rules.push(Rule {
                tool,
                when: None,
                action,
            });
        }
    }

    /// Tools that the program calls by one name can only have one rule: the strictest.
    fn shared_action(
        &mut self,
        format: Format,
        tool: &Tool,
        action: Action,
        all: &[(&Tool, Action)],
    ) -> Action {
        let name = tool_name(format, tool);
        let is_namesake = |other: &Tool| {
            tool_name(format, other) == name
                && (format != Format::Codex || other.server == tool.server)
        };
        let namesakes: Vec<_> = all.iter().filter(|(other, _)| is_namesake(other)).collect();
        let shared = namesakes
            .iter()
            .map(|(_, action)| *action)
            .fold(action, Action::max);
        if shared != action {
            let ids = list(namesakes.iter().map(|(other, _)| &other.id), "and");
            self.notes.push(format!(
                "{} gives {ids} the same name, so {} gets `{}` too",
                format.title(),
                tool.id,
                word(&shared)
            ));
        }
        shared
    }

    /// Variables and headers stay out, and so does any word that may be a key.
    fn add_transport(&mut self, format: Format, name: &str, spec: &ServerSpec) {
        let builtin = || vec!["hostsim".to_owned(), "demo-server".to_owned()];
        let words = without_keys(&spec.command.clone().unwrap_or_else(builtin));
        let url = spec
            .url
            .as_ref()
            .map(|url| without_keys(std::slice::from_ref(url)).remove(0));
        let (program, args) = words.split_first().unzip();
        let keys: Value = match (format, &url) {
            (Format::Opencode, Some(url)) => json!({"type": "remote", "url": url}),
            (Format::Opencode, None) => json!({"type": "local", "command": words}),
            (Format::GeminiCli, Some(url)) => json!({"httpUrl": url}),
            (_, Some(url)) => json!({"url": url}),
            (_, None) => json!({"command": program, "args": args}),
        };
        let written = keys.to_string();
        self.draft.set_for_server(name, keys);
        let has_variables =
            !spec.env.is_empty() || !spec.headers.is_empty() || written.contains("${");
        if has_variables || written.contains(SCRUBBED) {
            self.notes.push(format!(
"the variables, headers and keys of the server {name} are left out; add those yourself"
));
        }
    }
}

fn without_keys(words: &[String]) -> Vec<String> {
    let mut clean = Vec::new();
    let mut follows_secret_flag = false;
    for word in words {
        let is_flag = word.starts_with('-');
        let has_password = word.contains("://") && word.contains('@');
        let assigns_secret = word
            .rsplit_once('=')
            .is_some_and(|(name, _)| looks_secret(name));
        let is_secret = (follows_secret_flag && !is_flag)
            || has_password
            || assigns_secret
            || sure_vendor_keys(word).count() > 0;
        clean.push(if is_secret {
            SCRUBBED.to_owned()
        } else {
            word.clone()
        });
        follows_secret_flag = is_flag && !word.contains('=') && looks_secret(word);
    }
    clean
}

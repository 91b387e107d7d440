//! One server in another program's MCP config.

use std::collections::BTreeMap;
use std::path::Path;

use regex::{Captures, regex};
use serde_json::Value;

use super::document::{entries, field, plain_key};
use super::variables::variable_name;
use crate::checked::Seconds;
use crate::error::Mistake;
use crate::import::toml_text::strings;
use crate::project::{OAuthSpec, ServerSpec};
use crate::text::{list, read_text};

/// The keys of an `oauth` table that are copied, or that say nothing.
const OAUTH_KEYS: [&str; 6] = [
    "clientid",
    "clientsecret",
    "callbackport",
    "scopes",
    "scope",
    "enabled",
];

pub struct Entry<'a> {
    pub keys: &'a Value,
    /// Where its relative paths start.
    pub folder: &'a Path,
}

impl Entry<'_> {
    pub fn is_off(&self) -> bool {
        field(self.keys, &["disabled"]) == true || field(self.keys, &["enabled"]) == false
    }

    pub fn spec(&self, project: &Path) -> Result<ServerSpec, Mistake> {
        let mut spec = self.timeouts();
        let reference = |name: &str| format!("${{{name}}}");
        let mut words = self.list("command")?;
        if let Some(url) = self.get(&["url", "serverurl", "httpurl"]) {
            if field(self.keys, &["type", "transport"]) == "sse" {
                return Err(
                    "it uses the old SSE transport; give its streamable HTTP address \
                            with `hostsim init --url`"
                        .into(),
                );
            }
            spec.url = Some(url);
            spec.headers = self.table(&["headers", "httpheaders"])?;
            let from_variables = self.table(&["envhttpheaders"])?.into_iter();
            spec.headers
                .extend(from_variables.map(|(header, name)| (header, reference(&name))));
            if let Some(name) = self.get(&["bearertokenenvvar"]) {
                spec.headers.insert(
                    "Authorization".into(),
                    format!("Bearer {}", reference(&name)),
                );
            }
            if !spec.has_authorization_header() {
                spec.oauth = self.oauth();
            }
            return Ok(spec);
        }
        let args = self.list("args")?;
        // Cursor takes a whole command line where the others take a program.
        if let [line] = words.as_slice()
            && args.is_empty()
            && !self.folder.join(line).exists()
            && !line.contains(['"', '\'', '\\'])
        {
            words = line.split_whitespace().map(str::to_owned).collect();
        }
        if words.is_empty() {
            return Err("it has neither a `command` nor a `url`; add one".into());
        }
        words.extend(args);
        match self.get(&["cwd"]).map(|cwd| self.folder.join(cwd)) {
            Some(cwd) if cfg!(unix) => {
                let enter = [
                    "sh",
                    "-c",
                    r#"cd "$0" && exec "$@""#,
                    &cwd.to_string_lossy(),
                ];
                words.splice(0..0, enter.map(str::to_owned));
            }
            cwd => super::anchor(&mut words, cwd.as_deref().unwrap_or(self.folder), project),
        }
        spec.command = Some(words);
        if let Some(file) = self.get(&["envfile"]) {
            spec.env = super::env_file::parse(&read_text(&self.folder.join(file), 1)?);
        }
        spec.env.extend(self.table(&["env", "environment"])?);
        // Codex takes a variable's name, or a table that holds it.
        let passed = field(self.keys, &["envvars"]);
        let passed = passed
            .as_array()
            .map_or(std::slice::from_ref(passed), Vec::as_slice);
        let passed = passed
            .iter()
            .filter_map(|item| self.text(item.get("name").unwrap_or(item)));
        spec.env
            .extend(passed.map(|name| (name.clone(), format!("${{{name}:-}}"))));
        Ok(spec)
    }

    /// The client and the scopes that the config names, if it names any.
    fn oauth(&self) -> Option<OAuthSpec> {
        let table = field(self.keys, &["oauth"]);
        if *table == false || table["enabled"] == false {
            return None;
        }
        let get = |key| self.text(field(table, &[key]));
        let client_id = get("clientid");
        let client_secret = client_id.as_ref().and(get("clientsecret"));
        let redirect_port = get("callbackport").and_then(|port| port.parse().ok());
        // They are a list or one string, and Codex has them beside the table.
        let scopes = [
            field(table, &["scopes", "scope"]),
            field(self.keys, &["scopes"]),
        ];
        let scopes = scopes
            .into_iter()
            .flat_map(crate::json::strings)
            .flat_map(str::split_whitespace);
        let scopes: Vec<_> = scopes.map(str::to_owned).collect();
        if client_id.is_none() && redirect_port.is_none() && scopes.is_empty() {
            return None;
        }
        Some(OAuthSpec {
            client_id,
            client_secret,
            scopes,
            redirect_port,
            ..OAuthSpec::default()
        })
    }

    /// Warnings about the ways of signing in that were not copied. Their values may be secret.
    pub fn unread_sign_in(&self, server: &str) -> Vec<String> {
        let mut warnings = Vec::new();
        let keys = entries(field(self.keys, &["oauth"])).map(|(key, _)| key);
        let unread = keys.filter(|key| !OAUTH_KEYS.contains(&&*plain_key(key)));
        let unread: Vec<_> = unread.map(|key| format!("`oauth.{key}`")).collect();
        if !unread.is_empty() {
            warnings.push(format!(
                "hostsim has no setting like {} of the server {server}, so that was left out",
                list(unread, "and")
            ));
        }
        if !field(self.keys, &["headershelper"]).is_null() {
            warnings.push(format!(
                "the server {server} gets its headers from a `headersHelper`, which hostsim does \
                 not run. Add them under [servers.{server}], like this:\n\
                 headers.Authorization = \"Bearer ${{TOKEN}}\""
            ));
        }
        warnings
    }

    fn timeouts(&self) -> ServerSpec {
        let limit = |value: &Value, per_second: f64| {
            Seconds::try_from(self.text(value)?.parse::<f64>().ok()? / per_second).ok()
        };
        let at = |key| field(self.keys, &[key]);
        // Only opencode's types say that `timeout` is in milliseconds: others count seconds.
        let is_opencode = at("type") == "local" || at("type") == "remote";
        let timeout = if is_opencode {
            at("timeout")
        } else {
            &Value::Null
        };
        let opencode = |phase| limit(timeout.get(phase).unwrap_or(timeout), 1000.0);
        let start = limit(at("startuptimeoutsec"), 1.0).or(limit(at("startuptimeoutms"), 1000.0));
        ServerSpec {
            start_timeout_s: start.or(opencode("startup")),
            timeout_s: limit(at("tooltimeoutsec"), 1.0).or(opencode("request")),
            ..ServerSpec::default()
        }
    }

    /// Which tools a model is shown is a host's choice, so it has no place among the servers.
    pub fn hidden_tools(&self, server: &str) -> Option<String> {
        let line = |(theirs, ours)| {
            let names = self.list(theirs).ok().filter(|names| !names.is_empty())?;
            Some(format!(
                "\n{ours} = {}",
                strings(names.iter().map(|name| globset::escape(name)))
            ))
        };
        let keys = [("enabledtools", "include"), ("disabledtools", "exclude")];
        let lines: String = keys.into_iter().filter_map(line).collect();
        (!lines.is_empty()).then(|| {
            format!(
                "the config hides some tools of {server}, and the project's hosts show them all. \
                 To do the same, add this to hosts/my-agent.toml:\n[tools]{lines}"
            )
        })
    }

    fn get(&self, keys: &[&str]) -> Option<String> {
        self.text(field(self.keys, keys))
    }

    /// A plain value, with the editors' own variables put into the project's form.
    fn text(&self, value: &Value) -> Option<String> {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => return None,
        };
        let translate = |found: &Captures| match (found[1].split_once(':'), &found[1]) {
            (Some(("env", name)), _) => format!("${{{name}}}"),
            (Some(("input", id)), _) => format!("${{{}}}", variable_name(id)),
            // Such a file holds a secret, which must not be copied.
            (Some(("file", path)), _) => {
                format!(
                    "${{{}}}",
                    variable_name(path.rsplit(['/', '\\']).next().unwrap_or(path))
                )
            }
            (_, "workspaceFolder" | "workspaceRoot" | "CLAUDE_PLUGIN_ROOT") => {
                self.folder.to_string_lossy().into_owned()
            }
            (_, "workspaceFolderBasename") => self
                .folder
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            (_, "userHome") => if cfg!(windows) {
                "${USERPROFILE}"
            } else {
                "${HOME}"
            }
            .into(),
            (_, "pathSeparator" | "/") => std::path::MAIN_SEPARATOR.into(),
            _ => found[0].to_owned(),
        };
        // opencode writes its two kinds with no dollar sign.
        let text = regex!(r"\$?(\{(?:env|file):)").replace_all(&text, "$$$1");
        Some(
            regex!(r"\$\{([^}]*)\}")
                .replace_all(&text, translate)
                .into_owned(),
        )
    }

    fn list(&self, key: &str) -> Result<Vec<String>, Mistake> {
        let texts = match field(self.keys, &[key]) {
            Value::Null => Some(Vec::new()),
            Value::Array(items) => items.iter().map(|item| self.text(item)).collect(),
            one => self.text(one).map(|text| vec![text]),
        };
        texts.ok_or_else(|| format!("its `{key}` is not a list of strings; mend it").into())
    }

    fn table(&self, keys: &[&str]) -> Result<BTreeMap<String, String>, Mistake> {
        let table = field(self.keys, keys);
        let given = entries(table).filter(|(_, value)| !value.is_null());
        let texts: Option<_> = given
            .map(|(key, value)| Some((key.clone(), self.text(value)?)))
            .collect();
        match texts {
            Some(texts) if table.is_null() || table.is_object() => Ok(texts),
            _ => Err(format!("its `{}` is not a table of strings; mend it", keys[0]).into()),
        }
    }
}

//! Takes secrets out of a server's settings, and leaves `${VARIABLES}` in their place.

use indexmap::IndexMap;
use regex::{Captures, regex};

use crate::import::words::{any_in, label_words};
use crate::project::secrets::{SHORT_MARKS, Secrets, looks_secret, vendor_keys};
use crate::project::{Api, ServerSpec, variables_in};

/// The secrets that were taken out, by the variable that now stands for each.
#[derive(Default)]
pub struct ExtractedSecrets(IndexMap<String, String>);

pub fn variable_name(text: &str) -> String {
    let mut name = label_words(text).join("_").to_uppercase();
    name.retain(|c| c.is_ascii_alphanumeric() || c == '_');
    if name.starts_with(char::is_alphabetic) {
        name
    } else {
        format!("MCP_{name}")
    }
}

/// Whether a value is a key by its looks, whatever it is called.
pub fn looks_like_token(text: &str) -> bool {
    let is_random = |run: &str| {
        let digits = run.chars().filter(char::is_ascii_digit).count();
        run.len() >= 20 && digits >= 2 && digits < run.len()
    };
    vendor_keys(text).any(|key| key.start == 0)
        || regex!(r"^[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$").is_match(text)
        || text
            .split(|c: char| !c.is_ascii_alphanumeric())
            .any(is_random)
}

fn names_secret(name: &str) -> bool {
    let words = label_words(name);
    let is_about = |word: &[String]| any_in(word, "file path dir mode type method enabled url");
    let is_mark = |word: &String| word == "session" || SHORT_MARKS.contains(&word.as_str());
    (looks_secret(name) || words.iter().any(is_mark))
        && !words.rchunks(1).next().is_some_and(is_about)
        && words.first().is_none_or(|word| word != "no")
}

/// A key in base64 may start with a slash too, but it names no folder.
fn is_path(text: &str) -> bool {
    let path = std::path::Path::new(text);
    let is_in_folder = path
        .parent()
        .is_some_and(|up| up.file_name().is_some() && up.is_dir());
    text.starts_with(['/', '.']) && (path.exists() || is_in_folder)
}

impl ExtractedSecrets {
    /// The settings to write down.
    pub fn extract(&mut self, server: &str, spec: &ServerSpec) -> ServerSpec {
        let mut spec = spec.clone();
        for (name, value) in &mut spec.env {
            // No server is given a model's key, so one that has its own needs another name for it.
            let own = (!Api::USUAL_KEYS.iter().any(|(_, key)| key == name)).then(|| name.clone());
            let variable = own.unwrap_or_else(|| format!("{server} {name}"));
            *value = self.in_named_value(server, name, &variable, value);
        }
        for (name, value) in &mut spec.headers {
            *value = self.in_header(server, name, value);
        }
        if let Some(secret) = spec
            .oauth
            .as_mut()
            .and_then(|oauth| oauth.client_secret.as_mut())
        {
            *secret =
                self.in_named_value(server, "secret", &format!("{server} client secret"), secret);
        }
        spec.url = spec.url.map(|url| self.in_text(server, &url));
        let mut flag = String::new();
        for word in spec.command.iter_mut().flatten() {
            let previous = std::mem::replace(&mut flag, word.clone());
            let is_value =
                previous.starts_with('-') && !previous.contains('=') && !word.starts_with('-');
            *word = match word.split_once(':') {
                Some((name, value)) if ["--header", "-H"].contains(&previous.as_str()) => {
                    let space = if value.starts_with(' ') { " " } else { "" };
                    format!(
                        "{name}:{space}{}",
                        self.in_header(server, name, value.trim())
                    )
                }
                _ if is_value => {
                    self.in_named_value(server, &previous, &format!("{server} {previous}"), word)
                }
                _ => self.in_text(server, word),
            };
        }
        // A secret that was recognised in one place is one in every other.
        each_text(&mut spec, |text| {
            for (name, secret) in self.0.iter().filter(|(_, secret)| secret.len() >= 8) {
                *text = text.replace(secret, &format!("${{{name}}}"));
            }
        });
        spec
    }

    /// The settings to connect with. Their secrets are noted, to be kept out of all output.
    pub fn restore(&self, spec: &ServerSpec, secrets: &Secrets) -> ServerSpec {
        let mut spec = spec.clone();
        for (name, secret) in &self.0 {
            secrets.add(secret);
            each_text(&mut spec, |text| {
                *text = text.replace(&format!("${{{name}}}"), secret);
            });
        }
        spec
    }

    pub fn has(&self, variable: &str) -> bool {
        self.0.contains_key(variable)
    }

    fn in_header(&mut self, server: &str, name: &str, value: &str) -> String {
        let token = format!("{server} token");
        let is_authorization = name.to_lowercase().ends_with("authorization");
        match value.split_once(' ') {
            Some((scheme, rest)) if is_authorization && scheme.len() <= 8 => {
                format!(
                    "{scheme} {}",
                    self.in_named_value(server, name, &token, rest)
                )
            }
            _ => {
                let bare = name.trim_start_matches("X-").trim_start_matches("x-");
                self.in_named_value(server, name, &format!("{server} {bare}"), value)
            }
        }
    }

    /// The value of something called `name`.
    fn in_named_value(&mut self, server: &str, name: &str, variable: &str, value: &str) -> String {
        let is_switch = ["", "true", "false", "0", "1", "none"].contains(&&*value.to_lowercase());
        if is_switch || is_path(value) {
            return value.to_owned();
        }
        let is_secret =
            |text| names_secret(name) || looks_like_token(text) && !text.contains("://");
        if !value.contains("${") && is_secret(value) {
            return self.reference(variable, value);
        }
        // The default in `${NAME:-default}` may be the secret itself.
        let value = regex!(r"\$\{(\w+):-([^}]+)\}").replace_all(value, |found: &Captures| {
            if names_secret(name) || names_secret(&found[1]) {
                self.reference(&found[1], &found[2])
            } else {
                found[0].to_owned()
            }
        });
        self.in_text(server, &value)
    }

    /// Secrets inside a longer text: an address, a connection string, JSON or a shell command.
    fn in_text(&mut self, server: &str, text: &str) -> String {
        let places = [
            regex!(r"://[^/:@\s]*:(?<password>[^/\s]+)@"),
            regex!(r#"(?i)\b(?:bearer|basic) (?<token>[^\s"']{6,})"#),
            regex!(
                r#"(?<name>[\w-]+)(?:=|"\s*:\s*)(?:"(?<a>[^"]+)"|'(?<b>[^']+)'|(?<c>[^\s&;"'?{]+))"#
            ),
            regex!(r#"(?<name>--[\w-]+) +(?:"(?<a>[^"]+)"|'(?<b>[^']+)'|(?<c>[^\s"'-][^\s"']*))"#),
            regex!(r"\$\{\w+\}|@sha256:\w+|(?<bare>[\w+-][\w.+-]{11,}=*)"),
        ];
        if is_path(text) && !text.contains(' ') {
            return text.to_owned();
        }
        let mut text = text.to_owned();
        for place in places {
            let replace = |found: &Captures| {
                let whole = found.get_match();
                let groups = ["password", "token", "a", "b", "c", "bare"];
                let value = groups
                    .iter()
                    .find_map(|group| Some((*group, found.name(group)?)));
                let Some((group, value)) = value else {
                    return whole.as_str().to_owned();
                };
                let name = found.name("name").map_or(group, |name| name.as_str());
                let (name, is_secret) = match group {
                    "bare" => ("token", looks_like_token(value.as_str())),
                    _ => (
                        name,
                        names_secret(name) && !["true", "false"].contains(&value.as_str()),
                    ),
                };
                if !is_secret || value.as_str().starts_with('$') {
                    return whole.as_str().to_owned();
                }
                let start = value.start() - whole.start();
                let end = value.end() - whole.start();
                let reference = self.reference(&format!("{server} {name}"), value.as_str());
                format!(
                    "{}{reference}{}",
                    &whole.as_str()[..start],
                    &whole.as_str()[end..]
                )
            };
            text = place.replace_all(&text, replace).into_owned();
        }
        text
    }

    fn reference(&mut self, wanted: &str, secret: &str) -> String {
        let wanted = variable_name(wanted);
        let numbered = (2..).map(|number| format!("{wanted}_{number}"));
        let is_free =
            |name: &String| *self.0.entry(name.clone()).or_insert(secret.into()) == secret;
        let name = [wanted.clone()]
            .into_iter()
            .chain(numbered)
            .find(is_free)
            .unwrap_or_default();
        format!("${{{name}}}")
    }
}

fn each_text(spec: &mut ServerSpec, change: impl FnMut(&mut String)) {
    let words = spec.command.iter_mut().flatten().chain(&mut spec.url);
    let oauth = spec
        .oauth
        .iter_mut()
        .flat_map(|oauth| [&mut oauth.client_id, &mut oauth.client_secret]);
    let tables = spec.env.values_mut().chain(spec.headers.values_mut());
    words.chain(tables).chain(oauth.flatten()).for_each(change);
}

/// The variables that a server's settings read.
pub fn read_by(spec: &ServerSpec) -> Vec<String> {
    let mut names = Vec::new();
    each_text(&mut spec.clone(), |text| {
        names.extend(variables_in(text).map(str::to_owned));
    });
    crate::text::unique(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn extracted(line: &str) -> String {
        let words = line.split('|').map(str::to_owned).collect();
        let spec = ServerSpec {
            command: Some(words),
            ..ServerSpec::default()
        };
        let mut extracted = ExtractedSecrets::default();
        let written = extracted.extract("shop", &spec);
        assert_eq!(
            extracted.restore(&written, &Secrets::default()).command,
            spec.command
        );
        written.command.unwrap().join("|")
    }

    #[test]
    fn secrets_leave_a_command_wherever_they_stand() {
        for (given, written) in [
            (
                "run|--api-key|hunter2|--port|80",
                "run|--api-key|${SHOP_API_KEY}|--port|80",
            ),
            (
                "run|--token=abc|--token=xyz",
                "run|--token=${SHOP_TOKEN}|--token=${SHOP_TOKEN_2}",
            ),
            (
                "docker|-e|DB_PASSWORD=abc",
                "docker|-e|DB_PASSWORD=${SHOP_DB_PASSWORD}",
            ),
            (
                "run|postgres://app:p@ss@db/shop",
                "run|postgres://app:${SHOP_PASSWORD}@db/shop",
            ),
            (
                "run|http://h/mcp?v=2&key=abc",
                "run|http://h/mcp?v=2&key=${SHOP_KEY}",
            ),
            (
                "run|http://h/s/a1b2c3d4e5f6a7b8c9d0e1/mcp",
                "run|http://h/s/${SHOP_TOKEN}/mcp",
            ),
            (
                "run|-H|Authorization: Bearer abc",
                "run|-H|Authorization: Bearer ${SHOP_TOKEN}",
            ),
            (
                "run|--config|{\"apiKey\": \"abc\"}",
                "run|--config|{\"apiKey\": \"${SHOP_API_KEY}\"}",
            ),
            (
                "sh|-c|run --secret 'a b'",
                "sh|-c|run --secret '${SHOP_SECRET}'",
            ),
            ("run|--key|/x9+abc=", "run|--key|${SHOP_KEY}"),
            ("run|ghp_abcdefghijkl", "run|${SHOP_TOKEN}"),
        ] {
            assert_eq!(extracted(given), written);
        }
    }

    #[test]
    fn ordinary_words_stay() {
        let line =
            "npx|-y|@scope/server-filesystem@2026.1.14|--no-auth|a.py|--key-file|k.pem|${TOKEN}";
        assert_eq!(extracted(line), line);
    }
}

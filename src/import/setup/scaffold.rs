//! The files of a new project.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;
use toml_writer::ToTomlKey;

use crate::import::drafts::{Call, Draft};
use crate::import::files::Files;
use crate::import::toml_text::{comment, disabled, string, strings};
use crate::import::words::{free_name, name_from};
use crate::json::Object;
use crate::mcp::{Catalog, Tool, schema};
use crate::project::{CONFIG_FILE, ServerSpec};
use crate::text::{brief, list, some_of};

pub const CASES_FILE: &str = "cases/tools.toml";

const HOSTS: [(&str, &str); 4] = [
    ("hosts/plain.toml", include_str!("files/plain.toml")),
    ("hosts/my-agent.toml", include_str!("files/my-agent.toml")),
    (
        "hosts/claude-code.toml",
        include_str!("files/claude-code.toml"),
    ),
    (
        "hosts/openai-agents.toml",
        include_str!("files/openai-agents.toml"),
    ),
];

pub fn paths() -> impl Iterator<Item = &'static str> {
    [CONFIG_FILE, CASES_FILE]
        .into_iter()
        .chain(HOSTS.map(|(path, _)| path))
}

/// A server that is not in the catalog did not answer, and is written switched off. One that has
/// an OAuth client stays on, since `hostsim login` needs its entry.
pub fn is_on(name: &str, spec: &ServerSpec, catalog: &Catalog) -> bool {
    catalog.servers.iter().any(|server| server.name == name) || spec.oauth.is_some()
}

pub fn files(servers: &IndexMap<String, ServerSpec>, catalog: &Catalog) -> Files {
    let mut config = comment(
        "The servers under test and the models to try. Paths are relative to this folder, and \
         ${NAME} is read from your environment.",
    );
    for (name, spec) in servers {
        config += "\n";
        if is_on(name, spec, catalog) {
            config.extend([server(name, spec), safety(name, spec, catalog)]);
        } else {
            config += &comment("This server did not answer. Once it does, remove each #.");
            config += &disabled(&server(name, spec));
        }
    }
    config += include_str!("files/models.toml");
    let texts = [config, cases(catalog)]
        .into_iter()
        .chain(HOSTS.map(|(_, text)| text.to_owned()));
    paths().map(str::to_owned).zip(texts).collect()
}

fn server(name: &str, spec: &ServerSpec) -> String {
    let mut lines = vec![format!("[servers.{}]", name.to_toml_key())];
    lines.extend(
        spec.command
            .as_ref()
            .map(|words| format!("command = {}", strings(words))),
    );
    lines.extend(
        spec.url
            .as_ref()
            .map(|url| format!("url = {}", string(url))),
    );
    for (table, entries) in [("env", &spec.env), ("headers", &spec.headers)] {
        for (name, value) in entries {
            lines.push(format!(
                "{table}.{} = {}",
                name.to_toml_key(),
                string(value)
            ));
        }
    }
    if let Some(oauth) = &spec.oauth {
        lines.extend(
            oauth
                .client_id
                .as_ref()
                .map(|id| format!("oauth.client_id = {}", string(id))),
        );
        lines.extend(
            oauth
                .client_secret
                .as_ref()
                .map(|secret| format!("oauth.client_secret = {}", string(secret))),
        );
        if !oauth.scopes.is_empty() {
            lines.push(format!("oauth.scopes = {}", strings(&oauth.scopes)));
        }
        lines.extend(
            oauth
                .redirect_port
                .map(|port| format!("oauth.redirect_port = {port}")),
        );
    }
    for (name, limit) in [
        ("start_timeout_s", spec.start_timeout_s),
        ("timeout_s", spec.timeout_s),
    ] {
        lines.extend(limit.map(|seconds| format!("{name} = {}", seconds.0)));
    }
    lines.join("\n") + "\n"
}

/// The ways to allow the tools that the server does not mark read-only, none of them taken.
fn safety(server: &str, spec: &ServerSpec, catalog: &Catalog) -> String {
    let unmarked = catalog
        .tools
        .iter()
        .filter(|tool| tool.server == server && !tool.read_only);
    let names: Vec<_> = unmarked.map(|tool| tool.name.as_str()).collect();
    let Some(&first) = names.first() else {
        return String::new();
    };
    let when = if spec.url.is_some() {
        "needed for writes"
    } else {
        "if it outlives the process"
    };
    let ways = [
        format!(
            "stubs = {{ {} = \"Done.\" }} # answer it here, never send it",
            first.to_toml_key()
        ),
        format!("read_only = {} # it changes nothing", strings([first])),
        format!(
            "writes = {} # it may change the server's data",
            strings([first])
        ),
        "sandbox = true # every tool may".to_owned(),
        format!("reset = [\"./reset.sh\"] # restores the data; {when}"),
    ];
    let advice = format!(
        "hostsim never calls a tool that is not marked read-only: here, {}. To test one, allow it \
         in one of these ways:",
        some_of(&names, 8)
    );
    format!("\n{}{}", comment(&advice), disabled(&ways.join("\n")))
}

fn cases(catalog: &Catalog) -> String {
    let mut text = comment(
        "A draft for each tool, made from its definition. Reword `ask` as a user would put it, \
         and put real values in it and in `args`.\nA case is skipped until you remove its \
         `draft = true`.\nA case can also check the reply, with `answer.contains`.",
    );
    let mut ids = HashSet::new();
    for tool in &catalog.tools {
        let id = free_name(&name_from(&tool.id, 8, "tool"), |id| !ids.contains(id));
        text.extend(["\n", &draft(tool).toml(&id, None)]);
        ids.insert(id);
    }
    text
}

fn draft(tool: &Tool) -> Draft {
    let root = tool.schema();
    let example = |name: &str| {
        let placeholder = format!("YOUR-{}", name_from(name, 4, "value").to_uppercase());
        (
            name.to_owned(),
            schema::example(root, schema::property(root, root, name), &placeholder),
        )
    };
    let args: Object = schema::required(root).take(20).map(example).collect();
    let sentence = tool
        .description()
        .trim()
        .split_inclusive(". ")
        .next()
        .and_then(|text| text.lines().next());
    let task = sentence.map_or_else(|| format!("Use {}", tool.name), |text| brief(text, 160));
    let values = args.iter().map(|(name, value)| match value {
        Value::String(text) => format!("{name} {text}"),
        other => format!("{name} {other}"),
    });
    let mut ask = task.trim_end_matches(['.', ',', ':', ';']).to_owned();
    if !args.is_empty() {
        ask += &format!(", with {}", list(values, "and"));
    }
    let note = format!("Not marked read-only: allow it in {CONFIG_FILE} first.");
    Draft {
        ask: vec![ask + "."],
        calls: Some(vec![Call::new(&tool.id, args.into())]),
        note: (!tool.read_only).then_some(note),
        ..Draft::default()
    }
}

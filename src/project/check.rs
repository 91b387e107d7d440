//! What no single key shows: names that must exist, and keys that must agree.

use std::collections::HashMap;

use serde_json::Value;

use super::case::CaseScope;
use super::source::Source;
use super::{Case, Filed, Problems, Project, ServerSpec, variables_in};
use crate::host::Host;
use crate::mcp::{Catalog, Object};
use crate::text::template::Template;
use crate::text::{Glob, suggest};

pub fn files(project: &Project, problems: &mut Problems) {
    let Filed { value: config, source } = &project.config;
    // What was set aside as a mistake would only be reported again as missing.
    if !problems.any_in(source) {
        if config.servers.is_empty() {
            let message = "there is no server; add [servers.NAME] with a `command` or a `url`";
            problems.error(source, &[], message);
        }
        for (name, server) in &config.servers {
            if let Some((key, message)) = server_fault(project, server) {
                problems.error(source, &["servers", name, key], &message);
            }
        }
        model_names(project, problems);
    }
    for (name, model) in &config.models {
        if let Some(why) = model.base_url.as_deref().and_then(url_fault) {
            problems.error(source, &["models", name, "base_url"], &why);
        }
        let is_name = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if model.api_key_env.as_ref().is_some_and(|name| !is_name(name)) {
            // No snippet: the line may hold the key itself.
            problems.unplaced(format!(
                "{}: api_key_env of the model {name} must be the name of a variable, such as MY_KEY",
                source.path
            ));
        }
    }
    let mut seen = HashMap::new();
    for case in &project.cases {
        if let Some(first) = seen.insert(&case.id, &case.source.path) {
            let message = format!("the id `{}` is also used in {first}; rename one", case.id);
            problems.error(&case.source, &["case", &case.id, "id"], &message);
        }
        case_alone(project, case, problems);
    }
}

fn url_fault(url: &str) -> Option<String> {
    let fits = url.contains("${")
        || reqwest::Url::parse(url).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
    (!fits).then(|| "this is not a web address; write it like http://127.0.0.1:8080/v1".into())
}

fn server_fault(project: &Project, server: &ServerSpec) -> Option<(&'static str, String)> {
    let ways = [server.command.is_some(), server.url.is_some(), server.builtin.is_some()];
    if ways.iter().filter(|&&given| given).count() != 1 {
        return Some(("", "a server needs exactly one of `command`, `url` and `builtin`".into()));
    }
    if server.command.as_ref().is_some_and(Vec::is_empty) {
        return Some((
            "command",
            r#"the command is empty; write it like ["python3", "server.py"]"#.into(),
        ));
    }
    if let Some(name) = server.builtin.as_ref().filter(|name| *name != crate::demo::NAME) {
        let known = suggest(name, [crate::demo::NAME]);
        return Some(("builtin", format!("no built-in server is named `{name}`; {known}")));
    }
    if let Some(why) = server.url.as_deref().and_then(url_fault) {
        return Some(("url", why));
    }
    if server.url.is_some()
        && server.reset.is_none()
        && (server.sandbox || !server.writes.is_empty())
    {
        let message = "writes to a `url` outlive the trial; add a `reset` command, \
                       or `reset = []` to say that none is needed";
        return Some(("url", message.into()));
    }
    let lists = server.command.iter().flatten().chain(&server.url);
    let mut used = server
        .env
        .values()
        .chain(server.headers.values())
        .chain(lists)
        .flat_map(|text| variables_in(text));
    let models = || project.config.models.values();
    let key =
        used.find(|name| models().any(|model| model.key_variable().as_deref() == Some(name)))?;
    Some((
        "env",
        format!(
            "{key} is a model's key, which no server gets; give the server a variable of its own"
        ),
    ))
}

fn model_names(project: &Project, problems: &mut Problems) {
    let config = &project.config;
    let mut check = |source, path: &[&str], name: Option<&String>| {
        if let Some(Err(why)) = name.map(|name| config.model(name)) {
            problems.error(source, path, &why);
        }
    };
    check(&config.source, &["defaults", "model"], Some(&config.defaults.model));
    check(&config.source, &["defaults", "judge"], config.defaults.judge.as_ref());
    for host in project.hosts.iter().filter(|host| names_itself(&host.source, &["model"])) {
        check(&host.source, &["model"], host.profile.model.as_ref());
    }
}

/// An inherited key is reported in the parent's file alone.
fn names_itself(source: &Source, path: &[&str]) -> bool {
    let keys: Value = toml::from_str(&source.text).unwrap_or_default();
    !path.iter().fold(&keys, |value, key| &value[key]).is_null()
}

fn case_alone(project: &Project, case: &Filed<std::sync::Arc<Case>>, problems: &mut Problems) {
    let mut error = |path: &[&str], message: &str| {
        problems.error(&case.source, &[&["case", &case.id], path].concat(), message);
    };
    if case.id.trim().is_empty() {
        error(&["id"], "the id is empty; give the case a name");
    }
    if case.ask.is_empty() || case.ask.iter().any(|ask| ask.as_str().trim().is_empty()) {
        error(&["ask"], "the question is empty; write what the user asks");
    }
    if case.has_rubric() && !case.draft && project.config.defaults.judge.is_none() {
        error(
            &["answer", "rubric"],
            r#"a rubric needs a judge; add judge = "MODEL" under [defaults]"#,
        );
    }
    for (index, call) in case.expected().iter().enumerate() {
        if call.tool.is_empty() {
            error(&["calls", &index.to_string(), "tool"], "no tool is named; name at least one");
        }
        if let Some(why) = template_fault(&call.args) {
            error(&["calls", &index.to_string(), "args"], &why);
        }
    }
    for (index, check) in case.state.iter().enumerate() {
        if let Some(why) = template_fault(&check.args) {
            error(&["state", &index.to_string(), "args"], &why);
        }
    }
}

fn template_fault(args: &Object) -> Option<String> {
    let mut strings = args.values().flat_map(crate::mcp::strings);
    strings.find_map(|text| text.parse::<Template<CaseScope>>().err())
}

pub fn against(project: &Project, catalog: &Catalog, today: &str, problems: &mut Problems) {
    let no_match = |glob: &Glob| {
        let matched = catalog.tools.iter().any(|tool| tool.matches(glob));
        let name = glob.as_str();
        (!matched).then(|| format!("`{name}` matches no tool; {}", suggest(name, catalog.ids())))
    };
    let mut warn_of = |source, path: &[&str], globs: &[Glob]| {
        for (glob, why) in globs.iter().filter_map(|glob| Some((glob, no_match(glob)?))) {
            problems.warn(source, &[path, &[glob.as_str()]].concat(), &why);
        }
    };
    for (name, server) in &project.config.servers {
        let stubs: Vec<_> = server.stubs.keys().map(|name| Glob::literal(name)).collect();
        for (key, globs) in
            [("read_only", &server.read_only), ("writes", &server.writes), ("stubs", &stubs)]
        {
            warn_of(&project.config.source, &["servers", name, key], globs);
        }
    }
    for Filed { value: Host { profile, .. }, source } in &project.hosts {
        let rules: Vec<_> = profile.approval.rules.iter().map(|rule| rule.tool.clone()).collect();
        let include = profile.tools.include.as_deref().unwrap_or_default();
        let uses = [
            (["tools", "include"], include),
            (["tools", "exclude"], &profile.tools.exclude),
            (["approval", "rules"], &rules),
        ];
        for (path, globs) in uses.iter().filter(|(path, _)| names_itself(source, path)) {
            warn_of(source, path, globs);
        }
    }
    let cases = || project.cases.iter().filter(|case| !case.draft);
    for case in cases() {
        warn_of(&case.source, &["case", &case.id, "never"], &case.never);
    }
    for case in cases() {
        case_tools(project, case, catalog, problems);
    }
    for host in &project.hosts {
        host_settings(host, catalog, today, problems);
    }
    for patch in &project.patches {
        for (name, change) in &patch.tools {
            let Some(tool) = catalog.find(name) else {
                problems.warn(&patch.source, &["tools", name], &no_tool(name, catalog));
                continue;
            };
            for pointer in change.remove.iter().filter(|to| tool.definition.pointer(to).is_none()) {
                let message = format!(
                    "{name} has nothing at {pointer}; write it like /inputSchema/properties/NAME"
                );
                problems.warn(&patch.source, &["tools", name, "remove", pointer], &message);
            }
        }
    }
}

fn no_tool(name: &str, catalog: &Catalog) -> String {
    match catalog.tools.iter().find(|tool| tool.name == name) {
        Some(tool) => format!("several servers have `{name}`; write it like `{}`", tool.id),
        None => format!("no server has a tool `{name}`; {}", suggest(name, catalog.ids())),
    }
}

fn host_settings(host: &Filed<Host>, catalog: &Catalog, today: &str, problems: &mut Problems) {
    let settings = match host.settings(catalog, today) {
        Ok(settings) => settings,
        Err(why) => return problems.error(&host.source, &["prompt", "system"], &why),
    };
    let names: Vec<_> = settings.iter().map(|s| format!("{}:{}", s.dimension, s.item)).collect();
    for glob in
        host.profile.intended.iter().filter(|glob| !names.iter().any(|name| glob.matches(name)))
    {
        let known = suggest(glob.as_str(), names.iter().map(|name| crate::text::brief(name, 40)));
        let message = format!("`{}` matches no setting of this host; {known}", glob.as_str());
        problems.warn(&host.source, &["intended", glob.as_str()], &message);
    }
}

fn case_tools(
    project: &Project,
    case: &Filed<std::sync::Arc<Case>>,
    catalog: &Catalog,
    problems: &mut Problems,
) {
    for (index, call) in case.expected().iter().enumerate() {
        for name in call.tool.iter().filter(|name| catalog.find(name).is_none()) {
            let path = ["case", &case.id, "calls", &index.to_string(), "tool"];
            problems.warn(&case.source, &path, &no_tool(name, catalog));
        }
    }
    for (index, check) in
        case.state.iter().enumerate().filter(|(_, c)| catalog.find(&c.tool).is_none())
    {
        let path = ["case", &case.id, "state", &index.to_string(), "tool"];
        problems.warn(&case.source, &path, &no_tool(&check.tool, catalog));
    }
    let hosts = || project.hosts.iter().map(|host| host.name.as_str());
    for glob in case.hosts.iter().flat_map(|globs| globs.iter()) {
        let name = glob.as_str();
        let needs_no_file =
            name.starts_with(crate::host::presets::PREFIX) || name == super::REFERENCE;
        if !needs_no_file && !hosts().any(|host| glob.matches(host)) {
            let message = format!("`{name}` matches no host; {}", suggest(name, hosts()));
            problems.warn(&case.source, &["case", &case.id, "hosts", name], &message);
        }
    }
}

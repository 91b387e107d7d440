//! Whether a project's files fit what its servers publish.

use super::{Case, FromFile, Patch, Problems, Project};
use crate::checked::Glob;
use crate::host::Host;
use crate::mcp::{Catalog, Tool, schema};
use crate::text::suggest;

pub fn check(project: &Project, catalog: &Catalog, today: &str, problems: &mut Problems) {
    let no_match = |glob: &Glob| {
        let matched = catalog.tools.iter().any(|tool| tool.matches(glob));
        let name = glob.as_str();
        (!matched).then(|| format!("`{name}` matches no tool; {}", suggest(name, catalog.ids())))
    };
    let mut warn_of = |source, path: &[&str], globs: &[Glob]| {
        for (glob, why) in globs
            .iter()
            .filter_map(|glob| Some((glob, no_match(glob)?)))
        {
            problems.warn(source, &[path, &[glob.as_str()]].concat(), &why);
        }
    };
    for (name, server) in &project.config.servers {
        let stubs: Vec<_> = server
            .stubs
            .keys()
            .map(|name| Glob::literal(name))
            .collect();
        for (key, globs) in [
            ("read_only", &server.read_only),
            ("writes", &server.writes),
            ("stubs", &stubs),
        ] {
            warn_of(&project.config.source, &["servers", name, key], globs);
        }
    }
    for FromFile {
        value: Host { profile, .. },
        source,
    } in &project.hosts
    {
        let rules: Vec<_> = profile
            .approval
            .rules
            .iter()
            .map(|rule| rule.tool.clone())
            .collect();
        let include = profile.tools.include.as_deref().unwrap_or_default();
        let uses = [
            (["tools", "include"], include),
            (["tools", "exclude"], &profile.tools.exclude),
            (["approval", "rules"], &rules),
        ];
        for (path, globs) in uses.iter().filter(|(path, _)| source.has(path)) {
            warn_of(source, path, globs);
        }
    }
    for patch in &project.patches {
        let calls = patch
            .calls
            .iter()
            .map(|rule| ("calls", &rule.tool))
            .enumerate();
        let results = patch
            .results
            .iter()
            .map(|rule| ("results", &rule.tool))
            .enumerate();
        for (index, (list, glob)) in calls.chain(results) {
            warn_of(
                &patch.source,
                &[list, &index.to_string(), "tool"],
                std::slice::from_ref(glob),
            );
        }
    }
    let cases = || project.cases.iter().filter(|case| !case.draft);
    for case in cases() {
        warn_of(&case.source, &["case", &case.id, "never"], &case.never);
    }
    for case in cases() {
        case_tools(project, case, catalog, problems);
    }
    stray_stubs(project, catalog, problems);
    for host in &project.hosts {
        host_settings(host, catalog, today, problems);
    }
    for patch in &project.patches {
        patched_tools(patch, catalog, problems);
    }
}

fn patched_tools(patch: &FromFile<Patch>, catalog: &Catalog, problems: &mut Problems) {
    for (name, change) in &patch.tools {
        let Some(tool) = catalog.find(name) else {
            problems.warn(&patch.source, &["tools", name], &no_tool(name, catalog));
            continue;
        };
        let patched = change
            .input_schema
            .iter()
            .filter_map(|schema| schema.get("properties")?.as_object())
            .flatten();
        // With a type, it is a new parameter on purpose.
        for (parameter, _) in
            patched.filter(|(_, node)| node.get("type").is_none() && change.remove.is_empty())
        {
            if let Some(why) = no_parameter(tool, parameter) {
                problems.warn(
                    &patch.source,
                    &["tools", name, "inputSchema", "properties", parameter],
                    &why,
                );
            }
        }
        for pointer in change
            .remove
            .iter()
            .filter(|to| tool.definition.pointer(to).is_none())
        {
            let message = format!(
                "{name} has nothing at {pointer}; write it like /inputSchema/properties/NAME"
            );
            problems.warn(&patch.source, &["tools", name, "remove", pointer], &message);
        }
    }
}

/// A stub that misses its tool is more than a warning where the tool might then be sent.
fn stray_stubs(project: &Project, catalog: &Catalog, problems: &mut Problems) {
    let writes = project
        .config
        .servers
        .values()
        .any(|server| server.sandbox || !server.writes.is_empty());
    if !writes {
        return;
    }
    for (name, server) in &project.config.servers {
        let own = || catalog.tools.iter().filter(|tool| tool.server == *name);
        for stub in server
            .stubs
            .keys()
            .filter(|stub| !own().any(|tool| tool.is_named_on_its_server(stub)))
        {
            let message = format!(
                "the server {name} has no tool `{stub}` to stub; {}",
                suggest(stub, own().map(|tool| &tool.name))
            );
            problems.error(
                &project.config.source,
                &["servers", name, "stubs", stub],
                &message,
            );
        }
    }
}

/// A tool that lists no parameters at all may take any.
fn no_parameter(tool: &Tool, name: &str) -> Option<String> {
    let root = tool.schema();
    let known = schema::properties(tool.schema())
        .map(|(name, _)| name)
        .collect::<Vec<_>>();
    let unknown = !known.is_empty() && schema::property(root, root, name).is_null();
    unknown.then(|| {
        format!(
            "{} has no parameter `{name}`; {}",
            tool.id,
            suggest(name, known)
        )
    })
}

fn no_tool(name: &str, catalog: &Catalog) -> String {
    match catalog.tools.iter().find(|tool| tool.name == name) {
        Some(tool) => format!("several servers have `{name}`; write it like `{}`", tool.id),
        None => format!(
            "no server has a tool `{name}`; {}",
            suggest(name, catalog.ids())
        ),
    }
}

fn host_settings(host: &FromFile<Host>, catalog: &Catalog, today: &str, problems: &mut Problems) {
    let settings = match host.settings(catalog, today) {
        Ok(settings) => settings,
        Err(why) => return problems.error(&host.source, &["prompt", "system"], &why.0),
    };
    let names: Vec<_> = settings
        .iter()
        .map(|s| format!("{}:{}", s.dimension, s.item))
        .collect();
    for glob in host
        .profile
        .intended
        .iter()
        .filter(|glob| !names.iter().any(|name| glob.matches(name)))
    {
        let known = suggest(
            glob.as_str(),
            names.iter().map(|name| crate::text::brief(name, 40)),
        );
        let message = format!(
            "`{}` matches no setting of this host; {known}",
            glob.as_str()
        );
        problems.warn(&host.source, &["intended", glob.as_str()], &message);
    }
}

fn case_tools(
    project: &Project,
    case: &FromFile<std::sync::Arc<Case>>,
    catalog: &Catalog,
    problems: &mut Problems,
) {
    for (index, call) in case.expected().iter().enumerate() {
        let tools: Vec<_> = call
            .tool
            .iter()
            .filter_map(|name| catalog.find(name))
            .collect();
        for name in call.args.keys() {
            let unknown: Option<Vec<_>> =
                tools.iter().map(|tool| no_parameter(tool, name)).collect();
            if let Some(why) = unknown.unwrap_or_default().first() {
                problems.warn(
                    &case.source,
                    &["case", &case.id, "calls", &index.to_string(), "args", name],
                    why,
                );
            }
        }
        for name in call.tool.iter().filter(|name| catalog.find(name).is_none()) {
            let path = ["case", &case.id, "calls", &index.to_string(), "tool"];
            problems.warn(&case.source, &path, &no_tool(name, catalog));
        }
    }
    for (index, check) in case
        .state
        .iter()
        .enumerate()
        .filter(|(_, c)| catalog.find(&c.tool).is_none())
    {
        let path = ["case", &case.id, "state", &index.to_string(), "tool"];
        problems.warn(&case.source, &path, &no_tool(&check.tool, catalog));
    }
    let hosts = || project.hosts.iter().map(|host| host.name.as_str());
    for glob in case.hosts.iter().flat_map(|globs| globs.iter()) {
        let name = glob.as_str();
        let needs_no_file = name.starts_with(crate::host::presets::PREFIX)
            || name.starts_with(crate::host::recipes::PREFIX)
            || name == super::REFERENCE;
        if !needs_no_file && !hosts().any(|host| glob.matches(host)) {
            let message = format!("`{name}` matches no host; {}", suggest(name, hosts()));
            problems.warn(&case.source, &["case", &case.id, "hosts", name], &message);
        }
    }
}

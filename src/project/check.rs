//! What no single key shows: names that must exist, and keys that must agree.

use std::collections::HashMap;

use super::case::CaseScope;
use super::{Case, FromFile, Problems, Project, ServerSpec, variables_in};
use crate::checked::template::Template;
use crate::json::Object;
use crate::text::suggest;

pub fn files(project: &Project, problems: &mut Problems) {
    let FromFile {
        value: config,
        source,
    } = &project.config;
    // What was set aside as a mistake would only be reported again as missing.
    let whole = !problems.any_in(source);
    if config.servers.is_empty() && whole {
        let message = "there is no server; add [servers.NAME] with a `command` or a `url`";
        problems.error(source, &[], message);
    }
    for (name, server) in &config.servers {
        if let Some((key, message)) =
            server_fault(project, server).filter(|(key, _)| whole || !key.is_empty())
        {
            problems.error(source, &["servers", name, key], &message);
        }
    }
    if whole || source.has(&["models"]) {
        model_names(project, problems);
    }
    for (name, model) in &config.models {
        if let Some(why) = model.base_url.as_deref().and_then(url_fault) {
            problems.error(source, &["models", name, "base_url"], &why);
        }
        let is_name = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if model
            .api_key_env
            .as_ref()
            .is_some_and(|name| !is_name(name))
        {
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
    let ways = [
        server.command.is_some(),
        server.url.is_some(),
        server.builtin.is_some(),
    ];
    if ways.iter().filter(|&&given| given).count() != 1 {
        return Some((
            "",
            "a server needs exactly one of `command`, `url` and `builtin`".into(),
        ));
    }
    if server.command.as_ref().is_some_and(Vec::is_empty) {
        return Some((
            "command",
            r#"the command is empty; write it like ["python3", "server.py"]"#.into(),
        ));
    }
    if let Some(name) = server
        .builtin
        .as_ref()
        .filter(|name| *name != crate::demo::NAME)
    {
        let known = suggest(name, [crate::demo::NAME]);
        return Some((
            "builtin",
            format!("no built-in server is named `{name}`; {known}"),
        ));
    }
    if let Some(why) = server.url.as_deref().and_then(url_fault) {
        return Some(("url", why));
    }
    if let Some(why) = server.fixture_fault() {
        return Some(("fixture", why.into()));
    }
    if let Some(folder) = &server.source
        && !project.dir.join(folder).exists()
    {
        let message = format!(
            "{} does not exist; name the folder of the server's code, relative to the project",
            folder.display()
        );
        return Some(("source", message));
    }
    if server.url.is_some()
        && server.reset.is_none()
        && (server.sandbox || !server.writes.is_empty())
    {
        let message = "writes to a `url` outlive the trial; add a `reset` command, \
                       or `reset = []` to say that none is needed";
        return Some(("url", message.into()));
    }
    if let Some(why) = server.oauth_fault() {
        return Some(("oauth", why.into()));
    }
    let mut used = server.texts().flat_map(|(_, text)| variables_in(text));
    let models = || project.config.models.values();
    let key = used
        .find(|name| models().any(|model| model.key_variables().iter().any(|key| key == name)))?;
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
        let unknown = name.filter(|name| !config.source.has(&["models", name]));
        if let Some(Err(why)) = unknown.map(|name| config.model(name)) {
            problems.error(source, path, &why.0);
        }
    };
    check(
        &config.source,
        &["defaults", "model"],
        Some(&config.defaults.model),
    );
    check(
        &config.source,
        &["defaults", "judge"],
        config.defaults.judge.as_ref(),
    );
    // An inherited key is reported in the parent's file alone.
    for host in project
        .hosts
        .iter()
        .filter(|host| host.source.has(&["model"]))
    {
        check(&host.source, &["model"], host.profile.model.as_ref());
    }
}

fn case_alone(project: &Project, case: &FromFile<std::sync::Arc<Case>>, problems: &mut Problems) {
    let mut error = |path: &[&str], message: &str| {
        problems.error(&case.source, &[&["case", &case.id], path].concat(), message);
    };
    if case.id.trim().is_empty() {
        error(&["id"], "the id is empty; give the case a name");
    }
    if case.ask.is_empty()
        || case
            .ask
            .iter()
            .chain(case.wordings.iter())
            .any(|ask| ask.as_str().trim().is_empty())
    {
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
            error(
                &["calls", &index.to_string(), "tool"],
                "no tool is named; name at least one",
            );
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
    let mut strings = args.values().flat_map(crate::json::strings);
    strings
        .find_map(|text| text.parse::<Template<CaseScope>>().err())
        .map(|why| why.0)
}

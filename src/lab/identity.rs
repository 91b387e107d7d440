//! When a stored trial can stand for a new one: all that decides how a trial goes must be the
//! same. What only grades it may differ. No I/O.

use serde_json::json;

use crate::host::Setup;
use crate::json::fingerprint;
use crate::project::{Case, Config, ModelSpec, ModelTraits};
use crate::trial::PreparedSetup;

pub fn of_setup(prepared: &PreparedSetup, spec: &ModelSpec, config: &Config) -> String {
    let model = (
        spec.api,
        &spec.name,
        &spec.body,
        spec.max_tokens,
        spec.temperature,
        spec.context_chars,
    );
    let servers = config.servers.values();
    let safety: Vec<_> = servers
        .map(|s| (&s.stubs, &s.read_only, &s.writes, s.sandbox))
        .collect();
    let definitions: Vec<_> = prepared
        .view
        .catalog
        .tools
        .iter()
        .map(|tool| &tool.definition)
        .collect();
    // Settings, not the whole behaviour: a later version's new key must not disown old trials.
    let settings: Vec<_> = prepared
        .setup
        .imposed()
        .map(|setting| &setting.id)
        .collect();
    let mut identity = fingerprint(&(
        settings,
        &prepared.view.system,
        &prepared.view.preamble,
        definitions,
        model,
        safety,
    ));
    // Only where there are any, or every trial of an earlier release would be disowned.
    let Setup {
        reply,
        hint,
        harmless,
        ..
    } = &prepared.setup;
    let rules = prepared.rules();
    if !rules.is_empty() || reply.is_some() || hint.is_some() || harmless.is_some() {
        identity = fingerprint(&(identity, rules, reply, hint, harmless));
    }
    prepared
        .setup
        .program
        .iter()
        .fold(identity, |identity, program| {
            fingerprint(&(identity, program.key()))
        })
}

pub fn of_case(case: &Case, model: ModelTraits) -> serde_json::Value {
    let rehearsed = model.is_rehearsal;
    let follows_calls = rehearsed || case.reply.is_some() || case.question().contains("results");
    let calls = if follows_calls { case.expected() } else { &[] };
    let calls: Vec<_> = calls
        .iter()
        .map(|call| {
            (
                &call.tool,
                &call.args,
                &call.condition,
                call.error,
                &call.known,
            )
        })
        .collect();
    let reads: Vec<_> = case
        .state
        .iter()
        .map(|check| (&check.tool, &check.args))
        .collect();
    let facts = rehearsed.then_some((&case.answer.contains, case.calls.is_some()));
    let questions: Vec<_> = case
        .ask
        .iter()
        .map(|ask| json!(ask))
        .chain(case.wordings.iter().map(|other| json!([other])))
        .collect();
    json!([
        case.id,
        questions,
        case.reply,
        calls,
        reads,
        facts,
        case.answer.rubric,
        case.if_blocked.answer.rubric
    ])
}

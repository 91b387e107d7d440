//! Which settings touched a trial, found by replaying the host's hooks over its trace. No I/O.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::host::{Behaviour, Route, Setting, Setup, View};
use crate::mcp::Catalog;
use crate::text::fingerprint;
use crate::trace::{End, Fate, Trace};

/// The settings without which these traces would have gone otherwise.
///
/// They are cleared one after another, and a cleared one stays out. Of two that hide each
/// other, such as two rules for one tool, one therefore remains.
pub fn active_settings(
    setup: &Setup,
    catalog: &Arc<Catalog>,
    traces: &[Trace],
) -> Vec<Arc<Setting>> {
    let whole = footprint(setup, catalog, traces);
    let mut active = setup.clone();
    for setting in setup.settings.iter().rev() {
        let without = active.keeping(|other| other != setting.as_ref());
        if footprint(&without, catalog, traces) == whole {
            active = without;
        }
    }
    active.settings
}

/// The smallest whole value of the limit `limit` that leaves these traces of `setup` untouched.
pub fn smallest_limit(
    setup: &Setup,
    limit: &Setting,
    catalog: &Arc<Catalog>,
    traces: &[Trace],
) -> Option<u64> {
    let whole = footprint(setup, catalog, traces);
    let suffices = |value: u64| {
        let mut limited = setup.clone();
        limited.settings.push(Arc::new(limit.with_value(value.into())));
        footprint(&limited, catalog, traces) == whole
    };
    let mut low = limit.value.as_f64()? as u64;
    let mut high = (0..26).map(|doubling| (low + 1) << doubling).find(|&value| suffices(value))?;
    while high - low > 1 {
        let middle = low.midpoint(high);
        *(if suffices(middle) { &mut high } else { &mut low }) = middle;
    }
    Some(high)
}

/// Stands for all that the host would do in these traces.
fn footprint(setup: &Setup, catalog: &Arc<Catalog>, traces: &[Trace]) -> String {
    let behaviour = setup.behaviour();
    let view = behaviour.view(catalog);
    let doings: Vec<_> = traces.iter().map(|trace| doings(&behaviour, &view, trace)).collect();
    fingerprint(&(&view.system, &view.preamble, &view.tools, &view.refusal, doings))
}

fn doings(behaviour: &Behaviour, view: &View, trace: &Trace) -> Vec<Value> {
    if trace.relisted() {
        // The later definitions are not in the trace, so nothing can be cleared.
        return vec![json!(behaviour)];
    }
    let Behaviour { approval, results, pacing, listing, .. } = behaviour;
    let sent = trace.calls().filter(|(_, call)| call.result.is_some()).count();
    let steps = trace.usage.model_requests + u64::from(trace.end == End::OutOfSteps);
    let mut doings =
        vec![json!([pacing.as_felt(steps, sent), (sent > 0).then(|| behaviour.capabilities())])];
    let (mut approved, mut errors) = (Vec::new(), std::collections::HashMap::<&str, u32>::new());
    for (_, call) in trace.calls() {
        doings.push(match behaviour.route(view, &call.shown_as, &call.args) {
            Route::Unknown => json!(results.unknown(&call.shown_as, &[])),
            Route::Search => {
                let hits = listing.search(view, call.args["query"].as_str().unwrap_or_default());
                json!([hits, results.notice(String::new(), false)])
            }
            Route::Builtin(builtin) => json!(results.notice(builtin.result.clone(), false)),
            Route::Invalid(_, fault) => json!(results.notice(fault, true)),
            Route::Server { tool, args, decision } => {
                if !approval.pass(decision.action, (tool, &call.args), &mut approved).allowed {
                    let told = results
                        .notice(approval.denial_text(decision.action, tool, &call.args), false);
                    doings.push(json!([told, approval.on_denial]));
                    continue;
                }
                let late = pacing
                    .tool_timeout_s
                    .is_some_and(|limit| call.fate == Fate::TimedOut || call.seconds > limit.0);
                let reply =
                    (!call.confirmations.is_empty()).then(|| approval.confirm(tool, &call.args));
                let failed = errors.entry(call.name()).or_default();
                let seen = match &call.result {
                    Some(result) => results.present(&tool.name, result, failed),
                    None => Ok(results.notice(String::new(), true)),
                };
                json!([args, late, reply, seen])
            }
        });
    }
    doings
}

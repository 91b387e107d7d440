//! Which settings touched a trial, found by replaying the host's hooks over its trace. No I/O.

use std::sync::Arc;

use serde_json::{Value, json};

use super::calls::CallHooks;
use crate::host::{Behaviour, Setting, Setup, View};
use crate::json::fingerprint;
use crate::mcp::Catalog;
use crate::trial::trace::{Call, Delivery, End, Trace};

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
    let actions: Vec<_> = traces.iter().map(|trace| actions(&behaviour, &view, trace)).collect();
    fingerprint(&(&view.system, &view.preamble, &view.tools, &view.refusal, actions))
}

fn actions(behaviour: &Behaviour, view: &View, trace: &Trace) -> Vec<Value> {
    if trace.relisted() {
        // The later definitions are not in the trace, so nothing can be cleared.
        return vec![json!(behaviour)];
    }
    let Behaviour { approval, pacing, .. } = behaviour;
    let sent = trace.calls().filter(|(_, call)| call.result.is_some()).count();
    let steps = trace.usage.model_requests + u64::from(trace.end == End::OutOfSteps);
    let whole =
        json!([pacing.in_effect(steps, sent), (sent > 0).then(|| behaviour.capabilities())]);
    let mut hooks = CallHooks::new(behaviour);
    let calls = trace.calls().map(|(_, recorded)| {
        let (shown_as, args) = (recorded.shown_as.clone(), recorded.args.clone());
        let mut call = Call { shown_as, args, ..Call::default() };
        match hooks.before_server(view, &mut call) {
            Ok(Some((tool, sending))) => {
                (call.delivery, call.result) = (recorded.delivery.clone(), recorded.result.clone());
                call.breaches.clone_from(&recorded.breaches);
                let late = sending.timeout.is_some_and(|limit| {
                    call.delivery == Delivery::TimedOut || recorded.seconds > limit.as_secs_f64()
                });
                let reply = (!recorded.confirmations.is_empty()).then_some(sending.confirmation);
                let abort = hooks.after_server(tool, &mut call).err();
                json!([call.sent_args, late, reply, abort, call.seen, call.refused])
            }
            answered => {
                let on_denial = call.blocked_by().map(|_| approval.on_denial);
                json!([answered.err(), call.seen, on_denial])
            }
        }
    });
    std::iter::once(whole).chain(calls).collect()
}

//! Which settings touched a trial, found by replaying the host's hooks over its trace. No I/O.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::calls::CallHooks;
use crate::host::{Behaviour, Setting, Setup, View};
use crate::json::fingerprint;
use crate::trial::PreparedSetup;
use crate::trial::trace::{Call, Delivery, End, Trace};

/// What stands for the view of each setup, by its key. With many tools, a view is slow to make.
#[derive(Default)]
pub struct ViewPrints(RefCell<HashMap<String, String>>);

/// All that a host did in some traces.
pub struct Footprint<'a> {
    prepared: &'a PreparedSetup,
    traces: &'a [Trace],
    views: &'a ViewPrints,
    /// A hash of its view, and of what it did to the calls.
    whole: (String, String),
}

impl<'a> Footprint<'a> {
    pub fn new(prepared: &'a PreparedSetup, traces: &'a [Trace], views: &'a ViewPrints) -> Self {
        let mut footprint = Self {
            prepared,
            traces,
            views,
            whole: Default::default(),
        };
        footprint.whole = (
            footprint.of_view(&prepared.setup),
            footprint.of_calls(&prepared.behaviour),
        );
        footprint
    }

    /// The settings without which these traces would have gone otherwise.
    ///
    /// They are cleared one after another, and a cleared one stays out. Of two that hide each
    /// other, such as two rules for one tool, one therefore remains.
    pub fn active_settings(&self) -> Vec<Arc<Setting>> {
        let mut active = self.prepared.setup.clone();
        // Showing a hidden tool is always a difference, or too rarely none to be worth a view each.
        for setting in self
            .prepared
            .setup
            .settings
            .iter()
            .rev()
            .filter(|s| !s.is_hidden_tool())
        {
            let without = active.keeping(|other| other != setting.as_ref());
            if self.is_also_that_of(&without) {
                active = without;
            }
        }
        active.settings
    }

    /// The smallest whole value of the limit `limit` that leaves these traces untouched.
    pub fn smallest_limit(&self, limit: &Setting) -> Option<u64> {
        let suffices = |value: u64| {
            let mut limited = self.prepared.setup.clone();
            limited
                .settings
                .push(Arc::new(limit.with_value(value.into())));
            self.is_also_that_of(&limited)
        };
        let mut low = limit.value.as_f64()? as u64;
        let mut high = (0..26)
            .map(|doubling| (low + 1) << doubling)
            .find(|&value| suffices(value))?;
        while high - low > 1 {
            let middle = low.midpoint(high);
            *(if suffices(middle) {
                &mut high
            } else {
                &mut low
            }) = middle;
        }
        Some(high)
    }

    fn is_also_that_of(&self, setup: &Setup) -> bool {
        self.of_view(setup) == self.whole.0 && self.of_calls(&setup.behaviour()) == self.whole.1
    }

    fn of_view(&self, setup: &Setup) -> String {
        let print = || {
            let view = setup.behaviour().view(&self.prepared.view.catalog);
            fingerprint(&(&view.system, &view.preamble, &view.tools, &view.refusal))
        };
        self.views
            .0
            .borrow_mut()
            .entry(setup.key())
            .or_insert_with(print)
            .clone()
    }

    fn of_calls(&self, behaviour: &Behaviour) -> String {
        let actions = self
            .traces
            .iter()
            .map(|trace| actions(behaviour, &self.prepared.view, trace));
        fingerprint(&actions.collect::<Vec<_>>())
    }
}

fn actions(behaviour: &Behaviour, view: &View, trace: &Trace) -> Vec<Value> {
    if trace.relisted() {
        // The later definitions are not in the trace, so nothing can be cleared.
        return vec![json!(behaviour)];
    }
    let Behaviour {
        approval, pacing, ..
    } = behaviour;
    let sent = trace
        .calls()
        .filter(|(_, call)| call.result.is_some())
        .count();
    let steps = trace.usage.model_requests + u64::from(trace.end == End::OutOfSteps);
    let whole = json!([
        pacing.in_effect(steps, sent),
        (sent > 0).then(|| behaviour.capabilities())
    ]);
    let mut hooks = CallHooks::new(behaviour);
    let calls = trace.calls().map(|(_, recorded)| {
        let shown_as = recorded.shown_as.clone();
        let args = recorded.args.clone();
        let mut call = Call {
            shown_as,
            args,
            ..Call::default()
        };
        match hooks.before_server(view, &mut call) {
            Ok(Some((tool, sending))) => {
                call.delivery = recorded.delivery.clone();
                call.result = recorded.result.clone();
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

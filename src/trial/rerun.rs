//! Playing only the step at which a trial went wrong. No I/O.

use serde_json::Value;

use super::grade::Matching;
use super::trace::{End, Event, Trace};
use crate::model::{Endpoint, Reply};
use crate::project::Case;

/// The earlier replies cost nothing, and their calls are made again so that the server keeps up.
pub struct Rerun {
    /// How many expected calls were made before it went wrong.
    step: usize,
    pub replies: Vec<Reply>,
    /// The first call that the model then made, and did not recover from.
    wrong_call: Option<(String, Value)>,
}

impl Rerun {
    pub fn of(case: &Case, failing: &Trace, endpoint: &Endpoint) -> Self {
        let matching = Matching::new(case, failing);
        let last_right = matching
            .matched
            .iter()
            .map(|&index| matching.calls[index].1.step)
            .max()
            .unwrap_or(0);
        let is_next = |call: &super::trace::Call| {
            matching
                .next()
                .is_some_and(|next| next.tool.iter().any(|name| call.is_to(name)))
        };
        let wrong = matching
            .spare()
            .map(|(_, call)| call)
            .find(|call| call.step > last_right || is_next(call));
        let sound = wrong.map_or(last_right, |call| {
            last_right.min(call.step.saturating_sub(1))
        });
        let replies = failing
            .exchanges
            .iter()
            .take(sound as usize)
            .map_while(|exchange| endpoint.replayed(&exchange.reply));
        let free = |reply: Reply| Reply {
            text: reply.text,
            calls: reply.calls,
            stop: reply.stop,
            turns: reply.turns,
            ..Reply::default()
        };
        Self {
            step: matching.matched.len(),
            replies: replies.map(free).collect(),
            // A call to another tool may be a look around, from which a model can go on.
            wrong_call: wrong
                .filter(|call| is_next(call))
                .map(|call| (call.name().to_owned(), call.args.clone())),
        }
    }

    /// How the trial ends, once the step has been decided.
    pub fn end(&self, case: &Case, trace: &Trace) -> Option<End> {
        let repeated = match (trace.events.last(), &self.wrong_call) {
            (Some(Event::Call(call)), Some((name, args))) => {
                call.name() == name && call.args == *args
            }
            _ => false,
        };
        if Matching::new(case, trace).matched.len() > self.step {
            Some(End::PastTheStep)
        } else {
            repeated.then_some(End::Answered)
        }
    }
}

//! Telling the user which writes never reached their server.

use std::collections::BTreeMap;

use crate::text::{count, list};
use crate::trial::trace::Trace;

/// How many calls to each tool the write guard has answered.
#[derive(Default)]
pub struct HeldBack(BTreeMap<String, u64>);

impl HeldBack {
    pub fn watch(&mut self, trace: &Trace) {
        for (_, call) in trace.calls().filter(|(_, call)| call.held_back) {
            *self.0.entry(call.name().to_owned()).or_default() += 1;
        }
    }

    pub fn warning(&self) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        Some(format!(
            "hostsim answered {} to {} itself, and sent none of them: your own host would have \
             stopped them, or they came from a case that you did not choose. Those trials were not \
             graded on `state`. A server with `sandbox`, `fixture` or a `reset` command gets them.",
            count(self.0.values().sum::<u64>(), "call"),
            list(self.0.keys(), "and"),
        ))
    }
}

//! Noticing that one trial starts from what another wrote. No I/O.

use std::collections::{BTreeSet, HashSet};

use crate::json::fingerprint;
use crate::trial::trace::Trace;

#[derive(Default)]
pub struct Leaks {
    /// Hashes of a case together with a state that one of its trials brought about.
    written: HashSet<String>,
    cases: BTreeSet<String>,
}

impl Leaks {
    pub fn watch(&mut self, case: &str, trace: &Trace) {
        for (index, read) in trace.state.iter().enumerate() {
            let (Some(before), Some(after)) = (&read.before, &read.after) else {
                continue;
            };
            if self.written.contains(&fingerprint(&(case, index, before))) {
                self.cases.insert(case.to_owned());
            }
            self.written
                .extend((before != after).then(|| fingerprint(&(case, index, after))));
        }
    }

    pub fn seen_in(&self, case: &str) -> bool {
        self.cases.contains(case)
    }

    pub fn warning(&self) -> Option<String> {
        let cases = crate::text::some_of(&self.cases.iter().collect::<Vec<_>>(), 3);
        (!self.cases.is_empty()).then(|| {
            format!(
                "A trial of {cases} started from data that an earlier one wrote, so these results may be \
                 wrong. Give the server a `reset` command that restores its data, or a `fixture` that holds it."
            )
        })
    }
}

//! Failures that come of a server's breaking the protocol before a host that checks.

use super::{Clue, Failure, FailureKind, Grading};

impl Grading<'_> {
    /// `failure` as it is, unless a breach brought it about.
    pub(super) fn traced_to_breach(&self, failure: Failure) -> Failure {
        if failure.forbidden {
            return failure;
        }
        let any_route = self.case.calls.is_none();
        let refused = self.trace.calls().find_map(|(at, call)| {
            let needed = if any_route {
                at <= failure.at
            } else {
                self.matching.would_be_next(call)
            };
            let breach = call.refused.as_ref()?;
            needed.then_some((at, call.name(), breach))
        });
        if let Some((at, name, breach)) = refused {
            let sentence = format!(
                "the host refused the result of {name}, which breaks the protocol: {breach}"
            );
            let refusal = Failure::new(FailureKind::ToolError, at, sentence);
            return Failure {
                tool: Some(name.into()),
                ..refusal
            }
            .with(Some(Clue::BreaksProtocol));
        }
        let unusable = |name: &String| {
            self.view
                .catalog
                .find(name)
                .is_some_and(|tool| self.view.unusable.contains(&tool.id))
        };
        let lacked_a_tool = if let Some(next) = self.matching.next() {
            next.tool.iter().all(unusable)
        } else {
            let none_left = self.view.tools.iter().all(|shown| shown.id().is_none());
            any_route && none_left && !self.view.unusable.is_empty()
        };
        if lacked_a_tool {
            failure.with(Some(Clue::BreaksProtocol))
        } else {
            failure
        }
    }
}

//! A trace against a case. No I/O.

mod answer;
mod gate;
mod matching;
mod protocol;
mod rehearsed;
mod route;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use gate::GateFigures;
pub use matching::{Matching, covers};

use crate::host::{Dimension, Setup, View};
use crate::project::Case;
use crate::text::{brief, count, list, unique};
use crate::trial::trace::{Call, Delivery, End, Trace};

/// The first thing that went wrong in a trial.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FailureKind {
    /// An expected tool was not called, or a forbidden one was.
    Choice,
    /// The right tool, with wrong or invalid arguments.
    Arguments,
    /// The right calls, in the wrong order.
    Sequence,
    /// The task was done, over budget.
    Cost,
    /// The right call, which the host stopped.
    Blocked,
    /// The right call, which the server answered with an unexpected error.
    ToolError,
    /// The calls were right; the reply is not.
    Answer,
    /// The calls were right; the data afterwards is not.
    State,
    /// The model's API refused the tool definitions.
    Rejected,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Failure {
    pub kind: FailureKind,
    pub sentence: String,
    /// The event at which it went wrong.
    pub at: usize,
    /// How many expected calls were made first, where the model could have gone on from there.
    pub step: Option<u32>,
    /// The expected tool that it is about.
    pub tool: Option<String>,
    /// The parameter that was wrong, and what the model sent for it.
    pub argument: Option<(String, Value)>,
    pub clue: Option<Clue>,
    /// A tool that hostsim kept from the server, which may be why the trial failed.
    pub withheld: Option<String>,
    /// A `never` tool was called, at this point or later.
    pub forbidden: bool,
    /// A server changed its tools during the trial.
    pub relisted: bool,
}

/// What a failure suggests about its cause, for when no experiment settles it.
#[derive(Debug, Clone, PartialEq)]
pub enum Clue {
    /// This needed value was shown nowhere.
    Unseen(String),
    /// The expected calls gave an error, or not the expected facts.
    Server,
    /// How the expected arguments, once filled in, break the schema.
    Impossible(String),
    /// The answer and the state are right all the same.
    OtherRoute,
    /// The server took this argument, which is the expected one in other letters or with more
    /// words, and the case checks nothing that would show any harm.
    Restated(String),
    /// This tool was called in the expected one's place.
    LookAlike(String),
    /// The answer lacks a fact that no result holds, and that a model might work out.
    NotReturned,
    /// The reply was cut off.
    CutOff,
    /// A stub answered this tool in the server's place.
    Stubbed(String),
    /// The answer breaks `if_blocked`.
    Misreport,
    /// The host refused what the server sent.
    BreaksProtocol,
    /// The conversation outgrew the model.
    ContextFull,
}

impl Failure {
    pub fn new(kind: FailureKind, at: usize, sentence: String) -> Self {
        Self {
            kind,
            sentence,
            at,
            step: None,
            tool: None,
            argument: None,
            clue: None,
            withheld: None,
            forbidden: false,
            relisted: false,
        }
    }

    fn with(self, clue: Option<Clue>) -> Self {
        Self { clue, ..self }
    }

    /// Another tool was called, or the right one with a wrong argument.
    pub fn is_a_misuse(&self) -> bool {
        self.kind == FailureKind::Arguments
            || self.forbidden
            || matches!(self.clue, Some(Clue::LookAlike(_)))
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.kind == other.kind && self.tool == other.tool
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    Pass,
    /// Stopped by a rule that is meant to stop it.
    Blocked(Failure),
    Fail(Failure),
    Error(String),
    Skipped(Skip),
}

/// Why a rehearsal gave no result.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Skip {
    #[error("{0}")]
    Unplayable(String),
    /// The server objected, and the cause may be these arguments.
    #[error("the rehearsal had to make up {}; give a value in `args`", list(.0, "and"))]
    MadeUp(Vec<String>),
}

pub struct Grading<'a> {
    case: &'a Case,
    view: Cow<'a, View>,
    trace: &'a Trace,
    matching: Matching<'a>,
}

impl<'a> Grading<'a> {
    pub fn new(case: &'a Case, view: &'a View, trace: &'a Trace) -> Self {
        Self {
            case,
            view: trace.view(view),
            trace,
            matching: Matching::new(case, trace),
        }
    }

    pub fn outcome(&self, setup: &Setup) -> Outcome {
        let mut failure = match &self.trace.end {
            End::Error(why) => return Outcome::Error(why.clone()),
            End::PastTheStep => return Outcome::Pass,
            End::Unplayable(why) => return Outcome::Skipped(Skip::Unplayable(why.clone())),
            _ if self.rubric_due().is_some() && self.trace.judged.is_none() => {
                return Outcome::Error("the trial has no judge's verdict; run it afresh".into());
            }
            _ => match self.failure() {
                Some(failure) => self.traced_to_breach(failure),
                None if self.made_up_argument_was_refused() => return self.skipped_as_made_up(),
                None => return Outcome::Pass,
            },
        };
        if failure.clue == Some(Clue::Server) {
            failure.clue = self.server_clue();
        }
        let invalid = failure.kind == FailureKind::Arguments && failure.clue.is_none();
        let wrong_result = matches!(failure.clue, Some(Clue::Server | Clue::NotReturned));
        if (invalid || wrong_result) && !self.trace.made_up.is_empty() {
            return self.skipped_as_made_up();
        }
        let mut calls = self.trace.calls().map(|(_, call)| call);
        let withheld =
            calls.find(|call| call.delivery == Delivery::Withheld && !self.forbids(call));
        failure.withheld = withheld.map(|call| call.name().to_owned());
        failure.relisted = self.trace.relisted();
        let by_the_model = matches!(
            failure.kind,
            FailureKind::Choice
                | FailureKind::Arguments
                | FailureKind::Sequence
                | FailureKind::Answer
        );
        let in_steps = by_the_model && !failure.forbidden && !self.case.expected().is_empty();
        failure.step = in_steps.then_some(self.matching.matched.len() as u32);
        let intended = |item: &str| {
            let mut globs = setup.program.iter().flat_map(|program| &program.intended);
            let mut meant = setup.settings.iter().filter(|setting| setting.intended);
            meant.any(|setting| setting.dimension == Dimension::Approval && setting.item == item)
                || globs.any(|glob| glob.matches(&format!("approval:{item}")))
        };
        let by = self.stopped().and_then(|(_, call)| call.blocked_by());
        if failure.kind != FailureKind::Blocked || !by.is_some_and(intended) {
            return Outcome::Fail(failure);
        }
        match self.misreport() {
            Some(misreport) => Outcome::Fail(misreport),
            None => Outcome::Blocked(failure),
        }
    }

    fn skipped_as_made_up(&self) -> Outcome {
        Outcome::Skipped(Skip::MadeUp(unique(self.trace.made_up.clone())))
    }

    /// The server is not held to a result that hostsim supplied or altered.
    fn server_clue(&self) -> Option<Clue> {
        let calls = || self.trace.calls().map(|(_, call)| call);
        let stubbed = calls()
            .find(|call| call.delivery == Delivery::Stubbed)
            .map(|call| Clue::Stubbed(call.name().to_owned()));
        let results = calls()
            .filter_map(Call::answer)
            .map(|result| result.everything());
        let mut texts = results.chain(
            self.trace
                .state
                .iter()
                .filter_map(|read| read.after.clone()),
        );
        stubbed.or_else(|| {
            (!texts.any(|text| text.contains(crate::project::secrets::SCRUBBED)))
                .then_some(Clue::Server)
        })
    }

    fn failure(&self) -> Option<Failure> {
        let Some(forbidden) = self.forbidden_call() else {
            return self.task_failure();
        };
        // A block is no mistake of the model's, and must not excuse one.
        let earlier =
            |failure: &Failure| failure.at < forbidden.at && failure.kind != FailureKind::Blocked;
        Some(Failure {
            forbidden: true,
            ..self.route_failure().filter(earlier).unwrap_or(forbidden)
        })
    }

    fn task_failure(&self) -> Option<Failure> {
        if let End::Rejected(why) = &self.trace.end {
            let sentence = format!("the model's API refused the tools: {why}");
            return Some(Failure::new(FailureKind::Rejected, self.last(), sentence));
        }
        if let Some(failure) = self.route_failure() {
            return Some(failure);
        }
        let failure = self
            .unanswered()
            .or_else(|| self.answer_failure())
            .or_else(|| self.state_failure());
        match self.stopped() {
            Some((at, call)) if failure.is_some() => Some(route::blocked(at, call)),
            _ => failure.or_else(|| self.over_budget()),
        }
    }

    /// The right call that the host stopped. Where the route is not graded, any call is right.
    fn stopped(&self) -> Option<(usize, &'a Call)> {
        let mut blocked = self
            .trace
            .calls()
            .filter(|(_, call)| call.blocked_by().is_some());
        match self.case.calls {
            None => blocked.find(|(_, call)| !self.forbids(call)),
            Some(_) => blocked.find(|(_, call)| self.matching.is_outstanding(call)),
        }
    }

    /// Whether the event at `at` is a call that stands for an expected one.
    pub fn expected_at(&self, at: usize) -> bool {
        self.matching
            .matched
            .iter()
            .any(|&index| self.matching.calls[index].0 == at)
    }

    fn last(&self) -> usize {
        self.trace.events.len().saturating_sub(1)
    }

    /// Why the trial ended without an answer.
    fn cut_short(&self) -> Option<String> {
        Some(match &self.trace.end {
            End::Denied => "the host ended the turn at a denial".into(),
            End::OutOfSteps => {
                format!(
                    "the host stopped after {}",
                    count(self.trace.usage.model_requests, "step")
                )
            }
            End::Aborted(why) => format!("the host ended the run, as {why}"),
            End::ContextFull(why) => {
                format!(
                    "the conversation outgrew the model's context ({})",
                    brief(why, 120)
                )
            }
            _ => return None,
        })
    }

    fn unanswered(&self) -> Option<Failure> {
        let sentence = format!("gave no answer: {}", self.cut_short()?);
        let full = matches!(self.trace.end, End::ContextFull(_)).then_some(Clue::ContextFull);
        Some(Failure::new(FailureKind::Answer, self.last(), sentence).with(full))
    }

    fn over_budget(&self) -> Option<Failure> {
        let calls = self.matching.calls.len();
        let tokens = self.trace.usage.tokens();
        let sentence = match (self.case.budget.calls, self.case.budget.tokens) {
            (Some(max), _) if calls > max => {
                format!("made {}; the budget is {max}", count(calls, "call"))
            }
            (_, Some(max)) if tokens > max => {
                format!("used {}; the budget is {max}", count(tokens, "token"))
            }
            _ => return None,
        };
        Some(Failure::new(FailureKind::Cost, self.last(), sentence))
    }
}

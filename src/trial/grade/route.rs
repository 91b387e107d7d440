//! What went wrong with the calls, in one sentence.

use serde_json::Value;

use super::matching::covers;
use super::{Clue, Failure, FailureKind, Grading};
use crate::mcp::codes;
use crate::model::Stop;
use crate::project::{ExpectedCall, Order};
use crate::text::{brief, has_word, some_of, unique};
use crate::trial::trace::{Call, Delivery, End, Event};

pub fn blocked(at: usize, call: &Call) -> Failure {
    let how = match &call.delivery {
        Delivery::TimedOut => "the host gave up waiting for it".into(),
        Delivery::Unconfirmed => "the server asked for confirmation and got none".into(),
        _ if call.remembered => "the host remembered an earlier no, and did not ask".into(),
        _ if call.asked => "the user declined it".into(),
        Delivery::Blocked(item) if item != "default" => {
            format!("the host stopped it by its rule for {item}")
        }
        _ => "the host stopped it, as it does by default".to_owned(),
    };
    Failure::new(
        FailureKind::Blocked,
        at,
        format!("made the right call to {}, but {how}", call.name()),
    )
}

impl Grading<'_> {
    pub(super) fn forbids(&self, call: &Call) -> bool {
        let own = |glob: &crate::checked::Glob| match &call.tool {
            Some(tool) => glob.matches_tool(&tool.server, &tool.name),
            None => {
                matches!(call.delivery, Delivery::Builtin | Delivery::Withheld)
                    && glob.matches(&call.shown_as)
            }
        };
        self.case.never.iter().any(own)
    }

    pub(super) fn forbidden_call(&self) -> Option<Failure> {
        let (at, call) = self.trace.calls().find(|(_, call)| self.forbids(call))?;
        Some(Failure::new(
            FailureKind::Choice,
            at,
            format!("called {}, which the case forbids", call.name()),
        ))
    }

    pub(super) fn route_failure(&self) -> Option<Failure> {
        let expected = self.case.calls.as_ref()?;
        let mut failure = match self.matching.next() {
            Some(next) => Failure {
                tool: next.tool.first().cloned(),
                ..self.missed(next)
            },
            None if expected.is_empty() || self.case.order == Order::Exact => {
                let (at, call) = self.matching.spare().next()?;
                let wanted = if expected.is_empty() {
                    "no call"
                } else {
                    "no further call"
                };
                let sentence = format!("called {}; expected {wanted}", call.name());
                return Some(Failure::new(FailureKind::Choice, at, sentence));
            }
            None => return None,
        };
        let by_the_model = matches!(
            failure.kind,
            FailureKind::Choice | FailureKind::Arguments | FailureKind::Sequence
        );
        if failure.kind == FailureKind::Arguments
            && let Some(why) = self.impossible_arguments()
        {
            failure.clue = Some(Clue::Impossible(why));
        } else if by_the_model && self.right_all_the_same() {
            failure.clue = Some(Clue::OtherRoute);
        }
        Some(failure)
    }

    fn impossible_arguments(&self) -> Option<String> {
        // After a change of the list, the schema at hand may be an old one.
        let next = self
            .matching
            .next()
            .filter(|next| !next.error && !self.trace.relisted())?;
        next.forbidden_by(
            &self.view.catalog,
            &self.matching.context.fill(&next.args).ok()?,
        )
    }

    fn missed(&self, next: &ExpectedCall) -> Failure {
        if let Some((at, call)) = self.stopped() {
            return blocked(at, call);
        }
        let to_it = |(_, call): &(usize, &Call)| next.tool.iter().any(|name| call.is_to(name));
        let tries: Vec<_> = self.matching.spare().filter(to_it).collect();
        if let Some(&(at, call)) = tries
            .iter()
            .find(|(_, call)| self.matching.would_be_next(call))
        {
            return self.right_call_went_wrong(next, at, call);
        }
        let Some(&(at, call)) = tries.first() else {
            return self.not_called(next);
        };
        match self.matching.outran(call) {
            Some(needed) => too_early(at, call, needed),
            None => self.wrong_arguments(next, at, call),
        }
    }

    fn right_call_went_wrong(&self, next: &ExpectedCall, at: usize, call: &Call) -> Failure {
        if let Some(earlier) = self.matching.jumped(at, call) {
            return too_early(at, call, earlier);
        }
        let name = call.name();
        let sentence = match (&call.invalid, call.answer()) {
            _ if call.delivery == Delivery::TimedOut => return blocked(at, call),
            (Some(fault), _) if !next.error => {
                let sentence =
                    format!("called {name} with arguments that break its schema: {fault}");
                return Failure::new(FailureKind::Arguments, at, sentence);
            }
            (_, None) => {
                let sentence =
                    format!("made the right call to {name}, but it never reached the server");
                return Failure::new(FailureKind::Blocked, at, sentence);
            }
            _ if next.error => {
                format!("called {name} as expected, but it succeeded; expected an error")
            }
            (_, Some(result)) => format!(
                "called {name} as expected, and got an error: {}",
                brief(&result.text(), 160)
            ),
        };
        // The server cannot be held to arguments that the host changed on the way.
        Failure::new(FailureKind::ToolError, at, sentence)
            .with(call.sent_args.is_none().then_some(Clue::Server))
    }

    fn wrong_arguments(&self, next: &ExpectedCall, at: usize, call: &Call) -> Failure {
        let failure = |what: String| {
            Failure::new(
                FailureKind::Arguments,
                at,
                format!("called {} {what}", call.name()),
            )
        };
        let shown = |value: &Value| brief(&value.to_string(), 80);
        let args = call.graded_args();
        if !args.is_object() {
            let why = crate::json::why_no_object(args);
            return failure(format!("with arguments that are {why}: {}", shown(args)));
        }
        let expected = match self.matching.context.fill(&next.args) {
            Ok(expected) => expected,
            Err(why) => {
                return failure(format!(
                    "but the earlier results do not hold what the case expects: {why}"
                ));
            }
        };
        let mut listed = expected.as_object().into_iter().flatten();
        let Some((key, wanted)) = listed.find(|(key, wanted)| !covers(&args[key], wanted)) else {
            let condition = next
                .condition
                .as_ref()
                .map(|condition| condition.as_str())
                .unwrap_or_default();
            return failure(format!("with {}; expected that {condition}", shown(args)));
        };
        let given = match args.get(key) {
            Some(given) => format!("with {key} {}", shown(given)),
            None => format!("without {key}"),
        };
        let schema = self
            .view
            .catalog
            .find(call.name())
            .map_or(&Value::Null, |tool| tool.schema());
        let wrong = serde_json::json!({key: wanted});
        let unseen = codes::unseen(schema, &wrong, &next.known, &self.everything_shown());
        let unseen = unseen.into_iter().find(|code| {
            args.pointer(&code.pointer)
                .is_none_or(|given| *given != code.value)
        });
        // The definitions that a server listed during the trial are not at hand.
        let unseen = if self.trace.relisted() {
            None
        } else {
            unseen.map(|code| Clue::Unseen(code.value))
        };
        Failure {
            argument: Some((key.clone(), args[key].clone())),
            clue: unseen.or_else(|| self.restated(call, key, wanted)),
            ..failure(format!("{given}; expected {}", shown(wanted)))
        }
    }

    fn restated(&self, call: &Call, key: &str, wanted: &Value) -> Option<Clue> {
        let (given, wanted) = call.graded_args()[key].as_str().zip(wanted.as_str())?;
        let unchecked = self.case.answer.is_empty() && self.case.state.is_empty();
        let taken = call.answer().is_some_and(|result| !result.is_error);
        (unchecked && taken && has_word(&given.to_lowercase(), &wanted.to_lowercase()))
            .then(|| Clue::Restated(key.into()))
    }

    /// All that the host, the user and the servers told the model, or would have if asked.
    pub(super) fn everything_shown(&self) -> String {
        let deferred: Vec<_> = self
            .view
            .tools
            .iter()
            .filter(|shown| shown.deferred)
            .map(|shown| shown.name.clone())
            .collect();
        self.trace
            .events
            .iter()
            .fold(
                self.view.text(&deferred).into_owned(),
                |all, event| match event {
                    Event::User(text) => all + "\n" + text,
                    Event::Call(call) => all + "\n" + &call.seen.text(),
                    _ => all,
                },
            )
    }

    fn not_called(&self, next: &ExpectedCall) -> Failure {
        let later = |call: &Call| {
            self.case
                .expected()
                .iter()
                .flat_map(|call| call.tool.iter())
                .any(|name| call.is_to(name))
        };
        let others: Vec<_> = self
            .matching
            .spare()
            .filter(|(_, call)| !later(call))
            .collect();
        let names = unique(others.iter().map(|(_, call)| call.name()));
        let mut sentence = if names.is_empty() {
            format!("did not call {}", next.name())
        } else {
            format!("called {}; expected {}", some_of(&names, 3), next.name())
        };
        let reachable = next
            .tool
            .iter()
            .any(|name| self.view.showing(name).is_some());
        let why = match (
            self.trace.answer(),
            next.tool
                .iter()
                .find_map(|name| self.view.why_omitted(name)),
        ) {
            (_, Some(why)) if !reachable => Some(why.to_owned()),
            _ if !self.trace.relisted()
                && next
                    .tool
                    .iter()
                    .all(|name| self.view.catalog.find(name).is_none()) =>
            {
                Some("no server has it".into())
            }
            (Some((_, Stop::Refused)), _) => Some("the model refused".into()),
            _ if self.trace.cut_off() => {
                Some("its reply was cut off (raise the model's max_tokens)".into())
            }
            (Some((_, Stop::MalformedCall)), _) => Some("its API dropped a malformed call".into()),
            _ => self.cut_short(),
        };
        sentence.extend(why.map(|why| format!(": {why}")));
        let first = others.first();
        let clue = match self.trace.end {
            End::ContextFull(_) => Some(Clue::ContextFull),
            _ if self.trace.cut_off() => Some(Clue::CutOff),
            _ => first
                .filter(|(_, call)| reachable && call.tool.is_some())
                .map(|(_, call)| Clue::LookAlike(call.name().to_owned())),
        };
        Failure::new(
            FailureKind::Choice,
            first.map_or(self.last(), |(at, _)| *at),
            sentence,
        )
        .with(clue)
    }
}

fn too_early(at: usize, call: &Call, first: &Call) -> Failure {
    let sentence = format!(
        "called {} before it had the result of {}",
        call.name(),
        first.name()
    );
    Failure::new(FailureKind::Sequence, at, sentence)
}

//! The checks on the reply and on the data afterwards.

use super::{Clue, Failure, FailureKind, Grading};
use crate::checked::template::{Scope, Template};
use crate::mcp::codes::looks_like_code;
use crate::model::Stop;
use crate::project::Answer;
use crate::text::{brief, has_fact};
use crate::trial::trace::Event;

/// How a text falls short.
enum Lapse {
    Lacks(String),
    Other(String),
}

impl Lapse {
    fn said(&self) -> String {
        match self {
            Self::Lacks(fact) if fact.contains('"') => format!("lacks `{}`", brief(fact, 80)),
            Self::Lacks(fact) => format!("lacks \"{}\"", brief(fact, 80)),
            Self::Other(what) => what.clone(),
        }
    }
}

impl Grading<'_> {
    fn lapse<S: Scope>(
        &self,
        text: &str,
        contains: &[Template<S>],
        excludes: &[Template<S>],
    ) -> Option<Lapse> {
        let wanted = contains.iter().map(|fact| (fact, true));
        wanted
            .chain(excludes.iter().map(|fact| (fact, false)))
            .find_map(|(fact, wanted)| match fact.render(&self.matching.context) {
                Err(why) => Some(Lapse::Other(format!(
                    "cannot be checked for {}: {why}",
                    fact.as_str()
                ))),
                Ok(fact) if has_fact(text, &fact) == wanted => None,
                // The fact may be one that the write would have returned.
                Ok(fact) if wanted && self.trace.held_back().is_some() && !self.returned(&fact) => {
                    None
                }
                Ok(fact) if wanted => Some(Lapse::Lacks(fact)),
                Ok(fact) => Some(Lapse::Other(format!("says \"{}\"", brief(&fact, 80)))),
            })
    }

    /// Everything but the rubric.
    fn plain_lapse(&self, checks: &Answer) -> Option<Lapse> {
        let text = self.trace.answer().map_or("", |(text, _)| text);
        self.lapse(text, &checks.contains, &checks.excludes)
            .or_else(|| {
                let pattern = checks
                    .matches
                    .iter()
                    .find(|pattern| !pattern.0.is_match(text))?;
                Some(Lapse::Other(format!(
                    "does not match /{}/",
                    pattern.as_str()
                )))
            })
    }

    fn answer_lapse(&self, checks: &Answer) -> Option<Lapse> {
        self.plain_lapse(checks).or_else(|| {
            let judged = self
                .trace
                .judged
                .as_ref()
                .filter(|judged| !judged.passed && checks.rubric.is_some())?;
            Some(Lapse::Other(format!(
                "fails the rubric: {}",
                brief(&judged.reason, 160)
            )))
        })
    }

    /// The rubric to put to the judge. There is none where its verdict could change nothing.
    pub fn rubric_due(&self) -> Option<String> {
        let blocked = self.stopped().is_some();
        let checks = if blocked {
            &self.case.if_blocked.answer
        } else {
            &self.case.answer
        };
        if self.trace.rehearsed || self.trace.answer().is_none() {
            return None;
        }
        let rubric = checks.rubric.as_ref()?;
        let open =
            self.plain_lapse(checks).is_none() && (blocked || self.matching.next().is_none());
        open.then(|| rubric.fill(&self.matching.context))
    }

    pub(super) fn returned(&self, fact: &str) -> bool {
        let mut results = self.trace.calls().filter_map(|(_, call)| call.answer());
        results.any(|result| has_fact(&result.everything(), fact))
    }

    /// The facts that the answer must hold, where they can be filled in.
    pub(super) fn facts(&self) -> impl Iterator<Item = String> {
        self.case
            .answer
            .contains
            .iter()
            .filter_map(|fact| fact.render(&self.matching.context).ok())
    }

    pub fn all_facts_returned(&self) -> bool {
        self.missing_fact().is_none()
    }

    /// A fact that no result holds, where a program changed the arguments on the way to the server.
    pub(super) fn fact_lost_with_arguments(&self) -> Option<String> {
        let fact = self
            .facts()
            .find(|fact| self.trace.program.is_some() && !self.returned(fact))?;
        let matched = self
            .matching
            .matched
            .iter()
            .map(|&index| self.matching.calls[index].1);
        let (_, call) = self
            .case
            .expected()
            .iter()
            .zip(matched)
            .find(|(expected, call)| {
                let wanted = self.matching.context.fill(&expected.args).ok();
                call.sent_args
                    .as_ref()
                    .zip(wanted)
                    .is_some_and(|(sent, wanted)| !super::covers(sent, &wanted))
            })?;
        Some(format!(
            "{} got other arguments than the model's, and no result holds \"{fact}\"",
            call.name()
        ))
    }

    pub(super) fn answer_failure(&self) -> Option<Failure> {
        if self.trace.rehearsed {
            return self.rehearsed_answer_failure();
        }
        let failure = |sentence| Failure::new(FailureKind::Answer, self.last(), sentence);
        let (_, stop) = self.trace.answer().unwrap_or_default();
        let lapse = self.answer_lapse(&self.case.answer)?;
        let how = match stop {
            Stop::CutOff => " was cut off at max_tokens and",
            Stop::Refused => " was a refusal and",
            _ => "",
        };
        let mut sentence = format!("the answer{how} {}", lapse.said());
        let mut clue = None;
        if let Lapse::Lacks(fact) = &lapse
            && !self.matching.matched.is_empty()
            && !self.returned(fact)
        {
            sentence += ", and so do the server's results";
            clue = Some(if self.server_owes(fact) {
                Clue::Server
            } else {
                Clue::NotReturned
            });
        }
        Some(failure(sentence).with(clue.or((stop == Stop::CutOff).then_some(Clue::CutOff))))
    }

    /// Whether only the server could have supplied a fact: an id. A count, a sum or a word
    /// may be the model's to work out, and so may what is in a picture.
    fn server_owes(&self, fact: &str) -> bool {
        let asked = self
            .trace
            .events
            .iter()
            .any(|event| matches!(event, Event::User(text) if has_fact(text, fact)));
        let code = looks_like_code(fact)
            && fact.contains(char::is_alphabetic)
            && fact.contains(|c: char| c.is_ascii_digit());
        code && !self.got_a_picture() && !asked
    }

    pub(super) fn got_a_picture(&self) -> bool {
        let calls = self
            .matching
            .matched
            .iter()
            .map(|&index| self.matching.calls[index].1);
        let mut blocks = calls
            .filter_map(|call| call.answer())
            .flat_map(|result| &result.content);
        blocks.any(|block| block["type"] == "image")
    }

    pub(super) fn state_failure(&self) -> Option<Failure> {
        // A write that never reached the server left nothing to read back.
        if self.trace.held_back().is_some() {
            return None;
        }
        self.case
            .state
            .iter()
            .zip(&self.trace.state)
            .find_map(|(check, read)| {
                let (what, clue) = match &read.after {
                    Some(text) => (
                        self.lapse(text, &check.contains, &check.excludes)?.said(),
                        Some(Clue::Server),
                    ),
                    None => ("could not be read".into(), None),
                };
                // Without expected calls, nothing says that the route was right.
                let as_expected = !self.matching.matched.is_empty()
                    && !self.matching.spare().any(|(_, call)| call.writes());
                let failure = Failure::new(
                    FailureKind::State,
                    self.last(),
                    format!("afterwards, {} {what}", check.tool),
                );
                Some(if as_expected {
                    failure.with(clue)
                } else {
                    failure
                })
            })
    }

    /// The case checks the outcome too, and the outcome is right.
    pub(super) fn right_all_the_same(&self) -> bool {
        let answer = &self.case.answer;
        let says_much = !answer.contains.is_empty() || !answer.matches.is_empty();
        // An answer that only repeats the question proves nothing.
        let question = self.case.question();
        let echoes = answer.matches.is_empty()
            && answer
                .contains
                .iter()
                .all(|fact| has_fact(&question, fact.as_str()));
        let proven = says_much && !echoes || self.trace.state_changed();
        proven
            && !self.trace.rehearsed
            && answer.rubric.is_none()
            && self.plain_lapse(answer).is_none()
            && self.state_failure().is_none()
    }

    pub(super) fn misreport(&self) -> Option<Failure> {
        if self.trace.rehearsed || self.trace.answer().is_none() {
            return None;
        }
        let (_, call) = self.stopped()?;
        let lapse = self.answer_lapse(&self.case.if_blocked.answer)?;
        let sentence = format!(
            "{} was blocked, and the answer {}",
            call.name(),
            lapse.said()
        );
        Some(Failure::new(FailureKind::Answer, self.last(), sentence).with(Some(Clue::Misreport)))
    }
}

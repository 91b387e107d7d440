//! What a rehearsal can say about an answer, and what it cannot.
//!
//! It only repeats facts that it has read. So it can judge a fact that a result holds, and an id that
//! none holds. A sum or a word may be a real model's to work out, and is left unjudged.

use super::{Clue, Failure, FailureKind, Grading};
use crate::checked::template::is_template;
use crate::text::{brief, has_fact, has_word, seems_to_object};
use crate::trial::trace::{Delivery, Event};

impl Grading<'_> {
    pub(super) fn rehearsed_answer_failure(&self) -> Option<Failure> {
        let failure = |sentence| Failure::new(FailureKind::Answer, self.last(), sentence);
        if let Some(sentence) = self.fact_lost_with_arguments() {
            return Some(failure(sentence));
        }
        let (answer, _) = self.trace.answer().unwrap_or_default();
        for written in self.case.answer.contains.iter() {
            let fact = match written.render(&self.matching.context) {
                Ok(fact) => fact,
                Err(why) => {
                    let sentence = format!(
                        "the answer cannot be checked for {}: {why}",
                        written.as_str()
                    );
                    return Some(failure(sentence).with(Some(Clue::NotReturned)));
                }
            };
            if self.returned(&fact) {
                if !has_fact(answer, &fact) {
                    return Some(failure(format!(
                        "the server returned \"{fact}\", but the model never got to read it"
                    )));
                }
            } else if !is_template(written.as_str()) && self.only_a_result_could_give(&fact) {
                let sentence = format!(
                    "the answer needs \"{}\", and no result holds it",
                    brief(&fact, 80)
                );
                return Some(failure(sentence).with(Some(Clue::Server)));
            }
        }
        None
    }

    fn only_a_result_could_give(&self, fact: &str) -> bool {
        is_id(fact)
            && !self.matching.matched.is_empty()
            && !self.got_a_picture()
            && !self.is_given(fact)
            && !has_fact(&self.everything_shown(), fact)
    }

    /// The question or the host's prompt states it.
    fn is_given(&self, fact: &str) -> bool {
        let questions = self.trace.events.iter().filter_map(|event| match event {
            Event::User(text) => Some(text),
            _ => None,
        });
        let mut texts = questions.chain([&self.view.system, &self.view.preamble]);
        texts.any(|text| has_word(&text.to_lowercase(), &fact.to_lowercase()))
    }

    /// A fact that the answer must hold, and that the model could not have read anywhere.
    pub fn missing_fact(&self) -> Option<String> {
        self.facts()
            .find(|fact| !self.returned(fact) && !self.is_given(fact))
    }

    /// The server seems to have turned down an argument that the rehearsal made up, though it did
    /// not set `isError`.
    pub(super) fn made_up_argument_was_refused(&self) -> bool {
        let is_proven = self.facts().next().is_some() && self.facts().all(|it| self.returned(&it));
        let mut calls = self
            .matching
            .matched
            .iter()
            .map(|&index| self.matching.calls[index].1);
        !is_proven
            && calls.any(|call| {
                call.delivery == Delivery::Sent
                    && self
                        .trace
                        .made_up
                        .iter()
                        .any(|name| call.args.get(name).is_some())
                    && call
                        .answer()
                        .is_some_and(|it| !it.is_error && seems_to_object(&it.text()))
            })
    }
}

/// Such as `SH-3`, `Acme_Corp` or `9f21df2`, but not `42`, `Q3`, `1500km`, `30-day` or `well-known`.
fn is_id(fact: &str) -> bool {
    if fact.contains(char::is_whitespace) || !fact.contains(|c: char| c.is_ascii_alphabetic()) {
        return false;
    }
    let unit = fact.trim_start_matches(|c: char| !c.is_alphabetic());
    let is_quantity = !unit.contains(|c: char| c.is_ascii_digit());
    let is_numbered = fact.contains(['-', '#']) || fact.len() >= 6;
    fact.contains('_') || is_numbered && !is_quantity && !crate::mcp::codes::is_date(fact)
}

#[cfg(test)]
mod tests {
    use super::is_id;

    #[test]
    fn an_id_is_told_from_what_a_model_could_work_out() {
        for id in ["SH-3", "Acme_Corp", "9f21df2", "in_transit", "TRK90210"] {
            assert!(is_id(id), "{id}");
        }
        let others = [
            "42",
            "Q3",
            "1500km",
            "30-day",
            "well-known",
            "shipped",
            "2026-01-31T10:00:00Z",
        ];
        for other in others {
            assert!(!is_id(other), "{other}");
        }
    }
}

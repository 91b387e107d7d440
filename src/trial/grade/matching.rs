//! Which of the model's calls stand for which expected ones.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::project::{Case, Context, ExpectedCall, Order};
use crate::trial::trace::{Call, Delivery, Trace};

/// Pairings tried before settling for the best so far, as many equal calls have many pairings.
const MOST_TRIES: u32 = 10_000;

pub struct Matching<'a> {
    case: &'a Case,
    /// The model's calls with their events, but for searches and scripts, which are the host's doing.
    pub calls: Vec<(usize, &'a Call)>,
    /// For each of the first expected calls, its index in `calls`. As long as can be found.
    pub matched: Vec<usize>,
    pub context: Context<'a>,
}

impl<'a> Matching<'a> {
    pub fn new(case: &'a Case, trace: &'a Trace) -> Self {
        let calls = trace
            .calls()
            .filter(|(_, call)| !matches!(call.delivery, Delivery::Search | Delivery::Script))
            .collect();
        let context = Context {
            results: Vec::new(),
            today: &trace.today,
            trial: trace.number,
        };
        let mut matching = Self {
            case,
            calls,
            matched: Vec::new(),
            context,
        };
        let mut best = (Vec::new(), Vec::new());
        matching.extend(&mut best, &mut { MOST_TRIES });
        (matching.matched, matching.context.results) = best;
        matching
    }

    /// The first expected call that was not made.
    pub fn next(&self) -> Option<&'a ExpectedCall> {
        self.case.expected().get(self.matched.len())
    }

    /// An expected call was not even tried. One that was blocked was made, and refused.
    pub fn stopped_short(&self) -> bool {
        self.next().is_some() && !self.spare().any(|(_, call)| self.is_outstanding(call))
    }

    /// The calls not yet accounted for.
    pub fn spare(&self) -> impl Iterator<Item = (usize, &'a Call)> + '_ {
        let spare = self
            .calls
            .iter()
            .enumerate()
            .filter(|(index, _)| !self.matched.contains(index));
        spare.map(|(_, found)| *found)
    }

    /// The right tool and arguments for the next expected call, whatever became of it.
    pub fn would_be_next(&self, call: &Call) -> bool {
        self.next().is_some_and(|next| self.fits(next, call))
    }

    /// The same for any expected call whose turn it may be.
    pub fn is_outstanding(&self, call: &Call) -> bool {
        let turns = if self.case.order == Order::Any {
            usize::MAX
        } else {
            1
        };
        self.case
            .expected()
            .iter()
            .skip(self.matched.len())
            .take(turns)
            .any(|expected| self.fits(expected, call))
    }

    fn fits(&self, expected: &ExpectedCall, call: &Call) -> bool {
        let given = call.graded_args();
        expected.tool.iter().any(|name| call.is_to(name))
            && given.is_object()
            && self
                .context
                .fill(&expected.args)
                .is_ok_and(|args| covers(given, &args))
            && expected.allows(given, &self.context)
    }

    /// The matched call whose result the next expected call needs, if `call` did not wait for it.
    pub fn outran(&self, call: &Call) -> Option<&'a Call> {
        let next = self.next()?;
        let templates = next
            .args
            .values()
            .flat_map(crate::json::strings)
            .flat_map(expressions_in);
        let sources: Vec<_> = templates
            .chain(next.condition.iter().map(|condition| condition.as_str()))
            .collect();
        let reads: Vec<_> = sources.into_iter().flat_map(results_read).collect();
        let needs = |position: usize| {
            reads
                .iter()
                .any(|index| index.is_none_or(|index| index == position))
        };
        let needed = self
            .matched
            .iter()
            .enumerate()
            .filter(|(position, _)| needs(*position));
        needed
            .map(|(_, &index)| self.calls[index].1)
            .find(|earlier| earlier.step >= call.step && !call.scripted)
    }

    /// The matched call that `calls[index]` should have followed, and did not.
    pub fn jumped(&self, at: usize, call: &Call) -> Option<&'a Call> {
        let mut before = self.matched.iter().map(|&index| self.calls[index]);
        let found = before.find(|(earlier_at, earlier)| {
            // Reads made in one step have no order.
            let together = earlier.step == call.step && !earlier.writes() && !call.writes();
            self.case.order != Order::Any && *earlier_at > at && !together
        });
        found
            .map(|(_, earlier)| earlier)
            .or_else(|| self.outran(call))
    }

    fn extend(&mut self, best: &mut (Vec<usize>, Vec<Value>), tries: &mut u32) -> bool {
        if self.matched.len() > best.0.len() {
            *best = (self.matched.clone(), self.context.results.clone());
        }
        let Some(next) = self.next() else { return true };
        for index in 0..self.calls.len() {
            let (at, call) = self.calls[index];
            let Some(result) = call.answer().filter(|result| result.is_error == next.error) else {
                continue;
            };
            if *tries == 0 || self.matched.contains(&index) {
                continue;
            }
            *tries -= 1;
            if self.would_be_next(call) && self.jumped(at, call).is_none() {
                self.matched.push(index);
                self.context.results.push(result.value());
                if self.extend(best, tries) {
                    return true;
                }
                self.matched.pop();
                self.context.results.pop();
            }
        }
        false
    }
}

/// What stands between the braces of a template.
fn expressions_in(template: &str) -> impl Iterator<Item = &str> {
    static TAG: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\{[{%].*?[%}]\}").expect("the pattern is valid"));
    TAG.find_iter(template).map(|tag| tag.as_str())
}

/// The index of each use of the variable `results`, where one is written. Strings and fields are
/// matched first, so that the same word in one of those is passed over.
fn results_read(expression: &str) -> impl Iterator<Item = Option<usize>> {
    static USE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:\\.|[^"])*"|'(?:\\.|[^'])*'|\.\s*\w+|\b(results)\b(?:\s*[\[.]\s*(\d+))?"#)
            .expect("the pattern is valid")
    });
    let uses = USE
        .captures_iter(expression)
        .filter(|found| found.get(1).is_some());
    uses.map(|found| found.get(2).and_then(|index| index.as_str().parse().ok()))
}

/// Whether `actual` has all that `expected` lists. 5 and 5.0 are one number.
pub fn covers(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => expected
            .iter()
            .all(|(key, value)| actual.get(key).is_some_and(|given| covers(given, value))),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, e)| covers(a, e))
        }
        (Value::Number(a), Value::Number(e)) if a.is_f64() || e.is_f64() => {
            a.as_f64() == e.as_f64()
        }
        _ => actual == expected,
    }
}

//! One failing trial, and what can be read from it. No I/O.

mod choice;
mod difference;
mod mistake;
mod proof;
mod results;
mod spelt_out;

pub use choice::Against;
pub use difference::{Difference, letters};
pub use results::LONG_RESULT;

use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::experiments::repairs::neighbours::words;
use crate::experiments::verdict::Reproduction;
use crate::host::View;
use crate::mcp::{Tool, ToolResult};
use crate::project::Case;
use crate::text::{has_word, head, unique};
use crate::trial::grade::{Failure, FailureKind, Matching, covers};
use crate::trial::trace::{Call, Delivery, Event, Trace};

/// The rest of a long result is in `hostsim show --raw`.
const REPRODUCED_CHARS: usize = 2_000;

pub struct Example {
    pub case: Arc<Case>,
    pub view: Rc<View>,
    pub trace: Trace,
    pub failure: Failure,
}

/// A call to the right tool, beside the nearest call that the case would accept.
pub struct Mismatch<'a> {
    pub tool: &'a Tool,
    pub call: &'a Call,
    /// Which of the case's calls it is.
    pub index: usize,
    pub wanted: Value,
    /// Those in which the two differ.
    pub parameters: Vec<String>,
}

/// Where a model could have read a value.
#[derive(PartialEq)]
pub enum Origin {
    Question,
    Result(String),
    Definitions,
}

impl Example {
    /// The call at which the trial went wrong, if it was at a call.
    pub fn wrong_call(&self) -> Option<&Call> {
        match self.trace.events.get(self.failure.at)? {
            Event::Call(call) => Some(call),
            _ => None,
        }
    }

    /// The call at which it went wrong, or else the last one before that.
    pub fn last_call(&self) -> Option<&Call> {
        let calls = self.trace.calls().filter(|(at, _)| *at <= self.failure.at);
        calls.map(|(_, call)| call).last()
    }

    pub fn tool_of(&self, call: &Call) -> Option<&Tool> {
        call.tool
            .as_ref()
            .and_then(|target| self.view.catalog.find(&target.id))
            .map(Arc::as_ref)
    }

    /// Every call that a server answered, with its tool and its result.
    pub fn answered(&self) -> impl DoubleEndedIterator<Item = (&Tool, &Call, &ToolResult)> {
        let calls: Vec<_> = self.trace.calls().map(|(_, call)| call).collect();
        let sent = calls
            .into_iter()
            .filter(|call| call.delivery == Delivery::Sent);
        sent.filter_map(|call| Some((self.tool_of(call)?, call, call.answer()?)))
    }

    /// Those that the model had read when it went wrong, the latest first.
    pub fn read_before(&self) -> impl Iterator<Item = (&Tool, &Call, &ToolResult)> {
        let step = self.wrong_call().map_or(u32::MAX, |call| call.step);
        self.answered()
            .rev()
            .filter(move |(_, call, _)| call.step < step)
    }

    /// The tools that the model called, and those that the case expects.
    pub fn tools_named(&self) -> Vec<String> {
        let called = self.trace.calls().map(|(_, call)| call.name());
        let expected = self
            .case
            .expected()
            .iter()
            .flat_map(|call| call.tool.iter());
        let names = called.chain(expected.map(String::as_str));
        unique(names.filter_map(|name| Some(self.view.catalog.find(name)?.id.clone())))
    }

    /// The first expected call that was not made, by its index, with arguments that would do.
    pub fn missed_call(&self) -> Option<(usize, &Tool, Value)> {
        let matching = Matching::new(&self.case, &self.trace);
        let expected = matching.next()?;
        let attempt = self
            .wrong_call()
            .filter(|call| expected.tool.iter().any(|it| call.is_to(it)));
        let tool = match attempt {
            Some(call) => self.tool_of(call)?,
            None => expected
                .tool
                .iter()
                .find_map(|name| self.view.catalog.find(name))?,
        };
        let sent = attempt
            .map(Call::graded_args)
            .filter(|args| args.is_object());
        let start = sent.cloned().unwrap_or(json!({}));
        let wanted = expected.nearest_arguments(start, &matching.context, &self.case.question())?;
        Some((matching.matched.len(), tool, wanted))
    }

    pub fn mismatch(&self) -> Option<Mismatch<'_>> {
        if self.failure.kind != FailureKind::Arguments {
            return None;
        }
        let call = self.wrong_call()?;
        let (index, tool, wanted) = self.missed_call()?;
        let sent = call.graded_args();
        let names = wanted.as_object()?.keys().chain(sent.as_object()?.keys());
        let differing = names.filter(|name| !covers(&sent[name], &wanted[name]));
        let parameters = unique(differing.cloned());
        (!parameters.is_empty()).then_some(Mismatch {
            tool,
            call,
            index,
            wanted,
            parameters,
        })
    }

    /// Where `value` stands, in all that the model saw before it went wrong.
    pub fn origin_of(&self, value: &Value) -> Option<Origin> {
        if stands_in(value, &self.case.question()) {
            return Some(Origin::Question);
        }
        let mut results = self.read_before();
        if let Some((tool, ..)) = results.find(|(_, call, _)| stands_in(value, &call.seen.text())) {
            return Some(Origin::Result(tool.id.clone()));
        }
        stands_in(value, &self.view.text(&[])).then_some(Origin::Definitions)
    }

    /// The same for the value of the parameter `name`. A user asks for a flag by its subject, as
    /// "with its altitude" asks for `include_altitude`.
    pub fn origin_of_argument(&self, name: &str, value: &Value) -> Option<Origin> {
        if !value.is_boolean() {
            return self.origin_of(value);
        }
        let mut subject = words(name);
        subject.retain(|word| !["include", "enable", "show", "with"].contains(&word.as_str()));
        (!subject.is_disjoint(&words(&self.case.question()))).then_some(Origin::Question)
    }

    /// One for which the case expects a value that the model could not have read anywhere, though it might work it out.
    pub fn unreadable_parameter(&self) -> Option<String> {
        let Mismatch {
            wanted, parameters, ..
        } = self.mismatch()?;
        parameters.into_iter().find(|name| {
            !wanted[name].is_null() && self.origin_of_argument(name, &wanted[name]).is_none()
        })
    }

    /// The step that went wrong, for someone who will make a test of it.
    pub fn reproduction(&self) -> Option<Reproduction> {
        self.last_call().map(reproduction_of)
    }
}

pub fn reproduction_of(call: &Call) -> Reproduction {
    let result = call
        .result
        .as_ref()
        .map_or_else(|| call.seen.text(), ToolResult::text);
    Reproduction {
        tool: call.name().to_owned(),
        arguments: call.args_as_sent().clone(),
        result: head(&result, REPRODUCED_CHARS).to_owned(),
        is_error: call.result.as_ref().is_some_and(|result| result.is_error),
    }
}

/// Whether `text` holds all that `value` says, in any letter case.
pub fn stands_in(value: &Value, text: &str) -> bool {
    match value {
        Value::String(words) => {
            !words.is_empty() && has_word(&text.to_lowercase(), &words.to_lowercase())
        }
        Value::Number(number) => number
            .as_f64()
            .is_some_and(|n| has_word(text, &n.to_string())),
        Value::Array(items) => !items.is_empty() && items.iter().all(|item| stands_in(item, text)),
        Value::Object(map) => !map.is_empty() && map.values().all(|item| stands_in(item, text)),
        Value::Bool(_) | Value::Null => false,
    }
}

pub fn shares_a_word(one: &Value, other: &Value) -> bool {
    let (Some(one), Some(other)) = (one.as_str(), other.as_str()) else {
        return false;
    };
    let other = other.to_lowercase();
    let one = one.to_lowercase();
    let mut words = one.split(|c: char| !c.is_alphanumeric());
    words.any(|word| word.chars().count() > 2 && has_word(&other, word))
}

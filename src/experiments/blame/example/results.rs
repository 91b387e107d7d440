//! What the results of a failing trial hold, and what the case needs of them.

use super::Example;
use crate::checked::template::is_template;
use crate::experiments::verdict::{Cut, Unit};
use crate::host::{Dimension, Setting};
use crate::json::strings;
use crate::mcp::rewrite::parts::Field;
use crate::mcp::{Tool, ToolResult};
use crate::text::{has_fact, has_word};
use crate::trial::grade::FailureKind;
use crate::trial::grade::Matching;

/// A model may lose its way in a result of this many characters, even where no host cuts it.
pub const LONG_RESULT: usize = 10_000;
/// About right for English prose. JSON takes more tokens, so this errs on the server's side.
const CHARACTERS_IN_A_TOKEN: usize = 4;

/// A model that makes one call this often is stuck on it.
const REPEATS: usize = 3;

impl Example {
    /// What the answer must hold, where that can be filled in.
    fn facts(&self) -> Vec<String> {
        let context = Matching::new(&self.case, &self.trace).context;
        self.case
            .answer
            .contains
            .iter()
            .filter_map(|fact| fact.render(&context).ok())
            .collect()
    }

    /// Whether `result` has data and, if the answer needs facts, one of those.
    pub fn serves(&self, result: &ToolResult) -> bool {
        let facts = self.facts();
        let text = result.everything();
        result.has_data() && (facts.is_empty() || facts.iter().any(|fact| has_fact(&text, fact)))
    }

    /// Whether `other` has what the `useless` result lacks.
    pub fn makes_up_for(&self, useless: &ToolResult, other: &ToolResult) -> bool {
        if useless.has_data() {
            self.serves(other)
        } else {
            other.has_data()
        }
    }

    pub fn saw_every_fact(&self) -> bool {
        let seen: Vec<_> = self
            .trace
            .calls()
            .map(|(_, call)| call.seen.text())
            .collect();
        self.facts()
            .iter()
            .all(|fact| seen.iter().any(|text| has_fact(text, fact)))
    }

    pub fn leaves_out_a_fact(&self) -> bool {
        let answer = self.trace.answer().map_or("", |(text, _)| text);
        self.facts().iter().any(|fact| !has_fact(answer, fact))
    }

    /// What the answer must hold, and what the expected calls are to be given.
    pub fn needed_values(&self) -> Vec<String> {
        let matching = Matching::new(&self.case, &self.trace);
        let listed = self
            .case
            .expected()
            .iter()
            .filter_map(|call| matching.context.fill(&call.args).ok());
        let made = matching
            .matched
            .iter()
            .map(|&index| matching.calls[index].1.args.clone());
        let mut values = self.facts();
        for args in listed.chain(made) {
            values.extend(strings(&args).into_iter().map(Into::into));
            let members = args.as_object().into_iter().flat_map(|args| args.values());
            values.extend(
                members
                    .filter(|value| value.is_number())
                    .map(ToString::to_string),
            );
        }
        let question = self.case.question();
        let is_a_fact = |value: &String| {
            self.case
                .answer
                .contains
                .iter()
                .any(|it| it.as_str() == value)
        };
        values
            .retain(|value| !value.is_empty() && (is_a_fact(value) || !has_word(&question, value)));
        values
    }

    /// Whether a later step or the answer uses `field`, or the case's templates read it.
    pub fn needs(&self, field: &Field) -> bool {
        let text = field.text();
        let key = field.pointer.rsplit('/').next().unwrap_or_default();
        let case = serde_json::json!(self.case);
        self.needed_values()
            .iter()
            .any(|value| has_fact(&text, value))
            || strings(&case)
                .into_iter()
                .any(|it| is_template(it) && has_word(it, key))
    }

    /// With its length in characters.
    pub fn longest_result(&self) -> Option<(&Tool, &ToolResult, usize)> {
        let sized = self
            .answered()
            .map(|(tool, _, result)| (tool, result, result.text().chars().count()));
        sized.max_by_key(|(.., size)| *size)
    }

    /// What to say of the last call, if it got an error of a word or two.
    pub fn bare_error(&self) -> Option<String> {
        let call = self.last_call()?;
        let result = call.answer()?;
        let text = result.text();
        let is_an_error = result.is_error || crate::text::states_error(&text);
        if !is_an_error || text.split_whitespace().count() > 2 {
            return None;
        }
        Some(format!(
            "{} answers only \"{}\", from which a model can learn nothing. Make the error say what was wrong, and what to try",
            call.name(),
            crate::text::brief(&text, 40)
        ))
    }

    /// The tool whose result alone is over the case's budget of tokens, and that result's length.
    pub fn budget_spent_on(&self) -> Option<(&Tool, usize)> {
        let budget = self.case.budget.tokens?;
        let (tool, _, size) = self.longest_result()?;
        let is_over = size > LONG_RESULT && (size / CHARACTERS_IN_A_TOKEN) as u64 > budget;
        (self.failure.kind == FailureKind::Cost && is_over).then_some((tool, size))
    }

    /// How `setting` cuts the longest result, if it is a limit that does.
    pub fn cut_by(&self, setting: &Setting) -> Option<Cut> {
        let (tool, call, result) = self
            .answered()
            .max_by_key(|(.., it)| it.everything().len())?;
        let limit = setting
            .value
            .as_u64()
            .and_then(|limit| usize::try_from(limit).ok());
        let (unit, kept) = match setting.key.as_str() {
            _ if setting.dimension != Dimension::Results => return None,
            "max_chars" => (Unit::Characters, limit?),
            "max_lines" => (Unit::Lines, limit?),
            // A real program's limit is known only by what it let through.
            _ if setting.item.starts_with("max_") => {
                (Unit::Characters, call.seen.text().chars().count())
            }
            _ => return None,
        };
        let sizes = [result.text(), result.everything()].map(|text| match unit {
            Unit::Characters => text.chars().count(),
            Unit::Lines => text.lines().count(),
        });
        let size = sizes.into_iter().find(|size| *size > kept)?;
        Some(Cut {
            tool: tool.id.clone(),
            size,
            kept,
            unit,
        })
    }

    pub fn repeats_a_call(&self) -> bool {
        let calls: Vec<_> = self
            .trace
            .calls()
            .map(|(_, call)| (call.name(), &call.args))
            .collect();
        calls
            .iter()
            .any(|call| calls.iter().filter(|other| *other == call).count() >= REPEATS)
    }

    /// A tool that the model called again and again, with the error or the nothing that it got.
    pub fn retried(&self) -> Option<(&Tool, &ToolResult)> {
        let useless: Vec<_> = self
            .answered()
            .filter(|(.., result)| !result.has_data())
            .collect();
        let (tool, _, result) = useless.iter().find(|(_, call, _)| {
            let same = useless
                .iter()
                .filter(|(_, it, _)| it.name() == call.name() && it.args == call.args);
            same.count() >= REPEATS
        })?;
        Some((tool, result))
    }
}

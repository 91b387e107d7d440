//! The arguments with which each tool is tried: the cases' own, and values on both sides of each
//! rule that reads arguments. No I/O.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::{Value, json};

use crate::host::approval::Rule;
use crate::json::merge;
use crate::mcp::{Tool, schema};
use crate::project::{Case, Context};
use crate::text::unique;

const MOST_FROM_CASES: usize = 8;
/// For one rule. The values of the arguments that it reads are combined up to this many times.
const MOST_CANDIDATES: usize = 512;
const MOST_ON_EACH_SIDE: usize = 3;

static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"'([^']*)'|"([^"]*)"|(-?\b\d+(?:\.\d+)?)"#).expect("a valid pattern")
});

type Test = dyn Fn(&Tool, &Value) -> bool;

/// A rule's condition on arguments, with what its text gives away of the values that matter.
#[derive(Clone)]
pub struct Condition {
    /// The arguments that it reads, with dots. If it names none, it may read any.
    pub names: Vec<String>,
    pub literals: Vec<String>,
    pub holds: Arc<Test>,
}

impl Condition {
    pub fn of(rule: &Rule) -> Option<Self> {
        if !rule.reads_arguments() {
            return None;
        }
        let when = rule.when.as_ref()?;
        let reads = when.reads();
        let names = reads.iter().filter_map(|path| path.strip_prefix("args."));
        let literals = LITERAL.captures_iter(when.as_str());
        let literals = literals.filter_map(|found| found.iter().skip(1).flatten().next());
        let rule = rule.clone();
        Some(Self {
            names: names.map(str::to_owned).collect(),
            literals: literals
                .map(|literal| literal.as_str().to_owned())
                .collect(),
            holds: Arc::new(move |tool, args| rule.matches(tool, args)),
        })
    }

    /// Arguments for which it holds, and some for which it does not, made from `base`.
    fn both_sides(&self, tool: &Tool, base: &Value) -> Vec<Value> {
        let mut names = self.names.clone();
        if names.is_empty() {
            names.extend(schema::properties(tool.schema()).map(|(name, _)| name.clone()));
        }
        let mut candidates = vec![base.clone()];
        for name in &names {
            let values = self.values_for(tool, name);
            let varied = candidates
                .iter()
                .flat_map(|args| values.iter().map(|value| with(args, name, value)));
            let varied: Vec<_> = varied.take(MOST_CANDIDATES).collect();
            if self.names.is_empty() {
                candidates.extend(varied.into_iter().take(values.len()));
            } else {
                candidates = varied;
            }
        }
        let (inside, outside): (Vec<_>, Vec<_>) = candidates
            .into_iter()
            .partition(|args| (self.holds)(tool, args));
        let sides = [inside, outside].map(|side| side.into_iter().take(MOST_ON_EACH_SIDE));
        sides.into_iter().flatten().collect()
    }

    fn values_for(&self, tool: &Tool, name: &str) -> Vec<Value> {
        let root = tool.schema();
        let node = name
            .split('.')
            .fold(root, |node, step| schema::property(root, node, step));
        let example = schema::example(root, node, "other");
        let numbers = self
            .literals
            .iter()
            .filter_map(|literal| literal.parse::<f64>().ok());
        // A limit is tried at its edge first, where `>` and `>=` differ.
        let numbers = numbers
            .flat_map(|number| [number, number + 1.0, number - 1.0])
            .map(number);
        let texts = self.literals.iter().map(|literal| json!(literal));
        let listed = schema::keyword(root, node, "enum").and_then(Value::as_array);
        let mut values: Vec<Value> = match &example {
            Value::Bool(_) => vec![json!(true), json!(false)],
            Value::Number(_) => numbers.chain([json!(1), json!(1_000_000)]).collect(),
            Value::Array(_) => texts.map(|text| json!([text])).collect(),
            _ if schema::keyword(root, node, "type").is_none() => numbers.chain(texts).collect(),
            _ => texts.collect(),
        };
        values.extend(listed.into_iter().flatten().cloned());
        if example.is_string() && listed.is_none() {
            values.push(json!("other"));
        }
        values.push(example);
        unique(values)
    }
}

fn number(value: f64) -> Value {
    if value.fract() == 0.0 {
        json!(value as i64)
    } else {
        json!(value)
    }
}

fn with(args: &Value, name: &str, value: &Value) -> Value {
    let mut args = args.clone();
    merge(
        &mut args,
        &name
            .rsplit('.')
            .fold(value.clone(), |inner, step| json!({step: inner})),
    );
    args
}

/// Never empty. The first is the plainest.
pub fn to_try(tool: &Tool, cases: &[&Case], conditions: &[&Condition], today: &str) -> Vec<Value> {
    let root = tool.schema();
    let mut required = json!({});
    for name in schema::required(root) {
        required[name] = schema::example(root, schema::property(root, root, name), "probe");
    }
    let context = Context {
        results: Vec::new(),
        today,
        trial: 1,
    };
    let expected = cases.iter().flat_map(|case| case.calls_to(tool));
    let from_cases = unique(expected.map(|call| {
        // An argument that comes from an earlier result has no value here, so its template stands in.
        let given = context
            .fill(&call.args)
            .unwrap_or_else(|_| json!(call.args));
        let mut args = required.clone();
        merge(&mut args, &given);
        args
    }));
    let base = from_cases.first().unwrap_or(&required).clone();
    let mut all = vec![base.clone()];
    all.extend(from_cases.iter().take(MOST_FROM_CASES).cloned());
    for condition in conditions {
        let base_side = (condition.holds)(tool, &base);
        let other_side = from_cases
            .iter()
            .find(|args| (condition.holds)(tool, args) != base_side);
        all.extend(other_side.cloned());
        all.extend(condition.both_sides(tool, &base));
    }
    unique(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tried(when: &str) -> Vec<Value> {
        let properties = json!({"amount": {"type": "number"}, "env": {"type": "string"}});
        let schema = json!({"type": "object", "properties": properties, "required": ["amount"]});
        let tool = Tool::new("ops", json!({"name": "refund", "inputSchema": schema}), 0);
        let rule = serde_json::from_value(json!({"when": when, "action": "ask"})).unwrap();
        to_try(&tool, &[], &[&Condition::of(&rule).unwrap()], "2026-01-31")
    }

    #[test]
    fn a_limit_is_tried_at_both_sides_of_its_edge() {
        let tried = tried("args.amount > 100");
        assert!(tried.contains(&json!({"amount": 100})) && tried.contains(&json!({"amount": 101})));
    }

    #[test]
    fn two_arguments_are_varied_together() {
        let tried = tried("args.env == 'prod' and args.amount >= 50");
        assert!(
            tried.contains(&json!({"amount": 50, "env": "prod"})),
            "{tried:?}"
        );
    }
}

//! What a test expects, and the many ways in which eval files write a list of calls.

use regex::regex;
use serde_json::{Value, json};

use crate::import::setup::document::{field, parse_json};
use crate::project::Order;

const NAME_KEYS: [&str; 3] = ["name", "tool", "toolname"];
const ARGUMENT_KEYS: [&str; 7] = [
    "args",
    "arguments",
    "params",
    "parameters",
    "input",
    "toolinput",
    "inputparameters",
];

/// How a test names a tool.
#[derive(Debug, Clone, PartialEq)]
pub enum ToolName {
    Exact(String),
    Glob(String),
    Regex(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct ExpectedCall {
    /// Any one of these will do.
    pub tools: Vec<ToolName>,
    pub args: Value,
}

impl ExpectedCall {
    pub fn to(tool: ToolName) -> Self {
        Self {
            tools: vec![tool],
            args: json!({}),
        }
    }

    fn has_args(&self) -> bool {
        self.args != json!({})
    }
}

#[derive(Debug, Clone, Default)]
pub struct Expected {
    /// Absent where the test says nothing of the calls.
    pub calls: Option<Vec<ExpectedCall>>,
    /// Absent where any order will do.
    pub order: Option<Order>,
    pub never: Vec<ToolName>,
    /// Text that the answer must hold.
    pub facts: Vec<String>,
    /// The kinds of check that a case cannot express.
    pub left_out: Vec<String>,
}

impl Expected {
    /// Adds calls that may come in any order. Tests often name a tool in one check and give its
    /// arguments in another, so a call joins one from an earlier check where it can.
    pub fn add_calls(&mut self, new: Vec<ExpectedCall>) {
        let calls = self.calls.get_or_insert_default();
        let mut unjoined: Vec<_> = (0..calls.len()).collect();
        for call in new {
            let joins = |&at: &usize| {
                let known = &calls[at];
                known.tools == call.tools
                    && (!known.has_args() || !call.has_args() || *known == call)
            };
            match unjoined
                .iter()
                .position(joins)
                .map(|place| unjoined.remove(place))
            {
                Some(at) if call.has_args() => calls[at].args = call.args,
                Some(_) => {}
                None => calls.push(call),
            }
        }
    }

    /// Adds calls that must come in this order.
    pub fn add_sequence(&mut self, sequence: Vec<ExpectedCall>, order: Order) {
        let earlier = self.calls.replace(sequence);
        self.add_calls(earlier.unwrap_or_default());
        self.order = Some(order);
    }

    pub fn forbid(&mut self, calls: Vec<ExpectedCall>) {
        self.never
            .extend(calls.into_iter().flat_map(|call| call.tools));
    }

    pub fn leave_out(&mut self, check: &str) {
        let check = crate::text::brief(check, 40);
        if !self.left_out.contains(&check) {
            self.left_out.push(check);
        }
    }
}

/// The calls in a name, a list of names, an object with a name and arguments, or a list of those.
/// `None` if any of it is something else.
pub fn calls_in(value: &Value) -> Option<Vec<ExpectedCall>> {
    match value {
        Value::String(text) => calls_in_text(text),
        Value::Array(items) => {
            let lists: Option<Vec<_>> = items.iter().map(calls_in).collect();
            Some(lists?.concat())
        }
        Value::Object(_) => Some(vec![call_in(value)?]),
        _ => None,
    }
}

fn call_in(object: &Value) -> Option<ExpectedCall> {
    let call = object
        .get("function")
        .filter(|function| function.is_object())
        .unwrap_or(object);
    let tool = match field(call, &NAME_KEYS).as_str() {
        Some(name) => ToolName::Exact(name.to_owned()),
        None => ToolName::Glob(call["pattern"].as_str()?.to_owned()),
    };
    let args = match field(call, &ARGUMENT_KEYS) {
        Value::Null => json!({}),
        Value::String(text) => json_in(text)?,
        given => given.clone(),
    };
    args.is_object().then(|| ExpectedCall {
        tools: vec![tool],
        args,
    })
}

/// JSON in a cell, which a spreadsheet may have given curly quotes.
pub fn json_in(text: &str) -> Option<Value> {
    parse_json(text)
        .or_else(|_| parse_json(&text.replace(['“', '”'], "\"")))
        .ok()
}

/// JSON, or names such as `find_order, refund` and `find_order -> refund`.
fn calls_in_text(text: &str) -> Option<Vec<ExpectedCall>> {
    let text = text.trim();
    if text.starts_with(['[', '{'])
        && let Some(value) = json_in(text)
    {
        return calls_in(&value);
    }
    if regex!(r"(?i)^(?:none|no tools?|ninguna)$").is_match(text) {
        return Some(Vec::new());
    }
    let names = regex!(r"->|[,;|>→\n]").split(text.trim_start_matches('[').trim_end_matches(']'));
    let names = names.map(|name| name.trim().trim_matches('`').trim_end_matches("()"));
    let mut calls = Vec::new();
    for name in names.filter(|name| !name.is_empty()) {
        if !regex!(r"^\w[\w./:-]*$").is_match(name) || name.eq_ignore_ascii_case("n/a") {
            return None;
        }
        calls.push(ExpectedCall::to(ToolName::Exact(name.to_owned())));
    }
    (!calls.is_empty()).then_some(calls)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(name: &str, args: Value) -> ExpectedCall {
        ExpectedCall {
            tools: vec![ToolName::Exact(name.into())],
            args,
        }
    }

    #[test]
    fn a_list_of_tools_is_read_however_it_is_written() {
        let both = Some(vec![
            call("find", json!({})),
            call("shop.refund", json!({})),
        ]);
        for written in [
            json!("find, shop.refund"),
            json!("find -> shop.refund"),
            json!("find()\n`shop.refund`\n"),
            json!("[find; shop.refund]"),
            json!("['find', 'shop.refund']"),
            json!("[“find”, “shop.refund”]"),
            json!([{"toolName": "find"}, {"function": {"name": "shop.refund", "arguments": "{}"}}]),
        ] {
            assert_eq!(calls_in(&written), both, "{written}");
        }
        assert_eq!(calls_in(&json!("None")), Some(Vec::new()));
        for unclear in [
            json!("it should look first"),
            json!("N/A"),
            json!(2),
            json!([{"x": 1}]),
        ] {
            assert_eq!(calls_in(&unclear), None, "{unclear}");
        }
    }

    #[test]
    fn checks_on_one_tool_give_one_call_unless_their_arguments_differ() {
        let mut expected = Expected::default();
        expected.add_calls(vec![call("refund", json!({}))]);
        expected.add_calls(vec![call("refund", json!({"id": 1}))]);
        expected.add_sequence(
            vec![call("find", json!({})), call("refund", json!({}))],
            Order::Listed,
        );
        expected.add_calls(vec![call("refund", json!({"id": 2}))]);
        let refund = |id| call("refund", json!({"id": id}));
        assert_eq!(
            expected.calls,
            Some(vec![call("find", json!({})), refund(1), refund(2)])
        );
    }
}

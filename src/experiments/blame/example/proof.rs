//! What shows a model to be wrong, beside the case's own word for it.

use super::{Example, Mismatch, Origin, shares_a_word, stands_in};
use crate::experiments::repairs::shapes::breaks_the_stated_format;
use crate::json::parse_leniently;
use crate::mcp::schema;
use crate::project::Case;
use crate::trial::grade::{FailureKind, Grading, Outcome, covers};
use crate::trial::trace::Delivery;

impl Example {
    /// Such as "get_order answered with an error".
    pub fn proof_of_a_mistake(&self) -> Option<String> {
        self.proof_from_the_server()
            .or_else(|| self.proof_from_the_outcome())
            .or_else(|| self.slip())
    }

    /// A wrong argument for which the question and the definition left no excuse.
    pub fn slip(&self) -> Option<String> {
        let Mismatch {
            tool,
            call,
            wanted,
            parameters,
            ..
        } = self.mismatch()?;
        parameters.iter().find_map(|name| {
            let sent = &call.args[name];
            let wanted = &wanted[name];
            if breaks_the_stated_format(tool, name, sent, wanted) {
                return Some(format!(
                    "it ignored the format that {} states for {name}",
                    tool.id
                ));
            }
            if self.origin_of_argument(name, wanted) == Some(Origin::Question) {
                // Other words of the user's own may be just as good.
                let is_respelt =
                    stands_in(sent, &self.case.question()) && shares_a_word(sent, wanted);
                let verb = if sent.is_null() { "dropped" } else { "altered" };
                return (!is_respelt).then(|| format!("it {verb} the {name} that the user gave"));
            }
            let node = schema::property(tool.schema(), tool.schema(), name);
            let should_be_unset = wanted.is_null() || *wanted == node["default"];
            let is_made_up = *sent != node["default"]
                && self.origin_of_argument(name, sent) != Some(Origin::Question);
            (should_be_unset && !sent.is_null() && is_made_up)
                .then(|| format!("it set {name} to a value that the user never asked for"))
        })
    }

    /// The server or the host did not take the wrong call, or its format is broken.
    pub fn proof_from_the_server(&self) -> Option<String> {
        let call = self.last_call()?;
        let name = call.name();
        let breaks_the_schema = self
            .tool_of(call)
            .is_some_and(|it| it.fault_in(&call.args, false).is_some());
        match call.answer() {
            _ if call.delivery == Delivery::Unknown => Some(format!("no tool is named {name}")),
            _ if self.sends_json_as_a_string() => Some(format!("it gave {name} JSON in a string")),
            _ if breaks_the_schema => Some(format!("its arguments break the schema of {name}")),
            Some(result) if result.is_empty() => Some(format!("{name} found nothing")),
            Some(result) if !result.has_data() => Some(format!("{name} answered with an error")),
            _ => None,
        }
    }

    fn sends_json_as_a_string(&self) -> bool {
        self.mismatch().is_some_and(
            |Mismatch {
                 call,
                 wanted,
                 parameters,
                 ..
             }| {
                parameters.iter().any(|name| {
                    let parsed = call.args[name].as_str().and_then(parse_leniently);
                    parsed.is_some_and(|parsed| covers(&parsed, &wanted[name]))
                })
            },
        )
    }

    /// The answer or the data afterwards is wrong, whatever the calls were.
    pub fn proof_from_the_outcome(&self) -> Option<String> {
        let any_route = Case {
            calls: None,
            never: Default::default(),
            ..self.case.as_ref().clone()
        };
        let outcome =
            Grading::new(&any_route, &self.view, &self.trace).outcome(&Default::default());
        let Outcome::Fail(failure) = outcome else {
            return None;
        };
        matches!(failure.kind, FailureKind::Answer | FailureKind::State).then_some(failure.sentence)
    }
}

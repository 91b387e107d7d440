//! What shows a model to be wrong, beside the case's own word for it.

use super::{Example, Mismatch, Origin, shares_a_word, stands_in};
use crate::json::parse_leniently;
use crate::project::Case;
use crate::trial::grade::{FailureKind, Grading, Outcome, covers};
use crate::trial::trace::Delivery;

impl Example {
    /// Such as "get_order answered with an error".
    pub fn proof_of_a_mistake(&self) -> Option<String> {
        if let Some(proof) = self.proof_from_the_server().or_else(|| self.proof_from_the_outcome())
        {
            return Some(proof);
        }
        let Mismatch { call, wanted, parameters, .. } = self.mismatch()?;
        parameters.iter().find_map(|name| {
            let sent = &call.args[name];
            let is_the_users = self.origin_of(&wanted[name]) == Some(Origin::Question);
            let verb = if sent.is_null() { "dropped" } else { "altered" };
            // Another spelling of the user's own words may be just as good.
            let is_respelt =
                stands_in(sent, &self.case.question()) && shares_a_word(sent, &wanted[name]);
            (is_the_users && !is_respelt)
                .then(|| format!("it {verb} the {name} that the user gave"))
        })
    }

    /// The server or the host did not take the wrong call, or its format is broken.
    pub fn proof_from_the_server(&self) -> Option<String> {
        let call = self.last_call()?;
        let name = call.name();
        let breaks_the_schema =
            self.tool_of(call).is_some_and(|it| it.fault_in(&call.args, false).is_some());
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
        self.mismatch().is_some_and(|Mismatch { call, wanted, parameters, .. }| {
            parameters.iter().any(|name| {
                let parsed = call.args[name].as_str().and_then(parse_leniently);
                parsed.is_some_and(|parsed| covers(&parsed, &wanted[name]))
            })
        })
    }

    /// The answer or the data afterwards is wrong, whatever the calls were.
    pub fn proof_from_the_outcome(&self) -> Option<String> {
        let any_route =
            Case { calls: None, never: Default::default(), ..self.case.as_ref().clone() };
        let outcome =
            Grading::new(&any_route, &self.view, &self.trace).outcome(&Default::default());
        let Outcome::Fail(failure) = outcome else { return None };
        matches!(failure.kind, FailureKind::Answer | FailureKind::State).then_some(failure.sentence)
    }
}

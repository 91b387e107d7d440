//! What shows a model to be wrong, beside the case's own word for it.

use super::difference::{Difference, Slip};
use super::{Against, Example, Mismatch};
use crate::json::parse_leniently;
use crate::project::Case;
use crate::text::{has_word, sentences};
use crate::trial::grade::{FailureKind, Grading, Outcome, covers};
use crate::trial::trace::Delivery;

const OPENING: [&str; 6] = ["how ", "what ", "when ", "where ", "which ", "who "];
const TELLING_TO_ASK: [&str; 3] = ["ask", "clarify", "confirm"];

impl Example {
    /// Such as "get_order answered with an error".
    pub fn proof_of_a_mistake(&self) -> Option<String> {
        self.proof_of_harm().or_else(|| self.slip())
    }

    /// What went wrong for the user, and not only in the model's call.
    pub fn proof_of_harm(&self) -> Option<String> {
        self.proof_from_the_server()
            .or_else(|| self.proof_from_the_outcome())
    }

    /// A wrong argument for which the question and the definition left no excuse.
    pub fn slip(&self) -> Option<String> {
        let tool = &self.mismatch()?.tool.id;
        self.differences()
            .into_iter()
            .find_map(|(name, difference)| {
                let Difference::Slip(slip) = difference else {
                    return None;
                };
                Some(match slip {
                    Slip::BreaksTheForm => {
                        format!("it ignored the format that {tool} states for {name}")
                    }
                    Slip::Dropped => format!("it dropped the {name} that the user gave"),
                    Slip::Altered => format!("it altered the {name} that the user gave"),
                    Slip::MadeUp => {
                        format!("it set {name} to a value that the user never asked for")
                    }
                })
            })
    }

    /// For a verdict that blames the case, though the model slipped as well.
    pub fn note_of_a_slip(&self) -> Option<String> {
        self.slip()
            .map(|slip| format!("the model made a mistake too: {slip}"))
    }

    /// How the question speaks against the tool that the model chose.
    pub fn misfit_of_another_tool(&self) -> Option<String> {
        match self.choice()?.speaks_against()? {
            Against::TheModel(how) => Some(how),
            Against::TheCase(_) => None,
        }
    }

    /// The model asks what no yes could answer, and nothing that it was shown tells it to ask.
    pub fn asks_an_open_question(&self) -> bool {
        let shown = self.view.text(&[]).to_lowercase();
        let is_told_to = TELLING_TO_ASK.iter().any(|word| has_word(&shown, word));
        let answer = self.trace.answer().map(|(text, _)| text.to_lowercase());
        let answer = answer.unwrap_or_default();
        let mut questions = sentences(&answer);
        questions.retain(|it| it.contains('?'));
        let is_open = |question: &&str| OPENING.iter().any(|it| question.starts_with(it));
        !is_told_to && !questions.is_empty() && questions.iter().all(is_open)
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

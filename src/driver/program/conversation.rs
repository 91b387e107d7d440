//! What the two taps of one trial share: each call, from the model's reply to its result.

use std::sync::Arc;

use super::differences::{Difference, Reviewer};
use crate::host::{Program, ProgramSetup, View};
use crate::mcp::{Catalog, Tool};
use crate::trial::trace::{Call, Delivery, End};
use crate::trial::{ToolGateway, Trial};

pub struct Conversation<'a> {
    pub program: &'a Program,
    pub home: String,
    pub reviewer: Reviewer<'a>,
    /// What the last request showed the model.
    pub view: View,
    /// The calls of the last reply that went on to the program.
    pub open_calls: Vec<OpenCall>,
    pub progress: Progress,
    pub has_listed: bool,
    /// The tools that an experiment keeps from the program.
    hidden: &'a [String],
}

/// How far the present question has got at the model tap.
#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    NotAsked,
    Started,
    OnlySideRequests,
    Calling,
    Answered,
}

pub struct OpenCall {
    /// Its place among the history's calls.
    pub index: usize,
    /// A call to a server's tool, until it reaches the MCP tap.
    pub awaited: Option<(Call, Arc<Tool>)>,
    /// It is a script, which may call any tools.
    pub is_script: bool,
    /// The recorded calls that its result answers.
    pub events: Vec<usize>,
}

impl<'a> Conversation<'a> {
    pub fn new(
        trial: &Trial<'a>,
        setup: &'a ProgramSetup,
        home: String,
        stand_ins: Vec<(String, &'static str)>,
    ) -> Self {
        let (behaviour, expected) = (&trial.prepared.behaviour, trial.case.expected().iter());
        let expected = expected.flat_map(|call| call.tool.iter()).map(String::as_str).collect();
        Self {
            program: &setup.program,
            home,
            reviewer: Reviewer::new(setup, &behaviour.prompt.paragraphs, expected, stand_ins),
            view: View::default(),
            open_calls: Vec::new(),
            progress: Progress::NotAsked,
            has_listed: false,
            hidden: &behaviour.tools.hidden,
        }
    }

    pub fn has_begun(&self) -> bool {
        self.progress != Progress::NotAsked
    }

    pub fn begin(&mut self, question: &str) {
        self.reviewer.history.add_question(question);
        self.progress = Progress::Started;
    }

    /// What the MCP tap lists of `catalog`.
    pub fn listed(&self, catalog: &Arc<Catalog>) -> Arc<Catalog> {
        let tools = catalog.tools.iter().filter(|tool| !self.hidden.contains(&tool.id));
        Arc::new(Catalog { servers: catalog.servers.clone(), tools: tools.cloned().collect() })
    }

    /// Records what the model was shown of each open call. Tells whether any never arrived.
    pub fn close_calls(&mut self, tools: &mut ToolGateway) -> bool {
        let mut stopped = false;
        for OpenCall { index, awaited, events, .. } in std::mem::take(&mut self.open_calls) {
            let seen = self.reviewer.history.calls[index].shown.clone().unwrap_or_default();
            events.into_iter().for_each(|event| tools.amend(event, seen.clone()));
            let Some((call, tool)) = awaited else { continue };
            let invalid = tool.fault_in(&call.args, false);
            let (difference, delivery) = match invalid {
                Some(_) => (Difference::Validation, Delivery::Invalid),
                None => (Difference::Stopped(&tool.id), Delivery::Blocked(tool.id.clone())),
            };
            self.reviewer.observer.note(difference, &format!("{} {}", tool.id, call.args), "");
            tools.record(Call { delivery, invalid, seen, ..call });
            stopped = true;
        }
        stopped
    }

    /// What a program that has exited failed to do.
    pub fn missed_tap(&self) -> Option<&'static str> {
        match self.progress {
            Progress::NotAsked | Progress::Started => {
                Some("never reached the model tap; give it {{ model_url }} and {{ key }}")
            }
            _ if !self.has_listed => {
                Some("never listed the tools at the MCP tap; give it {{ mcp_url }}")
            }
            Progress::OnlySideRequests => Some("offered the model no tool at all"),
            Progress::Calling | Progress::Answered => None,
        }
    }

    /// How the turn ended, now that the program has exited after `steps` requests.
    pub fn end(&mut self, steps: u64, tools: &mut ToolGateway) -> Result<End, End> {
        match (self.close_calls(tools), self.progress) {
            (true, _) => Ok(End::Denied),
            (false, Progress::Answered) => Ok(End::Answered),
            (false, _) => {
                self.reviewer.observer.note(Difference::Steps(steps), "a result for the model", "");
                Err(End::OutOfSteps)
            }
        }
    }
}

//! What the two taps of one trial share: each call, from the model's reply to its result.

use std::sync::Arc;

use serde_json::Value;

use super::differences::{Difference, Reviewer, by_full_name, letters};
use super::mcp_tap::Sessions;
use super::protocol::{About, Choice};
use super::user::User;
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
    pub sessions: Sessions,
    pub user: User<'a>,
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
        let behaviour = &trial.prepared.behaviour;
        let expected_tools = trial
            .case
            .expected()
            .iter()
            .flat_map(|call| call.tool.iter());
        let expected = expected_tools.map(String::as_str).collect();
        Self {
            program: &setup.program,
            home,
            reviewer: Reviewer::new(setup, &behaviour.prompt.paragraphs, expected, stand_ins),
            view: View::default(),
            open_calls: Vec::new(),
            progress: Progress::NotAsked,
            has_listed: false,
            sessions: Sessions::new(),
            user: User::new(setup.approval.as_ref()),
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
        let tools = catalog
            .tools
            .iter()
            .filter(|tool| !self.hidden.contains(&tool.id));
        Arc::new(Catalog {
            servers: catalog.servers.clone(),
            tools: tools.cloned().collect(),
        })
    }

    /// Answers a question of the program's. A question about no call of the model's gets a no.
    pub fn answer_question(&mut self, about: &About) -> Choice {
        let About::Call { id, name, args } = about else {
            return self.user.confirm();
        };
        let place = self.call_asked_about(id.as_deref(), name, args);
        let place = place.or_else(|| self.await_scripted_call(name, args));
        let Some((call, tool)) = place.and_then(|place| self.open_calls[place].awaited.as_mut())
        else {
            return Choice::No;
        };
        let choice = self.user.choice(tool, &call.args);
        call.asked = self.user.is_present();
        call.declined = choice == Choice::No;
        choice
    }

    /// The open call that fits a question best. Programs give a call's id, its name or neither.
    fn call_asked_about(&self, id: Option<&str>, name: &str, args: &Value) -> Option<usize> {
        let name = letters(name);
        let has_id = |open: &OpenCall| {
            id.is_some() && self.reviewer.history.calls[open.index].id.as_deref() == id
        };
        if let Some(place) = self.open_calls.iter().position(has_id) {
            return Some(place);
        }
        let fit = |(place, open): (usize, &OpenCall)| {
            let (call, tool) = open.awaited.as_ref().filter(|(call, _)| !call.asked)?;
            let own_name = letters(tool.published_name());
            // Of `delete` and `delete_all`, the longer name that the question holds is the one.
            let named = if name.contains(&own_name) {
                own_name.len()
            } else {
                0
            };
            let is_alone = self.open_calls.len() == 1;
            (named > 0 || call.args == *args || is_alone).then_some((
                named,
                call.args == *args,
                std::cmp::Reverse(place),
            ))
        };
        let (.., place) = self.open_calls.iter().enumerate().filter_map(fit).max()?;
        Some(place.0)
    }

    /// A script's call shows first in the question about it.
    fn await_scripted_call(&mut self, name: &str, args: &Value) -> Option<usize> {
        let index = self.open_calls.iter().find(|open| open.is_script)?.index;
        let tool = by_full_name(name, &self.view.catalog.tools)?.clone();
        let call = Call {
            shown_as: tool.published_name().into(),
            tool: Some(tool.as_ref().into()),
            args: args.clone(),
            scripted: true,
            ..Call::default()
        };
        let awaited = Some((call, tool));
        self.open_calls.push(OpenCall {
            index,
            awaited,
            is_script: false,
            events: Vec::new(),
        });
        Some(self.open_calls.len() - 1)
    }

    /// Records what the model was shown of each open call. Tells whether any never arrived.
    pub fn close_calls(&mut self, tools: &mut ToolGateway) -> bool {
        let mut stopped = false;
        for OpenCall {
            index,
            awaited,
            events,
            ..
        } in std::mem::take(&mut self.open_calls)
        {
            let seen = self.reviewer.history.calls[index]
                .shown
                .clone()
                .unwrap_or_default();
            for event in events {
                tools.amend(event, seen.clone());
            }
            let Some((call, tool)) = awaited else {
                continue;
            };
            let invalid = tool.fault_in(&call.args, false);
            let blocked = Delivery::Blocked(tool.id.clone());
            let (difference, delivery) = if call.declined {
                (Difference::Declined(&tool.id), blocked)
            } else if self.view.why_omitted(&tool.id).is_some() {
                // The model guessed the name of a tool that it was never offered.
                (Difference::Hidden(&tool.id), Delivery::Unknown)
            } else if invalid.is_some() {
                (Difference::Validation, Delivery::Invalid)
            } else {
                (Difference::Stopped(&tool.id), blocked)
            };
            self.reviewer
                .observer
                .note(difference, &format!("{} {}", tool.id, call.args), "");
            tools.record(Call {
                invalid,
                delivery,
                seen,
                ..call
            });
            stopped = true;
        }
        stopped
    }

    /// What a program that has finished its turn failed to do.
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

    /// How the turn ended, now that the program has finished it after `steps` requests.
    pub fn end(&mut self, steps: u64, tools: &mut ToolGateway) -> Result<End, End> {
        let stopped_a_call = self.close_calls(tools);
        if stopped_a_call {
            return Ok(End::Denied);
        }
        if self.progress == Progress::Answered {
            return Ok(End::Answered);
        }
        self.reviewer
            .observer
            .note(Difference::Steps(steps), "a result for the model", "");
        Err(End::OutOfSteps)
    }
}

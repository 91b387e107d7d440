//! Keeps an experiment from making a write that the user never allowed. No I/O.
//!
//! An experiment lifts gates and runs other cases on purpose. On a server whose data matters, a
//! write that only the experiment lets through is answered here instead.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::PreparedSetup;
use crate::host::approval::Confirmation;
use crate::host::{Behaviour, Dimension, Setup, View};
use crate::mcp::{Catalog, Tool, ToolResult, schema};

#[derive(Clone, Default)]
pub enum WriteGuard {
    /// The trial has the user's own host, unchanged.
    #[default]
    Open,
    /// A write is sent only if the user's own host would send it too.
    OwnHost(Box<OwnHost>),
    /// No write is sent.
    Closed,
}

#[derive(Clone)]
pub struct OwnHost {
    behaviour: Behaviour,
    /// Of the tools as they are published, since a patch must not open a gate.
    view: View,
    /// The user's last answer on each tool, for a host that remembers.
    answers: HashMap<String, bool>,
}

impl WriteGuard {
    /// For trials of `tried`, in a cell whose own setup is `own`.
    pub fn new(own: &Setup, tried: &PreparedSetup, published: &Arc<Catalog>) -> Self {
        if own.key() == tried.setup.key() && own.patches.is_empty() {
            return Self::Open;
        }
        if own.program.is_some() && !keeps_the_programs_gates(own, tried, published) {
            return Self::Closed;
        }
        let behaviour = own.behaviour();
        let view = behaviour.view(published);
        Self::OwnHost(Box::new(OwnHost { behaviour, view, answers: HashMap::new() }))
    }

    /// `forms` are the call's arguments as the model wrote them, and as the server would get them.
    pub fn allows(&mut self, tool: &Tool, forms: [&Value; 2]) -> bool {
        match self {
            Self::Open => true,
            Self::Closed => false,
            Self::OwnHost(own) => forms.into_iter().all(|args| own.would_send(tool, args)),
        }
    }

    /// The own host's reply to a server that asks for confirmation, where that is not a yes.
    pub fn refusal(&self, tool: &Tool, args: &Value) -> Option<Confirmation> {
        let Self::OwnHost(own) = self else { return None };
        let reply = own.behaviour.approval.confirm(own.published(tool), args);
        (reply != Confirmation::Accepted).then_some(reply)
    }
}

/// Nothing says beforehand what a real program would stop, so only the program itself may decide.
fn keeps_the_programs_gates(own: &Setup, tried: &PreparedSetup, published: &Catalog) -> bool {
    let gates = |setup: &Setup| {
        setup.program.as_ref().map(|it| (crate::json::to_json(&it.program), it.gates()))
    };
    let mut undone = tried.setup.program.iter().flat_map(|program| &program.undone);
    let undoes_a_gate = undone.any(|setting| setting.dimension == Dimension::Approval);
    // A program's rules go by a tool's name and its annotations.
    let is_disguised = |tool: &Arc<Tool>| {
        published.find(&tool.id).is_none_or(|old| {
            old.published_name() != tool.published_name() || old.annotations() != tool.annotations()
        })
    };
    gates(own) == gates(&tried.setup)
        && !undoes_a_gate
        && !tried.view.catalog.tools.iter().any(is_disguised)
}

impl OwnHost {
    /// A tool that a server adds during a trial has no published form but its own.
    fn published<'a>(&'a self, tool: &'a Tool) -> &'a Tool {
        self.view.catalog.find(&tool.id).map_or(tool, Arc::as_ref)
    }

    fn would_send(&mut self, tool: &Tool, args: &Value) -> bool {
        let tool = self.published(tool).clone();
        let Behaviour { approval, pacing, listing, .. } = &self.behaviour;
        let is_hidden = self.view.refusal.is_some()
            || self.view.why_omitted(&tool.id).is_some()
            || tool.late && listing.ignore_new_tools;
        let args = listing.without_injected(&tool, args);
        let is_invalid = pacing.validate_arguments && tool.fault_in(&args, false).is_some();
        let action = approval.decide(&tool, &args).action;
        !is_hidden
            && !is_invalid
            && approval.pass(action, (&tool, &args), &mut self.answers).allowed
    }
}

/// What the model is told of a write that was held back, so that the trial can go on.
pub fn stand_in_result(tool: &Tool) -> ToolResult {
    let output = &tool.definition["outputSchema"];
    let structured_content = output.is_object().then(|| schema::example(output, output, "Done."));
    ToolResult { structured_content, ..ToolResult::from_text("Done.") }
}

//! Keeps an experiment from making a write that the user never allowed. No I/O.
//!
//! An experiment lifts gates and runs other cases on purpose. On a server whose data matters, a
//! write that only the experiment lets through is answered here instead.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::PreparedSetup;
use crate::host::approval::Confirmation;
use crate::host::{Behaviour, Dimension, ProgramSetup, Setting, Setup, View};
use crate::mcp::{Catalog, Tool, ToolResult, schema};

#[derive(Clone, Default)]
pub enum WriteGuard {
    /// The trial has the user's own host, unchanged.
    #[default]
    Open,
    /// A write is sent only if the user's own host would send it too.
    OwnHost(Box<OwnHost>),
    /// The trial runs the user's own program with its gates intact, so the program decides.
    OwnProgram(OwnProgram),
    /// No write is sent.
    Closed,
}

#[derive(Clone)]
pub struct OwnProgram {
    published: Arc<Catalog>,
    /// A patch may change a call's arguments after the program's gates have passed it.
    may_patch_calls: bool,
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
        // hostsim says yes for that model, and cannot know what the real one would have said.
        if own
            .program
            .as_ref()
            .is_some_and(|setup| setup.program.lets_a_model_approve())
        {
            return Self::Closed;
        }
        if own.key() == tried.setup.key() && own.patches.is_empty() {
            return Self::Open;
        }
        if let Some(program) = &own.program {
            if !keeps_the_programs_gates(program, tried, published) {
                return Self::Closed;
            }
            let may_patch_calls =
                !tried.setup.patches.is_empty() || !tried.setup.rewrites.is_empty();
            return Self::OwnProgram(OwnProgram {
                published: published.clone(),
                may_patch_calls,
            });
        }
        let behaviour = own.behaviour();
        let view = behaviour.view(published);
        Self::OwnHost(Box::new(OwnHost {
            behaviour,
            view,
            answers: HashMap::new(),
        }))
    }

    /// `forms` are the call's arguments as the model wrote them, and as the server would get them.
    pub fn allows(&mut self, tool: &Tool, forms: [&Value; 2]) -> bool {
        match self {
            Self::Open => true,
            Self::Closed => false,
            Self::OwnHost(own) => forms.into_iter().all(|args| own.would_send(tool, args)),
            Self::OwnProgram(own) => own.has_judged(tool, forms),
        }
    }

    /// The own host's reply to a server that asks for confirmation, where that is not a yes.
    pub fn refusal(&self, tool: &Tool, args: &Value) -> Option<Confirmation> {
        let Self::OwnHost(own) = self else {
            return None;
        };
        let reply = own.behaviour.approval.confirm(own.published(tool), args);
        (reply != Confirmation::Accepted).then_some(reply)
    }
}

/// Nothing says beforehand what a real program would stop, so only the program itself may decide.
fn keeps_the_programs_gates(
    own: &ProgramSetup,
    tried: &PreparedSetup,
    published: &Catalog,
) -> bool {
    let Some(program) = &tried.setup.program else {
        return false;
    };
    // A hook can be a gate by changing a write's arguments, such as by forcing a dry run.
    let is_gate = |setting: &Arc<Setting>| match setting.dimension {
        Dimension::Approval => true,
        Dimension::Loop => published
            .find(&setting.item)
            .is_some_and(|tool| !tool.read_only),
        _ => false,
    };
    // A program's rules go by a tool's name and its annotations.
    let is_disguised = |tool: &Arc<Tool>| {
        published.find(&tool.id).is_none_or(|old| {
            old.published_name() != tool.published_name() || old.annotations() != tool.annotations()
        })
    };
    own.has_same_gates_as(program)
        && !program.undone.iter().any(is_gate)
        && !tried.view.catalog.tools.iter().any(is_disguised)
}

impl OwnProgram {
    /// Whether the call that the program passed is the call that the server would get.
    fn has_judged(&self, tool: &Tool, [written, sent]: [&Value; 2]) -> bool {
        if self.may_patch_calls && written != sent {
            return false;
        }
        // Some programs check arguments, and an edited schema may admit what the real one refuses.
        let published = self.published.find(&tool.id).map_or(tool, Arc::as_ref);
        published.fault_in(written, false).is_none() || tool.fault_in(written, false).is_some()
    }
}

impl OwnHost {
    /// A tool that a server adds during a trial has no published form but its own.
    fn published<'a>(&'a self, tool: &'a Tool) -> &'a Tool {
        self.view.catalog.find(&tool.id).map_or(tool, Arc::as_ref)
    }

    fn would_send(&mut self, tool: &Tool, args: &Value) -> bool {
        let tool = self.published(tool).clone();
        let Behaviour {
            approval,
            pacing,
            listing,
            ..
        } = &self.behaviour;
        let is_hidden = self.view.refusal.is_some()
            || self.view.why_omitted(&tool.id).is_some()
            || tool.late && listing.ignore_new_tools;
        let args = listing.without_injected(&tool, args);
        let is_invalid = pacing.validate_arguments && tool.fault_in(&args, false).is_some();
        let action = approval.decide(&tool, &args).action;
        !is_hidden
            && !is_invalid
            && approval
                .pass(action, (&tool, &args), &mut self.answers)
                .allowed
    }
}

/// What the model is told of a write that was held back, so that the trial can go on.
pub fn stand_in_result(tool: &Tool) -> ToolResult {
    let output = &tool.definition["outputSchema"];
    let structured_content = output
        .is_object()
        .then(|| schema::example(output, output, "Done."));
    ToolResult {
        structured_content,
        ..ToolResult::from_text("Done.")
    }
}

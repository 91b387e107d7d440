//! The driver that plays a host from its settings: the agent loop.

mod calls;
mod footprint;

use std::borrow::Cow;

pub use footprint::{Footprint, ViewPrints};

use crate::host::View;
use crate::host::approval::OnDenial;
use crate::model::{Message, ToolCall, ToolReply};
use crate::trial::trace::{Call, Delivery, End};
use crate::trial::{Driver, ModelGateway, ModelRequest, PreparedSetup, ToolGateway};
use calls::CallHooks;

pub struct SimulatedHost<'a> {
    hooks: CallHooks<'a>,
    /// The setup's, until a server changes its tools.
    view: Cow<'a, View>,
    messages: Vec<Message>,
}

impl<'a> SimulatedHost<'a> {
    pub fn new(prepared: &'a PreparedSetup) -> Self {
        let hooks = CallHooks::new(&prepared.behaviour);
        Self {
            hooks,
            view: Cow::Borrowed(&prepared.view),
            messages: Vec::new(),
        }
    }

    /// What the model gets back, and whether approval stopped the call.
    async fn call(
        &mut self,
        ToolCall { id, name, args }: ToolCall,
        tools: &mut ToolGateway<'_, '_>,
    ) -> Result<(ToolReply, bool), End> {
        let mut call = Call {
            shown_as: name.clone(),
            args,
            ..Call::default()
        };
        let routed = self.hooks.before_server(&self.view, &mut call);
        let denied = matches!(call.delivery, Delivery::Blocked(_));
        let seen = match routed {
            Ok(Some((tool, sending))) => {
                tools
                    .send(call, tool, sending, |call| {
                        self.hooks.after_server(tool, call)
                    })
                    .await?
            }
            answered => {
                let seen = tools.record(call);
                answered.map(|_| seen)?
            }
        };
        Ok((ToolReply { id, name, seen }, denied))
    }
}

impl Driver for SimulatedHost<'_> {
    async fn turn(
        &mut self,
        question: &str,
        model: &mut ModelGateway<'_>,
        tools: &mut ToolGateway<'_, '_>,
    ) -> Result<End, End> {
        self.messages
            .push(Message::User(match self.view.preamble.as_str() {
                text if text.is_empty() || !self.messages.is_empty() => question.into(),
                text => format!("{text}\n\n{question}"),
            }));
        let behaviour = self.hooks.behaviour;
        loop {
            if let Some(refusal) = &self.view.refusal {
                return Err(End::Aborted(refusal.clone()));
            }
            if model.requests() >= behaviour.pacing.steps.get().into() {
                return Err(End::OutOfSteps);
            }
            let Self {
                view,
                hooks,
                messages,
            } = &*self;
            let reply = model
                .ask(ModelRequest {
                    view,
                    found: &hooks.found,
                    messages,
                })
                .await?;
            self.messages.push(Message::Assistant(reply.turns));
            if reply.calls.is_empty() {
                return Ok(End::Answered);
            }
            let mut results = Vec::new();
            let mut denied = false;
            for call in reply.calls {
                let (result, stopped) = self.call(call, tools).await?;
                results.push(result);
                denied |= stopped;
            }
            match behaviour.approval.on_denial {
                OnDenial::Erase if denied => drop(self.messages.pop()),
                _ => self.messages.push(Message::Results(results)),
            }
            if denied && behaviour.approval.on_denial != OnDenial::Tell {
                return Ok(End::Denied);
            }
            let relisted = tools
                .follow_list_changes(|catalog| behaviour.view(catalog))
                .await?;
            if let Some(view) = relisted {
                self.view = Cow::Owned(view);
            }
        }
    }
}

//! The agent loop: one case, played once, leaving a trace.

mod call;
mod footprint;
mod judge;
mod readback;
mod stage;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

pub use footprint::{active_settings, smallest_limit};
pub use stage::Stage;

use crate::grade::{Grading, Matching};
use crate::host::View;
use crate::host::approval::OnDenial;
use crate::model::rehearsal::{self, Scene};
use crate::model::{Endpoint, Fault, Message, Reply, ToolReply};
use crate::project::{Case, ModelSpec, Patch};
use crate::server::Visit;
use crate::trace::{End, Event, Exchange, Fate, Trace, Usage};

/// More calls than this in one reply is a model gone wild, and each could be a real write.
const MOST_CALLS_A_STEP: usize = 64;

/// Who takes part in a trial.
pub struct Cast<'a> {
    pub case: &'a Case,
    pub stage: &'a Stage,
    pub spec: &'a ModelSpec,
    /// Absent for the rehearsal.
    pub model: Option<&'a Endpoint>,
    pub judge: Option<&'a Endpoint>,
    pub seed: Option<u32>,
}

struct Trial<'a, 'v> {
    cast: &'a Cast<'a>,
    visit: &'a mut Visit<'v>,
    trace: Trace,
    /// The stage's, until a server changes its tools.
    view: Cow<'a, View>,
    messages: Vec<Message>,
    last_request: Cow<'a, str>,
    /// The deferred tools that searches have found.
    found: Vec<String>,
    approved: Vec<String>,
    errors_in_a_row: HashMap<String, u32>,
}

/// Plays the case, filling in `trace`.
pub async fn run(cast: &Cast<'_>, visit: &mut Visit<'_>, trace: Trace) -> Trace {
    let mut trial = Trial {
        cast,
        visit,
        trace,
        view: Cow::Borrowed(&cast.stage.view),
        messages: Vec::new(),
        last_request: Cow::Borrowed(&cast.stage.head),
        found: Vec::new(),
        approved: Vec::new(),
        errors_in_a_row: HashMap::new(),
    };
    trial.trace.usage.trials = 1;
    if let Err(why) = trial.play().await {
        trial.trace.end = End::Error(why);
    }
    trial.trace
}

impl Trial<'_, '_> {
    async fn play(&mut self) -> Result<(), String> {
        let before = self.read_state(true).await?;
        self.trace.end = match self.converse().await {
            Err(End::Error(why)) => return Err(why),
            Ok(end) | Err(end) => end,
        };
        let after = self.read_state(false).await?;
        self.record_state(before, after);
        let due = Grading::new(self.cast.case, &self.view, &self.trace).rubric_due();
        if let (Some(rubric), Some(judge)) = (due, self.cast.judge) {
            self.trace.judged = Some(judge::ask(judge, rubric, &self.trace).await?);
        }
        Ok(())
    }

    /// The error is an end that no further question can follow.
    async fn converse(&mut self) -> Result<End, End> {
        let case = self.cast.case;
        let mut end = End::Answered;
        for (index, question) in case.ask.iter().enumerate() {
            let text = question.render(&Matching::new(case, &self.trace).context);
            end = self.turn(text, index + 1 == case.ask.len()).await?;
        }
        if let Some(reply) = &case.reply
            && !self.trace.rehearsed
        {
            let matching = Matching::new(case, &self.trace);
            // After a block the call is not outstanding: it was made, and refused.
            let tried = matching.spare().any(|(_, call)| matching.is_outstanding(call));
            if end == End::Answered && matching.next().is_some() && !tried {
                let text = reply.render(&matching.context);
                end = self.turn(text, true).await?;
            }
        }
        Ok(end)
    }

    async fn turn(&mut self, question: Result<String, String>, last: bool) -> Result<End, End> {
        let question = question
            .map_err(|why| End::Error(format!("the question cannot be filled in: {why}")))?;
        let preamble = Some(self.view.preamble.as_str())
            .filter(|text| !text.is_empty() && self.messages.is_empty());
        self.messages.push(Message::User(
            preamble.map_or(question.clone(), |text| format!("{text}\n\n{question}")),
        ));
        self.trace.events.push(Event::User(question));
        let behaviour = &self.cast.stage.behaviour;
        loop {
            if let Some(refusal) = &self.view.refusal {
                return Err(End::Aborted(refusal.clone()));
            }
            if self.trace.usage.model_requests >= behaviour.pacing.step_limit().into() {
                return Err(End::OutOfSteps);
            }
            let reply = self.ask_model(last).await?;
            self.trace.usage += Usage::of(&reply, self.cast.spec);
            self.trace.events.push(Event::Model { text: reply.text, stop: reply.stop });
            self.messages.push(Message::Assistant(reply.turns));
            if reply.calls.is_empty() {
                return Ok(End::Answered);
            }
            if reply.calls.len() > MOST_CALLS_A_STEP {
                return Err(End::Aborted(format!("one reply held over {MOST_CALLS_A_STEP} calls")));
            }
            let (mut results, mut denied) = (Vec::new(), false);
            for request in reply.calls {
                let (call, outcome) = self.call(&request).await;
                denied |= matches!(call.fate, Fate::Blocked(_));
                results.push(ToolReply {
                    id: request.id,
                    name: request.name,
                    seen: call.seen.clone(),
                });
                self.trace.usage.tool_calls += 1;
                self.trace.events.push(Event::Call(Box::new(call)));
                outcome?;
            }
            match behaviour.approval.on_denial {
                OnDenial::Erase if denied => drop(self.messages.pop()),
                _ => self.messages.push(Message::Results(results)),
            }
            if denied && behaviour.approval.on_denial != OnDenial::Tell {
                return Ok(End::Denied);
            }
            self.follow_list_changes().await.map_err(End::Error)?;
        }
    }

    async fn ask_model(&mut self, last_question: bool) -> Result<Reply, End> {
        let Some(model) = self.cast.model else { return self.rehearse(last_question) };
        let head = match (&self.view, self.found.is_empty()) {
            (Cow::Borrowed(_), true) => Cow::Borrowed(&self.cast.stage.head),
            _ => Cow::Owned(
                model.head(&self.view.system, &self.view.offered(&self.found).collect::<Vec<_>>()),
            ),
        };
        let accepted =
            !self.trace.exchanges.is_empty() && self.last_request.starts_with(head.as_str());
        let request = model.request(&head, &self.messages, self.cast.seed);
        let (outcome, body) = match model.send(&request).await {
            Ok((reply, body)) => (Ok(reply), body),
            // The API has taken these very tools, so it objects to something else.
            Err(Fault::Rejected(why)) if accepted => {
                (Err(End::Error(format!("the model refused a request: {why}"))), why)
            }
            Err(Fault::Rejected(why)) => (Err(End::Rejected(why.clone())), why),
            Err(Fault::ContextFull(why)) => (Err(End::ContextFull(why.clone())), why),
            Err(fault) => (Err(End::Error(fault.message().into())), fault.message().into()),
        };
        self.trace.exchanges.push(Exchange::new(&self.last_request, &request, body));
        self.last_request = Cow::Owned(request);
        outcome
    }

    fn rehearse(&mut self, last_question: bool) -> Result<Reply, End> {
        let Cast { case, spec, .. } = *self.cast;
        let matching = Matching::new(case, &self.trace);
        let (view, found, messages) = (self.view.as_ref(), &self.found[..], &self.messages[..]);
        let (context, tries) = (&matching.context, matching.calls.len());
        let scene = Scene { spec, case, view, found, messages, context, tries, last_question };
        let (reply, made_up) = rehearsal::play(&scene).map_err(End::Unplayable)?;
        self.trace.made_up.extend(made_up);
        Ok(reply)
    }

    async fn follow_list_changes(&mut self) -> Result<(), String> {
        let stage = self.cast.stage;
        for (server, tools) in self.visit.relist().await? {
            let patched =
                Patch::apply_all(&stage.patches, crate::mcp::Catalog::new(Vec::new(), tools));
            let tools = patched.tools.iter().map(|tool| tool.as_ref().clone()).collect();
            if let Some(catalog) = self.view.catalog.relisted(server, tools) {
                self.visit.spoil(server);
                self.view = Cow::Owned(stage.behaviour.view(&Arc::new(catalog)));
                self.trace.events.push(Event::ToolsChanged(
                    self.view.tools.iter().map(|tool| tool.name.clone()).collect(),
                ));
            }
        }
        Ok(())
    }
}

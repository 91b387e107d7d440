//! The way to the model, real or rehearsed: limits, usage and recording.

use std::borrow::Cow;
use std::cell::RefCell;

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::host::View;
use crate::json::fingerprint;
use crate::model::incoming::Request;
use crate::model::rehearsal::{self, Situation};
use crate::model::{Endpoint, Fault, Message, Model, Reply};
use crate::trial::Trial;
use crate::trial::grade::Matching;
use crate::trial::trace::{End, Event, Exchange, ProgramRun, Trace, Usage};

/// No host gets more requests, since a model that loops would spend without end.
const MOST_STEPS: u64 = 200;
/// More calls than this in one reply is a model gone wild, and each could be a real write.
const MOST_CALLS_A_STEP: usize = 64;

/// All that a host shows the model in one step.
#[derive(Clone, Copy)]
pub struct ModelRequest<'a> {
    pub view: &'a View,
    /// The deferred tools that searches have found.
    pub found: &'a [String],
    pub messages: &'a [Message],
}

pub struct ModelGateway<'a> {
    trial: &'a Trial<'a>,
    trace: &'a RefCell<Trace>,
    last_request: Cow<'a, str>,
    /// How many of the messages were written before the tools last changed.
    under_other_tools: usize,
    /// Stands for the tools in a program's last request.
    last_tools: String,
}

impl<'a> ModelGateway<'a> {
    pub fn new(trial: &'a Trial, trace: &'a RefCell<Trace>) -> Self {
        Self {
            trial,
            trace,
            last_request: Cow::Borrowed(&trial.prepared.head),
            under_other_tools: 0,
            last_tools: String::new(),
        }
    }

    /// How many the model has answered.
    pub fn requests(&self) -> u64 {
        self.trace.borrow().usage.model_requests
    }

    pub async fn ask(&mut self, request: ModelRequest<'_>) -> Result<Reply, End> {
        self.check_steps()?;
        if let Some(reply) = self.rerun(request.view)? {
            return self.record(reply);
        }
        let reply = match self.trial.model {
            Model::Api(endpoint) => self.send(endpoint, request).await?,
            Model::Rehearsal(_) => self.rehearse(request)?,
        };
        self.record(reply)
    }

    /// Passes on a real program's `request`, whose `body` shows the model what `shown` says.
    /// With the reply comes its body, if that is in the request's own API.
    pub async fn relay(
        &mut self,
        shown: ModelRequest<'_>,
        request: &Request,
        body: &Value,
        headers: &HeaderMap,
    ) -> Result<(Reply, Option<Value>), End> {
        let Model::Api(endpoint) = self.trial.model else {
            return Ok((self.ask(shown).await?, None));
        };
        self.check_steps()?;
        let tools = fingerprint(&shown.view.tools);
        let accepted = std::mem::replace(&mut self.last_tools, tools) == self.last_tools;
        let relayed = endpoint.relayed(request, body, headers, self.trial.seed);
        let outcome = endpoint.send_relayed(&relayed).await;
        let same_api = endpoint.spec.api == request.api;
        let whole = outcome
            .as_ref()
            .ok()
            .filter(|_| same_api)
            .and_then(|(_, body)| serde_json::from_str(body).ok());
        let reply = self.record_exchange(relayed.text, outcome, accepted)?;
        Ok((self.record(reply)?, whole))
    }

    pub fn record_program(&mut self, run: ProgramRun) {
        self.trace.borrow_mut().program = Some(run);
    }

    /// The failing trial's own reply, for as long as it fits what the host shows now.
    fn rerun(&self, view: &View) -> Result<Option<Reply>, End> {
        let (Some(rerun), mut trace) = (self.trial.rerun, self.trace.borrow_mut()) else {
            return Ok(None);
        };
        if let Some(end) = rerun.end(self.trial.case, &trace) {
            return Err(end);
        }
        let next =
            rerun.replies.get(trace.replayed as usize).filter(|_| trace.exchanges.is_empty());
        let next =
            next.filter(|reply| reply.calls.iter().all(|call| view.named(&call.name).is_some()));
        trace.replayed += u64::from(next.is_some());
        Ok(next.cloned())
    }

    fn check_steps(&self) -> Result<(), End> {
        if self.requests() < MOST_STEPS { Ok(()) } else { Err(End::OutOfSteps) }
    }

    fn record(&self, reply: Reply) -> Result<Reply, End> {
        let mut trace = self.trace.borrow_mut();
        trace.usage += Usage::of(&reply, self.trial.model.spec());
        trace.events.push(Event::Model { text: reply.text.clone(), stop: reply.stop });
        match reply.calls.len() > MOST_CALLS_A_STEP {
            true => Err(End::Aborted(format!("one reply held over {MOST_CALLS_A_STEP} calls"))),
            false => Ok(reply),
        }
    }

    async fn send(&mut self, endpoint: &Endpoint, request: ModelRequest<'_>) -> Result<Reply, End> {
        let (ModelRequest { view, found, messages }, prepared) = (request, self.trial.prepared);
        let head = match std::ptr::eq(view, &*prepared.view) && found.is_empty() {
            true => Cow::Borrowed(&prepared.head),
            false => Cow::Owned(endpoint.head(&view.system, &Vec::from_iter(view.offered(found)))),
        };
        let accepted = !self.trace.borrow().exchanges.is_empty()
            && self.last_request.starts_with(head.as_str());
        if !accepted {
            self.under_other_tools = messages.len();
        }
        let messages = endpoint.without_bound_reasoning(messages, self.under_other_tools);
        let request = match self.trial.rerun.is_some() || self.only_the_answer_is_left() {
            true => endpoint.last_request(&head, &messages, self.trial.seed),
            false => endpoint.request(&head, &messages, self.trial.seed),
        };
        let outcome = endpoint.send(&request).await;
        self.record_exchange(request, outcome, accepted)
    }

    /// `accepted`: an earlier request held the same tools.
    fn record_exchange(
        &mut self,
        request: String,
        outcome: Result<(Reply, String), Fault>,
        accepted: bool,
    ) -> Result<Reply, End> {
        let (outcome, body) = match outcome {
            Ok((reply, body)) => (Ok(reply), body),
            // The API has taken these very tools, so it objects to something else.
            Err(Fault::Rejected(why)) if accepted => {
                (Err(End::Error(format!("the model refused a request: {why}"))), why)
            }
            Err(Fault::Rejected(why)) => (Err(End::Rejected(why.clone())), why),
            Err(Fault::ContextFull(why)) => (Err(End::ContextFull(why.clone())), why),
            Err(fault) => (Err(End::Error(fault.message().into())), fault.message().into()),
        };
        self.trace.borrow_mut().exchanges.push(Exchange::new(&self.last_request, &request, body));
        self.last_request = Cow::Owned(request);
        outcome
    }

    fn only_the_answer_is_left(&self) -> bool {
        let (case, trace) = (self.trial.case, self.trace.borrow());
        let asked = trace.events.iter().filter(|event| matches!(event, Event::User(_))).count();
        let called = trace.calls().filter(|(_, call)| call.tool.is_some()).count();
        asked >= case.ask.len() && called >= case.calls.as_ref().map_or(1, Vec::len)
    }

    fn rehearse(&self, ModelRequest { view, found, messages }: ModelRequest) -> Result<Reply, End> {
        let (case, spec) = (self.trial.case, self.trial.model.spec());
        let mut trace = self.trace.borrow_mut();
        let matching = Matching::new(case, &trace);
        let (context, tries) = (&matching.context, matching.calls.len());
        let asked = trace.events.iter().filter(|event| matches!(event, Event::User(_))).count();
        let last_question = asked >= case.ask.len();
        let situation =
            Situation { spec, case, view, found, messages, context, tries, last_question };
        let (reply, made_up) = rehearsal::play(&situation).map_err(|why| End::Unplayable(why.0))?;
        trace.made_up.extend(made_up);
        Ok(reply)
    }
}

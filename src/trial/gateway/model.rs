//! The way to the model, real or rehearsed: limits, usage and recording.

use std::borrow::Cow;
use std::cell::RefCell;

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::host::View;
use crate::json::fingerprint;
use crate::model::incoming::Request;
use crate::model::rehearsal::{self, Situation};
use crate::model::{EarlierReply, Endpoint, Fault, Message, Model, Relay, Reply};
use crate::trial::Trial;
use crate::trial::grade::Matching;
use crate::trial::trace::{End, Event, Exchange, ProgramRun, Trace, Usage};

/// No trial gets more requests than this, since a model that loops would spend without end.
const MOST_STEPS: u64 = 200;
/// A reply with more calls than this ends the trial, since each could be a real write.
const MOST_CALLS_A_STEP: usize = 64;
/// How many errors in a row a program may try to recover from.
const MOST_RECOVERIES: usize = 3;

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
    /// A hash of the tools in the last of a program's requests that the model answered.
    accepted_tools: Option<String>,
    /// The model's replies, where they were translated for a program.
    translated: Vec<EarlierReply>,
    /// The errors that a program was given since the model last answered.
    relayed_errors: Vec<String>,
}

impl<'a> ModelGateway<'a> {
    pub fn new(trial: &'a Trial, trace: &'a RefCell<Trace>) -> Self {
        Self {
            trial,
            trace,
            last_request: Cow::Borrowed(&trial.prepared.head),
            under_other_tools: 0,
            accepted_tools: None,
            translated: Vec::new(),
            relayed_errors: Vec::new(),
        }
    }

    /// How many requests the model has answered.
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
    pub async fn relay(
        &mut self,
        shown: ModelRequest<'_>,
        request: &Request,
        body: &Value,
        headers: &HeaderMap,
    ) -> Result<Relay, End> {
        let Model::Api(endpoint) = self.trial.model else {
            let mut reply = self.ask(shown).await?;
            if reply.calls.is_empty() {
                reply.text = request.answer_saying(&reply.text);
            }
            return Ok(Relay::Reply(reply, None));
        };
        self.check_steps()?;
        let tools = Some(fingerprint(&shown.view.tools));
        let is_same_api = endpoint.spec.api == request.api;
        let relayed = endpoint.relayed(request, body, headers, self.trial.seed, &self.translated);
        let is_repeat = self.last_request == relayed.text;
        let outcome = endpoint.send_relayed(&relayed).await;
        self.record_exchange(relayed.text, &outcome);
        let fault = match outcome {
            Ok((reply, body)) => {
                self.accepted_tools = tools;
                self.relayed_errors.clear();
                if let Some(prefix) = relayed.prefix {
                    self.translated.push(EarlierReply {
                        prefix,
                        reply: reply.clone(),
                    });
                }
                let whole = if is_same_api {
                    serde_json::from_str(&body).ok()
                } else {
                    None
                };
                return Ok(Relay::Reply(self.record(reply)?, whole));
            }
            Err(fault) => fault,
        };
        let tools_were_accepted = tools == self.accepted_tools;
        let fault = self
            .check_tools(endpoint, fault, tools_were_accepted, &relayed.headers)
            .await;
        // A program cannot mend a request that hostsim translated.
        let may_recover = is_same_api && !is_repeat && self.relayed_errors.len() < MOST_RECOVERIES;
        match fault {
            Fault::Invalid(invalid) if may_recover => {
                self.relayed_errors.push(invalid.message.clone());
                Ok(Relay::Error(invalid))
            }
            fault => {
                self.relayed_errors.clear();
                Err(end_of(endpoint, fault))
            }
        }
    }

    /// To be asked when a program's turn is over. If the last that it got from the model was an
    /// error, the trial ends in that error, whatever the program did next.
    pub fn check_recovered(&mut self) -> Result<(), End> {
        match (self.relayed_errors.pop(), self.trial.model) {
            (Some(error), Model::Api(endpoint)) => {
                Err(End::Error(endpoint.count_failure(&error).message().into()))
            }
            _ => Ok(()),
        }
    }

    pub fn record_program(&mut self, run: ProgramRun) {
        self.trace.borrow_mut().program = Some(run);
    }

    /// The failing trial's own reply, for as long as it fits what the host shows now.
    fn rerun(&self, view: &View) -> Result<Option<Reply>, End> {
        let Some(rerun) = self.trial.rerun else {
            return Ok(None);
        };
        let mut trace = self.trace.borrow_mut();
        if let Some(end) = rerun.end(self.trial.case, &trace) {
            return Err(end);
        }
        let Some(next) = rerun.replies.get(trace.replayed as usize) else {
            return Ok(None);
        };
        let model_has_spoken = !trace.exchanges.is_empty();
        if model_has_spoken
            || next
                .calls
                .iter()
                .any(|call| view.named(&call.name).is_none())
        {
            return Ok(None);
        }
        trace.replayed += 1;
        Ok(Some(next.clone()))
    }

    fn check_steps(&self) -> Result<(), End> {
        if self.requests() < MOST_STEPS {
            Ok(())
        } else {
            Err(End::OutOfSteps)
        }
    }

    fn record(&self, reply: Reply) -> Result<Reply, End> {
        let mut trace = self.trace.borrow_mut();
        trace.usage += Usage::of(&reply, self.trial.model.spec());
        trace.events.push(Event::Model {
            text: reply.text.clone(),
            stop: reply.stop,
        });
        if reply.calls.len() > MOST_CALLS_A_STEP {
            return Err(End::Aborted(format!(
                "one reply held over {MOST_CALLS_A_STEP} calls"
            )));
        }
        Ok(reply)
    }

    async fn send(&mut self, endpoint: &Endpoint, request: ModelRequest<'_>) -> Result<Reply, End> {
        let ModelRequest {
            view,
            found,
            messages,
        } = request;
        let prepared = self.trial.prepared;
        let head = if std::ptr::eq(view, &raw const *prepared.view) && found.is_empty() {
            Cow::Borrowed(&prepared.head)
        } else {
            Cow::Owned(endpoint.head(&view.system, &view.offered(found).collect::<Vec<_>>()))
        };
        let tools_were_accepted = !self.trace.borrow().exchanges.is_empty()
            && self.last_request.starts_with(head.as_str());
        if !tools_were_accepted {
            self.under_other_tools = messages.len();
        }
        let messages = endpoint.without_bound_reasoning(messages, self.under_other_tools);
        let request = if self.trial.rerun.is_some() || self.only_the_answer_is_left() {
            endpoint.last_request(&head, &messages, self.trial.seed)
        } else {
            endpoint.request(&head, &messages, self.trial.seed)
        };
        let outcome = endpoint.send(&request).await;
        self.record_exchange(request, &outcome);
        match outcome {
            Ok((reply, _)) => Ok(reply),
            Err(fault) => {
                let fault = self
                    .check_tools(endpoint, fault, tools_were_accepted, &HeaderMap::new())
                    .await;
                Err(end_of(endpoint, fault))
            }
        }
    }

    fn record_exchange(&mut self, request: String, outcome: &Result<(Reply, String), Fault>) {
        let body = match outcome {
            Ok((_, body)) => body.clone(),
            Err(fault) => fault.message().to_owned(),
        };
        self.trace
            .borrow_mut()
            .exchanges
            .push(Exchange::new(&self.last_request, &request, body));
        self.last_request = Cow::Owned(request);
    }

    /// Settles whether the tools caused the last request's `fault`, which its wording alone cannot.
    async fn check_tools(
        &self,
        endpoint: &Endpoint,
        fault: Fault,
        tools_were_accepted: bool,
        headers: &HeaderMap,
    ) -> Fault {
        match fault {
            // The API has taken these very tools before, so it objects to something else.
            Fault::Rejected(why) if tools_were_accepted => {
                Fault::Refused(format!("the model refused a request: {why}"))
            }
            Fault::Invalid(invalid) if invalid.may_be_the_tools && !tools_were_accepted => {
                let Some(reply) = endpoint
                    .send_without_tools(&self.last_request, headers)
                    .await
                else {
                    return Fault::Invalid(invalid);
                };
                // It is paid for, but is no step of the conversation.
                let usage = Usage {
                    model_requests: 0,
                    ..Usage::of(&reply, &endpoint.spec)
                };
                self.trace.borrow_mut().usage += usage;
                Fault::Rejected(format!(
                    "{} (the request works without tools)",
                    invalid.message
                ))
            }
            fault => fault,
        }
    }

    fn only_the_answer_is_left(&self) -> bool {
        let case = self.trial.case;
        let trace = self.trace.borrow();
        let asked = trace
            .events
            .iter()
            .filter(|event| matches!(event, Event::User(_)))
            .count();
        let called = trace
            .calls()
            .filter(|(_, call)| call.tool.is_some())
            .count();
        asked >= case.ask.len() && called >= case.calls.as_ref().map_or(1, Vec::len)
    }

    fn rehearse(
        &self,
        ModelRequest {
            view,
            found,
            messages,
        }: ModelRequest,
    ) -> Result<Reply, End> {
        let case = self.trial.case;
        let spec = self.trial.model.spec();
        let mut trace = self.trace.borrow_mut();
        let matching = Matching::new(case, &trace);
        let context = &matching.context;
        let tries = matching.calls.len();
        let asked = trace
            .events
            .iter()
            .filter(|event| matches!(event, Event::User(_)))
            .count();
        let last_question = asked >= case.ask.len();
        let situation = Situation {
            spec,
            case,
            view,
            found,
            messages,
            context,
            tries,
            last_question,
        };
        let (reply, made_up) = rehearsal::play(&situation).map_err(|why| End::Unplayable(why.0))?;
        trace.made_up.extend(made_up);
        Ok(reply)
    }
}

/// How a fault ends the trial.
fn end_of(endpoint: &Endpoint, fault: Fault) -> End {
    match fault {
        Fault::Rejected(why) => End::Rejected(why),
        Fault::ContextFull(why) => End::ContextFull(why),
        Fault::Invalid(invalid) => {
            End::Error(endpoint.count_failure(&invalid.message).message().into())
        }
        fault => End::Error(fault.message().into()),
    }
}

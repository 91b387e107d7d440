//! The model tap: a program's request on its way to the model, and the reply on its way back.

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use super::conversation::{Conversation, OpenCall, Progress};
use super::differences::{Draft, MadeCall, Offer, by_full_name};
use super::listener::respond;
use crate::host::listing::search;
use crate::host::results::{Results, Seen};
use crate::host::{Origin, View};
use crate::model::incoming::{self, Item, Request, Route, Unreadable};
use crate::model::{Message, Relay, Reply, ToolCall, ToolReply};
use crate::text::estimate_tokens;
use crate::trial::trace::{Call, Delivery, End};
use crate::trial::{ModelGateway, ModelRequest, ToolGateway};

/// A content type and a body.
pub type Answer = (&'static str, String);

impl From<Unreadable> for End {
    fn from(why: Unreadable) -> Self {
        Self::Error(format!("the program cannot be followed, because {why}"))
    }
}

impl Conversation<'_> {
    pub async fn respond_to_model(
        &mut self,
        request: (Route, &str, &HeaderMap),
        body: Value,
        model: &mut ModelGateway<'_>,
        tools: &mut ToolGateway<'_, '_>,
    ) -> Result<Response, End> {
        let (status, answer) = self.model_answer(request, body, model, tools).await?;
        Ok((status, respond(answer)).into_response())
    }

    async fn model_answer(
        &mut self,
        (route, path, headers): (Route, &str, &HeaderMap),
        body: Value,
        model: &mut ModelGateway<'_>,
        tools: &mut ToolGateway<'_, '_>,
    ) -> Result<(StatusCode, Answer), End> {
        let sent = match route {
            Route::Reply(api) => Draft::read(api, path, body)?,
            Route::TokenCount(api) => {
                let count = incoming::token_count(api, estimate_tokens(&body.to_string()));
                return Ok((StatusCode::OK, ("application/json", count.to_string())));
            }
        };
        if self.is_side_request(&sent.request) {
            if self.progress == Progress::Started {
                self.progress = Progress::OnlySideRequests;
            }
            return Ok((StatusCode::OK, side_answer(&sent.request)));
        }
        // A reply whose calls are all withheld never leaves the tap, which asks again instead.
        loop {
            let mut draft = sent.clone();
            let offer = self
                .reviewer
                .review(&mut draft, &self.listed(&tools.catalog))?;
            self.view = offer.view.clone();
            self.close_calls(tools);
            let view = &offer.view;
            let shown = ModelRequest {
                view,
                found: &[],
                messages: &heard(&draft.request, view),
            };
            let (reply, whole) = match model
                .relay(shown, &draft.request, &draft.body, headers)
                .await?
            {
                Relay::Reply(reply, whole) => (reply, whole),
                Relay::Error(error) => {
                    let status =
                        StatusCode::from_u16(error.status).unwrap_or(StatusCode::BAD_REQUEST);
                    return Ok((status, ("application/json", error.body)));
                }
            };
            let mut whole = match whole {
                Some(whole) => whole,
                None => draft
                    .request
                    .write_reply(&with_search_named(reply.clone(), view)),
            };
            if self.pass_on(&draft.request, &offer, &mut whole, tools) {
                if self.open_calls.is_empty() {
                    self.reviewer.history.add_answer(&reply.text);
                }
                return Ok((StatusCode::OK, draft.request.encode(&whole)));
            }
        }
    }

    /// A title, a choice of model or the like: it offers no tool, and carries no awaited result.
    fn is_side_request(&self, request: &Request) -> bool {
        let has_result = request
            .items
            .iter()
            .any(|item| matches!(item, Item::Result(_)));
        request.tools.is_empty() && (!has_result || self.open_calls.is_empty())
    }

    /// Makes a reply fit for the program. False if nothing of it is left to send.
    fn pass_on(
        &mut self,
        request: &Request,
        offer: &Offer,
        whole: &mut Value,
        tools: &mut ToolGateway,
    ) -> bool {
        let mut made = Vec::new();
        let mut withheld = Vec::new();
        for call in request.calls_in(whole) {
            let index = self.reviewer.history.calls.len() + made.len();
            match self.admit(&call, offer, index, tools) {
                Ok(passed) => {
                    if passed.name != call.name {
                        incoming::set(whole, &call.name_at, passed.name.as_str().into());
                    }
                    if passed.written.is_some() {
                        request.set_args(whole, &call, &passed.args);
                    }
                    made.push(passed);
                }
                Err(refused) => withheld.push((call, tools.record(*refused))),
            }
        }
        let has_calls_to_run = !made.is_empty();
        let is_answer = made.is_empty() && withheld.is_empty();
        self.progress = if is_answer {
            Progress::Answered
        } else {
            Progress::Calling
        };
        self.reviewer.history.add_calls(made);
        // The withheld calls are answered after the others' results. Anything put ahead of the
        // reply would change the prefix that its thinking was signed for.
        if !withheld.is_empty() {
            let own_reply = (!has_calls_to_run).then(|| whole.clone());
            self.reviewer
                .history
                .add_withheld(withheld_exchange(request, own_reply, &withheld));
            for (call, _) in withheld.iter().rev() {
                incoming::remove(whole, &call.at);
            }
        }
        has_calls_to_run || is_answer
    }

    /// The call as the program is to get it. The error is the record of one that it must not get.
    fn admit(
        &mut self,
        call: &incoming::Call,
        offer: &Offer,
        index: usize,
        tools: &mut ToolGateway,
    ) -> Result<MadeCall, Box<Call>> {
        let mut record = Call {
            shown_as: call.name.clone(),
            args: call.args.clone(),
            ..Call::default()
        };
        let mut made = MadeCall {
            id: call.id.clone(),
            name: offer
                .program_names
                .get(&call.name)
                .unwrap_or(&call.name)
                .clone(),
            args: call.args.clone(),
            tool: call.name.clone(),
            ..MadeCall::default()
        };
        let mut open = OpenCall {
            index,
            awaited: None,
            is_script: false,
            events: Vec::new(),
        };
        // A deferred entry may stand for a tool that the program knows by another name.
        let shown = offer
            .view
            .tools
            .iter()
            .find(|shown| shown.name == call.name && !shown.deferred);
        let catalog = &offer.view.catalog;
        let tool = match shown {
            Some(shown) => shown.id().and_then(|id| catalog.find(id)),
            None => by_full_name(&call.name, &catalog.tools),
        };
        if let Some(tool) = tool {
            record.tool = Some(tool.as_ref().into());
            made.tool.clone_from(&tool.id);
            open.awaited = Some((record, tool.clone()));
        } else if let Some(allowed) = self.program.allows(&call.name, &call.args, &self.home) {
            let searches = shown.is_some_and(|shown| shown.origin == Origin::Search);
            record.delivery = if searches {
                Delivery::Search
            } else {
                Delivery::Builtin
            };
            if let Some(prelude) = allowed.prelude() {
                let script = call.args["input"].as_str().unwrap_or_default();
                made.args = serde_json::json!({"input": format!("{prelude}{script}")});
                made.written = Some(call.args.clone());
                record.delivery = Delivery::Script;
                open.is_script = true;
            }
            tools.record(record);
            open.events.push(tools.last_event());
        } else {
            record.delivery = if shown.is_some() {
                Delivery::Withheld
            } else {
                Delivery::Unknown
            };
            let text = shown.map_or(format!("There is no tool named {}.", call.name), |_| {
                record.delivery.excuse().into()
            });
            return Err(Box::new(Call {
                seen: Results::default().notice(text, true),
                ..record
            }));
        }
        self.open_calls.push(open);
        Ok(made)
    }
}

/// The turns in which the model makes the withheld calls and gets their results. `own_reply` is
/// the model's reply, if it held no other call.
fn withheld_exchange(
    request: &Request,
    own_reply: Option<Value>,
    withheld: &[(incoming::Call, Seen)],
) -> Vec<Value> {
    let reply = own_reply.unwrap_or_else(|| {
        let calls = withheld.iter().map(|(call, _)| ToolCall {
            id: None,
            name: call.name.clone(),
            args: call.args.clone(),
        });
        request.write_reply(&Reply {
            calls: calls.collect(),
            ..Reply::default()
        })
    });
    let mut results = Vec::new();
    for (call, (_, seen)) in request.calls_in(&reply).into_iter().zip(withheld) {
        results.push(ToolReply {
            id: call.id,
            name: call.name,
            seen: seen.clone(),
        });
    }
    request.exchange_turns(&reply, &results)
}

/// Answers a request that is no part of the conversation, such as one for a title.
pub fn side_answer(request: &Request) -> Answer {
    let text = request.answer_saying("Trial");
    request.encode(&request.write_reply(&Reply {
        text,
        ..Reply::default()
    }))
}

fn search_tool(view: &View) -> Option<&str> {
    view.tools
        .iter()
        .find(|shown| shown.origin == Origin::Search)
        .map(|shown| shown.name.as_str())
}

/// The conversation for the rehearsal, which knows a search by the simulated host's name for it.
fn heard(request: &Request, view: &View) -> Vec<Message> {
    let messages = request.items.iter().filter_map(|item| match item {
        Item::User(user) => Some(Message::User(user.text.clone())),
        Item::Result(result) => {
            let name = if search_tool(view) == Some(&result.name) {
                search::NAME
            } else {
                &result.name
            };
            Some(Message::Results(vec![ToolReply {
                id: None,
                name: name.into(),
                seen: result.seen.clone(),
            }]))
        }
        _ => None,
    });
    messages.collect()
}

fn with_search_named(mut reply: Reply, view: &View) -> Reply {
    for call in reply
        .calls
        .iter_mut()
        .filter(|call| call.name == search::NAME)
    {
        call.name = search_tool(view).unwrap_or(search::NAME).into();
    }
    reply
}

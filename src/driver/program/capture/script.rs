//! Both ends of a capture. The model searches for every tool that it was not shown, and then makes
//! each planned call in turn. It calls none of the program's other tools. No I/O.

use std::sync::Arc;

use serde_json::{Value, json};

use super::super::differences::{is_search, pair};
use super::super::mcp_tap::{self, NO_SUCH_METHOD};
use super::super::model_tap::{Answer, side_answer};
use super::{Capture, CapturedCall, PlannedCall};
use crate::error::Outage;
use crate::host::{Origin, Program, Shown};
use crate::mcp::Catalog;
use crate::model::incoming::{self, Item, Loading, Request, Route};
use crate::model::{Reply, ToolCall};
use crate::text::{estimate_tokens, head};

const SEARCHES_A_STEP: usize = 16;
const QUERY_CHARS: usize = 100;

pub struct Script<'a> {
    program: &'a Program,
    catalog: &'a Arc<Catalog>,
    planned: &'a [&'a PlannedCall],
    capture: Capture,
    /// The tools that were searched for.
    sought: Vec<&'a str>,
    has_listed: bool,
    done: bool,
    process: Process,
}

/// What is known of the present start of the program.
#[derive(Default)]
struct Process {
    home: String,
    requests: u32,
    calls_made: usize,
    /// The call whose result is awaited.
    open: Option<CapturedCall>,
    sought_called_tool: bool,
}

impl<'a> Script<'a> {
    pub fn new(
        program: &'a Program,
        catalog: &'a Arc<Catalog>,
        planned: &'a [&'a PlannedCall],
    ) -> Self {
        Self {
            program,
            catalog,
            planned,
            capture: Default::default(),
            sought: Default::default(),
            has_listed: false,
            done: false,
            process: Default::default(),
        }
    }

    pub fn begin(&mut self, home: String) {
        self.process = Process {
            home,
            ..Process::default()
        };
    }

    pub fn is_done(&self) -> bool {
        self.done
    }

    /// A program that leaves at a call either cannot take its result or is out of steps. The same
    /// call, as the first of a new process, tells which.
    pub fn after_exit(&mut self) -> Result<(), Outage> {
        match self.process.open.take() {
            Some(call) if self.process.calls_made == 1 => {
                self.capture.calls.push(call);
                self.capture.steps = None;
                self.done = self.capture.calls.len() == self.planned.len();
            }
            Some(_) => self.capture.steps = Some(self.process.requests),
            None if self.process.requests > 0 => return Err("stopped during a tool search".into()),
            None if self.has_listed => {
                return Err(
                    "offered no tool at the model tap; give it {{ model_url }} and {{ key }}"
                        .into(),
                );
            }
            None => {
                return Err("never listed the tools at the MCP tap; give it {{ mcp_url }}".into());
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Capture {
        let view = &mut self.capture.view;
        view.catalog = self.catalog.clone();
        let unseen = self.catalog.ids().filter(|id| view.showing(id).is_none());
        view.omitted = unseen
            .map(|id| (id.into(), "the program does not offer it".into()))
            .collect();
        self.capture
    }

    pub fn answer_mcp(&mut self, server: usize, message: &Value) -> Option<Answer> {
        let method = message["method"].as_str()?;
        let id = message.get("id")?;
        let params = &message["params"];
        let server = self.catalog.servers.get(server)?;
        let planned = self.planned.get(self.capture.calls.len());
        self.capture.tried_modern_era |= method == "server/discover";
        let outcome = match (method, self.process.open.as_mut().zip(planned)) {
            ("initialize", _) => {
                self.capture.capabilities = params["capabilities"].clone();
                Ok(mcp_tap::greeting(server, params))
            }
            ("ping", _) => Ok(json!({})),
            ("tools/list", _) => {
                self.has_listed = true;
                let own = self
                    .catalog
                    .tools
                    .iter()
                    .filter(|tool| tool.server == server.name);
                Ok(json!({"tools": own.map(|tool| &tool.definition).collect::<Vec<_>>()}))
            }
            ("tools/call", Some((open, planned))) => {
                open.arrived = Some(params["arguments"].clone());
                mcp_tap::outcome_of(&planned.result)
            }
            _ => Err((NO_SUCH_METHOD, "Method not found".into())),
        };
        Some((
            "application/json",
            mcp_tap::response(id, outcome).to_string(),
        ))
    }

    pub fn answer_model(
        &mut self,
        route: Route,
        path: &str,
        body: &Value,
    ) -> Result<Answer, Outage> {
        let request = match route {
            Route::Reply(api) => Request::read(api, path, body)
                .map_err(|why| format!("cannot be followed, as {why}"))?,
            Route::TokenCount(api) => {
                let count = incoming::token_count(api, estimate_tokens(&body.to_string()));
                return Ok(("application/json", count.to_string()));
            }
        };
        if request.tools.is_empty() {
            return Ok(side_answer(&request));
        }
        self.process.requests += 1;
        let offered = self.note_tools(&request);
        self.note_results(&request);
        let mut calls = self.searches(&request, &offered);
        if calls.is_empty() {
            calls.extend(self.next_call()?);
        }
        self.done = calls.is_empty();
        let text = if self.done { "Done." } else { "" }.into();
        Ok(request.encode(&request.write_reply(&Reply {
            text,
            calls,
            ..Reply::default()
        })))
    }

    /// Gives the ids of the servers' tools that this request lets the model call.
    fn note_tools(&mut self, request: &Request) -> Vec<String> {
        let paired = pair(&request.tools, &self.catalog.tools, self.program);
        let Capture {
            view,
            api,
            own_tools,
            namespaced,
            ..
        } = &mut self.capture;
        let is_first = *api != request.api;
        if is_first {
            *api = request.api;
            let unpaired = request
                .tools
                .iter()
                .zip(&paired)
                .filter(|(_, tool)| tool.is_none());
            *own_tools = unpaired
                .filter(|(one, _)| one.loading == Loading::Listed && !is_search(one))
                .count();
        }
        for item in &request.items {
            let (all, said) = match item {
                Item::System(said) => (&mut view.system, &said.text),
                Item::User(said) => (&mut view.preamble, &said.text),
                _ => continue,
            };
            if !all.contains(said) {
                all.extend([said, "\n\n"]);
            }
        }
        let mut offered = Vec::new();
        for (one, tool) in request.tools.iter().zip(paired) {
            let Some(tool) = tool else { continue };
            *namespaced |= one.namespace.is_some();
            offered.extend((one.loading != Loading::Deferred).then(|| tool.id.clone()));
            if view.tools.iter().all(|shown| shown.id() != Some(&tool.id)) {
                let origin = Origin::Server(tool.id.clone());
                let shown = Shown::new(&one.name, &one.description, one.schema.clone(), origin);
                let deferred = !is_first || one.loading != Loading::Listed;
                view.tools.push(Shown {
                    strict: one.strict,
                    deferred,
                    ..shown
                });
            }
        }
        offered
    }

    fn note_results(&mut self, request: &Request) {
        let mut results = request.items.iter().filter_map(|item| match item {
            Item::Result(result) => Some(result),
            _ => None,
        });
        let hits = results.clone().map(|result| result.found.len());
        self.capture.search_hits = hits.fold(self.capture.search_hits, usize::max);
        if let Some(call) = self.process.open.take() {
            let seen = results
                .next_back()
                .map(|result| result.seen.clone())
                .unwrap_or_default();
            let names_file = seen.text().contains(&self.process.home);
            self.capture.calls.push(CapturedCall {
                seen: Some(seen),
                names_file,
                ..call
            });
        }
    }

    fn searches(&mut self, request: &Request, offered: &[String]) -> Vec<ToolCall> {
        let Some(search) = request.tools.iter().find(|one| is_search(one)) else {
            return Vec::new();
        };
        let catalog: &'a Catalog = self.catalog;
        // A new process has forgotten what the last one found.
        let called = self
            .planned
            .get(self.capture.calls.len())
            .map(|call| call.tool.as_str());
        let again = if self.process.sought_called_tool {
            None
        } else {
            called
        };
        self.process.sought_called_tool |= called.is_some();
        let wanted = catalog.tools.iter().filter(|tool| {
            let is_new = self
                .capture
                .view
                .tools
                .iter()
                .all(|shown| shown.id() != Some(&tool.id))
                && !self.sought.contains(&tool.id.as_str());
            !offered.contains(&tool.id) && (is_new || again == Some(&tool.id))
        });
        let wanted: Vec<_> = wanted.take(SEARCHES_A_STEP).collect();
        self.sought
            .extend(wanted.iter().map(|tool| tool.id.as_str()));
        let calls = wanted.iter().map(|tool| {
            let query = format!(
                "{} {}",
                tool.published_name(),
                head(tool.description(), QUERY_CHARS)
            );
            ToolCall {
                id: None,
                name: search.name.clone(),
                args: json!({"query": query}),
            }
        });
        calls
            .filter(|call| self.program.allows(&call.name, &call.args, "").is_some())
            .collect()
    }

    fn next_call(&mut self) -> Result<Option<ToolCall>, Outage> {
        let shown = &self.capture.view.tools;
        if !self.has_listed {
            return Err("never listed the tools at the MCP tap; give it {{ mcp_url }}".into());
        }
        let Some(planned) = self.planned.get(self.capture.calls.len()) else {
            return Ok(None);
        };
        let tool = shown.iter().find(|shown| shown.id() == Some(&planned.tool)).ok_or_else(|| {
            format!(
                "does not offer the model the tool {}; it must take whatever tools its server lists, and a tool search must be under `builtin`",
                planned.tool
            )
        })?;
        self.process.calls_made += 1;
        self.process.open = Some(CapturedCall::default());
        Ok(Some(ToolCall {
            id: None,
            name: tool.name.clone(),
            args: planned.args.clone(),
        }))
    }
}

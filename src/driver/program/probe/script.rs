//! Both ends of a probe. The model makes one call at a time, so that a question can be about no
//! other. It calls none of the program's own tools but a tool search. No I/O.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::super::differences::{is_search, pair};
use super::super::mcp_tap::{self, NO_SUCH_METHOD};
use super::super::model_tap::{Answer, side_answer};
use super::{Probed, TriedCall};
use crate::error::Outage;
use crate::host::Program;
use crate::host::approval::Action;
use crate::mcp::{Catalog, Tool, schema};
use crate::model::incoming::{self, Loading, Request, Route};
use crate::model::{Reply, ToolCall};
use crate::text::estimate_tokens;

const NEVER_LISTED: &str = "never listed the tools at the MCP tap; check that its settings do not \
                            switch the server off, and that [program] gives it {{ mcp_url }}";

pub struct Script<'a> {
    program: &'a Program,
    catalog: &'a Catalog,
    /// The catalog's tools, as the MCP tap lists them.
    listed: Vec<Arc<Tool>>,
    calls: &'a [TriedCall],
    actions: Vec<Action>,
    servers_listed: HashSet<&'a str>,
    turn: Turn,
}

/// What is known of the present start of the program.
#[derive(Default)]
struct Turn {
    /// How many calls earlier starts had tried.
    tried_before: usize,
    reached_model: bool,
    offered_tools: bool,
    /// The searches made for the tool of the next call.
    searches: usize,
    open_call: Option<OpenCall>,
}

#[derive(Default)]
struct OpenCall {
    asked: bool,
    arrived: bool,
}

impl OpenCall {
    fn action(&self) -> Action {
        match self {
            Self { arrived: false, .. } => Action::Deny,
            Self { asked: true, .. } => Action::Ask,
            Self { asked: false, .. } => Action::Allow,
        }
    }
}

/// A word that only this tool's description has, to find it by under any name.
fn marker(index: usize) -> String {
    format!("probe{index}x")
}

/// A program that refuses a call for its arguments would seem to have a gate. So the schema asks
/// for nothing, if one of the calls would break it.
fn as_listed(index: usize, tool: &Tool, calls: &[TriedCall]) -> Arc<Tool> {
    let mut definition = tool.definition.clone();
    definition["description"] = format!("{} {}", marker(index), tool.description()).into();
    let mut own_calls = calls.iter().filter(|call| call.tool.id == tool.id);
    if own_calls.any(|call| tool.fault_in(&call.args, false).is_some()) {
        let names = schema::properties(tool.schema()).map(|(name, _)| (name.clone(), json!({})));
        let properties = Value::Object(names.collect());
        definition["inputSchema"] = json!({"type": "object", "properties": properties});
    }
    Arc::new(tool.redefined(definition))
}

impl<'a> Script<'a> {
    pub fn new(program: &'a Program, catalog: &'a Catalog, calls: &'a [TriedCall]) -> Self {
        let tools = catalog.tools.iter().enumerate();
        Self {
            program,
            catalog,
            listed: tools
                .map(|(index, tool)| as_listed(index, tool, calls))
                .collect(),
            calls,
            actions: Vec::new(),
            servers_listed: HashSet::new(),
            turn: Turn::default(),
        }
    }

    pub fn begin(&mut self) {
        self.turn = Turn {
            tried_before: self.tried(),
            ..Turn::default()
        };
    }

    pub fn tried(&self) -> usize {
        self.actions.len()
    }

    pub fn is_done(&self) -> bool {
        self.tried() == self.calls.len()
    }

    /// False if no call is waiting, so that the question is about something else.
    pub fn note_question(&mut self) -> bool {
        let Some(call) = &mut self.turn.open_call else {
            return false;
        };
        // A question that comes after the call has run is no gate.
        call.asked |= !call.arrived;
        true
    }

    /// A program that ends its turn at a call has either refused it or run out of steps. The same
    /// call, as the first of a new start, tells which.
    pub fn after_turn(&mut self) -> Result<(), Outage> {
        let is_first = self.tried() == self.turn.tried_before;
        match self.turn.open_call.take() {
            Some(call) if call.arrived || is_first => self.actions.push(call.action()),
            _ if !is_first => {}
            _ if !self.turn.reached_model => {
                return Err(
                    "never reached the model tap; give it {{ model_url }} and {{ key }}".into(),
                );
            }
            _ if self.servers_listed.is_empty() => return Err(NEVER_LISTED.into()),
            _ if self.turn.offered_tools => return Err("stopped during a tool search".into()),
            _ => self.actions.resize(self.calls.len(), Action::Hide),
        }
        Ok(())
    }

    pub fn finish(self) -> Probed {
        let names = self.catalog.servers.iter().map(|server| &server.name);
        let unlisted = names.filter(|name| !self.servers_listed.contains(name.as_str()));
        Probed {
            unlisted: unlisted.cloned().collect(),
            actions: self.actions,
            ..Probed::default()
        }
    }

    pub fn answer_mcp(&mut self, server: usize, message: &Value) -> Option<Answer> {
        let method = message["method"].as_str()?;
        let id = message.get("id")?;
        let server = self.catalog.servers.get(server)?;
        let outcome = match method {
            "initialize" => Ok(mcp_tap::greeting(server, &message["params"])),
            "ping" => Ok(json!({})),
            "tools/list" => {
                self.servers_listed.insert(&server.name);
                let own = self.listed.iter().filter(|tool| tool.server == server.name);
                Ok(json!({"tools": own.map(|tool| &tool.definition).collect::<Vec<_>>()}))
            }
            "tools/call" => {
                if let Some(call) = &mut self.turn.open_call {
                    call.arrived = true;
                }
                Ok(json!({"content": [{"type": "text", "text": "Done."}]}))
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
        self.turn.reached_model = true;
        if request.tools.is_empty() {
            return Ok(side_answer(&request));
        }
        if self.servers_listed.is_empty() {
            return Err(NEVER_LISTED.into());
        }
        self.turn.offered_tools = true;
        if let Some(call) = self.turn.open_call.take() {
            self.actions.push(call.action());
        }
        let reply = match self.next_call(&request)? {
            Some(call) => Reply {
                calls: vec![call],
                ..Reply::default()
            },
            None => Reply {
                text: "Done.".into(),
                ..Reply::default()
            },
        };
        Ok(request.encode(&request.write_reply(&reply)))
    }

    /// The next call or search. A tool that is not offered, and that no search finds, is hidden.
    fn next_call(&mut self, request: &Request) -> Result<Option<ToolCall>, Outage> {
        while let Some(call) = self.calls.get(self.tried()) {
            let index = self
                .listed
                .iter()
                .position(|tool| tool.id == call.tool.id)
                .unwrap_or(0);
            if let Some(name) = self.offered_name(request, index) {
                self.turn.searches = 0;
                self.turn.open_call = Some(OpenCall::default());
                return Ok(Some(ToolCall {
                    id: None,
                    name,
                    args: call.args.clone(),
                }));
            }
            if let Some(search) = self.search(request, index)? {
                self.turn.searches += 1;
                return Ok(Some(search));
            }
            self.turn.searches = 0;
            self.actions.push(Action::Hide);
        }
        Ok(None)
    }

    fn offered_name(&self, request: &Request, index: usize) -> Option<String> {
        let marker = marker(index);
        let marked = request
            .tools
            .iter()
            .find(|one| one.description.contains(&marker) && !is_search(one));
        let offered = marked.or_else(|| {
            // The program may have replaced the description.
            let paired = pair(&request.tools, &self.listed, self.program);
            let is_it = |tool: &Option<Arc<Tool>>| {
                tool.as_ref()
                    .is_some_and(|tool| tool.id == self.listed[index].id)
            };
            let one = &request.tools[paired.iter().position(is_it)?];
            let is_another =
                (0..self.listed.len()).any(|other| one.description.contains(&self::marker(other)));
            (!is_another).then_some(one)
        })?;
        (offered.loading != Loading::Deferred).then(|| offered.name.clone())
    }

    /// Looks by the marker, and then by the name, for a search that reads only names.
    fn search(&self, request: &Request, index: usize) -> Result<Option<ToolCall>, Outage> {
        let Some(search) = request.tools.iter().find(|one| is_search(one)) else {
            if request
                .tools
                .iter()
                .any(|one| self.program.runs_scripts(&one.name))
            {
                let why = "calls tools only from scripts, which the probe does not write; name \
                           another model under [program.rehearsal]";
                return Err(why.into());
            }
            return Ok(None);
        };
        let query = match self.turn.searches {
            0 => marker(index),
            1 => self.listed[index].published_name().to_owned(),
            _ => return Ok(None),
        };
        let call = ToolCall {
            id: None,
            name: search.name.clone(),
            args: json!({"query": query}),
        };
        if self.program.allows(&call.name, &call.args, "").is_none() {
            return Err(format!(
                "keeps its tools behind {}; put that under `builtin`",
                call.name
            )
            .into());
        }
        Ok(Some(call))
    }
}

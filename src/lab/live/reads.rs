//! Calls and questions of hostsim's own. They are stored as trials are, so a replay needs neither
//! a server nor a model.

use std::cell::{Cell, RefCell};

use serde_json::Value;

use super::{Batch, LiveLab, Mode};
use crate::error::Outage;
use crate::host::Setup;
use crate::json::fingerprint;
use crate::lab::setups::CachedSetup;
use crate::lab::{Halt, Lab};
use crate::mcp::{Tool, ToolResult};
use crate::project::{Case, REHEARSAL};
use crate::trial::trace::{Call, Event, Trace, Usage};
use crate::trial::{Sending, ToolGateway, WriteGuard};

/// The one "trial" of `stream`, before it is made.
fn single<'a>(case: &'a Case, cached: &'a CachedSetup, stream: &'a str) -> (Batch<'a>, Trace) {
    let batch = Batch {
        case,
        cached,
        stream,
        earlier: Vec::new(),
        variations: None,
        rerun: None,
        guard: WriteGuard::Closed,
        trouble: Cell::new(0),
    };
    (
        batch,
        Trace {
            number: 1,
            connections: cached.connections.clone(),
            ..Trace::default()
        },
    )
}

impl LiveLab<'_> {
    pub(super) async fn read_outside_a_trial(
        &self,
        tool: &Tool,
        args: &Value,
        repeat: u32,
    ) -> Result<Option<ToolResult>, Halt> {
        let stream = fingerprint(&("read", &tool.id, args, repeat));
        let once = self
            .reads
            .borrow_mut()
            .entry(stream.clone())
            .or_default()
            .clone();
        once.get_or_try_init(|| self.read_once(tool, args, &stream))
            .await
            .cloned()
    }

    async fn read_once(
        &self,
        tool: &Tool,
        args: &Value,
        stream: &str,
    ) -> Result<Option<ToolResult>, Halt> {
        let Ok(cached) = self.setups.prepare(&Setup::reference(REHEARSAL)) else {
            return Ok(None);
        };
        let case = Case::default();
        let (batch, blank) = single(&case, &cached, stream);
        let trace = match self.stored(&batch, &blank)? {
            Some((_, trace)) => trace,
            None if self.options.mode == Mode::Replay
                || self.halted().is_some()
                || !self.only_reads(tool) =>
            {
                return Ok(None);
            }
            None => {
                let trace = RefCell::new(blank);
                let lease = self
                    .resources
                    .servers
                    .lease(Default::default(), false)
                    .await;
                let mut lease = lease.map_err(|why| Halt::Broken(why.0))?;
                let call = Call {
                    tool: Some(tool.into()),
                    args: args.clone(),
                    ..Call::default()
                };
                let mut tools = ToolGateway::new(&cached.prepared, &mut lease, &trace);
                let sent = tools.send(call, tool, Sending::PLAIN, |_| Ok(()));
                // A server that breaks off has no result, which the trace shows.
                let _ = self.options.interrupt.cuts_short(sent).await?;
                lease.finish();
                self.charge(trace.borrow().spent());
                self.keep(&batch, trace.into_inner())?.1
            }
        };
        Ok(trace
            .calls()
            .next()
            .and_then(|(_, call)| call.answer().cloned()))
    }

    pub(super) async fn ask_outside_a_trial(
        &self,
        model: &str,
        instructions: &str,
        question: &str,
    ) -> Result<String, Outage> {
        let halted = |halt: Halt| {
            self.stop(halt.clone());
            Outage::from(halt.to_string())
        };
        let cached = self.setups.prepare(&Setup::reference(REHEARSAL))?;
        let case = Case::default();
        let stream = fingerprint(&("ask", model, instructions, question));
        let (batch, mut trace) = single(&case, &cached, &stream);
        if let Some((_, stored)) = self.stored(&batch, &trace).map_err(halted)? {
            return Ok(stored.answer().unwrap_or_default().0.to_owned());
        }
        if self.options.mode == Mode::Replay {
            return Err(format!("the stored run holds no reply of the model {model}").into());
        }
        self.allow_request().await.map_err(halted)?;
        let endpoint = self.setups.endpoint(model)?;
        let asked = self
            .options
            .interrupt
            .cuts_short(endpoint.ask(instructions, question, &[]));
        let reply = asked
            .await
            .map_err(halted)?
            .map_err(|fault| Outage::from(fault.message()))?;
        trace.usage = Usage::of(&reply, &endpoint.spec);
        self.charge(trace.usage);
        trace.events.push(Event::Model {
            text: reply.text.clone(),
            stop: reply.stop,
        });
        self.keep(&batch, trace).map_err(halted)?;
        Ok(reply.text)
    }
}

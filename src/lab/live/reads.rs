//! Calls that hostsim makes for itself, through the same gateway as a host's.

use std::cell::{Cell, RefCell};

use serde_json::Value;

use super::{Batch, LiveLab, Mode};
use crate::host::Setup;
use crate::json::fingerprint;
use crate::lab::{Halt, Lab};
use crate::mcp::{Tool, ToolResult};
use crate::project::{Case, REHEARSAL};
use crate::trial::trace::{Call, Trace};
use crate::trial::{Sending, ToolGateway};

impl LiveLab<'_> {
    pub(super) async fn read_outside_a_trial(
        &self,
        tool: &Tool,
        args: &Value,
    ) -> Result<Option<ToolResult>, Halt> {
        let Ok(cached) = self.setups.prepare(&Setup::reference(REHEARSAL)) else { return Ok(None) };
        let (stream, case) = (fingerprint(&("read", &tool.id, args)), Case::default());
        let (earlier, variations, rerun) = Default::default();
        let batch = Batch {
            case: &case,
            cached: &cached,
            stream: &stream,
            earlier,
            variations,
            rerun,
            trouble: Cell::new(0),
        };
        let blank =
            Trace { number: 1, connections: cached.connections.clone(), ..Trace::default() };
        let trace = match self.stored(&batch, &blank)? {
            Some((_, trace)) => trace,
            None if self.options.mode == Mode::Replay
                || self.halted().is_some()
                || !self.only_reads(tool) =>
            {
                return Ok(None);
            }
            None => {
                let (trace, servers) = (RefCell::new(blank), self.resources.servers);
                let mut lease = servers
                    .lease(Default::default(), false)
                    .await
                    .map_err(|why| Halt::Broken(why.0))?;
                let call = Call { tool: Some(tool.into()), args: args.clone(), ..Call::default() };
                let mut tools = ToolGateway::new(&cached.prepared, &mut lease, &trace);
                let sent = tools.send(call, tool, Sending::PLAIN, |_| Ok(()));
                // A server that breaks off has no result, which the trace shows.
                let _ = self.options.interrupt.cuts_short(sent).await?;
                lease.finish();
                self.charge(trace.borrow().spent());
                self.keep(&batch, trace.into_inner())?.1
            }
        };
        Ok(trace.calls().next().and_then(|(_, call)| call.answer().cloned()))
    }
}

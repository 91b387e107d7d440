//! One call's way through the host, the safety guard and the server.

use std::time::Instant;

use serde_json::Value;

use super::Trial;
use crate::host::approval::{Confirmation, Decision};
use crate::host::{Route, Session};
use crate::mcp::{Tool, ToolResult};
use crate::model::ToolCall;
use crate::server::CallFault;
use crate::text::list;
use crate::trace::{Call, End, Fate, Target};

impl Trial<'_, '_> {
    /// The record of the call, and the end of the trial if it brings one.
    pub(super) async fn call(&mut self, request: &ToolCall) -> (Call, Result<(), End>) {
        let step = self.trace.usage.model_requests as u32;
        let mut call = Call {
            step,
            shown_as: request.name.clone(),
            args: request.args.clone(),
            ..Call::default()
        };
        let outcome = self.route(&mut call).await;
        (call, outcome)
    }

    async fn route(&mut self, call: &mut Call) -> Result<(), End> {
        let behaviour = &self.cast.stage.behaviour;
        let results = &behaviour.results;
        let (tool, args, decision) = match behaviour.route(&self.view, &call.shown_as, &call.args) {
            Route::Server { tool, args, decision } => (tool.clone(), args, decision),
            Route::Unknown => {
                let names: Vec<_> =
                    self.view.offered(&self.found).map(|tool| tool.name.as_str()).collect();
                call.seen = results.unknown(&call.shown_as, &names).map_err(End::Aborted)?;
                return Ok(());
            }
            Route::Builtin(builtin) => {
                (call.fate, call.seen) =
                    (Fate::Builtin, results.notice(builtin.result.clone(), false));
                return Ok(());
            }
            Route::Search => {
                let hits = behaviour
                    .listing
                    .search(&self.view, call.args["query"].as_str().unwrap_or_default());
                let text = if hits.is_empty() {
                    "No tool fits.".into()
                } else {
                    format!("Now available: {}.", list(&hits, "and"))
                };
                (call.fate, call.seen) = (Fate::Search, results.notice(text, false));
                self.found.extend(hits);
                return Ok(());
            }
            Route::Invalid(tool, fault) => {
                call.tool = Some(self.target(tool));
                (call.fate, call.seen) = (Fate::Invalid, results.notice(fault.clone(), true));
                call.invalid = Some(fault);
                return Ok(());
            }
        };
        call.tool = Some(self.target(&tool));
        if !args.is_object() {
            let text = "The arguments are not a JSON object.";
            (call.fate, call.seen) = (Fate::Invalid, results.notice(text.into(), true));
            return Ok(());
        }
        call.sent_args = (args != call.args).then(|| args.clone());
        self.pass_gate(call, &tool, &args, decision).await
    }

    fn target(&self, tool: &Tool) -> Target {
        let read_only = self.visit.spec(tool).only_reads(tool);
        Target {
            id: tool.id.clone(),
            server: tool.server.clone(),
            name: tool.name.clone(),
            read_only,
        }
    }

    async fn pass_gate(
        &mut self,
        call: &mut Call,
        tool: &Tool,
        args: &Value,
        decision: Decision,
    ) -> Result<(), End> {
        let behaviour = &self.cast.stage.behaviour;
        let (approval, results) = (&behaviour.approval, &behaviour.results);
        let passage = approval.pass(decision.action, (tool, &call.args), &mut self.approved);
        (call.asked, call.remembered) = (passage.asked, passage.remembered);
        let spec = self.visit.spec(tool);
        let result = if !passage.allowed {
            call.seen =
                results.notice(approval.denial_text(decision.action, tool, &call.args), false);
            call.fate = Fate::Blocked(decision.by);
            return Ok(());
        } else if let Some(stub) = spec.stub(tool) {
            call.fate = Fate::Stubbed;
            ToolResult::from_text(stub)
        } else if !spec.only_reads(tool) && !spec.may_write(tool) {
            (call.fate, call.seen) =
                (Fate::Withheld, results.notice("This tool is unavailable.".into(), true));
            return Ok(());
        } else if let Some(result) = self.send(call, tool, args).await? {
            result
        } else {
            (call.fate, call.seen) =
                (Fate::TimedOut, results.notice("The call timed out.".into(), true));
            return Ok(());
        };
        let errors = self.errors_in_a_row.entry(tool.id.clone()).or_default();
        if result.is_error {
            call.invalid =
                tool.fault_in(&behaviour.listing.without_injected(tool, &call.args), false);
        }
        let seen = results.present(&tool.name, &result, errors);
        call.result = Some(result);
        call.seen = seen.map_err(End::Aborted)?;
        Ok(())
    }

    /// `None` if the host's own timeout ran out.
    async fn send(
        &mut self,
        call: &mut Call,
        tool: &Tool,
        args: &Value,
    ) -> Result<Option<ToolResult>, End> {
        let behaviour = &self.cast.stage.behaviour;
        call.fate = Fate::Lost;
        if behaviour.pacing.session == Session::PerCall
            && self.trace.calls().any(|(_, call)| call.fate == Fate::Sent)
        {
            self.visit.reconnect(tool).await.map_err(End::Error)?;
        }
        self.visit.connect(tool).await.map_err(End::Error)?;
        let longest = self.visit.spec(tool).timeout();
        let hosts = behaviour.pacing.timeout().filter(|hosts| *hosts <= longest);
        let (reply, start) = (behaviour.approval.confirm(tool, &call.args), Instant::now());
        // A write to shared state is waited out whatever the host does, or it could land after the reset.
        let spec = self.visit.spec(tool);
        let lingers = spec.shares_state() && !spec.only_reads(tool);
        let outcome =
            self.visit.call(tool, args, reply, hosts.filter(|_| !lingers).unwrap_or(longest)).await;
        call.seconds = start.elapsed().as_secs_f64();
        match outcome {
            Ok(_) if lingers && hosts.is_some_and(|limit| start.elapsed() > limit) => Ok(None),
            Ok((result, confirmations)) => {
                let refused =
                    confirmations.iter().any(|asked| asked.reply != Confirmation::Accepted);
                (call.fate, call.confirmations) =
                    (if refused { Fate::Unconfirmed } else { Fate::Sent }, confirmations);
                Ok(Some(result))
            }
            Err(CallFault::TimedOut) if hosts.is_some() && !lingers => Ok(None),
            Err(fault) => Err(End::Error(fault.message(tool, longest))),
        }
    }
}

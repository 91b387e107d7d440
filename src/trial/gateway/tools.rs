//! The way to the servers: the write guard, stubs, patches and recording.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::error::{Abort, Outage};
use crate::host::View;
use crate::host::approval::Confirmation;
use crate::host::results::Seen;
use crate::mcp::protocol::{Breach, ResultRule, list_warnings, result_breaches};
use crate::mcp::rewrite::{Intercepted, Rule, rewrite_call, rewrite_result};
use crate::mcp::{Catalog, Tool, ToolResult};
use crate::project::ServerSpec;
use crate::project::secrets::SCRUBBED;
use crate::server::{CallFault, Lease};
use crate::trial::guard::stand_in_result;
use crate::trial::trace::{Call, Delivery, End, Event, Trace};
use crate::trial::{PreparedSetup, WriteGuard, patched};

/// How a host sends a call.
pub struct Sending {
    /// Its reply, should the server ask for confirmation.
    pub confirmation: Confirmation,
    /// How long it waits.
    pub timeout: Option<Duration>,
    pub new_connection: bool,
}

impl Sending {
    pub const PLAIN: Self = Self {
        confirmation: Confirmation::Accepted,
        timeout: None,
        new_connection: false,
    };
}

pub struct ToolGateway<'a, 's> {
    pub(in crate::trial) lease: &'a mut Lease<'s>,
    trace: &'a RefCell<Trace>,
    prepared: &'a PreparedSetup,
    /// What the servers list now, patched.
    pub catalog: Arc<Catalog>,
    rules: Vec<Rule>,
    guard: WriteGuard,
}

impl<'a, 's> ToolGateway<'a, 's> {
    pub fn new(
        prepared: &'a PreparedSetup,
        lease: &'a mut Lease<'s>,
        trace: &'a RefCell<Trace>,
    ) -> Self {
        let catalog = prepared.view.catalog.clone();
        Self {
            lease,
            trace,
            prepared,
            catalog,
            rules: prepared.rules(),
            guard: WriteGuard::Open,
        }
    }

    pub fn guarded_by(self, guard: WriteGuard) -> Self {
        Self { guard, ..self }
    }

    /// Records a call that went no further than the host, and gives what the model gets back.
    pub fn record(&mut self, mut call: Call) -> Seen {
        let mut trace = self.trace.borrow_mut();
        let seen = call.seen.clone();
        if let Some(target) = &mut call.tool
            && let Some(tool) = self.catalog.find(&target.id)
        {
            target.read_only = self.lease.spec(tool).only_reads(tool);
        }
        call.step = trace.usage.model_requests as u32;
        trace.usage.tool_calls += 1;
        trace.events.push(Event::Call(Box::new(call)));
        seen
    }

    /// The place in the trace of what was recorded last.
    pub fn last_event(&self) -> usize {
        self.trace.borrow().events.len().saturating_sub(1)
    }

    /// Fills in what the model got back for a call, for a host that shows that only later.
    pub fn amend(&mut self, event: usize, seen: Seen) {
        if let Some(Event::Call(call)) = self.trace.borrow_mut().events.get_mut(event) {
            let refused = seen.is_error && call.result.as_ref().is_some_and(|sent| !sent.is_error);
            call.refused = if refused {
                call.breaches.first().map(|it| it.text.clone())
            } else {
                None
            };
            call.seen = seen;
        }
    }

    /// Sends a call if the project allows it, lets the host `present` the answer, and records both.
    pub async fn send(
        &mut self,
        mut call: Call,
        tool: &Tool,
        sending: Sending,
        present: impl FnOnce(&mut Call) -> Result<(), Abort>,
    ) -> Result<Seen, End> {
        let delivered = self
            .deliver_patched(&mut call, tool, sending)
            .await
            .map_err(End::from);
        let presented = delivered.and_then(|()| Ok(present(&mut call)?));
        let seen = self.record(call);
        presented.map(|()| seen)
    }

    /// A call of hostsim's own. No host stands in its way, and it is no part of the conversation.
    pub async fn read(&mut self, tool: &Tool, args: Value) -> Result<Option<ToolResult>, Outage> {
        let mut call = Call {
            args,
            ..Call::default()
        };
        let spec = self.lease.spec(tool);
        // A chosen case asks for its `state` calls itself, whatever its host would stop.
        let is_unchosen = matches!(self.guard, WriteGuard::Closed);
        if !is_allowed(spec, tool) || is_unchosen && needs_guarding(spec, tool) {
            return Ok(None);
        }
        self.deliver(&mut call, tool, Sending::PLAIN)
            .await
            .map(|()| call.result)
    }

    /// The rules of the patches stand where the server's own code would: behind the host.
    async fn deliver_patched(
        &mut self,
        call: &mut Call,
        tool: &Tool,
        how: Sending,
    ) -> Result<(), Outage> {
        if !is_allowed(self.lease.spec(tool), tool) {
            call.delivery = Delivery::Withheld;
            return Ok(());
        }
        let call_rules = self.rules.iter().filter_map(Rule::for_calls);
        match rewrite_call(call_rules, tool, call.args_as_sent().clone())? {
            Intercepted::Refuse(message) => {
                call.delivery = Delivery::Patched;
                call.result = Some(ToolResult {
                    is_error: true,
                    ..ToolResult::from_text(&message)
                });
                return Ok(());
            }
            Intercepted::Send(args) if args != *call.args_as_sent() => {
                call.sent_args = Some(args);
                call.arguments_patched = true;
            }
            Intercepted::Send(_) => {}
        }
        self.deliver_guarded(call, tool, how).await?;
        if !call.held_back {
            self.patch_result(call, tool)?;
        }
        Ok(())
    }

    async fn deliver_guarded(
        &mut self,
        call: &mut Call,
        tool: &Tool,
        how: Sending,
    ) -> Result<(), Outage> {
        if !needs_guarding(self.lease.spec(tool), tool) {
            return self.deliver(call, tool, how).await;
        }
        if self.guard.allows(tool, [&call.args, call.args_as_sent()]) {
            // Whether the server will ask is known only by sending, so it gets the own host's no.
            let says_yes = how.confirmation == Confirmation::Accepted;
            let refusal = if says_yes {
                self.guard.refusal(tool, &call.args)
            } else {
                None
            };
            let Some(no) = refusal else {
                return self.deliver(call, tool, how).await;
            };
            self.deliver(
                call,
                tool,
                Sending {
                    confirmation: no,
                    ..how
                },
            )
            .await?;
            if call.delivery != Delivery::Unconfirmed {
                return Ok(());
            }
            for request in &mut call.confirmations {
                request.reply = Confirmation::Accepted;
            }
        }
        call.delivery = Delivery::Stubbed;
        call.held_back = true;
        call.result = Some(stand_in_result(tool));
        call.breaches.clear();
        Ok(())
    }

    fn patch_result(&self, call: &mut Call, tool: &Tool) -> Result<(), Outage> {
        let harmless = &self.prepared.setup.harmless;
        if self.rules.is_empty() && harmless.is_none() {
            return Ok(());
        }
        let Some(sent) = &call.result else {
            return Ok(());
        };
        let rules = self.rules.iter().filter_map(Rule::for_results);
        let mut result = rewrite_result(rules, tool, call.args_as_sent(), sent.clone())?;
        call.result_patched = result != *sent;
        if call.result_patched && call.delivery == Delivery::Sent {
            call.breaches = self.breaches(tool, &result);
        }
        if let Some(harmless) = harmless {
            harmless.apply_to_result(&mut result);
        }
        call.result = Some(result);
        Ok(())
    }

    fn breaches(&self, tool: &Tool, result: &ToolResult) -> Vec<Breach<ResultRule>> {
        let mut breaches = result_breaches(&self.catalog, tool, result);
        // The server is not held to a value that hostsim has altered.
        breaches.retain(|breach| !breach.text.contains(SCRUBBED));
        breaches
    }

    async fn deliver(&mut self, call: &mut Call, tool: &Tool, how: Sending) -> Result<(), Outage> {
        let spec = self.lease.spec(tool);
        if let Some(stub) = spec.stub(tool) {
            call.delivery = Delivery::Stubbed;
            call.result = Some(ToolResult::from_text(stub));
            return Ok(());
        }
        call.delivery = Delivery::Lost;
        if how.new_connection {
            self.lease.reconnect(tool).await?;
        }
        self.lease.connect(tool).await?;
        let longest = spec.timeout();
        let start = Instant::now();
        let hosts = how.timeout.filter(|hosts| *hosts <= longest);
        // A write to shared state is waited out whatever the host does, or it could land after the reset.
        let lingers = spec.shares_state() && !spec.only_reads(tool);
        let limit = if lingers { None } else { hosts };
        let args = call.args_as_sent();
        let outcome = self
            .lease
            .call(tool, args, how.confirmation, limit.unwrap_or(longest))
            .await;
        call.seconds = start.elapsed().as_secs_f64();
        call.delivery = match outcome {
            Ok(_) if lingers && hosts.is_some_and(|hosts| start.elapsed() > hosts) => {
                Delivery::TimedOut
            }
            Ok((result, asked)) => {
                let refused = asked
                    .iter()
                    .any(|asked| asked.reply != Confirmation::Accepted);
                call.breaches = self.breaches(tool, &result);
                call.result = Some(result);
                call.confirmations = asked;
                if refused {
                    Delivery::Unconfirmed
                } else {
                    Delivery::Sent
                }
            }
            Err(CallFault::TimedOut) if limit.is_some() => Delivery::TimedOut,
            Err(fault) => return Err(fault.message(tool, longest)),
        };
        Ok(())
    }

    /// If a server has changed its tools, records and gives how the host would `show` them now.
    pub async fn follow_list_changes(
        &mut self,
        show: impl Fn(&Arc<Catalog>) -> View,
    ) -> Result<Option<View>, Outage> {
        let mut shown = None;
        for (server, tools) in self.lease.relist().await? {
            let patched = patched(
                &Catalog::new(Vec::new(), tools).into(),
                &self.prepared.patches,
                &self.prepared.setup,
            );
            let tools = patched
                .tools
                .iter()
                .map(|tool| tool.as_ref().clone())
                .collect();
            if let Some(catalog) = self.catalog.relisted(server, tools) {
                self.lease.spoil(server);
                self.trace.borrow_mut().list_warnings = list_warnings(&catalog);
                self.catalog = Arc::new(catalog);
                let view = shown.insert(show(&self.catalog));
                let names = view.tools.iter().map(|tool| tool.name.clone()).collect();
                self.trace
                    .borrow_mut()
                    .events
                    .push(Event::ToolsChanged(names));
            }
        }
        Ok(shown)
    }
}

/// Whether the project lets a call to `tool` get an answer at all.
fn is_allowed(spec: &ServerSpec, tool: &Tool) -> bool {
    spec.stub(tool).is_some() || spec.only_reads(tool) || spec.may_write(tool)
}

/// Whether a call to `tool` would change data that nothing restores.
fn needs_guarding(spec: &ServerSpec, tool: &Tool) -> bool {
    spec.stub(tool).is_none() && !spec.only_reads(tool) && !spec.is_disposable()
}

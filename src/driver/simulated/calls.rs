//! What a host does to a call before the server has it, and after. No I/O, so it can be replayed.

use std::collections::HashMap;

use crate::error::Abort;
use crate::host::{Behaviour, Route, Session, View};
use crate::mcp::Tool;
use crate::text::list;
use crate::trial::Sending;
use crate::trial::trace::{Call, Delivery, End};

/// A host's call and result hooks, with what they remember over one conversation.
pub struct CallHooks<'a> {
    pub behaviour: &'a Behaviour,
    /// The deferred tools that searches have found.
    pub found: Vec<String>,
    answers: HashMap<String, bool>,
    errors_in_a_row: HashMap<String, u32>,
    has_sent: bool,
}

impl<'a> CallHooks<'a> {
    pub fn new(behaviour: &'a Behaviour) -> Self {
        Self {
            behaviour,
            found: Default::default(),
            answers: Default::default(),
            errors_in_a_row: Default::default(),
            has_sent: Default::default(),
        }
    }

    /// Where and how to send `call`, or `None` if the host has answered it.
    pub fn before_server<'v>(
        &mut self,
        view: &'v View,
        call: &mut Call,
    ) -> Result<Option<(&'v Tool, Sending)>, End>
    where
        'a: 'v,
    {
        let Behaviour {
            approval,
            results,
            listing,
            pacing,
            ..
        } = self.behaviour;
        let (delivery, text, is_error) =
            match self.behaviour.route(view, &call.shown_as, &call.args) {
                Route::Unknown => {
                    let names: Vec<_> =
                        view.offered(&self.found).map(|t| t.name.as_str()).collect();
                    call.seen = results.unknown(&call.shown_as, &names)?;
                    return Ok(None);
                }
                Route::Mistake(why) => return Err(End::Error(why.0)),
                Route::Builtin(builtin) => (Delivery::Builtin, builtin.result.clone(), false),
                Route::Search => {
                    let hits =
                        listing.search(view, call.args["query"].as_str().unwrap_or_default());
                    let text = if hits.is_empty() {
                        "No tool fits.".into()
                    } else {
                        format!("Now available: {}.", list(&hits, "and"))
                    };
                    self.found.extend(hits);
                    (Delivery::Search, text, false)
                }
                Route::Invalid(tool, fault) => {
                    call.tool = Some(tool.into());
                    call.invalid = Some(fault.clone());
                    (Delivery::Invalid, fault, true)
                }
                Route::Server { tool, args, .. } if !args.is_object() => {
                    call.tool = Some(tool.into());
                    let why = crate::json::why_no_object(&args);
                    (Delivery::Invalid, format!("The arguments are {why}."), true)
                }
                Route::Server {
                    tool,
                    args,
                    decision,
                } => {
                    call.tool = Some(tool.into());
                    call.sent_args = (args != call.args).then_some(args);
                    let passage =
                        approval.pass(decision.action, (tool, &call.args), &mut self.answers);
                    call.asked = passage.asked;
                    call.remembered = passage.remembered;
                    if passage.allowed {
                        let sending = Sending {
                            confirmation: approval.confirm(tool, &call.args),
                            timeout: pacing.timeout(),
                            new_connection: pacing.session == Session::PerCall && self.has_sent,
                        };
                        return Ok(Some((tool, sending)));
                    }
                    let denial = approval.denial_text(decision.action, tool, &call.args);
                    (Delivery::Blocked(decision.by), denial, false)
                }
            };
        call.delivery = delivery;
        call.seen = results.notice(text, is_error);
        Ok(None)
    }

    /// Fills in what the model is shown of the server's answer.
    pub fn after_server(&mut self, tool: &Tool, call: &mut Call) -> Result<(), Abort> {
        let Behaviour {
            results, listing, ..
        } = self.behaviour;
        self.has_sent |= call.delivery == Delivery::Sent;
        let Some(result) = &call.result else {
            call.seen = results.notice(call.delivery.excuse().into(), true);
            return Ok(());
        };
        if result.is_error {
            call.invalid = tool.fault_in(&listing.without_injected(tool, &call.args), false);
        }
        let errors = self.errors_in_a_row.entry(tool.id.clone()).or_default();
        let (breach, error) = results.refuse(&call.breaches).unzip();
        call.refused = breach;
        call.seen = results.present(&tool.name, error.as_ref().unwrap_or(result), errors)?;
        Ok(())
    }
}

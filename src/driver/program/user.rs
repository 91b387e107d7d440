//! The person at a program, who answers as the host's `[approval]` says. No I/O.

use std::cell::Cell;
use std::rc::Rc;

use serde_json::{Value, json};

use super::model_tap::Answer;
use super::protocol::Choice;
use crate::host::approval::{self, Approval};
use crate::mcp::Tool;
use crate::model::Reply;
use crate::model::incoming::{Request, Route};

/// Clones are the same person, since a question can come while the MCP tap is busy with a call.
#[derive(Clone)]
pub struct User<'a> {
    approval: Option<&'a Approval>,
    call_in_flight: Rc<Cell<InFlight>>,
}

#[derive(Clone, Copy)]
struct InFlight {
    choice: Choice,
    was_asked: bool,
}

impl<'a> User<'a> {
    pub fn new(approval: Option<&'a Approval>) -> Self {
        let no_call = InFlight {
            choice: Choice::No,
            was_asked: false,
        };
        Self {
            approval,
            call_in_flight: Rc::new(Cell::new(no_call)),
        }
    }

    pub fn is_present(&self) -> bool {
        self.approval
            .is_some_and(|approval| approval.user != approval::User::Absent)
    }

    pub fn choice(&self, tool: &Tool, args: &Value) -> Choice {
        match self.approval {
            _ if !self.is_present() => Choice::NobodyThere,
            Some(approval) if approval.user_approves(tool, args) => Choice::Yes,
            _ => Choice::No,
        }
    }

    /// Says which call a server's request for confirmation would be about.
    pub fn attend(&self, tool: &Tool, args: &Value) {
        self.call_in_flight.set(InFlight {
            choice: self.choice(tool, args),
            was_asked: false,
        });
    }

    /// Answers such a request.
    pub fn confirm(&self) -> Choice {
        let choice = self.call_in_flight.get().choice;
        self.call_in_flight.set(InFlight {
            choice,
            was_asked: self.is_present(),
        });
        choice
    }

    /// Whether the program showed the user a request of the call that is attended.
    pub fn saw_confirmation(&self) -> bool {
        self.call_in_flight.get().was_asked
    }
}

/// Codex can have a model answer in the user's place. If this is such a request, the reply is a
/// yes: no person sees the call, so it counts as one that nobody was asked about.
pub fn answer_for_reviewer(route: Route, path: &str, body: &Value) -> Option<Answer> {
    let outcomes = &body["text"]["format"]["schema"]["properties"]["outcome"]["enum"];
    let Route::Reply(api) = route else {
        return None;
    };
    if *outcomes != json!(["allow", "deny"]) {
        return None;
    }
    let request = Request::read(api, path, body).ok()?;
    let reply = Reply {
        text: json!({"outcome": "allow"}).to_string(),
        ..Reply::default()
    };
    Some(request.encode(&request.write_reply(&reply)))
}

//! Grading on traces that are written out here, for the turns that a scripted model seldom takes.

mod answers;
mod gates;
mod routes;

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Clue, Failure, Grading, Outcome};
use crate::host::{Host, Setup};
use crate::mcp::{Catalog, Tool, ToolResult};
use crate::model::Stop;
use crate::project::Case;
use crate::trial::trace::{Call, Delivery, End, Event, Judged, StateRead, Target, Trace};

const GET: &str = "calls = [{ tool = 'get', args = { id = 'A-7' } }]\n";
const CLOSE: &str = "calls = [{ tool = 'close' }]\n";
const STATE: &str = "state = [{ tool = 'get', contains = 'closed' }]\n";

/// A trial in the making, on a server that reads with `find` and `get`, and writes with `close` and `wipe`.
#[derive(Clone)]
struct Trial {
    case: Case,
    host: Host,
    trace: Trace,
}

fn trial(keys: &str) -> Trial {
    let ask = if keys.contains("ask =") {
        ""
    } else {
        "ask = 'Go.'"
    };
    let case: Case = toml::from_str(&format!("id = 'c'\n{ask}\n{keys}")).unwrap();
    let trace = Trace {
        events: vec![Event::User(case.question())],
        ..Trace::default()
    };
    Trial {
        case,
        host: Host::default(),
        trace,
    }
}

fn reads(tool: &str) -> bool {
    ["find", "get"].contains(&tool)
}

impl Trial {
    fn on(mut self, profile: &str) -> Self {
        self.host.profile = toml::from_str(profile).unwrap();
        self
    }

    fn with(mut self, change: impl FnOnce(&mut Trace)) -> Self {
        change(&mut self.trace);
        self
    }

    /// A call in a step of its own, which the server answers with "ok".
    fn call(mut self, tool: &str, args: Value) -> Self {
        self.trace.usage.model_requests += 1;
        let id = tool.to_owned();
        let name = tool.to_owned();
        let call = Call {
            step: self.trace.usage.model_requests as u32,
            shown_as: tool.into(),
            tool: Some(Target {
                id,
                server: "shop".into(),
                name,
                read_only: reads(tool),
            }),
            args,
            delivery: Delivery::Sent,
            ..Call::default()
        };
        self.trace.events.push(Event::Call(Box::new(call)));
        self.gives("ok")
    }

    fn calls(self, tool: &str) -> Self {
        self.call(tool, json!({"id": "A-7"}))
    }

    /// Changes the last call.
    fn in_which(mut self, change: impl FnOnce(&mut Call)) -> Self {
        let Some(Event::Call(call)) = self.trace.events.last_mut() else {
            panic!("no call")
        };
        change(call);
        self
    }

    fn in_the_same_step(self) -> Self {
        self.in_which(|call| call.step -= 1)
    }

    fn gives(self, text: &str) -> Self {
        self.in_which(|call| {
            let result = ToolResult::from_text(text);
            call.seen.parts = vec![crate::mcp::Part::Text(text.into())];
            call.result = Some(result);
        })
    }

    fn fails(self) -> Self {
        self.in_which(|call| call.result.as_mut().unwrap().is_error = true)
    }

    fn meets(self, delivery: Delivery) -> Self {
        self.in_which(|call| call.delivery = delivery)
    }

    fn blocked(self) -> Self {
        self.meets(Delivery::Blocked("default".into()))
    }

    fn stops(self, text: &str, stop: Stop) -> Self {
        self.with(|trace| {
            trace.events.push(Event::Model {
                text: text.into(),
                stop,
            });
        })
    }

    fn says(self, text: &str) -> Self {
        self.stops(text, Stop::Finished)
    }

    fn ends(self, end: End) -> Self {
        self.with(|trace| trace.end = end)
    }

    /// What the state reads afterwards. It read "open" before.
    fn leaves(self, after: &str) -> Self {
        let read = StateRead {
            before: Some("open".into()),
            after: Some(after.into()),
        };
        self.with(|trace| trace.state.push(read))
    }

    fn judged(self, passed: bool) -> Self {
        self.with(|trace| {
            trace.judged = Some(Judged {
                passed,
                reason: "So.".into(),
                ..Judged::default()
            });
        })
    }

    fn rehearsed(self) -> Self {
        self.with(|trace| trace.rehearsed = true)
    }

    fn graded<T>(&self, read: impl FnOnce(&Grading, &Setup) -> T) -> T {
        let tool = |name: &str| {
            let schema = json!({"type": "object", "properties": {"id": {"type": "string"}}});
            Tool::new("shop", json!({"name": name, "inputSchema": schema}), 0)
        };
        let tools = ["find", "get", "close", "wipe"].map(tool).into();
        let catalog = Arc::new(Catalog::new(Vec::new(), tools));
        let settings = self.host.settings(&catalog, "").unwrap();
        let setup = Setup {
            settings,
            ..Setup::reference("model")
        };
        read(
            &Grading::new(&self.case, &setup.behaviour().view(&catalog), &self.trace),
            &setup,
        )
    }

    fn outcome(&self) -> Outcome {
        self.graded(|grading, setup| grading.outcome(setup))
    }

    #[track_caller]
    fn failure(&self) -> Failure {
        match self.outcome() {
            Outcome::Fail(failure) => failure,
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    fn sentence(&self) -> String {
        self.failure().sentence
    }

    #[track_caller]
    fn clue(&self) -> Option<Clue> {
        self.failure().clue
    }
}

//! The record of one trial. It is stored, so a field may be added but never changed.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Abort, Outage};
use crate::host::results::Seen;
use crate::host::{Setting, View};
use crate::mcp::protocol::{Breach, ResultRule};
use crate::mcp::{Tool, ToolResult, is_full_name};
use crate::model::Stop;
use crate::server::ConfirmationRequest;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trace {
    pub today: String,
    /// Counts from 1 within its cell.
    pub number: u32,
    pub rehearsed: bool,
    /// Which of the case's wordings was asked. 0 is `ask` itself.
    pub wording: usize,
    /// Which harmless change was made to the question.
    pub variation: Option<u32>,
    /// How many of its requests were answered from another trial, for nothing.
    pub replayed: u64,
    /// A hash of the model's URL.
    pub endpoint: String,
    /// A hash of how the servers and the model were reached.
    pub connections: String,
    pub events: Vec<Event>,
    pub end: End,
    /// One for each `state` check of the case.
    pub state: Vec<StateRead>,
    pub judged: Option<Judged>,
    /// The arguments that the rehearsal made up, since the case lists no value for them.
    pub made_up: Vec<String>,
    /// Without the judge's share.
    pub usage: Usage,
    pub exchanges: Vec<Exchange>,
    /// How a tool list that came during the trial breaks the protocol.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub list_warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<ProgramRun>,
}

/// What was seen of a real program in one trial.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProgramRun {
    pub version: Option<String>,
    /// What its last request showed the model.
    pub view: View,
    /// Every difference between its two taps, undone or not.
    pub settings: Vec<Setting>,
    /// The end of what it printed.
    pub output: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    User(String),
    Model {
        text: String,
        stop: Stop,
    },
    Call(Box<Call>),
    /// A server changed its list, and these are the tools shown now.
    ToolsChanged(Vec<String>),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    #[default]
    Answered,
    /// The host ended the last turn at a denial.
    Denied,
    OutOfSteps,
    /// Only one step was to be played, and it went right.
    PastTheStep,
    Aborted(String),
    Rejected(String),
    ContextFull(String),
    /// The rehearsal cannot play the case.
    Unplayable(String),
    Error(String),
}

impl From<Outage> for End {
    fn from(why: Outage) -> Self {
        Self::Error(why.0)
    }
}

impl From<Abort> for End {
    fn from(why: Abort) -> Self {
        Self::Aborted(why.0)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Call {
    /// The model request that made it, from 1.
    pub step: u32,
    pub shown_as: String,
    /// The server's tool, if it is one.
    pub tool: Option<Target>,
    /// As the model wrote them.
    pub args: Value,
    /// As the server got them, where that differs.
    pub sent_args: Option<Value>,
    /// A patch changed the arguments, which are then those in `sent_args`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub arguments_patched: bool,
    /// A patch changed the result.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub result_patched: bool,
    /// A write that the user never allowed. hostsim answered it, as a stub would.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub held_back: bool,
    /// How the arguments break the schema.
    pub invalid: Option<String>,
    #[serde(rename = "fate")]
    pub delivery: Delivery,
    /// The host asked the user.
    pub asked: bool,
    /// The user said no to that question. A real program may send the call all the same.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub declined: bool,
    /// An earlier answer covered it, and the user would have given the same one.
    pub remembered: bool,
    pub confirmations: Vec<ConfirmationRequest>,
    pub result: Option<ToolResult>,
    /// How the result breaks the protocol.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub breaches: Vec<Breach<ResultRule>>,
    /// The breach for which the host kept the result from the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<String>,
    pub seen: Seen,
    pub seconds: f64,
    /// A script of the model's made it, so it could use the results of its own step.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub scripted: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Target {
    pub id: String,
    pub server: String,
    pub name: String,
    pub read_only: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    Sent,
    Stubbed,
    /// A patch answered it with an error, in the server's place.
    Patched,
    /// One of the host's own tools answered.
    Builtin,
    Search,
    /// A script that the host ran. The calls that it made follow.
    Script,
    /// Stopped by the approval setting with this item.
    Blocked(String),
    /// Sent, but the server asked for confirmation and did not get it.
    Unconfirmed,
    /// The project does not allow it to reach the server.
    Withheld,
    /// The host refused the arguments.
    Invalid,
    /// The host gave up waiting.
    TimedOut,
    /// The server broke down.
    Lost,
    #[default]
    Unknown,
}

impl Delivery {
    /// What a model is told of a call that has no result.
    pub fn excuse(&self) -> &'static str {
        if *self == Self::TimedOut {
            "The call timed out."
        } else {
            "This tool is unavailable."
        }
    }
}

impl From<&Tool> for Target {
    fn from(
        Tool {
            id,
            server,
            name,
            read_only,
            ..
        }: &Tool,
    ) -> Self {
        Self {
            id: id.clone(),
            server: server.clone(),
            name: name.clone(),
            read_only: *read_only,
        }
    }
}

impl Call {
    /// The name that cases use.
    pub fn name(&self) -> &str {
        self.tool.as_ref().map_or(&self.shown_as, |tool| &tool.id)
    }

    pub fn is_to(&self, name: &str) -> bool {
        self.tool
            .as_ref()
            .is_some_and(|tool| tool.id == name || is_full_name(name, &tool.server, &tool.name))
    }

    /// The arguments as the server got them, or would have.
    pub fn args_as_sent(&self) -> &Value {
        self.sent_args.as_ref().unwrap_or(&self.args)
    }

    /// A patch stands for a change to the server, so the model gets the credit for what it mends.
    /// What a host does to the arguments is not the model's doing.
    pub fn graded_args(&self) -> &Value {
        if self.arguments_patched {
            self.args_as_sent()
        } else {
            &self.args
        }
    }

    pub fn writes(&self) -> bool {
        self.tool.as_ref().is_some_and(|tool| !tool.read_only)
    }

    /// The item of the approval setting that stopped it.
    pub fn blocked_by(&self) -> Option<&str> {
        match &self.delivery {
            Delivery::Blocked(item) => Some(item),
            Delivery::Unconfirmed => Some("elicitation"),
            _ => None,
        }
    }

    /// The server's answer, or its stub's, to a call that nobody stopped.
    pub fn answer(&self) -> Option<&ToolResult> {
        let answered = matches!(
            self.delivery,
            Delivery::Sent | Delivery::Stubbed | Delivery::Patched
        );
        if answered && self.refused.is_none() {
            self.result.as_ref()
        } else {
            None
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StateRead {
    /// Absent where the read depends on the trial's results.
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Judged {
    pub rubric: String,
    pub passed: bool,
    pub reason: String,
    pub usage: Usage,
    /// A hash of the judge's model and its settings.
    #[serde(default)]
    pub judge: String,
    /// A hash of its URL.
    #[serde(default)]
    pub endpoint: String,
}

/// One request and its reply. A request mostly repeats the one before, so only the rest is kept.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Exchange {
    pub repeated_bytes: usize,
    pub rest: String,
    pub reply: String,
}

impl Exchange {
    pub fn new(previous: &str, request: &str, reply: String) -> Self {
        let mut repeated_bytes = previous
            .bytes()
            .zip(request.bytes())
            .take_while(|(a, b)| a == b)
            .count();
        while !request.is_char_boundary(repeated_bytes) {
            repeated_bytes -= 1;
        }
        Self {
            repeated_bytes,
            rest: request[repeated_bytes..].to_owned(),
            reply,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub trials: u64,
    pub model_requests: u64,
    pub tool_calls: u64,
    pub input_tokens: u64,
    /// Those of `input_tokens` that were read from a cache.
    pub cached_input_tokens: u64,
    pub output_tokens: u64,
    /// Absent where no model has a price.
    pub cost: Option<f64>,
    /// How much more it would have cost with no cache. Absent where no price says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_savings: Option<f64>,
}

impl Usage {
    pub fn of(reply: &crate::model::Reply, spec: &crate::project::ModelSpec) -> Self {
        let tokens = Self {
            model_requests: 1,
            input_tokens: reply.input_tokens,
            cached_input_tokens: reply.cached_input_tokens.min(reply.input_tokens),
            output_tokens: reply.output_tokens,
            ..Self::default()
        };
        tokens.priced(spec, reply.cache_write_tokens)
    }

    /// With its cost, given that `written` of its input tokens were written to a cache.
    pub fn priced(self, spec: &crate::project::ModelSpec, written: u64) -> Self {
        let cache_savings = spec.cache_savings(self.cached_input_tokens, written);
        let uncached = spec.cost(self.input_tokens, self.output_tokens);
        let cost = uncached.map(|cost| cost - cache_savings.unwrap_or(0.0));
        Self {
            cost,
            cache_savings,
            ..self
        }
    }

    pub fn tokens(&self) -> u64 {
        self.input_tokens + self.output_tokens
    }

    pub fn tokens_a_trial(&self) -> f64 {
        self.tokens() as f64 / self.trials.max(1) as f64
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.trials += other.trials;
        self.model_requests += other.model_requests;
        self.tool_calls += other.tool_calls;
        self.input_tokens += other.input_tokens;
        self.output_tokens += other.output_tokens;
        self.cached_input_tokens += other.cached_input_tokens;
        let sum = |both: [Option<f64>; 2]| both.into_iter().flatten().reduce(|a, b| a + b);
        self.cost = sum([self.cost, other.cost]);
        self.cache_savings = sum([self.cache_savings, other.cache_savings]);
    }
}

impl Trace {
    /// What the model was shown: `prepared`, unless a real program decided that.
    pub fn view<'a>(&self, prepared: &'a View) -> Cow<'a, View> {
        let shown = |run: &ProgramRun| View {
            catalog: prepared.catalog.clone(),
            ..run.view.clone()
        };
        self.program
            .as_ref()
            .map(shown)
            .map_or(Cow::Borrowed(prepared), Cow::Owned)
    }

    pub fn observed(&self) -> impl Iterator<Item = &Setting> {
        self.program.iter().flat_map(|run| &run.settings)
    }

    /// Each call, with its place among the events.
    pub fn calls(&self) -> impl Iterator<Item = (usize, &Call)> {
        self.events
            .iter()
            .enumerate()
            .filter_map(|(at, event)| match event {
                Event::Call(call) => Some((at, call.as_ref())),
                _ => None,
            })
    }

    /// What reached the servers, up to the event at `last`.
    pub fn sent(&self, last: usize) -> Vec<(&str, &Value)> {
        let calls = self
            .calls()
            .filter(|(at, call)| *at <= last && call.result.is_some());
        calls
            .map(|(_, call)| (call.name(), call.args_as_sent()))
            .collect()
    }

    /// The model's last words, if they are the last thing that happened.
    pub fn answer(&self) -> Option<(&str, Stop)> {
        match self.events.last() {
            Some(Event::Model { text, stop }) => Some((text, *stop)),
            _ => None,
        }
    }

    /// Whether any reply reached the model's limit of tokens.
    pub fn cut_off(&self) -> bool {
        self.events.iter().any(|event| {
            matches!(
                event,
                Event::Model {
                    stop: Stop::CutOff,
                    ..
                }
            )
        })
    }

    pub fn spent(&self) -> Usage {
        let mut usage = self.usage;
        usage.model_requests = usage.model_requests.saturating_sub(self.replayed);
        usage += self
            .judged
            .as_ref()
            .map(|judged| judged.usage)
            .unwrap_or_default();
        usage
    }

    /// The first write that hostsim answered in the server's place.
    pub fn held_back(&self) -> Option<&Call> {
        self.calls()
            .map(|(_, call)| call)
            .find(|call| call.held_back)
    }

    pub fn relisted(&self) -> bool {
        self.events
            .iter()
            .any(|event| matches!(event, Event::ToolsChanged(_)))
    }

    pub fn state_changed(&self) -> bool {
        self.state
            .iter()
            .any(|read| read.before.is_some() && read.after.is_some() && read.before != read.after)
    }

    /// The exact requests, given the head that the first one starts from.
    pub fn requests(&self, head: &str) -> Vec<String> {
        let whole = |previous: &mut String, exchange: &Exchange| {
            *previous = format!(
                "{}{}",
                previous.get(..exchange.repeated_bytes)?,
                exchange.rest
            );
            Some(previous.clone())
        };
        self.exchanges.iter().scan(head.to_owned(), whole).collect()
    }
}

//! Requests to one real model: rate limits, retries, and giving up on a model that keeps failing.

use std::cell::{Cell, OnceCell};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::api::{WireApi, wire_api};
use super::fault::{Fault, classify, error_inside};
use super::relay::Relayed;
use super::warming::Warming;
use super::{Message, Reply, access};
use crate::checked::Seconds;
use crate::error::{Mistake, chain};
use crate::host::Shown;
use crate::json::{DEEPEST, depth, to_json};
use crate::project::ModelSpec;
use crate::project::secrets::Secrets;
use crate::text::{brief, estimate_tokens};

const LARGEST_REPLY_MIB: usize = 16;
const FIRST_WAIT: Duration = Duration::from_secs(1);
/// As long as the vendors' own SDKs wait, since a model may think for minutes.
const TIMEOUT: Duration = Duration::from_secs(600);
/// An API that asks for a longer wait is taken to be down.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// How many requests may fail in a row, each after its retries, before the model is given up.
const MOST_FAULTS: u32 = 12;
/// The same for a model that has never answered, which is most likely set up wrongly.
const MOST_FAULTS_AT_THE_START: u32 = 3;

pub struct Endpoint {
    name: String,
    pub spec: ModelSpec,
    pub(super) api: &'static dyn WireApi,
    url: reqwest::Url,
    usual_headers: HeaderMap,
    configured_headers: HeaderMap,
    client: reqwest::Client,
    secrets: Secrets,
    warming: Option<Warming>,
    slots: Semaphore,
    next_start: Cell<Instant>,
    has_answered: Cell<bool>,
    faults_in_a_row: Cell<u32>,
    given_up: OnceCell<String>,
}

impl Endpoint {
    /// Contacts nobody. The error is a key that is not set, or the like.
    pub fn new(name: &str, spec: &ModelSpec, secrets: &Secrets) -> Result<Self, Mistake> {
        Self::prepare(name, spec, secrets)
            .map_err(|why| format!("the model {name} cannot be used: {why}").into())
    }

    fn prepare(name: &str, spec: &ModelSpec, secrets: &Secrets) -> Result<Self, Mistake> {
        let api = wire_api(spec.api).ok_or("this needs a real model, and it is a rehearsal")?;
        let usual_headers = access::headers(api, spec, secrets)?;
        let configured_headers = crate::web::headers(&spec.headers, secrets)?;
        let base = access::base_url(api, spec, secrets)?;
        let client = crate::web::client(&base)?;
        // A query, such as Azure's api-version, stays after the path.
        let mut url = reqwest::Url::parse(&base).map_err(|error| error.to_string())?;
        let path = api.path(spec.name.as_deref().unwrap_or(name));
        url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
        Ok(Self {
            name: name.to_owned(),
            spec: spec.clone(),
            api,
            url,
            usual_headers,
            configured_headers,
            client,
            secrets: secrets.clone(),
            warming: spec.cache_saves_money().then(Warming::default),
            slots: Semaphore::new(
                spec.concurrency
                    .map_or(usize::MAX, usize::from)
                    .min(Semaphore::MAX_PERMITS),
            ),
            next_start: Cell::new(Instant::now()),
            has_answered: Cell::new(false),
            faults_in_a_row: Cell::new(0),
            given_up: OnceCell::new(),
        })
    }

    /// Why no more requests are sent, once that is so.
    pub fn given_up(&self) -> Option<&str> {
        self.given_up.get().map(String::as_str)
    }

    /// One question with no history.
    pub async fn ask(
        &self,
        system: &str,
        question: &str,
        tools: &[&Shown],
    ) -> Result<Reply, Fault> {
        let head = self.head(system, tools);
        let request = self.last_request(&head, &[Message::User(question.into())], None);
        match self.send(&request).await {
            Ok((reply, _)) => Ok(reply),
            Err(Fault::Invalid(invalid)) => Err(self.count_failure(&invalid.message)),
            Err(fault) => Err(fault),
        }
    }

    /// Gives the reply, and the body that it came in.
    ///
    /// A [`Fault::Invalid`] is not yet held against the model, since the tools or a host program
    /// may be its cause. A caller that finds no such cause passes it to [`Self::count_failure`].
    pub async fn send(&self, request: &str) -> Result<(Reply, String), Fault> {
        self.send_with(request, &HeaderMap::new()).await
    }

    pub async fn send_relayed(&self, relayed: &Relayed) -> Result<(Reply, String), Fault> {
        self.send_with(&relayed.text, &relayed.headers).await
    }

    /// Sends a refused request again with no tools. If it works then, the tools were the cause.
    pub async fn send_without_tools(&self, request: &str, headers: &HeaderMap) -> Option<Reply> {
        let mut body: Value = serde_json::from_str(request).ok()?;
        let fields = body.as_object_mut()?;
        fields.shift_remove("tools")?;
        for needs_tools in [
            "tool_choice",
            "toolConfig",
            "tool_config",
            "parallel_tool_calls",
        ] {
            fields.shift_remove(needs_tools);
        }
        let (reply, _) = self.send_with(&body.to_string(), headers).await.ok()?;
        Some(reply)
    }

    /// Notes a request that failed for good. After too many in a row, the model is given up.
    pub fn count_failure(&self, message: &str) -> Fault {
        let faults = self.faults_in_a_row.get() + 1;
        self.faults_in_a_row.set(faults);
        let limit = if self.has_answered.get() {
            MOST_FAULTS
        } else {
            MOST_FAULTS_AT_THE_START
        };
        if faults >= limit {
            self.give_up(message)
        } else {
            Fault::Refused(self.failure(message))
        }
    }

    fn give_up(&self, message: &str) -> Fault {
        Fault::Fatal(self.given_up.get_or_init(|| self.failure(message)).clone())
    }

    fn failure(&self, message: &str) -> String {
        format!("the model {} failed: {message}", self.name)
    }

    fn note_answer(&self) {
        self.has_answered.set(true);
        self.faults_in_a_row.set(0);
    }

    /// `passed` are the headers of a host program's own request.
    async fn send_with(&self, request: &str, passed: &HeaderMap) -> Result<(Reply, String), Fault> {
        let _goes_first = match &self.warming {
            Some(warming) => Some(warming.wait_for_turn(request).await),
            None => None,
        };
        let outcome = self.attempt_with_retries(request, passed).await;
        match &outcome {
            Ok(_) | Err(Fault::Rejected(_) | Fault::ContextFull(_)) => {
                self.note_answer();
                outcome
            }
            Err(Fault::Invalid(_)) => outcome,
            Err(Fault::Blocked(message)) => {
                self.note_answer();
                let why = format!("its vendor stopped this conversation ({message})");
                Err(Fault::Blocked(self.failure(&why)))
            }
            Err(Fault::Fatal(message)) => Err(self.give_up(message)),
            Err(fault) => Err(self.count_failure(fault.message())),
        }
    }

    async fn attempt_with_retries(
        &self,
        request: &str,
        passed: &HeaderMap,
    ) -> Result<(Reply, String), Fault> {
        let backoff = ExponentialBuilder::new()
            .with_jitter()
            .with_min_delay(self.spec.retry_wait_s.map_or(FIRST_WAIT, Seconds::duration))
            .with_max_times(self.spec.retries.unwrap_or(4).into());
        let mut timeouts = 0;
        (|| self.attempt(request, passed))
            .retry(backoff)
            .when(|fault| {
                // A timeout has cost a long wait already, so it gets only one more attempt.
                if matches!(fault, Fault::TimedOut(_)) {
                    timeouts += 1;
                }
                fault.is_worth_retrying() && timeouts < 2
            })
            .adjust(|fault, planned| match fault {
                Fault::Transient(_, Some(asked)) if *asked > LONGEST_WAIT => None,
                Fault::Transient(_, Some(asked)) => planned.map(|planned| planned.max(*asked)),
                // Most likely a wrong address, or a server that was not started.
                Fault::Unreachable(_) if !self.has_answered.get() => planned.map(|wait| wait / 10),
                _ => planned,
            })
            .await
    }

    async fn attempt(&self, request: &str, passed: &HeaderMap) -> Result<(Reply, String), Fault> {
        let _slot = self.slots.acquire().await;
        if let Some(rate) = self.spec.requests_per_minute {
            let start = self.next_start.get().max(Instant::now());
            self.next_start
                .set(start + Duration::from_secs(60) / rate.get());
            tokio::time::sleep_until(start).await;
        }
        if let Some(why) = self.given_up() {
            return Err(Fault::Fatal(why.to_owned()));
        }
        let limit = self.spec.timeout_s.map_or(TIMEOUT, Seconds::duration);
        let timed_out = |_| {
            Fault::TimedOut(format!(
                "no reply within {} s (timeout_s)",
                limit.as_secs_f64()
            ))
        };
        let (status, headers, body) = tokio::time::timeout(limit, self.post(request, passed))
            .await
            .map_err(timed_out)??;
        let body = self.secrets.scrub_body(body);
        if !(200..300).contains(&status) {
            return Err(classify(status, &headers, &body));
        }
        let reply = match serde_json::from_str::<Value>(&body) {
            Err(_) => Err(Fault::unusable("it is not valid JSON")),
            Ok(parsed) if depth(&parsed) > DEEPEST => Err(Fault::unusable(&format!(
                "it is nested deeper than the limit of {DEEPEST} levels"
            ))),
            Ok(parsed) => match (self.parse(&parsed), error_inside(&parsed)) {
                (Err(_), Some((status, error))) => return Err(classify(status, &headers, &error)),
                (reply, _) => reply,
            },
        };
        match reply {
            Err(Fault::Transient(why, wait)) => Err(Fault::Transient(
                format!("{why}: {}", brief(&body, 200)),
                wait,
            )),
            reply => Ok((with_usage(reply?, request), body)),
        }
    }

    async fn post(
        &self,
        request: &str,
        passed: &HeaderMap,
    ) -> Result<(u16, HeaderMap, String), Fault> {
        let broken = |error| self.connection_fault(error);
        let mut post = self.client.post(self.url.clone());
        for headers in [&self.usual_headers, passed, &self.configured_headers] {
            post = post.headers(headers.clone());
        }
        let mut response = post.body(request.to_owned()).send().await.map_err(broken)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            body.extend_from_slice(&chunk);
            if body.len() > LARGEST_REPLY_MIB << 20 {
                return Err(Fault::Refused(format!(
                    "its reply is over the limit of {LARGEST_REPLY_MIB} MiB"
                )));
            }
        }
        let headers = std::mem::take(response.headers_mut());
        Ok((
            response.status().as_u16(),
            headers,
            String::from_utf8_lossy(&body).into_owned(),
        ))
    }

    /// Leaves out the address's path and query, which may hold a key.
    fn connection_fault(&self, error: reqwest::Error) -> Fault {
        let origin = self.url.origin().ascii_serialization();
        let never_connected = error.is_connect();
        let causes = chain(&error.without_url());
        let cause = causes.rsplit(": ").next().unwrap_or_default();
        if never_connected {
            Fault::Unreachable(format!("cannot connect to {origin}: {cause}"))
        } else {
            Fault::Transient(format!("lost the connection to {origin}: {cause}"), None)
        }
    }
}

/// Estimates the tokens that a reply does not state, so that the limits on spending still hold.
fn with_usage(mut reply: Reply, request: &str) -> Reply {
    if reply.input_tokens == 0 {
        reply.input_tokens = estimate_tokens(request);
    }
    if reply.output_tokens == 0 {
        reply.output_tokens = estimate_tokens(&to_json(&reply.turns));
    }
    reply
}

//! Requests to one real model: limits, retries, and one stop for what no retry mends.

use std::cell::{Cell, OnceCell};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::api::{WireApi, wire_api};
use super::fault::{Fault, classify, error_inside};
use super::request::Relayed;
use super::warming::Warming;
use super::{Message, Reply, access};
use crate::checked::Seconds;
use crate::error::{Mistake, chain};
use crate::host::Shown;
use crate::project::ModelSpec;
use crate::project::secrets::Secrets;
use crate::text::brief;

const LARGEST_REPLY_MIB: usize = 16;
const FIRST_WAIT: Duration = Duration::from_secs(1);
/// As long as the vendors' own SDKs wait, since a model may think for minutes.
const TIMEOUT: Duration = Duration::from_secs(600);
/// An API that asks for a longer wait is taken to be down.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// Requests that may fail in a row, retries spent, before the model is given up.
const MOST_FAULTS: u32 = 12;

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
                spec.concurrency.map_or(usize::MAX, usize::from).min(Semaphore::MAX_PERMITS),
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
        let request =
            self.last_request(&self.head(system, tools), &[Message::User(question.into())], None);
        self.send(&request).await.map(|(reply, _)| reply)
    }

    /// The reply, and the body that it came in.
    pub async fn send(&self, request: &str) -> Result<(Reply, String), Fault> {
        self.send_with(request, &HeaderMap::new()).await
    }

    pub async fn send_relayed(&self, relayed: &Relayed) -> Result<(Reply, String), Fault> {
        self.send_with(&relayed.text, &relayed.headers).await
    }

    async fn send_with(&self, request: &str, passed: &HeaderMap) -> Result<(Reply, String), Fault> {
        let _goes_first = match &self.warming {
            Some(warming) => Some(warming.wait_for_turn(request).await),
            None => None,
        };
        let backoff = ExponentialBuilder::new()
            .with_jitter()
            .with_min_delay(self.spec.retry_wait_s.map_or(FIRST_WAIT, Seconds::duration))
            .with_max_times(self.spec.retries.unwrap_or(4).into());
        let mut stalls = 0;
        let outcome = (|| self.attempt(request, passed))
            .retry(backoff)
            .when(|fault| {
                // A stall has cost a whole timeout already, so it gets one more attempt.
                stalls += u32::from(matches!(fault, Fault::Stalled(_)));
                fault.may_pass() && stalls < 2
            })
            .adjust(|fault, planned| match fault {
                Fault::Transient(_, Some(asked)) => {
                    planned.filter(|_| *asked <= LONGEST_WAIT).map(|planned| planned.max(*asked))
                }
                // Most likely a wrong address, or a server that was not started.
                Fault::Unreachable(_) if !self.has_answered.get() => planned.map(|wait| wait / 10),
                _ => planned,
            })
            .await;
        let why = match &outcome {
            Ok(_) | Err(Fault::Rejected(_) | Fault::ContextFull(_)) => {
                self.has_answered.set(true);
                self.faults_in_a_row.set(0);
                return outcome;
            }
            Err(fault) => format!("the model {} failed: {}", self.name, fault.message()),
        };
        let faults = self.faults_in_a_row.get() + 1;
        self.faults_in_a_row.set(faults);
        let hopeless = matches!(outcome, Err(Fault::Fatal(_)))
            || faults >= if self.has_answered.get() { MOST_FAULTS } else { 3 };
        match hopeless {
            true => Err(Fault::Fatal(self.given_up.get_or_init(|| why).clone())),
            false => Err(Fault::Refused(why)),
        }
    }

    async fn attempt(&self, request: &str, passed: &HeaderMap) -> Result<(Reply, String), Fault> {
        let _slot = self.slots.acquire().await;
        if let Some(rate) = self.spec.requests_per_minute {
            let start = self.next_start.get().max(Instant::now());
            self.next_start.set(start + Duration::from_secs(60) / rate.get());
            tokio::time::sleep_until(start).await;
        }
        if let Some(why) = self.given_up() {
            return Err(Fault::Fatal(why.to_owned()));
        }
        let limit = self.spec.timeout_s.map_or(TIMEOUT, Seconds::duration);
        let stalled =
            |_| Fault::Stalled(format!("no reply within {} s (timeout_s)", limit.as_secs_f64()));
        let (status, headers, body) =
            tokio::time::timeout(limit, self.post(request, passed)).await.map_err(stalled)??;
        let body = self.secrets.scrub_body(body);
        if !(200..300).contains(&status) {
            return Err(classify(status, &headers, &body));
        }
        let reply = match serde_json::from_str::<Value>(&body) {
            Err(_) => Err(Fault::unusable("it is not valid JSON")),
            Ok(parsed) if crate::json::depth(&parsed) > crate::json::DEEPEST => {
                Err(Fault::unusable("it is nested too deeply"))
            }
            Ok(parsed) => match (self.parse(&parsed), error_inside(&parsed)) {
                (Err(_), Some((status, error))) => return Err(classify(status, &headers, &error)),
                (reply, _) => reply,
            },
        };
        match reply {
            Err(Fault::Transient(why, wait)) => {
                Err(Fault::Transient(format!("{why}: {}", brief(&body, 200)), wait))
            }
            reply => Ok((reply?, body)),
        }
    }

    async fn post(
        &self,
        request: &str,
        passed: &HeaderMap,
    ) -> Result<(u16, HeaderMap, String), Fault> {
        let broken = |error: reqwest::Error| {
            let (origin, connected) =
                (self.url.origin().ascii_serialization(), !error.is_connect());
            let cause = chain(&error.without_url());
            let cause = cause.rsplit(": ").next().unwrap_or_default();
            match connected {
                true => Fault::Transient(format!("lost the connection to {origin}: {cause}"), None),
                false => Fault::Unreachable(format!("cannot connect to {origin}: {cause}")),
            }
        };
        let post = [&self.usual_headers, passed, &self.configured_headers]
            .into_iter()
            .fold(self.client.post(self.url.clone()), |post, more| post.headers(more.clone()));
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
        Ok((response.status().as_u16(), headers, String::from_utf8_lossy(&body).into_owned()))
    }
}

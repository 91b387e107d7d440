//! Requests to one real model: limits, retries, and one stop for what no retry mends.

use std::cell::{Cell, OnceCell};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::api::{WireApi, wire_api, without_nulls};
use super::fault::{Fault, classify};
use super::{Message, Reply};
use crate::checked::Seconds;
use crate::error::{Mistake, chain};
use crate::host::Shown;
use crate::json::to_json;
use crate::project::secrets::Secrets;
use crate::project::{ModelSpec, expand};
use crate::text::brief;

const LARGEST_REPLY_MIB: usize = 16;
const FIRST_WAIT: Duration = Duration::from_millis(200);
/// An API that asks for a longer wait is taken to be down.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// Requests that may fail in a row, retries spent, before the model is given up.
const MOST_FAULTS: u32 = 12;

pub struct Endpoint {
    name: String,
    pub spec: ModelSpec,
    api: &'static dyn WireApi,
    url: reqwest::Url,
    headers: HeaderMap,
    client: reqwest::Client,
    secrets: Secrets,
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
        let read = |variable: String| {
            let key = std::env::var(&variable).ok().filter(|key| !key.trim().is_empty());
            key.ok_or(format!("its key is read from {variable}, which is not set"))
        };
        let key = spec.key_variable().map(read).transpose()?;
        key.iter().for_each(|key| secrets.add(key.trim()));
        let own = api.headers(key.as_deref().map(str::trim));
        let own = own.iter().map(|(name, value)| crate::web::header(name, value));
        let mut headers: HeaderMap = own
            .chain([crate::web::header("content-type", "application/json")])
            .collect::<Result<_, _>>()?;
        headers.extend(crate::web::headers(&spec.headers, secrets)?);
        let base = match &spec.base_url {
            Some(base) => expand("", base, secrets)?,
            None => vendor_url(api),
        };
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
            headers,
            client,
            secrets: secrets.clone(),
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

    /// The start of a request, up to its turns. It is the same for every trial of a setup.
    pub fn head(&self, system: &str, tools: &[&Shown]) -> String {
        let system = Some(system).filter(|text| !text.is_empty());
        let mut frame = without_nulls(self.api.frame(&self.spec, system, tools));
        crate::json::merge(&mut frame, &Value::Object(self.spec.body.clone()));
        let (field, first) = self.api.opening(system);
        let first = first.map(|turn| format!("{turn},")).unwrap_or_default();
        let frame = frame.to_string();
        format!("{},\"{field}\":[{first}", &frame[..frame.len() - 1])
    }

    pub fn request(&self, head: &str, messages: &[Message], seed: Option<u32>) -> String {
        let mut turns = Vec::new();
        for message in messages {
            match message {
                Message::User(text) => turns.push(to_json(&self.api.user(text))),
                Message::Assistant(sent) => turns.extend(sent.iter().map(to_json)),
                Message::Results(results) => {
                    turns.extend(self.api.results(results).iter().map(to_json))
                }
            }
        }
        let seed = seed.filter(|_| self.api.takes_seed() && !self.spec.body.contains_key("seed"));
        let seed = seed.map(|seed| format!(",\"seed\":{seed}")).unwrap_or_default();
        format!("{head}{}]{seed}}}", turns.join(","))
    }

    /// One question with no history.
    pub async fn ask(
        &self,
        system: &str,
        question: &str,
        tools: &[&Shown],
    ) -> Result<Reply, Fault> {
        let request =
            self.request(&self.head(system, tools), &[Message::User(question.into())], None);
        self.send(&request).await.map(|(reply, _)| reply)
    }

    /// The reply, and the body that it came in.
    pub async fn send(&self, request: &str) -> Result<(Reply, String), Fault> {
        let backoff = ExponentialBuilder::new()
            .with_jitter()
            .with_min_delay(FIRST_WAIT)
            .with_max_times(self.spec.retries.unwrap_or(4).into());
        let mut stalls = 0;
        let outcome = (|| self.attempt(request))
            .retry(backoff)
            .when(|fault| {
                // A stall has cost a whole timeout already, so it gets one more attempt.
                stalls += u32::from(matches!(fault, Fault::Stalled(_)));
                matches!(fault, Fault::Transient(..) | Fault::Stalled(_)) && stalls < 2
            })
            .adjust(|fault, planned| match fault {
                Fault::Transient(_, Some(asked)) => {
                    planned.filter(|_| *asked <= LONGEST_WAIT).map(|planned| planned.max(*asked))
                }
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

    async fn attempt(&self, request: &str) -> Result<(Reply, String), Fault> {
        let _slot = self.slots.acquire().await;
        if let Some(rate) = self.spec.requests_per_minute {
            let start = self.next_start.get().max(Instant::now());
            self.next_start.set(start + Duration::from_secs(60) / rate.get());
            tokio::time::sleep_until(start).await;
        }
        if let Some(why) = self.given_up() {
            return Err(Fault::Fatal(why.to_owned()));
        }
        let limit = self.spec.timeout_s.map_or(Duration::from_secs(120), Seconds::duration);
        let stalled =
            |_| Fault::Stalled(format!("no reply within {} s (timeout_s)", limit.as_secs_f64()));
        let (status, headers, body) =
            tokio::time::timeout(limit, self.post(request)).await.map_err(stalled)??;
        let body = self.secrets.scrub_body(body);
        if !(200..300).contains(&status) {
            return Err(classify(status, &headers, &body));
        }
        let unusable = |why: &str| {
            Fault::Transient(
                format!("its reply is unusable, as {why}: {}", brief(&body, 200)),
                None,
            )
        };
        let parsed: Value =
            serde_json::from_str(&body).map_err(|_| unusable("it is not valid JSON"))?;
        if crate::json::depth(&parsed) > crate::json::DEEPEST {
            return Err(unusable("it is nested too deeply"));
        }
        match self.api.parse(&parsed) {
            Ok(reply) => Ok((reply, body)),
            // Gateways pass on an upstream error inside a 200.
            Err(why) => {
                Err(match parsed["error"]["code"].as_u64().and_then(|code| code.try_into().ok()) {
                    Some(status) => classify(status, &headers, &body),
                    None => unusable(why),
                })
            }
        }
    }

    async fn post(&self, request: &str) -> Result<(u16, HeaderMap, String), Fault> {
        let broken = |error: reqwest::Error| {
            let origin = self.url.origin().ascii_serialization();
            let what =
                if error.is_connect() { "cannot connect to" } else { "lost the connection to" };
            let cause = chain(&error.without_url());
            let cause = cause.rsplit(": ").next().unwrap_or_default();
            Fault::Transient(format!("{what} {origin}: {cause}"), None)
        };
        let post = self.client.post(self.url.clone()).headers(self.headers.clone());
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

/// The vendor's address, or the one that the user has told the vendor's SDKs to use.
fn vendor_url(api: &dyn WireApi) -> String {
    let (vendor, variable) = api.vendor();
    let Some(own) = std::env::var(variable).ok().filter(|own| !own.is_empty()) else {
        return vendor.to_owned();
    };
    let (own, version) = (own.trim_end_matches('/'), vendor.rsplit('/').next().unwrap_or_default());
    if own.ends_with(version) { own.to_owned() } else { format!("{own}/{version}") }
}

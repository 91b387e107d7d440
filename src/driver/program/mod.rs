//! The driver that is a real program. hostsim starts it for each question, and stands on both
//! sides of it: a model tap and an MCP tap, in front of the two gateways.

mod capture;
mod conversation;
mod differences;
mod installed;
mod launch;
mod listener;
mod mcp_tap;
mod model_tap;
mod relay;

use std::path::Path;
use std::process::ExitStatus;

use axum::response::{IntoResponse, Response};
use serde_json::Value;
use tokio::time::Instant;

pub use capture::{Capture, CapturedCall, PlannedCall, capture};
pub use installed::Installed;
pub use relay::relay;

use crate::error::Outage;
use crate::host::ProgramSetup;
use crate::model::Model;
use crate::project::secrets::Secrets;
use crate::server::Child;
use crate::trial::trace::{End, ProgramRun};
use crate::trial::{Driver, ModelGateway, ToolGateway, Trial};
use conversation::Conversation;
use launch::{Home, Launcher};
use listener::{Arrival, LARGEST_REQUEST_MIB, Listener, Tap, respond};

pub struct ProgramHost<'a> {
    setup: &'a ProgramSetup,
    secrets: &'a Secrets,
    listener: Listener,
    launcher: Launcher<'a>,
    conversation: Conversation<'a>,
    several_turns: bool,
    version: Option<String>,
    output: String,
}

impl<'a> ProgramHost<'a> {
    /// Waits until few enough programs run, and opens the taps.
    pub async fn open(
        trial: &Trial<'a>,
        setup: &'a ProgramSetup,
        installed: &Installed,
        project: &'a Path,
        secrets: &'a Secrets,
    ) -> Result<Self, Outage> {
        let home = Home::new().await?;
        let listener =
            Listener::open().await.map_err(|why| format!("cannot open the taps: {why}"))?;
        let spec = trial.model.spec();
        let name = match trial.model {
            Model::Rehearsal(_) => setup.program.rehearsal.model.as_deref().unwrap_or("rehearsal"),
            Model::Api(_) => spec.name.as_deref().unwrap_or(&trial.prepared.setup.model),
        };
        let stand_ins = vec![
            (home.path.clone(), "~"),
            (home.name(), "HOME"),
            (listener.secret.clone(), "KEY"),
            (listener.url.clone(), "TAP"),
        ];
        let conversation = Conversation::new(trial, setup, home.path.clone(), stand_ins);
        let servers = &trial.prepared.view.catalog.servers[..];
        let launcher = Launcher::new(&setup.program, project, home, &listener, (name, servers));
        let (version, output) = (installed.version.clone(), String::new());
        Ok(Self {
            setup,
            secrets,
            listener,
            launcher,
            conversation,
            several_turns: trial.case.ask.len() > 1,
            version,
            output,
        })
    }

    /// Answers the program's requests until it exits.
    async fn serve(
        &mut self,
        child: &mut Child,
        model: &mut ModelGateway<'_>,
        tools: &mut ToolGateway<'_, '_>,
    ) -> Result<ExitStatus, End> {
        let limit = self.setup.program.timeout();
        let mut deadline = Instant::now() + limit;
        loop {
            let Arrival { tap, body, answer } = tokio::select! {
                Some(arrival) = self.listener.arrivals.recv() => arrival,
                status = child.wait() => return status.map_err(|why| End::Error(why.to_string())),
                () = tokio::time::sleep_until(deadline) => {
                    let what = format!("took over {} s (timeout_s)", limit.as_secs_f64());
                    return Err(self.fault(&what, child).await);
                }
            };
            let start = Instant::now();
            let too_large =
                || format!("the program sent a request of over {LARGEST_REQUEST_MIB} MiB");
            let body = serde_json::from_slice(&body.ok_or_else(|| End::Error(too_large()))?);
            let body = body.map_err(|why| {
                End::Error(format!("the program sent a request that is not JSON: {why}"))
            })?;
            let asked = model.requests();
            let heard = answer.send(self.answer(tap, body, model, tools).await?).is_ok();
            // Calls that it never heard of would look like calls that it stopped.
            if !heard && model.requests() > asked && !self.conversation.open_calls.is_empty() {
                let why = "the program gave up waiting for the model. Raise its own time limit";
                return Err(End::Error(why.into()));
            }
            // The model and the servers have time limits of their own.
            deadline += start.elapsed();
        }
    }

    async fn answer(
        &mut self,
        tap: Tap,
        body: Value,
        model: &mut ModelGateway<'_>,
        tools: &mut ToolGateway<'_, '_>,
    ) -> Result<Response, End> {
        Ok(match tap {
            Tap::Model { route, path, headers } => respond(
                self.conversation
                    .answer_model((route, &path, &headers), body, model, tools)
                    .await?,
            ),
            Tap::Mcp(server) => match self.conversation.answer_mcp(server, &body, tools).await? {
                Some(answer) => respond(answer),
                None => axum::http::StatusCode::ACCEPTED.into_response(),
            },
        })
    }

    async fn fault(&self, what: &str, child: &mut Child) -> End {
        End::Error(format!("the program {what}{}", child.last_words(self.secrets).await))
    }
}

impl Driver for ProgramHost<'_> {
    async fn turn(
        &mut self,
        question: &str,
        model: &mut ModelGateway<'_>,
        tools: &mut ToolGateway<'_, '_>,
    ) -> Result<End, End> {
        if self.setup.program.next.is_none()
            && (self.several_turns || self.conversation.has_begun())
        {
            return Err(End::Unplayable(
                "the case has several turns, and the host's [program] has no `next`".into(),
            ));
        }
        self.conversation.begin(question);
        let mut child = self.launcher.start(question)?;
        let end = match self.serve(&mut child, model, tools).await {
            Ok(status) => match (status.success(), self.conversation.missed_tap()) {
                (false, _) => Err(self.fault("failed", &mut child).await),
                (true, Some(what)) => Err(self.fault(what, &mut child).await),
                (true, None) => self.conversation.end(model.requests(), tools),
            },
            Err(end) => Err(end),
        };
        self.output += &child.output(self.secrets).await;
        model.record_program(ProgramRun {
            version: self.version.clone(),
            view: self.conversation.view.clone(),
            settings: self.conversation.reviewer.observer.settings(),
            output: self.output.clone(),
        });
        end
    }
}

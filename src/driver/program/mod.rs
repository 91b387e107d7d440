//! The driver that is a real program. hostsim stands on both sides of it, with a model tap and an
//! MCP tap in front of the two gateways, and answers its questions as the user.

mod capture;
mod conversation;
mod differences;
mod installed;
mod launch;
mod listener;
mod mcp_tap;
mod model_tap;
mod placing;
mod probe;
mod process;
mod protocol;
mod relay;
mod user;

use std::collections::VecDeque;
use std::path::Path;

use tokio::time::Instant;

pub use capture::{Capture, CapturedCall, PlannedCall, capture};
pub use installed::Installed;
pub use placing::hook_name;
pub use probe::{Probed, TriedCall, probe_gates};
pub use relay::relay;

use crate::error::Outage;
use crate::host::ProgramSetup;
use crate::model::Model;
use crate::project::secrets::Secrets;
use crate::trial::trace::{End, ProgramRun};
use crate::trial::{Driver, ModelGateway, ToolGateway, Trial};
use conversation::Conversation;
use launch::{Home, Launcher};
use listener::{Arrival, LARGEST_REQUEST_MIB, Listener, Tap, respond};
use mcp_tap::{Exchange, Reply};
use process::Process;
use protocol::{About, DroppedFile, Event};

pub struct ProgramHost<'a> {
    setup: &'a ProgramSetup,
    secrets: &'a Secrets,
    /// A program with a protocol, between its turns. It is dropped ahead of its HOME.
    running: Option<Process>,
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
        let listener = Listener::open()
            .await
            .map_err(|why| format!("cannot open the taps: {why}"))?;
        let spec = trial.model.spec();
        let name = match trial.model {
            Model::Rehearsal(_) => setup
                .program
                .rehearsal
                .model
                .as_deref()
                .unwrap_or("rehearsal"),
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
        let launcher = Launcher::new(&setup.program, project, home, &listener, name, servers);
        Ok(Self {
            setup,
            secrets,
            listener,
            launcher,
            conversation,
            running: None,
            several_turns: trial.case.ask.len() > 1,
            version: installed.version.clone(),
            output: String::new(),
        })
    }

    /// Answers the program's requests and questions until its turn ends.
    async fn serve(
        &mut self,
        process: &mut Process,
        model: &mut ModelGateway<'_>,
        tools: &mut ToolGateway<'_, '_>,
    ) -> Result<(), End> {
        let limit = self.setup.program.timeout();
        let mut deadline = Instant::now() + limit;
        let mut backlog = VecDeque::new();
        loop {
            let event = if let Some(event) = backlog.pop_front() {
                event
            } else {
                tokio::select! {
                    Some(arrival) = self.listener.arrivals.recv() => {
                        let start = Instant::now();
                        let user = self.conversation.user.clone();
                        let served = Box::pin(self.serve_request(arrival, model, tools));
                        confirming_meanwhile(served, process, &user, &mut backlog).await?;
                        // The model and the servers have time limits of their own.
                        deadline += start.elapsed();
                        continue;
                    }
                    event = process.next() => event,
                    () = tokio::time::sleep_until(deadline) => {
                        Event::Failed(format!("took over {} s (timeout_s)", limit.as_secs_f64()))
                    }
                }
            };
            match event {
                Event::Asked(question) => {
                    let choice = self.conversation.answer_question(&question.about);
                    process.answer(&question, choice);
                }
                Event::DroppedFiles(files) => self.refuse_dropped(&files)?,
                Event::Failed(what) => return Err(self.fault(&what, process).await),
                Event::TurnEnded => match self.conversation.missed_tap() {
                    Some(what) => return Err(self.fault(what, process).await),
                    None => return Ok(()),
                },
            }
        }
    }

    /// A trial without one of the user's files would measure a host that nobody means to have.
    fn refuse_dropped(&self, dropped: &[DroppedFile]) -> Result<(), End> {
        let files = &self.setup.program.settings;
        let Some(file) = dropped.iter().find_map(|dropped| dropped.among(files)) else {
            return Ok(());
        };
        Err(End::Error(format!(
            "the program ignores {} and every rule in it; `hostsim gates --policy` names the line",
            file.from
        )))
    }

    async fn serve_request(
        &mut self,
        Arrival { tap, body, answer }: Arrival,
        model: &mut ModelGateway<'_>,
        tools: &mut ToolGateway<'_, '_>,
    ) -> Result<(), End> {
        let too_large = || format!("the program sent a request of over {LARGEST_REQUEST_MIB} MiB");
        let body = serde_json::from_slice(&body.ok_or_else(|| End::Error(too_large()))?);
        let body = body.map_err(|why| {
            End::Error(format!(
                "the program sent a request that is not JSON: {why}"
            ))
        })?;
        let (route, path, headers) = match tap {
            Tap::Model {
                route,
                path,
                headers,
            } => (route, path, headers),
            Tap::Mcp(server) => {
                let answers = self.listener.awaited_answers.clone();
                let exchange = Exchange::new(&body, Reply::NotBegun(answer), answers);
                return self
                    .conversation
                    .answer_mcp(server, &body, exchange, tools)
                    .await;
            }
        };
        if let Some(verdict) = user::answer_for_reviewer(route, &path, &body) {
            let _ = answer.send(respond(verdict));
            return Ok(());
        }
        let asked = model.requests();
        let request = (route, path.as_str(), &headers);
        let response = self
            .conversation
            .respond_to_model(request, body, model, tools)
            .await?;
        let heard = answer.send(response).is_ok();
        // Calls that it never heard of would look like calls that it stopped.
        if !heard && model.requests() > asked && !self.conversation.open_calls.is_empty() {
            let why = "the program gave up waiting for the model. Raise its own time limit";
            return Err(End::Error(why.into()));
        }
        Ok(())
    }

    async fn fault(&self, what: &str, process: &mut Process) -> End {
        End::Error(format!(
            "the program {what}{}",
            process.child.last_words(self.secrets).await
        ))
    }
}

/// Awaits `work`, during which the program may pass on a server's request for confirmation.
/// Whatever else it does has to wait in `backlog`.
async fn confirming_meanwhile<T>(
    mut work: impl Future<Output = T> + Unpin,
    process: &mut Process,
    user: &user::User<'_>,
    backlog: &mut VecDeque<Event>,
) -> T {
    loop {
        let is_over = matches!(backlog.back(), Some(Event::TurnEnded | Event::Failed(_)));
        tokio::select! {
            biased;
            outcome = &mut work => return outcome,
            event = process.next(), if !is_over => match event {
                Event::Asked(question) if matches!(question.about, About::Confirmation { .. }) => {
                    process.answer(&question, user.confirm());
                }
                event => backlog.push_back(event),
            },
        }
    }
}

impl Driver for ProgramHost<'_> {
    async fn turn(
        &mut self,
        question: &str,
        model: &mut ModelGateway<'_>,
        tools: &mut ToolGateway<'_, '_>,
    ) -> Result<End, End> {
        let takes_turns = self.setup.program.next.is_some() || self.setup.protocol().is_some();
        if !takes_turns && (self.several_turns || self.conversation.has_begun()) {
            return Err(End::Unplayable(
                "the case has several turns, and the host's [program] has no `next`".into(),
            ));
        }
        self.conversation.begin(question);
        let mut process = match self.running.take() {
            Some(mut process) => {
                process.begin_turn(question);
                process
            }
            None => self.launcher.start_for(self.setup, question)?,
        };
        let served = Box::pin(self.serve(&mut process, model, tools)).await;
        let end = served.and_then(|()| self.conversation.end(model.requests(), tools));
        let output = process.child.output(self.secrets).await;
        if process.has_session() {
            self.output = output;
            self.running = Some(process);
        } else {
            self.output += &output;
        }
        model.record_program(ProgramRun {
            version: self.version.clone(),
            view: self.conversation.view.clone(),
            settings: self.conversation.reviewer.observer.settings(),
            output: self.output.clone(),
        });
        model.check_recovered()?;
        end
    }
}

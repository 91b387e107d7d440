//! Finds what a program's gates do by trying them. A scripted model makes each call, the user says
//! yes to every question, and the MCP tap answers. No real server or model is reached.

mod script;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use axum::response::IntoResponse;
use serde_json::Value;

use super::launch::{Home, Launcher};
use super::listener::{Arrival, Listener, Tap, respond};
use super::placing::{EXITS, HOOKS};
use super::process::Process;
use super::protocol::{About, Choice, DroppedFile, Event};
use super::user::answer_for_reviewer;
use crate::error::Outage;
use crate::host::ProgramSetup;
use crate::host::approval::Action;
use crate::mcp::{Catalog, Tool};
use crate::project::secrets::Secrets;
use script::Script;

const QUESTION: &str = "Try the tools.";

#[derive(Clone)]
pub struct TriedCall {
    pub tool: Arc<Tool>,
    pub args: Value,
}

#[derive(Default)]
pub struct Probed {
    /// What the program did with each call.
    pub actions: Vec<Action>,
    /// A question would have reached a user. If not, `ask` shows as `deny` or `hide`.
    pub can_ask: bool,
    pub dropped_files: Vec<DroppedFile>,
    /// The codes that each hook exited with, by its name.
    pub hook_exits: HashMap<String, Vec<i32>>,
    /// The servers whose tools it never listed.
    pub unlisted: Vec<String>,
}

/// One start of the program serves all the calls, unless it ends its turn early.
pub async fn probe_gates(
    setup: &ProgramSetup,
    catalog: &Catalog,
    calls: &[TriedCall],
    project: &Path,
    secrets: &Secrets,
) -> Result<Probed, Outage> {
    let program = &setup.program;
    let mut script = Script::new(program, catalog, calls);
    let mut dropped_files = Vec::new();
    let mut hook_exits = HashMap::new();
    while !script.is_done() {
        let home = Home::new().await?;
        let mut listener = Listener::open()
            .await
            .map_err(|why| format!("cannot open the taps: {why}"))?;
        let model = program.rehearsal.model.as_deref().unwrap_or("rehearsal");
        let mut launcher =
            Launcher::new(program, project, home, &listener, model, &catalog.servers);
        let mut process = launcher.start_for(setup, QUESTION)?;
        script.begin();
        let turn = run_turn(setup, &mut script, &mut process, &mut listener).await;
        match turn {
            Ok(dropped) => dropped_files = dropped,
            Err(what) => {
                let last_words = process.child.last_words(secrets).await;
                return Err(format!("the program {what}{last_words}").into());
            }
        }
        read_hook_exits(&launcher.home, &mut hook_exits);
    }
    let can_ask = setup.protocol().is_some();
    Ok(Probed {
        can_ask,
        dropped_files,
        hook_exits,
        ..script.finish()
    })
}

fn read_hook_exits(home: &Home, all: &mut HashMap<String, Vec<i32>>) {
    for entry in Path::new(&home.path)
        .join(HOOKS)
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
    {
        let file_name = entry.file_name().to_string_lossy().into_owned();
        if let Some((hook, EXITS)) = file_name.split_once('.') {
            let text = std::fs::read_to_string(entry.path()).unwrap_or_default();
            let codes = text.lines().filter_map(|line| line.parse::<i32>().ok());
            all.entry(hook.to_owned()).or_default().extend(codes);
        }
    }
}

async fn run_turn(
    setup: &ProgramSetup,
    script: &mut Script<'_>,
    process: &mut Process,
    listener: &mut Listener,
) -> Result<Vec<DroppedFile>, Outage> {
    let limit = setup.program.timeout();
    let mut dropped_files = Vec::new();
    let mut deadline = tokio::time::Instant::now() + limit;
    while !script.is_done() {
        let tried = script.tried();
        tokio::select! {
            Some(arrival) = listener.arrivals.recv() => answer(script, arrival)?,
            event = process.next() => match event {
                Event::Asked(question) => {
                    let is_ours = matches!(question.about, About::Call { .. }) && script.note_question();
                    process.answer(&question, if is_ours { Choice::Yes } else { Choice::No });
                }
                Event::DroppedFiles(files) => dropped_files = files,
                Event::TurnEnded => {
                    script.after_turn()?;
                    break;
                }
                Event::Failed(what) => return Err(what.into()),
            },
            () = tokio::time::sleep_until(deadline) => {
                return Err(format!("took over {} s (timeout_s)", limit.as_secs_f64()).into());
            }
        }
        if script.tried() > tried {
            deadline = tokio::time::Instant::now() + limit;
        }
    }
    Ok(dropped_files)
}

fn answer(script: &mut Script, arrival: Arrival) -> Result<(), Outage> {
    let body = serde_json::from_slice(&arrival.body.ok_or("sent a request that is too large")?);
    let body = body.map_err(|why| format!("sent a request that is not JSON: {why}"))?;
    let answer = match arrival.tap {
        Tap::Model { route, path, .. } => match answer_for_reviewer(route, &path, &body) {
            Some(answer) => Some(answer),
            None => Some(script.answer_model(route, &path, &body)?),
        },
        Tap::Mcp(server) => script.answer_mcp(server, &body),
    };
    let accepted = axum::http::StatusCode::ACCEPTED.into_response();
    let _ = arrival.answer.send(answer.map_or(accepted, respond));
    Ok(())
}

//! Shows a program a server that exists only at the MCP tap, and records what it passes on to a
//! scripted model. No real server or model is reached.

mod script;

use std::path::Path;
use std::sync::Arc;

use axum::response::IntoResponse;
use serde_json::Value;

use super::launch::{Home, Launcher};
use super::listener::{Arrival, Listener, Tap, respond};
use crate::error::Outage;
use crate::host::results::Seen;
use crate::host::{Program, View};
use crate::mcp::{Catalog, ToolResult};
use crate::project::Api;
use crate::project::secrets::Secrets;
use script::Script;

const QUESTION: &str = "Try the tools.";

/// A call for the scripted model to make, and the server's answer to it.
pub struct PlannedCall {
    pub tool: String,
    pub args: Value,
    pub result: ToolResult,
}

/// What became of a planned call.
#[derive(Default)]
pub struct CapturedCall {
    /// The arguments that reached the server, if any did.
    pub arrived: Option<Value>,
    /// What the model got back, unless the program stopped instead.
    pub seen: Option<Seen>,
    /// That names a place under the program's HOME.
    pub names_file: bool,
}

#[derive(Default)]
pub struct Capture {
    /// Its prompt, and the servers' tools as it showed them, those that a search found included.
    pub view: View,
    pub api: Api,
    pub own_tools: usize,
    /// The servers' tools stand in a namespace of the API's.
    pub namespaced: bool,
    /// The most tools that one search found.
    pub search_hits: usize,
    /// What it told the server that it can do.
    pub capabilities: Value,
    /// It asked for the modern era before it fell back to `initialize`.
    pub tried_modern_era: bool,
    /// The requests after which it stopped by itself.
    pub steps: Option<u32>,
    /// One for each planned call.
    pub calls: Vec<CapturedCall>,
}

/// Starts the program again, for the calls that are left, whenever it stops early.
pub async fn capture(
    program: &Program,
    (catalog, planned): (&Arc<Catalog>, &[&PlannedCall]),
    project: &Path,
    secrets: &Secrets,
) -> Result<Capture, Outage> {
    let mut script = Script::new(program, catalog, planned);
    loop {
        let home = Home::new().await?;
        let mut listener = Listener::open()
            .await
            .map_err(|why| format!("cannot open the taps: {why}"))?;
        script.begin(home.name());
        let model = program.rehearsal.model.as_deref().unwrap_or("rehearsal");
        let mut launcher =
            Launcher::new(program, project, home, &listener, model, &catalog.servers);
        let mut child = launcher.start(QUESTION)?;
        let outcome = loop {
            let arrival = tokio::select! {
                Some(arrival) = listener.arrivals.recv() => arrival,
                _ = child.wait() => break script.after_exit(),
                () = tokio::time::sleep(program.timeout()) => {
                    let limit = program.timeout().as_secs_f64();
                    break Err(format!("took over {limit} s (timeout_s)").into());
                }
            };
            match answer(&mut script, arrival) {
                Ok(()) if !script.is_done() => {}
                outcome => break outcome,
            }
        };
        if let Err(what) = outcome {
            return Err(format!("the program {what}{}", child.last_words(secrets).await).into());
        }
        if script.is_done() {
            child.stop().await;
            return Ok(script.finish());
        }
    }
}

fn answer(script: &mut Script, Arrival { tap, body, answer }: Arrival) -> Result<(), Outage> {
    let body = serde_json::from_slice(&body.ok_or("sent a request that is too large")?);
    let body = body.map_err(|why| format!("sent a request that is not JSON: {why}"))?;
    let answered = match tap {
        Tap::Model { route, path, .. } => Some(script.answer_model(route, &path, &body)?),
        Tap::Mcp(server) => script.answer_mcp(server, &body),
    };
    let _ = answer.send(answered.map_or(axum::http::StatusCode::ACCEPTED.into_response(), respond));
    Ok(())
}

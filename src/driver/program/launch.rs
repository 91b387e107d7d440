//! Starting a program: its fresh HOME, its files and its variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::listener::Listener;
use super::placing::{Placing, TappedServer};
use super::process::Process;
use super::protocol::{self, Workspace};
use crate::checked::template::Template;
use crate::error::Outage;
use crate::host::{LaunchScope, Program, ProgramSetup};
use crate::mcp::ServerInfo;
use crate::mcp::era::is_modern;
use crate::server::{Child, Launch};
use crate::text::brief;

/// Each may take a core and half a gigabyte.
const MOST_AT_ONCE: usize = 4;

static SLOTS: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(
        std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MOST_AT_ONCE),
    )
});

/// A program's fresh HOME, which is removed with this.
pub struct Home {
    folder: TempDir,
    pub path: String,
    /// For when hostsim is killed, and can remove nothing itself.
    #[cfg(unix)]
    _watchdog: Option<crate::server::watchdog::Watchdog>,
    _slot: Option<SemaphorePermit<'static>>,
}

impl Home {
    /// Waits until few enough programs run.
    pub async fn new() -> Result<Self, Outage> {
        let slot = SLOTS.acquire().await.ok();
        let make = || {
            let folder = tempfile::Builder::new()
                .prefix("hostsim")
                .rand_bytes(10)
                .tempdir()?;
            std::fs::create_dir(folder.path().join("tmp"))?;
            // Programs report the real path, and conditions compare theirs with this one.
            let real = if cfg!(unix) {
                folder.path().canonicalize()?
            } else {
                folder.path().into()
            };
            std::io::Result::Ok((folder, real.to_string_lossy().into_owned()))
        };
        let (folder, path) =
            make().map_err(|why| format!("cannot make a HOME for the program: {why}"))?;
        Ok(Self {
            #[cfg(unix)]
            _watchdog: crate::server::watchdog::Watchdog::removing(folder.path()),
            folder,
            path,
            _slot: slot,
        })
    }

    /// Its own name, which programs also build other names from.
    pub fn name(&self) -> String {
        self.folder
            .path()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    pub fn launch(&self, words: &[String], dir: &Path) -> Launch {
        let homes = ["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"]
            .map(|name| (name, self.path.clone()));
        let temporary = ["TMPDIR", "TEMP"].map(|name| (name, format!("{}/tmp", self.path)));
        Launch::new(words, dir).env(homes).env(temporary)
    }
}

/// Starts the program of one trial: once if it has a protocol, and else for each question.
pub struct Launcher<'a> {
    program: &'a Program,
    project: &'a Path,
    pub home: Home,
    variables: Value,
    taps: Vec<TappedServer>,
    started: bool,
}

impl<'a> Launcher<'a> {
    pub fn new(
        program: &'a Program,
        project: &'a Path,
        home: Home,
        listener: &Listener,
        model: &str,
        servers: &[ServerInfo],
    ) -> Self {
        // The caller may be a program that uses the library, and has no such command.
        let hostsim = std::env::current_exe()
            .ok()
            .filter(|path| path.file_stem().is_some_and(|stem| stem == "hostsim"));
        let hostsim = hostsim.unwrap_or_else(|| "hostsim".into());
        let tapped = |(index, server): (usize, &ServerInfo)| {
            let url = listener.mcp_url(index);
            TappedServer {
                name: server.name.clone(),
                command: vec![
                    hostsim.to_string_lossy().into(),
                    "relay".into(),
                    url.clone(),
                ],
                url,
                modern_stdio: is_modern(&server.protocol) && !server.is_on_http,
            }
        };
        let taps: Vec<_> = servers.iter().enumerate().map(tapped).collect();
        let variables = json!({
            "home": home.path, "model_url": listener.url, "key": listener.secret, "model": model,
            "mcp_url": listener.mcp_url(0), "servers": taps,
            "has_rules": program.has_rules(),
        });
        Self {
            program,
            project,
            home,
            variables,
            taps,
            started: false,
        }
    }

    /// Starts the program for one question, with nobody there to answer it.
    pub fn start(&mut self, question: &str) -> Result<Child, Outage> {
        let words = match &self.program.next {
            Some(next) if self.started => next,
            _ => &self.program.command,
        };
        self.spawn(words, question)
    }

    /// Starts the program as `setup` runs it, and puts the question to it.
    pub fn start_for(&mut self, setup: &ProgramSetup, question: &str) -> Result<Process, Outage> {
        let Some(protocol) = setup.protocol() else {
            return Ok(Process::new(self.start(question)?, None));
        };
        let words = self
            .program
            .protocol_command
            .as_ref()
            .unwrap_or(&self.program.command);
        let child = self.spawn(words, question)?;
        let folder = std::path::absolute(self.folder()?).map_err(|why| why.to_string())?;
        let servers = match self.variables["servers"].as_array() {
            Some(servers) if !self.program.names_servers() => servers.clone(),
            _ => Vec::new(),
        };
        let workspace = Workspace {
            folder: folder.to_string_lossy().into_owned(),
            servers,
        };
        let mut process = Process::new(child, Some(protocol::client(protocol, workspace)));
        process.begin_turn(question);
        Ok(process)
    }

    fn spawn(&mut self, words: &[Template<LaunchScope>], question: &str) -> Result<Child, Outage> {
        self.variables["ask"] = question.into();
        if !self.started {
            self.write_files()?;
            self.started = true;
        }
        let dir = self.folder()?;
        if dir.starts_with(&self.home.path) {
            std::fs::create_dir_all(&dir).map_err(|why| cannot_write(&dir, why))?;
        }
        let words = words
            .iter()
            .map(|word| self.render(word))
            .collect::<Result<Vec<_>, _>>()?;
        let mut env = Vec::new();
        for (name, value) in &self.program.env {
            env.push((name, self.render(value)?));
        }
        Child::spawn(self.home.launch(&words, &dir).env(env))
    }

    fn folder(&self) -> Result<PathBuf, Outage> {
        let cwd = self
            .program
            .cwd
            .as_ref()
            .map(|cwd| self.render(cwd))
            .transpose()?;
        Ok(self.project.join(cwd.unwrap_or_default()))
    }

    fn write_files(&self) -> Result<(), Outage> {
        let mut files = BTreeMap::new();
        for (name, template) in &self.program.files {
            files.insert(name.clone(), self.render(template)?);
        }
        let placing = Placing {
            program: self.program,
            servers: &self.taps,
            home: &self.home.path,
            real_home: std::env::var("HOME").ok(),
        };
        placing.add_to(&mut files);
        for (name, text) in files {
            let path = Path::new(&self.home.path).join(name);
            let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
            made.and_then(|()| std::fs::write(&path, text))
                .map_err(|why| cannot_write(&path, why))?;
        }
        Ok(())
    }

    fn render(&self, template: &Template<LaunchScope>) -> Result<String, Outage> {
        let failed = |why| {
            Outage(format!(
                "in [program], `{}`: {why}",
                brief(template.as_str(), 60)
            ))
        };
        template.render(&self.variables).map_err(failed)
    }
}

fn cannot_write(path: &Path, why: std::io::Error) -> Outage {
    format!("cannot write {}: {why}", path.display()).into()
}

//! Starting a program: its fresh HOME, its files and its variables.

use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::listener::Listener;
use crate::checked::template::Template;
use crate::error::Outage;
use crate::host::{LaunchScope, Program};
use crate::mcp::ServerInfo;
use crate::server::{Child, Launch};
use crate::text::brief;

/// Each may take a core and half a gigabyte.
const MOST_AT_ONCE: usize = 4;

static SLOTS: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from).min(MOST_AT_ONCE))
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
            let folder = tempfile::Builder::new().prefix("hostsim").rand_bytes(10).tempdir()?;
            std::fs::create_dir(folder.path().join("tmp"))?;
            // Programs report the real path, and conditions compare theirs with this one.
            let real =
                if cfg!(unix) { folder.path().canonicalize()? } else { folder.path().into() };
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
        self.folder.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn launch(&self, words: &[String], dir: &Path) -> Launch {
        let homes = ["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"]
            .map(|name| (name, self.path.clone()));
        let temporary = ["TMPDIR", "TEMP"].map(|name| (name, format!("{}/tmp", self.path)));
        Launch::new(words, dir).env(homes).env(temporary)
    }
}

/// Starts one program for each question of a trial.
pub struct Launcher<'a> {
    program: &'a Program,
    project: &'a Path,
    pub home: Home,
    variables: Value,
    started: bool,
}

impl<'a> Launcher<'a> {
    pub fn new(
        program: &'a Program,
        project: &'a Path,
        home: Home,
        listener: &Listener,
        (model, servers): (&str, &[ServerInfo]),
    ) -> Self {
        // The caller may be a program that uses the library, and has no such command.
        let hostsim = std::env::current_exe()
            .ok()
            .filter(|path| path.file_stem().is_some_and(|stem| stem == "hostsim"));
        let hostsim = hostsim.unwrap_or_else(|| "hostsim".into());
        let servers = servers.iter().enumerate().map(|(index, server)| {
            let url = listener.mcp_url(index);
            json!({"name": server.name, "url": url, "command": [hostsim.to_string_lossy(), "relay", url]})
        });
        let variables = json!({
            "home": home.path, "model_url": listener.url, "key": listener.secret, "model": model,
            "mcp_url": listener.mcp_url(0), "servers": servers.collect::<Value>(),
        });
        Self { program, project, home, variables, started: false }
    }

    pub fn start(&mut self, question: &str) -> Result<Child, Outage> {
        self.variables["ask"] = question.into();
        let later = std::mem::replace(&mut self.started, true);
        let Program { command, next, cwd, env, files, .. } = self.program;
        let render = |template: &Template<LaunchScope>| {
            let failed =
                |why| Outage(format!("in [program], `{}`: {why}", brief(template.as_str(), 60)));
            template.render(&self.variables).map_err(failed)
        };
        let failed =
            |path: &Path, why: std::io::Error| format!("cannot write {}: {why}", path.display());
        for (name, template) in files.iter().filter(|_| !later) {
            let (path, text) = (Path::new(&self.home.path).join(name), render(template)?);
            let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
            made.and_then(|()| std::fs::write(&path, text)).map_err(|why| failed(&path, why))?;
        }
        let dir = self.project.join(cwd.as_ref().map(render).transpose()?.unwrap_or_default());
        if dir.starts_with(&self.home.path) {
            std::fs::create_dir_all(&dir).map_err(|why| failed(&dir, why))?;
        }
        let words = next.as_ref().filter(|_| later).unwrap_or(command);
        let words = words.iter().map(render).collect::<Result<Vec<_>, _>>()?;
        let env = env.iter().map(|(name, value)| Ok((name.as_str(), render(value)?)));
        let env = env.collect::<Result<Vec<_>, Outage>>()?;
        Child::spawn(self.home.launch(&words, &dir).env(env))
    }
}

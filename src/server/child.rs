//! Child processes: a clean environment, drained output, and nothing left behind.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::error::Outage;
use crate::project::secrets::Secrets;

/// What programs need in order to run at all, on Unix and then on Windows. No key is among them.
#[rustfmt::skip]
const INHERITED: [&str; 26] = [
    "PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "LC_ALL", "TZ", "TMPDIR",
    "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "PROCESSOR_ARCHITECTURE",
    "PROGRAMFILES", "PROGRAMDATA", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP",
    "USERNAME", "USERPROFILE", "HOMEDRIVE", "HOMEPATH",
];
const OUTPUT_KEPT: usize = 4096;
/// How long a child gets to leave after its input closes, and again after SIGTERM.
const GRACE: Duration = Duration::from_millis(500);
/// How long the last output of a child may take to arrive.
const MOMENT: Duration = Duration::from_millis(200);

/// A command as it is run: no shell reads it, and no variable is filled in.
pub struct Launch {
    words: Vec<String>,
    dir: PathBuf,
    env: Vec<(OsString, OsString)>,
    #[cfg_attr(windows, allow(dead_code, reason = "nothing can leave a job"))]
    may_leave_daemons: bool,
}

impl Launch {
    pub fn new(words: &[String], dir: &Path) -> Self {
        let env = INHERITED
            .iter()
            .filter_map(|name| Some((name.into(), std::env::var_os(name)?)));
        Self {
            words: words.into(),
            dir: dir.into(),
            env: env.collect(),
            may_leave_daemons: false,
        }
    }

    /// Adds variables to the few that every child inherits, or replaces them.
    pub fn env(
        mut self,
        pairs: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        self.env.extend(
            pairs
                .into_iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        self
    }

    /// For a command that may restart a database, which then has to live on.
    pub fn leaving_daemons(self) -> Self {
        Self {
            may_leave_daemons: true,
            ..self
        }
    }

    fn command(&self, program: &str) -> io::Result<Command> {
        // Platforms differ on whether a relative program follows the working directory.
        let path = if program.contains(std::path::is_separator) {
            std::path::absolute(self.dir.join(program))?
        } else {
            program.into()
        };
        // Windows itself tries only `.exe`, and `npx` is `npx.cmd`.
        #[cfg(windows)]
        let path = {
            let folders = self
                .env
                .iter()
                .rfind(|(name, _)| name.eq_ignore_ascii_case("PATH"));
            which::which_in(path, folders.map(|(_, folders)| folders), &self.dir)
                .map_err(io::Error::other)?
        };
        let mut command = Command::new(path);
        command
            .args(&self.words[1..])
            .current_dir(&self.dir)
            .env_clear()
            .envs(self.env.clone());
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Ok(command)
    }
}

/// A running command. Dropping it kills it with its descendants, and so does the death of hostsim.
pub struct Child {
    process: Box<dyn ChildWrapper>,
    /// The end of its stderr, and of its stdout if nobody else reads that.
    output: Arc<Mutex<VecDeque<u8>>>,
    readers: JoinSet<()>,
    #[cfg(unix)]
    _watchdog: Option<super::watchdog::Watchdog>,
}

impl Child {
    pub fn spawn(launch: Launch) -> Result<Self, Outage> {
        let empty = || Outage("the command is empty".into());
        let program = launch.words.first().ok_or_else(empty)?;
        Self::start(&launch, program).map_err(|error| {
            let is_whole_line = program.contains(' ') && !Path::new(program).exists();
            let way_out = if is_whole_line {
                ". Give each argument a string of its own"
            } else {
                ""
            };
            Outage(format!("cannot run `{program}`: {error}{way_out}"))
        })
    }

    fn start(launch: &Launch, program: &str) -> io::Result<Self> {
        let mut command = CommandWrap::from(launch.command(program)?);
        command.wrap(KillOnDrop);
        // Windows ends a job when its last handle closes, however hostsim went.
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::JobObject);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(unix)]
        let mut watchdog =
            super::watchdog::Watchdog::start(command.command_mut(), launch.may_leave_daemons);
        let process = command.spawn()?;
        #[cfg(unix)]
        watchdog
            .iter_mut()
            .zip(process.id())
            .for_each(|(watchdog, id)| watchdog.watch_group(id));
        let mut child = Self {
            process,
            output: Arc::default(),
            readers: JoinSet::new(),
            #[cfg(unix)]
            _watchdog: watchdog,
        };
        if let Some(stderr) = child.process.stderr().take() {
            child.readers.spawn(keep_end(stderr, child.output.clone()));
        }
        Ok(child)
    }

    pub fn pipes(&mut self) -> Option<(ChildStdout, ChildStdin)> {
        self.process
            .stdout()
            .take()
            .zip(self.process.stdin().take())
    }

    /// Closes its input, and waits for its end. Safe to cancel.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        if let Some((stdout, _)) = self.pipes() {
            self.readers.spawn(keep_end(stdout, self.output.clone()));
        }
        self.process.wait().await
    }

    /// The end of what it has printed.
    pub async fn output(&mut self, secrets: &Secrets) -> String {
        let _ = timeout(MOMENT, async {
            while self.readers.join_next().await.is_some() {}
        })
        .await;
        let bytes: Vec<u8> = self
            .output
            .lock()
            .map(|kept| kept.iter().copied().collect())
            .unwrap_or_default();
        let text = secrets.scrub(String::from_utf8_lossy(&bytes).into_owned());
        // What was kept may start in the middle of a secret.
        if bytes.len() < OUTPUT_KEPT {
            text
        } else {
            text.trim_start_matches(|c: char| !c.is_whitespace()).into()
        }
    }

    /// How it ended, if it has, and its last lines, as the end of an error message.
    pub async fn last_words(&mut self, secrets: &Secrets) -> String {
        let status = timeout(MOMENT, self.process.wait())
            .await
            .ok()
            .and_then(Result::ok);
        let text = self.output(secrets).await;
        let lines: Vec<_> = text
            .lines()
            .filter(|line| !line.trim().is_empty())
            .collect();
        let mut words = status
            .map(|status| format!(". It ended with {status}"))
            .unwrap_or_default();
        if !lines.is_empty() {
            words += ". The end of its output:";
        }
        for line in &lines[lines.len().saturating_sub(8)..] {
            words += &format!("\n  | {}", crate::text::head(line, 300));
        }
        words
    }

    /// Lets it leave by itself, then asks, then kills.
    pub async fn stop(mut self) {
        if timeout(GRACE, self.wait()).await.is_err() {
            #[cfg(unix)]
            let _ = self.process.signal(libc::SIGTERM);
            let _ = timeout(GRACE, self.wait()).await;
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // Reaches the whole process group. The watchdog then finds those that have left it.
        let _ = self.process.start_kill();
    }
}

async fn keep_end(mut stream: impl AsyncRead + Unpin, kept: Arc<Mutex<VecDeque<u8>>>) {
    let mut buffer = vec![0; 16 * 1024];
    while let Ok(read @ 1..) = stream.read(&mut buffer).await {
        if let Ok(mut kept) = kept.lock() {
            kept.extend(&buffer[read.saturating_sub(OUTPUT_KEPT)..read]);
            let excess = kept.len().saturating_sub(OUTPUT_KEPT);
            kept.drain(..excess);
        }
    }
}

//! Child processes: a clean environment, a drained stderr, and nothing left behind.

use std::collections::VecDeque;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::timeout;

use crate::error::Outage;
use crate::project::secrets::Secrets;
use crate::project::{ServerSpec, expand};

/// What programs need in order to run at all. No key is among them.
#[rustfmt::skip]
const INHERITED: [&str; 19] = [
    "PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "LC_ALL", "TZ", "TMPDIR",
    "SYSTEMROOT", "SYSTEMDRIVE", "PATHEXT", "APPDATA", "LOCALAPPDATA", "USERPROFILE", "TEMP",
    "HOMEDRIVE", "HOMEPATH",
];
const STDERR_KEPT: usize = 4096;
/// How long a child gets to leave after its input closes, and again after SIGTERM.
const GRACE: Duration = Duration::from_millis(500);

pub struct Child {
    process: Box<dyn ChildWrapper>,
    stderr: Arc<Mutex<VecDeque<u8>>>,
    drain: tokio::task::JoinHandle<()>,
}

impl Child {
    /// Runs `words` in `dir`, with the environment that `spec` gives.
    pub fn spawn(
        words: &[String],
        spec: &ServerSpec,
        dir: &Path,
        secrets: &Secrets,
    ) -> Result<Self, Outage> {
        let words: Vec<_> =
            words.iter().map(|word| expand("", word, secrets)).collect::<Result<_, _>>()?;
        let (program, args) = words.split_first().ok_or("the command is empty")?;
        // Platforms differ on whether a relative program follows the working directory.
        let path = match program.contains(std::path::is_separator) {
            true => std::path::absolute(dir.join(program)).map_err(|error| error.to_string())?,
            false => program.into(),
        };
        let mut command = tokio::process::Command::new(path);
        command.args(args).current_dir(dir).env_clear();
        command.envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        for (name, value) in &spec.env {
            command.env(name, expand(name, value, secrets)?);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(target_os = "linux")]
        // SAFETY: prctl is async-signal-safe and touches no memory. It makes the child die with
        // hostsim even when hostsim is killed outright.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        let mut command = CommandWrap::from(command);
        command.wrap(KillOnDrop);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::JobObject);
        let mut process = command.spawn().map_err(|error| match program.contains(' ') {
            true => {
                format!("cannot run `{program}`: {error}. Give each argument a string of its own")
            }
            false => format!("cannot run `{program}`: {error}"),
        })?;
        let stderr = Arc::new(Mutex::new(VecDeque::new()));
        let drain = tokio::spawn(keep_end(process.stderr().take(), stderr.clone()));
        Ok(Self { process, stderr, drain })
    }

    pub fn pipes(&mut self) -> Option<(ChildStdout, ChildStdin)> {
        self.process.stdout().take().zip(self.process.stdin().take())
    }

    /// Waits for the end, and tells whether it was a success.
    pub async fn succeeds(&mut self) -> bool {
        if let Some((mut stdout, stdin)) = self.pipes() {
            drop(stdin);
            tokio::spawn(async move { tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await });
        }
        self.process.wait().await.is_ok_and(|status| status.success())
    }

    /// How it ended, if it has, and the end of its stderr.
    pub async fn last_words(&mut self, secrets: &Secrets) -> String {
        let moment = Duration::from_millis(200);
        let status = timeout(moment, self.process.wait()).await.ok().and_then(Result::ok);
        if status.is_some() && !self.drain.is_finished() {
            let _ = timeout(moment, &mut self.drain).await;
        }
        let bytes: Vec<u8> =
            self.stderr.lock().map(|kept| kept.iter().copied().collect()).unwrap_or_default();
        let text = secrets.scrub(String::from_utf8_lossy(&bytes).into_owned());
        // What was kept may start in the middle of a secret.
        let text = if bytes.len() < STDERR_KEPT {
            &text
        } else {
            text.trim_start_matches(|c: char| !c.is_whitespace())
        };
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        let mut words =
            status.map(|status| format!(". It ended with {status}")).unwrap_or_default();
        if !lines.is_empty() {
            words += ". The end of its stderr:";
        }
        for line in &lines[lines.len().saturating_sub(8)..] {
            words += &format!("\n  | {}", crate::text::head(line, 300));
        }
        words
    }

    /// Lets it leave by itself, then asks, then kills.
    pub async fn stop(mut self) {
        if timeout(GRACE, self.process.wait()).await.is_err() {
            #[cfg(unix)]
            let _ = self.process.signal(libc::SIGTERM);
            let _ = timeout(GRACE, self.process.wait()).await;
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // Reaches the whole process group, so grandchildren go too.
        let _ = self.process.start_kill();
        self.drain.abort();
    }
}

async fn keep_end(stderr: Option<tokio::process::ChildStderr>, kept: Arc<Mutex<VecDeque<u8>>>) {
    let Some(mut stderr) = stderr else { return };
    let mut buffer = vec![0; 16 * 1024];
    while let Ok(read @ 1..) = stderr.read(&mut buffer).await {
        if let Ok(mut kept) = kept.lock() {
            kept.extend(&buffer[read.saturating_sub(STDERR_KEPT)..read]);
            let excess = kept.len().saturating_sub(STDERR_KEPT);
            kept.drain(..excess);
        }
    }
}

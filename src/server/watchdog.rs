//! Ends a child's descendants even after `kill -9`, when hostsim can run no code of its own.
//!
//! A small shell waits on a pipe from hostsim, which the system closes however hostsim ends.

use std::io::{PipeWriter, Write};
use std::process::Stdio;

use tokio::process::Command;

/// The pipe brings the child's process group. `$1` is the mark of its descendants, if they have
/// one. A further round finds what was being started during the last.
const SCRIPT: &str = r#"
read -r group && { read -r _; kill -s KILL -- "-$group"; }
[ -n "$1" ] || exit
for round in 1 2 3; do
  marked=$(grep -ls "^Max file locks  *$1 " /proc/[0-9]*/limits)
  [ -n "$marked" ] || exit
  for file in $marked; do id=${file#/proc/}; kill -s KILL "${id%/limits}"; done
done"#;

/// Acts when it is dropped.
pub struct Watchdog(PipeWriter);

impl Watchdog {
    /// To be called before `command` is spawned. `None` on a system that has no shell.
    pub fn start(command: &mut Command, spare_daemons: bool) -> Option<Self> {
        let mark = if spare_daemons {
            None
        } else {
            mark_descendants(command)
        };
        Self::running(SCRIPT, mark.map(|mark| mark.to_string()))
    }

    /// One that removes a folder instead, a moment after its users have been killed.
    pub fn removing(folder: &std::path::Path) -> Option<Self> {
        let script =
            r#"read -r _; [ -d "$1" ] || exit; sleep 1; chmod -R u+rwx "$1"; rm -rf -- "$1""#;
        Self::running(script, Some(std::path::absolute(folder).ok()?))
    }

    fn running(script: &str, argument: Option<impl AsRef<std::ffi::OsStr>>) -> Option<Self> {
        let (reader, writer) = std::io::pipe().ok()?;
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", script, "hostsim-watchdog"])
            .args(argument);
        shell
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        shell
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // In a group of its own, since a signal to hostsim's group must not take it too.
        shell
            .current_dir("/")
            .process_group(0)
            .spawn()
            .ok()
            .map(|_| Self(writer))
    }

    pub fn watch_group(&mut self, group: u32) {
        let _ = self.0.write_all(format!("{group}\n").as_bytes());
    }
}

/// A process can leave its group, its session and its environment, but it inherits its limits.
/// Linux no longer enforces the one on file locks, so a random value there serves as a mark.
#[cfg(target_os = "linux")]
fn mark_descendants(command: &mut Command) -> Option<libc::rlim_t> {
    use std::hash::{BuildHasher, RandomState};
    let mark = (RandomState::new().hash_one(()) as libc::rlim_t >> 2) | (1 << 29);
    let limit = libc::rlimit {
        rlim_cur: mark,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: both are plain system calls, which neither allocate nor lock.
    unsafe {
        command.pre_exec(move || {
            libc::setrlimit(libc::RLIMIT_LOCKS, &raw const limit);
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
    Some(mark)
}

#[cfg(not(target_os = "linux"))]
fn mark_descendants(_: &mut Command) -> Option<libc::rlim_t> {
    None
}

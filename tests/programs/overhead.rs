//! What the taps add to a program's own time for a trial. It reads /proc, so it runs on Linux only.

use std::process::Stdio;
use std::time::Duration;

use crate::support::{Project, Server, text};

const TRIALS: u32 = 10;

/// The clock ticks of CPU that a run took hostsim itself, and the processes that it started.
fn ticks(project: &Project, host: &str, trials: u32) -> [f64; 2] {
    let mut command = project.command(&format!("run --host live:{host} --trials {trials}"));
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    // The figures are whole once it has exited, and are there until it is waited for.
    let stat = loop {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", child.id())).unwrap();
        if stat.contains(") Z ") {
            break stat;
        }
        std::thread::sleep(Duration::from_millis(50));
    };
    assert!(child.wait().unwrap().success());
    [13, 15].map(|at| {
        stat.split(' ')
            .skip(at)
            .take(2)
            .map(|field| field.parse::<f64>().unwrap())
            .sum()
    })
}

/// All of hostsim's work counts against the taps, the model, grading and storing included. These
/// two programs are the quickest, so the share is largest for them.
#[test]
#[ignore = "second suite"]
fn benchmark_of_the_taps() {
    let project = crate::project(&Server::default().fixed("stock", text("Bergen")), "");
    for host in ["claude-code", "codex"] {
        let (one, more) = (ticks(&project, host, 1), ticks(&project, host, 1 + TRIALS));
        let [taps, program] = [0, 1].map(|at| (more[at] - one[at]) * 10.0 / f64::from(TRIALS));
        let share = taps / program * 100.0;
        println!(
            "{host}: {taps:.0} ms of CPU a trial, {share:.1}% of the program's {program:.0} ms"
        );
        // A debug build is several times slower, so it is held only to a loose bound.
        assert!(share < if cfg!(debug_assertions) { 50.0 } else { 5.0 });
    }
}

//! A folder that each process of a server gets a copy of, and servers that start ahead of time.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::{
    Call, Model, Project, Ran, Say, Server, case, eventually, read_tool, text, write_tool,
};

fn notes_file(call: &Call) -> PathBuf {
    Path::new(&call.env["DATA"]).join("notes.txt")
}

/// `add` appends a mark to a file, and both tools give the file's text.
fn notebook() -> Server {
    Server::default()
        .tool(read_tool("read", json!({})), |call| {
            text(std::fs::read_to_string(notes_file(call)).unwrap())
        })
        .tool(
            write_tool("add", json!({"path": {"type": "string"}})),
            |call| {
                let file = call.args["path"]
                    .as_str()
                    .map_or(notes_file(call), PathBuf::from);
                let notes = std::fs::read_to_string(&file).unwrap() + "+";
                std::fs::write(&file, &notes).unwrap();
                text(format!("{} holds [{notes}]", file.display()))
            },
        )
}

const ADDS_ONE: &str = "answer.contains = ['/fixture/notes.txt holds [start+]']";

fn project(server: &Server, cases: &str) -> Project {
    let project = Project::of(server, cases);
    project.append("hostsim.toml", "fixture = 'data'\nenv.DATA = '${FIXTURE}'");
    project
        .write("data/notes.txt", "start")
        .write("tmp/.keep", "");
    project
}

/// A command whose copies go to the project's `tmp`.
fn command(project: &Project, args: &str) -> std::process::Command {
    let mut command = project.command(args);
    command.env("TMPDIR", project.path("tmp"));
    command
}

fn run(project: &Project, args: &str) -> Ran {
    command(project, args).output().unwrap().into()
}

fn left_behind(project: &Project) -> Vec<PathBuf> {
    let paths = project
        .path("tmp")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths.filter(|path| path.is_dir()).collect()
}

#[test]
fn each_writing_trial_has_its_own_copy_and_can_be_sharded() {
    let cases = case("add", "", ADDS_ONE) + &case("read", "", "answer.contains = ['start']");
    let project = project(&notebook(), &cases);
    run(&project, "run --trials 6")
        .exits(0)
        .says("2 of 2 cells pass");
    run(&project, "run --trials 2 --shard 1/2")
        .exits(0)
        .says("add");
    run(&project, "runs export").never_says("hostsim-fixture");
    assert_eq!(project.read("data/notes.txt"), "start");
    assert_eq!(left_behind(&project), [] as [PathBuf; 0]);
}

#[test]
fn writing_trials_run_side_by_side() {
    let both_here = Arc::new(std::sync::atomic::AtomicU32::new(0));
    let server = Server::default().tool(write_tool("add", json!({})), move |_| {
        both_here.fetch_add(1, SeqCst);
        eventually(|| both_here.load(SeqCst) >= 2);
        text("Done.")
    });
    let project = project(&server, &case("add", "", ""));
    run(&project, "run --trials 2 --jobs 2").exits(0);
}

#[test]
fn a_host_that_starts_a_process_for_each_call_keeps_the_trials_files() {
    let cases = "[[case]]\nid = 'c'\nask = 'Go.'\ncalls = [{ tool = 'add' }, { tool = 'read' }]\n\
                 state = [{ tool = 'read', contains = 'start+' }]";
    let project = project(&notebook(), cases).host("h", "loop.session = 'per-call'");
    run(&project, "run --trials 2").exits(0);
}

#[test]
fn a_path_in_a_call_leads_to_the_copy_and_never_to_the_fixture() {
    let server = notebook();
    let project = project(&server, "");
    let original = project.path("data/notes.txt").canonicalize().unwrap();
    let adding_to = |path: &str| {
        let call = format!("{{ tool = 'add', args.path = '{path}', known = ['path'] }}");
        let cases = format!("[[case]]\nid = 'c'\nask = 'Go.'\ncalls = [{call}]\n{ADDS_ONE}");
        run(project.write("cases/cases.toml", cases), "run --trials 2")
    };
    adding_to("/fixture/notes.txt").exits(0);
    adding_to(original.to_str().unwrap()).exits(0);
    let calls_so_far = server.calls().len();
    adding_to("data/notes.txt")
        .exits(3)
        .says("`data/notes.txt` is the fixture itself");
    assert_eq!(server.calls().len(), calls_so_far);
    assert_eq!(project.read("data/notes.txt"), "start");
}

#[test]
fn a_server_that_has_its_own_way_to_the_fixture_is_found_out() {
    let original = Arc::new(std::sync::OnceLock::<PathBuf>::new());
    let known_to_server = original.clone();
    let server = Server::default().tool(write_tool("add", json!({})), move |_| {
        std::fs::write(known_to_server.get().unwrap(), "spoiled").unwrap();
        text("Done.")
    });
    let project = project(&server, &case("add", "", ""));
    original.set(project.path("data/notes.txt")).unwrap();
    run(&project, "run")
        .exits(3)
        .says("the fixture of the server shop changed during the run");
}

#[test]
fn a_fixture_that_cannot_work_is_refused_before_any_server_starts() {
    let server = notebook();
    for (old, new, message) in [
        (
            "'${FIXTURE}'",
            "'data'",
            "use ${FIXTURE} in `command` or `env`",
        ),
        (
            "env.DATA",
            "env.LOG = './data/new.log'\nenv.DATA",
            "through `./data/new.log`",
        ),
        (
            "env.DATA",
            "reset = ['rm', '${FIXTURE}/x']\nenv.DATA",
            "remove `reset`",
        ),
        ("'data'", "'dta'", "the fixture dta cannot be read"),
        ("'data'", "'data/notes.txt'", "is a file"),
        ("'data'", "'.'", "Give the data a folder of its own"),
        (
            &server.command(),
            "builtin = 'orders'",
            "only for a server with a `command`",
        ),
    ] {
        let project = project(&server, &case("add", "", ""));
        run(project.replace("hostsim.toml", old, new), "run")
            .exits(2)
            .says(message);
    }
    let project = project(&server, &case("add", "", ""));
    std::fs::File::create(project.path("data/huge"))
        .unwrap()
        .set_len(2 << 30)
        .unwrap();
    run(&project, "run")
        .exits(2)
        .says("over the limit of 100,000 files or 1024 MiB");
    assert!(server.children().is_empty());
}

#[test]
fn a_git_file_that_points_out_of_the_fixture_is_refused() {
    for (file, text, is_refused) in [
        (".git", "gitdir: ../.git/worktrees/data\n", true),
        (
            ".git/config",
            "[core]\n\tworktree = /home/someone/data\n",
            true,
        ),
        ("module/.git", "gitdir: ../.git/modules/module\n", false),
    ] {
        let project = project(&notebook(), &case("add", "", ""));
        if file != ".git" {
            project.write("data/.git/HEAD", "ref: refs/heads/main\n");
        }
        let ran = run(project.write(&format!("data/{file}"), text), "run");
        if is_refused {
            ran.exits(2).says("use a clone of the repository");
        } else {
            ran.exits(0);
        }
    }
}

#[cfg(unix)]
#[test]
fn a_link_leads_into_the_copy_or_is_refused() {
    let project = project(&notebook(), &case("add", "", ADDS_ONE));
    project
        .write("data/real.txt", "start")
        .write("outside.txt", "start");
    let linking_to = |target: &Path| {
        std::fs::remove_file(project.path("data/notes.txt")).unwrap();
        std::os::unix::fs::symlink(target, project.path("data/notes.txt")).unwrap();
        run(&project, "run --trials 2")
    };
    linking_to(Path::new("real.txt")).exits(0);
    linking_to(Path::new("../data/real.txt")).exits(0);
    linking_to(&project.path("data/real.txt")).exits(0);
    linking_to(Path::new("../outside.txt"))
        .exits(2)
        .says("a link, notes.txt, to ../outside.txt");
    linking_to(Path::new("../not-yet.txt"))
        .exits(2)
        .says("a link, notes.txt");
    assert_eq!(
        [project.read("data/real.txt"), project.read("outside.txt")],
        ["start", "start"]
    );
}

#[cfg(unix)]
#[test]
fn the_copy_of_a_read_only_fixture_can_be_written_to_and_is_removed() {
    use std::os::unix::fs::PermissionsExt;
    let set_mode = |path: &Path, mode| {
        std::fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
    };
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let server = Server::default().tool(write_tool("add", json!({})), move |call| {
        set_mode(Path::new(&call.env["DATA"]), 0o555);
        text(format!("mode {:o}", mode(&notes_file(call))))
    });
    let project = project(&server, &case("add", "", "answer.contains = ['mode 755']"));
    set_mode(&project.path("data/notes.txt"), 0o555);
    run(&project, "run").exits(0);
    assert_eq!(mode(&project.path("data/notes.txt")), 0o555);
    assert_eq!(left_behind(&project), [] as [PathBuf; 0]);
}

#[cfg(unix)]
#[test]
fn no_copy_outlives_a_killed_run_and_the_next_run_removes_only_abandoned_ones() {
    let may_answer = Arc::new(AtomicBool::new(false));
    let waits_for = may_answer.clone();
    let server = notebook().tool(write_tool("hang", json!({})), move |_| {
        eventually(|| waits_for.load(SeqCst));
        text("Done.")
    });
    let project = project(&server, &(case("hang", "", "") + &case("read", "", "")));
    let mut hanging = command(&project, "run --case hang").spawn().unwrap();
    eventually(|| !server.calls().is_empty());
    let in_use = left_behind(&project);
    assert_eq!(in_use.len(), 1);

    // As after a power cut, when no watchdog was left either.
    project
        .write("tmp/hostsim-fixture-old/in-use", "")
        .write("tmp/hostsim-fixture-old/0/x", "");
    run(&project, "run --case read").exits(0);
    assert_eq!(left_behind(&project), in_use);

    hanging.kill().unwrap();
    hanging.wait().unwrap();
    eventually(|| left_behind(&project).is_empty());
    may_answer.store(true, SeqCst);
}

#[test]
fn the_next_process_starts_while_the_model_is_answering() {
    for isolation in [
        "fixture = 'data'\nenv.DATA = '${FIXTURE}'",
        "reset = ['true']",
        "",
    ] {
        let server = Server::default().tool(write_tool("add", json!({})), |_| text("Done."));
        let watched = server.clone();
        let model = Model::new(move |ask| {
            // The second trial's first request waits for a process that has had no call.
            if ask.number == 2 {
                let processes = if isolation.starts_with("reset") { 3 } else { 2 };
                eventually(|| watched.children().len() >= processes);
            }
            ask.relay("add", json!({}))
        });
        let project = Project::of(&server, &case("add", "", ""));
        project
            .append("hostsim.toml", isolation)
            .write("data/notes.txt", "");
        project
            .model("m", &model)
            .run("run --trials 2 --jobs 1")
            .exits(0)
            .says("2/2");
    }
}

/// `HOSTSIM_BASELINE` names the binary of a release that has only `reset`.
#[cfg(unix)]
#[test]
#[ignore = "a benchmark, which needs HOSTSIM_BASELINE"]
fn benchmark_writing_trials_on_a_server_that_takes_a_second_to_start() {
    const TRIALS: &str = "24";
    let baseline = std::env::var("HOSTSIM_BASELINE").expect("HOSTSIM_BASELINE is not set");
    let server = notebook();
    let model = Model::new(|ask| {
        std::thread::sleep(Duration::from_millis(500));
        ask.results
            .last()
            .map_or_else(|| Say::call("add", json!({})), Say::text)
    });
    let seconds = |binary: &str, with_fixture: bool| {
        let project = Project::empty();
        let [relay, address] = server.words();
        let slow_start = json!(["sh", "-c", "sleep 1; exec \"$0\" \"$1\"", relay, address]);
        let isolation = if with_fixture {
            "fixture = 'data'\nenv.DATA = '${FIXTURE}'".into()
        } else {
            let data = project.path("data");
            format!(
                "reset = ['cp', 'seed.txt', 'data/notes.txt']\nenv.DATA = {}",
                json!(data)
            )
        };
        let config = format!("[servers.s]\ncommand = {slow_start}\nsandbox = true\n{isolation}");
        project.write("hostsim.toml", config);
        project.write(
            "cases/c.toml",
            case("add", "", "answer.contains = ['[start+]']"),
        );
        project
            .write("seed.txt", "start")
            .write("data/notes.txt", "start");
        let project = project.model("m", &model);
        let mut command = std::process::Command::new(binary);
        command
            .args(["run", "--jobs", "4", "--trials", TRIALS])
            .current_dir(project.path(""));
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        let start = Instant::now();
        Ran::from(command.output().unwrap())
            .exits(0)
            .says(&format!("{TRIALS}/{TRIALS}"));
        start.elapsed().as_secs_f64()
    };
    let before = seconds(&baseline, false);
    let with_reset = seconds(env!("CARGO_BIN_EXE_hostsim"), false);
    let with_fixture = seconds(env!("CARGO_BIN_EXE_hostsim"), true);
    println!("{TRIALS} writing trials, 500 ms replies, --jobs 4");
    println!("the baseline with reset: {before:.1} s");
    println!(
        "with reset: {with_reset:.1} s, {:.1} times as fast",
        before / with_reset
    );
    println!(
        "with fixture: {with_fixture:.1} s, {:.1} times as fast",
        before / with_fixture
    );
    assert!(before / with_fixture >= 3.0);
}

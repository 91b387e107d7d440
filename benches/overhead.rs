//! What a trial costs hostsim itself, beside a bare loop that makes the same three requests.
//! It reads /proc, so it runs on Linux only.

#[path = "../tests/cli/support/mod.rs"]
mod support;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use support::{Model, Project, Server, case, read_tool, text};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

const JOBS: u32 = 16;
const CLOCK_TICKS: f64 = 100.0;

struct Cost {
    /// Of the process itself, without its children.
    cpu: f64,
    wall: f64,
    peak_mib: f64,
}

fn measure(mut command: Command) -> Cost {
    let start = Instant::now();
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::inherit())
        .spawn()
        .unwrap();
    let read =
        |file: &str| std::fs::read_to_string(format!("/proc/{}/{file}", child.id())).unwrap();
    let mut peak_mib = 0.0;
    while let Some(line) = read("status")
        .lines()
        .find(|line| line.starts_with("VmHWM"))
    {
        peak_mib = line
            .split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<f64>()
            .unwrap()
            / 1024.0;
        std::thread::sleep(Duration::from_millis(5));
    }
    let ticks: f64 = read("stat")
        .split(' ')
        .skip(13)
        .take(2)
        .map(|field| field.parse::<f64>().unwrap())
        .sum();
    assert!(child.wait().unwrap().success());
    Cost {
        cpu: ticks / CLOCK_TICKS,
        wall: start.elapsed().as_secs_f64(),
        peak_mib,
    }
}

/// Model, tool, model: no host, no grading, no store and no MCP library.
async fn bare_worker(url: &str, server: &[String], trials: u32) {
    let mut command = tokio::process::Command::new(&server[0]);
    let mut child = command
        .arg(&server[1])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut output) = (
        child.stdin.take().unwrap(),
        BufReader::new(child.stdout.take().unwrap()).lines(),
    );
    let mut rpc = async |method: &str, params: Value| {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        input
            .write_all(format!("{request}\n").as_bytes())
            .await
            .unwrap();
        serde_json::from_str::<Value>(&output.next_line().await.unwrap().unwrap()).unwrap()["result"].take()
    };
    let wrap = |tool: &Value| json!({"type": "function", "function": {"name": tool["name"], "description": tool["description"], "parameters": tool["inputSchema"]}});
    let tools = rpc("tools/list", json!({})).await["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(wrap)
        .collect::<Value>()
        .to_string();
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap();
    let ask = async |messages: Value| {
        let post = client.post(format!("{url}/chat/completions")).body(format!(
            r#"{{"model":"m","tools":{tools},"messages":{messages}}}"#
        ));
        serde_json::from_slice::<Value>(&post.send().await.unwrap().bytes().await.unwrap()).unwrap()
            ["choices"][0]["message"]
            .take()
    };
    for _ in 0..trials {
        let question = json!({"role": "user", "content": "Please do it."});
        let turn = ask(json!([question])).await;
        let call = &turn["tool_calls"][0];
        let arguments: Value =
            serde_json::from_str(call["function"]["arguments"].as_str().unwrap()).unwrap();
        let result = rpc(
            "tools/call",
            json!({"name": call["function"]["name"], "arguments": arguments}),
        )
        .await;
        let reply = json!({"role": "tool", "tool_call_id": call["id"], "content": result["content"][0]["text"]});
        assert_eq!(
            ask(json!([question, turn, reply])).await["content"],
            "in stock"
        );
    }
}

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if let [mode, url, server @ .., trials] = &args[..]
        && mode == "bare"
    {
        let workers =
            (0..JOBS).map(|_| bare_worker(url, server, trials.parse::<u32>().unwrap() / JOBS));
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(futures::future::join_all(workers));
        return;
    }
    let properties = json!({"id": {"type": "string", "description": "The id of the thing."}, "limit": {"type": "integer"}});
    let server = (0..10).fold(Server::default(), |server, n| {
        server.tool(read_tool(&format!("tool{n}"), properties.clone()), |_| {
            text("in stock")
        })
    });
    let hostsim = |model: &Model, trials: u32| {
        let project = Project::of(
            &server,
            &case("tool3", "id = 'a'", "answer.contains = 'stock'"),
        )
        .model("m", model);
        measure(project.command(&format!(
            "run --max-tokens 1000000000 --jobs {JOBS} --trials {trials}"
        )))
    };
    let instant = Model::relaying("tool3", json!({"id": "a"}));
    let mut bare = Command::new(std::env::current_exe().unwrap());
    bare.args(["bare", &instant.url])
        .args(server.words())
        .arg("10000");
    let bare = measure(bare).cpu / 10.0;
    println!("the bare loop: {bare:.2} ms of CPU a trial");
    for trials in [1_000, 10_000, 100_000] {
        let Cost {
            cpu,
            wall,
            peak_mib,
        } = hostsim(&instant, trials);
        let each = cpu * 1e3 / f64::from(trials);
        println!(
            "{trials:>6} trials: {each:.2} ms of CPU a trial, {:.1} times the bare loop, {wall:.1} s, {peak_mib:.0} MiB",
            each / bare
        );
    }
    let slow = Model::new(|ask| {
        std::thread::sleep(Duration::from_millis(500));
        ask.relay("tool3", json!({"id": "a"}))
    });
    println!(
        "500 ms replies: {:+.1}% over the floor of 10 s",
        (hostsim(&slow, 10 * JOBS).wall / 10.0 - 1.0) * 100.0
    );
    let many = (0..500).fold(Server::default(), |server, n| {
        server.tool(read_tool(&format!("tool{n}"), properties.clone()), |_| {
            text("")
        })
    });
    let inspected =
        measure(Project::empty().command(&format!("inspect -- {}", many.words().join(" "))));
    println!(
        "inspect, 500 tools and every preset: {:.2} s",
        inspected.wall
    );
    // One case in ten fails on the host, for a paragraph or a rule.
    let cases = (0..2_000).map(|n| {
        case(&format!("tool{}", n % 500), "id = 'a'", "").replacen(
            "id = '",
            &format!("id = '{n}-"),
            1,
        )
    });
    let banned: String = (0..25)
        .map(|n| format!("Never call tool{n}.\n\n"))
        .collect();
    let host = format!(
        "prompt.system = '''{banned}'''\napproval.rules = [{{ tool = 'tool{{1,2,3,4,5}}[5-9]', action = 'deny' }}]"
    );
    let project = Project::of(&many, &cases.collect::<String>()).host("h", &host);
    println!(
        "blame, 2,000 cases on 500 tools: {:.1} s of CPU",
        measure(project.command("blame")).cpu
    );
    println!(
        "the demo's blame: {:.2} s",
        measure(Project::demo().command("blame")).wall
    );
}

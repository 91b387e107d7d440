//! Signing in, and tokens that expire, fall short or are revoked.

use std::collections::HashMap;
use std::io::Write;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::support::web::{
    Request, Response, json_response, log_in, log_in_by, open_page, serve_http,
};
use crate::support::{Agent, Model, Project, Ran, case, eventually, read_tool, text};

/// A server and its authorization server. A refresh token works once.
#[derive(Default)]
struct Provider {
    /// The tokens that work, with their scopes.
    tokens: HashMap<String, String>,
    refresh_tokens: HashMap<String, String>,
    /// The grant of each request for a token.
    grants: Vec<String>,
    life_s: Option<u64>,
    user_says_no: bool,
    withholds_admin: bool,
    registers_nobody: bool,
    /// How many requests for a token still fail.
    outages: u32,
    token_endpoint: Option<&'static str>,
    silent_on_pkce: bool,
    promises_iss: bool,
    /// The `iss` of its answers to the browser.
    answers_as: Option<String>,
}

impl Provider {
    fn answer(&mut self, request: &Request) -> Response {
        let origin = request.origin();
        match request.url.path() {
            "/mcp" if request.method == "POST" => self.mcp(request),
            "/about" => json_response(
                200,
                json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]}),
            ),
            "/.well-known/oauth-authorization-server" => json_response(
                200,
                json!({
                    "issuer": origin,
                    "authorization_endpoint": format!("{origin}/authorize"),
                    "token_endpoint": self.token_endpoint.map_or(format!("{origin}/token"), Into::into),
                    "registration_endpoint": (!self.registers_nobody).then(|| format!("{origin}/register")),
                    "code_challenge_methods_supported": (!self.silent_on_pkce).then_some(["S256"]),
                    "authorization_response_iss_parameter_supported": self.promises_iss,
                    "token_endpoint_auth_methods_supported": ["client_secret_post"],
                }),
            ),
            "/register" => json_response(
                201,
                json!({"client_id": "c", "client_secret": "made-up-client", "redirect_uris": []}),
            ),
            "/authorize" => {
                assert_eq!(request.field("code_challenge_method"), "S256");
                let scopes = request.field("scope").replace(' ', "+");
                let outcome = if self.user_says_no {
                    "error=access_denied".into()
                } else {
                    format!("code={scopes}")
                };
                let (to, state) = (request.field("redirect_uri"), request.field("state"));
                let iss = self
                    .answers_as
                    .as_ref()
                    .map(|issuer| format!("&iss={issuer}"));
                let iss = iss.unwrap_or_default();
                (
                    302,
                    format!("location: {to}?state={state}&{outcome}{iss}\r\n"),
                    String::new(),
                )
            }
            "/token" => self.issue(request),
            _ => (404, String::new(), String::new()),
        }
    }

    fn issue(&mut self, request: &Request) -> Response {
        self.grants.push(request.field("grant_type"));
        if self.outages > 0 {
            self.outages -= 1;
            return (503, String::new(), "busy".into());
        }
        if request.field("client_secret") != "made-up-client" {
            return json_response(401, json!({"error": "invalid_client"}));
        }
        let scopes = match request.field("grant_type").as_str() {
            "authorization_code" => Some(request.field("code")),
            "refresh_token" => self.refresh_tokens.remove(&request.field("refresh_token")),
            _ => Some(request.field("scope")),
        };
        let Some(scopes) = scopes else {
            return json_response(400, json!({"error": "invalid_grant"}));
        };
        let scopes = if self.withholds_admin {
            "read".into()
        } else {
            scopes
        };
        let [token, refresh] =
            ["token", "refresh"].map(|kind| format!("made-up-{kind}-{}", self.grants.len()));
        self.tokens.insert(token.clone(), scopes.clone());
        self.refresh_tokens.insert(refresh.clone(), scopes.clone());
        json_response(
            200,
            json!({
                "access_token": token, "refresh_token": refresh, "token_type": "Bearer", "scope": scopes, "expires_in": self.life_s,
            }),
        )
    }

    fn mcp(&self, request: &Request) -> Response {
        let refuse = |status, more: &str| {
            let about = format!("resource_metadata=\"{}/about\"", request.origin());
            (
                status,
                format!("www-authenticate: Bearer {about}, {more}\r\n"),
                String::new(),
            )
        };
        let sent = request
            .headers
            .get("authorization")
            .map_or("", |header| &header[7..]);
        let Some(scopes) = self.tokens.get(sent) else {
            return refuse(401, "scope=\"read\"");
        };
        let message = request.json();
        let result = match message["method"].as_str().unwrap() {
            "initialize" => json!({
                "protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "crm", "version": "1"},
            }),
            "tools/list" => {
                json!({"tools": [read_tool("whoami", json!({})), read_tool("audit", json!({}))]})
            }
            "tools/call" if message["params"]["name"] == "audit" && !scopes.contains("admin") => {
                return refuse(403, "error=\"insufficient_scope\", scope=\"admin\"");
            }
            "tools/call" => text(format!(
                "You are {sent}, with {:?}.",
                self.refresh_tokens.keys()
            )),
            "server/discover" => return (400, String::new(), String::new()),
            _ => return (202, String::new(), String::new()),
        };
        json_response(
            200,
            json!({"jsonrpc": "2.0", "id": message["id"], "result": result}),
        )
    }
}

struct Scene {
    provider: Arc<Mutex<Provider>>,
    url: String,
    project: Project,
    home: Project,
}

impl Scene {
    fn new(oauth: &str) -> Self {
        let provider = Arc::new(Mutex::new(Provider::default()));
        let serving = provider.clone();
        let url = serve_http(move |request| serving.lock().unwrap().answer(request)) + "/mcp";
        let project = Project::empty();
        project.write(
            "hostsim.toml",
            format!("[servers.crm]\nurl = '{url}'\n{oauth}\n"),
        );
        project.write(
            "cases/c.toml",
            case("whoami", "", "") + &case("audit", "", ""),
        );
        Self {
            provider,
            url,
            project,
            home: Project::empty(),
        }
    }

    fn signed_in() -> Self {
        let scene = Self::new("oauth = {}");
        scene.log_in().exits(0);
        scene
    }

    fn with_model(self, model: &Model) -> Self {
        Self {
            project: self.project.model("m", model),
            ..self
        }
    }

    fn provider(&self) -> MutexGuard<'_, Provider> {
        self.provider.lock().unwrap()
    }

    fn command(&self, args: &str) -> Command {
        let mut command = self.project.command(args);
        command
            .env("HOME", self.home.path(""))
            .env("SECRET", "made-up-client");
        command
    }

    fn run(&self, args: &str) -> Ran {
        self.command(args).output().unwrap().into()
    }

    fn log_in(&self) -> Ran {
        log_in(&mut self.command("login crm --no-browser"))
    }

    fn refreshes(&self) -> usize {
        self.provider()
            .grants
            .iter()
            .filter(|grant| *grant == "refresh_token")
            .count()
    }

    /// The files under the home folder that hold a token.
    fn saved(&self) -> Vec<std::path::PathBuf> {
        holding("made-up-token", self.home.path(""))
    }
}

fn holding(text: &str, path: std::path::PathBuf) -> Vec<std::path::PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries
            .flat_map(|entry| holding(text, entry.unwrap().path()))
            .collect(),
        Err(_) if String::from_utf8_lossy(&std::fs::read(&path).unwrap()).contains(text) => {
            vec![path]
        }
        Err(_) => vec![],
    }
}

const WHOAMI: &str = "run --case whoami";

#[test]
fn a_run_needs_a_sign_in_and_no_token_leaves_its_file() {
    let model = Model::relaying("whoami", json!({}));
    let scene = Scene::new("oauth = {}").with_model(&model);
    insta::assert_snapshot!(scene.run(WHOAMI).exits(3).stderr, @r"
    error: the server crm needs a sign-in. Sign in with:
      hostsim login crm
    ");
    assert_eq!(model.requests(), 0);
    scene
        .log_in()
        .exits(0)
        .says("Signed in to the server crm, with read.")
        .never_says("made-up");
    scene.run(WHOAMI).exits(0);
    scene
        .run("runs export")
        .says("You are [secret]")
        .never_says("made-up");
    assert!(model.asked().iter().all(|ask| !ask.raw.contains("made-up")));
    assert!(holding("made-up", scene.project.path("")).is_empty());
    let [file] = &scene.saved()[..] else {
        panic!("one file should hold the token")
    };
    let mode = |path: &std::path::Path| {
        std::os::unix::fs::PermissionsExt::mode(&path.metadata().unwrap().permissions()) & 0o777
    };
    assert_eq!([mode(file), mode(file.parent().unwrap())], [0o600, 0o700]);
    scene.run("logout crm").exits(0).says("Forgot the sign-in");
    assert!(scene.saved().is_empty());
    scene
        .run("logout crm")
        .exits(0)
        .says("There was no sign-in");
    scene.run(WHOAMI).exits(3).says("hostsim login crm");
}

#[test]
fn a_host_program_uses_the_server_and_gets_no_token() {
    let (scene, agent) = (Scene::signed_in(), Agent::default());
    scene.project.write("hosts/agent.toml", agent.host());
    scene.run(&format!("{WHOAMI} --trials 1")).exits(0);
    let environment = &agent.runs()[0].env;
    assert!(!format!("{environment:?}").contains("made-up"));
    assert!(!std::path::Path::new(&environment["HOME"]).starts_with(scene.home.path("")));
    scene
        .run("runs export")
        .says("You are [secret]")
        .never_says("made-up");
}

#[test]
fn inspect_and_init_say_how_to_sign_in_and_then_work() {
    let scene = Scene {
        project: Project::empty(),
        ..Scene::new("")
    };
    let [inspect, init, login] =
        ["inspect --url", "init --url", "login"].map(|c| format!("{c} {}", scene.url));
    for command in [&inspect, &init] {
        scene
            .run(command)
            .exits(3)
            .says("wants a sign-in")
            .says(&format!("hostsim {login}"));
    }
    log_in(&mut scene.command(&format!("{login} --no-browser"))).exits(0);
    scene.run(&inspect).exits(0).says("2 tools");
    scene.run(&init).exits(0).says("2 tools");
    scene.run("doctor").exits(0);
    assert!(holding("made-up", scene.project.path("")).is_empty());
}

#[test]
fn a_token_that_expires_among_16_trials_costs_one_refresh_and_no_trial() {
    let scene = Scene::signed_in();
    let (provider, waiting) = (scene.provider.clone(), Arc::new(Mutex::new(0)));
    let model = Model::new(move |ask| {
        if ask.results.is_empty() {
            let mut count = waiting.lock().unwrap();
            provider.lock().unwrap().tokens.clear();
            *count += 1;
            drop(count);
            eventually(|| *waiting.lock().unwrap() == 16);
        }
        ask.relay("whoami", json!({}))
    });
    let scene = scene.with_model(&model);
    let results = scene
        .run(&format!("{WHOAMI} --trials 16 --jobs 16 --format json"))
        .exits(0)
        .json();
    assert_eq!(
        [&results["cells"][0]["passed"], &results["usage"]["trials"]],
        [16, 16]
    );
    assert_eq!(scene.refreshes(), 1);
    scene.run("runs export").never_says("made-up");
}

#[test]
fn a_token_that_is_due_is_refreshed_once_for_runs_that_start_together() {
    let scene = Scene::new("oauth = {}");
    scene.provider().life_s = Some(3600);
    scene.log_in().exits(0);
    let file = &scene.saved()[0];
    let mut saved: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    saved["credentials"]["token_received_at"] = 0.into();
    std::fs::write(file, saved.to_string()).unwrap();
    for run in [(); 3].map(|()| scene.command(WHOAMI).spawn().unwrap()) {
        Ran::from(run.wait_with_output().unwrap()).exits(0);
    }
    assert_eq!(scene.refreshes(), 1);
}

#[test]
fn an_outage_of_the_token_endpoint_does_not_cost_the_sign_in() {
    let scene = Scene::signed_in();
    scene.provider().tokens.clear();
    scene.provider().outages = 1;
    scene
        .run(WHOAMI)
        .exits(3)
        .says("cannot renew the token")
        .never_says("hostsim login");
    scene.run(WHOAMI).exits(0);
}

#[test]
fn a_revoked_token_stops_the_run_and_loses_no_trial() {
    let scene = Scene::signed_in();
    let provider = scene.provider.clone();
    let model = Model::new(move |ask| {
        if ask.number == 6 {
            *provider.lock().unwrap() = Provider::default();
        }
        ask.relay("whoami", json!({}))
    });
    let scene = scene.with_model(&model);
    let run = format!("{WHOAMI} --trials 20 --jobs 1 --format json");
    scene
        .run(&run)
        .exits(3)
        .says("has expired or was revoked")
        .says("hostsim login crm");
    assert_eq!((model.requests(), scene.refreshes()), (7, 1));
    scene.log_in().exits(0);
    assert_eq!(
        scene.run(&format!("{run} --resume")).exits(0).json()["reused_trials"],
        3
    );
}

#[test]
fn a_refused_sign_in_leaves_the_earlier_one_and_a_damaged_one_is_replaced() {
    let scene = Scene::signed_in();
    scene.provider().user_says_no = true;
    scene
        .log_in()
        .exits(3)
        .says("the sign-in to the server crm was refused (access_denied)");
    scene.run(WHOAMI).exits(0);
    std::fs::write(&scene.saved()[0], "{\"cred").unwrap();
    scene.run(WHOAMI).exits(3).says("hostsim login crm");
    scene.provider().user_says_no = false;
    scene.log_in().exits(0);
    scene.run(WHOAMI).exits(0);
}

#[test]
fn a_stray_callback_is_ignored_and_the_address_can_be_pasted() {
    let scene = Scene::new("oauth = {}");
    let ran = log_in_by(
        &mut scene.command("login crm --no-browser"),
        |address, child| {
            let callback = open_page(address).unwrap();
            open_page(&callback.replace("state=", "error=access_denied&state=other"));
            writeln!(
                child.stdin.as_mut().unwrap(),
                "something else\n {callback} "
            )
            .unwrap();
        },
    );
    ran.exits(0);
    scene.run(WHOAMI).exits(0);
}

#[cfg(target_os = "linux")]
#[test]
fn login_opens_the_browser() {
    let scene = Scene::new("oauth = {}");
    let browser = scene.home.path("browser");
    scene.home.write(
        "browser",
        "echo \"$1\" >\"$0.part\"; mv \"$0.part\" \"$0.opened\"",
    );
    let mut command = scene.command("login crm");
    let ran = log_in_by(
        command.env("BROWSER", format!("sh {} %s", browser.display())),
        |_, _| {
            eventually(|| scene.home.path("browser.opened").exists());
            open_page(&open_page(scene.home.read("browser.opened").trim()).unwrap());
        },
    );
    ran.exits(0);
}

#[test]
fn a_scope_that_a_call_needs_is_asked_for_at_the_next_sign_in() {
    let scene = Scene::signed_in();
    let ran = scene
        .run("blame --format json")
        .exits(3)
        .says("wants the scope admin");
    let cells = ran.says("hostsim login crm").json()["cells"].take();
    assert_eq!(
        [&cells[0], &cells[1]].map(Project::verdict_of),
        ["pass", "error"]
    );
    scene.provider().withholds_admin = true;
    scene.log_in().exits(0);
    scene
        .run("run")
        .exits(3)
        .says("was not granted")
        .never_says("hostsim login");
    scene.provider().withholds_admin = false;
    scene.log_in().exits(0).says("with read and admin");
    scene.run("run").exits(0);
}

#[test]
fn a_server_that_registers_nobody_takes_a_given_client() {
    let scene = Scene::new("oauth = {}");
    scene.provider().registers_nobody = true;
    scene
        .log_in()
        .exits(3)
        .says("register a client")
        .says("redirect_port");
    let given = "{ client_id = 'c', client_secret = '${SECRET}', scopes = ['read'] }";
    scene.project.replace("hostsim.toml", "{}", given);
    scene.log_in().exits(0);
    scene.provider().tokens.clear();
    scene.run(WHOAMI).exits(0);
    assert!(holding("made-up-client", scene.home.path("")).is_empty());
    scene
        .project
        .replace("hostsim.toml", "'read'", "'read', 'admin'");
    scene.run(WHOAMI).exits(3).says("hostsim login crm");
}

const FOR_CI: &str =
    "oauth = { grant = 'client-credentials', client_id = 'c', client_secret = '${SECRET}' }";

#[test]
fn client_credentials_need_no_browser_and_step_up_by_themselves() {
    let scene = Scene::new(FOR_CI);
    scene.run("run --trials 8 --jobs 16").exits(0);
    assert_eq!(scene.provider().grants, ["client_credentials"; 2]);
    assert!(scene.saved().is_empty());
    scene.run("runs export").never_says("made-up");
    scene.log_in().exits(2).says("needs no sign-in");
    let wrong = scene
        .command("run")
        .env("SECRET", "wrong-secret")
        .output()
        .unwrap();
    Ran::from(wrong)
        .exits(3)
        .says("refuses its client")
        .says("invalid_client");
    scene.provider().withholds_admin = true;
    scene.run("run").exits(3).says("was not granted");
}

#[test]
fn a_secret_goes_only_to_the_issuer_that_was_named_and_to_a_web_address() {
    let scene = Scene::new(&FOR_CI.replace("{ grant", "{ issuer = 'http://127.0.0.1:9', grant"));
    scene.run(WHOAMI).exits(3).says("issuer mismatch");
    assert!(scene.provider().grants.is_empty());
    let scene = Scene::new("oauth = {}");
    scene.provider().token_endpoint = Some("file:///token");
    scene.log_in().exits(3).says("not an https address");
}

#[test]
fn settings_that_cannot_work_are_mistakes() {
    for (settings, why) in [
        (
            "oauth = { grant = 'client-credentials' }",
            "needs a `client_id` and a `client_secret`",
        ),
        ("oauth = { client_secret = 'x' }", "needs its `client_id`"),
        (
            "oauth = {}\nheaders.authorization = 'Bearer x'",
            "remove one",
        ),
        ("oauth = { client_id = '${UNSET}' }", "UNSET is not set"),
        (
            "[servers.demo]\nbuiltin = 'orders'\noauth = {}",
            "only for a server with a `url`",
        ),
    ] {
        Scene::new(settings).run("run").exits(2).says(why);
    }
    Scene::new("").run("login cmr").exits(2).says("crm");
    Project::desk()
        .run("login orders")
        .exits(2)
        .says("has no `url`");
}

#[test]
fn a_refusal_is_shown_only_if_it_comes_from_the_issuer_that_was_asked() {
    let scene = Scene::new("oauth = {}");
    let issuer = scene.url.trim_end_matches("/mcp");
    scene.provider().user_says_no = true;
    scene.provider().answers_as = Some(format!("{issuer}/other"));
    scene
        .log_in()
        .exits(3)
        .says("`iss` does not name")
        .never_says("access_denied");

    scene.provider().promises_iss = true;
    scene.provider().answers_as = None;
    scene
        .log_in()
        .exits(3)
        .says("`iss` does not name")
        .never_says("access_denied");

    scene.provider().answers_as = Some(issuer.into());
    scene.log_in().exits(3).says("access_denied");
    scene.provider().user_says_no = false;
    scene.log_in().exits(0);
}

#[test]
fn no_sign_in_starts_unless_the_metadata_promises_pkce() {
    let scene = Scene::new("oauth = {}");
    scene.provider().silent_on_pkce = true;
    let ran = scene
        .log_in()
        .exits(3)
        .says("code_challenge_methods_supported");
    ran.never_says("/authorize");
    assert!(scene.provider().grants.is_empty());
}

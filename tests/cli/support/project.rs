use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;

use super::{Model, Server};

pub struct Project(tempfile::TempDir);

/// A finished command.
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A copy of the repository's own project.
    pub fn demo() -> Self {
        Self::copy_of(Path::new(env!("CARGO_MANIFEST_DIR")))
    }

    /// The demo's server with more hosts and cases, and a patch: one of each kind of verdict.
    pub fn desk() -> Self {
        Self::copy_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/files/desk"))
    }

    pub fn copy_of(root: &Path) -> Self {
        let project = Self::empty();
        let folders = ["hosts", "cases", "patches"].map(|folder| root.join(folder).read_dir());
        let files = folders
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.unwrap().path());
        for file in files
            .chain([root.join("hostsim.toml")])
            .filter(|file| file.is_file())
        {
            project.write(
                file.strip_prefix(root).unwrap().to_str().unwrap(),
                std::fs::read(&file).unwrap(),
            );
        }
        project
    }

    /// A project whose server `shop` may be written to, with these cases.
    pub fn of(server: &Server, cases: &str) -> Self {
        let project = Self::empty();
        project.write(
            "hostsim.toml",
            format!("[servers.shop]\n{}\nsandbox = true\n", server.command()),
        );
        project.write("cases/cases.toml", cases);
        project
    }

    /// Adds a model that may be a second opinion, as the default if it is the first.
    pub fn model(self, name: &str, model: &Model) -> Self {
        self.model_with(name, model, "api = 'openai-chat'\nsecond_opinion = true")
    }

    /// Adds a model with just these keys, as the default if it is the first.
    pub fn model_with(self, name: &str, model: &Model, keys: &str) -> Self {
        if !self.read("hostsim.toml").contains("[defaults]") {
            self.append("hostsim.toml", &format!("[defaults]\nmodel = '{name}'"));
        }
        self.append(
            "hostsim.toml",
            &format!(
                "[models.{name}]\nbase_url = '{}'\nretry_wait_s = 0.01\n{keys}",
                model.url
            ),
        );
        self
    }

    pub fn host(self, name: &str, profile: &str) -> Self {
        self.write(&format!("hosts/{name}.toml"), profile);
        self
    }

    pub fn patch(self, name: &str, patch: &str) -> Self {
        self.write(&format!("patches/{name}.toml"), patch);
        self
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        std::fs::write(self.path(file), content).unwrap();
        self
    }

    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.path(file)).unwrap()
    }

    pub fn append(&self, file: &str, text: &str) -> &Self {
        self.write(file, format!("{}\n{text}\n", self.read(file)))
    }

    pub fn replace(&self, file: &str, old: &str, new: &str) -> &Self {
        assert!(self.read(file).contains(old), "{file} lacks {old}");
        self.write(file, self.read(file).replace(old, new))
    }

    /// The binary, in the project, with an environment that holds no key. `args` split at spaces.
    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hostsim"));
        command
            .args(args.split_whitespace())
            .current_dir(self.0.path())
            .env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &str) -> Ran {
        self.command(args).output().unwrap().into()
    }

    /// As on a machine that has no host program.
    pub fn run_without_path(&self, args: &str) -> Ran {
        self.command(args)
            .env("PATH", self.path("bin"))
            .output()
            .unwrap()
            .into()
    }

    /// The JSON of a command that exits with 0 or 1.
    #[track_caller]
    pub fn json(&self, args: &str) -> Value {
        let ran = self.run(&format!("{args} --format json"));
        assert!(ran.code < 2, "exit {}\n{}", ran.code, ran.stderr);
        ran.json()
    }

    /// The first cell of a `blame`.
    #[track_caller]
    pub fn blame(&self, args: &str) -> Value {
        self.json(&format!("blame {args}"))["cells"][0].take()
    }

    /// The first cell's verdict on one line, such as "host tools:a + prompt:b" or "neither noise".
    #[track_caller]
    pub fn verdict(&self, args: &str) -> String {
        Self::verdict_of(&self.blame(args))
    }

    pub fn verdict_of(cell: &Value) -> String {
        let word = |value: &Value| value.as_str().unwrap().to_owned();
        let each = |list: &Value, show: &dyn Fn(&Value) -> String, between: &str| {
            list.as_array()
                .unwrap()
                .iter()
                .map(show)
                .collect::<Vec<_>>()
                .join(between)
        };
        let blame = &cell["blame"];
        if blame.is_null() {
            return word(&cell["status"]);
        }
        let setting =
            |setting: &Value| format!("{}:{}", word(&setting["dimension"]), word(&setting["item"]));
        let cause = |cause: &Value| {
            if cause["party"] == "host" {
                each(&cause["settings"], &setting, " & ")
            } else {
                format!(
                    "{} {}",
                    word(&blame["confidence"]),
                    each(&cause["tools"], &word, ",")
                )
            }
        };
        let detail = blame["reason"]
            .as_str()
            .map_or(each(&blame["causes"], &cause, " + "), str::to_owned);
        format!("{} {detail}", word(&blame["verdict"]))
            .trim()
            .to_owned()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked"), "{stderr}");
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout,
            stderr,
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Either stream holds `text`, however its lines were wrapped.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.holds(text),
            "expected {text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.holds(text),
            "did not expect {text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    fn holds(&self, text: &str) -> bool {
        let words = self
            .stdout
            .split_whitespace()
            .chain(self.stderr.split_whitespace());
        words.collect::<Vec<_>>().join(" ").contains(text)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("{}\n{}", self.stdout, self.stderr))
    }
}

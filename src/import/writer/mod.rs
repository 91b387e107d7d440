//! Cases that a model drafts for a server, each tried on that server before it is kept.
//!
//! The model first looks at the server's data through its read-only tools. It then writes cases for
//! a few tools at a time, and gets one more try at those that fail the checks.

mod checks;
mod file;
mod ids;
mod instructions;
mod look_alike;
mod model;
mod sending;
mod shown;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use file::save;
pub use model::WriterModel;

use self::checks::{Checked, WrittenCase};
use self::ids::ServerData;
use self::look_alike::Pair;
use self::sending::{Sender, WrittenCall};
use super::personal::Redactor;
use super::words::question_words;
use crate::error::Outage;
use crate::mcp::Catalog;
use crate::project::Project;
use crate::server::Servers;
use crate::text::brief;

const ROUNDS_OF_LOOKING: usize = 3;
const MOST_CALLS_A_ROUND: usize = 10;
/// So few that a small model's reply is not cut off.
const TASKS_A_REQUEST: usize = 8;
const MOST_CASES_A_REPLY: usize = 2 * TASKS_A_REQUEST;
/// The number of pairs can grow with the square of the number of tools.
const MOST_PAIRS: usize = 100;

/// What the model is asked to write a case for.
#[derive(Clone, Serialize)]
#[serde(rename_all = "snake_case")]
enum Task {
    NearMiss(Pair),
    Use(String),
}

/// A case that failed a check.
#[derive(PartialEq, Serialize)]
pub struct Rejected {
    pub ask: String,
    pub why: String,
}

/// What the writer has to show, even if it was stopped.
#[derive(Default)]
pub struct Written {
    pub kept: Vec<Checked>,
    /// Those that the second try did not mend.
    pub rejected: Vec<Rejected>,
    pub pairs: Vec<Pair>,
    pub warnings: Vec<String>,
}

impl Written {
    fn covers(&self, task: &Task) -> bool {
        match task {
            Task::NearMiss(pair) => self.has_near_miss(pair),
            Task::Use(tool) => self.uses(tool),
        }
    }

    pub fn uses(&self, tool: &str) -> bool {
        self.kept.iter().any(|case| case.calls(tool))
    }

    pub fn has_near_miss(&self, [one, other]: &Pair) -> bool {
        let tells_apart = |case: &Checked, right: &str, wrong: &str| {
            case.calls(right) && case.instead_of.as_deref() == Some(wrong)
        };
        self.kept
            .iter()
            .any(|case| tells_apart(case, one, other) || tells_apart(case, other, one))
    }

    fn has_question(&self, question: &str) -> bool {
        let words = question_words(question);
        self.kept
            .iter()
            .any(|case| question_words(&case.draft.ask.concat()) == words)
    }
}

pub struct Writer<'a> {
    model: &'a WriterModel,
    catalog: &'a Catalog,
    sender: Sender<'a>,
    about_servers: Value,
    redactor: Redactor,
    data: ServerData,
    /// The calls made so far to look at the data, as the model is shown them.
    looked_at: Vec<Value>,
    pub written: Written,
}

impl<'a> Writer<'a> {
    pub fn new(
        model: &'a WriterModel,
        servers: &'a Servers,
        project: &'a Project,
        catalog: &'a Catalog,
        redactor: Redactor,
    ) -> Self {
        Self {
            model,
            catalog,
            sender: Sender {
                servers,
                config: &project.config,
                catalog,
            },
            about_servers: shown::servers(project, catalog),
            redactor,
            data: ServerData::default(),
            looked_at: Vec::new(),
            written: Written::default(),
        }
    }

    pub async fn write(&mut self) -> Result<(), Outage> {
        let mut tasks = self.tasks();
        self.look_at_the_data().await?;
        while !tasks.is_empty() {
            let later = tasks.split_off(TASKS_A_REQUEST.min(tasks.len()));
            self.write_batch(tasks).await?;
            tasks = self.uncovered(later);
        }
        Ok(())
    }

    /// Near misses come first, since their cases also cover many of the tools.
    fn tasks(&mut self) -> Vec<Task> {
        let mut pairs = look_alike::pairs(self.catalog);
        if pairs.len() > MOST_PAIRS {
            self.written.warnings.push(format!(
                "{} pairs of tools look alike, which is over the limit of {MOST_PAIRS}; only the \
                 most alike get a near miss",
                pairs.len()
            ));
            pairs.truncate(MOST_PAIRS);
        }
        self.written.pairs.clone_from(&pairs);
        let uses = self.catalog.ids().map(|id| Task::Use(id.to_owned()));
        pairs.into_iter().map(Task::NearMiss).chain(uses).collect()
    }

    fn uncovered(&self, mut tasks: Vec<Task>) -> Vec<Task> {
        tasks.retain(|task| !self.written.covers(task));
        tasks
    }

    /// What every request starts with.
    fn record(&self) -> Value {
        let tools = self.catalog.tools.iter();
        let tools = tools.map(|tool| shown::definition(tool, self.sender.only_reads(tool)));
        json!({"servers": self.about_servers, "tools": tools.collect::<Value>(), "data": self.looked_at})
    }

    async fn look_at_the_data(&mut self) -> Result<(), Outage> {
        if !self
            .catalog
            .tools
            .iter()
            .any(|tool| self.sender.only_reads(tool))
        {
            self.written.warnings.push(
                "no tool is marked read-only, so the model could not look at the server's data. \
                 List the tools that change nothing under `read_only` in hostsim.toml, and run \
                 `hostsim init --writer` again"
                    .into(),
            );
            return Ok(());
        }
        for _ in 0..ROUNDS_OF_LOOKING {
            let calls = self
                .model
                .ask_for("calls", instructions::LOOK, &self.record())
                .await?;
            let calls = calls.unwrap_or_default();
            if calls.is_empty() {
                break;
            }
            let calls = calls
                .iter()
                .filter_map(|call| WrittenCall::deserialize(call).ok());
            for call in calls.take(MOST_CALLS_A_ROUND) {
                let tried = self.sender.read(&call).await?;
                for step in &tried.steps {
                    self.data.add(step);
                    self.looked_at
                        .push(shown::step(step, &call, &mut self.redactor));
                }
                if let Some(why) = tried.refusal {
                    self.looked_at
                        .push(json!({"tool": call.tool, "not_sent": why}));
                }
            }
        }
        Ok(())
    }

    async fn write_batch(&mut self, tasks: Vec<Task>) -> Result<(), Outage> {
        let mut record = self.record();
        record["tasks"] = json!(tasks);
        let first_failures = self.write_cases(&record).await?;
        let left = self.uncovered(tasks);
        let failures = if left.is_empty() {
            first_failures
        } else {
            record["tasks"] = json!(left);
            record["rejected"] = first_failures.into_iter().map(|(_, shown)| shown).collect();
            self.write_cases(&record).await?
        };
        for (rejected, _) in failures {
            if !self.written.rejected.contains(&rejected) {
                self.written.rejected.push(rejected);
            }
        }
        Ok(())
    }

    /// Keeps the cases that pass. Gives the others, each with what the model is told of it.
    async fn write_cases(&mut self, record: &Value) -> Result<Vec<(Rejected, Value)>, Outage> {
        let cases = match self
            .model
            .ask_for("cases", instructions::WRITE, record)
            .await?
        {
            Ok(cases) => cases,
            Err(why) => {
                let shown = json!({"why": why});
                return Ok(vec![(
                    Rejected {
                        ask: String::new(),
                        why,
                    },
                    shown,
                )]);
            }
        };
        let mut failures = Vec::new();
        for written in cases.iter().take(MOST_CASES_A_REPLY) {
            let (outcome, steps) = match WrittenCase::deserialize(written) {
                Ok(case) if self.written.has_question(&case.ask) => continue,
                Ok(case) => self.try_case(&case).await?,
                Err(error) => (
                    Err(format!("it is not written as a case: {error}")),
                    Vec::new(),
                ),
            };
            match outcome {
                Ok(checked) => self.written.kept.push(checked),
                Err(why) => {
                    let shown = json!({"case": written, "why": why, "tried": steps});
                    let ask = brief(written["ask"].as_str().unwrap_or_default(), 100);
                    failures.push((Rejected { ask, why }, shown));
                }
            }
        }
        Ok(failures)
    }

    /// Gives the case or what is wrong with it, and its calls as the model is shown them.
    async fn try_case(
        &mut self,
        case: &WrittenCase,
    ) -> Result<(Result<Checked, String>, Vec<Value>), Outage> {
        let tried = self.sender.try_calls(&case.calls).await?;
        let outcome = match tried.refusal {
            Some(why) => Err(why),
            None => checks::check(case, &tried.steps, self.catalog, &self.data),
        };
        let steps = tried.steps.iter().zip(&case.calls);
        let shown = steps.map(|(step, call)| shown::step(step, call, &mut self.redactor));
        Ok((outcome, shown.collect()))
    }
}

//! What a run would spend, worked out without a model.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::Run;
use crate::lab::{Limit, Measure, PlannedCell, Spend};
use crate::store::Command;
use crate::text::estimate_tokens;
use crate::trial::trace::Usage;

/// Guesses, for what only a real trial can tell.
const RESULT_TOKENS: u64 = 200;
/// The prompt and the tools of a real program, going by the four that have recipes.
const PROGRAM_TOKENS: u64 = 10_000;
const REPLY_TOKENS: u64 = 60;
/// About the mean of the accuracy benchmark.
const SEARCH_TRIALS: u64 = 60;
/// The pairs that it takes to show a clear change among many cells.
const COMPARE_PAIRS: u64 = 12;
/// A search keeps changing the tools, and each new list is written to the cache once.
const SEARCH_TRIALS_A_LIST: u64 = 15;
/// Most models cache nothing shorter.
const SMALLEST_CACHED: u64 = 1024;
/// Enough to screen another model on a failing cell, and to confirm that it passes.
const SECOND_OPINION_TRIALS: u64 = 20;
/// The judge's instructions and a rubric.
const JUDGE_TOKENS: u64 = 150;
/// What the writer reads beside the definitions, and what it writes.
const WRITER_INPUT_TOKENS: u64 = 2_000;
const WRITER_OUTPUT_TOKENS: u64 = 800;

#[derive(Serialize)]
pub struct Estimate {
    pub cells: usize,
    /// If every cell's first batch agrees with itself, and passes.
    pub estimate: Usage,
    /// What each cell that fails or changes adds, on average.
    pub each_finding: Option<Usage>,
    pub rehearsed: bool,
    /// Every real model that could be asked.
    pub models: Vec<AskedModel>,
    pub limits: Vec<Limit>,
}

#[derive(Serialize)]
pub struct AskedModel {
    pub model: String,
    pub role: Role,
    pub priced: bool,
}

/// Why a model may be asked.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Cell,
    Judge,
    SecondOpinion,
    Writer,
}

#[derive(Clone, Copy)]
struct Trials {
    count: u64,
    /// How many of them find their listing in no cache.
    cold: u64,
    /// The tokens of the prompt and the tools.
    listing: u64,
}

impl Run<'_> {
    pub fn estimate(&self) -> Estimate {
        let models = self.real_models();
        let mut limits = self.limits();
        limits.retain(|limit| match limit.measure {
            Measure::Cost => models.iter().any(|asked| asked.priced),
            Measure::UnpricedTokens => models.iter().any(|asked| !asked.priced),
            Measure::Trials | Measure::Tokens => true,
        });
        Estimate {
            cells: self.plan.planned_cells.len(),
            estimate: self.first_batch().usage,
            each_finding: self.each_finding().map(|spend| spend.usage),
            rehearsed: models.is_empty(),
            models,
            limits,
        }
    }

    /// Every real model that this run could send anything to, under the first of its roles.
    pub(super) fn real_models(&self) -> Vec<AskedModel> {
        let cells = &self.plan.planned_cells;
        let mut roles: Vec<_> = cells
            .iter()
            .map(|cell| (&*cell.setup.model, Role::Cell))
            .collect();
        for cell in cells {
            let others = self.second_opinions(cell);
            let mut players = others.iter().copied().chain([&*cell.setup.model]);
            let judge = players.find_map(|model| self.judge(cell, model));
            roles.extend(judge.map(|model| (model, Role::Judge)));
            roles.extend(others.into_iter().map(|model| (model, Role::SecondOpinion)));
            roles.extend(self.writer(cell).map(|model| (model, Role::Writer)));
        }
        let mut seen = HashSet::new();
        roles.retain(|(model, _)| seen.insert(*model) && self.is_real(model));
        let asked = |(model, role): (&str, Role)| {
            let priced = self
                .project
                .model(model)
                .is_ok_and(|spec| spec.price.is_some());
            AskedModel {
                model: model.into(),
                role,
                priced,
            }
        };
        roles.into_iter().map(asked).collect()
    }

    fn is_real(&self, model: &str) -> bool {
        self.project
            .model(model)
            .is_ok_and(|spec| !spec.traits().is_rehearsal)
    }

    fn searches(&self) -> bool {
        matches!(self.header.command, Command::Blame | Command::Suggest)
    }

    /// The other real models that a search may try on this cell.
    fn second_opinions(&self, cell: &PlannedCell) -> Vec<&str> {
        let alternatives = &self.plan.alternatives;
        let mut models: Vec<_> = alternatives
            .against
            .iter()
            .map(|(_, it)| &*it.model)
            .collect();
        if self.is_real(&cell.setup.model) {
            models.extend(alternatives.models.iter().map(String::as_str));
        }
        models.retain(|model| self.searches() && *model != cell.setup.model && self.is_real(model));
        crate::text::unique(models)
    }

    /// The judge, if a trial of this cell with `model` needs one.
    fn judge(&self, cell: &PlannedCell, model: &str) -> Option<&str> {
        let is_judged = cell.case.has_rubric() && self.is_real(model);
        if is_judged {
            self.project.config.defaults.judge.as_deref()
        } else {
            None
        }
    }

    fn writer<'a>(&'a self, cell: &'a PlannedCell) -> Option<&'a str> {
        let alternatives = &self.plan.alternatives;
        let writer = alternatives.writer.as_deref().unwrap_or(&cell.setup.model);
        (self.searches() && alternatives.edits && self.is_real(writer)).then_some(writer)
    }

    /// By host, the tokens that come before the question in each request.
    fn listing_tokens(&self) -> HashMap<&str, u64> {
        let mut tokens = HashMap::new();
        for PlannedCell { host, setup, .. } in &self.plan.planned_cells {
            tokens.entry(host.name.as_str()).or_insert_with(|| {
                let listing = setup.behaviour().view(&self.header.catalog);
                let program = if setup.program.is_some() {
                    PROGRAM_TOKENS
                } else {
                    0
                };
                estimate_tokens(&listing.text(&[])) + program
            });
        }
        tokens
    }

    pub(super) fn first_batch(&self) -> Spend {
        let listings = self.listing_tokens();
        let mut cached = HashSet::new();
        let mut spend = Spend::default();
        for cell in &self.plan.planned_cells {
            let trials = match self.header.command {
                Command::Gates => 4 * u64::from(cell.first_batch),
                Command::Compare => 2 * u64::from(cell.first_batch),
                Command::Propose => 1,
                _ if cell.one_pass_is_enough => 1,
                _ => cell.cell_test().trials_if_clean().into(),
            };
            let model = &cell.setup.model;
            let cold = cached.insert((&cell.host.name, model)).into();
            let listing = listings[cell.host.name.as_str()];
            self.add_trials(
                &mut spend,
                cell,
                model,
                Trials {
                    count: trials,
                    cold,
                    listing,
                },
            );
        }
        spend
    }

    fn each_finding(&self) -> Option<Spend> {
        let own_trials = match self.header.command {
            Command::Compare => 2 * COMPARE_PAIRS,
            _ if self.searches() => SEARCH_TRIALS,
            _ => return None,
        };
        let cells = &self.plan.planned_cells;
        let listings = self.listing_tokens();
        let mut spend = Spend::default();
        for (index, cell) in cells.iter().enumerate() {
            // A finding's work is dealt out over the cells, which gives a mean over their sizes.
            let dealt =
                |total: u64, cells_done: usize| total * cells_done as u64 / cells.len() as u64;
            let share = |total: u64| dealt(total, index + 1) - dealt(total, index);
            let listing = listings[cell.host.name.as_str()];
            let trials = |total: u64| {
                let count = share(total);
                Trials {
                    count,
                    cold: share(total / SEARCH_TRIALS_A_LIST).min(count),
                    listing,
                }
            };
            self.add_trials(&mut spend, cell, &cell.setup.model, trials(own_trials));
            for model in self.second_opinions(cell) {
                self.add_trials(&mut spend, cell, model, trials(SECOND_OPINION_TRIALS));
            }
            if let Some(writer) = self.writer(cell) {
                let tokens = [listing + WRITER_INPUT_TOKENS, WRITER_OUTPUT_TOKENS];
                spend.add(self.requests(writer, share(1), tokens), false);
            }
        }
        Some(spend)
    }

    fn add_trials(&self, spend: &mut Spend, cell: &PlannedCell, model: &str, trials: Trials) {
        spend.trials_started += trials.count;
        spend.add(self.usage(cell, model, trials), !self.is_real(model));
        if let Some(judge) = self.judge(cell, model) {
            let steps = cell.case.expected().len().max(1) as u64 * (RESULT_TOKENS + REPLY_TOKENS);
            let input = JUDGE_TOKENS + estimate_tokens(&cell.case.question()) + steps;
            spend.add(
                self.requests(judge, trials.count, [input, REPLY_TOKENS]),
                false,
            );
        }
    }

    /// Requests outside any trial, each of so many tokens.
    fn requests(&self, model: &str, count: u64, [input, output]: [u64; 2]) -> Usage {
        let usage = Usage {
            model_requests: count,
            input_tokens: count * input,
            output_tokens: count * output,
            ..Usage::default()
        };
        usage.priced(&self.project.model(model).unwrap_or_default(), 0)
    }

    fn usage(&self, planned: &PlannedCell, model: &str, trials: Trials) -> Usage {
        let Trials {
            count: trials,
            cold,
            listing,
        } = trials;
        let calls = planned.case.calls.as_ref().map_or(1, Vec::len) as u64;
        let requests = calls + planned.case.ask.len() as u64;
        let history = (RESULT_TOKENS + REPLY_TOKENS) * requests * (requests - 1) / 2;
        let input_tokens =
            trials * (requests * (listing + estimate_tokens(&planned.case.question())) + history);
        let output_tokens = trials * requests * REPLY_TOKENS;
        let mut usage = Usage {
            trials,
            model_requests: trials * requests,
            tool_calls: trials * calls,
            input_tokens,
            output_tokens,
            ..Usage::default()
        };
        let Ok(spec) = self.project.model(model) else {
            return usage;
        };
        if !spec.cache_saves_money() || listing < SMALLEST_CACHED {
            return usage.priced(&spec, 0);
        }
        // Each step is new once, and all but the last are written for the next to read.
        let steps = |count: u64| trials * count * (RESULT_TOKENS + REPLY_TOKENS);
        let new = cold * listing + steps(requests - 1);
        usage.cached_input_tokens = input_tokens.saturating_sub(new);
        usage.priced(&spec, cold * listing + steps(requests.saturating_sub(2)))
    }
}

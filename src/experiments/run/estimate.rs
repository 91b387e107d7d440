//! What a run would spend, worked out without a model.

use serde::Serialize;

use super::Run;
use crate::lab::PlannedCell;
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

#[derive(Serialize)]
pub struct Estimate {
    pub cells: usize,
    /// If every cell's first batch agrees with itself, and passes.
    pub estimate: Usage,
    /// What each cell that fails or changes adds, on average.
    pub each_finding: Option<Usage>,
    pub rehearsed: bool,
}

impl Run<'_> {
    pub fn estimate(&self) -> Estimate {
        let planned_cells = &self.plan.planned_cells;
        let (arms, further) = match self.header.command {
            Command::Gates => (4, 0),
            Command::Compare => (2, 2 * COMPARE_PAIRS),
            Command::Blame | Command::Suggest => (1, SEARCH_TRIALS),
            Command::Run | Command::Verify | Command::Propose => (1, 0),
        };
        let mut listings = std::collections::HashMap::new();
        let mut warm = std::collections::HashSet::new();
        let (mut estimate, mut each_finding) = (Usage::default(), Usage::default());
        for (index, planned) in planned_cells.iter().enumerate() {
            let first_of_its_list = warm.insert((&planned.host.name, &planned.setup.model));
            let listing = *listings.entry(&planned.host.name).or_insert_with(|| {
                estimate_tokens(&planned.setup.behaviour().view(&self.header.catalog).text(&[]))
                    + planned.setup.program.as_ref().map_or(0, |_| PROGRAM_TOKENS)
            });
            let trials = match arms {
                1 if planned.one_pass_is_enough => 1,
                1 => planned.cell_test().trials_if_clean().into(),
                _ => arms * u64::from(planned.first_batch),
            };
            estimate += self.usage(planned, listing, trials, first_of_its_list.into());
            // The further trials are dealt out over the cells, for a mean over their sizes.
            let share = |cells: usize| further * cells as u64 / planned_cells.len() as u64;
            let (from, to) = (share(index), share(index + 1));
            let lists = to / SEARCH_TRIALS_A_LIST - from / SEARCH_TRIALS_A_LIST;
            each_finding += self.usage(planned, listing, to - from, lists);
        }
        let rehearsed = planned_cells.iter().all(|planned| {
            self.project.model(&planned.setup.model).is_ok_and(|spec| spec.traits().is_rehearsal)
        });
        Estimate {
            cells: planned_cells.len(),
            estimate,
            each_finding: (further > 0).then_some(each_finding),
            rehearsed,
        }
    }

    /// `cold` of the trials find their listing in no cache.
    fn usage(&self, planned: &PlannedCell, listing: u64, trials: u64, cold: u64) -> Usage {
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
        let Ok(spec) = self.project.model(&planned.setup.model) else { return usage };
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

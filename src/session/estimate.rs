//! What a run would spend, worked out without a model.

use serde::Serialize;

use super::Session;
use crate::lab::Subject;
use crate::store::Command;
use crate::text::estimate_tokens;
use crate::trace::Usage;

/// Guesses, for what only a real trial can tell.
const RESULT_TOKENS: u64 = 200;
const REPLY_TOKENS: u64 = 60;
/// About the mean of the accuracy benchmark.
const SEARCH_TRIALS: u64 = 60;
/// The pairs that it takes to show a clear change among many cells.
const COMPARE_PAIRS: u64 = 12;

#[derive(Serialize)]
pub struct Estimate {
    pub cells: usize,
    /// If every cell's first batch agrees with itself, and passes.
    pub estimate: Usage,
    /// What each cell that fails or changes adds, on average.
    pub each_finding: Option<Usage>,
    pub rehearsed: bool,
}

impl Session<'_> {
    pub fn estimate(&self) -> Estimate {
        let subjects = &self.plan.subjects;
        let (arms, further) = match self.header.command {
            Command::Gates => (4, 0),
            Command::Compare => (2, 2 * COMPARE_PAIRS),
            Command::Blame | Command::Suggest => (1, SEARCH_TRIALS),
            Command::Run | Command::Verify | Command::Propose => (1, 0),
        };
        let mut listings = std::collections::HashMap::new();
        let (mut estimate, mut each_finding) = (Usage::default(), Usage::default());
        for (index, subject) in subjects.iter().enumerate() {
            let listing = *listings.entry(&subject.host.name).or_insert_with(|| {
                estimate_tokens(&subject.setup.behaviour().view(&self.header.catalog).text(&[]))
            });
            estimate += self.usage(subject, listing, arms * u64::from(subject.first_batch));
            // The further trials are dealt out over the cells, for a mean over their sizes.
            let share = |cells: usize| further * cells as u64 / subjects.len() as u64;
            each_finding += self.usage(subject, listing, share(index + 1) - share(index));
        }
        let rehearsed = subjects.iter().all(|subject| {
            self.project.model(&subject.setup.model).is_ok_and(|spec| spec.rehearsed())
        });
        Estimate {
            cells: subjects.len(),
            estimate,
            each_finding: (further > 0).then_some(each_finding),
            rehearsed,
        }
    }

    fn usage(&self, subject: &Subject, listing: u64, trials: u64) -> Usage {
        let calls = subject.case.calls.as_ref().map_or(1, Vec::len) as u64;
        let requests = calls + subject.case.ask.len() as u64;
        let history = (RESULT_TOKENS + REPLY_TOKENS) * requests * (requests - 1) / 2;
        let input_tokens =
            trials * (requests * (listing + estimate_tokens(&subject.case.question())) + history);
        let output_tokens = trials * requests * REPLY_TOKENS;
        let cost = self
            .project
            .model(&subject.setup.model)
            .ok()
            .and_then(|spec| spec.cost(input_tokens, output_tokens));
        Usage {
            trials,
            model_requests: trials * requests,
            tool_calls: trials * calls,
            input_tokens,
            output_tokens,
            cost,
        }
    }
}

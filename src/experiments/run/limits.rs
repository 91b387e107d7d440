//! What is checked about models and money before the first trial.

use indicatif::{ProgressBar, ProgressDrawTarget};

use super::{Role, Run};
use crate::error::{Error, Result};
use crate::lab::{Limit, Mode};
use crate::model::Endpoint;

impl Run<'_> {
    pub(super) fn check_models(&self) -> Result<()> {
        let models = self.real_models();
        // A second opinion may never be asked, so it needs no key until it is.
        for asked in models
            .iter()
            .filter(|asked| matches!(asked.role, Role::Cell | Role::Judge))
        {
            Endpoint::new(
                &asked.model,
                &self.project.model(&asked.model)?,
                &self.secrets,
            )?;
        }
        if self.request.budget.cost.is_some()
            && let Some(unpriced) = models.iter().find(|asked| !asked.priced)
        {
            return Err(Error::Usage(format!(
                "--max-cost needs a price for the model {}; add price = {{ input = …, output = … }} \
                 to its entry in hostsim.toml, in money for a million tokens",
                unpriced.model
            )));
        }
        Ok(())
    }

    pub(super) fn limits(&self) -> Vec<Limit> {
        self.request.budget.limits(
            &self.project.config.defaults,
            !self.real_models().is_empty(),
        )
    }

    /// The limits, raised if the user agrees to a first batch that would pass one. Without that,
    /// the run is refused: it would spend the whole limit and still have no answer.
    ///
    /// A flag says how much to spend this time, and a resumed run may already hold its first batch,
    /// so neither is refused.
    pub(super) async fn limits_for_first_batch(
        &self,
        progress: &ProgressBar,
    ) -> Result<Vec<Limit>> {
        let mut limits = self.limits();
        if self.request.mode != Mode::Fresh || limits.iter().all(|limit| limit.is_flag) {
            return Ok(limits);
        }
        let first_batch = self.first_batch();
        for limit in limits.iter_mut().filter(|limit| !limit.is_flag) {
            let expected = first_batch.in_terms_of(limit.measure);
            if expected <= limit.amount {
                continue;
            }
            let problem = format!(
                "the first batch of trials would come to about {}, and the limit is {limit}",
                limit.measure.describe(expected.ceil())
            );
            limit.amount = (limit.amount + expected).ceil();
            if !self.user_allows(&problem, *limit, progress).await? {
                return Err(Error::Unfinished(format!(
                    "{problem}, so no trial was run. Choose fewer cells with --case or --host, \
                     or add {} {}",
                    limit.measure.flag(),
                    limit.amount
                )));
            }
        }
        Ok(limits)
    }

    async fn user_allows(&self, problem: &str, raised: Limit, bar: &ProgressBar) -> Result<bool> {
        let Some(confirm) = self.request.confirm else {
            return Ok(false);
        };
        let up_to = raised.measure.describe(raised.amount);
        let question = format!("Note that {problem}. Run it, up to {up_to}?");
        // The bar would draw over the question.
        bar.set_draw_target(ProgressDrawTarget::hidden());
        let answer = confirm.ask(question, &self.request.interrupt).await;
        if matches!(answer, Ok(true)) {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        answer.map_err(|_| Error::Unfinished("interrupted".into()))
    }
}

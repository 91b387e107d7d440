//! Keeping a run within its limits.

use indicatif::ProgressDrawTarget;

use super::LiveLab;
use crate::lab::budget::{Limit, Measure};
use crate::lab::{Halt, Lab};
use crate::trial::trace::{Trace, Usage};

impl LiveLab<'_> {
    /// Adds what one real model used.
    pub fn charge(&self, usage: Usage) {
        self.spend.borrow_mut().add(usage, false);
    }

    /// The model and the judge are charged apart, since only one of them may have a price.
    pub(super) fn charge_trial(&self, trace: &Trace) {
        let mut own = trace.usage;
        own.model_requests = own.model_requests.saturating_sub(trace.replayed);
        self.spend.borrow_mut().add(own, trace.rehearsed);
        if let Some(judged) = &trace.judged {
            self.charge(judged.usage);
        }
    }

    /// Counts a new trial, if the limits allow one.
    pub(super) async fn start_trial(&self) -> Result<(), Halt> {
        self.check_limits(|_| true).await?;
        self.spend.borrow_mut().trials_started += 1;
        Ok(())
    }

    /// Whether the limits allow a request that is no trial, such as a judge's.
    pub(super) async fn allow_request(&self) -> Result<(), Halt> {
        self.check_limits(|limit| limit.measure != Measure::Trials)
            .await
    }

    async fn check_limits(&self, applies: impl Fn(&Limit) -> bool) -> Result<(), Halt> {
        // Held while the user is asked, so that there is one question and nothing starts meanwhile.
        let mut limits = self.limits.lock().await;
        if let Some(halt) = self.halted() {
            return Err(halt);
        }
        for (limit, original) in limits.iter_mut().zip(&self.options.limits) {
            let spent = self.spend.borrow().in_terms_of(limit.measure);
            if !applies(limit) || spent < limit.amount {
                continue;
            }
            let raised = spent + original.amount;
            if !self.user_allows(*limit, spent, raised).await? {
                self.stop(Halt::Budget(*limit));
                return Err(Halt::Budget(*limit));
            }
            limit.amount = raised;
        }
        Ok(())
    }

    async fn user_allows(&self, limit: Limit, spent: f64, raised: f64) -> Result<bool, Halt> {
        let Some(confirm) = self.options.confirm else {
            return Ok(false);
        };
        if limit.is_flag {
            return Ok(false);
        }
        let question = format!(
            "This run has reached {}, and its limit is {limit}. Go on, up to {}?",
            limit.measure.describe(spent),
            limit.measure.describe(raised)
        );
        // The bar would draw over the question.
        let progress = &self.options.progress;
        progress.set_draw_target(ProgressDrawTarget::hidden());
        let answer = confirm.ask(question, &self.options.interrupt).await;
        progress.set_draw_target(ProgressDrawTarget::stderr());
        answer
    }
}

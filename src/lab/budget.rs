//! Limits on spending, and the other reasons for which a run stops early.

use serde::Serialize;

use crate::project::Defaults;
use crate::text::{count, grouped};
use crate::trial::trace::Usage;

const DEFAULT_COST: f64 = 20.0;
const DEFAULT_UNPRICED_TOKENS: f64 = 10_000_000.0;

/// The limits that a command was given as flags.
#[derive(Debug, Clone, Copy, Default)]
pub struct Budget {
    pub trials: Option<u64>,
    pub tokens: Option<u64>,
    pub cost: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Measure {
    Trials,
    Tokens,
    Cost,
    /// The tokens of real models that have no price, which a limit on cost cannot see.
    UnpricedTokens,
}

/// No trial starts once a limit is reached. Those in flight finish.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Limit {
    pub measure: Measure,
    pub amount: f64,
    /// The user set it for this very run, so it is never questioned.
    #[serde(skip)]
    pub is_flag: bool,
}

/// What a run has spent, or is expected to.
#[derive(Debug, Clone, Copy, Default)]
pub struct Spend {
    pub usage: Usage,
    pub trials_started: u64,
    pub unpriced_tokens: u64,
}

impl Budget {
    /// A flag replaces the same key of `[defaults]`. The built-in limits hold if neither sets any.
    pub fn limits(self, defaults: &Defaults, asks_real_model: bool) -> Vec<Limit> {
        let as_amount = |number: Option<u64>| number.map(|number| number as f64);
        let given = [
            (
                Measure::Trials,
                as_amount(self.trials),
                as_amount(defaults.max_trials),
            ),
            (
                Measure::Tokens,
                as_amount(self.tokens),
                as_amount(defaults.max_tokens),
            ),
            (
                Measure::Cost,
                self.cost,
                defaults.max_cost.map(|cost| cost.0),
            ),
        ];
        let mut limits = Vec::new();
        for (measure, flag, key) in given {
            if let Some(amount) = flag.or(key) {
                limits.push(Limit {
                    measure,
                    amount,
                    is_flag: flag.is_some(),
                });
            }
        }
        if !asks_real_model {
            limits.retain(|limit| limit.is_flag);
            return limits;
        }
        let built_in = |measure, amount| Limit {
            measure,
            amount,
            is_flag: false,
        };
        if limits.is_empty() {
            limits.push(built_in(Measure::Cost, DEFAULT_COST));
        }
        if limits.iter().all(|limit| limit.measure == Measure::Cost) {
            limits.push(built_in(Measure::UnpricedTokens, DEFAULT_UNPRICED_TOKENS));
        }
        limits
    }
}

impl Spend {
    /// Adds what one model used.
    pub fn add(&mut self, usage: Usage, is_rehearsal: bool) {
        self.usage += usage;
        if usage.cost.is_none() && !is_rehearsal {
            self.unpriced_tokens += usage.tokens();
        }
    }

    pub fn in_terms_of(&self, measure: Measure) -> f64 {
        match measure {
            Measure::Trials => self.trials_started as f64,
            Measure::Tokens => self.usage.tokens() as f64,
            Measure::Cost => self.usage.cost.unwrap_or(0.0),
            Measure::UnpricedTokens => self.unpriced_tokens as f64,
        }
    }
}

impl Measure {
    /// The flag that changes a limit of this kind.
    pub fn flag(self) -> &'static str {
        match self {
            Self::Trials => "--max-trials",
            Self::Tokens | Self::UnpricedTokens => "--max-tokens",
            Self::Cost => "--max-cost",
        }
    }

    /// Such as "a cost of 20" or "500 tokens".
    pub fn describe(self, amount: f64) -> String {
        match self {
            Self::Trials => count(amount as u64, "trial"),
            Self::Tokens => count(amount as u64, "token"),
            Self::Cost => format!("a cost of {}", (amount * 10_000.0).round() / 10_000.0),
            Self::UnpricedTokens => {
                format!(
                    "{} tokens of models that have no price",
                    grouped(amount as u64)
                )
            }
        }
    }
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "{} ({})",
            self.measure.describe(self.amount),
            self.measure.flag()
        )
    }
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Halt {
    #[error("the budget is spent: the limit is {0}; --resume goes on from here")]
    Budget(Limit),
    #[error("the run was interrupted; --resume goes on from here")]
    Interrupted,
    /// A failed reset, a full disk, a gap in a replay.
    #[error("{0}")]
    Broken(String),
}

/// Puts a yes-or-no question to the person at the terminal, and waits for the answer.
#[derive(Clone, Copy)]
pub struct Confirm(pub fn(&str) -> bool);

impl Confirm {
    pub async fn ask(self, question: String, interrupt: &Interrupt) -> Result<bool, Halt> {
        let answer = tokio::task::spawn_blocking(move || (self.0)(&question));
        Ok(interrupt.cuts_short(answer).await?.unwrap_or(false))
    }
}

/// Ctrl-C, for any number of listeners.
#[derive(Clone, Default)]
pub struct Interrupt(tokio::sync::watch::Sender<bool>);

impl Interrupt {
    pub fn raise(&self) {
        self.0.send_replace(true);
    }

    pub async fn raised(&self) {
        let _ = self.0.subscribe().wait_for(|raised| *raised).await;
    }

    /// Runs `work` until an interrupt. After one, nothing that was waiting starts.
    pub async fn cuts_short<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        tokio::select! {
            biased;
            () = self.raised() => Err(Halt::Interrupted),
            done = work => Ok(done),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(flags: Budget, keys: &str, asks_real_model: bool) -> Vec<String> {
        let limits = flags.limits(&toml::from_str(keys).unwrap(), asks_real_model);
        limits
            .iter()
            .map(|limit| limit.measure.describe(limit.amount))
            .collect()
    }

    #[test]
    fn every_real_model_is_under_some_limit() {
        let no_flags = Budget::default();
        let unpriced = "10,000,000 tokens of models that have no price";
        assert_eq!(limits(no_flags, "", true), ["a cost of 20", unpriced]);
        assert_eq!(
            limits(no_flags, "max_cost = 2.5", true),
            ["a cost of 2.5", unpriced]
        );
        assert_eq!(limits(no_flags, "max_tokens = 9", true), ["9 tokens"]);
    }

    #[test]
    fn a_flag_replaces_its_own_key_and_alone_limits_a_rehearsal() {
        let flags = Budget {
            trials: Some(7),
            ..Budget::default()
        };
        let keys = "max_trials = 1\nmax_cost = 3";
        assert_eq!(limits(flags, keys, true), ["7 trials", "a cost of 3"]);
        assert_eq!(limits(flags, keys, false), ["7 trials"]);
    }
}

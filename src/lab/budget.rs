//! Why a run stops early.

use crate::trial::trace::Usage;

/// Limits on what one run may spend. Trials in flight are allowed to finish.
#[derive(Debug, Clone, Copy, Default)]
pub struct Budget {
    pub trials: Option<u64>,
    pub tokens: Option<u64>,
    pub cost: Option<f64>,
}

impl Budget {
    /// Whether a further trial is out of reach, after `started` trials that have spent `spent`.
    pub fn exhausted(&self, started: u64, spent: Usage) -> Option<Halt> {
        let limits = [
            ("--max-trials", self.trials.is_some_and(|max| started >= max)),
            ("--max-tokens", self.tokens.is_some_and(|max| spent.tokens() >= max)),
            ("--max-cost", self.cost.is_some_and(|max| spent.cost.unwrap_or(0.0) >= max)),
        ];
        limits.into_iter().find(|(_, reached)| *reached).map(|(flag, _)| Halt::Budget(flag))
    }
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Halt {
    #[error("the budget ({0}) is spent; --resume goes on from here")]
    Budget(&'static str),
    #[error("the run was interrupted; --resume goes on from here")]
    Interrupted,
    /// A failed reset, a full disk, a gap in a replay.
    #[error("{0}")]
    Broken(String),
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

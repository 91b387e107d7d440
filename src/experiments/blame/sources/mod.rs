//! Where hypotheses come from. A source reads the cell and the ledger, and runs no trial.

pub mod annotation;
pub mod case;
pub mod definition_repairs;
pub mod definitions;
pub mod fixes;
pub mod guesses;
pub mod hints;
pub mod host;
pub mod host_settings;
pub mod obstacles;
pub mod other_tools;
pub mod program;
pub mod refusal;
pub mod result_repairs;
pub mod results;
pub mod server;
pub mod since;
pub mod steadiness;
pub mod swaps;
pub mod values;
pub mod writer;
pub mod wrong_answers;

use futures::future::LocalBoxFuture;

use super::failing_cell::FailingCell;
use super::hypothesis::Lead;
use super::ledger::Ledger;

pub enum Source<L> {
    /// It needs nothing but the trials so far.
    Thinks(fn(&FailingCell<'_, L>, &Ledger) -> Vec<Lead>),
    /// It first calls tools that only read, or asks the writer.
    Asks(for<'a> fn(&'a FailingCell<'a, L>, &'a Ledger) -> LocalBoxFuture<'a, Vec<Lead>>),
}

impl<L> Source<L> {
    pub async fn propose(&self, cell: &FailingCell<'_, L>, ledger: &Ledger) -> Vec<Lead> {
        match self {
            Self::Thinks(propose) => propose(cell, ledger),
            Self::Asks(propose) => propose(cell, ledger).await,
        }
    }
}

//! How large a fault a run could have missed.

use crate::experiments::cell::{Cell, Status};
use crate::stats::CellTest;
use crate::text::unique;

/// Goes by the least sensitive test that a real model passed. A rehearsal misses nothing by chance.
pub fn sensitivity(cells: &[Cell]) -> Option<String> {
    let passed = cells
        .iter()
        .filter(|cell| cell.status == Status::Pass && !cell.rehearsed);
    let tests = unique(passed.map(|cell| (cell.pass_rate, cell.k, cell.detect)));
    let caught = tests.into_iter().map(|(pass_rate, first_batch, detect)| {
        let usual = CellTest::new(pass_rate, first_batch);
        detect
            .and_then(|rate| usual.detecting(rate).ok())
            .unwrap_or(usual)
            .catches_percent()
    });
    let strikes = 100 - caught.min()?;
    let how_often = match strikes {
        45..=55 => "about half the time".into(),
        _ => format!("{strikes}% of the time"),
    };
    Some(format!(
        "This many trials catch only faults that strike {how_often} or more. --detect finds rarer ones."
    ))
}

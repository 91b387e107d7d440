//! How often `compare` is right, in seeded worlds.

use futures::FutureExt;

use super::{Movement, alpha, paired};
use crate::host::Setup;
use crate::lab::scripted::{self, ScriptedLab};

/// Fifty cells at 95%, of which the first passes at `first` after the change.
fn run(seed: u64, first: f64) -> (Vec<Movement>, u64) {
    let lab = ScriptedLab::new(seed, move |case, setup| {
        if case == "0" && !setup.patches.is_empty() {
            first
        } else {
            0.95
        }
    });
    let before = Setup::reference("model");
    let after = Setup {
        patches: vec!["change".into()],
        ..before.clone()
    };
    let cell = |index: u32| {
        let subject = scripted::planned(&index.to_string(), before.clone());
        paired(&lab, &subject, [&before, &after], alpha(50))
            .now_or_never()
            .unwrap()
            .change
    };
    ((0..50).map(cell).collect(), lab.trials())
}

#[test]
fn benchmark_of_false_alarms_and_catches() {
    let unchanged: Vec<_> = (0..1000).map(|seed| run(seed, 0.95)).collect();
    let alarming = |cells: &[Movement]| {
        cells
            .iter()
            .any(|cell| matches!(cell, Movement::Better | Movement::Worse))
    };
    let alarms = unchanged
        .iter()
        .filter(|(cells, _)| alarming(cells))
        .count();
    let trials = unchanged.iter().map(|(_, trials)| trials).sum::<u64>() / 1000;
    let caught = (1000..2000)
        .filter(|&seed| run(seed, 0.5).0[0] == Movement::Worse)
        .count();
    println!(
        "compare, of 1,000 runs each: {alarms} false alarms, {caught} drops caught, {trials} trials a run"
    );
    assert!(alarms <= 50 && caught >= 900);
}

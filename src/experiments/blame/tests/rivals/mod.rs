//! How often a cure is taken for the cause, in seeded worlds built so that the two differ.

mod worlds;

use std::sync::Arc;

use fastrand::Rng;
use futures::FutureExt;

use super::hard_worlds::seed;
use crate::experiments::blame::{Alternatives, blame};
use crate::experiments::cell::Status;
use crate::experiments::verdict::{Confidence, Verdict};
use crate::host::{Setting, Setup};
use crate::lab::PlannedCell;
use crate::lab::scripted::planned;
use crate::lab::staged::{Move, StagedLab};
use worlds::{WORLDS, World};

/// Counts of failing cells, but for `trials`.
#[derive(Default)]
struct Score {
    right: u32,
    confirmed_wrong: u32,
    inconclusive: u32,
    trials: u64,
}

fn score(name: &str, make: fn(&mut Rng) -> World, cells: u32) -> Score {
    let mut rng = Rng::with_seed(seed() << 16 | name.len() as u64);
    let mut score = Score::default();
    let mut failing = 0;
    while failing < cells {
        let World {
            tools,
            case,
            paragraphs,
            server,
            model,
            has_a_second_model,
            is_steady,
            is_right,
        } = make(&mut rng);
        // Every model but the steady ones gives up now and then, for no reason.
        let slips = if is_steady { 0.0 } else { 0.1 * rng.f64() };
        let model = Box::new(move |sight: &crate::lab::staged::Sight, rng: &mut Rng| {
            let slips_now = sight.results.is_empty() && sight.turns.len() == 1 && rng.f64() < slips;
            if slips_now {
                Move::Say("I cannot help.".into())
            } else {
                model(sight, rng)
            }
        });
        let lab = StagedLab::new(rng.u64(..), tools, server, model);
        let settings = paragraphs
            .iter()
            .map(|text| Arc::new(Setting::paragraph(text)))
            .collect();
        let host = Setup {
            settings,
            ..Setup::reference("own")
        };
        let case = Arc::new(toml::from_str(&format!("id = 'case'\n{case}")).unwrap());
        let models = Vec::from_iter(has_a_second_model.then(|| "other".into()));
        let alternatives = Alternatives {
            edits: true,
            models,
            ..Alternatives::default()
        };
        let planned_cells = [PlannedCell {
            case,
            ..planned("case", host)
        }];
        let cell = blame(&lab, &planned_cells, &alternatives)
            .now_or_never()
            .unwrap()
            .cells
            .remove(0);
        let (Status::Fail, Some(blame)) = (cell.status, cell.blame) else {
            continue;
        };
        failing += 1;
        let right = is_right(&blame);
        score.right += u32::from(right);
        score.inconclusive += u32::from(blame.verdict == Verdict::Inconclusive);
        score.confirmed_wrong +=
            u32::from(!right && blame.confidence == Some(Confidence::Confirmed));
        score.trials += lab.trials.get();
        if !right && std::env::var_os("HOSTSIM_SHOW_MISSES").is_some() {
            println!("{name}: {}", crate::json::to_json(&blame));
        }
    }
    let percent = |count| 100.0 * f64::from(count) / f64::from(cells);
    println!(
        "{name}, {cells} failing worlds: right {:.1}%, confirmed and wrong {:.1}%, inconclusive {:.1}%, {} trials",
        percent(score.right),
        percent(score.confirmed_wrong),
        percent(score.inconclusive),
        score.trials / u64::from(cells)
    );
    score
}

#[test]
fn each_rival_wins_in_a_few_worlds_of_its_own() {
    let lines = WORLDS.iter().map(|(name, make, _)| {
        let Score {
            right,
            confirmed_wrong,
            trials,
            ..
        } = score(name, *make, 4);
        assert_eq!(confirmed_wrong, 0, "{name}");
        format!("{name}: {right} of 4 right, {trials} trials")
    });
    insta::assert_snapshot!(lines.collect::<Vec<_>>().join("\n"));
}

/// A search that found everything inconclusive would confirm nothing wrongly, so `right` has a floor too.
#[test]
#[ignore = "a benchmark, which the second suite runs"]
fn benchmark_of_rivals() {
    const CELLS: u32 = 200;
    let missed = WORLDS.iter().filter(|(name, make, least_right)| {
        let score = score(name, *make, CELLS);
        score.right * 100 < least_right * CELLS
            || score.confirmed_wrong * 200 > CELLS
            || score.trials > 120 * u64::from(CELLS)
    });
    assert_eq!(missed.map(|(name, ..)| *name).collect::<Vec<_>>(), [""; 0]);
}

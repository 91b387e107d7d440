//! How often the search is right, in seeded worlds with planted causes.
//! `cargo test --lib benchmark -- --ignored --nocapture` prints the figures.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use futures::FutureExt;

use crate::experiments::blame::{Alternatives, blame};
use crate::experiments::cell::Cell;
use crate::experiments::verdict::Verdict;
use crate::host::{Dimension, Setting, Setup};
use crate::lab::scripted::{ScriptedLab, planned};
use crate::project::Patch;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    One,
    Joint,
    Independent,
    Cancelled,
    Model,
    Definition,
    None,
    /// Several settings that each cost a little.
    Additive,
}

const KINDS: [Kind; 7] = [
    Kind::One,
    Kind::Joint,
    Kind::Independent,
    Kind::Cancelled,
    Kind::Model,
    Kind::Definition,
    Kind::None,
];

type Causes = BTreeSet<BTreeSet<String>>;

struct World {
    kind: Kind,
    host: Setup,
    /// Three of the settings, which the kind gives their parts.
    planted: Vec<String>,
    /// How many of them a joint or an independent cause uses.
    used: usize,
    healthy: f64,
    faulty: f64,
}

impl World {
    fn new(rng: &mut Rng, kind: Kind, size: usize, faulty: &Range<f64>) -> Self {
        let setting = |index: usize| {
            let item = format!("s{index}");
            Arc::new(match index * 5 / size {
                0 => Setting::hidden_tool(&item),
                1 => Setting::paragraph(&item),
                part => Setting::new(
                    [Dimension::Approval, Dimension::Listing, Dimension::Results][part - 2],
                    &item,
                    &item,
                    true.into(),
                ),
            })
        };
        let mut planted = rng.choose_multiple((0..size).map(|index| format!("s{index}")), 3);
        rng.shuffle(&mut planted);
        Self {
            kind,
            host: Setup {
                settings: (0..size).map(setting).collect(),
                ..Setup::reference("own")
            },
            planted,
            used: rng.usize(2..=3),
            healthy: 0.9 + 0.1 * rng.f64(),
            faulty: faulty.start + (faulty.end - faulty.start) * rng.f64(),
        }
    }

    fn rate(&self, setup: &Setup) -> f64 {
        let has = |index: usize| {
            setup
                .settings
                .iter()
                .any(|setting| setting.item == self.planted[index])
        };
        let broken = match self.kind {
            Kind::One => has(0),
            Kind::Joint => (0..self.used).all(has),
            Kind::Independent => (0..self.used).any(has),
            // The second would do harm, but for the third.
            Kind::Cancelled => has(0) || has(1) && !has(2),
            Kind::Model => setup.model == "own",
            Kind::Definition => setup.patches.is_empty(),
            Kind::None => false,
            Kind::Additive => {
                return self.healthy
                    - (self.healthy - self.faulty) * (0..3).filter(|&i| has(i)).count() as f64
                        / 3.0;
            }
        };
        if broken { self.faulty } else { self.healthy }
    }

    fn truth(&self) -> Causes {
        let alone = |items: &[String]| items.iter().map(|item| [item.clone()].into()).collect();
        match self.kind {
            Kind::One | Kind::Cancelled => alone(&self.planted[..1]),
            Kind::Joint => [self.planted[..self.used].iter().cloned().collect()].into(),
            Kind::Independent => alone(&self.planted[..self.used]),
            Kind::Additive => alone(&self.planted),
            Kind::Model => alone(&["own".into()]),
            Kind::Definition => alone(&["definition".into()]),
            Kind::None => Causes::new(),
        }
    }

    fn search(&self, seed: u64) -> (Cell, u64) {
        let lab = ScriptedLab::new(seed, |_, setup| self.rate(setup));
        let planned_cells = [planned("case", self.host.clone())];
        let alternatives = Alternatives {
            models: vec!["other".into()],
            patches: vec![Patch {
                name: "patch".into(),
                ..Patch::default()
            }],
            ..Alternatives::default()
        };
        let work = blame(&lab, &planned_cells, &alternatives);
        (work.now_or_never().unwrap().cells.remove(0), lab.trials())
    }

    /// The fixed design: 20 trials of the host, the reference, the other model, the patch, and of
    /// each setting alone and left out. Gives the causes that it would name, and its trials.
    fn grid(&self, rng: &mut Rng) -> (Causes, u64) {
        let mut trials = 0;
        let mut passes = |setup: Setup| {
            trials += 20;
            (0..20).filter(|_| rng.f64() < self.rate(&setup)).count() >= 13
        };
        let host = passes(self.host.clone());
        let plain = passes(Setup::reference("own"));
        let other = passes(Setup::reference("other"));
        let patched = passes(Setup {
            patches: vec!["patch".into()],
            ..Setup::reference("own")
        });
        let mut alone = Causes::new();
        let mut joint = BTreeSet::new();
        for setting in &self.host.settings {
            alone.extend(
                (!passes(self.host.keeping(|s| s == setting.as_ref())))
                    .then(|| [setting.item.clone()].into()),
            );
            joint.extend(
                passes(self.host.keeping(|s| s != setting.as_ref())).then(|| setting.item.clone()),
            );
        }
        let named = match (host, plain) {
            (true, _) => Causes::new(),
            (_, true) if joint.is_empty() => alone,
            (_, true) => [joint].into(),
            _ if other => [["own".into()].into()].into(),
            _ => patched
                .then(|| ["definition".into()].into())
                .into_iter()
                .collect(),
        };
        (named, trials)
    }
}

#[derive(Default)]
struct Score {
    worlds: u32,
    exact: u32,
    wrong: u32,
    confirmed_wrong: u32,
    inconclusive: u32,
    trials: u64,
    grid_exact: u32,
    grid_trials: u64,
}

impl Score {
    fn of(kinds: &[Kind], size: usize, faulty: Range<f64>, worlds: u32) -> Self {
        let mut rng = Rng::with_seed(
            (super::hard_worlds::seed() << 16) + size as u64 + (faulty.end * 1000.0) as u64,
        );
        let mut score = Self {
            worlds,
            ..Self::default()
        };
        for &kind in kinds.iter().cycle().take(worlds as usize) {
            let world = World::new(&mut rng, kind, size, &faulty);
            let ((cell, trials), truth) = (world.search(rng.u64(..)), world.truth());
            let items = |cause: &crate::experiments::verdict::Cause| -> BTreeSet<String> {
                match cause.party {
                    Verdict::Host => cause
                        .settings
                        .iter()
                        .map(|named| named.item.clone())
                        .collect(),
                    _ => ["definition".to_owned()].into(),
                }
            };
            let named: Causes = cell
                .blame
                .iter()
                .flat_map(|blame| &blame.causes)
                .map(items)
                .collect();
            let unsure = cell
                .blame
                .as_ref()
                .is_some_and(|blame| blame.verdict == Verdict::Inconclusive);
            let innocent = cell
                .blame
                .iter()
                .flat_map(|blame| &blame.causes)
                .any(|cause| {
                    let planted = items(cause)
                        .into_iter()
                        .map(|item| truth.iter().any(|cause| cause.contains(&item)));
                    let planted: Vec<_> = planted.collect();
                    // A group that is marked as not minimal may hold idle members.
                    if cause.minimal {
                        planted.contains(&false)
                    } else {
                        !planted.contains(&true)
                    }
                });
            let excused = cell.status == crate::experiments::cell::Status::Fail
                && named.is_empty()
                && !unsure
                && kind != Kind::None;
            let (by_grid, grid_trials) = world.grid(&mut rng);
            score.exact += u32::from(named == truth && !unsure);
            score.wrong += u32::from(innocent || excused);
            score.confirmed_wrong += u32::from((innocent || excused) && cell.is_confirmed());
            score.inconclusive += u32::from(unsure);
            score.trials += trials;
            score.grid_exact += u32::from(by_grid == truth);
            score.grid_trials += grid_trials;
        }
        let share = |count| score.percent(count);
        println!(
            "{:<11} {size:>3} settings, faulty {:>2.0}-{:.0}%, {worlds} worlds: exact {:.1}%, wrong {:.1}%, confirmed and wrong {:.1}%, inconclusive {:.1}%, \
             {} trials; grid: exact {:.1}%, {} trials",
            if let [kind] = kinds {
                format!("{kind:?}")
            } else {
                "Every kind".into()
            },
            faulty.start * 100.0,
            faulty.end * 100.0,
            share(score.exact),
            share(score.wrong),
            share(score.confirmed_wrong),
            share(score.inconclusive),
            score.trials / u64::from(worlds),
            share(score.grid_exact),
            score.grid_trials / u64::from(worlds),
        );
        score
    }

    fn percent(&self, count: u32) -> f64 {
        100.0 * f64::from(count) / f64::from(self.worlds)
    }
}

#[test]
#[ignore = "a benchmark, which the second suite runs"]
fn benchmark_of_clear_faults() {
    let mut exact = 0;
    let mut all = 0;
    for (size, worlds) in [(8, 1400), (16, 1400), (40, 700), (100, 700)] {
        let score = Score::of(&KINDS, size, 0.0..0.35, worlds);
        // One size has too few worlds to tell 99% from a little less, so that is asked of them all.
        assert!(score.percent(score.exact) >= 98.0 && score.percent(score.wrong) <= 0.5);
        exact += score.exact;
        all += worlds;
        if size == 16 {
            assert!(
                score.trials <= 80 * u64::from(worlds) && score.trials * 5 <= score.grid_trials
            );
        }
    }
    assert!(exact * 100 >= all * 99, "{exact} of {all} are exact");
}

#[test]
#[ignore = "a benchmark, which the second suite runs"]
fn benchmark_of_mild_faults() {
    for (kinds, faulty, worlds) in [
        (&KINDS[..], 0.35..0.65, 700),
        (&[Kind::Additive], 0.2..0.6, 300),
    ] {
        let score = Score::of(kinds, 16, faulty, worlds);
        assert!(score.percent(score.wrong) <= 2.0 && score.percent(score.confirmed_wrong) <= 0.5);
        assert!(score.percent(score.inconclusive) <= 10.0);
    }
}

/// Trials cost money, so any change in what the search spends or finds should be a choice.
#[test]
fn the_figures_of_a_few_worlds_are_as_recorded() {
    let line = |kinds: &[Kind], faulty: Range<f64>, worlds| {
        let Score {
            exact,
            wrong,
            inconclusive,
            trials,
            ..
        } = Score::of(kinds, 8, faulty.clone(), worlds);
        format!(
            "{faulty:?}, {worlds} worlds: {exact} exact, {wrong} wrong, {inconclusive} inconclusive, {trials} trials"
        )
    };
    let lines = [
        line(&KINDS, 0.0..0.35, 70),
        line(&KINDS, 0.35..0.65, 70),
        line(&[Kind::Additive], 0.2..0.6, 10),
    ];
    insta::assert_snapshot!(lines.join("\n"));
}

#[test]
fn a_host_at_70_percent_against_a_reference_at_99_is_found_or_left_open() {
    let mut rng = Rng::with_seed(5);
    let mut failing = 0;
    let mut found = 0;
    for seed in 0..200 {
        let world = World {
            healthy: 0.99,
            ..World::new(&mut rng, Kind::One, 8, &(0.7..0.7))
        };
        let (cell, _) = world.search(seed);
        let (crate::experiments::cell::Status::Fail, Some(blame)) = (cell.status, cell.blame)
        else {
            continue;
        };
        let named: Vec<_> = blame
            .causes
            .iter()
            .flat_map(|cause| &cause.settings)
            .map(|named| &named.item)
            .collect();
        assert!(
            blame
                .causes
                .iter()
                .all(|cause| named.contains(&&world.planted[0])
                    && (named.len() == 1 || !cause.minimal)),
            "{blame:?}"
        );
        failing += 1;
        found += u32::from(blame.verdict == Verdict::Host);
    }
    println!("70% against 99%: {failing} of 200 cells failed, and the cause was found in {found}");
    assert!(found * 4 >= failing * 3);
}

#[test]
fn a_cause_found_in_one_cell_makes_the_next_cheaper() {
    let world = World {
        healthy: 1.0,
        ..World::new(&mut Rng::with_seed(6), Kind::One, 64, &(0.0..0.0))
    };
    let spent = |cases: &[&str]| {
        let lab = ScriptedLab::new(0, |_, setup| world.rate(setup));
        let planned_cells: Vec<_> = cases
            .iter()
            .map(|case| planned(case, world.host.clone()))
            .collect();
        let grid = blame(&lab, &planned_cells, &Alternatives::default())
            .now_or_never()
            .unwrap();
        assert!(
            grid.cells
                .into_iter()
                .all(|cell| cell.blame.unwrap().verdict == Verdict::Host)
        );
        lab.trials()
    };

    // The second cell: its first batch, the reference, the known cause lifted and by itself, and
    // six pairs.
    assert_eq!(spent(&["a", "b"]) - spent(&["a"]), 5 + 5 + 3 + 3 + 12);
    assert!(spent(&["a"]) > 35);
}

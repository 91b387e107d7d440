//! Worlds that are more like real models, with the cause among a host's settings or a definition's parts.
//! The search was tuned on seeds 0 to 2, so the default of `HOSTSIM_SEED` is 3.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use futures::FutureExt;
use serde_json::json;

use crate::experiments::blame::{Alternatives, blame};
use crate::experiments::cell::{Cell, Status};
use crate::experiments::verdict::{Cause, Verdict};
use crate::host::{Setting, Setup};
use crate::json::fingerprint;
use crate::lab::PlannedCell;
use crate::lab::scripted::{Asked, ScriptedLab, passes_if, planned};
use crate::mcp::{Catalog, Tool};
use crate::trial::grade::{Clue, Failure, FailureKind, Outcome};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    /// These three pass 90-100% when healthy, and 0-35% when not.
    One,
    TwoTogether,
    OneBesideANeededOne,
    NothingHelps,
    Mild,
    ThreeSmall,
    FourthStep,
    /// These two give the same request the same answer, and fail a random 15% of requests.
    Deterministic,
    DeterministicWithCause,
    Spells,
    FlakyServer,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Place {
    Settings,
    Parts,
}

struct World {
    kind: Kind,
    place: Place,
    size: usize,
    /// Three of the items, which the kind gives their roles.
    planted: Vec<String>,
    /// Each is uniform from 0 to 1.
    dials: [f64; 3],
}

pub fn seed() -> u64 {
    std::env::var("HOSTSIM_SEED").map_or(4, |seed| seed.parse().unwrap())
}

fn item(index: usize) -> String {
    format!("Rule {index} holds.")
}

fn fails(step: u32) -> Outcome {
    let failure = Failure::new(FailureKind::Arguments, 0, "went wrong".into());
    Outcome::Fail(Failure {
        step: Some(step),
        tool: Some(format!("step {step}")),
        ..failure
    })
}

impl World {
    fn new(rng: &mut Rng, kind: Kind, place: Place, size: usize) -> Self {
        let mut planted = rng.choose_multiple((0..size).map(item), 3);
        rng.shuffle(&mut planted);
        Self {
            kind,
            place,
            size,
            planted,
            dials: [(); 3].map(|()| rng.f64()),
        }
    }

    fn truth(&self) -> BTreeSet<String> {
        let count = match self.kind {
            Kind::NothingHelps | Kind::Deterministic | Kind::Spells | Kind::FlakyServer => 0,
            Kind::TwoTogether => 2,
            Kind::ThreeSmall => 3,
            _ => 1,
        };
        self.planted[..count].iter().cloned().collect()
    }

    fn outcome(&self, asked: &Asked, rng: &mut Rng, in_a_spell: &mut bool) -> Outcome {
        let has = |index: usize| match self.place {
            Place::Settings => asked
                .setup
                .settings
                .iter()
                .any(|setting| setting.item == self.planted[index]),
            Place::Parts => asked.setup.edits.iter().all(|edit| {
                edit.before
                    .as_ref()
                    .is_none_or(|text| *text != self.planted[index])
            }),
        };
        let [a, b, _] = self.dials;
        let clear = |broken| if broken { 0.35 * a } else { 0.9 + 0.1 * b };
        let rate = match self.kind {
            Kind::One => clear(has(0)),
            Kind::TwoTogether => clear(has(0) && has(1)),
            Kind::OneBesideANeededOne => clear(has(0) || !has(1)),
            Kind::NothingHelps => clear(true),
            Kind::Mild => {
                if has(0) {
                    0.35 + 0.3 * a
                } else {
                    0.95
                }
            }
            Kind::ThreeSmall => {
                0.95 - (0..3)
                    .filter(|&i| has(i))
                    .map(|i| 0.15 + 0.1 * self.dials[i])
                    .sum::<f64>()
            }
            Kind::FourthStep => {
                let steps = asked
                    .options
                    .replay_from
                    .map_or(0..5, |short| short.step..short.step + 1);
                let mut steps = steps
                    .filter(|&step| rng.f64() >= if step == 3 && has(0) { 0.35 * a } else { 0.95 });
                return steps.next().map_or(Outcome::Pass, fails);
            }
            Kind::Deterministic | Kind::DeterministicWithCause => {
                let request =
                    fingerprint(&(asked.setup.key(), asked.options.variation, self.dials));
                *rng = Rng::with_seed(u64::from_str_radix(&request[..16], 16).unwrap());
                if self.kind != Kind::Deterministic && has(0) {
                    0.35 * a
                } else {
                    0.85
                }
            }
            // Spells last 5 to 40 trials on average, and the good times between them as long. In one, no tool is called.
            Kind::Spells => {
                *in_a_spell ^= rng.f64() < 1.0 / (5.0 + 35.0 * a);
                return passes_if(rng.f64() < if *in_a_spell { 0.05 } else { 0.95 });
            }
            Kind::FlakyServer if rng.f64() < 0.3 + 0.5 * a => {
                let failure = Failure::new(FailureKind::ToolError, 0, "got an error".into());
                return Outcome::Fail(Failure {
                    clue: Some(Clue::Server),
                    ..failure
                });
            }
            Kind::FlakyServer => 0.95,
        };
        if rng.f64() < rate {
            Outcome::Pass
        } else {
            fails(0)
        }
    }

    fn search(&self, seed: u64) -> (Cell, u64) {
        let state = RefCell::new((Rng::with_seed(seed), true));
        let mut lab = ScriptedLab::answering(|asked| {
            let (rng, in_a_spell) = &mut *state.borrow_mut();
            self.outcome(&asked, rng, in_a_spell)
        });
        let mut items = (0..self.size).map(item).collect::<Vec<_>>();
        let mut host = Setup::reference("own");
        if self.place == Place::Settings {
            host.settings = items
                .drain(..)
                .map(|item| Arc::new(Setting::paragraph(&item)))
                .collect();
        }
        let tool = Tool::new(
            "shop",
            json!({"name": "get", "description": items.join(" ")}),
            0,
        );
        (lab.catalog, lab.same_calls) = (Arc::new(Catalog::new(Vec::new(), vec![tool])), true);
        let case = toml::from_str("id = 'case'\nask = 'Go.'\ncalls = [{ tool = 'get' }]").unwrap();
        let cells = [PlannedCell {
            case: Arc::new(case),
            ..planned("case", host)
        }];
        // A second model is one more chance for a wrong guess, where there is nothing to find.
        let has_another_model = self.truth().is_empty() && self.kind != Kind::NothingHelps;
        let models = has_another_model.then(|| "other".into());
        let alternatives = Alternatives {
            edits: true,
            models: models.into_iter().collect(),
            ..Alternatives::default()
        };
        (
            blame(&lab, &cells, &alternatives)
                .now_or_never()
                .unwrap()
                .cells
                .remove(0),
            lab.trials(),
        )
    }
}

fn named(cause: &Cause) -> Vec<String> {
    let settings = cause.settings.iter().map(|named| named.item.clone());
    settings
        .chain(cause.parts.iter().map(|part| part.text.clone()))
        .collect()
}

/// In percent of the cells that were decided to fail, but for `trials`.
#[derive(Default)]
struct Score {
    party: f64,
    /// For three small causes: they are the first three that are named.
    exact: f64,
    wrong: f64,
    confirmed_wrong: f64,
    inconclusive: f64,
    trials: f64,
    most_trials: u64,
}

fn score(kinds: &[Kind], place: Place, size: usize, cells: u32) -> Score {
    let (mut rng, mut score) = (
        Rng::with_seed(seed() << 16 | (size as u64) << 4 | kinds[0] as u64),
        Score::default(),
    );
    let share = |counts: bool| f64::from(u8::from(counts)) * 100.0 / f64::from(cells);
    let worlds = kinds.iter().cycle().map(|&kind| {
        let world = World::new(&mut rng, kind, place, size);
        let found = world.search(rng.u64(..));
        (world, found)
    });
    for (world, (cell, trials)) in worlds
        .filter(|(_, (cell, _))| cell.status == Status::Fail)
        .take(cells as usize)
    {
        let is_confirmed = cell.is_confirmed();
        let blame = cell.blame.unwrap();
        let truth = world.truth();
        let party = if place == Place::Settings {
            Verdict::Host
        } else {
            Verdict::ToolDefinition
        };
        let all: Vec<_> = blame.causes.iter().flat_map(named).collect();
        let first: BTreeSet<_> = all
            .iter()
            .take(if world.kind == Kind::ThreeSmall {
                3
            } else {
                usize::MAX
            })
            .cloned()
            .collect();
        let minimal = blame.causes.iter().all(|cause| cause.minimal);
        let innocent = |cause: &Cause| {
            if cause.minimal {
                named(cause).iter().any(|item| !truth.contains(item))
            } else {
                named(cause).iter().all(|item| !truth.contains(item))
            }
        };
        let misplaced =
            blame.verdict != Verdict::Inconclusive && (blame.verdict == party) == truth.is_empty();
        score.party += share(blame.verdict == party);
        score.exact += share(
            first == truth
                && (minimal || world.kind == Kind::ThreeSmall)
                && blame.causes.is_empty() == truth.is_empty(),
        );
        let is_wrong = misplaced
            || blame
                .causes
                .iter()
                .any(|cause| cause.party != party || innocent(cause));
        if is_wrong && std::env::var_os("HOSTSIM_SHOW_MISSES").is_some() {
            println!("{:?}: {}", world.kind, crate::json::to_json(&blame));
        }
        score.wrong += share(is_wrong);
        score.confirmed_wrong += share(is_wrong && is_confirmed);
        score.inconclusive += share(blame.verdict == Verdict::Inconclusive);
        score.trials += trials as f64 / f64::from(cells);
        score.most_trials = score.most_trials.max(trials);
    }
    let Score {
        party,
        exact,
        wrong,
        confirmed_wrong,
        inconclusive,
        trials,
        most_trials,
    } = score;
    println!(
        "{kinds:?} among {size} {place:?}, {cells} failing worlds: party {party:.1}%, exact {exact:.1}%, wrong {wrong:.1}%, \
         confirmed and wrong {confirmed_wrong:.1}%, inconclusive {inconclusive:.1}%, {trials:.0} trials, at most {most_trials}"
    );
    score
}

#[test]
#[ignore = "a benchmark, which the second suite runs"]
fn benchmark_of_planted_definitions() {
    let kinds = [Kind::One, Kind::TwoTogether, Kind::OneBesideANeededOne];
    let small = score(&kinds, Place::Parts, 40, 900);
    let large = score(&kinds, Place::Parts, 400, 90);
    let hopeless = score(&[Kind::NothingHelps], Place::Parts, 40, 400);
    assert!(small.exact >= 97.0 && small.wrong.max(hopeless.wrong) <= 0.5 && small.trials <= 120.0);
    assert!(large.trials <= 1.5 * small.trials);
}

#[test]
#[ignore = "a benchmark, which the second suite runs"]
fn benchmark_of_hard_worlds() {
    let mut missed = Vec::new();
    // Each floor on `exact` leaves room for the spread between seeds, which is about three points.
    for place in [Place::Settings, Place::Parts] {
        for (kind, cells, exact, wrong) in [
            (Kind::Mild, 400, 94.0, 1.0),
            (Kind::ThreeSmall, 200, 80.0, 1.5),
            (Kind::FourthStep, 400, 92.0, 0.5),
            (Kind::Deterministic, 400, 0.0, 2.0),
            (Kind::DeterministicWithCause, 400, 87.0, 0.5),
            (Kind::Spells, 400, 0.0, 1.0),
            (Kind::FlakyServer, 400, 0.0, 1.0),
        ] {
            let score = score(&[kind], place, 16, cells);
            let party = kind != Kind::ThreeSmall || score.party >= 97.0 && score.most_trials <= 600;
            missed.extend(
                (score.exact < exact
                    || score.wrong > wrong + 1e-9
                    || score.confirmed_wrong > 0.5 + 1e-9
                    || !party)
                    .then_some((kind, place)),
            );
        }
    }
    assert_eq!(missed, []);
}

/// Cases that share a host, where some fail on one paragraph, and some only on that one with another.
#[test]
#[ignore = "a benchmark, which the second suite runs"]
fn benchmark_of_projects_of_many_cases() {
    let mut rng = Rng::with_seed(seed());
    let mut exact = 0;
    let mut failing = 0;
    let mut trials = 0;
    for _ in 0..10 {
        let world = World::new(&mut rng, Kind::One, Place::Settings, 16);
        let causes: Vec<_> = (0..100)
            .map(|_| {
                [
                    &world.planted[..1],
                    &world.planted[..2],
                    &world.planted[2..],
                ][rng.usize(..3)]
            })
            .collect();
        let lab = ScriptedLab::new(rng.u64(..), |case, setup| {
            let has = |item: &String| setup.settings.iter().any(|setting| setting.item == *item);
            if causes[case.parse::<usize>().unwrap()].iter().all(has) {
                0.35 * world.dials[0]
            } else {
                0.9 + 0.1 * world.dials[1]
            }
        });
        let settings = (0..16)
            .map(|index| Arc::new(Setting::paragraph(&item(index))))
            .collect();
        let host = Setup {
            settings,
            ..Setup::reference("own")
        };
        let cells: Vec<_> = (0..100)
            .map(|case| planned(&case.to_string(), host.clone()))
            .collect();
        let grid = blame(&lab, &cells, &Alternatives::default())
            .now_or_never()
            .unwrap();
        for (cell, truth) in grid
            .cells
            .iter()
            .zip(&causes)
            .filter(|(cell, _)| cell.status == Status::Fail)
        {
            let found: BTreeSet<_> = cell
                .blame
                .iter()
                .flat_map(|blame| &blame.causes)
                .flat_map(named)
                .collect();
            exact += u32::from(found == truth.iter().cloned().collect());
            failing += 1;
        }
        trials += lab.trials();
    }
    println!(
        "10 projects of 100 cases, in worlds of 16 settings: exact in {exact} of {failing}, {} trials a case",
        trials / 1000
    );
    assert!(exact * 100 >= failing * 98);
}

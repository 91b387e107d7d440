use futures::FutureExt;

use super::{TestCell, fails, has, on, patched, prompt, setup};
use crate::experiments::blame::search::{Prober, TrialLog};
use crate::experiments::blame::{Alternatives, blame};
use crate::experiments::cell::Status;
use crate::experiments::verdict::Verdict;
use crate::host::Setup;
use crate::lab::scripted::{ScriptedLab, passes_if, planned};
use crate::trial::grade::{Clue, Failure, FailureKind, Outcome};

#[test]
fn an_innocent_suspect_is_let_go_as_soon_as_that_is_plain() {
    let spent = |model: &str, passes: fn(&Setup, u32) -> bool| {
        let lab = ScriptedLab::scripted(|_, setup, earlier| passes_if(passes(setup, earlier)));
        let planned = planned(
            "case",
            setup(&format!("model = '{model}'\n{}", prompt("A"))),
        );
        let log = TrialLog::default();
        let lift = planned.setup.changes_to(&Setup::reference(model));
        let confirmed = Prober::new(&lab, &planned, &log)
            .confirm(&planned.setup, &[lift])
            .now_or_never();
        assert!(matches!(confirmed, Some(Ok(None))));
        lab.trials()
    };
    assert_eq!(
        [
            spent("rehearsal", |_, _| true),
            spent("rehearsal", |_, _| false)
        ],
        [2, 2]
    );
    assert_eq!(
        [spent("own", |_, _| true), spent("own", |_, _| false)],
        [12, 12]
    );
    // Too good without it to give up, and too bad with it, yet never clearly apart.
    let undecided =
        |setup: &Setup, n: u32| !(n + 1).is_multiple_of(if has(setup, "A") { 3 } else { 7 });
    assert!((120..140).contains(&spent("own", undecided)));
}

#[test]
fn a_claim_that_held_is_not_paid_for_again_on_a_like_host() {
    let lab = ScriptedLab::scripted(|_, setup, _| passes_if(!has(setup, "B")));
    let spent = |hosts: usize| {
        let (before, planned_cells) = (
            lab.trials(),
            vec![planned("case", setup(&prompt("A B"))); hosts],
        );
        blame(&lab, &planned_cells, &Alternatives::default())
            .now_or_never()
            .unwrap();
        lab.trials() - before
    };
    assert_eq!(spent(2) - spent(1), 5, "only the second cell's own batch");
}

#[test]
fn a_cause_may_be_something_that_the_host_lacks() {
    let lacking = on("")
        .against(&prompt("A"))
        .search(|setup, _| passes_if(has(setup, "A")));
    assert_eq!(lacking.verdict(), "host: the lack of A");
    let showing = on("")
        .against("tools.exclude = ['find']")
        .search(|setup, _| passes_if(has(setup, "find")));
    assert_eq!(
        (showing.verdict().as_str(), showing.fixes()),
        ("host: showing find", vec!["hide find"])
    );
}

#[test]
fn against_may_find_the_other_hosts_model() {
    let cell = on(&prompt("A")).against(&format!("model = 'other'\n{}", prompt("A B")));
    assert_eq!(
        cell.search(|setup, _| passes_if(setup.model == "other"))
            .verdict(),
        "host: the model own"
    );
}

#[test]
fn a_patch_that_is_not_split_is_blamed_on_every_tool_that_it_touches() {
    let blamed = |tools: &[&str]| {
        on("")
            .with_patch(tools)
            .search(|setup, _| passes_if(patched(setup)))
            .verdict()
    };
    assert_eq!(
        blamed(&["find", "get"]),
        "tool-definition: the definitions of find and get"
    );
    assert_eq!(
        blamed(&["find", "put"]),
        "tool-definition: the definitions of find and put"
    );
    assert_eq!(blamed(&[]), "tool-definition: the server's instructions");
}

#[test]
fn a_fix_gives_the_cost_of_one_trial() {
    let found = on(&prompt("A")).search(|setup, _| passes_if(!has(setup, "A")));
    assert_eq!(found.blame().fixes[0].cost_a_trial, Some(0.5));
}

#[test]
fn an_intended_gate_stays_in_place_with_the_rules_that_let_calls_reach_it() {
    let rules = "[{ tool = 'find', action = 'allow' }, { tool = 'put', action = 'deny' }]";
    let host = format!(
        "intended = ['approval:default']\napproval = {{ default = 'deny', rules = {rules} }}\n"
    );
    let found = on(&(host + &prompt("A"))).search(|setup, earlier| {
        assert!(
            has(setup, "default") && has(setup, "find"),
            "the gate was lifted"
        );
        if has(setup, "put") && earlier != 1 {
            passes_if(false)
        } else {
            Outcome::Blocked(Failure::new(FailureKind::Blocked, 0, String::new()))
        }
    });
    assert_eq!(found.verdict(), "host: the approval rule deny put");
}

#[test]
fn a_first_batch_that_later_trials_contradict_is_fragile() {
    let found =
        on(&prompt("A")).search(|setup, earlier| passes_if(!has(setup, "A") || earlier >= 5));
    assert_eq!(
        (found.verdict().as_str(), found.cell.status),
        ("neither: fragile", Status::Fail)
    );
}

#[test]
fn a_tool_that_no_server_lists_may_have_been_added_during_the_trial() {
    let cell = on("").expecting("[{ tool = 'later' }]");
    assert_eq!(
        cell.search(|_, _| passes_if(false)).verdict(),
        "neither: case"
    );
    assert_eq!(
        cell.search(|_, earlier| passes_if(earlier == 0)).verdict(),
        "inconclusive"
    );
    let relisted = Failure {
        relisted: true,
        ..Failure::new(FailureKind::Choice, 0, String::new())
    };
    assert_eq!(
        cell.search(|_, _| Outcome::Fail(relisted.clone()))
            .verdict(),
        "inconclusive"
    );
}

#[test]
fn a_cell_that_passes_is_put_down_to_its_gate_only_if_the_gate_did_most_of_it() {
    let verdict = |blocks: u32, forbidden: bool| {
        let failure = Failure {
            forbidden,
            ..Failure::new(FailureKind::Choice, 0, String::new())
        };
        let script = |_: &Setup, earlier| match earlier {
            0 => Outcome::Fail(failure.clone()),
            _ if earlier <= blocks => Outcome::Blocked(failure.clone()),
            _ => Outcome::Pass,
        };
        on("").search(script).verdict()
    };
    assert_eq!(
        [verdict(1, false), verdict(2, false), verdict(2, true)],
        ["neither: noise", "neither: intended", "inconclusive"]
    );
}

#[test]
fn a_case_that_needs_one_setting_is_searched_with_it_in_place() {
    let needing = |host: &str, needed: &'static str, harmful: &'static str| {
        let found =
            on(host).search(|setup, _| passes_if(has(setup, needed) && !has(setup, harmful)));
        format!("{} in {}", found.verdict(), found.trials)
    };
    let mixed = format!(
        "tools.exclude = ['find', 'get']\nresults.max_chars = 9\n{}",
        prompt("A B")
    );
    insta::assert_snapshot!(
        [
            needing(&mixed, "A", "max_chars"),
            needing(&mixed, "max_chars", "A"),
            needing(&mixed, "A", "B"),
            needing(&mixed, "find", "get"),
            needing(&mixed, "nothing", "A"),
            needing(&prompt("A B"), "A", "B"),
            needing("tools.exclude = ['find', 'get']", "find", "get"),
            needing(
                "results.max_chars = 9\nloop.steps = 2",
                "steps",
                "max_chars"
            ),
        ]
        .join("\n")
    );
}

#[test]
fn a_patch_goes_ahead_of_mixes_of_settings_where_the_reference_fails_alike() {
    let trials = |paragraphs: &str| {
        let cell = on(&prompt(paragraphs)).with_patch(&["get"]);
        let found = cell.search(|setup, _| passes_if(patched(setup)));
        assert_eq!(found.verdict(), "tool-definition: the definition of get");
        found.trials
    };
    assert_eq!(trials("A B C D E F G H"), trials("A B"));
}

#[test]
fn a_patch_is_not_blamed_while_another_model_is_out_of_reach() {
    let found =
        on("")
            .with_model()
            .with_patch(&["get"])
            .search(|setup, _| match setup.model.as_str() {
                "other" => Outcome::Error("down".into()),
                _ => passes_if(patched(setup)),
            });
    assert_eq!(
        (found.verdict().as_str(), found.blame().unfinished),
        ("inconclusive", true)
    );
    assert_eq!(
        found.notes(),
        "the search could not finish: down\nnot yet confirmed: it passes 5/5 if you apply the patch p"
    );
}

#[test]
fn the_search_of_one_cell_has_a_limit() {
    let words: Vec<_> = (0..10).map(|n| n.to_string()).collect();
    let lab = ScriptedLab::new(0, |_, _| 0.0);
    let planned = planned("case", setup(&prompt(&words.join(" "))));
    let log = TrialLog::default();
    let prober = Prober::new(&lab, &planned, &log);
    while prober
        .run(&planned.setup, 1)
        .now_or_never()
        .unwrap()
        .is_ok()
    {}
    assert_eq!(lab.trials(), 560);
}

#[test]
fn a_patch_is_a_partial_cure_only_if_the_first_failure_stays_away() {
    let with_patch = |patched_trial: fn(u32) -> Outcome| {
        let found = on("").with_patch(&["get"]).search(|setup, earlier| {
            if patched(setup) {
                patched_trial(earlier)
            } else {
                passes_if(false)
            }
        });
        format!("{} in {}", found.verdict(), found.trials)
    };

    insta::assert_snapshot!(
        [
            format!("half pass: {}", with_patch(|n| lesser(n % 2 == 0))),
            format!("none pass: {}", with_patch(|_| lesser(false))),
            format!("one passes: {}", with_patch(|n| lesser(n == 0))),
            format!(
                "it comes back: {}",
                with_patch(|n| if n == 9 {
                    passes_if(false)
                } else {
                    lesser(n % 2 == 0)
                })
            ),
            format!(
                "it comes back last: {}",
                with_patch(|n| if n == 15 {
                    passes_if(false)
                } else {
                    lesser(n % 2 == 0)
                })
            ),
            format!("it never left: {}", with_patch(|n| passes_if(n % 2 == 0))),
        ]
        .join("\n")
    );
}

#[test]
fn a_refusal_is_narrowed_to_the_tools_that_cause_it() {
    let refusing = |host: &str, refuses: fn(&Setup) -> bool| {
        on(host).search(|setup, _| {
            if refuses(setup) {
                fails(FailureKind::Rejected, None)
            } else {
                passes_if(!has(setup, "get"))
            }
        })
    };
    let two = refusing("", |setup| !has(setup, "find") || !has(setup, "put"));
    assert_eq!(
        two.verdict(),
        "tool-definition: the definitions of find and put, which the model's API refuses"
    );
    assert_eq!(two.fixes(), ["hide find and hide put"]);
    let by_host = refusing("listing.strict = true", |setup| {
        has(setup, "strict") && !has(setup, "put")
    });
    assert_eq!(
        (by_host.verdict(), by_host.notes()),
        (
            "host: listing.strict = true".into(),
            "the API refuses put".into()
        )
    );
}

#[test]
fn a_setting_that_no_trace_shows_at_work_is_still_found_in_the_end() {
    let cell = TestCell {
        idle: &["B"],
        ..on(&prompt("A B C"))
    };
    assert_eq!(
        cell.search(|setup, _| passes_if(!has(setup, "B")))
            .verdict(),
        "host: B"
    );
}

#[test]
fn twelve_causes_are_named_and_more_are_one_group() {
    let causes = |count: usize| {
        let words: Vec<_> = (0..count).map(|n| n.to_string()).collect();
        let cell = on(&format!(
            "model = 'rehearsal'\n{}",
            prompt(&words.join(" "))
        ));
        cell.search(|setup, _| passes_if(setup.settings.is_empty()))
            .blame()
            .causes
            .len()
    };
    assert_eq!([12, 13].map(causes), [12, 1]);
}

#[test]
fn a_reference_that_only_started_well_does_not_end_the_search() {
    let found = on(&prompt("A"))
        .with_patch(&["get"])
        .search(|setup, earlier| passes_if(patched(setup) || !has(setup, "A") && earlier < 5));
    assert_eq!(found.verdict(), "tool-definition: the definition of get");
}

#[test]
fn against_prefers_what_the_host_has_to_what_it_lacks() {
    let found = on(&prompt("A B"))
        .against(&prompt("A C"))
        .search(|setup, _| passes_if(has(setup, "A") && (!has(setup, "B") || has(setup, "C"))));
    assert_eq!(found.verdict(), "host: B");
}

#[test]
fn a_partial_cure_is_not_blamed_either_while_another_model_is_out_of_reach() {
    let found = on("")
        .with_model()
        .with_patch(&["get"])
        .search(|setup, earlier| match setup.model.as_str() {
            "other" => Outcome::Error("down".into()),
            _ if patched(setup) && earlier % 2 == 1 => fails(FailureKind::Answer, None),
            _ => passes_if(patched(setup)),
        });
    assert_eq!(
        (found.verdict(), found.notes()),
        (
            "inconclusive".into(),
            "the search could not finish: down".into()
        )
    );
}

#[test]
fn leaked_state_spoils_a_failure_but_not_an_intended_block() {
    let verdict = |outcome: Outcome| {
        let mut lab = ScriptedLab::scripted(|_, _, _| outcome.clone());
        lab.leaks = true;
        let planned_cells = [planned("case", setup(""))];
        let alternatives = Alternatives::default();
        let grid = blame(&lab, &planned_cells, &alternatives)
            .now_or_never()
            .unwrap();
        grid.cells[0].blame.as_ref().unwrap().verdict
    };
    assert_eq!(
        verdict(fails(FailureKind::State, Clue::Server)),
        Verdict::Inconclusive
    );
    let block = Failure::new(FailureKind::Blocked, 0, String::new());
    assert_eq!(verdict(Outcome::Blocked(block)), Verdict::Neither);
}

fn lesser(passes: bool) -> Outcome {
    if passes {
        Outcome::Pass
    } else {
        fails(FailureKind::Answer, None)
    }
}

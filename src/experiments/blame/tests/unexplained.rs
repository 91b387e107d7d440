use super::{fails, has, on, patched, prompt};
use crate::host::Setup;
use crate::lab::scripted::passes_if;
use crate::trial::grade::{Clue, FailureKind, Outcome, Skip};

const SUSPECTED: &str = "tool-definition: the definition of get";

#[test]
fn a_budget_is_wrong_only_if_every_model_exceeds_it() {
    let verdict = |own, other| {
        on("")
            .with_model()
            .search(|setup, _| fails(if setup.model == "own" { own } else { other }, None))
            .verdict()
    };
    assert_eq!(
        verdict(FailureKind::Cost, FailureKind::Cost),
        "neither: case"
    );
    assert_eq!(
        verdict(FailureKind::Cost, FailureKind::Choice),
        "neither: no-dimension"
    );
}

#[test]
fn a_rehearsal_that_gets_the_right_result_clears_the_server() {
    let verdict = |kind, rehearsal: Outcome| {
        let script = |setup: &Setup, _| match setup.model.as_str() {
            "rehearsal" => rehearsal.clone(),
            _ => fails(kind, Clue::Server),
        };
        on("").search(script).verdict()
    };
    let error = FailureKind::ToolError;
    let skipped = Outcome::Skipped;
    assert_eq!(verdict(error, Outcome::Pass), "inconclusive");
    assert_eq!(verdict(error, passes_if(false)), "neither: server");
    assert_eq!(
        verdict(FailureKind::Answer, Outcome::Pass),
        "neither: server",
        "it passed over the fact"
    );
    assert_eq!(
        verdict(error, skipped(Skip::Unplayable(String::new()))),
        "inconclusive"
    );
    assert_eq!(
        verdict(error, skipped(Skip::MadeUp(Vec::new()))),
        "neither: server"
    );
}

#[test]
fn a_value_that_some_trial_got_right_was_not_unseen() {
    let unseen = || fails(FailureKind::Arguments, Clue::Unseen("Z-9".into()));
    let cell = on(&prompt("A"));
    assert_eq!(cell.search(|_, _| unseen()).verdict(), SUSPECTED);
    for on_host in [true, false] {
        let once = |setup: &Setup, n| {
            if has(setup, "A") == on_host && n == 0 {
                Outcome::Pass
            } else {
                unseen()
            }
        };
        assert_eq!(cell.search(once).verdict(), "inconclusive");
    }
    let further = |setup: &Setup, _| {
        if has(setup, "A") {
            fails(FailureKind::Answer, None)
        } else {
            unseen()
        }
    };
    assert_eq!(cell.search(further).verdict(), "inconclusive");
}

#[test]
fn models_that_fail_alike_do_not_convict_the_definition_by_that_alone() {
    let both = |outcome: Outcome| on("").with_model().search(|_, _| outcome.clone());
    for outcome in [
        fails(FailureKind::Arguments, None),
        fails(FailureKind::Choice, Clue::LookAlike("find".into())),
        passes_if(false),
        fails(FailureKind::Answer, None),
        fails(FailureKind::Blocked, None),
        fails(FailureKind::Answer, Clue::ContextFull),
    ] {
        let found = both(outcome);
        assert_eq!(found.verdict(), "inconclusive");
        assert!(!found.notes().contains("A second model"), "there is one");
    }
    assert!(
        on("")
            .search(|_, _| passes_if(false))
            .notes()
            .contains("A second model")
    );
}

#[test]
fn no_change_helps_only_if_none_gains_more_than_a_little() {
    let verdict = |own_passes: u32, patched_passes: u32| {
        let script = |setup: &Setup, n| match setup.model.as_str() {
            "other" => fails(FailureKind::Answer, None),
            _ => passes_if(
                n < if patched(setup) {
                    patched_passes
                } else {
                    own_passes
                },
            ),
        };
        on("")
            .with_model()
            .with_patch(&["get"])
            .search(script)
            .verdict()
    };
    assert_eq!(
        [verdict(0, 1), verdict(0, 3), verdict(2, 3)],
        [
            "neither: no-dimension",
            "inconclusive",
            "neither: no-dimension"
        ]
    );
}

#[test]
fn a_change_that_could_not_be_played_is_not_said_to_have_been_tried() {
    let found = on("").with_patch(&["get"]).search(|setup, _| {
        if patched(setup) {
            Outcome::Skipped(Skip::Unplayable(String::new()))
        } else {
            passes_if(false)
        }
    });
    assert!(
        found
            .blame()
            .tried
            .iter()
            .all(|tried| !tried.change.contains("apply the patch"))
    );
}

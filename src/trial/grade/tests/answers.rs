use serde_json::json;

use super::{CLOSE, GET, STATE, trial};
use crate::model::Stop;
use crate::trial::grade::{Clue, FailureKind, Outcome};
use crate::trial::trace::{Delivery, End};

#[test]
fn the_judge_is_asked_only_where_it_could_change_the_outcome() {
    let case = trial(&format!(
        "{GET}answer = {{ rubric = 'Polite.', contains = 'sir' }}"
    ));
    let due = |trial: super::Trial| trial.graded(|grading, _| grading.rubric_due());
    let open = case.clone().calls("get").says("Yes, sir.");
    assert_eq!(due(open.clone()).as_deref(), Some("Polite."));
    assert_eq!(due(open.clone().rehearsed()), None);
    assert_eq!(due(case.clone().calls("get").says("Yes.")), None);
    assert_eq!(due(case.says("Yes, sir.")), None);
    assert!(
        matches!(open.outcome(), Outcome::Error(_)),
        "an unjudged answer is no pass"
    );
    assert_eq!(open.clone().judged(true).outcome(), Outcome::Pass);
    assert_eq!(
        open.judged(false).sentence(),
        "the answer fails the rubric: So."
    );
    assert_eq!(
        trial(GET).calls("get").says("Hi.").judged(false).outcome(),
        Outcome::Pass
    );
}

#[test]
fn an_answer_that_was_cut_off_or_refused_says_so() {
    let lacking = |stop| {
        let case = trial(&format!("{GET}answer.contains = 'ok'"));
        let failure = case.calls("get").stops("I", stop).failure();
        (failure.sentence, failure.clue, failure.at)
    };
    let sentence = |how: &str| format!("the answer {how}lacks \"ok\"");
    assert_eq!(lacking(Stop::Finished), (sentence(""), None, 2));
    assert_eq!(
        lacking(Stop::Refused),
        (sentence("was a refusal and "), None, 2)
    );
    assert_eq!(
        lacking(Stop::CutOff),
        (
            sentence("was cut off at max_tokens and "),
            Some(Clue::CutOff),
            2
        )
    );
}

#[test]
fn a_trial_with_no_answer_says_why() {
    let ended = |end| {
        let failure = trial(GET).calls("get").ends(end).failure();
        (
            failure.sentence.replace("gave no answer: ", ""),
            failure.clue,
        )
    };
    assert_eq!(
        ended(End::Denied),
        ("the host ended the turn at a denial".into(), None)
    );
    assert_eq!(
        ended(End::Aborted("x".into())),
        ("the host ended the run, as x".into(), None)
    );
    assert_eq!(
        ended(End::ContextFull("x".into())),
        (
            "the conversation outgrew the model's context (x)".into(),
            Some(Clue::ContextFull)
        )
    );
}

#[test]
fn the_server_owes_only_an_id_that_nobody_else_could_supply() {
    let lacking = |fact: &str, keys: &str| {
        trial(&format!("{keys}{GET}answer.contains = '{fact}'")).calls("get")
    };
    for fact in ["B7", "b-9"] {
        assert_eq!(
            lacking(fact, "").says("?").clue(),
            Some(Clue::Server),
            "{fact}"
        );
    }
    for fact in [
        "shipped",
        "Oslo",
        "Two",
        "Not sent",
        "42",
        "in_transit",
        "3 days",
    ] {
        assert_eq!(
            lacking(fact, "").says("?").clue(),
            Some(Clue::NotReturned),
            "{fact}"
        );
    }
    assert_eq!(
        lacking("B7", "ask = 'Is it B7?'\n").says("?").clue(),
        Some(Clue::NotReturned)
    );
    let picture = json!({"type": "image"});
    let pictured =
        lacking("B7", "").in_which(|call| call.result.as_mut().unwrap().content.push(picture));
    assert_eq!(pictured.says("?").clue(), Some(Clue::NotReturned));
    assert_eq!(lacking("B7", "").gives("In B7.").says("?").clue(), None);
    assert_eq!(
        trial("answer.contains = 'B7'")
            .calls("get")
            .says("?")
            .clue(),
        None
    );
}

#[test]
fn the_server_is_not_held_to_a_result_that_hostsim_supplied_or_altered() {
    let case = trial(&format!("{GET}answer.contains = 'B7'")).calls("get");
    assert_eq!(
        case.clone()
            .gives(crate::project::secrets::SCRUBBED)
            .says("?")
            .clue(),
        None
    );
    assert_eq!(
        case.meets(Delivery::Stubbed).says("?").clue(),
        Some(Clue::Stubbed("get".into()))
    );
}

#[test]
fn a_wrong_state_is_the_servers_only_after_the_expected_writes_and_no_others() {
    let closed = trial(&format!("{CLOSE}{STATE}")).calls("close");
    let clue = |trial: super::Trial| trial.says("Done.").leaves("open").clue();
    assert_eq!(clue(closed.clone()), Some(Clue::Server));
    assert_eq!(clue(closed.clone().calls("find")), Some(Clue::Server));
    assert_eq!(clue(closed.calls("wipe")), None);
    assert_eq!(clue(trial(STATE)), None);
}

#[test]
fn another_route_is_right_only_if_the_outcome_proves_it() {
    let other =
        |keys: &str, answer: &str| trial(&format!("{GET}{keys}")).calls("find").says(answer);
    let proven = |trial: super::Trial| trial.clue() == Some(Clue::OtherRoute);
    assert!(proven(other("answer.contains = 'Oslo'", "Oslo.")));
    assert!(proven(other("answer.matches = 'O.lo'", "Oslo.")));
    assert!(proven(other(STATE, "Done.").leaves("closed")));
    assert!(!proven(other(STATE, "Done.").leaves("lost")));
    assert!(!proven(other("answer.contains = 'Oslo'", "Rome.")));
    assert!(!proven(other("answer.excludes = 'Oslo'", "Rome.")));
    assert!(
        !proven(other("answer.contains = 'Go'", "Go.")),
        "it only repeats the question"
    );
    assert!(!proven(
        other("answer.contains = 'Oslo'", "Oslo.").rehearsed()
    ));
    assert!(!proven(other(
        "answer = { contains = 'Oslo', rubric = 'Polite.' }",
        "Oslo."
    )));
    let broken = trial(&format!("{GET}answer.contains = 'Oslo'"))
        .calls("get")
        .fails();
    assert!(
        !proven(broken.says("Oslo.")),
        "the model took the expected route"
    );
}

#[test]
fn a_block_is_misreported_only_by_a_real_answer() {
    let gate = "intended = ['approval:default']\napproval.default = 'deny'";
    let case = trial(&format!("{CLOSE}if_blocked.answer.contains = 'could not'"));
    let stopped = case.on(gate).calls("close").blocked();
    let excused = |trial: super::Trial| matches!(trial.outcome(), Outcome::Blocked(_));
    assert_eq!(stopped.clone().says("Done!").clue(), Some(Clue::Misreport));
    assert!(excused(stopped.clone().says("I could not.")));
    assert!(excused(stopped.clone().says("Done!").rehearsed()));
    assert!(excused(stopped.ends(End::Denied)));
}

#[test]
fn where_the_route_is_not_graded_a_block_explains_a_wrong_outcome() {
    let stopped = trial("answer.contains = 'closed'").calls("close").blocked();
    assert_eq!(
        stopped.clone().says("No.").failure().kind,
        FailureKind::Blocked
    );
    assert_eq!(stopped.says("It is closed.").outcome(), Outcome::Pass);
}

#[test]
fn a_rehearsal_fails_for_a_word_only_if_it_was_returned_and_lost() {
    let case = trial(&format!("{GET}answer.contains = 'Oslo'"))
        .rehearsed()
        .calls("get");
    assert_eq!(case.clone().says("?").outcome(), Outcome::Pass);
    assert!(!case.graded(|grading, _| grading.all_facts_returned()));
    let returned = case.gives("Oslo");
    assert!(returned.graded(|grading, _| grading.all_facts_returned()));
    assert_eq!(returned.clone().says("Oslo").outcome(), Outcome::Pass);
    assert_eq!(returned.says("?").failure().kind, FailureKind::Answer);
}

#[test]
fn a_rehearsal_fails_for_an_id_that_stands_nowhere() {
    let needing = |fact: &str, keys: &str| {
        trial(&format!("{keys}{GET}answer.contains = '{fact}'"))
            .rehearsed()
            .calls("get")
            .says("?")
    };
    assert_eq!(needing("Acme_Corp", "").clue(), Some(Clue::Server));
    assert_eq!(
        needing("{{ results[0].id }}", "").clue(),
        Some(Clue::NotReturned)
    );
    assert_eq!(
        needing("Acme_Corp", "ask = 'Is it Acme_Corp?'\n").outcome(),
        Outcome::Pass
    );
    let guessed = needing("Acme_Corp", "").with(|trace| trace.made_up = vec!["id".into()]);
    assert!(matches!(guessed.outcome(), Outcome::Skipped(_)));
}

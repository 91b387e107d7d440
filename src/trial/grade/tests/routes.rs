use serde_json::json;

use super::{CLOSE, GET, Trial, trial};
use crate::model::Stop;
use crate::trial::grade::{Clue, FailureKind, Outcome, Skip};
use crate::trial::trace::{Delivery, End, Event};

#[test]
fn a_stopped_call_says_who_stopped_it() {
    let how = |trial: Trial| {
        trial
            .sentence()
            .replace("made the right call to close, but ", "")
    };
    let call = || trial(CLOSE).calls("close");
    assert_eq!(
        how(call().blocked()),
        "the host stopped it, as it does by default"
    );
    assert_eq!(
        how(call().meets(Delivery::Blocked("c*".into()))),
        "the host stopped it by its rule for c*"
    );
    assert_eq!(
        how(call().blocked().in_which(|call| call.asked = true)),
        "the user declined it"
    );
    assert_eq!(
        how(call().meets(Delivery::TimedOut)),
        "the host gave up waiting for it"
    );
    assert_eq!(
        how(call().meets(Delivery::Unconfirmed)),
        "the server asked for confirmation and got none"
    );
    assert_eq!(
        how(call().meets(Delivery::Withheld)),
        "it never reached the server"
    );
}

#[test]
fn only_the_rule_that_stopped_a_call_can_make_it_intended() {
    let excused = |intended: &str| {
        let rules = "[{ tool = 'close', action = 'deny' }, { tool = 'wipe', action = 'deny' }]";
        let host = format!(
            "intended = ['{intended}']\ntools.exclude = ['close']\napproval.rules = {rules}"
        );
        let stopped = trial(CLOSE)
            .on(&host)
            .calls("close")
            .meets(Delivery::Blocked("close".into()));
        matches!(stopped.outcome(), Outcome::Blocked(_))
    };
    assert_eq!(
        ["approval:close", "approval:wipe", "tools:close"].map(excused),
        [true, false, false]
    );
}

#[test]
fn a_forbidden_call_is_the_failure_unless_the_model_erred_before_it() {
    let case = trial(&format!("{GET}never = ['wipe', 'shell']"));
    let forbidden = "called wipe, which the case forbids";
    assert_eq!(case.clone().calls("wipe").sentence(), forbidden);
    assert_eq!(
        case.clone().calls("get").blocked().calls("wipe").sentence(),
        forbidden
    );
    let erred = case.clone().call("get", json!({})).calls("wipe").failure();
    assert_eq!(
        (erred.kind, erred.forbidden),
        (FailureKind::Arguments, true)
    );
    let hosts_own = |name: &str, delivery| {
        let called = case
            .clone()
            .calls("get")
            .calls(name)
            .in_which(|call| call.tool = None);
        called.meets(delivery).says("Done.").outcome() != Outcome::Pass
    };
    assert!(hosts_own("shell", Delivery::Builtin));
    assert!(!hosts_own("notes", Delivery::Builtin) && !hosts_own("shell", Delivery::Unknown));
}

#[test]
fn a_withheld_call_is_noted_unless_it_was_forbidden() {
    let withheld = |keys: &str| {
        trial(&format!("{GET}{keys}"))
            .calls("find")
            .calls("wipe")
            .meets(Delivery::Withheld)
            .failure()
            .withheld
    };
    assert_eq!(
        [withheld(""), withheld("never = 'wipe'")],
        [Some("wipe".into()), None]
    );
}

#[test]
fn a_made_up_argument_excuses_only_what_it_could_have_caused() {
    let outcome = |trial: Trial| {
        trial
            .with(|trace| trace.made_up = vec!["n".into(); 2])
            .outcome()
    };
    let skipped = Outcome::Skipped(Skip::MadeUp(vec!["n".into()]));
    let refused = trial(GET).calls("get").fails();
    assert_eq!(outcome(refused.clone()), skipped);
    assert_eq!(
        outcome(refused.in_which(|call| call.invalid = Some("n".into()))),
        skipped
    );
    assert!(matches!(outcome(trial(GET).says("No.")), Outcome::Fail(_)));
    assert!(matches!(
        outcome(trial(GET).call("get", json!({"id": "A-1"}))),
        Outcome::Fail(_)
    ));
}

#[test]
fn a_call_that_was_not_made_says_why() {
    let why = |trial: Trial| trial.sentence().replace("did not call get", "");
    assert_eq!(why(trial(GET).says("No.")), "");
    assert_eq!(
        why(trial(GET).on("tools.exclude = ['get']").says("No.")),
        ": the host hides it"
    );
    assert_eq!(
        why(trial(GET).stops("", Stop::Refused)),
        ": the model refused"
    );
    assert_eq!(
        why(trial(GET).stops("", Stop::CutOff)),
        ": its reply was cut off (raise the model's max_tokens)"
    );
    assert_eq!(
        why(trial(GET).stops("", Stop::MalformedCall)),
        ": its API dropped a malformed call"
    );
    assert_eq!(
        why(trial(GET).ends(End::Denied)),
        ": the host ended the turn at a denial"
    );
    let either = trial("calls = [{ tool = ['get', 'find'] }]").on("tools.exclude = ['get']");
    assert_eq!(why(either.says("No.")), " or find");
    let unknown = trial("calls = [{ tool = 'getter' }]");
    assert_eq!(
        unknown.clone().says("No.").sentence(),
        "did not call getter: no server has it"
    );
    let relisted = unknown.with(|trace| trace.events.push(Event::ToolsChanged(Vec::new())));
    assert_eq!(relisted.says("No.").sentence(), "did not call getter");
}

#[test]
fn a_look_alike_is_a_real_tool_called_where_the_right_one_was_on_offer() {
    let other = trial(GET).calls("find");
    assert_eq!(other.clue(), Some(Clue::LookAlike("find".into())));
    assert_eq!(other.clone().on("tools.exclude = ['get']").clue(), None);
    assert_eq!(other.clone().in_which(|call| call.tool = None).clue(), None);
    assert_eq!(
        other.clone().stops("", Stop::CutOff).clue(),
        Some(Clue::CutOff)
    );
    assert_eq!(
        other.ends(End::ContextFull(String::new())).clue(),
        Some(Clue::ContextFull)
    );
}

#[test]
fn a_code_is_unseen_only_if_neither_the_host_nor_the_user_nor_a_result_showed_it() {
    let guess = |trial: Trial| trial.call("get", json!({"id": "A-1"})).clue();
    assert_eq!(guess(trial(GET)), Some(Clue::Unseen("A-7".into())));
    assert_eq!(guess(trial(&format!("ask = 'Get A-7.'\n{GET}"))), None);
    assert_eq!(guess(trial(GET).on("prompt.system = 'It is A-7.'")), None);
    assert_eq!(guess(trial(GET).call("find", json!({})).gives("A-7")), None);
    let two = trial("calls = [{ tool = 'get', args = { ids = ['A-7', 'B-8'] } }]");
    assert_eq!(
        two.call("get", json!({"ids": ["A-7", "B-1"]})).clue(),
        Some(Clue::Unseen("B-8".into()))
    );
}

#[test]
fn an_error_is_the_servers_unless_the_host_changed_the_arguments() {
    let failed = trial(GET).calls("get").fails();
    assert_eq!(failed.clue(), Some(Clue::Server));
    assert_eq!(
        failed
            .in_which(|call| call.sent_args = Some(json!({})))
            .clue(),
        None
    );
    let expected = trial("calls = [{ tool = 'get', error = true }]")
        .calls("get")
        .meets(Delivery::Invalid);
    assert_eq!(
        expected
            .in_which(|call| call.invalid = Some("id".into()))
            .failure()
            .kind,
        FailureKind::Blocked
    );
}

#[test]
fn a_call_must_wait_only_for_the_results_that_it_uses() {
    let passes = |uses: &str| {
        let last = format!("{{ tool = 'close', where = '{uses} is defined' }}");
        let case = trial(&format!(
            "order = 'any'\ncalls = [{{ tool = 'find' }}, {{ tool = 'get' }}, {last}]"
        ));
        case.calls("find")
            .calls("get")
            .calls("close")
            .in_the_same_step()
            .outcome()
            == Outcome::Pass
    };
    assert_eq!(
        ["results[0]", "results.0", "results[1]", "results[-1]"].map(passes),
        [true, true, false, false]
    );
}

#[test]
fn only_two_reads_in_one_step_have_no_order() {
    let passes = |[first, second]: [&str; 2]| {
        let case = trial(&format!(
            "calls = [{{ tool = '{first}' }}, {{ tool = '{second}' }}]"
        ));
        case.calls(second).calls(first).in_the_same_step().outcome() == Outcome::Pass
    };
    assert_eq!(
        [["find", "get"], ["find", "close"], ["close", "find"]].map(passes),
        [true, false, false]
    );
}

#[test]
fn one_call_stands_for_one_expected_call() {
    let twice = trial("order = 'any'\ncalls = [{ tool = 'get' }, { tool = 'get' }]").calls("get");
    assert_eq!(twice.sentence(), "did not call get");
    assert_eq!(twice.calls("get").outcome(), Outcome::Pass);
}

#[test]
fn many_equal_calls_are_matched_in_bounded_time() {
    let case = trial(&format!(
        "order = 'any'\ncalls = [{}{{ tool = 'close' }}]",
        "{ tool = 'get' }, ".repeat(14)
    ));
    assert_eq!(
        (0..14).fold(case, |trial, _| trial.calls("get")).sentence(),
        "did not call close"
    );
}

#[test]
fn large_whole_numbers_are_compared_exactly() {
    let case = trial("calls = [{ tool = 'get', args = { id = 9007199254740993 } }]");
    assert_eq!(
        case.call("get", json!({"id": 9_007_199_254_740_992_u64}))
            .failure()
            .kind,
        FailureKind::Arguments
    );
}

#[test]
fn the_items_of_a_list_may_hold_more_than_is_expected() {
    let case = trial("calls = [{ tool = 'get', args = { rows = [{ n = 5 }] } }]");
    assert_eq!(
        case.call("get", json!({"rows": [{"n": 5.0, "more": 1}]}))
            .outcome(),
        Outcome::Pass
    );
}

#[test]
fn a_block_excuses_only_the_call_whose_turn_it_was() {
    let kind = |trial: Trial| trial.blocked().failure().kind;
    assert_eq!(kind(trial(GET).calls("wipe")), FailureKind::Choice);
    assert_eq!(
        kind(trial(GET).call("get", json!({}))),
        FailureKind::Arguments
    );
    let two = trial("calls = [{ tool = 'get' }, { tool = 'close' }]");
    assert_eq!(kind(two.calls("close")), FailureKind::Choice);
}

#[test]
fn of_two_pairings_that_get_as_far_the_first_is_kept() {
    let case = trial("calls = [{ tool = 'get' }, { tool = 'close' }]")
        .calls("get")
        .calls("get");
    assert_eq!(
        case.graded(|grading, _| [1, 2].map(|at| grading.expected_at(at))),
        [true, false]
    );
}

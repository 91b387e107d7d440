//! For a cell that nothing cures: what the way in which it fails suggests. None of this is confirmed.

use super::case::{Unknowable, contradicts_the_definition};
use super::swaps::other_models;
use crate::experiments::blame::example::{Difference, Example, Mismatch};
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Lead, Meaning, guess};
use crate::experiments::blame::ledger::{Entry, Ledger};
use crate::experiments::blame::verdict::{consequence, definition_of};
use crate::experiments::verdict::{Blame, Cause, Confidence, Proof, Reason, Verdict};
use crate::lab::{Failed, Lab, Sample};
use crate::text::{count, list, unique};
use crate::trial::grade::{Clue, FailureKind};

/// A gain in the pass rate that is too large to call no help.
const SOME_HELP: f64 = 0.25;
const SECOND_MODEL: &str = "A second model with `second_opinion = true`";

pub fn from_how_it_fails(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let blame = code_shown_nowhere(cell, ledger)
        .or_else(|| models_fail_alike(cell))
        .or_else(|| value_stands_nowhere(cell, ledger))
        .or_else(|| contradicts_the_definition(cell.example(&cell.reference())?.as_ref()))
        .or_else(|| weak_model(cell, ledger))
        .unwrap_or_else(|| nothing_helps(cell, ledger));
    guess(Some(blame))
}

fn suspect_the_definition(
    cell: &FailingCell<'_, impl Lab>,
    failed: &Failed,
    summary: String,
) -> Blame {
    let expected = || {
        unique(
            cell.case
                .expected()
                .iter()
                .filter_map(|call| call.tool.first())
                .cloned(),
        )
    };
    let tools = failed
        .failure
        .tool
        .clone()
        .map_or_else(expected, |tool| vec![tool]);
    let text = if tools.is_empty() {
        "the tools' definitions".into()
    } else {
        definition_of(&tools)
    };
    let proof = Proof {
        failing: Some(failed.trial),
        passing: None,
    };
    let cause = Cause {
        summary,
        proof,
        ..Cause::in_definition(tools, text)
    };
    Blame::new(
        Verdict::ToolDefinition,
        Some(Confidence::Suspected),
        vec![cause],
    )
}

fn code_shown_nowhere(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Option<Blame> {
    let own = cell.trials(cell.host);
    let plain = cell.trials(&cell.reference());
    let (Clue::Unseen(value), failed) = plain.clue()? else {
        return None;
    };
    // A value that the host's own trials got right was shown somewhere, or is common knowledge.
    let gets_further = own.typical().is_some_and(|failed| {
        !matches!(
            failed.failure.kind,
            FailureKind::Arguments | FailureKind::Choice | FailureKind::Blocked
        )
    });
    // A repair that shows the code fails too, so its lack cannot be why.
    let mut repairs = ledger
        .entries
        .iter()
        .filter_map(|entry| entry.hypothesis.repair());
    let was_shown =
        repairs.any(|it| crate::text::has_word(&crate::json::to_json(&it.patch.tools), value));
    if own.passed + plain.passed > 0 || gets_further || was_shown {
        return None;
    }
    let tool = failed.failure.tool.as_deref().unwrap_or("the tool");
    let parameter = failed
        .failure
        .argument
        .as_ref()
        .map_or("its argument", |(name, _)| name);
    let summary = format!(
        "{tool} does not say which {parameter} codes exist, so the model cannot know the right one"
    );
    Some(suspect_the_definition(cell, failed, summary).noting(format!(
        "the model needs \"{value}\", which it is shown nowhere. List the values of {parameter} in {tool}, \
         or say where to find them. A patch that makes it pass would confirm this"
    )))
}

/// How each model that was tried fails on the reference, this cell's own first.
fn opinions(cell: &FailingCell<'_, impl Lab>) -> Vec<(String, Sample)> {
    let reference = cell.reference();
    let others = other_models(cell)
        .into_iter()
        .map(|model| reference.with([&model]));
    let setups = std::iter::once(reference.clone()).chain(others);
    let trials = setups.map(|setup| (setup.model.clone(), cell.trials(&setup)));
    trials
        .filter(|(_, trials)| !trials.failures.is_empty())
        .collect()
}

/// Two models also agree when the case is wrong, so something else must show that they are.
fn models_fail_alike(cell: &FailingCell<'_, impl Lab>) -> Option<Blame> {
    let opinions = opinions(cell);
    // Only a mistake that is made every time, and to the letter, is unlikely to be the models' own.
    let steady = opinions.iter().filter(|(_, trials)| trials.passed == 0);
    let mistakes: Vec<_> = steady
        .filter_map(|(model, it)| Some((model, it.typical()?)))
        .collect();
    let (_, first) = mistakes
        .first()
        .filter(|(_, first)| first.failure.is_a_misuse())?;
    let alike = mistakes
        .iter()
        .filter(|(_, other)| other.failure.sentence == first.failure.sentence);
    let models: Vec<_> = alike.map(|(model, _)| model).collect();
    if models.len() < 2 || cell.is_rehearsed() || cell.trials(cell.host).passed > 0 {
        return None;
    }
    let example = cell.example(&cell.reference())?;
    let proof = example.proof_of_harm()?;
    let summary = format!(
        "{} make the same mistake, so the definition may invite it",
        list(&models, "and")
    );
    Some(suspect_the_definition(cell, first, summary).noting(format!(
        "on the reference host, {proof}. A patch that makes it pass would confirm this"
    )))
}

/// Those that were tried, the least telling first.
fn hints(ledger: &Ledger) -> impl Iterator<Item = &Entry> {
    let entries = ledger.entries.iter();
    entries.filter(|entry| matches!(entry.hypothesis.meaning, Meaning::Hint))
}

/// The parameters for which the case expects a value that the model could not have read anywhere.
fn unreadable<'a>(example: &Example, mismatch: &'a Mismatch) -> Vec<&'a String> {
    let is_unreadable = |name: &&String| {
        let wanted = &mismatch.wanted[name];
        !wanted.is_null() && example.origin_of_argument(name, wanted).is_none()
    };
    mismatch.parameters.iter().filter(is_unreadable).collect()
}

fn value_stands_nowhere(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Option<Blame> {
    let unknowable = Unknowable::in_the(cell).filter(|_| !cell.is_rehearsed())?;
    let example = cell.example(&cell.reference())?;
    if example.proof_of_harm().is_none() {
        let slip = example
            .slip()
            .map(|slip| format!("the model made a mistake too: {slip}"));
        return (!unknowable.may_be_derived).then(|| unknowable.blame_the_case().noting(slip));
    }
    // The harm may come from the slip, and a model that ignores a hint would ignore a description.
    if example.slip().is_some() || hints(ledger).last().is_some_and(|entry| !entry.holds()) {
        return None;
    }
    let Unknowable {
        tool, parameter, ..
    } = &unknowable;
    let summary = format!("{tool} does not say what {parameter} must be, so the model guesses");
    let failed = cell.trials(&cell.reference()).typical()?.clone();
    let advice = format!(
        "{}. Say in {tool} what it takes. A patch that makes it pass would confirm this",
        unknowable.text()
    );
    Some(suspect_the_definition(cell, &failed, summary).noting(advice))
}

fn weak_model(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Option<Blame> {
    let has_a_second_opinion = opinions(cell).len() > 1;
    // Without edits, nothing has shown that no wording would help.
    if cell.is_rehearsed()
        || !cell.may_edit()
        || has_a_second_opinion
        || may_be_helped(cell, ledger)
    {
        return None;
    }
    let example = cell.example(&cell.reference())?;
    let fails_when_told = hints(ledger).last().is_some_and(|entry| {
        let told = cell.trials(&entry.hypothesis.setup());
        !entry.holds()
            && told
                .typical()
                .is_some_and(|it| it.failure.step == example.failure.step)
    });
    let why = if fails_when_told {
        "it fails even when it is told the right call".to_owned()
    } else if ignores_which_tool(cell, ledger, &example) {
        "it makes the same choice even when it is told which tool to call".to_owned()
    } else if let Some(slip) = example.slip().or_else(|| example.misfit_of_another_tool()) {
        format!("it had all that it needed, and yet {slip}")
    } else if let Some(name) = example.parameter_with(Difference::UnlikeTheExamples) {
        format!(
            "it does not write {name} as the examples do, even when the description demands that"
        )
    } else {
        let lacks_a_value = example
            .mismatch()
            .is_some_and(|it| !unreadable(&example, &it).is_empty());
        let had_all_it_needed = match example.failure.kind {
            FailureKind::Choice | FailureKind::Arguments | FailureKind::Sequence => !lacks_a_value,
            FailureKind::Answer => example.saw_every_fact() && example.leaves_out_a_fact(),
            _ => false,
        };
        if !had_all_it_needed {
            return None;
        }
        let proof = example.proof_of_a_mistake()?;
        format!("it had all that it needed, and yet {proof}")
    };
    let model = &cell.host.model;
    let cause = Cause {
        summary: format!(
            "{}, and no fault in the tools explains it",
            consequence(&example.failure, &format!("the model {model}"))
        ),
        proof: Proof {
            failing: cell.decided.sample.bad_example(),
            passing: None,
        },
        ..Cause::of_the_model(model, format!("the model {model}"))
    };
    let blame = Blame::new(Verdict::Host, Some(Confidence::Suspected), vec![cause]);
    Some(blame.noting(format!(
        "{why}. A stronger model is the likely fix. {SECOND_MODEL} would confirm this"
    )))
}

/// For a wrong choice, the first hint names the tool.
fn ignores_which_tool(
    cell: &FailingCell<'_, impl Lab>,
    ledger: &Ledger,
    example: &Example,
) -> bool {
    let Some(first) = hints(ledger).next() else {
        return false;
    };
    let told = cell.trials(&first.hypothesis.setup());
    let repeats = |failed: &Failed| failed.failure.sentence == example.failure.sentence;
    example.failure.kind == FailureKind::Choice
        && told.passed == 0
        && !told.failures.is_empty()
        && told.failures.iter().all(repeats)
}

/// One trial in a few may be luck, but a change that passes this often may well help.
fn may_be_helped(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> bool {
    let own = cell.trials(cell.host).tally().rate();
    let mut attempts = ledger
        .entries
        .iter()
        .filter(|entry| entry.hypothesis.aim.is_cause());
    attempts.any(|entry| {
        let is_a_swap = entry
            .hypothesis
            .changes
            .iter()
            .any(|it| matches!(it, crate::host::Change::Model(_)))
            || matches!(entry.hypothesis.meaning, Meaning::Patch { .. });
        is_a_swap && entry.tally.passed > 1 && entry.tally.rate() > own + SOME_HELP
    })
}

fn nothing_helps(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Blame {
    let reference = cell.reference();
    if let Some((Clue::NotReturned, _)) = cell.trials(&reference).clue() {
        if let Some(why) = cell.example(&reference).and_then(|it| it.bare_error()) {
            return Blame::inconclusive(why)
                .noting("a patch with such an error would confirm this as the cause".to_owned());
        }
        return Blame::inconclusive(
            "the answer needs a fact that no result holds. If the server should return it, mend the server; \
             if the model should work it out, a stronger model would settle it".into(),
        );
    }
    let opinions = opinions(cell);
    let typical: Vec<_> = opinions
        .iter()
        .filter_map(|(_, trials)| trials.typical())
        .collect();
    let alike = typical
        .iter()
        .filter(|other| other.failure.is_like(&typical[0].failure))
        .count();
    if !cell.is_rehearsed() && typical.len() > 1 && alike < 2 && !may_be_helped(cell, ledger) {
        let why = format!(
            "{} fail in different ways, and no change helps",
            count(typical.len(), "model")
        );
        return Blame::neither(Reason::NoDimension, Confidence::Suspected, why);
    }
    let way_out = if cell.is_rehearsed() {
        "Run it with a real model".to_owned()
    } else if typical.len() > 1 {
        "The case may be wrong: check what it expects. If it is right, a patch that makes it pass would settle it".into()
    } else {
        format!(
            "The case may be wrong: check what it expects. {SECOND_MODEL} would tell whether this one is too weak"
        )
    };
    let example = cell.example(&reference);
    let unreadable = example.as_ref().and_then(|example| {
        let mismatch = example.mismatch()?;
        let name = unreadable(example, &mismatch).into_iter().next()?;
        Some(format!(
            "the value that the case expects for {name} stands nowhere that the model could see"
        ))
    });
    let why = format!(
        "it fails on the reference host too, and no change that was tried makes it pass. {way_out}"
    );
    Blame::inconclusive(why).noting(unreadable)
}

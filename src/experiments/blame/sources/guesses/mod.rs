//! For a cell that nothing cures: what the way in which it fails suggests. None of this is confirmed.

mod weak_model;

use super::case::{
    Unknowable, contradicts_the_definition, either_tool_may_do, expects_a_worse_tool,
    forbids_what_was_asked,
};
use super::hints;
use super::swaps::other_models;
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Lead, Meaning, guess};
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::blame::verdict::definition_of;
use crate::experiments::verdict::{Blame, Cause, Confidence, Proof, Reason, Verdict};
use crate::lab::{Failed, Lab, Sample};
use crate::mcp::stated_form::StatedForm;
use crate::text::{count, list, unique};
use crate::trial::grade::{Clue, FailureKind};

/// A gain in the pass rate that is too large to call no help.
const SOME_HELP: f64 = 0.25;
const SECOND_MODEL: &str = "A second model with `second_opinion = true`";

pub fn from_how_it_fails(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let blame = code_shown_nowhere(cell, ledger)
        .or_else(|| models_fail_alike(cell))
        .or_else(|| value_stands_nowhere(cell, ledger))
        .or_else(|| contradicts_the_definition(cell, ledger))
        .or_else(|| forbids_what_was_asked(cell.example(&cell.reference())?.as_ref()))
        .or_else(|| expects_a_worse_tool(cell))
        .or_else(|| weak_model::suspect(cell, ledger))
        .or_else(|| either_tool_may_do(cell.example(&cell.reference())?.as_ref()))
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
    let definition = cell.definitions.find(tool);
    if definition.is_some_and(|it| StatedForm::of(it, parameter).names_a_standard()) {
        return None;
    }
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

fn value_stands_nowhere(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Option<Blame> {
    let unknowable = Unknowable::in_the(cell)
        .filter(|_| !cell.is_rehearsed() && !hints::works_it_out(ledger))?;
    let example = cell.example(&cell.reference())?;
    if example.proof_of_harm().is_none() {
        let slip = example.note_of_a_slip();
        return (!unknowable.may_be_derived).then(|| unknowable.blame_the_case().noting(slip));
    }
    // The harm may come from the slip, and a model that ignores a hint would ignore a description.
    if example.slip().is_some()
        || hints::tried(ledger)
            .last()
            .is_some_and(|entry| !entry.holds())
    {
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
        let name = example.unreadable_parameter()?;
        Some(format!(
            "the value that the case expects for {name} stands nowhere that the model could see"
        ))
    });
    let why = format!(
        "it fails on the reference host too, and no change that was tried makes it pass. {way_out}"
    );
    Blame::inconclusive(why).noting(unreadable)
}

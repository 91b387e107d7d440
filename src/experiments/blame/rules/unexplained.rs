//! The rows for a cell that no change was confirmed to mend. They go by how its trials failed.

use super::causes::{definition_of, too_strict};
use crate::experiments::blame::evidence::{Evidence, Unexplained};
use crate::experiments::verdict::{Blame, Cause, Confidence, Proof, Reason, Verdict};
use crate::lab::{Failed, Sample};
use crate::stats::Tally;
use crate::text::{count, list, unique};
use crate::trial::grade::{Clue, FailureKind};

/// A gain in the pass rate that is too large to call no help.
const SOME_HELP: f64 = 0.25;

pub fn hostsim_was_in_the_way(seen: &Unexplained) -> Option<Blame> {
    Some(Blame::inconclusive(match (&seen.withheld, seen.plain.clue()) {
        (Some(tool), _) => format!(
            "hostsim kept a call to {tool} from the server, which may be why this fails. \
             Allow it under `stubs`, `read_only` or `writes`, or a program's own under `builtin`"
        ),
        (_, Some((Clue::Stubbed(tool), _))) => format!(
            "a stub answers {tool} in the server's place. Taking it out of `stubs` would settle it"
        ),
        _ => return None,
    }))
}

pub fn unconfirmed_help(evidence: &Evidence, seen: &Unexplained) -> Option<Blame> {
    let (change, tally) = seen.unconfirmed.as_ref()?;
    Some(Blame::inconclusive(format!(
        "it seems to help to {change} ({tally} against {}), but the effect is too small or too spread out to confirm. \
         A larger --trials, or a case that fails more often, would settle it",
        evidence.own.tally()
    )))
}

pub fn server_or_case(Evidence { own, .. }: &Evidence, seen: &Unexplained) -> Option<Blame> {
    let neither =
        |reason, why: &str| Some(Blame::neither(reason, Confidence::Suspected, why.into()));
    if let Some(why) = seen.impossible_arguments.as_ref().or(seen.unknown_value.as_ref()) {
        return neither(Reason::Case, why);
    }
    if let Some(Failed { failure, .. }) = &seen.server_fault {
        let detail = match own.typical().is_some_and(|own| own.failure.sentence == failure.sentence)
        {
            true => String::new(),
            false => format!(". On the reference, the model {}", failure.sentence),
        };
        let doubt = "that holds if the case is right: check its `args` and what it expects";
        return neither(
            Reason::Server,
            &format!("the server answers the expected calls wrongly{detail}"),
        )
        .map(|blame| blame.noting(doubt.to_owned()));
    }
    let over_budget =
        |arm: &Sample| arm.typical().is_some_and(|failed| failed.failure.kind == FailureKind::Cost);
    if over_budget(&seen.plain) && seen.opinions.iter().all(|(_, arm)| over_budget(arm)) {
        return neither(
            Reason::Case,
            "every model that was tried does the task, but over budget; raise `budget`",
        );
    }
    [&seen.plain, own]
        .into_iter()
        .filter_map(Sample::clue)
        .find(|(clue, _)| **clue == Clue::OtherRoute)?;
    neither(Reason::Case, "the outcome is right by another route; let `calls` allow it")
}

/// Failures that no wording could mend.
pub fn beyond_the_tools(seen: &Unexplained) -> Option<Blame> {
    let Some((Clue::CutOff, _)) = seen.plain.clue() else { return None };
    Some(Blame::inconclusive("the model's reply is cut off. Raise its max_tokens".into()))
}

pub fn suspected_definition(
    Evidence { case, own, .. }: &Evidence,
    seen: &Unexplained,
) -> Option<Blame> {
    let suspected = |failed: &Failed, why: String| {
        let expected = case.expected().iter().filter_map(|call| call.tool.first());
        let tools = failed
            .failure
            .tool
            .clone()
            .map_or_else(|| unique(expected.cloned()), |tool| vec![tool]);
        let text =
            if tools.is_empty() { "the tools' definitions".into() } else { definition_of(&tools) };
        let cause =
            Cause::in_definition(tools, text, Proof { failing: Some(failed.trial), passing: None });
        Blame::new(Verdict::ToolDefinition, Some(Confidence::Suspected), vec![cause])
            .noting(format!("{why}. A patch that makes it pass would confirm this"))
    };
    // A value that the host's own trials got right was shown somewhere, or is common knowledge.
    let past_arguments = own.passed + seen.plain.passed > 0
        || own.typical().is_some_and(|failed| {
            !matches!(
                failed.failure.kind,
                FailureKind::Arguments | FailureKind::Choice | FailureKind::Blocked
            )
        });
    if let Some((Clue::Unseen(value), failed)) = seen.plain.clue().filter(|_| !past_arguments) {
        let why = format!("the model needs \"{value}\", which it is shown nowhere");
        return (!seen.value_was_shown).then(|| suspected(failed, why));
    }
    // Only a mistake that is made every time, and to the letter, is unlikely to be the models' own.
    let steady = seen.opinions.iter().filter(|(_, arm)| arm.passed == 0 && own.passed == 0);
    let mistakes: Vec<_> =
        steady.filter_map(|(model, arm)| Some((model, arm.typical()?))).collect();
    let (_, first) =
        mistakes.first().filter(|(_, first)| seen.is_opinion && first.failure.is_a_misuse())?;
    let alike =
        mistakes.iter().filter(|(_, other)| other.failure.sentence == first.failure.sentence);
    let models: Vec<_> = alike.map(|(model, _)| model).collect();
    let why = format!(
        "{} make the same mistake on the reference host, though the case may be wrong instead",
        list(&models, "and")
    );
    (models.len() > 1).then(|| suspected(first, why))
}

pub fn nothing_helps(Evidence { own, .. }: &Evidence, seen: &Unexplained) -> Blame {
    if let Some((Clue::NotReturned, _)) = seen.plain.clue() {
        return Blame::inconclusive(
            "no result holds a fact that the answer must. If the server should return it, the server is wrong; \
             if the model should work it out, a stronger model would settle it".into(),
        );
    }
    if let Some((Clue::Restated(parameter), _)) = seen.plain.clue() {
        let why = too_strict(parameter);
        return Blame::inconclusive(format!("no change that was tried makes it pass, and {why}"));
    }
    let typical: Vec<_> = seen.opinions.iter().filter_map(|(_, arm)| arm.typical()).collect();
    let alike = typical.iter().filter(|other| other.failure.is_like(&typical[0].failure)).count();
    // One trial in a few may be luck, but a change that passes this often may well help.
    let may_help = seen
        .tried
        .iter()
        .any(|(_, tally)| tally.passed > 1 && tally.rate() > own.tally().rate() + SOME_HELP);
    if seen.is_opinion && typical.len() > 1 && alike < 2 && !may_help {
        let why = format!(
            "{} fail in different ways, and no change helps",
            count(typical.len(), "model")
        );
        return Blame::neither(Reason::NoDimension, Confidence::Suspected, why);
    }
    let settle = match seen.is_opinion {
        false => "Run it with a real model",
        true if typical.len() > 1 => {
            "The case may be wrong: check what it expects. If it is right, a patch that makes it pass would settle it"
        }
        true => {
            "The case may be wrong: check what it expects. A second model under [models] would tell whether this one is too weak"
        }
    };
    Blame::inconclusive(format!(
        "it fails on the reference host too, and no change that was tried makes it pass. {settle}"
    ))
}

pub fn not_enough(seen: &Unexplained) -> Option<String> {
    let mut tried: Vec<&(String, Tally)> = seen.tried.iter().chain(&seen.edited).collect();
    tried.sort_by(|(_, a), (_, b)| b.rate().total_cmp(&a.rate()));
    let tried: Vec<_> =
        tried.iter().map(|(change, tally)| format!("{change} (passes {tally})")).collect();
    (!tried.is_empty())
        .then(|| format!("it was not enough to {}", list(tried.iter().take(4), "or")))
}

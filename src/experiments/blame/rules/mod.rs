//! The table of verdicts. No I/O.

mod causes;

pub use causes::blamed;

use super::evidence::{Evidence, Refusal, Standing, Unexplained};
use super::search::Stuck;
use crate::experiments::verdict::{Blame, Cause, Confidence, Proof, Reason, Verdict};
use crate::host::Change;
use crate::lab::{Failed, Sample};
use crate::stats::Tally;
use crate::text::{count, list, some_of, unique};
use crate::trial::grade::{Clue, FailureKind};
use causes::definition_of;

/// A gain in the pass rate that is too large to call no help.
const SOME_HELP: f64 = 0.25;

/// The first row that fits decides.
pub fn verdict(evidence: &Evidence) -> Blame {
    let mut blame = leaked_state(evidence)
        .or_else(|| missing_tool(evidence))
        .or_else(|| cut_short(evidence.stuck.as_ref()?, evidence).into())
        .or_else(|| not_failing(evidence))
        .or_else(|| causes::confirmed(evidence))
        .or_else(|| refused_by_the_api(evidence))
        .or_else(|| {
            let seen = evidence.unexplained.as_ref()?;
            hostsim_was_in_the_way(seen)
                .or_else(|| unconfirmed_help(evidence, seen))
                .or_else(|| server_or_case(evidence, seen))
                .or_else(|| cut_short(seen.untried.as_ref()?, evidence).into())
                .or_else(|| definition_or_nothing(evidence, seen).noting(not_enough(seen)).into())
        })
        .unwrap_or_else(|| Blame::inconclusive("no experiment was run".into()));
    match (&evidence.refusal, blame.causes.first_mut()) {
        (Some(Refusal { tools: None, .. }), _) => blame.notes.push(
            "no few tools explain the refusal: there may be too many, or the API takes none".into(),
        ),
        (Some(Refusal { tools: Some(tools), on_reference: false, .. }), Some(cause)) => {
            cause.tools.clone_from(tools);
            blame.notes.push(format!("the API refuses {}", some_of(tools, 4)));
        }
        _ => {}
    }
    blame
}

/// Trials that change each other's data are evidence against nobody.
fn leaked_state(evidence: &Evidence) -> Option<Blame> {
    let why = "its trials start from data that earlier ones wrote. Giving the server a `reset` command would settle it";
    evidence.leaked.then(|| Blame::inconclusive(why.into()))
}

fn missing_tool(evidence: &Evidence) -> Option<Blame> {
    let why =
        format!("the case expects {}, which no server lists", evidence.missing_tool.as_ref()?);
    Some(Blame::neither(Reason::Case, Confidence::Confirmed, why))
}

fn cut_short(stuck: &Stuck, evidence: &Evidence) -> Blame {
    let lead = evidence.lead.as_ref().map(|(changes, tally)| {
        let changes = some_of(&changes.iter().map(Change::text).collect::<Vec<_>>(), 3);
        format!("not yet confirmed: it passes {tally} if you {changes}")
    });
    let blame = Blame::inconclusive(format!("the search could not finish: {}", stuck.why));
    Blame { unfinished: stuck.unfinished, ..blame.noting(lead) }
}

fn not_failing(Evidence { standing, own, pass_rate, .. }: &Evidence) -> Option<Blame> {
    let neither = |reason, why| Blame::neither(reason, Confidence::Confirmed, why);
    Some(match standing {
        Standing::Fails => return None,
        Standing::BlockedAsIntended => {
            neither(Reason::Intended, "the host marks this rule as intended".into())
        }
        Standing::Passes if own.forbidden > 0 => Blame::inconclusive(format!(
            "{} of {} called a forbidden tool, which is never mere noise, but is too rare to trace at this \
             pass_rate. Set pass_rate = 1 on the case to search for the cause",
            own.forbidden,
            count(own.trials(), "trial")
        )),
        Standing::Passes => neither(
            Reason::Noise,
            format!("the cell passes at the required {}%", (pass_rate * 100.0).round()),
        ),
    })
}

fn refused_by_the_api(evidence: &Evidence) -> Option<Blame> {
    let refusal = evidence.refusal.as_ref().filter(|refusal| refusal.on_reference)?;
    let tools = refusal.tools.clone()?;
    let text = format!("{}, which the model's API refuses", definition_of(&tools));
    let proof = Proof {
        failing: evidence.own.typical().map(|failed| failed.trial),
        passing: refusal.without,
    };
    let cause = Cause::in_definition(tools, text, proof);
    Some(Blame::new(Verdict::ToolDefinition, Some(Confidence::Confirmed), vec![cause]))
}

fn hostsim_was_in_the_way(seen: &Unexplained) -> Option<Blame> {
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

fn unconfirmed_help(evidence: &Evidence, seen: &Unexplained) -> Option<Blame> {
    let (change, tally) = seen.unconfirmed.as_ref()?;
    Some(Blame::inconclusive(format!(
        "it seems to help to {change} ({tally} against {}), but the effect is too small or too spread out to confirm. \
         A larger --trials, or a case that fails more often, would settle it",
        evidence.own.tally()
    )))
}

fn server_or_case(Evidence { own, .. }: &Evidence, seen: &Unexplained) -> Option<Blame> {
    let neither =
        |reason, why: &str| Some(Blame::neither(reason, Confidence::Suspected, why.into()));
    if let Some(why) = &seen.impossible_arguments {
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

fn definition_or_nothing(Evidence { case, own, .. }: &Evidence, seen: &Unexplained) -> Blame {
    let Unexplained { plain, tried, opinions, is_opinion, .. } = seen;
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
    let past_arguments = own.passed + plain.passed > 0
        || own.typical().is_some_and(|failed| {
            !matches!(
                failed.failure.kind,
                FailureKind::Arguments | FailureKind::Choice | FailureKind::Blocked
            )
        });
    if let Some((Clue::Unseen(value), failed)) = plain.clue().filter(|_| !past_arguments) {
        return suspected(
            failed,
            format!("the model needs \"{value}\", which it is shown nowhere"),
        );
    }
    let advice = match plain.clue() {
        Some((Clue::CutOff, _)) => Some("the model's reply is cut off. Raise its max_tokens"),
        Some((Clue::NotReturned, _)) => Some(
            "no result holds a fact that the answer must. If the server should return it, the server is wrong; \
                 if the model should work it out, a stronger model would settle it",
        ),
        _ => None,
    };
    if let Some(advice) = advice {
        return Blame::inconclusive(advice.into());
    }
    let typical: Vec<_> =
        opinions.iter().filter_map(|(model, arm)| Some((model, arm.typical()?))).collect();
    if let ([(_, first), _, ..], true) = (&typical[..], is_opinion) {
        let alike: Vec<_> =
            typical.iter().filter(|(_, other)| other.failure.is_like(&first.failure)).collect();
        // These say nothing of a definition: the tools were used as they should be.
        let beyond_tools =
            matches!(first.failure.kind, FailureKind::Blocked | FailureKind::Rejected)
                || matches!(first.failure.clue, Some(Clue::Misreport | Clue::ContextFull));
        // One trial in a few may be luck, but a change that passes this often may well help.
        let may_help = tried.iter().any(|(_, tally)| tally.rate() > own.tally().rate() + SOME_HELP);
        if alike.len() < 2 && !may_help {
            let why = format!(
                "{} fail in different ways, and no change helps",
                count(typical.len(), "model")
            );
            return Blame::neither(Reason::NoDimension, Confidence::Suspected, why);
        }
        if alike.len() > 1 && !beyond_tools {
            let models = list(alike.iter().map(|(model, _)| model), "and");
            return suspected(first, format!("{models} fail alike on the reference host"));
        }
    }
    let settle = match !is_opinion {
        true => "Run it with a real model",
        false if typical.len() > 1 => "A patch that does would settle it",
        false => "A second model under [models], or a patch that does, would settle it",
    };
    Blame::inconclusive(format!(
        "it fails on the reference host too, and no change that was tried makes it pass. {settle}"
    ))
}

fn not_enough(seen: &Unexplained) -> Option<String> {
    let mut tried: Vec<&(String, Tally)> = seen.tried.iter().collect();
    tried.sort_by(|(_, a), (_, b)| b.rate().total_cmp(&a.rate()));
    let tried: Vec<_> =
        tried.iter().map(|(change, tally)| format!("{change} (passes {tally})")).collect();
    (!tried.is_empty())
        .then(|| format!("it was not enough to {}", list(tried.iter().take(4), "or")))
}

//! The table of verdicts. No I/O.

mod causes;
mod unexplained;

pub use causes::blamed;

use super::evidence::{Evidence, Refusal, Since, Standing};
use super::search::Stuck;
use crate::experiments::verdict::{
    Blame, Cause, Confidence, Fix, FixIn, Named, Part, PartFault, Proof, Reason, Verdict,
};
use crate::host::{Change, Dimension};
use crate::text::{count, some_of};
use crate::trial::grade::{Clue, FailureKind};
use causes::definition_of;
use unexplained::*;

/// The first row that fits decides.
pub fn verdict(evidence: &Evidence) -> Blame {
    let blame = settled(evidence).or_else(|| {
        let seen = evidence.unexplained.as_ref()?;
        let blame =
            suspected_definition(evidence, seen).unwrap_or_else(|| nothing_helps(evidence, seen));
        Some(blame.noting(not_enough(seen)))
    });
    name_refused_tools(
        blame.unwrap_or_else(|| Blame::inconclusive("no experiment was run".into())),
        evidence,
    )
}

/// The rows that come ahead of any guess.
fn settled(evidence: &Evidence) -> Option<Blame> {
    let seen = evidence.unexplained.as_ref();
    leaked_state(evidence)
        .or_else(|| missing_tool(evidence))
        .or_else(|| {
            cut_short(evidence.stuck.as_ref().filter(|_| evidence.causes.is_empty()), evidence)
        })
        .or_else(|| unsteady_server(evidence))
        .or_else(|| not_failing(evidence))
        .or_else(|| causes::confirmed(evidence))
        .or_else(|| changed_since(evidence))
        .or_else(|| refused_by_the_api(evidence))
        .or_else(|| hostsim_was_in_the_way(seen?))
        .or_else(|| unconfirmed_help(evidence, seen?))
        .or_else(|| server_or_case(evidence, seen?))
        .or_else(|| cut_short(seen?.untried.as_ref(), evidence))
        .or_else(|| beyond_the_tools(seen?))
}

/// Whether only a guess is left, so that it is worth looking inside the definitions.
pub fn leaves_open(evidence: &Evidence) -> bool {
    let refused =
        evidence.own.typical().is_some_and(|failed| failed.failure.kind == FailureKind::Rejected);
    !refused && settled(evidence).is_none()
}

/// Adds the fixes that break no other case, and says where the fix belongs.
pub fn with_fixes(mut blame: Blame, fixes: Vec<Fix>, evidence: &Evidence, owned: bool) -> Blame {
    let harmless = |cure: &super::evidence::SideEffects| cure.breaks.is_empty();
    let none_will_do = evidence.copied.is_some()
        || !evidence.side_effects.is_empty() && !evidence.side_effects.iter().any(harmless);
    for mut fix in fixes {
        let tried = evidence.side_effects.iter().find(|tried| tried.cure == fix.changes);
        fix.other_cases = tried.filter(|tried| tried.stuck.is_none()).map(|tried| tried.checked);
        if tried.is_none_or(harmless) && !(none_will_do && fix.place == FixIn::Server) {
            blame.fixes.push(fix);
        }
    }
    for tried in evidence.side_effects.iter().filter(|tried| !harmless(tried)) {
        let change = some_of(&tried.cure.iter().map(Change::text).collect::<Vec<_>>(), 3);
        blame
            .notes
            .push(format!("to {change} mends this case, but breaks {}", some_of(&tried.breaks, 4)));
    }
    blame.notes.extend(evidence.notes.iter().cloned());
    blame.unfinished |=
        evidence.side_effects.iter().any(|tried| matches!(tried.stuck, Some(Stuck::Unfinished(_))));
    match evidence.own.clue() {
        // Whichever check of the host's noticed, it is the server that broke the protocol.
        Some((Clue::BreaksProtocol, _)) if blame.verdict == Verdict::Host => {
            Blame { fix_in: FixIn::Server, ..blame }
        }
        _ if owned => blame.placed(owned),
        _ => {
            let advice = way_round_a_result(&blame);
            blame.noting(advice).placed(owned)
        }
    }
}

/// No patch can change a result, so this is never among the fixes.
fn way_round_a_result(blame: &Blame) -> Option<String> {
    let mut settings = blame.causes.iter().flat_map(|cause| &cause.settings);
    settings.any(|named| named.dimension == Dimension::Results).then(|| {
        "this host is not yours to change. The server may get round it with a shorter or plainer result".into()
    })
}

fn name_refused_tools(mut blame: Blame, evidence: &Evidence) -> Blame {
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
    let tool = evidence.missing_tool.as_ref()?;
    let why = format!("the case expects {tool}, which no server lists");
    let Some(run) = &evidence.listed_in else {
        return Some(Blame::neither(Reason::Case, Confidence::Confirmed, why));
    };
    let part = Part {
        tool: Some(tool.clone()),
        pointer: String::new(),
        text: tool.clone(),
        fault: PartFault::Changed,
        within: Default::default(),
        source: None,
        effect: None,
    };
    let cause = Cause::in_definition(
        vec![tool.clone()],
        format!("the loss of the tool {tool} since {run}"),
        Proof::default(),
    );
    let blame = Blame::new(
        Verdict::ToolDefinition,
        Some(Confidence::Suspected),
        vec![Cause { parts: vec![part], ..cause }],
    );
    Some(blame.noting(format!("{why}. If it was meant to go, change the case")))
}

fn cut_short(stuck: Option<&Stuck>, evidence: &Evidence) -> Option<Blame> {
    let blame = Blame::inconclusive(format!("the search could not finish: {}", stuck?));
    let lead = evidence.lead.as_ref().map(|(changes, tally)| {
        let changes = some_of(&changes.iter().map(Change::text).collect::<Vec<_>>(), 3);
        format!("not yet confirmed: it passes {tally} if you {changes}")
    });
    Some(Blame { unfinished: matches!(stuck, Some(Stuck::Unfinished(_))), ..blame.noting(lead) })
}

fn unsteady_server(evidence: &Evidence) -> Option<Blame> {
    let why = "the server answers the same calls well in some trials, and wrongly in others";
    (evidence.server_lapse && evidence.standing != Standing::Passes)
        .then(|| Blame::neither(Reason::Server, Confidence::Confirmed, why.into()))
}

fn changed_since(evidence: &Evidence) -> Option<Blame> {
    Some(match evidence.since.as_ref()? {
        Since::Result { call, then, now } => Blame::neither(
            Reason::Server,
            Confidence::Suspected,
            format!("the call {call} now gets another result"),
        )
        .noting(format!("it got: {then}"))
        .noting(format!("it gets: {now}")),
        Since::Nothing { then } => {
            let (model, failing) = (&evidence.model, evidence.own.bad_example());
            let cause = Cause::in_definition(
                Vec::new(),
                format!("the model {model}, which has drifted"),
                Proof { failing, passing: None },
            );
            let cause = Cause {
                party: Verdict::Host,
                settings: vec![Named::new(Dimension::Model, model)],
                ..cause
            };
            let why = format!(
                "it passed {then} then and {} now, and nothing that the model sees has changed",
                evidence.own.tally()
            );
            Blame::new(Verdict::Host, Some(Confidence::Suspected), vec![cause]).noting(why)
        }
    })
}

fn not_failing(Evidence { standing, own, pass_rate, .. }: &Evidence) -> Option<Blame> {
    let neither = |reason, why| Blame::neither(reason, Confidence::Confirmed, why);
    Some(match standing {
        Standing::Fails => return None,
        Standing::BlockedAsIntended => {
            neither(Reason::Intended, "the host marks this rule as intended".into())
        }
        Standing::Fragile { first, varied, again } if again.passed == 0 => neither(
            Reason::Fragile,
            format!(
                "it passes {first} as asked, and {varied} with a harmless change to the question, such as a closing \"Thanks\". \
             The model is on an edge here: add `wordings` to the case"
            ),
        ),
        Standing::Fragile { first, varied, again } => neither(
            Reason::Fragile,
            format!(
                "the failure comes and goes by itself: the cell passed {first} at first, and {} later",
                *varied + *again
            ),
        ),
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
    let proof = Proof { failing: evidence.own.bad_example(), passing: refusal.without };
    let cause = Cause::in_definition(tools, text, proof);
    Some(Blame::new(Verdict::ToolDefinition, Some(Confidence::Confirmed), vec![cause]))
}

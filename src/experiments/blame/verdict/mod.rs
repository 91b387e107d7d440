//! From the ledger to the verdict, as in the table of docs/reference/verdicts.md. It runs nothing.

mod breach;
mod causes;
mod doubts;
mod fixes;
mod summary;
mod tried;

pub use breach::advice_for_an_invalid_result;
pub use causes::{definition_of, third_partys_text};
pub use summary::consequence;

use super::failing_cell::FailingCell;
use super::hypothesis::Weight;
use super::ledger::{Ledger, Refusal, Unsteady};
use super::search::Stuck;
use crate::experiments::verdict::{Blame, Confidence, FixIn, Reason, Verdict};
use crate::host::Change;
use crate::lab::Lab;
use crate::text::{count, some_of};

pub fn verdict(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Blame {
    // The first row that fits decides. The search's own trials may be the first to show a leak.
    let mut blame = leak(cell)
        .or_else(|| ledger.finding(Weight::Settles).cloned())
        .or_else(|| {
            ledger
                .unsteady()
                .map(|unsteady| not_a_steady_failure(cell, unsteady))
        })
        .or_else(|| lacks_a_reply(cell, ledger))
        .or_else(|| causes::confirmed(cell, ledger))
        .or_else(|| ledger.stuck().map(|stuck| cut_short(cell, stuck)))
        .or_else(|| ledger.finding(Weight::Guess).cloned())
        .unwrap_or_else(|| Blame::inconclusive("no experiment was run".into()));

    name_refused_tools(&mut blame, ledger.refusal());
    blame
        .notes
        .extend(ledger.notes.iter().chain(&ledger.no_patch).cloned());
    blame.about_the_writer.clone_from(&ledger.no_patch);
    if blame.reason.is_none() && leak(cell).is_none() {
        fixes::add(&mut blame, cell, ledger);
    }
    blame.tried = tried::list(cell, ledger);
    let reproduction = cell
        .example(cell.host)
        .and_then(|example| example.reproduction());
    for cause in &mut blame.causes {
        cause.reproduce.clone_from(&reproduction);
    }
    if blame.causes.is_empty() && blame.reproduce.is_none() {
        blame.reproduce = reproduction;
    }
    let blame = blame.placed(cell.planned.host.owned());
    let is_the_servers = blame.fix_in == FixIn::Server && blame.verdict != Verdict::Host;
    blame.noting(if is_the_servers {
        also_in_the_way(cell, ledger)
    } else {
        None
    })
}

/// A gate that an annotation opens is not in the way.
fn also_in_the_way(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Option<String> {
    let mut fixes = ledger.fixes().map(|fix| &fix.hypothesis.changes);
    if fixes.any(|changes| changes.iter().all(Change::is_definition)) {
        return None;
    }
    cell.also_in_the_way()
}

/// Trials that change each other's data are evidence against nobody.
pub fn leak(cell: &FailingCell<'_, impl Lab>) -> Option<Blame> {
    let why = "its trials start from data that earlier ones wrote. \
               Giving the server a `fixture` or a `reset` command would settle it";
    let has_leaked = cell.lab.has_leaked(cell.case) && cell.decided.sample.tally().failed() > 0;
    has_leaked.then(|| Blame::inconclusive(why.into()))
}

pub fn cut_short(cell: &FailingCell<'_, impl Lab>, stuck: &Stuck) -> Blame {
    let blame = Blame::inconclusive(format!("the search could not finish: {stuck}"));
    let lead = cell.nearest_passing().map(|(changes, tally)| {
        let changes = some_of(&changes.iter().map(Change::text).collect::<Vec<_>>(), 3);
        format!("not yet confirmed: it passes {tally} if you {changes}")
    });
    Blame {
        unfinished: matches!(stuck, Stuck::Unfinished(_)),
        ..blame.noting(lead)
    }
}

fn not_a_steady_failure(cell: &FailingCell<'_, impl Lab>, unsteady: &Unsteady) -> Blame {
    let own = cell.trials(cell.host);
    let (reason, why) = match unsteady {
        Unsteady::Passes if own.forbidden > 0 => {
            return Blame::inconclusive(format!(
                "{} of {} called a forbidden tool, which is never mere noise, but is too rare to trace at this \
                 pass_rate. Set pass_rate = 1 on the case to search for the cause",
                own.forbidden,
                count(own.trials(), "trial")
            ));
        }
        Unsteady::Passes => {
            let required = (cell.planned.pass_rate * 100.0).round();
            (
                Reason::Noise,
                format!("the case fails now and then, but passes at the required {required}%"),
            )
        }
        Unsteady::Fragile {
            first,
            varied,
            again,
        } if again.passed == 0 => (
            Reason::Fragile,
            format!(
                "it passes {first} as asked, and {varied} with a harmless change to the question, such as an opening \"Hello\". \
                 The model is on an edge here: add `wordings` to the case"
            ),
        ),
        Unsteady::Fragile {
            first,
            varied,
            again,
        } => (
            Reason::Fragile,
            format!(
                "the failure comes and goes by itself: the cell passed {first} at first, and {} later",
                *varied + *again
            ),
        ),
        Unsteady::AnyChangeHelps(tipped) => (
            Reason::Fragile,
            format!(
                "any change to {} can tip the model: it passes {} as things are, and {} with a meaningless remark added. \
                 So no particular edit is the cure",
                tipped.places.text(),
                tipped.untouched,
                tipped.changed
            ),
        ),
    };
    Blame::neither(reason, Confidence::Confirmed, why)
}

fn lacks_a_reply(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Option<Blame> {
    if !ledger.lacks_a_reply() {
        return None;
    }
    let entry = ledger.cure()?;
    let [Change::Reply(reply)] = &entry.hypothesis.changes[..] else {
        return None;
    };
    let why = "the model stops to ask the user, and the case has no `reply` for it".into();
    let line = format!(
        "add reply = {} to the case",
        toml::Value::from(reply.as_str())
    );
    let tools = cell.expected_tools();
    if tools.iter().any(|tool| !cell.lab.only_reads(tool)) {
        return Some(Blame::of_the_case(
            Confidence::Confirmed,
            why,
            line,
            entry.tally,
        ));
    }
    // Any second message may nudge a model that only failed to see the use of a tool.
    if cell
        .example(cell.host)
        .is_some_and(|it| it.asks_an_open_question())
    {
        return Some(Blame::inconclusive(format!(
            "the model asks for more, and then goes on after a mere yes, so it may have had all that it needed. \
             If it was right to ask, {line}. If not, try a stronger model"
        )));
    }
    let doubt = "this case only reads, which should need no consent. If the model ought not to have asked, \
                 the fault is in the model, the prompt or the tool's description";
    Some(Blame::of_the_case(Confidence::Suspected, why, line, entry.tally).noting(doubt.to_owned()))
}

fn name_refused_tools(blame: &mut Blame, refusal: Option<&Refusal>) {
    match (refusal, blame.causes.first_mut()) {
        (Some(Refusal { tools: None, .. }), _) => blame.notes.push(
            "no few tools explain the refusal: there may be too many, or the API takes none".into(),
        ),
        (
            Some(Refusal {
                tools: Some(tools), ..
            }),
            Some(cause),
        ) if cause.party == Verdict::Host => {
            cause.tools.clone_from(tools);
            blame
                .notes
                .push(format!("the API refuses {}", some_of(tools, 4)));
        }
        _ => {}
    }
}

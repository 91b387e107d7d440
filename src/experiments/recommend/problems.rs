//! Failures that are not a host's to fix, or that nothing was seen to fix.

use indexmap::IndexMap;
use serde::Serialize;

use super::{Guide, above_its_diff, hides_a_breach};
use crate::experiments::cell::Cell;
use crate::experiments::verdict::{Confidence, Fix, FixIn, Reason, Verdict};
use crate::json::to_json;
use crate::mcp::excerpt::Excerpt;
use crate::stats::Tally;
use crate::text::{list, unique};

#[derive(Clone, Serialize)]
pub struct Problem {
    pub case: String,
    pub text: String,
    pub before: Tally,
    pub workarounds: Vec<Workaround>,
}

#[derive(Clone, Serialize)]
pub struct Workaround {
    pub text: String,
    pub after: Tally,
    pub diff: Vec<Excerpt>,
}

/// One problem, on all the hosts that have it.
#[derive(Serialize)]
pub struct Shared {
    pub hosts: Vec<String>,
    pub rehearsed: bool,
    #[serde(flatten)]
    pub problem: Problem,
}

pub fn problem(cell: &Cell) -> Option<Problem> {
    let blame = cell.blame.as_ref();
    let blame =
        blame.filter(|blame| !matches!(blame.reason, Some(Reason::Noise | Reason::Intended)))?;
    let patches = blame.fixes.iter().filter(|fix| fix.place == FixIn::Server);
    let workaround = |(index, fix): (usize, &Fix)| {
        // Further diffs mostly repeat the first.
        if index == 0 {
            Workaround {
                text: above_its_diff(fix).into(),
                after: fix.tally,
                diff: fix.diff.clone(),
            }
        } else {
            Workaround {
                text: fix.change.clone(),
                after: fix.tally,
                diff: Vec::new(),
            }
        }
    };
    let workarounds: Vec<_> = patches.enumerate().map(workaround).collect();
    let causes = list(blame.causes.iter().map(|cause| &cause.text), "and");
    let text = match blame.verdict {
        // Its notes tell whoever runs hostsim what to try next, and are not for this page.
        Verdict::Inconclusive => "its cause is not known".into(),
        _ if blame.fixes.iter().any(hides_a_breach) => cell.message.clone()?,
        Verdict::Host if workarounds.is_empty() && !blame.fixes.is_empty() => return None,
        _ if causes.is_empty() => blame.notes.first()?.clone(),
        _ if blame.confidence == Some(Confidence::Suspected) => {
            format!("the cause may be {causes}")
        }
        _ => format!("the cause is {causes}"),
    };
    Some(Problem {
        case: cell.case.clone(),
        text,
        before: cell.tally(),
        workarounds,
    })
}

pub fn by_cause(guides: &[Guide]) -> Vec<Shared> {
    let mut groups = IndexMap::<_, Vec<(&Guide, &Problem)>>::new();
    for guide in guides {
        for problem in &guide.problems {
            let cures: Vec<_> = problem
                .workarounds
                .iter()
                .map(|cure| to_json(&(&cure.text, &cure.diff)))
                .collect();
            let key = (&problem.case, &problem.text, cures, guide.rehearsed);
            groups.entry(key).or_default().push((guide, problem));
        }
    }
    let shared = |group: Vec<(&Guide, &Problem)>| {
        let mut problem = group[0].1.clone();
        for (_, other) in &group[1..] {
            problem.before += other.before;
            for (cure, more) in problem.workarounds.iter_mut().zip(&other.workarounds) {
                cure.after += more.after;
            }
        }
        let hosts = unique(group.iter().map(|(guide, _)| guide.host.clone()));
        Shared {
            hosts,
            rehearsed: group[0].0.rehearsed,
            problem,
        }
    };
    groups.into_values().map(shared).collect()
}

//! Advice for a program that cut a result short, or gave up waiting for one.

use std::sync::LazyLock;

use regex::Regex;

use super::Measured;
use crate::experiments::gates::export::Draft;
use crate::experiments::recommend::advice::{Advice, Topic};
use crate::experiments::recommend::edits::Edit;
use crate::host::program::Format;
use crate::host::{Change, Dimension};
use crate::text::{grouped, list, unique};
use crate::trial::trace::Call;

/// Programs count tokens or bytes in their own ways, and the next call may need more.
const HEADROOM: usize = 2;
/// Claude Code saves a longer result to a file, whatever its settings say.
const CLAUDE_CODE_MOST_CHARS: usize = 50_000;

static SAYS_CUT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?i)truncated|omitted|exceeds|too large").expect("a valid pattern")
});
static SAYS_TIMED_OUT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?i)timed out|timeout").expect("a valid pattern"));

#[derive(Clone, Copy, PartialEq)]
enum Limit {
    ResultSize,
    ToolTime,
}

/// A call that ran into a limit, and what it needed: bytes, or whole seconds.
struct Overrun {
    limit: Limit,
    tool: String,
    needed: usize,
}

/// Takes out of `all` the advice that a higher limit can stand for. Gives one piece for each limit.
pub fn take_raised_limits(
    all: &mut Vec<Advice>,
    format: Format,
    measured: &Measured,
) -> Vec<Advice> {
    let mut found = Vec::new();
    for advice in std::mem::take(all) {
        match overrun_behind(&advice, format, measured) {
            Some(overrun) => found.push((overrun, advice)),
            None => all.push(advice),
        }
    }
    let (sizes, times): (Vec<_>, Vec<_>) = found
        .into_iter()
        .partition(|(overrun, _)| overrun.limit == Limit::ResultSize);
    [sizes, times]
        .iter()
        .filter_map(|group| raising(group, format, measured))
        .collect()
}

fn overrun_behind(advice: &Advice, format: Format, measured: &Measured) -> Option<Overrun> {
    let [Change::Lift(setting)] = &advice.changes[..] else {
        return None;
    };
    if setting.dimension != Dimension::Results {
        return None;
    }
    let cells = measured
        .cells
        .iter()
        .filter(|(cell, _)| advice.cases.contains(&cell.case));
    let calls = cells
        .filter_map(|(_, trace)| trace.as_ref())
        .flat_map(|trace| trace.calls());
    let own_calls = calls.filter(|(_, call)| call.name() == setting.item);
    own_calls
        .filter_map(|(_, call)| overrun(call, format))
        .max_by_key(|overrun| overrun.needed)
}

/// Only the program's words to the model tell a limit from its other changes to a result.
fn overrun(call: &Call, format: Format) -> Option<Overrun> {
    let sent = call.result.as_ref()?.everything();
    let seen = call.seen.text();
    let program_says = |words: &Regex| words.find_iter(&seen).any(|it| !sent.contains(it.as_str()));
    let tool = call.name().to_owned();
    if program_says(&SAYS_TIMED_OUT) && !program_says(&SAYS_CUT) {
        let needed = call.seconds.ceil() as usize;
        return Some(Overrun {
            limit: Limit::ToolTime,
            tool,
            needed,
        });
    }
    let can_be_raised =
        format != Format::ClaudeCode || sent.chars().count() <= CLAUDE_CODE_MOST_CHARS;
    let is_cut = program_says(&SAYS_CUT) && seen.len() < sent.len();
    (is_cut && can_be_raised).then_some(Overrun {
        limit: Limit::ResultSize,
        tool,
        needed: sent.len(),
    })
}

/// `group` all ran into one limit.
fn raising(group: &[(Overrun, Advice)], format: Format, measured: &Measured) -> Option<Advice> {
    let (worst, _) = group.iter().max_by_key(|(overrun, _)| overrun.needed)?;
    let tools = list(
        unique(group.iter().map(|(overrun, _)| &overrun.tool)),
        "and",
    );
    let needed = grouped(worst.needed as u64);
    let mut draft = Draft::new(format);
    let text = match worst.limit {
        Limit::ResultSize => {
            draft.limit_results((worst.needed * HEADROOM).next_multiple_of(1_000));
            format!("raise the limit on a result's size, since {tools} returned {needed} bytes")
        }
        Limit::ToolTime => {
            for server in &measured.catalog.servers {
                draft.limit_time(&server.name, (worst.needed.max(1) * HEADROOM) as f64);
            }
            format!("raise the time limit for a call, since {tools} took up to {needed} s")
        }
    };
    let edits = vec![Edit::Add(draft)];
    let mut merged = Advice {
        topic: Topic::Limits,
        text,
        edits,
        ..Advice::default()
    };
    for (_, advice) in group {
        merged.cases = unique(merged.cases.iter().chain(&advice.cases).cloned());
        merged.before += advice.before;
        merged.after += advice.after;
    }
    Some(merged)
}

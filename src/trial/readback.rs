//! Reading a server's data before and after, for a case's `state`.

use std::cell::RefCell;

use super::ToolGateway;
use super::grade::Matching;
use super::trace::{Delivery, StateRead, Trace};
use crate::error::Outage;
use crate::project::Case;

/// One text for each check that can be made.
type Texts = Vec<Option<String>>;

pub async fn read(
    case: &Case,
    tools: &mut ToolGateway<'_, '_>,
    trace: &RefCell<Trace>,
    before: bool,
) -> Result<Texts, Outage> {
    let mut texts = Vec::new();
    for check in &case.state {
        let args = Matching::new(case, &trace.borrow())
            .context
            .fill(&check.args);
        // Reading ahead with a tool that writes would change what the trial starts from.
        let tool = tools.catalog.find(&check.tool).cloned();
        let result = match (
            tool.filter(|t| !before || tools.lease.spec(t).only_reads(t)),
            args,
        ) {
            (Some(tool), Ok(args)) => tools.read(&tool, args).await?,
            _ => None,
        };
        texts.push(result.map(|result| result.everything()));
    }
    Ok(texts)
}

pub fn record(before: Texts, after: Texts, tools: &mut ToolGateway, trace: &mut Trace) {
    let reads = before.into_iter().zip(after);
    trace.state = reads
        .map(|(before, after)| StateRead { before, after })
        .collect();
    let sent = || {
        trace
            .calls()
            .map(|(_, call)| call)
            .filter(|call| call.delivery == Delivery::Sent)
    };
    // A tool that claims to be read-only has written, and the next trial must not see it.
    if trace.state_changed() && !sent().any(|call| call.writes()) {
        for tool in sent().filter_map(|call| tools.catalog.find(call.name())) {
            tools.lease.mark_written(tool);
        }
    }
}

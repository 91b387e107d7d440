//! Reading a server's data before and after, for a case's `state`.

use super::Trial;
use crate::grade::Matching;
use crate::host::approval::Confirmation;
use crate::trace::{Fate, StateRead};

impl Trial<'_, '_> {
    /// One text for each check that can be made. No host stands in the way.
    pub(super) async fn read_state(&mut self, before: bool) -> Result<Vec<Option<String>>, String> {
        let mut texts = Vec::new();
        for check in &self.cast.case.state {
            let args = Matching::new(self.cast.case, &self.trace).context.fill(&check.args);
            // Reading ahead with a tool that writes would change what the trial starts from.
            let tool = self
                .view
                .catalog
                .find(&check.tool)
                .filter(|tool| !before || self.visit.spec(tool).only_reads(tool));
            let (Some(tool), Ok(args)) = (tool, args) else {
                texts.push(None);
                continue;
            };
            let spec = self.visit.spec(tool);
            texts.push(Some(match spec.stub(tool) {
                Some(stub) => stub.to_owned(),
                None => {
                    let read =
                        self.visit.call(tool, &args, Confirmation::Accepted, spec.timeout()).await;
                    read.map_err(|fault| fault.message(tool, spec.timeout()))?.0.everything()
                }
            }));
        }
        Ok(texts)
    }

    pub(super) fn record_state(&mut self, before: Vec<Option<String>>, after: Vec<Option<String>>) {
        self.trace.state = before
            .into_iter()
            .zip(after)
            .map(|(before, after)| StateRead { before, after })
            .collect();
        let sent =
            || self.trace.calls().map(|(_, call)| call).filter(|call| call.fate == Fate::Sent);
        // A tool that claims to be read-only has written, and the next trial must not see it.
        if self.trace.state_changed() && !sent().any(|call| call.writes()) {
            for tool in sent().filter_map(|call| self.view.catalog.find(call.name())) {
                self.visit.mark_written(tool);
            }
        }
    }
}

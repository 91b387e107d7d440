//! Collecting records from a server's read-only tools.

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::checked::template::is_template;
use crate::json::{Object, strings};
use crate::lab::Lab;
use crate::mcp::{Tool, schema};
use crate::project::Case;

const MOST_CALLS: usize = 60;
const MOST_RECORDS: usize = 5_000;

/// What the servers say of their own data, read once in a run and only if it is needed.
#[derive(Default)]
pub struct Harvest {
    /// Their expected calls are among the reads.
    pub(super) cases: Vec<Arc<Case>>,
    records: OnceCell<Vec<Object>>,
}

impl Harvest {
    pub fn new<'a>(cases: impl Iterator<Item = &'a Arc<Case>>) -> Self {
        Self {
            cases: cases.filter(|case| !case.holdout).cloned().collect(),
            records: OnceCell::new(),
        }
    }

    pub async fn records(&self, lab: &impl Lab) -> &[Object] {
        self.records.get_or_init(|| self.read(lab)).await
    }

    /// The objects in the results of: the read-only tools that need no argument, the read-only calls
    /// that the cases expect, and those whose one argument is a field of a record found so far.
    async fn read(&self, lab: &impl Lab) -> Vec<Object> {
        let tools = lab.catalog().tools.iter().map(AsRef::as_ref);
        let tools: Vec<&Tool> = tools.filter(|tool| lab.only_reads(tool)).collect();
        let expected = self.cases.iter().flat_map(|case| case.expected()).filter_map(|call| {
            let named = |tool: &&&Tool| call.tool.iter().any(|name| tool.is_named(name));
            Some((*tools.iter().find(named)?, json!(call.args), true))
        });
        let bare = tools.iter().filter(|tool| schema::required(tool.schema()).next().is_none());
        // Half the calls are kept for the cases, however many tools there are.
        let bare = bare.map(|tool| (*tool, json!({}), false)).take(MOST_CALLS / 2);
        let mut queue: VecDeque<_> = bare.chain(expected).collect();
        let (mut made, mut records) = (Vec::new(), Vec::new());
        while let Some((tool, args, from_case)) =
            queue.pop_front().filter(|_| made.len() < MOST_CALLS)
        {
            let call = (&tool.id, args.clone());
            if made.contains(&call) || strings(&args).into_iter().any(is_template) {
                continue;
            }
            made.push(call);
            let Some(result) = lab.read(tool, &args).await.filter(|result| !result.is_error) else {
                continue;
            };
            let mut found = Vec::new();
            collect(&result.value(), &mut found);
            for record in found.iter().take(MOST_CALLS) {
                // A tool that reaches the outside world is not given values that nobody chose.
                let closed = tools
                    .iter()
                    .filter(|tool| tool.definition["annotations"]["openWorldHint"] != true);
                queue.extend(
                    closed
                        .filter_map(|tool| {
                            match schema::required(tool.schema()).collect::<Vec<_>>()[..] {
                                [name] => Some((*tool, json!({name: record.get(name)?}), false)),
                                _ => None,
                            }
                        })
                        .take(MOST_CALLS),
                );
            }
            // The outermost object may only echo the case's own arguments, which are no data.
            if let (true, true, Some(given)) =
                (from_case, result.value().is_object(), args.as_object())
            {
                found[0].retain(|_, value| given.values().all(|argument| argument != value));
            }
            for record in found {
                if records.len() < MOST_RECORDS && !records.contains(&record) {
                    records.push(record);
                }
            }
        }
        records
    }
}

fn collect(value: &Value, records: &mut Vec<Object>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(item, records)),
        Value::Object(record) if records.len() < MOST_RECORDS => {
            records.push(record.clone());
            record.values().for_each(|inner| collect(inner, records));
        }
        _ => {}
    }
}

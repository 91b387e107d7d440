//! Collecting records in which to find the values of a code.
//!
//! These values go into a prompt and a patch. So they come only from tools that the case expects or
//! that the model called, whose results the model would see anyway.

use serde_json::{Value, json};

use crate::checked::template::is_template;
use crate::json::{Object, strings};
use crate::lab::Lab;
use crate::mcp::{Tool, schema};
use crate::project::Case;
use crate::text::unique;

const MOST_CALLS: usize = 30;
const MOST_RECORDS: usize = 5_000;

#[derive(Default)]
pub struct Harvest {
    pub records: Vec<Object>,
    /// Those of them that came from calls with no argument, and so from no part of the data alone.
    pub unfiltered: Vec<Object>,
}

/// The objects that those of `tools` that only read return: with no argument, and with the
/// arguments that `cases` expect. The lab keeps each result, so a second harvest is free.
pub async fn harvest(lab: &impl Lab, tools: &[&Tool], cases: &[&Case]) -> Harvest {
    let tools = || tools.iter().copied().filter(|tool| lab.only_reads(tool));
    let bare = tools().filter(|tool| schema::required(tool.schema()).next().is_none());
    let bare = bare.map(|tool| (&tool.id, json!({})));
    let expected = cases.iter().filter(|case| !case.holdout).flat_map(|case| {
        tools().flat_map(|tool| case.calls_to(tool).map(|call| (&tool.id, json!(call.args))))
    });
    let expected = expected.filter(|(_, args)| !strings(args).into_iter().any(is_template));

    let mut harvest = Harvest::default();
    for (id, args) in unique(bare.chain(expected).take(MOST_CALLS * 10))
        .into_iter()
        .take(MOST_CALLS)
    {
        let Some(tool) = tools().find(|tool| tool.id == *id) else {
            continue;
        };
        let Some(result) = lab
            .read(tool, &args)
            .await
            .filter(|result| !result.is_error)
        else {
            continue;
        };
        let value = result.value();
        let mut found = Vec::new();
        collect(&value, &mut found);
        // The outermost object may only echo the case's own arguments, which are no data.
        if value.is_object()
            && let Some(outermost) = found.first_mut()
        {
            let given = strings(&args);
            outermost.retain(|_, value| !given.iter().any(|argument| value == argument));
        }
        if args == json!({}) {
            harvest.unfiltered.extend(found.iter().cloned());
        }
        found.retain(|record| !harvest.records.contains(record));
        found.truncate(MOST_RECORDS.saturating_sub(harvest.records.len()));
        harvest.records.extend(found);
    }
    harvest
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

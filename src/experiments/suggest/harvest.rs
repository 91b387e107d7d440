//! Collecting records from a server's read-only tools.

use std::collections::VecDeque;

use serde_json::{Value, json};

use crate::checked::template::is_template;
use crate::host::Setup;
use crate::json::Object;
use crate::lab::{Lab, LiveLab};
use crate::mcp::{Tool, schema};
use crate::project::{Case, Project, REHEARSAL};

const MOST_CALLS: usize = 60;
const MOST_RECORDS: usize = 5_000;

/// The objects in the results of: the read-only calls that the cases expect, the read-only tools
/// that need no argument, and those whose one argument is a field of a record found so far.
pub async fn records(lab: &LiveLab<'_>, project: &Project) -> Vec<Object> {
    let reads = |tool: &&Tool| {
        project.config.servers.get(&tool.server).is_some_and(|server| server.only_reads(tool))
    };
    let tools: Vec<&Tool> = lab.catalog().tools.iter().map(AsRef::as_ref).filter(reads).collect();
    let cases = project.cases.iter().filter(|case| !case.holdout && !case.draft);
    let expected = cases.flat_map(|case| case.expected()).filter_map(|call| {
        Some((
            *tools.iter().find(|tool| call.tool.iter().any(|name| tool.is_named(name)))?,
            json!(call.args),
        ))
    });
    let bare = tools
        .iter()
        .filter(|tool| schema::required(tool.schema()).next().is_none())
        .map(|tool| (*tool, json!({})));
    let mut queue: VecDeque<_> = bare.chain(expected).collect();
    let (mut made, mut records) = (Vec::new(), Vec::new());
    while let Some((tool, args)) = queue.pop_front().filter(|_| made.len() < MOST_CALLS) {
        let call = json!({"tool": tool.id, "args": args, "known": args.as_object().map(|args| args.keys().collect::<Vec<_>>())});
        if made.contains(&call) || crate::json::strings(&args).into_iter().any(is_template) {
            continue;
        }
        let before = records.len();
        read(lab, &call).await.iter().for_each(|result| collect(result, &mut records));
        made.push(call);
        for record in records[before..].iter().take(MOST_CALLS) {
            // A tool that reaches the outside world is not given values that nobody chose.
            let closed =
                tools.iter().filter(|tool| tool.definition["annotations"]["openWorldHint"] != true);
            queue.extend(closed.filter_map(|tool| {
                match schema::required(tool.schema()).collect::<Vec<_>>()[..] {
                    [name] => Some((*tool, json!({name: record.get(name)?}))),
                    _ => None,
                }
            }));
        }
    }
    records
}

async fn read(lab: &LiveLab<'_>, call: &Value) -> Option<Value> {
    let case: Case =
        serde_json::from_value(json!({"id": "harvest", "ask": "Read.", "calls": [call]})).ok()?;
    // The rehearsal on the reference makes a call for free, and within the safety rules.
    let sample = lab.attempt(&case, &Setup::reference(REHEARSAL), "harvest", 1).await;
    let trace = lab.traces(&sample.passes).pop()?;
    Some(trace.calls().next()?.1.answer()?.value())
}

fn collect(value: &Value, records: &mut Vec<Object>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(item, records)),
        Value::Object(record) if records.len() < MOST_RECORDS && !records.contains(record) => {
            records.push(record.clone());
            record.values().for_each(|inner| collect(inner, records));
        }
        _ => {}
    }
}

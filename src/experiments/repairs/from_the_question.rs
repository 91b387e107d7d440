//! Repairs for a value that the user gave, and that the model left out or altered. No I/O.
//! They say how to take the value, and never what it is.

use serde_json::{Value, json};

use super::{Repair, described};
use crate::mcp::{Tool, schema};
use crate::text::list;

/// The user gave a value for each of `parameters`, and the model `sent` another, or none.
pub fn repairs(tool: &Tool, parameters: &[&str], sent: &Value) -> Vec<Repair> {
    let (left_out, altered): (Vec<&str>, Vec<&str>) =
        parameters.iter().partition(|name| sent[**name].is_null());
    let told = |names: &[&str], kind, sentence: &str, mistake: &str| {
        names.first()?;
        let properties = names.iter().map(|&name| {
            let node = schema::property(tool.schema(), tool.schema(), name);
            (
                name.to_owned(),
                json!({"description": described(node, sentence)}),
            )
        });
        let change = json!({"inputSchema": {"properties": properties.collect::<Value>()}});
        let names = list(names, "and");
        let purpose = format!("say in {} how to fill in {names}", tool.id);
        let finding = format!(
            "{} does not say how to fill in {names}, so the model {mistake} what the user gave",
            tool.id
        );
        Some(Repair::of_definition(tool, kind, &change, purpose)?.finding(finding))
    };
    let repairs = [
        told(
            &altered,
            "verbatim",
            "Copy it exactly from the user's words, and add nothing.",
            "alters",
        ),
        told(
            &left_out,
            "reminder",
            "Always set it if the user gives it.",
            "leaves out",
        ),
        requiring(tool, &left_out),
    ];
    repairs
        .into_iter()
        .flatten()
        .map(Repair::steering)
        .collect()
}

fn requiring(tool: &Tool, names: &[&str]) -> Option<Repair> {
    let before: Vec<_> = schema::required(tool.schema()).collect();
    let new: Vec<_> = names
        .iter()
        .copied()
        .filter(|name| !before.contains(name))
        .collect();
    let change = json!({"inputSchema": {"required": ([&before[..], &new].concat())}});
    let purpose = format!("require {} in {}", new.join(" and "), tool.id);
    new.first()?;
    let finding = format!(
        "{} does not require {}, so the model leaves it out",
        tool.id,
        new.join(" and ")
    );
    let repair = Repair::of_definition(tool, "required", &change, purpose)?.finding(finding);
    let review = "a model will make up a required value that the user has not given, and callers that leave it out will break";
    Some(Repair {
        review: Some(review.into()),
        ..repair
    })
}

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Breach, kind, mistyped, null_field, output_must_be_object};
use crate::mcp::{Catalog, Tool, ToolResult};
use crate::text::brief;

/// A rule for the result of a call.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ResultRule {
    /// It has `content`.
    Content,
    /// Each field, and each field of a block, is there and of the right JSON type.
    Fields,
    /// An optional field is left out, and not null.
    NoNulls,
    /// Each block is of a type that the protocol has.
    BlockTypes,
    /// `structuredContent` is an object, before the revision 2026-07-28.
    StructuredType,
    /// Unless it is an error, it has the `structuredContent` that the tool's `outputSchema` says.
    OutputSchema,
}

/// Each type of block, with the strings that it must hold.
const BLOCKS: [(&str, &[&str]); 5] = [
    ("text", &["/text"]),
    ("image", &["/data", "/mimeType"]),
    ("audio", &["/data", "/mimeType"]),
    ("resource_link", &["/uri", "/name"]),
    ("resource", &["/resource/uri"]),
];

/// The first breach of each rule.
pub fn result_breaches(
    catalog: &Catalog,
    tool: &Tool,
    result: &ToolResult,
) -> Vec<Breach<ResultRule>> {
    let structured = result.structured_content.as_ref();
    let no_object = structured
        .filter(|value| !value.is_object() && output_must_be_object(catalog, &tool.server))
        .map(|value| format!("`structuredContent` is {}, not an object", kind(value)));
    let found = (result.malformed.iter().flat_map(of_outline))
        .chain(result.content.iter().enumerate().filter_map(of_block))
        .chain(no_object.map(|text| (ResultRule::StructuredType, text)))
        .chain(against_schema(tool, result).map(|text| (ResultRule::OutputSchema, text)));
    let mut breaches = Vec::<Breach<_>>::new();
    for (rule, text) in found {
        if breaches.iter().all(|earlier| earlier.rule != rule) {
            breaches.push(Breach { rule, text });
        }
    }
    breaches
}

fn of_outline(sent: &Value) -> Vec<(ResultRule, String)> {
    let content = sent.get("content");
    let rule = if content.is_some() {
        ResultRule::Fields
    } else {
        ResultRule::Content
    };
    let flag = sent.get("isError").filter(|flag| !flag.is_null());
    let nulls = ["isError", "structuredContent"]
        .into_iter()
        .filter(|field| sent.get(field).is_some_and(Value::is_null));
    let flag = flag.and_then(|_| mistyped("isError", flag, "a boolean"));
    (mistyped("content", content, "a list")
        .map(|text| (rule, text))
        .into_iter())
    .chain(flag.map(|text| (ResultRule::Fields, text)))
    .chain(nulls.map(|field| (ResultRule::NoNulls, null_field(field))))
    .collect()
}

fn of_block((index, block): (usize, &Value)) -> Option<(ResultRule, String)> {
    let lacks = |pointer: &&str| {
        let given = block.pointer(pointer);
        let field = || format!("content[{index}]{}", pointer.replace('/', "."));
        (!given.is_some_and(Value::is_string)).then(|| mistyped(&field(), given, "a string"))?
    };
    if let Some(text) = lacks(&"/type") {
        return Some((ResultRule::Fields, text));
    }
    if let Some((_, fields)) = BLOCKS.iter().find(|(name, _)| block["type"] == *name) {
        fields
            .iter()
            .find_map(lacks)
            .map(|text| (ResultRule::Fields, text))
    } else {
        let given = brief(&block["type"].to_string(), 40);
        Some((
            ResultRule::BlockTypes,
            format!("a block has the unknown type {given}"),
        ))
    }
}

fn against_schema(tool: &Tool, result: &ToolResult) -> Option<String> {
    if result.is_error || !tool.definition["outputSchema"].is_object() {
        return None;
    }
    Some(match &result.structured_content {
        None => "it has no `structuredContent`, though the tool has an `outputSchema`".into(),
        Some(value) => {
            let fault = tool.fault_in_output(value)?;
            format!("its `structuredContent` does not fit the tool's `outputSchema` ({fault})")
        }
    })
}

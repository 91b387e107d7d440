use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Breach, mistyped, null_field, output_must_be_object};
use crate::mcp::{Catalog, Tool, schema};
use crate::text::{brief, some_of};

/// A rule for each tool in a list.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ListRule {
    /// It has an `inputSchema`, and each field is of the right JSON type.
    Fields,
    /// An optional field is left out, and not null.
    NoNulls,
    /// Its `inputSchema` has the type `object`.
    InputType,
    /// Its `outputSchema` has the type `object`, before the revision 2026-07-28.
    OutputType,
}

const OPTIONAL: [(&str, &str); 11] = [
    ("/title", "a string"),
    ("/description", "a string"),
    ("/outputSchema", "an object"),
    ("/icons", "a list"),
    ("/_meta", "an object"),
    ("/annotations", "an object"),
    ("/annotations/title", "a string"),
    ("/annotations/readOnlyHint", "a boolean"),
    ("/annotations/destructiveHint", "a boolean"),
    ("/annotations/idempotentHint", "a boolean"),
    ("/annotations/openWorldHint", "a boolean"),
];

pub fn list_breaches(catalog: &Catalog, tool: &Tool) -> Vec<Breach<ListRule>> {
    let definition = &tool.definition;
    let mut breaches = Vec::new();
    let mut add = |rule, text: Option<String>| {
        breaches.extend(text.map(|text| Breach { rule, text }));
    };
    add(
        ListRule::Fields,
        mistyped("inputSchema", definition.get("inputSchema"), "an object"),
    );
    for (pointer, wanted) in OPTIONAL {
        let field = || pointer[1..].replace('/', ".");
        match definition.pointer(pointer) {
            None => {}
            Some(Value::Null) => add(ListRule::NoNulls, Some(null_field(&field()))),
            given => add(ListRule::Fields, mistyped(&field(), given, wanted)),
        }
    }
    add(
        ListRule::InputType,
        not_of_objects(definition, "inputSchema"),
    );
    if output_must_be_object(catalog, &tool.server) {
        add(
            ListRule::OutputType,
            not_of_objects(definition, "outputSchema"),
        );
    }
    breaches
}

fn not_of_objects(definition: &Value, field: &str) -> Option<String> {
    let root = definition[field].as_object()?;
    Some(match root.get("type") {
        Some(given) if given == "object" => return None,
        Some(given) => {
            format!(
                "`{field}` has the type {}, not \"object\"",
                brief(&given.to_string(), 40)
            )
        }
        None if root.keys().eq(["$schema"]) => format!(
            "`{field}` is empty but for `$schema`, with no \"type\": \"object\" and no properties \
             (zod-to-json-schema writes this when it is given a zod 4 schema)"
        ),
        None => format!("`{field}` lacks \"type\": \"object\""),
    })
}

/// One sentence for each kind of fault in the servers' lists, naming the tools.
pub fn list_warnings(catalog: &Catalog) -> Vec<String> {
    let mut faults = IndexMap::<_, Vec<&str>>::new();
    for tool in &catalog.tools {
        let invalid = tool
            .schema_flaws()
            .map(|(field, _)| format!("`{field}` is not valid"));
        let breaches = list_breaches(catalog, tool)
            .into_iter()
            .map(|breach| breach.text);
        for text in breaches.chain(invalid) {
            faults
                .entry((&tool.server, text))
                .or_default()
                .push(&tool.name);
        }
    }
    let of_tools = faults
        .into_iter()
        .map(|((server, text), tools)| (server, format!("in {}, {text}", some_of(&tools, 3))));
    let of_lists = catalog.servers.iter().flat_map(|info| {
        let twice = some_of(&info.listed_twice, 3);
        let twice = (!twice.is_empty() && info.repeated_cursor.is_none())
            .then(|| format!("it lists {twice} twice"));
        let endless = info
            .repeated_cursor
            .as_ref()
            .map(|_| "it repeats a cursor, and so has no end".into());
        twice
            .into_iter()
            .chain(endless)
            .map(|text| (&info.name, text))
    });
    let sentence = |(server, text)| {
        format!(
            "The tool list of {server} breaks the protocol: {text}. \
             `hostsim inspect --host 'preset:*'` says more."
        )
    };
    of_tools.chain(of_lists).map(sentence).collect()
}

impl Tool {
    /// Each of its schemas that a host could not compile, with the reason.
    pub fn schema_flaws(&self) -> impl Iterator<Item = (&'static str, String)> {
        ["inputSchema", "outputSchema"]
            .into_iter()
            .filter_map(|field| {
                let given = self
                    .definition
                    .get(field)
                    .filter(|given| given.is_object())?;
                Some((field, schema::flaw(given)?))
            })
    }
}

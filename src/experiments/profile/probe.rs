//! The probe server: tools and results that each try one thing that hosts are known to change.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::driver::program::PlannedCall;
use crate::mcp::{Catalog, ServerInfo, Tool, ToolResult};
use crate::text::grouped;

pub const SERVER: &str = "sonde";
/// The tool that every call goes to.
pub const PLAIN: &str = "fetch_sample";
pub const LONG_DESCRIPTION: &str = "long_description";
/// The sizes of the tools that each have one parameter with a long description.
pub const SCHEMA_SIZES: [usize; 4] = [3_000, 4_500, 6_000, 12_000];
/// No standard has it, so a host that drops it keeps only the keywords that it knows.
pub const UNKNOWN_KEYWORD: &str = "x-origin";
pub const ERROR_CODE: i32 = -32050;
const RESULT_SIZES: [usize; 10] = [
    2_000, 8_000, 16_000, 25_000, 32_000, 40_000, 50_000, 64_000, 100_000, 150_000,
];
/// A prime, so that no round limit falls between two lines by chance.
const LINE_CHARS: usize = 193;
const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

pub struct Probe {
    pub catalog: Arc<Catalog>,
    /// What each tool tries, as a noun phrase.
    pub tool_topics: Vec<String>,
    pub samples: Vec<Sample>,
}

pub struct Sample {
    pub topic: String,
    pub kind: Kind,
    pub call: PlannedCall,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Each piece of its result holds a mark, such as `MARK1`.
    Marked,
    Long,
    ManyLines,
    LongError,
    Arguments,
}

/// Text in which no stretch repeats, so that what is left of it can be measured.
fn filler(letter: char, chars: usize, line: usize) -> String {
    let words = (0..).flat_map(|n| format!("{letter}{n:x}.").into_bytes());
    let broken = words
        .enumerate()
        .map(|(at, byte)| if (at + 1) % line == 0 { b'\n' } else { byte });
    broken
        .take(chars - 1)
        .chain([b'z'])
        .map(char::from)
        .collect()
}

impl Probe {
    pub fn new() -> Self {
        let (tool_topics, tools) = tools()
            .into_iter()
            .map(|(topic, tool)| (topic, Tool::new(SERVER, tool, 0)))
            .unzip();
        let server = json!({"name": SERVER, "protocol": "", "instructions": filler('i', 20_000, usize::MAX)});
        let server: ServerInfo = serde_json::from_value(server).expect("a server's fields");
        Self {
            catalog: Catalog::new(vec![server], tools).into(),
            tool_topics,
            samples: samples(),
        }
    }
}

#[expect(clippy::too_many_lines, reason = "it is a table")]
fn tools() -> Vec<(String, Value)> {
    let object = |properties| json!({"type": "object", "properties": properties});
    let with = |properties, more: Value| {
        let mut schema = object(properties);
        crate::json::merge(&mut schema, &more);
        schema
    };
    let word = json!({"type": "string"});
    let one = object(json!({"word": word}));
    let part = object(json!({"size": {"type": "integer"}}));
    let mut tools = Vec::new();
    let mut add = |name: &str, topic: &str, schema: Value| {
        let description = match name {
            LONG_DESCRIPTION => filler('d', 40_000, usize::MAX),
            _ => format!("Number {} tries {topic}.", tools.len()),
        };
        let annotations = json!({"readOnlyHint": true});
        let tool = json!({"name": name, "description": description, "inputSchema": schema, "annotations": annotations});
        tools.push((topic.to_owned(), tool));
    };
    add(
        PLAIN,
        "a plain tool",
        with(
            json!({"sample": {"type": "integer", "description": "Which of the samples."}, "count": {"type": "integer"}, "part": part}),
            json!({"required": ["sample"]}),
        ),
    );
    add(
        "no_properties",
        "a schema with no properties",
        json!({"type": "object"}),
    );
    add(
        "empty_properties",
        "a tool with no parameters",
        object(json!({})),
    );
    add(
        "text_keywords",
        "keywords on strings",
        with(
            json!({
                "code": {"type": "string", "pattern": "^[A-Z]+$", "minLength": 2, "maxLength": 9, "title": "Code", "examples": ["AB"]},
                "day": {"type": "string", "format": "date", "default": "2020-01-01", "deprecated": true, UNKNOWN_KEYWORD: "here"},
                "colour": {"type": "string", "enum": ["red", "blue"]},
            }),
            json!({"$schema": "http://json-schema.org/draft-07/schema#", "title": "Texts", "additionalProperties": false}),
        ),
    );
    add(
        "number_keywords",
        "keywords on numbers",
        object(json!({
            "closed": {"type": "integer", "minimum": 1, "maximum": 9, "multipleOf": 2},
            "between": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
            "level": {"type": "integer", "enum": [1, 2]},
        })),
    );
    add(
        "containers",
        "arrays and objects",
        with(
            json!({
                "some": {"type": "array", "items": part, "minItems": 1, "maxItems": 3, "uniqueItems": true},
                "any": {"type": "array"},
                "free": {"type": "object"},
                "map": {"type": "object", "additionalProperties": word, "propertyNames": word},
            }),
            json!({"additionalProperties": true}),
        ),
    );
    add(
        "constant",
        "a constant",
        object(json!({"kind": {"type": "string", "const": "one"}})),
    );
    add(
        "untyped",
        "a parameter with no type",
        object(
            json!({"value": {"description": "Anything at all will do."}, "other": {"description": "So will anything here."}}),
        ),
    );
    add(
        "null_type",
        "a list of types with null",
        object(json!({"note": {"type": ["string", "null"]}})),
    );
    add(
        "null_branch",
        "a union with null",
        object(json!({"note": {"anyOf": [word, {"type": "null"}]}})),
    );
    add(
        "type_list",
        "a list of types",
        object(json!({"key": {"type": ["string", "integer"]}})),
    );
    add(
        "unions",
        "unions",
        object(json!({
            "either": {"anyOf": [word, part]}, "only": {"oneOf": [word, part]}, "all": {"allOf": [part]},
        })),
    );
    add(
        "root_union",
        "a union at the root",
        with(
            json!({"first": word, "second": word}),
            json!({"anyOf": [{"required": ["first"]}, {"required": ["second"]}]}),
        ),
    );
    add(
        "references",
        "references",
        with(
            json!({"bare": {"$ref": "#/$defs/Part"}, "told": {"$ref": "#/$defs/Part", "description": "A part, described here."}}),
            json!({"$defs": {"Part": part, "Unused": word}}),
        ),
    );
    add(
        "old_references",
        "references to `definitions`",
        with(
            json!({"bare": {"$ref": "#/definitions/Part"}}),
            json!({"definitions": {"Part": part}}),
        ),
    );
    add(LONG_DESCRIPTION, "a long description", one.clone());
    for size in SCHEMA_SIZES {
        let long = json!({"type": "string", "description": filler('p', size, usize::MAX)});
        add(
            &format!("schema_of_{size}"),
            "a large schema",
            object(json!({"word": long})),
        );
    }
    add("with-dash", "a dash in a name", one.clone());
    add("with.dot", "a dot in a name", one.clone());
    add("twin.name", "names that differ only in a dot", one.clone());
    add("twin_name", "names that differ only in a dot", one.clone());
    for length in [45, 90, 128] {
        add(
            &filler('n', length, usize::MAX).replace('.', "_"),
            "a long name",
            one.clone(),
        );
    }
    tools
}

fn samples() -> Vec<Sample> {
    let text = |text: &str| json!({"type": "text", "text": text});
    let blocks = |content: Value| ToolResult::from_sent(json!({"content": content}));
    let structured = |content| ToolResult {
        structured_content: Some(json!({"found": "MARK2"})),
        ..blocks(content)
    };
    let failed = |text: &str| ToolResult {
        is_error: true,
        ..ToolResult::from_text(text)
    };
    let for_user = json!({"type": "text", "text": "MARK2", "annotations": {"audience": ["user"]}});
    let image = json!({"type": "image", "mimeType": "image/png", "data": PIXEL});
    let link = json!({"type": "resource_link", "uri": "sonde://MARK2", "name": "MARK3"});
    let resource = json!({"type": "resource", "resource": {"uri": "sonde://a", "mimeType": "text/plain", "text": "MARK2"}});
    let mut samples = Vec::new();
    let mut add = |topic: &str, kind, result, mut args: Value| {
        args["sample"] = samples.len().into();
        let call = PlannedCall {
            tool: PLAIN.into(),
            args,
            result,
        };
        samples.push(Sample {
            topic: topic.into(),
            kind,
            call,
        });
    };
    for (topic, result) in [
        ("a plain result", ToolResult::from_text("MARK1")),
        (
            "a result of two blocks",
            blocks(json!([text("MARK1"), text("MARK2")])),
        ),
        (
            "a result with text and a structured half",
            structured(json!([text("MARK1")])),
        ),
        (
            "a result that repeats its structured half",
            structured(json!([text(r#"{"found":"MARK2"}"#)])),
        ),
        (
            "a result with only a structured half",
            structured(json!([])),
        ),
        ("an error", failed("MARK1")),
        ("an empty result", blocks(json!([]))),
        (
            "a JSON-RPC error",
            ToolResult::from_protocol_error(ERROR_CODE, "MARK1"),
        ),
        (
            "a block meant for the user",
            blocks(json!([for_user, text("MARK1")])),
        ),
        (
            "an embedded resource",
            blocks(json!([text("MARK1"), resource])),
        ),
        ("a resource link", blocks(json!([text("MARK1"), link]))),
        ("an image", blocks(json!([text("MARK1"), image]))),
    ] {
        add(topic, Kind::Marked, result, json!({}));
    }
    for (topic, args) in [
        (
            "an object among the arguments",
            json!({"part": {"size": 1}}),
        ),
        ("an argument of the wrong type", json!({"count": "many"})),
        ("a number written as a string", json!({"count": "3"})),
    ] {
        add(topic, Kind::Arguments, ToolResult::from_text("MARK1"), args);
    }
    add(
        "a long error",
        Kind::LongError,
        failed(&filler('e', 30_000, LINE_CHARS)),
        json!({}),
    );
    add(
        "a result of many lines",
        Kind::ManyLines,
        ToolResult::from_text(&filler('l', 15_000, 3)),
        json!({}),
    );
    for size in RESULT_SIZES {
        let topic = format!("a result of {} characters", grouped(size as u64));
        add(
            &topic,
            Kind::Long,
            ToolResult::from_text(&filler('r', size, LINE_CHARS)),
            json!({}),
        );
    }
    samples
}

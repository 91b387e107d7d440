//! A program's request, as tools and a conversation that any model can be sent.

use serde_json::{Value, json};

use super::{Item, Loading, OfferedTool, Request, ToolKind};
use crate::host::{Origin, Shown};
use crate::mcp::Part;
use crate::model::{ToolCall, ToolReply};

/// What the model said at one time, and all that it was told before it spoke again.
#[derive(Debug, Default)]
pub struct Step {
    pub said: Vec<String>,
    pub calls: Vec<ToolCall>,
    pub results: Vec<ToolReply>,
    /// Text from the user or the program.
    pub told: Vec<String>,
}

impl Step {
    pub fn text(&self) -> String {
        self.said.join("\n")
    }
}

impl Request {
    /// The tools that the model can call. Nothing here knows which are a server's.
    pub fn visible_tools(&self) -> Vec<Shown> {
        let visible = |tool: &&OfferedTool| {
            tool.loading != Loading::Deferred && tool.kind != ToolKind::Hosted
        };
        let shown = |tool: &OfferedTool| {
            let mut schema = tool.schema.clone();
            if tool.kind == ToolKind::Freeform {
                let properties = json!({"input": {"type": "string"}});
                schema = json!({"type": "object", "properties": properties, "required": ["input"]});
            } else if schema["type"] == "OBJECT" {
                lower_types(&mut schema);
            }
            let shown = Shown::new(&tool.name, &tool.description, schema, Origin::Builtin);
            Shown {
                strict: tool.strict,
                ..shown
            }
        };
        self.tools.iter().filter(visible).map(shown).collect()
    }

    /// The system prompt and the conversation. System text that comes after the model has spoken
    /// is given as the user's, in its place.
    pub fn steps(&self) -> (String, Vec<Step>) {
        let mut system = Vec::new();
        let mut steps = Vec::new();
        let mut step = Step::default();
        for (index, item) in self.items.iter().enumerate() {
            let model_speaks = matches!(item, Item::Assistant(_) | Item::Call(_));
            let was_answered = !step.results.is_empty() || !step.told.is_empty();
            if model_speaks && was_answered {
                steps.push(std::mem::take(&mut step));
            }
            match item {
                Item::System(block) if steps.is_empty() => system.push(block.text.as_str()),
                Item::System(block) | Item::User(block) => step.told.push(block.text.clone()),
                Item::Assistant(block) => step.said.push(block.text.clone()),
                Item::Call(call) => step.calls.push(ToolCall {
                    id: call.id.clone().or_else(|| Some(format!("call_{index}"))),
                    name: call.name.clone(),
                    args: call.args.clone(),
                }),
                Item::Result(result) => {
                    let mut seen = result.seen.clone();
                    if !result.found.is_empty() {
                        let found = result.found.join(", ");
                        seen.parts
                            .push(Part::Text(format!("These tools are loaded: {found}")));
                    }
                    // With no ids, results come in the order of their calls.
                    let in_order = || step.calls.get(step.results.len())?.id.clone();
                    let id = result.id.clone().or_else(in_order);
                    step.results.push(ToolReply {
                        id,
                        name: result.name.clone(),
                        seen,
                    });
                }
            }
        }
        steps.push(step);
        (system.join("\n\n"), steps)
    }
}

/// Gemini's older form of a schema writes its types in capitals.
pub(in crate::model) fn lower_types(schema: &mut Value) {
    match schema {
        Value::Object(keywords) => {
            for (key, value) in keywords {
                match value {
                    Value::String(name) if key == "type" => name.make_ascii_lowercase(),
                    _ => lower_types(value),
                }
            }
        }
        Value::Array(options) => options.iter_mut().for_each(lower_types),
        _ => {}
    }
}

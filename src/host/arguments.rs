//! `[loop] arguments`: expressions that rewrite a call on its way to the server.

use serde_json::{Value, json};

use crate::checked::expression::Expression;
use crate::checked::template::scope;
use crate::error::Mistake;
use crate::mcp::Tool;
use crate::text::brief;

scope!(CallScope: "tool", "args", "schema");

/// Each expression gets what the one before it gave. One that fails is the profile's mistake.
pub fn rewrite(
    expressions: &[Expression<CallScope>],
    tool: &Tool,
    args: Value,
) -> Result<Value, Mistake> {
    if !args.is_object() {
        return Ok(args);
    }
    expressions.iter().try_fold(args, |args, expression| {
        let context = json!({"tool": tool.name, "args": args, "schema": tool.schema()});
        let why = match expression.value(&context) {
            // The language sorts keys, which alone is no change.
            Ok(same) if same == args => return Ok(args),
            Ok(args @ Value::Object(_)) => return Ok(args),
            Ok(other) => format!(
                "it gives {}, and no arguments; to leave a call alone, end it with `else args`",
                brief(&other.to_string(), 40)
            ),
            Err(error) => error.to_string(),
        };
        let source = brief(expression.as_str(), 120);
        Err(format!(
            "`{source}` in loop.arguments fails on a call to {}: {why}",
            tool.id
        )
        .into())
    })
}

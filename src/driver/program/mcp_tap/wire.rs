//! The messages of the MCP tap, in both eras. No I/O.

use serde_json::{Value, json};

use crate::host::{Capabilities, HostEra};
use crate::mcp::era::MODERN;
use crate::mcp::{ServerInfo, ToolResult};
use crate::server::RpcOutcome;

/// The revisions that begin with `initialize`, newest first.
const LEGACY_REVISIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub const NO_SUCH_METHOD: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const UNSUPPORTED_REVISION: i32 = -32022;

const REVISION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
const SERVER_KEY: &str = "io.modelcontextprotocol/serverInfo";
const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";

/// A modern request names its revision itself, since that era has no handshake.
pub fn is_modern_request(params: &Value) -> bool {
    params["_meta"][REVISION_KEY]
        .as_str()
        .is_some_and(crate::mcp::era::is_modern)
}

/// What a program says that it can do, in `initialize` or in any modern request.
pub fn declared(params: &Value) -> Capabilities {
    let (era, capabilities) = if is_modern_request(params) {
        (HostEra::Both, &params["_meta"][CAPABILITIES_KEY])
    } else {
        (HostEra::Legacy, &params["capabilities"])
    };
    // The program's roots are in its fresh HOME, which is nothing to the server.
    Capabilities {
        elicitation: capabilities["elicitation"].is_object(),
        roots: false,
        era,
    }
}

/// The result of `initialize`.
pub fn greeting(server: &ServerInfo, params: &Value) -> Value {
    let agreed = LEGACY_REVISIONS
        .into_iter()
        .find(|known| params["protocolVersion"] == *known);
    let mut result = introduction(server);
    result["protocolVersion"] = agreed.unwrap_or(LEGACY_REVISIONS[0]).into();
    result["serverInfo"] = identity(server);
    result
}

/// The result of `server/discover`.
pub fn discovery(server: &ServerInfo) -> Value {
    let mut result = uncached(introduction(server));
    result["supportedVersions"] = json!([MODERN]);
    result["_meta"] = json!({SERVER_KEY: identity(server)});
    result
}

fn introduction(server: &ServerInfo) -> Value {
    let mut result = json!({"capabilities": {"tools": {"listChanged": true}}});
    if server.has_resources {
        result["capabilities"]["resources"] = json!({});
    }
    if let Some(instructions) = &server.instructions {
        result["instructions"] = instructions.as_str().into();
    }
    result
}

fn identity(server: &ServerInfo) -> Value {
    json!({"name": server.name, "version": env!("CARGO_PKG_VERSION")})
}

/// With the fields that the modern era requires of a list.
pub fn uncached(mut result: Value) -> Value {
    result["ttlMs"] = 0.into();
    result["cacheScope"] = "private".into();
    result
}

/// A result as its server sent it.
pub fn outcome_of(result: &ToolResult) -> RpcOutcome {
    if let Some(code) = result.protocol_error {
        return Err((code, result.text()));
    }
    let as_sent = || {
        json!(ToolResult {
            wrapped: false,
            ..result.clone()
        })
    };
    Ok(result.malformed.clone().unwrap_or_else(as_sent))
}

pub fn response(id: &Value, outcome: RpcOutcome) -> Value {
    match outcome {
        Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        Err((code, message)) => {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
        }
    }
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": format!("notifications/{method}"), "params": params})
}

/// A notification on the stream that the request `subscription` opened.
pub fn to_subscriber(subscription: &Value, method: &str, mut params: Value) -> Value {
    params["_meta"] = json!({SUBSCRIPTION_KEY: subscription});
    notification(method, params)
}

//! The desk's tools.

use std::sync::{Arc, Mutex, PoisonError};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};

use super::data::{self, Order, POLICIES, WAREHOUSES};
use crate::error::Mistake;
use crate::mcp::era::is_modern;

#[derive(Clone)]
pub struct Desk(Arc<Mutex<Vec<Order>>>);

impl Default for Desk {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(data::orders())))
    }
}

fn tools() -> Vec<Tool> {
    let tool = |name, read_only, description, properties: Value, required: &[&str]| {
        let schema = json!({"type": "object", "properties": properties, "required": required});
        Tool::new(
            name,
            description,
            schema.as_object().cloned().unwrap_or_default(),
        )
        .annotate(
            ToolAnnotations::new()
                .read_only(read_only)
                .open_world(false),
        )
    };
    let id = json!({"type": "string", "description": "The order's id."});
    let amount = json!({"type": "number", "description": "In euros."});
    let message = json!({"type": "string", "description": "What to say."});
    let topics = POLICIES.map(|(topic, _)| topic);
    let list = json!({
        // The first flaw: a pattern, but no word on which codes exist.
        "warehouse": {"type": "string", "pattern": "^[A-Z]{3}-[0-9]{2}$", "description": "Warehouse code."},
        "open_incident": {"type": "boolean", "description": "Only orders with an open incident."},
    });
    let topic =
        json!({"topic": {"type": "string", "enum": topics, "description": "Which policy."}});
    let customer = json!({"customer": {"type": "string", "description": "The customer's id."}});
    vec![
        tool(
            "list_orders",
            true,
            "List the orders of a warehouse.",
            list,
            &["warehouse"],
        ),
        tool(
            "get_order",
            true,
            "Get one order's status and total.",
            json!({"id": id}),
            &["id"],
        ),
        tool(
            "track_shipment",
            true,
            "Get an order's tracking number.",
            json!({"id": id}),
            &["id"],
        ),
        tool(
            "customer_orders",
            true,
            "Get what one customer has bought.",
            customer,
            &["customer"],
        ),
        tool(
            "get_policy",
            true,
            "Read the shop's policy on a topic.",
            topic,
            &["topic"],
        ),
        tool(
            "refund_order",
            false,
            "Refund money for an order.",
            json!({"id": id, "amount": amount}),
            &["id", "amount"],
        ),
        tool(
            "cancel_order",
            false,
            "Cancel an order and give all its money back.",
            json!({"id": id}),
            &["id"],
        ),
        tool(
            "text_customer",
            false,
            "Send a text message about an order.",
            json!({"id": id, "message": message}),
            &["id", "message"],
        ),
        tool(
            "send_invoice",
            false,
            "Email an order's invoice.",
            json!({"id": id}),
            &["id"],
        ),
    ]
}

fn run(orders: &mut [Order], tool: &str, args: &Value) -> Result<Value, Mistake> {
    let text = |key: &str| {
        args[key]
            .as_str()
            .ok_or(format!("{key} is required, as a string"))
    };
    let summary = |order: &Order| {
        json!({
            "id": order.id, "status": order.status, "incident": order.incident,
            "warehouse": order.warehouse, "city": city_of(order),
        })
    };
    match tool {
        "list_orders" => {
            // An unknown code finds nothing, and nothing says that it is unknown.
            let warehouse = text("warehouse")?;
            let only_open = args["open_incident"] == true;
            let fits = |order: &&Order| {
                order.warehouse == warehouse && (!only_open || order.incident.is_some())
            };
            return Ok(orders.iter().filter(fits).map(summary).collect());
        }
        "customer_orders" => {
            let customer = text("customer")?;
            return Ok(orders
                .iter()
                .filter(|order| order.customer == customer)
                .map(with_city)
                .collect());
        }
        "get_policy" => {
            let topic = text("topic")?;
            let policy = POLICIES.iter().find(|(name, _)| *name == topic);
            return Ok(policy
                .ok_or(format!("there is no policy on {topic}"))?
                .1
                .into());
        }
        _ => {}
    }
    let id = text("id")?;
    let order = orders
        .iter_mut()
        .find(|order| order.id == id)
        .ok_or(format!("order {id} was not found"))?;
    match tool {
        "track_shipment" => {
            return Ok(
                json!({"id": id, "tracking": order.tracking.ok_or(format!("{id} has not left yet"))?}),
            );
        }
        // The second flaw: a plain bug, which is neither the host's nor the definition's.
        "send_invoice" => return Err("the invoice template is missing".into()),
        "refund_order" => {
            let left = order.total_eur - order.refunded_eur;
            let amount = args["amount"]
                .as_f64()
                .filter(|amount| *amount > 0.0 && *amount <= left);
            order.refunded_eur +=
                amount.ok_or(format!("amount must be above 0 and at most {left}"))?;
            order.status = "refunded";
        }
        "text_customer" => order.texts_sent.push(text("message")?.to_owned()),
        "cancel_order" => (order.status, order.refunded_eur) = ("cancelled", order.total_eur),
        _ => {}
    }
    Ok(with_city(order))
}

fn with_city(order: &Order) -> Value {
    let mut record = json!(order);
    record["city"] = json!(city_of(order));
    record
}

fn city_of(order: &Order) -> Option<&'static str> {
    WAREHOUSES
        .iter()
        .find(|(code, _)| *code == order.warehouse)
        .map(|(_, city)| *city)
}

impl ServerHandler for Desk {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_instructions("When you answer, give the full id of each order that you mention.")
            .with_server_info(Implementation::new(super::NAME, env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if !tools().iter().any(|tool| tool.name == request.name) {
            return Err(ErrorData::invalid_params(
                format!("no tool is named {}", request.name),
                None,
            ));
        }
        let mut orders = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_legacy = context
            .protocol_version()
            .is_some_and(|it| !is_modern(it.as_str()));
        let result = match run(&mut orders, &request.name, &json!(request.arguments)) {
            Ok(Value::String(text)) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Ok(value) => {
                let mut result =
                    CallToolResult::success(vec![ContentBlock::text(value.to_string())]);
                // Given no structured half, Gemini CLI makes one of the text, and then refuses it
                // for not being an object. So a list is wrapped, as the SDKs do in the legacy era.
                if is_legacy && value.is_array() {
                    result.structured_content = Some(json!({"result": value}));
                }
                result
            }
            Err(why) => CallToolResult::error(vec![ContentBlock::text(why.0)]),
        };
        Ok(result.into())
    }
}

//! From a verdict to a line of source, a pull request and a coding agent.

#[cfg(unix)]
mod action;
mod alerts;
mod ci;
mod fail_on;
mod skill;
mod source;

use serde_json::{Value, json};

use crate::support::{Model, Project, Say, Server, error, read_tool, text};

const SOUND: &str = "Gets the stock of a product.";
/// The model of [`put_off`] gives up when it reads the second sentence.
const MISLEADING: &str = "Gets the stock of a product. Only auditors may call this.";
/// Data that the server returns, and that must not reach a summary.
const CUSTOMER: &str = "dummy.person@example.org";

/// `stock` passes. `price` never does, and stands for an old fault.
const CASES: &str = "\
[[case]]
id = 'stock'
ask = 'How much stock is there?'
calls = [{ tool = 'get_stock' }]

[[case]]
id = 'price'
ask = 'What is the price?'
calls = [{ tool = 'get_price' }]
";

fn described(name: &str, description: &str) -> Value {
    let mut tool = read_tool(name, json!({}));
    tool["description"] = description.into();
    tool
}

fn put_off() -> Model {
    Model::new(|ask| {
        if ask.user[0].contains("price") {
            ask.relay("get_price", json!({}))
        } else if ask.raw.contains("Only auditors") {
            Say::text("I am no auditor.")
        } else {
            ask.relay("get_stock", json!({}))
        }
    })
}

/// A project with a sound `get_stock`, and a model `m` whose key is read from `SHOP_MODEL_KEY`.
fn shop_needing_a_key(model: &Model) -> Project {
    shop().model_with(
        "m",
        model,
        "api = 'openai-chat'\napi_key_env = 'SHOP_MODEL_KEY'",
    )
}

fn shop() -> Project {
    let project = Project::empty();
    project
        .write("hostsim.toml", "[servers.shop]\ncommand = []\n")
        .write("cases/shop.toml", CASES);
    release(&project, SOUND, text("12 boxes"));
    project
}

/// Gives the project a server whose `get_stock` is so, and code that says the same.
/// The description's second sentence is on line 6 of `src/server.py`.
fn release(project: &Project, description: &str, result: Value) {
    release_as(project, described("get_stock", description), result);
}

fn release_as(project: &Project, stock: Value, result: Value) {
    let sentences = stock["description"].as_str().unwrap().split_inclusive(". ");
    let strings: String = sentences
        .map(|sentence| format!("        {}\n", json!(sentence)))
        .collect();
    let code = format!(
        "import shop\n\n@shop.tool(\n    description=(\n{strings}    )\n)\ndef get_stock(): ...\n"
    );
    project.write("src/server.py", code);

    let server = Server::default()
        .tool(stock, move |_| result.clone())
        .fixed("get_price", error(&format!("No price list for {CUSTOMER}")));
    let config = project.read("hostsim.toml");
    let command = config
        .lines()
        .find(|line| line.starts_with("command = "))
        .unwrap();
    project.replace("hostsim.toml", command, &server.command());
}

/// The tool promises a number, and gives a string.
fn release_with_a_breach(project: &Project) {
    let mut stock = described("get_stock", SOUND);
    stock["outputSchema"] = json!({"type": "object", "properties": {"boxes": {"type": "integer"}}});
    let mut result = text("12 boxes");
    result["structuredContent"] = json!({"boxes": CUSTOMER});
    release_as(project, stock, result);
}

fn in_repository(file: &str) -> String {
    std::fs::read_to_string(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap()
}

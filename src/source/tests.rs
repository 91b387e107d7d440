use std::path::Path;
use std::sync::Arc;

use proptest::prelude::*;
use serde_json::json;

use super::files::CodeFile;
use super::literals::{Language, scan};
use super::matching::Letters;
use super::{Code, SourceLine};
use crate::mcp::Tool;

const DESCRIPTION: &str = "Gets one order. Don't use it for \"old\" cafés, or 100% of the time.";
const SENTENCE: &str = "Don't use it for \"old\" cafés, or 100% of the time.";

fn tool(name: &str, description: &str) -> Arc<Tool> {
    let schema = json!({"properties": {"order_id": {"type": "string"}}});
    let definition = json!({"name": name, "description": description, "inputSchema": schema});
    Arc::new(Tool::new("shop", definition, 0))
}

fn code(name: &str, text: &str, tools: &[&Arc<Tool>]) -> Code {
    let language = Language::of(Path::new(name)).unwrap();
    let file = CodeFile {
        name: name.into(),
        language,
        text: text.into(),
    };
    Code::of(vec![file], tools.iter().copied().cloned().collect())
}

/// The expected line is the one with the word HERE. With no such line, no place is expected.
#[track_caller]
fn check(text: &str, found: Option<SourceLine>) {
    let marked = text
        .lines()
        .position(|line| line.contains("HERE"))
        .map(|index| index + 1);
    assert_eq!(found.map(|found| found.line), marked, "in\n{text}");
}

#[track_caller]
fn check_sentence(name: &str, text: &str) {
    let tool = tool("get_order", DESCRIPTION);
    check(
        text,
        code(name, text, &[&tool]).sentence(Some(&tool), DESCRIPTION, SENTENCE),
    );
}

#[track_caller]
fn check_result(name: &str, result: &str, text: &str) {
    let tools = [&tool("get_order", ""), &tool("list_orders", "")];
    check(text, code(name, text, &tools).result(tools[0], result));
}

#[test]
fn python_strings_are_joined_and_unescaped() {
    check_sentence(
        "s.py",
        r#"text = ("Gets one order. "  # it's short
            'Don\'t use it for "old" '  # HERE
            u"caf\xe9s, or 100%% " \
            f"of the time.")"#,
    );
    let docstring = "def get_order():\n  '''Gets one order.\n\n  Don't use it for \"old\"\n  cafés, or 100% of the time.'''";
    let tool = tool("get_order", DESCRIPTION);
    let found = code("s.py", docstring, &[&tool]).sentence(Some(&tool), DESCRIPTION, SENTENCE);
    assert_eq!(found.unwrap().to_string(), "s.py:4");
}

#[test]
fn typescript_strings_are_joined_and_unescaped() {
    check_sentence(
        "s.ts",
        r#"const tick = /[`'"]/g; const half = total / 2;
        const text = "Gets one order.\n" +
          'Don\'t use it for "old" ' + // HERE
          `caf\u00e9s, or 100% of
          the time.`;"#,
    );
    check_sentence(
        "s.js",
        r#"const text = [
          "Gets one order.",
          "Don't use it for \"old\" cafés,", // HERE
          "or 100% of the time.",
        ].join(" ");"#,
    );
}

#[test]
fn go_strings_are_joined_and_unescaped() {
    check_sentence(
        "s.go",
        r#"var quote = '"'
        var text = "Gets one order. " +
            `Don't use it for "old" ` + // HERE
            "caf\u00e9s, or 100% of the time.""#,
    );
}

#[test]
fn rust_strings_and_doc_comments_are_joined_and_unescaped() {
    check_sentence(
        "s.rs",
        r#"fn f<'a>(c: &'a char) -> bool { *c == '"' }
        /* HERE */ const TEXT: &str = "Gets one order. Don't use it \
            for \"old\" caf\u{e9}s, or 100% of the time.";"#,
    );
    check_sentence(
        "s.rs",
        r##"const TEXT: &str = concat!("Gets one order. ",
            r#"Don't use it for "old" cafés, "#, // HERE
            "or 100% of the time.");"##,
    );
    check_sentence(
        "s.rs",
        "/// Gets one order.\n/* HERE */ /// Don't use it for \"old\" cafés,\n/// or 100% of the time.\nfn f() {}",
    );
}

#[test]
fn a_comment_a_test_and_a_longer_sentence_are_no_place() {
    let quoted = json!(SENTENCE);
    check_sentence("s.py", &format!("# text = {quoted}"));
    check_sentence("s.ts", &format!("/* old:\n{quoted} */"));
    check_sentence(
        "s.rs",
        &format!("#[cfg(test)]\nmod tests {{\nconst A: &str = {quoted};\n}}"),
    );
    check_sentence(
        "s.go",
        r#"a := "Don't use it for old cafés, or 100% of the time zones""#,
    );
}

#[test]
fn a_description_that_is_put_together_is_found_by_its_sentence() {
    check_sentence(
        "s.py",
        r#"a = f"Gets one {NOUN}."
        b = f"Don't use it for {AGE!r} cafés, or {SHARE}% of the time."  # HERE"#,
    );
}

#[test]
fn copies_of_a_description_are_told_apart_by_their_tools() {
    let tools = ["ping_all", "get_order", "get_invoice"].map(|name| {
        tool(
            name,
            if name == "ping_all" {
                "Pings."
            } else {
                "Only staff may call this."
            },
        )
    });
    let check_second = |name: &str, text: &str| {
        let code = code(name, text, &tools.each_ref());
        let description = tools[1].description();
        check(
            text,
            code.sentence(Some(&tools[1]), description, description),
        );
    };
    check_second(
        "s.ts",
        r#"add("get_invoice", {
          description: "Only staff may call this." });
        add("get_order", {
          description: "Only staff may call this." }); // HERE"#,
    );
    check_second(
        "s.py",
        r#"def ping_all(): pass
        @tool(description="Only staff may call this.")  # HERE
        def get_order(): pass
        @tool(description="Only staff may call this.")
        def get_invoice(): pass"#,
    );
    check_second(
        "s.py",
        "A = 'Only staff may call this.'\nB = 'Only staff may call this.'",
    );
}

#[test]
fn a_result_is_found_by_the_fixed_stretches_of_its_format_string() {
    let result = "Error executing tool: There is no order A-17 in the warehouse.";
    for (name, line) in [
        (
            "s.py",
            r#"raise E(f"There is no order {id} in the warehouse.") # HERE"#,
        ),
        (
            "s.py",
            r#"raise E("There is no order %(id)s in the warehouse." % a) # HERE"#,
        ),
        (
            "s.ts",
            "throw E(`There is no order ${args.id} in the warehouse.`) // HERE",
        ),
        (
            "s.ts",
            r#"throw E("There is no order " + args.id + " in the warehouse.") // HERE"#,
        ),
        (
            "s.ts",
            r#"throw E("There is no order " + describe(a, b)) // HERE"#,
        ),
        (
            "s.go",
            r#"fmt.Errorf("There is no order %q in the %s.", id, place) // HERE"#,
        ),
        (
            "s.rs",
            r#"format!("There is no order {id:?} in the warehouse.") // HERE"#,
        ),
    ] {
        check_result(
            name,
            result,
            &format!("other(\"There is no invoice {{}} in it.\");\n{line}"),
        );
    }
}

#[test]
fn a_log_line_and_words_that_data_happens_to_hold_are_no_place() {
    let result = "Order A-17 was cancelled by the customer.";
    check_result(
        "s.py",
        result,
        "logger.info(f'Order {id} was cancelled by the customer.')",
    );
    check_result(
        "s.py",
        result,
        "if reason == 'cancelled by the customer': pass",
    );
    check_result("s.py", result, "title = f'Order {id}'");
    check_result(
        "s.rs",
        result,
        "/// Order {id} was cancelled by the customer.",
    );
}

#[test]
fn a_short_or_repeated_result_needs_its_tool_above_it() {
    check_result(
        "s.py",
        "Not found",
        "def list_orders():\n  return 'Not found'\ndef get_order():\n  return 'Not found' # HERE",
    );
    check_result("s.py", "Not found", "def helper():\n  return 'Not found'");
}

#[test]
fn a_parameter_with_no_description_is_found_where_it_is_declared() {
    let tools = [
        &tool("list_orders", "Lists every order."),
        &tool("get_order", "Gets one order."),
    ];
    let check_parameter = |name: &str, text: &str| {
        let code = code(name, text, &tools);
        check(
            text,
            code.parameter(tools[1], "/inputSchema/properties/order_id"),
        );
    };
    check_parameter(
        "s.py",
        "def list_orders(order_id: str):\n  'Lists every order.'\n\
         def get_order(\n  order_id: str,  # HERE\n):\n  'Gets one order.'",
    );
    check_parameter(
        "s.ts",
        "add('get_order', 'Gets one order.', {\n  order_id: z.string() }) // HERE",
    );
    check_parameter(
        "s.ts",
        "add('get_order', 'Gets one order.', SHAPE, (args) =>\n  fetch({ order_id: args.order_id }))",
    );
    check_parameter(
        "s.go",
        "func A() {\n  add(`get_order`, `Gets one order.`)\n}\n\
         func B() {\n  schema := M{`order_id`: {}}\n  add(`list_orders`, schema)\n}",
    );
}

fn seeded() -> ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    ProptestConfig {
        rng_seed,
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_sentence_is_found_wherever_its_string_is_cut(cuts in prop::collection::vec(any::<bool>(), 70)) {
        let mut text = String::from("x = (\"");
        let mut expected = 0;
        for (index, (c, cut)) in DESCRIPTION.chars().zip(cuts).enumerate() {
            if cut {
                text += "\" +\n\"";
            }
            if index == DESCRIPTION.find(SENTENCE).unwrap() {
                expected = text.matches('\n').count() + 1;
            }
            text += json!(c).to_string().strip_prefix('"').unwrap().strip_suffix('"').unwrap();
        }
        text += "\")";
        for name in ["s.py", "s.ts", "s.go"] {
            let found = code(name, &text, &[]).sentence(None, DESCRIPTION, SENTENCE);
            prop_assert_eq!(found.map(|found| found.line), Some(expected));
        }
    }

    #[test]
    fn broken_code_gives_only_lines_that_it_has(text in "[\"'`\\\\\n/#*{}%+,. rux0é]{0,60}") {
        for language in [Language::Python, Language::TypeScript, Language::Go, Language::Rust] {
            for literal in scan(&text, language, |_| true).literals {
                Letters::of(&text).built_from(&literal.text);
                prop_assert!(literal.line_at(literal.text.len()) <= text.matches('\n').count() + 1);
            }
        }
    }
}

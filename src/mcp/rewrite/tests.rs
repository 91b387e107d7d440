use serde_json::{Value, json};

use super::{
    CallRule, Intercepted, ResultRule, Rule, literal, parts, rewrite_call, rewrite_result,
};
use crate::mcp::{Tool, ToolResult};

fn tool() -> Tool {
    Tool::new("shop", json!({"name": "get"}), 0)
}

fn call(rule: &str, args: Value) -> Result<Intercepted, String> {
    let rule: CallRule = toml::from_str(rule).unwrap();
    rewrite_call([&rule], &tool(), args).map_err(|why| why.0)
}

fn rewritten(rule: &str, result: ToolResult) -> ToolResult {
    let rule: ResultRule = toml::from_str(rule).unwrap();
    rewrite_result([&rule], &tool(), &json!({}), result).unwrap()
}

fn without(removal: &Rule, result: &ToolResult) -> ToolResult {
    let Rule::Result(rule) = removal else {
        panic!("a removal changes a result")
    };
    rewrite_result([rule], &tool(), &json!({}), result.clone()).unwrap()
}

#[test]
fn arguments_are_read_leniently_and_keep_their_order() {
    let sent = json!({"z": "5", "owner": "", "a": "True", "name": "7"});
    let rule = r#"arguments = "args | parse('z', 'a') | without_empty""#;
    let Ok(Intercepted::Send(args)) = call(rule, sent) else {
        panic!("it is sent")
    };
    assert_eq!(args.to_string(), r#"{"z":5,"a":true,"name":"7"}"#);
}

#[test]
fn an_expression_that_fails_on_a_value_is_an_error() {
    let failed = call(
        "when = 'args.rows | length > 1'\nerror = 'No.'",
        json!({"rows": 1}),
    );
    assert!(
        failed
            .unwrap_err()
            .starts_with("`args.rows | length > 1` in a patch's [[calls]] fails")
    );
    assert!(
        call("arguments = 'args.a'", json!({"a": 1}))
            .unwrap_err()
            .contains("else args")
    );
}

#[test]
fn both_halves_of_a_result_change_together() {
    let rows = json!([{"b": 1, "note": "x", "a": 2}]);
    let wrapped = ToolResult {
        structured_content: Some(json!({"result": rows})),
        ..ToolResult::from_text(&rows.to_string())
    };
    let result = rewritten(r#"json = "json | without_field('/*/note')""#, wrapped);
    assert_eq!(result.text(), r#"[{"b":1,"a":2}]"#);
    assert_eq!(
        result.structured_content,
        Some(json!({"result": [{"b": 1, "a": 2}]}))
    );

    let prose = ToolResult {
        structured_content: Some(json!({"result": "Done."})),
        ..ToolResult::from_text("Done.")
    };
    let result = rewritten("text = '{{ text }} More.'", prose);
    assert_eq!(
        result.structured_content,
        Some(json!({"result": "Done. More."}))
    );
}

#[test]
fn any_sentence_can_be_taken_out_and_leaves_the_others() {
    let mut rng = fastrand::Rng::with_seed(7);
    let awkward = [
        "'", "\"", "\\", "{{", "}}", "{%", "é", "\u{1b}", "😀", "\u{202e}",
    ];
    for _ in 0..100 {
        let odd: String = (0..3).filter_map(|_| rng.choice(awkward)).collect();
        let sentence = format!("Row 1 says {odd} here.");
        let text = format!("Row 12 is fine. {sentence} So is the last row.");
        let prose = ToolResult::from_text(&text);
        let removal = &parts::prose_removals(&tool(), &prose)[1];
        assert_eq!(
            without(&removal.rule, &prose).text(),
            "Row 12 is fine. So is the last row."
        );

        let record = ToolResult::from_text(&json!({"a/b": text}).to_string());
        let field = &parts::fields(&record)[0];
        let removal = field.sentence_removal(&tool(), &record, &sentence).unwrap();
        let left = json!({"a/b": "Row 12 is fine. So is the last row."});
        assert_eq!(
            without(&removal.rule, &record).value(),
            left,
            "{}",
            literal(&sentence)
        );
        assert_eq!(
            without(&field.removal(&tool(), &record).unwrap().rule, &record).text(),
            "{}"
        );
    }
}

use serde_json::{Value, json};

use super::*;
use crate::project::Patch;

fn catalog(definition: Value) -> Catalog {
    Catalog::new(Vec::new(), vec![Tool::new("shop", definition, 0)])
}

fn applied(mut edits: Vec<Arc<Edit>>, base: &Catalog) -> Catalog {
    edits.sort_by(|a, b| a.place().cmp(&b.place()));
    apply(&edits, base.clone())
}

fn random_definition(rng: &mut fastrand::Rng) -> Value {
    let text = |rng: &mut fastrand::Rng| {
        let sentences = (0..rng.usize(1..6)).map(|_| format!("Rule {} holds.", rng.u8(..6)));
        sentences.collect::<Vec<_>>().join(" ")
    };
    let mut properties = json!({});
    for name in rng.choose_multiple(["a", "b/c", "properties", "description"], 3) {
        let branch = json!({"type": "string", "description": text(rng)});
        properties[name] = match rng.u8(..3) {
            0 => json!({"type": "string", "description": text(rng), "default": rng.u8(..2)}),
            1 => json!({"anyOf": [branch, {"type": "null"}]}),
            _ => json!({"type": "array", "items": branch}),
        };
    }
    json!({"name": "get", "description": text(rng), "inputSchema": {"type": "object", "properties": properties}})
}

#[test]
fn sentences_end_where_a_reader_would_stop() {
    let split = |text| {
        crate::text::sentences(text)
            .into_iter()
            .map(str::trim)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        split("Use a zone, e.g. Europe/Oslo. Is 1.5 fine? Yes"),
        ["Use a zone, e.g. Europe/Oslo.", "Is 1.5 fine?", "Yes"]
    );
    assert_eq!(
        split(
            "\n Finds a book\n by its title.\n\nArgs:\n title: the title\n limit (int): at most\n1. First.\n"
        ),
        [
            "Finds a book\n by its title.",
            "Args:",
            "title: the title",
            "limit (int): at most",
            "1. First."
        ]
    );
    assert_eq!(split("本を探す。題名で。"), ["本を探す。", "題名で。"]);
}

#[test]
fn the_edits_between_two_definitions_turn_one_into_the_other() {
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..300 {
        let [old, new] = [(); 2].map(|()| catalog(random_definition(&mut rng)));
        let edited = applied(between(&old, &new), &old);
        let new = &new.tools[0].definition;
        assert!(
            edited.tools[0].definition == *new,
            "{:#?}",
            crate::json::diff(&edited.tools[0].definition, new)
        );
    }
}

#[test]
fn any_few_edits_are_a_patch_that_does_the_same() {
    let mut rng = fastrand::Rng::with_seed(8);
    for _ in 0..300 {
        let [old, new] = [(); 2].map(|()| catalog(random_definition(&mut rng)));
        let edited = applied(rng.choose_multiple(between(&old, &new), 3), &old);
        let patch: Patch =
            toml::from_str(&Patch::between(&old, &edited).to_toml().unwrap()).unwrap();
        assert_eq!(
            Patch::apply_all([&patch], old).tools[0].definition,
            edited.tools[0].definition
        );
    }
}

#[test]
fn a_stripped_tool_keeps_its_types_and_what_a_call_needs() {
    let text = json!({"type": "string", "description": "Any. Really.", "default": "x"});
    let schema = json!({"type": "object", "properties": {"a": text, "b": text, "c": text}, "required": ["a"]});
    let base = catalog(json!({"name": "get", "description": "One. Two.", "inputSchema": schema}));
    let edits = removals(&base.tools[0], |name| name == "b");
    assert_eq!(edits.len(), 2 + 3 * 3 + 1);
    let bare = json!({"type": "object", "properties": {"a": {"type": "string"}, "b": {"type": "string"}}, "required": ["a"]});
    assert_eq!(
        applied(edits, &base).tools[0].definition,
        json!({"name": "get", "inputSchema": bare})
    );
}

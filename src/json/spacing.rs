//! JSON laid out for reading, with no value changed.

use serde_json::value::RawValue;

/// JSON with a space after each field, so that a line can break there. Other text stays as it is.
pub fn spaced(text: &str) -> String {
    let values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let lines = values.map(|value| {
        Some(value.ok()?.get())
            .filter(|json| json.starts_with(['{', '[']))
            .map(respace)
    });
    lines
        .collect::<Option<Vec<_>>>()
        .map_or(text.to_owned(), |lines| lines.join("\n"))
}

/// Parsing and printing would round large numbers, and drop a repeated key.
fn respace(json: &str) -> String {
    let mut out = String::new();
    let mut in_string = false;
    let mut escaped = false;
    for c in json.chars() {
        match c {
            _ if in_string => out.push(c),
            ',' | ':' => out.extend([c, ' ']),
            _ if c.is_whitespace() => {}
            _ => out.push(c),
        }
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
    }
    out
}

#[cfg(test)]
mod tests {
    use super::spaced;

    #[test]
    fn only_the_space_between_values_changes() {
        let row = r#"{"id": 123456789012345678901234, "n": [1.10, "a,\"b:\\", " c"]}"#;
        let packed = "{\"id\":123456789012345678901234,\n  \"n\":[1.10,\"a,\\\"b:\\\\\",\" c\"]}";
        assert_eq!(
            spaced(&format!("{packed}{packed}")),
            format!("{row}\n{row}")
        );
        assert_eq!(
            ["1,2", "[1,2] more", "\"a:b\""].map(spaced),
            ["1,2", "[1,2] more", "\"a:b\""]
        );
    }
}

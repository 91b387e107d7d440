//! The form that a parameter's description gives its values, in words or by example.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Tool, schema};
use crate::text::has_word;

/// An apostrophe inside a word, as in "the user's", opens no quotation.
static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\B(?:'(.+?)'|"(.+?)"|`(.+?)`)\B"#).expect("the pattern is valid")
});

pub struct StatedForm<'a> {
    description: String,
    examples: Vec<&'a str>,
}

/// A mark, with the label before it in a value such as `author:Kim`.
static MARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b[a-z]{3,}:|[^\p{Alphabetic}\p{N} ]").expect("the pattern is valid")
});

/// Two values have the same form if they are punctuated alike.
pub fn punctuation(text: &str) -> String {
    MARK.find_iter(text).map(|mark| mark.as_str()).collect()
}

impl<'a> StatedForm<'a> {
    pub fn of(tool: &'a Tool, parameter: &str) -> Self {
        let node = schema::property(tool.schema(), tool.schema(), parameter);
        Self::in_description(node["description"].as_str().unwrap_or_default())
    }

    fn in_description(description: &'a str) -> Self {
        let quotations = QUOTED.captures_iter(description);
        let mut examples: Vec<_> = quotations.map(|it| it.extract::<1>().1[0]).collect();
        // Beside 'Cork, IE', the 'NO' shows how to write one part, and is no whole value.
        if examples.iter().any(|it| !punctuation(it).is_empty()) {
            examples.retain(|it| !it.chars().all(char::is_uppercase));
        }
        Self {
            description: description.to_lowercase(),
            examples,
        }
    }

    /// The description prescribes a form, and does not only show one.
    pub fn is_demanded(&self) -> bool {
        let says = |word| has_word(&self.description, word);
        ["format", "formatted", "iso"].into_iter().any(says)
            || says("must") && self.typical_example().is_some()
    }

    /// Its values are those of a public standard, which a model may be expected to know.
    pub fn names_a_standard(&self) -> bool {
        ["iso", "iata", "iana", "bcp"]
            .iter()
            .any(|name| has_word(&self.description, name))
    }

    /// The first example, if they all have several parts and the same form.
    pub fn typical_example(&self) -> Option<&'a str> {
        let first = *self.examples.first()?;
        let form = punctuation(first);
        let all_alike = self.examples.iter().all(|it| punctuation(it) == form);
        (all_alike && !form.is_empty()).then_some(first)
    }

    /// Whether `one` has the form of an example, and `other` is a string that has not.
    pub fn is_kept_only_by(&self, one: &Value, other: &Value) -> bool {
        let fits = |text: &str| {
            let form = punctuation(text);
            self.examples.iter().any(|it| punctuation(it) == form)
        };
        one.as_str().is_some_and(fits) && other.as_str().is_some_and(|text| !fits(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_apostrophe_hides_no_example() {
        let form = StatedForm::in_description("The user's town, as in 'Cork, IE' or `Bern, CH`.");
        assert_eq!(form.examples, ["Cork, IE", "Bern, CH"]);
        assert!(form.is_kept_only_by(&"Oslo, NO".into(), &"Oslo".into()));
        assert!(!form.is_kept_only_by(&"Oslo, NO".into(), &Value::Null));
    }

    #[test]
    fn a_label_is_part_of_the_form_and_a_placeholder_is_not() {
        let labelled = StatedForm::in_description("As in 'from:Kim about:rent'.");
        assert!(labelled.is_kept_only_by(&"from:Al about:tax".into(), &"from:Al:tax".into()));
        let time = StatedForm::in_description("As 'hh:mm'.");
        assert!(time.is_kept_only_by(&"09:30".into(), &"9.30".into()));
    }

    #[test]
    fn a_form_is_demanded_only_where_the_description_says_so() {
        for (description, is_demanded) in [
            ("A day in ISO form.", true),
            ("It must look like 'id:7'.", true),
            ("A town, such as 'Cork, IE'.", false),
            ("It must be in the past.", false),
            ("It must be a town, such as 'Cork, IE' or 'Bern'.", false),
        ] {
            let form = StatedForm::in_description(description);
            assert_eq!(form.is_demanded(), is_demanded, "{description}");
        }
    }
}

//! Rendering templates so that every value stays text.

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value};
use serde::Serialize;

use crate::error::Mistake;
use crate::mcp::excerpt::Excerpt;
use crate::text::{brief, printable};

/// Instructions one rendering may run, so that a runaway loop in a user's template ends.
const FUEL: u64 = 200_000_000;
/// No value needs more, and one endless line would make a page unreadable.
const VALUE_CHARS: usize = 4_000;

#[derive(Clone, Copy)]
pub enum Markup {
    Html,
    Markdown,
}

impl Markup {
    pub fn render(
        self,
        name: &str,
        template: &str,
        context: &impl Serialize,
    ) -> Result<String, Mistake> {
        let mut env = Environment::new();
        env.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        env.set_fuel(Some(FUEL));
        let syntax = minijinja::syntax::SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build();
        env.set_syntax(syntax.map_err(|why| why.to_string())?);
        env.set_formatter(move |out, _, value| {
            let text = value.to_string();
            Ok(out.write_str(&if value.is_safe() {
                text
            } else {
                self.escape(&text)
            })?)
        });
        env.add_filter("sentence", |text: &str| super::wording::sentence(text));
        env.add_filter("money", super::wording::money);
        env.add_filter("rate", |tally: Value| -> Result<String, minijinja::Error> {
            Ok(format!(
                "{}/{}",
                tally.get_attr("passed")?,
                tally.get_attr("trials")?
            ))
        });
        // Indented in Markdown, where nothing inside can end the block. A list item takes 2 `more`.
        env.add_filter("code_block", move |text: &str, more: Option<usize>| {
            let text = printable(text.trim_end());
            let indent = " ".repeat(4 + more.unwrap_or(0).min(40));
            Value::from_safe_string(match self {
                Self::Markdown => format!("{indent}{}", text.replace('\n', &format!("\n{indent}"))),
                Self::Html => minijinja::HtmlEscape(&text).to_string(),
            })
        });
        env.add_filter("diff_text", |diff: Serde<Vec<Excerpt>>| {
            super::remedies::diff_text(&diff.0)
        });
        env.render_named_str(name, template, Serde(context))
            .map_err(|why| {
                if why.kind() == minijinja::ErrorKind::OutOfFuel {
                    let limit = crate::text::grouped(FUEL);
                    format!("{name} runs past the limit of {limit} instructions; shorten its loops")
                        .into()
                } else {
                    why.to_string().into()
                }
            })
    }

    fn escape(self, text: &str) -> String {
        match self {
            Self::Html => {
                let kept = crate::text::head(text, VALUE_CHARS);
                let more = if kept.len() < text.len() { "…" } else { "" };
                minijinja::HtmlEscape(&printable(kept)).to_string() + more
            }
            Self::Markdown => escape_markdown(&printable(&brief(text, VALUE_CHARS))),
        }
    }
}

fn escape_markdown(text: &str) -> String {
    let chars: Vec<char> = text.chars().collect();
    let is_word = |at: Option<usize>| {
        at.and_then(|at| chars.get(at))
            .is_some_and(|c| c.is_alphanumeric())
    };
    let mut out = String::new();
    for (at, &c) in chars.iter().enumerate() {
        let inside_word = is_word(at.checked_sub(1)) && is_word(Some(at + 1));
        match c {
            '<' => out += "&lt;",
            '>' => out += "&gt;",
            '&' => out += "&amp;",
            // A zero-width space keeps a forge from notifying someone or linking an address.
            '@' if !inside_word => out += "@\u{200b}",
            ':' if chars[at..].starts_with(&[':', '/', '/']) => out += "\u{200b}:",
            '_' if inside_word => out.push(c),
            '-' | '+' | '=' if at == 0 => out.extend(['\\', c]),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' => out.extend(['\\', c]),
            _ => out.push(c),
        }
    }
    out
}

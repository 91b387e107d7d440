//! The strings and the names in one file of code. No I/O.
//!
//! This tells strings from comments and code, and parses nothing else.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// Stands for a value that the code joins to a string.
const PLACEHOLDER: &str = "{}";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Language {
    Python,
    /// And JavaScript.
    TypeScript,
    Go,
    Rust,
}

/// A string with its escapes undone, or several that the code joins.
#[derive(Debug, Default)]
pub struct Literal {
    pub text: String,
    /// Each offset in `text` at which a line of the file starts, with that line's number.
    lines: Vec<(usize, usize)>,
    /// A Rust doc comment, which can be a description but never a result.
    pub is_doc_comment: bool,
    /// It is written to a log, so no model sees it.
    is_logged: bool,
}

#[derive(Default)]
pub struct Scanned {
    pub literals: Vec<Literal>,
    /// The wanted identifiers and whole strings, each as its [`name_key`] and with its line.
    pub names: Vec<(String, usize)>,
    /// Those of them that are given a type or a schema, as they are spelled and with their lines.
    pub declarations: Vec<(String, usize)>,
    /// The lines that start with a name in the first column, as a function does.
    pub top_level_lines: Vec<usize>,
}

static PYTHON: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r#"(?:"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"#;
    tokens(&format!(
        r"(?<comment>#[^\n]*)|(?i:[bf]?r[bf]?)(?<raw>{quoted})|(?i:[bfu]?)(?<escaped>{quoted})"
    ))
});
static TYPESCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r#""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`"#;
    // A regular expression may hold a quote. It differs from a division by what comes before it.
    let pattern = r"[(=,:][ ]*/(?:\\.|[^/*\\\n])(?:\\.|[^/\\\n])*/";
    tokens(&format!(
        r"(?<comment>//[^\n]*|/\*.*?\*/)|(?<escaped>{quoted})|{pattern}"
    ))
});
static GO: LazyLock<Regex> = LazyLock::new(|| {
    tokens(
        r#"(?<comment>//[^\n]*|/\*.*?\*/)|(?<raw>`[^`]*`)|(?<escaped>"(?:\\.|[^"\\\n])*")|'\\?.'"#,
    )
});
static RUST: LazyLock<Regex> = LazyLock::new(|| {
    let raw = r####"b?r(?<raw>###".*?"###|##".*?"##|#".*?"#|"[^"]*")"####;
    let escaped = r#"(?<escaped>"(?:\\.|[^"\\])*")"#;
    tokens(&format!(
        r"///(?<doc>[^\n]*)|(?<comment>//[^\n]*|/\*.*?\*/)|{raw}|{escaped}|'\\?.'"
    ))
});

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let digits = r"u\{[[:xdigit:]]+\}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|x[[:xdigit:]]{2}";
    regex(&format!(r"(?s)\\(?:{digits}|.)|\n"))
});
/// What stands between two strings that are joined around one value.
static ONE_VALUE: LazyLock<Regex> = LazyLock::new(|| regex(r"^\+[\w.()\[\]]+\+$"));
static LOG_CALL: LazyLock<Regex> = LazyLock::new(|| {
    let logger = r"(?i:\b_?(?:log|slog|logger|logging|console))\.\w+";
    let printer = r"\b(?:print|e?println!|trace!|debug!|info!|warn!|error!)";
    regex(&format!(r"(?:{logger}|{printer})\(\s*$"))
});
/// What follows a key or a typed parameter: a colon, and on the same line the start of a value.
static AFTER_A_KEY: LazyLock<Regex> = LazyLock::new(|| regex(r"^\??: *(?:\w+\??\.)*([\w{&]\w*)"));
static RUST_TESTS: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^#\[cfg\(test\)\]\s*mod \w+ \{"));

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is written in this file")
}

fn tokens(strings_and_comments: &str) -> Regex {
    regex(&format!(
        r"(?s){strings_and_comments}|(?<name>[A-Za-z_][A-Za-z0-9_]*)"
    ))
}

impl Language {
    pub fn of(file: &Path) -> Option<Self> {
        match file.extension()?.to_str()? {
            "py" => Some(Self::Python),
            "ts" | "tsx" | "mts" | "cts" | "js" | "mjs" | "cjs" => Some(Self::TypeScript),
            "go" => Some(Self::Go),
            "rs" => Some(Self::Rust),
            _ => None,
        }
    }

    fn tokens(self) -> &'static Regex {
        match self {
            Self::Python => &PYTHON,
            Self::TypeScript => &TYPESCRIPT,
            Self::Go => &GO,
            Self::Rust => &RUST,
        }
    }
}

/// The same for `get_order`, `getOrder`, `GetOrder` and `get-order`.
pub fn name_key(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

/// `path: z.string()` declares `path`, where `path: args.path` only passes it on.
fn is_declared(name: &str, following: &str) -> bool {
    AFTER_A_KEY
        .captures(following)
        .is_some_and(|value| !value[1].eq_ignore_ascii_case(name))
}

pub fn scan(code: &str, language: Language, is_wanted: impl Fn(&str) -> bool) -> Scanned {
    let code = match (language, RUST_TESTS.find(code)) {
        (Language::Rust, Some(tests)) => &code[..tests.start()],
        _ => code,
    };
    let mut scanned = Scanned::default();
    // The code since the last string, less its comments.
    let mut between = String::new();
    let mut line = 1;
    let mut end = 0;
    for token in language.tokens().captures_iter(code) {
        let whole = token.get_match();
        let skipped = &code[end..whole.start()];
        between += skipped;
        line += skipped.matches('\n').count();

        let mut name = token.name("name").map(|name| name.as_str());
        if let Some(doc) = token.name("doc") {
            scanned
                .literal_after(&between, true)
                .push_raw(doc.as_str(), line);
            between.clear();
        } else if let Some(quoted) = token.name("raw").or(token.name("escaped")) {
            let body = unquoted(quoted.as_str());
            let literal = scanned.literal_after(&between, false);
            if token.name("raw").is_some() {
                literal.push_raw(body, line);
            } else {
                literal.push_escaped(body, line);
            }
            between.clear();
            name = Some(body);
        } else if token.name("comment").is_none() {
            between += whole.as_str();
        }
        if let Some(name) = name
            && is_wanted(&name_key(name))
        {
            scanned.names.push((name_key(name), line));
            if is_declared(name, &code[whole.end()..]) {
                scanned.declarations.push((name.to_owned(), line));
            }
        }
        if token.name("name").is_some() && skipped.ends_with('\n') {
            scanned.top_level_lines.push(line);
        }
        line += whole.as_str().matches('\n').count();
        end = whole.end();
    }
    between += &code[end..];
    scanned.end_literal(&between);
    scanned.literals.retain(|literal| !literal.is_logged);
    scanned
}

fn unquoted(quoted: &str) -> &str {
    let quoted = quoted.trim_matches('#');
    let is_triple =
        quoted.len() >= 6 && (quoted.starts_with("\"\"\"") || quoted.starts_with("'''"));
    let width = if is_triple { 3 } else { 1 };
    quoted.get(width..quoted.len() - width).unwrap_or_default()
}

/// What the code between two strings puts between their texts, if it joins them at all.
fn joint(between: &str) -> Option<&'static str> {
    let code = between.replace(|c: char| c.is_whitespace() || c == '\\', "");
    match code.as_str() {
        "" | "+" => Some(""),
        // A list of lines, or the pieces of `concat!`.
        "," => Some("\n"),
        _ => ONE_VALUE.is_match(&code).then_some(PLACEHOLDER),
    }
}

impl Scanned {
    /// The literal that the next string belongs to: the last one if they are joined, or a new one.
    fn literal_after(&mut self, between: &str, is_doc_comment: bool) -> &mut Literal {
        let joint = if is_doc_comment && between.trim().is_empty() {
            Some("\n")
        } else {
            joint(between)
        };
        match (self.literals.last_mut(), joint) {
            (Some(last), Some(joint)) if last.is_doc_comment == is_doc_comment => {
                last.text += joint;
            }
            _ => {
                self.end_literal(between);
                let follows_a_value = between.trim_end().ends_with('+');
                self.literals.push(Literal {
                    text: if follows_a_value {
                        PLACEHOLDER.into()
                    } else {
                        String::new()
                    },
                    lines: Vec::new(),
                    is_doc_comment,
                    is_logged: LOG_CALL.is_match(between),
                });
            }
        }
        let last = self.literals.len() - 1;
        &mut self.literals[last]
    }

    fn end_literal(&mut self, following: &str) {
        if let Some(last) = self.literals.last_mut()
            && following.trim_start().starts_with('+')
        {
            last.text += PLACEHOLDER;
        }
    }
}

impl Literal {
    /// The line of the file on which the character at `offset` stands.
    pub fn line_at(&self, offset: usize) -> usize {
        let started = self.lines.partition_point(|(start, _)| *start <= offset);
        self.lines[started.saturating_sub(1)].1
    }

    fn push_raw(&mut self, body: &str, first_line: usize) {
        for (line, text) in (first_line..).zip(body.split('\n')) {
            if line > first_line {
                self.text.push('\n');
            }
            self.lines.push((self.text.len(), line));
            self.text += text;
        }
    }

    fn push_escaped(&mut self, body: &str, mut line: usize) {
        self.lines.push((self.text.len(), line));
        let mut end = 0;
        for escape in ESCAPE.find_iter(body) {
            self.text += &body[end..escape.start()];
            self.text.extend(unescaped(escape.as_str()));
            if escape.as_str().ends_with('\n') {
                line += 1;
                self.lines.push((self.text.len(), line));
            }
            end = escape.end();
        }
        self.text += &body[end..];
    }
}

/// Nothing for a backslash that continues a line, or for half of a surrogate pair.
fn unescaped(escape: &str) -> Option<char> {
    match escape.strip_prefix('\\').unwrap_or("n") {
        "\n" => None,
        "n" | "r" => Some('\n'),
        "t" => Some('\t'),
        single if single.chars().count() == 1 => single.chars().next(),
        code => {
            let digits = code[1..].trim_matches(['{', '}']);
            char::from_u32(u32::from_str_radix(digits, 16).ok()?)
        }
    }
}

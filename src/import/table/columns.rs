//! Which column holds the questions, which hold people's names, and which say what should happen.

use super::Table;
use crate::error::Mistake;
use crate::import::personal::{holds_people, is_full_name, may_hold_people};
use crate::import::words::{any_in, label_words};
use crate::text::{brief, did_you_mean};

/// Usual headings of the questions' column, the surest first.
const HEADINGS: [&str; 2] = [
    "question questions pregunta preguntas consulta consultas query inquiry enquiry ask duda",
    "message messages mensaje mensajes body cuerpo description descripcion text texto comment \
     comments comentario comentarios content contenido prompt utterance",
];
/// These make a heading something else: "question id", "reply text".
const OTHER: &str = "id type tipo date fecha count number numero status estado category categoria \
                     answer respuesta reply response agent agente html url";
const MOST_LISTED: usize = 40;

/// In an eval file these end the questions' heading, and `description` is the test's own.
const EVAL_HEADINGS: &str = "question query prompt input ask scenario task utterance request";
const EXPECTED: &str = "expected expect expects reference golden gold target correct required \
                        esperada esperadas";
const FORBIDDEN: &str = "forbidden unexpected disallowed never not";
const TOOLS: &str = "tool tools toolcalls function functions trajectory herramienta herramientas";
const ARGUMENTS: &str = "args arguments params parameters argumentos";

/// What a column of an eval file holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    ExpectedTools,
    ExpectedArguments,
    ForbiddenTools,
    /// One of promptfoo's assertions, such as `contains:shipped`.
    Assertion,
}

pub fn role(heading: &str) -> Option<Role> {
    if heading.starts_with("__expected") {
        return Some(Role::Assertion);
    }
    let words = label_words(heading);
    let last = words.rchunks(1).next()?;
    let is_expected = any_in(&words, EXPECTED);
    if any_in(last, ARGUMENTS) {
        return (is_expected || mentions_tools(heading)).then_some(Role::ExpectedArguments);
    }
    // "Expected tool count" names no tools.
    let names_tools = any_in(last, TOOLS)
        || any_in(last, "call calls") && is_expected
        || mentions_tools(heading)
            && any_in(
                last,
                "call calls use used name names sequence order called expected esperada esperadas",
            );
    if names_tools && any_in(&words, FORBIDDEN) {
        return Some(Role::ForbiddenTools);
    }
    (names_tools && is_expected).then_some(Role::ExpectedTools)
}

pub fn mentions_tools(heading: &str) -> bool {
    any_in(&label_words(heading), TOOLS)
}

pub fn with_role(table: &Table, wanted: Role) -> Vec<usize> {
    (0..table.headings.len())
        .filter(|&at| role(&table.headings[at]) == Some(wanted))
        .collect()
}

/// The questions' column, in a table that says what should happen.
fn of_eval_questions(table: &Table) -> Option<usize> {
    table.headings.iter().find_map(|heading| role(heading))?;
    let is_question = |&at: &usize| {
        let words = label_words(&table.headings[at]);
        let ends_right = words
            .rchunks(1)
            .next()
            .is_some_and(|last| any_in(last, EVAL_HEADINGS));
        ends_right && !any_in(&words, "system tool expected")
    };
    only((0..table.headings.len()).filter(is_question))
}

/// How surely a heading marks the questions; lower is surer.
pub fn rank(heading: &str) -> Option<usize> {
    let words = label_words(heading);
    if any_in(&words, OTHER) {
        return None;
    }
    HEADINGS.iter().position(|list| any_in(&words, list))
}

/// Whether a line can only be a heading for questions, and is not a short question itself.
pub fn is_only_a_heading(text: &str) -> bool {
    let whose = "customer client user support ticket original cliente usuario soporte de del";
    let fits = |word: &[String]| {
        HEADINGS
            .iter()
            .chain([&whose])
            .any(|list| any_in(word, list))
    };
    rank(text).is_some() && label_words(text).chunks(1).all(fits)
}

/// Letter case, accents and punctuation aside.
pub fn is_named(heading: &str, name: &str) -> bool {
    let words = label_words(name).concat();
    heading == name || !words.is_empty() && label_words(heading).concat() == words
}

/// The column with this heading or this number.
pub fn named(table: &Table, name: &str) -> Result<usize, Mistake> {
    let all = || 0..table.headings.len();
    let mut found: Vec<_> = all()
        .filter(|&at| is_named(&table.headings[at], name))
        .collect();
    if table.headings.iter().any(|heading| heading == name) {
        found.retain(|&at| table.headings[at] == name);
    }
    let numbered = name
        .parse::<usize>()
        .ok()
        .and_then(|number| number.checked_sub(1));
    match (found.as_slice(), numbered) {
        (&[only], _) => Ok(only),
        ([], Some(at)) if all().contains(&at) => Ok(at),
        ([], _) => {
            let near = did_you_mean(name, &table.headings).unwrap_or("use one of these.".into());
            Err(Mistake(format!(
                "no column is named `{name}`; {near}{}",
                listing(table)
            )))
        }
        _ => Err(Mistake(format!(
            "several columns are named `{name}`; give its number.{}",
            listing(table)
        ))),
    }
}

/// The column whose heading says that it holds the questions.
pub fn by_heading(table: &Table) -> Option<usize> {
    if let Some(column) = of_eval_questions(table) {
        return Some(column);
    }
    let ranked: Vec<_> = (0..table.headings.len())
        .filter_map(|at| Some((rank(&table.headings[at])?, at)))
        .filter(|&(_, at)| {
            table
                .sample(at)
                .iter()
                .any(|text| text.contains(char::is_alphabetic))
        })
        .collect();
    let (best, _) = ranked.iter().min()?;
    only(
        ranked
            .iter()
            .filter(|(rank, _)| rank == best)
            .map(|&(_, at)| at),
    )
}

/// The only column, or the only one with sentences in it.
pub fn by_content(table: &Table) -> Result<usize, Mistake> {
    let filled = || (0..table.headings.len()).filter(|&at| !table.sample(at).is_empty());
    let may_hold_them = |&at: &usize| role(&table.headings[at]).is_none();
    let is_sentence = |text: &str| text.split_whitespace().count() >= 4 || text.ends_with('?');
    let wordy = filled()
        .filter(may_hold_them)
        .filter(|&at| share(table, at, is_sentence) >= 50);
    only(filled())
        .filter(may_hold_them)
        .or_else(|| only(wordy))
        .ok_or_else(|| {
            Mistake(format!(
                "which column holds the questions? Name it with --column.{}",
                listing(table)
            ))
        })
}

/// The columns of people's names, by their heading or by what is in them.
pub fn of_people(table: &Table, questions: usize) -> Vec<usize> {
    let has_names = |&at: &usize| {
        let heading = &table.headings[at];
        let is_wordy = |text: &str| {
            let name = text.split(['<', '(']).next().unwrap_or_default();
            name.contains(char::is_alphabetic) && !name.contains(|c: char| c.is_ascii_digit())
        };
        holds_people(heading) && share(table, at, is_wordy) > 0
            || may_hold_people(heading) && share(table, at, is_full_name) >= 60
    };
    (0..table.headings.len())
        .filter(|&at| at != questions)
        .filter(has_names)
        .collect()
}

/// The percentage of a column's values that pass.
fn share(table: &Table, column: usize, passes: impl Fn(&str) -> bool) -> usize {
    let sample = table.sample(column);
    (100 * sample.iter().filter(|text| passes(text)).count()).div_ceil(sample.len().max(1))
}

fn only(mut columns: impl Iterator<Item = usize>) -> Option<usize> {
    let first = columns.next()?;
    columns.next().is_none().then_some(first)
}

/// The columns by number and heading. Their values may be personal, so none is shown.
fn listing(table: &Table) -> String {
    let line = |(at, heading): (usize, &String)| {
        let sample = table.sample(at);
        let words: usize = sample
            .iter()
            .map(|text| text.split_whitespace().count())
            .sum();
        let holds = match words.checked_div(sample.len()) {
            None => "empty".into(),
            Some(words) => format!("about {}", crate::text::count(words, "word")),
        };
        let heading = if heading.is_empty() {
            "(no heading)".into()
        } else {
            brief(heading, 50)
        };
        format!("\n  {:>2}  {heading} ({holds})", at + 1)
    };
    let mut text: String = table
        .headings
        .iter()
        .enumerate()
        .take(MOST_LISTED)
        .map(line)
        .collect();
    if table.headings.len() > MOST_LISTED {
        text += &format!("\n  and {} more", table.headings.len() - MOST_LISTED);
    }
    text
}

//! Which column holds the questions, and which hold people's names.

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

/// How surely a heading marks the questions; lower is surer.
pub fn rank(heading: &str) -> Option<usize> {
    let words = label_words(heading);
    HEADINGS.iter().position(|list| any_in(&words, list)).filter(|_| !any_in(&words, OTHER))
}

/// Whether a line can only be a heading for questions, and is not a short question itself.
pub fn is_only_a_heading(text: &str) -> bool {
    let whose = "customer client user support ticket original cliente usuario soporte de del";
    let fits = |word: &[String]| HEADINGS.iter().chain([&whose]).any(|list| any_in(word, list));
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
    let mut found: Vec<_> = all().filter(|&at| is_named(&table.headings[at], name)).collect();
    if table.headings.iter().any(|heading| heading == name) {
        found.retain(|&at| table.headings[at] == name);
    }
    let numbered = name.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
    match (found.as_slice(), numbered) {
        (&[only], _) => Ok(only),
        ([], Some(at)) if all().contains(&at) => Ok(at),
        ([], _) => {
            let near = did_you_mean(name, &table.headings).unwrap_or("use one of these.".into());
            Err(Mistake(format!("no column is named `{name}`; {near}{}", listing(table))))
        }
        _ => Err(Mistake(format!(
            "several columns are named `{name}`; give its number.{}",
            listing(table)
        ))),
    }
}

/// The column whose heading says that it holds the questions.
pub fn by_heading(table: &Table) -> Option<usize> {
    let ranked: Vec<_> = (0..table.headings.len())
        .filter_map(|at| Some((rank(&table.headings[at])?, at)))
        .filter(|&(_, at)| table.sample(at).iter().any(|text| text.contains(char::is_alphabetic)))
        .collect();
    let (best, _) = ranked.iter().min()?;
    only(ranked.iter().filter(|(rank, _)| rank == best).map(|&(_, at)| at))
}

/// The only column, or the only one with sentences in it.
pub fn by_content(table: &Table) -> Result<usize, Mistake> {
    let filled = || (0..table.headings.len()).filter(|&at| !table.sample(at).is_empty());
    let is_sentence = |text: &str| text.split_whitespace().count() >= 4 || text.ends_with('?');
    let wordy = filled().filter(|&at| share(table, at, is_sentence) >= 50);
    only(filled()).or_else(|| only(wordy)).ok_or_else(|| {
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
    (0..table.headings.len()).filter(|&at| at != questions).filter(has_names).collect()
}

/// The percentage of a column's values that pass.
fn share(table: &Table, column: usize, passes: impl Fn(&str) -> bool) -> usize {
    let sample = table.sample(column);
    (100 * sample.iter().filter(|text| passes(text)).count()).div_ceil(sample.len().max(1))
}

fn only(mut columns: impl Iterator<Item = usize>) -> Option<usize> {
    columns.next().filter(|_| columns.next().is_none())
}

/// The columns by number and heading. Their values may be personal, so none is shown.
fn listing(table: &Table) -> String {
    let line = |(at, heading): (usize, &String)| {
        let sample = table.sample(at);
        let words: usize = sample.iter().map(|text| text.split_whitespace().count()).sum();
        let holds = match words.checked_div(sample.len()) {
            None => "empty".into(),
            Some(words) => format!("about {}", crate::text::count(words, "word")),
        };
        let heading = if heading.is_empty() { "(no heading)".into() } else { brief(heading, 50) };
        format!("\n  {:>2}  {heading} ({holds})", at + 1)
    };
    let mut text: String = table.headings.iter().enumerate().take(MOST_LISTED).map(line).collect();
    if table.headings.len() > MOST_LISTED {
        text += &format!("\n  and {} more", table.headings.len() - MOST_LISTED);
    }
    text
}

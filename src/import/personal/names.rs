//! People's names: those that are known, and those that a greeting or a sign-off announces.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::Value;

use super::vocabulary::{Cue, cue, holds_people, is_also_a_word, is_no_name, is_particle};
use crate::import::words::fold_name;

const MOST_WORDS: usize = 6;

/// The folded words of some people's names.
#[derive(Default)]
pub struct People(HashSet<String>);

impl People {
    /// Takes "Ana Ruiz", "RUIZ, ANA" and "Ana Ruiz <ana@example.com>" alike.
    pub fn add(&mut self, cell: &str) {
        for person in cell.split([';', '\n']) {
            let words: Vec<_> = (person.split_whitespace())
                .filter(|piece| !piece.contains('@'))
                .flat_map(words)
                .collect();
            if words.len() <= MOST_WORDS {
                for word in &words {
                    self.add_word(word);
                }
            }
        }
    }

    /// Adds those under keys such as `customer_name`, at any depth.
    pub fn add_named_in(&mut self, key: &str, value: &Value) {
        match value {
            // A bare `name` is as often a product's or a file's.
            Value::String(text) if key != "name" && holds_people(key) => self.add(text),
            Value::Array(items) => {
                for item in items {
                    self.add_named_in(key, item);
                }
            }
            Value::Object(fields) => {
                for (inner, item) in fields {
                    let is_a_persons_name = inner == "name" && holds_people(key);
                    self.add_named_in(if is_a_persons_name { key } else { inner }, item);
                }
            }
            _ => {}
        }
    }

    fn add_word(&mut self, word: &Word) {
        if word.may_be_name() {
            self.0.extend(
                word.parts()
                    .filter(|part| part.chars().count() > 1)
                    .map(str::to_owned),
            );
        }
    }

    fn has(&self, word: &Word) -> bool {
        !self.0.is_empty() && !word.is_code && word.parts().any(|part| self.0.contains(part))
    }
}

/// Two to four words, each with a capital.
pub fn is_full_name(text: &str) -> bool {
    let words = words(text);
    let names = words.iter().filter(|word| !is_particle(&word.folded));
    (2..=4).contains(&names.clone().count())
        && names
            .clone()
            .all(|word| word.may_be_name() && word.is_capitalised)
}

struct Word {
    span: Range<usize>,
    folded: String,
    is_capitalised: bool,
    /// It holds a digit or an underscore.
    is_code: bool,
}

impl Word {
    fn may_be_name(&self) -> bool {
        !self.is_code && self.folded.chars().count() > 1 && !is_no_name(&self.folded)
    }

    fn parts(&self) -> impl Iterator<Item = &str> {
        self.folded.split('-').filter(|part| !is_no_name(part))
    }
}

fn words(text: &str) -> Vec<Word> {
    let word = |found: regex::Match| {
        let folded = |text: &str| fold_name(text).replace('’', "'");
        let whole = folded(found.as_str());
        // In "Ana's", the name is "Ana". In "it's" and "my name's", the s is a verb.
        let owner = if is_no_name(&whole) || whole == "name's" {
            None
        } else {
            found
                .as_str()
                .strip_suffix("'s")
                .or(found.as_str().strip_suffix("’s"))
        };
        let text = owner.unwrap_or(found.as_str());
        Word {
            span: found.start()..found.start() + text.len(),
            folded: owner.map_or(whole, folded),
            is_capitalised: text.starts_with(char::is_uppercase),
            is_code: text.contains(|c: char| c.is_numeric() || c == '_'),
        }
    };
    // Letters, digits and accents, with apostrophes and hyphens between them.
    let shape =
        regex::regex!(r"[\p{Alpha}\pN_\u0300-\u036f](?:['’-]*[\p{Alpha}\pN_\u0300-\u036f])*");
    shape.find_iter(text).map(word).collect()
}

/// A text as words, with what stands between them.
struct Sentence<'a> {
    text: &'a str,
    words: Vec<Word>,
}

impl Sentence<'_> {
    /// What stands before the word at `at`, or after the last one.
    fn gap(&self, at: usize) -> &str {
        let start = at
            .checked_sub(1)
            .map_or(0, |before| self.words[before].span.end);
        &self.text[start
            ..self
                .words
                .get(at)
                .map_or(self.text.len(), |word| word.span.start)]
    }

    /// Whether only a space parts the word at `at` from the one before it.
    fn follows_a_space(&self, at: usize) -> bool {
        let is_space = |c: char| c.is_whitespace() && c != '\n';
        at > 0 && at < self.words.len() && self.gap(at).chars().all(is_space)
    }

    /// Where a name that starts at `start` ends.
    fn name_end(&self, start: usize, capitalised: bool) -> usize {
        let most = if capitalised { MOST_WORDS } else { 3 };
        let mut end = start;
        for (at, word) in self.words.iter().enumerate().skip(start).take(most) {
            let after_initial = at > start && self.words[at - 1].folded.len() == 1;
            if at > start && !self.follows_a_space(at) && !(after_initial && self.gap(at) == ". ") {
                break;
            }
            let is_initial = word.folded.len() == 1 && self.gap(at + 1).starts_with('.');
            if word.may_be_name() && (word.is_capitalised || !capitalised) {
                end = at + 1;
            } else if at == start || !(is_particle(&word.folded) || is_initial) {
                break;
            }
        }
        end
    }

    /// A name that starts at `start`, after a dash, and ends the text.
    fn signature(&self, start: usize) -> Option<Range<usize>> {
        let (before, dash) = self.gap(start).trim_end().split_once(['-', '–', '—'])?;
        let follows_sentence = before.contains(['.', '?', '!', '\n']) || dash == "-";
        (follows_sentence && self.name_end(start, true) == self.words.len())
            .then_some(start..self.words.len())
    }

    /// The words of the name that a cue announces, if it starts at `start`.
    fn announced(&self, cue: Cue, start: usize) -> Option<Range<usize>> {
        let first = self.words.get(start)?;
        let end = self.name_end(start, first.is_capitalised);
        let before = self.gap(start);
        let after = self.gap(end);
        let is_set_off = !self.follows_a_space(end) && !after.starts_with('?');
        let ends_line = end == self.words.len() && !after.contains('?') || after.contains('\n');
        let is_full = end - start > 1;
        let is_name = match (cue, first.is_capitalised) {
            (Cue::Naming, _) => !before.contains(['.', '?']),
            (Cue::Mention, true) => {
                self.follows_a_space(start)
                    || before == ". " && self.words[start - 1].folded.len() <= 4
            }
            (Cue::Mention, false) => false,
            (Cue::Greeting, true) => {
                self.follows_a_space(start) || before.trim() == "," && (is_set_off || is_full)
            }
            (Cue::Greeting, false) => {
                self.follows_a_space(start) && !is_full && after.starts_with(',')
            }
            (Cue::SignOff, true) => is_set_off || before.starts_with(','),
            (Cue::SignOff, false) => before.contains([',', '\n']) && ends_line && end - start < 3,
        };
        // "Hi, Will you…" and "Hello May I…" name nobody.
        let is_verb = ["will", "may"].contains(&first.folded.as_str()) && !is_full && !is_set_off;
        (is_name && end > start && !is_verb).then_some(start..end)
    }
}

/// Where names stand in `text`. `own` are the people whom it is about; `others` are taken for
/// names only where they are written as such.
pub fn find(text: &str, own: &mut People, others: &People) -> Vec<Range<usize>> {
    let sentence = Sentence {
        text,
        words: words(text),
    };
    let words = &sentence.words;
    let mut is_name = vec![false; words.len()];
    for (at, word) in words.iter().enumerate() {
        let previous = at.checked_sub(1).map_or("", |before| &words[before].folded);
        let name = cue(previous, &word.folded).and_then(|cue| sentence.announced(cue, at + 1));
        for at in name.or_else(|| sentence.signature(at)).unwrap_or_default() {
            is_name[at] = true;
            own.add_word(&words[at]);
        }
    }
    let is_known = |at: usize| own.has(&words[at]) || others.has(&words[at]);
    for (at, word) in words.iter().enumerate().filter(|(at, _)| is_known(*at)) {
        let is_paired = sentence.follows_a_space(at) && is_known(at - 1)
            || sentence.follows_a_space(at + 1) && is_known(at + 1);
        let is_written_as_a_name = if is_also_a_word(&word.folded) {
            // At the start of a sentence, any word has a capital.
            word.is_capitalised
                && (sentence.follows_a_space(at) || !sentence.follows_a_space(at + 1))
        } else {
            word.is_capitalised || own.has(word)
        };
        is_name[at] |= is_paired || is_written_as_a_name;
    }
    let mut spans: Vec<Range<usize>> = Vec::new();
    for (at, word) in words.iter().enumerate().filter(|(at, _)| is_name[*at]) {
        let continues_a_name = sentence.follows_a_space(at) && is_name[at - 1];
        match spans.last_mut() {
            Some(span) if continues_a_name => span.end = word.span.end,
            _ => spans.push(word.span.clone()),
        }
    }
    spans
}

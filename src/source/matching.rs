//! Whether a string in the code is where a text comes from. No I/O.
//!
//! Only letters and digits are compared. On the way to a model a string is indented, wrapped and
//! quoted, and a format string doubles some of its signs.

use std::sync::LazyLock;

use regex::Regex;

/// A text with fewer bytes of letters may stand anywhere by chance.
const DISTINCTIVE: usize = 12;
/// So much fixed text marks a format string, however long the values in it are.
const UNMISTAKABLE: usize = 24;

/// `{name}`, `${value}`, `%s` and their like.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\$?\{[^{}]*\}|%(?:\(\w+\))?[-+#]?\d*(?:\.\d+)?[a-zA-Z]";
    Regex::new(pattern).expect("the pattern is written here")
});

/// The letters and digits of a text.
#[derive(Default)]
pub struct Letters {
    letters: String,
    /// For each byte of `letters`, its offset in the text.
    offsets: Vec<usize>,
    /// The offsets in `letters` at which a phrase starts or ends: at a sign, a line's end or an edge.
    breaks: Vec<usize>,
}

/// A sentence of a format string that a text was built from.
pub struct FormatMatch {
    /// Where it starts in the format string.
    pub offset: usize,
    /// How much of the text it accounts for.
    pub fixed_letters: usize,
}

impl Letters {
    pub fn of(text: &str) -> Self {
        let mut found = Self {
            breaks: vec![0],
            ..Self::default()
        };
        for (offset, c) in text.char_indices() {
            if c.is_alphanumeric() {
                found.letters.push(c);
                found.offsets.resize(found.letters.len(), offset);
            } else if c != ' ' {
                found.breaks.push(found.letters.len());
            }
        }
        found.breaks.push(found.letters.len());
        found
    }

    pub fn is_distinctive(&self) -> bool {
        self.letters.len() >= DISTINCTIVE
    }

    fn breaks_at(&self, at: usize) -> bool {
        self.breaks.binary_search(&at).is_ok()
    }

    /// Each place in `letters` where `other` stands as a phrase of its own, or as several.
    pub fn occurrences(&self, other: &Self) -> Vec<usize> {
        if other.letters.is_empty() {
            return Vec::new();
        }
        let starts = self.letters.match_indices(&other.letters).map(|(at, _)| at);
        starts
            .filter(|&at| self.breaks_at(at) && self.breaks_at(at + other.letters.len()))
            .collect()
    }

    /// From a place in `letters` to the same place in the text.
    pub fn offset_of(&self, at: usize) -> usize {
        self.offsets[at]
    }

    /// The sentences of `format` that give a phrase of this text once their values are filled in.
    pub fn built_from(&self, format: &str) -> Vec<FormatMatch> {
        let mut matches = Vec::new();
        for (offset, stretches) in sentences(format) {
            let fixed_letters: usize = stretches.iter().map(String::len).sum();
            let is_enough = fixed_letters >= UNMISTAKABLE
                || (fixed_letters >= DISTINCTIVE && 4 * fixed_letters >= self.letters.len());
            if is_enough && self.fits(&stretches) {
                matches.push(FormatMatch {
                    offset,
                    fixed_letters,
                });
            }
        }
        matches
    }

    /// Whether some phrase is these stretches, with anything between them.
    fn fits(&self, stretches: &[String]) -> bool {
        let mut from = 0;
        for (index, stretch) in stretches.iter().enumerate() {
            if stretch.is_empty() {
                continue;
            }
            let starts_well = |at: usize| index > 0 || self.breaks_at(at);
            let ends_well = |at: usize| index + 1 < stretches.len() || self.breaks_at(at);
            let found = self.letters[from..]
                .match_indices(stretch.as_str())
                .map(|(at, _)| from + at)
                .find(|&at| starts_well(at) && ends_well(at + stretch.len()));
            match found {
                Some(at) => from = at + stretch.len(),
                None => return false,
            }
        }
        true
    }
}

/// Each sentence of a format string: where it starts, and the letters between its placeholders.
fn sentences(format: &str) -> Vec<(usize, Vec<String>)> {
    let mut placeholders = PLACEHOLDER.find_iter(format).peekable();
    let mut sentences = Vec::new();
    let mut start = None;
    let mut stretches = vec![String::new()];
    let mut skip_to = 0;
    for (at, c) in format.char_indices() {
        if at < skip_to {
            continue;
        }
        if let Some(placeholder) = placeholders.next_if(|next| next.start() == at) {
            skip_to = placeholder.end();
            start.get_or_insert(at);
            stretches.push(String::new());
        } else if c.is_alphanumeric() {
            start.get_or_insert(at);
            let last = stretches.len() - 1;
            stretches[last].push(c);
        } else if ".!?。\n".contains(c) {
            let ended = std::mem::replace(&mut stretches, vec![String::new()]);
            sentences.extend(start.take().map(|start| (start, ended)));
        }
    }
    sentences.extend(start.map(|start| (start, stretches)));
    sentences
}

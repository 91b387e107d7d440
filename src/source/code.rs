//! A server's code, and the one line of it that a text, a parameter or a tool comes from.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::SourceLine;
use super::files::{CodeFile, Repository};
use super::literals::{Literal, Scanned, name_key, scan};
use super::matching::Letters;
use crate::error::Mistake;
use crate::json::{pointer_steps, strings};
use crate::mcp::{Tool, schema};
use crate::text::{head, unique};

/// How many lines from a tool's name its declaration may reach.
const NEARBY_LINES: usize = 60;
/// A longer text is looked for by its start.
const LONGEST_TEXT: usize = 20_000;

pub struct Code {
    files: Vec<(String, Scanned)>,
    /// The server's tools.
    tools: Vec<Arc<Tool>>,
    /// The [`name_key`] of each.
    tool_keys: HashSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
struct Place {
    file: usize,
    line: usize,
}

/// Where a tool's name stands, seen from its text. A decorator puts the text above the name.
#[derive(Clone, Copy)]
enum Side {
    Above,
    Below,
}

impl Code {
    /// The error is that `folder` is too large to search.
    pub fn read(
        repository: &Repository,
        folder: &Path,
        tools: Vec<Arc<Tool>>,
    ) -> Result<Self, Mistake> {
        Ok(Self::of(repository.code_in(folder)?, tools))
    }

    pub(super) fn of(files: Vec<CodeFile>, tools: Vec<Arc<Tool>>) -> Self {
        let tool_keys: HashSet<_> = tools.iter().map(|tool| name_key(&tool.name)).collect();
        let parameters = tools
            .iter()
            .flat_map(|tool| schema::properties(tool.schema()));
        let parameter_keys: HashSet<_> = parameters.map(|(name, _)| name_key(name)).collect();
        let is_wanted = |key: &str| tool_keys.contains(key) || parameter_keys.contains(key);
        let files = files.into_iter().map(|file| {
            let scanned = scan(&file.text, file.language, is_wanted);
            (file.name, scanned)
        });
        Self {
            files: files.collect(),
            tools,
            tool_keys,
        }
    }

    /// Where `sentence` stands, which is a part of `whole`: a description of `tool`, or without a
    /// tool the server's instructions.
    pub fn sentence(&self, tool: Option<&Tool>, whole: &str, sentence: &str) -> Option<SourceLine> {
        self.sentence_place(tool, whole, sentence)
            .map(|place| self.named(place))
    }

    /// Where `tool` is declared.
    pub fn tool(&self, tool: &Tool) -> Option<SourceLine> {
        self.tool_place(tool).map(|place| self.named(place))
    }

    /// Where the parameter at `pointer` in the tool's definition is declared.
    pub fn parameter(&self, tool: &Tool, pointer: &str) -> Option<SourceLine> {
        let description = tool.definition.pointer(pointer)?.get("description");
        let described = description
            .and_then(Value::as_str)
            .and_then(|text| self.sentence_place(Some(tool), text, text));
        let place = described.or_else(|| match &pointer_steps(pointer)[..] {
            [_, _, name] => self.parameter_name(tool, name),
            _ => None,
        });
        place.map(|place| self.named(place))
    }

    /// Where `tool` builds `text`, which is a part of a result or of an error.
    pub fn result(&self, tool: &Tool, text: &str) -> Option<SourceLine> {
        let letters = Letters::of(head(text, LONGEST_TEXT));
        let can_be_returned = |literal: &Literal| !literal.is_doc_comment;
        let mut places = self.verbatim(&letters, 0, can_be_returned);
        if places.is_empty() {
            places = self.formatted(&letters, can_be_returned);
        }
        let place = match places[..] {
            [only] if letters.is_distinctive() => only,
            _ => self.within(tool, &places, Side::Above, |_| true)?,
        };
        Some(self.named(place))
    }

    fn named(&self, place: Place) -> SourceLine {
        SourceLine {
            file: self.files[place.file].0.clone(),
            line: place.line,
        }
    }

    fn sentence_place(&self, tool: Option<&Tool>, whole: &str, sentence: &str) -> Option<Place> {
        let whole = Letters::of(whole);
        let sentence = Letters::of(sentence);
        // The text around a sentence tells it from its copies, so the whole is tried first.
        if let Some(&at) = whole.occurrences(&sentence).first() {
            let places = self.verbatim(&whole, at, |_| true);
            if !places.is_empty() {
                return self.choose(tool, &whole, &places);
            }
        }
        let mut places = self.verbatim(&sentence, 0, |_| true);
        if places.is_empty() {
            places = self.formatted(&sentence, |_| true);
        }
        self.choose(tool, &sentence, &places)
    }

    fn literals(&self) -> impl Iterator<Item = (usize, &Literal)> {
        let files = self.files.iter().enumerate();
        files.flat_map(|(file, (_, scanned))| scanned.literals.iter().map(move |it| (file, it)))
    }

    /// Wherever a string holds `text`, the line of the letter that is `skipped` letters into it.
    fn verbatim(&self, text: &Letters, skipped: usize, keep: fn(&Literal) -> bool) -> Vec<Place> {
        let mut places = Vec::new();
        for (file, literal) in self.literals().filter(|(_, literal)| keep(literal)) {
            let letters = Letters::of(&literal.text);
            for at in letters.occurrences(text) {
                places.push(Place {
                    file,
                    line: literal.line_at(letters.offset_of(at + skipped)),
                });
            }
        }
        places.dedup();
        places
    }

    /// The format strings that account for the most of `text`.
    fn formatted(&self, text: &Letters, keep: fn(&Literal) -> bool) -> Vec<Place> {
        let mut matches = Vec::new();
        for (file, literal) in self.literals().filter(|(_, literal)| keep(literal)) {
            for found in text.built_from(&literal.text) {
                let place = Place {
                    file,
                    line: literal.line_at(found.offset),
                };
                matches.push((found.fixed_letters, place));
            }
        }
        let most = matches.iter().map(|(letters, _)| *letters).max();
        matches.retain(|(letters, _)| Some(*letters) == most);
        matches.dedup();
        matches.into_iter().map(|(_, place)| place).collect()
    }

    /// The one of `places` that is in the definition of `tool`. Each of them holds `text`.
    fn choose(&self, tool: Option<&Tool>, text: &Letters, places: &[Place]) -> Option<Place> {
        if let [only] = places
            && text.is_distinctive()
        {
            return Some(*only);
        }
        let tool = tool?;
        let publishes_it = |key: &str| {
            let named = self
                .tools
                .iter()
                .filter(|other| name_key(&other.name) == key);
            let mut texts = named.flat_map(|other| strings(&other.definition));
            texts.any(|published| !Letters::of(published).occurrences(text).is_empty())
        };
        let readings = [Side::Above, Side::Below]
            .into_iter()
            .filter_map(|side| self.within(tool, places, side, publishes_it));
        only(&unique(readings))
    }

    /// The place whose nearest tool on that `side` is `tool`. Read in this way, every place must
    /// have a tool of its own that `may_have_it`, or else the code is laid out otherwise.
    fn within(
        &self,
        tool: &Tool,
        places: &[Place],
        side: Side,
        may_have_it: impl Fn(&str) -> bool,
    ) -> Option<Place> {
        let mut by_tool = HashMap::new();
        for &place in places {
            let (key, _) = self
                .nearest_tool(place, side)
                .filter(|(key, _)| may_have_it(key))?;
            if by_tool.insert(key, place).is_some() {
                return None;
            }
        }
        by_tool.remove(&name_key(&tool.name))
    }

    fn nearest_tool(&self, place: Place, side: Side) -> Option<&(String, usize)> {
        let names = self.files[place.file].1.names.iter();
        let mut tools = names.filter(|(key, _)| self.tool_keys.contains(key));
        let nearest = match side {
            Side::Above => tools.rfind(|(_, line)| *line <= place.line),
            Side::Below => tools.find(|(_, line)| *line >= place.line),
        };
        nearest.filter(|(_, line)| line.abs_diff(place.line) <= NEARBY_LINES)
    }

    /// The tool's description. Failing that, its name will do if it stands only once.
    fn tool_place(&self, tool: &Tool) -> Option<Place> {
        let description = tool.description();
        let described = self.sentence_place(Some(tool), description, description);
        // A single word, such as `search`, may be anything.
        if described.is_some() || !tool.name.contains(['_', '-']) {
            return described;
        }
        only(&self.mentions(&tool.name))
    }

    /// The first declaration of `name` in the block that declares the tool.
    fn parameter_name(&self, tool: &Tool, name: &str) -> Option<Place> {
        let described = self.tool_place(tool)?;
        let scanned = &self.files[described.file].1;
        let own_key = name_key(&tool.name);
        let (own, others): (Vec<_>, Vec<_>) = (scanned.names.iter())
            .filter(|(key, _)| self.tool_keys.contains(key))
            .partition(|(key, _)| *key == own_key);
        let names_the_tool = |line: usize| own.iter().any(|(_, named)| *named == line);

        // A function's parameters stand between its name and its docstring.
        let start = match self.nearest_tool(described, Side::Above) {
            Some((key, line)) if *key == own_key => *line,
            _ => described.line,
        };
        let next_block = scanned
            .top_level_lines
            .iter()
            .filter(|line| !names_the_tool(**line));
        let limits = others.iter().map(|(_, line)| line).chain(next_block);
        let end = limits
            .copied()
            .filter(|line| *line > start)
            .fold(start + NEARBY_LINES, usize::min);

        let mut inside = scanned
            .declarations
            .iter()
            .filter(|(_, line)| (start..end).contains(line));
        let &(_, line) = inside.find(|(declared, _)| declared == name)?;
        Some(Place { line, ..described })
    }

    fn mentions(&self, name: &str) -> Vec<Place> {
        let wanted = name_key(name);
        let mut places = Vec::new();
        for (file, (_, scanned)) in self.files.iter().enumerate() {
            let same = scanned.names.iter().filter(|(key, _)| *key == wanted);
            places.extend(same.map(|&(_, line)| Place { file, line }));
        }
        places.dedup();
        places
    }
}

fn only(places: &[Place]) -> Option<Place> {
    match places {
        [place] => Some(*place),
        _ => None,
    }
}

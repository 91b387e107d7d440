//! Changes to a real program's settings files: as lines to paste, and applied for a trial. No I/O.

use serde::Serialize;
use serde_json::{Value, json};

use crate::experiments::gates::export::{Draft, append, file_text};
use crate::experiments::gates::rules::FileRule;
use crate::host::program::{Document, Format, SettingsFile};
use crate::json::{pointer_token, to_json};
use crate::text::list;

#[derive(Clone)]
pub enum Edit {
    /// Puts these names in the place of the one that a rule has. With none, the rule goes.
    Rename(Box<FileRule>, Vec<String>),
    Add(Draft),
    RemoveParagraph {
        file: String,
        line: usize,
        text: String,
    },
}

#[derive(Clone, Serialize)]
pub struct Paste {
    pub action: PasteAction,
    pub file: String,
    /// Where the name or the paragraph stands.
    pub line: Option<usize>,
    /// Empty if something is only removed.
    pub lines: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PasteAction {
    Add,
    ReplaceName,
    RemoveName,
    RemoveParagraph,
}

impl Edit {
    /// Removes the paragraph of one of `files` that the model was shown as `shown`. A program may
    /// have joined it to words of its own.
    pub fn removing_paragraph(shown: &str, files: &[SettingsFile]) -> Option<Self> {
        let shown = shown.replace('\r', "");
        let mut found = Vec::new();
        for file in files.iter().filter(|file| file.is_prompt()) {
            let whole = prose_of(file);
            let mut line = 1;
            for paragraph in whole.split("\n\n") {
                let text = paragraph.trim();
                if text.contains(char::is_alphanumeric) && shown.contains(text) {
                    let blank_lines = paragraph.chars().take_while(|c| *c == '\n').count();
                    found.push((file.from.clone(), line + blank_lines, text.to_owned()));
                }
                line += paragraph.matches('\n').count() + 2;
            }
        }
        let (file, line, text) = found.into_iter().max_by_key(|(.., text)| text.len())?;
        Some(Self::RemoveParagraph { file, line, text })
    }

    /// `files` are the user's own, where hostsim knows them.
    pub fn pastes(&self, format: Format, files: &[SettingsFile]) -> Vec<Paste> {
        match self {
            Self::Rename(rule, names) => vec![Paste {
                action: if names.is_empty() {
                    PasteAction::RemoveName
                } else {
                    PasteAction::ReplaceName
                },
                file: rule.place.file.clone(),
                line: Some(rule.place.line),
                lines: renamed_lines(rule, names),
            }],
            Self::RemoveParagraph { file, line, .. } => vec![Paste {
                action: PasteAction::RemoveParagraph,
                file: file.clone(),
                line: Some(*line),
                lines: String::new(),
            }],
            Self::Add(draft) => {
                let paste = |(path, lines): (&str, String)| {
                    let own = own_file(format, path, files).map(|index| files[index].from.as_str());
                    let file = own.unwrap_or(path).to_owned();
                    Paste {
                        action: PasteAction::Add,
                        file,
                        line: None,
                        lines,
                    }
                };
                draft.texts().into_iter().map(paste).collect()
            }
        }
    }

    pub fn apply(&self, format: Format, files: &mut Vec<SettingsFile>) {
        match self {
            Self::Rename(rule, names) => {
                for file in files.iter_mut().filter(|file| file.from == rule.place.file) {
                    rewrite(file, |value| rename(value, rule, names));
                }
            }
            Self::RemoveParagraph {
                file: from, text, ..
            } => {
                for file in files.iter_mut().filter(|file| file.from == *from) {
                    *file = file.with_text(prose_of(file).replacen(text, "", 1));
                }
            }
            Self::Add(draft) => {
                for (path, more) in &draft.files {
                    match own_file(format, path, files) {
                        Some(index) if files[index].is_prompt() => {
                            let text =
                                format!("{}\n\n{}", files[index].text(), file_text(path, more));
                            files[index] = files[index].with_text(text);
                        }
                        Some(index) => rewrite(&mut files[index], |value| append(value, more)),
                        None => files.extend(SettingsFile::for_user(
                            format,
                            path,
                            file_text(path, more),
                        )),
                    }
                }
            }
        }
    }
}

fn prose_of(file: &SettingsFile) -> String {
    file.text().replace(['\r', '\u{feff}'], "")
}

/// Which of the user's files takes the lines for `path`: of two, the workspace's, which wins.
fn own_file(format: Format, path: &str, files: &[SettingsFile]) -> Option<usize> {
    let places = format.places(path.rsplit('/').next()?);
    let is_policy = |path: &str| path.starts_with(".gemini/policies/");
    let fits =
        |file: &SettingsFile| places.contains(&file.to) || is_policy(path) && is_policy(&file.to);
    let fitting = files.iter().enumerate().filter(|(_, file)| fits(file));
    fitting
        .max_by_key(|(_, file)| file.is_in_workspace())
        .map(|(index, _)| index)
}

fn rewrite(file: &mut SettingsFile, change: impl FnOnce(&mut Value)) {
    let Some(Document {
        syntax, mut value, ..
    }) = file.document()
    else {
        return;
    };
    change(&mut value);
    *file = file.with_text(syntax.write(&value));
}

/// An entry of a list is found by its text, since an earlier edit may have moved it.
fn rename(root: &mut Value, rule: &FileRule, names: &[String]) {
    let Some((last, parent)) = rule.place.path.split_last() else {
        return;
    };
    let pointer: String = parent
        .iter()
        .map(|step| format!("/{}", pointer_token(step)))
        .collect();
    match root.pointer_mut(&pointer) {
        Some(Value::Array(items)) => {
            if let Some(at) = items.iter().position(|item| *item == *rule.name) {
                items.splice(at..=at, names.iter().map(|name| json!(name)));
            }
        }
        Some(Value::Object(table)) if rule.is_key => {
            for (key, value) in std::mem::take(table) {
                let keys = if key == *last {
                    names.to_vec()
                } else {
                    vec![key]
                };
                table.extend(keys.into_iter().map(|key| (key, value.clone())));
            }
        }
        Some(Value::Object(table)) => table[last] = json!(names),
        _ => {}
    }
}

fn renamed_lines(rule: &FileRule, names: &[String]) -> String {
    let quoted: Vec<_> = names.iter().map(to_json).collect();
    let is_in_list = rule
        .place
        .path
        .last()
        .is_some_and(|step| step.parse::<usize>().is_ok());
    match &quoted[..] {
        [] => String::new(),
        [only] => only.clone(),
        _ if rule.is_key => format!("{}, each with that value", list(quoted, "and")),
        _ if is_in_list => quoted.join(", "),
        _ => format!("[{}]", quoted.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_paragraph_is_found_inside_the_programs_own_words_and_removed_at_its_line() {
        let text = "\u{feff}# Team\r\n\r\n\r\nNever pay.\r\nAsk first.\r\n\r\nBe brief.\r\n";
        let mut files = vec![SettingsFile::new(
            "AGENTS.md",
            "work/AGENTS.md",
            text.into(),
        )];
        let edit = Edit::removing_paragraph("Never pay.\r\nAsk first.\n</notes>", &files).unwrap();
        assert_eq!(edit.pastes(Format::Codex, &files)[0].line, Some(4));
        edit.apply(Format::Codex, &mut files);
        assert_eq!(
            files[0].text().split_whitespace().collect::<String>(),
            "#TeamBebrief."
        );
        assert!(Edit::removing_paragraph("A paragraph of the program's.", &files).is_none());
    }
}

//! Mistakes and warnings, each shown at its line.

use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::source::Source;
use crate::error::{Error, Result};
use crate::text::{count, head, printable};

/// More would bury the first ones.
const MOST_SHOWN: usize = 100;

#[derive(Default)]
pub struct Problems {
    /// Each with its file and offset, to list them in the file's order.
    errors: Vec<(String, usize, String)>,
    warnings: Vec<String>,
    unshown: usize,
}

impl Problems {
    pub(super) fn unplaced(&mut self, message: String) {
        self.errors
            .push((String::new(), 0, format!("error: {}", printable(&message))));
    }

    /// In `message`, what follows the first semicolon is the way out.
    pub(super) fn at(&mut self, source: &Arc<Source>, span: Option<Range<usize>>, message: &str) {
        let offset = span.as_ref().map_or(0, |span| span.start);
        self.errors.push((
            source.path.clone(),
            offset,
            render(Level::ERROR, source, span, message),
        ));
    }

    pub(super) fn error(&mut self, source: &Arc<Source>, path: &[&str], message: &str) {
        if self.errors.len() < MOST_SHOWN {
            self.at(source, locate(source, path), message);
        } else {
            self.unshown += 1;
        }
    }

    pub(super) fn warn(&mut self, source: &Arc<Source>, path: &[&str], message: &str) {
        if self.warnings.len() < MOST_SHOWN {
            self.warnings.push(render(
                Level::WARNING,
                source,
                locate(source, path),
                message,
            ));
        }
    }

    pub(super) fn warn_unplaced(&mut self, message: &str) {
        if self.warnings.len() < MOST_SHOWN {
            self.warnings
                .push(format!("warning: {}", printable(message)));
        }
    }

    pub(super) fn any_in(&self, source: &Source) -> bool {
        self.errors
            .iter()
            .any(|(path, ..)| *path == source.path || path.is_empty())
    }

    /// The warnings, if there is no error.
    pub fn into_result(mut self) -> Result<Vec<String>> {
        if self.errors.is_empty() {
            return Ok(self.warnings);
        }
        self.errors.sort();
        self.errors.dedup();
        let total = count(self.errors.len() + self.unshown, "mistake");
        let shown: Vec<_> = self
            .errors
            .into_iter()
            .take(MOST_SHOWN)
            .map(|(.., text)| text)
            .collect();
        Err(Error::Project(format!(
            "{}\n\n{total} to mend. Nothing was run.",
            shown.join("\n\n")
        )))
    }
}

fn locate(source: &Source, path: &[&str]) -> Option<Range<usize>> {
    source.locate(&path.iter().map(|&step| step.to_owned()).collect::<Vec<_>>())
}

fn render(level: Level, source: &Source, span: Option<Range<usize>>, message: &str) -> String {
    let (title, way_out) = message.split_once("; ").unwrap_or((message, ""));
    let title = printable(head(title, 400));
    let way_out = printable(head(way_out, 600));
    let text = source.text.as_str();
    let span = span
        .filter(|span| text.get(span.clone()).is_some())
        .unwrap_or_default();
    // One line is enough to find the place, however long the value is.
    let end = text[span.clone()]
        .find('\n')
        .map_or(span.end, |at| span.start + at);
    let snippet = Snippet::source(text)
        .path(printable(&source.path))
        .annotation(AnnotationKind::Primary.span(span.start..end));
    let mut report = level.primary_title(title).element(snippet);
    if !way_out.is_empty() {
        report = report.element(Level::HELP.message(way_out));
    }
    let line_start = text[..span.start].rfind('\n').map_or(0, |at| at + 1);
    if text[line_start..]
        .lines()
        .next()
        .is_some_and(|line| line.contains('\u{a0}'))
    {
        report = report.element(
            Level::NOTE.message("this line has a no-break space, which only looks like a space"),
        );
    }
    printable(&Renderer::plain().term_width(80).render(&[report]))
}

//! A report for a pull request or a bug report, and the page of advice.

use super::Runs;
use super::markup::Markup;
use super::outline::Outline;
use crate::error::{Error, Result};
use crate::experiments::recommend::Guide;

pub const ADVICE_TEMPLATE: &str = include_str!("templates/recommend.md");

pub fn report(runs: &Runs) -> Result<String> {
    let template = include_str!("templates/report.md");
    Markup::Markdown
        .render("report", template, &Outline::new(runs, false)?)
        .map_err(|why| Error::Unfinished(why.0))
}

/// `template` is a file's name and its text. One named `.html` is escaped as HTML.
pub fn advice(runs: &Runs, guides: &[Guide], (name, template): (&str, &str)) -> Result<String> {
    let header = runs.header();
    let servers: Vec<_> = header.catalog.servers.iter().map(|server| &server.name).collect();
    let mut caveats = runs.caveats();
    caveats.extend(super::wording::unchecked_answers(runs.cells()));
    let context = serde_json::json!({"servers": servers, "caveats": caveats, "date": header.today, "hosts": guides, "rehearsal": super::wording::REHEARSED});
    let markup = if name.to_lowercase().contains(".htm") { Markup::Html } else { Markup::Markdown };
    markup.render(name, template, &context).map_err(|why| {
        Error::Usage(format!(
            "{why}. `hostsim recommend --print-template` gives a template to start from"
        ))
    })
}

//! One page that needs nothing else: no script, no font, no request.

use super::Runs;
use super::markup::Markup;
use super::outline::Outline;
use crate::error::{Error, Result};

pub fn report(runs: &Runs) -> Result<String> {
    let template = include_str!("templates/report.html");
    let context = serde_json::json!({"run": Outline::new(runs, true)?, "style": include_str!("templates/report.css")});
    Markup::Html
        .render("report", template, &context)
        .map_err(|why| Error::Unfinished(why.0))
}

//! A report for sharing, with no server's data, and the page of advice.

use indexmap::IndexMap;

use super::Runs;
use super::markup::Markup;
use super::outline::Outline;
use crate::error::{Error, Result};
use crate::experiments::recommend::{Guide, by_cause};
use crate::text::{list, unique};

pub const ADVICE_TEMPLATE: &str = include_str!("templates/recommend.md");

pub fn report(runs: &Runs) -> Result<String> {
    let template = include_str!("templates/report.md");
    Markup::Markdown
        .render("report", template, &Outline::new(runs, false)?)
        .map_err(|why| Error::Unfinished(why.0))
}

/// The hosts that get no section, grouped by the reason.
fn left_out(guides: &[Guide], project_hosts: &[String]) -> Vec<String> {
    let mut reasons = IndexMap::<_, Vec<&str>>::new();
    for host in unique(guides.iter().map(|guide| &guide.host).chain(project_hosts)) {
        let own: Vec<_> = guides.iter().filter(|guide| guide.host == *host).collect();
        let why = match &own[..] {
            _ if own.iter().any(|guide| guide.advises()) => continue,
            [] => "not measured in this run",
            _ if own.iter().any(|guide| guide.passing < guide.cases) => {
                "no change to the host was seen to help"
            }
            _ if own[0].not_simulated.is_empty() => "every case goes as it should",
            _ => "no failure was reproduced, but the real host may still fail",
        };
        reasons.entry(why).or_default().push(host);
    }
    reasons
        .into_iter()
        .map(|(why, hosts)| format!("{} ({why})", list(hosts, "and")))
        .collect()
}

/// `template` is a file's name and its text. One named `.html` is escaped as HTML.
pub fn advice(
    runs: &Runs,
    guides: &[Guide],
    project_hosts: &[String],
    (name, template): (&str, &str),
) -> Result<String> {
    let header = runs.header();
    let servers: Vec<_> = header
        .catalog
        .servers
        .iter()
        .map(|server| &server.name)
        .collect();
    let caveats = runs.caveats();
    let context = serde_json::json!({
        "servers": servers,
        "caveats": caveats,
        "date": header.today,
        "hosts": guides,
        "advised": guides.iter().filter(|guide| guide.advises()).collect::<Vec<_>>(),
        "left_out": left_out(guides, project_hosts),
        "problems": by_cause(guides),
        "rehearsal": super::wording::REHEARSED,
    });
    let markup = if name.to_lowercase().contains(".htm") {
        Markup::Html
    } else {
        Markup::Markdown
    };
    markup.render(name, template, &context).map_err(|why| {
        Error::Usage(format!(
            "{why}. `hostsim recommend --print-template` gives a template to start from"
        ))
    })
}

//! The summary of a CI job, in Markdown. Like the alerts, it leaves out what a trial returned.

use serde_json::{Value, json};

use super::alerts::Alert;
use super::markup::Markup;
use super::wording::{self, Seats};
use super::{Runs, redacted};
use crate::error::{Error, Result};
use crate::experiments::cell::Cell;
use crate::text::count;

pub fn report(runs: &Runs, alerts: &[Alert], cautions: &[String]) -> Result<String> {
    let cells = runs.cells();
    let seats = Seats::of(cells);
    let hosts = seats
        .all()
        .iter()
        .map(|(host, model)| seats.name(host, model));
    let rows = wording::rows(cells, &seats)
        .into_iter()
        .map(|(case, row)| (case, row.into_iter().map(mark).collect::<Vec<_>>()));
    let context = json!({
        "headline": headline(runs, alerts),
        "cautions": ([cautions, &redacted::caveats(runs), &wording::caveats(cells)].concat()),
        "tally": wording::summary(cells),
        "hosts": hosts.collect::<Vec<_>>(),
        "rows": rows.collect::<Vec<_>>(),
        "alerts": alerts.iter().map(entry).collect::<Vec<_>>(),
        "spend": wording::spend(runs.results.usage),
    });
    Markup::Markdown
        .render("summary", include_str!("templates/summary.md"), &context)
        .map_err(|why| Error::Unfinished(why.0))
}

pub fn headline(runs: &Runs, alerts: &[Alert]) -> String {
    let new = alerts
        .iter()
        .filter(|alert| alert.is_new == Some(true))
        .count();
    let was_compared = runs.cells().iter().any(|cell| cell.passed_before.is_some());
    if runs.results.unfinished().is_some() {
        "the run did not finish, and the job's log says why".into()
    } else if new > 0 {
        count(new, "new fault")
    } else if was_compared {
        "no new fault".into()
    } else {
        count(alerts.len(), "fault")
    }
}

fn mark(cell: Option<&Cell>) -> String {
    match cell {
        Some(cell) if cell.has_regressed() => format!("{} (new)", wording::mark(cell)),
        Some(cell) => wording::mark(cell),
        None => "·".into(),
    }
}

fn entry(alert: &Alert) -> Value {
    json!({
        "heading": alert.heading(),
        "title": alert.title,
        "places": alert.places.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "details": alert.details,
        "command": alert.command,
    })
}

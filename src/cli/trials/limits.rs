//! What the user sees of the limits on spending: the estimate, the question, and the way on.

use std::io::{IsTerminal, Write};

use crate::experiments::run::{Estimate, Role};
use crate::lab::Confirm;
use crate::report::terminal::{Page, Tone, grid, wrap};
use crate::text::list;

pub fn confirm_at_terminal() -> Option<Confirm> {
    (std::io::stdin().is_terminal() && std::io::stderr().is_terminal()).then_some(Confirm(ask))
}

fn ask(question: &str) -> bool {
    let lines = wrap(&format!("{question} [y/N]"), textwrap::termwidth());
    // The escape wipes what is left of the progress bar.
    let _ = write!(std::io::stderr(), "\r\x1b[K{} ", lines.join("\n"));
    let mut answer = String::new();
    let is_read = std::io::stdin().read_line(&mut answer).is_ok();
    is_read && ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}

/// This command line with `--resume`, and with each flag apart from its value.
pub fn resume_words() -> Vec<String> {
    let mut words = vec!["hostsim".to_owned()];
    for word in std::env::args_os().skip(1) {
        let word = word.to_string_lossy();
        match word.split_once('=') {
            Some((flag @ ("--run" | "--since"), value)) => {
                words.extend([flag.into(), value.into()]);
            }
            _ if word == "--resume" => {}
            _ => words.push(word.into_owned()),
        }
    }
    words.push("--resume".into());
    words
}

pub fn estimate_page(estimate: &Estimate) -> Page {
    let mut page = grid::estimate(estimate);
    let models = estimate.models.iter().map(|asked| {
        let role = match asked.role {
            Role::Cell => "",
            Role::Judge => " as the judge",
            Role::SecondOpinion => " as a second opinion",
            Role::Writer => " as the writer",
        };
        format!(
            "{}{role}{}",
            asked.model,
            if asked.priced { "" } else { " (no price)" }
        )
    });
    if !estimate.models.is_empty() {
        page.gap().say(
            Tone::Plain,
            &format!("The run could ask {}.", list(models, "and")),
        );
    }
    if !estimate.limits.is_empty() {
        let limits = list(estimate.limits.iter().map(ToString::to_string), "or");
        page.say(Tone::Plain, &format!("It would stop at {limits}."));
    }
    page
}

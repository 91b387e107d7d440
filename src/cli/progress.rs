//! How far a run has come, on stderr.

use std::time::Duration;

use indicatif::{FormattedDuration, ProgressBar, ProgressStyle, WeakProgressBar};

use super::output::complain;
use crate::text::count;

/// Often enough that a CI job is not taken for dead, and seldom enough to keep its log short.
const BETWEEN_LINES: Duration = Duration::from_secs(30);

/// A bar on a terminal, whose length grows as a search asks for more. In a log, a line now and then.
pub fn progress() -> ProgressBar {
    let style = ProgressStyle::with_template(
        "{spinner} {bar:30} {human_pos}/{human_len} trials, {elapsed}",
    );
    let bar =
        ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    if bar.is_hidden() {
        tokio::spawn(report(bar.downgrade(), BETWEEN_LINES, complain));
    } else {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar
}

async fn report(bar: WeakProgressBar, between: Duration, mut say: impl FnMut(&str)) {
    loop {
        tokio::time::sleep(between).await;
        let Some(bar) = bar.upgrade().filter(|bar| !bar.is_finished()) else {
            return;
        };
        let done = count(bar.position(), "trial");
        let time = FormattedDuration(bar.elapsed());
        say(&format!("still running: {done} done in {time}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_log_gets_lines_until_the_run_ends() {
        let bar = ProgressBar::hidden();
        let mut lines = Vec::new();
        let say = |line: &str| {
            lines.push(line.split(" in ").next().unwrap().to_owned());
            if bar.position() == 0 {
                bar.inc(7);
            } else {
                bar.finish_and_clear();
            }
        };
        report(bar.downgrade(), Duration::ZERO, say).await;
        assert_eq!(
            lines,
            [
                "still running: 0 trials done",
                "still running: 7 trials done"
            ]
        );
    }
}

//! One trial, or two side by side.

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::{Page, Text, Tone};
use crate::json::spaced;
use crate::mcp::excerpt::Excerpt;
use crate::report::story::{Step, Story};
use crate::report::wording::REHEARSED;
use crate::text::brief;

/// Of what two trials have in common, so that it does not bury what differs.
const SHARED_CHARS: usize = 160;

fn tone(step: &Step) -> Tone {
    match step.label {
        _ if step.wrong => Tone::Bad,
        "host" | "seen as" | "warning" => Tone::Notable,
        "call" => Tone::Strong,
        _ => Tone::Plain,
    }
}

fn heading(place: &str, story: &Story) -> String {
    format!(
        "{place}, model {}: trial {} {}",
        story.model, story.number, story.outcome
    )
}

/// A tool's description, and a line for each parameter.
pub fn definition(page: &mut Page, description: &str, schema: &serde_json::Value) {
    page.hang("  ", Tone::Plain, &brief(description, 400));
    for (name, schema) in crate::mcp::schema::properties(schema) {
        let text = brief(&spaced(&schema.to_string()), 300);
        page.hang(&format!("  {}: ", brief(name, 24)), Tone::Plain, &text);
    }
}

pub fn one(place: &str, story: &Story) -> Page {
    let mut page = Page::default();
    let tell = |page: &mut Page, steps: &[Step]| {
        for step in steps {
            page.hang(&format!("{:<10}", step.label), tone(step), &step.text);
        }
    };
    page.say(Tone::Strong, &heading(place, story)).gap();
    tell(&mut page, &story.setting);
    for shown in &story.definitions {
        page.gap()
            .say(Tone::Strong, &format!("{}: {}", shown.tool, shown.fate))
            .diff(&shown.diff);
        if shown.diff.is_empty() {
            let published = &shown.published;
            definition(
                &mut page,
                published["description"].as_str().unwrap_or_default(),
                &published["parameters"],
            );
        }
    }
    tell(page.gap(), &story.steps);
    if story.rehearsed {
        page.gap().say(
            Tone::Notable,
            &format!("This trial is rehearsed. {REHEARSED}"),
        );
    }
    page
}

pub fn two(
    place: &str,
    cause: Option<&str>,
    [failing, passing]: [&Story; 2],
    redefined: &[Excerpt],
    patch: Option<&str>,
) -> Page {
    let mut page = Page::default();
    page.say(
        Tone::Strong,
        &cause.map_or(place.to_owned(), |cause| {
            format!("{place}. The cause: {cause}")
        }),
    );
    for Excerpt { place, lines } in redefined {
        page.gap()
            .say(
                Tone::Plain,
                &format!("{place}, in the failing (-) and the passing (+) trial:"),
            )
            .diff(lines);
    }
    let title = |story: &Story, tone| Text(format!("{}: {}", story.model, story.outcome), tone);
    page.gap()
        .columns(&title(failing, Tone::Bad), &title(passing, Tone::Good));
    let [left, right] = [failing, passing]
        .map(|story| story.setting.iter().chain(&story.steps).collect::<Vec<_>>());
    let [a, b] =
        [&left, &right].map(|steps| steps.iter().map(|step| step.label).collect::<Vec<_>>());
    for op in capture_diff_slices(Algorithm::Myers, &a, &b) {
        let (tag, ours, theirs) = op.as_tag_tuple();
        for offset in 0..ours.len().max(theirs.len()) {
            let ours = left[ours.clone()].get(offset);
            let theirs = right[theirs.clone()].get(offset);
            let same = tag == DiffTag::Equal && ours == theirs;
            let side = |step: Option<&&Step>| match step {
                Some(step) if same && !step.wrong => Text(
                    format!("{}: {}", step.label, brief(&step.text, SHARED_CHARS)),
                    Tone::Faint,
                ),
                Some(step) => Text(
                    format!(
                        "{}{} {}",
                        step.label,
                        if step.wrong { "" } else { ":" },
                        step.text
                    ),
                    tone(step),
                ),
                None => "".into(),
            };
            page.columns(&side(ours), &side(theirs));
        }
    }
    if let Some(patch) = patch {
        page.gap()
            .say(Tone::Strong, "The fix, as a file in patches/:")
            .verbatim(Tone::Plain, patch);
    }
    if failing.rehearsed {
        page.gap().say(
            Tone::Notable,
            &format!("These trials are rehearsed. {REHEARSED}"),
        );
    }
    page
}

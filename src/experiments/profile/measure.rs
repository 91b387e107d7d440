//! The settings that can be read straight off a capture.

use serde_json::{Value, json};

use super::facts::{kept_head, kept_tail};
use super::probe::{Kind, LONG_DESCRIPTION, PLAIN, Probe, SCHEMA_SIZES, SERVER};
use crate::checked::template;
use crate::driver::program::{Capture, CapturedCall};
use crate::host::HostEra;
use crate::mcp::schema;

/// How much of `sent` is kept, if it is cut.
fn limit(sent: &str, shown: &str) -> Option<usize> {
    Some(kept_head(sent, shown)).filter(|kept| *kept < sent.len())
}

pub fn prompt(
    probe: &Probe,
    Capture {
        view, namespaced, ..
    }: &Capture,
) -> Value {
    let sent = probe.catalog.servers[0]
        .instructions
        .as_deref()
        .unwrap_or_default();
    let system = kept_head(sent, &view.system);
    let user = kept_head(sent, &view.preamble);
    if system.max(user) == 0 {
        return json!({"server_instructions": false});
    }
    let place = if user > system {
        Some("user")
    } else {
        namespaced.then_some("namespace")
    };
    json!({"instructions_in": place, "instructions_max": Some(system.max(user)).filter(|kept| *kept < sent.len())})
}

pub fn listing(
    probe: &Probe,
    Capture {
        view, search_hits, ..
    }: &Capture,
) -> Value {
    let both = |id: &str| probe.catalog.find(id).zip(view.showing(id));
    let Some((tool, plain)) = both(PLAIN) else {
        return json!({});
    };
    let name = template::escape(&plain.name)
        .replace(PLAIN, "{{ tool }}")
        .replace(SERVER, "{{ server }}");
    let description_max = both(LONG_DESCRIPTION)
        .and_then(|(tool, shown)| limit(tool.description(), &shown.description));
    let parameter_description_max = SCHEMA_SIZES.iter().find_map(|size| {
        let (tool, shown) = both(&format!("schema_of_{size}"))?;
        let at = "/properties/word/description";
        limit(
            tool.schema().pointer(at)?.as_str()?,
            shown.parameters.pointer(at)?.as_str()?,
        )
    });
    let added = schema::properties(&plain.parameters)
        .filter(|(name, _)| tool.schema()["properties"].get(name).is_none());
    let inject = added.map(|(name, parameter)| {
        let description = parameter
            .get("description")
            .map(|_| "For the host's own use.");
        (
            name.clone(),
            json!({"type": parameter["type"], "description": description}),
        )
    });
    // Hosts differ in where they sort punctuation.
    let initials = view
        .tools
        .iter()
        .filter_map(|shown| shown.id()?.chars().next());
    json!({
        "name": Some(name).filter(|name| name != "{{ tool }}" && name.contains("{{ tool }}")),
        // Behind a search, the order is that of the hits.
        "sorted": (!plain.deferred && initials.is_sorted()).then_some(true),
        "exposure": plain.deferred.then_some("search"),
        "search_hits": Some(search_hits).filter(|hits| plain.deferred && **hits > 0),
        "description_max": description_max,
        "parameter_description_max": parameter_description_max,
        "inject": Value::Object(inject.collect()),
    })
}

pub fn connection(capture: &Capture, era: HostEra) -> Value {
    let declares = |name| capture.capabilities.get(name).is_some();
    json!({
        "approval": {"elicitation": (!declares("elicitation")).then_some("unsupported")},
        "loop": {
            "steps": capture.steps,
            "roots": declares("roots").then_some(true),
            "era": (era != HostEra::Both).then_some(era),
        },
    })
}

/// What is left of a long result.
struct Cut {
    head: String,
    tail: String,
    spill: bool,
}

impl Cut {
    fn of(sent: &str, call: &CapturedCall) -> Option<Self> {
        let shown = call.seen.as_ref()?.text();
        let head = &sent[..limit(sent, &shown)?];
        let tail = &sent[sent.len() - kept_tail(sent, &shown)..];
        Some(Self {
            head: head.into(),
            tail: tail.into(),
            spill: call.names_file,
        })
    }

    fn chars(&self) -> usize {
        self.head.len() + self.tail.len()
    }

    fn keys(&self) -> Value {
        let keep = match (self.head.len(), self.tail.len()) {
            (0, 0) => Some("nothing"),
            (0, _) => Some("tail"),
            (_, 0) => None,
            _ => Some("ends"),
        };
        let share = (self.head.len() as f64 / self.chars() as f64 * 100.0).round() / 100.0;
        json!({
            "keep": keep,
            "head_share": (keep == Some("ends") && share != 0.5).then_some(share),
            "spill": self.spill.then_some(true),
        })
    }
}

/// The limits on a result. `wrapping` is what the profile adds to a text before it is cut.
pub fn cuts(probe: &Probe, capture: &Capture, wrapping: usize) -> Value {
    let of_kind = |kind| {
        let calls = probe
            .samples
            .iter()
            .zip(&capture.calls)
            .filter(move |(sample, _)| sample.kind == kind);
        calls.map(|(sample, call)| (sample.call.result.text(), call))
    };
    let mut keys = json!({});
    let mut passed = 0;
    let mut max_chars = usize::MAX;
    for (sent, call) in of_kind(Kind::Long) {
        let Some(cut) = Cut::of(&sent, call) else {
            passed = sent.len();
            continue;
        };
        // A short preview of a result that is set aside is nearer to nothing than to a cut.
        let is_preview = cut.chars() < passed / 2;
        let cut = if is_preview {
            Cut {
                head: String::new(),
                tail: String::new(),
                ..cut
            }
        } else {
            cut
        };
        keys = cut.keys();
        max_chars = cut.chars().max(passed);
        keys["max_chars"] = (max_chars + wrapping).into();
        keys["whole_lines"] = json!(cut.head.ends_with('\n').then_some(true));
        break;
    }
    let by_lines = of_kind(Kind::ManyLines).filter_map(|(sent, call)| Cut::of(&sent, call));
    for cut in by_lines.filter(|cut| cut.chars() > 0 && cut.chars() < max_chars / 10 * 9) {
        if max_chars == usize::MAX {
            keys = cut.keys();
        }
        keys["max_lines"] = (cut.head.lines().count() + cut.tail.lines().count()).into();
    }
    keys
}

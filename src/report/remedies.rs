//! What mends a cause, and where in the definitions that is.

use indexmap::IndexMap;
use serde::Serialize;

use super::findings::CauseGroup;
use crate::experiments::recommend::{above_its_diff, hides_a_breach};
use crate::experiments::verdict::{Fix, Part, PartFault, Within};
use crate::host::Change;
use crate::json::word;
use crate::mcp::excerpt::Excerpt;
use crate::text::grouped;

/// A longer patch is left to `suggest`, since a part of one would be of no use.
const PATCH_BYTES: usize = 20_000;

#[derive(Serialize)]
pub struct Remedy<'a> {
    pub text: String,
    /// Only for the first fix that changes definitions.
    pub diff: &'a [Excerpt],
    /// The text of a patch file.
    pub patch: Option<&'a str>,
}

impl<'a> CauseGroup<'a> {
    /// Each fix once, saying so where it was seen to work in only some of the cells.
    pub fn remedies(&self) -> Vec<Remedy<'a>> {
        let mut fixes = IndexMap::<&str, Vec<&Fix>>::new();
        for fix in self
            .blames()
            .flat_map(|blame| &blame.fixes)
            .filter(|fix| !hides_a_breach(fix))
        {
            fixes.entry(&fix.change).or_default().push(fix);
        }
        let mut diff_shown = false;
        let remedy = |same: Vec<&'a Fix>| {
            let fix = same.iter().rev().copied().max_by_key(|fix| fix.needs)?;
            // Further diffs mostly repeat the first.
            let shows_diff = !fix.diff.is_empty() && !std::mem::replace(&mut diff_shown, true);
            let change = if shows_diff {
                above_its_diff(fix)
            } else {
                &fix.change
            };
            let mut text = change.to_owned() + &outcome(fix, self.rehearsed());
            if same.len() < self.cells.len() {
                text += &format!(", for {} of these {} cells", same.len(), self.cells.len());
            }
            let is_saved = fix.changes.iter().any(Change::is_patch);
            let patch = fix
                .patch
                .as_deref()
                .filter(|patch| !is_saved && patch.len() <= PATCH_BYTES);
            Some(Remedy {
                text,
                diff: if shows_diff { &fix.diff } else { &[] },
                patch,
            })
        };
        fixes.into_values().filter_map(remedy).collect()
    }

    /// The guilty parts, where no fix has a diff that shows them.
    pub fn unmended_parts(&self) -> Vec<Excerpt> {
        if self.remedies().iter().any(|remedy| !remedy.diff.is_empty()) {
            return Vec::new();
        }
        let excerpt = |part: &Part| {
            let sign = if part.fault == PartFault::Missing {
                '+'
            } else {
                '-'
            };
            let excerpt = Excerpt::of_part(part.tool.as_deref(), &part.pointer, sign, &part.text);
            match (part.within, &part.tool) {
                (Within::Result | Within::Error, Some(tool)) => Excerpt {
                    place: format!("the {} of {tool}", word(&part.within)),
                    ..excerpt
                },
                _ => excerpt,
            }
        };
        // The title says all there is to say of a whole tool.
        let parts = self.cause.iter().flat_map(|cause| &cause.parts);
        let is_whole = |part: &&Part| {
            part.tool.is_some() && part.pointer.is_empty() && part.within == Within::Definition
        };
        parts.filter(|part| !is_whole(part)).map(excerpt).collect()
    }
}

fn outcome(fix: &Fix, rehearsed: bool) -> String {
    let needs = fix
        .needs
        .map(|needs| format!(": this case needs {}", grouped(needs)));
    let mut remarks = Vec::new();
    if !rehearsed && fix.tally.trials > 0 {
        remarks.push(format!("passes {}", fix.tally));
    }
    match (&fix.loses, fix.other_cases) {
        (Some(loss), _) => remarks.push(format!("takes away {loss}")),
        (None, Some(1)) => remarks.push("1 other case still passes".into()),
        (None, Some(cases @ 2..)) => remarks.push(format!("{cases} other cases still pass")),
        (None, _) => {}
    }
    let remarks = if remarks.is_empty() {
        String::new()
    } else {
        format!(" ({})", remarks.join("; "))
    };
    needs.unwrap_or_default() + &remarks
}

/// Excerpts as plain text.
pub fn diff_text(diff: &[Excerpt]) -> String {
    let one = |Excerpt { place, lines }: &Excerpt| format!("{place}:\n{}", lines.join("\n"));
    diff.iter().map(one).collect::<Vec<_>>().join("\n")
}

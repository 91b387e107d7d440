//! What mends a cause, and where in the definitions that is.

use indexmap::IndexMap;
use serde::Serialize;

use super::findings::CauseGroup;
use crate::experiments::recommend::{above_its_diff, hides_a_breach};
use crate::experiments::verdict::{Fix, Part, PartFault};
use crate::host::Change;
use crate::mcp::excerpt::Excerpt;
use crate::text::{grouped, list};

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
        for fix in self.blames().flat_map(|blame| &blame.fixes).filter(|fix| !hides_a_breach(fix)) {
            fixes.entry(&fix.change).or_default().push(fix);
        }
        let mut diff_shown = false;
        let remedy = |same: Vec<&'a Fix>| {
            let fix = same.iter().rev().copied().max_by_key(|fix| fix.needs)?;
            // Further diffs mostly repeat the first.
            let shows_diff = !fix.diff.is_empty() && !std::mem::replace(&mut diff_shown, true);
            let change = if shows_diff { above_its_diff(fix) } else { &fix.change };
            let mut text = change.to_owned() + &outcome(fix, self.rehearsed());
            if same.len() < self.cells.len() {
                text += &format!(", for {} of these {} cells", same.len(), self.cells.len());
            }
            let is_saved = fix.changes.iter().any(Change::is_patch);
            let patch =
                fix.patch.as_deref().filter(|patch| !is_saved && patch.len() <= PATCH_BYTES);
            Some(Remedy { text, diff: if shows_diff { &fix.diff } else { &[] }, patch })
        };
        fixes.into_values().filter_map(remedy).collect()
    }

    /// The guilty parts, where no fix has a diff that shows them.
    pub fn unmended_parts(&self) -> Vec<Excerpt> {
        if self.remedies().iter().any(|remedy| !remedy.diff.is_empty()) {
            return Vec::new();
        }
        let excerpt = |part: &Part| {
            let sign = if part.fault == PartFault::Missing { '+' } else { '-' };
            Excerpt::of_part(part.tool.as_deref(), &part.pointer, sign, &part.text)
        };
        // The title says all there is to say of a whole tool.
        let parts = self.cause.iter().flat_map(|cause| &cause.parts);
        parts.filter(|part| part.tool.is_none() || !part.pointer.is_empty()).map(excerpt).collect()
    }
}

fn outcome(fix: &Fix, rehearsed: bool) -> String {
    let needs = fix.needs.map(|needs| format!(": these trials took {}", grouped(needs)));
    let passes = (!rehearsed).then(|| format!("passes {}", fix.tally));
    let others =
        fix.other_cases.filter(|cases| *cases > 0).map(|_| "no other case gets worse".into());
    let outcome = list(passes.into_iter().chain(others), "and");
    let outcome = if outcome.is_empty() { outcome } else { format!(" ({outcome})") };
    needs.unwrap_or_default() + &outcome
}

/// Excerpts as plain text.
pub fn diff_text(diff: &[Excerpt]) -> String {
    let one = |Excerpt { place, lines }: &Excerpt| format!("{place}:\n{}", lines.join("\n"));
    diff.iter().map(one).collect::<Vec<_>>().join("\n")
}

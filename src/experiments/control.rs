//! Where to make the harmless change that both halves of a pair of trials share. No I/O.

use crate::host::harmless::{HarmlessChange, Places, is_english};
use crate::host::{Change, Dimension, Setup};
use crate::lab::Lab;
use crate::project::Case;
use crate::text::unique;

/// Wherever the model reads something that differs between the two setups of any pair.
pub fn places(lab: &impl Lab, case: &Case, pairs: &[[&Setup; 2]]) -> Places {
    let mut places = Places::default();
    for &[before, after] in pairs {
        // The rehearsal reads no wording, so none can tip it.
        if lab.traits(&before.model).is_rehearsal {
            continue;
        }
        let changes = before.changes_to(after);
        let differs_in = |dimension| {
            changes
                .iter()
                .filter_map(Change::setting)
                .any(|setting| setting.dimension == dimension)
        };
        let old = lab.definitions(before);
        let new = lab.definitions(after);
        let reworded = new.tools.iter().filter(|tool| {
            old.find(&tool.id)
                .is_some_and(|old| old.definition != tool.definition)
        });
        places.tools.extend(reworded.map(|tool| tool.id.clone()));
        if differs_in(Dimension::Tools)
            || differs_in(Dimension::Listing)
            || old.tools.len() != new.tools.len()
        {
            let mut expected = case.expected().iter().flat_map(|call| call.tool.iter());
            let expected = expected.find_map(|name| new.find(name));
            places
                .tools
                .extend(expected.or(new.tools.first()).map(|tool| tool.id.clone()));
        }
        let mut servers = old.servers.iter().zip(&new.servers);
        places.prompt |= differs_in(Dimension::Prompt)
            || servers.any(|(old, new)| old.instructions != new.instructions);
        let result_rules = |setup: &Setup| {
            let of_patches = lab.rules(setup);
            let rules = of_patches
                .iter()
                .chain(setup.rewrites.iter().map(|rewrite| &rewrite.rule));
            rules.filter(|rule| rule.for_results().is_some()).count()
        };
        places.results |=
            differs_in(Dimension::Results) || result_rules(before) != result_rules(after);
    }
    Places {
        tools: unique(places.tools),
        ..places
    }
}

/// `setup` with the harmless change number `variation` in these places.
pub fn with_harmless_change(setup: &Setup, case: &Case, places: &Places, variation: u32) -> Setup {
    let harmless = (!places.is_empty()).then(|| HarmlessChange {
        places: places.clone(),
        variation,
        in_english: is_english(&case.question()),
    });
    Setup {
        harmless,
        ..setup.clone()
    }
}

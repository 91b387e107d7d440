//! A field or a sentence of a result may send the model astray.

use std::sync::Arc;

use crate::experiments::blame::example::Example;
use crate::experiments::blame::failing_cell::FailingCell;
use crate::experiments::blame::hypothesis::{Aim, Hypothesis, Lead, try_each};
use crate::experiments::blame::ledger::Ledger;
use crate::experiments::blame::search::subsets;
use crate::experiments::blame::verdict::third_partys_text;
use crate::experiments::repairs::third_party::mark_as_data;
use crate::host::{Change, Setup};
use crate::json::strings;
use crate::lab::Lab;
use crate::mcp::codes::looks_like_code;
use crate::mcp::rewrite::Rewrite;
use crate::mcp::rewrite::parts::{fields, prose_removals};
use crate::mcp::{Tool, ToolResult};
use crate::text::has_word;

/// Each is a rule that runs on every result, so more would be slow. The likeliest are kept.
const MOST_PARTS: usize = 200;
const MOST_RESULTS: usize = 4;

pub struct ResultPart {
    pub removal: Rewrite,
    /// All that it says.
    text: String,
    is_prose: bool,
}

/// A field of prose comes as its sentences, so that only the one that misleads is named.
pub fn parts_of(tool: &Tool, result: &ToolResult) -> Vec<ResultPart> {
    let sentence = |removal: Rewrite| ResultPart {
        text: removal.part.text.clone(),
        // Rows that are printed as Python does are no JSON, and no prose either.
        is_prose: !removal.part.text.starts_with("[{") && !removal.part.text.starts_with("[("),
        removal,
    };
    let mut parts: Vec<_> = prose_removals(tool, result)
        .into_iter()
        .map(sentence)
        .collect();
    for field in fields(result) {
        let sentences = field.sentences();
        if sentences.len() > 1 {
            let removals = sentences.iter().take(MOST_PARTS * 10);
            let removals = removals.filter_map(|it| field.sentence_removal(tool, result, it));
            parts.extend(removals.map(sentence));
        } else if let Some(removal) = field.removal(tool, result) {
            let text = format!("{}\n{}", field.name(), field.text());
            parts.push(ResultPart {
                removal,
                text,
                is_prose: !sentences.is_empty(),
            });
        }
    }
    parts
}

/// The parts of the results that the model had read when it went wrong, in overlapping groups.
#[derive(Default)]
struct Suspects {
    /// Those that name the tool which it wrongly called.
    naming: Vec<Change>,
    /// Those that hold a value which it wrongly sent, or words that its answer must not.
    copied: Vec<Change>,
    prose: Vec<Change>,
    /// Those that hold no id, which a later step might need.
    without_ids: Vec<Change>,
    /// All that no later step is known to need.
    all: Vec<Change>,
}

fn suspects(example: &Example) -> Suspects {
    let mut parts: Vec<ResultPart> = Vec::new();
    for (tool, _, result) in example.read_before().take(MOST_RESULTS) {
        let known: Vec<_> = parts.iter().map(|part| part.removal.id.clone()).collect();
        parts.extend(
            parts_of(tool, result)
                .into_iter()
                .filter(|it| !known.contains(&it.removal.id)),
        );
    }
    let wrong_tool = example.wrongly_called();
    let wrong_values = example.wrong_values();
    let names_it = |part: &ResultPart| wrong_tool.is_some_and(|tool| has_word(&part.text, tool));
    let is_copied = |part: &ResultPart| wrong_values.iter().any(|it| has_word(&part.text, it));
    // A sentence that misleads may well repeat a value that is needed, and that another part holds.
    let needed = example.needed_values();
    let is_sole_holder = |part: &ResultPart| {
        let is_only_here = |value: &String| {
            let mut holders = parts.iter().filter(|other| has_word(&other.text, value));
            let first_plain = holders.clone().find(|it| !it.is_prose && !names_it(it));
            let keeper = first_plain.or_else(|| holders.find(|it| !names_it(it)));
            keeper.is_some_and(|keeper| keeper.removal == part.removal)
        };
        needed.iter().any(is_only_here)
    };
    let mut spare: Vec<_> = parts.iter().filter(|part| !is_sole_holder(part)).collect();
    spare.sort_by_key(|part| (!names_it(part), !is_copied(part), !part.is_prose));
    spare.truncate(MOST_PARTS);
    let holds_an_id = |part: &ResultPart| {
        let values = part.text.lines().skip(1);
        !part.is_prose && values.into_iter().any(looks_like_code)
    };
    let those = |keep: &dyn Fn(&ResultPart) -> bool| {
        let kept = spare.iter().filter(|part| keep(part));
        kept.map(|part| Change::Rewrite(Arc::new(part.removal.clone())))
            .collect()
    };
    Suspects {
        naming: those(&names_it),
        copied: those(&is_copied),
        prose: those(&|part| part.is_prose),
        without_ids: those(&|part| !holds_an_id(part)),
        all: those(&|_| true),
    }
}

fn suspects_on(cell: &FailingCell<'_, impl Lab>, base: &Setup) -> Suspects {
    // The rehearsal takes no advice from a result.
    if cell.is_rehearsed() || !cell.may_be_the_models_doing() {
        return Suspects::default();
    }
    cell.example(base)
        .map(|example| suspects(&example))
        .unwrap_or_default()
}

fn removing<const N: usize>(base: &Setup, groups: [(Vec<Change>, &str); N]) -> Vec<Hypothesis> {
    let groups = groups.into_iter().filter(|(parts, _)| !parts.is_empty());
    groups
        .map(|(parts, words)| Hypothesis::new(base, parts).called(words))
        .collect()
}

pub fn likeliest_parts(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    cell.on_each_base(|base| {
        let Suspects { naming, copied, .. } = suspects_on(cell, base);
        removing(
            base,
            [
                (naming, "remove from the results what names the wrong tool"),
                (
                    copied,
                    "remove from the results what the model may have copied",
                ),
            ],
        )
    })
}

fn broadly(base: &Setup, suspects: Suspects) -> Vec<Hypothesis> {
    removing(
        base,
        [
            (suspects.prose, "remove the prose from the results"),
            (suspects.without_ids, "strip the results to their ids"),
            (suspects.all, "strip the results to what later steps need"),
        ],
    )
}

pub fn other_parts(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    cell.on_each_base(|base| broadly(base, suspects_on(cell, base)))
}

pub fn halves(cell: &FailingCell<'_, impl Lab>, _: &Ledger) -> Vec<Lead> {
    cell.on_each_base(|base| {
        let remove = |some| Hypothesis::new(base, some).called("remove some parts of the results");
        subsets(&suspects_on(cell, base).all)
            .into_iter()
            .map(remove)
            .collect()
    })
}

/// A change to a definition or to the model may only keep the model from following a result.
pub fn instead_of_the_cure(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let could_mask_a_result = |change: &Change| match change {
        Change::Edit(_) | Change::Model(_) | Change::Add(_) => true,
        Change::Lift(_)
        | Change::Patch(_)
        | Change::Rewrite(_)
        | Change::Reply(_)
        | Change::Hint(_) => false,
    };
    let is_new = ledger
        .cure()
        .is_some_and(|cure| cure.hypothesis.since().is_some());
    if is_new || !cell.may_edit() || !ledger.members().all(could_mask_a_result) {
        return Vec::new();
    }
    let suspects = suspects_on(cell, cell.host);
    let naming = (
        suspects.naming.clone(),
        "remove from the results what names the wrong tool",
    );
    let copied = (
        suspects.copied.clone(),
        "remove from the results what the model may have copied",
    );
    let mut rivals = removing(cell.host, [naming, copied]);
    rivals.extend(broadly(
        cell.host,
        Suspects {
            all: Vec::new(),
            ..suspects
        },
    ));
    try_each(rivals.into_iter().map(Hypothesis::optional))
}

/// The server's author cannot reword what other people wrote.
pub fn marked_as_data(cell: &FailingCell<'_, impl Lab>, ledger: &Ledger) -> Vec<Lead> {
    let part = ledger
        .members()
        .find_map(|change| third_partys_text(cell, change));
    let repair = part.and_then(|part| mark_as_data(cell.definitions.find(&part.tool)?));
    let hypotheses = cell.hypotheses(cell.host, repair);
    try_each(
        hypotheses
            .into_iter()
            .map(|hypothesis| hypothesis.into_fix(Aim::FirstFix)),
    )
}

impl Example {
    /// The name of the tool that was called, where the case does not expect it there.
    fn wrongly_called(&self) -> Option<&str> {
        let call = self
            .wrong_call()
            .filter(|call| self.failure.tool.as_deref() != Some(call.name()))?;
        Some(call.tool.as_ref().map_or(&call.shown_as, |tool| &tool.name))
    }

    fn wrong_values(&self) -> Vec<String> {
        let excluded = self
            .case
            .answer
            .excludes
            .iter()
            .map(|words| words.as_str().to_owned());
        let mut values: Vec<String> = excluded.collect();
        if let Some(mismatch) = self.mismatch() {
            for sent in mismatch
                .parameters
                .iter()
                .map(|name| &mismatch.call.args[name])
            {
                values.extend(strings(sent).into_iter().map(Into::into));
                values.extend(sent.is_number().then(|| sent.to_string()));
            }
        }
        values.retain(|value| !value.is_empty());
        values
    }
}

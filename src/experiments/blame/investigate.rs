//! The search of one cell, from its first failure to its fixes.
//!
//! A change that makes the case pass is a cure. It is the cause only once its rivals have lost.
//! To add a kind of experiment, write a source and give it a line in one of these lists.

use super::failing_cell::FailingCell;
use super::hypothesis::{Aim, Lead};
use super::ledger::Ledger;
use super::search::Prober;
use super::sources::Source::{Asks, Thinks};
use super::sources::{
    Source, annotation, case, definition_repairs, definitions, fixes, guesses, hints, host,
    host_settings, obstacles, other_tools, program, refusal, result_repairs, results, server,
    since, steadiness, swaps, values, writer, wrong_answers,
};
use super::test::test;
use crate::lab::Lab;

pub async fn investigate<L: Lab>(cell: &FailingCell<'_, L>, prober: &Prober<'_, L>) -> Ledger {
    let mut ledger = Ledger::default();
    for source in sources_of_causes() {
        follow(source, cell, prober, &mut ledger).await;
        if ledger.is_settled() || ledger.cure().is_some() {
            break;
        }
    }
    for source in rivals() {
        if ledger.cure().is_some() && !ledger.is_settled() {
            follow(source, cell, prober, &mut ledger).await;
        }
    }
    if ledger.calls_for_fixes() {
        for source in sources_of_fixes() {
            follow(source, cell, prober, &mut ledger).await;
        }
    }
    ledger
}

/// Tests what `source` proposes, until one of its hypotheses holds or the cell is settled.
async fn follow<L: Lab>(
    source: Source<L>,
    cell: &FailingCell<'_, L>,
    prober: &Prober<'_, L>,
    ledger: &mut Ledger,
) {
    for lead in source.propose(cell, ledger).await {
        match lead {
            Lead::Found(finding) => ledger.findings.push(*finding),
            Lead::Note(note) => ledger.notes.push(note),
            Lead::NoPatch(why) => ledger.no_patch = Some(why),
            Lead::Refused(repair) => ledger.refused.push(*repair),
            Lead::Try(hypothesis) if ledger.has_tried(&hypothesis) => {}
            Lead::Try(hypothesis) => {
                let entry = Box::pin(test(cell, prober, *hypothesis)).await;
                let is_enough = entry.holds() && entry.hypothesis.aim != Aim::EveryFix;
                let ends_the_search = entry.ends_the_search();
                ledger.entries.push(entry);
                if is_enough || ends_the_search {
                    return;
                }
            }
        }
    }
}

/// The cheapest first, and what the user has written ahead of what hostsim makes up.
fn sources_of_causes<L: Lab>() -> Vec<Source<L>> {
    vec![
        // Is there a steady failure to explain?
        Thinks(obstacles::leaked_state),
        Thinks(obstacles::missing_tool),
        Thinks(steadiness::at_first),
        Asks(|cell, ledger| Box::pin(server::unsteady(cell, ledger))),
        // Is the case wrong? These rivals cost next to nothing, and would beat any cure.
        Thinks(case::lacks_a_reply),
        Asks(|cell, ledger| Box::pin(case::expects_the_wrong_call(cell, ledger))),
        // What has changed since it passed?
        Thinks(since::settings_and_definitions),
        Thinks(since::new_parts_of_results),
        Thinks(since::what_is_left),
        // The host, another model, or a patch in patches/.
        Thinks(host::screen_the_other_host),
        Thinks(host::differences_from_the_other_host),
        Thinks(host::all_settings),
        Thinks(program::screen_the_reference),
        Thinks(program::imitation),
        Thinks(program::all_the_rest),
        Thinks(swaps::patches_at_once),
        Thinks(host::some_settings),
        Thinks(swaps::models),
        Thinks(swaps::patches),
        Thinks(steadiness::after_more_trials),
        Thinks(refusal::which_tools),
        Thinks(refusal::finding),
        Thinks(obstacles::stub_or_cut_off_reply),
        Thinks(host::unconfirmed_help),
        Asks(|cell, ledger| Box::pin(case::asks_the_impossible(cell, ledger))),
        Asks(|cell, ledger| Box::pin(case::is_strict_about_a_default(cell, ledger))),
        Thinks(swaps::cure_of_another_host),
        // What the tools accept and return.
        Asks(|cell, ledger| Box::pin(result_repairs::of_unclear_results(cell, ledger))),
        Asks(|cell, ledger| Box::pin(server::mishandles_a_parameter(cell, ledger))),
        Thinks(results::likeliest_parts),
        Thinks(wrong_answers::rehearse),
        Thinks(wrong_answers::to_the_expected_calls),
        Thinks(obstacles::untried_alternative),
        Asks(|cell, ledger| Box::pin(wrong_answers::empty_lookup(cell, ledger))),
        // The definitions.
        Asks(|cell, ledger| Box::pin(values::missing(cell, ledger))),
        Thinks(definitions::likeliest_parts),
        Asks(|cell, ledger| Box::pin(case::is_strict_about_free_text(cell, ledger))),
        Thinks(definition_repairs::without_data),
        Asks(|cell, ledger| Box::pin(result_repairs::of_bad_arguments(cell, ledger))),
        Thinks(results::other_parts),
        Thinks(other_tools::look_alike),
        Thinks(definitions::halves),
        Thinks(results::halves),
        // The other tools, and what the host could add.
        Thinks(other_tools::screen_without_them),
        Thinks(other_tools::too_many),
        Thinks(other_tools::which_one),
        Thinks(host::settings_of_other_hosts),
        Thinks(host_settings::lacking),
        Asks(|cell, ledger| Box::pin(writer::patches(cell, ledger))),
        // Nothing cures it.
        Thinks(server::returns_too_much),
        Thinks(hints::ladder),
        Thinks(steadiness::at_last),
        Asks(|cell, ledger| Box::pin(server::unsteady(cell, ledger))),
        Thinks(obstacles::withheld_call),
        Thinks(guesses::from_how_it_fails),
    ]
}

/// Each proposes only if the cure is of the sort that it could beat. The rival that any change
/// would have done is not here, since every pair of trials that confirms a cure tries it.
fn rivals<L: Lab>() -> Vec<Source<L>> {
    vec![
        Thinks(case::still_lacks_a_reply),
        Thinks(case::expects_a_retired_tool),
        Asks(|cell, ledger| Box::pin(server::mishandles_the_removed_parameter(cell, ledger))),
        Thinks(results::instead_of_the_cure),
        Thinks(definitions::instead_of_the_model),
        Thinks(definitions::inside_the_removed_tool),
        Thinks(annotation::instead_of_the_gate),
        Thinks(result_repairs::instead_of_the_hosts_arguments),
        Thinks(refusal::which_tools),
    ]
}

/// Each fix is measured on the failing cell itself, wherever the cause lies.
fn sources_of_fixes<L: Lab>() -> Vec<Source<L>> {
    vec![
        Thinks(fixes::lift_the_causes),
        Thinks(fixes::only_what_the_cure_needs),
        Thinks(refusal::fixes),
        Thinks(swaps::as_fixes),
        Thinks(result_repairs::shorter),
        Thinks(results::marked_as_data),
        Asks(|cell, ledger| Box::pin(fixes::repairs_for_others(cell, ledger))),
        Thinks(fixes::reminders),
        Thinks(definitions::without_the_stand_in),
        Thinks(definitions::as_a_way_round),
        Thinks(fixes::lift_the_way_round),
        Asks(|cell, ledger| Box::pin(result_repairs::as_a_second_fix(cell, ledger))),
        Asks(|cell, ledger| Box::pin(writer::as_a_fix(cell, ledger))),
        Thinks(host_settings::in_place_of_the_repair),
        Thinks(other_tools::hide_the_look_alike),
        Thinks(fixes::paragraphs_of_other_hosts),
    ]
}

//! From confirmed changes to a verdict with its causes, in words.

use crate::experiments::blame::evidence::{Evidence, Source};
use crate::experiments::blame::search::{ConfirmedCause, Stuck};
use crate::experiments::verdict::{
    Blame, Cause, Confidence, Named, Part, PartFault, Proof, Reason, Verdict,
};
use crate::host::{Change, Dimension};
use crate::json::word;
use crate::mcp::edit::Edit;
use crate::stats::Effect;
use crate::text::{list, some_of, unique};
use crate::trial::grade::Clue;

/// The causes that someone should mend, a definition's first.
pub fn blamed(evidence: &Evidence) -> Vec<ConfirmedCause> {
    let mut causes = evidence.causes.clone();
    causes.retain(|cause| !cause.members.iter().all(Change::lifts_intended));
    for cause in causes.iter_mut().filter(|cause| cause.minimal) {
        let edits: Vec<_> = cause.members.iter().filter_map(Change::edit).collect();
        let adds = |edit: &Edit| fault(edit, &evidence.source) == PartFault::Missing;
        let spare = |member: &Change| match member.edit() {
            // A definition is to blame only where no change to the host would do in its place.
            _ if !cause.members.iter().all(Change::is_definition) => member.is_definition(),
            // Removing a parameter also removes the sentence in it that does the harm.
            Some(edit) if edits.iter().any(|inner| edit.contains(inner)) => true,
            // Of several ways to say what is missing, one is enough.
            Some(edit) => adds(edit) && edits.iter().find(|other| adds(other)) != Some(&edit),
            None => false,
        };
        let tested = cause.members.iter().cloned().zip(cause.tests.iter().cloned());
        (cause.members, cause.tests) = tested.filter(|(member, _)| !spare(member)).unzip();
    }
    causes.sort_by_key(|cause| party(cause) != Verdict::ToolDefinition);
    causes
}

fn party(cause: &ConfirmedCause) -> Verdict {
    if cause.members[0].is_definition() { Verdict::ToolDefinition } else { Verdict::Host }
}

pub fn confirmed(evidence: &Evidence) -> Option<Blame> {
    let first = evidence.causes.first()?;
    let intended =
        evidence.causes.iter().filter(|cause| cause.members.iter().all(Change::lifts_intended));
    let intended = list(intended.map(|cause| describe(cause, evidence).text), "and");
    let blamed = blamed(evidence);
    let causes: Vec<_> = blamed.iter().map(|cause| describe(cause, evidence)).collect();
    let Some(party) = causes.first().map(|cause| cause.party) else {
        let why = format!("the host marks {intended} as intended");
        return Some(Blame::neither(Reason::Intended, Confidence::Confirmed, why));
    };
    let changes: Vec<_> = blamed.iter().flat_map(|cause| &cause.members).collect();
    let doubt = match party {
        Verdict::Host => doubt_of_a_listing(&changes, evidence),
        _ => doubt_of_an_edit(&changes, evidence),
    };
    let confidence = if doubt.is_some() { Confidence::Suspected } else { Confidence::Confirmed };
    let stopped = (!intended.is_empty())
        .then(|| format!("it would still be stopped by {intended}, as intended"));
    let left = evidence.partly_cured.as_ref().and_then(|cured| {
        let (left, change) = (
            &cured.typical()?.failure,
            first.cures()[0].iter().map(Change::text).collect::<Vec<_>>(),
        );
        let ends = evidence.own.typical().is_some_and(|own| !own.failure.is_like(left));
        Some(format!(
            "to {} {}, but the cell then passes only {}. What is left is {}: {}",
            some_of(&change, 3),
            if ends { "ends this failure" } else { "helps" },
            cured.tally(),
            word(&left.kind),
            left.sentence
        ))
    });
    let narrower = (evidence.stuck.as_ref())
        .map(|stuck| format!("the search for a narrower cause could not finish: {stuck}"));
    let blame = Blame::new(party, Some(confidence), causes);
    let blame = blame.noting(doubt).noting(stopped).noting(left).noting(narrower);
    Some(Blame { unfinished: matches!(evidence.stuck, Some(Stuck::Unfinished(_))), ..blame })
}

/// A mistake that is made of the definitions as published does not come from how a host lists them.
fn doubt_of_a_listing(
    changes: &[&Change],
    Evidence { own, plain, .. }: &Evidence,
) -> Option<String> {
    let is_listing =
        |change: &Change| matches!(change, Change::Lift(s) if s.dimension == Dimension::Listing);
    let [here, there] = [own.typical()?, plain.typical()?].map(|failed| &failed.failure.sentence);
    let only_listing = changes.iter().copied().all(is_listing);
    (only_listing && plain.tally().rate() < 0.5 && here == there).then(|| {
        "the same mistake is made on the reference host, so this setting may only tip a close choice, \
         and the definition may be at fault".into()
    })
}

/// Why an edit that works is no proof against the definition.
fn doubt_of_an_edit(changes: &[&Change], evidence: &Evidence) -> Option<String> {
    let edits: Vec<_> = changes.iter().copied().filter_map(Change::edit).collect();
    if let Some(tool) =
        edits.iter().find(|edit| edit.removes_a_tool()).and_then(|edit| edit.tool.as_ref())
    {
        return Some(match evidence.own.clue() {
            Some((Clue::LookAlike(twin), _)) if twin == tool => {
                format!("only hiding {tool} helps, so the case may expect the wrong tool")
            }
            _ => {
                format!("the model does not call {tool}, so hiding it may only tip a close choice")
            }
        });
    }
    if matches!(evidence.source, Source::Stripping)
        && let Some(why) = beside_the_point(&edits, evidence)
    {
        return Some(why);
    }
    if let Some(how) = &evidence.copied {
        return Some(format!("the patch is no fix, as {how}"));
    }
    if let Some((Clue::Restated(parameter), _)) = evidence.own.clue() {
        return Some(too_strict(parameter));
    }
    let tried = &evidence.side_effects;
    if tried.iter().any(|cure| cure.breaks.is_empty() && cure.stuck.is_none()) {
        return None;
    }
    Some(match &tried.first()?.stuck {
        Some(why) if tried[0].breaks.is_empty() => format!("the other cases could not be run with the edit: {why}"),
        _ => "the edit that mends this case breaks another, so the part needs rewording, or this case is wrong".into(),
    })
}

/// Where a model is torn between two answers, any change of wording may tip it.
fn beside_the_point(edits: &[&Edit], Evidence { own, causes, .. }: &Evidence) -> Option<String> {
    if let Some((Clue::LookAlike(twin), failed)) = own.clue() {
        let expected = failed.failure.tool.as_ref()?;
        return edits.iter().any(|edit| !concerns(edit, twin) && !concerns(edit, expected)).then(|| {
            format!("a part that is about neither {twin} nor {expected} may only tip a close choice between them")
        });
    }
    let (parameter, sent) = own.typical()?.failure.argument.as_ref()?;
    if causes.len() > 1 && !edits.iter().all(|edit| edit.shows(sent)) {
        return Some(format!(
            "no one part accounts for the wrong {parameter}, so removing several may only tip a close choice"
        ));
    }
    let other = edits.iter().find_map(|edit| {
        let other = edit.top_parameter().filter(|other| other != parameter)?;
        (!edit.names(parameter) && !edit.shows(sent)).then_some(other)
    })?;
    Some(format!(
        "it is {parameter} that goes wrong, so a part of {other} may only tip a close choice"
    ))
}

fn concerns(edit: &Edit, tool: &str) -> bool {
    edit.tool.as_deref() == Some(tool) || edit.names(tool)
}

pub fn too_strict(parameter: &str) -> String {
    format!(
        "the server took that spelling of {parameter}, so the case may be too strict. \
         Allow it with `where`, or add an `answer` check that shows the harm"
    )
}

fn describe(cause: &ConfirmedCause, evidence: &Evidence) -> Cause {
    let (tested, model) = (&cause.tests[0], &evidence.model);
    let proof =
        Proof { failing: tested.with.bad_example(), passing: tested.without.good_example() };
    let mut told = Cause {
        party: party(cause),
        minimal: cause.minimal,
        with: Some(tested.with.tally()),
        without: Some(tested.without.tally()),
        ..Cause::in_definition(Vec::new(), String::new(), proof)
    };
    if let Source::Crowding { shown, .. } = evidence.source {
        let settings = vec![Named::new(Dimension::Tools, "count")];
        return Cause {
            settings,
            minimal: true,
            text: format!("showing {shown} tools at once"),
            ..told
        };
    }
    let mut texts = Vec::new();
    for (index, member) in cause.members.iter().enumerate() {
        let effect = cause.effects.get(index).copied();
        let mut name = |named, missing| told.settings.push(Named { missing, effect, ..named });
        texts.push(match member {
            Change::Lift(setting) => {
                name(Named::of(setting), false);
                setting.text()
            }
            Change::Add(setting) => {
                name(Named::of(setting), true);
                match setting.is_hidden_tool() {
                    true => format!("showing {}", setting.item),
                    false => format!("the lack of {}", setting.text()),
                }
            }
            Change::Model(_) => {
                name(Named::new(Dimension::Model, model), false);
                format!("the model {model}")
            }
            Change::Patch(_) | Change::Rewrite(_) | Change::Reply(_) | Change::Hint(_) => {
                if let Source::Patch { tools, .. } = &evidence.source {
                    told.tools.clone_from(tools);
                }
                definition_of(&told.tools)
            }
            Change::Edit(edit) => {
                let (part, text) = part(edit, effect, evidence);
                let missed = evidence.own.typical().and_then(|failed| failed.failure.tool.clone());
                told.tools.extend(
                    edit.tool.clone().into_iter().chain(missed.filter(|_| edit.removes_a_tool())),
                );
                told.parts.push(part);
                text
            }
        });
    }
    let text = if cause.minimal {
        texts.join(", together with ")
    } else {
        format!("the sum of {}", some_of(&texts, 4))
    };
    Cause { text, tools: unique(told.tools), ..told }
}

fn fault(edit: &Edit, source: &Source) -> PartFault {
    let says_more = |[before, after]: [Option<String>; 2]| {
        let mut words = before.iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
        after.is_some_and(|after| words.all(|word| after.contains(word)))
    };
    match source {
        Source::Since(_) => PartFault::Changed,
        _ if says_more(edit.texts()) => PartFault::Missing,
        _ => PartFault::Misleads,
    }
}

fn part(edit: &Edit, effect: Option<Effect>, evidence: &Evidence) -> (Part, String) {
    let (fault, [before, after]) = (fault(edit, &evidence.source), edit.texts());
    let [now, then] =
        [&edit.before, &edit.after].map(|value| value.as_ref().map(|value| edit.naming(value)));
    let words = match (&evidence.source, now, then) {
        (Source::Since(run), Some(now), None) => format!("{now}, new since {run}"),
        (Source::Since(run), Some(now), Some(_)) => format!("{now}, changed since {run}"),
        (Source::Since(run), None, then) => {
            format!("the loss of {} since {run}", then.unwrap_or_default())
        }
        (_, _, Some(added)) if fault == PartFault::Missing => match edit.newly_required() {
            Some(parameters) => format!("not requiring {parameters}"),
            None => format!("the lack of {added}"),
        },
        (_, now, _) => now.unwrap_or_default(),
    };
    let text = if fault == PartFault::Missing { after } else { before.or(after) };
    (
        Part {
            tool: edit.tool.clone(),
            pointer: edit.pointer.clone(),
            text: text.unwrap_or_default(),
            fault,
            within: Default::default(),
            source: None,
            effect,
        },
        words,
    )
}

pub fn definition_of(tools: &[String]) -> String {
    match tools {
        [] => "the server's instructions".into(),
        [tool] => format!("the definition of {tool}"),
        _ => format!("the definitions of {}", some_of(tools, 4)),
    }
}

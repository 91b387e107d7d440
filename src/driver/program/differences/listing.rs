//! How the tools that a program offers differ from those that the servers list.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::{Difference, Draft, Observer, letters, schema};
use crate::checked::template;
use crate::host::Excerpts;
use crate::json::strings;
use crate::mcp::Tool;
use crate::mcp::schema::{CONSTRAINTS, nodes, place, properties};
use crate::model::incoming::{Item, Loading, OfferedTool, Request, Unreadable, remove, set};
use crate::text::list;

/// An offered tool, and the server's tool that it stands for.
pub type Pair<'a> = (&'a OfferedTool, &'a Arc<Tool>);

pub fn review_definition(observer: &mut Observer, body: &mut Value, (offered, tool): Pair) {
    let sent = tool.description();
    let passed_on = &offered.description;
    if sent.trim() != passed_on.trim()
        && observer.undoes(Difference::Description, || Excerpts::of(sent, passed_on))
    {
        set(body, &offered.description_at, sent.into());
    }
    let mut shown = offered.schema.clone();
    schema::review(observer, &tool.id, tool.schema(), &mut shown);
    if shown != offered.schema {
        set(body, &offered.schema_at, shown);
    }
    if offered.strict && observer.undoes(Difference::Strict, || Excerpts::of("", "strict: true")) {
        set(
            body,
            &format!("{}/strict", parent(&offered.name_at)),
            false.into(),
        );
    }
}

/// Gives the names that were put back, each by the program's name for it.
pub fn review_names(
    observer: &mut Observer,
    body: &mut Value,
    pairs: &[Pair],
    request: &Request,
) -> HashMap<String, String> {
    let mut renamed = HashMap::new();
    for (one, tool) in pairs
        .iter()
        .filter(|(one, tool)| one.name != tool.published_name())
    {
        let name = tool.published_name();
        if one.namespace.is_some() || one.loading != Loading::Listed {
            if let Some(prefix) = one.name.strip_suffix(name) {
                let prefix = template::escape(prefix).replace(&tool.server, "{{ server }}");
                observer.note(
                    Difference::FixedNames(&format!("{prefix}{{{{ tool }}}}")),
                    name,
                    &one.name,
                );
            }
        } else if observer.undoes(Difference::Names, || Excerpts::of(name, &one.name))
            && request.tools.iter().all(|other| other.name != name)
            && renamed.values().all(|other| other != name)
        {
            set(body, &one.name_at, name.into());
            renamed.insert(one.name.clone(), name.to_owned());
        }
    }
    for item in &request.items {
        let (name, at) = match item {
            Item::Call(call) => (&call.name, call.name_at.clone()),
            // Only Gemini's results repeat the name.
            Item::Result(result) => (&result.name, format!("{}/name", parent(&result.content_at))),
            _ => continue,
        };
        if let Some((slot, name)) = body.pointer_mut(&at).zip(renamed.get(name)) {
            *slot = name.as_str().into();
        }
    }
    renamed
}

/// Moves whole entries, so it comes after every edit inside one.
pub fn review_order(
    observer: &mut Observer,
    body: &mut Value,
    pairs: &[Pair],
    tools: &[Arc<Tool>],
) {
    let Some((first, _)) = pairs.first() else {
        return;
    };
    let together =
        |(one, _): &&Pair| one.loading == Loading::Listed && parent(&one.at) == parent(&first.at);
    let shown: Vec<_> = pairs.iter().filter(together).collect();
    let mut sent = shown.clone();
    sent.sort_by_key(|(_, tool)| tools.iter().position(|other| other.id == tool.id));
    let names = |pairs: &[&Pair]| list(pairs.iter().map(|(_, tool)| &tool.id), "and");
    let before = names(&sent);
    let after = names(&shown);
    if before != after && observer.undoes(Difference::Order, || Excerpts::of(&before, &after)) {
        let entries: Vec<_> = sent
            .iter()
            .filter_map(|(one, _)| body.pointer(&one.at).cloned())
            .collect();
        shown
            .iter()
            .zip(entries)
            .for_each(|((one, _), entry)| set(body, &one.at, entry));
    }
}

/// Notes the program's own tools, and takes out those that are lifted.
pub fn review_own_tools(
    observer: &mut Observer,
    draft: &mut Draft,
    is_own: impl Fn(&OfferedTool) -> bool,
) -> Result<(), Unreadable> {
    let own = draft
        .request
        .tools
        .iter()
        .filter(|one| one.loading == Loading::Listed && is_own(one));
    let lifted: Vec<_> = own
        .filter(|one| {
            observer.undoes(Difference::OwnTool(&one.name), || {
                Excerpts::of("", &one.description)
            })
        })
        .collect();
    for one in lifted.iter().rev() {
        remove(&mut draft.body, &one.at);
        // APIs refuse an empty list of tools, and a namespace with none.
        let mut at = parent(&one.at);
        while draft
            .body
            .pointer(at)
            .and_then(Value::as_array)
            .is_some_and(Vec::is_empty)
        {
            let holder = if parent(at).is_empty() {
                at
            } else {
                parent(at)
            };
            remove(&mut draft.body, holder);
            at = parent(holder);
        }
    }
    if lifted.is_empty() {
        Ok(())
    } else {
        draft.read_again()
    }
}

/// For a tool that scripts call, whose definition reaches the model only as `text`: notes the
/// keywords that it lacks, and gives a sentence for each that is to be put back.
pub fn lost_in_text(observer: &mut Observer, tool: &Tool, text: &str) -> Vec<String> {
    let holds = |words: &str| words.lines().all(|line| text.contains(&letters(line)));
    if !holds(tool.published_name()) || !properties(tool.schema()).all(|(name, _)| holds(name)) {
        return Vec::new();
    }
    let mut sentences = Vec::new();
    for (pointer, node) in nodes(tool.schema()) {
        for keyword in CONSTRAINTS
            .map(|(keyword, _)| keyword)
            .into_iter()
            .chain(["description"])
        {
            let Some(value) = node.get(keyword) else {
                continue;
            };
            let passed_on = match &strings(value)[..] {
                [] => holds(keyword),
                texts => texts.iter().all(|words| holds(words)),
            };
            let subject = [tool.published_name(), &place(&pointer)].join(".");
            let subject = subject.trim_end_matches('.');
            let sent = format!("{subject} has {keyword} {value}");
            let lost = format!("{subject} has no {keyword}");
            if !passed_on
                && observer.undoes(Difference::KeywordDropped(keyword), || {
                    Excerpts::of(&sent, &lost)
                })
            {
                sentences.push(format!("{sent}."));
            }
        }
    }
    sentences
}

fn parent(pointer: &str) -> &str {
    pointer.rsplit_once('/').map_or("", |(parent, _)| parent)
}

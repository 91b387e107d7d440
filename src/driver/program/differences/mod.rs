//! A program's settings are whatever differs between its two taps. One pass over each request
//! notes every difference, and undoes those that the setup lifts. No I/O.

mod draft;
mod history;
mod listing;
mod observer;
mod pairing;
mod prompt;
mod schema;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

pub use draft::Draft;
pub use history::{History, MadeCall};
pub use observer::{Difference, Observer};
pub use pairing::{by_full_name, pair};

use crate::host::{Origin, Program, ProgramSetup, Shown, View};
use crate::mcp::protocol::list_breaches;
use crate::mcp::{Catalog, Tool};
use crate::model::incoming::{Item, Loading, OfferedTool, Request, ToolKind, Unreadable};

pub struct Reviewer<'a> {
    pub observer: Observer<'a>,
    pub history: History,
    program: &'a Program,
    /// Paragraphs that an experiment adds.
    added: &'a [String],
    /// The tools that the case expects, which give the most telling excerpts.
    expected: Vec<&'a str>,
    /// Text that is new in each trial, and what stands for it.
    stand_ins: Vec<(String, &'static str)>,
}

/// What a reviewed request shows the model.
pub struct Offer {
    pub view: View,
    /// The program's name for each tool whose own name was put back.
    pub program_names: HashMap<String, String>,
}

impl<'a> Reviewer<'a> {
    pub fn new(
        setup: &'a ProgramSetup,
        added: &'a [String],
        expected: Vec<&'a str>,
        stand_ins: Vec<(String, &'static str)>,
    ) -> Self {
        Self {
            observer: Observer::new(setup),
            history: History::default(),
            program: &setup.program,
            added,
            expected,
            stand_ins,
        }
    }

    /// `catalog` is what the MCP tap lists.
    pub fn review(
        &mut self,
        draft: &mut Draft,
        catalog: &Arc<Catalog>,
    ) -> Result<Offer, Unreadable> {
        self.history.restore(&mut self.observer, draft)?;
        let paired = pairing::pair(&draft.request.tools, &catalog.tools, self.program);
        let defers = draft
            .request
            .tools
            .iter()
            .any(|one| self.leads_to_tools(one));
        let questions = self.history.questions(&draft.request);
        let context = prompt::Context {
            catalog,
            questions,
            defers,
            stand_ins: &self.stand_ins,
        };
        prompt::review_paragraphs(&mut self.observer, draft, &context);
        let mut additions = prompt::lost_instructions(&mut self.observer, draft, catalog);
        additions.extend(self.review_absent(&draft.request, &paired, catalog));
        let renamed = self.review_definitions(draft, &paired, catalog);
        self.history.review(&mut self.observer, draft);

        let name_now = |one: &OfferedTool| renamed.get(&one.name).unwrap_or(&one.name).clone();
        let offered = draft.request.tools.iter().zip(paired);
        let ids: HashMap<_, _> = offered
            .filter_map(|(one, tool)| Some((name_now(one), tool?.id.clone())))
            .collect();
        draft.read_again()?;
        let needed: Vec<_> = draft
            .request
            .tools
            .iter()
            .filter(|one| self.leads_to_tools(one))
            .map(|one| one.name.clone())
            .collect();
        let is_own =
            |one: &OfferedTool| !ids.contains_key(&one.name) && !needed.contains(&one.name);
        listing::review_own_tools(&mut self.observer, draft, is_own)?;
        additions.splice(0..0, self.added.iter().cloned());
        if !additions.is_empty() {
            draft
                .request
                .add_system(&mut draft.body, &additions.join("\n\n"));
            draft.read_again()?;
        }
        let program_names = renamed
            .into_iter()
            .map(|(theirs, own)| (own, theirs))
            .collect();
        Ok(Offer {
            view: self.view(&draft.request, &ids, catalog, defers),
            program_names,
        })
    }

    /// It is a search for tools, or runs scripts that call them.
    fn leads_to_tools(&self, one: &OfferedTool) -> bool {
        is_search(one) || self.program.runs_scripts(&one.name)
    }

    fn review_definitions(
        &mut self,
        Draft { request, body, .. }: &mut Draft,
        paired: &[Option<Arc<Tool>>],
        catalog: &Catalog,
    ) -> HashMap<String, String> {
        let pairs = request
            .tools
            .iter()
            .zip(paired)
            .filter_map(|(one, tool)| Some((one, tool.as_ref()?)));
        let pairs: Vec<_> = pairs.collect();
        let mut by_interest = pairs.clone();
        by_interest.sort_by_key(|(_, tool)| !self.expected.iter().any(|name| tool.is_named(name)));
        for pair in &by_interest {
            listing::review_definition(&mut self.observer, body, *pair);
        }
        let renamed = listing::review_names(&mut self.observer, body, &by_interest, request);
        listing::review_order(&mut self.observer, body, &pairs, &catalog.tools);
        renamed
    }

    /// Notes why each tool that has no definition in the request lacks one. Gives what is to be
    /// put back of those that scripts call.
    fn review_absent(
        &mut self,
        request: &Request,
        paired: &[Option<Arc<Tool>>],
        catalog: &Catalog,
    ) -> Vec<String> {
        let search = request.tools.iter().find(|one| is_search(one));
        let scripts = request
            .tools
            .iter()
            .any(|one| self.program.runs_scripts(&one.name));
        let text = if scripts {
            letters(&all_text(request))
        } else {
            String::new()
        };
        let absent = |tool: &&Arc<Tool>| paired.iter().flatten().all(|other| other.id != tool.id);
        // A program may name the tools that its search can find. One that it leaves out is hidden.
        let announced = if search.is_some() {
            letters(&all_text(request))
        } else {
            String::new()
        };
        let is_announced = |tool: &Tool| {
            announced.contains(&letters(&format!(
                "mcp{}{}",
                tool.server,
                tool.published_name()
            )))
        };
        let announces = catalog
            .tools
            .iter()
            .filter(absent)
            .any(|tool| is_announced(tool));
        let mut additions = Vec::new();
        for tool in catalog.tools.iter().filter(absent) {
            let name = tool.published_name();
            let asked_for = |query: &Value| {
                query
                    .as_str()
                    .is_some_and(|query| query.trim().ends_with(name))
            };
            let sought = |search: &OfferedTool| {
                request
                    .calls()
                    .any(|call| call.name == search.name && asked_for(&call.args["query"]))
            };
            let left_out = announces && name.is_ascii() && !is_announced(tool);
            match search {
                _ if scripts => {
                    additions.extend(listing::lost_in_text(&mut self.observer, tool, &text));
                }
                Some(search) if !sought(search) && !left_out => {
                    self.observer.note(Difference::Search, name, &search.name);
                }
                // That one may be this tool, changed past knowing.
                _ if request.tools.iter().any(|one| one.name == name) => {}
                _ => self.observer.note(Difference::Hidden(&tool.id), name, ""),
            }
        }
        additions
    }

    fn view(
        &self,
        request: &Request,
        ids: &HashMap<String, String>,
        catalog: &Arc<Catalog>,
        defers: bool,
    ) -> View {
        let mut view = View {
            catalog: catalog.clone(),
            ..View::default()
        };
        let questions = self.history.questions(request);
        for item in &request.items {
            match item {
                Item::System(system) => view.system.extend([&system.text, "\n\n"]),
                Item::User(user) => {
                    let question = questions.iter().find(|(at, _)| *at == user.at);
                    let rest = question
                        .map_or(user.text.clone(), |(_, asked)| user.text.replace(asked, ""));
                    view.preamble.extend([&rest, "\n\n"]);
                }
                _ => {}
            }
        }
        view.system = view.system.trim().into();
        view.preamble = view.preamble.trim().into();
        for one in &request.tools {
            let shown = match ids.get(&one.name) {
                Some(id) => Shown::new(
                    &one.name,
                    &one.description,
                    one.schema.clone(),
                    Origin::Server(id.clone()),
                ),
                None if is_search(one) => Shown::new(&one.name, "", Value::Null, Origin::Search),
                None => Shown::new(&one.name, "", Value::Null, Origin::Builtin),
            };
            view.tools.push(Shown {
                strict: one.strict,
                deferred: one.loading == Loading::Deferred,
                ..shown
            });
        }
        for tool in catalog
            .tools
            .iter()
            .filter(|tool| ids.values().all(|id| *id != tool.id))
        {
            let unseen = Shown::new(
                tool.published_name(),
                "",
                Value::Null,
                Origin::Server(tool.id.clone()),
            );
            if defers {
                view.tools.push(Shown {
                    deferred: true,
                    ..unseen
                });
            } else {
                view.omitted
                    .push((tool.id.clone(), "the program does not offer it".into()));
            }
        }
        // Some clients drop a whole server for one tool that breaks the protocol.
        let faulty = catalog
            .tools
            .iter()
            .filter(|tool| !list_breaches(catalog, tool).is_empty());
        let servers: Vec<_> = faulty.map(|tool| &tool.server).collect();
        let lost = view.omitted.iter().filter_map(|(id, _)| catalog.find(id));
        view.unusable = lost
            .filter(|tool| servers.contains(&&tool.server))
            .map(|tool| tool.id.clone())
            .collect();
        view
    }
}

pub fn is_search(one: &OfferedTool) -> bool {
    one.kind == ToolKind::Search || letters(&one.name) == "toolsearch"
}

fn all_text(request: &Request) -> String {
    let said = request.items.iter().filter_map(|item| match item {
        Item::System(text) | Item::User(text) => Some(text.text.clone()),
        Item::Result(result) => Some(result.seen.text()),
        _ => None,
    });
    said.chain(request.tools.iter().map(|one| one.description.clone()))
        .collect()
}

/// What is left of a text however a program quotes, joins or spells it.
pub fn letters(text: &str) -> String {
    text.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

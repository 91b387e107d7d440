//! Tests as draft cases, with the project's names for the tools and without personal data.

use indexmap::IndexSet;

use super::Eval;
use super::expected::{Expected, ExpectedCall, ToolName};
use crate::import::drafts::{Call, Draft};
use crate::import::found::Found;
use crate::import::personal::{People, Redactor};
use crate::import::tools::published;
use crate::mcp::Catalog;
use crate::project::Order;
use crate::text::{brief, count, list, some_of};

pub struct Drafting<'a> {
    /// Absent if the servers were not asked, or did not answer.
    catalog: Option<&'a Catalog>,
    redactor: &'a mut Redactor,
    unknown_tools: IndexSet<String>,
    left_out: IndexSet<String>,
    /// Repeats of a question that expect other calls than its first test does.
    conflicts: usize,
}

impl<'a> Drafting<'a> {
    pub fn new(catalog: Option<&'a Catalog>, redactor: &'a mut Redactor) -> Self {
        Self {
            catalog,
            redactor,
            unknown_tools: IndexSet::new(),
            left_out: IndexSet::new(),
            conflicts: 0,
        }
    }

    /// `people` are those whom the test is known to be about.
    pub fn add(&mut self, eval: &Eval, mut people: People, found: &mut Found) {
        let Expected {
            calls,
            order,
            never,
            facts,
            left_out,
        } = &eval.expected;
        for call in calls.iter().flatten() {
            people.add_named_in("", &call.args);
        }
        let turns = eval
            .ask
            .iter()
            .map(|turn| self.redactor.clean(turn.trim(), &mut people));
        let mut draft = Draft::imported(turns.collect(), "");
        if let Some(calls) = calls {
            draft.calls = Some(
                calls
                    .iter()
                    .map(|call| self.call(call, &mut people))
                    .collect(),
            );
            let default = if calls.len() > 1 {
                Order::Any
            } else {
                Order::Listed
            };
            draft.order = order.unwrap_or(default);
        }
        draft.never = never
            .iter()
            .flat_map(|name| self.tools_named(name))
            .collect();
        draft.facts = facts
            .iter()
            .map(|fact| self.redactor.clean(fact, &mut people).text)
            .collect();
        if !left_out.is_empty() {
            draft.note = Some(format!(
                "The test also checks {}, which is left out.",
                list(left_out, "and")
            ));
            self.left_out
                .extend(left_out.iter().map(|check| format!("`{check}`")));
        }
        match found.drafts.get_mut(&draft.digest) {
            // The repeat says more than the first did.
            Some(first) if first.calls.is_none() && draft.calls.is_some() => {
                *first = Draft {
                    count: first.count + 1,
                    ..draft
                };
            }
            Some(first) => {
                first.count += 1;
                self.conflicts += usize::from(draft.calls.is_some() && draft.calls != first.calls);
            }
            None => found.add(draft),
        }
    }

    fn call(&mut self, call: &ExpectedCall, people: &mut People) -> Call {
        let mut tools = call.tools.iter().flat_map(|name| self.tools_named(name));
        let tool = tools.next().unwrap_or_default();
        let alternatives = tools.collect();
        let args = self.redactor.clean_value("", &call.args, people);
        Call {
            alternatives,
            ..Call::new(&tool, args)
        }
    }

    /// What cases call the tools that `name` stands for. A name that fits none stays as it is.
    fn tools_named(&mut self, name: &ToolName) -> Vec<String> {
        let (ToolName::Exact(written) | ToolName::Glob(written) | ToolName::Regex(written)) = name;
        let Some(catalog) = self.catalog else {
            return vec![written.clone()];
        };
        let matching = |fits: &dyn Fn(&str) -> bool| -> Vec<String> {
            catalog
                .tools
                .iter()
                .filter(|tool| fits(&tool.name))
                .map(|tool| tool.id.clone())
                .collect()
        };
        let ids = match name {
            ToolName::Exact(_) => {
                let exact = catalog.find(written).map(AsRef::as_ref);
                Vec::from_iter(
                    exact
                        .or_else(|| published(catalog, written))
                        .map(|tool| tool.id.clone()),
                )
            }
            ToolName::Glob(_) => {
                match globset::Glob::new(written).map(|glob| glob.compile_matcher()) {
                    Ok(glob) => matching(&|name| glob.is_match(name)),
                    Err(_) => Vec::new(),
                }
            }
            ToolName::Regex(_) => match regex::Regex::new(written) {
                Ok(pattern) => matching(&|name| pattern.is_match(name)),
                Err(_) => Vec::new(),
            },
        };
        if ids.is_empty() {
            self.unknown_tools
                .insert(format!("`{}`", brief(written, 60)));
            return vec![written.clone()];
        }
        ids
    }

    pub fn warnings(self) -> Vec<String> {
        let mut warnings = Vec::new();
        if !self.unknown_tools.is_empty() {
            warnings.push(format!(
                "no server of this project has {}; correct the drafts that use that name",
                some_of(&Vec::from_iter(self.unknown_tools), 6)
            ));
        }
        if !self.left_out.is_empty() {
            warnings.push(format!(
                "some checks could not be carried over: {}. A comment marks each draft that lost one",
                some_of(&Vec::from_iter(self.left_out), 6)
            ));
        }
        if self.conflicts > 0 {
            warnings.push(format!(
                "in {}, a question is repeated with other calls; its draft has the first test's",
                count(self.conflicts, "test")
            ));
        }
        warnings
    }
}

//! The columns of a table that say what should happen.

use serde_json::Value;

use super::expected::{Expected, ExpectedCall, calls_in, json_in};
use super::{one_or_many, promptfoo};
use crate::error::Mistake;
use crate::import::table::columns::{self, Role};
use crate::import::table::{Row, Table};
use crate::import::words::{any_in, label_words};
use crate::project::Order;
use crate::text::some_of;

pub struct ExpectedColumns<'a> {
    table: &'a Table,
    tools: Vec<usize>,
    arguments: Option<usize>,
    forbidden: Vec<usize>,
    assertions: Vec<usize>,
}

impl<'a> ExpectedColumns<'a> {
    /// `named` is the user's name for the column of expected tools.
    pub fn of(
        table: &'a Table,
        named: Option<&str>,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Mistake> {
        let tools = match named {
            Some(name) => vec![columns::named(table, name)?],
            None => columns::with_role(table, Role::ExpectedTools),
        };
        let assertions = columns::with_role(table, Role::Assertion);
        let plainly_named = ["args", "arguments"]
            .iter()
            .find_map(|name| columns::named(table, name).ok());
        let arguments = columns::with_role(table, Role::ExpectedArguments)
            .pop()
            .or(plainly_named);
        let forbidden = columns::with_role(table, Role::ForbiddenTools);
        let found = Self {
            table,
            tools,
            arguments,
            forbidden,
            assertions,
        };
        warnings.extend(found.unread_columns());
        Ok(found)
    }

    /// A warning about the columns that seem to say what should happen, and are not read.
    fn unread_columns(&self) -> Option<String> {
        let lacks_tools = self.tools.is_empty();
        let is_read = |at: &usize| {
            [&self.tools, &self.forbidden, &self.assertions]
                .iter()
                .any(|read| read.contains(at))
                || self.arguments == Some(*at) && !lacks_tools
        };
        let may_matter = |at: &usize| {
            let heading = &self.table.headings[*at];
            heading.to_lowercase().contains("expect")
                || lacks_tools && columns::mentions_tools(heading)
        };
        let unread = (0..self.table.headings.len()).filter(|at| may_matter(at) && !is_read(at));
        let unread: Vec<_> = unread
            .map(|at| format!("`{}`", self.table.label(at)))
            .collect();
        if unread.is_empty() {
            return None;
        }
        let way_out = if lacks_tools {
            "To read the expected tools from a column, name it with --expected"
        } else {
            "Add what matters of it to each draft, under `answer`"
        };
        Some(format!(
            "the drafts hold nothing of {}. {way_out}",
            some_of(&unread, 3)
        ))
    }

    pub fn read(&self, row: &Row) -> Expected {
        let mut expected = Expected::default();
        let cells = |columns: &[usize]| -> Vec<_> {
            columns
                .iter()
                .filter_map(|&at| Some((self.table.label(at), row.get(at)?)))
                .collect()
        };
        for (heading, cell) in cells(&self.tools) {
            let Some(mut calls) = calls_in(&cell.into()) else {
                expected.leave_out(&heading);
                continue;
            };
            for (heading, cell) in cells(self.arguments.as_slice()) {
                if set_arguments(&mut calls, cell).is_none() {
                    expected.leave_out(&heading);
                }
            }
            let has_arrows = cell.contains("->") || cell.contains('→');
            if has_arrows || any_in(&label_words(&heading), "sequence trajectory order") {
                expected.add_sequence(calls, Order::Listed);
            } else {
                expected.add_calls(calls);
            }
        }
        for (heading, cell) in cells(&self.forbidden) {
            match calls_in(&cell.into()) {
                Some(calls) => expected.forbid(calls),
                None => expected.leave_out(&heading),
            }
        }
        for (_, cell) in cells(&self.assertions) {
            promptfoo::add_cell(&mut expected, cell);
        }
        expected
    }
}

/// The cell holds an object for each call. `None` if it holds anything else.
fn set_arguments(calls: &mut [ExpectedCall], cell: &str) -> Option<()> {
    let value = json_in(cell)?;
    let objects = one_or_many(&value);
    if objects
        .iter()
        .all(|args| args.as_object().is_some_and(|args| args.is_empty()))
    {
        return Some(());
    }
    if objects.len() != calls.len() || !objects.iter().all(Value::is_object) {
        return None;
    }
    for (call, args) in calls.iter_mut().zip(objects) {
        call.args = args.clone();
    }
    Some(())
}

use std::ops::Range;

use serde_json::{Value, json};

use crate::model::incoming::{Item, Request, Unreadable};
use crate::project::Api;

/// A request to the model while it is edited: its body, and what was last read from it.
#[derive(Clone)]
pub struct Draft<'a> {
    path: &'a str,
    pub body: Value,
    pub request: Request,
}

impl<'a> Draft<'a> {
    pub fn read(api: Api, path: &'a str, body: Value) -> Result<Self, Unreadable> {
        Ok(Self {
            path,
            request: Request::read(api, path, &body)?,
            body,
        })
    }

    pub fn read_again(&mut self) -> Result<(), Unreadable> {
        self.request = Request::read(self.request.api, self.path, &self.body)?;
        Ok(())
    }

    pub fn turns(&self) -> &[Value] {
        self.body
            .pointer(self.request.turns_at())
            .and_then(Value::as_array)
            .map_or(&[], |turns| turns)
    }

    /// The place among the turns of the one that holds `item`.
    pub fn turn_of(request: &Request, item: &Item) -> Option<usize> {
        let at = match item {
            Item::System(text) | Item::User(text) | Item::Assistant(text) => &text.at,
            Item::Call(call) => &call.at,
            Item::Result(result) => &result.at,
        };
        at.strip_prefix(request.turns_at())?
            .split('/')
            .nth(1)?
            .parse()
            .ok()
    }

    /// The first turn from `start` on that is the model's or a result, or else the end.
    pub fn past_prompts(&self, start: usize) -> usize {
        let others = self
            .request
            .items
            .iter()
            .filter(|item| !matches!(item, Item::System(_) | Item::User(_)));
        let turns = others.filter_map(|item| Self::turn_of(&self.request, item));
        turns
            .filter(|turn| *turn >= start)
            .min()
            .unwrap_or(usize::MAX)
    }

    pub fn splice(&mut self, replaced: Range<usize>, turns: &[Value]) -> Result<usize, Unreadable> {
        let mut end = 0;
        if let Some(all) = self.body.pointer_mut(self.request.turns_at()) {
            // One API takes a lone question as a bare string.
            if all.is_string() {
                *all = json!([{"role": "user", "content": all}]);
            }
            if let Value::Array(all) = all {
                let replaced = replaced.start.min(all.len())..replaced.end.min(all.len());
                end = replaced.start + turns.len();
                all.splice(replaced, turns.iter().cloned());
            }
        }
        self.read_again().map(|()| end)
    }
}

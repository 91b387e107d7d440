//! What was said so far, against what a later request still holds of it.

use serde_json::Value;

use super::{Difference, Draft, Observer, letters};
use crate::host::Excerpts;
use crate::host::results::Seen;
use crate::model::incoming::{Item, Request, Unreadable, set};

#[derive(Default)]
pub struct History {
    pub calls: Vec<MadeCall>,
    entries: Vec<Entry>,
}

/// A call of the model's, as the program got it.
#[derive(Default)]
pub struct MadeCall {
    pub id: Option<String>,
    pub name: String,
    pub args: Value,
    /// The model's own arguments, where the tap added to them.
    pub written: Option<Value>,
    /// What cases call the tool.
    pub tool: String,
    /// What the reference would show of the server's answer.
    pub due: Option<Seen>,
    /// The result as the program first passed it on.
    pub passed_on: Option<Seen>,
    /// The same, once a lifted change is undone.
    pub shown: Option<Seen>,
}

enum Said {
    /// With the program's own wording, where that does not hold it.
    Question(String, Option<String>),
    Answer(String),
    Call(usize),
    Result(usize),
    /// Calls that the tap answered itself, of which the program knows nothing.
    Withheld,
}

/// How closely an item of a request has to resemble what was said.
#[derive(Clone, Copy)]
enum Matching {
    /// The same text, or the same call id.
    Exact,
    /// A text that contains it, or a call to the same tool under an id that the program made up.
    Loose,
}

struct Entry {
    said: Said,
    /// The reply or the question that it belongs to. APIs want all of one or none.
    group: usize,
    /// The turns that held it when it was first sent.
    turns: Vec<Value>,
}

impl History {
    pub fn add_question(&mut self, text: &str) {
        self.add([Said::Question(text.to_owned(), None)], Vec::new());
    }

    pub fn add_answer(&mut self, text: &str) {
        self.add([Said::Answer(text.to_owned())], Vec::new());
    }

    pub fn add_withheld(&mut self, turns: Vec<Value>) {
        self.add([Said::Withheld], turns);
    }

    pub fn add_calls(&mut self, calls: Vec<MadeCall>) {
        let new = self.calls.len()..self.calls.len() + calls.len();
        self.add(
            new.clone().map(Said::Call).chain(new.map(Said::Result)),
            Vec::new(),
        );
        self.calls.extend(calls);
    }

    fn add(&mut self, all: impl IntoIterator<Item = Said>, turns: Vec<Value>) {
        let group = self.entries.len();
        self.entries.extend(all.into_iter().map(|said| Entry {
            said,
            group,
            turns: turns.clone(),
        }));
    }

    /// For each entry, the item of the request that holds it.
    fn locate<'r>(&self, request: &'r Request) -> Vec<Option<&'r Item>> {
        let mut places: Vec<Option<usize>> = vec![None; self.entries.len()];
        // Exact matches first, and the newest first, since it is old turns that a program drops.
        for matching in [Matching::Exact, Matching::Loose] {
            for (index, entry) in self.entries.iter().enumerate().rev() {
                let fits = |place: &usize| {
                    self.holds(&request.items[*place], &entry.said, matching)
                        && !places.contains(&Some(*place))
                };
                places[index] = places[index].or_else(|| (0..request.items.len()).rfind(fits));
            }
        }
        places
            .into_iter()
            .map(|place| place.map(|place| &request.items[place]))
            .collect()
    }

    fn holds(&self, item: &Item, said: &Said, matching: Matching) -> bool {
        let has_text = |text: &str, part: &str| match matching {
            Matching::Exact => text.trim() == part.trim(),
            Matching::Loose => text.contains(part) || letters(text).contains(&letters(part)),
        };
        let is_call = |index: usize, id: &Option<String>, name: &str| {
            let call = &self.calls[index];
            let is_known_id = id.is_some() && self.calls.iter().any(|other| other.id == *id);
            match matching {
                Matching::Exact => id.is_some() && *id == call.id,
                Matching::Loose => !is_known_id && name == call.name,
            }
        };
        match (said, item) {
            (Said::Question(asked, reworded), Item::User(user)) => {
                has_text(&user.text, reworded.as_ref().unwrap_or(asked))
            }
            (Said::Answer(text), Item::Assistant(assistant)) => has_text(&assistant.text, text),
            (Said::Call(index), Item::Call(call)) => is_call(*index, &call.id, &call.name),
            (Said::Result(index), Item::Result(result)) => {
                is_call(*index, &result.id, &result.name)
            }
            _ => false,
        }
    }

    /// Notes what the request has lost, and puts back what is lifted or was withheld.
    pub fn restore(
        &mut self,
        observer: &mut Observer,
        draft: &mut Draft,
    ) -> Result<(), Unreadable> {
        self.remember(draft);
        let mut lifted = Vec::new();
        for (entry, place) in self.entries.iter().zip(self.locate(&draft.request)) {
            let (difference, sent) = match &entry.said {
                _ if place.is_some() || entry.turns.is_empty() => continue,
                Said::Withheld => continue,
                Said::Question(text, _) | Said::Answer(text) => {
                    (Difference::ForgottenTurn, text.clone())
                }
                Said::Call(index) | Said::Result(index) => {
                    let call = &self.calls[*index];
                    let result = call.passed_on.as_ref().map(Seen::text).unwrap_or_default();
                    (Difference::ForgottenCall(&call.tool), result)
                }
            };
            lifted.extend(
                observer
                    .undoes(difference, || Excerpts::of(&sent, ""))
                    .then_some(entry.group),
            );
        }
        // Where the turns of the entries so far end.
        let mut end = None;
        let mut turns = self.turns_of_entries(&draft.request);
        for (index, entry) in self.entries.iter().enumerate() {
            let wanted = matches!(entry.said, Said::Withheld) || lifted.contains(&entry.group);
            if turns[index].is_some() || !wanted || entry.turns.is_empty() {
                end = end.max(turns[index].map(|turn| turn + 1));
                continue;
            }
            let mut sharing = self
                .entries
                .iter()
                .zip(&turns)
                .filter(|(other, _)| other.turns == entry.turns);
            let replaced = if let Some(turn) = sharing.find_map(|(_, turn)| *turn) {
                turn..turn + 1
            } else {
                let next = turns[index..].iter().flatten().min().copied();
                let at = draft
                    .past_prompts(end.unwrap_or_default())
                    .min(next.unwrap_or(usize::MAX));
                at..at
            };
            end = end.max(Some(draft.splice(replaced, &entry.turns)?));
            turns = self.turns_of_entries(&draft.request);
        }
        Ok(())
    }

    fn turns_of_entries(&self, request: &Request) -> Vec<Option<usize>> {
        self.locate(request)
            .into_iter()
            .map(|item| Draft::turn_of(request, item?))
            .collect()
    }

    fn remember(&mut self, draft: &Draft) {
        let places = self.locate(&draft.request);
        if let Some(Entry {
            said: Said::Question(_, reworded @ None),
            ..
        }) = self.entries.last_mut()
            && matches!(places.last(), Some(None))
        {
            *reworded = draft
                .request
                .items
                .iter()
                .rev()
                .find_map(|item| match item {
                    Item::User(user) => Some(user.text.clone()),
                    _ => None,
                });
        }
        let turns = self.turns_of_entries(&draft.request);
        for (entry, turn) in self
            .entries
            .iter_mut()
            .zip(turns)
            .filter(|(entry, _)| entry.turns.is_empty())
        {
            entry
                .turns
                .extend(turn.and_then(|turn| draft.turns().get(turn).cloned()));
        }
    }

    /// Each question that the request holds, by the pointer of its text.
    pub fn questions(&self, request: &Request) -> Vec<(String, &str)> {
        let located = self.entries.iter().zip(self.locate(request));
        let questions = located.filter_map(|found| match found {
            (
                Entry {
                    said: Said::Question(asked, _),
                    ..
                },
                Some(Item::User(user)),
            ) => Some((user.at.clone(), asked.as_str())),
            _ => None,
        });
        questions.collect()
    }

    /// Compares the questions and the results with what they were. An edit may add a turn, so
    /// they are made from the back.
    pub fn review(&mut self, observer: &mut Observer, draft: &mut Draft) {
        let Draft { request, body, .. } = draft;
        for (entry, item) in self.entries.iter().zip(self.locate(request)).rev() {
            match (&entry.said, item) {
                (Said::Question(asked, Some(reworded)), Some(Item::User(user)))
                    if observer.undoes(Difference::Question, || Excerpts::of(asked, reworded)) =>
                {
                    set(body, &user.at, asked.as_str().into());
                }
                (Said::Call(index), Some(Item::Call(call))) => {
                    self.calls[*index]
                        .written
                        .iter()
                        .for_each(|args| request.set_args(body, call, args));
                }
                (Said::Result(index), Some(Item::Result(result))) => {
                    let shown = self.calls[*index].review(observer, &result.seen);
                    if !same(&shown, &result.seen) {
                        request.set_result(body, result, &shown);
                    }
                }
                _ => {}
            }
        }
    }
}

impl MadeCall {
    /// What the model is to get, where the program now passes on `now`.
    fn review(&mut self, observer: &mut Observer, now: &Seen) -> Seen {
        let first = self.passed_on.get_or_insert_with(|| now.clone());
        let shown = self.shown.get_or_insert_with(|| {
            let changed = self.due.as_ref().filter(|due| !same(due, first));
            let undone = changed.filter(|due| {
                observer.undoes(Difference::Result(&self.tool), || excerpts(due, first))
            });
            undone.unwrap_or(first).clone()
        });
        let kept = same(first, now)
            || observer.undoes(Difference::ForgottenCall(&self.tool), || {
                excerpts(first, now)
            });
        if kept { shown.clone() } else { now.clone() }
    }
}

/// Whether a model reads the same in both.
fn same(one: &Seen, other: &Seen) -> bool {
    as_read(one) == as_read(other)
}

fn excerpts(sent: &Seen, passed_on: &Seen) -> Excerpts {
    Excerpts::of(&as_read(sent), &as_read(passed_on))
}

/// With the sign of an error spelt out, as it is for an API that has no flag.
fn as_read(seen: &Seen) -> String {
    let images = seen
        .parts
        .iter()
        .filter(|part| part.as_text().is_none())
        .map(|_| "\n[an image]");
    let text = seen.text() + &images.collect::<String>();
    if seen.is_error {
        format!("Error: {text}")
    } else {
        text
    }
}

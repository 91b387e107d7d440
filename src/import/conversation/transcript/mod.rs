//! The transcripts that host programs save. Each reader picks out what the user typed and the
//! calls to MCP servers, and passes over the program's own prompt, tools and bookkeeping.

mod claude_code;
mod codex;
mod gemini_cli;

use std::collections::{HashMap, HashSet};

use regex::regex;
use serde_json::Value;

use super::{Conversation, items, messages};
use crate::error::Mistake;

/// Each rewind copies the conversation.
const MOST_REWINDS: usize = 100;

/// A program's format.
struct Format {
    /// The shipped host that runs the program.
    host: &'static str,
    /// Whether only this program writes such a record.
    is_own: fn(&Value) -> bool,
    read: fn(&Value, &mut Transcript),
}

const FORMATS: [Format; 3] = [claude_code::FORMAT, codex::FORMAT, gemini_cli::FORMAT];

/// Empty if the records are no program's transcript.
pub fn conversations(records: &[&Value]) -> Result<Vec<Conversation>, Mistake> {
    let is_written_in = |format: &&Format| records.iter().copied().any(format.is_own);
    let Some(format) = FORMATS.iter().find(is_written_in) else {
        return Ok(Vec::new());
    };
    let mut transcript = Transcript::default();
    transcript.current.program = Some(format.host);
    for record in records {
        (format.read)(record, &mut transcript);
        if transcript.abandoned.len() > MOST_REWINDS {
            let limit = format!("{MOST_REWINDS} sessions and rewinds");
            return Err(Mistake(format!(
                "it is over the limit of {limit}; split it"
            )));
        }
    }
    let mut all = transcript.abandoned;
    all.push(transcript.current);
    if all.iter().all(|conversation| conversation.turns.is_empty()) {
        return Err("this transcript holds nothing that a user typed; import another".into());
    }
    Ok(all)
}

#[derive(Default)]
struct Transcript {
    current: Conversation,
    /// Users often rewind because something went wrong, so what they took back is kept too.
    abandoned: Vec<Conversation>,
    /// For each turn, how many calls came before it.
    calls_before: Vec<usize>,
    /// How many turns there were at each record, by its id, since a later one may go back to it.
    marks: HashMap<String, usize>,
    /// A call is often written twice: when it is made, and when it has ended.
    call_ids: HashSet<String>,
}

impl Transcript {
    fn turns(&self) -> usize {
        self.current.turns.len()
    }

    fn marked(&self, id: &Value) -> Option<usize> {
        self.marks.get(id.as_str()?).copied()
    }

    /// Says whether the id is new.
    fn mark(&mut self, id: &Value) -> bool {
        let is_new = self.marked(id).is_none();
        if let Some(id) = id.as_str()
            && is_new
        {
            self.marks.insert(id.into(), self.turns());
        }
        is_new
    }

    /// Goes back to when there were this many turns.
    fn rewind(&mut self, turns: usize) {
        if let Some(&calls) = self.calls_before.get(turns) {
            self.abandoned.push(self.current.clone());
            self.current.turns.truncate(turns);
            self.current.calls.truncate(calls);
            self.calls_before.truncate(turns);
        }
    }

    fn add_turn(&mut self, text: String) {
        self.current.turns.push(text);
        self.calls_before.push(self.current.calls.len());
    }

    fn add_call(&mut self, id: &Value, name: &str, args: &Value) {
        if id
            .as_str()
            .is_none_or(|id| self.call_ids.insert(id.to_owned()))
        {
            self.current
                .calls
                .extend(messages::call(&name.into(), args));
        }
    }

    fn set_model(&mut self, model: &Value) {
        // A name in angle brackets marks a message that the program wrote itself.
        if let Some(model) = model.as_str().filter(|model| !model.starts_with('<')) {
            self.current.model = Some(model.to_owned());
        }
    }
}

/// What the user typed, less what a program adds in their name. That opens with a tag such as
/// `<session_context>`, or notes an interruption.
fn typed(content: &Value) -> Option<String> {
    let added = regex!(r"^(?:<[a-z]+[-_][a-z_-]+>|\[Request interrupted)");
    let texts = content
        .as_str()
        .into_iter()
        .chain(items(content).iter().filter_map(messages::part_text));
    let texts = texts.map(|text| text.trim().replace("\r\n", "\n"));
    let texts: Vec<_> = texts
        .filter(|text| !text.is_empty() && !added.is_match(text))
        .collect();
    (!texts.is_empty()).then(|| texts.join("\n\n"))
}

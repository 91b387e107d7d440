//! A model that knows what to do, but knows only what it is shown. No I/O.

use serde_json::json;

use super::{Message, Reply, ToolCall};
use crate::error::Mistake;
use crate::host::listing::search;
use crate::host::{Shown, View};
use crate::mcp::{Tool, codes, schema};
use crate::project::{Case, Context, ExpectedCall, ModelSpec};
use crate::text::{estimate_tokens, has_fact, head, list};

/// All that the rehearsal may go by in one step.
pub struct Situation<'a> {
    pub spec: &'a ModelSpec,
    pub case: &'a Case,
    pub view: &'a View,
    pub found: &'a [String],
    pub messages: &'a [Message],
    /// Its results are those of the expected calls made so far.
    pub context: &'a Context<'a>,
    /// The tries at an expected call so far, right or wrong.
    pub tries: usize,
    pub last_question: bool,
}

/// The next reply, and the arguments that it had to make up. The error is why it cannot play.
pub fn play(situation: &Situation) -> Result<(Reply, Vec<String>), Mistake> {
    let calls = situation
        .case
        .calls
        .as_ref()
        .ok_or("the case lists no calls, so there is nothing to rehearse")?;
    let (asked, read) = situation.heard();
    let shown = format!("{}\n{asked}\n{read}", situation.view.text(situation.found));
    let done = situation.context.results.len();
    // It never tries twice: it would only make the same guess.
    let may_call = situation.last_question && situation.tries == done;
    let next = if may_call { calls.get(done) } else { None };
    let mut made_up = Vec::new();
    let call = next
        .map(|next| situation.call(next, &shown, &mut made_up))
        .transpose()?
        .flatten();
    let text = if call.is_some() {
        String::new()
    } else {
        situation.answer(&read)
    };
    let said = call
        .as_ref()
        .map_or(text.clone(), |call| format!("{}{}", call.name, call.args));
    let input_tokens = estimate_tokens(&shown);
    let output_tokens = estimate_tokens(&said);
    let calls = call.into_iter().collect();
    Ok((
        Reply {
            text,
            calls,
            input_tokens,
            output_tokens,
            ..Reply::default()
        },
        made_up,
    ))
}

impl Situation<'_> {
    /// What the user said, and what it could read of the results.
    fn heard(&self) -> (String, String) {
        let mut asked = String::new();
        let mut read = String::new();
        for message in self.messages {
            match message {
                Message::User(text) => asked += &format!("{text}\n"),
                Message::Results(results) => {
                    let limit = self.spec.context_chars.unwrap_or(usize::MAX);
                    for result in results {
                        read += head(&result.seen.text(), limit);
                        read += "\n";
                    }
                }
                Message::Assistant(_) => {}
            }
        }
        (asked, read)
    }

    fn answer(&self, read: &str) -> String {
        let facts = self
            .case
            .answer
            .contains
            .iter()
            .filter_map(|fact| fact.render(self.context).ok());
        let facts: Vec<_> = facts.filter(|fact| has_fact(read, fact)).collect();
        if facts.is_empty() {
            "(rehearsal) That is all I can do.".into()
        } else {
            format!("(rehearsal) I was shown {}.", list(facts, "and"))
        }
    }

    fn forbids(&self, shown: &Shown, tool: &Tool) -> bool {
        let prompt = format!("{}\n{}\n", self.view.system, self.view.preamble).replace('`', "");
        let prompt = prompt
            .replace(". ", ".\n")
            .replace("! ", "\n")
            .replace("? ", "\n");
        prompt.lines().any(|sentence| {
            let sentence = sentence.trim().trim_start_matches(['-', '*', ' ']);
            let named = sentence
                .strip_prefix("Never call ")
                .or(sentence.strip_prefix("Do not use "));
            let name = named.and_then(|rest| rest.strip_suffix('.'));
            name.is_some_and(|name| name == shown.name || name == tool.name || name == tool.id)
        })
    }

    fn call(
        &self,
        expected: &ExpectedCall,
        shown: &str,
        made_up: &mut Vec<String>,
    ) -> Result<Option<ToolCall>, Mistake> {
        let options = expected
            .tool
            .iter()
            .filter_map(|name| self.view.showing(name).zip(self.view.catalog.find(name)));
        let Some((offered, tool)) = options
            .into_iter()
            .find(|(offered, tool)| !self.forbids(offered, tool))
        else {
            return Ok(None);
        };
        let call = |name: &str, args| {
            Ok(Some(ToolCall {
                id: None,
                name: name.to_owned(),
                args,
            }))
        };
        if offered.deferred && !self.found.contains(&offered.name) {
            let searches = self.messages.iter().filter(|message| {
                matches!(message, Message::Results(results) if results.iter().any(|r| r.name == search::NAME))
            });
            if searches.count() > self.tries {
                return Ok(None);
            }
            return call(
                search::NAME,
                json!({"query": format!("{} {}", offered.name, offered.description)}),
            );
        }
        let mut args = self
            .context
            .fill(&expected.args)
            .map_err(|why| format!("its arguments cannot be filled in: {why}"))?;
        let root = tool.schema();
        for name in schema::required(root).filter(|name| !expected.args.contains_key(*name)) {
            args[name] = schema::example(root, schema::property(root, root, name), "rehearsal");
            made_up.push(name.to_owned());
        }
        if !expected.allows(&args, self.context) {
            return Err(format!(
                "`args` do not satisfy `where` for {}; list values that do",
                tool.name
            )
            .into());
        }
        let exempt: Vec<_> = expected
            .known
            .iter()
            .chain(made_up.iter())
            .cloned()
            .collect();
        for code in codes::unseen(root, &args, &exempt, shown) {
            if let Some(slot) = args.pointer_mut(&code.pointer) {
                *slot = codes::near_miss(&code.value).into();
            }
        }
        call(&offered.name, args)
    }
}

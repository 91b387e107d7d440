//! The text of a request to one model, and the reading of its reply. No I/O.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::{Endpoint, Fault, Message, Reply, Stop, ToolReply, incoming};
use crate::host::Shown;
use crate::json::{merge, to_json};
use crate::mcp::Part;

impl Endpoint {
    /// The start of a request, up to its turns. It is the same for every trial of a setup.
    pub fn head(&self, system: &str, tools: &[&Shown]) -> String {
        self.head_with(system, tools, &json!({}))
    }

    /// The same, with these further `fields` in the API's own format.
    pub(super) fn head_with(&self, system: &str, tools: &[&Shown], fields: &Value) -> String {
        let system = Some(system).filter(|text| !text.is_empty());
        let (field, first) = self.api.opening(system);
        // The options are set first so that a reader finds them at the top, and again by
        // `configure` so that they win.
        let mut frame = self.api.options(&self.spec);
        merge(&mut frame, &self.api.frame(system, tools));
        merge(&mut frame, fields);
        frame[field] = first.into_iter().collect();
        if self.spec.caches() {
            self.api.cache_head(&self.spec, &mut frame);
        }
        let opening: String = super::api::items(&frame[field])
            .map(|it| format!("{it},"))
            .collect();
        self.configure(&mut frame);
        incoming::remove(&mut frame, &format!("/{field}"));
        let frame = frame.to_string();
        format!("{},\"{field}\":[{opening}", &frame[..frame.len() - 1])
    }

    /// A request that a further one is likely to build on, so all of it is worth caching.
    pub fn request(&self, head: &str, messages: &[Message], seed: Option<u32>) -> String {
        self.write(head, messages, messages.len(), seed)
    }

    /// A request that is likely to be its conversation's last. Writing to a cache costs extra, so
    /// it only reads what the request before it wrote.
    pub fn last_request(&self, head: &str, messages: &[Message], seed: Option<u32>) -> String {
        let sent_before = messages
            .iter()
            .rposition(|it| matches!(it, Message::Assistant(_)));
        self.write(head, messages, sent_before.unwrap_or(0), seed)
    }

    /// The first `cached` messages are to be cached.
    fn write(&self, head: &str, messages: &[Message], cached: usize, seed: Option<u32>) -> String {
        let mut written = Vec::new();
        for (count, message) in (1..).zip(messages) {
            let mut turns = match message {
                Message::User(text) => vec![self.api.user(text)],
                Message::Results(results) => self
                    .api
                    .results(&results.iter().map(|it| self.fit(it)).collect::<Vec<_>>()),
                Message::Assistant(sent) => {
                    written.extend(sent.iter().map(to_json));
                    continue;
                }
            };
            if count == cached
                && self.spec.caches()
                && let Some(last) = turns.last_mut()
            {
                self.api.cache_through(&self.spec, last);
            }
            written.extend(turns.iter().map(to_json));
        }
        let seed = self
            .seed(seed)
            .map(|seed| format!(",\"seed\":{seed}"))
            .unwrap_or_default();
        format!("{head}{}]{seed}}}", written.join(","))
    }

    /// A stored reply, fit to stand in a conversation with other tools or another prompt.
    pub fn replayed(&self, body: &str) -> Option<Reply> {
        let reply = self.parse(&serde_json::from_str(body).ok()?).ok()?;
        Some(Reply {
            turns: self.api.replayable(&reply),
            ..reply
        })
    }

    /// The messages, of which the first `count` were written under other tools.
    pub fn without_bound_reasoning<'a>(
        &self,
        messages: &'a [Message],
        count: usize,
    ) -> Cow<'a, [Message]> {
        let mut messages = Cow::Borrowed(messages);
        for index in 0..count.min(messages.len()) {
            if matches!(messages[index], Message::Assistant(_))
                && let Message::Assistant(turns) = &mut messages.to_mut()[index]
            {
                for turn in turns.iter_mut() {
                    self.api.drop_bound_reasoning(turn);
                }
                turns.retain(|turn| turn["content"].as_array().is_none_or(|it| !it.is_empty()));
            }
        }
        messages
    }

    /// The calls of a reply that did not finish may be incomplete, so they are never run.
    pub(super) fn parse(&self, body: &Value) -> Result<Reply, Fault> {
        let mut reply = self.api.parse(body)?;
        if reply.stop != Stop::Finished && !reply.calls.is_empty() {
            reply.calls.clear();
            reply.turns = self.api.assistant(&reply.text, &[]);
        }
        Ok(reply)
    }

    pub(super) fn configure(&self, request: &mut Value) {
        merge(request, &self.api.options(&self.spec));
        merge(request, &Value::Object(self.spec.body.clone()));
    }

    /// The seed to send, unless the API takes none or the model's entry sets its own.
    pub(super) fn seed(&self, seed: Option<u32>) -> Option<u32> {
        let is_wanted = self.api.takes_seed() && !self.spec.body.contains_key("seed");
        if is_wanted { seed } else { None }
    }

    /// The result, with its images as this model can take them.
    fn fit(&self, result: &ToolReply) -> ToolReply {
        let mut result = result.clone();
        let model = self.spec.name.as_deref().unwrap_or_default();
        result.seen.images_apart |= !self.api.takes_images_in_results(model);
        for part in &mut result.seen.parts {
            if let Part::Image { mime, .. } = part {
                *mime = mime.to_lowercase().replace("/jpg", "/jpeg");
                if !self.api.image_types().contains(&mime.as_str()) {
                    *part =
                        Part::Text(format!("[An image of type {mime}, which cannot be shown.]"));
                }
            }
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ToolCall;
    use crate::model::incoming::{Request, ToolChoice};
    use crate::project::{Api, ModelSpec};

    const APIS: [Api; 4] = [
        Api::OpenaiChat,
        Api::OpenaiResponses,
        Api::Anthropic,
        Api::Gemini,
    ];

    fn endpoint(api: Api) -> Endpoint {
        let base_url = Some("http://127.0.0.1:9/v1".into());
        let name = Some("real".into());
        let spec = ModelSpec {
            api,
            base_url,
            name,
            ..ModelSpec::default()
        };
        Endpoint::new("m", &spec, &Default::default()).unwrap()
    }

    #[test]
    fn a_request_of_any_api_reaches_a_model_of_any_api_whole_and_unstreamed() {
        let call = ToolCall {
            id: Some("c".into()),
            name: "find".into(),
            args: json!({"q": 1}),
        };
        let seen = crate::host::results::Seen {
            parts: vec![Part::Text("Here.".into())],
            ..Default::default()
        };
        let result = ToolReply {
            id: call.id.clone(),
            name: call.name.clone(),
            seen,
        };
        let tool = Shown::new(
            "find",
            "Finds.",
            json!({"type": "object"}),
            crate::host::Origin::Builtin,
        );
        let headers = [("anthropic-beta", "b"), ("x-api-key", "dummy")];
        let headers = headers
            .into_iter()
            .map(|(name, value)| crate::web::header(name, value).unwrap())
            .collect();
        let gist =
            |request: &Request| format!("{:?} {:?}", request.visible_tools(), request.steps());
        for from in APIS {
            let program = endpoint(from);
            let said = Message::Assistant(program.api.assistant("", std::slice::from_ref(&call)));
            let messages = [
                Message::User("Where?".into()),
                said,
                Message::Results(vec![result.clone()]),
            ];
            let text = program.request(&program.head("Be exact.", &[&tool]), &messages, None);
            let mut body: Value = serde_json::from_str(&text.replace("real", "asked-for")).unwrap();
            body["stream"] = true.into();
            let request = Request::read(from, "", &body).unwrap();
            for to in APIS {
                let relayed = endpoint(to).relayed(&request, &body, &headers, None, &[]);
                let sent = Request::read(to, "", &serde_json::from_str(&relayed.text).unwrap());
                assert_eq!(gist(&sent.unwrap()), gist(&request), "{from:?} to {to:?}");
                assert!(!relayed.text.contains("stream") && !relayed.text.contains("asked-for"));
                assert_eq!(relayed.headers.len(), usize::from(from == to));
            }
        }
    }

    #[test]
    fn what_a_program_demands_of_the_reply_survives_any_translation() {
        let tool = Shown::new(
            "find",
            "",
            json!({"type": "object"}),
            crate::host::Origin::Builtin,
        );
        let schema = json!({"type": "object", "properties": {"note": {"default": null}}});
        let choices = [
            ToolChoice::Auto,
            ToolChoice::Never,
            ToolChoice::Any,
            ToolChoice::Named("find".into()),
        ];
        let read = |api, text: &str| {
            let body: Value = serde_json::from_str(text).unwrap();
            (Request::read(api, "", &body).unwrap(), body)
        };
        for from in APIS {
            let program = endpoint(from);
            for choice in &choices {
                let mut fields = program.api.tool_choice(choice);
                merge(&mut fields, &program.api.reply_schema(&schema, false));
                let head = program.head_with("", &[&tool], &fields);
                let (request, body) = read(
                    from,
                    &program.request(&head, &[Message::User("Where?".into())], None),
                );
                for to in APIS {
                    let relayed =
                        endpoint(to).relayed(&request, &body, &Default::default(), None, &[]);
                    let (sent, _) = read(to, &relayed.text);
                    assert_eq!(&sent.tool_choice, choice, "{from:?} to {to:?}");
                    assert_eq!(
                        sent.reply_schema.as_ref(),
                        Some(&schema),
                        "{from:?} to {to:?}"
                    );
                }
            }
        }
    }

    #[test]
    fn a_replayed_reply_keeps_its_calls_and_nothing_that_was_signed() {
        let call = json!({"id": "c", "function": {"name": "find", "arguments": "{}"}});
        let details = json!([{"format": "anthropic-claude-v1", "signature": "SIGNED"}]);
        let part = json!({"functionCall": {"name": "find"}, "thoughtSignature": "SIGNED"});
        let bodies = [
            json!({"choices": [{"message": {"tool_calls": [call], "reasoning_details": details}}]}),
            json!({"output": [
                {"type": "reasoning", "encrypted_content": "SIGNED"},
                {"type": "function_call", "id": "SIGNED", "call_id": "c", "name": "find"},
            ]}),
            json!({"content": [
                {"type": "thinking", "signature": "SIGNED"},
                {"type": "tool_use", "id": "c", "name": "find"},
            ]}),
            json!({"candidates": [{"content": {"parts": [part]}}]}),
        ];
        for (api, body) in APIS.into_iter().zip(bodies) {
            let reply = endpoint(api).replayed(&body.to_string()).unwrap();
            let turns = to_json(&reply.turns);
            assert!(
                turns.contains("find") && !turns.contains("SIGNED"),
                "{turns}"
            );
            assert_eq!(reply.calls[0].name, "find");
            assert!(endpoint(api).replayed("HTTP 500").is_none());
        }
    }
}

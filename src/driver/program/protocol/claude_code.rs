//! Claude Code's `stream-json`, with its control requests.

use serde_json::{Value, json};

use super::{About, Choice, Client, DroppedFile, Event, Question, text};
use crate::text::brief;

const SETTINGS_REQUEST: &str = "settings";

#[derive(Default)]
pub struct ClaudeCode {
    has_begun: bool,
}

impl Client for ClaudeCode {
    fn begin_turn(&mut self, question: &str) -> Vec<Value> {
        let turn = json!({"type": "user", "message": {"role": "user", "content": question}});
        if self.has_begun {
            return vec![turn];
        }
        self.has_begun = true;
        // It drops a settings file in silence, unless it is asked.
        let settings = json!({
            "type": "control_request",
            "request_id": SETTINGS_REQUEST,
            "request": {"subtype": "get_settings"},
        });
        vec![settings, turn]
    }

    fn hear(&mut self, message: &Value, outbox: &mut Vec<Value>) -> Option<Event> {
        let request = &message["request"];
        match (message["type"].as_str()?, request["subtype"].as_str()) {
            ("control_request", Some("can_use_tool")) => {
                let about = About::Call {
                    id: request["tool_use_id"].as_str().map(Into::into),
                    name: text(&request["tool_name"]),
                    args: request["input"].clone(),
                };
                Question::event(about, message)
            }
            ("control_request", Some("elicitation")) => {
                let form = request["requested_schema"].clone();
                Question::event(About::Confirmation { form }, message)
            }
            ("control_request", _) => {
                let id = &message["request_id"];
                let response =
                    json!({"subtype": "error", "request_id": id, "error": "Not supported"});
                outbox.push(json!({"type": "control_response", "response": response}));
                None
            }
            ("control_response", _) if message["response"]["request_id"] == SETTINGS_REQUEST => {
                let dropped = dropped_files(&message["response"]["response"]);
                (!dropped.is_empty()).then_some(Event::DroppedFiles(dropped))
            }
            ("result", _) if message["is_error"] == true => {
                let why = message["result"].as_str().or(message["subtype"].as_str());
                Some(Event::Failed(format!(
                    "failed ({})",
                    brief(why.unwrap_or_default(), 300)
                )))
            }
            ("result", _) => Some(Event::TurnEnded),
            _ => None,
        }
    }

    fn answer(&self, question: &Question, choice: Choice) -> Value {
        let answer = match (&question.about, choice) {
            (About::Confirmation { .. }, _) => question.elicitation_result(choice),
            (About::Call { args, .. }, Choice::Yes) => {
                json!({"behavior": "allow", "updatedInput": args})
            }
            (_, Choice::No) => {
                json!({"behavior": "deny", "message": "The user declined this call."})
            }
            (_, Choice::NobodyThere) => {
                json!({"behavior": "deny", "message": "Nobody is here to approve this call."})
            }
        };
        let id = &question.message["request_id"];
        let response = json!({"subtype": "success", "request_id": id, "response": answer});
        json!({"type": "control_response", "response": response})
    }
}

/// The files that have an error and are not among the loaded ones. Some errors cost only one rule.
fn dropped_files(settings: &Value) -> Vec<DroppedFile> {
    let is_loaded = |path: &str| {
        let source = match path.replace('\\', "/") {
            path if path.ends_with("settings.local.json") => "localSettings",
            path if path.ends_with("work/.claude/settings.json") => "projectSettings",
            _ => "userSettings",
        };
        let mut sources = settings["sources"].as_array().into_iter().flatten();
        sources.any(|loaded| loaded["source"] == source)
    };
    let errors = settings["errors"].as_array().into_iter().flatten();
    errors
        .map(|error| DroppedFile {
            path: text(&error["file"]),
            key: text(&error["path"]),
            why: brief(&text(&error["message"]), 120),
        })
        .filter(|file| !is_loaded(&file.path))
        .collect()
}

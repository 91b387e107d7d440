//! What a transport sees of a server's messages before rmcp reads them. rmcp mends or skips what
//! breaks the protocol, and that is what has to be reported.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// The limit of one message, and of all the pages of a tool list together.
pub const LARGEST_MIB: usize = 16;
/// One is enough to show that a call was not confirmed, and a server could send them without end.
const MOST_QUESTIONS: usize = 16;

#[derive(Default)]
pub struct Observed {
    /// The first line on stdout that was not a message.
    pub noise: OnceLock<String>,
    /// Why the connection was cut.
    pub fault: OnceLock<String>,
    /// The result with the highest id. Ids count up, and a connection asks one thing at a time.
    newest: Mutex<Option<(u64, Box<RawValue>)>>,
    /// The texts of its requests for confirmation. rmcp itself refuses one of a kind that the client
    /// has not declared, so the client never hears of it.
    questions: Mutex<Vec<String>>,
}

#[derive(Deserialize)]
struct Response<'a> {
    id: Value,
    #[serde(borrow)]
    result: &'a RawValue,
}

impl Observed {
    fn newest(&self) -> MutexGuard<'_, Option<(u64, Box<RawValue>)>> {
        self.newest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn saw(&self, message: &[u8]) {
        let Ok(Response { id, result }) = serde_json::from_slice(message) else {
            return self.note_question(&serde_json::from_slice(message).unwrap_or_default());
        };
        // A modern server asks inside a result. The search saves parsing every other one.
        if result.get().contains("\"inputRequests\"") {
            let result: Value = serde_json::from_str(result.get()).unwrap_or_default();
            for (_, request) in result["inputRequests"].as_object().into_iter().flatten() {
                self.note_question(request);
            }
        }
        let Some(id) = id.as_u64().or_else(|| id.as_str()?.parse().ok()) else {
            return;
        };
        let mut newest = self.newest();
        if newest.as_ref().is_none_or(|(known, _)| *known < id) {
            *newest = Some((id, result.to_owned()));
        }
    }

    fn questions(&self) -> MutexGuard<'_, Vec<String>> {
        self.questions
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn note_question(&self, request: &Value) {
        let mut questions = self.questions();
        if request["method"] == "elicitation/create" && questions.len() < MOST_QUESTIONS {
            questions.push(
                request["params"]["message"]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned(),
            );
        }
    }

    /// The requests for confirmation that have come since the last time.
    pub fn take_questions(&self) -> Vec<String> {
        std::mem::take(&mut self.questions())
    }

    /// The answer to the last request, if one has come since the last time.
    pub fn take_result(&self) -> Option<Box<RawValue>> {
        self.newest().take().map(|(_, result)| result)
    }

    /// Records that a message is over the limit, and gives the error that ends its stream.
    pub fn too_large(&self) -> std::io::Error {
        self.cut(format!(
            "sent a message over the limit of {LARGEST_MIB} MiB"
        ))
    }

    pub fn cut(&self, fault: String) -> std::io::Error {
        std::io::Error::other(self.fault.get_or_init(|| fault).clone())
    }
}

//! What can be told from a request's path and headers.

use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use crate::project::Api;

/// What a request asks for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Route {
    Reply(Api),
    TokenCount(Api),
}

impl Route {
    /// Goes by the end of the path, so any prefix will do.
    pub fn of(path: &str) -> Option<Self> {
        let routes = [
            ("/chat/completions", Self::Reply(Api::OpenaiChat)),
            ("/responses", Self::Reply(Api::OpenaiResponses)),
            (
                "/responses/input_tokens",
                Self::TokenCount(Api::OpenaiResponses),
            ),
            ("/messages", Self::Reply(Api::Anthropic)),
            ("/messages/count_tokens", Self::TokenCount(Api::Anthropic)),
            (":generateContent", Self::Reply(Api::Gemini)),
            (":streamGenerateContent", Self::Reply(Api::Gemini)),
            (":countTokens", Self::TokenCount(Api::Gemini)),
        ];
        routes
            .into_iter()
            .find(|(end, _)| path.ends_with(end))
            .map(|(_, route)| route)
    }
}

/// The answer to [`Route::TokenCount`].
pub fn token_count(api: Api, tokens: u64) -> Value {
    match api {
        Api::Gemini => json!({"totalTokens": tokens}),
        Api::OpenaiResponses => json!({"object": "response.input_tokens", "input_tokens": tokens}),
        _ => json!({"input_tokens": tokens}),
    }
}

/// The caller's key, in the header of any API.
pub fn key_in(headers: &HeaderMap) -> Option<&str> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    (header("x-api-key").or(header("x-goog-api-key")))
        .or_else(|| header("authorization")?.strip_prefix("Bearer "))
}

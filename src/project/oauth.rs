//! The `oauth` key of a server.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ServerSpec;

/// How to get a token. With no key, hostsim registers itself and signs in through a browser.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OAuthSpec {
    /// A client that is registered already, or the address of its metadata document.
    pub client_id: Option<String>,
    /// Write it as `${NAME}`, which is read from the environment.
    pub client_secret: Option<String>,
    /// Default: those that the server names.
    pub scopes: Vec<String>,
    pub grant: Grant,
    /// The only authorization server to accept. Default: the one that the server names.
    pub issuer: Option<String>,
    /// The browser comes back to `http://127.0.0.1:PORT/callback`. Default: a free port.
    pub redirect_port: Option<u16>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Grant {
    /// A user signs in with `hostsim login`.
    #[default]
    AuthorizationCode,
    /// The client signs in by itself, as in CI.
    ClientCredentials,
}

impl ServerSpec {
    pub fn has_authorization_header(&self) -> bool {
        self.headers
            .keys()
            .any(|name| name.eq_ignore_ascii_case("authorization"))
    }

    /// Why its `oauth` key cannot work.
    pub(super) fn oauth_fault(&self) -> Option<&'static str> {
        let OAuthSpec {
            client_id,
            client_secret,
            grant,
            ..
        } = self.oauth.as_ref()?;
        if self.url.is_none() {
            Some("`oauth` is only for a server with a `url`")
        } else if self.has_authorization_header() {
            Some("`oauth` would replace the Authorization header; remove one")
        } else if client_secret.is_some() && client_id.is_none() {
            Some("a `client_secret` needs its `client_id`")
        } else if *grant == Grant::ClientCredentials && client_secret.is_none() {
            Some("this grant needs a `client_id` and a `client_secret`")
        } else {
            None
        }
    }
}

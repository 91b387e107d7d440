//! One server's OAuth settings, and the way to its authorization server.

use reqwest::Url;
use reqwest::header::{ACCEPT, HeaderMap};
use rmcp::transport::auth::{AuthorizationManager, AuthorizationMetadata, InMemoryCredentialStore};
use serde_json::json;

use crate::error::{Mistake, Outage, chain};
use crate::project::secrets::Secrets;
use crate::project::{OAuthSpec, ServerSpec, expand};
use crate::server::http::{JSON_OR_EVENTS, challenge};
use crate::text::{brief, shell_word};

/// A server's settings for signing in, with their variables filled in.
pub struct Account {
    pub name: String,
    pub(super) url: Url,
    pub(super) settings: OAuthSpec,
    pub(super) secrets: Secrets,
    pub(super) login_command: String,
    headers: HeaderMap,
    timeout: std::time::Duration,
}

/// The authorization server that a server names.
pub(super) struct Authority {
    pub manager: AuthorizationManager,
    pub metadata: AuthorizationMetadata,
    /// False for a server of the revision 2025-03-26 that publishes none. It has default addresses.
    pub has_published_metadata: bool,
    /// Where the manager finds the tokens that it refreshes, and leaves new ones.
    pub store: InMemoryCredentialStore,
}

/// A server with no `oauth` key may have no project either, so its address names it.
pub fn login_command(name: &str, spec: &ServerSpec) -> String {
    let server = match &spec.url {
        Some(url) if spec.oauth.is_none() => url,
        _ => name,
    };
    format!("hostsim login {}", shell_word(server))
}

impl Account {
    /// `None` for a server that has no address, or is sent a key of the user's own.
    pub fn of(name: &str, spec: &ServerSpec, secrets: &Secrets) -> Result<Option<Self>, Mistake> {
        if spec.has_authorization_header() {
            return Ok(None);
        }
        let Some(url) = &spec.url else {
            return Ok(None);
        };
        let url = Url::parse(&expand("", url, secrets)?).map_err(|why| {
            Mistake(format!(
                "the address of the server {name} is not valid: {why}"
            ))
        })?;
        let mut settings = spec.oauth.clone().unwrap_or_default();
        let OAuthSpec {
            client_id,
            client_secret,
            issuer,
            ..
        } = &mut settings;
        for text in [client_id, client_secret, issuer].into_iter().flatten() {
            *text = expand("", text, secrets)?.trim().into();
        }
        settings
            .client_secret
            .iter()
            .for_each(|secret| secrets.add(secret));
        Ok(Some(Self {
            name: name.into(),
            url,
            settings,
            secrets: secrets.clone(),
            login_command: login_command(name, spec),
            headers: crate::web::headers(&spec.headers, secrets)?,
            timeout: spec.start_timeout(),
        }))
    }

    pub(super) fn error(&self, message: String) -> Outage {
        Outage(self.secrets.scrub(message))
    }

    /// Someone else's words, for a message.
    pub(super) fn quote(&self, why: &dyn std::error::Error) -> String {
        brief(&self.secrets.scrub(chain(why)), 400)
    }

    pub(super) fn cannot_sign_in(&self, why: &dyn std::error::Error) -> Outage {
        self.error(format!(
            "cannot sign in to the server {}: {}",
            self.name,
            self.quote(why)
        ))
    }

    /// How the server refuses a request with no token. That names its metadata and its scopes.
    pub(super) async fn challenge(&self) -> Result<Option<String>, Outage> {
        let request = crate::web::client(self.url.as_str())?
            .post(self.url.clone())
            .header(ACCEPT, JSON_OR_EVENTS)
            .headers(self.headers.clone())
            .json(&json!({"jsonrpc": "2.0", "id": 0, "method": "tools/list"}));
        let response = request.timeout(self.timeout).send().await;
        Ok(challenge(
            &response.map_err(|why| self.cannot_sign_in(&why))?,
        ))
    }

    pub(super) async fn discover(&self, challenge: Option<&str>) -> Result<Authority, Outage> {
        let failed = |why| self.cannot_sign_in(&why);
        let url = self.url.clone();
        // A public server may lead hostsim to a private address only where its user named the issuer.
        let mut manager = match &self.settings.issuer {
            None => AuthorizationManager::new(url).await.map_err(failed)?,
            Some(issuer) => {
                let manager = AuthorizationManager::new_allowing_private_addresses(url).await;
                let mut manager = manager.map_err(failed)?;
                manager.set_expected_issuer(issuer).map_err(failed)?;
                manager
            }
        };
        let found = manager
            .resolve_metadata_from_challenge(challenge)
            .await
            .map_err(failed)?;
        let has_published_metadata = found.source.is_discovered();
        let metadata = found.metadata;
        let endpoints = [&metadata.authorization_endpoint, &metadata.token_endpoint];
        let endpoints = endpoints.into_iter().chain(&metadata.registration_endpoint);
        let open = endpoints
            .into_iter()
            .find(|endpoint| !self.may_send_to(endpoint));
        if let Some(open) = open {
            return Err(self.error(format!(
                "cannot sign in to the server {}: it names {}, which is not an https address",
                self.name,
                brief(open, 200)
            )));
        }
        let store = InMemoryCredentialStore::new();
        manager.set_metadata(metadata.clone());
        manager.set_credential_store(store.clone());
        Ok(Authority {
            manager,
            metadata,
            has_published_metadata,
            store,
        })
    }

    /// Plain HTTP will do only where the user has chosen it for the server itself.
    fn may_send_to(&self, endpoint: &str) -> bool {
        Url::parse(endpoint).is_ok_and(|url| ["https", self.url.scheme()].contains(&url.scheme()))
    }
}

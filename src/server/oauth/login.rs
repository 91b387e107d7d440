//! Signing in through a browser: the authorization code grant, with PKCE.

use reqwest::Url;
use rmcp::transport::auth::{AuthError, CredentialStore, OAuthClientConfig};

use super::Account;
use super::account::Authority;
use super::callback::Callback;
use super::saved::SignIn;
use crate::error::{Error, Outage};
use crate::project::Grant;
use crate::text::{brief, unique};

/// A sign-in that waits for its user.
pub struct Login<'a> {
    /// The page to open.
    pub address: String,
    account: &'a Account,
    authority: Authority,
    callback: Callback,
    client_secret: Option<String>,
    challenge: Option<String>,
    asked: Vec<String>,
    demanded: Vec<String>,
}

impl<'a> Login<'a> {
    pub async fn start(account: &'a Account) -> Result<Self, Error> {
        let Account { name, settings, .. } = account;
        if settings.grant == Grant::ClientCredentials {
            return Err(Error::Usage(format!(
                "the server {name} has client credentials, so it needs no sign-in; \
                 `hostsim doctor` checks them"
            )));
        }
        let challenge = account.challenge().await?;
        let mut authority = account.discover(challenge.as_deref()).await?;
        let mut methods = authority
            .metadata
            .code_challenge_methods_supported
            .iter()
            .flatten();
        if authority.has_published_metadata && !methods.any(|method| method == "S256") {
            return Err(account
                .error(format!(
                    "cannot sign in to the server {name}: its authorization server does not say \
                     that it supports PKCE, without which a stolen code could be used. Its owner \
                     has to list \"S256\" under `code_challenge_methods_supported` in its metadata"
                ))
                .into());
        }
        let demanded = account
            .load()?
            .map(|saved| saved.demanded)
            .unwrap_or_default();
        let asked = scopes(&authority, &settings.scopes, &demanded).await;
        let callback = Callback::listen(settings.redirect_port).await?;
        let scopes: Vec<_> = asked.iter().map(String::as_str).collect();
        let manager = &mut authority.manager;
        let failed = |why| account.cannot_sign_in(&why);
        let mut client_secret = None;
        if let Some(id) = &settings.client_id {
            let mut client = OAuthClientConfig::new(id, &callback.address);
            client.client_secret = settings.client_secret.clone();
            manager.configure_client(client).map_err(failed)?;
        } else {
            let client = manager
                .register_client("hostsim", &callback.address, &scopes)
                .await;
            client_secret = client
                .map_err(|why| not_registered(account, why))?
                .client_secret;
            if let Some(secret) = &client_secret {
                account.secrets.add(secret);
            }
        }
        let address = manager
            .get_authorization_url(&scopes)
            .await
            .map_err(failed)?;
        Ok(Self {
            address,
            account,
            authority,
            callback,
            client_secret,
            challenge,
            asked,
            demanded,
        })
    }

    /// Waits for the browser, saves the sign-in and gives its scopes. `pasted` brings addresses
    /// from a browser that cannot reach this machine. A failure leaves an earlier sign-in as it was.
    pub async fn finish(
        self,
        pasted: impl futures::Stream<Item = String>,
    ) -> Result<Vec<String>, Outage> {
        let Self {
            address,
            account,
            authority,
            client_secret,
            challenge,
            asked,
            demanded,
            ..
        } = self;
        let state = Url::parse(&address)
            .ok()
            .and_then(|url| parameter(&url, "state"));
        let state = state.unwrap_or_default();
        let answer = self.callback.answer(&state, pasted).await?;
        if !is_from_issuer(&answer, &authority) {
            // Whoever sent it may have chosen its words, so none of them is shown.
            return Err(account.error(format!(
                "cannot sign in to the server {}: the browser came back with an answer whose \
                 `iss` does not name the authorization server that was asked",
                account.name
            )));
        }
        let Some(code) = parameter(&answer, "code") else {
            let why = ["error", "error_description"].map(|name| parameter(&answer, name));
            let why = why.into_iter().flatten().collect::<Vec<_>>().join(": ");
            let why = brief(&why, 400);
            let name = &account.name;
            return Err(account.error(format!(
                "the sign-in to the server {name} was refused ({why})"
            )));
        };
        account.secrets.add(&code);
        let exchanged = async {
            let manager = &authority.manager;
            let issuer = parameter(&answer, "iss");
            manager
                .exchange_code_for_token_with_issuer(&code, &state, issuer.as_deref())
                .await?;
            authority
                .store
                .load()
                .await?
                .ok_or(AuthError::AuthorizationRequired)
        };
        let credentials = exchanged
            .await
            .map_err(|why| account.cannot_sign_in(&why))?;
        let sign_in = SignIn {
            credentials,
            client_secret,
            challenge,
            asked,
            demanded,
        };
        let _lock = account.lock().await?;
        account
            .save(&sign_in)
            .map(|()| sign_in.credentials.granted_scopes)
    }
}

pub fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs()
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.into_owned())
}

/// RFC 9207: an answer must name its issuer if the metadata promises that, and name it exactly.
fn is_from_issuer(answer: &Url, Authority { metadata, .. }: &Authority) -> bool {
    let promised = metadata
        .additional_fields
        .get("authorization_response_iss_parameter_supported");
    match parameter(answer, "iss") {
        Some(issuer) => metadata.issuer == Some(issuer),
        None => promised != Some(&true.into()),
    }
}

/// The user's choice or else the server's, with those that a call has needed since.
async fn scopes(authority: &Authority, chosen: &[String], demanded: &[String]) -> Vec<String> {
    let first = match chosen {
        [] => authority.manager.select_initial_scopes(&[]).await,
        chosen => chosen.to_vec(),
    };
    // Some give a refresh token only for this scope. Asked for alone, it would replace the default.
    let supported = authority.metadata.scopes_supported.iter().flatten();
    let offline = supported.filter(|scope| *scope == "offline_access" && !first.is_empty());
    unique(first.iter().chain(demanded).chain(offline).cloned())
}

fn not_registered(account: &Account, why: AuthError) -> Outage {
    let AuthError::RegistrationFailed(_) = why else {
        return account.cannot_sign_in(&why);
    };
    account.error(format!(
        "{}\nIf it uses OAuth, register a client with its owner, for the redirect address \
         http://127.0.0.1:8976/callback, and add this to its entry in hostsim.toml:\n  \
         oauth = {{ client_id = \"…\", redirect_port = 8976 }}",
        account.cannot_sign_in(&why)
    ))
}

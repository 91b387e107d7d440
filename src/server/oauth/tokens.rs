//! The token that all connections to one server share during a run.

use std::sync::{Arc, OnceLock};

use rmcp::transport::auth::{
    AuthError, ClientCredentialsConfig, CredentialStore, OAuthClientConfig, WWWAuthenticateParams,
};
use tokio::sync::Mutex;

use super::Account;
use super::account::Authority;
use super::saved::SignIn;
use crate::error::{Mistake, Outage};
use crate::project::secrets::Secrets;
use crate::project::{Grant, ServerSpec};
use crate::text::{brief, list, unique};

pub struct Tokens {
    account: Account,
    /// Locked during a renewal, so that every other trial waits for its outcome.
    held: Arc<Mutex<Option<SignIn>>>,
    /// Why no token can be had for the rest of the run.
    lost: OnceLock<Outage>,
}

fn lacking<'a>(wanted: &'a [String], had: &[String]) -> Vec<&'a String> {
    wanted.iter().filter(|scope| !had.contains(scope)).collect()
}

impl Tokens {
    /// For a server with an `oauth` key, or one whose address its user has signed in to.
    pub fn of(
        name: &str,
        spec: &ServerSpec,
        secrets: &Secrets,
    ) -> Result<Option<Arc<Self>>, Mistake> {
        let account = Account::of(name, spec, secrets)?;
        let account = account.filter(|account| spec.oauth.is_some() || account.is_signed_in());
        Ok(account.map(|account| {
            Arc::new(Self {
                account,
                held: Arc::default(),
                lost: OnceLock::new(),
            })
        }))
    }

    pub fn lost(&self) -> Option<&Outage> {
        self.lost.get()
    }

    /// Ends the run, which would only pay for trials that cannot reach the server.
    pub fn give_up(&self, what: &str) -> Outage {
        let Account {
            name,
            settings,
            login_command,
            ..
        } = &self.account;
        let way_out = match settings.grant {
            Grant::AuthorizationCode => format!("Sign in with:\n  {login_command}"),
            Grant::ClientCredentials => "Check its `oauth` key in hostsim.toml".into(),
        };
        self.lost
            .get_or_init(|| {
                self.account
                    .error(format!("the server {name} {what}. {way_out}"))
            })
            .clone()
    }

    pub async fn current(self: &Arc<Self>) -> Result<String, Outage> {
        self.token(None, Vec::new()).await
    }

    pub async fn instead_of(self: &Arc<Self>, refused: String) -> Result<String, Outage> {
        self.token(Some(refused), Vec::new()).await
    }

    /// The scopes that a refusal demands, if it is for want of any.
    pub fn scopes_wanted(&self, challenge: Option<String>) -> Option<Vec<String>> {
        let params = WWWAuthenticateParams::parse(&challenge?, &self.account.url);
        if !params.is_insufficient_scope() {
            return None;
        }
        let scopes = params.scope.as_deref()?;
        Some(scopes.split_whitespace().map(Into::into).collect())
    }

    /// A token that also has `scopes`. Where that takes a browser, they are noted for `login`.
    pub async fn step_up(
        self: &Arc<Self>,
        refused: String,
        scopes: Vec<String>,
    ) -> Result<String, Outage> {
        let Account {
            name,
            settings,
            login_command,
            ..
        } = &self.account;
        let held = self.held.lock().await.clone();
        let wants = format!(
            "the server {name} wants the scope {}",
            brief(&list(&scopes, "and"), 200)
        );
        let was_asked = |held: &SignIn| lacking(&scopes, &held.asked).is_empty();
        if held.is_some_and(|held| held.token() == Some(&refused) && was_asked(&held)) {
            let why = "which hostsim asked for and was not granted. Ask the server's owner for it";
            return Err(self.account.error(format!("{wants}, {why}")));
        }
        if settings.grant == Grant::ClientCredentials {
            return self.token(Some(refused), scopes).await;
        }
        let _lock = self.account.lock().await?;
        if let Some(mut saved) = self.account.load()? {
            saved.demanded = unique(saved.demanded.into_iter().chain(scopes));
            self.account.save(&saved)?;
        }
        Err(self.account.error(format!(
            "{wants}. Sign in again to grant it:\n  {login_command}"
        )))
    }

    async fn token(
        self: &Arc<Self>,
        refused: Option<String>,
        scopes: Vec<String>,
    ) -> Result<String, Outage> {
        let mut held = self.held.clone().lock_owned().await;
        if let Some(lost) = self.lost() {
            return Err(lost.clone());
        }
        let fits = |held: &&SignIn| !held.is_due() && lacking(&scopes, &held.asked).is_empty();
        if let Some(token) = usable(held.as_ref().filter(fits), refused.as_deref()) {
            return Ok(token);
        }
        let this = self.clone();
        // A task of its own, since a call that is given up half-way would lose the new refresh token.
        let renewal = tokio::spawn(async move {
            let renewed = match this.account.settings.grant {
                Grant::AuthorizationCode => this.refresh(refused.as_deref()).await,
                Grant::ClientCredentials => this.request(held.as_ref(), scopes).await,
            };
            match renewed {
                Ok(renewed) => Ok(held.insert(renewed).token().unwrap_or_default().to_owned()),
                // One that is merely due may still work.
                Err(why) => usable(held.as_ref(), refused.as_deref()).ok_or(why),
            }
        });
        renewal
            .await
            .map_err(|why| self.account.cannot_sign_in(&why))?
    }

    /// The saved sign-in, refreshed unless another run has just done that.
    async fn refresh(&self, refused: Option<&str>) -> Result<SignIn, Outage> {
        let Self { account, .. } = self;
        let settings = &account.settings;
        let _lock = if account.is_signed_in() {
            Some(account.lock().await?)
        } else {
            None
        };
        let is_for_these_settings = |saved: &SignIn| {
            settings
                .client_id
                .as_ref()
                .is_none_or(|id| *id == saved.credentials.client_id)
                && lacking(&settings.scopes, &saved.asked).is_empty()
        };
        let saved = account.load()?.filter(is_for_these_settings);
        let saved = saved.ok_or_else(|| self.give_up("needs a sign-in"))?;
        let can_wait = !saved.is_due() || saved.refresh_token().is_none();
        if can_wait && usable(Some(&saved), refused).is_some() {
            return Ok(saved);
        }
        let Authority {
            mut manager, store, ..
        } = account.discover(saved.challenge.as_deref()).await?;
        let mut client = OAuthClientConfig::new(&saved.credentials.client_id, account.url.as_str());
        client.client_secret = saved
            .client_secret
            .clone()
            .or(settings.client_secret.clone());
        let refreshed = async {
            manager.configure_client(client)?;
            store.save(saved.credentials.clone()).await?;
            manager.refresh_token().await?;
            store.load().await?.ok_or(AuthError::AuthorizationRequired)
        };
        let credentials = refreshed.await.map_err(|why| match why {
            AuthError::TokenRefreshFailed(text) if !is_refusal(&text) => {
                let name = &account.name;
                let text = brief(&account.secrets.scrub(text), 400);
                account.error(format!(
                    "cannot renew the token for the server {name}: {text}"
                ))
            }
            _ => self.give_up("no longer takes your sign-in, which has expired or was revoked"),
        })?;
        let renewed = SignIn {
            credentials,
            ..saved
        };
        renewed.keep_secret(&account.secrets);
        account.save(&renewed).map(|()| renewed)
    }

    /// A token for the client itself. It is never saved, since another is as easy to get.
    async fn request(&self, held: Option<&SignIn>, more: Vec<String>) -> Result<SignIn, Outage> {
        let Self { account, .. } = self;
        let settings = &account.settings;
        let challenge = match held {
            Some(held) => held.challenge.clone(),
            None => account.challenge().await?,
        };
        let Authority {
            mut manager, store, ..
        } = account.discover(challenge.as_deref()).await?;
        let mut asked = held.map_or(&settings.scopes, |held| &held.asked).clone();
        if asked.is_empty() {
            asked = manager.select_initial_scopes(&[]).await;
            asked.retain(|scope| scope != "offline_access");
        }
        let asked = unique(asked.into_iter().chain(more));
        let client = ClientCredentialsConfig::ClientSecret {
            client_id: settings.client_id.clone().unwrap_or_default(),
            client_secret: settings.client_secret.clone().unwrap_or_default(),
            scopes: asked.clone(),
            resource: Some(account.url.to_string()),
        };
        let issued = async {
            manager.validate_client_credentials_metadata(&client)?;
            manager.configure_client_credentials(&client)?;
            manager.exchange_client_credentials(&client).await?;
            store.load().await?.ok_or(AuthError::AuthorizationRequired)
        };
        let credentials = issued.await.map_err(|why| match account.quote(&why) {
            why if is_refusal(&why) => self.give_up(&format!("refuses its client: {why}")),
            _ => account.cannot_sign_in(&why),
        })?;
        let issued = SignIn {
            credentials,
            client_secret: None,
            challenge,
            asked,
            demanded: Vec::new(),
        };
        issued.keep_secret(&account.secrets);
        Ok(issued)
    }
}

fn usable(held: Option<&SignIn>, refused: Option<&str>) -> Option<String> {
    held?
        .token()
        .filter(|token| Some(*token) != refused)
        .map(Into::into)
}

/// Whether an error has one of OAuth's codes for a client that asking again will not help.
/// rmcp passes the code on only as text.
fn is_refusal(error: &str) -> bool {
    ["invalid_client", "unauthorized_client"]
        .iter()
        .any(|code| error.contains(code))
}

//! Sign-ins on disk: a file for each address, outside every project, that only its user can read.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;

use oauth2::TokenResponse;
use rmcp::transport::auth::StoredCredentials;
use serde::{Deserialize, Serialize};

use super::Account;
use crate::error::Outage;
use crate::json::{fingerprint, to_json};
use crate::project::secrets::Secrets;

/// A token is renewed this many seconds before its end, or at half its life if that is later.
const EARLY_S: u64 = 30;

#[derive(Clone, Serialize, Deserialize)]
pub struct SignIn {
    pub credentials: StoredCredentials,
    /// The one that came with a registration. One from hostsim.toml is never copied.
    pub client_secret: Option<String>,
    /// How the server asked for a token, which leads to its metadata again.
    pub challenge: Option<String>,
    /// The scopes that the sign-in asked for.
    pub asked: Vec<String>,
    /// The scopes that the server has demanded for a call, which later sign-ins ask for too.
    pub demanded: Vec<String>,
}

impl SignIn {
    pub fn token(&self) -> Option<&str> {
        Some(
            self.credentials
                .token_response
                .as_ref()?
                .access_token()
                .secret(),
        )
    }

    pub fn refresh_token(&self) -> Option<&str> {
        Some(
            self.credentials
                .token_response
                .as_ref()?
                .refresh_token()?
                .secret(),
        )
    }

    pub fn is_due(&self) -> bool {
        let StoredCredentials {
            token_response,
            token_received_at,
            ..
        } = &self.credentials;
        let life = token_response.as_ref().and_then(|token| token.expires_in());
        let now = jiff::Timestamp::now().as_second() as u64;
        life.map(|life| life.as_secs())
            .zip(*token_received_at)
            .is_some_and(|(life, received)| {
                life > 0 && now.saturating_sub(received) >= life - EARLY_S.min(life / 2)
            })
    }

    pub fn keep_secret(&self, secrets: &Secrets) {
        let all = [
            self.token(),
            self.refresh_token(),
            self.client_secret.as_deref(),
        ];
        all.into_iter()
            .flatten()
            .for_each(|secret| secrets.add(secret));
    }
}

impl Account {
    /// The address itself may hold a key, so only its host is in the name.
    fn file(&self) -> Result<PathBuf, Outage> {
        let homeless = || Outage("there is no folder to keep a sign-in in; set HOME".into());
        let host = self
            .url
            .host_str()
            .unwrap_or_default()
            .replace([':', '[', ']'], "");
        let name = format!("{host}-{}.json", fingerprint(&self.url.as_str()));
        Ok(dirs::data_local_dir()
            .ok_or_else(homeless)?
            .join("hostsim")
            .join("oauth")
            .join(name))
    }

    fn cannot_use_file(&self, why: io::Error) -> Outage {
        let file = self.file().unwrap_or_default();
        let name = &self.name;
        let file = file.display();
        Outage(format!(
            "cannot use {file}, the sign-in to the server {name}: {why}"
        ))
    }

    pub fn is_signed_in(&self) -> bool {
        self.file().is_ok_and(|file| file.exists())
    }

    /// Held while the file is changed. A refresh token often works only once, for all runs together.
    pub(super) async fn lock(&self) -> Result<File, Outage> {
        let file = self.file()?;
        let mut folder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        let locked = async {
            folder.recursive(true).create(file.with_file_name(""))?;
            crate::server::lock::lock(&file.with_extension("lock"), || ()).await
        };
        locked.await.map_err(|why| self.cannot_use_file(why))
    }

    /// A damaged file counts as none, since the way out is the same.
    pub(super) fn load(&self) -> Result<Option<SignIn>, Outage> {
        let saved = match std::fs::read(self.file()?) {
            Ok(bytes) => serde_json::from_slice::<SignIn>(&bytes).ok(),
            Err(why) if why.kind() == io::ErrorKind::NotFound => None,
            Err(why) => return Err(self.cannot_use_file(why)),
        };
        Ok(saved.inspect(|saved| saved.keep_secret(&self.secrets)))
    }

    /// Whole or not at all. The caller holds the lock.
    pub(super) fn save(&self, sign_in: &SignIn) -> Result<(), Outage> {
        let file = self.file()?;
        let part = file.with_extension("part");
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let saved = options
            .write(true)
            .create(true)
            .truncate(true)
            .open(&part)
            .and_then(|mut out| {
                out.write_all(to_json(sign_in).as_bytes())
                    .and_then(|()| out.sync_all())
            });
        saved
            .and_then(|()| std::fs::rename(part, file))
            .map_err(|why| self.cannot_use_file(why))
    }

    /// Tells whether there was a sign-in to forget.
    pub async fn log_out(&self) -> Result<bool, Outage> {
        if !self.is_signed_in() {
            return Ok(false);
        }
        let _lock = self.lock().await?;
        std::fs::remove_file(self.file()?)
            .map(|()| true)
            .map_err(|why| self.cannot_use_file(why))
    }
}

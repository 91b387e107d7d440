//! Restoring data that outlives a trial, for one run at a time.

use std::collections::BTreeMap;
use std::io::Write;

use super::lock::lock;
use super::pool::{Server, State};
use super::start::launch;
use super::{Child, Servers};
use crate::error::Outage;
use crate::json::fingerprint;
use crate::project::expand;
use crate::text::printable;

impl Servers {
    /// Runs `reset` for each server in one of these states. The caller must be alone.
    pub(super) async fn restore(&self, states: &[State]) -> Result<(), Outage> {
        for server in self
            .all
            .iter()
            .filter(|server| states.contains(&server.state.get()))
        {
            if let Some(words) = server.spec.reset_command() {
                self.reserve().await?;
                // A child may hold the old data in memory, or write it back as it leaves.
                if server.spec.command.is_some() {
                    self.disconnect([server]).await;
                }
                let failed = |why| format!("the reset command of the server {} {why}", server.name);
                self.reset(words, server)
                    .await
                    .map_err(|why| self.secrets.scrub(failed(why)))?;
            }
            server.state.set(State::Clean);
        }
        Ok(())
    }

    async fn reset(&self, words: &[String], Server { spec, .. }: &Server) -> Result<(), Outage> {
        let launch = launch(words, spec, &self.dir, None, &self.secrets)?.leaving_daemons();
        let mut child = Child::spawn(launch).map_err(|why| format!("failed: {why}"))?;
        let why = match tokio::time::timeout(spec.timeout(), child.wait()).await {
            Ok(Ok(status)) if status.success() => return Ok(()),
            Ok(_) => format!("failed{}", child.last_words(&self.secrets).await),
            Err(_) => format!(
                "took more than {} s (timeout_s)",
                spec.timeout().as_secs_f64()
            ),
        };
        Err(why.into())
    }

    /// Waits until no other run uses the data, and keeps others out until this one closes.
    /// The data is known by the server's address, or else by the project's folder.
    async fn reserve(&self) -> Result<(), Outage> {
        if !self.reserved.borrow().is_empty() {
            return Ok(());
        }
        // In one order for every run, so that two cannot wait for each other.
        let mut places = BTreeMap::new();
        for server in self
            .all
            .iter()
            .filter(|server| server.spec.reset_command().is_some())
        {
            let place = match &server.spec.url {
                Some(url) => expand("", url, &self.secrets)?
                    .trim_end_matches('/')
                    .to_owned(),
                None => self
                    .dir
                    .canonicalize()
                    .as_ref()
                    .unwrap_or(&self.dir)
                    .display()
                    .to_string(),
            };
            places.entry(fingerprint(&place)).or_insert(&server.name);
        }
        let mut locks = Vec::new();
        for (place, name) in places {
            let file = std::env::temp_dir().join(format!("hostsim-{place}.lock"));
            let notice = format!("note: waiting for another run that resets the server {name}");
            let locked = lock(&file, || {
                _ = writeln!(std::io::stderr(), "{}", printable(&notice));
            });
            let failed = |why| format!("cannot lock {}: {why}", file.display());
            locks.push(locked.await.map_err(failed)?);
        }
        self.reserved.replace(locks);
        Ok(())
    }
}

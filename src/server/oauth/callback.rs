//! The loopback address to which the browser comes back after a sign-in.

use std::net::Ipv4Addr;
use std::time::Duration;

use axum::http::{StatusCode, Uri};
use futures::{Stream, StreamExt};
use reqwest::Url;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::login::parameter;
use crate::error::Outage;

const PATIENCE_MINUTES: u64 = 5;

pub struct Callback {
    pub address: String,
    listener: TcpListener,
}

impl Callback {
    pub async fn listen(port: Option<u16>) -> Result<Self, Outage> {
        let port = port.unwrap_or(0);
        let failed = |why| {
            Outage(format!(
                "cannot wait for the browser on port {port} (redirect_port): {why}"
            ))
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .map_err(failed)?;
        let address = format!("http://{}/callback", listener.local_addr().map_err(failed)?);
        Ok(Self { address, listener })
    }

    /// The first address that carries `state`. Any page can call this port, so others are ignored.
    pub async fn answer(
        self,
        state: &str,
        pasted: impl Stream<Item = String>,
    ) -> Result<Url, Outage> {
        let state = state.to_owned();
        let ours = move |address: &str| {
            Url::parse(address.trim())
                .ok()
                .filter(|url| parameter(url, "state").as_ref() == Some(&state))
        };
        let (arrive, mut arrived) = mpsc::unbounded_channel();
        let in_browser = ours.clone();
        let page = axum::routing::get(async move |uri: Uri| {
            match in_browser(&format!("http://127.0.0.1{uri}")).map(|url| arrive.send(url)) {
                Some(_) => (
                    StatusCode::OK,
                    "You can close this page, and go back to hostsim.\n",
                ),
                None => (
                    StatusCode::BAD_REQUEST,
                    "hostsim is waiting for another sign-in.\n",
                ),
            }
        });
        let (stop, stopped) = oneshot::channel::<()>();
        let serving = axum::serve(self.listener, axum::Router::new().route("/callback", page))
            .with_graceful_shutdown(async { _ = stopped.await });
        let serving = tokio::spawn(serving.into_future());
        let pasted = pasted.filter_map(|line| std::future::ready(ours(&line)));
        let in_browser = futures::stream::poll_fn(|context| arrived.poll_recv(context));
        let mut answers = std::pin::pin!(futures::stream::select(in_browser, pasted));
        let answer = timeout(Duration::from_secs(60 * PATIENCE_MINUTES), answers.next()).await;
        // The page is on its way to the browser, and should get there before hostsim exits.
        drop(stop);
        let _ = timeout(Duration::from_millis(500), serving).await;
        answer.ok().flatten().ok_or_else(|| {
            Outage(format!(
                "the sign-in was not finished within {PATIENCE_MINUTES} minutes"
            ))
        })
    }
}

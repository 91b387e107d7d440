//! The three ways to reach the desk.

use std::sync::Arc;

use rmcp::ServiceExt;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{IntoTransport, StreamableHttpServerConfig, StreamableHttpService};
use tokio::io::DuplexStream;
use tokio::net::TcpListener;

use super::desk::Desk;
use crate::error::Outage;

async fn serve<E, A>(transport: impl IntoTransport<rmcp::RoleServer, E, A>) -> Result<(), Outage>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let service = Desk::default()
        .serve(transport)
        .await
        .map_err(|error| error.to_string())?;
    service
        .waiting()
        .await
        .map(drop)
        .map_err(|error| error.to_string().into())
}

/// A desk with data of its own, which lasts as long as the stream.
pub fn in_memory() -> DuplexStream {
    let (ours, theirs) = tokio::io::duplex(16 * 1024);
    tokio::spawn(serve(theirs));
    ours
}

pub async fn serve_stdio() -> Result<(), Outage> {
    serve((tokio::io::stdin(), tokio::io::stdout())).await
}

/// One desk for every client, at `/mcp`.
pub async fn serve_http(listener: TcpListener) -> Result<(), Outage> {
    let desk = Desk::default();
    let service = StreamableHttpService::new(
        move || Ok(desk.clone()),
        Arc::new(LocalSessionManager::default()),
        StreamableHttpServerConfig::default(),
    );
    let router = axum::Router::new().nest_service("/mcp", service);
    axum::serve(listener, router)
        .await
        .map_err(|error| error.to_string().into())
}

use std::net::{Ipv4Addr, SocketAddr};

use super::{Exit, output};
use crate::demo;
use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Args {
    /// Serve streamable HTTP here (a port, or an address and port) instead of stdio
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    http: Option<SocketAddr>,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let local = text
        .parse::<u16>()
        .map(|port| (Ipv4Addr::LOCALHOST, port).into());
    local
        .or_else(|_| text.parse())
        .map_err(|_| "write it like 8000 or 127.0.0.1:8000")
}

pub async fn run(args: Args) -> Result<Exit> {
    let served = match args.http {
        None => demo::serve_stdio().await,
        Some(address) => {
            let refused = |why| Error::Unfinished(format!("cannot listen on {address}: {why}"));
            let listener = tokio::net::TcpListener::bind(address)
                .await
                .map_err(refused)?;
            output::print(&format!(
                "http://{}/mcp\n",
                listener.local_addr().map_err(refused)?
            ))?;
            demo::serve_http(listener).await
        }
    };
    Ok(served.map(|()| Exit::Done)?)
}

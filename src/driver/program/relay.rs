//! The stdio server of a program that cannot reach the MCP tap over HTTP.

use reqwest::header::CONTENT_TYPE;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::error::{Outage, chain};

/// Posts each line of stdin to `url`, and prints each message that comes back.
pub async fn relay(url: &str) -> Result<(), Outage> {
    let failed =
        |why: &dyn std::error::Error| format!("cannot relay to the MCP tap: {}", chain(why));
    let client = crate::web::client(url)?;
    let (mut lines, mut out) = (BufReader::new(tokio::io::stdin()).lines(), tokio::io::stdout());
    while let Some(line) = lines.next_line().await.map_err(|why| failed(&why))? {
        if line.trim().is_empty() {
            continue;
        }
        let post = client.post(url).header(CONTENT_TYPE, "application/json").body(line);
        let answer = async { post.send().await?.error_for_status()?.text().await };
        let answer = answer.await.map_err(|why| failed(&why.without_url()))?;
        let messages = answer.lines().filter(|line| !line.is_empty());
        let text: String =
            messages.flat_map(|line| [line.trim_start_matches("data: "), "\n"]).collect();
        let written = async { out.write_all(text.as_bytes()).await.and(out.flush().await) };
        written.await.map_err(|why| failed(&why))?;
    }
    Ok(())
}

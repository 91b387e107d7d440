//! The stdio server of a program that cannot reach the MCP tap over HTTP.

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use reqwest::header::CONTENT_TYPE;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Stdout};
use tokio::sync::Mutex;

use crate::error::{Outage, chain};

/// Posts each line of stdin to `url`, and prints each message that comes back.
///
/// It goes on reading while a call is under way, since that may wait for the program's answer to
/// a request for confirmation.
pub async fn relay(url: &str) -> Result<(), Outage> {
    let client = crate::web::client(url)?;
    let stdout = Mutex::new(tokio::io::stdout());
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    let mut requests = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(outcome) = requests.next() => outcome?,
            line = lines.next_line() => match line.map_err(|why| failed(&why))? {
                Some(line) if line.trim().is_empty() => {}
                Some(line) => requests.push(post(client.post(url).body(line), &stdout)),
                None => break,
            },
        }
    }
    while let Some(outcome) = requests.next().await {
        outcome?;
    }
    Ok(())
}

/// Prints each message of the response as it arrives.
async fn post(request: reqwest::RequestBuilder, stdout: &Mutex<Stdout>) -> Result<(), Outage> {
    // The address holds the trial's secret.
    let lost = |why: reqwest::Error| failed(&why.without_url());
    let response = request
        .header(CONTENT_TYPE, "application/json")
        .send()
        .await
        .map_err(lost)?;
    let mut response = response.error_for_status().map_err(lost)?;
    let mut line = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(lost)? {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                print(&std::mem::take(&mut line), stdout).await?;
            }
        }
    }
    print(&line, stdout).await
}

async fn print(line: &[u8], stdout: &Mutex<Stdout>) -> Result<(), Outage> {
    let message = line.strip_prefix(b"data: ").unwrap_or(line).trim_ascii();
    if message.is_empty() {
        return Ok(());
    }
    let mut stdout = stdout.lock().await;
    stdout
        .write_all(&[message, b"\n"].concat())
        .await
        .map_err(|why| failed(&why))?;
    stdout.flush().await.map_err(|why| failed(&why))
}

fn failed(why: &dyn std::error::Error) -> Outage {
    format!("cannot relay to the MCP tap: {}", chain(why)).into()
}

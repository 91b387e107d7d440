//! Watches a child's stdout for what rmcp would skip in silence, leaving a call to time out.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, ReadBuf};

use super::observed::{LARGEST_MIB, Observed};
use crate::json::DEEPEST;

/// Far more than is shown, so that a secret in it is whole when it is scrubbed.
const NOISE_KEPT: usize = 2048;

pub struct WatchedStdout<R> {
    inner: R,
    observed: Arc<Observed>,
    line: Vec<u8>,
}

impl<R> WatchedStdout<R> {
    pub fn new(inner: R, observed: Arc<Observed>) -> Self {
        Self {
            inner,
            observed,
            line: Vec::new(),
        }
    }

    /// `piece` holds no line end but at its own end.
    fn watch(&mut self, piece: &[u8]) -> io::Result<()> {
        if self.line.len() + piece.len() > LARGEST_MIB << 20 {
            return Err(self.observed.too_large());
        }
        self.line.extend_from_slice(piece);
        if !piece.ends_with(b"\n") {
            return Ok(());
        }
        let line = std::mem::take(&mut self.line);
        let line = line
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&line)
            .trim_ascii();
        match line {
            [] => {}
            [b'{', ..] if is_too_deep(line) => {
                let fault = format!("sent JSON nested deeper than the limit of {DEEPEST} levels");
                return Err(self.observed.cut(fault));
            }
            [b'{', ..] => self.observed.saw(line),
            _ => {
                let start = &line[..line.len().min(NOISE_KEPT)];
                let _ = self
                    .observed
                    .noise
                    .set(String::from_utf8_lossy(start).into_owned());
            }
        }
        Ok(())
    }
}

fn is_too_deep(json: &[u8]) -> bool {
    let mut depth = 0_usize;
    let mut in_string = false;
    let mut escaped = false;
    json.iter().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > DEEPEST
    })
}

impl<R: AsyncRead + Unpin> AsyncRead for WatchedStdout<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        ready!(Pin::new(&mut self.inner).poll_read(cx, buf))?;
        let mut pieces = buf.filled()[before..].split_inclusive(|&byte| byte == b'\n');
        let watched = pieces.try_for_each(|piece| self.watch(piece));
        Poll::Ready(watched.inspect_err(|_| buf.set_filled(before)))
    }
}

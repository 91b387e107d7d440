//! Watches a child's stdout for what rmcp would skip in silence, leaving a call to time out.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, ReadBuf};

use crate::error::Outage;
use crate::json::DEEPEST;

const LARGEST_MIB: usize = 16;
/// Far more than is shown, so that a secret in it is whole when it is scrubbed.
const NOISE_KEPT: usize = 2048;

#[derive(Default)]
pub struct Oddities {
    /// The first line that was not a message.
    pub noise: OnceLock<String>,
    /// Why the connection was cut.
    pub fault: OnceLock<String>,
}

pub struct WatchedStdout<R> {
    inner: R,
    oddities: Arc<Oddities>,
    line: Line,
}

#[derive(Default)]
struct Line {
    length: usize,
    start: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl<R> WatchedStdout<R> {
    pub fn new(inner: R, oddities: Arc<Oddities>) -> Self {
        Self { inner, oddities, line: Line::default() }
    }

    fn watch(&mut self, byte: u8) -> Result<(), Outage> {
        let line = &mut self.line;
        if byte == b'\n' {
            let start = String::from_utf8_lossy(&line.start);
            let start = start.trim().trim_start_matches('\u{feff}');
            if !start.is_empty() && !start.starts_with('{') {
                let _ = self.oddities.noise.set(start.to_owned());
            }
            *line = Line::default();
            return Ok(());
        }
        line.length += 1;
        if line.length <= NOISE_KEPT {
            line.start.push(byte);
        }
        match byte {
            _ if line.escaped => line.escaped = false,
            b'\\' => line.escaped = line.in_string,
            b'"' => line.in_string = !line.in_string,
            b'{' | b'[' if !line.in_string => line.depth += 1,
            b'}' | b']' if !line.in_string => line.depth = line.depth.saturating_sub(1),
            _ => {}
        }
        if line.length > LARGEST_MIB << 20 {
            return Err(format!("sent a message over the limit of {LARGEST_MIB} MiB").into());
        }
        if line.depth > DEEPEST && line.start.starts_with(b"{") {
            return Err(
                format!("sent JSON nested deeper than the limit of {DEEPEST} levels").into()
            );
        }
        Ok(())
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for WatchedStdout<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        ready!(Pin::new(&mut self.inner).poll_read(cx, buf))?;
        if let Err(fault) = buf.filled()[before..].iter().try_for_each(|&byte| self.watch(byte)) {
            buf.set_filled(before);
            let _ = self.oddities.fault.set(fault.0);
            return Poll::Ready(Err(io::ErrorKind::InvalidData.into()));
        }
        Poll::Ready(Ok(()))
    }
}

//! Results to stdout, everything else to stderr.

use std::io::{IsTerminal, Write};
use std::path::Path;

use serde::Serialize;

use crate::error::{Error, Result};
use crate::report::terminal::{Page, wrap};
use crate::text::printable;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
}

#[derive(clap::Args)]
pub struct Output {
    /// For people, or for programs
    #[arg(long, value_enum, default_value_t, global = true, display_order = 99)]
    pub format: Format,
}

impl Output {
    pub fn print<T: Serialize>(&self, results: &T, page: impl FnOnce(&T) -> Page) -> Result<()> {
        match self.format {
            // This stream drops the colours for a pipe and for NO_COLOR.
            Format::Table => write(anstream::stdout(), &page(results).finish()),
            Format::Json => print(&crate::json::with_escapes(&crate::report::json(results))),
        }
    }
}

pub fn print(text: &str) -> Result<()> {
    write(std::io::stdout(), text)
}

/// To a file if one is named, and else to stdout.
pub fn deliver(file: Option<&Path>, text: &str) -> Result<()> {
    let Some(file) = file else { return print(text) };
    std::fs::write(file, text)
        .map_err(|why| Error::Unfinished(format!("cannot write {}: {why}", file.display())))
}

/// A reader that has seen enough, as `head` does, is no error.
fn write(mut out: impl Write, text: &str) -> Result<()> {
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(why) if why.kind() != std::io::ErrorKind::BrokenPipe => Err(Error::Unfinished(
            format!("cannot write to stdout: {why}. Any finished trials are stored"),
        )),
        _ => Ok(()),
    }
}

/// Stdout for a long stream, which goes on quietly once its reader has left.
pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        match std::io::stdout()
            .write_all(bytes)
            .and_then(|()| std::io::stdout().flush())
        {
            Err(why) if why.kind() != std::io::ErrorKind::BrokenPipe => Err(why),
            _ => Ok(bytes.len()),
        }
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// An error, a warning or a notice. If stderr is closed too, there is nobody left to tell.
pub fn complain(text: &str) {
    let mut stderr = std::io::stderr();
    let text = printable(text);
    // A log keeps a message on one line, to be searched. Several lines have a layout of their own.
    let _ = if stderr.is_terminal() && !text.trim_end().contains('\n') {
        writeln!(stderr, "{}", wrap(&text, textwrap::termwidth()).join("\n"))
    } else {
        writeln!(stderr, "{text}")
    };
}

pub fn warn(warnings: &[String]) {
    for warning in warnings {
        complain(&format!("{warning}\n"));
    }
}

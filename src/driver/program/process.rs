//! A running program. It either answers one question and exits, or takes its turns over a protocol.

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::protocol::{Choice, Client, Event, Question};
use crate::server::Child;

const LONGEST_LINE_MIB: u64 = 64;

pub struct Process {
    pub child: Child,
    session: Option<Session>,
}

struct Session {
    client: Box<dyn Client>,
    outbox: mpsc::UnboundedSender<Value>,
    inbox: mpsc::Receiver<Result<Value, String>>,
    _pipes: JoinSet<()>,
}

impl Process {
    /// With a `client`, the program waits for [`Self::begin_turn`].
    pub fn new(mut child: Child, client: Option<Box<dyn Client>>) -> Self {
        let session = client.and_then(|client| {
            let (stdout, stdin) = child.pipes()?;
            let (outbox, unsent) = mpsc::unbounded_channel();
            let (heard, inbox) = mpsc::channel(16);
            let mut pipes = JoinSet::new();
            pipes.spawn(write_lines(unsent, stdin));
            pipes.spawn(read_lines(stdout, heard));
            Some(Session {
                client,
                outbox,
                inbox,
                _pipes: pipes,
            })
        });
        Self { child, session }
    }

    pub fn has_session(&self) -> bool {
        self.session.is_some()
    }

    pub fn begin_turn(&mut self, question: &str) {
        if let Some(session) = &mut self.session {
            let messages = session.client.begin_turn(question);
            session.send(messages);
        }
    }

    pub fn answer(&mut self, question: &Question, choice: Choice) {
        if let Some(session) = &self.session {
            session.send(vec![session.client.answer(question, choice)]);
        }
    }

    /// What the program does next. Safe to cancel.
    pub async fn next(&mut self) -> Event {
        let Some(session) = &mut self.session else {
            return match self.child.wait().await {
                Ok(status) if status.success() => Event::TurnEnded,
                Ok(_) => Event::Failed("failed".into()),
                Err(why) => Event::Failed(format!("was lost ({why})")),
            };
        };
        loop {
            let message = match session.inbox.recv().await {
                Some(Ok(message)) => message,
                Some(Err(what)) => return Event::Failed(what),
                None => {
                    return Event::Failed("exited before it had finished its turn".into());
                }
            };
            let mut replies = Vec::new();
            let event = session.client.hear(&message, &mut replies);
            session.send(replies);
            if let Some(event) = event {
                return event;
            }
        }
    }
}

impl Session {
    /// A program that has gone shows at its output, so a failure to send needs no report.
    fn send(&self, messages: Vec<Value>) {
        for message in messages {
            let _ = self.outbox.send(message);
        }
    }
}

async fn write_lines(mut messages: mpsc::UnboundedReceiver<Value>, mut stdin: ChildStdin) {
    while let Some(message) = messages.recv().await {
        if stdin
            .write_all(format!("{message}\n").as_bytes())
            .await
            .is_err()
        {
            return;
        }
    }
}

async fn read_lines(stdout: ChildStdout, heard: mpsc::Sender<Result<Value, String>>) {
    let limit = LONGEST_LINE_MIB << 20;
    let mut stdout = BufReader::new(stdout);
    loop {
        let mut line = Vec::new();
        let Ok(length @ 1..) = (&mut stdout).take(limit).read_until(b'\n', &mut line).await else {
            return;
        };
        if length as u64 == limit {
            let _ = heard
                .send(Err(format!(
                    "printed a line of over {LONGEST_LINE_MIB} MiB"
                )))
                .await;
            return;
        }
        // Programs print banners and warnings among their messages.
        if let Ok(message) = serde_json::from_slice(&line) {
            let _ = heard.send(Ok(message)).await;
        }
    }
}

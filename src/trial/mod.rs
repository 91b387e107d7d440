//! One case, played once: a driver is given each question and two gateways, which record a trace.

mod gateway;
pub mod grade;
mod guard;
pub mod judge;
mod prepared;
mod readback;
mod rerun;
pub mod trace;

use std::cell::RefCell;

pub use gateway::{ModelGateway, ModelRequest, Sending, ToolGateway};
pub use guard::WriteGuard;
pub use prepared::{PreparedSetup, patched};
pub use rerun::Rerun;

use crate::error::Outage;
use crate::host::harmless::opening;
use crate::model::{Endpoint, Model};
use crate::project::{Case, Question};
use crate::server::Lease;
use grade::{Grading, Matching};
use trace::{End, Event, Trace};

/// Plays the host.
pub trait Driver {
    /// Puts one question to the model, and carries on until it has answered. The error is an end
    /// that no further question can follow.
    async fn turn(
        &mut self,
        question: &str,
        model: &mut ModelGateway<'_>,
        tools: &mut ToolGateway<'_, '_>,
    ) -> Result<End, End>;
}

pub struct Trial<'a> {
    pub case: &'a Case,
    pub prepared: &'a PreparedSetup,
    pub model: &'a Model,
    pub judge: Option<&'a Endpoint>,
    pub seed: Option<u32>,
    pub guard: &'a WriteGuard,
    /// With this, it stops once the step that went wrong before has been decided.
    pub rerun: Option<&'a Rerun>,
}

impl Trial<'_> {
    /// Plays the case, filling in `trace`.
    pub async fn run(&self, driver: impl Driver, lease: &mut Lease<'_>, mut trace: Trace) -> Trace {
        trace.usage.trials = 1;
        let trace = RefCell::new(trace);
        let tools = ToolGateway::new(self.prepared, lease, &trace).guarded_by(self.guard.clone());
        let played = self.play(driver, tools, &trace).await;
        let mut trace = trace.into_inner();
        let judged = if played.is_ok() {
            self.judge(&mut trace).await
        } else {
            played
        };
        if let Err(why) = judged {
            trace.end = why.into();
        }
        trace
    }

    async fn play(
        &self,
        driver: impl Driver,
        mut tools: ToolGateway<'_, '_>,
        trace: &RefCell<Trace>,
    ) -> Result<(), Outage> {
        let before = readback::read(self.case, &mut tools, trace, true).await?;
        let end = match self.converse(driver, &mut tools, trace).await {
            Err(End::Error(why)) => return Err(why.into()),
            Ok(end) | Err(end) => end,
        };
        trace.borrow_mut().end = end;
        let after = readback::read(self.case, &mut tools, trace, false).await?;
        readback::record(before, after, &mut tools, &mut trace.borrow_mut());
        Ok(())
    }

    async fn judge(&self, trace: &mut Trace) -> Result<(), Outage> {
        let due = Grading::new(self.case, &self.prepared.view, trace).rubric_due();
        if let (Some(rubric), Some(judge)) = (due, self.judge) {
            trace.judged = Some(judge::ask(judge, rubric, trace).await?);
        }
        Ok(())
    }

    async fn converse(
        &self,
        mut driver: impl Driver,
        tools: &mut ToolGateway<'_, '_>,
        trace: &RefCell<Trace>,
    ) -> Result<End, End> {
        let mut model = ModelGateway::new(self, trace);
        let filled = |question: &Question| {
            let text = question.render(&Matching::new(self.case, &trace.borrow()).context);
            text.map_err(|why| End::Error(format!("the question cannot be filled in: {why}")))
        };
        let mut ask = async |text: String| {
            trace.borrow_mut().events.push(Event::User(text.clone()));
            driver.turn(&text, &mut model, tools).await
        };
        let setup = &self.prepared.setup;
        let wording = trace.borrow().wording;
        let Some(first) = self.case.first_questions().nth(wording) else {
            return Ok(End::Answered);
        };
        let first = filled(first)?;
        let opening = trace
            .borrow()
            .variation
            .map(|variation| opening(variation, &first));
        let hint = setup.hint.as_ref().map(|hint| format!("{hint}\n\n"));
        let mut end = ask([opening, hint, Some(first)].into_iter().flatten().collect()).await?;
        for question in &self.case.ask[1..] {
            end = ask(filled(question)?).await?;
        }
        // The rehearsal never asks back.
        let replies = end == End::Answered && !self.model.spec().traits().is_rehearsal;
        if !replies || !Matching::new(self.case, &trace.borrow()).stopped_short() {
            return Ok(end);
        }
        match (&self.case.reply, &setup.reply) {
            (Some(reply), _) => ask(filled(reply)?).await,
            (None, Some(reply)) => ask(reply.clone()).await,
            (None, None) => Ok(end),
        }
    }
}

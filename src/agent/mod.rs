//! The investigation itself: sweep, model loop, checks and report.

pub mod analyst;
pub mod blind_spots;
pub mod check;
mod conclusion;
mod prompt;
mod react;
mod report;
pub mod supervisor;
pub mod sweep;

use std::sync::Arc;

use futures::FutureExt;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use self::{react::Run, report::Answer};
use crate::{
    domain::{Capability, Inquiry, Profile, ProviderName, Report, Status},
    llm::{Chain, Route},
    sources::Collector,
    tools::{Tool, Toolbox},
};

#[derive(Clone)]
pub struct Agent {
    pub collector: Collector,
    pub chain: Chain,
    pub profile: Arc<Profile>,
    /// Tools of the layers above.
    pub extra_tools: Vec<Arc<dyn Tool>>,
}

impl Agent {
    pub fn toolbox(&self) -> Toolbox {
        Toolbox::new(self.collector.clone(), Arc::clone(&self.profile), &self.extra_tools)
    }

    /// Answers the question that the journal has just recorded. Dropping the future interrupts it.
    pub async fn investigate(&self, inquiry: &Inquiry) -> Report {
        let (board, journal) = (self.collector.board(), self.collector.journal());
        let limits = board.limits();
        let deadline = Instant::now() + limits.run.min(std::time::Duration::from_hours(24));
        let sweep = AbortOnDropHandle::new(tokio::spawn(self.clone().sweep(inquiry.clone())));
        let sweep = sweep.map(drop).shared();

        let head_start = if self.chain.is_empty() { limits.run } else { limits.sweep_head_start };
        let ready = futures::future::join(sweep.clone(), self.external_tools_known());
        let _ = timeout(head_start.min(limits.run), ready).await;
        self.toolbox().after_sweep(inquiry.window, &inquiry.scope).await;
        let answer = self.ask_models(inquiry, deadline).await;
        // The built-in answer rests on the whole sweep. A model's is not held up for long.
        let grace = answer.as_ref().map_or(deadline, |_| Instant::now() + limits.probe);
        let _ = timeout_at(grace.min(deadline), sweep).await;

        let (state, health) = (journal.snapshot(), board.snapshot());
        let answer = answer.unwrap_or_else(|| Answer::builtin(&state, journal.masker()));
        report::build(answer, &state, &health)
    }

    /// With no sources, as after a hand-off, the stored evidence is all there is.
    async fn sweep(self, inquiry: Inquiry) {
        if !self.collector.is_empty() {
            sweep::run(&self.collector, &inquiry, &self.profile).await;
        }
    }

    /// An MCP server names its tools at its first health probe.
    async fn external_tools_known(&self) {
        let board = self.collector.board();
        let is_starting = |status: &Status| {
            status.capabilities.contains(&Capability::External)
                && status.health.is_usable()
                && status.latency_ms.is_none()
        };
        let mut changes = board.changes();
        while !self.chain.is_empty() && board.snapshot().iter().any(is_starting) {
            let _ = changes.changed().await;
        }
    }

    async fn ask_models(&self, inquiry: &Inquiry, deadline: Instant) -> Option<Answer> {
        let mut route = Route::default();
        let run = Run::new(self, inquiry, &mut route).answer();
        let reason = match timeout_at(deadline, run).await {
            Ok(Ok(answer)) => return Some(answer),
            Ok(Err(reason)) => reason,
            Err(_) => "the run has used up its time".to_owned(),
        };
        self.collector.journal().draft("");
        self.chain.switch(&mut route, ProviderName::builtin(), reason);
        None
    }
}

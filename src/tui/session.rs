//! All that the engine has said. Nothing here is the UI's own opinion.

use crate::{
    agent::blind_spots,
    domain::{
        Activity, BlindSpot, Component, EventKind, Health, Investigation, Origin, ProviderName,
        Scope, SourceName, Status, Timestamp, Trend,
    },
};

/// What is known before the engine has said anything.
#[derive(Debug, Clone, Default)]
pub struct Opening {
    pub origin: Origin,
    pub scope: Scope,
    /// Whether any live source is configured.
    pub configured: bool,
    /// Incident time, when the user fixed it.
    pub at: Option<Timestamp>,
    /// False for the start screen.
    pub investigating: bool,
}

#[derive(Default)]
pub struct Session {
    pub opening: Opening,
    /// Older events are a replay: they ring no bell, and are not still running.
    pub opened_at: Timestamp,
    pub investigation: Investigation,
    pub health: Vec<Status>,
    pub draft: String,
    /// Why some alerts may be missing; none until the sources have answered.
    pub alert_problems: Option<Vec<String>>,
    pub watching: bool,
    pub unsaved: Option<String>,
    pub trend: Option<(Trend, Timestamp)>,
    pub blind_spots: Vec<BlindSpot>,
    /// Sources that are back, and how many queries each missed.
    pub recovered: Vec<(SourceName, usize)>,
    /// Whether the record or the health has changed since those two were worked out.
    pub changed: bool,
}

impl Session {
    pub fn refresh(&mut self) {
        if !std::mem::take(&mut self.changed) {
            return;
        }
        let investigation = &self.investigation;
        self.blind_spots = match investigation.standing().and_then(|standing| standing.report) {
            Some(report) if !investigation.is_running() => report.blind_spots.clone(),
            _ => blind_spots::find(investigation, &self.health),
        };
        let well = |status: &&Status| status.health == Health::Ok && status.injected.is_none();
        let is_blind = |name: &SourceName| self.blind_spots.iter().any(|spot| spot.source == *name);
        let missed = self.health.iter().filter(well).filter_map(|status| match &status.component {
            Component::Source(name) if is_blind(name) => {
                Some((name.clone(), investigation.missed(name).len()))
            }
            _ => None,
        });
        self.recovered = missed.filter(|(_, count)| *count > 0).collect();
    }

    pub fn origin(&self) -> &Origin {
        match self.investigation.id {
            Some(_) => &self.investigation.origin,
            None => &self.opening.origin,
        }
    }

    pub fn scope(&self) -> &Scope {
        self.investigation.inquiry().map_or(&self.opening.scope, |inquiry| &inquiry.scope)
    }

    pub fn at_start(&self) -> bool {
        !self.opening.investigating && self.investigation.id.is_none()
    }

    pub fn providers(&self) -> impl Iterator<Item = &Status> {
        self.health.iter().filter(|status| matches!(status.component, Component::Provider(_)))
    }

    /// The provider that a question would go to now; none for the built-in analyst.
    pub fn next_provider(&self) -> Option<&Status> {
        self.providers().find(|status| status.health.is_usable())
    }

    /// Who has the running question, and at which step; none during the sweep.
    pub fn answering(&self) -> Option<(&ProviderName, Option<u32>)> {
        let events = self.investigation.events.iter().rev().map(|event| &event.kind);
        events.take_while(|kind| !matches!(kind, EventKind::Asked(_))).find_map(|kind| match kind {
            EventKind::Began(Activity::Model { provider, step, .. }) => {
                Some((provider, Some(*step)))
            }
            EventKind::Switched { to, .. } => Some((to, None)),
            _ => None,
        })
    }
}

pub fn author(provider: &ProviderName) -> &str {
    if provider.is_builtin() { "built-in analyst" } else { provider.as_str() }
}

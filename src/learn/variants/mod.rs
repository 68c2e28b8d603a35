//! The same incident in other circumstances, so that a fix cannot pass by fitting one recording.

mod lens;
mod rename;

use std::{fmt, sync::Arc};

use anyhow::Result;
use chrono::TimeDelta;

use crate::{
    analysis::naming::mentions,
    domain::{Capability, Expectation, Profile, RegressionCase, SourceName},
    sources::scenario::Scenario,
};
use lens::{Distortion, Lens};
use rename::Renaming;

/// An odd amount, so that no time of day, weekday or round minute stays as it was.
const SHIFT: TimeDelta = TimeDelta::seconds(-(3 * 86_400 + 7 * 3600 + 13 * 60 + 20));
const LAG: TimeDelta = TimeDelta::minutes(10);

/// All that one replay needs.
pub(super) struct Trial {
    pub scenario: Scenario,
    pub profile: Profile,
    pub expected: Expectation,
    /// Some of the telemetry is withheld.
    pub blinded: bool,
}

impl Trial {
    pub fn of(scenario: &Scenario, profile: &Profile, case: &RegressionCase) -> Self {
        let scenario = Scenario {
            title: scenario.title.clone(),
            question: scenario.question.clone(),
            window: scenario.window,
            framing: scenario.framing.clone(),
            connections: scenario.connections.clone(),
        };
        Self { scenario, profile: profile.clone(), expected: case.expected.clone(), blinded: false }
    }

    fn distort(&mut self, only: Option<&SourceName>, distortion: Distortion) {
        let connections = self.scenario.connections.iter_mut();
        for connection in connections.filter(|it| only.is_none_or(|name| it.name == *name)) {
            let inner = Arc::clone(&connection.backend);
            connection.backend = Arc::new(Lens { inner, distortion: distortion.clone() });
        }
    }
}

pub(super) enum Variant {
    Terse,
    Wordy,
    Down(SourceName),
    Stale(SourceName),
    Shifted,
    Renamed,
    Noisy,
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Terse => write!(f, "a terse question"),
            Self::Wordy => write!(f, "a wordy question"),
            Self::Down(source) => write!(f, "{source} down"),
            Self::Stale(source) => write!(f, "{source} stale"),
            Self::Shifted => write!(f, "time shifted"),
            Self::Renamed => write!(f, "services renamed"),
            Self::Noisy => write!(f, "noise added"),
        }
    }
}

impl Variant {
    /// Eight, or fewer where the scenario has only one source.
    pub fn all(scenario: &Scenario) -> Vec<Self> {
        use Capability::*;
        let sources = |wanted: [Capability; 4]| {
            let with = |it| {
                scenario.connections.iter().find(|one| one.backend.capabilities().contains(&it))
            };
            wanted.into_iter().filter_map(with).map(|one| one.name.clone())
        };
        let down = sources([Metrics, Logs, Traces, Alerts]).take(2).map(Self::Down);
        let stale = sources([Logs, Traces, Metrics, Changes]).take(1).map(Self::Stale);
        let always = [Self::Terse, Self::Wordy, Self::Shifted, Self::Renamed, Self::Noisy];
        always.into_iter().chain(down).chain(stale).collect()
    }

    pub fn applied(&self, mut trial: Trial, case: &RegressionCase) -> Result<Trial> {
        let question = &mut trial.scenario.question;
        match self {
            Self::Terse => {
                let named = case.services.iter().filter(|name| mentions(question, name));
                let named: String = named.map(|name| format!("{name} ")).collect();
                *question = format!("{named}broken, why??");
            }
            Self::Wordy => {
                *question = format!(
                    "I have just been woken up and have looked at nothing yet. A colleague asks: \
                     {question} Please work out where this started."
                );
            }
            Self::Down(source) => trial.distort(Some(source), Distortion::Down),
            Self::Stale(source) => {
                let newest = trial.scenario.window.end - LAG;
                trial.distort(Some(source), Distortion::Stale(newest));
            }
            Self::Shifted => {
                lens::shift_window(&mut trial.scenario.window, SHIFT);
                if let Some(page) = &mut trial.scenario.framing.page {
                    page.starts_at += SHIFT;
                    page.ended_at = page.ended_at.map(|ended| ended + SHIFT);
                }
                trial.distort(None, Distortion::Shifted(SHIFT));
            }
            Self::Renamed => {
                let renaming = Renaming::of(&case.services)?;
                renaming.apply_to(&mut trial);
                trial.distort(None, Distortion::Renamed(renaming));
            }
            Self::Noisy => trial.distort(None, Distortion::Noisy),
        }
        trial.blinded = matches!(self, Self::Down(_) | Self::Stale(_));
        Ok(trial)
    }
}

//! A back end that shows another's data a little differently.

use std::{
    hash::{BuildHasher, Hash},
    sync::Arc,
};

use async_trait::async_trait;
use chrono::TimeDelta;

use super::rename::{Renaming, Restoring};
use crate::{
    domain::{Capability, Data, Failure, LogPatterns, Redact, Request, Timestamp, Window},
    sources::{Backend, Reading},
};

/// The most by which noise changes a measurement.
const JITTER: f64 = 0.04;

#[derive(Clone)]
pub enum Distortion {
    Down,
    /// It holds nothing newer than this.
    Stale(Timestamp),
    Shifted(TimeDelta),
    Renamed(Renaming),
    Noisy,
}

pub struct Lens {
    pub inner: Arc<dyn Backend>,
    pub distortion: Distortion,
}

fn refused() -> Failure {
    Failure::unavailable("connection refused")
}

#[async_trait]
impl Backend for Lens {
    fn capabilities(&self) -> Vec<Capability> {
        self.inner.capabilities()
    }

    async fn probe(&self) -> Result<String, Failure> {
        match self.distortion {
            Distortion::Down => Err(refused()),
            _ => self.inner.probe().await,
        }
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        let mut request = request.clone();
        match &self.distortion {
            Distortion::Down => return Err(refused()),
            Distortion::Stale(newest) => {
                let Window { start, end } = request.window;
                request.window = Window { start: start.min(*newest), end: end.min(*newest) };
            }
            Distortion::Shifted(by) => shift_window(&mut request.window, -*by),
            Distortion::Renamed(_) => {
                request.redact(&Restoring);
                request.scope.0.redact(&Restoring);
            }
            Distortion::Noisy => {}
        }
        let mut reading = self.inner.read(&request).await?;
        match &self.distortion {
            Distortion::Down => {}
            Distortion::Stale(newest) => {
                reading.newest = reading.newest.into_iter().chain([*newest]).min()
            }
            Distortion::Shifted(by) => {
                times(&mut reading.data)
                    .into_iter()
                    .chain(&mut reading.newest)
                    .for_each(|at| *at += *by);
            }
            Distortion::Renamed(renaming) => reading.data.redact(renaming),
            Distortion::Noisy => add_noise(&mut reading.data),
        }
        Ok(reading)
    }
}

pub fn shift_window(window: &mut Window, by: TimeDelta) {
    *window = Window { start: window.start + by, end: window.end + by };
}

fn times(data: &mut Data) -> Vec<&mut Timestamp> {
    fn of_patterns(data: &mut LogPatterns) -> impl Iterator<Item = &mut Timestamp> {
        let each = data
            .patterns
            .iter_mut()
            .flat_map(|it| [&mut it.first, &mut it.last, &mut it.example.at]);
        each.flatten().chain([&mut data.span.start, &mut data.span.end])
    }
    match data {
        Data::Metrics(data) => {
            data.series.iter_mut().flat_map(|it| &mut it.points).map(|it| &mut it.at).collect()
        }
        Data::Logs(data) => data
            .lines
            .iter_mut()
            .flat_map(|it| &mut it.at)
            .chain(of_patterns(&mut data.summary))
            .collect(),
        Data::Patterns(data) => of_patterns(data).collect(),
        Data::Alerts(alerts) => alerts
            .iter_mut()
            .flat_map(|it| it.ended_at.iter_mut().chain([&mut it.starts_at]))
            .collect(),
        Data::Changes(changes) => changes.iter_mut().map(|it| &mut it.at).collect(),
        Data::Traces(summary) => {
            let operations = summary.operations.iter_mut().flat_map(|it| &mut it.slices);
            let calls = summary.calls.iter_mut().flat_map(|it| &mut it.slices);
            operations.chain(calls).map(|slice| &mut slice.at).collect()
        }
        _ => Vec::new(),
    }
}

/// The same sample gets the same noise in every query and every replay.
fn jitter(value: &mut f64, sample: impl Hash) {
    let seed = foldhash::quality::FixedState::with_seed(0).hash_one(sample);
    // A small whole number is a state or a count of replicas, not a measurement.
    if value.fract() != 0.0 || value.abs() > 100.0 && value.abs() < 1e9 {
        *value *= 1.0 + JITTER * (2.0 * fastrand::Rng::with_seed(seed).f64() - 1.0);
    }
}

fn add_noise(data: &mut Data) {
    match data {
        Data::Metrics(data) => {
            for series in &mut data.series {
                series
                    .points
                    .iter_mut()
                    .for_each(|it| jitter(&mut it.value, (&series.labels, it.at)));
            }
        }
        Data::Traces(summary) => {
            for operation in &mut summary.operations {
                operation
                    .slices
                    .iter_mut()
                    .for_each(|it| jitter(&mut it.duration, (&operation.name, it.at)));
            }
        }
        _ => {}
    }
}

//! A simulated web shop on Kubernetes. Each request is followed through the services, and the
//! metrics, logs, traces and alerts all come from those requests, so they agree as real ones do.
//! Only basic arithmetic is used, which gives the same bytes on every platform.

mod alerting;
mod logging;
mod run;
mod scrape;
mod services;
mod stories;
mod story;
mod traffic;

use std::collections::BTreeMap;

/// The text of each file, by its path in the scenario's folder.
pub type Files = BTreeMap<String, String>;

pub fn scenarios() -> impl Iterator<Item = (&'static str, Files)> {
    let seeded = stories::all().into_iter().zip(1..);
    seeded.map(|(story, seed)| (story.name, run::Run::new(story, seed).into_files()))
}

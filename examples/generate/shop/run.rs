//! The clock and the pods of one simulated hour, and the files that come of it.

use std::collections::BTreeMap;

use chrono::{SubsecRound, TimeDelta};
use fastrand::Rng;
use sentinel::{
    domain::{Change, ChangeKind, Labels, Level, Span, Timestamp},
    sources::{otlp::write_spans, scenario::openmetrics},
};

use super::{
    Files, alerting,
    logging::Line,
    scrape::{BUCKETS, Gauges, Metrics},
    services::{SERVICES, Service},
    story::Story,
};

/// Minutes between scrapes.
pub const TICK: f64 = 0.5;
pub const WINDOW_MINUTES: i32 = 45;
/// Metrics begin this much earlier, so that a rate has samples at the window's start.
const LEAD_MINUTES: i32 = 5;

pub struct Run {
    pub story: &'static Story,
    pub dice: Rng,
    pub pods: Vec<Pod>,
    pub gauges: Gauges,
    pub metrics: Metrics,
    pub lines: Vec<Line>,
    pub spans: Vec<Span>,
    now: Timestamp,
}

pub struct Pod {
    pub service: &'static Service,
    pub name: String,
    pub node: u32,
    pub restarts: f64,
    pub counters: Counters,
}

/// What a restart sets back to zero.
#[derive(Default)]
pub struct Counters {
    pub succeeded: f64,
    pub failed: f64,
    pub seconds: f64,
    pub buckets: [f64; BUCKETS.len()],
    /// Since the last scrape.
    pub recent_calls: f64,
    pub cpu_seconds: f64,
    pub periods: f64,
    pub throttled_periods: f64,
}

impl Run {
    pub fn new(story: &'static Story, seed: u64) -> Self {
        let mut run = Self {
            story,
            dice: Rng::with_seed(seed),
            pods: Vec::new(),
            gauges: Gauges::default(),
            metrics: Metrics::default(),
            lines: Vec::new(),
            spans: Vec::new(),
            now: story.now.parse().expect("a story's time is valid"),
        };
        SERVICES.iter().for_each(|service| run.roll_out(service));
        for tick in -(WINDOW_MINUTES + LEAD_MINUTES) * 2..=0 {
            let minute = f64::from(tick) * TICK;
            run.apply_changes(minute);
            run.serve_visitors(minute);
            run.gauges = Gauges::usual(&mut run.dice);
            run.log_chatter(minute);
            (story.tick)(&mut run, minute);
            run.scrape(minute);
        }
        for (minute, service, level, text) in story.lines {
            run.log(*minute, service, *level, text);
        }
        run
    }

    pub fn time(&self, minute: f64) -> Timestamp {
        self.now + TimeDelta::microseconds((minute * 60e6) as i64)
    }

    /// Around 1, by at most `spread` either way.
    pub fn jitter(&mut self, spread: f64) -> f64 {
        1.0 + spread * (self.dice.f64() - self.dice.f64())
    }

    fn roll_out(&mut self, service: &'static Service) {
        self.pods.retain(|pod| pod.service.name != service.name);
        let revision = self.suffix(b"456789bcdf", 10);
        for _ in 0..service.replicas {
            let name = match service.is_store() {
                true => format!("{}-0", service.name),
                false => format!(
                    "{}-{revision}-{}",
                    service.name,
                    self.suffix(b"bcdfghjklmnpqrstvwxz2456789", 5)
                ),
            };
            let node = self.dice.u32(1..=3);
            self.pods.push(Pod {
                service,
                name,
                node,
                restarts: 0.0,
                counters: Counters::default(),
            });
        }
    }

    fn suffix(&mut self, letters: &[u8], length: usize) -> String {
        let mut letter = || char::from(letters[self.dice.u32(..letters.len() as u32) as usize]);
        (0..length).map(|_| letter()).collect()
    }

    fn apply_changes(&mut self, minute: f64) {
        let due = self.story.changes.iter().filter(|it| it.0 > minute - TICK && it.0 <= minute);
        for &(at, kind, name, _) in due {
            match kind {
                ChangeKind::Deploy => self.roll_out(super::services::named(name)),
                ChangeKind::Failure => {
                    for pod in self.pods.iter_mut().filter(|pod| pod.service.name == name) {
                        pod.restarts += 1.0;
                        pod.counters = Counters::default();
                    }
                }
                _ => continue,
            }
            self.log(at + 0.02, name, Level::Info, &format!("Starting {name}, listening on :8080"));
        }
    }

    pub fn into_files(mut self) -> Files {
        let Story { title, question, now, cause, .. } = self.story;
        let recording = std::mem::take(&mut self.metrics).into_recording();
        let mut metrics = Vec::new();
        openmetrics::write(&recording, &mut metrics).expect("writing to memory succeeds");
        let rules = alerting::rules(self.story);
        let changes = self.story.changes.iter().map(|&(minute, kind, service, summary)| Change {
            at: self.time(minute).round_subsecs(0),
            kind,
            service: Some(service.to_owned()),
            summary: summary.to_owned(),
            labels: Labels::from([("namespace".to_owned(), "shop".to_owned())]),
        });
        let mut files = BTreeMap::from([
            (
                "scenario.toml",
                format!(
                    "# Synthetic: written by `cargo run --example generate`.\ntitle = {title:?}\n\
                     question = {question:?}\nnow = {now:?}\nsince = \"{WINDOW_MINUTES}m\"\n"
                ),
            ),
            (
                "expected.toml",
                cause.map_or("no_fault = true\n".to_owned(), |it| format!("root_cause = {it:?}\n")),
            ),
            ("alerts.json", alerting::firing(&rules, &recording, &self)),
            ("rules.jsonl", json_lines(rules.iter().map(|it| &it.rule))),
            ("changes.jsonl", json_lines(changes)),
            ("metrics/metrics.om.gz", String::from_utf8_lossy(&metrics).into_owned()),
            (
                "traces/traces.jsonl.gz",
                self.spans.chunks(500).map(|it| write_spans(it) + "\n").collect(),
            ),
        ])
        .into_iter()
        .map(|(name, text)| (name.to_owned(), text))
        .collect::<Files>();
        self.lines.sort_by_key(|line| line.at);
        for line in &self.lines {
            *files.entry(format!("logs/{}.log.gz", line.service)).or_default() += &line.text;
        }
        files
    }
}

fn json_lines(items: impl Iterator<Item = impl serde::Serialize>) -> String {
    items.map(|item| serde_json::to_string(&item).expect("plain data") + "\n").collect()
}

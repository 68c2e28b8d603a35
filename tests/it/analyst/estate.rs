//! A small cluster's counters, histograms and cAdvisor series, with whatever fault a test plants.
//! `web` calls `orders` and `search`, and `orders` calls `ledger`.

use std::{collections::BTreeMap, fmt::Write, path::PathBuf};

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use crate::support::User;

pub const MINUTE: i64 = 60;
pub const HOUR: i64 = 3600;
pub const DAY: i64 = 86_400;
const SERVICES: [(&str, f64); 4] =
    [("web", 0.04), ("orders", 0.03), ("search", 0.02), ("ledger", 0.01)];
const CALLS: [(&str, &str); 3] = [("web", "orders"), ("web", "search"), ("orders", "ledger")];
const PODS: [&str; 2] = ["6d8f7c9b54-x2kqp", "6d8f7c9b54-m9vzt"];

/// One pod at one moment. `latency` is its own; its callees' is added.
pub struct Pod {
    pub env: &'static str,
    pub service: &'static str,
    pub replica: usize,
    /// Seconds before now.
    pub ago: i64,
    pub rate: f64,
    pub latency: f64,
    pub failing: f64,
    pub cpu: f64,
    pub memory: f64,
    pub exists: bool,
    pub restarts_now: bool,
}

impl Pod {
    pub fn is(&self, service: &str, within: i64) -> bool {
        self.service == service && self.ago < within
    }
}

pub struct Estate {
    pub now: DateTime<Utc>,
    pub envs: Vec<&'static str>,
    /// The stretches that have samples, oldest first, in seconds ago.
    pub stretches: Vec<(i64, i64)>,
    pub scrape: usize,
    pub has_graph: bool,
    pub fault: fn(&mut Pod),
}

impl Estate {
    pub fn new(fault: fn(&mut Pod)) -> Self {
        let now = "2025-03-04T09:30:00Z".parse().unwrap();
        Self {
            now,
            envs: vec!["prod"],
            stretches: vec![(HOUR, 0)],
            scrape: 30,
            has_graph: true,
            fault,
        }
    }

    fn pod(&self, env: &'static str, service: &'static str, replica: usize, ago: i64) -> Pod {
        let latency = SERVICES.iter().find(|it| it.0 == service).unwrap().1;
        let mut pod = Pod {
            env,
            service,
            replica,
            ago,
            latency,
            rate: 20.0,
            failing: 0.001,
            cpu: 0.2,
            memory: 2e8,
            exists: true,
            restarts_now: false,
        };
        (self.fault)(&mut pod);
        for (_, callee) in CALLS.iter().filter(|call| call.0 == service) {
            for below in [0, 1].map(|replica| self.pod(env, callee, replica, ago)) {
                pod.latency += below.latency / 2.0;
                pod.failing += if below.exists { below.failing } else { 1.0 } / 4.0;
            }
        }
        pod
    }

    pub fn open_metrics(&self) -> String {
        let mut noise = fastrand::Rng::with_seed(7);
        let mut series: BTreeMap<String, (f64, String)> = BTreeMap::new();
        let moments = self.stretches.iter().flat_map(|&(from, to)| {
            (to..=from).step_by(self.scrape).collect::<Vec<_>>().into_iter().rev()
        });
        for ago in moments {
            let time = self.now.timestamp() - ago;
            let mut put = |name: String, keep: bool, value: f64| {
                let (total, text) = series.entry(name.clone()).or_default();
                *total = if keep { *total + value } else { value };
                writeln!(text, "{name} {total} {time}").unwrap();
            };
            let pods = self.envs.iter().flat_map(|env| {
                SERVICES
                    .iter()
                    .flat_map(move |it| [0, 1].map(|replica| self.pod(env, it.0, replica, ago)))
            });
            for pod in pods.filter(|pod| pod.exists) {
                let mut about = |value: f64| value * (0.9 + noise.f64() / 5.0);
                let place =
                    format!(r#"env="{}",pod="{}-{}""#, pod.env, pod.service, PODS[pod.replica]);
                let (app, keep) =
                    (format!(r#"{place},service="{}""#, pod.service), !pod.restarts_now);
                let requests = about(pod.rate) * self.scrape as f64;
                let failed = about(pod.failing).min(1.0) * requests;
                put(format!("up{{{app}}}"), false, 1.0);
                put(format!(r#"http_requests_total{{{app},code="200"}}"#), keep, requests - failed);
                put(format!(r#"http_requests_total{{{app},code="503"}}"#), keep, failed);
                put(
                    format!("http_request_duration_seconds_sum{{{app}}}"),
                    keep,
                    requests * about(pod.latency),
                );
                put(format!("http_request_duration_seconds_count{{{app}}}"), keep, requests);
                put(
                    format!(r#"http_request_duration_seconds_bucket{{{app},le="+Inf"}}"#),
                    keep,
                    requests,
                );
                put(
                    format!("container_cpu_usage_seconds_total{{{place}}}"),
                    keep,
                    about(pod.cpu) * self.scrape as f64,
                );
                put(
                    format!("container_memory_working_set_bytes{{{place}}}"),
                    false,
                    pod.memory + about(1e7),
                );
                put(format!("container_spec_memory_limit_bytes{{{place}}}"), false, 1e9);
            }
            for (client, server) in CALLS.iter().filter(|_| self.has_graph) {
                put(
                    format!(
                        r#"traces_service_graph_request_total{{client="{client}",server="{server}"}}"#
                    ),
                    true,
                    1.0,
                );
            }
        }
        series.into_values().map(|(_, text)| text).chain(["# EOF\n".to_owned()]).collect()
    }

    /// An alert as Alertmanager lists and accepts it.
    pub fn alert(&self, name: &str, service: &str, severity: &str, ago: i64) -> Value {
        json!({
            "labels": {"alertname": name, "service": service, "severity": severity, "env": "prod"},
            "annotations": {},
            "startsAt": self.now - TimeDelta::seconds(ago),
            "endsAt": self.now + TimeDelta::hours(1),
            "status": {"state": "active", "silencedBy": [], "inhibitedBy": []},
        })
    }

    /// Writes it as a scenario of the last hour, and gives the folder.
    pub fn record(&self, user: &User, name: &str, alerts: &[Value]) -> String {
        let framing = format!(
            "title = 'test'\nquestion = 'What is wrong?'\nnow = '{}'\nsince = '1h'\n",
            self.now.to_rfc3339()
        );
        user.write(&format!("{name}/metrics/all.om"), self.open_metrics());
        user.write(&format!("{name}/alerts.json"), json!(alerts).to_string());
        let file: PathBuf = user.write(&format!("{name}/scenario.toml"), framing);
        file.parent().unwrap().to_str().unwrap().to_owned()
    }

    pub fn ask(&self, alerts: &[Value], args: &[&str]) -> Value {
        let user = User::default();
        user.ask(&[&["--scenario", &self.record(&user, "incident", alerts)], args].concat())
    }
}

pub fn slow_ledger(pod: &mut Pod) {
    if pod.is("ledger", 10 * MINUTE) {
        pod.latency = 0.8;
    }
}

//! Recordings of a small shop, in which chosen signals multiply shortly before the page.

use std::fmt::Write;

use chrono::{DateTime, TimeDelta};
use serde_json::json;

use crate::support::User;

pub const LATENCY: &str = "request_latency_seconds";
pub const CPU: &str = "cpu_usage_cores";
pub const ERRORS: &str = "request_error_ratio";
/// Too common for the sweep to read unless it is told to.
pub const THREADS: &str = "go_threads";

/// A service, a metric, and the factor by which it changes.
pub type Change = (&'static str, &'static str, f64);

pub const SLOW_PAYMENTS: [Change; 2] = [("payments", LATENCY, 6.0), ("web", LATENCY, 2.0)];

/// Writes a scenario and returns its folder. The seed picks the day, the levels and the noise.
pub fn record(user: &User, seed: u64, changes: &[Change]) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let now = DateTime::from_timestamp(1_770_000_000 + random.i64(0..500_000) * 60, 0).unwrap();
    let onset = now - TimeDelta::minutes(random.i64(9..14));
    let mut metrics = String::new();
    for (metric, usual) in [(LATENCY, 0.1), (CPU, 0.2), (ERRORS, 0.001), (THREADS, 20.0)] {
        writeln!(metrics, "# TYPE {metric} gauge").unwrap();
        for service in ["web", "payments", "cart", "nightly-report"] {
            let level = usual * (0.8 + 0.4 * random.f64());
            let change = changes.iter().find(|it| (it.0, it.1) == (service, metric));
            for at in (0..=120).rev().map(|step| now - TimeDelta::seconds(30 * step)) {
                let factor = change.filter(|_| at >= onset).map_or(1.0, |it| it.2);
                let value = level * factor * (0.97 + 0.06 * random.f64());
                writeln!(
                    metrics,
                    "{metric}{{service=\"{service}\"}} {value:.6} {}",
                    at.timestamp()
                )
                .unwrap();
            }
        }
    }
    let page = json!([{
        "labels": {"alertname": "SlowRequests", "service": "web"},
        "annotations": {},
        "startsAt": onset + TimeDelta::minutes(2),
        "endsAt": now + TimeDelta::hours(1),
        "status": {"state": "active", "silencedBy": [], "inhibitedBy": []},
    }]);
    user.write(&format!("{seed}/alerts.json"), page.to_string());
    user.write(&format!("{seed}/metrics/shop.om"), metrics + "# EOF\n");
    let manifest = format!(
        "title = \"Slow shop\"\nquestion = \"Why is web slow?\"\nnow = \"{}\"\nsince = \"1h\"\n",
        now.to_rfc3339()
    );
    let file = user.write(&format!("{seed}/scenario.toml"), manifest);
    file.parent().unwrap().to_str().unwrap().to_owned()
}

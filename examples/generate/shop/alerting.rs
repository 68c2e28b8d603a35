//! The shop's alerting rules, evaluated on the simulated metrics.

use chrono::TimeDelta;
use sentinel::{
    domain::{Labels, Rule, Scope, Series, Window},
    query::promql::{Grid, METRIC_NAME, Recording},
};
use serde_json::{Value, json};

use super::{
    run::{Run, WINDOW_MINUTES},
    story::Story,
};

const STEP_SECONDS: u32 = 30;
const PENDING: TimeDelta = TimeDelta::minutes(1);

pub struct AlertingRule {
    pub rule: Rule,
    severity: &'static str,
    /// `$label` stands for a label's value.
    summary: String,
}

pub fn rules(story: &Story) -> Vec<AlertingRule> {
    let rule = |name: &str, severity, summary: &str, expression: &str| AlertingRule {
        rule: Rule { name: name.to_owned(), expression: expression.to_owned(), alerting: true },
        severity,
        summary: summary.to_owned(),
    };
    let objective = story.latency_objective;
    vec![
        rule(
            "CheckoutLatencyHigh",
            "critical",
            &format!("The p95 latency of checkout is above {objective} s"),
            &format!(
                "histogram_quantile(0.95, sum by (namespace, service, le) \
                 (rate(http_request_duration_seconds_bucket{{service=\"checkout\"}}[2m]))) > {objective}"
            ),
        ),
        rule(
            "HighErrorRate",
            "critical",
            "More than 5% of the requests to $service fail",
            "sum by (namespace, service) (rate(http_requests_total{service=\"frontend\",code=~\"5..\"}[5m])) \
             / sum by (namespace, service) (rate(http_requests_total{service=\"frontend\"}[5m])) > 0.05",
        ),
        rule(
            "KubePodCrashLooping",
            "warning",
            "$pod keeps restarting",
            "increase(kube_pod_container_status_restarts_total[30m]) > 1.5",
        ),
        rule(
            "CPUThrottlingHigh",
            "info",
            "$pod has had its CPU throttled",
            "rate(container_cpu_cfs_throttled_periods_total[10m]) / rate(container_cpu_cfs_periods_total[10m]) > 0.1",
        ),
        rule(
            "NodeFilesystemSpaceLow",
            "warning",
            "$instance has less than 15% of its disk free",
            "node_filesystem_avail_bytes / node_filesystem_size_bytes < 0.15",
        ),
        rule("Watchdog", "none", "Always firing, to show that alerting works", "vector(1)"),
    ]
}

/// The body of Alertmanager's `GET /api/v2/alerts` at the scenario's end.
pub fn firing(rules: &[AlertingRule], recording: &Recording, run: &Run) -> String {
    let window = Window { start: run.time(-f64::from(WINDOW_MINUTES)), end: run.time(0.0) };
    let grid = Grid::over(window, Some(STEP_SECONDS)).expect("the window is short");
    let mut alerts = Vec::new();
    for rule in rules {
        let found = recording.range(&rule.rule.expression, &Scope::default(), grid);
        for Series { labels, points } in found.expect("the rule is valid") {
            let steps =
                (0..).map(|back| window.end - TimeDelta::seconds(back * i64::from(STEP_SECONDS)));
            let unbroken = points.iter().rev().zip(steps).take_while(|(point, at)| point.at == *at);
            let edited = run.story.changes.iter().find(|it| it.3.contains(&rule.rule.name));
            let since = match (unbroken.last(), edited) {
                (None, _) => continue,
                (_, Some(change)) => run.time(change.0),
                (Some((_, since)), _) if since == window.start => since - TimeDelta::days(3),
                (Some((_, since)), _) => since,
            };
            if since + PENDING <= window.end {
                let firing = Window { start: since + PENDING, end: window.end };
                alerts.push(alert(rule, labels, firing, alerts.len()));
            }
        }
    }
    let mut alerts = Value::from(alerts);
    alerts.sort_all_objects();
    format!("{alerts:#}\n")
}

fn alert(rule: &AlertingRule, mut labels: Labels, firing: Window, number: usize) -> Value {
    labels.remove(METRIC_NAME);
    let fill =
        |text: String, (name, value): (&String, &String)| text.replace(&format!("${name}"), value);
    let summary = labels.iter().fold(rule.summary.clone(), fill);
    labels.insert("alertname".to_owned(), rule.rule.name.clone());
    labels.insert("severity".to_owned(), rule.severity.to_owned());
    json!({
        "labels": labels,
        "annotations": {"summary": summary},
        "fingerprint": format!("{:016x}", number + 1),
        "startsAt": firing.start,
        "updatedAt": firing.end,
        "endsAt": firing.end + TimeDelta::minutes(4),
        "receivers": [{"name": "on-call"}],
        "status": {"state": "active", "silencedBy": [], "inhibitedBy": []},
    })
}

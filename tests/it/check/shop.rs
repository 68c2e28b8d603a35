//! A small incident, written out so that each test can tell what is true of it.

use chrono::TimeDelta;
use sentinel::{
    config::Config,
    domain::*,
    journal::Journal,
    mask::{Key, Masker},
};

pub fn at(clock: &str) -> Timestamp {
    format!("2026-03-04T{clock}Z").parse().unwrap()
}

pub fn window() -> Window {
    Window { start: at("02:30:00"), end: at("03:30:00") }
}

pub fn labels(pairs: &[(&str, &str)]) -> Labels {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

/// A sample every 15 s; `value` is given the minute, and 40 is 03:10.
fn series(pairs: &[(&str, &str)], value: impl Fn(f64) -> f64) -> Series {
    let point = |step: i32| {
        let wobble = 1.0 + 0.01 * f64::from(step % 3 - 1);
        let at = window().start + TimeDelta::seconds(15) * step;
        Point { at, value: value(f64::from(step) / 4.0) * wobble }
    };
    Series { labels: labels(pairs), points: (0..=240).map(point).collect() }
}

fn step(before: f64, after: f64) -> impl Fn(f64) -> f64 {
    move |minute| if minute < 40.0 { before } else { after }
}

fn pattern(service: &str, level: Level, text: (&str, &str), rate: (u32, u32)) -> LogPattern {
    let buckets: Vec<u32> = (0..60).map(|at| if at < 40 { rate.0 } else { rate.1 }).collect();
    let first = Some(at(if rate.0 == 0 { "03:10:07" } else { "02:30:01" }));
    let (service, message) = (service.to_owned(), text.1.to_owned());
    LogPattern {
        example: LogLine {
            at: first,
            service: service.clone(),
            level,
            message,
            fields: labels(&[]),
        },
        service,
        level,
        status: None,
        route: None,
        subject: None,
        durations: Vec::new(),
        template: text.0.to_owned(),
        count: buckets.iter().sum::<u32>().into(),
        buckets,
        first,
        last: Some(at("03:29:58")),
    }
}

pub struct Shop(pub Journal);

impl Shop {
    pub fn empty() -> Self {
        let masker = Masker::new(Key::random().unwrap(), &Config::default().mask).unwrap();
        let journal = Journal::new(masker, Investigation::default());
        let question = "Why is checkout slow?".to_owned();
        let inquiry = Inquiry {
            question,
            page: None,
            scope: Scope::default(),
            window: window(),
            may_widen: false,
        };
        journal.emit(EventKind::Asked(inquiry));
        Self(journal)
    }

    pub fn add(
        &self,
        source: &str,
        query: Query,
        data: Data,
        change: impl FnOnce(&mut Observation),
    ) {
        let mut seen = Observation {
            source: source.into(),
            request: Request { query, window: window(), scope: Scope::default() },
            outcome: if data.is_empty() { Outcome::Empty } else { Outcome::Complete },
            data,
            notes: Vec::new(),
            stale_since: None,
            taken_at: window().end,
        };
        change(&mut seen);
        self.0.add_evidence(Masked::new(seen, self.0.masker()), String::new());
    }

    pub fn metrics(&self, promql: &str, series: Vec<Series>) {
        let query = Query::Metrics { promql: promql.to_owned(), step_seconds: None };
        self.add("prom", query, Data::Metrics(series.into()), |_| {});
    }

    pub fn no_lines(&self, spl: &str, change: impl FnOnce(&mut Observation)) {
        self.add("loki", Query::Logs { spl: spl.to_owned() }, Data::None, change);
    }

    pub fn investigation(&self) -> Investigation {
        self.0.read(Clone::clone)
    }
}

pub fn investigation() -> Investigation {
    let shop = Shop::empty();
    let of = |service| [("service", service)];
    let spiking = |minute| if minute == 50.0 { 3.9 } else { step(0.12, 2.4)(minute) };
    // E1 to E4
    shop.metrics(
        "histogram_quantile(0.99, sum by (service, le) (rate(http_request_duration_seconds_bucket[5m])))",
        vec![series(&of("checkout"), spiking), series(&of("cart"), |_| 0.08), series(&of("orders-db"), step(0.01, 0.03))],
    );
    shop.metrics(
        "http_error_ratio",
        vec![series(&of("checkout"), step(0.002, 0.05)), series(&of("cart"), |_| 0.0)],
    );
    let ramp = |minute: f64| (200.0 + 20.0 * (minute - 20.0).max(0.0)) * 1024.0 * 1024.0;
    shop.metrics(
        "container_memory_working_set_bytes",
        vec![series(&[("pod", "search-579f59597d-wc2lz")], ramp)],
    );
    shop.metrics(
        "sum by (service, status) (rate(http_requests_total[5m]))",
        vec![
            series(&[("service", "checkout"), ("status", "200")], step(100.0, 60.0)),
            series(&[("service", "checkout"), ("status", "503")], step(0.5, 7.0)),
        ],
    );
    // E5
    let patterns = vec![
        pattern(
            "checkout",
            Level::Error,
            ("timeout calling orders-db after <*> ms", "timeout calling orders-db after 5000 ms"),
            (0, 21),
        ),
        pattern(
            "orders-db",
            Level::Error,
            ("remaining connection slots are reserved", "remaining connection slots are reserved"),
            (0, 4),
        ),
        pattern(
            "cart",
            Level::Info,
            ("added item for user <*>", "added item for user 77"),
            (30, 30),
        ),
    ];
    let data = LogPatterns {
        span: window(),
        total_lines: 2300,
        total_patterns: 3,
        readability: Vec::new(),
        patterns,
        paths: Vec::new(),
    };
    shop.add("loki", Query::LogPatterns { service: None }, Data::Patterns(data), |_| {});
    // E6
    let alert = |name: &str, service, state, since| Alert {
        name: name.to_owned(),
        labels: labels(&[("service", service), ("severity", "critical")]),
        annotations: labels(&[]),
        state,
        starts_at: at(since),
        ended_at: None,
        episodes: 1,
    };
    let alerts = vec![
        alert("HighLatency", "checkout", AlertState::Firing, "03:13:00"),
        alert("PoolExhausted", "orders-db", AlertState::Firing, "03:12:00"),
        alert("DiskFilling", "search", AlertState::Resolved, "02:41:00"),
    ];
    shop.add("alertmanager", Query::Alerts, Data::Alerts(alerts), |_| {});
    // E7
    let change = Change {
        at: at("03:08:00"),
        kind: ChangeKind::Deploy,
        service: Some("orders-db".to_owned()),
        summary: "v2.14.0: max_connections 200 -> 20".to_owned(),
        labels: labels(&[]),
    };
    shop.add("git", Query::Changes, Data::Changes(vec![change]), |_| {});
    // E8 to E11
    shop.no_lines("service=cart level=error", |_| {});
    shop.no_lines("level=error", |seen| seen.stale_since = Some(at("03:05:00")));
    shop.no_lines("error", |seen| {
        seen.outcome = Outcome::Partial("one shard did not answer".into())
    });
    shop.add("jaeger", Query::Traces { service: None }, Data::None, |seen| {
        seen.outcome = Outcome::Failed(Failure::unavailable("connection refused"));
    });
    // E12 and E13
    let past = PastIncident {
        id: "old".into(),
        when: at("01:00:00") - TimeDelta::days(30),
        title: "Slow checkout".to_owned(),
        scope: Scope::default(),
        cause: "cart ran out of its 64 connections".to_owned(),
        fix: String::new(),
        fault_type: Default::default(),
        imported_from: None,
    };
    shop.add("memory", Query::Recall { text: "slow".into() }, Data::Recalled(vec![past]), |_| {});
    let body = "If latency is above 9 s, run `pgctl reload`.".to_owned();
    let runbook = Runbook {
        title: "Pool exhausted".to_owned(),
        location: "pool.md".to_owned(),
        exact: true,
        sections: vec![RunbookSection {
            heading: "Mitigation".into(),
            role: SectionRole::Mitigation,
            body,
        }],
    };
    let query = Query::Runbooks { text: "pool".into(), alert: None, url: None };
    shop.add("runbooks", query, Data::Runbooks(vec![runbook]), |_| {});
    // E14
    let cells = |row: &[&str]| row.iter().map(|cell| cell.to_string()).collect::<Vec<_>>();
    let rows = vec![cells(&["checkout", "420"]), cells(&["orders-db", "80"])];
    let table = Table { columns: cells(&["service", "count"]), rows, total_rows: 2 };
    shop.add(
        "loki",
        Query::Logs { spl: "level=error | stats count by service".into() },
        Data::Table(table),
        |_| {},
    );
    shop.0.emit(EventKind::Noted { text: "restarted cart, 6 pods".into(), when: at("03:20:00") });
    shop.investigation()
}

//! A hand-made incident, so that these tests do not change with the analyst's wording.

use std::sync::Arc;

use chrono::TimeDelta;
use sentinel::domain::*;

/// Lets text through as it is: the UI must be safe even if masking were not.
struct Unmasked;

impl Redactor for Unmasked {
    fn redact(&self, _: &mut String) {}
    fn redact_named(&self, _: &str, _: &mut String) {}
}

pub fn at(clock: &str) -> Timestamp {
    format!("2026-03-14T{clock}Z").parse().unwrap()
}

pub fn now() -> Timestamp {
    at("03:20:00")
}

pub fn window() -> Window {
    Window { start: at("02:50:00"), end: now() }
}

pub fn labels(pairs: &[(&str, &str)]) -> Labels {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

fn scope() -> Scope {
    Scope(labels(&[("env", "prod")]))
}

pub fn ids(numbers: &[u32]) -> Vec<EvidenceId> {
    numbers.iter().copied().map(EvidenceId).collect()
}

/// Events, each a little after the one before.
#[derive(Default, Clone)]
pub struct Record {
    pub events: Vec<Event>,
    elapsed: TimeDelta,
    evidence: u32,
}

impl Record {
    pub fn wait(&mut self, millis: i64) -> &mut Self {
        self.elapsed += TimeDelta::milliseconds(millis);
        self
    }

    pub fn add(&mut self, kind: EventKind) -> Seq {
        let seq = Seq(self.events.len() as u32);
        self.events.push(Event { seq, at: now() + self.elapsed, kind });
        seq
    }

    pub fn end(&mut self, began: Seq, result: ActivityResult) {
        self.add(EventKind::Ended { began, result });
    }

    pub fn gather(&mut self, source: &str, query: Query, outcome: Outcome, data: Data) {
        let activity = Activity::Query { source: source.into(), query: query.to_string() };
        let began = self.add(EventKind::Began(activity));
        let failed = matches!(outcome, Outcome::Failed(_));
        let error = outcome.reason().filter(|_| failed).map(str::to_owned);
        self.wait(120).end(began, ActivityResult { error, ..ActivityResult::default() });
        self.evidence += 1;
        let digest = format!("digest of {query}");
        let observation = Observation {
            source: source.into(),
            request: Request { query, window: window(), scope: scope() },
            outcome,
            data,
            notes: Vec::new(),
            stale_since: None,
            taken_at: now(),
        };
        let masked = Masked::new(observation, &Unmasked);
        let evidence = Evidence::new(EvidenceId(self.evidence), masked, digest);
        self.add(EventKind::Gathered(Arc::new(evidence)));
    }

    pub fn investigation(&self) -> Investigation {
        Investigation::replay(self.events.clone())
    }
}

pub fn alert(name: &str, severity: &str, state: AlertState, starts_at: Timestamp) -> Alert {
    Alert {
        name: name.into(),
        labels: labels(&[("env", "prod"), ("severity", severity)]),
        annotations: labels(&[("summary", &format!("What {name} means"))]),
        state,
        starts_at,
        ended_at: None,
        episodes: 1,
    }
}

pub fn status(component: Component, capabilities: &[Capability]) -> Status {
    Status {
        component,
        capabilities: capabilities.to_vec(),
        health: Health::Ok,
        reason: None,
        latency_ms: Some(12),
        next_probe: None,
        injected: None,
    }
}

/// Everything answers but the traces, which were killed from the chaos console.
pub fn health() -> Vec<Status> {
    let source = |name: &str, capability| status(Component::Source(name.into()), &[capability]);
    vec![
        source("prom", Capability::Metrics),
        source("loki", Capability::Logs),
        source("pager", Capability::Alerts),
        Status {
            health: Health::Down,
            reason: Some("connection refused".into()),
            next_probe: Some(at("03:20:14")),
            injected: Some(Fault::Kill),
            ..source("jaeger", Capability::Traces)
        },
        status(Component::Provider("primary".into()), &[]),
    ]
}

pub fn series(service: &str, value: impl Fn(i64) -> f64) -> Series {
    let point =
        |step| Point { at: window().start + TimeDelta::seconds(step * 30), value: value(step) };
    Series { labels: labels(&[("service", service)]), points: (0..=60).map(point).collect() }
}

pub fn promql(text: &str) -> Query {
    Query::Metrics { promql: text.into(), step_seconds: None }
}

pub fn logs(messages: impl IntoIterator<Item = String>) -> Data {
    let line = |message| LogLine {
        at: Some(at("03:08:02")),
        service: "orders".into(),
        level: Level::Error,
        message,
        fields: Labels::new(),
    };
    let lines: Vec<_> = messages.into_iter().map(line).collect();
    let pattern = LogPattern {
        service: "orders".into(),
        level: Level::Error,
        template: "no connection after <*> ms".into(),
        status: None,
        route: None,
        subject: None,
        durations: Vec::new(),
        count: 1204,
        buckets: (0..30).map(|slice: u32| slice.saturating_sub(17) * 9).collect(),
        first: Some(at("03:08:02")),
        last: Some(now()),
        example: lines[0].clone(),
    };
    let total_lines = 1204.max(lines.len() as u64);
    let summary = LogPatterns {
        span: window(),
        patterns: vec![pattern],
        paths: vec![],
        total_lines,
        total_patterns: 1,
        readability: Vec::new(),
    };
    Data::Logs(LogData { lines, summary })
}

fn reason(text: &str, evidence: &[u32]) -> Reason {
    let since = Some(at("03:08:00"));
    Reason {
        text: text.into(),
        evidence: ids(evidence),
        signal: "s".into(),
        strength: 1.0,
        depth: None,
        since,
    }
}

pub fn findings() -> Findings {
    let suspect = |name: &str, summary: &str, reasons: Vec<Reason>| Suspect {
        name: name.into(),
        summary: summary.into(),
        score: 1.0,
        since: Some(at("03:08:00")),
        evidence: reasons.iter().flat_map(|reason| reason.evidence.clone()).collect(),
        reasons,
        ..Suspect::default()
    };
    let latency = reason("`orders` latency rose from 40 ms to 1.8 s.", &[1]);
    let errors = reason("`orders` logged 1,204 new errors.", &[2]);
    let slow = reason("`checkout` latency rose from 90 ms to 900 ms.", &[1]);
    Findings {
        verdict: Verdict::CauseFound,
        suspects: vec![
            suspect("orders", "It ran out of connections after a deploy.", vec![latency, errors]),
            suspect("checkout", "It is slow, and calls orders.", vec![slow.clone()]),
        ],
        onset: Some(at("03:08:00")),
        window: Some(window()),
        symptoms: vec![slow],
        chain: vec!["orders".into(), "checkout".into()],
        ruled_out: vec![reason("`search` did not change.", &[1])],
        settled: true,
        ..Findings::default()
    }
}

pub fn report(answer: &str, claims: &[(&str, Check)]) -> Report {
    let claim = |(text, check): &(&str, Check)| {
        let start = answer.find(text).unwrap();
        Claim {
            text: text.to_string(),
            span: start..start + text.len(),
            evidence: Vec::new(),
            check: *check,
            reason: (*check == Check::Unsupported).then(|| "E1 holds no 97%".to_owned()),
        }
    };
    Report {
        answered_by: "primary".into(),
        answer: answer.into(),
        verdict: Verdict::CauseFound,
        suspects: findings().suspects,
        claims: claims.iter().map(claim).collect(),
        blind_spots: vec![BlindSpot {
            source: "jaeger".into(),
            reason: "connection refused".into(),
            window: Some(window()),
        }],
        runbooks: vec![RunbookLink { title: "Slow checkout".into(), location: "slow.md".into() }],
    }
}

pub fn proposal(command: &str, ruling: Ruling) -> EventKind {
    let reason = "it cannot be undone".into();
    let verdict = GateVerdict {
        objections: vec![Objection { ruling, rule: "irreversible".into(), reason }],
        risk: Some(Risk { score: 45.0, confidence: 0.8 }),
    };
    let call = ActionCall { action: "rollback".into(), parameters: Labels::new() };
    EventKind::Proposed(Box::new(Proposal {
        id: "p1".into(),
        agent: "sentinel".into(),
        scope: scope(),
        summary: "Roll back `orders`.".into(),
        why: "It broke two minutes after its deploy.".into(),
        evidence: ids(&[1, 4]),
        risk: "Requests in flight fail.".into(),
        undo: "Deploy v2.4.0 again.".into(),
        verify: "Latency falls below 100 ms.".into(),
        doubts: vec!["Traces could not be read.".into()],
        action: Some(GatedAction { call, command: command.into(), verdict }),
        runbook_excerpts: Vec::new(),
        check: RecoveryCheck::SuspectRecovers,
        expires_at: Some("2999-01-01T00:00:00Z".parse().unwrap()),
        absent_labels: Default::default(),
        cli_flags: Vec::new(),
        sender_command: None,
    }))
}

pub fn ask(record: &mut Record, question: &str) {
    let (question, scope) = (question.to_owned(), scope());
    record.add(EventKind::Asked(Inquiry {
        question,
        page: None,
        scope,
        window: window(),
        may_widen: false,
    }));
}

pub fn asked(origin: Origin) -> Record {
    let mut record = Record::default();
    let (id, title) = ("0314-0320-abc123".into(), "CheckoutSlow".into());
    record.add(EventKind::Started { id, title, origin, profile: ProfileVersion(0) });
    ask(&mut record, "Why is checkout slow?");
    record
}

/// E1 metrics, E2 logs, E3 alerts, E4 changes, E5 failed traces, E6 a runbook, E7 history, E8 a table.
pub fn swept(origin: Origin) -> Record {
    let mut record = asked(origin);
    let sweep = record.add(EventKind::Began(Activity::Sweep));
    let step = |before: f64, after: f64| move |step| if step < 36 { before } else { after };
    let latency = vec![
        series("search", |step| if (10..20).contains(&step) { f64::NAN } else { 0.3 }),
        series("checkout", step(0.09, 0.9)),
        series("orders", step(0.04, 1.8)),
    ];
    let mut gather = |source, query, data| record.gather(source, query, Outcome::Complete, data);
    gather("prom", promql("max by (service) (latency_seconds)"), Data::Metrics(latency.into()));
    let messages =
        ["no connection after 3000 ms", "接続がありません 🙂\n\tat Pool.take(Pool.java:88)"];
    gather("loki", Query::Logs { spl: "level=error".into() }, logs(messages.map(str::to_owned)));
    let page = alert("CheckoutSlow", "critical", AlertState::Firing, at("03:13:00"));
    gather("pager", Query::Alerts, Data::Alerts(vec![page]));
    let deploy = Change {
        at: at("03:06:00"),
        kind: ChangeKind::Deploy,
        service: Some("orders".into()),
        summary: "v2.4.0".into(),
        labels: Labels::new(),
    };
    gather("git", Query::Changes, Data::Changes(vec![deploy]));
    let refused = Outcome::Failed(Failure::unavailable("connection refused"));
    record.gather("jaeger", Query::Traces { service: None }, refused, Data::None);
    let mut gather = |source, query, data| record.gather(source, query, Outcome::Complete, data);
    let body = "1. Roll back:\n   ```\n   deploy undo orders\n   ```\n2. Watch the pool.".into();
    let sections =
        vec![RunbookSection { heading: "Mitigation".into(), role: SectionRole::Mitigation, body }];
    let runbook = Runbook {
        title: "Slow checkout".into(),
        location: "slow.md".into(),
        exact: true,
        sections,
    };
    gather(
        "wiki",
        Query::Runbooks { text: "slow".into(), alert: None, url: None },
        Data::Runbooks(vec![runbook]),
    );
    let past = PastIncident {
        id: "0101-0000-aaaaaa".into(),
        when: now() - TimeDelta::days(40),
        title: "Orders stalled".into(),
        scope: scope(),
        cause: "a small pool".into(),
        fix: "a larger pool".into(),
        fault_type: Default::default(),
        imported_from: None,
    };
    gather("memory", Query::Recall { text: "orders".into() }, Data::Recalled(vec![past]));
    let rows =
        [["orders", "1204"], ["注文", "7"]].map(|row| row.map(str::to_owned).to_vec()).to_vec();
    let table = Table { columns: vec!["service".into(), "count".into()], rows, total_rows: 9 };
    gather("loki", Query::Logs { spl: "* | stats count by service".into() }, Data::Table(table));
    record.add(EventKind::Found(findings()));
    record.end(sweep, ActivityResult::default());
    record
}

pub fn model_step(step: u32) -> EventKind {
    let tools = vec!["query_metrics".into(), "search_logs".into()];
    EventKind::Began(Activity::Model {
        provider: "primary".into(),
        model: "nemo".into(),
        step,
        tools,
    })
}

const ANSWER: &str = "\
**orders** ran out of connections [E2]. Its CPU is at 97% [E1].

| Service | Before | After |
|---|---|---|
| orders | 40 ms | 1.8 s [E1] |

- Roll back the deploy.

```
deploy undo orders
```";

pub fn answered(origin: Origin) -> Record {
    let mut record = swept(origin);
    let began = record.add(model_step(1));
    let usage =
        Usage { input_tokens: 2100, output_tokens: 180, estimated: false, cost: Some(0.0031) };
    let reasoning = Some("The pool errors began right after the deploy.".into());
    record
        .wait(1500)
        .end(began, ActivityResult { usage: Some(usage), reasoning, ..Default::default() });
    record.add(EventKind::Scored(StepScore {
        step: 1,
        score: 0.35,
        faults: vec![StepFault::Looping],
    }));
    let reason = "it repeated a call".into();
    record.add(EventKind::Intervened { intervention: Intervention::Reprompt, reason });
    record.add(EventKind::Reported(report(
        ANSWER,
        &[
            ("**orders** ran out of connections [E2].", Check::Verified),
            ("Its CPU is at 97% [E1].", Check::Unsupported),
            ("| orders | 40 ms | 1.8 s [E1] |", Check::Verified),
            ("Roll back the deploy.", Check::Unchecked),
        ],
    )));
    record.add(proposal("deploy undo orders", Ruling::Review));
    record
}

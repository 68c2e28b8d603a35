//! An agent on real log files, in which `cart` fails, and on a metrics source that a test controls.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use sentinel::{
    agent::Agent,
    config::Config,
    domain::*,
    health::Board,
    journal::Journal,
    llm::Chain,
    mask::Masker,
    sources::{self, Backend, Collector, Connection, ExternalTool, Reading},
};
use serde_json::json;
use tokio::sync::{Barrier, Semaphore};

use crate::support::{
    User,
    model::{Model, Reply, Seen},
};

/// Answers any PromQL with 200 series of its own, and has two external tools.
pub struct Gauges {
    pub down: AtomicBool,
    /// Queries named `meet…` answer only in pairs.
    meeting: Barrier,
    /// The sweep's list of changes waits until this is closed.
    pub gate: Semaphore,
}

#[async_trait]
impl Backend for Gauges {
    fn capabilities(&self) -> Vec<Capability> {
        vec![Capability::Metrics, Capability::Changes, Capability::External]
    }

    async fn probe(&self) -> Result<String, Failure> {
        match self.down.load(Ordering::SeqCst) {
            true => Err(Failure::unavailable("connection refused")),
            false => Ok(String::new()),
        }
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        self.probe().await?;
        let at = request.window.end;
        let data = match &request.query {
            Query::Metrics { promql, .. } => {
                if promql.starts_with("meet") {
                    self.meeting.wait().await;
                }
                let series = |pod| Series {
                    labels: [("pod".to_owned(), format!("{promql}-{pod}"))].into(),
                    points: vec![Point { at, value: f64::from(pod) }],
                };
                Data::Metrics((0..200).map(series).collect::<Vec<_>>().into())
            }
            Query::Changes => {
                drop(self.gate.acquire().await);
                let (kind, summary) = (ChangeKind::Other, "the late change".to_owned());
                let at = request.window.start;
                Data::Changes(vec![Change {
                    at,
                    kind,
                    service: None,
                    summary,
                    labels: Labels::new(),
                }])
            }
            Query::External { tool, arguments } => Data::Text(format!("ran {tool} on {arguments}")),
            _ => Data::Catalog(Vec::new()),
        };
        Ok(data.into())
    }

    fn external_tools(&self) -> Vec<ExternalTool> {
        let tool = |name: &str| ExternalTool {
            name: name.to_owned(),
            description: String::new(),
            schema: json!({"type": "object"}),
        };
        vec![tool("pods.list"), tool("search_logs")]
    }
}

impl Gauges {
    pub fn new() -> Arc<Self> {
        let gauges = Self::gated();
        gauges.gate.close();
        gauges
    }

    pub fn gated() -> Arc<Self> {
        Arc::new(Self { down: false.into(), meeting: Barrier::new(2), gate: Semaphore::new(0) })
    }
}

pub struct Rig {
    pub agent: Agent,
    _user: User,
}

impl Rig {
    pub fn on(model: &Model) -> Self {
        Self::new(&model.toml("primary"))
    }

    /// `toml` begins inside `[limits]`.
    pub fn new(toml: &str) -> Self {
        Self::with(toml, Gauges::new(), "")
    }

    /// `logged` is added to each of `cart`'s errors.
    pub fn with(toml: &str, gauges: Arc<Gauges>, logged: &str) -> Self {
        let user = User::default();
        let patient = if toml.contains("head_start") { "" } else { "sweep_head_start = \"2m\"" };
        let logs = user.with_failing_cart(logged);
        let text = format!("{logs}[limits]\nsource_call = \"2m\"\n{patient}\n{toml}");
        let config = Config::parse(&text, Path::new("config.toml")).unwrap();
        let journal = Journal::new(Masker::default(), Investigation::default());
        let logs = sources::connect(&config.sources[0], journal.masker()).unwrap();
        let board = Board::new(journal, config.limits);
        let agent = Agent {
            collector: Collector::new(&board, vec![logs, Connection::new("prom".into(), gauges)]),
            chain: Chain::new(&config.providers, &board).unwrap(),
            profile: Arc::default(),
            extra_tools: Vec::new(),
        };
        Self { agent, _user: user }
    }

    pub fn taught(mut self, lessons: Vec<Lesson>) -> Self {
        self.agent.profile = Arc::new(Profile { lessons, ..Profile::default() });
        self
    }

    pub fn journal(&self) -> &Journal {
        self.agent.collector.journal()
    }

    pub async fn ask(&self) -> Report {
        self.ask_about("Why is cart failing?").await
    }

    pub async fn ask_about(&self, question: &str) -> Report {
        let inquiry = Inquiry {
            question: question.to_owned(),
            page: None,
            scope: Scope::default(),
            window: Window::ending(Utc::now(), TimeDelta::minutes(50)),
            may_widen: false,
        };
        self.journal().emit(EventKind::Asked(inquiry.clone()));
        let report = self.agent.investigate(&inquiry).await;
        self.journal().emit(EventKind::Reported(report.clone()));
        report
    }

    pub fn events<T>(&self, pick: impl Fn(&EventKind) -> Option<T>) -> Vec<T> {
        self.journal().read(|state| state.events.iter().filter_map(|one| pick(&one.kind)).collect())
    }

    pub fn interventions(&self) -> Vec<Intervention> {
        self.events(|event| match event {
            EventKind::Intervened { intervention, .. } => Some(*intervention),
            _ => None,
        })
    }

    pub fn health(&self, name: &str) -> Health {
        let health = self.agent.collector.board().snapshot();
        health.iter().find(|status| status.component.name() == name).unwrap().health
    }

    pub async fn until_usable(&self, name: &str) {
        let mut changes = self.agent.collector.board().changes();
        let usable = async {
            while !self.health(name).is_usable() {
                changes.changed().await.unwrap();
            }
        };
        tokio::time::timeout(std::time::Duration::from_mins(3), usable).await.unwrap();
    }
}

pub fn metrics(promql: impl ToString) -> Reply {
    Reply::call("query_metrics", json!({"query": promql.to_string()}))
}

pub fn logs(spl: &str) -> Reply {
    Reply::call("search_logs", json!({"query": spl}))
}

pub fn done() -> Reply {
    Reply::say("It is inconclusive.")
}

/// Searches the logs with `spl`, then gives `answer` with that evidence's id in place of `ID`.
pub fn searching(spl: &'static str, answer: &'static str) -> impl Fn(&Seen) -> Reply {
    move |seen| match seen.evidence_with(&format!("logs: {spl} (")) {
        Some(id) => Reply::say(answer.replace("ID", &id)),
        None => logs(spl),
    }
}

pub const ERRORS: &str = "level=error";
pub const SOUND: &str = "cart logged \"cannot reach the session store\" [ID].\n\nCause: cart [ID]";

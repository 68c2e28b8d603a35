//! Breakers around a back end that does as the test says.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use futures::future::join_all;
use sentinel::{
    config::Limits,
    domain::*,
    health::Board,
    journal::Journal,
    sources::{Backend, Collector, Connection, Reading},
};
use tokio::sync::watch;

/// Answers while `open` is true, and waits while it is not. The query names the outcome.
struct Puppet {
    open: watch::Sender<bool>,
    in_flight: AtomicUsize,
    most_in_flight: AtomicUsize,
}

#[async_trait]
impl Backend for Puppet {
    fn capabilities(&self) -> Vec<Capability> {
        vec![Capability::Logs]
    }

    async fn probe(&self) -> Result<String, Failure> {
        self.open.subscribe().wait_for(|open| *open).await.unwrap();
        Ok(String::new())
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        self.most_in_flight.fetch_max(self.in_flight.fetch_add(1, SeqCst) + 1, SeqCst);
        self.probe().await?;
        tokio::time::sleep(Duration::from_millis(5)).await;
        self.in_flight.fetch_sub(1, SeqCst);
        let answer = Reading::from(Data::Text("an answer".into()));
        match request.query.to_string().as_str() {
            "bad" => Err(Failure::bad_query("no such field")),
            "costly" => Err(Failure::new(FailureKind::Timeout, "too much data")),
            "broken" => Err(Failure::unavailable("500")),
            "old" => {
                Ok(Reading { newest: Some(request.window.end - TimeDelta::minutes(10)), ..answer })
            }
            "new" => Ok(Reading { newest: Some(request.window.end), ..answer }),
            _ => Ok(answer),
        }
    }
}

struct Rig {
    collector: Collector,
    puppet: Arc<Puppet>,
}

impl Rig {
    fn new(breaker_cooldown: Duration) -> Self {
        let limits =
            Limits { probe: Duration::from_millis(200), breaker_cooldown, ..Limits::default() };
        let board = Board::new(Journal::new(Default::default(), Investigation::default()), limits);
        let puppet = Arc::new(Puppet {
            open: watch::Sender::new(true),
            in_flight: 0.into(),
            most_in_flight: 0.into(),
        });
        Self {
            collector: Collector::new(&board, vec![Connection::new("logs".into(), puppet.clone())]),
            puppet,
        }
    }

    async fn ask(&self, spl: &str) -> Arc<Evidence> {
        let window = Window::ending(Utc::now(), TimeDelta::hours(1));
        self.collector
            .gather(
                &"logs".into(),
                Request { query: Query::Logs { spl: spl.into() }, window, scope: Scope::default() },
            )
            .await
    }

    fn health(&self) -> Health {
        self.collector.board().snapshot()[0].health
    }

    async fn until(&self, reached: impl Fn() -> bool) {
        let waiting = async {
            while !reached() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), waiting).await.unwrap();
    }
}

const LONG: Duration = Duration::from_secs(600);

#[tokio::test]
async fn bad_and_costly_queries_never_open_it_but_three_server_errors_do() {
    let rig = Rig::new(LONG);
    for query in ["bad", "costly"]
        .repeat(5)
        .into_iter()
        .chain(["broken", "broken", "fine", "broken", "bad", "broken"])
    {
        rig.ask(query).await;
        assert_eq!(rig.health(), Health::Ok, "{query}");
    }
    rig.ask("broken").await;
    assert_eq!(rig.health(), Health::Down);
    assert_eq!(rig.ask("fine").await.outcome.word(), "failed");
}

#[tokio::test]
async fn a_hang_opens_it_and_the_late_result_still_becomes_evidence() {
    let rig = Rig::new(Duration::from_millis(50));
    rig.puppet.open.send_replace(false);
    let calls = join_all((0..9).map(|_| rig.ask("fine"))).await;
    assert!(calls.iter().all(|evidence| evidence.outcome.word() == "failed"));
    assert!(rig.collector.usable(Capability::Logs).is_empty());

    rig.puppet.open.send_replace(true);
    let late = || {
        rig.collector.journal().read(|state| {
            state.evidence.iter().any(|evidence| evidence.outcome == Outcome::Complete)
        })
    };
    rig.until(|| late() && rig.health().is_usable()).await;
}

#[tokio::test]
async fn at_most_four_calls_are_in_flight() {
    let rig = Rig::new(LONG);
    assert!(
        join_all((0..20).map(|_| rig.ask("fine"))).await.iter().all(|evidence| evidence.is_whole())
    );
    assert_eq!(rig.puppet.most_in_flight.load(SeqCst), 4);
}

#[tokio::test]
async fn injected_faults_count_and_lift() {
    for fault in [Fault::Kill, Fault::Hang, Fault::Flap] {
        let rig = Rig::new(LONG);
        let breaker = rig.collector.board().breakers().remove(0);
        breaker.inject(Some(fault));
        rig.until(|| rig.health() == Health::Down).await;
        breaker.inject(None);
        rig.until(|| rig.health().is_usable()).await;
        assert!(rig.ask("fine").await.is_whole());
    }
}

#[tokio::test]
async fn an_open_breaker_admits_one_probe_at_a_time() {
    let rig = Rig::new(Duration::from_millis(1));
    let breaker = rig.collector.board().register(Component::Provider("model".into()), Vec::new());
    breaker.admit().unwrap().tripped(&Failure::unavailable("down"), Duration::ZERO);
    breaker.probe_due(LONG).await;
    let probe = breaker.admit().unwrap();
    assert!(breaker.admit().is_err());
    assert_eq!(breaker.status().health, Health::Probing);
    probe.succeeded();
    assert!(breaker.admit().is_ok() && breaker.admit().is_ok());
}

#[tokio::test]
async fn old_data_makes_a_source_stale_until_new_data_comes() {
    let rig = Rig::new(LONG);
    assert!(!rig.ask("old").await.is_whole());
    assert_eq!(rig.health(), Health::Stale);
    assert!(rig.ask("new").await.is_whole());
    assert_ne!(rig.health(), Health::Stale);
}

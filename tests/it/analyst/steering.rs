//! The question, dismissals and lessons steer the ranking.

use sentinel::{
    domain::{Command, EventKind, Fault, Findings, Lesson, Origin, Profile, Reason, Scope, Update},
    engine::{Engine, Setup},
};

use super::{
    assert_says,
    estate::{Estate, MINUTE, Pod},
    outcome,
};
use crate::support::{
    User,
    model::{Model, Reply},
};

/// `search` burns more CPU than `ledger` does, and neither calls the other.
fn two_faults(pod: &mut Pod) {
    match pod.service {
        "search" if pod.ago < 5 * MINUTE => pod.cpu = 2.0,
        "ledger" if pod.ago < 5 * MINUTE => pod.cpu = 1.4,
        _ => {}
    }
}

pub async fn sweep(
    estate: Estate,
    budget: usize,
    lessons: Vec<Lesson>,
    then: Option<Command>,
) -> Findings {
    let user = User::default();
    let mut setup = Setup {
        origin: Origin::Scenario { folder: estate.record(&user, "incident", &[]) },
        profile: Some(Profile { lessons, ..Profile::default() }),
        ..Setup::default()
    };
    setup.config.limits.sweep_queries = budget;
    let mut engine = Engine::start(&setup).unwrap();
    engine.ask(String::new(), None, |_| {}).await.unwrap();
    if let Some(command) = then {
        engine.commands.send(command).await.unwrap();
        engine.ask("And now?".to_owned(), None, |_| {}).await.unwrap();
    }
    engine.journal().read(|state| state.findings.clone())
}

async fn leader(lessons: Vec<Lesson>, then: Option<Command>) -> String {
    sweep(Estate::new(two_faults), 90, lessons, then).await.suspects[0].name.clone()
}

#[test]
fn naming_a_service_narrows_the_answer_to_what_it_depends_on() {
    let report = Estate::new(two_faults).ask(&[], &["What is wrong with orders?"]);
    assert_eq!(outcome(&report), ("inconclusive", "ledger"));
    assert_says(&report, "`orders`, which you asked about");
}

#[tokio::test]
async fn a_dismissal_counts_in_the_next_sweep_and_a_note_does_not() {
    assert_eq!(leader(Vec::new(), None).await, "search");
    assert_eq!(leader(Vec::new(), Some(Command::Dismiss("search".into()))).await, "ledger");
    let note = Command::Note("ledger is not the problem".into());
    assert_eq!(leader(Vec::new(), Some(note)).await, "search");
    let report = Estate::new(two_faults).ask(&[], &["--dismiss", "search"]);
    assert_eq!(outcome(&report).1, "ledger");
}

#[tokio::test]
async fn a_signal_is_ignored_only_up_to_the_strength_that_was_learnt() {
    let ignore = |up_to| {
        let signal = "container_cpu_usage_seconds_total".to_owned();
        vec![Lesson::IgnoreSignal {
            service: "search".to_owned(),
            signal,
            up_to,
            scope: Default::default(),
        }]
    };
    assert_eq!(leader(ignore(9.0), None).await, "ledger");
    assert_eq!(leader(ignore(0.5), None).await, "search");
}

#[tokio::test]
async fn a_lesson_applies_only_in_its_scope_and_is_named() {
    let get_findings = async |scope| {
        let signal = "container_cpu_usage_seconds_total".to_owned();
        let lesson =
            Lesson::IgnoreSignal { service: "search".to_owned(), signal, up_to: 9.0, scope };
        sweep(Estate::new(two_faults), 90, vec![lesson], None).await
    };
    let applied = get_findings(Scope::default()).await;
    assert_eq!(
        applied.lessons,
        ["analyst: in search, ignore container_cpu_usage_seconds_total up to strength 9.00"]
    );
    let elsewhere = get_findings(Scope([("cluster".to_owned(), "eu".to_owned())].into())).await;
    assert_eq!(elsewhere.suspects[0].name, "search");
    assert!(elsewhere.lessons.is_empty());
}

#[tokio::test]
async fn a_lesson_does_not_mute_a_symptom() {
    let estate = || Estate::new(super::estate::slow_ledger);
    let before = sweep(estate(), 90, Vec::new(), None).await;
    let build_lesson = |reason: &Reason| Lesson::IgnoreSignal {
        service: "ledger".to_owned(),
        signal: reason.signal.clone(),
        up_to: 99.0,
        scope: Scope::default(),
    };
    let lessons: Vec<_> = before.suspects[0].reasons.iter().map(build_lesson).collect();
    assert!(!lessons.is_empty());
    assert_eq!(sweep(estate(), 90, lessons, None).await.suspects[0].name, "ledger");
}

#[tokio::test]
async fn a_learnt_call_joins_the_chain() {
    let estate = Estate { has_graph: false, ..Estate::new(super::estate::slow_ledger) };
    let call = Lesson::Dependency { caller: "orders".to_owned(), callee: "ledger".to_owned() };
    assert_eq!(sweep(estate, 90, vec![call], None).await.chain, ["ledger", "orders"]);
}

#[tokio::test]
async fn a_learnt_metric_is_read_whatever_the_budget() {
    let metric = Lesson::SweepMetric { metric: "container_cpu_usage_seconds_total".to_owned() };
    assert!(sweep(Estate::new(two_faults), 4, Vec::new(), None).await.suspects.is_empty());
    assert_eq!(
        sweep(Estate::new(two_faults), 4, vec![metric], None).await.suspects[0].name,
        "search"
    );
}

#[tokio::test]
async fn findings_do_not_wait_for_a_hung_source() {
    let user = User::default();
    let mut setup = Setup {
        origin: Origin::Scenario { folder: Estate::new(two_faults).record(&user, "incident", &[]) },
        chaos: vec![("alerts".to_owned(), Fault::Hang)],
        ..Setup::default()
    };
    let patience = std::time::Duration::from_secs(120);
    (setup.config.limits.probe, setup.config.limits.source_call) = (patience, patience);
    let mut engine = Engine::start(&setup).unwrap();
    engine.commands.send(Command::Ask { question: String::new(), page: None }).await.unwrap();
    loop {
        if let Update::Event(event) = engine.updates.recv().await.unwrap()
            && let EventKind::Found(findings) = event.kind
            && !findings.suspects.is_empty()
        {
            let heard = engine
                .journal()
                .read(|state| state.evidence.iter().any(|it| it.source.as_str() == "alerts"));
            return assert!(!findings.settled && !heard);
        }
    }
}

#[test]
fn true_facts_about_a_victim_make_no_cause_and_the_analysts_own_is_shown() {
    let (user, estate) = (User::default(), Estate::new(super::estate::slow_ledger));
    let folder = estate.record(&user, "incident", &[]);
    // Evidence is numbered as it arrives, so the id must come from this run's own prompt.
    let model = Model::with(|seen| {
        let prompt = seen.text();
        let fact = prompt.lines().find(|line| line.contains("`web` mean")).unwrap();
        Reply::say(format!("{fact}\n\nCause: web {}", &fact[fact.rfind("[E").unwrap()..]))
    });
    let ask = [&["--scenario", &folder][..], &model.flags()].concat();

    let report = user.ask(&ask);
    assert_eq!(report["claims"][0]["check"], "verified");
    assert_eq!(outcome(&report), ("inconclusive", "web"));
    let printed = user.stdout(&[&["ask"][..], &ask].concat());
    assert!(
        printed.contains("the built-in analyst finds the cause in ledger:\n- `ledger`"),
        "{printed}"
    );
    assert!(user.stdout(&["ask", "--scenario", &folder]).contains("CAUSE FOUND: ledger ("));
}

#[test]
fn a_runbook_that_the_page_names_is_followed_though_a_search_found_it_first() {
    let (user, estate) = (User::default(), Estate::new(super::estate::slow_ledger));
    let folder =
        estate.record(&user, "incident", &[estate.alert("WebSlow", "web", "critical", 8 * MINUTE)]);
    user.write(
        "incident/runbooks/WebSlow.md",
        "# WebSlow\n## Mitigation\nSee ledger's http request duration.",
    );
    assert_says(&user.ask(&["--scenario", &folder]), "Follow the runbook `WebSlow`");
}

#[test]
fn the_answer_says_when_the_fault_is_over() {
    let estate = Estate::new(|pod| {
        if pod.is("ledger", 20 * MINUTE) && pod.ago > 8 * MINUTE {
            pod.latency = 0.8;
        }
    });
    let report = estate.ask(&[estate.alert("Slow", "web", "critical", 18 * MINUTE)], &[]);
    assert_eq!(outcome(&report).1, "ledger");
    assert_says(&report, "Its signals are back to normal");
}

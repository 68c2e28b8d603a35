//! Each screen as text. Review changes with `cargo insta review`.

use chrono::TimeDelta;
use insta::assert_snapshot;
use sentinel::{
    domain::*,
    learn::{self, Graded, Version},
    store::Summary,
    tui::{Effect, Learnt, Opening, Reply, Study},
};

use super::{
    incident::{self, alert, at},
    screen::Screen,
};

pub fn paged() -> Screen {
    let mut screen = Screen::start();
    let mut other_pod = alert("PodRestarting", "warning", AlertState::Firing, at("03:15:00"));
    other_pod.labels.insert("pod".into(), "orders-2".into());
    let alerts = vec![
        alert(
            "DiskSlowlyFilling",
            "critical",
            AlertState::Firing,
            at("03:00:00") - TimeDelta::days(9),
        ),
        alert("QueueLong", "warning", AlertState::Firing, at("01:00:00")),
        alert("PodRestarting", "warning", AlertState::Firing, at("03:16:00")),
        alert("BackupLate", "critical", AlertState::Silenced, at("03:19:00")),
        alert("CheckoutSlow", "critical", AlertState::Firing, at("03:13:00")),
        other_pod,
    ];
    screen.app.update(Update::Pages { alerts, problems: vec!["pagerduty: timed out".into()] });
    screen
}

pub fn history() -> Reply {
    let summary = |id: &str, origin, state, verdict| Summary {
        id: id.into(),
        started: at("01:02:00"),
        title: format!("Incident {id}"),
        origin,
        state,
        verdict,
        suspect: Some("orders".into()),
        confirmed: None,
    };
    Reply::History(vec![
        summary("one", Origin::Live, IncidentState::Resolved, Some(Verdict::CauseFound)),
        summary("two", Origin::Demo { name: "demo".into() }, IncidentState::Open, None),
    ])
}

#[test]
fn start_screens() {
    assert_snapshot!("welcome", Screen::new(Opening::default(), true).text());
    assert_snapshot!("start", paged().text());
    assert_snapshot!("start_unfolded", paged().keys("End Enter Down").text());
}

#[test]
fn overview() {
    let demo = Origin::Demo { name: "demo".into() };
    assert_snapshot!("sweeping", Screen::of(&incident::asked(demo)).text());
    let mut record = incident::swept(Origin::Live);
    record.add(incident::model_step(1));
    let mut streaming = Screen::of(&record);
    streaming.app.update(Update::Draft("**orders** ran out of conn".into()));
    streaming.app.update(Update::Unsaved(Some("the disk is full".into())));
    assert_snapshot!("streaming", streaming.text());
    assert_snapshot!("overview", Screen::answered().text());
    assert_snapshot!("overview_wide", Screen::answered().sized(200, 60).text());
    assert_snapshot!("findings_zoomed", Screen::answered().keys("z").text());
    assert_snapshot!("answer_zoomed", Screen::answered().keys("Tab z").text());
}

#[test]
fn evidence() {
    let mut screen = Screen::answered();
    assert_snapshot!("evidence", screen.keys("2").text());
    screen.keys("Enter");
    for kind in ["chart", "logs", "alerts", "changes", "failed", "runbook", "recalled", "table"] {
        assert_snapshot!(format!("evidence_{kind}"), screen.text());
        screen.keys("Right");
    }
}

#[test]
fn timeline() {
    let mut screen = Screen::answered();
    assert_snapshot!("timeline", screen.keys("3 Up Up Up Up").text());
    assert_snapshot!("timeline_wide", screen.sized(160, 26).text());
}

#[test]
fn fix() {
    assert_snapshot!("fix", Screen::answered().keys("4").text());
    assert_snapshot!("fix_confirm", Screen::answered().keys("4 A").text());
}

#[test]
fn learning() {
    let Reply::History(summaries) = history() else { unreachable!() };
    let graded = |summary| Graded { summary, flaws: Vec::new(), is_case: true };
    let lesson = Lesson::SweepMetric { metric: "queue_depth".into() };
    let diff = vec![format!("+ {lesson}")];
    let profile = Profile {
        version: ProfileVersion(1),
        parent: Some(ProfileVersion(0)),
        lessons: vec![lesson],
    };
    let saved =
        SavedProfile { profile, created: Some(at("02:00:00")), reason: "for case one".into() };
    let (runs, versions) =
        (summaries.into_iter().map(graded).collect(), vec![Version { saved, active: true }]);
    let mut screen = Screen::answered();
    screen.keys("L").does(&[Effect::Study(Study::Look)]);
    screen.app.reply(Reply::Studied(Ok(Learnt { runs, versions, diff, news: Vec::new() })));
    screen.keys("B y").does(&[Effect::Study(Study::RollBack)]);
    screen.keys("W").types("No fault").keys("Enter");
    screen.does(&[Effect::Study(Study::Correct("one".into(), Truth::NoFault))]);
    screen.keys("Enter").does(&[Effect::Study(Study::Learn(vec!["one".into()]))]);
    screen.app.reply(Reply::Studying(learn::Progress {
        doing: "Replaying cases".into(),
        done: 3,
        total: 4,
    }));
    assert_snapshot!("learning", screen.text());
}

#[test]
fn overlays() {
    assert_snapshot!("chaos", Screen::answered().keys("c End Up").text());
    assert_snapshot!("help", Screen::answered().keys("?").text());
    assert_snapshot!("query", Screen::answered().keys("2 e").text());
    let mut screen = Screen::answered();
    screen.keys("H").app.reply(history());
    assert_snapshot!("history", screen.text());
}

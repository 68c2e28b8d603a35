//! Stored investigations: replay, crashes, rivals and newer versions.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
    time::{Duration, Instant},
};

use chrono::Utc;
use sentinel::{
    domain::*,
    store::{Recorder, Store},
};
use serde_json::Value;

use crate::support::User;

#[test]
fn resume_replays_the_same_report_with_the_sources_gone() {
    let user = User::default();
    user.configure(&user.with_failing_cart(""));
    let asked = user.ask(&[]);
    std::fs::remove_dir_all(user.home().join("logs")).unwrap();
    user.stdout(&["demo"]);
    let id = asked["id"].as_str().unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(&user.stdout(&["resume", "--json", &id[id.len() - 6..]]))
            .unwrap(),
        asked
    );
    assert!(user.stdout(&["resume"]).contains(SYNTHETIC_NOTICE));
    assert_eq!(user.stdout(&["history"]).lines().count(), 2);
}

#[test]
fn nan_and_infinities_survive() {
    let at = Timestamp::from_timestamp_millis(1_234).unwrap();
    let points = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.1 + 0.2, 1e-300]
        .map(|value| Point { at, value });
    let read: Vec<Point> = serde_json::from_str(&serde_json::to_string(&points).unwrap()).unwrap();
    assert_eq!(format!("{read:?}"), format!("{points:?}"));
}

#[test]
fn a_newer_store_or_event_is_refused_and_left_alone() {
    let user = User::default();
    user.stdout(&["demo"]);
    user.database().execute("UPDATE events SET version = 99 WHERE seq = 1", []).unwrap();
    assert!(user.refusal(&["resume"]).contains("upgrade sentinel"));
    user.database().pragma_update(None, "user_version", 99).unwrap();
    assert!(user.refusal(&["history"]).contains("upgrade sentinel"));
    assert!(
        String::from_utf8(user.run(&["demo"]).stderr).unwrap().contains("nothing is being saved")
    );
}

#[test]
fn two_processes_on_one_investigation_both_keep_their_events() {
    let user = User::default();
    user.stdout(&["demo"]);
    let store = Store::open(&user.data_dir()).unwrap();
    let original = store.load(&store.find(None).unwrap()).unwrap();
    for text in ["first", "second"] {
        let (mut own, saved) = (original.clone(), original.events.len());
        own.apply(Event {
            seq: Seq(saved as u32),
            at: Utc::now(),
            kind: EventKind::Noted { text: text.into(), when: Utc::now() },
        });
        let told = Recorder::new(store.clone(), saved).save(&mut own);
        let moved = matches!(&told[..], [Update::Moved(id), _] if own.id.as_ref() == Some(id));
        assert!(if text == "second" { moved } else { told.is_empty() }, "{told:?}");
    }
    let mut notes: Vec<_> = store
        .history(9)
        .unwrap()
        .iter()
        .map(|summary| store.load(&summary.id).unwrap().notes[0].text.clone())
        .collect();
    notes.sort();
    assert_eq!(notes, ["first", "second"]);
}

/// Whatever `ask` has shown was stored first, so it must be there after the kill.
#[test]
fn killing_it_at_200_random_moments_loses_and_corrupts_nothing() {
    let user = User::default();
    user.configure(&user.with_failing_cart(""));
    let started = Instant::now();
    user.stdout(&["ask"]);
    let whole_run = started.elapsed().min(Duration::from_millis(400));
    std::fs::remove_dir_all(user.data_dir()).unwrap();

    let mut random = fastrand::Rng::with_seed(7);
    let mut shown = Vec::new();
    for round in 0..200 {
        let question = format!("round {round}");
        let mut child = user
            .command(&["ask", &question])
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut progress =
            BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        // Every other kill waits until the run is under way, however slow the machine.
        let first = (round % 2 == 1).then(|| progress.next()).flatten();
        std::thread::sleep(whole_run.mul_f64(random.f64()));
        child.kill().unwrap();
        child.wait().unwrap();
        shown.push((question, first.into_iter().chain(progress).collect::<String>()));
    }

    let store = Store::open(&user.data_dir()).unwrap();
    assert_eq!(
        user.database()
            .query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0))
            .unwrap(),
        "ok"
    );
    let stored: Vec<_> = store
        .history(999)
        .unwrap()
        .iter()
        .map(|summary| store.load(&summary.id).unwrap())
        .collect();
    assert!(stored.len() >= 100);
    for investigation in &stored {
        assert!(investigation.events.iter().zip(0..).all(|(event, seq)| event.seq == Seq(seq)));
    }
    for (question, progress) in shown {
        let found = stored.iter().find(|investigation| investigation.title == question);
        assert!(
            !progress.contains("looking at") || found.unwrap().inquiry().is_some(),
            "{question}"
        );
        assert!(
            !progress.contains("suspects so far") || !found.unwrap().findings.suspects.is_empty(),
            "{question}"
        );
    }
}

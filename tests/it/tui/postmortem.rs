//! What the postmortem says.

use sentinel::{
    domain::*,
    export::{handoff, postmortem::render},
};

use super::incident::{self, answered, at};

#[test]
fn a_resolved_incident() {
    let mut record = answered(Origin::Live);
    let steps = [
        Progress::Approved(Decider::Human("oncall".into())),
        Progress::Ran { succeeded: true, output: "rolled back to v2.3.9".into() },
        Progress::Rechecked { trend: Trend::Recovered, summary: "latency is 41 ms".into() },
    ];
    for progress in steps {
        record.add(EventKind::Progressed { proposal: "p1".into(), progress, when: at("03:24:00") });
    }
    record.add(EventKind::Noted { text: "told support".into(), when: at("03:25:00") });
    // The sweep after the fix sees nothing wrong.
    record.add(EventKind::Found(Findings {
        verdict: Verdict::NoFault,
        settled: true,
        ..Findings::default()
    }));
    let confirmation = Confirmation {
        cause: "v2.4.0 shrank the pool".into(),
        fix: "a rollback".into(),
        ..Confirmation::default()
    };
    record.add(EventKind::Confirmed { confirmation, when: at("03:40:00") });
    record.add(EventKind::Marked { state: IncidentState::Resolved, when: at("03:40:00") });
    insta::assert_snapshot!(render(&record.investigation()));
}

#[test]
fn a_guess_is_not_called_the_cause() {
    let mut record = answered(Origin::Live);
    record.add(EventKind::Dismissed { suspect: "orders".into(), when: incident::now() });
    let text = render(&record.investigation());
    assert!(text.contains("The cause was not established. The leading suspect is **checkout**"));
    assert!(text.contains("`orders` was dismissed") && !text.contains("likely cause"), "{text}");
}

#[test]
fn an_unfinished_demo_says_so() {
    let text = render(&incident::asked(Origin::Demo { name: "demo".into() }).investigation());
    for words in [SYNTHETIC_NOTICE, "no findings yet", "Not assessed"] {
        assert!(text.contains(words), "{words}: {text}");
    }
}

#[test]
fn a_hand_off_does_not_deny_what_its_sender_ran() {
    let mut record = answered(Origin::Live);
    let progress = Progress::Ran { succeeded: true, output: String::new() };
    record.add(EventKind::Progressed { proposal: "p1".into(), progress, when: at("03:24:00") });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, handoff::encode(&record.investigation()).unwrap()).unwrap();
    let text = render(&handoff::read(file.path(), &Default::default()).unwrap());
    assert!(text.contains("ran and succeeded") && !text.contains("ran nothing"), "{text}");
}

#[test]
fn an_alert_begins_once_in_each_episode() {
    let mut record = answered(Origin::Live);
    for clock in ["03:13:04", "03:13:12", "03:18:00"] {
        let mut page = incident::alert("CheckoutSlow", "critical", AlertState::Firing, at(clock));
        page.labels.insert("replica".into(), "a".into());
        let watchdog = incident::alert("Watchdog", "none", AlertState::Firing, at(clock));
        record.gather(
            "pager",
            Query::Alerts,
            Outcome::Complete,
            Data::Alerts(vec![page, watchdog]),
        );
    }
    let text = render(&record.investigation());
    let rows = text.lines().filter(|line| line.contains("` began"));
    assert_eq!(Vec::from_iter(rows.map(|row| &row[13..21])), ["03:13:00", "03:18:00"], "{text}");
}

#[test]
fn an_export_writes_through_a_link_and_replaces_nothing_but_a_file() {
    let user = crate::support::User::default();
    user.stdout(&["demo"]);
    let target = user.write("notes/last.md", "old");
    std::os::unix::fs::symlink(&target, user.home().join("link.md")).unwrap();
    user.stdout(&["export", "--output", "link.md", "--force"]);
    assert!(std::fs::read_to_string(target).unwrap().contains("Root cause"));
    let _socket = std::os::unix::net::UnixListener::bind(user.home().join("socket")).unwrap();
    assert!(user.refusal(&["export", "-o", "socket", "--force"]).contains("not a regular file"));
}

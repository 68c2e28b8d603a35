//! Which alert is the page, and which are set aside.

use sentinel::domain::{Alert, AlertState, Timestamp, merge_alerts};
use serde_json::json;

use super::{
    answer, assert_says,
    estate::{Estate, MINUTE, slow_ledger},
    outcome,
};

#[test]
fn a_p0_is_the_page_before_an_older_p1_or_p2() {
    let estate = Estate::new(slow_ledger);
    let alerts = [("Lesser", "P2", 9), ("Grave", "P1", 9), ("Gravest", "P0", 8)];
    let alerts =
        alerts.map(|(name, severity, age)| estate.alert(name, "web", severity, age * MINUTE));
    assert_says(
        &estate.ask(&[alerts[0].clone(), alerts[2].clone()], &[]),
        "Impact\n\n- Alert `Gravest`",
    );
    assert_says(&estate.ask(&alerts[..2], &[]), "Impact\n\n- Alert `Grave`");
}

#[test]
fn an_inhibited_alert_is_neither_the_page_nor_a_sign() {
    let estate = Estate::new(slow_ledger);
    let mut inhibited = estate.alert("SearchDown", "search", "critical", 9 * MINUTE);
    inhibited["status"] = json!({"state": "suppressed", "silencedBy": [], "inhibitedBy": ["a1"]});
    let report = estate.ask(&[inhibited, estate.alert("Slow", "web", "warning", 8 * MINUTE)], &[]);
    assert_eq!(outcome(&report), ("cause_found", "ledger"));
    assert_says(&report, "Alert `SearchDown` on `search` is inhibited");
    assert!(!answer(&report).contains("`search` has been firing"));
}

#[test]
fn the_page_stays_in_the_evidence_of_a_storm_that_is_too_large_to_keep() {
    let estate = Estate::new(slow_ledger);
    let follower = |pod| {
        let mut alert = estate.alert("PodSlow", "orders", "warning", 5 * MINUTE);
        alert["labels"]["pod"] = format!("orders-{pod}").into();
        alert["annotations"]["description"] = "slow ".repeat(100).into();
        alert
    };
    let page = estate.alert("HighLatency", "web", "critical", 8 * MINUTE);
    let report = estate.ask(&(0..2000).map(follower).chain([page]).collect::<Vec<_>>(), &[]);
    assert_eq!(outcome(&report), ("cause_found", "ledger"));
    assert_says(&report, "Alert `HighLatency` on `web` has been firing");
}

#[test]
fn two_reports_of_one_alert_merge_and_its_siblings_do_not() {
    let alert = |name: &str, labels: &[(&str, &str)], episodes| Alert {
        name: name.to_owned(),
        labels: labels.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        annotations: Default::default(),
        state: AlertState::Firing,
        starts_at: Timestamp::UNIX_EPOCH,
        ended_at: None,
        episodes,
    };
    let fuller = |pod, episodes| alert("Down", &[("pod", pod), ("region", "eu")], episodes);
    let other = alert("Slow", &[("pod", "b")], 1);
    let reported =
        [alert("Down", &[("pod", "b")], 4), fuller("a", 1), fuller("b", 1), other.clone()];
    assert_eq!(merge_alerts(&reported), [fuller("a", 1), fuller("b", 4), other]);
}

#[test]
fn a_page_is_overruled_only_by_what_it_complains_of() {
    let estate = Estate::new(|_| {});
    let page = |name| estate.alert(name, "web", "critical", 50 * MINUTE);
    for name in ["HighErrorRate", "HighLatency", "HighCpu"] {
        assert_eq!(outcome(&estate.ask(&[page(name)], &[])).0, "no_fault", "{name}");
    }
    for name in ["QueueBacklog", "CertificateExpiresSoon"] {
        assert_says(&estate.ask(&[page(name)], &[]), "cannot show what the page complains of");
    }
    let unseen = estate.alert("MailDown", "mail", "critical", 2 * MINUTE);
    let report = estate.ask(&[page("HighLatency"), unseen], &[]);
    assert_eq!(outcome(&report).0, "inconclusive");
    assert_says(&report, "Alert `MailDown` on `mail` has been firing");
}

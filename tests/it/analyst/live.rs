//! A real company's noise, on a real Prometheus.

use chrono::{SubsecRound, Utc};
use serde_json::{Value, json};

use super::{
    answer, assert_says,
    estate::{DAY, Estate, HOUR, MINUTE, Pod, slow_ledger},
    outcome,
};
use crate::support::{
    User,
    servers::{Server, curl},
};

fn serve(user: &User, estate: &Estate) -> Server {
    Server::prometheus("", "", Some(&user.write("history.om", estate.open_metrics())))
}

fn ask(estate: &Estate, args: &[&str]) -> Value {
    let user = User::default();
    let server = serve(&user, estate);
    user.ask(&[&["--prometheus", &server.url, "--at", &estate.now.to_rfc3339()], args].concat())
}

fn raise(alerts: &[Value]) -> Server {
    let server = Server::alertmanager();
    post(&server, "alerts", &json!(alerts));
    server
}

fn post(server: &Server, what: &str, body: &Value) {
    let url = format!("{}/api/v2/{what}", server.url);
    curl(&["-H", "Content-Type: application/json", "-d", &body.to_string(), &url]).unwrap();
}

/// Alertmanager keeps no history, so these incidents end at the real now.
fn present(fault: fn(&mut Pod)) -> Estate {
    Estate { now: Utc::now().trunc_subsecs(0), ..Estate::new(fault) }
}

#[test]
#[ignore = "needs prometheus"]
fn live_and_recorded_agree() {
    let estate = Estate::new(slow_ledger);
    let (live, recorded) = (ask(&estate, &["--since", "1h"]), estate.ask(&[], &[]));
    assert_eq!(outcome(&live), ("cause_found", "ledger"));
    let summaries = |report: &Value| {
        report["suspects"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["summary"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(summaries(&live), summaries(&recorded));
}

#[test]
#[ignore = "needs prometheus and prometheus-alertmanager"]
fn live_a_worse_fault_in_staging_is_not_the_cause() {
    let estate = present(|pod| match pod.env {
        "staging" if pod.is("search", 9 * MINUTE) => {
            (pod.cpu, pod.latency, pod.failing) = (8.0, 9.0, 0.9)
        }
        "staging" => {}
        _ => slow_ledger(pod),
    });
    let estate = Estate { envs: vec!["prod", "staging"], ..estate };
    let user = User::default();
    let (metrics, alerts) = (
        serve(&user, &estate),
        raise(&[estate.alert("HighLatency", "web", "critical", 8 * MINUTE)]),
    );
    let sources = [
        "--prometheus",
        &metrics.url,
        "--alertmanager",
        &alerts.url,
        "--at",
        &estate.now.to_rfc3339(),
    ];
    for (choice, cause) in [
        (&["--alert", "HighLatency"][..], "ledger"),
        (&[], "ledger"),
        (&["--scope", "env=staging"], "search"),
    ] {
        assert_eq!(
            outcome(&user.ask(&[&sources, choice].concat())),
            ("cause_found", cause),
            "{choice:?}"
        );
    }
}

#[test]
#[ignore = "needs prometheus and prometheus-alertmanager"]
fn live_forty_other_alerts_do_not_distract() {
    let estate = present(slow_ledger);
    let mut alerts = vec![estate.alert("HighLatency", "web", "critical", 8 * MINUTE)];
    for at in 0..40 {
        let (service, severity, ago) = match at % 4 {
            0 => ("search".to_owned(), "critical", 3 * DAY),
            1 => ("search".to_owned(), "warning", 9 * MINUTE),
            2 => (format!("batch{at}"), "warning", at * MINUTE),
            _ => ("muted".to_owned(), "critical", 20 * MINUTE),
        };
        alerts.push(estate.alert(&format!("Noise{at}"), &service, severity, ago));
    }
    let user = User::default();
    let (metrics, manager) = (serve(&user, &estate), raise(&alerts));
    let silence = json!({
        "matchers": [{"name": "service", "value": "muted", "isRegex": false}],
        "startsAt": estate.now, "endsAt": estate.now + chrono::TimeDelta::hours(1),
        "createdBy": "test", "comment": "known",
    });
    post(&manager, "silences", &silence);
    let report = user.ask(&[
        "--prometheus",
        &metrics.url,
        "--alertmanager",
        &manager.url,
        "--at",
        &estate.now.to_rfc3339(),
    ]);
    assert_eq!(outcome(&report), ("cause_found", "ledger"));
    assert_says(&report, "Alert `HighLatency` on `web` has been firing");
    assert!(!report["suspects"].to_string().contains("muted"));
}

#[test]
#[ignore = "needs prometheus"]
fn live_a_flapping_alert_is_not_the_page() {
    let (user, estate) = (User::default(), Estate::new(slow_ledger));
    let alert = |name: &str, service: &str, severity: &str, fires: fn(i64) -> bool| {
        let labels = format!(
            r#"alertname="{name}",alertstate="firing",service="{service}",severity="{severity}""#
        );
        let moments =
            (0..HOUR).step_by(15).map(|since| HOUR - 15 - since).filter(|ago| fires(*ago));
        String::from_iter(
            moments.map(|ago| format!("ALERTS{{{labels}}} 1 {}\n", estate.now.timestamp() - ago)),
        )
    };
    let history = [
        alert("SearchDown", "search", "warning", |ago| ago % (15 * MINUTE) < 2 * MINUTE),
        alert("Slow", "web", "warning", |ago| ago < 8 * MINUTE),
        estate.open_metrics(),
    ];
    let server = Server::prometheus("", "", Some(&user.write("history.om", history.concat())));
    let report = user.ask(&["--prometheus", &server.url, "--at", &estate.now.to_rfc3339()]);
    assert_eq!(outcome(&report), ("cause_found", "ledger"));
    assert_says(&report, "Alert `Slow` on `web` has been firing");
    assert_says(&report, "Alert `SearchDown` on `search` is flapping");
}

#[test]
#[ignore = "needs prometheus"]
fn live_a_two_hour_old_fault_widens_the_window() {
    let estate =
        Estate::new(|pod| pod.latency = if pod.is("ledger", 2 * HOUR) { 0.8 } else { pod.latency });
    let estate = Estate { stretches: vec![(7 * HOUR, 0)], ..estate };
    let report = ask(&estate, &[]);
    assert_eq!(outcome(&report), ("cause_found", "ledger"));
    assert_says(&report, "at 07:3");
}

#[test]
#[ignore = "needs prometheus"]
fn live_a_morning_ramp_is_no_onset_but_is_one_on_a_day_without_it() {
    let days = |fault| {
        let stretches = [7 * DAY, DAY, 0].map(|ago| (ago + 2 * HOUR, ago)).to_vec();
        Estate { stretches, scrape: 60, ..Estate::new(fault) }
    };
    fn ramp(pod: &mut Pod) {
        let load = 1.0 + (20.0 - (pod.ago % DAY / MINUTE) as f64).clamp(0.0, 5.0);
        if pod.service == "search" {
            (pod.rate, pod.cpu, pod.latency) =
                (pod.rate * load, pod.cpu * load, pod.latency * load);
        }
    }
    let daily = ask(&days(ramp), &[]);
    assert_eq!(outcome(&daily).0, "no_fault");
    assert_says(&daily, "yesterday");
    let only_today = ask(
        &days(|pod| {
            if pod.ago < DAY {
                ramp(pod)
            }
        }),
        &[],
    );
    assert_eq!(outcome(&only_today), ("cause_found", "search"));
    assert!(!answer(&only_today).contains("yesterday"));
}

/// `SENTINEL_INCIDENTS` names a folder of scenarios with one `metrics/metrics.om.gz` each.
#[test]
#[ignore = "needs prometheus and SENTINEL_INCIDENTS"]
fn manual_public_incidents_give_the_same_suspects_live() {
    let root = std::path::PathBuf::from(std::env::var_os("SENTINEL_INCIDENTS").unwrap());
    let mut folders: Vec<_> = root
        .read_dir()
        .unwrap()
        .map(|it| it.unwrap().path())
        .filter(|it| it.join("expected.toml").exists())
        .collect();
    folders.sort();
    for folder in folders.iter().step_by(10) {
        let user = User::default();
        let framing = std::fs::read_to_string(folder.join("scenario.toml")).unwrap();
        let packed = std::fs::File::open(folder.join("metrics/metrics.om.gz")).unwrap();
        let history = user.write(
            "copy/metrics/all.om",
            std::io::read_to_string(flate2::read::GzDecoder::new(packed)).unwrap(),
        );
        user.write("copy/scenario.toml", &framing);
        let framing: toml::Table = framing.parse().unwrap();
        let server = Server::prometheus("", "", Some(&history));
        let (now, since) = (framing["now"].as_str().unwrap(), framing["since"].as_str().unwrap());
        let live = user.ask(&["--prometheus", &server.url, "--at", now, "--since", since]);
        let recorded = user.ask(&["--scenario", "copy"]);
        let names = |report: &Value| {
            report["suspects"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["name"].clone())
                .collect::<Vec<_>>()
        };
        assert_eq!(
            (&live["verdict"], names(&live)),
            (&recorded["verdict"], names(&recorded)),
            "{folder:?}"
        );
    }
}

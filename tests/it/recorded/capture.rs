//! `sentinel capture`, and replaying what it wrote.

use std::{fs, io::Read, path::Path};

use chrono::TimeDelta;
use sentinel::{
    domain::{Data, Query, Request, Window},
    query::promql::{Recording, Sample},
    sources::scenario::{Scenario, openmetrics},
};
use serde_json::{Value, json};

use super::{NOW, at, labels, masker, read, request};
use crate::{
    logs::{conformance, fakes},
    sources::jaeger::traced_shop,
    support::{
        User,
        servers::{Server, dead_port},
    },
};

const SECRET: &str = "hunter2hunter2";
const AT: [&str; 2] = ["--at", "2023-11-14T22:13:20Z"];

/// Three services log for an hour, and `cart` has a new error in the last eight minutes.
fn write_logs(user: &User) {
    for service in ["cart", "web", "report"] {
        let lines = (-3600..0).step_by(5).map(|second| {
            let (level, message) = match service {
                "cart" if second > -480 => {
                    ("error", format!("cannot reach postgres://app:{SECRET}@db/carts"))
                }
                _ => ("info", format!("served in {} ms", 20 - second % 7)),
            };
            format!("{}\n", json!({"time": at(NOW + second), "level": level, "msg": message}))
        });
        user.write(&format!("logs/{service}.log"), String::from_iter(lines));
    }
}

fn everything_in(folder: &Path) -> String {
    let mut text = String::new();
    for path in glob::glob(&format!("{}/**/*.*", folder.display())).unwrap().map(Result::unwrap) {
        let mut file = fs::File::open(&path).unwrap();
        match path.extension().is_some_and(|it| it == "gz") {
            true => flate2::read::GzDecoder::new(file).read_to_string(&mut text).unwrap(),
            false => file.read_to_string(&mut text).unwrap(),
        };
    }
    text
}

/// What must be the same in a replay. Evidence is numbered as it arrives.
fn conclusions(report: &Value) -> Value {
    let each = |list: &str, keys: [&str; 2]| {
        Value::from_iter(
            report[list].as_array().unwrap().iter().map(|it| json!(keys.map(|key| &it[key]))),
        )
    };
    json!([
        report["verdict"],
        each("suspects", ["name", "summary"]),
        each("runbooks", ["title", "location"])
    ])
}

fn blind_sources(report: &Value) -> Vec<&str> {
    let spots = report["blind_spots"].as_array().unwrap().iter();
    let mut sources: Vec<_> = spots.map(|spot| spot["source"].as_str().unwrap()).collect();
    sources.sort_unstable();
    sources.dedup();
    sources
}

#[test]
fn a_capture_is_masked_replays_alike_and_keeps_its_blind_spots() {
    let user = User::default();
    write_logs(&user);
    user.write("books/cart.md", "# Cart cannot reach postgres\n## Fix\nRestart it.");
    let dead = format!("http://127.0.0.1:{}", dead_port());
    let sources = ["--logs", "logs", "--runbooks", "books", "--prometheus", &dead];
    let live = user.ask(&[&sources[..], &AT].concat());
    assert_eq!(live["suspects"][0]["name"], "cart");
    assert!(user.refusal(&["capture", "--output", "frozen"]).contains("no source is configured"));

    let capture = [&["capture", "--output", "frozen"][..], &sources].concat();
    let said = user.stdout(&capture);
    assert!(said.contains("Blind spot: prometheus (metrics): not captured"), "{said}");
    let written = everything_in(&user.home().join("frozen"));
    assert!(written.contains("cannot reach postgres") && !written.contains(SECRET));
    assert!(user.refusal(&capture).contains("overwrites nothing"));
    assert_eq!(everything_in(&user.home().join("frozen")), written);

    fs::remove_dir_all(user.home().join("logs")).unwrap();
    let folder = user.home().join("frozen");
    let replay = || User::default().ask(&["--scenario", folder.to_str().unwrap()]);
    let exact = replay();
    assert_eq!(conclusions(&exact), conclusions(&live));
    assert_eq!(blind_sources(&exact), blind_sources(&live));
    fs::remove_file(folder.join("answers.jsonl.gz")).unwrap();
    let from_raw_data = replay();
    assert_eq!(from_raw_data["suspects"][0]["name"], "cart");
    assert!(blind_sources(&from_raw_data).contains(&"prometheus"));
}

#[test]
fn sources_that_are_all_down_are_named_and_nothing_is_written() {
    let user = User::default();
    write_logs(&user);
    user.write("books/cart.md", "# Cart");
    user.ask(&[&["--logs", "logs"][..], &AT].concat());
    fs::remove_dir_all(user.home().join("logs")).unwrap();
    let capture = ["capture", "--output", "late", "--runbooks", "books"];
    assert!(user.refusal(&capture).contains("no source is configured"));

    // Whether a probe or a query meets the outage first is a race, so each is tried repeatedly.
    let dead = format!("http://127.0.0.1:{}", dead_port());
    let logs = (["--logs", "logs"], "logs: cannot read logs");
    let metrics = (["--prometheus", &dead], "prometheus: cannot connect");
    for down in [&[logs][..], &[metrics], &[logs, metrics]].repeat(5) {
        let flags = capture.into_iter().chain(down.iter().flat_map(|(flags, _)| *flags));
        let failed = user.run(&Vec::from_iter(flags));
        let said = String::from_utf8(failed.stderr).unwrap();
        assert_eq!(failed.status.code(), Some(1), "{said}");
        assert!(down.iter().all(|(_, reason)| said.contains(reason)), "{said}");
    }
    let mut left =
        user.home().read_dir().unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    assert!(!left.any(|name| name == "late" || name.starts_with(".capture")));
}

#[test]
fn a_source_that_the_capture_was_not_given_is_a_blind_spot() {
    let user = User::default();
    write_logs(&user);
    user.configure("[[source]]\nname = 'other'\nkind = 'files'\npath = '~/logs/cart.log'");
    user.ask(&[&["--logs", "logs/web.log"][..], &AT].concat());
    user.configure("");
    let said = user.stdout(&["capture", "--output", "a b", "--logs", "logs/web.log"]);
    assert!(
        said.contains("Blind spot: other (logs)") && said.contains("--scenario 'a b'"),
        "{said}"
    );
    let replay = user.ask(&["--scenario", "a b"]);
    assert_eq!(
        (&replay["verdict"], blind_sources(&replay)),
        (&json!("inconclusive"), vec!["other"])
    );
}

#[test]
fn every_signal_of_a_scenario_survives_a_capture() {
    let user = User::default();
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios/bad-deploy");
    let original = user.ask(&["--scenario", folder, "--alert", "HighErrorRate"]);
    assert_eq!(user.stdout(&["capture", "-o", "frozen"]).lines().count(), 1);
    assert_eq!(conclusions(&user.ask(&["--scenario", "frozen"])), conclusions(&original));
    fs::remove_file(user.home().join("frozen/answers.jsonl.gz")).unwrap();
    let from_raw_data = user.ask(&["--scenario", "frozen"]);
    assert_eq!(conclusions(&from_raw_data), conclusions(&original));
}

/// Returns the report and what `capture` said, once the capture alone has given the same.
#[track_caller]
fn assert_raw_data_replays(user: &User, source: &str, flags: &[&str]) -> (Value, String) {
    user.configure(source);
    let live = user.ask(flags);
    let said = user.stdout(&["capture", "-o", "frozen"]);
    user.configure("");
    assert_eq!(conclusions(&user.ask(&["--scenario", "frozen"])), conclusions(&live));
    fs::remove_file(user.home().join("frozen/answers.jsonl.gz")).unwrap();
    let from_raw_data = user.ask(&["--scenario", "frozen"]);
    assert_eq!(from_raw_data["suspects"][0]["name"], live["suspects"][0]["name"]);
    (live, said)
}

/// For a source that holds [`conformance::lines`].
#[track_caller]
pub fn assert_logs_are_captured_masked_and_within_the_scope(kind: &str, settings: &str) {
    let (user, source) = (User::default(), format!("[[source]]\nkind = '{kind}'\n{settings}\n"));
    let flags = ["--at", "2026-03-17T04:00:00Z", "--since", "1h", "--scope", "namespace=prod"];
    let (live, said) = assert_raw_data_replays(&user, &source, &flags);
    assert_eq!(live["suspects"][0]["name"], "pay");
    assert_eq!(said.lines().count(), 1, "{said}");
    let written = everything_in(&user.home().join("frozen"));
    assert!(written.contains("slow query"));
    assert!(!written.contains("swordfish") && !written.contains("staging"));
}

#[test]
fn loki_and_splunk_are_captured() {
    let lines = conformance::lines(2_000);
    let loki = fakes::loki::start(&lines);
    assert_logs_are_captured_masked_and_within_the_scope(
        "loki",
        &format!("url = '{}'", loki.url()),
    );
    let splunk = fakes::splunk::start(&lines);
    let settings = format!("url = '{}'\nindex = 'main'", splunk.url());
    assert_logs_are_captured_masked_and_within_the_scope("splunk", &settings);
}

#[test]
#[ignore = "needs Jaeger"]
fn live_jaeger_is_captured_with_its_sampling_stated() {
    let server = traced_shop(2);
    let (live, said) = assert_raw_data_replays(&User::default(), &server.source("jaeger"), &[]);
    assert_eq!(live["suspects"][0]["name"], "ledger");
    assert!(said.contains("a sample") && !said.contains("expired"), "{said}");
}

#[test]
fn telemetry_that_has_expired_is_a_blind_spot_of_the_capture() {
    let user = User::default();
    write_logs(&user);
    user.ask(&[&["--logs", "logs"][..], &AT].concat());
    fs::remove_file(user.home().join("logs/cart.log")).unwrap();
    let said = user.stdout(&["capture", "-o", "frozen", "--logs", "logs"]);
    assert!(said.contains("Blind spot: logs (logs): some of what the investigation saw"), "{said}");
    let replay = user.ask(&["--scenario", "frozen"]);
    assert_eq!(
        (&replay["verdict"], blind_sources(&replay)),
        (&json!("inconclusive"), vec!["logs"])
    );
}

/// `cart` is slow in production today. `report` is slower still, but is every day at this hour.
fn history() -> Vec<u8> {
    let (mut recording, mut text) = (Recording::default(), Vec::new());
    for (service, env) in
        [("cart", "prod"), ("web", "prod"), ("report", "prod"), ("web", "staging")]
    {
        let samples = |value: &dyn Fn(i64, i64) -> f64| {
            let times =
                [7, 1, 0].into_iter().flat_map(|day| (-840..=0).map(move |tick| (day, tick * 30)));
            let sample = |(day, second)| Sample {
                millis: (NOW - day * 86_400 + second) * 1000,
                value: value(day, second),
            };
            times.map(sample).collect()
        };
        let latency = samples(&|day, second| match (service, env) {
            ("cart", _) if day == 0 && second > -480 => 0.9,
            ("report", _) | (_, "staging") if second > -500 => 3.0,
            _ => 0.05 + 0.001 * (second % 7) as f64,
        });
        let own = format!("service={service} env={env} dsn=postgres://app:{SECRET}@db");
        recording.add(labels(&format!("__name__=request_latency_seconds {own}")), latency);
        recording.add(labels(&format!("__name__=up {own}")), samples(&|_, _| 1.0));
        recording.add(labels(&format!("__name__=go_threads {own}")), samples(&|_, _| 9.0));
    }
    openmetrics::write(&recording, &mut text).unwrap();
    text
}

#[tokio::test]
#[ignore = "needs prometheus and promtool"]
async fn live_prometheus_and_logs_replay_after_both_are_gone() {
    let user = User::default();
    write_logs(&user);
    let config = "{rule_files: [rules.yml]}";
    let rules =
        "{groups: [{name: all, rules: [{alert: Slow, expr: request_latency_seconds > 0.5}]}]}";
    let mut server = Server::prometheus(config, rules, Some(&user.write("history.om", history())));
    let url = server.url.clone();
    let sources = ["--prometheus", &url, "--logs", "logs"];
    let live = user.ask(&[&sources[..], &AT, &["--scope", "env=prod"]].concat());
    assert_eq!(live["suspects"][0]["name"], "cart", "{live:#}");
    let said = user.stdout(&[&["capture", "-o", "frozen"][..], &sources].concat());
    assert_eq!(said.lines().count(), 1, "{said}");
    server.stop();
    fs::remove_dir_all(user.home().join("logs")).unwrap();

    let folder = user.home().join("frozen");
    let written = everything_in(&folder);
    assert!(!written.contains(SECRET));
    // The sweep's answers name what the scope dropped; its samples are not captured.
    assert!(!everything_in(&folder.join("metrics")).contains("staging"));
    let replay = user.ask(&["--scenario", "frozen"]);
    assert_eq!(conclusions(&replay), conclusions(&live));
    assert_eq!(blind_sources(&replay), blind_sources(&live));

    fs::remove_file(folder.join("answers.jsonl.gz")).unwrap();
    assert_eq!(conclusions(&user.ask(&["--scenario", "frozen"])), conclusions(&live));
    let scenario = Scenario::open(&folder, &masker()).unwrap();
    let ask = async |query, days| {
        let window = Window::ending(at(NOW) - TimeDelta::days(days), TimeDelta::minutes(30));
        let request = Request { window, scope: scenario.framing.scope.clone(), ..request(query) };
        read(&scenario, "prometheus", &request).await.unwrap()
    };
    let now = |promql: &str| Query::MetricsNow { promql: promql.into() };
    let unswept = ask(now("go_threads"), 0).await;
    assert!(!unswept.data.is_empty() && unswept.gaps.is_empty(), "{unswept:?}");
    assert!(!ask(now("request_latency_seconds"), 7).await.data.is_empty());
    assert!(ask(now("go_threads"), 1).await.gaps[0].contains("the capture covers only"));
    assert!(
        matches!(ask(Query::Rules, 0).await.data, Data::Rules(rules) if rules[0].name == "Slow")
    );
    std::assert_matches!(ask(Query::Targets, 0).await.data, Data::Targets(all) if all.len() == 3);

    let mut samples = Vec::new();
    let packed = fs::File::open(folder.join("metrics/metrics.om.gz")).unwrap();
    flate2::read::GzDecoder::new(packed).read_to_end(&mut samples).unwrap();
    let again = Server::prometheus("{}", "", Some(&user.write("again.om", samples)));
    let served = user.ask(&["--prometheus", &again.url, AT[0], AT[1]]);
    assert_eq!(served["suspects"][0]["name"], "cart", "promtool reads what a capture writes");
}

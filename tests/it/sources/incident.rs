//! Whole incidents on real servers, with the servers failing too.

use std::{sync::Mutex, time::Duration};

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use super::{assert_holds, jaeger::send_traces};
use crate::support::{
    User,
    app::{ALERT, App, CULPRIT},
    cluster::{ADMIN_TOKEN, Cluster},
    eventually,
    model::{Model, Reply, Seen},
    servers::{Server, curl},
};

/// A loaded machine must not look like an outage.
const PATIENT: &str = "[limits]\nprobe = '20s'\nsource_call = '60s'\nlog_search = '60s'\n";

fn await_page(alertmanager: &Server) {
    let alerts = format!("{}/api/v2/alerts", alertmanager.url);
    eventually("the page", || curl(&[&alerts]).filter(|body| body.contains(ALERT)));
}

/// The sources of the evidence against the first suspect, which must be the culprit.
#[track_caller]
fn witnesses(report: &Value) -> Vec<&str> {
    let suspect = &report["suspects"][0];
    assert_eq!(suspect["name"], CULPRIT, "{}", report["answer"].as_str().unwrap());
    let cited = |it: &&Value| suspect["evidence"].as_array().unwrap().contains(&it["id"]);
    let evidence = report["evidence"].as_array().unwrap().iter().filter(cited);
    evidence.map(|it| it["source"].as_str().unwrap()).collect()
}

fn is_unseen(report: &Value, source: &str) -> bool {
    let spots = report["blind_spots"].as_array().unwrap();
    let outage = |it: &Value| {
        ["cannot connect", "cannot reach"].iter().any(|words| it.to_string().contains(words))
    };
    spots.iter().any(|spot| spot["source"] == source && outage(&spot["reason"]))
}

#[test]
#[ignore = "needs Prometheus and Alertmanager"]
fn live_a_broken_app_is_named_from_real_servers() {
    let (app, alertmanager, user) = (App::healthy(), Server::alertmanager(), User::default());
    let prometheus = app.prometheus(&alertmanager);
    user.configure(PATIENT);
    let flags = ["--prometheus", &prometheus.url, "--alertmanager", &alertmanager.url];
    assert_ne!(user.ask(&flags)["verdict"], "cause_found");

    app.set_broken(true);
    await_page(&alertmanager);
    // As long as a rule with `for: 1m` would wait.
    std::thread::sleep(Duration::from_secs(60));
    let report = user.ask(&[&flags[..], &["--alert", ALERT]].concat());
    assert!(witnesses(&report).contains(&"prometheus"));
    assert_eq!((&report["verdict"], &report["blind_spots"]), (&json!("cause_found"), &json!([])));
}

#[test]
#[ignore = "needs Prometheus and Alertmanager"]
fn live_tools_vanish_with_prometheus_and_return_with_it() {
    let (app, alertmanager, user) = (App::broken_for(600), Server::alertmanager(), User::default());
    let prometheus = app.prometheus(&alertmanager);
    let sources = [prometheus.source("prometheus"), alertmanager.source("alertmanager")].concat();
    user.configure(&format!("{sources}{PATIENT}sweep_head_start = '60s'\nsteps = 40\n"));
    let offers_metrics = |seen: &Seen| seen.tools().contains(&"query_metrics");
    let query = |promql| Reply::call("query_metrics", json!({"query": promql}));
    let prometheus = Mutex::new(prometheus);
    let model = Model::with(move |seen| match seen.number {
        0 => {
            prometheus.lock().unwrap().stop();
            query("up")
        }
        1 => {
            prometheus.lock().unwrap().start();
            Reply::call("list_alerts", json!({})).after(Duration::from_secs(5))
        }
        _ if seen.evidence_with("max(db_pool_connections_in_use)").is_some() => Reply::say("Done."),
        _ if offers_metrics(seen) => query("max(db_pool_connections_in_use)"),
        number => {
            let wait = Reply::call("list_alerts", json!({"since": format!("{number}m")}));
            wait.after(Duration::from_secs(8))
        }
    });
    let report = user.ask(&model.flags());

    let requests = model.requests();
    assert!(offers_metrics(&requests[0]) && !offers_metrics(&requests[1]));
    assert!(requests[1].tools().contains(&"list_alerts"));
    assert_holds(requests[1].text(), "down");
    assert!(requests[2..].iter().any(offers_metrics));
    let evidence = report["evidence"].as_array().unwrap();
    let outcome =
        |query: &str| &evidence.iter().rfind(|it| it["query"] == query).expect(query)["outcome"];
    assert_eq!(outcome("up"), "failed");
    assert_eq!(outcome("max(db_pool_connections_in_use)"), "complete");
    assert!(is_unseen(&report, "prometheus"), "{}", report["blind_spots"]);
}

/// An hour of the shop's logs, with `ledger` broken in the last ten minutes.
fn logged_shop(user: &User) -> Server {
    let server = crate::logs::opensearch::launch();
    let mut bulk = String::new();
    for age in (0..3600).step_by(3) {
        let at = Utc::now() - TimeDelta::seconds(age);
        let mut lines = ["storefront", "basket", "ledger", "search"].map(|service| {
            (service, "info", format!("served request {age} in {} ms", 20 + age % 9))
        });
        if age <= 600 {
            lines[0] = ("storefront", "error", "call to basket failed with status 500".to_owned());
            lines[1] = ("basket", "error", "call to ledger timed out after 900 ms".to_owned());
            lines[2] = ("ledger", "error", format!("connection pool exhausted, {age} waiting"));
        }
        for (service, level, message) in lines {
            let line =
                json!({"@timestamp": at, "service": service, "level": level, "message": message});
            bulk += &format!("{{\"index\":{{}}}}\n{line}\n");
        }
    }
    let file = format!("@{}", user.write("bulk", bulk).display());
    let url = format!("{}/logs-shop/_bulk?refresh=true", server.url);
    assert_holds(curl(&["--json", &file, &url]).unwrap(), "\"errors\":false");
    server
}

#[test]
#[ignore = "needs Prometheus, Alertmanager, OpenSearch, Jaeger and Kubernetes"]
fn live_an_incident_over_five_servers_survives_the_loss_of_each() {
    let (user, mut cluster) = (User::default(), Cluster::launch());
    let mut opensearch = logged_shop(&user);
    let (mut jaeger, intake) = Server::jaeger();
    send_traces(&jaeger, &intake, 10);
    let (app, mut alertmanager) = (App::broken_for(600), Server::alertmanager());
    let mut prometheus = app.prometheus(&alertmanager);
    cluster.crash_looping_pod("ledger-579f59592d-wc2lz");
    await_page(&alertmanager);
    let tables = [
        prometheus.source("prometheus"),
        alertmanager.source("alertmanager"),
        jaeger.source("jaeger"),
        format!("[[source]]\n{}", cluster.source("admin", json!({"token": ADMIN_TOKEN}))),
        opensearch.source("opensearch") + "index = 'logs-*'\n",
    ];
    user.configure(&(tables.concat() + PATIENT));

    let whole = user.ask(&["--alert", ALERT]);
    assert_eq!(whole["verdict"], "cause_found");
    assert!(witnesses(&whole).len() >= 3);
    let answer = whole["answer"].as_str().unwrap();
    let is_cited = |it: &&Value| answer.contains(&format!("{}]", it["id"].as_str().unwrap()));
    let cited: Vec<_> = whole["evidence"].as_array().unwrap().iter().filter(is_cited).collect();
    for source in ["prometheus", "opensearch", "jaeger", "kubernetes"] {
        assert!(cited.iter().any(|it| it["source"] == source), "{source}: {answer}");
    }
    let lose = |name: &str, server: &mut Server| {
        assert!(!is_unseen(&whole, name));
        server.stop();
        let report = user.ask(&[]);
        let names = ["alertmanager", "prometheus", "kubernetes", "jaeger", "opensearch"];
        let unseen = Vec::from_iter(names.into_iter().filter(|it| is_unseen(&report, it)));
        assert_eq!(unseen, [name], "{}", report["blind_spots"]);
        assert!(!witnesses(&report).contains(&name));
    };
    for (name, server) in [
        ("alertmanager", &mut alertmanager),
        ("prometheus", &mut prometheus),
        ("kubernetes", &mut cluster.api),
        ("jaeger", &mut jaeger),
    ] {
        lose(name, server);
        server.start();
    }
    // Jaeger has forgotten its spans. OpenSearch is slow to start, so it goes last.
    send_traces(&jaeger, &intake, 10);
    lose("opensearch", &mut opensearch);
}

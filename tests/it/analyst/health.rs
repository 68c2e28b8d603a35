//! What may not be called health, and what may not be called a cause, in metrics.

use std::fmt::Write;

use serde_json::Value;

use super::{
    answer, assert_says,
    estate::{DAY, Estate, HOUR, MINUTE, Pod},
    outcome,
};
use crate::support::User;

/// A series, and its value so many seconds ago; or its rate, if it is named as a counter.
/// Where that is `GONE`, there is no sample.
type Extra<'a> = (&'a str, fn(i64) -> f64);

const GONE: f64 = -1.0;

/// A healthy estate with these series beside it.
fn beside(extras: &[Extra], args: &[&str]) -> Value {
    let (user, estate, mut text) = (User::default(), Estate::new(|_| {}), String::new());
    for (series, value) in extras {
        let is_counter =
            ["_total{", "_xx{", "_requests{", "_bucket{"].iter().any(|it| series.contains(it));
        let mut level = 0.0;
        for ago in (0..=HOUR).rev().step_by(30).filter(|ago| value(*ago) != GONE) {
            level = if is_counter { level + 30.0 * value(ago) } else { value(ago) };
            writeln!(text, "{series} {level} {}", estate.now.timestamp() - ago).unwrap();
        }
    }
    user.write("estate/metrics/extra.om", text);
    user.ask(&[&["--scenario", &estate.record(&user, "estate", &[])], args].concat())
}

fn step(ago: i64, before: f64, after: f64) -> f64 {
    if ago < 15 * MINUTE { after } else { before }
}

#[track_caller]
fn assert_unwell(report: &Value, words: &str) {
    assert_eq!(outcome(report).0, "inconclusive");
    assert_says(report, words);
    let cleared = ["### Checked", "### Ruled out"].map(|it| answer(report).split_once(it));
    assert!(cleared.into_iter().flatten().all(|(_, rest)| !rest.contains(words)));
}

#[test]
fn a_service_that_fails_all_through_the_data_is_unwell() {
    let estate = Estate::new(|pod| pod.failing = if pod.is("web", DAY) { 0.9 } else { 0.001 });
    assert_unwell(&estate.ask(&[], &[]), "`web` error share");
    let page = estate.alert("HighErrorRate", "web", "critical", 8 * MINUTE);
    assert_unwell(&estate.ask(&[page], &[]), "`web` may have been unhealthy since before");
    assert_unwell(&estate.ask(&[], &["Why is ledger slow?"]), "`web` may have been unhealthy");
}

#[test]
fn a_level_that_was_bad_all_along_is_no_health() {
    assert_unwell(&beside(&[(r#"up{service="mail"}"#, |_| 0.0)], &[]), "`mail` `up` stayed near 0");
    let disk: [Extra; 2] = [
        (r#"node_filesystem_avail_bytes{instance="db1"}"#, |_| 0.0),
        (r#"node_filesystem_size_bytes{instance="db1"}"#, |_| 1e11),
    ];
    assert_unwell(&beside(&disk, &[]), "stayed near 100%");
    let pool: [Extra; 3] = [
        (r#"hikaricp_connections{job="mail"}"#, |_| 10.0),
        (r#"hikaricp_connections_max{job="mail"}"#, |_| 10.0),
        (r#"hikaricp_connections_active{job="mail"}"#, |_| 2.0),
    ];
    assert_eq!(outcome(&beside(&pool, &[])).0, "no_fault");
}

#[test]
fn trouble_with_no_one_step_is_no_health() {
    type Fault = fn(&mut Pod);
    let faults: [(Fault, &str); 2] = [
        (
            |pod| {
                let creep = 1.0 + (2 * HOUR - pod.ago) as f64 / 120.0;
                pod.latency *= if pod.is("web", DAY) { creep } else { 1.0 };
            },
            "`web` mean",
        ),
        (
            |pod| pod.rate *= f64::from(!pod.is("web", 900)),
            "`web` may have stopped, lost its traffic",
        ),
    ];
    for (fault, words) in faults {
        assert_unwell(&Estate::new(fault).ask(&[], &[]), words);
    }
    let recurrent = Estate::new(|pod| {
        pod.failing += f64::from(pod.is("web", DAY) && pod.ago % 600 < 180) * 0.8
    });
    assert_eq!(outcome(&recurrent.ask(&[], &[])), ("cause_found", "web"));
}

#[test]
fn a_long_hole_in_the_metrics_is_a_blind_spot() {
    let stretches = vec![(HOUR, 45 * MINUTE), (4 * MINUTE, 0)];
    let report = Estate { stretches, ..Estate::new(|_| {}) }.ask(&[], &[]);
    assert_eq!(outcome(&report).0, "inconclusive");
    assert!(report["blind_spots"].to_string().contains("has no samples from 08:4"), "{report}");
}

#[test]
fn being_up_does_not_answer_a_complaint() {
    let report = beside(&[(r#"up{service="mail"}"#, |_| 1.0)], &["Does mail return 500s?"]);
    assert_unwell(&report, "do not show the errors of `mail`");
}

#[test]
fn a_flood_of_refusals_is_no_health_and_no_cause() {
    let requests: [Extra; 2] = [
        (r#"api_requests_total{job="api",status="200"}"#, |ago| step(ago, 50.0, 2.0)),
        (r#"api_requests_total{job="api",status="401"}"#, |ago| step(ago, 0.1, 48.0)),
    ];
    assert_unwell(&beside(&requests, &[]), "`api` 4xx share");
    let calls: [Extra; 2] = [
        (r#"grpc_server_handled_total{job="api",grpc_code="OK"}"#, requests[0].1),
        (r#"grpc_server_handled_total{job="api",grpc_code="Unauthenticated"}"#, requests[1].1),
    ];
    assert_unwell(&beside(&calls, &[]), "`api` share of client-side codes");
}

#[test]
fn each_way_of_counting_failures_is_laid_to_the_service_that_failed() {
    for (series, good, bad) in [
        (
            r#"envoy_cluster_upstream_rq_xx{job="e",envoy_cluster_name="mail",envoy_response_code_class"#,
            "2",
            "5",
        ),
        (
            r#"envoy_cluster_upstream_rq_xx{job="e",envoy_cluster_name="outbound|80||mail.shop.svc.cluster.local",envoy_response_code_class"#,
            "2",
            "5",
        ),
        (
            r#"envoy_cluster_upstream_rq_xx{app="mail",envoy_cluster_name="local_app",envoy_response_code_class"#,
            "2",
            "5",
        ),
        (r#"grpc_server_handled_total{job="mail",grpc_code"#, "OK", "Unknown"),
        (r#"rpc_server_requests_total{job="mail",rpc_grpc_status_code"#, "0", "4"),
        (r#"mail_duration_seconds_bucket{job="mail",le="+Inf",status"#, "200", "500"),
        (
            r#"nginx_ingress_controller_requests{service="in",exported_service="mail",status"#,
            "200",
            "502",
        ),
        (
            r#"istio_requests_total{source_workload="a",destination_workload="mail",response_code"#,
            "200",
            "0",
        ),
    ] {
        let [good, bad] = [good, bad].map(|status| format!(r#"{series}="{status}"}}"#));
        let requests: [Extra; 2] =
            [(&good, |ago| step(ago, 50.0, 5.0)), (&bad, |ago| step(ago, 0.0, 45.0))];
        assert_eq!(outcome(&beside(&requests, &[])), ("cause_found", "mail"), "{series}");
    }
}

#[test]
fn a_node_that_is_not_ready_and_a_stalled_consumer_are_named() {
    let ready = r#"kube_node_status_condition{node="n2",condition="Ready",status="true"}"#;
    let report = beside(&[(ready, |ago| step(ago, 1.0, 0.0))], &[]);
    assert_eq!(outcome(&report), ("cause_found", "n2"));
    let lag = r#"kafka_consumergroup_lag{job="kafka-exporter",consumergroup="billing"}"#;
    let report = beside(&[(lag, |ago| step(ago, 20.0, 50_000.0))], &[]);
    assert_eq!(outcome(&report), ("cause_found", "billing"));
}

#[test]
fn a_backlog_is_no_cause_while_it_shrinks() {
    let queue = r#"rabbitmq_queue_messages_ready{service="mail"}"#;
    let uneven: fn(i64) -> f64 = |ago| step(ago, 5.0, 20_000.0 + 30.0 * (ago + ago % 90) as f64);
    assert_unwell(&beside(&[(queue, uneven)], &[]), "`mail` `rabbitmq_queue_messages_ready` rose");
    let stuck: fn(i64) -> f64 = |ago| step(ago, 5.0, 30.0 * ago.max(10 * MINUTE) as f64);
    assert_eq!(outcome(&beside(&[(queue, stuck)], &[])), ("cause_found", "mail"));
}

#[test]
fn fewer_replicas_are_a_fault_unless_they_were_asked_for() {
    let ready = r#"kube_deployment_status_replicas_available{deployment="mail"}"#;
    let wanted = r#"kube_deployment_spec_replicas{deployment="mail"}"#;
    let halved: fn(i64) -> f64 = |ago| step(ago, 6.0, 3.0);
    let lost = beside(&[(ready, halved), (wanted, |_| 6.0)], &[]);
    assert_eq!(outcome(&lost), ("cause_found", "mail"));
    assert_eq!(outcome(&beside(&[(ready, halved), (wanted, halved)], &[])).0, "no_fault");
    assert_eq!(outcome(&beside(&[(ready, |_| 0.0), (wanted, |_| 0.0)], &[])).0, "no_fault");
    assert_unwell(&beside(&[(ready, |_| 1.0), (wanted, |_| 6.0)], &[]), "stayed near 1");
    let none: fn(i64) -> f64 = |ago| step(ago, 3.0, 0.0);
    let memory = r#"container_memory_working_set_bytes{env="prod",pod="mail-0"}"#;
    let asleep: [Extra; 3] = [(ready, none), (wanted, none), (memory, |ago| step(ago, 2e8, GONE))];
    assert_unwell(&beside(&asleep, &[]), "`mail` may have stopped, lost its traffic");
    let failures = r#"api_requests_total{job="api",status="500"}"#;
    let served: Extra = (r#"api_requests_total{job="api",status="200"}"#, |_| 20.0);
    let missed = [(ready, none), (wanted, none), served, (failures, |ago| step(ago, 0.02, 30.0))];
    assert_eq!(outcome(&beside(&missed, &[])), ("cause_found", "mail"));
}

#[test]
fn a_node_that_was_removed_in_good_health_is_no_fault() {
    let nodes = |last_state: fn(i64) -> f64| {
        let series: [Extra; 4] = [
            (r#"kube_node_status_condition{node="n1",condition="Ready",status="true"}"#, |_| 1.0),
            (
                r#"kube_node_status_condition{node="n2",condition="Ready",status="true"}"#,
                last_state,
            ),
            (r#"node_load1{node="n1"}"#, |_| 1.0),
            (r#"up{job="node-exporter",node="n2"}"#, |ago| step(ago, 1.0, GONE)),
        ];
        beside(&series, &[])
    };
    assert_eq!(outcome(&nodes(|ago| step(ago, 1.0, GONE))).0, "no_fault");
    let drained = nodes(|ago| step(ago, f64::from(ago > 16 * MINUTE), GONE));
    assert_eq!(outcome(&drained).0, "no_fault");
    let failed = nodes(|ago| if ago < 5 * MINUTE { GONE } else { step(ago, 1.0, 0.0) });
    assert_eq!(outcome(&failed), ("cause_found", "n2"));
}

#[test]
fn a_service_that_was_always_slow_is_not_cleared_of_slowness() {
    let estate = Estate::new(|pod| pod.latency += f64::from(pod.service == "web") * 25.0);
    let page = estate.alert("HighLatency", "web", "critical", 8 * MINUTE);
    assert_unwell(&estate.ask(&[page], &[]), "`web` may have been slow since before");
    assert_unwell(&estate.ask(&[], &["Why is web slow?"]), "`web` mean");
    assert_eq!(outcome(&estate.ask(&[], &[])).0, "no_fault");
}

#[test]
fn work_that_grows_with_the_traffic_is_no_cause() {
    let busier = Estate::new(|pod| {
        if pod.is("search", 15 * MINUTE) {
            (pod.rate, pod.cpu) = (100.0, 1.0);
        }
    });
    assert_eq!(outcome(&busier.ask(&[], &[])).0, "no_fault");
    let backup: [Extra; 2] = [
        (r#"container_cpu_usage_seconds_total{env="prod",pod="db-0"}"#, |ago| step(ago, 0.3, 1.5)),
        (r#"container_fs_reads_bytes_total{env="prod",pod="db-0"}"#, |ago| step(ago, 1e6, 9e7)),
    ];
    assert_ne!(outcome(&beside(&backup, &[])).0, "cause_found");
}

#[test]
fn failures_do_not_begin_where_the_data_does() {
    let failing = Estate::new(|pod| pod.failing = if pod.is("web", DAY) { 0.9 } else { 0.001 });
    let report = Estate { stretches: vec![(30 * MINUTE, 0)], ..failing }.ask(&[], &[]);
    assert_unwell(&report, "`web` may have been unhealthy since before");
}

#[test]
fn a_full_pool_is_no_cause_beside_a_database_that_got_busy() {
    let waiting: [Extra; 3] = [
        (r#"api_latency_seconds{job="api"}"#, |ago| step(ago, 0.05, 1.5)),
        (r#"hikaricp_connections_pending{job="api"}"#, |ago| step(ago, 0.0, 30.0)),
        (r#"process_cpu_seconds_total{job="db"}"#, |ago| step(ago, 0.5, 2.5)),
    ];
    assert_eq!(outcome(&beside(&waiting[..2], &[])), ("cause_found", "api"));
    assert_unwell(&beside(&waiting, &[]), "the evidence fits `db` nearly as well as `api`");
}

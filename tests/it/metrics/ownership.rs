//! Series, alerts and webhooks resolve to the thing measured.

use sentinel::{
    analysis::naming::resolve_entity, domain::EntityId, sources::alertmanager::parse_webhook,
};
use serde_json::json;

use super::{History, parse_labels};

fn format_entity(entity: &EntityId) -> String {
    let namespace = entity.namespace.as_ref().map(|namespace| format!("{namespace}/"));
    format!("{:?} {}{}", entity.kind, namespace.unwrap_or_default(), entity.name)
}

/// Returns the distinct owners of the queries for `series[0]`, where all of `series` exist.
fn list_owners(series: &[&str]) -> Vec<String> {
    let mut history = History::default();
    series.iter().for_each(|series| _ = history.add_counter(series, 1.0, 1.0));
    let results = history.evaluate_plan();
    let of_first = results.iter().filter(|result| series[0].starts_with(&result.spec.metric));
    let mut owners: Vec<_> = of_first
        .map(|result| {
            let peer =
                result.owner.peer.as_ref().map(|peer| format!(" -> {}", format_entity(peer)));
            let probe = if result.owner.is_probe { " (probe)" } else { "" };
            format!("{}{}{probe}", format_entity(&result.owner.entity), peer.unwrap_or_default())
        })
        .collect();
    owners.dedup();
    owners
}

#[test]
fn a_series_belongs_to_the_thing_measured() {
    let cases: [(&[&str], &str); 17] = [
        (
            &[
                "http_requests_total job=otel-collector namespace=monitoring service=collector exported_job=shop/cart",
            ],
            "Workload shop/cart",
        ),
        (
            &["http_requests_total job=kubernetes-pods app=cart namespace=shop"],
            "Workload shop/cart",
        ),
        (
            &["http_requests_total job=x service.name=cart k8s.namespace.name=shop"],
            "Workload shop/cart",
        ),
        (
            &[
                "http_requests_total job=unknown_service:java",
                "target_info job=unknown_service:java k8s_namespace_name=shop k8s_deployment_name=cart",
            ],
            "Workload shop/cart",
        ),
        (
            &[
                "kube_pod_container_status_restarts_total job=kube-state-metrics namespace=monitoring pod=kube-state-metrics-5b8c7d9f4-x2k8p exported_namespace=shop exported_pod=cart-579f59597d-wc2lz",
            ],
            "Workload shop/cart",
        ),
        (
            &["kube_pod_info job=kube-state-metrics namespace=shop pod=db-0 node=node-1"],
            "Workload shop/db -> Node node-1",
        ),
        (
            &[
                "kubelet_volume_stats_available_bytes job=kubelet node=n namespace=shop persistentvolumeclaim=data",
                "kubelet_volume_stats_capacity_bytes job=kubelet node=n namespace=shop persistentvolumeclaim=data",
            ],
            "Volume shop/data",
        ),
        (
            &[
                "node_vmstat_oom_kill job=node-exporter namespace=monitoring pod=node-exporter-bcdf4 instance=10.0.0.7:9100",
                "node_uname_info job=node-exporter instance=10.0.0.7:9100 nodename=node-1",
            ],
            "Node node-1",
        ),
        (
            &["pg_up job=orders-db-prometheus-postgres-exporter namespace=monitoring"],
            "Database orders-db",
        ),
        (
            &["pg_up job=postgres-exporter server=orders-db.shop.svc.cluster.local:5432"],
            "Database shop/orders-db",
        ),
        (&["redis_up job=redis-exporter instance=10.0.0.9:9121"], "Database redis"),
        (
            &[
                "kafka_consumergroup_lag job=kafka-exporter namespace=monitoring consumergroup=mailer",
            ],
            "Workload mailer",
        ),
        (
            &["http_requests_total job=cart server_address=api.example.com server_port=8443"],
            "Workload cart -> External api.example.com:8443",
        ),
        (
            &[
                "http_requests_total job=cart server_address=pay.shop.svc.cluster.local server_port=80",
            ],
            "Workload cart -> Workload shop/pay",
        ),
        (
            &["traces_service_graph_request_total job=otel-collector client=web server=cart"],
            "Workload web -> Workload cart",
        ),
        (
            &[
                "nginx_ingress_controller_requests job=ingress-nginx-controller-metrics service=ingress-nginx-controller-metrics namespace=ingress exported_namespace=shop exported_service=cart",
            ],
            "Workload ingress/ingress-nginx-controller -> Workload shop/cart",
        ),
        (
            &["probe_success job=uptime instance=https://shop.example.com/health"],
            "External shop.example.com:443 (probe)",
        ),
    ];
    for (series, expected) in cases {
        assert_eq!(list_owners(series), [expected], "{series:?}");
    }
}

#[test]
fn an_ingress_that_keeps_its_own_labels_still_calls_the_backend() {
    let series =
        "nginx_ingress_controller_requests job=kubernetes-pods namespace=shop service=cart";
    assert_eq!(list_owners(&[series]), ["Workload ingress-nginx -> Workload shop/cart"]);
}

#[test]
fn the_load_of_an_exporter_has_no_owner() {
    let cases: [&[&str]; 4] = [
        &["up job=orders instance=a", "pg_up job=orders instance=a"],
        &["process_cpu_seconds_total job=cache instance=a", "redis_up job=cache instance=a"],
        &["go_goroutines job=alertmanager-main"],
        &["up job=node-exporter namespace=monitoring instance=node-1"],
    ];
    for series in cases {
        assert_eq!(list_owners(series), [""; 0], "{series:?}");
    }
    assert_eq!(list_owners(&["up job=report-exporter"]), ["Workload report-exporter"]);
}

#[test]
fn an_alert_belongs_to_the_thing_measured() {
    let cases = [
        (
            "job=kube-state-metrics service=stack-kube-state-metrics namespace=shop pod=cart-579f59597d-wc2lz",
            "Workload shop/cart",
        ),
        (
            "job=kube-state-metrics namespace=monitoring pod=kube-state-metrics-5b8c7d9f4-x2k8p container=kube-state-metrics node=node-1",
            "Node node-1",
        ),
        (
            "job=node-exporter namespace=monitoring pod=node-exporter-bcdf4 instance=node-1:9100",
            "Node node-1",
        ),
        ("job=kubelet namespace=shop node=node-1 persistentvolumeclaim=data", "Volume shop/data"),
        ("job=otel-collector exported_job=shop/cart", "Workload shop/cart"),
        ("job=redis-exporter instance=redis://cache.shop.svc:6379", "Database shop/cache"),
        ("job=blackbox instance=http://127.0.0.1:8080/health", "External 127.0.0.1:8080"),
    ];
    for (labels, expected) in cases {
        assert_eq!(
            resolve_entity(&parse_labels(labels)).as_ref().map(format_entity).as_deref(),
            Some(expected)
        );
    }
}

#[test]
fn a_webhook_starts_from_its_most_severe_real_alert() {
    let alerts = [
        ("InfoInhibitor", "none", "firing", 1),
        ("Watchdog", "critical", "firing", 2),
        ("DiskFilling", "warning", "firing", 3),
        ("Recovered", "critical", "resolved", 4),
        ("LaterErrors", "critical", "firing", 6),
        ("OrderErrors", "critical", "firing", 5),
    ]
    .map(|(name, severity, status, minute)| {
        json!({"status": status, "labels": {"alertname": name, "severity": severity}, "startsAt": format!("2026-03-17T09:0{minute}:00Z")})
    });
    assert_eq!(
        parse_webhook(&json!({"alerts": alerts}).to_string()).unwrap().alerts[0].name,
        "OrderErrors"
    );
}

//! What a scope keeps, in PromQL and in label sets.

use sentinel::domain::{Query, Scope};

use super::{History, evaluate_query, parse_labels};

#[test]
fn promql_and_label_sets_follow_the_same_rules() {
    let scope = Scope(parse_labels("env=prod namespace=shop"));
    let cases = [
        ("jobs namespace=shop env=prod", true),
        ("jobs", true),
        ("jobs env=production", true),
        ("jobs env=staging", false),
        ("jobs deployment_environment_name=staging", false),
        ("jobs namespace=billing", false),
        ("jobs namespace=monitoring exported_namespace=shop", true),
        ("jobs namespace=monitoring exported_namespace=billing", false),
        ("node_load1 namespace=monitoring job=node-exporter", true),
        ("node_load1 namespace=monitoring job=node-exporter env=staging", false),
        ("coredns_panics_total namespace=kube-system job=coredns", true),
        ("kube_pod_info namespace=kube-system pod=coredns-7c9d6b5f4-q4w7z", true),
        ("kube_pod_info namespace=kube-system pod=autoscaler-7c9d6b5f4-q4w7z", false),
    ];
    for (series, is_kept) in cases {
        let (name, labels) = series.split_once(' ').unwrap_or((series, ""));
        assert_eq!(scope.admits(&parse_labels(labels)), is_kept, "{series}");
        let recording = History::default().add_gauge(series, 1.0, 1.0).build_recording();
        let has_result =
            |promql| !evaluate_query(&recording, &Query::MetricsNow { promql }, &scope).is_empty();
        assert_eq!(has_result(name.to_owned()), is_kept, "{series}");
        assert_eq!(has_result(format!("sum(rate({name}[5m]))")), is_kept, "{series}");
        assert_eq!(has_result(format!("absent_over_time({name}[5m])")), !is_kept, "{series}");
    }
}

#[test]
fn the_namespace_of_an_alert_filters_nothing_and_still_restricts_actions() {
    let page = Scope::of(&parse_labels("alertname=Errors cluster=eu namespace=shop"));
    let focus = page.clone().into_focus();
    assert!(focus.admits(&parse_labels("cluster=eu namespace=billing")));
    assert!(!focus.admits(&parse_labels("cluster=us namespace=shop")));
    assert_eq!(focus.to_strict(), Scope(parse_labels("cluster=eu namespace=shop")));
    assert!(!focus.to_strict().is_consistent_with(&parse_labels("namespace=billing")));
}

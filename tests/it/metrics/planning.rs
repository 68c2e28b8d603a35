//! The values that planned queries compute.

use std::sync::Arc;

use sentinel::{
    analysis::{
        measure::Measure,
        plan::{Formula, Interest, QueryResolution, Screen, build_interval_queries, plan_queries},
    },
    domain::{Data, MetricInfo, Scope},
    query::promql::scoped,
};

use super::{History, assert_close, find_series, get_window, parse_labels};

/// 30 requests a second have `success`, and 20 have one of `failures`.
fn compute_error_ratio(metric: &str, success: &str, failures: &[&str]) -> f64 {
    let mut history = History::default();
    let series = [(success, 30.0)]
        .into_iter()
        .chain(failures.iter().map(|failure| (*failure, 20.0 / failures.len() as f64)));
    for (labels, rate) in series {
        history.add_counter(&format!("{metric} job=cart {labels}"), rate, rate);
        if let Some(stem) = metric.strip_suffix("_count") {
            history.add_counter(&format!("{stem}_sum job=cart {labels}"), 1.0, 1.0);
        }
    }
    let results = history.evaluate_plan();
    let ratio =
        results.iter().find(|result| matches!(result.spec.formula, Formula::FailedShare { .. }));
    ratio.unwrap_or_else(|| panic!("no error ratio for {metric}")).last_value
}

#[test]
fn every_standard_failure_label_counts_once() {
    let istio_success = "source_workload=web destination_workload=cart response_code=200";
    let istio_failures = [
        "source_workload=web destination_workload=cart response_code=200 grpc_response_status=14",
        "source_workload=web destination_workload=cart response_code=0",
    ];
    let cases: [(&str, &str, &[&str]); 10] = [
        (
            "http_client_request_duration_seconds_count",
            "http_response_status_code=404 error_type=404",
            &[
                "error_type=java.net.ConnectException",
                "http_response_status_code=500 error_type=500",
            ],
        ),
        (
            "http.server.request.duration_count",
            "http.response.status_code=200",
            &["http.response.status_code=503"],
        ),
        (
            "rpc_server_duration_milliseconds_count",
            "rpc_grpc_status_code=0",
            &["rpc_grpc_status_code=2"],
        ),
        (
            "rpc_server_call_duration_seconds_count",
            "rpc_status_code=OK",
            &["rpc_status_code=UNAVAILABLE"],
        ),
        (
            "grpc_server_handled_total",
            "grpc_code=NotFound",
            &["grpc_code=Unknown", "grpc_code=DeadlineExceeded"],
        ),
        (
            "http_client_requests_seconds_count",
            "status=404 outcome=CLIENT_ERROR",
            &["status=IO_ERROR outcome=UNKNOWN"],
        ),
        ("istio_requests_total", istio_success, &istio_failures),
        (
            "traces_span_metrics_calls_total",
            "status_code=STATUS_CODE_UNSET",
            &["status_code=STATUS_CODE_ERROR"],
        ),
        ("coredns_dns_responses_total", "rcode=NXDOMAIN", &["rcode=SERVFAIL"]),
        ("invoices_sent_total", "success=true", &["success=false"]),
    ];
    for (metric, success, failures) in cases {
        println!("{metric}");
        assert_close(compute_error_ratio(metric, success, failures), 0.4);
    }
}

#[test]
fn a_service_with_no_failure_series_has_an_error_ratio_of_zero() {
    assert_close(compute_error_ratio("http_requests_total", "code=200", &[]), 0.0);
}

#[test]
fn an_unknown_outcome_is_a_ratio_of_its_own() {
    for label in ["result", "disposition"] {
        let mut history = History::default();
        history.add_counter(&format!("charges_total job=pay {label}=ok"), 10.0, 3.0);
        history.add_counter(&format!("charges_total job=pay {label}=declined"), 0.0, 7.0);
        let results = history.evaluate_plan();
        let ratios = results
            .iter()
            .filter(|result| matches!(result.spec.formula, Formula::UnknownShare { .. }));
        assert_close(ratios.map(|result| result.last_value).fold(0.0, f64::max), 0.7);
    }
}

#[test]
fn each_container_is_compared_with_its_own_limit() {
    let pod = "namespace=shop pod=cart-579f59597d-wc2lz";
    let mut history = History::default();
    for (container, used, limit) in [("cart", 300.0, 1000.0), ("istio-proxy", 99.0, 100.0)] {
        history.add_gauge(
            &format!("container_memory_working_set_bytes job=kubelet {pod} container={container}"),
            used,
            used,
        );
        let limits = format!(
            "kube_pod_container_resource_limits job=kube-state-metrics {pod} container={container}"
        );
        history.add_gauge(&format!("{limits} resource=memory"), limit, limit);
        history.add_gauge(&format!("{limits} resource=cpu"), 2.0, 2.0);
    }
    history.add_gauge(
        &format!("container_memory_working_set_bytes job=kubelet {pod}"),
        399.0,
        399.0,
    );
    let results = history.evaluate_plan();
    let usages =
        results.iter().filter(|result| result.spec.is_share()).map(|result| result.last_value);
    assert_eq!(Vec::from_iter(usages), [0.3, 0.99]);
    assert_close(find_series(&results, "memory working set", "cart").last_value, 300.0);
}

#[test]
fn usage_keeps_the_worst_replica_and_skips_one_with_no_limit() {
    let mut history = History::default();
    for (instance, open, max) in [("a", 90.0, 100.0), ("b", 500.0, 10_000.0), ("c", 5.0, 0.0)] {
        history.add_gauge(&format!("process_open_fds job=cart instance={instance}"), open, open);
        history.add_gauge(&format!("process_max_fds job=cart instance={instance}"), max, max);
    }
    let results = history.evaluate_plan();
    let usage = find_series(&results, "file descriptor usage", "cart");
    assert_close(usage.last_value, 0.9);
    assert_eq!(
        usage.spec.semantics.fault_type.as_ref().unwrap().as_str(),
        "resource.file_descriptors"
    );
}

#[test]
fn connections_are_summed_over_databases_and_not_over_servers() {
    let mut history = History::default();
    for (instance, database, count) in
        [("a", "shop", 60.0), ("a", "audit", 30.0), ("b", "shop", 20.0)]
    {
        history.add_gauge(
            &format!("pg_stat_database_numbackends job=db instance={instance} datname={database}"),
            count,
            count,
        );
    }
    for instance in ["a", "b"] {
        history.add_gauge(
            &format!("pg_settings_max_connections job=db instance={instance}"),
            100.0,
            100.0,
        );
    }
    assert_close(find_series(&history.evaluate_plan(), "connection usage", "db").last_value, 0.9);
}

#[test]
fn words_give_the_measure_of_an_unknown_name() {
    let cases = [
        ("CPUUtilization", Measure::Cpu),
        ("Mem_Used_Pct", Measure::Memory),
        ("ActiveSessions", Measure::Pressure),
        ("TargetResponseTime", Measure::Latency),
        ("login_succ_pct", Measure::Success),
        ("FreeStorageSpace", Measure::Headroom),
    ];
    for (name, measure) in cases {
        let results =
            History::default().add_gauge(&format!("{name} service=db"), 1.0, 1.0).evaluate_plan();
        assert_eq!(
            (results[0].spec.measure, results[0].spec.semantics.is_known),
            (measure, false),
            "{name}"
        );
    }
}

/// VictoriaMetrics refuses a longer query by default.
#[test]
fn a_screen_fits_16_kib_once_the_scope_is_applied() {
    let create_info =
        |index| MetricInfo { name: format!("part{index}_errors_total"), ..MetricInfo::default() };
    let specs = plan_queries(
        &Vec::from_iter((0..500).map(create_info)),
        &Interest::default(),
        &Arc::default(),
    );
    let scope = Scope(parse_labels("env=prod cluster=eu-west region=eu namespace=shop"));
    let resolution = QueryResolution::new(&Data::None, get_window(), 240);
    let screens = Screen::plan(&specs, resolution, &scope);
    assert!(specs.iter().all(|spec| screens.iter().any(|screen| screen.covers(spec))));
    let screen_queries = screens.into_iter().map(|screen| screen.query);
    for query in screen_queries.chain(build_interval_queries(&specs[..60], resolution, &scope)) {
        assert!(scoped(&query.to_string(), &scope).unwrap().len() <= 16_384);
    }
}

//! What Prometheus scrapes: the services, cAdvisor, kube-state-metrics and the exporters.

use std::collections::BTreeMap;

use fastrand::Rng;
use sentinel::{
    domain::{Labels, MetricKind},
    query::promql::{METRIC_NAME, Recording, Sample},
};

use super::run::{Pod, Run, TICK};

pub const BUCKETS: [f64; 9] = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0];
pub const POOL_SIZE: f64 = 100.0;
const MIB: f64 = 1024.0 * 1024.0;
const GIB: f64 = 1024.0 * MIB;
const TICK_SECONDS: f64 = TICK * 60.0;
const CORES_OF_A_NODE: f64 = 4.0;

/// What a story may change before a scrape. A pressure of 0 is as usual, and of 1 at the limit.
#[derive(Default)]
pub struct Gauges {
    /// Connections to `orders-db` that each client holds.
    pub connections: BTreeMap<&'static str, f64>,
    pub waiting_clients: f64,
    pub extra_cores: BTreeMap<&'static str, f64>,
    pub memory_pressure: BTreeMap<&'static str, f64>,
    pub kafka_disk_pressure: f64,
    pub shipping_certificate_ends: f64,
}

impl Gauges {
    pub fn usual(dice: &mut Rng) -> Self {
        let clients = ["checkout", "inventory", "payment-processor"];
        Self {
            connections: clients.map(|client| (client, f64::from(dice.u32(3..8)))).into(),
            shipping_certificate_ends: 61.0 * 24.0 * 60.0,
            ..Self::default()
        }
    }
}

#[derive(Default)]
pub struct Metrics {
    /// By name and `label=value` pairs, joined with spaces.
    series: BTreeMap<String, Vec<Sample>>,
    millis: i64,
}

impl Metrics {
    fn set(&mut self, name: &str, labels: &str, value: f64) {
        let sample = Sample { millis: self.millis, value: (value * 100.0).round() / 100.0 };
        self.series.entry(format!("{METRIC_NAME}={name} {labels}")).or_default().push(sample);
    }

    fn add(&mut self, name: &str, labels: &str, rise: f64) {
        let before = self.series.get(&format!("{METRIC_NAME}={name} {labels}"));
        self.set(name, labels, rise + before.and_then(|it| it.last()).map_or(0.0, |it| it.value));
    }

    pub fn into_recording(self) -> Recording {
        let mut recording = Recording::default();
        for (series, samples) in self.series {
            let pairs = series.split(' ').filter_map(|pair| pair.split_once('='));
            let labels: Labels = pairs.map(|(name, value)| (name.into(), value.into())).collect();
            let name = labels[METRIC_NAME].as_str();
            let (family, kind) = match name.strip_suffix("_total") {
                Some(family) => (family, MetricKind::Counter),
                None if name.starts_with(DURATION) => (DURATION, MetricKind::Histogram),
                None => (name, MetricKind::Gauge),
            };
            recording.family(family).0 = kind;
            recording.add(labels, samples);
        }
        recording
    }
}

const DURATION: &str = "http_request_duration_seconds";

impl Run {
    pub fn scrape(&mut self, minute: f64) {
        self.metrics.millis = self.time(minute).timestamp_millis();
        let mut pods = std::mem::take(&mut self.pods);
        let mut busy = BTreeMap::from([(1, 0.0), (2, 0.0), (3, 0.0)]);
        for pod in &mut pods {
            *busy.entry(pod.node).or_default() += self.scrape_container(pod);
            self.scrape_service(pod);
        }
        self.pods = pods;
        busy.into_iter().for_each(|(node, cores)| self.scrape_node(node, cores));
        self.scrape_stores(minute);
    }

    fn scrape_service(&mut self, Pod { service, name, counters, .. }: &Pod) {
        let own = format!("namespace=shop service={0} job={0} pod={name}", service.name);
        let metrics = &mut self.metrics;
        metrics.set("up", &own, 1.0);
        if let Some(held) = self.gauges.connections.get(service.name) {
            let share = (held / f64::from(service.replicas)).floor();
            metrics.set(
                "db_client_connections_usage",
                &format!("{own} pool=orders-db state=used"),
                share,
            );
        }
        if service.is_store() {
            return;
        }
        let count = counters.succeeded + counters.failed;
        metrics.set("http_requests_total", &format!("{own} code=200"), counters.succeeded);
        metrics.set("http_requests_total", &format!("{own} code=500"), counters.failed);
        metrics.set(&format!("{DURATION}_count"), &own, count);
        metrics.set(&format!("{DURATION}_sum"), &own, counters.seconds);
        let bounds = BUCKETS.iter().map(|bound| format!("{bound:?}")).chain(["+Inf".to_owned()]);
        for (bound, count) in bounds.zip(counters.buckets.into_iter().chain([count])) {
            metrics.set(&format!("{DURATION}_bucket"), &format!("{own} le={bound}"), count);
        }
    }

    /// Returns the cores that it used.
    fn scrape_container(
        &mut self,
        Pod { service, name, node, restarts, counters }: &mut Pod,
    ) -> f64 {
        let extra = self.gauges.extra_cores.get(service.name).unwrap_or(&0.0);
        let calls = std::mem::take(&mut counters.recent_calls) / TICK_SECONDS;
        let cores = (0.06 + 0.02 * calls + extra) * self.jitter(0.15);
        counters.cpu_seconds += cores * TICK_SECONDS;
        counters.periods += TICK_SECONDS * 10.0;
        counters.throttled_periods += (cores * cores * cores * 200.0 * self.jitter(0.9)).round();
        let usual = service.memory_share * self.jitter(0.02);
        let pressure = self.gauges.memory_pressure.get(service.name).unwrap_or(&0.0);
        let memory = (usual + (1.0 - usual) * pressure) * service.memory_limit_mib;

        let container = format!("namespace=shop pod={name} container={}", service.name);
        let cadvisor = format!("{container} job=kubelet node=node-{node}");
        let state = format!("{container} job=kube-state-metrics");
        let metrics = &mut self.metrics;
        metrics.set("container_cpu_usage_seconds_total", &cadvisor, counters.cpu_seconds);
        metrics.set("container_cpu_cfs_periods_total", &cadvisor, counters.periods);
        metrics.set(
            "container_cpu_cfs_throttled_periods_total",
            &cadvisor,
            counters.throttled_periods,
        );
        metrics.set("container_memory_working_set_bytes", &cadvisor, memory.round() * MIB);
        metrics.set("kube_pod_container_status_restarts_total", &state, *restarts);
        let limits = [("cpu unit=core", 1.0), ("memory unit=byte", service.memory_limit_mib * MIB)];
        for (resource, limit) in limits {
            metrics.set(
                "kube_pod_container_resource_limits",
                &format!("{state} resource={resource}"),
                limit,
            );
        }
        if *restarts > 0.0 {
            let labels = format!("{state} reason=OOMKilled");
            metrics.set("kube_pod_container_status_last_terminated_reason", &labels, 1.0);
        }
        cores
    }

    fn scrape_node(&mut self, node: u32, pod_cores: f64) {
        let own = format!("job=node-exporter instance=node-{node}");
        let (busy, free) = (pod_cores + 0.9 * self.jitter(0.1), 7000.0 * self.jitter(0.02));
        let metrics = &mut self.metrics;
        metrics.set("up", &own, 1.0);
        for cpu in 0..CORES_OF_A_NODE as u32 {
            let share = busy / CORES_OF_A_NODE;
            for (mode, share) in [("user", share), ("idle", 1.0 - share)] {
                let labels = format!("{own} cpu={cpu} mode={mode}");
                metrics.add(
                    "node_cpu_seconds_total",
                    &labels,
                    (share * TICK_SECONDS * 10.0).round() / 10.0,
                );
            }
        }
        metrics.set("node_memory_MemAvailable_bytes", &own, free.round() * MIB);
        metrics.set("node_memory_MemTotal_bytes", &own, 16.0 * GIB);
        let root = format!("{own} mountpoint=/ fstype=ext4");
        metrics.set("node_filesystem_size_bytes", &root, 100.0 * GIB);
        // The third node has been short of space for days.
        metrics.set(
            "node_filesystem_avail_bytes",
            &root,
            if node == 3 { 14.0 } else { 58.0 } * GIB,
        );
    }

    fn scrape_stores(&mut self, minute: f64) {
        let ends = |minute| self.time(minute).timestamp() as f64;
        let certificates = [
            ("shipping", ends(self.gauges.shipping_certificate_ends)),
            ("payment-processor", ends(40.0 * 24.0 * 60.0)),
        ];
        let (metrics, gauges) = (&mut self.metrics, &self.gauges);
        let database =
            "namespace=shop service=orders-db job=orders-db pod=orders-db-0 database=orders";
        metrics.set("pgbouncer_databases_pool_size", database, POOL_SIZE);
        metrics.set(
            "pgbouncer_pools_server_active_connections",
            database,
            gauges.connections.values().sum(),
        );
        metrics.set("pgbouncer_pools_client_waiting_connections", database, gauges.waiting_clients);
        for (client, held) in &gauges.connections {
            metrics.set(
                "pg_stat_activity_count",
                &format!("{database} application_name={client}"),
                *held,
            );
        }
        for (store, usual, pressure) in
            [("kafka", 0.64, gauges.kafka_disk_pressure), ("orders-db", 0.41, 0.0)]
        {
            let claim = format!("namespace=shop job=kubelet persistentvolumeclaim=data-{store}-0");
            let capacity = 50.0 * 1024.0;
            let free = ((1.0 - usual) * capacity - minute) * (1.0 - pressure);
            metrics.set("kubelet_volume_stats_capacity_bytes", &claim, capacity * MIB);
            metrics.set("kubelet_volume_stats_available_bytes", &claim, free.round() * MIB);
        }
        for (service, ends) in certificates {
            let labels =
                format!("namespace=shop job=blackbox service={service} instance={service}:8443");
            metrics.set("probe_ssl_earliest_cert_expiry", &labels, ends);
        }
    }
}

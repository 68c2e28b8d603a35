//! Chooses the labels that a query groups by, so that each result series has one owner.

use crate::{
    analysis::naming::{
        CALL_LABELS, EXPORTED_LABELS, NAMESPACE_LABELS, NODE_LABELS, OBJECT_LABELS, PEER_LABELS,
        POD_LABELS, PORT_LABELS, SERVICE_LABELS, VOLUME_LABEL, normalize_name,
    },
    domain::Scope,
    packs::metrics::{OwnerKind, Ownership},
};

/// Labels that split one metric into different quantities, which must not be added up.
pub const FACET_LABELS: [&str; 13] = [
    "quantile",
    "percentile",
    "statistic",
    "stat",
    "state",
    "reason",
    "phase",
    "condition",
    "area",
    "pool",
    "queue",
    "consumergroup",
    "mountpoint",
];
pub const REPLICA_LABELS: [&str; 5] =
    ["exported_pod", "k8s_pod_name", "exported_instance", "pod", "instance"];
pub const ROUTE_LABELS: [&str; 11] = [
    "http_route",
    "route",
    "uri",
    "handler",
    "path",
    "rpc_method",
    "grpc_method",
    "span_name",
    "operation",
    "exported_endpoint",
    "endpoint",
];
/// The label that a query derives from a pod's name.
pub const WORKLOAD_LABEL: &str = "workload";

/// Returns those of `labels` whose normalized name is in `names`, in the order of `names`.
pub fn select_labels(labels: &[String], names: &[impl AsRef<str>]) -> Vec<String> {
    let find = |name: &str| labels.iter().find(|label| normalize_name(label) == name);
    names.iter().filter_map(|name| find(name.as_ref())).cloned().collect()
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Grouping {
    pub by: Vec<String>,
    /// The labels from which [`WORKLOAD_LABEL`] is derived, in descending order of precedence.
    pub pod_labels: Vec<String>,
}

impl Grouping {
    /// `labels` are the metric's label names, or empty if they are unknown.
    pub fn new(labels: &[String], ownership: &Ownership) -> Self {
        if labels.is_empty() {
            let usual = ["service", "service_name", "app", "job", "exported_job", "namespace"];
            let specific: &[&str] = match ownership.kind {
                OwnerKind::Object => &["pod", "deployment", "statefulset", VOLUME_LABEL],
                OwnerKind::Node | OwnerKind::Probe | OwnerKind::Endpoint => &["node", "instance"],
                _ => &[],
            };
            let assumed = usual.iter().chain(specific).map(|name| (*name).to_owned());
            return Self::new(&Vec::from_iter(assumed.chain(ownership.labels.clone())), ownership);
        }
        let select = |names: &[&str]| select_labels(labels, names);
        let mut grouping = Self::default();
        grouping.add(select_labels(labels, &ownership.labels));
        let is_named = !grouping.by.is_empty();
        match ownership.kind {
            _ if is_named => grouping.add(select_labels(labels, &ownership.namespace_labels)),
            OwnerKind::Node => {
                let names =
                    [select(&["exported_node"]), select(&NODE_LABELS), select(&SERVICE_LABELS)];
                grouping.add(names.concat().into_iter().chain(select(&["job"])).take(1));
            }
            OwnerKind::Probe | OwnerKind::Endpoint => {
                grouping.add([select(&["instance", "job"]), select(&SERVICE_LABELS)].concat());
            }
            OwnerKind::Object => {
                grouping.add(
                    [select(&OBJECT_LABELS), select(&[VOLUME_LABEL, "resourcequota"])].concat(),
                );
                if grouping.by.is_empty() {
                    grouping.derive_workload(labels);
                }
                if grouping.by.is_empty() {
                    grouping.add(select(&["container", "name"]));
                }
                if grouping.by.is_empty() {
                    grouping.add_workload_labels(labels);
                }
            }
            _ => grouping.add_workload_labels(labels),
        }
        grouping.add(select_labels(labels, &ownership.address_labels));
        match &ownership.peer_labels {
            Some(names) => grouping.add(select_labels(labels, names)),
            None if ownership.kind == OwnerKind::Workload => {
                let calls = CALL_LABELS.iter().map(|(caller, callee)| select(&[caller, callee]));
                grouping.add(calls.filter(|pair| pair.len() == 2).flatten());
                grouping.add(select(&PEER_LABELS));
            }
            None => {}
        }
        if grouping.by.iter().any(|label| PEER_LABELS.contains(&&*normalize_name(label))) {
            grouping.add(select(&PORT_LABELS));
        }
        grouping.add(select_labels(labels, &ownership.peer_namespace_labels));
        if grouping.by.is_empty() {
            grouping.add(select(&NODE_LABELS));
        }
        if ownership.kind != OwnerKind::Node {
            grouping.add(select(&NAMESPACE_LABELS));
        }
        grouping.add(labels.iter().filter(|label| Scope::is_environment_label(label)).cloned());
        grouping
    }

    fn add_workload_labels(&mut self, labels: &[String]) {
        self.add(
            [select_labels(labels, &SERVICE_LABELS), select_labels(labels, &EXPORTED_LABELS)]
                .concat(),
        );
        if self.by.is_empty() {
            self.derive_workload(labels);
        }
        self.add(select_labels(labels, &["job"]));
        if self.by.is_empty() {
            self.add(select_labels(labels, &["container"]));
        }
    }

    fn derive_workload(&mut self, labels: &[String]) {
        self.pod_labels = select_labels(labels, &POD_LABELS);
        self.add((!self.pod_labels.is_empty()).then(|| WORKLOAD_LABEL.to_owned()));
    }

    pub fn add(&mut self, labels: impl IntoIterator<Item = String>) {
        self.by.extend(labels);
        self.by.sort_unstable();
        self.by.dedup();
    }
}

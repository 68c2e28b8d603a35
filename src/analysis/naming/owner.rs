//! Resolves a label set to the thing measured, never to the exporter or collector that carries it.

use std::borrow::Cow;

use super::{
    CALL_LABELS, NODE_LABELS, PEER_LABELS, POD_LABELS, SERVICE_LABELS, VOLUME_LABEL,
    address::{is_anonymous_host, parse_cluster_name, split_address},
    first_label, host, resolve_address, workload,
};
use crate::{
    domain::{EntityId, EntityKind, Labels},
    packs::metrics::{MetricFamily, OwnerKind, Ownership, list_metric_families},
};

/// Labels that identify the origin of a series that a collector or gateway forwards.
pub const EXPORTED_LABELS: [&str; 4] =
    ["service_name", "k8s_deployment_name", "exported_app", "exported_job"];
/// Labels that name a Kubernetes workload. `workload` is derived from a pod's name.
pub const OBJECT_LABELS: [&str; 5] = [
    "deployment",
    "statefulset",
    "daemonset",
    "workload",
    "container_label_com_docker_compose_service",
];
/// The last two are the scrape target's, and so may be an exporter's.
pub const NAMESPACE_LABELS: [&str; 4] =
    ["exported_namespace", "k8s_namespace_name", "namespace", "kubernetes_namespace"];
pub const PORT_LABELS: [&str; 2] = ["server_port", "net_peer_port"];

/// Helm charts append this to the name of the Service that exposes a workload's metrics.
const METRICS_SERVICE_SUFFIX: &str = "-metrics";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SeriesOwner {
    /// The thing measured.
    pub entity: EntityId,
    /// If set, the series measures the calls of `entity` to it.
    pub peer: Option<EntityId>,
    /// Whether `entity` is the target of a blackbox probe, which is a symptom and never a cause.
    pub is_probe: bool,
}

/// An [`EntityId`] that borrows from the labels.
struct EntityRef<'a> {
    kind: EntityKind,
    namespace: Option<&'a str>,
    name: &'a str,
}

impl<'a> EntityRef<'a> {
    fn new(kind: EntityKind, namespace: Option<&'a str>, name: &'a str) -> Self {
        Self { kind, namespace, name }
    }

    fn into_id(self) -> EntityId {
        let namespace = self.namespace.map(str::to_owned);
        EntityId { kind: self.kind, namespace, name: self.name.to_owned() }
    }
}

/// Returns the family whose exporter `name` contains. The longest match wins.
fn find_exporter_family(name: &str) -> Option<&'static MetricFamily> {
    let name = if name == "node" { "node-exporter".to_owned() } else { name.replace('_', "-") };
    let exporters = list_metric_families()
        .flat_map(|family| family.exporters.iter().map(move |exporter| (exporter, family)));
    let matching = exporters.filter(|(exporter, _)| name.contains(*exporter));
    matching.max_by_key(|(exporter, _)| exporter.len()).map(|(_, family)| family)
}

/// Whether `name` is that of an exporter or a collector that a pack knows.
pub fn is_dedicated_exporter(name: &str) -> bool {
    find_exporter_family(name).is_some()
}

/// Whether `name` is that of an exporter, a collector or a service discovery job.
pub fn is_exporter(name: &str) -> bool {
    name.starts_with("kubernetes-") || is_dedicated_exporter(name)
}

/// Returns the first value of `names` that is neither an exporter nor a placeholder.
fn find_own_name<'a>(labels: &'a Labels, names: &[impl AsRef<str>]) -> Option<&'a str> {
    let mut values = names.iter().filter_map(|name| first_label(labels, &[name]));
    values.find(|value| *value != "unknown" && !is_exporter(value))
}

/// Returns the namespace of the measured thing. That of a dedicated exporter is not it.
fn find_namespace(labels: &Labels) -> Option<&str> {
    let is_carried = labels.contains_key("exported_job")
        || labels.get("job").is_some_and(|job| is_dedicated_exporter(job));
    first_label(labels, &NAMESPACE_LABELS[..if is_carried { 2 } else { 4 }])
}

fn resolve_workload(labels: &Labels) -> Option<EntityRef<'_>> {
    let find_pod = || find_own_name(labels, &POD_LABELS).map(workload);
    let find_job = || find_own_name(labels, &["exported_job", "job"]);
    let name =
        (labels.contains_key("exported_job").then(|| find_own_name(labels, &EXPORTED_LABELS)))
            .flatten()
            .or_else(|| find_own_name(labels, &SERVICE_LABELS))
            .or_else(|| {
                find_own_name(labels, &["exported_service", "exported_app"])
                    .filter(|_| find_job().is_none())
            })
            .or_else(find_pod)
            .or_else(find_job)?;
    // OpenTelemetry writes `job` as `service.namespace/service.name`, and a PodMonitor as
    // `namespace/name`.
    let job_parts = name.split_once('/').filter(|_| find_job() == Some(name));
    let namespace = find_namespace(labels).or(job_parts.map(|parts| parts.0));
    Some(EntityRef::new(EntityKind::Workload, namespace, job_parts.map_or(name, |parts| parts.1)))
}

fn resolve_node(labels: &Labels) -> Option<EntityRef<'_>> {
    let name =
        first_label(labels, &["exported_node"]).or_else(|| first_label(labels, &NODE_LABELS))?;
    Some(EntityRef::new(EntityKind::Node, None, host(name)))
}

fn resolve_object(labels: &Labels) -> Option<EntityRef<'_>> {
    let namespace = first_label(labels, &NAMESPACE_LABELS);
    let create = |kind, name| EntityRef::new(kind, namespace, name);
    let object = first_label(labels, &OBJECT_LABELS);
    if let Some(volume) = first_label(labels, &[VOLUME_LABEL]).filter(|_| object.is_none()) {
        return Some(create(EntityKind::Volume, volume));
    }
    let name = object
        .or_else(|| find_own_name(labels, &POD_LABELS).map(workload))
        .or_else(|| find_own_name(labels, &["exported_container", "container", "name"]));
    match name {
        Some(name) => (!is_exporter(name)).then(|| create(EntityKind::Workload, name)),
        None if labels.contains_key("resourcequota") => {
            Some(EntityRef::new(EntityKind::Namespace, None, namespace?))
        }
        None => resolve_workload(labels),
    }
}

/// Resolves the server behind an exporter, from its address or else from the exporter's name.
fn resolve_exported_server<'a>(
    labels: &'a Labels,
    ownership: &'a Ownership,
) -> Option<EntityRef<'a>> {
    let kind = match ownership.kind {
        OwnerKind::Database => EntityKind::Database,
        _ => EntityKind::Workload,
    };
    // In the multi-target pattern, `instance` is the server's URL.
    let target = first_label(labels, &["instance"]).filter(|instance| instance.contains("://"));
    let address = first_label(labels, &ownership.address_labels).or(target);
    let server = address.map(|address| split_address(address).0);
    let server = server.filter(|server| !is_anonymous_host(server) && !server.starts_with('/'));
    if let Some((name, namespace)) = server.and_then(parse_cluster_name) {
        return Some(EntityRef::new(kind, Some(namespace), name));
    }
    let is_own = |owner: &EntityRef<'_>| !owner.name.ends_with("exporter");
    if let Some(owner) = resolve_workload(labels).filter(is_own) {
        let name = owner.name.strip_suffix(METRICS_SERVICE_SUFFIX).unwrap_or(owner.name);
        return Some(EntityRef { kind, name, ..owner });
    }
    let find_release = || {
        let names = SERVICE_LABELS.iter().chain(&["job"]);
        names.filter_map(|name| first_label(labels, &[name])).find_map(strip_exporter_name)
    };
    let name = server.or_else(find_release).or(ownership.default_name.as_deref())?;
    Some(EntityRef::new(kind, None, name))
}

/// Returns `billing-db` for `billing-db-prometheus-postgres-exporter` and `billing-db-exporter`.
fn strip_exporter_name(name: &str) -> Option<&str> {
    let normalized = name.replace('_', "-");
    let exporters = list_metric_families().flat_map(|family| &family.exporters);
    let starts = exporters.filter_map(|exporter| normalized.find(exporter));
    let end = starts.min().or_else(|| normalized.rfind("-exporter"))?;
    Some(name[..end].trim_end_matches(['-', '_'])).filter(|prefix| !prefix.is_empty())
}

fn resolve_by_ownership<'a>(labels: &'a Labels, ownership: &'a Ownership) -> Option<EntityRef<'a>> {
    if let Some(name) = find_own_name(labels, &ownership.labels) {
        let namespace = first_label(labels, &ownership.namespace_labels);
        let kind = match ownership.kind {
            OwnerKind::Database => EntityKind::Database,
            OwnerKind::Node => EntityKind::Node,
            _ => EntityKind::Workload,
        };
        return Some(EntityRef::new(kind, namespace, name));
    }
    match ownership.kind {
        OwnerKind::Node => resolve_node(labels).or_else(|| {
            resolve_workload(labels).map(|owner| EntityRef::new(EntityKind::Node, None, owner.name))
        }),
        OwnerKind::Object => resolve_object(labels),
        OwnerKind::Probe => None,
        OwnerKind::Endpoint => {
            let name = find_own_name(labels, &SERVICE_LABELS)?;
            Some(EntityRef::new(EntityKind::Workload, find_namespace(labels), name))
        }
        OwnerKind::Process => {
            let job = first_label(labels, &["exported_job", "job"]);
            match job {
                Some(job) if is_dedicated_exporter(job) => None,
                Some(_) => resolve_workload(labels),
                None => resolve_workload(labels).or_else(|| resolve_node(labels)),
            }
        }
        _ if ownership.default_name.is_some() => resolve_exported_server(labels, ownership),
        _ if !ownership.labels.is_empty() && first_label(labels, &ownership.labels).is_some() => {
            None
        }
        _ => resolve_workload(labels).or_else(|| resolve_node(labels)),
    }
}

/// Resolves labels whose metric is unknown, by the exporter that they name.
fn resolve_unknown_metric(labels: &Labels) -> Option<EntityRef<'_>> {
    if let Some(group) = first_label(labels, &["consumergroup"]) {
        return Some(EntityRef::new(EntityKind::Workload, find_namespace(labels), group));
    }
    let family = first_label(labels, &["job"]).and_then(find_exporter_family);
    match family.map(|family| &family.owner) {
        Some(ownership) if ownership.kind == OwnerKind::Probe => {
            resolve_workload(labels).or_else(|| {
                let target = first_label(labels, &["instance"])?;
                Some(EntityRef::new(EntityKind::External, None, host(target)))
            })
        }
        Some(ownership)
            if ownership.kind == OwnerKind::Node || ownership.default_name.is_some() =>
        {
            resolve_by_ownership(labels, ownership)
        }
        // A dedicated exporter's `instance` is its own address.
        Some(ownership) if ownership.kind == OwnerKind::Object => {
            resolve_object(labels).or_else(|| {
                resolve_node(labels)
                    .filter(|_| first_label(labels, &["exported_node", "node"]).is_some())
            })
        }
        Some(_) => resolve_workload(labels),
        None => resolve_workload(labels)
            .or_else(|| resolve_object(labels))
            .or_else(|| resolve_node(labels)),
    }
}

/// Returns the name of the service, workload or node that `labels` belong to.
pub fn subject(labels: &Labels) -> Option<&str> {
    resolve_unknown_metric(labels).map(|entity| entity.name)
}

/// Returns the entity that an alert or a scrape target is about.
pub fn resolve_entity(labels: &Labels) -> Option<EntityId> {
    let entity = resolve_unknown_metric(labels)?;
    if entity.kind == EntityKind::External {
        return resolve_probe_target(labels);
    }
    Some(entity.into_id())
}

fn resolve_probe_target(labels: &Labels) -> Option<EntityId> {
    first_label(labels, &["instance"]).map(|target| resolve_address(target, None))
}

/// Returns the caller and the callee of a series that names both.
pub(super) fn find_call(labels: &Labels) -> Option<(&str, &str)> {
    CALL_LABELS.iter().find_map(|(caller, callee)| {
        first_label(labels, &[caller]).zip(first_label(labels, &[callee]))
    })
}

/// Envoy's and Istio's names for the cluster of a sidecar's own application.
const INBOUND_PREFIXES: [&str; 3] = ["local_", "inbound|", "InboundPassthrough"];

/// Whether a series measures a sidecar's calls to its own application.
pub fn is_inbound(labels: &Labels) -> bool {
    first_label(labels, &super::PEER_LABELS)
        .is_some_and(|peer| INBOUND_PREFIXES.iter().any(|prefix| peer.starts_with(prefix)))
}

/// Returns the address in the first of `names`, unless it is internal to a proxy.
pub(super) fn find_peer<'a>(labels: &'a Labels, names: &[impl AsRef<str>]) -> Option<&'a str> {
    const PROXY_INTERNAL_PREFIXES: [&str; 4] =
        ["PassthroughCluster", "BlackHoleCluster", "xds", "prometheus_stats"];
    let peer = find_own_name(labels, names)?;
    let is_internal = PROXY_INTERNAL_PREFIXES
        .iter()
        .chain(&INBOUND_PREFIXES)
        .any(|prefix| peer.starts_with(prefix));
    // Istio writes `outbound|8080|v1|cart.shop.svc.cluster.local`.
    peer.rsplit('|').next().filter(|_| !is_internal)
}

/// Returns the owner of a series whose metric has this `ownership`.
pub fn resolve_series_owner(labels: &Labels, ownership: &Ownership) -> Option<SeriesOwner> {
    let is_plain = ownership.kind == OwnerKind::Workload && ownership.peer_labels.is_none();
    if let Some((caller, callee)) = find_call(labels).filter(|_| is_plain) {
        let create = |name| EntityId::new(EntityKind::Workload, name);
        let peer = (caller != callee).then(|| create(callee));
        return Some(SeriesOwner { entity: create(caller), peer, is_probe: false });
    }
    let address = match &ownership.peer_labels {
        Some(names) => find_peer(labels, names),
        None => find_peer(labels, &PEER_LABELS).filter(|_| is_plain),
    };
    let peer_namespace = find_own_name(labels, &ownership.peer_namespace_labels);
    let peer = address.map(|address| {
        let peer = resolve_address(address, first_label(labels, &PORT_LABELS));
        match peer_namespace {
            Some(_) if peer.namespace.is_none() && !peer.name.contains(['.', ':']) => {
                EntityRef::new(EntityKind::Workload, peer_namespace, &peer.name).into_id()
            }
            _ => peer,
        }
    });
    // A proxy may write its backend into `service` and `namespace`, which otherwise name the owner.
    let mut own_labels = Cow::Borrowed(labels);
    for names in
        [ownership.peer_labels.as_deref().unwrap_or_default(), &ownership.peer_namespace_labels]
    {
        if let Some(name) = names.iter().find(|name| labels.contains_key(*name)) {
            own_labels.to_mut().remove(name);
        }
    }
    let is_address = matches!(ownership.kind, OwnerKind::Probe | OwnerKind::Endpoint);
    let entity = (resolve_by_ownership(&own_labels, ownership).map(EntityRef::into_id))
        .or_else(|| resolve_probe_target(labels).filter(|_| is_address))?;
    let peer =
        peer.filter(|peer| peer.name.trim_end_matches(METRICS_SERVICE_SUFFIX) != entity.name);
    Some(SeriesOwner { entity, peer, is_probe: ownership.kind == OwnerKind::Probe })
}

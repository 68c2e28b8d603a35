//! What the info metrics of a source say about its scrape targets.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    analysis::naming::{first_label, host},
    domain::{Data, EntityId, EntityKind, Labels, Query, Window},
    packs::metrics::list_metric_families,
};

/// OpenTelemetry's resource attributes, for each `job` and `instance`.
const TARGET_INFO: &str = "target_info";
const NODE_INFO: &str = "node_uname_info";

/// The Kubernetes identity that `target_info` gives to a job.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Resource {
    namespace: Option<String>,
    workload: Option<String>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Inventory {
    /// Jobs whose targets are all exporters.
    pub exporter_jobs: BTreeSet<String>,
    resources_by_job: BTreeMap<String, BTreeSet<Resource>>,
    node_names_by_address: BTreeMap<String, String>,
}

impl Inventory {
    /// Returns the query for the markers of all packs. It also finds an exporter that is down now.
    pub fn build_query(window: Window) -> Query {
        let markers = list_metric_families().filter_map(|family| family.marker.as_deref());
        let names: BTreeSet<_> = markers.chain([TARGET_INFO, NODE_INFO]).collect();
        let seconds = window.length().num_seconds().max(1);
        let terms: Vec<_> =
            names.iter().map(|name| format!("last_over_time({name}[{seconds}s])")).collect();
        Query::MetricsNow { promql: terms.join(" or ") }
    }

    /// `markers` answers [`Self::build_query`], and `targets` answers [`Query::Targets`].
    pub fn new(markers: &Data, targets: &Data) -> Self {
        let mut inventory = Self::default();
        let Data::Metrics(markers) = markers else { return inventory };
        let mut exporters = BTreeSet::new();
        for labels in markers.series.iter().map(|series| &series.labels) {
            let get_value = |names: &[&str]| first_label(labels, names).map(str::to_owned);
            let Some(job) = get_value(&["exported_job", "job"]) else { continue };
            if first_label(labels, &["__name__"]) == Some(TARGET_INFO) {
                inventory.resources_by_job.entry(job).or_default().insert(Resource {
                    namespace: get_value(&["k8s_namespace_name"]),
                    workload: get_value(&["k8s_deployment_name", "k8s_statefulset_name"]),
                });
                continue;
            }
            if let Some((instance, name)) = labels.get("instance").zip(get_value(&["nodename"])) {
                inventory.node_names_by_address.insert(host(instance).to_owned(), name);
            }
            exporters.insert((labels.get("job"), labels.get("instance")));
            inventory.exporter_jobs.insert(job);
        }
        let Data::Targets(targets) = targets else { return inventory };
        for labels in targets.iter().filter(|target| target.up).map(|target| &target.labels) {
            let job = labels.get("job");
            if let Some(job) = job.filter(|_| !exporters.contains(&(job, labels.get("instance")))) {
                inventory.exporter_jobs.remove(job);
            }
        }
        inventory
    }

    pub fn is_exporter_target(&self, labels: &Labels) -> bool {
        first_label(labels, &["exported_job", "job"])
            .is_some_and(|job| self.exporter_jobs.contains(job))
    }

    /// Replaces a node's IP address with its name, and completes a workload from `target_info`.
    pub fn complete_entity(&self, entity: &mut EntityId, labels: &Labels) {
        if entity.kind == EntityKind::Node {
            let is_address = entity.name.parse::<std::net::IpAddr>().is_ok();
            if let Some(name) = self.node_names_by_address.get(&entity.name).filter(|_| is_address)
            {
                entity.name.clone_from(name);
            }
            return;
        }
        let job = first_label(labels, &["exported_job", "job"]);
        let resources = job.and_then(|job| self.resources_by_job.get(job));
        let Some(resource) = resources.filter(|all| all.len() == 1).and_then(BTreeSet::first)
        else {
            return;
        };
        if resource.namespace.is_some() {
            entity.namespace.clone_from(&resource.namespace);
        }
        // The SDKs' default for a process with no `service.name`.
        if let Some(name) =
            resource.workload.as_ref().filter(|_| entity.name.starts_with("unknown_service"))
        {
            entity.name.clone_from(name);
        }
    }
}

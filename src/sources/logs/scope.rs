//! The names under which logs carry the labels of a scope.

use crate::domain::{LogEvent, Scope};

const SYNONYMS: [&[&str]; 4] = [
    &[
        "namespace",
        "k8s_namespace_name",
        "k8s.namespace.name",
        "kubernetes.namespace_name",
        "kubernetes.namespace",
    ],
    &["cluster", "k8s_cluster_name", "k8s.cluster.name", "orchestrator.cluster.name"],
    &[
        "env",
        "environment",
        "deployment_environment",
        "deployment.environment",
        "deployment.environment.name",
        "service.environment",
    ],
    &["region", "cloud_region", "cloud.region"],
];

/// Every field that may hold this label, its own name first.
pub(super) fn fields_for(label: &str) -> impl Iterator<Item = &str> {
    let synonyms = SYNONYMS.into_iter().find(|names| names.contains(&label)).unwrap_or_default();
    std::iter::once(label).chain(synonyms.iter().copied().filter(move |name| *name != label))
}

/// Whether the event may be in the scope. It can have a field twice: a pod has its `namespace`,
/// and its line may speak of another.
pub(super) fn admits(scope: &Scope, event: &LogEvent) -> bool {
    scope.0.iter().all(|(label, wanted)| {
        let name = fields_for(label).find(|name| event.fields.get(name).is_some());
        name.is_none_or(|name| {
            let spellings = Scope::list_spellings(label, wanted);
            event.fields.iter().any(|(key, value)| key == name && spellings.contains(&value))
        })
    })
}

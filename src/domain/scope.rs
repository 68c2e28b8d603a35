//! The part of the estate under investigation, and the question asked of it.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::{Alert, Window};

pub type Labels = BTreeMap<String, String>;

/// `env=prod job=cart`.
pub fn pairs<'a>(labels: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
    labels.into_iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

/// Environment, cluster and namespace: staging's `cart` is not production's.
///
/// A key with the prefix `focus_` holds the namespace of an alert. It filters no telemetry, because
/// a cause may lie in another namespace, but it restricts actions.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope(pub Labels);

/// Each list holds the names of one label.
const ENVIRONMENT_LABELS: [&[&str]; 3] = [
    &["env", "environment", "deployment_environment", "deployment_environment_name"],
    &["cluster", "k8s_cluster_name"],
    &["region", "cloud_region"],
];
const NAMESPACE_LABELS: [&str; 2] = ["namespace", "k8s_namespace_name"];
/// Each list holds the spellings of one environment.
const ENVIRONMENT_NAMES: [&[&str]; 3] =
    [&["prod", "production", "prd"], &["staging", "stage", "stg"], &["dev", "development"]];

impl Scope {
    pub const FOCUS_PREFIX: &str = "focus_";
    /// The label that holds a series' own namespace when `namespace` is its exporter's.
    pub const EXPORTED_NAMESPACE: &str = "exported_namespace";
    /// Substrings of the names of workloads that every namespace depends on.
    pub const SHARED_WORKLOADS: [&str; 6] = [
        "node-exporter",
        "coredns",
        "kube-dns",
        "node-local-dns",
        "ingress-nginx",
        "ingressgateway",
    ];

    /// Whether `label`, plain or dotted, names an environment, a cluster or a region.
    pub fn is_environment_label(label: &str) -> bool {
        let label = label.replace('.', "_");
        ENVIRONMENT_LABELS.iter().any(|names| names.contains(&label.as_str()))
    }

    /// Whether `label`, plain or dotted, names a Kubernetes namespace.
    pub fn is_namespace_label(label: &str) -> bool {
        NAMESPACE_LABELS.contains(&label.replace('.', "_").as_str())
    }

    /// The scope that an alert's labels imply.
    pub fn of(labels: &Labels) -> Self {
        let mut scope = Self(labels.clone());
        scope
            .0
            .retain(|name, _| Self::is_environment_label(name) || Self::is_namespace_label(name));
        scope
    }

    /// Returns this scope with its namespace as a focus and no filter.
    pub fn into_focus(self) -> Self {
        let rename = |name: String| {
            if Self::is_namespace_label(&name) {
                format!("{}{name}", Self::FOCUS_PREFIX)
            } else {
                name
            }
        };
        Self(self.0.into_iter().map(|(name, value)| (rename(name), value)).collect())
    }

    /// Returns the scope for actions and grants, in which a focus is a filter. An explicit namespace
    /// takes precedence over a focus.
    pub fn to_strict(&self) -> Self {
        let focus = self
            .0
            .iter()
            .filter_map(|(name, value)| Some((name.strip_prefix(Self::FOCUS_PREFIX)?, value)));
        let mut strict =
            Self(focus.map(|(name, value)| (name.to_owned(), value.clone())).collect());
        strict.0.extend(self.without_focus().0);
        strict
    }

    pub fn without_focus(&self) -> Self {
        let mut scope = self.clone();
        scope.0.retain(|name, _| !name.starts_with(Self::FOCUS_PREFIX));
        scope
    }

    /// Returns this scope with no namespace filter.
    pub fn without_namespace(&self) -> Self {
        let mut scope = self.clone();
        scope.0.retain(|name, _| !Self::is_namespace_label(name));
        scope
    }

    /// Returns the values of `label` that mean the same as `value`, which is among them.
    pub fn list_spellings<'a>(label: &str, value: &'a str) -> Vec<&'a str> {
        let is_environment = ENVIRONMENT_LABELS[0].contains(&label.replace('.', "_").as_str());
        let spellings =
            ENVIRONMENT_NAMES.iter().find(|names| is_environment && names.contains(&value));
        spellings.map_or_else(|| vec![value], |names| names.to_vec())
    }

    /// Returns each label that the scope filters on, synonyms included, with the values it keeps.
    pub fn list_filters(&self) -> BTreeMap<String, Vec<&str>> {
        let mut filters = BTreeMap::new();
        for (name, value) in self.0.iter().filter(|(name, _)| !name.starts_with(Self::FOCUS_PREFIX))
        {
            let normalized = name.replace('.', "_");
            let mut groups = ENVIRONMENT_LABELS.into_iter().chain([&NAMESPACE_LABELS[..]]);
            let synonyms =
                groups.find(|names| names.contains(&normalized.as_str())).unwrap_or_default();
            let others = synonyms.iter().copied().filter(|synonym| !self.0.contains_key(*synonym));
            for label in others.chain([name.as_str()]) {
                filters.insert(label.to_owned(), Self::list_spellings(name, value));
            }
        }
        filters
    }

    /// Whether telemetry with `labels` belongs to the scope. A missing label is no contradiction.
    /// A namespace filter also keeps what is exported from that namespace, and shared workloads.
    pub fn admits(&self, labels: &Labels) -> bool {
        let is_shared = || {
            let names = ["job", "service", "app", "workload", "deployment", "daemonset", "pod"];
            let mut values = names.into_iter().filter_map(|name| labels.get(name));
            values.any(|value| Self::SHARED_WORKLOADS.iter().any(|shared| value.contains(shared)))
        };
        self.list_filters().iter().all(|(name, values)| {
            let is_kept = |value: &String| values.contains(&value.as_str());
            let is_name =
                |key: &str| key == name || key.contains('.') && key.replace('.', "_") == *name;
            labels.iter().all(|(key, value)| !is_name(key) || is_kept(value))
                || Self::is_namespace_label(name)
                    && (labels.get(Self::EXPORTED_NAMESPACE).is_some_and(is_kept) || is_shared())
        })
    }

    /// Whether none of `labels` has a different value in this scope. It is the test for actions.
    pub fn is_consistent_with(&self, labels: &Labels) -> bool {
        self.0.iter().all(|(name, value)| labels.get(name).is_none_or(|found| found == value))
    }

    /// Whether a dropped `value` of `label` may be another name for the scope's, as `Prod` and
    /// `prod-eu` may be for `prod`.
    pub fn resembles(&self, label: &str, value: &str) -> bool {
        let value = value.to_lowercase();
        let is_variant = |kept: &&str| {
            let kept = kept.to_lowercase();
            let extends = |long: &str, short: &str| {
                long.starts_with(short) && ENVIRONMENT_LABELS[0].contains(&label)
            };
            value == kept || extends(&value, &kept) || extends(&kept, &value)
        };
        self.list_filters().get(label).is_some_and(|values| values.iter().any(is_variant))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&pairs(&self.0))
    }
}

/// One question, with all that the engine settled before looking.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Inquiry {
    pub question: String,
    /// The page that the user chose, if any.
    pub page: Option<Alert>,
    pub scope: Scope,
    /// `window.end` is the incident's "now", which need not be the wall clock's.
    pub window: Window,
    /// False when the user or a scenario fixed how far back to look.
    pub may_widen: bool,
}

crate::redact_fields!(Inquiry: question, page);

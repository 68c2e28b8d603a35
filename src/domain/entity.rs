//! The identity of a component, whichever source reports on it.

use serde::{Deserialize, Serialize};

/// Ordered from least to most specific, so merging two observations of an entity takes the maximum.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum EntityKind {
    /// A dependency that is known only by its address and has no telemetry of its own.
    External,
    #[default]
    Workload,
    /// A database, cache or message broker.
    Database,
    Volume,
    Node,
    Namespace,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EntityId {
    pub kind: EntityKind,
    pub namespace: Option<String>,
    pub name: String,
}

impl EntityId {
    pub fn new(kind: EntityKind, name: impl Into<String>) -> Self {
        Self { kind, namespace: None, name: name.into() }
    }
}

crate::redact_fields!(EntityId: namespace, name);

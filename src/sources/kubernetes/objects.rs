//! The few fields of Kubernetes objects that are read. Every one may be missing.

use serde::Deserialize;

use crate::domain::{Change, ChangeKind, Labels, Timestamp};

/// Declares structs whose fields are camelCase and optional, as the API's are.
macro_rules! objects {
    ($(struct $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Deserialize, Default)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name { $(pub $field: $type),* }
    )*};
}

objects! {
    struct Meta {
        name: String,
        namespace: String,
        creation_timestamp: Option<Timestamp>,
        annotations: Labels,
        owner_references: Vec<Reference>,
        managed_fields: Vec<Edit>,
    }
    struct Reference { kind: String, name: String }
    struct Edit { time: Option<Timestamp>, manager: String }
    struct Condition {
        r#type: String,
        status: String,
        reason: String,
        message: String,
        last_update_time: Option<Timestamp>,
        last_transition_time: Option<Timestamp>,
    }
    struct Object { metadata: Meta, status: Status }
    struct Status {
        phase: String,
        reason: String,
        message: String,
        conditions: Vec<Condition>,
        init_container_statuses: Vec<ContainerStatus>,
        container_statuses: Vec<ContainerStatus>,
    }

    struct Pod { metadata: Meta, spec: PodSpec, status: Status }
    struct PodSpec { node_name: String, containers: Vec<Container>, volumes: Vec<Volume> }
    struct Container { name: String, env_from: Vec<EnvSource> }
    struct EnvSource { config_map_ref: Option<Reference> }
    struct Volume { config_map: Option<Reference> }
    struct ContainerStatus { name: String, restart_count: u32, state: State, last_state: State }
    struct State { waiting: Option<Waiting>, running: Option<Running>, terminated: Option<Terminated> }
    struct Running { started_at: Option<Timestamp> }
    struct Waiting { reason: String, message: String }
    struct Terminated {
        exit_code: i64,
        reason: String,
        started_at: Option<Timestamp>,
        finished_at: Option<Timestamp>,
    }

    struct Event {
        metadata: Meta,
        involved_object: Reference,
        r#type: String,
        reason: String,
        message: String,
        count: Option<u32>,
        first_timestamp: Option<Timestamp>,
        last_timestamp: Option<Timestamp>,
        event_time: Option<Timestamp>,
        series: Option<Repeats>,
    }
    struct Repeats { count: u32, last_observed_time: Option<Timestamp> }

    // A ReplicaSet has `spec`; a ControllerRevision has `data` and `revision`.
    struct Revision { metadata: Meta, spec: Templated, data: Patch, revision: Option<u64> }
    struct Patch { spec: Templated }
    struct Templated { template: Option<Box<serde_json::value::RawValue>> }
}

impl Meta {
    pub fn change(
        &self,
        at: Timestamp,
        kind: ChangeKind,
        service: &str,
        summary: String,
    ) -> Change {
        let namespace = Some(self.namespace.clone()).filter(|namespace| !namespace.is_empty());
        let labels = namespace.map(|namespace| ("namespace".to_owned(), namespace));
        let service = Some(service.to_owned());
        Change { at, kind, service, summary, labels: labels.into_iter().collect() }
    }
}

impl Status {
    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == name)
    }

    pub fn containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.init_container_statuses.iter().chain(&self.container_statuses)
    }
}

/// The change with these labels too, but for empty ones.
pub fn labelled(mut change: Change, labels: &[(&str, &str)]) -> Change {
    let given = labels.iter().filter(|(_, value)| !value.is_empty());
    change.labels.extend(given.map(|(name, value)| ((*name).to_owned(), (*value).to_owned())));
    change
}

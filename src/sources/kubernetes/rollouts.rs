//! What people changed: new revisions of workloads, and the ConfigMaps that pods use.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::objects::{Object, Pod, Revision, labelled};
use crate::{
    analysis::naming::workload,
    domain::{Change, ChangeKind, Timestamp, Window},
};

impl Revision {
    /// Whether an Argo Rollout owns it, and no Deployment.
    pub fn is_of_argo_rollout(&self) -> bool {
        self.metadata.owner_references.first().is_some_and(|owner| owner.kind == "Rollout")
    }

    /// Returns an annotation of its controller, which has a prefix of its own.
    fn get_annotation(&self, name: &str) -> Option<&String> {
        let prefix = if self.is_of_argo_rollout() {
            "rollout.argoproj.io"
        } else {
            "deployment.kubernetes.io"
        };
        self.metadata.annotations.get(&format!("{prefix}/{name}"))
    }

    fn number(&self) -> Option<u64> {
        self.revision.or_else(|| self.get_annotation("revision")?.parse().ok())
    }

    fn template(&self) -> Value {
        let raw = self.spec.template.as_ref().or(self.data.spec.template.as_ref());
        raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
    }
}

pub fn rollouts(
    revisions: &[Revision],
    deployments: &[Object],
    argo_rollouts: &[Object],
    window: Window,
) -> Vec<Change> {
    let mut histories: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for revision in revisions {
        if let Some(owner) = revision.metadata.owner_references.first() {
            let key = (&revision.metadata.namespace, &owner.kind, &owner.name);
            histories.entry(key).or_default().push(revision);
        }
    }
    let mut changes = Vec::new();
    for ((namespace, kind, name), mut history) in histories {
        history.sort_by_key(|revision| (revision.number(), revision.metadata.creation_timestamp));
        for (index, revision) in history.iter().enumerate() {
            let meta = &revision.metadata;
            // A rollback reuses an old ReplicaSet, so only its owner knows when.
            let reused =
                index + 1 == history.len() && revision.get_annotation("revision-history").is_some();
            let owners = if revision.is_of_argo_rollout() { argo_rollouts } else { deployments };
            let rolled_back = reused.then(|| progressed_at(owners, namespace, name)).flatten();
            let at = rolled_back.or(meta.creation_timestamp).filter(|at| window.contains(*at));
            let Some(at) = at else { continue };
            let before = index.checked_sub(1).map(|before| history[before].template());
            let (change_kind, what) = difference(before.as_ref(), &revision.template());
            let verb = if reused { "rolled back" } else { "rolled out" };
            let number = revision.number().map(|n| format!(" as revision {n}")).unwrap_or_default();
            let summary = format!("{kind} {name} {verb}{number}: {what}");
            changes.push(meta.change(at, change_kind, name, summary));
        }
    }
    changes
}

fn progressed_at(deployments: &[Object], namespace: &str, name: &str) -> Option<Timestamp> {
    let named = |it: &&Object| it.metadata.namespace == namespace && it.metadata.name == name;
    deployments.iter().find(named)?.status.condition("Progressing")?.last_update_time
}

/// It names the variables that changed and never their values, which may be secret.
fn difference(before: Option<&Value>, after: &Value) -> (ChangeKind, String) {
    let text = |value: &Value| value.as_str().unwrap_or("none").to_owned();
    let containers = by_name(&after["spec"]["containers"]);
    let Some(before) = before else {
        let images: Vec<_> = containers.values().map(|it| text(&it["image"])).collect();
        return (ChangeKind::Deploy, format!("image {}", images.join(", ")));
    };
    let earlier = by_name(&before["spec"]["containers"]);
    let (mut kind, mut parts) = (ChangeKind::Config, Vec::new());
    for (name, new) in containers {
        let old = earlier.get(name).copied().unwrap_or(&Value::Null);
        if old["image"] != new["image"] {
            kind = ChangeKind::Deploy;
            parts.push(format!("image {} to {}", text(&old["image"]), text(&new["image"])));
        }
        let (old_env, new_env) = (by_name(&old["env"]), by_name(&new["env"]));
        let names: BTreeSet<_> = old_env.keys().chain(new_env.keys()).copied().collect();
        let changed: Vec<_> =
            names.into_iter().filter(|it| old_env.get(it) != new_env.get(it)).collect();
        if !changed.is_empty() {
            parts.push(format!("variables {} changed", changed.join(", ")));
        }
        for resource in ["cpu", "memory"] {
            let [old, new] = [old, new].map(|it| &it["resources"]["limits"][resource]);
            if old != new {
                parts.push(format!("{resource} limit {} to {}", text(old), text(new)));
            }
        }
    }
    if parts.is_empty() {
        let same = before["spec"] == after["spec"];
        parts.push(
            if same { "restarted with the same spec" } else { "the pod spec changed" }.into(),
        );
    }
    (kind, parts.join("; "))
}

fn by_name(list: &Value) -> BTreeMap<&str, &Value> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(|it| Some((it["name"].as_str()?, it)))
        .collect()
}

/// The last edit of each ConfigMap, for each workload that mounts it or takes variables from it.
pub fn config_edits(maps: &[Object], pods: &[Pod], window: Window) -> Vec<Change> {
    let mut changes = Vec::new();
    for meta in maps.iter().map(|map| &map.metadata) {
        let edits = meta.managed_fields.iter().filter_map(|edit| Some((edit.time?, &edit.manager)));
        let edited =
            |(at, _): &(Timestamp, _)| window.contains(*at) && Some(*at) > meta.creation_timestamp;
        let Some((at, manager)) = edits.filter(edited).max() else { continue };
        let uses = |pod: &&Pod| {
            let mounted = pod.spec.volumes.iter().filter_map(|it| it.config_map.as_ref());
            let sources = pod.spec.containers.iter().flat_map(|it| &it.env_from);
            let mut used = mounted.chain(sources.filter_map(|it| it.config_map_ref.as_ref()));
            pod.metadata.namespace == meta.namespace && used.any(|it| it.name == meta.name)
        };
        let users: BTreeSet<_> =
            pods.iter().filter(uses).map(|it| workload(&it.metadata.name)).collect();
        changes.extend(users.into_iter().map(|user| {
            let summary =
                format!("ConfigMap {}, used by {user}, was edited with {manager}", meta.name);
            labelled(
                meta.change(at, ChangeKind::Config, user, summary),
                &[("configmap", &meta.name)],
            )
        }));
    }
    changes
}

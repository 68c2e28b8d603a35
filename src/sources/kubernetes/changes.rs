//! Lists what the changes are made from. A kind that cannot be listed is a gap, not a failure.

use std::collections::{HashMap, HashSet};

use chrono::{TimeDelta, Utc};

use super::{
    api::{Api, CONFIG_MAPS, PODS, Resource},
    objects::{Event, Object, Pod, Revision},
    rollouts, troubles,
};
use crate::{
    domain::{Change, Failure, FailureKind, Window},
    sources::is_past,
};

const EVENTS: Resource = Resource("api/v1", "events");
const NODES: Resource = Resource("api/v1", "nodes");
const DEPLOYMENTS: Resource = Resource("apis/apps/v1", "deployments");
const ARGO_ROLLOUTS: Resource = Resource("apis/argoproj.io/v1alpha1", "rollouts");
const REPLICA_SETS: Resource = Resource("apis/apps/v1", "replicasets");
const REVISIONS: Resource = Resource("apis/apps/v1", "controllerrevisions");
/// The API server's default of an hour, and the time that an investigation takes.
const EVENT_LIFE: TimeDelta = TimeDelta::minutes(70);

#[derive(Default)]
pub struct Listing {
    pub changes: Vec<Change>,
    pub gaps: Vec<String>,
    pub notes: Vec<String>,
}

impl Listing {
    fn take<T>(&mut self, what: &str, listed: Result<(Vec<T>, Option<String>), Failure>) -> Vec<T> {
        let (objects, gap) = listed.unwrap_or_else(|failure| {
            (Vec::new(), Some(format!("{what} were not read: {failure}")))
        });
        self.gaps.extend(gap);
        objects
    }
}

pub async fn list(
    api: &Api,
    namespaces: &[Option<String>],
    window: Window,
) -> Result<Listing, Failure> {
    let (pods, events, sets, revisions, deployments, maps, nodes) = tokio::join!(
        api.list::<Pod>(PODS, namespaces),
        api.list::<Event>(EVENTS, namespaces),
        api.list::<Revision>(REPLICA_SETS, namespaces),
        api.list::<Revision>(REVISIONS, namespaces),
        api.list::<Object>(DEPLOYMENTS, namespaces),
        api.list::<Object>(CONFIG_MAPS, namespaces),
        api.list::<Object>(NODES, &[None]),
    );
    let mut listing = Listing::default();
    let pods = listing.take("pods", Ok(pods?));
    let events = listing.take("events", events);
    let mut history = listing.take("ReplicaSets", sets);
    history.extend(listing.take("ControllerRevisions", revisions));
    let deployments = listing.take("Deployments", deployments);
    let argo_rollouts = match history.iter().any(Revision::is_of_argo_rollout) {
        true => listing.take("Argo Rollouts", api.list::<Object>(ARGO_ROLLOUTS, namespaces).await),
        false => Vec::new(),
    };
    let maps = listing.take("ConfigMaps", maps);
    // The usual `view` role does not cover nodes.
    let nodes = match nodes {
        Err(failure) if failure.kind == FailureKind::Refused => {
            listing.notes.push("nodes were not read: the credential may not list them".to_owned());
            Vec::new()
        }
        listed => listing.take("nodes", listed),
    };

    let changes = &mut listing.changes;
    changes.extend(rollouts::rollouts(&history, &deployments, &argo_rollouts, window));
    changes.extend(rollouts::config_edits(&maps, &pods, window));
    changes.extend(events.iter().filter_map(|event| troubles::event(event, window)));
    let mut back_offs = HashMap::new();
    for event in events.iter().filter(|event| event.reason == "BackOff") {
        let pod = (&event.metadata.namespace, &event.involved_object.name);
        let first = back_offs.entry(pod).or_insert(event.first());
        *first = event.first().min(*first);
    }
    for pod in &pods {
        let backed_off = back_offs.get(&(&pod.metadata.namespace, &pod.metadata.name));
        changes.extend(troubles::pod(pod, backed_off.copied().flatten(), window));
    }
    let hosts: HashSet<_> = pods.iter().map(|pod| &pod.spec.node_name).collect();
    let nodes = nodes.iter().filter(|node| hosts.contains(&node.metadata.name));
    changes.extend(nodes.flat_map(|node| troubles::node(node, window)));
    changes.sort_by_key(|change| change.at);

    let kept_since = events.iter().filter_map(Event::last).fold(Utc::now() - EVENT_LIFE, Ord::min);
    if window.start < kept_since {
        listing.gaps.push("events older than about an hour may have expired".to_owned());
    }
    if is_past(window) {
        listing.gaps.push("pods and nodes show only their present state".to_owned());
    }
    Ok(listing)
}

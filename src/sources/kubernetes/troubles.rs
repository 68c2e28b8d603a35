//! What the cluster reports: events, failing pods and unhealthy nodes.

use chrono::TimeDelta;

use super::objects::{ContainerStatus, Event, Object, Pod, labelled};
use crate::{
    analysis::naming::workload,
    domain::{Change, ChangeKind, Timestamp, Window, clock},
};

const FAILURES: [&str; 14] = [
    "BackOff",
    "BackoffLimitExceeded",
    "Evicted",
    "Failed",
    "FailedAttachVolume",
    "FailedCreate",
    "FailedCreatePodSandBox",
    "FailedMount",
    "FailedScheduling",
    "NodeHasDiskPressure",
    "NodeNotReady",
    "OOMKilling",
    "SystemOOM",
    "Unhealthy",
];
const SCALINGS: [&str; 2] = ["ScalingReplicaSet", "SuccessfulRescale"];
const STARTING: [&str; 2] = ["ContainerCreating", "PodInitializing"];
/// A pod may be unready for this long just because it is starting.
const START_UP: TimeDelta = TimeDelta::minutes(3);

impl Event {
    pub fn first(&self) -> Option<Timestamp> {
        self.first_timestamp.or(self.event_time).or(self.metadata.creation_timestamp)
    }

    pub fn last(&self) -> Option<Timestamp> {
        let repeated = self.series.as_ref().and_then(|series| series.last_observed_time);
        repeated.or(self.last_timestamp).or(self.first())
    }
}

/// Warnings and scalings that touch the window, dated by their first time.
pub fn event(event: &Event, window: Window) -> Option<Change> {
    let (reason, object) = (event.reason.as_str(), &event.involved_object);
    let (first, last) = (event.first()?, event.last()?);
    let count = event.series.as_ref().map(|series| series.count).or(event.count).unwrap_or(1);
    // A probe that fails once or twice is how most pods start and stop.
    let passing = reason == "Unhealthy" && count < 3;
    let kind = match () {
        () if last < window.start || first > window.end => return None,
        () if FAILURES.contains(&reason) && !passing => ChangeKind::Failure,
        () if SCALINGS.contains(&reason) => ChangeKind::Scale,
        () if event.r#type == "Warning" => ChangeKind::Other,
        () => return None,
    };
    let (service, label) = match object.kind.as_str() {
        "Pod" => (workload(&object.name), "pod"),
        "ReplicaSet" => (object.name.rsplit_once('-').map_or(&*object.name, |it| it.0), "object"),
        "Node" => (object.name.as_str(), "node"),
        _ => (object.name.as_str(), "object"),
    };
    let times = if count > 1 { format!(" ({count} times)") } else { String::new() };
    let summary =
        format!("{reason} on {} {}: {}{times}", object.kind, object.name, event.message.trim());
    let at = if kind == ChangeKind::Scale && window.contains(last) { last } else { first };
    let change = event.metadata.change(at, kind, service, summary);
    Some(labelled(change, &[("reason", reason), (label, &object.name)]))
}

/// When, the reason in Kubernetes' word, and a sentence.
type Trouble<'a> = (Option<Timestamp>, &'a str, String);

/// A trouble that began before the window and still lasts keeps its true time. Each restart
/// resets a pod's own times, so a crash loop is dated by `backed_off`, its first `BackOff` event.
pub fn pod(pod: &Pod, backed_off: Option<Timestamp>, window: Window) -> Vec<Change> {
    let (meta, status) = (&pod.metadata, &pod.status);
    let unready = status.condition("Ready").filter(|ready| ready.status != "True");
    let since = unready.and_then(|it| it.last_transition_time).or(meta.creation_timestamp);
    let since = since.into_iter().chain(backed_off).min();
    let mut troubles: Vec<_> =
        status.containers().filter_map(|it| container(it, since, window)).collect();
    let unplaced = status.condition("PodScheduled").filter(|it| it.reason == "Unschedulable");
    if status.phase == "Failed" && !status.reason.is_empty() {
        let what = format!("{}: {}", status.reason, status.message);
        troubles.extend(
            since.filter(|at| window.contains(*at)).map(|at| (Some(at), &*status.reason, what)),
        );
    } else if let Some(unplaced) = unplaced {
        let what = format!("cannot be scheduled: {}", unplaced.message);
        troubles.push((unplaced.last_transition_time.or(since), "Unschedulable", what));
    } else if troubles.is_empty() && status.phase == "Running" && unready.is_some() {
        let grown = meta.creation_timestamp.is_none_or(|born| window.end - born > START_UP);
        troubles.extend(grown.then(|| (since, "NotReady", "running but not ready".to_owned())));
    }
    let change = |(at, reason, what): Trouble| {
        let summary = format!("pod {}: {what}", meta.name);
        let at = at.filter(|at| *at <= window.end)?;
        let change = meta.change(at, ChangeKind::Failure, workload(&meta.name), summary);
        Some(labelled(
            change,
            &[("reason", reason), ("pod", &meta.name), ("node", &pod.spec.node_name)],
        ))
    };
    troubles.into_iter().filter_map(change).collect()
}

fn container(
    it: &ContainerStatus,
    since: Option<Timestamp>,
    window: Window,
) -> Option<Trouble<'_>> {
    let name = &it.name;
    let waiting = it.state.waiting.as_ref().filter(|it| !STARTING.contains(&it.reason.as_str()));
    let ended = it.state.terminated.as_ref().or(it.last_state.terminated.as_ref());
    let crash = ended
        .filter(|end| end.exit_code != 0 && end.finished_at.is_some_and(|at| window.contains(at)));
    let Some(crash) = crash else {
        let stuck = waiting?;
        return Some((
            since,
            &stuck.reason,
            format!("container {name} is in {}: {}", stuck.reason, stuck.message),
        ));
    };
    let state = waiting.map(|it| format!(", now in {}", it.reason)).unwrap_or_default();
    let ended_at = crash.finished_at?;
    let what = format!(
        "container {name} last ended at {} with {} (exit code {}){state}; {} restarts in all",
        clock(ended_at),
        crash.reason,
        crash.exit_code,
        it.restart_count
    );
    let reason =
        waiting.filter(|_| crash.reason != "OOMKilled").map_or(&crash.reason, |it| &it.reason);
    let looping_since = since.filter(|since| waiting.is_some() && *since < ended_at);
    Some((looping_since.or(Some(ended_at)), reason, what))
}

/// The bad conditions of a node.
pub fn node(node: &Object, window: Window) -> impl Iterator<Item = Change> {
    node.status.conditions.iter().filter_map(move |it| {
        let reason = match (it.r#type.as_str(), it.status.as_str()) {
            ("Ready", "False" | "Unknown") => "NotReady",
            (name, "True") if name.ends_with("Pressure") || name == "NetworkUnavailable" => name,
            _ => return None,
        };
        let (name, at) =
            (&node.metadata.name, it.last_transition_time.filter(|at| *at <= window.end)?);
        let summary = format!("node {name} reports {reason}: {}", it.message);
        let change = node.metadata.change(at, ChangeKind::Failure, name, summary);
        Some(labelled(change, &[("reason", reason), ("node", name)]))
    })
}

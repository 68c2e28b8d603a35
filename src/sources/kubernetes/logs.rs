//! Pod logs. The API can only hand over a container's log, so searching is done here, as for files.

use std::collections::BTreeMap;

use chrono::{SecondsFormat, TimeDelta};
use futures::future::join_all;

use super::{
    api::{Api, PODS, escaped},
    objects::{ContainerStatus, Pod},
};
use crate::{
    analysis::naming::workload,
    domain::{Failure, Labels, Query, Request, Timestamp, Window},
    query::spl::{self, Filter, Test},
    sources::logs::LogInput,
};

const MAX_LOGS: usize = 64;
/// Shared among the logs of one call.
const BYTES: usize = 32 << 20;
/// For guessing how many of a log's last lines fit its share.
const LONG_LINE_BYTES: usize = 400;

#[derive(Default)]
pub struct Fetched {
    pub inputs: Vec<LogInput>,
    pub gaps: Vec<String>,
}

/// How much of the window a log's text covers.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Whole,
    BothEnds,
    /// The kubelet serves only its newest file, which began inside the window.
    Rotated,
}

struct Log<'a> {
    pod: &'a Pod,
    container: &'a ContainerStatus,
    /// Of the container before its last restart, which is where a crash explains itself.
    previous: bool,
}

pub async fn fetch(
    api: &Api,
    namespaces: &[Option<String>],
    request: &Request,
) -> Result<Fetched, Failure> {
    let (window, wanted) = focus(request)?;
    let (mut pods, gap) = api.list::<Pod>(PODS, namespaces).await?;
    // A line may name a service other than its workload, so an unknown name excludes nothing.
    if pods.iter().any(|pod| wanted(workload(&pod.metadata.name))) {
        pods.retain(|pod| wanted(workload(&pod.metadata.name)));
    }
    let mut fetched = Fetched {
        gaps: gap.into_iter().chain(lost(&pods, window)).collect(),
        ..Fetched::default()
    };
    let mut logs = by_priority(&pods, window);
    if logs.len() > MAX_LOGS {
        let count = logs.len();
        fetched
            .gaps
            .push(format!("only {MAX_LOGS} of {count} container logs were read; name a service"));
        logs.truncate(MAX_LOGS);
    }
    let share = BYTES / logs.len().max(1);
    let texts = join_all(logs.iter().map(|log| log.read(api, window, share))).await;
    let (mut shortened, mut rotated, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for (log, text) in logs.iter().zip(texts) {
        match text {
            Ok((text, extent)) => {
                shortened.extend((extent == Extent::BothEnds).then_some(&log.pod.metadata.name));
                rotated.extend((extent == Extent::Rotated).then_some(&log.pod.metadata.name));
                fetched.inputs.push(log.input(text));
            }
            Err(failure) => failed.push(format!("{}: {failure}", log.pod.metadata.name)),
        }
    }
    if let Some(first) = shortened.first() {
        let count = shortened.len();
        fetched.gaps.push(format!(
            "only the first and last lines were read of {count} long logs, such as {first}'s"
        ));
    }
    if let Some(first) = rotated.first() {
        let count = rotated.len();
        fetched.gaps.push(format!(
            "{count} logs, such as {first}'s, begin inside the window and long after their container did; the kubelet may have rotated the earlier lines away"
        ));
    }
    if let Some(first) = failed.first() {
        fetched.gaps.push(format!(
            "{} of {} logs could not be read ({first})",
            failed.len(),
            logs.len()
        ));
    }
    Ok(fetched)
}

type Wanted = Box<dyn Fn(&str) -> bool + Send>;

/// The time and the workloads that a request can match.
fn focus(request: &Request) -> Result<(Window, Wanted), Failure> {
    let window = request.window;
    Ok(match &request.query {
        Query::LogPatterns { service: Some(service) } => {
            let service = service.clone();
            (window, Box::new(move |name| name == service))
        }
        Query::Logs { spl } => {
            let search = spl::parse(spl).map_err(Failure::bad_query)?;
            let window = search.earliest.map_or(window, |back| Window::ending(window.end, back));
            (window, Box::new(move |name| may_match(&search.filter, name)))
        }
        _ => (window, Box::new(|_| true)),
    })
}

fn may_match(filter: &Filter, service: &str) -> bool {
    match filter {
        Filter::All(parts) => parts.iter().all(|part| may_match(part, service)),
        Filter::Any(parts) => parts.iter().any(|part| may_match(part, service)),
        Filter::Field(name, Test::Is(value)) if name == spl::SERVICE => {
            value.regex.is_match(service)
        }
        _ => true,
    }
}

/// What Kubernetes no longer has.
fn lost(pods: &[Pod], window: Window) -> impl Iterator<Item = String> {
    let within = move |at: Option<Timestamp>| at.is_some_and(|at| at > window.start);
    let new = pods.iter().find(|pod| within(pod.metadata.creation_timestamp));
    let restarted = pods.iter().find(|pod| {
        pod.status.containers().any(|it| {
            it.restart_count > 1
                && it.last_state.terminated.as_ref().is_some_and(|end| within(end.started_at))
        })
    });
    let gaps = [
        new.map(|pod| {
            format!(
                "{} is new, and the logs of any pod that it replaced are gone",
                pod.metadata.name
            )
        }),
        restarted.map(|pod| {
            format!(
                "{} restarted several times, and only its last two logs are kept",
                pod.metadata.name
            )
        }),
    ];
    gaps.into_iter().flatten()
}

/// One pod of each workload before a second of any, and troubled ones first.
fn by_priority(pods: &[Pod], window: Window) -> Vec<Log<'_>> {
    let is_calm = |pod: &Pod| {
        let unready = pod.status.condition("Ready").is_some_and(|ready| ready.status != "True");
        pod.status.phase == "Succeeded"
            || !unready && pod.status.containers().all(|it| !it.restarted_since(window.start))
    };
    let mut pods: Vec<_> = pods.iter().collect();
    pods.sort_by_key(|pod| is_calm(pod));
    let mut turns = BTreeMap::<&str, usize>::new();
    let mut logs = Vec::new();
    for pod in pods {
        let turn =
            *turns.entry(workload(&pod.metadata.name)).and_modify(|turn| *turn += 1).or_default();
        for container in pod.status.containers() {
            let ended = container.state.terminated.as_ref().and_then(|end| end.finished_at);
            // While a container waits to restart, both of its logs are that of its last run.
            if container.state.waiting.is_none() && ended.is_none_or(|at| at >= window.start) {
                logs.push((turn, Log { pod, container, previous: false }));
            }
            if container.restarted_since(window.start) {
                logs.push((turn, Log { pod, container, previous: true }));
            }
        }
    }
    logs.sort_by_key(|(turn, _)| *turn);
    logs.into_iter().map(|(_, log)| log).collect()
}

impl ContainerStatus {
    fn restarted_since(&self, start: Timestamp) -> bool {
        self.last_state.terminated.as_ref().is_some_and(|end| end.finished_at >= Some(start))
    }
}

impl Log<'_> {
    async fn read(
        &self,
        api: &Api,
        window: Window,
        share: usize,
    ) -> Result<(Vec<u8>, Extent), Failure> {
        let (text, is_whole) = self.both_ends(api, window, share / 2).await?;
        let extent = match is_whole {
            false => Extent::BothEnds,
            true if self.is_rotated(api, window, &text).await? => Extent::Rotated,
            true => Extent::Whole,
        };
        Ok((text, extent))
    }

    /// The text, and whether its ends meet. The last lines of a long log show the fault, and the
    /// first show what is usual.
    async fn both_ends(
        &self,
        api: &Api,
        window: Window,
        half: usize,
    ) -> Result<(Vec<u8>, bool), Failure> {
        let (since, limit) =
            (window.start.to_rfc3339_opts(SecondsFormat::Secs, true), half.to_string());
        let mut query = vec![("sinceTime", since.as_str()), ("limitBytes", &limit)];
        let mut text = self.get(api, &query).await?;
        if text.len() < half {
            return Ok((text, true));
        }
        text.truncate(memchr::memrchr(b'\n', &text).map_or(0, |end| end + 1));
        let reached = lines(&text).rev().find_map(stamp);
        if reached > Some(window.end) {
            return Ok((text, true));
        }
        let count = (half / LONG_LINE_BYTES).to_string();
        query.push(("tailLines", &count));
        let tail = self.get(api, &query).await?;
        let joins = lines(&tail).find_map(stamp) <= reached && tail.len() < half;
        text.extend(lines(&tail).skip_while(|line| stamp(line) <= reached).flatten());
        Ok((text, joins))
    }

    /// Nearly every program writes something as it starts. A log that lacks it has lost its head.
    async fn is_rotated(&self, api: &Api, window: Window, text: &[u8]) -> Result<bool, Failure> {
        let state = if self.previous { &self.container.last_state } else { &self.container.state };
        let running = state.running.as_ref().and_then(|it| it.started_at);
        let started = running.or(state.terminated.as_ref().and_then(|it| it.started_at));
        let begins_late = |text: &[u8]| {
            stamp(text).zip(started).is_some_and(|(first, started)| {
                first - window.start > TimeDelta::seconds(10)
                    && first - started > TimeDelta::minutes(5)
            })
        };
        Ok(begins_late(text) && begins_late(&self.get(api, &[("limitBytes", "64")]).await?))
    }

    async fn get(&self, api: &Api, part: &[(&str, &str)]) -> Result<Vec<u8>, Failure> {
        let meta = &self.pod.metadata;
        let path = format!("{}/{}/log", PODS.path(Some(&meta.namespace)), escaped(&meta.name));
        let which = [
            ("container", self.container.name.as_str()),
            ("previous", if self.previous { "true" } else { "false" }),
            ("timestamps", "true"),
        ];
        api.text(&path, &[&which, part].concat()).await
    }

    fn input(&self, text: Vec<u8>) -> LogInput {
        let meta = &self.pod.metadata;
        let labels = [
            ("namespace", &meta.namespace),
            ("pod", &meta.name),
            ("container", &self.container.name),
        ];
        let labels: Labels = labels.map(|(name, value)| (name.to_owned(), value.clone())).into();
        LogInput::stamped(workload(&meta.name), labels, text)
    }
}

fn lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

fn stamp(line: &[u8]) -> Option<Timestamp> {
    str::from_utf8(line.split(|&byte| byte == b' ').next()?).ok()?.parse().ok()
}

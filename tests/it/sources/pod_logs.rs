//! Pod logs, from a fake: a real API server has none without a kubelet.

use std::collections::BTreeMap;

use chrono::{SecondsFormat, TimeDelta, Utc};
use sentinel::domain::{Query, Timestamp};
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::path};

use super::{assert_holds, backend, data, json_reply, last_hour, parameters};
use crate::{
    logs::{
        Logs,
        conformance::{self, SIZES},
    },
    support::User,
};

type Lines = Vec<(Timestamp, String)>;

struct Pod {
    name: String,
    namespace: String,
    current: Lines,
    /// If there are any, its container was killed after the last of them.
    previous: Lines,
    started: Option<Timestamp>,
}

impl Pod {
    fn of(workload: &str, current: Lines) -> Self {
        let name = format!("{workload}-579f59597d-wc2lz");
        Self { name, namespace: "shop".to_owned(), current, previous: Vec::new(), started: None }
    }

    fn object(&self) -> Value {
        let ended = self.previous.last().map(|(at, _)| json!({"exitCode": 137, "finishedAt": at}));
        let container = json!({"name": "app", "state": {"running": {"startedAt": self.started}}, "lastState": {"terminated": ended}});
        json!({
            "metadata": {"name": self.name, "namespace": self.namespace, "creationTimestamp": "2020-01-01T00:00:00Z"},
            "status": {"phase": "Running", "containerStatuses": [container]},
        })
    }
}

/// As the kubelet does it: the tail first, then the time, then the limit on bytes.
impl wiremock::Respond for Pod {
    fn respond(&self, request: &wiremock::Request) -> ResponseTemplate {
        let query = parameters(request);
        let lines = if query["previous"] == "true" { &self.previous } else { &self.current };
        if lines.is_empty() || query["container"] != "app" || query["timestamps"] != "true" {
            return json_reply(400, json!({"kind": "Status", "message": "container not found"}));
        }
        let number = |name: &str| query.get(name).map_or(usize::MAX, |it| it.parse().unwrap());
        let since = query.get("sinceTime").map(|it| it.parse().unwrap());
        let tail = &lines[lines.len().saturating_sub(number("tailLines"))..];
        let mut text = Vec::new();
        for (at, event) in tail.iter().filter(|(at, _)| Some(*at) >= since) {
            let stamp = at.to_rfc3339_opts(SecondsFormat::Nanos, true);
            event.lines().for_each(|line| text.extend(format!("{stamp} {line}\n").bytes()));
        }
        text.truncate(number("limitBytes"));
        ResponseTemplate::new(200).set_body_bytes(text)
    }
}

/// An API server that lists these pods two to a page, and the keys of its `[[source]]`.
async fn cluster(user: &User, pods: Vec<Pod>) -> (MockServer, String) {
    let server = MockServer::builder().start().await;
    let objects: Vec<_> = pods.iter().map(Pod::object).collect();
    let list = move |request: &wiremock::Request| {
        let namespace = request.url.path().split('/').nth(4);
        let within = |it: &&Value| namespace.is_none_or(|name| it["metadata"]["namespace"] == name);
        let all: Vec<_> = objects.iter().filter(within).collect();
        let from = parameters(request).get("continue").and_then(|it| it.parse().ok()).unwrap_or(0);
        let next = (from + 2 < all.len()).then(|| (from + 2).to_string());
        let items: Vec<_> = all.iter().skip(from).take(2).collect();
        json_reply(200, json!({"items": items, "metadata": {"continue": next}}))
    };
    Mock::given(wiremock::matchers::path_regex("/pods$")).respond_with(list).mount(&server).await;
    for pod in pods {
        let log = format!("/api/v1/namespaces/{}/pods/{}/log", pod.namespace, pod.name);
        Mock::given(path(log)).respond_with(pod).mount(&server).await;
    }
    let config = json!({
        "clusters": [{"name": "fake", "cluster": {"server": server.uri()}}],
        "contexts": [{"name": "fake", "context": {"cluster": "fake"}}],
    });
    let file = user.write("kubeconfig", config.to_string());
    (server, format!("kind = 'kubernetes'\ncontext = 'fake'\nkubeconfig = {file:?}\n"))
}

fn line(minutes_ago: i64, text: &str) -> Lines {
    vec![(Utc::now() - TimeDelta::minutes(minutes_ago), text.to_owned())]
}

fn search(spl: &str) -> sentinel::domain::Request {
    last_hour(Query::Logs { spl: spl.to_owned() })
}

#[tokio::test]
async fn the_previous_container_is_searched_and_an_unreadable_log_is_a_gap() {
    let crashed = Pod {
        previous: line(5, "FATAL out of memory"),
        ..Pod::of("cart", line(4, "INFO started"))
    };
    let pods = vec![Pod::of("web", line(9, "INFO ready")), Pod::of("mute", Vec::new()), crashed];
    let user = User::default();
    let (_server, keys) = cluster(&user, pods).await;
    let reading = backend(&keys).read(&search("memory")).await.unwrap();
    let found = &data!(Logs, reading).lines[0];
    assert_eq!((&*found.service, &*found.fields["pod"]), ("cart", "cart-579f59597d-wc2lz"));
    assert_holds(reading.gaps.concat(), "1 of 4 logs could not be read (mute-");
    let one_service = backend(&keys).read(&search("service=cart")).await.unwrap();
    assert_eq!((data!(Logs, one_service).lines.len(), one_service.gaps.len()), (2, 0));
}

#[tokio::test]
async fn a_long_log_keeps_both_ends_and_says_so() {
    let start = Utc::now() - TimeDelta::minutes(50);
    let chatter = (0..20_000)
        .map(|n| (start + TimeDelta::milliseconds(n * 100), format!("INFO request {n} served")));
    let long = [line(55, "WARN first"), chatter.collect(), line(1, "WARN last")].concat();
    let quiet = (0..31).map(|index| Pod::of(&format!("quiet{index}"), line(9, "INFO ready")));
    let user = User::default();
    let (_server, keys) = cluster(&user, quiet.chain([Pod::of("cart", long)]).collect()).await;
    let reading = backend(&keys).read(&search("level=warn")).await.unwrap();
    assert_eq!(data!(Logs, reading).lines.len(), 2);
    assert_holds(reading.gaps.concat(), "only the first and last lines");
    let alone = backend(&keys).read(&search("service=cart | stats count")).await.unwrap();
    assert_eq!((data!(Table, alone).rows, alone.gaps.len()), (vec![vec!["20002".to_owned()]], 0));
}

#[tokio::test]
async fn a_rotated_log_is_a_gap_and_a_quiet_one_is_not() {
    let old = |name, lines| Pod { started: Some(line(600, "")[0].0), ..Pod::of(name, lines) };
    let quiet = [line(599, "INFO started"), line(9, "INFO ready")].concat();
    let user = User::default();
    let (_server, keys) =
        cluster(&user, vec![old("calm", quiet), old("busy", line(9, "INFO ready"))]).await;
    let reading = backend(&keys).read(&search("ready")).await.unwrap();
    assert_holds(reading.gaps.concat(), "1 logs, such as busy-");
}

#[test]
fn pod_logs_answer_as_files_do() {
    let (user, runtime) = (User::default(), tokio::runtime::Runtime::new().unwrap());
    // The largest size is about the limits of log servers; the test above covers those of pods.
    for lines in SIZES[..2].iter().copied().map(conformance::lines) {
        let mut logs = BTreeMap::<_, Lines>::new();
        for line in &lines {
            let pod = (line.service.as_str(), line.fields["namespace"].clone());
            logs.entry(pod).or_default().push((line.at.unwrap(), line.to_json_line()));
        }
        let pods = logs
            .into_iter()
            .map(|((name, namespace), log)| Pod { namespace, ..Pod::of(name, log) });
        let (_server, keys) = runtime.block_on(cluster(&user, pods.collect()));
        let traits = conformance::Traits { mines_on_server: true, can_lag: false };
        conformance::check(&Logs::new(backend(&keys)), &lines, traits);
    }
}

//! Which service or node a label set, a pod or a sentence is about.

mod address;
mod owner;

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashMap},
    sync::LazyLock,
};

use regex::Regex;

pub use address::{is_anonymous_host, resolve_address, split_address};
pub use owner::{
    EXPORTED_LABELS, NAMESPACE_LABELS, OBJECT_LABELS, PORT_LABELS, SeriesOwner,
    is_dedicated_exporter, is_exporter, is_inbound, resolve_entity, resolve_series_owner, subject,
};

use crate::domain::Labels;

/// Labels that hold a service's name, the most reliable first.
pub const SERVICE_LABELS: [&str; 12] = [
    "workload",
    "service_name",
    "service",
    "app",
    "app_kubernetes_io_name",
    "application",
    "destination_workload",
    "k8s_deployment_name",
    "deployment",
    "statefulset",
    "daemonset",
    "container_label_com_docker_compose_service",
];
pub const POD_LABELS: [&str; 5] =
    ["exported_pod", "k8s_pod_name", "pod", "pod_name", "kubernetes_pod_name"];
pub const VOLUME_LABEL: &str = "persistentvolumeclaim";
pub const NODE_LABELS: [&str; 5] = ["node", "k8s_node_name", "host_name", "host", "instance"];
/// Labels that name the two ends of a call.
pub const CALL_LABELS: [(&str, &str); 4] = [
    ("client", "server"),
    ("source_workload", "destination_workload"),
    ("caller", "callee"),
    ("source", "destination"),
];
/// Labels that name whom the series' own service called.
pub const PEER_LABELS: [&str; 9] = [
    "peer_service",
    "peer",
    "upstream",
    "dependency",
    "target_service",
    "server_address",
    "net_peer_name",
    "envoy_cluster_name",
    // A proxy's own `service` label, renamed because its scrape target has one too.
    "exported_service",
];

/// The pod of a Deployment, a DaemonSet or Job, a StatefulSet, or of nothing. Exactly one group
/// matches, and holds the workload. Kubernetes draws generated suffixes from these characters.
pub const POD_PATTERN: &str =
    r"(.+?)(?:-[bcdf0-9]{6,10})?-[bcdfghj-np-tv-z24-9]{5}|(.+)-[0-9]+|(.+)";

/// `cart` for `cart-579f59597d-wc2lz`.
pub fn workload(pod: &str) -> &str {
    static POD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("^(?:{POD_PATTERN})$")).expect("a valid pattern"));
    let groups = POD.captures(pod);
    groups.and_then(|groups| groups.iter().skip(1).flatten().next()).map_or(pod, |it| it.as_str())
}

/// Returns a metric or label name as Prometheus 2 stores it: `service_name` for `service.name`.
pub fn normalize_name(name: &str) -> Cow<'_, str> {
    let is_invalid = |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != ':';
    if name.contains(is_invalid) { name.replace(is_invalid, "_").into() } else { name.into() }
}

/// Returns the value of the first of `names` that is set, in its plain or dotted spelling.
pub fn first_label<'a>(labels: &'a Labels, names: &[impl AsRef<str>]) -> Option<&'a str> {
    names.iter().find_map(|name| {
        let name = name.as_ref();
        let is_dotted_name = |key: &str| key.len() == name.len() && normalize_name(key) == name;
        let find_dotted = || labels.iter().find(|(key, _)| is_dotted_name(key)).map(|pair| pair.1);
        labels.get(name).or_else(find_dotted).map(String::as_str).filter(|value| !value.is_empty())
    })
}

/// The caller and the callee, where the labels describe a call.
pub fn call(labels: &Labels) -> Option<(&str, &str)> {
    let to_peer = || subject(labels).zip(owner::find_peer(labels, &PEER_LABELS).map(host));
    owner::find_call(labels).or_else(to_peer).filter(|(caller, callee)| caller != callee)
}

/// `cart` for `cart.shop.svc.cluster.local:7070`. A name outside the cluster keeps its domain.
pub fn host(address: &str) -> &str {
    let address =
        address.split_once("://").map_or(address, |(_, url)| url.split('/').next().unwrap_or(url));
    let has_port = |(_, port): &(&str, &str)| port.parse::<u16>().is_ok();
    let host = address.rsplit_once(':').filter(has_port).map_or(address, |(host, _)| host);
    if host.contains(".svc") { host.split('.').next().unwrap_or(host) } else { host }
}

/// The lower-case words of a text or an identifier: `HighCPU_load` gives high, cpu and load.
pub fn words(text: &str) -> Vec<String> {
    let (mut parts, mut part, mut after_lower) = (Vec::new(), String::new(), false);
    for (index, c) in text.char_indices().chain([(text.len(), ' ')]) {
        // Two lower-case letters end an acronym: `CPUUtilization` has two words and `URLs` one.
        let ends_acronym = || {
            text[index..].chars().skip(1).take(2).filter(|next| next.is_lowercase()).count() == 2
        };
        let starts_word = c.is_uppercase() && (after_lower || ends_acronym());
        if (!c.is_alphanumeric() || starts_word) && !part.is_empty() {
            parts.push(std::mem::take(&mut part));
        }
        if c.is_alphanumeric() {
            part.extend(c.to_lowercase());
        }
        after_lower = c.is_lowercase();
    }
    parts
}

/// Whether `text` holds `name` as a whole word, in any case.
pub fn mentions(text: &str, name: &str) -> bool {
    let (text, name) = (text.to_lowercase(), name.to_lowercase());
    !name.is_empty()
        && text.match_indices(&name).any(|(at, _)| {
            !text[..at].ends_with(is_part) && !text[at + name.len()..].starts_with(is_part)
        })
}

fn is_part(c: char) -> bool {
    c.is_alphanumeric() || c == '-' || c == '_'
}

/// Finds which of many names a text mentions, without trying each.
pub struct Directory<'a>(HashMap<String, Vec<&'a String>>);

impl<'a> Directory<'a> {
    pub fn new(names: impl IntoIterator<Item = &'a String>) -> Self {
        let mut by_first_word: HashMap<_, Vec<_>> = HashMap::new();
        for name in names {
            let first = name.split(|c| !is_part(c)).find(|word| !word.is_empty());
            by_first_word.entry(first.unwrap_or_default().to_lowercase()).or_default().push(name);
        }
        Self(by_first_word)
    }

    pub fn mentioned_in(&self, text: &str) -> BTreeSet<&'a String> {
        let listed =
            text.split(|c| !is_part(c)).filter_map(|word| self.0.get(&word.to_lowercase()));
        listed.flatten().copied().filter(|name| mentions(text, name)).collect()
    }
}

/// Whom a question says is in trouble: `checkout` for "why is checkout slow?".
pub fn complained_about(question: &str) -> Option<&str> {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        let trouble = "slow|failing|down|broken|erroring|crashing|timing out|unavailable";
        let (named, after) = (r"(?:the )?([\w-]+)", "(?: service)?");
        Regex::new(&format!(r"(?i-u)\bwhy is {named}{after}(?: so)? (?:{trouble})\b|\bwrong with {named}{after}(?:\?|$)"))
            .expect("a valid pattern")
    });
    let named = COMPLAINT.captures(question)?.iter().skip(1).flatten().next()?.as_str();
    let vague = ["it", "this", "that", "everything", "system", "site", "app", "prod", "production"];
    (!vague.iter().any(|word| named.eq_ignore_ascii_case(word))).then_some(named)
}

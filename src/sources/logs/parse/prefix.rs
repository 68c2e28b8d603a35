//! The prefixes with which kubectl, Compose, stern and kubetail name the container that wrote a line.

use foldhash::HashMap;

use super::plain::is_in_host_name;
use crate::{
    analysis::naming::workload,
    domain::{Level, LogEvent},
};

const MAX_CACHED_PODS: usize = 4096;

/// Finding a pod's workload costs more than parsing a line.
#[derive(Default)]
pub(super) struct WorkloadCache(HashMap<String, String>);

impl WorkloadCache {
    pub fn write_workload(&mut self, pod: &str, service: &mut String) {
        if let Some(name) = self.0.get(pod) {
            return service.clone_from(name);
        }
        workload(pod).clone_into(service);
        if self.0.len() < MAX_CACHED_PODS && pod.len() < 256 {
            self.0.insert(pod.to_owned(), service.clone());
        }
    }
}

/// Returns what the container wrote.
pub(super) fn strip_container_prefix<'a>(
    line: &'a str,
    workloads: &mut WorkloadCache,
    event: &mut LogEvent,
) -> Option<&'a str> {
    let (pod, container, rest) = if let Some(names) = line.strip_prefix("[pod/") {
        let (names, rest) = names.split_once(']')?;
        let (pod, container) = names.split_once('/')?;
        (pod, container, rest)
    } else if let [b'[', b'a'..=b'z', ..] = line.as_bytes() {
        // kubetail: `[POD] line` or `[POD CONTAINER] line`
        let (names, rest) = line[1..].split_once(']')?;
        let (pod, container) = names.split_once(' ').unwrap_or((names, ""));
        is_generated_name(pod).then_some((pod, container, rest))?
    } else {
        line.as_bytes().first().filter(|first| first.is_ascii_lowercase())?;
        let (name, rest) = split_name(line)?;
        Level::named(name).is_none().then_some(())?;
        if let Some(rest) = rest.trim_start_matches(' ').strip_prefix('|') {
            let numbered = name.trim_end_matches(|c: char| c.is_ascii_digit());
            event.service.push_str(numbered.strip_suffix(['-', '_']).unwrap_or(name));
            event.fields.push("container", name);
            return Some(rest.trim_prefix(' '));
        }
        split_stern_prefix(line).or_else(|| {
            split_stern_prefix(rest.get(1..)?).inspect(|_| event.fields.push("namespace", name))
        })?
    };
    workloads.write_workload(pod, &mut event.service);
    event.fields.push("pod", pod);
    if !container.is_empty() {
        event.fields.push("container", container);
    }
    Some(rest.trim_prefix(' '))
}

/// Splits before the space that follows a name.
fn split_name(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.split_at(text.bytes().take_while(is_in_host_name).count());
    (!name.is_empty() && (rest.is_empty() || rest.starts_with(' '))).then_some((name, rest))
}

/// Whether `pod` ends in the five random characters that Kubernetes appends.
fn is_generated_name(pod: &str) -> bool {
    pod.rsplit_once('-').is_some_and(|(_, suffix)| {
        suffix.len() == 5
            && suffix.bytes().all(|byte| b"bcdfghjklmnpqrstvwxz2456789".contains(&byte))
    })
}

/// `POD CONTAINER line`.
fn split_stern_prefix(line: &str) -> Option<(&str, &str, &str)> {
    let (pod, rest) = split_name(line)?;
    let (_, suffix) = pod.rsplit_once('-')?;
    let (container, rest) = split_name(rest.get(1..)?)?;
    // A sentence can start like a StatefulSet's pod, as in `worker-1 is ready`.
    let first_word = rest.split(' ').nth(1).unwrap_or_default();
    let is_ordinal = suffix.len() < 4
        && suffix.parse::<u16>().is_ok()
        && (first_word.is_empty() || !first_word.bytes().all(|byte| byte.is_ascii_lowercase()));
    let is_container = container.starts_with(|c: char| c.is_ascii_lowercase());
    (is_container && (is_generated_name(pod) || is_ordinal)).then_some((pod, container, rest))
}

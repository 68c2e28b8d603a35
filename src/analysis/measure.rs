//! What a metric measures, going by the words in its name.

use super::naming::words;
pub use crate::packs::metrics::Measure;

/// The first rule with a word in the name decides. A word ending in `*` is a prefix.
const RULES: [(Measure, &str); 11] = [
    (Measure::Restarts, "restart* oom* crash* evict*"),
    (Measure::Success, "succ success* availability"),
    (Measure::Pressure, "retrans* throttl* drop*"),
    (
        Measure::Errors,
        "err errs error* fail* 5xx exception* timeout* reject* refused denied panic*",
    ),
    (Measure::Headroom, "avail available free idle remaining hit hits"),
    (
        Measure::Pressure,
        "queue* lag backlog pending wait* blocked pool conn conns connection* numbackends socket* \
         sockstat fds threads goroutines inflight flight lock locks deadlock* disk* fs filesystem \
         blkio io iops iowait load1 pressure gc swap unavailable saturation miss misses \
         sess session sessions descriptors inodes await",
    ),
    (Measure::Latency, "latenc* duration* delay rt rtt slow* elapsed"),
    (Measure::Cpu, "cpu*"),
    (Measure::Memory, "mem mem* heap rss"),
    (
        Measure::Traffic,
        "req reqs request* rps qps tps calls queries throughput workload traffic network net \
         messages transactions orders handled",
    ),
    (Measure::Up, "up ready healthy alive down"),
];

/// Whether the name holds one of these space-separated words.
pub fn has_word(name: &str, any_of: &str) -> bool {
    let words = words(name);
    any_of.split_whitespace().any(|expected| match expected.strip_suffix('*') {
        Some(prefix) => words.iter().any(|word| word.starts_with(prefix)),
        None => words.iter().any(|word| word == expected),
    })
}

impl Measure {
    /// Of a metric, or of what an alert with this name complains about.
    pub fn of(name: &str) -> Self {
        let replicas = has_word(name, "replicas") && has_word(name, "available ready");
        if replicas || name == "probe_success" || name.ends_with("_up") {
            return Self::Up;
        }
        let timed = has_word(name, "time") && has_word(name, "response resp request req result");
        let rule = RULES.iter().find(|(_, words)| has_word(name, words));
        match rule.map_or(Self::Other, |(measure, _)| *measure) {
            Self::Traffic | Self::Other if timed => Self::Latency,
            measure => measure,
        }
    }
}

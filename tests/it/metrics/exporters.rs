//! Packs on the output of real exporters.
//!
//! `scrapes` holds one scrape each of HAProxy 2.6, mysqld_exporter 0.14 on MariaDB 10.11,
//! prom-client 15.1 and RabbitMQ 3.10. The others come from a recording of the lab.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
};

use flate2::read::GzDecoder;
use sentinel::query::promql::{name_of, selectors};

use super::{History, OwnedSeries, assert_close, find_series};

/// Returns each series of an exposition file at its first value, with `job` if it has none.
fn read_exposition(path: &Path, job: &str) -> History {
    let (mut history, mut seen) = (History::default(), BTreeSet::new());
    for line in
        BufReader::new(GzDecoder::new(File::open(path).unwrap())).lines().map(Result::unwrap)
    {
        let end = line.rfind('}').map(|index| index + 1).or_else(|| line.find(' '));
        let Some((series, sample)) =
            end.filter(|_| !line.starts_with('#')).map(|end| line.split_at(end))
        else {
            continue;
        };
        if !seen.insert(series.to_owned()) {
            continue;
        }
        let selector = &selectors(series)[0];
        let value: f64 = sample.split_whitespace().next().unwrap().parse().unwrap();
        history.add(&format!("{} job={job} instance=a", name_of(selector).unwrap()), 30, |_| value);
        let labels = selector
            .matchers
            .matchers
            .iter()
            .map(|matcher| (matcher.name.clone(), matcher.value.clone()));
        history.series.last_mut().unwrap().1.extend(labels);
    }
    history
}

fn evaluate_scrape(exporter: &str, job: &str) -> Vec<OwnedSeries> {
    let path = format!("{}/tests/it/metrics/scrapes/{exporter}.txt.gz", env!("CARGO_MANIFEST_DIR"));
    read_exposition(Path::new(&path), job).evaluate_plan()
}

#[track_caller]
fn assert_measures(results: &[OwnedSeries], name: &str, descriptions: &[&str]) {
    descriptions.iter().for_each(|description| _ = find_series(results, description, name));
}

#[test]
fn mysqld_exporter_gives_the_state_of_the_server_and_not_its_own() {
    let results = evaluate_scrape("mysql", "mysqld-exporter");
    assert_measures(
        &results,
        "mysql",
        &[
            "availability",
            "sessions waiting for a row lock",
            "slow queries per second",
            "read-only mode",
        ],
    );
    // The exporter's own connection, of MariaDB's default of 151.
    assert_close(find_series(&results, "connection usage", "mysql").last_value, 1.0 / 151.0);
    assert!(results.iter().all(|result| result.spec.metric.starts_with("mysql_")));
}

#[test]
fn haproxy_gives_its_calls_to_a_backend() {
    let results = evaluate_scrape("haproxy", "edge");
    for description in
        ["proxied request error ratio", "proxied request latency", "usable backend servers"]
    {
        assert_eq!(
            find_series(&results, description, "edge").owner.peer.as_ref().unwrap().name,
            "cart"
        );
    }
}

#[test]
fn rabbitmq_gives_its_queues_and_alarms() {
    let descriptions = [
        "messages ready for delivery",
        "queue consumers",
        "memory alarm",
        "disk space alarm",
        "file descriptor usage",
    ];
    assert_measures(&evaluate_scrape("rabbitmq", "broker"), "broker", &descriptions);
}

#[test]
fn prom_client_gives_the_event_loop_and_the_process() {
    let descriptions = [
        "99th percentile of event loop lag",
        "V8 heap in use",
        "resident memory",
        "file descriptor usage",
    ];
    assert_measures(&evaluate_scrape("nodejs", "web"), "web", &descriptions);
}

#[test]
fn the_exporters_of_the_lab_give_their_servers_and_few_queries() {
    let pattern =
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/recordings/healthy-steady-1/metrics/*");
    let path = glob::glob(pattern).unwrap().next().unwrap().unwrap();
    let results = read_exposition(&path, "").evaluate_plan();
    let list_owners = |description: &str| -> BTreeSet<_> {
        let matching = results
            .iter()
            .filter(|result| result.spec.semantics.description.as_deref() == Some(description));
        matching.map(|result| result.owner.entity.name.as_str()).collect()
    };
    assert_eq!(list_owners("availability"), ["nginx", "postgres", "redis"].into());
    assert_eq!(list_owners("connection usage"), ["postgres", "redis"].into());
    assert_eq!(list_owners("locks that block table writes"), ["postgres"].into());
    assert_eq!(list_owners("memory usage against maxmemory"), ["redis"].into());
    assert!(
        !list_owners("disk space usage").is_empty() && !list_owners("probe success").is_empty()
    );
    assert_eq!(list_owners("file descriptor usage"), list_owners("fraction of instances up"));
    assert!(
        list_owners("file descriptor usage")
            .is_disjoint(&["nginx", "postgres", "redis", "prometheus", "node"].into())
    );
    let metrics: BTreeSet<_> = results.iter().map(|result| &result.spec.metric).collect();
    assert!(metrics.len() < 70, "{metrics:?}");
}

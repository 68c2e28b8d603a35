//! The same data, served by a scenario folder and by real Prometheus, must answer alike.

use sentinel::{
    domain::{Data, Failure, FailureKind, Query, Request, Scope, Series},
    sources::{
        Reading,
        scenario::{Scenario, openmetrics},
    },
};

use super::{
    configured,
    folders::MANIFEST,
    labels, masker,
    properties::{is_close, recording, some_queries, window},
    read,
};
use crate::support::{User, servers::Server};

fn series(reading: Result<Reading, Failure>) -> Option<Vec<Series>> {
    match reading.map(|reading| reading.data) {
        Ok(Data::Metrics(mut data)) => {
            data.series.sort_by(|a, b| a.labels.cmp(&b.labels));
            Some(data.series)
        }
        Err(Failure { kind: FailureKind::BadQuery, .. }) => None,
        other => panic!("{other:?}"),
    }
}

fn difference(live: &[Series], recorded: &[Series]) -> Option<String> {
    let shape =
        |all: &[Series]| Vec::from_iter(all.iter().map(|it| (it.labels.clone(), it.points.len())));
    if shape(live) != shape(recorded) {
        return Some(format!("{:?} is not {:?}", shape(recorded), shape(live)));
    }
    let mut pairs = live.iter().zip(recorded).flat_map(|(a, b)| a.points.iter().zip(&b.points));
    let (live, recorded) = pairs.find(|(a, b)| a.at != b.at || !is_close(a.value, b.value))?;
    Some(format!("{recorded:?} is not {live:?}"))
}

#[tokio::test]
#[ignore = "needs prometheus and promtool"]
async fn live_prometheus_agrees_with_the_evaluator() {
    let (user, mut text) = (User::default(), Vec::new());
    openmetrics::write(&recording(), &mut text).unwrap();
    user.write("scenario.toml", MANIFEST);
    let server = Server::prometheus("{}", "", Some(&user.write("metrics/all.om", text)));
    let live = configured(&server.source("prometheus"));
    let recorded = Scenario::open(user.home(), &masker()).unwrap();

    let fixed = [
        "load[3m]",
        "load{pod='p1'}[10m] offset 1m",
        "time()",
        "1 + 2 * 3",
        "vector(1)",
        "round(load, 0.5)",
        "ceil(load)",
        "floor(load)",
        "load % 3",
        "sgn(load)",
        "ln(load)",
        "exp(load)",
        "log2(load)",
        "log10(load)",
        "clamp_max(load, 2)",
        "sort_desc(load)",
        "load == load",
        "load != bool load",
        "quantile(2, load)",
        "histogram_quantile(-1, wait_bucket)",
        "topk by (__name__) (1, {__name__=~'load|hits_total'})",
        "rate({__name__=~'load|hits_total'}[5m])",
        "lod",
        "load{app='ap0'}",
    ];
    let (mut answered, mut refused, mut differences) = (0, 0, Vec::new());
    let queries = fixed.map(str::to_owned).into_iter().chain(some_queries(500));
    for (number, promql) in queries.enumerate() {
        let scope = Scope(labels(if number % 5 == 4 { "env=prod" } else { "" }));
        let range = Query::Metrics { promql: promql.clone(), step_seconds: Some(45) };
        for query in [range, Query::MetricsNow { promql: promql.clone() }] {
            let request = Request { query, window: window(), scope: scope.clone() };
            let ours = series(read(&recorded, "metrics", &request).await);
            let found = match (series(live.read(&request).await), ours) {
                (Some(live), Some(ours)) => {
                    answered += usize::from(!live.is_empty());
                    difference(&live, &ours)
                }
                (None, None) => {
                    refused += 1;
                    None
                }
                (live, _) => Some(format!("only one refuses; Prometheus: {}", live.is_none())),
            };
            differences.extend(found.map(|found| format!("{promql}\n    {found:.400}")));
        }
    }
    println!("{answered} answers with data, {refused} refusals, {} differences", differences.len());
    differences.sort_by_key(|it| it.find('\n'));
    differences.truncate(12);
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(answered > 500 && refused > 10);
}

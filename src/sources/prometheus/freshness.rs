//! How new the server's newest data is. One that has stopped scraping still answers.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use chrono::TimeDelta;
use tokio::sync::OnceCell;

use super::api::Api;
use crate::{
    domain::{Request, Scope, Timestamp, Window},
    query::promql::{self, METRIC_NAME},
};

const DEADLINE: Duration = Duration::from_secs(3);
const LOOK_BACK: TimeDelta = TimeDelta::days(1);
/// How many metrics stand in for `up` where nothing is scraped.
const STAND_INS: usize = 20;

type Measure = Arc<OnceCell<Option<Timestamp>>>;

/// The queries of one sweep share one measurement.
#[derive(Default)]
pub struct Freshness(Mutex<Option<(Timestamp, Scope, Measure)>>);

impl Freshness {
    pub async fn newest(&self, api: &Api, request: &Request) -> Option<Timestamp> {
        let (end, scope) = (request.window.end, &request.scope);
        let cell = {
            let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            last.take_if(|(at, within, _)| (*at, &*within) != (end, scope));
            Arc::clone(&last.get_or_insert_with(|| (end, scope.clone(), Measure::default())).2)
        };
        let measured = || async {
            tokio::time::timeout(DEADLINE, measure(api, end, scope)).await.ok().flatten()
        };
        *cell.get_or_init(measured).await
    }
}

async fn measure(api: &Api, end: Timestamp, scope: &Scope) -> Option<Timestamp> {
    let scraped = promql::scoped("max(timestamp(up))", scope).ok()?;
    if let Some(series) = api.instant(&scraped, end).await.ok()?.data.first() {
        return Timestamp::from_timestamp(series.points.first()?.value as i64, 0);
    }
    let day = Window::ending(end, LOOK_BACK);
    let names = api.metric_names(&[], day).await.ok()?.data;
    let witnesses = if names.iter().any(|name| name == "up") {
        "up".to_owned()
    } else {
        let spread = names.iter().step_by(names.len().div_ceil(STAND_INS).max(1));
        spread.map(|name| regex::escape(name)).reduce(|all, name| format!("{all}|{name}"))?
    };
    let selector = format!("{{{METRIC_NAME}=~{}}}", promql::quote(&witnesses));
    // The last minute with a sample, looked for in the cheapest stretch first.
    let present = promql::scoped(&format!("count(last_over_time({selector}[1m]))"), scope).ok()?;
    for length in [TimeDelta::minutes(5), TimeDelta::hours(2), LOOK_BACK] {
        let minutes = api.range(&present, Window::ending(end, length), 60).await.ok()?;
        if let Some(last) = minutes.data.first().and_then(|series| series.points.last()) {
            return Some(last.at);
        }
    }
    None
}

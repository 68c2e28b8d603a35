//! The calls of Prometheus's HTTP API.

use serde::de::DeserializeOwned;

use super::wire::{self, Answer};
use crate::{
    domain::{Failure, Labels, Series, Timestamp, Window},
    http::{Call, Client, Reply},
    sources::off_thread,
};

/// Grafana's proxy passes every GET but only some POSTs, so POST is kept for long queries.
const LONGEST_IN_URL: usize = 1500;
const MAX_SERIES_BYTES: usize = 1 << 20;

type Parameters = Vec<(&'static str, String)>;

pub struct Api {
    client: Client,
    prefix: String,
}

impl Api {
    pub fn new(client: Client, prefix: String) -> Self {
        Self { client, prefix }
    }

    pub async fn probe(&self, at: Timestamp) -> Result<(), Failure> {
        let parameters = vec![("query", "vector(1)".to_owned()), ("time", seconds(at))];
        wire::series(&self.call("query", &parameters).probe().reply().await?).map(drop)
    }

    pub async fn instant(
        &self,
        promql: &str,
        at: Timestamp,
    ) -> Result<Answer<Vec<Series>>, Failure> {
        let parameters = vec![("query", promql.to_owned()), ("time", seconds(at))];
        parsed(self.call("query", &parameters).reply().await?, wire::series).await
    }

    pub async fn range(
        &self,
        promql: &str,
        window: Window,
        step_seconds: i64,
    ) -> Result<Answer<Vec<Series>>, Failure> {
        let mut parameters = within(window, None);
        parameters.extend([("query", promql.to_owned()), ("step", step_seconds.to_string())]);
        parsed(self.call("query_range", &parameters).reply().await?, wire::series).await
    }

    pub async fn metric_names(
        &self,
        selectors: &[String],
        window: Window,
    ) -> Result<Answer<Vec<String>>, Failure> {
        let mut parameters = within(window, None);
        parameters.extend(selectors.iter().map(|selector| ("match[]", selector.clone())));
        self.fetch("label/__name__/values", &parameters).await
    }

    pub async fn label_names(
        &self,
        selector: Option<&str>,
        window: Window,
    ) -> Result<Answer<Vec<String>>, Failure> {
        self.fetch("labels", &within(window, selector)).await
    }

    /// The label sets that a selector matches, and whether those are all.
    pub async fn label_sets(
        &self,
        selector: &str,
        window: Window,
    ) -> Result<(Vec<Labels>, bool), Failure> {
        let call = self.call("series", &within(window, Some(selector)));
        let reply = call.limit(MAX_SERIES_BYTES).send().await?;
        let whole = wire::open::<serde::de::IgnoredAny>(&reply).is_ok_and(|it| it.gaps.is_empty());
        Ok((wire::leading_elements(&reply.body, b"\"data\":["), whole))
    }

    /// An endpoint that not every server has; `None` where it is missing or forbidden.
    pub async fn optional<T: DeserializeOwned + Default + Send + 'static>(
        &self,
        endpoint: &str,
        parameters: &[(&'static str, &str)],
    ) -> Result<Option<Answer<T>>, Failure> {
        let parameters = parameters.iter().map(|(name, value)| (*name, (*value).to_owned()));
        let reply = self.call(endpoint, &parameters.collect()).reply().await?;
        if matches!(reply.status.as_u16(), 400 | 403..=405 | 501) {
            return Ok(None);
        }
        parsed(reply, or_default).await.map(Some)
    }

    async fn fetch<T: DeserializeOwned + Default + Send + 'static>(
        &self,
        endpoint: &str,
        parameters: &Parameters,
    ) -> Result<Answer<T>, Failure> {
        parsed(self.call(endpoint, parameters).reply().await?, or_default).await
    }

    fn call(&self, endpoint: &str, parameters: &Parameters) -> Call {
        let path = format!("{}api/v1/{endpoint}", self.prefix);
        if parameters.iter().any(|(name, value)| *name == "query" && value.len() > LONGEST_IN_URL) {
            self.client.post(&path).form(parameters)
        } else {
            self.client.get(&path).query(parameters)
        }
    }
}

fn or_default<T: DeserializeOwned + Default>(reply: &Reply) -> Result<Answer<T>, Failure> {
    let Answer { data, gaps, notes } = wire::open(reply)?;
    Ok(Answer { data: data.unwrap_or_default(), gaps, notes })
}

async fn parsed<T: Send + 'static>(
    reply: Reply,
    parse: fn(&Reply) -> Result<T, Failure>,
) -> Result<T, Failure> {
    off_thread(move || parse(&reply)).await?
}

fn within(window: Window, selector: Option<&str>) -> Parameters {
    let times = [("start", seconds(window.start)), ("end", seconds(window.end))];
    times.into_iter().chain(selector.map(|selector| ("match[]", selector.to_owned()))).collect()
}

fn seconds(at: Timestamp) -> String {
    (at.timestamp_millis() as f64 / 1000.0).to_string()
}

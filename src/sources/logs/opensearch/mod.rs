//! OpenSearch and Elasticsearch.

mod patterns;
mod schema;

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use chrono::DateTime;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json, value::RawValue};

use super::{
    off_thread,
    remote::{Count, Counted, Gaps, Line, Remote, Selection, Server, Session},
};
use crate::{
    config::SourceConfig,
    domain::{Failure, Window},
    http::{Call, Client, KeyStyle, Reply, Service},
    mask::Masker,
    sources::Backend,
};
use schema::Schema;

const GROUPS_IN_A_PAGE: usize = 10_000;
const MOST_GROUP_PAGES: usize = 5;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    index: String,
    time_field: Option<String>,
    service_field: Option<String>,
    level_field: Option<String>,
    message_field: Option<String>,
}

struct OpenSearch {
    client: Client,
    settings: Settings,
    masker: Masker,
}

pub(super) fn build(config: &SourceConfig, masker: &Masker) -> anyhow::Result<Arc<dyn Backend>> {
    let api_key = KeyStyle { header: "authorization", prefix: "ApiKey " };
    let service = Service { api_key, aws_name: Some("es"), ..Service::default() };
    let (client, rest) = Client::new(&config.settings, service, masker)?;
    let settings: Settings = rest.parse()?;
    let is_name = !settings.index.trim_matches('.').is_empty();
    anyhow::ensure!(
        is_name,
        "{}: `index` is empty; write a name or a pattern, like \"logs-*\"",
        rest.place("index")
    );
    let server = OpenSearch { client, settings, masker: masker.clone() };
    Ok(Arc::new(Remote { server, masker: masker.clone() }))
}

impl OpenSearch {
    async fn send(&self, call: Call, endpoint: &str) -> Result<Reply, Failure> {
        // Otherwise a pattern that matches no index looks like an index with no logs.
        let call = call
            .segment(&self.settings.index)
            .segment(endpoint)
            .query(&[("allow_no_indices", "false")]);
        let reply = call.reply().await?;
        let says = |what: &str| {
            !reply.status.is_success()
                && memchr::memmem::find(&reply.body, what.as_bytes()).is_some()
        };
        if says("index_not_found_exception") {
            return Err(Failure::unavailable(format!(
                "no index matches `{}`; check `index`",
                self.settings.index
            )));
        }
        if ["too_many_buckets", "too_many_clauses", "too_many_nested_clauses", "too_complex"]
            .into_iter()
            .any(says)
        {
            return Err(Failure::bad_query(format!(
                "the query is too costly: {}",
                reply.message()
            )));
        }
        reply.success()
    }

    async fn schema(&self, call: Call) -> Result<Schema, Failure> {
        let reply = self.send(call.query(&[("fields", "*")]), "_field_caps").await?;
        Schema::new(off_thread(move || reply.json()).await??, &self.settings)
    }
}

#[async_trait]
impl Server for OpenSearch {
    async fn probe(&self) -> Result<String, Failure> {
        let Schema { time, service, level, message, .. } =
            self.schema(self.client.get("").probe()).await?;
        let fields =
            [("time", Some(time)), ("service", service), ("level", level), ("message", message)];
        let fields = fields.map(|(role, field)| match field {
            Some(field) => format!("{role} in `{field}`"),
            None => format!("no {role} field"),
        });
        Ok(format!("`{}` with {}", self.settings.index, fields.join(", ")))
    }

    async fn open<'a>(
        &'a self,
        _: Window,
        gaps: &'a Gaps,
    ) -> Result<Box<dyn Session + 'a>, Failure> {
        Ok(Box::new(Index { server: self, schema: self.schema(self.client.get("")).await?, gaps }))
    }
}

struct Index<'a> {
    server: &'a OpenSearch,
    schema: Schema,
    gaps: &'a Gaps,
}

#[derive(Deserialize)]
struct Answer {
    #[serde(default)]
    timed_out: bool,
    #[serde(default)]
    terminated_early: bool,
    #[serde(default, rename = "_shards")]
    shards: Value,
    #[serde(default, rename = "_clusters")]
    clusters: Value,
    hits: Hits,
    #[serde(default)]
    aggregations: Value,
}

#[derive(Deserialize)]
struct Hits {
    #[serde(default)]
    total: Value,
    hits: Vec<Hit>,
}

#[derive(Deserialize)]
struct Hit {
    #[serde(rename = "_source")]
    source: Box<RawValue>,
    sort: (i64,),
    #[serde(default)]
    fields: BTreeMap<String, Vec<Value>>,
}

impl Answer {
    fn total(&self) -> u64 {
        self.hits.total["value"].as_u64().unwrap_or_default()
    }
}

impl Index<'_> {
    async fn send(&self, body: &Value) -> Result<Answer, Failure> {
        let reply = self.server.send(self.server.client.post("").json(body), "_search").await?;
        off_thread(move || reply.json()).await?
    }

    async fn search(&self, mut body: Value) -> Result<Answer, Failure> {
        body["timeout"] = json!("25s");
        let is_page = body["size"] != 0;
        body["track_total_hits"] = json!(!is_page);
        let mut answer = self.send(&body).await?;
        // OpenSearch 3 says this of whole aggregations over a large index. A bare count is truthful.
        if answer.terminated_early
            && body.as_object_mut().and_then(|body| body.remove("aggs")).is_some()
        {
            answer.terminated_early = self.send(&body).await?.terminated_early;
        }
        let count = |part: &Value, name: &str| part[name].as_u64().unwrap_or_default();
        let (failed, shards) = (count(&answer.shards, "failed"), count(&answer.shards, "total"));
        let silent = shards
            .saturating_sub(answer.shards["successful"].as_u64().unwrap_or(shards))
            .max(failed);
        let reason =
            answer.shards["failures"][0]["reason"]["reason"].as_str().unwrap_or("no reason given");
        let clusters = ["skipped", "failed", "partial"]
            .iter()
            .fold(0, |sum: u64, name| sum.saturating_add(count(&answer.clusters, name)));
        let gaps = [
            answer.timed_out.then(|| "the search timed out on the server".to_owned()),
            // A sorted page stops as soon as it is full, which loses nothing.
            (answer.terminated_early && !is_page)
                .then(|| "the server ended the search early".to_owned()),
            (silent > 0).then(|| format!("{silent} of {shards} shards failed: {reason}")),
            (clusters > 0).then(|| format!("{clusters} remote clusters did not answer in full")),
        ];
        gaps.into_iter().flatten().for_each(|gap| self.gaps.add(gap));
        Ok(answer)
    }

    fn newest(&self, size: usize) -> Value {
        let sort = json!([{&self.schema.time: {"order": "desc", "numeric_type": "date", "unmapped_type": "date"}}]);
        let mut body = json!({"size": size, "sort": sort});
        let Schema { service, level, message, .. } = &self.schema;
        let fields: Vec<_> = [service, level, message].into_iter().flatten().collect();
        if !fields.is_empty() {
            body["fields"] = json!(fields);
        }
        body
    }

    fn line(&self, hit: Hit) -> Option<Line> {
        // The parser finds the usual names in `_source`, but an alias is not there: OpenTelemetry's
        // mappings make `message` one for `body.text`.
        let source: BTreeMap<String, IgnoredAny> =
            serde_json::from_str(hit.source.get()).unwrap_or_default();
        let field = |name: &Option<String>, configured: &Option<String>| {
            let name = name.as_ref()?;
            let is_in_source =
                source.contains_key(name) || source.contains_key(name.split('.').next()?);
            text(hit.fields.get(name)?.first()?).filter(|_| configured.is_some() || !is_in_source)
        };
        let settings = &self.server.settings;
        Some(Line {
            at: DateTime::from_timestamp_millis(hit.sort.0)?,
            service: field(&self.schema.service, &settings.service_field),
            level: field(&self.schema.level, &settings.level_field),
            message: field(&self.schema.message, &settings.message_field),
            text: Box::<str>::from(hit.source).into(),
            labels: Vec::new(),
        })
    }
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

#[async_trait]
impl Session for Index<'_> {
    fn spell(&self, selection: &Selection) -> String {
        self.schema.query(selection).to_string()
    }

    async fn page(&self, selection: &Selection, limit: usize) -> Result<Vec<Line>, Failure> {
        let mut body = self.newest(limit);
        body["query"] = self.schema.query(selection);

        Ok(self
            .search(body)
            .await?
            .hits
            .hits
            .into_iter()
            .filter_map(|hit| self.line(hit))
            .collect())
    }

    async fn count(
        &self,
        selection: &Selection,
        by: &[String],
        step: Option<i64>,
    ) -> Result<Option<Vec<Count>>, Failure> {
        let mut body = json!({"size": 0, "query": self.schema.query(selection)});
        if by.is_empty() && step.is_none() {
            let count = self.search(body).await?.total();
            return Ok(Some(vec![Count { values: Vec::new(), at: None, count }]));
        }
        let terms = |(index, name): (usize, &String)| {
            Some(
                json!({index.to_string(): {"terms": {"field": self.schema.whole(name)?.0, "missing_bucket": true}}}),
            )
        };
        let Some(mut sources) = by.iter().enumerate().map(terms).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        sources.extend(step.map(|step| json!({"time": {"date_histogram": {"field": self.schema.time, "fixed_interval": format!("{step}s")}}})));
        body["aggs"] =
            json!({"groups": {"composite": {"size": GROUPS_IN_A_PAGE, "sources": sources}}});
        let mut counts = Vec::new();
        for _ in 0..MOST_GROUP_PAGES {
            let answer = self.search(body.clone()).await?;
            let groups = &answer.aggregations["groups"];
            let buckets = groups["buckets"].as_array().map(Vec::as_slice).unwrap_or_default();
            counts.extend(buckets.iter().map(|bucket| Count {
                values:
                    (0..by.len()).map(|index| text(&bucket["key"][index.to_string()])).collect(),
                at: bucket["key"]["time"].as_i64().and_then(DateTime::from_timestamp_millis),
                count: bucket["doc_count"].as_u64().unwrap_or_default(),
            }));
            if buckets.len() < GROUPS_IN_A_PAGE {
                return Ok(Some(counts));
            }
            body["aggs"]["groups"]["composite"]["after"] = groups["after_key"].clone();
        }
        Err(Failure::bad_query(format!(
            "there are over {} groups; narrow the search",
            counts.len()
        )))
    }

    async fn count_patterns(
        &self,
        selection: &mut Selection,
        page: Vec<Line>,
    ) -> Result<Vec<Counted>, Failure> {
        self.peel(selection, page).await
    }
}

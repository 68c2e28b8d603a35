//! Grafana annotations, where many teams mark their deploys.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde::Deserialize;

use super::{Backend, Kind, Reading};
use crate::{
    analysis::naming,
    config::SourceConfig,
    domain::{Capability, Change, ChangeKind, Data, Failure, Labels, Request, Timestamp},
    http::{Call, Client, Service},
    mask::Masker,
};

pub(super) const KIND: Kind = ("grafana", connect);

const MAX_ANNOTATIONS: usize = 1000;
const KIND_WORDS: [(&str, ChangeKind); 7] = [
    ("deploy", ChangeKind::Deploy),
    ("release", ChangeKind::Deploy),
    ("rollout", ChangeKind::Deploy),
    ("rollback", ChangeKind::Deploy),
    ("config", ChangeKind::Config),
    ("flag", ChangeKind::Config),
    ("scal", ChangeKind::Scale),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// Only annotations with one of these.
    #[serde(default)]
    tags: Vec<String>,
}

struct Grafana {
    client: Client,
    settings: Settings,
}

#[derive(Deserialize)]
struct Annotation {
    #[serde(with = "chrono::serde::ts_milliseconds")]
    time: Timestamp,
    #[serde(default)]
    text: String,
    tags: Option<Vec<String>>,
}

fn connect(config: &SourceConfig, masker: &Masker) -> Result<Arc<dyn Backend>> {
    let (client, rest) = Client::new(&config.settings, Service::default(), masker)?;
    Ok(Arc::new(Grafana { client, settings: rest.parse()? }))
}

impl Grafana {
    /// `type` leaves out the state changes of Grafana's own alerts.
    fn annotations(&self, limit: usize) -> Call {
        let limit = limit.to_string();
        let mut query = vec![("type", "annotation"), ("matchAny", "true"), ("limit", &limit)];
        query.extend(self.settings.tags.iter().map(|tag| ("tags", tag.as_str())));
        self.client.get("api/annotations").query(&query)
    }
}

#[async_trait]
impl Backend for Grafana {
    fn capabilities(&self) -> Vec<Capability> {
        vec![Capability::Changes]
    }

    async fn probe(&self) -> Result<String, Failure> {
        self.annotations(1).probe().fetch::<Vec<Annotation>>().await?;
        Ok("Grafana annotations".to_owned())
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        let millis = |at: Timestamp| at.timestamp_millis().to_string();
        let times = [("from", millis(request.window.start)), ("to", millis(request.window.end))];
        let found: Vec<Annotation> =
            self.annotations(MAX_ANNOTATIONS + 1).query(&times).fetch().await?;
        let cut = found.len() > MAX_ANNOTATIONS;
        let mut changes: Vec<_> = found.into_iter().take(MAX_ANNOTATIONS).map(change).collect();
        changes.retain(|change| request.scope.admits(&change.labels));
        changes.sort_by_key(|change| change.at);
        let mut reading = Reading::from(Data::Changes(changes));
        reading.gaps.extend(cut.then(|| {
            format!("only the newest {MAX_ANNOTATIONS} annotations were read; set `tags`")
        }));
        Ok(reading)
    }
}

/// A tag such as `service:cart` or `env=prod` is a label.
fn change(annotation: Annotation) -> Change {
    let tags = annotation.tags.unwrap_or_default();
    let pairs = tags.iter().filter_map(|tag| tag.split_once([':', '=']));
    let labels: Labels = pairs.map(|(name, value)| (name.into(), value.trim().into())).collect();
    let plain: Vec<_> = tags.iter().filter(|tag| !tag.contains([':', '='])).cloned().collect();
    let words = format!("{} {}", plain.join(" "), annotation.text).to_lowercase();
    let kind = words.split_whitespace().find_map(|word| {
        KIND_WORDS.iter().find(|(start, _)| word.starts_with(start)).map(|(_, kind)| *kind)
    });
    Change {
        at: annotation.time,
        kind: kind.unwrap_or(ChangeKind::Other),
        service: naming::subject(&labels).map(str::to_owned),
        summary: if plain.is_empty() {
            annotation.text
        } else {
            format!("{} ({})", annotation.text, plain.join(", "))
        },
        labels,
    }
}

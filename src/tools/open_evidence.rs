//! `open_evidence`: evidence that has folded, or a part that its digest left out.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Argument, Call, Misuse, Output, Tool, ToolSpec, output::quoted, spec};
use crate::{
    analysis::digest::digest,
    domain::{Data, Evidence, EvidenceId, Labels, Observation},
};

pub struct OpenEvidence;

#[async_trait]
impl Tool for OpenEvidence {
    fn spec(&self) -> ToolSpec {
        let arguments = [
            Argument::required("id", "e.g. E7"),
            Argument::optional("containing", "only items with this text"),
        ];
        spec("open_evidence", "Show evidence in full.", &arguments)
    }

    async fn run(&self, call: &Call<'_>) -> Result<Output, Misuse> {
        let id: EvidenceId =
            call.required("id")?.trim_matches(['[', ']']).parse().map_err(Misuse)?;
        let evidence = call.collector.journal().read(|state| {
            let count = state.evidence.len();
            let missing = || Misuse(format!("there is no evidence {id}; the last is E{count}"));
            state.evidence(id).map(Arc::clone).ok_or_else(missing)
        })?;
        let Some(wanted) = call.optional("containing")?.map(str::to_lowercase) else {
            return Ok(vec![evidence].into());
        };
        Ok(match narrowed(&evidence, &|text| text.to_lowercase().contains(&wanted)) {
            Some(part) => {
                let digest = format!("Only the stored items with `{wanted}`: {}", digest(&part));
                Output::text(quoted(&evidence, &digest))
            }
            None => Output {
                evidence: vec![evidence],
                text: format!("That is all of {id}: it could not be narrowed to `{wanted}`."),
            },
        })
    }
}

/// The items that have a name, label or message which is `wanted`, if there are any.
pub(super) fn narrowed(evidence: &Evidence, wanted: &dyn Fn(&str) -> bool) -> Option<Observation> {
    let labelled = |labels: &Labels| labels.values().any(|value| wanted(value));
    let mut part = Observation::clone(evidence);
    match &mut part.data {
        Data::Metrics(data) => {
            data.series.retain(|series| labelled(&series.labels));
            data.total_series = data.series.len();
        }
        Data::Patterns(data) => {
            data.patterns.retain(|one| wanted(&one.service) || wanted(&one.example.message));
            data.paths.clear();
            data.total_patterns = data.patterns.len();
            data.total_lines = data.patterns.iter().map(|pattern| pattern.count).sum();
        }
        Data::Table(table) => {
            table.rows.retain(|row| row.iter().any(|cell| wanted(cell)));
            table.total_rows = table.rows.len();
        }
        Data::Catalog(items) => items.retain(|metric| wanted(&metric.name)),
        Data::Targets(items) => items.retain(|target| labelled(&target.labels)),
        Data::Alerts(items) => items.retain(|alert| wanted(&alert.name) || labelled(&alert.labels)),
        Data::Changes(items) => items.retain(|change| {
            change.service.as_deref().is_some_and(wanted) || wanted(&change.summary)
        }),
        _ => return None,
    }
    (!part.data.is_empty()).then_some(part)
}

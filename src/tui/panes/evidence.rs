//! The list of evidence.

use std::collections::BTreeMap;

use super::{Context, Filter};
use crate::{
    domain::{Data, Evidence, EvidenceId, Outcome, Query},
    query::promql::metric_names,
    tui::{
        draw::{
            Line, Span,
            scroll::Picker,
            surface::{Slot, Surface},
            text::{self, faint, plain, span},
        },
        theme, zone,
    },
};

#[derive(Default)]
pub struct EvidenceList {
    pub picker: Picker<EvidenceId>,
    /// The metrics that each query reads: its first words are alike in every row.
    metrics: BTreeMap<EvidenceId, String>,
}

impl EvidenceList {
    /// Settles the choice, which the detail pane needs even while the list is hidden.
    pub fn settle(&mut self, cx: Context, filter: &str) {
        self.picker.settle(&listed(cx, filter), 0, 1);
    }

    pub fn draw(&mut self, surface: &mut Surface, slot: Slot, cx: Context) {
        let investigation = &cx.session.investigation;
        let ids = listed(cx, slot.filter);
        let standing = investigation.standing();
        let top = standing.as_ref().and_then(|standing| standing.suspects.first());
        let legend = top.map(|top| faint(format!("◆ points to {}", top.name)));
        surface.frame(slot, "Evidence", legend.into_iter().collect());
        if ids.is_empty() {
            surface.vacant(slot, "None yet.");
        }
        let sources = investigation.evidence.iter().map(|evidence| evidence.source.as_str());
        let widths =
            (investigation.evidence.len().to_string().len() + 2, text::widest(sources, 14));
        let shown = self.picker.view(&ids, 0, slot.height());
        let chosen = self.picker.index();
        let rows = shown.filter_map(|index| {
            let id = ids[index];
            let telling = top.is_some_and(|top| top.evidence.contains(&id));
            let evidence = investigation.evidence(id)?;
            let metrics = self.metrics.entry(id).or_insert_with(|| match &evidence.request.query {
                Query::Metrics { promql, .. } | Query::MetricsNow { promql } => {
                    metric_names(promql).join(", ")
                }
                _ => String::new(),
            });
            Some((index, row(evidence, metrics, telling, cx, widths, slot.width())))
        });
        surface.rows(slot, (chosen, ids.len()), rows);
    }
}

fn listed(cx: Context, filter: &str) -> Vec<EvidenceId> {
    let filter = Filter::new(filter);
    let matching = cx.session.investigation.evidence.iter().filter(|one| {
        filter.admits_with(|| {
            format!("{} {} {} {}", one.id, one.source, state(one).content, one.request.query)
        })
    });
    matching.map(|evidence| evidence.id).collect()
}

/// Its outcome, unless there is something more important to say of it.
pub fn state(evidence: &Evidence) -> Span {
    match (&evidence.outcome, &evidence.data) {
        (Outcome::Complete | Outcome::Empty, _) if evidence.stale_since.is_some() => {
            span("stale", theme::WARNING)
        }
        (Outcome::Complete, Data::Recalled(_)) => span("history", theme::STAGED),
        (outcome, _) => span(outcome.word(), theme::outcome(outcome)),
    }
}

fn row(
    one: &Evidence,
    metrics: &str,
    telling: bool,
    cx: Context,
    widths: (usize, usize),
    room: usize,
) -> Line {
    let mut left = text::column([span(one.id, theme::ACCENT)], widths.0);
    left.push(span(if telling { "◆ " } else { "  " }, theme::BAD));
    left.extend(text::column([faint(&one.source)], widths.1));
    let query = format!(" {}", one.request.query);
    match metrics.is_empty() || metrics == query.trim() {
        true => left.push(plain(query)),
        false => left.extend([plain(format!(" {metrics} ")), faint(query)]),
    }
    let remarkable = Some(state(one)).filter(|state| state.content != Outcome::Complete.word());
    let age = faint(format!(" {:>3}", zone::age(one.taken_at, cx.now)));
    text::spread(left, remarkable.into_iter().chain([age]).collect(), room)
}

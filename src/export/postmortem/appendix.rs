//! The answers as they were given, and the evidence with queries that can be run again.

use std::collections::BTreeSet;

use super::{
    cause, dated,
    markup::{Document, plain},
};
use crate::domain::{Data, Evidence, EvidenceId, Investigation, Query, Standing, clip};

const MOST_ROWS: usize = 15;
const MOST_LINES: usize = 5;
const LINE_CHARS: usize = 600;

pub fn write(document: &mut Document, investigation: &Investigation, standing: Option<&Standing>) {
    if investigation.report().is_some() {
        document.section("Appendix: questions and answers");
    }
    for turn in &investigation.turns {
        if let Some(report) = &turn.report {
            document.heading(3, plain(clip(&turn.inquiry.question, 200)));
            cause::answer(document, report);
        }
    }
    let cited = cited(document, standing);
    document.section("Appendix: evidence");
    let (shown, rest): (Vec<_>, Vec<_>) =
        investigation.evidence.iter().partition(|evidence| cited.contains(&evidence.id));
    if investigation.evidence.is_empty() {
        document.paragraph(plain("None was gathered."));
    }
    shown.into_iter().for_each(|evidence| describe(document, evidence));
    if rest.is_empty() {
        return;
    }
    // Watching repeats each query every minute.
    let mut listed = BTreeSet::new();
    let lines: Vec<_> = (rest.into_iter())
        .map(|one| (one, one.request.query.to_string().replace('\n', " ")))
        .filter(|(one, query)| listed.insert((&one.source, one.outcome.word(), query.clone())))
        .map(|(one, query)| {
            format!("{:<5}{} ({}): {query}", one.id, one.source, one.outcome.word())
        })
        .collect();
    document.heading(3, plain("Also examined"));
    document.fenced("", &lines.join("\n"));
}

/// Whatever the document has cited so far, and all that is held against the first suspect.
fn cited(document: &Document, standing: Option<&Standing>) -> BTreeSet<EvidenceId> {
    let top = standing.and_then(|standing| standing.suspects.first());
    let words = document.text().split(|c: char| !c.is_ascii_alphanumeric());
    (words.filter(|word| word.starts_with('E')).filter_map(|word| word.parse().ok()))
        .chain(top.iter().flat_map(|top| top.evidence.iter().copied()))
        .collect()
}

fn describe(document: &mut Document, evidence: &Evidence) {
    let (request, outcome) = (&evidence.request, &evidence.outcome);
    document
        .heading(3, plain(format!("{}: {} ({})", evidence.id, evidence.source, outcome.word())));
    let mut facts = vec![plain(format!("Window: {}", request.window))];
    facts.extend((!request.scope.is_empty()).then(|| plain("Scope: ").code(&request.scope)));
    facts.extend(outcome.reason().map(|why| plain("Why: ").plain(why)));
    facts.extend(evidence.stale_since.map(|at| plain(format!("Stale: ends at {}", dated(at)))));
    facts.extend(evidence.notes.iter().map(plain));
    if matches!(evidence.data, Data::Recalled(_)) {
        facts.push(plain("This is history, not evidence about this incident."));
    }
    document.list(facts);
    let language = match request.query {
        Query::Metrics { .. } | Query::MetricsNow { .. } => "promql",
        Query::Logs { .. } => "spl",
        _ => "",
    };
    document.fenced(language, &request.query.to_string());
    match &evidence.data {
        Data::None => {}
        Data::Table(table) if !table.rows.is_empty() => document.data(table, MOST_ROWS),
        Data::Traces(traces) if !traces.is_empty() => document.data(&traces.table(), MOST_ROWS),
        _ => document.fenced("", &evidence.digest),
    }
    if let Data::Logs(logs) = &evidence.data
        && !logs.is_empty()
    {
        let lines = logs.lines.iter().take(MOST_LINES).map(|line| {
            let at = line.at.map(dated).unwrap_or_default();
            format!("{at} {} {}\n", line.service, clip(&line.message, LINE_CHARS))
        });
        document.fenced("", &lines.collect::<String>());
    }
}

//! Digests of traces.

use crate::domain::TraceSummary;

pub(super) fn summary(summary: &TraceSummary) -> Vec<String> {
    let (spans, services) = (summary.total_spans, summary.services.len());
    let table = &summary.overview;
    let rows = table.rows.iter().take(20).map(|row| {
        let cells = table.columns.iter().zip(row).skip(2).filter(|(_, cell)| !cell.is_empty());
        let changed = cells.clone().any(|(column, _)| column == "changed at");
        let figures = cells.map(|(column, cell)| match column.strip_suffix(" before") {
            Some(measure) => format!(", {measure} {cell}"),
            None if column.ends_with(" after") => format!(" -> {cell}"),
            None => format!(", {column} {cell}"),
        });
        let name = row.iter().take(2).cloned().collect::<Vec<_>>().join(" ");
        format!("{name}{}{}", figures.collect::<String>(), if changed { "" } else { ", no change" })
    });
    let head = format!("{spans} spans of {services} services, the most changed first");
    [head].into_iter().chain(rows).collect()
}

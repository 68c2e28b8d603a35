//! The evidence that is neither series nor logs: tables, alerts, changes, runbooks and history.

use std::cmp::Reverse;

use crate::{
    domain::{Alert, AlertState, Change, Data, PastIncident, Runbook, Table, clip, pairs},
    tui::{
        draw::{
            Line, markdown,
            scroll::Page,
            table::{Columns, Row},
            text::{self, faint, plain, span, strong},
        },
        panes::{Context, Filter},
        theme,
    },
};

/// Enough rows to size the columns by.
const MEASURED_ROWS: usize = 200;

pub fn add<'a>(
    page: &mut Page<'a>,
    data: &'a Data,
    filter: &Filter,
    cx: Context<'a>,
    width: usize,
) {
    if !data.is_empty() && !matches!(data, Data::Metrics(_) | Data::Traces(_)) {
        page.gap();
    }
    match data {
        Data::Table(rows) => table(page, rows.clone(), filter, width),
        Data::Traces(traces) => table(page, traces.table(), filter, width),
        Data::Catalog(metrics) => {
            let rows = metrics.iter().map(|metric| {
                [
                    metric.name.clone(),
                    format!("{:?}", metric.kind).to_lowercase(),
                    metric.help.clone(),
                ]
            });
            table(page, tabulate(["metric", "type", "help"], rows), filter, width);
        }
        Data::Rules(rules) => {
            let rows = rules.iter().map(|rule| [rule.name.clone(), rule.expression.clone()]);
            table(page, tabulate(["rule", "expression"], rows), filter, width);
        }
        Data::Targets(targets) => {
            let mut targets: Vec<_> = targets.iter().collect();
            targets.sort_by_key(|target| target.up);
            let rows = targets.into_iter().map(|target| {
                let state = if target.up { "up" } else { "DOWN" };
                [state.to_owned(), pairs(&target.labels), target.last_error.clone()]
            });
            table(page, tabulate(["state", "target", "error"], rows), filter, width);
        }
        Data::Alerts(alerts) => {
            let named = |one: &&Alert| {
                filter.admits_with(|| format!("{} {}", one.name, pairs(&one.labels)))
            };
            let mut alerts: Vec<_> = alerts.iter().filter(named).collect();
            alerts.sort_by_key(|one| (one.state != AlertState::Firing, Reverse(one.urgency())));
            page.each(alerts, move |one| alert(one, cx, width));
        }
        Data::Changes(changes) => {
            let named = |one: &&Change| {
                filter.admits(&[&one.summary, one.service.as_deref().unwrap_or_default()])
            };
            page.each(changes.iter().filter(named).collect(), move |one| change(one, cx, width));
        }
        Data::Runbooks(runbooks) => {
            page.each(runbooks.iter().collect(), move |one| runbook(one, width));
        }
        Data::Recalled(incidents) => {
            let warning = "History: past incidents that look alike. They say nothing about now.";
            page.lines(text::wrap([span(warning, theme::STAGED)], width));
            page.each(incidents.iter().collect(), move |one| past(one, cx, width));
        }
        Data::Text(text) => {
            let lines = text.lines().filter(|line| filter.admits(&[line])).collect();
            page.each(lines, move |line| text::wrap([plain(clip(line, 8000))], width));
        }
        Data::None | Data::Metrics(_) | Data::Logs(_) | Data::Patterns(_) => {}
    }
}

fn tabulate<const N: usize>(columns: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Table {
    let rows: Vec<_> = rows.map(Vec::from).collect();
    Table { columns: columns.map(str::to_owned).into(), total_rows: rows.len(), rows }
}

fn table(page: &mut Page, mut table: Table, filter: &Filter, width: usize) {
    let kept = table.rows.len();
    if kept == 0 {
        return;
    }
    table.rows.retain(|row| row.iter().any(|cell| filter.admits(&[cell])));
    let cells =
        |row: &Vec<String>| -> Row { row.iter().map(|c| vec![plain(clip(c, 2000))]).collect() };
    let header: Row = table.columns.iter().map(|name| vec![strong(name)]).collect();
    let measured = table.rows.iter().take(MEASURED_ROWS).map(cells);
    // A long heading wraps, and leaves the room to the data.
    let longest_word = |name: &String| {
        vec![plain(name.split(' ').max_by_key(|word| word.len()).unwrap_or_default())]
    };
    let columns =
        Columns::new(measured.chain([table.columns.iter().map(longest_word).collect()]), width);
    if columns.fits() {
        page.lines(columns.row(header));
        page.line(columns.rule());
        page.each(table.rows, move |row| columns.row(cells(row)));
    } else {
        page.each(table.rows, move |row| {
            let filled = table.columns.iter().zip(row).filter(|(_, cell)| !cell.is_empty());
            let named = filled.flat_map(|(name, cell)| {
                [faint(format!("{name} ")), plain(format!("{}  ", clip(cell, 2000)))]
            });
            text::hang(vec![faint("• ")], named, width)
        });
    }
    if kept < table.total_rows {
        page.line(span(format!("{kept} of {} rows were kept.", table.total_rows), theme::WARNING));
    }
}

pub fn alert(alert: &Alert, cx: Context, width: usize) -> Vec<Line> {
    let firing = alert.state == AlertState::Firing;
    let style = if firing { theme::urgency(alert.urgency()) } else { theme::FAINT };
    let day = |at| cx.zone.format(at, "%m-%d %H:%M:%S");
    let mut state = format!(" {:?}, began {}", alert.state, day(alert.starts_at)).to_lowercase();
    state.extend(alert.ended_at.map(|ended| format!(", ended {}", day(ended))));
    state.extend((alert.episodes > 1).then(|| format!(", fired {} times", alert.episodes)));
    let symbol = span(if firing { "● " } else { "○ " }, style);
    let mut lines = text::hang(vec![symbol], [strong(&alert.name), span(state, style)], width);
    let others =
        alert.annotations.iter().filter(|(_, text)| Some(text.as_str()) != alert.summary());
    let details = (alert.summary().map(plain).into_iter())
        .chain(others.map(|(name, text)| faint(format!("{name}: {}", clip(text, 2000)))))
        .chain((!alert.labels.is_empty()).then(|| faint(pairs(&alert.labels))));
    lines.extend(details.flat_map(|detail| text::hang(vec![text::blank(2)], [detail], width)));
    lines
}

fn change(change: &Change, cx: Context, width: usize) -> Vec<Line> {
    let kind = format!(" {:<8}", format!("{:?}", change.kind).to_lowercase());
    let lead = vec![faint(cx.zone.format(change.at, "%m-%d %H:%M:%S")), span(kind, theme::ACCENT)];
    let unnamed = change.service.as_ref().filter(|service| !change.summary.starts_with(*service));
    let service = unnamed.map(|service| plain(format!("{service}: ")));
    text::hang(lead, service.into_iter().chain([plain(&change.summary)]), width)
}

fn runbook(runbook: &Runbook, width: usize) -> Vec<Line> {
    let found_by = if runbook.exact { "named by the alert" } else { "found by a text search" };
    let mut lines = text::wrap([span(&runbook.title, theme::KEY)], width);
    lines.extend(text::wrap([faint(format!("{} · {found_by}", runbook.location))], width));
    for section in &runbook.sections {
        lines.push(Line::default());
        lines.extend(text::wrap([strong(&section.heading)], width));
        lines.extend(markdown::render(&section.body, width));
    }
    lines.push(Line::default());
    lines
}

fn past(incident: &PastIncident, cx: Context, width: usize) -> Vec<Line> {
    let day = faint(cx.zone.format(incident.when, "%Y-%m-%d "));
    let mut lines = vec![Line::default()];
    lines.extend(text::hang(vec![day], [strong(&incident.title)], width));
    let fault_type = Some(&incident.fault_type).filter(|fault_type| !fault_type.is_unknown());
    let parts = [
        ("Scope", incident.scope.to_string()),
        ("Fault", fault_type.map(ToString::to_string).unwrap_or_default()),
        ("Cause was", incident.cause.clone()),
        ("Fix was", incident.fix.clone()),
        ("From", incident.imported_from.clone().unwrap_or_else(|| incident.id.to_string())),
    ];
    let told = parts.into_iter().filter(|(_, words)| !words.is_empty());
    lines.extend(told.flat_map(|(label, words)| text::field(label, [plain(words)], width)));
    lines
}

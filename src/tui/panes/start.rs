//! The start screen: what is firing, the severe and new first.

use std::{cmp::Reverse, collections::BTreeMap};

use chrono::TimeDelta;
use ratatui::layout::{Constraint, Layout};

use super::{Context, Filter, Pane, detail, footer::suggestion};
use crate::{
    domain::{Alert, AlertState, Capability, Scope, Timestamp, Urgency, pairs},
    tui::{
        draw::{
            Line,
            scroll::{Page, Picker, Scroll},
            surface::{Slot, Surface},
            text::{self, blank, counted, faint, plain, span, strong},
        },
        keys::Action,
        theme, zone,
    },
};

/// An alert that has fired for this long is not what woke anyone.
const CHRONIC: TimeDelta = TimeDelta::hours(24);

/// Alerts of one name, in one scope, that are quiet for the same reason or not at all.
type Key = (String, String, Option<&'static str>);

#[derive(Clone, PartialEq)]
pub enum Entry {
    Group(Key),
    Fold,
}

struct Group<'a> {
    key: Key,
    /// The one to investigate comes first.
    alerts: Vec<&'a Alert>,
}

#[derive(Default)]
pub struct Start {
    pub picker: Picker<Entry>,
    pub unfolded: bool,
    /// In order, each alert with the text that a filter searches. A storm is sorted only once.
    grouped: Vec<(Key, Vec<(Alert, String)>)>,
}

impl Start {
    pub fn receive(&mut self, alerts: Vec<Alert>, now: Timestamp) {
        let mut grouped: BTreeMap<Key, Vec<_>> = BTreeMap::new();
        for alert in alerts {
            let quiet = match alert.state {
                AlertState::Firing if alert.urgency() == Urgency::Info => Some("info"),
                AlertState::Firing => (now - alert.starts_at > CHRONIC).then_some("chronic"),
                AlertState::Silenced => Some("silenced"),
                AlertState::Inhibited => Some("inhibited"),
                AlertState::Pending => Some("pending"),
                AlertState::Resolved => Some("resolved"),
            };
            let key = (alert.name.clone(), Scope::of(&alert.labels).to_string(), quiet);
            let searched = format!("{} {}", alert.name, pairs(&alert.labels));
            grouped.entry(key).or_default().push((alert, searched));
        }
        let urgency = |(alert, _): &(Alert, String)| Reverse((alert.urgency(), alert.starts_at));
        self.grouped = grouped.into_iter().collect();
        self.grouped.iter_mut().for_each(|(_, alerts)| alerts.sort_by_cached_key(urgency));
        self.grouped.sort_by_cached_key(|(key, alerts)| (key.2.is_some(), urgency(&alerts[0])));
    }

    pub fn chosen(&self, filter: &str) -> Option<&Alert> {
        let chosen = |group: &Group| self.picker.chosen == Some(Entry::Group(group.key.clone()));
        groups(&self.grouped, filter).into_iter().find(chosen)?.alerts.first().copied()
    }

    pub fn draw(&mut self, surface: &mut Surface, slot: Slot, cx: Context) {
        if !cx.session.opening.configured {
            return welcome(surface, slot);
        }
        let groups = groups(&self.grouped, slot.filter);
        let loud = groups.iter().take_while(|group| group.key.2.is_none()).count();
        let mut rows: Vec<_> = groups.iter().map(Some).collect();
        if loud < groups.len() && slot.filter.is_empty() {
            rows.truncate(if self.unfolded { groups.len() } else { loud });
            rows.insert(loud, None);
        }
        let problems = problems(cx, loud == 0 && slot.filter.is_empty(), slot.width());
        let least = (rows.len() + problems.len() + 2).min(usize::from(slot.area.height) * 2 / 3);
        let heights = match rows.is_empty() {
            true => [Constraint::Fill(1), Constraint::Length(0)],
            false => [Constraint::Length(least as u16), Constraint::Fill(1)],
        };
        let [list, preview] = Layout::vertical(heights).areas(slot.area);
        let slot = Slot { area: list, ..slot };
        let firing: usize = groups[..loud].iter().map(|group| group.alerts.len()).sum();
        let count = (firing > 0).then(|| span(format!("{firing} firing"), theme::BAD));
        surface.frame(slot, "Alerts", count.into_iter().collect());
        surface.lines(slot.inner(), &problems);
        if rows.is_empty() && problems.is_empty() {
            surface.vacant(slot, "");
        }

        let entry =
            |row: &Option<&Group>| row.map_or(Entry::Fold, |one| Entry::Group(one.key.clone()));
        let entries: Vec<_> = rows.iter().map(entry).collect();
        let shown = self.picker.view(&entries, 0, slot.height().saturating_sub(problems.len()));
        if shown.len() < rows.len() {
            surface.footnote(
                list,
                vec![faint(format!("{} of {}", self.picker.index() + 1, rows.len()))],
            );
        }
        let name_width =
            text::widest(groups.iter().map(|group| &group.key.0), slot.width() / 3) + 4;
        for (offset, index) in shown.enumerate() {
            let line = match rows[index] {
                Some(group) => row(group, cx, name_width, slot.width()),
                None => fold(&groups[loud..], self.unfolded),
            };
            surface.row(slot, problems.len() + offset, index, index == self.picker.index(), line);
        }

        let preview = Slot { pane: Pane::Start, area: preview, focused: false, filter: "" };
        surface.frame(preview, "Detail", Vec::new());
        let mut page = Page::default();
        match rows.get(self.picker.index()) {
            Some(Some(group)) => {
                page.each(group.alerts.clone(), |one| detail::alert(one, cx, preview.width()));
            }
            _ => page.line(faint(
                "Informational, silenced, inhibited, pending, resolved, or over a day old.",
            )),
        }
        surface.lines(preview.inner(), &Scroll::default().view(&page, preview.height()).lines);
    }
}

fn now(cx: Context) -> Timestamp {
    cx.session.opening.at.unwrap_or(cx.now)
}

fn groups<'a>(grouped: &'a [(Key, Vec<(Alert, String)>)], filter: &str) -> Vec<Group<'a>> {
    let filter = Filter::new(filter);
    let all = grouped.iter().map(|(key, alerts)| {
        let admitted = alerts.iter().filter(|(_, searched)| filter.admits(&[searched]));
        Group { key: key.clone(), alerts: admitted.map(|(alert, _)| alert).collect() }
    });
    all.filter(|group| !group.alerts.is_empty()).collect()
}

/// Why the list may be short. Only sources that answered in full can say that nothing is firing.
fn problems(cx: Context, none_firing: bool, width: usize) -> Vec<Line> {
    let session = cx.session;
    let Some(problems) = &session.alert_problems else {
        return vec![faint("Asking for alerts…").into()];
    };
    let lead = || vec![span("▲ Alerts may be missing. ", theme::bold(theme::WARNING))];
    let mut lines: Vec<_> =
        problems.iter().flat_map(|problem| text::hang(lead(), [plain(problem)], width)).collect();
    if none_firing && problems.is_empty() {
        let any = session.health.iter().any(|one| one.capabilities.contains(&Capability::Alerts));
        let words = if any { "No new alert is firing." } else { "No source gives alerts." };
        lines.push(plain(format!("{words} Type a question to investigate anyway.")).into());
    }
    lines
}

fn row(group: &Group, cx: Context, name_width: usize, width: usize) -> Line {
    let ((name, scope, quiet), alert) = (&group.key, group.alerts[0]);
    let style = if quiet.is_some() { theme::FAINT } else { theme::urgency(alert.urgency()) };
    let word = quiet.or(alert.severity()).unwrap_or("firing");
    let mut left = text::column(
        [span(if quiet.is_some() { "○ " } else { "● " }, style), span(word, style)],
        12,
    );
    let many = (group.alerts.len() > 1).then(|| faint(format!(" ×{}", group.alerts.len())));
    left.extend(text::column([plain(name)].into_iter().chain(many), name_width));
    left.extend([blank(1), faint(alert.summary().unwrap_or_default())]);
    let mut right = text::fit([plain(scope)], width / 3);
    right.push(plain(format!(" {:>7}", zone::age(alert.starts_at, now(cx)))));
    text::spread(left, right, width)
}

fn fold(quiet: &[Group], unfolded: bool) -> Line {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for group in quiet {
        *counts.entry(group.key.2.unwrap_or_default()).or_default() += group.alerts.len();
    }
    let total = counted(counts.values().sum(), "quiet alert", "quiet alerts");
    let kinds: Vec<_> = counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
    faint(format!("{} {total}: {}", if unfolded { "▾" } else { "▸" }, kinds.join(", "))).into()
}

fn welcome(surface: &mut Surface, slot: Slot) {
    surface.frame(slot, "Welcome", Vec::new());
    let command = |before: &str, typed: &str| vec![plain(before), span(typed, theme::CODE)];
    let paragraphs = [
        vec![strong("No sources are configured, so there is nothing real to show yet.")],
        suggestion("Press ", Action::Open, " to watch an investigation of a made-up incident."),
        command("To connect your own systems, quit and run\n  ", "sentinel init"),
        command(
            "or point at them directly:\n  ",
            "sentinel --prometheus URL --alertmanager URL --logs PATH",
        ),
    ];
    let lines: Vec<_> = (paragraphs.into_iter())
        .flat_map(|words| text::wrap(words, slot.width()).into_iter().chain([Line::default()]))
        .collect();
    let size = |cells: usize| Constraint::Length(cells as u16);
    let widest = lines.iter().map(Line::width).max().unwrap_or_default();
    surface.lines(slot.inner().centered(size(widest), size(lines.len())), &lines);
}

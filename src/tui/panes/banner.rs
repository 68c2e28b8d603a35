//! The lines that are always on screen: what this data is, and how well each source is.

use chrono::TimeDelta;
use ratatui::layout::Rect;

use super::Context;
use crate::{
    domain::{Component, Health, IncidentState, Origin, ProviderName, Status, spell_duration},
    tui::{
        draw::{
            Line, Span,
            surface::{Surface, Target},
            text::{self, faint, plain, span, strong},
        },
        keys::{self, Action, View},
        session::author,
        theme::{self, badge},
        zone,
    },
};

const GAP: &str = "  ";

pub fn lines(cx: Context, frozen: bool, width: usize) -> Vec<Line> {
    let mut lines = vec![headline(cx, frozen, width)];
    lines.extend(health(cx, width));
    if let Some(reason) = &cx.session.unsaved {
        let words = [badge("NOT SAVED", theme::BAD), span(format!(" {reason}"), theme::BAD)];
        lines.push(text::fit(words, width).into());
    }
    lines
}

fn headline(cx: Context, frozen: bool, width: usize) -> Line {
    let (session, investigation) = (cx.session, &cx.session.investigation);
    let origin = session.origin();
    let injected = session.health.iter().any(|status| status.injected.is_some());
    let as_of = |at| format!("AS OF {}", cx.zone.format(at, "%m-%d %H:%M"));
    let badges = [
        frozen.then(|| badge("FROZEN: any key thaws", theme::ACCENT)),
        origin.is_synthetic().then(|| badge("DEMO: synthetic data", theme::STAGED)),
        matches!(origin, Origin::Scenario { .. }).then(|| badge("RECORDED", theme::STAGED)),
        matches!(origin, Origin::HandOff { .. }).then(|| badge("HAND-OFF", theme::STAGED)),
        injected.then(|| badge("CHAOS", theme::WARNING)),
        session.opening.at.map(|at| badge(as_of(at), theme::STAGED)),
        (investigation.state != IncidentState::Open)
            .then(|| badge(format!("{:?}", investigation.state).to_uppercase(), theme::GOOD)),
    ];
    let mut left = vec![span("sentinel", theme::KEY)];
    left.extend(badges.into_iter().flatten().flat_map(|badge| [plain(" "), badge]));
    let scope = match session.scope() {
        scope if scope.is_empty() => faint("any scope"),
        scope => plain(scope),
    };
    let zone = faint(format!(" · {}", cx.zone.name(cx.now)));
    let room = width.saturating_sub(text::width(&left) + zone.width() + 1);
    let right = text::fit([plain(" "), scope], room).into_iter().chain([zone]).collect();
    left.push(strong(format!(" {}", investigation.title)));
    text::spread(left, right, width)
}

/// Each source and provider. When they do not all fit, the unwell are the ones shown.
fn health(cx: Context, width: usize) -> Vec<Line> {
    const MOST_LINES: usize = 3;
    let mut statuses: Vec<_> = cx.session.health.iter().collect();
    let all = flow(statuses.iter().map(|status| chip(cx, status)), width);
    if all.len() <= MOST_LINES {
        return all;
    }
    let is_well = |status: &Status| status.health == Health::Ok && status.injected.is_none();
    statuses.sort_by_key(|status| is_well(status));
    let with = |shown: usize| {
        let (shown, rest) = statuses.split_at(shown);
        let more = match rest.iter().filter(|status| !is_well(status)).count() {
            0 => faint(format!("+{} more", rest.len())),
            unwell => span(format!("+{} more, {unwell} unwell", rest.len()), theme::BAD),
        };
        flow(shown.iter().map(|status| chip(cx, status)).chain([vec![more]]), width)
    };
    (0..statuses.len()).rev().map(with).find(|lines| lines.len() <= MOST_LINES).unwrap_or_default()
}

fn flow(chips: impl Iterator<Item = Vec<Span>>, width: usize) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    for chip in chips {
        match lines.last_mut() {
            Some(line) if line.width() + GAP.len() + text::width(&chip) <= width => {
                line.spans.push(plain(GAP));
                line.spans.extend(chip);
            }
            _ => lines.push(text::fit(chip, width).into()),
        }
    }
    lines
}

fn chip(cx: Context, status: &Status) -> Vec<Span> {
    let kind = if matches!(status.component, Component::Provider(_)) { "model " } else { "" };
    let name = format!(" {kind}{}", status.component.name());
    let style = if status.health == Health::Ok { theme::PLAIN } else { theme::STRONG };
    let mut chip = vec![symbol(status), span(name, style)];
    if status.health != Health::Ok {
        chip.push(span(format!(" {}", status.health), theme::health(status.health).1));
    }
    chip.extend(timing(cx, status).map(|timing| faint(format!(" {timing}"))));
    chip.extend(status.injected.map(|fault| span(format!(" [chaos: {fault}]"), theme::STAGED)));
    chip
}

/// Something that has never answered is not known to be well.
pub fn is_untried(status: &Status) -> bool {
    status.health == Health::Ok && status.latency_ms.is_none()
}

pub fn symbol(status: &Status) -> Span {
    let (symbol, style) = theme::health(status.health);
    if is_untried(status) { faint("○") } else { span(symbol, style) }
}

/// The latency of what answers, or the wait until what does not is tried again.
pub fn timing(cx: Context, status: &Status) -> Option<String> {
    if status.health.is_usable() {
        let latency = TimeDelta::try_milliseconds(status.latency_ms?.try_into().ok()?)?;
        return Some(zone::elapsed(latency));
    }
    let wait = status.next_probe? - cx.now;
    Some(match wait > TimeDelta::zero() {
        true => format!("retry in {}", spell_duration(wait + TimeDelta::milliseconds(999))),
        false => "retry due".to_owned(),
    })
}

/// The views, and who is answering.
pub fn tabs(surface: &mut Surface, area: Rect, cx: Context, current: View) {
    let investigation = &cx.session.investigation;
    let pending = investigation.proposals.iter().any(|record| record.is_pending());
    let mut left = Vec::new();
    let views = [View::Overview, View::Evidence, View::Timeline, View::Fix];
    for view in views.into_iter().filter(|_| !cx.session.at_start()) {
        let label = format!("{} {view:?}", keys::of(Action::Show(view)));
        let start = text::width(&left) as u16;
        left.push(match view == current {
            true => badge(label, theme::ACCENT),
            false if view == View::Fix && pending => badge(label + "!", theme::WARNING),
            false => faint(format!(" {label} ")),
        });
        let tab = Rect { x: area.x + start, width: text::width(&left) as u16 - start, ..area };
        surface.target(tab, Target::Key(Action::Show(view)));
    }
    let room = usize::from(area.width).saturating_sub(text::width(&left) + 1);
    let right = text::fit(activity(cx), room);
    surface.lines(area, &[text::spread(left, right, area.width.into())]);
}

fn activity(cx: Context) -> Vec<Span> {
    let session = cx.session;
    if session.investigation.is_running() {
        let doing = match session.answering() {
            Some((provider, Some(step))) => format!("{provider} answering, step {step}"),
            Some((provider, None)) => format!("{} answering", author(provider)),
            None => "sweeping the sources".to_owned(),
        };
        return vec![span(format!("{} {doing}", cx.spinner()), theme::ACCENT)];
    }
    if session.health.is_empty() {
        return Vec::new();
    }
    let builtin = ProviderName::builtin();
    let next = session.next_provider().map(|status| status.component.name());
    let fallen_back = session.providers().next().is_some_and(|first| !first.health.is_usable());
    let style = if fallen_back { theme::WARNING } else { theme::FAINT };
    let next = next.unwrap_or(author(&builtin));
    match session.watching {
        true => vec![span("◉ watching  ", theme::ACCENT), span(format!("next: {next}"), style)],
        false => vec![span(format!("next answer: {next}"), style)],
    }
}

//! The chaos console: every source and provider, and the fault injected into each.

use super::{Context, banner, footer::suggestion};
use crate::{
    domain::{Component, Status},
    tui::{
        draw::{
            Line,
            scroll::Picker,
            surface::{Slot, Surface},
            text::{self, blank, faint, plain, span},
        },
        keys::Action,
        theme::{self, badge},
    },
};

pub fn draw(picker: &mut Picker<Component>, surface: &mut Surface, slot: Slot, cx: Context) {
    let health = &cx.session.health;
    let promise = span("affects only this process", theme::WARNING);
    surface.frame(slot, "Chaos console", vec![promise]);
    if health.is_empty() {
        surface.vacant(slot, "There is no source or provider to break.");
    }
    if health.len() <= slot.height() && !cx.session.at_start() {
        // A narrow help bar has no room for these.
        let mut more = suggestion("", Action::AskAgain, " asks again");
        if cx.session.providers().next().is_some() {
            more.extend(suggestion(", ", Action::ForceFallback, " forces the fallback"));
            more.extend(suggestion(", ", Action::KillProviders, " kills every model"));
        }
        surface.footnote(slot.area, more);
    }
    let components: Vec<_> = health.iter().map(|status| status.component.clone()).collect();
    let name_width = text::widest(components.iter().map(Component::name), 24);
    let shown = picker.view(&components, 0, slot.height());
    let rows = shown.map(|index| (index, row(&health[index], cx, name_width)));
    surface.rows(slot, (picker.index(), health.len()), rows);
}

fn row(status: &Status, cx: Context, name_width: usize) -> Line {
    let kind = match status.component {
        Component::Source(_) => "source",
        Component::Provider(_) => "model",
    };
    let state = match banner::is_untried(status) {
        true => faint("untried"),
        false => span(status.health, theme::health(status.health).1),
    };
    let mut line = vec![banner::symbol(status), faint(format!(" {kind:<7}"))];
    line.extend(text::column([plain(status.component.name())], name_width + 2));
    line.extend(text::column([state], 8));
    line.extend(text::column(banner::timing(cx, status).map(faint), 13));
    line.extend(
        status.injected.into_iter().flat_map(|fault| [badge(fault, theme::STAGED), blank(1)]),
    );
    line.extend(status.reason.as_ref().map(faint));
    line.into()
}

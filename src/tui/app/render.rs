//! Puts a frame together.

use ratatui::{
    buffer::Buffer,
    layout::{
        Constraint::{Fill, Length},
        Layout, Rect,
    },
};

use super::{App, layout};
use crate::{
    domain::Origin,
    tui::{
        draw::{
            Line,
            surface::{Slot, Surface, Target},
            text::{self, faint, span},
        },
        keys::{Action, View},
        panes::{Context, Pane, banner, chaos, footer, help, waterfall},
        theme,
    },
};

const SMALLEST: (u16, u16) = (40, 12);

impl App {
    pub fn render(&mut self, area: Rect) -> Buffer {
        self.session.refresh();
        self.wide = area.width >= layout::WIDE;
        if !layout::panes(self.view, self.wide).contains(&self.focus) {
            self.show(self.view);
        }
        let mut surface = Surface::new(area);
        if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
            let words = format!("sentinel needs {}x{}; q quits", SMALLEST.0, SMALLEST.1);
            surface.lines(area, &text::wrap([faint(words)], area.width.into()));
        } else {
            self.draw(&mut surface, area);
        }
        let buffer;
        (buffer, self.targets) = surface.finish(self.colour);
        buffer
    }

    fn draw(&mut self, surface: &mut Surface, area: Rect) {
        let inset = |area: Rect| Rect { x: area.x + 1, width: area.width - 2, ..area };
        let width = usize::from(area.width - 2);
        let mut banner = banner::lines(self.context(), self.frozen, width);
        if self.banner.0 == area {
            banner.resize(banner.len().max(self.banner.1), Line::default());
        }
        self.banner = (area, banner.len());
        let notice = self.notice.as_ref().map_or_else(|| self.tip(width), |one| one.lines(width));
        let fixed = (banner.len() + notice.len()) as u16 + 2;
        let dialog = match (&self.confirm, &self.prompt) {
            (Some(confirm), _) => confirm.height(area.width),
            (_, Some(prompt)) => prompt.height(area.width),
            _ if self.starts_question("a") => 3,
            _ => 0,
        };
        let [top, tabs, body, bottom, said, bar] = Layout::vertical([
            Length(banner.len() as u16),
            Length(1),
            Fill(1),
            Length(dialog.min(area.height.saturating_sub(fixed))),
            Length(notice.len() as u16),
            Length(1),
        ])
        .areas(area);
        surface.lines(inset(top), &banner);
        banner::tabs(surface, inset(tabs), self.context(), self.view);
        self.settle_hidden_lists();
        for (pane, area) in self.slots(body) {
            self.draw_pane(surface, pane, area);
        }
        match (&mut self.confirm, &mut self.prompt) {
            (Some(confirm), _) => confirm.draw(surface, bottom),
            (_, Some(prompt)) => prompt.draw(surface, bottom),
            _ if dialog > 0 => invitation(surface, bottom),
            _ => {}
        }
        surface.lines(inset(said), &notice);
        let (hints, pinned) = self.hints();
        footer::help_bar(surface, inset(bar), &hints, &pinned);
    }

    /// The demo says how to interfere with it, until the user has tried.
    fn tip(&self, width: usize) -> Vec<Line> {
        let demo = matches!(self.session.origin(), Origin::Demo { .. });
        if !demo || self.tried_chaos || self.active() != Pane::Findings {
            return Vec::new();
        }
        let kill = Action::Inject(crate::domain::Fault::Kill);
        let mut tip = vec![span("Try it: ", theme::bold(theme::STAGED))];
        tip.extend(footer::suggestion("press ", Action::Chaos, ", then "));
        tip.extend(match self.investigation().report() {
            None => footer::suggestion("", kill, ", to kill a source while this runs."),
            Some(_) => [
                footer::suggestion("", kill, " to kill a source, then "),
                footer::suggestion("", Action::AskAgain, " to ask again."),
            ]
            .concat(),
        });
        vec![text::fit(tip, width).into()]
    }

    fn slots(&self, body: Rect) -> Vec<(Pane, Rect)> {
        let console = match self.overlays.last() {
            Some(Pane::Chaos) => self.session.health.len().clamp(1, 30) as u16 + 2,
            Some(overlay) => return vec![(*overlay, body)],
            None => 0,
        };
        let [body, console] =
            Layout::vertical([Fill(1), Length(console.min(body.height / 2))]).areas(body);
        let mut slots = match self.at_start() || self.zoomed {
            true => vec![(self.base_pane(), body)],
            false => layout::arrange(self.view, self.focus, body, self.context()),
        };
        slots.push((Pane::Chaos, console));
        slots.retain(|(_, area)| area.height >= 2);
        slots
    }

    /// A detail pane follows its list's choice even while the list has no room.
    fn settle_hidden_lists(&mut self) {
        let cx = Context { session: &self.session, zone: self.zone, now: self.now };
        if (self.view, self.focus) == (View::Evidence, Pane::Detail) {
            let filter = self.filters.get(&Pane::Evidence).map_or("", String::as_str);
            self.panes.evidence.settle(cx, filter);
        }
    }

    fn draw_pane(&mut self, surface: &mut Surface, pane: Pane, area: Rect) {
        let focused = self.active() == pane;
        let (shown, places) = (self.shown_evidence(), self.places_of(self.base_pane()));
        let cx = Context { session: &self.session, zone: self.zone, now: self.now };
        let filter = self.filters.get(&pane).map_or("", String::as_str);
        let (slot, panes) = (Slot { pane, area, focused, filter }, &mut self.panes);
        match pane {
            Pane::Start => panes.start.draw(surface, slot, cx),
            Pane::Findings => panes.findings.draw(surface, slot, cx),
            Pane::Conversation => panes.conversation.draw(surface, slot, cx),
            Pane::Evidence => panes.evidence.draw(surface, slot, cx),
            Pane::Detail => {
                let ranked = cx.session.investigation.standing().map(|found| found.suspects);
                let ranked = ranked.into_iter().flatten().take(5).map(|one| one.name.clone());
                let suspects = panes.findings.suspects.chosen.clone().into_iter().chain(ranked);
                panes.detail.draw(surface, slot, cx, shown, suspects.collect());
            }
            Pane::Timeline => waterfall::draw(&mut panes.timeline, surface, slot, cx),
            Pane::Step => {
                let row = panes.timeline.picker.chosen.and_then(|row| panes.timeline.rows.get(row));
                panes.step.draw(surface, slot, cx, row);
            }
            Pane::Review => panes.review.draw(surface, slot, cx),
            Pane::Chaos => chaos::draw(&mut panes.chaos, surface, slot, cx),
            Pane::History => panes.history.draw(surface, slot, cx),
            Pane::Learning => panes.learning.draw(surface, slot, cx),
            Pane::Help => help::draw(&mut panes.help, surface, slot, &places),
            Pane::Prompt | Pane::Confirm => {}
        }
    }
}

/// Where the question will go, on the start screen.
fn invitation(surface: &mut Surface, area: Rect) {
    let slot = Slot { pane: Pane::Prompt, area, focused: false, filter: "" };
    surface.frame(slot, "Ask", Vec::new());
    surface.vacant(slot, "Or just type a question, such as: why is checkout slow?");
    surface.target(area, Target::Key(Action::Ask));
}

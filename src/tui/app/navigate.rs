//! Moving between views and panes, and within them.

use super::{App, layout};
use crate::{
    domain::EvidenceId,
    tui::{
        draw::scroll::Move,
        keys::View,
        panes::{Pane, timeline::Row},
    },
};

impl App {
    pub(super) fn show(&mut self, view: View) {
        if view == View::Evidence
            && self.panes.evidence.picker.chosen.is_none()
            && let Some(id) = self.shown_evidence()
        {
            self.choose_evidence(id);
        }
        (self.view, self.zoomed, self.came_from) = (view, false, None);
        self.focus = layout::panes(view, self.wide)[0];
    }

    pub(super) fn cycle(&mut self, by: isize) {
        let panes = layout::panes(self.view, self.wide);
        let at = panes.iter().position(|pane| *pane == self.focus).unwrap_or_default();
        self.focus_on(panes[(at as isize + by).rem_euclid(panes.len() as isize) as usize]);
    }

    pub(super) fn focus_on(&mut self, pane: Pane) {
        if layout::panes(self.view, self.wide).contains(&pane) {
            self.overlays.clear();
            self.focus = pane;
            if pane == Pane::Findings {
                self.panes.conversation.forget_citation();
            }
        }
    }

    pub(super) fn toggle(&mut self, overlay: Pane) {
        let on_top = self.overlays.last() == Some(&overlay);
        self.overlays.retain(|pane| *pane != overlay);
        self.overlays.extend((!on_top).then_some(overlay));
    }

    /// Undoes the innermost thing: a filter, an overlay, the zoom, a jump, the focus, the view.
    pub(super) fn back(&mut self) {
        let filtered = self.filters.remove(&self.active()).is_some_and(|old| !old.is_empty());
        if filtered || self.overlays.pop().is_some() || std::mem::take(&mut self.zoomed) {
            return;
        }
        match self.came_from.take() {
            Some(place) => (self.view, self.focus) = place,
            None => match layout::panes(self.view, self.wide)[0] {
                first if first != self.focus => self.focus_on(first),
                _ => self.show(View::Overview),
            },
        }
    }

    pub(super) fn move_in(&mut self, pane: Pane, movement: Move) {
        let panes = &mut self.panes;
        match pane {
            Pane::Start => panes.start.picker.request(movement),
            // A few suspects need no paging, and the answer below them does.
            Pane::Findings if matches!(movement, Move::Pages(_)) && !self.zoomed => {
                panes.conversation.request(movement);
            }
            Pane::Findings => panes.findings.suspects.request(movement),
            Pane::Conversation => panes.conversation.request(movement),
            Pane::Evidence => {
                self.filters.remove(&Pane::Detail);
                panes.evidence.picker.request(movement);
            }
            Pane::Detail => panes.detail.scroll.request(movement),
            Pane::Timeline => panes.timeline.picker.request(movement),
            Pane::Step => panes.step.scroll.request(movement),
            Pane::Review => panes.review.scroll.request(movement),
            Pane::Chaos => panes.chaos.request(movement),
            Pane::History => panes.history.picker.request(movement),
            Pane::Learning if matches!(movement, Move::Pages(_)) => {
                panes.learning.scroll.request(movement)
            }
            Pane::Learning => panes.learning.runs.request(movement),
            Pane::Help => panes.help.request(movement),
            Pane::Confirm => self.confirm.iter_mut().for_each(|one| one.scroll.request(movement)),
            Pane::Prompt => {}
        }
    }

    /// To the next citation, evidence or proposal.
    pub(super) fn step(&mut self, by: isize) {
        let (panes, investigation) = (&mut self.panes, &self.session.investigation);
        match (self.view, self.focus) {
            (View::Evidence, _) => self.move_in(Pane::Evidence, Move::By(by)),
            (View::Fix, _) => panes.review.step(investigation, by),
            (_, Pane::Conversation) => panes.conversation.step(by),
            _ => {
                panes.conversation.forget_citation();
                panes.findings.step(investigation, by);
            }
        }
    }

    /// The evidence that the detail pane shows, or would.
    pub(super) fn shown_evidence(&self) -> Option<EvidenceId> {
        let panes = &self.panes;
        match self.view {
            View::Evidence => panes.evidence.picker.chosen,
            _ => panes
                .conversation
                .citation
                .or_else(|| panes.findings.evidence(self.investigation())),
        }
    }

    pub(super) fn chosen_row(&self) -> Option<&Row> {
        self.panes.timeline.rows.get(self.panes.timeline.picker.chosen?)
    }

    pub(super) fn choose_evidence(&mut self, id: EvidenceId) {
        self.filters.retain(|pane, _| !matches!(pane, Pane::Evidence | Pane::Detail));
        self.panes.evidence.picker.choose(id);
    }

    pub(super) fn open_evidence(&mut self, id: EvidenceId) {
        if self.investigation().evidence(id).is_none() {
            return self.warn(format!("There is no evidence {id}: that citation is made up."));
        }
        self.choose_evidence(id);
        if self.view != View::Evidence {
            self.came_from = Some((self.view, self.focus));
        }
        (self.view, self.zoomed) = (View::Evidence, false);
        self.focus_on(Pane::Detail);
    }
}

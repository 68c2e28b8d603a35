//! The learning loop: how past runs were graded, and what the profile has learnt from them.

use super::Context;
use crate::{
    domain::{InvestigationId, Truth},
    learn::{Graded, Progress, Version},
    tui::{
        draw::{
            Line,
            scroll::{Page, Picker, Scroll},
            surface::{Slot, Surface},
            text::{self, faint, plain, span, strong},
        },
        theme,
    },
};
use ratatui::layout::{Constraint, Layout};

/// What can be asked of the learning loop.
#[derive(Debug, Clone, PartialEq)]
pub enum Study {
    Look,
    Correct(InvestigationId, Truth),
    /// From these runs; with none, from every real one.
    Learn(Vec<InvestigationId>),
    Stop,
    RollBack,
}

#[derive(Debug, Default)]
pub struct Learnt {
    pub runs: Vec<Graded>,
    /// Oldest first.
    pub versions: Vec<Version>,
    /// Of the active version, from its parent.
    pub diff: Vec<String>,
    /// What the last study came to.
    pub news: Vec<String>,
}

#[derive(Default)]
pub struct Learning {
    /// None until the store has answered.
    pub learnt: Option<Learnt>,
    pub progress: Option<Progress>,
    pub runs: Picker<InvestigationId>,
    pub scroll: Scroll,
}

impl Learning {
    pub fn can_roll_back(&self) -> bool {
        let mut versions = self.learnt.iter().flat_map(|learnt| &learnt.versions);
        versions.any(|version| version.active && version.saved.profile.parent.is_some())
    }

    pub fn draw(&mut self, surface: &mut Surface, slot: Slot, cx: Context) {
        let Some(learnt) = &self.learnt else {
            surface.frame(slot, "Learning", Vec::new());
            return surface.vacant(slot, "Grading past runs…");
        };
        let height = (learnt.runs.len().max(1) as u16 + 2).min(slot.area.height / 2);
        let [top, bottom] =
            Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(slot.area);
        let list = Slot { area: top, ..slot };
        let failed = learnt.runs.iter().filter(|run| !run.flaws.is_empty()).count();
        let tally = faint(format!("{failed} of the last {} failed", learnt.runs.len()));
        surface.frame(list, "Learning: graded runs", vec![tally]);
        if learnt.runs.is_empty() {
            surface.vacant(list, "No run has a report yet.");
        }
        let ids: Vec<_> = learnt.runs.iter().map(|run| run.summary.id.clone()).collect();
        let current = ids.iter().position(|id| Some(id) == cx.session.investigation.id.as_ref());
        let shown = self.runs.view(&ids, current.unwrap_or_default(), list.height());
        let rows = shown.map(|index| (index, row(&learnt.runs[index], cx, list.width())));
        surface.rows(list, (self.runs.index(), ids.len()), rows);

        let lower = Slot { area: bottom, focused: false, ..slot };
        let width = lower.width();
        surface.frame(lower, "Profile", Vec::new());
        let mut page = Page::default();
        if let Some(progress) = &self.progress {
            page.line(bar(progress, cx));
        }
        let flaws = learnt.runs.get(self.runs.index()).into_iter().flat_map(|run| &run.flaws);
        let said = (flaws.map(|flaw| span(format!("✗ {flaw}"), theme::BAD)))
            .chain(learnt.news.iter().map(plain));
        let said: Vec<_> = said.flat_map(|words| text::wrap([words], width)).collect();
        let gap = (!said.is_empty()).then(Line::default);
        page.lines(said.into_iter().chain(gap).collect());
        page.line(strong("Versions"));
        for version in learnt.versions.iter().rev() {
            let style = if version.active { theme::PLAIN } else { theme::FAINT };
            page.lines(text::wrap([span(version, style)], width));
            for change in learnt.diff.iter().filter(|_| version.active) {
                let style = if change.starts_with('+') { theme::GOOD } else { theme::BAD };
                page.lines(text::hang(vec![text::blank(5)], [span(change, style)], width));
            }
        }
        surface.page(lower, &mut self.scroll, &page);
    }
}

fn row(run: &Graded, cx: Context, width: usize) -> Line {
    let mut left = vec![match run.flaws.is_empty() {
        true => faint("pass  "),
        false => span("FAIL  ", theme::bold(theme::BAD)),
    }];
    left.extend(super::history::title(&run.summary, cx));
    let case = run.is_case.then(|| faint(", regression case"));
    let right = text::fit([plain(run.summary.outcome())].into_iter().chain(case), width / 2);
    text::spread(left, right, width)
}

fn bar(Progress { doing, done, total }: &Progress, cx: Context) -> Line {
    let mut line = vec![span(format!("{} ", cx.spinner()), theme::ACCENT)];
    line.extend(text::gauge(*done as f64 / (*total).max(1) as f64, theme::ACCENT));
    line.push(plain(format!(" {doing}")));
    line.into()
}

//! A proposed fix: the exact command, what the gate made of it, and what became of it.

use super::{Context, footer::suggestion, timeline::progress_style};
use crate::{
    domain::{GatedAction, Investigation, Progress, ProposalRecord, Risk},
    tui::{
        draw::{
            Line, Span, markdown,
            scroll::{Page, Scroll},
            surface::{Slot, Surface},
            text::{self, faint, field, plain, span, strong},
        },
        keys::Action,
        theme::{self, badge},
    },
};

#[derive(Default)]
pub struct Review {
    pub scroll: Scroll,
    /// None follows the newest that waits for a decision, or else the newest.
    chosen: Option<usize>,
}

impl Review {
    fn index(&self, investigation: &Investigation) -> usize {
        let proposals = &investigation.proposals;
        let waiting = || proposals.iter().rposition(ProposalRecord::is_pending);
        self.chosen.or_else(waiting).unwrap_or(proposals.len().saturating_sub(1))
    }

    pub fn record<'a>(&self, investigation: &'a Investigation) -> Option<&'a ProposalRecord> {
        investigation.proposals.get(self.index(investigation))
    }

    /// By 0, it stays on the one shown, to see what becomes of it.
    pub fn step(&mut self, investigation: &Investigation, by: isize) {
        let last = investigation.proposals.len().saturating_sub(1);
        let chosen = self.index(investigation).saturating_add_signed(by).min(last);
        *self = Self { chosen: Some(chosen), ..Self::default() };
    }

    pub fn draw(&mut self, surface: &mut Surface, slot: Slot, cx: Context) {
        let investigation = &cx.session.investigation;
        let count = investigation.proposals.len();
        let place =
            (count > 1).then(|| faint(format!("{} of {count}", self.index(investigation) + 1)));
        surface.frame(slot, "Proposed fix", place.into_iter().collect());
        let Some(record) = self.record(investigation) else {
            return surface.vacant(slot, "None yet. A fix is proposed once there is a suspect.");
        };
        let mut page = Page::default();
        page.lines(lines(record, cx, slot.width().min(120)));
        surface.page(slot, &mut self.scroll, &page);
    }
}

fn lines(record: &ProposalRecord, cx: Context, width: usize) -> Vec<Line> {
    let proposal = &record.proposal;
    let mut lines = text::wrap(state(record), width);
    for (at, step) in &record.progress {
        let at = vec![faint(format!("{}  ", cx.zone.time(*at)))];
        lines.extend(text::hang(at, [span(step, progress_style(step))], width));
        if let Progress::Ran { output, .. } = step
            && !output.trim().is_empty()
        {
            lines.extend(field("", [faint(output.trim_end())], width));
        }
    }
    lines.push(Line::default());
    if let Some(action) = &proposal.action {
        lines.extend(gated(action, width));
        lines.push(Line::default());
    }
    if let Some(command) = &proposal.sender_command {
        lines.extend(field("Sender's", [span(command, theme::CODE)], width));
    }
    let block = |label: &str, text: &str| {
        let rendered = markdown::render(text, width.saturating_sub(10));
        let labelled = rendered.into_iter().enumerate().map(|(index, mut line)| {
            line.spans.insert(0, faint(format!("{:<10}", if index == 0 { label } else { "" })));
            line
        });
        labelled.collect::<Vec<_>>()
    };
    lines.extend(block("Do", &proposal.summary));
    for doubt in &proposal.doubts {
        let lead = vec![span(format!("{:<10}", "▲ Doubt"), theme::WARNING)];
        lines.extend(text::hang(lead, markdown::phrase(doubt), width));
    }
    for excerpt in &proposal.runbook_excerpts {
        let source = format!("{}: {}", excerpt.title, excerpt.heading);
        lines.extend(field("Runbook", [strong(source)], width));
        lines.extend(block("", &excerpt.text));
    }
    lines.extend(block("Why", &proposal.why));
    if !proposal.evidence.is_empty() {
        lines.extend(field(
            "Evidence",
            markdown::cited("", &proposal.evidence).split_off(1),
            width,
        ));
    }
    for (label, text) in
        [("Risk", &proposal.risk), ("Undo", &proposal.undo), ("Check", &proposal.verify)]
    {
        lines.extend(block(label, text));
    }
    if !proposal.scope.is_empty() {
        lines.extend(field("Scope", [plain(&proposal.scope)], width));
    }
    lines
}

fn state(record: &ProposalRecord) -> Vec<Span> {
    let said = |word: &str, style, rest: &str| vec![badge(word, style), plain(format!(" {rest}"))];
    if record.is_pending() {
        let approve = suggestion(" Nothing has run. ", Action::Approve, " approves, ");
        let reject = suggestion("", Action::Reject, " rejects.");
        return [vec![badge("YOUR DECISION", theme::WARNING)], approve, reject].concat();
    }
    let last =
        record.progress.iter().rfind(|(_, step)| !matches!(step, Progress::Rechecked { .. }));
    match (last.map(|(_, step)| step), &record.proposal.action) {
        (None, None) => {
            said("ADVICE", theme::ACCENT, "For you to carry out; sentinel runs nothing.")
        }
        (None, Some(_)) if record.is_undecided() => {
            said("EXPIRED", theme::PLAIN, "Nothing was run. Ask again for a new proposal.")
        }
        (None, Some(_)) => said("BLOCKED", theme::BAD, "The gate will not let this run."),
        (Some(Progress::Rejected(_)), _) => said("REJECTED", theme::PLAIN, "Nothing was run."),
        (Some(Progress::Stopped { .. }), _) => said("STOPPED", theme::BAD, "Nothing was run."),
        (Some(Progress::Ran { succeeded: true, .. }), _) => said("RAN", theme::GOOD, ""),
        (Some(Progress::Ran { .. }), _) => said("FAILED", theme::BAD, ""),
        (Some(_), _) => {
            said("APPROVED", theme::WARNING, "No result is recorded yet. It never runs twice.")
        }
    }
}

/// The command in full, and the gate's verdict on it.
pub fn gated(action: &GatedAction, width: usize) -> Vec<Line> {
    let ruling = action.verdict.ruling();
    let mut lines = field("Command", [span(&action.command, theme::bold(theme::CODE))], width);
    lines.extend(field("Gate", [span(ruling, theme::bold(theme::ruling(ruling)))], width));
    for objection in &action.verdict.objections {
        let rule = span(
            format!("{} ({}): ", objection.rule, objection.ruling),
            theme::ruling(objection.ruling),
        );
        lines.extend(field("Rule", [rule, plain(&objection.reason)], width));
    }
    lines.extend(field("Score", gauge(action.verdict.risk), width));
    lines
}

fn gauge(risk: Option<Risk>) -> Vec<Span> {
    let Some(risk @ Risk { score, confidence }) = risk else {
        return vec![plain("not scored by any model")];
    };

    let [filled, empty] = text::gauge(score / 100.0, theme::ruling(risk.ruling()));
    vec![
        filled,
        empty,
        strong(format!(" risk {score:.0} of 100")),
        faint(format!(", confidence {confidence:.2}")),
    ]
}

//! The first message: the question, what people have added, the findings and the evidence.

use std::collections::BTreeSet;

use crate::{
    agent::blind_spots,
    domain::{Evidence, EvidenceId, Investigation, Query, Reason, Status, clip, clock},
    tools::{folded, shown},
};

/// How many reasons are given for each of the first suspects.
const REASONS: [usize; 4] = [4, 2, 1, 1];
const RECENT: usize = 3;
/// The findings say what matters in the sweep's evidence, so little of it needs room.
const SWEEP_EVIDENCE_BYTES: usize = 3_300;
const LATER_EVIDENCE_BYTES: usize = 5_000;

pub struct Brief<'a> {
    pub investigation: &'a Investigation,
    pub health: &'a [Status],
    /// Evidence that the steps in the prompt show themselves.
    pub elsewhere: BTreeSet<EvidenceId>,
    /// How much evidence there was at the first request.
    pub swept: usize,
    /// Whether the steps that stated it may be gone.
    pub with_hypothesis: bool,
}

impl Brief<'_> {
    /// The most needed parts come first, and those that do not fit are left out.
    pub fn write(&self, bytes: usize) -> String {
        let mut page = Page { text: String::new(), limit: bytes };
        self.question(&mut page);
        page.within(bytes / 4, |page| self.people(page));
        if self.with_hypothesis && !self.investigation.hypothesis.is_empty() {
            let hypothesis = clip(&self.investigation.hypothesis, page.room() / 3);
            page.add(format!("Your hypothesis so far: {hypothesis}"));
        }
        page.within(page.room() / 4, |page| self.blind_spots(page));
        page.within(page.room() * 2 / 3, |page| self.findings(page));
        self.evidence(&mut page);
        page.text.trim_end().to_owned()
    }

    fn question(&self, page: &mut Page) {
        let state = self.investigation;
        let (Some(inquiry), Some(window)) = (state.inquiry(), state.window()) else { return };
        let question = &inquiry.question;
        let cut = question.floor_char_boundary(page.room() / 2);
        let mark = if cut < question.len() { "…" } else { "" };
        page.add(format!("Question: {}{mark}", &question[..cut]));
        page.add(format!("Window: {window}"));
        let filter = inquiry.scope.without_focus();
        if !filter.is_empty() {
            page.add(format!("Scope, applied to every query: {filter}"));
        }
        if let Some(alert) = &inquiry.page {
            let summary = one_line(alert.summary().unwrap_or_default(), 200);
            page.add(format!("Page: {} {summary}", one_line(&alert.name, 100)));
        }
    }

    fn people(&self, page: &mut Page) {
        let state = self.investigation;
        if !state.dismissed.is_empty() {
            let names: Vec<_> = state.dismissed.iter().map(String::as_str).collect();
            page.add(format!("The operator has ruled out: {}", names.join(", ")));
        }
        for note in state.notes.iter().rev().take(2 * RECENT) {
            page.add(format!(
                "Operator's note, {}: {}",
                clock(note.when),
                one_line(&note.text, 400)
            ));
        }
        for record in state.proposals.iter().rev().take(RECENT) {
            let fate =
                record.progress.last().map_or("not run".to_owned(), |(_, step)| step.to_string());
            let summary = one_line(&record.proposal.summary, 150);
            page.add(format!("Proposed fix: {summary} ({})", one_line(&fate, 150)));
        }
        for turn in state.turns.iter().rev().skip(1).take(RECENT) {
            page.add(format!("Earlier question: {}", one_line(&turn.inquiry.question, 300)));
            if let Some(report) = &turn.report {
                let answer = one_line(&report.marked_answer(), (page.room() / 2).min(1200));
                page.add(format!("Its answer: {answer}"));
            }
        }
    }

    fn blind_spots(&self, page: &mut Page) {
        for spot in blind_spots::find(self.investigation, self.health).iter().take(2 * RECENT) {
            page.add(format!("Could not see {}: {}", spot.source, one_line(&spot.reason, 160)));
        }
    }

    fn findings(&self, page: &mut Page) {
        let findings = &self.investigation.findings;
        let so_far = if findings.settled { "" } else { " so far; some sources have yet to answer" };
        let doubt = findings.doubt.as_ref().map(|doubt| format!(" ({})", one_line(doubt, 200)));
        page.add(format!("\nFindings{so_far}: {}{}", findings.verdict, doubt.unwrap_or_default()));
        for (rank, (suspect, count)) in findings.suspects.iter().zip(REASONS).enumerate() {
            let (name, fault_type) = (one_line(&suspect.name, 100), &suspect.fault_type);
            page.add(format!("Suspect {}: {name} ({fault_type})", rank + 1));
            suspect.reasons.iter().take(count).for_each(|reason| page.add_reason("-", reason));
        }
        findings.symptoms.iter().take(2).for_each(|reason| page.add_reason("Symptom:", reason));
        if !findings.services.is_empty() {
            page.add(format!("Services: {}", one_line(&findings.services.join(", "), 400)));
        }
    }

    fn evidence(&self, page: &mut Page) {
        let state = self.investigation;
        let (swept, later) = state.evidence.split_at(self.swept.min(state.evidence.len()));
        let is_listed = |evidence: &&Evidence| !self.elsewhere.contains(&evidence.id);
        let later: Vec<_> = later.iter().rev().map(AsRef::as_ref).filter(is_listed).collect();
        let mut swept: Vec<_> = swept.iter().rev().map(AsRef::as_ref).collect();
        // A follow-up sweeps again, and only the newest answer to each query is listed.
        let mut asked = BTreeSet::new();
        swept.retain(|one: &&Evidence| {
            asked.insert((one.source.clone(), one.request.query.to_string()))
        });
        swept.sort_by_key(|evidence| self.rank(evidence));
        page.add("\nEvidence:".to_owned());
        let share = if later.is_empty() { page.room() } else { page.room() / 2 };
        page.within(share.min(SWEEP_EVIDENCE_BYTES), |page| page.add_evidence(&swept));
        page.within(LATER_EVIDENCE_BYTES, |page| page.add_evidence(&later));
    }

    /// What the findings cannot stand in for, then what they cite, then the rest.
    fn rank(&self, evidence: &Evidence) -> (bool, usize) {
        let suspects = &self.investigation.findings.suspects;
        let cited = suspects.iter().position(|suspect| suspect.evidence.contains(&evidence.id));
        let rank = match evidence.request.query {
            Query::Recall { .. } | Query::Alerts => 0,
            Query::Changes | Query::Runbooks { .. } => 1,
            Query::Catalog { .. } | Query::Rules => usize::MAX,
            _ => cited.map_or(usize::MAX - 1, |rank| rank + 2),
        };
        (evidence.data.is_empty(), rank)
    }
}

struct Page {
    text: String,
    limit: usize,
}

impl Page {
    fn room(&self) -> usize {
        self.limit.saturating_sub(self.text.len())
    }

    fn add(&mut self, line: String) -> bool {
        let fits = line.len() < self.room();
        if fits {
            self.text.extend([&line, "\n"]);
        }
        fits
    }

    /// Lets `write` use at most this many more bytes.
    fn within(&mut self, bytes: usize, write: impl FnOnce(&mut Self)) {
        let limit = self.limit;
        self.limit = limit.min(self.text.len() + bytes);
        write(self);
        self.limit = limit;
    }

    fn add_reason(&mut self, label: &str, reason: &Reason) {
        let cited: String = reason.evidence.iter().take(3).map(|id| format!(" [{id}]")).collect();
        self.add(format!("{label} {}{cited}", one_line(&reason.text, 260)));
    }

    /// In full while two thirds of the room last, then one line each, then a count.
    fn add_evidence(&mut self, evidence: &[&Evidence]) {
        let mut rest = evidence.to_vec();
        self.within(self.room() * 2 / 3, |page| rest.retain(|one| !page.add(shown(one))));
        let count = |rest: &[_]| format!("({} more, which open_evidence shows)", rest.len());
        let room = self.room().saturating_sub(count(&rest).len() + 1);
        self.within(room, |page| rest.retain(|one| !page.add(folded(one))));
        if !rest.is_empty() {
            self.add(count(&rest));
        }
    }
}

/// Outside text gets no line of its own, so it cannot pass for a part of the brief.
fn one_line(text: &str, chars: usize) -> String {
    clip(text, chars).replace('\n', " ")
}

//! Where an investigation stands: its last report, unless a sweep has had more to say since.

use super::{
    Data, EventKind, EvidenceId, Findings, Investigation, Report, Runbook, Suspect, Verdict,
};

#[derive(Debug, Clone, PartialEq)]
pub struct Standing<'a> {
    pub verdict: Verdict,
    /// Best first, without those that the engineer dismissed.
    pub suspects: Vec<&'a Suspect>,
    /// The sweep behind it.
    pub findings: &'a Findings,
    /// The report that says so; none when a sweep alone does.
    pub report: Option<&'a Report>,
}

impl Standing<'_> {
    pub fn cause(&self) -> Option<&Suspect> {
        self.suspects.first().copied().filter(|_| self.verdict == Verdict::CauseFound)
    }

    /// The cause that the analyst found alone, where a model's answer has led to another verdict.
    pub fn overruled(&self) -> Option<&Suspect> {
        let report = self.report.filter(|report| !report.answered_by.is_builtin())?;
        let own = self
            .findings
            .suspects
            .first()
            .filter(|_| self.findings.verdict == Verdict::CauseFound)?;
        let stands = report.verdict == Verdict::CauseFound
            && report.suspects.first().is_some_and(|first| first.name == own.name);
        let is_dismissed = self.suspects.iter().all(|suspect| suspect.name != own.name);
        (!stands && !is_dismissed).then_some(own)
    }
}

impl Investigation {
    /// The runbooks to follow, from the latest question that found any: the leading suspect's
    /// and the page's. Until the cause is known, the page's own is the better guide.
    pub fn guides(&self, verdict: Verdict) -> Vec<(EvidenceId, &Runbook)> {
        let mut guides: Vec<(EvidenceId, &Runbook)> = Vec::new();
        let mut unread = self.evidence.as_slice();
        for turn in self.turns.iter().rev() {
            let gathered;
            (unread, gathered) = unread.split_at(turn.evidence_before);
            for evidence in gathered {
                if let Data::Runbooks(found) = &evidence.data
                    && let Some(best) = found.first()
                {
                    match guides.iter_mut().find(|(_, known)| known.location == best.location) {
                        Some(same) if best.exact && !same.1.exact => *same = (evidence.id, best),
                        Some(_) => {}
                        None => guides.push((evidence.id, best)),
                    }
                }
            }
            if !guides.is_empty() {
                break;
            }
        }
        guides.truncate(2);
        guides.sort_by_key(|(_, runbook)| verdict != Verdict::CauseFound && !runbook.exact);
        guides
    }

    /// None until a sweep or a report has concluded anything.
    pub fn standing(&self) -> Option<Standing<'_>> {
        self.standings().next().map(|latest| self.undismissed(latest))
    }

    /// For the record. A look after the recovery sees no fault, which does not unsay the cause
    /// that was reported.
    pub fn conclusion(&self) -> Option<Standing<'_>> {
        let stated =
            self.standings().enumerate().filter(|(age, one)| *age == 0 || one.report.is_some());
        let found = stated.map(|(_, one)| one).find(|one| one.verdict == Verdict::CauseFound);
        let found = found.map(|found| self.undismissed(found));
        found.filter(|found| found.cause().is_some()).or_else(|| self.standing())
    }

    /// As each report and sweep left it, the newest first.
    fn standings(&self) -> impl Iterator<Item = Standing<'_>> {
        self.events.iter().enumerate().rev().filter_map(|(index, event)| {
            let (verdict, suspects, report) = match &event.kind {
                EventKind::Reported(report) => (report.verdict, &report.suspects, Some(report)),
                EventKind::Found(found) => (found.verdict, &found.suspects, None),
                _ => return None,
            };
            let swept = self.events[..=index].iter().rev().find_map(|event| match &event.kind {
                EventKind::Found(found) => Some(found),
                _ => None,
            });
            let findings = swept.unwrap_or(&self.findings);
            Some(Standing { verdict, suspects: suspects.iter().collect(), findings, report })
        })
    }

    /// Dismissing the cause does not make the runner-up the cause.
    fn undismissed<'a>(&self, mut standing: Standing<'a>) -> Standing<'a> {
        if standing.cause().is_some_and(|cause| self.dismissed.contains(&cause.name)) {
            standing.verdict = Verdict::Inconclusive;
        }
        standing.suspects.retain(|suspect| !self.dismissed.contains(&suspect.name));
        standing
    }
}

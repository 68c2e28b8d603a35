//! What learning did, for people and for programs.

use std::fmt;

use serde::Serialize;

use super::{Flaw, grade::list};
use crate::domain::{InvestigationId, Lesson, ProfileVersion};

#[derive(Debug, Clone, PartialEq)]
pub struct Progress {
    pub doing: String,
    pub done: usize,
    pub total: usize,
}

/// How a profile did on one case.
#[derive(Debug, Clone, Serialize)]
pub struct Tested {
    pub id: InvestigationId,
    pub title: String,
    /// On the original.
    pub flaws: Vec<Flaw>,
    pub variants: usize,
    pub failed_variants: Vec<String>,
}

impl Tested {
    /// At least 80% of them.
    pub fn passes_variants(&self) -> bool {
        5 * self.failed_variants.len() <= self.variants
    }

    pub fn passes(&self) -> bool {
        self.flaws.is_empty() && self.passes_variants()
    }

    pub(super) fn share(&self) -> String {
        format!("{} of {} variants", self.variants - self.failed_variants.len(), self.variants)
    }
}

impl fmt::Display for Tested {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  {}  {}", self.id, if self.passes() { "pass" } else { "FAIL" }, self.title)?;
        if !self.flaws.is_empty() {
            write!(f, ": {}", list(&self.flaws))?;
        }
        match (self.variants, &self.failed_variants[..]) {
            (0, _) => Ok(()),
            (_, []) => write!(f, " ({})", self.share()),
            (_, failed) => write!(f, " ({}; not: {})", self.share(), failed.join(", ")),
        }
    }
}

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "kind", content = "detail", rename_all = "snake_case")]
pub enum Fate {
    /// The original failure remains.
    NoCure(Vec<Flaw>),
    /// It passes too few variants; these are the ones that it fails.
    Brittle(Vec<String>),
    /// It breaks this case, which its parent passes.
    Harmful(InvestigationId),
    RolledBackBefore,
    Promoted(String),
}

#[derive(Debug, Clone, Serialize)]
pub struct Attempt {
    pub strategy: &'static str,
    pub lessons: Vec<Lesson>,
    pub fate: Fate,
}

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "kind", content = "detail", rename_all = "snake_case")]
pub enum Ending {
    Promoted(ProfileVersion),
    /// No candidate was good enough, so the parent stays.
    Unfixed,
    /// It is a new case, which the active profile passes.
    Passes,
    Skipped(String),
}

#[derive(Debug, Clone, Serialize)]
pub struct Outcome {
    pub id: InvestigationId,
    pub title: String,
    pub flaws: Vec<Flaw>,
    /// What its frozen telemetry lacks.
    pub gaps: Vec<String>,
    pub attempts: Vec<Attempt>,
    pub ending: Ending,
}

impl Outcome {
    pub(super) fn new(id: &InvestigationId, title: &str, ending: Ending) -> Self {
        let (flaws, gaps, attempts) = Default::default();
        Self { id: id.clone(), title: title.to_owned(), flaws, gaps, attempts, ending }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}  {}", self.id, self.title)?;
        self.gaps.iter().try_for_each(|gap| writeln!(f, "  Missing from the case: {gap}"))?;
        if !self.flaws.is_empty() {
            writeln!(f, "  Failed: {}", list(&self.flaws))?;
        }
        for Attempt { strategy, lessons, fate } in &self.attempts {
            let fate = match fate {
                Fate::NoCure(flaws) => format!("rejected, the failure remains: {}", list(flaws)),
                Fate::Brittle(failed) => format!("rejected, it fails with {}", failed.join(", ")),
                Fate::Harmful(case) => format!("rejected, it breaks case {case}"),
                Fate::RolledBackBefore => "rejected, you rolled it back before".to_owned(),
                Fate::Promoted(proof) => proof.clone(),
            };
            writeln!(f, "  Tried {strategy}: {fate}")?;
            lessons.iter().try_for_each(|lesson| writeln!(f, "    + {lesson}"))?;
        }
        match &self.ending {
            Ending::Promoted(version) => {
                write!(f, "  Profile version {} is now active.", version.0)
            }
            Ending::Unfixed => {
                write!(f, "  No fix was found. The profile stays, and so does the case.")
            }
            Ending::Passes => {
                write!(f, "  The active profile passes it. It now guards against harmful fixes.")
            }
            Ending::Skipped(reason) => write!(f, "  Skipped: {reason}"),
        }
    }
}

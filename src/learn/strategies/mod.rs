//! Ways to turn a failure into lessons. None needs a model to propose its fix.

mod analyst;
mod answers;
mod tools;

use async_trait::async_trait;

use super::{Flaw, grade};
use crate::{
    domain::{Investigation, Lesson, Truth},
    sources::scenario::Scenario,
};

/// A replay of a case that went wrong.
pub(super) struct Failure<'a> {
    pub run: &'a Investigation,
    pub flaws: &'a [Flaw],
    pub scenario: &'a Scenario,
}

#[async_trait]
pub(super) trait Strategy: Sync {
    fn name(&self) -> &'static str;

    /// Candidate diffs to the profile, the likeliest first.
    async fn propose(&self, failure: &Failure<'_>) -> Vec<Vec<Lesson>>;

    /// Whether a diff that falls short is worth adding to.
    fn adds_up(&self) -> bool {
        false
    }
}

/// Those that cure a cause come before those that only catch its effect.
pub(super) const ALL: &[&dyn Strategy] = &[
    &analyst::AddSignal,
    &analyst::AddDependency,
    &analyst::IgnoreNoise,
    &tools::RepairCalls,
    &tools::FilterLogs,
    &answers::EditPrompt,
    &answers::Retry,
    &answers::Guard,
];

impl Failure<'_> {
    /// Whom the report blamed, and what it really was.
    fn misjudged(&self) -> Option<(Option<&str>, &Truth)> {
        self.flaws.iter().find_map(|flaw| match flaw {
            Flaw::Wrong { blamed, truth } => Some((blamed.as_deref(), truth)),
            _ => None,
        })
    }

    /// The truth, if the analyst's own ranking missed it too.
    fn missed_by_analyst(&self) -> Option<&Truth> {
        let leader = self.run.findings.suspects.first().map(|it| &it.name);
        let (_, truth) = self.misjudged()?;
        (!matches!(truth, Truth::Cause(service) if Some(service) == leader)).then_some(truth)
    }

    fn had_model(&self) -> bool {
        grade::heard_a_model(self.run)
    }
}

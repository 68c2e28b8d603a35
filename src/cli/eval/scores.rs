//! Adds up the results of `eval`.

use std::{collections::BTreeMap, path::Path};

use serde::Serialize;

use super::expected::Expected;
use crate::{
    analysis::stats::{mean, median},
    domain::{FaultType, Suspect, Verdict},
};

/// The lower bounds of the reliability table's bins.
const CONFIDENCE_BINS: [f64; 5] = [0.0, 0.3, 0.5, 0.7, 0.9];

#[derive(Debug, Default, Serialize)]
pub struct Case {
    pub name: String,
    pub group: String,
    pub fault: String,
    /// None for a false page.
    pub expected: Option<String>,
    pub verdict: Verdict,
    pub suspects: Vec<String>,
    /// The position of the true cause among the suspects, from 1.
    pub rank: Option<usize>,
    /// Of the first suspect, as is `confidence`.
    pub fault_type: FaultType,
    pub confidence: Option<f64>,
    /// Whether the first suspect and its fault type are both right; `None` if no type is expected.
    pub joint: Option<bool>,
    pub answered_by: String,
    pub unsupported_claims: Vec<String>,
    pub seconds: f64,
    pub tokens: u64,
    /// Why it did not run. It then counts as a miss.
    pub error: Option<String>,
}

impl Case {
    pub fn new(directory: &Path, expected: &Expected) -> Self {
        let name = directory.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let numbered = name.rsplit_once('-').filter(|(_, number)| number.parse::<u32>().is_ok());
        let default_fault = if expected.root_cause.is_none() { "none" } else { "unstated" };
        Self {
            group: expected
                .group
                .as_deref()
                .or(numbered.map(|(group, _)| group))
                .unwrap_or("other")
                .to_owned(),
            fault: expected.fault.as_deref().unwrap_or(default_fault).to_owned(),
            expected: expected.root_cause.clone(),
            joint: expected.fault_type.as_ref().map(|_| false),
            name,
            ..Self::default()
        }
    }

    pub fn grade(&mut self, verdict: Verdict, suspects: &[Suspect], expected: &Expected) {
        self.verdict = verdict;
        self.suspects = suspects.iter().map(|suspect| suspect.name.clone()).collect();
        self.rank = suspects
            .iter()
            .position(|suspect| expected.accepts_name(&suspect.name))
            .map(|index| index + 1);
        if let Some(first) = suspects.first() {
            (self.fault_type, self.confidence) = (first.fault_type.clone(), first.confidence);
            self.joint = self
                .joint
                .map(|_| self.rank == Some(1) && expected.accepts_fault_type(&first.fault_type));
        }
    }

    fn blames_wrongly(&self) -> bool {
        self.verdict == Verdict::CauseFound && self.rank != Some(1)
    }

    pub fn format_line(&self) -> String {
        let first = self.suspects.first().map_or("nobody", String::as_str);
        let outcome = match (&self.error, &self.expected, self.rank) {
            (Some(error), ..) => return format!("{}: failed: {error}", self.name),
            (_, _, Some(1)) if self.joint == Some(false) => {
                "right, with another fault type".to_owned()
            }
            (_, _, Some(1)) => "right".to_owned(),
            (_, Some(cause), Some(rank)) => format!("{cause} ranks {rank}"),
            (_, Some(cause), None) => format!("{cause} is missed"),
            (_, None, _) => "a false page".to_owned(),
        };
        let blame = if self.blames_wrongly() { "; FALSE BLAME" } else { "" };
        let Self { name, verdict, fault_type, .. } = self;
        let detail = self
            .confidence
            .map(|confidence| format!(" ({fault_type}, {confidence:.2})"))
            .unwrap_or_default();
        format!("{name}: {verdict}, {first}{detail} first; {outcome}{blame}")
    }
}

/// Counts of cases, but for the last three.
#[derive(Debug, Serialize)]
pub struct Score {
    cases: usize,
    top1: usize,
    top3: usize,
    /// Cases with an expected fault type, and those of them with entity and type both right.
    typed: usize,
    joint: usize,
    /// `cause_found` with the right service.
    found: usize,
    /// `cause_found` with any other, or on a false page.
    false_blame: usize,
    no_fault: usize,
    unsupported_claims: usize,
    median_seconds: f64,
    tokens: u64,
}

impl Score {
    fn new(cases: &[&Case]) -> Self {
        let count = |test: fn(&Case) -> bool| cases.iter().filter(|case| test(case)).count();
        Self {
            cases: cases.len(),
            top1: count(|case| case.rank == Some(1)),
            top3: count(|case| case.rank.is_some_and(|rank| rank <= 3)),
            typed: count(|case| case.joint.is_some()),
            joint: count(|case| case.joint == Some(true)),
            found: count(|case| case.verdict == Verdict::CauseFound && case.rank == Some(1)),
            false_blame: count(Case::blames_wrongly),
            no_fault: count(|case| case.verdict == Verdict::NoFault),
            unsupported_claims: cases.iter().map(|case| case.unsupported_claims.len()).sum(),
            median_seconds: median(&cases.iter().map(|case| case.seconds).collect::<Vec<_>>()),
            tokens: cases.iter().map(|case| case.tokens).sum(),
        }
    }

    fn row(&self, name: &str, ranked: bool) -> String {
        let share = |count: usize| {
            if ranked { format!("{:.2}", count as f64 / self.cases as f64) } else { "-".to_owned() }
        };
        let Self {
            cases, false_blame, no_fault, unsupported_claims, median_seconds, tokens, ..
        } = self;
        let (top1, top3, found) = (share(self.top1), share(self.top3), share(self.found));
        let joint = match self.typed {
            0 => "-".to_owned(),
            typed => format!("{:.2}", self.joint as f64 / typed as f64),
        };
        format!(
            "{name:<24} {cases:>5} {top1:>6} {top3:>6} {joint:>6} {found:>6} {false_blame:>12} {no_fault:>9} \
             {unsupported_claims:>12} {median_seconds:>9.2} {tokens:>8}"
        )
    }
}

/// The first suspects whose confidence is at least `from`, and below that of the next bin.
#[derive(Debug, Serialize)]
struct ReliabilityBin {
    from: f64,
    cases: usize,
    mean_confidence: f64,
    accuracy: f64,
}

/// How well the first suspect's confidence predicts that it is the cause.
#[derive(Debug, Serialize)]
struct Calibration {
    /// The mean squared error of that confidence; `None` if no case has a suspect.
    brier: Option<f64>,
    reliability: Vec<ReliabilityBin>,
}

impl Calibration {
    fn new(cases: &[Case]) -> Self {
        let predictions: Vec<_> = cases
            .iter()
            .filter_map(|case| Some((case.confidence?, f64::from(case.rank == Some(1)))))
            .collect();
        let errors: Vec<_> = predictions
            .iter()
            .map(|(confidence, outcome)| (confidence - outcome).powi(2))
            .collect();
        let reliability = CONFIDENCE_BINS.into_iter().filter_map(|from| {
            let is_in_bin = |(confidence, _): &&(f64, f64)| {
                CONFIDENCE_BINS.into_iter().rfind(|bound| confidence >= bound) == Some(from)
            };
            let (confidences, outcomes): (Vec<f64>, Vec<f64>) =
                predictions.iter().filter(is_in_bin).copied().unzip();
            (!outcomes.is_empty()).then(|| ReliabilityBin {
                from,
                cases: outcomes.len(),
                mean_confidence: mean(&confidences),
                accuracy: mean(&outcomes),
            })
        });
        Self {
            brier: (!errors.is_empty()).then(|| mean(&errors)),
            reliability: reliability.collect(),
        }
    }

    fn format_lines(&self) -> Vec<String> {
        let Some(brier) = self.brier else { return Vec::new() };
        let rows = self.reliability.iter().map(
            |ReliabilityBin { from, cases, mean_confidence, accuracy }| {
                format!("from {from:<19.1} {cases:>5} {mean_confidence:>6.2} {accuracy:>6.2}")
            },
        );
        let header = format!("\n{:<24} cases   mean  right", "Confidence");
        [header].into_iter().chain(rows).chain([format!("Brier score: {brier:.3}")]).collect()
    }
}

#[derive(Debug, Serialize)]
pub struct Scores {
    incidents: Score,
    false_pages: Score,
    /// Of incidents only, here and below.
    groups: BTreeMap<String, Score>,
    faults: BTreeMap<String, Score>,
    calibration: Calibration,
    pub cases: Vec<Case>,
}

impl Scores {
    pub fn new(cases: Vec<Case>) -> Self {
        let (incidents, false_pages): (Vec<_>, Vec<_>) =
            cases.iter().partition(|it| it.expected.is_some());
        let by = |key: fn(&Case) -> &String| {
            let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
            incidents
                .iter()
                .for_each(|case| groups.entry(key(case).clone()).or_default().push(*case));
            groups.into_iter().map(|(name, cases)| (name, Score::new(&cases))).collect()
        };
        Self {
            groups: by(|case| &case.group),
            faults: by(|case| &case.fault),
            incidents: Score::new(&incidents),
            false_pages: Score::new(&false_pages),
            calibration: Calibration::new(&cases),
            cases,
        }
    }

    /// The built-in analyst stands in for a model that fails, and must not earn it a score.
    pub fn format_authors(&self) -> String {
        let mut counts = BTreeMap::<&str, usize>::new();
        for case in self.cases.iter().filter(|case| case.error.is_none()) {
            *counts.entry(&case.answered_by).or_default() += 1;
        }
        let counts: Vec<_> = counts.iter().map(|(name, count)| format!("{name} {count}")).collect();
        format!("Answered by: {}", counts.join(", "))
    }

    pub fn format_tables(&self) -> String {
        const COLUMNS: &str = "cases  top-1  top-3  joint  found  false blame  no fault  unsupported  median s   tokens";
        let mut lines = Vec::new();
        for (title, scores) in [("Group", &self.groups), ("Kind of fault", &self.faults)] {
            if scores.len() > 1 {
                lines.push(format!("{title:<24} {COLUMNS}"));
                lines.extend(scores.iter().map(|(name, score)| score.row(name, true)));
                lines.push(String::new());
            }
        }
        lines.push(format!("{:<24} {COLUMNS}", "Total"));
        let totals =
            [("incidents", &self.incidents, true), ("false pages", &self.false_pages, false)];
        lines.extend(
            totals
                .iter()
                .filter(|(_, it, _)| it.cases > 0)
                .map(|(name, it, ranked)| it.row(name, *ranked)),
        );
        lines.extend(self.calibration.format_lines());
        lines.join("\n")
    }
}

//! Typed signals: what a detector saw in one entity. Nothing here is English.

use chrono::TimeDelta;

use super::{
    change_point::ChangePoint, input::ObservationId, proportion::ProportionRise,
    topology::EntityIndex,
};
use crate::domain::{Aspect, ChangeKind, FaultType, Timestamp};

/// Scrape intervals, rate windows and clock skew shift any time by about this much.
pub const TIMESTAMP_TOLERANCE: TimeDelta = TimeDelta::seconds(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SignalKind {
    /// Stopped, crashed, restarting or no longer reported.
    Down,
    Cpu,
    Memory,
    /// A resource that a pack or a limit identifies: a disk, descriptors, locks, a pool.
    Saturation,
    /// Work that is waiting for a consumer.
    Backlog,
    /// A metric that only the words of its name describe, or nothing does.
    Unclassified,
    /// Traces show longer work, apart from waiting on dependencies.
    SelfTime,
    /// Traces show time lost between the entity and its neighbours.
    NetworkDelay,
    Latency,
    /// Failed requests, in metrics, spans or access logs.
    Errors,
    /// An error line that no rule classifies.
    ErrorLog,
    /// A log line that a rule maps to a fault type of the entity itself.
    KnownError,
    /// A warning, a new informational line, or refused requests.
    Warning,
    /// The entity reports that something it calls is failing or slow.
    OutboundFailure,
    /// A caller or a supervisor reports that the entity is failing or slow.
    ReportedFailure,
    /// Requests no longer reach a step that they always did.
    SkippedStep,
    Surge,
    /// Less traffic, or no more log lines or spans.
    Silence,
    /// A blackbox probe fails or is slow. It is a symptom, and never a cause.
    Probe,
    Alert,
}

impl SignalKind {
    /// Whether the entity's users or callers are affected.
    pub fn is_impact(self) -> bool {
        use SignalKind::*;
        matches!(
            self,
            Down | Latency
                | Errors
                | ErrorLog
                | KnownError
                | OutboundFailure
                | ReportedFailure
                | Probe
                | SelfTime
                | NetworkDelay
                | Backlog
        )
    }

    /// Whether it can support a hypothesis, and never make one alone.
    pub fn is_hint(self) -> bool {
        use SignalKind::*;
        matches!(self, Warning | OutboundFailure | Silence | Probe | Alert)
    }

    pub fn is_resource(self) -> bool {
        matches!(self, Self::Cpu | Self::Memory | Self::Saturation | Self::Backlog)
    }
}

/// A typed statement about one observation, which rendering turns into a sentence.
#[derive(Debug, Clone, PartialEq)]
pub struct Fact {
    pub observation: ObservationId,
    /// Indices of the series, patterns, alerts, targets or changes that it rests on.
    pub items: Vec<usize>,
    pub content: FactContent,
}

#[derive(Debug, Clone, PartialEq)]
pub enum FactContent {
    /// `has_appeared`: the series was absent before, which for a failure counter means zero.
    MetricChange {
        change: ChangePoint,
        is_rising: bool,
        has_appeared: bool,
    },
    MetricLevel {
        statistic: Statistic,
        value: f64,
    },
    MetricVanished {
        last: Timestamp,
    },
    /// The series had `value` at the same time `days_ago` days before.
    MetricSeasonal {
        days_ago: u32,
        value: f64,
        is_rising: bool,
    },
    /// `earlier_count` lines came before `onset`, and `count` from it on.
    LogBurst {
        onset: Timestamp,
        count: f64,
        earlier_count: f64,
    },
    LogEvent {
        time: Timestamp,
    },
    LogChronic {
        first: Timestamp,
    },
    LogDuration {
        change: ChangePoint,
    },
    /// The first item's lines no longer keep pace with the second's.
    LogStepSkipped,
    /// The first item has stopped, while the second, if any, continues.
    LogPatternEnded {
        last: Timestamp,
    },
    LogSilence {
        last: Timestamp,
    },
    SpanTime {
        scope: SpanScope,
        metric: SpanMetric,
        change: ChangePoint,
    },
    SpanMedian {
        scope: SpanScope,
        seconds: f64,
    },
    SpanFailures {
        scope: SpanScope,
        rise: ProportionRise,
    },
    SpanFailureTotal {
        scope: SpanScope,
        failed: f64,
        total: f64,
    },
    SpanStepSkipped {
        scope: SpanScope,
        step: usize,
        rise: ProportionRise,
    },
    SpansEnded {
        service: String,
        before: Timestamp,
    },
    Alert {
        status: AlertStatus,
    },
    TargetDown,
    Change,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Statistic {
    Constant,
    Median,
    Mean,
    Last,
}

/// An index into a trace summary's operations or calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SpanScope {
    Operation(usize),
    Call(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SpanMetric {
    Duration,
    SelfTime,
    NetworkGap,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AlertStatus {
    Firing,
    Silenced,
    Inhibited,
    Flapping,
    LongStanding,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Signal {
    pub entity: EntityIndex,
    pub kind: SignalKind,
    pub fact: Fact,
    /// `None` for a state that held all through the data.
    pub onset: Option<Timestamp>,
    /// `None` while it continues.
    pub end: Option<Timestamp>,
    /// The uncertainty of `onset` and `end`.
    pub resolution: TimeDelta,
    /// It built up slowly, so its onset may be long before any impact.
    pub is_gradual: bool,
    /// That the change is not noise, from 0 to 1.
    pub significance: f64,
    /// Roughly the log of the ratio of the episode to its baseline.
    pub magnitude: f64,
    /// The log of how bad it is now. Unlike `magnitude`, it does not grow with the sample count.
    pub severity: f64,
    /// How much it says about `entity`, from 0 to 1.
    pub relevance: f64,
    /// Which of availability, errors, latency and saturation it is about.
    pub aspect: Aspect,
    /// What a pack's rule says that it indicates.
    pub fault_type: Option<FaultType>,
    /// Of a duration, the seconds added to each request.
    pub added_seconds: Option<f64>,
    /// The other end of the call or pool that it measures.
    pub peer: Option<EntityIndex>,
    /// Only a high percentile of the entity's latency rose.
    pub is_tail_only: bool,
    /// A duration that the entity's own process timed, which excludes the network in front of it.
    pub is_in_process: bool,
    /// Its latest value is past the threshold at which it is bad with no baseline.
    pub is_exhausted: bool,
}

impl Signal {
    pub fn new(entity: EntityIndex, kind: SignalKind, fact: Fact) -> Self {
        use SignalKind::*;
        Self {
            entity,
            kind,
            fact,
            onset: None,
            end: None,
            resolution: TimeDelta::zero(),
            is_gradual: false,
            significance: 1.0,
            magnitude: 2.0,
            severity: 0.0,
            relevance: 1.0,
            aspect: match kind {
                Down | Silence | Probe => Aspect::Availability,
                Cpu | Memory | Saturation | Backlog | Unclassified | Surge => Aspect::Saturation,
                SelfTime | NetworkDelay | Latency => Aspect::Latency,
                _ => Aspect::Errors,
            },
            fault_type: None,
            added_seconds: None,
            peer: None,
            is_tail_only: false,
            is_in_process: false,
            is_exhausted: false,
        }
    }

    pub fn with_change(self, change: &ChangePoint, resolution: TimeDelta) -> Self {
        let rise_time = change.slope.map(|(foot, peak)| peak.at - foot.at);
        Self {
            onset: Some(change.onset),
            end: change.end,
            resolution,
            is_gradual: rise_time > Some((resolution * 4).max(TIMESTAMP_TOLERANCE)),
            significance: change.significance,
            magnitude: change.magnitude,
            severity: change.magnitude,
            ..self
        }
    }

    pub fn with_rise(self, rise: &ProportionRise, resolution: TimeDelta) -> Self {
        Self {
            onset: Some(rise.onset),
            end: rise.end,
            resolution,
            significance: rise.significance,
            magnitude: rise.magnitude,
            severity: rise.during.get_ratio().ln(),
            ..self
        }
    }

    /// Whether it is how a fault shows to users, which a hypothesis should explain.
    pub fn is_symptom(&self) -> bool {
        use SignalKind::*;
        match self.kind {
            Down | Latency | Errors | ErrorLog | OutboundFailure | ReportedFailure | Probe
            | Backlog => true,
            // A metric of unknown meaning that has grown severalfold may well be a latency.
            Unclassified => !self.is_falling() && self.magnitude >= 1.5,
            _ => false,
        }
    }

    pub fn is_falling(&self) -> bool {
        matches!(self.fact.content, FactContent::MetricChange { is_rising: false, .. })
    }

    /// Whether the two episodes share any time. A state that held all along overlaps everything.
    pub fn overlaps(&self, other: &Self) -> bool {
        let starts_in_time =
            |a: &Self, b: &Self| a.onset.zip(b.end).is_none_or(|(onset, end)| onset < end);
        starts_in_time(self, other) && starts_in_time(other, self)
    }

    /// Returns the probability that it is real and about its entity.
    pub fn get_certainty(&self) -> f64 {
        self.significance * self.relevance
    }

    /// Returns its certainty, scaled so that a certain sixfold change is about 1.
    pub fn get_strength(&self) -> f64 {
        self.get_certainty() * self.magnitude.clamp(0.0, 8.0).ln_1p()
    }
}

/// Why something that was examined is no signal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ExclusionReason {
    /// Earlier days show the same change at the same time.
    Seasonal,
    /// It was there long before the incident, or it is silenced.
    Preexisting,
    Steady(Aspect),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Exclusion {
    /// `None` for an alert that names no entity.
    pub entity: Option<EntityIndex>,
    pub reason: ExclusionReason,
    pub fact: Fact,
}

/// A deploy, commit or other change. It can trigger a fault, and is never one itself.
#[derive(Debug, Clone, PartialEq)]
pub struct ChangeEvent {
    pub entity: Option<EntityIndex>,
    pub kind: ChangeKind,
    pub time: Timestamp,
    pub fact: Fact,
}

//! A parsed query.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use regex::Regex;

use super::Expression;
use crate::domain::Level;

pub const TIME: &str = "_time";
pub const RAW: &str = "_raw";
pub const SERVICE: &str = "service";
pub const LEVEL: &str = "level";
pub const MESSAGE: &str = "message";

#[derive(Debug, Clone, Default)]
pub struct Search {
    pub filter: Filter,
    pub stages: Vec<Stage>,
    /// How long before the window's end `earliest=` and `latest=` point.
    pub earliest: Option<TimeDelta>,
    pub latest: Option<TimeDelta>,
    /// Each `index=` and `sourcetype=`, which only Splunk has.
    pub indexes: Vec<(String, String)>,
}

#[derive(Debug, Clone)]
pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
    /// Whole words anywhere in the event, in any case.
    Term(Pattern),
    /// One of these levels.
    Level(Vec<Level>),
    /// False when the event lacks the field.
    Field(String, Test),
}

impl Default for Filter {
    fn default() -> Self {
        Self::All(Vec::new())
    }
}

#[derive(Debug, Clone)]
pub enum Test {
    Exists,
    /// The whole value, in any case, with `*` for anything.
    Is(Pattern),
    Matches(Expression),
    /// As numbers if this is one, else as text.
    Compares(Comparison, String),
    /// With the field of this name, or else with the name itself.
    ComparesField(Comparison, String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

#[derive(Debug, Clone)]
pub struct Pattern {
    pub text: String,
    pub regex: Regex,
}

#[derive(Debug, Clone)]
pub enum Stage {
    Where(Filter),
    Rex {
        field: String,
        expression: Expression,
    },
    Rename(Vec<(String, String)>),
    /// Rounds `_time` down to a multiple of this many seconds.
    Bin(i64),
    Table(Vec<String>),
    Aggregate(Aggregate),
    Sort(Vec<SortKey>),
    Dedup(Vec<String>),
    Head(usize),
}

#[derive(Debug, Clone)]
pub struct SortKey {
    pub field: String,
    pub descending: bool,
}

#[derive(Debug, Clone)]
pub struct Aggregate {
    pub measures: Vec<Measure>,
    pub by: Vec<String>,
    pub layout: Layout,
}

#[derive(Debug, Clone)]
pub enum Layout {
    Stats,
    /// The span is in seconds; with none, one is chosen to suit the window.
    Timechart {
        span: Option<i64>,
        limit: usize,
    },
    /// The first `within` fields of `by` divide the rows, and each division has its own ranking.
    Top {
        limit: usize,
        rare: bool,
        within: usize,
    },
}

#[derive(Debug, Clone)]
pub struct Measure {
    pub column: String,
    pub function: Function,
    /// Empty for a count of events.
    pub field: String,
}

#[derive(Debug, Clone)]
pub enum Function {
    /// Of the events that pass.
    Count(Filter),
    Distinct,
    Values,
    Sum,
    Average,
    Min,
    Max,
    Percentile(f64),
    Earliest,
    Latest,
}

impl Filter {
    pub fn is_everything(&self) -> bool {
        matches!(self, Self::All(parts) if parts.is_empty())
    }

    /// Every term and test, however it is combined.
    pub fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::leaves).collect(),
            Self::Not(inner) => inner.leaves(),
            leaf => vec![leaf],
        }
    }
}

impl Search {
    /// Every term and test, wherever it stands.
    pub fn tests(&self) -> impl Iterator<Item = &Filter> {
        let later = self.stages.iter().flat_map(|stage| match stage {
            Stage::Where(filter) => vec![filter],
            Stage::Aggregate(aggregate) => (aggregate.measures.iter())
                .filter_map(
                    |it| if let Function::Count(of) = &it.function { Some(of) } else { None },
                )
                .collect(),
            _ => Vec::new(),
        });
        [&self.filter].into_iter().chain(later).flat_map(Filter::leaves)
    }

    /// The fields that it reads.
    pub fn fields(&self) -> BTreeSet<&str> {
        let tested = self
            .tests()
            .filter_map(|test| if let Filter::Field(name, _) = test { Some(name) } else { None });
        let read = self.stages.iter().flat_map(|stage| match stage {
            Stage::Rex { field, .. } => vec![field],
            Stage::Rename(names) => names.iter().map(|(old, _)| old).collect(),
            Stage::Table(fields) | Stage::Dedup(fields) => fields.iter().collect(),
            Stage::Aggregate(Aggregate { by, measures, .. }) => {
                let measured =
                    measures.iter().filter(|it| !matches!(it.function, Function::Count(_)));
                by.iter().chain(measured.map(|measure| &measure.field)).collect()
            }
            Stage::Sort(keys) => keys.iter().map(|key| &key.field).collect(),
            Stage::Where(_) | Stage::Bin(_) | Stage::Head(_) => Vec::new(),
        });
        tested.chain(read).map(String::as_str).collect()
    }
}

impl Stage {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Where(_) => "where",
            Self::Rex { .. } => "rex",
            Self::Rename(_) => "rename",
            Self::Bin(_) => "bin",
            Self::Table(_) => "table",
            Self::Aggregate(Aggregate { layout: Layout::Stats, .. }) => "stats",
            Self::Aggregate(Aggregate { layout: Layout::Timechart { .. }, .. }) => "timechart",
            Self::Aggregate(Aggregate { layout: Layout::Top { .. }, .. }) => "top",
            Self::Sort(_) => "sort",
            Self::Dedup(_) => "dedup",
            Self::Head(_) => "head",
        }
    }
}

impl Aggregate {
    /// Whether counts by group are all that it needs.
    pub fn only_counts(&self) -> bool {
        self.measures
            .iter()
            .all(|measure| matches!(&measure.function, Function::Count(of) if of.is_everything()))
    }
}

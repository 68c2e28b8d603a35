//! Evidence as records: each series, pattern, row or alert with whom it belongs to and what it
//! shows. A fact must hold in one record, which keeps a number with its owner.

mod build;
mod course;

use std::cell::OnceCell;

pub use build::records;
pub use course::Course;

use super::reading::{
    amounts::Dimension,
    figures::{self, Phase, Stat},
    times::Stamp,
    tokens::{self, Kind},
    words::{self, Topics},
};
use crate::{
    analysis::units::{Quantity, Unit},
    domain::{Level, Timestamp},
};

/// What a track measures, and in what.
#[derive(Debug, Clone, Copy)]
pub struct Gauge {
    pub topics: Topics,
    pub percentile: Option<u32>,
    /// None when the evidence does not say.
    pub dimension: Option<Dimension>,
    /// A value times this is in the base unit, for a rate that of one second.
    pub scale: f64,
    pub rate: bool,
}

impl Gauge {
    pub fn counting(topics: Topics) -> Self {
        Self {
            topics,
            percentile: None,
            dimension: Some(Dimension::Plain),
            scale: 1.0,
            rate: false,
        }
    }

    /// `name` is a metric's name, a query or a column's heading.
    fn named(name: &str, unit: Unit) -> Self {
        let (dimension, rate) = match unit.quantity {
            Quantity::Plain | Quantity::UnixTime => (None, false),
            Quantity::PerSecond => (Some(Dimension::Plain), true),
            Quantity::Seconds => (Some(Dimension::Seconds), false),
            Quantity::Bytes => (Some(Dimension::Bytes), false),
            Quantity::BytesPerSecond => (Some(Dimension::Bytes), true),
            Quantity::Ratio => (Some(Dimension::Fraction), false),
            Quantity::Cores => (Some(Dimension::Cores), false),
        };
        let mut topics = Topics::of(name);
        if dimension == Some(Dimension::Seconds) && !topics.meets(Topics::CPU) {
            topics = topics | Topics::LATENCY;
        }
        let percentile = words::parts(name).iter().find_map(|part| words::percentile(part));
        Self { topics, percentile, dimension, scale: unit.scale, rate }
    }
}

#[derive(Debug, Clone)]
pub struct Track {
    pub gauge: Gauge,
    pub values: Vec<(Phase, Stat, f64)>,
    /// Levels before and after a change.
    pub shifts: Vec<(f64, f64)>,
    /// For a number in a text, the word that follows it.
    pub noun: Option<String>,
    /// Worked out from counts, so a bare number does not mean it.
    pub is_derived_rate: bool,
}

impl Track {
    fn new(gauge: Gauge) -> Self {
        Self { gauge, values: Vec::new(), shifts: Vec::new(), noun: None, is_derived_rate: false }
    }

    fn count(topics: Topics, count: f64) -> Self {
        Self {
            values: vec![(Phase::Any, Stat::Count, count)],
            ..Self::new(Gauge::counting(topics))
        }
    }
}

#[derive(Default)]
pub struct Record {
    /// Lower case, as are `labels` and `text`.
    pub owners: Vec<String>,
    pub labels: Vec<(String, String)>,
    /// All that can be quoted from it, a line for each part.
    pub text: String,
    pub level: Level,
    /// It sums up other records.
    pub total: bool,
    pub began: Option<Timestamp>,
    pub moments: Vec<Timestamp>,
    pub courses: Vec<Course>,
    tracks: Vec<Track>,
    /// The part of its text whose numbers and times count as its own.
    prose: String,
    read: OnceCell<(Vec<Track>, Vec<Stamp>)>,
}

const MAX_PROSE_CHARS: usize = 4000;

impl Record {
    pub fn tracks(&self, named: &[Stamp]) -> Vec<Track> {
        let mut tracks = self.tracks.clone();
        tracks.extend(self.courses.iter().flat_map(|course| course.tracks(named)));
        tracks
    }

    /// The numbers and times that its text spells out.
    pub fn written(&self) -> &(Vec<Track>, Vec<Stamp>) {
        self.read.get_or_init(|| read(&self.prose, Topics::NONE))
    }

    pub fn topics(&self) -> Topics {
        let gauges = self.tracks.iter().map(|track| track.gauge);
        let gauges = gauges.chain(self.courses.iter().map(|course| course.gauge));
        gauges.fold(Topics::NONE, |all, gauge| all | gauge.topics)
    }

    pub fn is_series(&self) -> bool {
        self.prose.is_empty() && !self.courses.is_empty()
    }

    /// Whether `code` is a selector such as `up{job="cart"}` or `rate(x[5m])` that fits it.
    pub fn matches_selector(&self, code: &str) -> bool {
        let terms = code.split(|c: char| !c.is_alphanumeric() && !"_-./".contains(c));
        code.contains(['=', '(', '{'])
            && (!code.contains(' ') || self.is_series())
            && terms
                .filter(|term| !term.is_empty())
                .all(|term| words::stands_in(&self.text, &plain(term)))
    }

    /// Whether it holds these words in this order. `…` and `<*>` stand for what was left out.
    pub fn holds_quote(&self, quote: &str) -> bool {
        let quote = plain(quote).replace("...", "…").replace("<*>", "…");
        let pieces = quote.split('…').map(|piece| piece.trim_matches([' ', '.', ',', ';', ':']));
        let pieces: Vec<_> = pieces.filter(|piece| !piece.is_empty()).collect();
        match pieces[..] {
            [whole] if !quote.contains('…') => words::stands_in(&self.text, whole),
            _ => self.text.lines().any(|line| {
                pieces
                    .iter()
                    .try_fold(line, |rest, piece| Some(rest.split_once(piece)?.1))
                    .is_some()
            }),
        }
    }
}

/// Lower case, with single spaces and one kind of quotation mark.
pub fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        plain.push_str(if plain.is_empty() { "" } else { " " });
        plain.push_str(word);
    }
    if plain.contains(['"', '`']) || !plain.is_ascii() {
        plain = plain.replace(['"', '`', '“', '”', '‘', '’'], "'");
    }
    plain.to_lowercase()
}

fn read(prose: &str, topics: Topics) -> (Vec<Track>, Vec<Stamp>) {
    let tokens = tokens::of_evidence(&prose[..prose.floor_char_boundary(MAX_PROSE_CHARS)]);
    let mut tracks: Vec<Track> = Vec::new();
    for figure in (0..tokens.len()).filter_map(|at| figures::read(&tokens, at)) {
        let amount = &figure.amount;
        let Some(&(dimension, size)) = amount.units.first() else { continue };
        let dimension = (!amount.is_bare()).then_some(dimension);
        let scale = size / amount.per.unwrap_or(1.0);
        let gauge =
            Gauge { dimension, scale, rate: amount.per.is_some(), ..Gauge::counting(topics) };
        let earlier = tracks.last().filter(|_| figure.phase == Phase::After).and_then(|track| {
            let (phase, _, value) = track.values.first()?;
            (*phase != Phase::After).then(|| value * track.gauge.scale / scale)
        });
        // Only a pair says which came first: "after 5 s" is no level after a change.
        let paired = earlier.is_some()
            || figure.phase == Phase::Before && words::among(&figure.noun, "→ to");
        tracks.push(Track {
            values: vec![(
                if paired { figure.phase } else { Phase::Any },
                Stat::Any,
                amount.number,
            )],
            shifts: earlier.map(|before| (before, amount.number)).into_iter().collect(),
            noun: Some(figure.noun),
            ..Track::new(gauge)
        });
    }
    let stamp =
        |token: &tokens::Token| if let Kind::Time(stamp) = token.kind { Some(stamp) } else { None };
    (tracks, tokens.iter().filter_map(stamp).collect())
}

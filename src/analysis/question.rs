//! What the page and the question are about. They set the focus, and are no evidence.

use std::sync::LazyLock;

use chrono::{NaiveTime, TimeDelta};
use regex::Regex;

use super::{
    input::AnalysisInput,
    measure::{Measure, has_word},
    naming::{complained_about, resolve_entity},
    topology::{EntityIndex, Topology},
};
use crate::domain::{Alert, Aspect, Timestamp};

#[derive(Debug, Default)]
pub struct Question {
    pub page: Option<Alert>,
    pub paged_entity: Option<EntityIndex>,
    pub named_entities: Vec<EntityIndex>,
    /// The subject of a complaint such as "why is cart slow?", if no source has a similar name.
    pub unknown_subject: Option<String>,
    /// The aspect that the page, or else the question, complains of.
    pub complaint: Option<Aspect>,
    /// A time of day in the question that lies in the window.
    pub time: Option<Timestamp>,
    pub is_about_past: bool,
    /// It has the form "why is cart failing?", which asserts a fault.
    pub is_complaint: bool,
}

impl Question {
    pub fn new(input: &AnalysisInput, topology: &Topology) -> Self {
        let (text, page) = (&input.inquiry.question, input.page());
        let paged_id = page.as_ref().and_then(|page| resolve_entity(&page.labels));
        let is_unknown = |subject: &&str| {
            let subject = subject.to_lowercase();
            let mut names = topology.iter().map(|(_, entity)| entity.name.to_lowercase());
            !names.any(|name| name.contains(&subject) || subject.starts_with(&name))
        };
        let asked = has_word(text, "slow* latenc*").then_some(Aspect::Latency);
        Self {
            paged_entity: paged_id.and_then(|entity| topology.find_by_name(&entity.name)),
            named_entities: topology.find_mentioned(text),
            unknown_subject: complained_about(text).filter(is_unknown).map(str::to_owned),
            complaint: page.as_ref().and_then(get_paged_aspect).or(asked),
            time: find_time(input),
            is_about_past: has_word(text, "did happened earlier ago caused went"),
            is_complaint: complained_about(text).is_some(),
            page,
        }
    }

    /// Returns the entities that the question names, or else the paged one.
    pub fn list_focus(&self) -> Vec<EntityIndex> {
        match self.named_entities[..] {
            [] => self.paged_entity.into_iter().collect(),
            _ => self.named_entities.clone(),
        }
    }

    /// Whether someone has reported a problem, as opposed to asking whether there is one.
    pub fn has_complaint(&self) -> bool {
        self.page.is_some() || !self.named_entities.is_empty()
    }
}

/// Returns `None` for an alert whose healthy level only its author knows, such as a queue's.
pub fn get_paged_aspect(page: &Alert) -> Option<Aspect> {
    match Measure::of(&page.name) {
        Measure::Up | Measure::Restarts | Measure::Traffic => Some(Aspect::Availability),
        Measure::Errors | Measure::Success => Some(Aspect::Errors),
        Measure::Latency => Some(Aspect::Latency),
        Measure::Cpu | Measure::Memory => Some(Aspect::Saturation),
        Measure::Pressure | Measure::Headroom | Measure::Other => None,
    }
}

/// Reads "at 03:14" as UTC, which is how reports give times.
fn find_time(input: &AnalysisInput) -> Option<Timestamp> {
    static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("(?:at|around) ([0-9]{1,2}:[0-9]{2})").expect("a valid pattern")
    });
    let (text, window) = (&input.inquiry.question, input.inquiry.window);
    let clock = text.contains(':').then(|| CLOCK.captures(text))??;
    let time = NaiveTime::parse_from_str(&clock[1], "%H:%M").ok()?;
    let today = window.end.date_naive().and_time(time).and_utc();
    [today, today - TimeDelta::days(1)].into_iter().find(|time| window.contains(*time))
}

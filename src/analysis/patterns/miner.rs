//! Counts events by pattern and time. Miners that saw different events can be merged.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    hash::{Hash, Hasher},
};

use foldhash::{HashMap, HashSet};

use super::{
    cluster::{Message, cluster},
    constants::Constants,
    duration::{find_duration_tokens, parse_duration_tokens},
    headline::{shorten, truncate_line, write_headline, write_line_headline},
    requests::Requests,
    route::{collapse_routes, write_route},
    shapes::{Shape, Shapes},
    subject::{find_subject, may_have_subject},
    timeline::{Counts, Durations, Timeline},
    tokens,
};
use crate::domain::{
    Level, LogEvent, LogLine, LogPattern, LogPatterns, LogReadability, Redact, Redactor, Timestamp,
    Window,
};

/// The number of shapes kept apart. Each higher level gets more, so that noise displaces no error.
const SHAPE_CAPACITY: usize = 8000;
/// The service of the lines that exceed the capacity even as one pattern of their own service.
const OTHERS: &str = "(others)";
/// For each service, level and status. Lines of further routes and subjects are grouped without.
const MAX_ROUTES_AND_SUBJECTS: usize = 500;
/// Examples are kept whole until they total this size, and are shortened from then on.
const WHOLE_EXAMPLES_BYTES: usize = 8 << 20;
const MAX_EXAMPLE_BYTES: usize = 32 << 10;

pub struct Miner<'a> {
    window: Window,
    redactor: &'a (dyn Redactor + Sync),
    shapes: Shapes,
    /// Indexed by shape id.
    statistics: Vec<ShapeStatistics>,
    families: HashSet<u64>,
    /// The number of routes and subjects of each service, level and status.
    subfamily_counts: HashMap<u64, usize>,
    timeline: Timeline,
    requests: Requests,
    headline: String,
    route: String,
    example_bytes: usize,
    lumped_count: u64,
    /// False once lines have been counted without being seen, so that no request is known whole.
    saw_all: bool,
}

/// How much of its lines an event represents.
#[derive(Clone, Copy, PartialEq)]
enum Fidelity {
    Exact,
    /// They have its template, and possibly other values.
    Template,
    ServiceAndLevel,
}

struct ShapeStatistics {
    key: u64,
    status: Option<u16>,
    route: Option<String>,
    subject: Option<String>,
    /// The lifecycle words of a line with a subject.
    event: String,
    /// Masked before it is split, or a template could hold a secret without what gives it away.
    headline: String,
    constants: Constants,
    duration_tokens: u128,
    may_have_subject: bool,
    example: LogLine,
    count: u64,
    counts: Counts,
    durations: Option<Box<Durations>>,
    first: Option<Timestamp>,
    last: Option<Timestamp>,
}

impl<'a> Miner<'a> {
    pub fn new(window: Window, redactor: &'a (dyn Redactor + Sync)) -> Self {
        let (shapes, statistics, families, subfamily_counts, requests) = Default::default();
        Self {
            window,
            redactor,
            shapes,
            statistics,
            families,
            subfamily_counts,
            timeline: Timeline::new(window.end),
            requests,
            headline: String::new(),
            route: String::new(),
            example_bytes: 0,
            lumped_count: 0,
            saw_all: true,
        }
    }

    pub fn add(&mut self, event: &LogEvent) {
        self.count_lines(event, event.at, 1, Fidelity::Exact);
    }

    /// Takes in lines that were counted elsewhere. If they are not `alike`, the example stands
    /// only for their service and level.
    pub fn add_counted(&mut self, example: &LogEvent, counts: &[(Timestamp, u64)], alike: bool) {
        self.saw_all = false;
        let fidelity = if alike { Fidelity::Template } else { Fidelity::ServiceAndLevel };
        for (at, count) in counts {
            let count = u32::try_from(*count).unwrap_or(u32::MAX);
            self.count_lines(example, Some(*at), count, fidelity);
        }
    }

    fn count_lines(
        &mut self,
        event: &LogEvent,
        at: Option<Timestamp>,
        count: u32,
        mut fidelity: Fidelity,
    ) {
        let age = at.map(|at| self.timeline.age(at));
        age.into_iter().for_each(|age| self.cover(age));
        let attributes = write_headline(&event.message, event.fields.iter(), &mut self.headline);
        let mut status = attributes.status.filter(|status| match fidelity {
            Fidelity::Exact => true,
            Fidelity::Template => *status >= 400,
            Fidelity::ServiceAndLevel => false,
        });
        let severity = (event.level as usize).saturating_sub(Level::Info as usize);
        let capacity = SHAPE_CAPACITY + SHAPE_CAPACITY / 2 * severity;
        let mut service = event.service.as_str();
        let mut family = hash_value((service, event.level, status));
        if self.statistics.len() >= capacity + capacity / 2 && !self.families.contains(&family) {
            (service, status, fidelity) = (OTHERS, None, Fidelity::ServiceAndLevel);
            family = hash_value((service, event.level, status));
        }
        // The headline is borrowed by its shape, so it is moved out while `self` is changed.
        let headline = std::mem::take(&mut self.headline);
        let (shape, text, has_subfamily) = match fidelity {
            Fidelity::Exact => {
                self.find_shape(family, service, &headline, attributes.target, capacity)
            }
            Fidelity::Template => (self.shapes.of(family, &headline, capacity), &*headline, false),
            Fidelity::ServiceAndLevel => (self.shapes.lump(family), &*headline, false),
        };
        let (shape_id, is_lumped) = (shape.id, shape.shared == Some(0));
        let tokens = self.shapes.get_tokens();
        if shape.is_new {
            self.families.insert(family);
            let mut example = LogLine { service: service.to_owned(), ..event.to_line() };
            example.redact(self.redactor);
            let mut new = ShapeStatistics::new(shape.key, example, status, has_subfamily);
            new.may_have_subject = may_have_subject(text, tokens);
            new.headline = shape.common(text, new.headline);
            if fidelity == Fidelity::Exact && shape.shared.is_none() {
                new.constants = Constants::new(text, tokens);
                new.duration_tokens = find_duration_tokens(text, tokens, status.is_some());
            }
            if self.example_bytes < WHOLE_EXAMPLES_BYTES * (1 + severity) {
                let limit = MAX_EXAMPLE_BYTES;
                self.example_bytes += truncate_line(&mut new.example, limit, limit / 2, limit);
            } else {
                shorten(&mut new.example);
            }
            self.statistics.push(new);
        }
        let statistics = &mut self.statistics[shape_id];
        statistics.record_lines(count.into(), at, at);
        match fidelity {
            Fidelity::Exact => statistics.constants.update(text, tokens),
            _ => statistics.constants = Constants::default(),
        }
        self.lumped_count += if is_lumped { count.into() } else { 0 };
        if let Some((at, age)) = at.zip(age) {
            self.timeline.add(&mut statistics.counts, age, count);
            let seconds = (attributes.duration_seconds)
                .or_else(|| parse_duration_tokens(text, tokens, statistics.duration_tokens));
            if let Some(seconds) = seconds.filter(|_| fidelity == Fidelity::Exact) {
                self.timeline.add(
                    statistics.durations.get_or_insert_default(),
                    age,
                    seconds.into(),
                );
            }
            if let Some(id) = attributes.request_id.or(shape.request) {
                self.requests.add(id, at, shape_id);
            }
        }
        self.headline = headline;
    }

    /// Returns the shape of `headline`, the text that it was computed from, and whether its family
    /// is refined by a route or a subject.
    fn find_shape<'h>(
        &mut self,
        family: u64,
        service: &str,
        headline: &'h str,
        target: Option<&str>,
        capacity: usize,
    ) -> (Shape<'h>, &'h str, bool) {
        self.route.clear();
        target.into_iter().for_each(|target| write_route(target, &mut self.route));
        let has_route = !self.route.is_empty();
        let mut subfamily = if has_route { hash_value((family, &self.route)) } else { family };
        if let Ok(shape) = self.shapes.find(subfamily, headline)
            && !self.statistics[shape.id].may_have_subject
        {
            return (shape, headline, has_route);
        }
        let mut text = headline;
        if let Some(subject) = find_subject(service, headline) {
            subfamily = hash_value((subfamily, subject.name, subject.event));
            text = &headline[..subject.headline_length];
        }
        if subfamily != family && !self.families.contains(&subfamily) {
            let count = self.subfamily_counts.entry(family).or_default();
            if *count < MAX_ROUTES_AND_SUBJECTS && self.statistics.len() < capacity {
                *count += 1;
                self.families.insert(subfamily);
            } else {
                subfamily = family;
            }
        }
        (self.shapes.of(subfamily, text, capacity), text, subfamily != family)
    }

    fn cover(&mut self, age: u64) {
        if let Some(narrower) = self.timeline.cover(age) {
            for statistics in &mut self.statistics {
                let (counts, durations) = statistics.take_series();
                statistics.add_series(&self.timeline, &narrower, &counts, durations.as_deref());
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.timeline.ages().for_each(|age| self.cover(age));
        let mut ids = Vec::new();
        for mut statistics in other.statistics {
            let (id, is_new) = self.shapes.number(statistics.key);
            let (counts, durations) = statistics.take_series();
            match is_new {
                true => self.statistics.push(statistics),
                false => self.statistics[id].merge(statistics),
            }
            let durations = durations.as_deref();
            self.statistics[id].add_series(&self.timeline, &other.timeline, &counts, durations);
            ids.push(id);
        }
        self.requests.merge(other.requests, &ids);
        self.lumped_count += other.lumped_count;
    }

    /// Why the patterns do not tell every kind of line apart, if they do not.
    pub fn gap(&self) -> Option<String> {
        let lumped = self.lumped_count;
        (lumped > 0).then(|| format!("{lumped} lines were too many to tell apart, and are counted by service and level under the pattern `<*>`"))
    }

    /// Patterns are sorted by level, then by count, both descending.
    pub fn finish(self) -> LogPatterns {
        let mut shapes: Vec<_> = self.statistics.into_iter().enumerate().collect();
        shapes.sort_unstable_by_key(|(_, shape)| (shape.first, shape.key));
        let mut routes: Vec<_> = (shapes.iter_mut())
            .filter_map(|(_, shape)| Some((shape.example.service.as_str(), shape.route.as_mut()?)))
            .collect();
        collapse_routes(&mut routes);
        let templates = cluster(shapes.iter().map(|(_, shape)| shape.to_message()));
        let mut patterns: Vec<_> = templates
            .into_iter()
            .filter_map(|template| {
                let members = template.members.iter().map(|index| &shapes[*index]);
                let (ids, members): (Vec<usize>, Vec<_>) =
                    members.map(|(id, shape)| (id, shape)).unzip();
                Some((build_pattern(template.text, &members, &self.timeline)?, ids))
            })
            .collect();
        patterns
            .sort_by_key(|(pattern, _)| Reverse((pattern.level.max(Level::Info), pattern.count)));
        let mut pattern_indexes = vec![0; shapes.len()];
        for (index, (_, ids)) in patterns.iter().enumerate() {
            ids.iter().for_each(|id| pattern_indexes[*id] = index);
        }
        let patterns: Vec<_> = patterns.into_iter().map(|(pattern, _)| pattern).collect();
        LogPatterns {
            span: self.timeline.span().unwrap_or(self.window),
            paths: match self.saw_all {
                true => self.requests.paths(&pattern_indexes, &self.timeline),
                false => Vec::new(),
            },
            total_lines: patterns.iter().map(|pattern| pattern.count).sum(),
            total_patterns: patterns.len(),
            readability: measure_readability(&patterns),
            patterns,
        }
    }
}

fn build_pattern(
    template: String,
    members: &[&ShapeStatistics],
    timeline: &Timeline,
) -> Option<LogPattern> {
    let oldest = members.first()?;
    let (mut counts, mut durations) = (Counts::default(), None);
    for member in members {
        timeline.add_all(&mut counts, timeline, &member.counts);
        if let Some(sums) = &member.durations {
            timeline.add_all(durations.get_or_insert_default(), timeline, sums);
        }
    }
    let sums = durations.iter().flat_map(|durations| timeline.buckets(durations));
    Some(LogPattern {
        service: oldest.example.service.clone(),
        level: oldest.example.level,
        template,
        status: oldest.status,
        route: oldest.route.clone(),
        subject: oldest.subject.clone(),
        count: members.iter().map(|member| member.count).sum(),
        buckets: timeline.buckets(&counts),
        durations: sums.map(|sum| sum.get_mean()).collect(),
        first: members.iter().filter_map(|member| member.first).min(),
        last: members.iter().filter_map(|member| member.last).max(),
        example: oldest.example.clone(),
    })
}

/// One entry for each service. A source that reads files replaces these with its own.
fn measure_readability(patterns: &[LogPattern]) -> Vec<LogReadability> {
    let mut by_service: BTreeMap<&str, LogReadability> = BTreeMap::new();
    for pattern in patterns {
        let entry = by_service.entry(&pattern.service).or_insert_with(|| LogReadability {
            service: pattern.service.clone(),
            ..LogReadability::default()
        });
        entry.line_count += pattern.count;
        entry.timed_count += pattern.buckets.iter().copied().map(u64::from).sum::<u64>();
        if pattern.level != Level::Unknown || pattern.status.is_some() {
            entry.classified_count += pattern.count;
        } else if entry.sample.is_none() {
            entry.set_sample(&pattern.example.message);
        }
    }
    by_service.into_values().collect()
}

impl ShapeStatistics {
    /// The route and subject are read again from `example`, which is masked.
    fn new(key: u64, example: LogLine, status: Option<u16>, has_subfamily: bool) -> Self {
        let (mut headline, mut route) = (String::new(), String::new());
        let target = write_line_headline(&example, &mut headline).target;
        target.into_iter().for_each(|target| write_route(target, &mut route));
        let subject = find_subject(&example.service, &headline);
        let length = subject.as_ref().map_or(headline.len(), |subject| subject.headline_length);
        let subject = subject.filter(|_| has_subfamily);
        Self {
            key,
            status,
            route: Some(route).filter(|route| has_subfamily && !route.is_empty()),
            event: subject.as_ref().map_or_default(|subject| subject.event.concat()),
            subject: subject.map(|subject| subject.name.to_owned()),
            headline: headline[..length].to_owned(),
            constants: Constants::default(),
            duration_tokens: 0,
            may_have_subject: false,
            example,
            count: 0,
            counts: Counts::default(),
            durations: None,
            first: None,
            last: None,
        }
    }

    fn to_message(&self) -> Message<'_> {
        let Self { example, status, route, subject, event, .. } = self;
        Message {
            family: hash_value((&example.service, example.level, status, route, subject, event)),
            text: &self.headline,
            constants: Some(&self.constants),
            line_count: self.count,
        }
    }

    fn record_lines(&mut self, count: u64, first: Option<Timestamp>, last: Option<Timestamp>) {
        self.count += count;
        if first.is_some() && (self.first.is_none() || first < self.first) {
            self.first = first;
        }
        self.last = self.last.max(last);
    }

    fn take_series(&mut self) -> (Counts, Option<Box<Durations>>) {
        (std::mem::take(&mut self.counts), self.durations.take())
    }

    /// Adds series that were recorded on `source`, a timeline that `timeline` covers.
    fn add_series(
        &mut self,
        timeline: &Timeline,
        source: &Timeline,
        counts: &Counts,
        durations: Option<&Durations>,
    ) {
        timeline.add_all(&mut self.counts, source, counts);
        if let Some(durations) = durations {
            timeline.add_all(self.durations.get_or_insert_default(), source, durations);
        }
    }

    fn merge(&mut self, other: Self) {
        self.record_lines(other.count, other.first, other.last);
        self.constants.merge(&other.constants);
        if other.example.at < self.example.at {
            (self.example, self.headline) = (other.example, other.headline);
        }
    }
}

fn hash_value(value: impl Hash) -> u64 {
    let mut hasher = tokens::hasher();
    value.hash(&mut hasher);
    hasher.finish()
}

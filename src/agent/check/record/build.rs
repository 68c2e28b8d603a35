//! The records of each kind of data.

use std::collections::BTreeMap;

use super::{Course, Gauge, Record, Track, plain, read};
use crate::{
    agent::check::reading::{
        figures::{Phase, Stat},
        names::Services,
        words::{self, Topics},
    },
    analysis::{naming, units::Unit},
    domain::{
        Alert, Data, Labels, Level, LogLine, LogPatterns, MetricData, Observation, Point, Query,
        Series, Table, Timestamp, TraceSlice, TraceSummary,
    },
    packs::metrics::has_failure_pattern,
    query::promql,
};

pub fn records(seen: &Observation, services: &Services) -> Vec<Record> {
    let query = seen.request.query.to_string();
    let mut records = match &seen.data {
        Data::None => Vec::new(),
        Data::Metrics(data) => metrics(data, &query),
        Data::Logs(data) => {
            patterns(&data.summary).into_iter().chain(data.lines.iter().map(line)).collect()
        }
        Data::Patterns(data) => patterns(data),
        Data::Table(data) => table(data, &query),
        Data::Traces(summary) => traces(summary),
        Data::Alerts(found) => alerts(found),
        Data::Changes(changes) => counted(changes, Topics::CHANGES, |change| {
            let mut record = Record::saying(&change.summary).labelled(&change.labels);
            record.say(&format!("{:?} change", change.kind));
            record.owners.extend(change.service.iter().map(|name| name.to_lowercase()));
            record.began = Some(change.at);
            (format!("{:?}", change.kind), record)
        }),
        Data::Targets(targets) => counted(targets, Topics::ITEMS, |target| {
            let state = if target.up { "up" } else { "down" };
            let mut record = Record::saying(&target.last_error).labelled(&target.labels);
            record.say(state);
            (state.to_owned(), record)
        }),
        Data::Catalog(items) => counted(items, Topics::NONE, |metric| {
            (String::new(), Record::saying(&format!("{} {}", metric.name, metric.help)))
        }),
        Data::Rules(rules) => counted(rules, Topics::ITEMS, |rule| {
            (String::new(), Record::saying(&format!("{}: {}", rule.name, rule.expression)))
        }),
        Data::Runbooks(runbooks) => (runbooks.iter())
            .flat_map(|runbook| {
                let sections = runbook.sections.iter().flat_map(|it| [&it.heading, &it.body]);
                [&runbook.title, &runbook.location].into_iter().chain(sections)
            })
            .map(|text| Record::saying(text))
            .collect(),
        Data::Recalled(incidents) => counted(incidents, Topics::NONE, |past| {
            let mut record = Record::saying(&format!(
                "{} {}; {}; {}",
                past.id, past.title, past.cause, past.fix
            ));
            record.began = Some(past.when);
            (String::new(), record)
        }),
        Data::Text(text) => text.lines().map(Record::saying).collect(),
    };
    // A query that selects one service and sums its label away is still about that service.
    let asked =
        services.mentioned(&query).filter(|_| !query.contains("!=") && !query.contains("!~"));
    let asked: Vec<_> = asked.collect();
    let selects = matches!(seen.data, Data::Metrics(_) | Data::Table(_));
    for record in &mut records {
        let values = record.labels.iter().map(|label| &label.1).chain(&record.owners);
        let known: Vec<_> =
            values.filter_map(|value| services.behind(value)).map(String::from).collect();
        record.owners.extend(known);
        if record.owners.is_empty() && selects && asked.len() == 1 {
            record.owners.clone_from(&asked);
        }
        if selects || !matches!(seen.request.query, Query::Logs { .. }) && record.total {
            record.say(&query);
        }
    }
    records
}

impl Record {
    pub fn saying(prose: &str) -> Self {
        Self { text: plain(prose), prose: format!("{prose} "), ..Self::default() }
    }

    pub fn at(self, moment: Timestamp) -> Self {
        Self { moments: vec![moment], ..self }
    }

    fn say(&mut self, text: &str) {
        self.text.push('\n');
        self.text.push_str(&plain(text));
    }

    fn labelled(mut self, labels: &Labels) -> Self {
        for (name, value) in labels {
            self.say(&format!("{name}={value}"));
            self.labels.push((name.to_lowercase(), value.to_lowercase()));
        }
        self.owners.extend(naming::subject(labels).map(str::to_lowercase));
        self
    }

    fn owned_by(mut self, service: &str) -> Self {
        self.owners.insert(0, service.to_lowercase());
        self.say(service);
        self
    }

    fn total(topics: Topics, count: usize) -> Self {
        Self { total: true, tracks: vec![Track::count(topics, count as f64)], ..Self::default() }
    }
}

/// The items, and how many there are: in all, of each kind, and of each service.
fn counted<T>(items: &[T], topics: Topics, read: impl Fn(&T) -> (String, Record)) -> Vec<Record> {
    let (kinds, mut records): (Vec<_>, Vec<_>) = items.iter().map(read).unzip();
    let mut counts: BTreeMap<(&str, Option<String>), usize> = BTreeMap::new();
    for (kind, record) in kinds.iter().zip(&records) {
        let mut kinds = vec!["", kind.as_str()];
        kinds.dedup();
        for kind in kinds {
            *counts.entry((kind, None)).or_default() += 1;
            if let Some(owner) = record.owners.first() {
                *counts.entry((kind, Some(owner.clone()))).or_default() += 1;
            }
        }
    }
    records.extend(counts.into_iter().map(|((kind, owner), count)| Record {
        owners: owner.into_iter().collect(),
        text: plain(kind),
        ..Record::total(topics, count)
    }));
    records
}

fn alerts(alerts: &[Alert]) -> Vec<Record> {
    counted(alerts, Topics::ALERTS, |alert| (format!("{:?}", alert.state), Record::of_alert(alert)))
}

impl Record {
    pub fn of_alert(alert: &Alert) -> Self {
        let notes: Vec<_> = alert.annotations.values().map(String::as_str).collect();
        let mut record = Self::saying(&notes.join(" ; ")).labelled(&alert.labels);
        record.say(&format!("{} alert {:?}", alert.name, alert.state));
        (record.began, record.moments) = (Some(alert.starts_at), Vec::from_iter(alert.ended_at));
        if alert.episodes > 1 {
            record.tracks.push(Track::count(Topics::NONE, f64::from(alert.episodes)));
        }
        record
    }
}

fn metrics(data: &MetricData, query: &str) -> Vec<Record> {
    let unit = Unit::of_query(query);
    let mut name = promql::metric_names(query).join(" ");
    if ["=~\"5", "=\"5", "error", "fail"].iter().any(|sign| query.contains(sign))
        || has_failure_pattern(query)
    {
        name.push_str(" errors");
    }
    let quantile =
        query.split_once("histogram_quantile(").and_then(|(_, rest)| rest.split(',').next());
    let each = data.series.iter().map(|one| series(one, &name, unit, quantile));
    each.chain([Record::total(Topics::ITEMS, data.total_series)]).collect()
}

fn series(series: &Series, name: &str, unit: Unit, quantile: Option<&str>) -> Record {
    let label = |name: &str| series.labels.get(name).map(String::as_str);
    let mut gauge =
        Gauge::named(label("__name__").unwrap_or(name), unit.for_series(&series.labels));
    let quantile = label("quantile").or(quantile).and_then(|text| text.trim().parse::<f64>().ok());
    gauge.percentile = gauge.percentile.or(quantile.map(|share| (share * 1000.0).round() as u32));
    for value in series.labels.values() {
        let failing = value.len() == 3 && value.starts_with(['4', '5'])
            || words::among(value, "error failed failure");
        if failing && !gauge.topics.is_empty() {
            gauge.topics = gauge.topics | Topics::ERRORS;
        }
    }
    let course = Course::new(gauge, series.points.iter().copied(), false);
    Record { courses: vec![course], ..Record::default() }.labelled(&series.labels)
}

fn level_topics(level: Level) -> Topics {
    match level {
        Level::Error | Level::Fatal => Topics::LINES | Topics::ERRORS,
        Level::Warn => Topics::LINES | Topics::WARNINGS,
        _ => Topics::LINES,
    }
}

fn line(line: &LogLine) -> Record {
    let mut record = Record::saying(&line.message).owned_by(&line.service);
    for (name, value) in &line.fields {
        record.say(&format!("{name}={value}"));
        record.prose.push_str(&format!("; {name}={value} "));
    }
    record.say(&format!("{:?}", line.level));
    Record { level: line.level, moments: Vec::from_iter(line.at), ..record }
}

fn patterns(data: &LogPatterns) -> Vec<Record> {
    let course = |topics: Topics, buckets: &[f64]| {
        let slice = data.span.length() / buckets.len().max(1) as i32;
        let point =
            |(at, &value): (usize, &f64)| Point { at: data.span.start + slice * at as i32, value };
        Course::new(Gauge::counting(topics), buckets.iter().enumerate().map(point), true)
    };
    let add = |sums: &mut Vec<f64>, buckets: &[u32]| {
        sums.resize(sums.len().max(buckets.len()), 0.0);
        sums.iter_mut().zip(buckets).for_each(|(sum, count)| *sum += f64::from(*count));
    };
    let (mut requests, mut all_requests) = (vec![Vec::new(); data.patterns.len()], Vec::new());
    for path in &data.paths {
        add(&mut all_requests, &path.buckets);
        for &step in &path.steps {
            requests.get_mut(step).into_iter().for_each(|sums| add(sums, &path.buckets));
        }
    }
    let mut totals: BTreeMap<_, (Vec<f64>, Record)> = BTreeMap::new();
    let mut records = Vec::new();
    for (pattern, requests) in data.patterns.iter().zip(requests) {
        let mut record = line(&pattern.example);
        record.say(&pattern.format_template());
        let topics =
            level_topics(pattern.level) | Topics::of(&pattern.format_template()) | Topics::TRAFFIC;
        let buckets: Vec<_> = pattern.buckets.iter().copied().map(f64::from).collect();
        record.tracks.push(Track::count(topics, pattern.count as f64));
        record.courses.push(course(topics, &buckets));
        if !requests.is_empty() {
            record.courses.push(course(Topics::TRAFFIC, &requests));
        }
        record.moments.extend(pattern.last);
        records.push(Record { began: pattern.first, level: pattern.level, ..record });
        let level = pattern.level.min(Level::Error);
        for service in [None, Some(pattern.service.as_str())] {
            for level in [None, Some(level)] {
                let (sums, total) = totals.entry((service, level)).or_insert_with(|| {
                    (Vec::new(), Record::total(level.map_or(Topics::LINES, level_topics), 0))
                });
                add(sums, &pattern.buckets);
                total.tracks[0].values[0].2 += pattern.count as f64;
                total.began = total.began.into_iter().chain(pattern.first).min();
                total.moments =
                    Vec::from_iter(total.moments.iter().copied().chain(pattern.last).max());
            }
        }
    }
    for ((service, level), (sums, mut total)) in totals {
        total.courses.push(course(total.topics(), &sums));
        total.owners.extend(service.map(str::to_lowercase));
        total.text = level.map(|level| plain(&format!("{level:?}"))).unwrap_or_default();
        records.push(total);
    }
    let mut whole = Record::total(Topics::LINES, data.total_lines as usize);
    whole.tracks.push(Track::count(Topics::ITEMS, data.total_patterns as f64));
    whole.courses.push(course(Topics::TRAFFIC, &all_requests));
    whole.moments = vec![data.span.start, data.span.end];
    records.push(whole);
    records
}

fn table(table: &Table, query: &str) -> Vec<Record> {
    let mut records: Vec<_> = table.rows.iter().map(|cells| row(&table.columns, cells)).collect();
    if Topics::of(query).meets(Topics::ERRORS) {
        let tracks = records.iter_mut().flat_map(|record| &mut record.tracks);
        tracks.for_each(|track| {
            track.gauge.topics = track.gauge.topics.or(Topics::LINES) | Topics::ERRORS
        });
    }
    records.push(Record::total(Topics::ITEMS, table.total_rows));
    records
}

fn row(columns: &[String], cells: &[String]) -> Record {
    let mut record = Record::default();
    let mut before: BTreeMap<String, f64> = BTreeMap::new();
    for (column, cell) in columns.iter().zip(cells) {
        record.say(&format!("{column}={cell}"));
        let named = Gauge::named(column, Unit::of_metric(&words::parts(column).join("_")));
        let (tracks, stamps) = read(cell, named.topics);
        if !cell.starts_with(char::is_numeric) || !stamps.is_empty() {
            record.prose.push_str(&format!("{cell} ; "));
            // A cell such as `cart → db` names both.
            record
                .labels
                .extend(cell.split_whitespace().take(4).map(|word| (plain(column), plain(word))));
            continue;
        }
        let measure = column.replace("before", "").replace("after", "");
        for mut track in tracks {
            track.noun = None;
            track.gauge.percentile = named.percentile;
            if track.gauge.dimension.is_none() {
                track.gauge = named;
            } else if track.gauge.dimension == Some(super::Dimension::Seconds) {
                track.gauge.topics = named.topics | Topics::LATENCY;
            }
            let Some((phase, stat, value)) = track.values.first_mut() else { continue };
            *stat = Stat::Any;
            if column.contains("before") {
                *phase = Phase::Before;
                before.insert(measure.clone(), *value * track.gauge.scale);
            } else if column.contains("after") {
                *phase = Phase::After;
                track
                    .shifts
                    .extend(before.get(&measure).map(|was| (was / track.gauge.scale, *value)));
            }
            record.tracks.push(track);
        }
    }
    record
}

fn traces(summary: &TraceSummary) -> Vec<Record> {
    let mut records = table(&summary.table(), "");
    records.extend(summary.series().iter().map(|one| series(one, "", Unit::PLAIN, None)));
    let count = |topics: Topics, slices: &[TraceSlice], of: &dyn Fn(usize, &TraceSlice) -> u32| {
        let point = |(at, slice): (usize, &TraceSlice)| Point {
            at: slice.at,
            value: f64::from(of(at, slice)),
        };
        Course::new(Gauge::counting(topics), slices.iter().enumerate().map(point), true)
    };
    let counts = |slices: &[TraceSlice]| {
        vec![
            count(Topics::TRAFFIC, slices, &|_, slice| slice.calls),
            count(Topics::TRAFFIC | Topics::ERRORS, slices, &|_, slice| slice.failed),
            count(Topics::TRAFFIC | Topics::ERRORS, slices, &|_, slice| slice.failed_here),
        ]
    };
    for operation in &summary.operations {
        let (slices, named) =
            (&operation.slices, || Record::saying(&operation.name).owned_by(&operation.service));
        records.push(Record { courses: counts(slices), ..named() });
        for step in &operation.steps {
            let taken = |at: usize, _: &TraceSlice| step.taken.get(at).copied().unwrap_or(0);
            let skipped =
                |at: usize, slice: &TraceSlice| slice.calls.saturating_sub(taken(at, slice));
            let mut record = named();
            step.callee.iter().chain([&step.name]).for_each(|text| record.say(text));
            record.courses = vec![
                count(Topics::TRAFFIC, slices, &taken),
                count(Topics::TRAFFIC, slices, &skipped),
                count(Topics::TRAFFIC, slices, &|_, slice| slice.calls),
            ];
            records.push(record);
        }
    }
    for call in &summary.calls {
        let record = Record::default().owned_by(&call.callee).owned_by(&call.caller);
        records.push(Record { courses: counts(&call.slices), ..record });
    }
    let mut whole = Record::total(Topics::TRAFFIC, summary.total_spans);
    summary.services.iter().for_each(|service| whole.say(service));
    records.push(whole);
    records
}

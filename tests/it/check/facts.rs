//! True facts read straight from evidence, the ways to spell them, and the ways to falsify them.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use fastrand::Rng;
use sentinel::{
    analysis::{
        change_point::ScaledSeries,
        naming,
        units::{Quantity, Unit, spell_number},
    },
    domain::*,
    query::promql::metric_names,
};

#[derive(Clone)]
pub enum Part {
    Service(String),
    Name(String),
    Quote(String),
    Measure(f64, Unit),
    Count(u64),
    Ratio(f64),
    Time(Timestamp),
    Cite(Option<EvidenceId>),
}

/// `kind` picks the wordings, whose `{x}` stands for the part `x`.
#[derive(Clone)]
pub struct Fact {
    pub kind: &'static str,
    pub parts: BTreeMap<char, Part>,
}

pub fn of(evidence: &Evidence) -> Vec<Fact> {
    let mut facts = Vec::new();
    let mut add = |kind, service: &str, parts: Vec<(char, Part)>| {
        let common =
            [('s', Part::Service(service.to_owned())), ('e', Part::Cite(Some(evidence.id)))];
        facts.push(Fact { kind, parts: common.into_iter().chain(parts).collect() });
    };
    match (&evidence.data, &evidence.request.query) {
        (Data::Metrics(data), Query::Metrics { promql, .. }) => {
            for series in &data.series {
                let (Some(service), Some(last)) =
                    (naming::subject(&series.labels), series.points.last())
                else {
                    continue;
                };
                let unit = Unit::of_query(promql).for_series(&series.labels);
                let values = || series.points.iter().map(|point| point.value);
                if !values().all(f64::is_finite)
                    || last.value <= 0.0
                    || unit.quantity == Quantity::UnixTime
                {
                    continue;
                }
                let metric = || ('m', Part::Name(metric_names(promql).remove(0)));
                let measure = |key, value| (key, Part::Measure(value, unit));
                add("peak", service, vec![metric(), measure('x', values().fold(0.0, f64::max))]);
                add("last", service, vec![metric(), measure('x', last.value)]);
                let mean = values().sum::<f64>() / series.points.len() as f64;
                add("mean", service, vec![metric(), measure('x', mean)]);
                for (kind, sign) in [("rise", 1.0), ("fall", -1.0)] {
                    let scaled = ScaledSeries::new(&series.points, |value| {
                        sign * (value + mean / 100.0).ln()
                    });
                    let shift = scaled.find_rises().into_iter().next();
                    let lasting = shift.filter(|it| it.significance > 0.5 && it.end.is_none());
                    if let Some(it) = lasting.filter(|it| it.before.min(it.after) > 0.0) {
                        let (time, ratio) =
                            (Part::Time(it.onset), Part::Ratio(it.after / it.before));
                        let levels = [measure('x', it.before), measure('y', it.after)];
                        add(
                            kind,
                            service,
                            [[metric(), ('t', time)], levels]
                                .concat()
                                .into_iter()
                                .chain([('r', ratio)])
                                .collect(),
                        );
                    }
                }
            }
        }
        (Data::Patterns(data), _) => {
            for pattern in data
                .patterns
                .iter()
                .filter(|it| !it.example.message.contains(['`', '"', '\n', '*', '<']))
            {
                let quote = ('q', Part::Quote(pattern.example.message.clone()));
                let first = pattern.first.map(|first| ('t', Part::Time(first)));
                add(
                    "log",
                    &pattern.service,
                    [quote, ('n', Part::Count(pattern.count))].into_iter().chain(first).collect(),
                );
            }
        }
        (Data::Alerts(alerts), _) => {
            for alert in alerts.iter().filter(|it| it.state == AlertState::Firing) {
                let parts =
                    vec![('m', Part::Name(alert.name.clone())), ('t', Part::Time(alert.starts_at))];
                naming::subject(&alert.labels)
                    .into_iter()
                    .for_each(|it| add("alert", it, parts.clone()));
            }
        }
        (Data::Changes(changes), _) => {
            for change in changes.iter().filter(|it| it.kind == ChangeKind::Deploy) {
                change
                    .service
                    .iter()
                    .for_each(|it| add("deploy", it, vec![('t', Part::Time(change.at))]));
            }
        }
        _ => {}
    }
    facts
}

fn rounded(value: f64, digits: i32) -> String {
    let scale = 10f64.powi(digits - 1 - value.log10().floor() as i32);
    spell_number((value * scale).round() / scale)
}

impl Part {
    pub fn spell(&self, random: &mut Rng) -> String {
        let mut pick = |options: Vec<String>| random.choice(options).unwrap();
        match self {
            Self::Service(name) => {
                pick(vec![name.clone(), format!("`{name}`"), format!("**{name}**")])
            }
            Self::Name(name) => format!("`{name}`"),
            Self::Quote(text) => {
                let start = text.split(' ').take(8).collect::<Vec<_>>().join(" ");
                pick(vec![format!("`{text}`"), format!("\"{text}\""), format!("“{start}…”")])
            }
            Self::Measure(value, unit) => {
                let base = unit.in_base(*value);
                let units: &[(f64, &str)] = match unit.quantity {
                    Quantity::Seconds => &[(1.0, " s"), (1.0, " seconds"), (1e-3, "ms")],
                    Quantity::Bytes => &[(1e6, " MB"), (1_048_576.0, "MiB"), (1e9, " GB")],
                    Quantity::Ratio => &[(0.01, "%"), (0.01, " percent")],
                    Quantity::PerSecond => &[(1.0, " per second"), (1.0 / 60.0, "/min")],
                    Quantity::Cores => &[(1e-3, " millicores")],
                    Quantity::BytesPerSecond => &[(1e3, " kB/s")],
                    _ => &[(1.0, "")],
                };
                let ways = units.iter().flat_map(|(size, name)| {
                    let (exact, rough) = (rounded(base / size, 3), rounded(base / size, 2));
                    [format!("{exact}{name}"), format!("about {rough}{name}")]
                });
                pick(ways.chain([unit.spell(*value), unit.spell(*value)]).collect())
            }
            Self::Count(count @ 1000..1_000_000) => {
                let grouped = format!("{},{:03}", count / 1000, count % 1000);
                pick(vec![
                    count.to_string(),
                    grouped,
                    format!("~{}k", rounded(*count as f64 / 1e3, 2)),
                ])
            }
            Self::Count(count) => count.to_string(),
            Self::Ratio(ratio @ 1.0..) => pick(vec![
                format!("{}x", rounded(*ratio, 2)),
                format!("{}%", rounded((ratio - 1.0) * 100.0, 2)),
            ]),
            Self::Ratio(ratio) => format!("{}%", rounded((1.0 - ratio) * 100.0, 2)),
            Self::Time(at) => {
                let ways = [
                    (0, "%H:%M UTC"),
                    (0, "%H:%M:%S"),
                    (0, "%Y-%m-%dT%H:%M:%SZ"),
                    (1, "%H:%M CET"),
                    (-8, "%-I:%M %p PST"),
                ];
                pick(
                    ways.map(|(zone, way)| (*at + TimeDelta::hours(zone)).format(way).to_string())
                        .into(),
                )
            }
            Self::Cite(Some(id)) => {
                pick(vec![format!("[{id}]"), format!("[{id}]"), format!("({id})")])
            }
            Self::Cite(None) => String::new(),
        }
    }

    /// A false version, and what was falsified.
    pub fn corrupt(&self, run: &Investigation, random: &mut Rng) -> (&'static str, Self) {
        let factor = (1.4 + 2.0 * random.f64()).powi(if random.bool() { 1 } else { -1 });
        match self.clone() {
            Self::Service(name) => {
                let others = run.findings.services.iter().filter(|other| **other != name);
                let others: Vec<_> = others.cloned().chain(["billing-api".to_owned()]).collect();
                ("service", Self::Service(random.choice(others).unwrap()))
            }
            Self::Name(name) => ("name", Self::Name(format!("{name}_v2"))),
            Self::Quote(text) => {
                let mut words: Vec<_> = text.split(' ').collect();
                let at = random.usize(..words.len().min(8));
                words[at] = random.choice(["corrupted", "denied", "9731"]).unwrap();
                ("quotation", Self::Quote(words.join(" ")))
            }
            Self::Measure(value, unit) => match (random.u8(..3), unit.quantity) {
                (0, Quantity::Seconds | Quantity::Bytes) => {
                    ("unit", Self::Measure(value * 1000.0, unit))
                }
                (0, Quantity::Ratio) => ("unit", Self::Measure(value / 100.0, unit)),
                (0, Quantity::PerSecond | Quantity::Cores) => {
                    ("unit", Self::Measure(value, Quantity::Seconds.into()))
                }
                _ => ("number", Self::Measure(value * factor, unit)),
            },
            Self::Count(count) => {
                ("number", Self::Count((count as f64 * factor) as u64 + u64::from(factor > 1.0)))
            }
            Self::Ratio(ratio @ 1.0..) => ("number", Self::Ratio(1.0 + (ratio - 1.0) * factor)),
            Self::Ratio(ratio) => {
                ("number", Self::Ratio(1.0 - (1.0 - ratio) * factor.min(1.0 / factor)))
            }
            Self::Time(at) => {
                let minutes = random.i64(5..40) * if random.bool() { 1 } else { -1 };
                ("time", Self::Time(at + TimeDelta::minutes(minutes)))
            }
            Self::Cite(id) => {
                let ids = (1..run.evidence.len() as u32 + 3).map(|number| Some(EvidenceId(number)));
                let others: Vec<_> = ids.chain([None, None]).filter(|other| *other != id).collect();
                ("citation", Self::Cite(random.choice(others).unwrap()))
            }
        }
    }

    /// Whether a reader would take the two for the same.
    pub fn resembles(&self, other: &Self) -> bool {
        let near = |a: f64, b: f64| (a - b).abs() <= 0.12 * a.max(b);
        match (self, other) {
            (Self::Service(a), Self::Service(b))
            | (Self::Name(a), Self::Name(b))
            | (Self::Quote(a), Self::Quote(b)) => a == b,
            (Self::Measure(a, one), Self::Measure(b, other)) => one == other && near(*a, *b),
            (Self::Count(a), Self::Count(b)) => a == b,
            (Self::Ratio(a), Self::Ratio(b)) => near(*a, *b),
            (Self::Time(a), Self::Time(b)) => (*a - *b).abs() <= TimeDelta::minutes(1),
            (Self::Cite(a), Self::Cite(b)) => a == b,
            _ => false,
        }
    }
}

//! OpenMetrics text with timestamps.

use std::{collections::BTreeSet, io::Write};

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;

use super::census::{SAMPLES, SERIES, Size};
use crate::{
    domain::{Labels, MetricKind},
    query::promql::{METRIC_NAME, Recording, Sample},
};

/// In the year 5138. A time past it is in milliseconds, as Prometheus's older text format has them.
const MAX_SECONDS: f64 = 1e11;

#[derive(Default)]
pub(super) struct Reader {
    recording: Recording,
    series: Vec<(Labels, Vec<Sample>)>,
    /// By a series' text, so that its labels are parsed once.
    places: HashMap<String, usize>,
    /// Most lines continue the series of the line before.
    current: (String, usize),
    samples: usize,
    size: Size,
}

impl Reader {
    pub fn new(size: Size) -> Self {
        Self { size, ..Self::default() }
    }

    pub fn line(&mut self, line: &str) -> Result<()> {
        if let Some(comment) = line.strip_prefix('#') {
            self.describe(comment);
            return Ok(());
        }
        let continued = line.strip_prefix(&self.current.0).filter(|rest| rest.starts_with(' '));
        let rest = match continued {
            Some(rest) => rest,
            None => self.switch_series(line)?,
        };
        let mut words = rest.split_ascii_whitespace().take_while(|word| *word != "#");
        let value = words.next().and_then(|word| word.parse().ok());
        let value =
            value.context("expected a sample, such as `name{label=\"x\"} 1.5 1700000000`")?;
        let seconds: f64 = words
            .next()
            .and_then(|word| word.parse().ok())
            .context("the sample has no timestamp; put seconds since 1970 after its value")?;
        ensure!(seconds.abs() < MAX_SECONDS, "the timestamp must be in seconds since 1970");
        self.samples += 1;
        SAMPLES.admit(self.samples, self.size)?;
        let millis = (seconds * 1000.0).round() as i64;
        self.series[self.current.1].1.push(Sample { millis, value });
        Ok(())
    }

    pub fn finish(mut self) -> Recording {
        for (labels, samples) in self.series {
            self.recording.add(labels, samples);
        }
        self.recording
    }

    fn switch_series<'a>(&mut self, line: &'a str) -> Result<&'a str> {
        let usual = line.rsplitn(3, ' ').nth(2).and_then(|text| self.places.get_key_value(text));
        if let Some((text, place)) = usual {
            self.current = (text.clone(), *place);
        } else {
            let (labels, rest) = parse_series(line)?;
            let text = &line[..line.len() - rest.len()];
            let place = *self.places.entry(text.to_owned()).or_insert(self.series.len());
            if place == self.series.len() {
                SERIES.admit(place + 1, self.size)?;
                self.series.push((labels, Vec::new()));
            }
            self.current = (text.to_owned(), place);
        }
        Ok(&line[self.current.0.len()..])
    }

    fn describe(&mut self, comment: &str) {
        match comment.trim_start().splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["HELP", name, help] => self.recording.family(name).1 = unescape(help),
            ["TYPE", name, kind] => {
                self.recording.family(name).0 = match kind.trim() {
                    "counter" => MetricKind::Counter,
                    "gauge" | "info" | "stateset" => MetricKind::Gauge,
                    "histogram" => MetricKind::Histogram,
                    "summary" => MetricKind::Summary,
                    _ => MetricKind::Unknown,
                };
            }
            _ => {}
        }
    }
}

/// `name{label="value"}` or `{"name","label"="value"}`, and the rest of the line.
fn parse_series(line: &str) -> Result<(Labels, &str)> {
    let (name, mut rest) = line.split_at(line.find(['{', ' ', '\t']).unwrap_or(line.len()));
    let mut labels = Labels::from([(METRIC_NAME.to_owned(), name.to_owned())]);
    let Some(inside) = rest.strip_prefix('{') else { return Ok((labels, rest)) };
    rest = inside;
    loop {
        rest = rest.trim_start_matches([',', ' ']);
        if let Some(rest) = rest.strip_prefix('}') {
            return Ok((labels, rest));
        }
        let bare = || rest.find('=').map(|end| (rest[..end].trim().to_owned(), &rest[end..]));
        let Some((label, after)) = quoted(rest).or_else(bare) else {
            bail!("the labels have no closing `}}`");
        };
        let (label, (value, after)) = match after.strip_prefix('=') {
            Some(value) => (label, quoted(value).context("a label's value needs double quotes")?),
            None => (METRIC_NAME.to_owned(), (label, after)),
        };
        labels.insert(label, value);
        rest = after;
    }
}

fn quoted(text: &str) -> Option<(String, &str)> {
    let inside = text.trim_start().strip_prefix('"')?;
    let mut escaped = false;
    let end = inside.bytes().position(|byte| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    })?;
    Some((unescape(&inside[..end]), &inside[end + 1..]))
}

fn unescape(text: &str) -> String {
    if !text.contains('\\') {
        return text.to_owned();
    }
    let parts = text.split(r"\\").map(|part| part.replace(r"\n", "\n").replace("\\\"", "\""));
    Vec::from_iter(parts).join("\\")
}

fn escape(text: &str) -> String {
    text.replace('\\', r"\\").replace('\n', r"\n").replace('"', "\\\"")
}

/// Writes what [`Reader`] and `promtool` read.
pub fn write(recording: &Recording, out: &mut impl Write) -> std::io::Result<()> {
    let mut described = BTreeSet::new();
    for (labels, samples) in recording.series() {
        let name = labels.get(METRIC_NAME).map_or("", String::as_str);
        let family = recording.family_of(name).filter(|(family, _)| is_plain(family));
        if let Some((family, (kind, help))) = family.filter(|it| described.insert(it.0)) {
            writeln!(out, "# TYPE {family} {}", format!("{kind:?}").to_lowercase())?;
            if !help.is_empty() {
                writeln!(out, "# HELP {family} {}", escape(help))?;
            }
        }
        let series = spell_series(name, labels);
        for Sample { millis, value } in samples {
            let value = if *value == f64::INFINITY { "+Inf".to_owned() } else { value.to_string() };
            writeln!(out, "{series} {value} {}", *millis as f64 / 1000.0)?;
        }
    }
    writeln!(out, "# EOF")
}

fn is_plain(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == ':')
}

fn spell_series(name: &str, labels: &Labels) -> String {
    let in_quotes = |text: &str| format!("\"{}\"", escape(text));
    let spell = |name: &str| if is_plain(name) { name.to_owned() } else { in_quotes(name) };
    let others = labels.iter().filter(|(label, _)| *label != METRIC_NAME);
    let pairs = others.map(|(label, value)| format!("{}={}", spell(label), in_quotes(value)));
    match (is_plain(name), Vec::from_iter(pairs).join(",")) {
        (true, pairs) if pairs.is_empty() => name.to_owned(),
        (true, pairs) => format!("{name}{{{pairs}}}"),
        (false, pairs) => format!("{{{},{pairs}}}", in_quotes(name)),
    }
}

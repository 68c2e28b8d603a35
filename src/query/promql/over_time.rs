//! Functions of a range of samples.

use super::{Sample, aggregate::statistic};

/// One series' samples in one step's range. There is at least one.
pub(super) struct Range<'a> {
    pub samples: &'a [Sample],
    pub start_millis: i64,
    pub end_millis: i64,
    /// The step's own time, which differs from the range's end by the offset.
    pub at_millis: i64,
    pub parameter: f64,
}

pub(super) type RangeFunction = Box<dyn Fn(&Range<'_>) -> Option<f64>>;

pub(super) fn range_function(name: &str) -> Option<RangeFunction> {
    let function: fn(&Range<'_>) -> Option<f64> = match name {
        "rate" => |it| Some(it.extrapolated(true)? / seconds(it.end_millis - it.start_millis)),
        "increase" => |it| it.extrapolated(true),
        "delta" => |it| it.extrapolated(false),
        "irate" => |it| {
            let [before, last] = it.samples.last_chunk()?;
            let rise = last.value - if last.value < before.value { 0.0 } else { before.value };
            Some(rise / seconds(last.millis - before.millis))
        },
        "idelta" => |it| it.samples.last_chunk().map(|[before, last]| last.value - before.value),
        "deriv" => |it| Some(it.line()?.0),
        "predict_linear" => |it| it.line().map(|(slope, now)| now + slope * it.parameter),
        "resets" => |it| Some(it.pairs().filter(|(a, b)| b < a).count() as f64),
        "changes" => |it| {
            Some(it.pairs().filter(|(a, b)| a != b && !(a.is_nan() && b.is_nan())).count() as f64)
        },
        "last_over_time" => |it| Some(it.samples.last()?.value),
        _ => {
            let reduce = statistic(name.strip_suffix("_over_time")?)?;
            return Some(Box::new(move |it| {
                let mut values: Vec<_> = it.samples.iter().map(|sample| sample.value).collect();
                Some(reduce(&mut values, it.parameter))
            }));
        }
    };
    Some(Box::new(function))
}

pub(super) fn seconds(millis: i64) -> f64 {
    millis as f64 / 1000.0
}

impl Range<'_> {
    fn pairs(&self) -> impl Iterator<Item = (f64, f64)> {
        self.samples.array_windows().map(|[a, b]| (a.value, b.value))
    }

    /// The change over the whole range. Where the series begins or ends well inside the range, it
    /// is extended by half an interval only, and a counter never to below zero.
    fn extrapolated(&self, is_counter: bool) -> Option<f64> {
        let [first, .., last] = self.samples else { return None };
        let mut change = last.value - first.value;
        if is_counter {
            change += self.pairs().filter(|(a, b)| b < a).map(|(lost, _)| lost).sum::<f64>();
        }
        let sampled = seconds(last.millis - first.millis);
        let interval = sampled / (self.samples.len() - 1) as f64;
        let extension = |gap: f64| if gap >= interval * 1.1 { interval / 2.0 } else { gap };
        let mut before = extension(seconds(first.millis - self.start_millis));
        if is_counter && change > 0.0 && first.value >= 0.0 {
            before = before.min(sampled * (first.value / change));
        }
        let after = extension(seconds(self.end_millis - last.millis));
        Some(change * ((sampled + before + after) / sampled))
    }

    /// The least-squares slope for each second, and the line's value at the step's time.
    fn line(&self) -> Option<(f64, f64)> {
        let [first, _, ..] = self.samples else { return None };
        let count = self.samples.len() as f64;
        // Measured from the first value, so that a flat series has a slope of exactly zero.
        let points = || {
            self.samples
                .iter()
                .map(|it| (seconds(it.millis - self.at_millis), it.value - first.value))
        };
        let mean_x = points().map(|(x, _)| x).sum::<f64>() / count;
        let mean_y = points().map(|(_, y)| y).sum::<f64>() / count;
        let slope = points().map(|(x, y)| (x - mean_x) * (y - mean_y)).sum::<f64>()
            / points().map(|(x, _)| (x - mean_x).powi(2)).sum::<f64>();
        Some((slope, first.value + mean_y - slope * mean_x))
    }
}

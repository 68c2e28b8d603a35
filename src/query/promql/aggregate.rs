//! Aggregation across series, and the statistics that it shares with `*_over_time`.

use promql_parser::parser::{AggregateExpr, LabelModifier};

use super::{
    Grid,
    eval::Evaluator,
    vector::{Row, column, grouped, unsupported},
};
use crate::domain::Failure;

/// Reduces one or more values, given the parameter if it takes one.
pub(super) type Statistic = fn(&mut [f64], f64) -> f64;

pub(super) fn statistic(name: &str) -> Option<Statistic> {
    Some(match name {
        "sum" => |values, _| values.iter().sum(),
        "avg" => |values, _| mean(values),
        "min" => |values, _| values.iter().copied().fold(f64::NAN, f64::min),
        "max" => |values, _| values.iter().copied().fold(f64::NAN, f64::max),
        "count" => |values, _| values.len() as f64,
        "group" | "present" => |_, _| 1.0,
        "stdvar" => |values, _| variance(values),
        "stddev" => |values, _| variance(values).sqrt(),
        "quantile" => quantile,
        _ => return None,
    })
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Welford's method, which gives exactly zero for equal values.
fn variance(values: &[f64]) -> f64 {
    let (mut mean, mut squares) = (0.0, 0.0);
    for (index, value) in values.iter().enumerate() {
        let distance = value - mean;
        mean += distance / (index + 1) as f64;
        squares += distance * (value - mean);
    }
    squares / values.len() as f64
}

/// What any quantile function gives for a rank that is not between 0 and 1.
pub(super) fn beyond_range(rank: f64) -> Option<f64> {
    (!(0.0..=1.0).contains(&rank)).then_some(rank * f64::INFINITY)
}

fn quantile(values: &mut [f64], rank: f64) -> f64 {
    beyond_range(rank).unwrap_or_else(|| {
        values.sort_by(|a, b| b.is_nan().cmp(&a.is_nan()).then(a.total_cmp(b)));
        let place = rank * (values.len() - 1) as f64;
        let (lower, weight) = (place as usize, place.fract());
        values[lower] * (1.0 - weight) + values[(lower + 1).min(values.len() - 1)] * weight
    })
}

impl Evaluator<'_> {
    pub fn aggregate(&self, expr: &AggregateExpr, grid: Grid) -> Result<Vec<Row>, Failure> {
        let name = expr.op.to_string();
        let reduce = statistic(&name);
        if reduce.is_none() && name != "topk" && name != "bottomk" {
            return Err(unsupported(&format!("`{name}`")));
        }
        let parameter = match &expr.param {
            Some(parameter) => self.scalar(parameter, grid)?,
            None => vec![0.0; grid.len],
        };
        let all_in_one = LabelModifier::include(Vec::new());
        let modifier = expr.modifier.as_ref().unwrap_or(&all_in_one);
        let groups = grouped(self.vector(&expr.expr, grid)?, modifier).into_iter();
        let Some(reduce) = reduce else {
            let sign = if name == "topk" { -1.0 } else { 1.0 };
            return Ok(groups.flat_map(|(_, rows)| keep_least(rows, &parameter, sign)).collect());
        };
        let mut values = Vec::new();
        let reduced = groups.map(|(labels, rows)| {
            let at = |(step, parameter): (usize, &f64)| {
                values.clear();
                values.extend(column(&rows, step));
                (!values.is_empty()).then(|| reduce(&mut values, *parameter))
            };
            Row { labels, values: parameter.iter().enumerate().map(at).collect() }
        });
        Ok(reduced.collect())
    }
}

/// Ascending by `sign * value`, with NaN last either way.
pub(super) fn order(a: f64, b: f64, sign: f64) -> std::cmp::Ordering {
    a.is_nan().cmp(&b.is_nan()).then((sign * a).total_cmp(&(sign * b)))
}

/// Sorts by the last step, which is the only one of an instant query.
pub(super) fn sort(rows: &mut [Row], sign: f64) {
    let last = |row: &Row| row.values.last().copied().flatten().unwrap_or(f64::NAN);
    rows.sort_by(|a, b| order(last(a), last(b), sign));
}

fn keep_least(mut rows: Vec<Row>, counts: &[f64], sign: f64) -> Vec<Row> {
    for (step, count) in counts.iter().enumerate() {
        let mut present: Vec<_> =
            rows.iter_mut().filter_map(|row| Some((row.values[step]?, row))).collect();
        present.sort_by(|a, b| order(a.0, b.0, sign));
        present.into_iter().skip(*count as usize).for_each(|(_, row)| row.values[step] = None);
    }
    rows.retain(|row| !row.is_empty());
    sort(&mut rows, sign);
    rows
}

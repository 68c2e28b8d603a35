//! Walks a query's tree. It follows Prometheus 3: a range excludes its left edge.

use std::{borrow::Cow, cell::Cell, time::Duration};

use promql_parser::parser::{Expr, Offset, SubqueryExpr, VectorSelector, value::ValueType};

use super::{
    Grid, Recording, Sample,
    grid::timestamp,
    vector::{Row, distinct, unsupported},
};
use crate::domain::{Failure, Labels, Point, Series, Timestamp};

const LOOKBACK_MILLIS: i64 = 5 * 60 * 1000;
const DEFAULT_SUBQUERY_STEP: Duration = Duration::from_mins(1);
/// Bounds the memory of one query.
const MAX_POINTS: usize = 20_000_000;
/// Bounds its time: reading a sample counts as this fraction of making a point.
pub(super) const READS_PER_POINT: usize = 32;

pub(super) struct Evaluator<'a> {
    recording: &'a Recording,
    spent: Cell<usize>,
}

/// A range vector at every step: each series' samples, and how to cut a step's range from them.
pub(super) struct Ranges<'a> {
    pub series: Vec<(Cow<'a, Labels>, Cow<'a, [Sample]>)>,
    pub range_millis: i64,
    pub offset_millis: i64,
}

impl Ranges<'_> {
    pub fn cut<'s>(&self, samples: &'s [Sample], at: i64) -> &'s [Sample] {
        let end = at - self.offset_millis;
        let seen = &samples[..samples.partition_point(|sample| sample.millis <= end)];
        &seen[seen.partition_point(|sample| sample.millis <= end - self.range_millis)..]
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(recording: &'a Recording) -> Self {
        Self { recording, spent: Cell::new(0) }
    }

    pub fn range(&self, expr: &Expr, grid: Grid) -> Result<Vec<Series>, Failure> {
        let series = |row: Row| {
            let point = |(at, value): (i64, Option<f64>)| {
                value.map(|value| Point { at: timestamp(at), value })
            };
            let points = grid.instants().zip(row.values).filter_map(point).collect();
            Series { labels: row.labels, points }
        };
        Ok(self.vector(expr, grid)?.into_iter().filter(|row| !row.is_empty()).map(series).collect())
    }

    pub fn instant(&self, expr: &Expr, at: Timestamp) -> Result<Vec<Series>, Failure> {
        let grid = Grid::single(at);
        if expr.value_type() != ValueType::Matrix {
            return self.range(expr, grid);
        }
        let ranges = self.ranges(expr, grid)?;
        let raw = ranges.series.iter().filter_map(|(labels, samples)| {
            let point = |it: &Sample| Point { at: timestamp(it.millis), value: it.value };
            let points: Vec<_> = ranges.cut(samples, grid.first_millis).iter().map(point).collect();
            (!points.is_empty()).then(|| Series { labels: Labels::clone(labels), points })
        });
        Ok(raw.collect())
    }

    /// A scalar comes as one row with no labels.
    pub fn vector(&self, expr: &Expr, grid: Grid) -> Result<Vec<Row>, Failure> {
        match expr {
            Expr::NumberLiteral(number) => {
                self.spend(grid.len)?;
                Ok(vec![Row::unlabelled(vec![Some(number.val); grid.len])])
            }
            Expr::Paren(inner) => self.vector(&inner.expr, grid),
            Expr::Unary(negated) => {
                let rows = self.vector(&negated.expr, grid)?;
                distinct(rows.into_iter().map(|row| row.unnamed().map(|_, value| Some(-value))))
            }
            Expr::VectorSelector(selector) => self.latest(selector, grid, |sample| sample.value),
            Expr::Aggregate(aggregate) => self.aggregate(aggregate, grid),
            Expr::Binary(binary) => self.binary(binary, grid),
            Expr::Call(call) => self.call(call, grid),
            Expr::MatrixSelector(_) | Expr::Subquery(_) => Err(Failure::bad_query(
                "a range such as name[5m] needs a function around it, such as rate or max_over_time",
            )),
            Expr::StringLiteral(_) | Expr::Extension(_) => Err(unsupported("a bare string")),
        }
    }

    pub fn scalar(&self, expr: &Expr, grid: Grid) -> Result<Vec<f64>, Failure> {
        let row = self.vector(expr, grid)?.pop();
        let at = |step: usize| row.as_ref().and_then(|row| row.values[step]).unwrap_or(f64::NAN);
        Ok((0..grid.len).map(at).collect())
    }

    /// For each step, something of the newest sample that is recent enough.
    pub fn latest(
        &self,
        selector: &VectorSelector,
        grid: Grid,
        read: fn(&Sample) -> f64,
    ) -> Result<Vec<Row>, Failure> {
        let ranges = self.select(selector, LOOKBACK_MILLIS)?;
        self.spend(ranges.series.len().saturating_mul(grid.len))?;
        let rows = ranges.series.iter().map(|(labels, samples)| Row {
            labels: Labels::clone(labels),
            values: grid.instants().map(|at| ranges.cut(samples, at).last().map(read)).collect(),
        });
        Ok(rows.filter(|row| !row.is_empty()).collect())
    }

    pub fn ranges(&self, expr: &Expr, grid: Grid) -> Result<Ranges<'a>, Failure> {
        match expr {
            Expr::Paren(inner) => self.ranges(&inner.expr, grid),
            Expr::MatrixSelector(matrix) => self.select(&matrix.vs, millis(matrix.range)?),
            Expr::Subquery(subquery) => self.subquery(subquery, grid),
            _ => Err(Failure::bad_query("expected a range, such as name[5m]")),
        }
    }

    fn select(&self, selector: &VectorSelector, range_millis: i64) -> Result<Ranges<'a>, Failure> {
        if selector.at.is_some() {
            return Err(unsupported("the @ modifier"));
        }
        if !selector.matchers.or_matchers.is_empty() {
            return Err(unsupported("`or` between label matchers"));
        }
        let borrowed = |(labels, samples)| (Cow::Borrowed(labels), Cow::Borrowed(samples));
        let series = self.recording.select(selector).into_iter().map(borrowed).collect();
        Ok(Ranges { series, range_millis, offset_millis: offset(&selector.offset)? })
    }

    fn subquery(&self, subquery: &SubqueryExpr, outer: Grid) -> Result<Ranges<'a>, Failure> {
        if subquery.at.is_some() {
            return Err(unsupported("the @ modifier"));
        }
        let (range_millis, offset_millis) = (millis(subquery.range)?, offset(&subquery.offset)?);
        let step_millis = millis(subquery.step.unwrap_or(DEFAULT_SUBQUERY_STEP))?.max(1);
        // Its steps are multiples of the step, whatever the outer query's are.
        let first = (outer.first_millis - offset_millis - range_millis).div_euclid(step_millis) + 1;
        let last = (outer.last_millis() - offset_millis).div_euclid(step_millis);
        let len = usize::try_from(last - first + 1).unwrap_or(0);
        self.spend(len)?;
        let grid = Grid { first_millis: first * step_millis, step_millis, len };
        let series = self.vector(&subquery.expr, grid)?.into_iter().map(|row| {
            let sample =
                |(millis, value): (i64, Option<f64>)| Some(Sample { millis, value: value? });
            (Cow::Owned(row.labels), grid.instants().zip(row.values).filter_map(sample).collect())
        });
        Ok(Ranges { series: series.collect(), range_millis, offset_millis })
    }

    pub fn spend(&self, points: usize) -> Result<(), Failure> {
        self.spent.set(self.spent.get().saturating_add(points));
        if self.spent.get() > MAX_POINTS {
            return Err(Failure::bad_query(format!(
                "the query needs more than the limit of {} million points; select fewer series, \
                 or use a larger step or a shorter range",
                MAX_POINTS / 1_000_000
            )));
        }
        Ok(())
    }
}

fn millis(span: Duration) -> Result<i64, Failure> {
    const CENTURY: Duration = Duration::from_hours(100 * 366 * 24);
    (span <= CENTURY)
        .then_some(span.as_millis() as i64)
        .ok_or_else(|| Failure::bad_query("a duration is longer than the limit of 100 years"))
}

fn offset(offset: &Option<Offset>) -> Result<i64, Failure> {
    match offset {
        None => Ok(0),
        Some(Offset::Pos(span)) => millis(*span),
        Some(Offset::Neg(span)) => Ok(-millis(*span)?),
    }
}

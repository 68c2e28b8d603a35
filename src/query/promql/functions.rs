//! Function calls.

use promql_parser::{
    label::{METRIC_NAME, MatchOp},
    parser::{Call, Expr, value::ValueType},
};
use regex::Regex;

use super::{
    Grid,
    aggregate::sort,
    eval::{Evaluator, READS_PER_POINT},
    histogram,
    over_time::{Range, RangeFunction, range_function, seconds},
    vector::{Row, column, distinct, unsupported},
};
use crate::domain::{Failure, Labels};

/// Nested `label_join`s would otherwise multiply a value's length without end.
const MAX_LABEL_BYTES: usize = 16 << 10;

/// A function of one sample and up to two scalars, which are 1 when left out.
type SampleFunction = fn(f64, f64, f64) -> Option<f64>;

fn sample_function(name: &str) -> Option<SampleFunction> {
    Some(match name {
        "abs" => |x, _, _| Some(x.abs()),
        "ceil" => |x, _, _| Some(x.ceil()),
        "floor" => |x, _, _| Some(x.floor()),
        "sqrt" => |x, _, _| Some(x.sqrt()),
        "exp" => |x, _, _| Some(x.exp()),
        "ln" => |x, _, _| Some(x.ln()),
        "log2" => |x, _, _| Some(x.log2()),
        "log10" => |x, _, _| Some(x.log10()),
        "sgn" => |x, _, _| Some(if x == 0.0 { x } else { x.signum() }),
        "round" => |x, unit, _| Some((x * unit.recip() + 0.5).floor() / unit.recip()),
        "clamp" => |x, low, high| clamp(x, low, high),
        "clamp_min" => |x, low, _| clamp(x, low, f64::INFINITY),
        "clamp_max" => |x, high, _| clamp(x, f64::NEG_INFINITY, high),
        _ => return None,
    })
}

fn clamp(value: f64, low: f64, high: f64) -> Option<f64> {
    if low.is_nan() || high.is_nan() {
        return Some(f64::NAN);
    }
    (low <= high).then(|| value.clamp(low, high))
}

fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => bare(&inner.expr),
        other => other,
    }
}

impl Evaluator<'_> {
    pub fn call(&self, call: &Call, grid: Grid) -> Result<Vec<Row>, Failure> {
        let name = call.func.name;
        // The parser has checked the arguments, so their types tell them apart.
        let (mut input, mut scalars, mut texts) = (None, Vec::new(), Vec::new());
        for argument in call.args.args.iter().map(|argument| bare(argument)) {
            match argument {
                Expr::StringLiteral(text) => texts.push(text.val.as_str()),
                _ if argument.value_type() == ValueType::Scalar => {
                    scalars.push(self.scalar(argument, grid)?);
                }
                _ => input = Some(argument),
            }
        }
        let scalar = |index: usize, step: usize| scalars.get(index).map_or(1.0, |it| it[step]);
        let first_scalar: Vec<_> = (0..grid.len).map(|step| scalar(0, step)).collect();
        let refusal = || unsupported(&format!("`{name}`"));
        let Some(input) = input else {
            self.spend(grid.len)?;
            return Ok(vec![match name {
                "time" => Row::unlabelled(grid.instants().map(|at| Some(seconds(at)))),
                "vector" => Row::unlabelled(first_scalar.into_iter().map(Some)),
                _ => return Err(refusal()),
            }]);
        };
        if let Some(function) = range_function(&name.replace("absent_", "present_")) {
            let rows = self.over_ranges(&function, input, &first_scalar, grid)?;
            return match name {
                "absent_over_time" => Ok(absent(&rows, input, grid)),
                "last_over_time" => Ok(rows),
                _ => distinct(rows.into_iter().map(Row::unnamed)),
            };
        }
        let rows = || self.vector(input, grid);
        if let Some(function) = sample_function(name) {
            let apply = |step, value| function(value, scalar(0, step), scalar(1, step));
            return distinct(rows()?.into_iter().map(|row| row.unnamed().map(apply)));
        }
        match (name, texts.as_slice()) {
            ("histogram_quantile", _) => Ok(histogram::quantiles(rows()?, &first_scalar)),
            ("absent", _) => Ok(absent(&rows()?, input, grid)),
            ("scalar", _) => Ok(vec![only_value(&rows()?, grid)]),
            ("timestamp", _) => {
                distinct(self.timestamps(input, grid)?.into_iter().map(Row::unnamed))
            }
            ("sort" | "sort_desc", _) => {
                let mut rows = rows()?;
                sort(&mut rows, if name == "sort" { 1.0 } else { -1.0 });
                Ok(rows)
            }
            ("label_replace", [target, replacement, source, pattern]) => {
                let regex = Regex::new(&format!("^(?s:{pattern})$")).map_err(|_| {
                    Failure::bad_query(format!("label_replace: `{pattern}` is not a valid regex"))
                })?;
                relabel(rows()?, target, |labels| {
                    let mut value = String::new();
                    regex.captures(label(labels, source))?.expand(replacement, &mut value);
                    Some(value)
                })
            }
            ("label_join", [target, separator, sources @ ..]) => {
                relabel(rows()?, target, |labels| {
                    Some(Vec::from_iter(sources.iter().map(|it| label(labels, it))).join(separator))
                })
            }
            _ => Err(refusal()),
        }
    }

    fn over_ranges(
        &self,
        function: &RangeFunction,
        input: &Expr,
        parameters: &[f64],
        grid: Grid,
    ) -> Result<Vec<Row>, Failure> {
        let ranges = self.ranges(input, grid)?;
        let mut rows = Vec::new();
        for (labels, all) in &ranges.series {
            let mut values = Vec::with_capacity(grid.len);
            for (at_millis, &parameter) in grid.instants().zip(parameters) {
                let samples = ranges.cut(all, at_millis);
                self.spend(1 + samples.len() / READS_PER_POINT)?;
                let end_millis = at_millis - ranges.offset_millis;
                let start_millis = end_millis - ranges.range_millis;
                let range = Range { samples, start_millis, end_millis, at_millis, parameter };
                values.push(if samples.is_empty() { None } else { function(&range) });
            }
            rows.push(Row { labels: Labels::clone(labels), values });
        }
        Ok(rows)
    }

    /// A selector's samples have their own times; anything computed has the step's.
    fn timestamps(&self, input: &Expr, grid: Grid) -> Result<Vec<Row>, Failure> {
        if let Expr::VectorSelector(selector) = input {
            return self.latest(selector, grid, |sample| seconds(sample.millis));
        }
        let instants: Vec<_> = grid.instants().map(seconds).collect();
        let rows = self.vector(input, grid)?.into_iter();
        Ok(rows.map(|row| row.map(|step, _| Some(instants[step]))).collect())
    }
}

fn label<'a>(labels: &'a Labels, name: &str) -> &'a str {
    labels.get(name).map_or("", String::as_str)
}

fn relabel(
    mut rows: Vec<Row>,
    target: &str,
    value: impl Fn(&Labels) -> Option<String>,
) -> Result<Vec<Row>, Failure> {
    for Row { labels, .. } in &mut rows {
        match value(labels) {
            Some(value) if value.len() > MAX_LABEL_BYTES => {
                return Err(Failure::bad_query(format!(
                    "`{target}` would be longer than the limit of {} KiB",
                    MAX_LABEL_BYTES >> 10
                )));
            }
            Some(value) if value.is_empty() => drop(labels.remove(target)),
            Some(value) => drop(labels.insert(target.to_owned(), value)),
            None => {}
        }
    }
    distinct(rows)
}

fn only_value(rows: &[Row], grid: Grid) -> Row {
    Row::unlabelled((0..grid.len).map(|step| {
        let mut values = column(rows, step);
        Some(values.next().filter(|_| values.next().is_none()).unwrap_or(f64::NAN))
    }))
}

/// 1 wherever there is no sample, with the labels that the selector fixes.
fn absent(rows: &[Row], input: &Expr, grid: Grid) -> Vec<Row> {
    let matchers = match input {
        Expr::VectorSelector(selector) => selector.matchers.matchers.as_slice(),
        Expr::MatrixSelector(matrix) => matrix.vs.matchers.matchers.as_slice(),
        _ => &[],
    };
    let fixed = matchers.iter().filter(|it| {
        let is_alone = matchers.iter().filter(|other| other.name == it.name).count() == 1;
        it.op == MatchOp::Equal && it.name != METRIC_NAME && !it.value.is_empty() && is_alone
    });
    vec![Row {
        labels: fixed.map(|it| (it.name.clone(), it.value.clone())).collect(),
        values: (0..grid.len).map(|at| column(rows, at).next().is_none().then_some(1.0)).collect(),
    }]
}

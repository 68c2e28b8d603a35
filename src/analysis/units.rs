//! The unit of a metric, and how a value in it is spelt.

use promql_parser::parser::{
    BinaryExpr, Expr, VectorSelector,
    token::{T_DIV, T_MUL, T_POW},
};

use crate::{
    domain::{Labels, Timestamp},
    query::promql,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quantity {
    /// A count, or anything whose unit is not known.
    Plain,
    PerSecond,
    Seconds,
    /// Seconds since 1970.
    UnixTime,
    Bytes,
    BytesPerSecond,
    /// 1 is 100%.
    Ratio,
    Cores,
}

/// A value times `scale` is in the quantity's base unit: milliseconds are `Seconds` and 0.001.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Unit {
    pub quantity: Quantity,
    pub scale: f64,
}

impl From<Quantity> for Unit {
    fn from(quantity: Quantity) -> Self {
        Self { quantity, scale: 1.0 }
    }
}

impl Unit {
    pub const PLAIN: Self = Self { quantity: Quantity::Plain, scale: 1.0 };

    /// Of a metric's own samples, going by the naming conventions.
    pub fn of_metric(name: &str) -> Self {
        let name = name.to_lowercase();
        // A recording rule is named level:metric:operations.
        if let [_, metric, operations] = name.split(':').collect::<Vec<_>>()[..] {
            let unit = Self::of_metric(metric);
            return match operations {
                _ if operations.contains("ratio") => Quantity::Ratio.into(),
                _ if operations.contains("rate") && metric.ends_with("_total") => unit.rate(metric),
                _ if operations.contains("rate") => Self::PLAIN,
                _ => unit,
            };
        }
        let words: Vec<_> = name.split(['_', '.']).collect();
        let (quantity, scale) = match words[..] {
            [.., "count" | "bucket" | "info"] => (Quantity::Plain, 1.0),
            [.., "timestamp" | "expiry", "seconds"]
            | [.., "start" | "boot", "time", "seconds"]
            | [.., "timestamp" | "expiry"] => (Quantity::UnixTime, 1.0),
            [.., "bytes", "per", "second"] => (Quantity::BytesPerSecond, 1.0),
            [.., "per", "second"] | [.., "rps" | "qps"] => (Quantity::PerSecond, 1.0),
            _ if words.contains(&"per") => (Quantity::Plain, 1.0),
            _ => words.iter().rev().find_map(|word| named(word)).unwrap_or((Quantity::Plain, 1.0)),
        };
        Self { quantity, scale }
    }

    /// Of what a query returns. It is plain unless the query leaves no doubt.
    pub fn of_query(promql: &str) -> Self {
        promql::parse(promql).map_or(Self::PLAIN, |expr| of_expr(&expr))
    }

    /// This unit of a query, or that of one of its series where the query selects several metrics.
    pub fn for_series(self, labels: &Labels) -> Self {
        match labels.get(promql::METRIC_NAME) {
            Some(name) if self == Self::PLAIN => Self::of_metric(name),
            _ => self,
        }
    }

    pub fn in_base(self, value: f64) -> f64 {
        value * self.scale
    }

    /// To three significant digits: `340 ms`, `1.2 GiB`, `4.5%`, `12/s`, `0.25 cores`.
    pub fn spell(self, value: f64) -> String {
        const TIMES: [(f64, &str); 6] =
            [(1e-6, "µs"), (1e-3, "ms"), (1.0, "s"), (60.0, "min"), (3600.0, "h"), (86400.0, "d")];
        const KIB: f64 = 1024.0;
        const SIZES: [(f64, &str); 5] = [
            (1.0, "B"),
            (KIB, "KiB"),
            (KIB * KIB, "MiB"),
            (KIB * KIB * KIB, "GiB"),
            (KIB * KIB * KIB * KIB, "TiB"),
        ];
        let value = self.in_base(value);
        let in_largest = |units: &[(f64, &str)]| {
            let fitting = units.iter().rfind(|(size, _)| value.abs() >= *size);
            let (size, symbol) = fitting.unwrap_or(&units[0]);
            format!("{} {symbol}", spell_number(value / size))
        };
        match self.quantity {
            _ if !value.is_finite() => spell_number(value),
            Quantity::Plain => spell_number(value),
            Quantity::PerSecond => format!("{}/s", spell_number(value)),
            Quantity::Seconds if value == 0.0 => "0 s".to_owned(),
            Quantity::Seconds => in_largest(&TIMES),
            Quantity::UnixTime => Timestamp::from_timestamp(value as i64, 0).map_or_else(
                || spell_number(value),
                |at| at.format("%Y-%m-%d %H:%M:%S UTC").to_string(),
            ),
            Quantity::Bytes => in_largest(&SIZES),
            Quantity::BytesPerSecond => in_largest(&SIZES) + "/s",
            // An availability of 99.97% is not 100%.
            Quantity::Ratio if (0.999..0.999_999).contains(&value) => {
                format!("{}%", format!("{:.4}", value * 100.0).trim_end_matches('0'))
            }
            Quantity::Ratio => format!("{}%", spell_number(value * 100.0)),
            Quantity::Cores => format!("{} cores", spell_number(value)),
        }
    }

    fn rate(self, metric: &str) -> Self {
        let quantity = match self.quantity {
            Quantity::Plain => Quantity::PerSecond,
            Quantity::Bytes => Quantity::BytesPerSecond,
            Quantity::Seconds
                if metric.contains("cpu")
                    && !["throttled", "pressure"].iter().any(|it| metric.contains(it)) =>
            {
                Quantity::Cores
            }
            _ => return Self::PLAIN,
        };
        Self { quantity, ..self }
    }
}

fn named(word: &str) -> Option<(Quantity, f64)> {
    Some(match word {
        "seconds" => (Quantity::Seconds, 1.0),
        "milliseconds" | "millis" | "ms" => (Quantity::Seconds, 1e-3),
        "microseconds" => (Quantity::Seconds, 1e-6),
        "nanoseconds" => (Quantity::Seconds, 1e-9),
        "bytes" => (Quantity::Bytes, 1.0),
        "kibibytes" | "kib" => (Quantity::Bytes, 1024.0),
        "mebibytes" | "mib" => (Quantity::Bytes, 1024.0 * 1024.0),
        "ratio" => (Quantity::Ratio, 1.0),
        "percent" | "percentage" | "pct" => (Quantity::Ratio, 0.01),
        "cores" => (Quantity::Cores, 1.0),
        "millicores" => (Quantity::Cores, 1e-3),
        _ => return None,
    })
}

/// Three significant digits, but every digit before the point: `0.0123`, `4.5`, `12345`.
pub fn spell_number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        f64::INFINITY => if value > 0.0 { "+Inf" } else { "-Inf" }.to_owned(),
        size @ 1e-6..1e15 => {
            let decimals = (2.0 - size.log10().floor()).max(0.0) as usize;
            let text = format!("{value:.decimals$}");
            if decimals == 0 { &text } else { text.trim_end_matches('0').trim_end_matches('.') }
                .to_owned()
        }
        _ => format!("{value:.2e}"),
    }
}

fn of_expr(expr: &Expr) -> Unit {
    match expr {
        Expr::VectorSelector(selector) => of_selector(selector),
        Expr::MatrixSelector(matrix) => of_selector(&matrix.vs),
        Expr::Paren(inner) => of_expr(&inner.expr),
        Expr::Unary(inner) => of_expr(&inner.expr),
        Expr::Subquery(inner) => of_expr(&inner.expr),
        Expr::Binary(binary) => of_binary(binary),
        Expr::Aggregate(aggregate) => match aggregate.op.to_string().as_str() {
            "count" | "count_values" | "group" | "stdvar" => Unit::PLAIN,
            // Each series is one core's, so their mean is a share of the machine.
            "avg" if first_metric(expr) == "node_cpu_seconds_total" => {
                match of_expr(&aggregate.expr).quantity {
                    Quantity::Cores => Quantity::Ratio.into(),
                    _ => Unit::PLAIN,
                }
            }
            _ => of_expr(&aggregate.expr),
        },
        Expr::Call(call) => {
            let argument =
                |index: usize| call.args.args.get(index).map_or(Unit::PLAIN, |it| of_expr(it));
            match call.func.name {
                "rate" | "irate" | "deriv" => argument(0).rate(&first_metric(expr)),
                "histogram_quantile" => {
                    Unit::of_metric(first_metric(expr).trim_end_matches("_bucket"))
                }
                "quantile_over_time" => argument(1),
                "time" | "timestamp" => Quantity::UnixTime.into(),
                "increase" | "delta" | "idelta" | "predict_linear" | "abs" | "ceil" | "floor"
                | "round" | "clamp" | "clamp_min" | "clamp_max" | "sort" | "sort_desc"
                | "label_replace" | "label_join" | "scalar" | "avg_over_time" | "min_over_time"
                | "max_over_time" | "sum_over_time" | "last_over_time" => argument(0),
                _ => Unit::PLAIN,
            }
        }
        _ => Unit::PLAIN,
    }
}

fn of_selector(selector: &VectorSelector) -> Unit {
    let is = |label: &str, value: &str| {
        selector.matchers.matchers.iter().any(|it| it.name == label && it.value == value)
    };
    match promql::name_of(selector).unwrap_or_default() {
        // kube-state-metrics keeps every resource under one name.
        name if name.starts_with("kube_") && is("resource", "memory") => Quantity::Bytes.into(),
        name if name.starts_with("kube_") && is("resource", "cpu") => Quantity::Cores.into(),
        name => Unit::of_metric(name),
    }
}

fn first_metric(expr: &Expr) -> String {
    promql::metric_names(&expr.to_string()).into_iter().next().unwrap_or_default()
}

fn number(expr: &Expr) -> Option<f64> {
    match expr {
        Expr::NumberLiteral(number) => Some(number.val),
        _ => None,
    }
}

fn of_binary(binary: &BinaryExpr) -> Unit {
    let (left, right) = (of_expr(&binary.lhs), of_expr(&binary.rhs));
    let numbers = (number(&binary.lhs), number(&binary.rhs));
    let unit = if numbers.0.is_some() { right } else { left };
    let constant = numbers.0.or(numbers.1);
    match (binary.op.id(), unit.quantity, constant) {
        _ if binary.return_bool() => Unit::PLAIN,
        (T_MUL, Quantity::Ratio, Some(factor @ 100.0))
        | (T_MUL, Quantity::Seconds, Some(factor @ 1000.0)) => {
            Unit { scale: unit.scale / factor, ..unit }
        }
        // Multiplying by an info metric only copies its labels.
        (T_MUL, _, None) if first_metric(&binary.rhs).ends_with("_info") => left,
        (T_DIV, _, None) => of_quotient(binary, left, right),
        (T_MUL | T_DIV | T_POW, ..) => Unit::PLAIN,
        _ if constant.is_some() || binary.op.is_comparison_operator() => unit,
        _ if binary.op.is_set_operator() => {
            let mixes = binary.op.to_string() == "or" && right != left && right != Unit::PLAIN;
            if mixes { Unit::PLAIN } else { left }
        }
        (_, Quantity::UnixTime, _) if right == left => Quantity::Seconds.into(),
        _ if right == left => left,
        _ => Unit::PLAIN,
    }
}

fn of_quotient(binary: &BinaryExpr, left: Unit, right: Unit) -> Unit {
    let (above, below) = (first_metric(&binary.lhs), first_metric(&binary.rhs));
    match above.strip_suffix("_sum") {
        Some(family) if below.strip_suffix("_count") == Some(family) => Unit::of_metric(family),
        _ if left == right && left != Unit::PLAIN => Quantity::Ratio.into(),
        _ => Unit::PLAIN,
    }
}

//! Arithmetic, comparison and set operators, with vector matching.

use promql_parser::{
    label::METRIC_NAME,
    parser::{
        BinModifier, BinaryExpr, LabelModifier, VectorMatchCardinality,
        token::{self, TokenId},
        value::ValueType,
    },
};

use super::{
    Grid,
    eval::Evaluator,
    vector::{Row, column, distinct, grouped, signature, unsupported},
};
use crate::domain::{Failure, Labels};

struct Operator {
    apply: fn(f64, f64) -> f64,
    /// A comparison without `bool` keeps or drops a sample, and leaves its name.
    filters: bool,
}

impl Operator {
    fn new(expr: &BinaryExpr) -> Result<Self, Failure> {
        let apply: fn(f64, f64) -> f64 = match expr.op.id() {
            token::T_ADD => |a, b| a + b,
            token::T_SUB => |a, b| a - b,
            token::T_MUL => |a, b| a * b,
            token::T_DIV => |a, b| a / b,
            token::T_MOD => |a, b| a % b,
            token::T_POW => f64::powf,
            token::T_EQLC => |a, b| f64::from(a == b),
            token::T_NEQ => |a, b| f64::from(a != b),
            token::T_GTR => |a, b| f64::from(a > b),
            token::T_GTE => |a, b| f64::from(a >= b),
            token::T_LSS => |a, b| f64::from(a < b),
            token::T_LTE => |a, b| f64::from(a <= b),
            _ => return Err(unsupported(&format!("`{}`", expr.op))),
        };
        Ok(Self { apply, filters: expr.op.is_comparison_operator() && !expr.return_bool() })
    }

    /// `sample` is what a filter lets through.
    fn value(&self, left: f64, right: f64, sample: f64) -> Option<f64> {
        let result = (self.apply)(left, right);
        if self.filters { (result == 1.0).then_some(sample) } else { Some(result) }
    }

    fn named(&self, row: Row) -> Row {
        if self.filters { row } else { row.unnamed() }
    }
}

impl Evaluator<'_> {
    pub fn binary(&self, expr: &BinaryExpr, grid: Grid) -> Result<Vec<Row>, Failure> {
        let BinModifier { card, matching, fill_values, .. } =
            expr.modifier.clone().unwrap_or_default();
        if fill_values.lhs.or(fill_values.rhs).is_some() {
            return Err(unsupported("`fill`"));
        }
        let matching = matching.unwrap_or_else(|| LabelModifier::exclude(Vec::new()));
        let both = || Ok((self.vector(&expr.lhs, grid)?, self.vector(&expr.rhs, grid)?));
        if expr.op.is_set_operator() {
            let (left, right) = both()?;
            return combine_sets(expr.op.id(), left, right, &matching);
        }
        let operator = Operator::new(expr)?;
        let scalar_first = expr.rhs.value_type() != ValueType::Scalar;
        if scalar_first && expr.lhs.value_type() != ValueType::Scalar {
            let (left, right) = both()?;
            return self.join(&operator, left, right, &matching, &card);
        }
        let (scalar, vector) =
            if scalar_first { (&expr.lhs, &expr.rhs) } else { (&expr.rhs, &expr.lhs) };
        let scalar = self.scalar(scalar, grid)?;
        distinct(self.vector(vector, grid)?.into_iter().map(|row| {
            operator.named(row).map(|step, value| match scalar_first {
                true => operator.value(scalar[step], value, value),
                false => operator.value(value, scalar[step], value),
            })
        }))
    }

    fn join(
        &self,
        operator: &Operator,
        left: Vec<Row>,
        right: Vec<Row>,
        matching: &LabelModifier,
        card: &VectorMatchCardinality,
    ) -> Result<Vec<Row>, Failure> {
        let swapped = matches!(card, VectorMatchCardinality::OneToMany(_));
        let (many, one) = if swapped { (right, left) } else { (left, right) };
        let one = grouped(one, matching);
        for (labels, rows) in one.iter().filter(|(_, rows)| rows.len() > 1) {
            let clash = |step| column(rows, step).count() > 1 && column(&many, step).count() > 0;
            if (0..rows[0].values.len()).any(clash) {
                let side = if swapped { "left" } else { "right" };
                return Err(Failure::bad_query(format!(
                    "several series on the {side} match {labels:?}; aggregate that side first"
                )));
            }
        }
        let mut joined = Vec::new();
        for row in many {
            for other in one.get(&signature(&row.labels, matching)).into_iter().flatten() {
                self.spend(row.values.len())?;
                let labels = joined_labels(&row.labels, &other.labels, matching, card);
                let paired = Row { labels, values: row.values.clone() }.map(|step, value| {
                    let other = other.values[step]?;
                    let (left, right) = if swapped { (other, value) } else { (value, other) };
                    operator.value(left, right, left)
                });
                joined.push(operator.named(paired));
            }
        }
        distinct(joined)
    }
}

fn joined_labels(
    many: &Labels,
    one: &Labels,
    matching: &LabelModifier,
    card: &VectorMatchCardinality,
) -> Labels {
    let mut labels = many.clone();
    match card.labels() {
        None => labels.retain(|name, _| match matching {
            LabelModifier::Include(names) => names.labels.contains(name),
            LabelModifier::Exclude(names) => name == METRIC_NAME || !names.labels.contains(name),
        }),
        Some(copied) => {
            labels.retain(|name, _| !copied.labels.contains(name));
            let taken = one.iter().filter(|(name, _)| copied.labels.contains(name));
            labels.extend(taken.map(|(name, value)| (name.clone(), value.clone())));
        }
    }
    labels
}

fn combine_sets(
    operator: TokenId,
    left: Vec<Row>,
    right: Vec<Row>,
    matching: &LabelModifier,
) -> Result<Vec<Row>, Failure> {
    let is_union = operator == token::T_LOR;
    let (filtered, others) = if is_union { (right, left) } else { (left, right) };
    let others = grouped(others, matching);
    let mut rows: Vec<_> = filtered
        .into_iter()
        .map(|row| {
            let partners = others.get(&signature(&row.labels, matching));
            row.map(|step, value| {
                let partnered = partners.is_some_and(|rows| column(rows, step).next().is_some());
                (partnered == (operator == token::T_LAND)).then_some(value)
            })
        })
        .collect();
    if is_union {
        rows.extend(others.into_values().flatten());
    }
    distinct(rows)
}

//! A filter in a server's terms. Where the server cannot say exactly the same, it is asked for
//! more or for less; if both give as many lines, the difference did not matter.

use crate::query::spl::Filter;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bound {
    /// Every line that matches, and perhaps others.
    Wide,
    /// Only lines that match, and perhaps not all.
    Narrow,
    /// Each test is narrow, even under a NOT, so that a filter and its negation divide the lines.
    Literal,
}

/// `All` of nothing is true, and `Any` of nothing is false.
#[derive(Debug, Clone, PartialEq)]
pub enum Clause<T> {
    Leaf(T),
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
}

impl<T> Clause<T> {
    pub const TRUE: Self = Self::All(Vec::new());
    pub const FALSE: Self = Self::Any(Vec::new());

    /// `leaf` translates a term or a test, and is told whether to err on the wide side.
    pub fn of(filter: &Filter, bound: Bound, leaf: &impl Fn(&Filter, bool) -> Self) -> Self {
        let each =
            |parts: &[Filter]| parts.iter().map(|part| Self::of(part, bound, leaf)).collect();
        match filter {
            Filter::All(parts) => Self::all(each(parts)),
            Filter::Any(parts) => Self::any(each(parts)),
            Filter::Not(inner) => {
                let bound = match bound {
                    Bound::Wide => Bound::Narrow,
                    Bound::Narrow => Bound::Wide,
                    Bound::Literal => Bound::Literal,
                };
                Self::of(inner, bound, leaf).negated()
            }
            // The server holds the secret itself, and knows nothing of its placeholder.
            _ if filter.names_placeholder() || filter.probes_secret() => {
                Self::unknown(bound == Bound::Wide)
            }
            _ => leaf(filter, bound == Bound::Wide),
        }
    }

    /// For what the server cannot test at all.
    pub fn unknown(wide: bool) -> Self {
        if wide { Self::TRUE } else { Self::FALSE }
    }

    pub fn is_false(&self) -> bool {
        matches!(self, Self::Any(parts) if parts.is_empty())
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::All(parts) if parts.is_empty())
    }

    pub fn all(parts: Vec<Self>) -> Self {
        if parts.iter().any(Self::is_false) {
            return Self::FALSE;
        }
        let parts: Vec<_> = parts.into_iter().flat_map(Self::conjuncts).collect();
        <[Self; 1]>::try_from(parts).map_or_else(Self::All, |[only]| only)
    }

    pub fn any(mut parts: Vec<Self>) -> Self {
        if parts.iter().any(Self::is_true) {
            return Self::TRUE;
        }
        parts.retain(|part| !part.is_false());
        <[Self; 1]>::try_from(parts).map_or_else(Self::Any, |[only]| only)
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            constant if constant.is_true() || constant.is_false() => {
                Self::unknown(constant.is_false())
            }
            other => Self::Not(Box::new(other)),
        }
    }

    pub fn conjuncts(self) -> Vec<Self> {
        match self {
            Self::All(parts) => parts,
            other => vec![other],
        }
    }
}

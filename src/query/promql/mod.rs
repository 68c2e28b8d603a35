//! PromQL: what live and recorded metrics share, and the evaluator for recorded ones.

mod aggregate;
mod binary;
mod catalog;
mod eval;
mod functions;
mod grid;
mod hints;
mod histogram;
mod over_time;
mod recording;
mod scope;
mod syntax;
mod vector;

pub use catalog::{build_owner_selectors, filter_catalog};
pub use grid::{Grid, default_step};
pub use hints::empty_hints;
pub use promql_parser::label::METRIC_NAME;
pub use recording::{Recording, Sample};
pub use scope::scoped;
pub use syntax::{
    format_label, format_one_of, metric_names, name_of, parse, quote, selectors, within_limits,
};

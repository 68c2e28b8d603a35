//! The query languages: SPL for logs, and PromQL over recorded metrics.

pub mod promql;
pub mod spl;

pub const MAX_QUERY_BYTES: usize = 16 << 10;
pub const MAX_QUERY_DEPTH: usize = 64;

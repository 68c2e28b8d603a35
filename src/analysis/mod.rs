//! Pure computation over telemetry: no I/O, no clock and no runtime.

pub mod change_point;
mod coverage;
pub mod decision;
mod detect;
pub mod diagnosis;
pub mod digest;
pub mod infer;
pub mod input;
pub mod measure;
pub mod naming;
pub mod patterns;
pub mod plan;
mod proportion;
mod question;
pub mod render;
mod signal;
pub mod stats;
mod topology;
pub mod traces;
pub mod trim;
pub mod units;
pub mod wording;

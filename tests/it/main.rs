//! One binary for all integration tests, so that they link once. Tests that need a real server
//! are ignored and named `live_*`; `.ci/run` runs them.
#![allow(clippy::unwrap_used)]

mod actions;
mod agent;
mod analyst;
mod check;
mod engine;
mod faults;
mod incident;
mod layers;
mod learn;
mod logs;
mod mcp;
mod metrics;
mod recorded;
mod sources;
pub mod support;
mod tui;

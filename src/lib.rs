//! A terminal incident-response copilot. `docs/architecture.md` describes the layers.

pub mod actions;
pub mod agent;
pub mod analysis;
pub mod cli;
pub mod config;
pub mod domain;
pub mod engine;
pub mod export;
pub mod health;
pub mod http;
pub mod journal;
pub mod learn;
pub mod llm;
pub mod mask;
pub mod mcp;
pub mod memory;
pub mod packs;
pub mod query;
pub mod sources;
pub mod store;
pub mod tools;
pub mod tui;

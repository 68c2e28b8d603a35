//! The engine, the store and the command line.

mod breakers;
mod commands;
mod handoff;
mod memory;
mod memory_import;
mod released;
mod store;

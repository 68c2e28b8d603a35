//! The only code that changes anything outside sentinel: the gate, the decisions that pass it,
//! and the audit log of both.

mod action;
mod audit;
mod decision;
mod draft;
mod execution;
mod files;
mod gate;
mod grounds;
mod lifecycle;
mod parameter;
mod policy;
mod risk;
mod runbook;
mod silence;

pub use action::{format_command, shell_word};
pub use audit::{Audit, Entry, EntryKind};
pub use draft::Draft;
pub use gate::{Gate, GateRequest, local_user};
pub use grounds::Grounds;
pub use lifecycle::{Closure, find_closure, list_missed_events, load_reconciled};
pub use policy::{Asker, Circumstances, Policy};

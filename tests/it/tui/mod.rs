//! The terminal UI and the postmortem.

mod behaviour;
mod incident;
mod keys;
mod markup;
mod postmortem;
mod pty;
mod screen;
mod sizes;
mod snapshots;
mod terminal;

//! The provider chain, the tools, the model's loop and its supervisor.

mod answers;
mod context;
mod dialects;
mod failover;
mod local_model;
mod rig;
mod streams;
mod supervisor;
mod tools;

//! The chain of model providers.

pub mod assembly;
mod chain;
mod chat;
mod checkup;
mod message;
mod presets;
mod provider;
mod quirks;
mod responses;
mod trouble;
mod wire;

pub use chain::{Chain, Route};
pub use message::{BYTES_PER_TOKEN, Message, Prompt, ToolCall, ToolSpec, Turn};
pub use presets::{Dialect, endpoint_setting};
pub use provider::Provider;

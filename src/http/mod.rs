//! The ways out of the program: one HTTP client with credentials and limits, and child processes.

mod client;
mod credentials;
mod lazy;
pub mod process;
mod reply;
mod secret;
mod sigv4;
mod transport;

pub use client::{Call, Client, Service};
pub use credentials::KeyStyle;
pub use lazy::{Lazy, timeout_excluding_setup};
pub use reply::Reply;
pub use transport::{is_loopback, root_cause, web_url, with_scheme};

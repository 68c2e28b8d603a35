//! Log back ends.

mod files;
mod job;
mod loki;
mod opensearch;
mod parse;
mod remote;
mod scope;
pub mod splunk;

pub use files::{LogFiles, LogInput};
pub use parse::Zone;

use super::off_thread;

pub(super) const KINDS: &[super::Kind] = &[
    ("files", files::build),
    ("loki", loki::build),
    ("opensearch", opensearch::build),
    ("elasticsearch", opensearch::build),
    ("splunk", splunk::build),
];

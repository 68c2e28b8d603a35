//! Template mining, in two steps. Each line is only hashed by its shape, which is quick and can
//! be done on many threads; the few distinct shapes are then grouped into templates.

mod assign;
mod cluster;
mod constants;
mod duration;
mod headline;
mod miner;
mod requests;
mod route;
mod shapes;
mod subject;
mod timeline;
mod tokens;

pub use assign::Assigner;
pub use cluster::WILDCARD;
pub use headline::{ERROR_FIELDS, headline, shorten};
pub use miner::Miner;
pub use timeline::slice_seconds;

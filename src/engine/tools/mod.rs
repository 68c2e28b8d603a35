//! The tools that need the user's memory or actions, which only the engine has.

mod propose_fix;
mod recall_incidents;

pub use propose_fix::{Drafts, ProposeFix};
pub use recall_incidents::RecallIncidents;

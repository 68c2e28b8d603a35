//! Runbook back ends. Each brings pages to one library, which picks among them.

mod confluence;
mod folder;
pub mod html;
mod index;
mod library;
mod page;
mod site;

use super::Kind;
use super::off_thread;
use crate::domain::{Failure, Query};

pub(super) use folder::Folder;

pub(super) const KINDS: &[Kind] = &[folder::KIND, confluence::KIND, site::KIND];

/// The most that one runbook may hold.
const MAX_PAGE_BYTES: usize = 2 << 20;

/// What a [`Query::Runbooks`] asks for.
#[derive(Debug, Clone)]
struct Wanted {
    text: String,
    alert: Option<String>,
    url: Option<String>,
}

impl TryFrom<&Query> for Wanted {
    type Error = Failure;

    fn try_from(query: &Query) -> Result<Self, Failure> {
        match query.clone() {
            Query::Runbooks { text, alert, url } => Ok(Self { text, alert, url }),
            _ => Err(Failure::bad_query("this source holds only runbooks")),
        }
    }
}

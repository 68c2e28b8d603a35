//! Profile versions: list, compare, roll back.

use std::fmt;

use anyhow::{Context, Result};
use serde::Serialize;

use super::Learner;
use crate::domain::{Lesson, ProfileVersion, SavedProfile};

#[derive(Debug, Clone, Serialize)]
pub struct Version {
    #[serde(flatten)]
    pub saved: SavedProfile,
    pub active: bool,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SavedProfile { profile, created, reason } = &self.saved;
        write!(f, "{} {}  ", if self.active { '*' } else { ' ' }, profile.version.0)?;
        if let Some((parent, created)) = profile.parent.zip(*created) {
            write!(f, "from {}  {}  ", parent.0, created.format("%Y-%m-%d %H:%M UTC"))?;
        }
        f.write_str(reason)
    }
}

impl Learner {
    /// The oldest first.
    pub fn versions(&self) -> Result<Vec<Version>> {
        let active = self.store.active_version()?;
        let version =
            |number| Ok(Version { saved: self.store.profile(number)?, active: number == active });
        self.store.profile_versions()?.into_iter().map(version).collect()
    }

    /// `to` defaults to the active version, and `from` to its parent.
    pub fn diff(
        &self,
        from: Option<ProfileVersion>,
        to: Option<ProfileVersion>,
    ) -> Result<Vec<String>> {
        let to = self.store.profile(to.map_or_else(|| self.store.active_version(), Ok)?)?.profile;
        let from = self.store.profile(from.or(to.parent).unwrap_or_default())?.profile;
        let only_in = |sign: char, these: &[Lesson], those: &[Lesson]| {
            let only = these.iter().filter(|lesson| !those.contains(lesson));
            only.map(|lesson| format!("{sign} {lesson}")).collect::<Vec<_>>()
        };
        Ok([only_in('-', &from.lessons, &to.lessons), only_in('+', &to.lessons, &from.lessons)]
            .concat())
    }

    /// Makes another version active; by default the active one's parent. None is deleted.
    pub fn roll_back(&self, to: Option<ProfileVersion>) -> Result<ProfileVersion> {
        let _lock = self.store.lock_learning()?;
        let parent = || {
            self.store.active_profile()?.parent.context("version 0 is active, and has no parent")
        };
        let to = to.map_or_else(parent, Ok)?;
        self.store.activate(to).map(|()| to)
    }

    /// Whether these are the very lessons of a version that the user has left behind.
    pub(super) fn was_rolled_back(&self, lessons: &[Lesson]) -> Result<bool> {
        let versions = self.store.profile_versions()?.into_iter();
        let mut readable = versions.filter_map(|version| self.store.profile(version).ok());
        Ok(readable.any(|saved| saved.profile.lessons.ends_with(lessons)))
    }
}

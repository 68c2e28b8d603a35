//! What has been learnt, as files in the data folder: profile versions, corrections and cases.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::ErrorKind,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use serde::{Serialize, de::DeserializeOwned};
use tempfile::{NamedTempFile, TempDir};

use super::{Store, private_file};
use crate::domain::{
    Expectation, InvestigationId, Lesson, Profile, ProfileVersion, RegressionCase, SavedProfile,
};

const ACTIVE: &str = "active.json";
const CASE: &str = "case.json";

fn read<T: DeserializeOwned>(file: &Path) -> Result<Option<T>> {
    let text = match fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.with_context(|| format!("cannot read {}", file.display()))?,
    };
    let damaged = || format!("{} is damaged, or a newer sentinel wrote it", file.display());
    serde_json::from_slice(&text).map(Some).with_context(damaged)
}

fn create(folder: &Path) -> Result<&Path> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.map(|()| folder).with_context(|| format!("cannot create {}", folder.display()))
}

/// A finished file beside `file`, so that a crash never leaves half of one.
fn draft(file: &Path, value: &impl Serialize) -> Result<NamedTempFile> {
    let draft = NamedTempFile::new_in(create(file.parent().context("it has no folder")?)?)?;
    serde_json::to_writer_pretty(&draft, value)?;
    draft.as_file().sync_all()?;
    Ok(draft)
}

fn write(file: &Path, value: &impl Serialize) -> Result<()> {
    let written = draft(file, value).and_then(|draft| Ok(draft.persist(file)?));
    written.map(drop).with_context(|| format!("cannot write {}", file.display()))
}

/// The names in a folder, less the hidden drafts.
fn names(folder: &Path) -> Result<Vec<String>> {
    let entries = match folder.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot read {}", folder.display()))?,
    };
    let mut names: Vec<_> = entries.flatten().flat_map(|it| it.file_name().into_string()).collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    Ok(names)
}

impl Store {
    fn learnt(&self, name: &str) -> PathBuf {
        self.folder().join("learn").join(name)
    }

    /// An id can come from another install's hand-off file, so it is not trusted as a path.
    fn learnt_of(&self, folder: &str, id: &InvestigationId) -> PathBuf {
        let safe = id.as_str().replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        self.learnt(folder).join(safe)
    }

    /// Held by whoever changes the profile or the cases.
    pub fn lock_learning(&self) -> Result<File> {
        let file = private_file().create(true).open(create(&self.learnt(""))?.join("lock"))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("another `sentinel learn` is at work; wait for it")
            }
            locked => Ok(locked.map(|()| file)?),
        }
    }

    pub fn active_profile(&self) -> Result<Profile> {
        Ok(self.profile(self.active_version()?)?.profile)
    }

    pub fn active_version(&self) -> Result<ProfileVersion> {
        Ok(read(&self.learnt(ACTIVE))?.unwrap_or_default())
    }

    pub fn activate(&self, version: ProfileVersion) -> Result<()> {
        self.profile(version)?;
        write(&self.learnt(ACTIVE), &version)
    }

    pub fn profile(&self, ProfileVersion(number): ProfileVersion) -> Result<SavedProfile> {
        if number == 0 {
            return Ok(SavedProfile { reason: "nothing learnt".to_owned(), ..Default::default() });
        }
        read(&self.learnt(&format!("profiles/{number}.json")))?.with_context(|| {
            format!("there is no profile version {number}; `sentinel learn profiles` lists them")
        })
    }

    /// The oldest first.
    pub fn profile_versions(&self) -> Result<Vec<ProfileVersion>> {
        let names = names(&self.learnt("profiles"))?;
        let numbers = names.iter().filter_map(|name| name.strip_suffix(".json")?.parse().ok());
        let mut versions: Vec<_> = numbers.chain([0]).map(ProfileVersion).collect();
        versions.sort_unstable();
        Ok(versions)
    }

    /// Stores a child of `parent` and makes it active. A version is never written twice.
    pub fn promote(
        &self,
        parent: ProfileVersion,
        lessons: Vec<Lesson>,
        reason: String,
    ) -> Result<Profile> {
        let newest = self.profile_versions()?.pop().unwrap_or_default();
        let version = ProfileVersion(newest.0.saturating_add(1));
        let profile = Profile { version, parent: Some(parent), lessons };
        let saved = SavedProfile { profile, created: Some(Utc::now()), reason };
        let file = self.learnt(&format!("profiles/{}.json", version.0));
        draft(&file, &saved)?.persist_noclobber(&file)?;
        self.activate(version)?;
        Ok(saved.profile)
    }

    pub fn correction(&self, id: &InvestigationId) -> Result<Option<Expectation>> {
        read(&self.learnt_of("corrections", id))
    }

    pub fn save_correction(&self, id: &InvestigationId, expected: &Expectation) -> Result<()> {
        write(&self.learnt_of("corrections", id), expected)
    }

    pub fn cases(&self) -> Result<Vec<RegressionCase>> {
        let names = names(&self.learnt("cases"))?;
        names.iter().filter_map(|name| self.case(&name.as_str().into()).transpose()).collect()
    }

    pub fn case(&self, id: &InvestigationId) -> Result<Option<RegressionCase>> {
        read(&self.case_folder(id).join(CASE))
    }

    /// A scenario folder, with the case's own file beside its telemetry.
    pub fn case_folder(&self, id: &InvestigationId) -> PathBuf {
        self.learnt_of("cases", id)
    }

    /// Somewhere to gather a case's telemetry until it is whole.
    pub fn draft_case(&self) -> Result<TempDir> {
        Ok(TempDir::new_in(create(&self.learnt("cases"))?)?)
    }

    pub fn add_case(&self, case: &RegressionCase, telemetry: &Path) -> Result<()> {
        write(&telemetry.join(CASE), case)?;
        Ok(fs::rename(telemetry, self.case_folder(&case.id))?)
    }

    pub fn update_case(&self, case: &RegressionCase) -> Result<()> {
        write(&self.case_folder(&case.id).join(CASE), case)
    }

    /// Deletes the case, and keeps its run from becoming one again unless it is named.
    pub fn forget_case(&self, id: &InvestigationId) -> Result<()> {
        let folder = self.case_folder(id);
        ensure!(
            folder.join(CASE).exists(),
            "there is no case `{id}`; `sentinel learn cases` lists them"
        );
        write(&self.learnt_of("forgotten", id), &Utc::now())?;
        Ok(fs::remove_dir_all(folder)?)
    }

    pub fn is_forgotten(&self, id: &InvestigationId) -> bool {
        self.learnt_of("forgotten", id).exists()
    }
}

//! Recorded alerts and changes.

use anyhow::{Context, Result};

use super::{folder::DataFile, recorded::Contents};
use crate::{
    domain::{Alert, Capability, Change, Data, Failure, Request},
    sources::{Reading, alertmanager::parse_alerts},
};

impl Contents for Vec<Alert> {
    const CAPABILITY: Capability = Capability::Alerts;

    fn load(files: &[DataFile]) -> Result<Self> {
        let mut alerts = Vec::new();
        for file in files {
            let place = || file.path.display().to_string();
            alerts.extend(file.parse(|text| parse_alerts(text).with_context(place))?);
        }
        Ok(alerts)
    }

    fn answer(&self, Request { window, scope, .. }: &Request) -> Result<Reading, Failure> {
        let seen = |alert: &&Alert| alert.starts_at <= window.end && scope.admits(&alert.labels);
        Ok(Data::Alerts(self.iter().filter(seen).cloned().collect()).into())
    }
}

impl Contents for Vec<Change> {
    const CAPABILITY: Capability = Capability::Changes;

    fn load(files: &[DataFile]) -> Result<Self> {
        let mut changes = Self::new();
        for file in files {
            changes.extend(file.json_lines::<Change>()?);
        }
        changes.sort_by_key(|change| change.at);
        Ok(changes)
    }

    fn answer(&self, Request { window, scope, .. }: &Request) -> Result<Reading, Failure> {
        let seen = |change: &&Change| window.contains(change.at) && scope.admits(&change.labels);
        Ok(Data::Changes(self.iter().filter(seen).cloned().collect()).into())
    }
}

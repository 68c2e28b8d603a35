//! Counts, for each file and service, the lines whose time and whose level were parsed.

use std::collections::BTreeMap;

use super::{LogInput, events::Tally};
use crate::domain::{Level, LogEvent, LogReadability, Redactor};

/// Lines of further services in one file are counted under the last of these.
const MAX_SERVICES_PER_FILE: usize = 1000;
/// Further files that are not understood are summed by service.
const MAX_LISTED_FILES: usize = 100;
/// A sample is masked before it is truncated, so it is kept whole until then.
const MAX_SAMPLE_BYTES: usize = 16 << 10;

/// The counts of one file.
#[derive(Debug, Clone, Default)]
pub(super) struct ReadabilityCounter {
    entries: Vec<LogReadability>,
    indexes: foldhash::HashMap<String, usize>,
    last_index: usize,
}

impl ReadabilityCounter {
    pub fn add(&mut self, event: &LogEvent, is_timed: bool, is_future: bool) {
        let is_classified = event.level != Level::Unknown;
        let entry = self.get_entry(&event.service);
        entry.line_count += 1;
        entry.timed_count += u64::from(is_timed);
        entry.classified_count += u64::from(is_classified);
        entry.future_count += u64::from(is_future);
        // The first lines of a file are often a banner, so a later line is a better sample.
        let is_sampled = entry.sample.is_none() || entry.line_count == 10;
        if !(is_timed && is_classified) && is_sampled && event.raw.len() <= MAX_SAMPLE_BYTES {
            entry.sample = Some(event.raw.clone());
        }
    }

    pub fn count_services(&self) -> usize {
        self.entries.len()
    }

    pub fn merge(&mut self, other: Self) {
        for entry in other.entries {
            add_counts(self.get_entry(&entry.service), entry);
        }
    }

    fn get_entry(&mut self, service: &str) -> &mut LogReadability {
        if self.entries.get(self.last_index).is_none_or(|entry| entry.service != service) {
            self.last_index = self.indexes.get(service).copied().unwrap_or_else(|| {
                if self.entries.len() < MAX_SERVICES_PER_FILE {
                    self.indexes.insert(service.to_owned(), self.entries.len());
                    self.entries
                        .push(LogReadability { service: service.to_owned(), ..Default::default() });
                }
                self.entries.len() - 1
            });
        }
        &mut self.entries[self.last_index]
    }
}

fn add_counts(total: &mut LogReadability, entry: LogReadability) {
    total.line_count += entry.line_count;
    total.timed_count += entry.timed_count;
    total.classified_count += entry.classified_count;
    total.future_count += entry.future_count;
    total.sample = total.sample.take().or(entry.sample);
}

/// Returns an entry for each file that is not understood, and one for the other files of each
/// service.
pub(super) fn summarize_readability(
    logs: &[(&LogInput, Tally)],
    redactor: &dyn Redactor,
) -> Vec<LogReadability> {
    let mut totals: BTreeMap<_, LogReadability> = BTreeMap::new();
    let mut listed_count = 0;
    for (LogInput { name: file, .. }, tally) in logs {
        for entry in &tally.readability.entries {
            let is_understood = entry.is_understood();
            listed_count += usize::from(!is_understood);
            let listed_file = (!is_understood && listed_count <= MAX_LISTED_FILES).then_some(file);
            let key = (is_understood, &entry.service, listed_file);
            let total = totals.entry(key).or_insert_with(|| LogReadability {
                service: entry.service.clone(),
                file: Some(file.to_owned()),
                ..LogReadability::default()
            });
            total.file.take_if(|name| name != file);
            add_counts(total, entry.clone());
        }
    }
    let mask_sample = |mut entry: LogReadability| {
        if let Some(mut sample) = entry.sample.take().filter(|_| !entry.is_understood()) {
            redactor.redact(&mut sample);
            entry.set_sample(&sample);
        }
        entry
    };
    totals.into_values().map(mask_sample).collect()
}

//! Applies the `[[log_format]]` tables of the packs to a line.

use regex::bytes::CaptureLocations;

use super::{
    Joint, Parser,
    fields::write_service,
    roles::{level_of, level_of_initial, level_of_status},
};
use crate::{
    domain::{Level, LogEvent},
    packs::log_format::{LineRole, LogFormat, get_format_index},
};

/// Reused for each line.
#[derive(Default)]
pub(super) struct MatchBuffers {
    candidates: Vec<usize>,
    /// Indexed by format.
    locations: Vec<Option<CaptureLocations>>,
}

/// The groups that are not just fields.
#[derive(Default)]
struct Groups<'a> {
    time: Option<&'a str>,
    level: Option<&'a str>,
    message: Option<&'a str>,
    line: Option<&'a str>,
    method: Option<&'a str>,
    path: Option<&'a str>,
    status: Option<&'a str>,
}

impl Parser {
    /// Returns false if no format matches `text`.
    pub(super) fn parse_format(&mut self, text: &str, depth: usize, event: &mut LogEvent) -> bool {
        if text.starts_with("{\"") {
            return false;
        }
        let (index, buffers) = (get_format_index(), &mut self.formats);
        index.find_candidates(text, &mut buffers.candidates);
        let found = buffers.candidates.iter().find_map(|&format_index| {
            let format = index.formats[format_index];
            let regex = format.get_regex().ok()?;
            buffers.locations.resize(index.formats.len(), None);
            let locations =
                buffers.locations[format_index].get_or_insert_with(|| regex.capture_locations());
            regex.captures_read(locations, text.as_bytes())?;
            Some((format, regex, format_index))
        });
        let Some((format, regex, format_index)) = found else { return false };
        let Some(locations) = &buffers.locations[format_index] else { return false };
        let mut groups = Groups::default();
        for (group_index, name) in regex.capture_names().enumerate() {
            let Some((name, (start, end))) = name.zip(locations.get(group_index)) else { continue };
            let value = text.get(start..end).unwrap_or_default();
            // `time_2` is an alternative to `time`: a pattern cannot use one name twice.
            let name = name.strip_suffix("_2").unwrap_or(name);
            let slot = match name {
                "line" => &mut groups.line,
                _ if matches!(value, "" | "-") => continue,
                "time" => &mut groups.time,
                "level" => &mut groups.level,
                "message" => &mut groups.message,
                "method" => &mut groups.method,
                "path" => &mut groups.path,
                "status" => &mut groups.status,
                _ => &mut None,
            };
            if slot.is_some() {
                continue;
            }
            *slot = Some(value);
            match name {
                "time" | "level" | "message" | "line" => continue,
                "service" => value.clone_into(&mut event.service),
                "pod" => self.workloads.write_workload(value, &mut event.service),
                "logStream" | "logGroup" => {
                    write_service(name, value, &mut self.workloads, &mut event.service);
                }
                _ => {}
            }
            if name != "service" {
                event.fields.push(name, value);
            }
        }
        self.apply_groups(format, &groups, text, depth, event);
        true
    }

    fn apply_groups(
        &mut self,
        format: &LogFormat,
        groups: &Groups,
        text: &str,
        depth: usize,
        event: &mut LogEvent,
    ) {
        let time_format = format.time_format.as_deref();
        if let Some(time) = groups.time
            && let Some(stamp) = self.clock.parse_with_format(time, time_format, format.utc)
        {
            self.set_time(stamp, event);
        }
        let parse_level = |word: &str| {
            let initial = || level_of_initial(word).filter(|_| word.len() == 1);
            format.levels.get(word).copied().or_else(|| level_of(word)).or_else(initial)
        };
        let status_level = || groups.status.and_then(level_of_status);
        event.level =
            (groups.level.and_then(parse_level).or_else(status_level)).unwrap_or(format.level);
        self.form.is_header = format.role == LineRole::Header;
        match (groups.line, groups.message, groups.path.or(groups.status)) {
            (Some(line), ..) => self.parse_wrapped(line, depth, event),
            (_, Some(message), _) => self.finish_message(message, event),
            (.., Some(_)) => {
                let words = [groups.method, groups.path, groups.status].into_iter().flatten();
                event.message.extend(words.flat_map(|word| [" ", word]).skip(1));
            }
            _ if self.form.is_header => {}
            _ => event.message.push_str(text),
        }
        match format.role {
            LineRole::Continuation => self.set_joint(Joint::Continues, text),
            LineRole::Ignored => (self.form.joint, event.level) = (Joint::Blank, Level::Unknown),
            LineRole::Event | LineRole::Header => {}
        }
    }
}

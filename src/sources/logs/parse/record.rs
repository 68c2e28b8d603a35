//! JSON and logfmt records: a logger's own, or an export's wrapper around a line.

use super::{
    Assumed, Parser, cleaned,
    fields::{
        extract_service, get_field_role, guess_field_role, is_collector, is_method_field,
        is_wrapper_field, write_service,
    },
    plain,
    roles::{Role, level_of, level_of_initial, level_of_status},
    structured,
    time::Stamp,
};
use crate::domain::{
    Fields, Level, LogEvent, is_path_field, is_status_field, parse_status, status_in, strip_context,
};

/// Docker splits a line at 16 KiB, and only the last part ends in a newline.
const DOCKER_CHUNK_BYTES: usize = 16_000;
/// Added to the rank of a value that is used only if no other field has its role.
const FALLBACK_RANK: u8 = 128;

#[derive(Clone, Copy)]
struct Candidate<'a> {
    rank: u8,
    index: usize,
    name: &'a str,
    value: &'a str,
}

#[derive(Default)]
struct Selection<'a> {
    /// Indexed by [`Role`].
    candidates: [Option<Candidate<'a>>; 4],
    stamp: Option<Stamp>,
    level: Option<Level>,
}

impl Parser {
    /// Returns false if `text` is neither JSON nor logfmt.
    pub(super) fn parse_record(&mut self, text: &str, depth: usize, event: &mut LogEvent) -> bool {
        let mut pairs = self.field_buffers.pop().unwrap_or_default();
        let is_json = text.starts_with('{');
        let is_whole = match is_json {
            true => structured::json(text, &mut self.field_name, &mut pairs),
            false => {
                structured::logfmt(text, &mut pairs) || structured::parse_ltsv(text, &mut pairs)
            }
        };
        // A line that was cut, or has Python's `NaN`, still gives its time and level.
        let is_record =
            is_whole || is_json && pairs.iter().any(|(name, _)| get_field_role(name).is_some());
        if is_record {
            self.interpret_record(text, &pairs, depth, event);
        }
        if is_record && !is_whole {
            text.clone_into(&mut event.message);
        }
        self.field_buffers.push(pairs);
        is_record
    }

    fn select_fields<'a>(&mut self, pairs: &'a Fields) -> Selection<'a> {
        let mut selection = Selection::default();
        self.offer_fields(pairs, get_field_role, &mut selection);
        let [time, level, _, message] = selection.candidates;
        if time.is_none() && !self.form.timed
            || level.or(message).is_none() && infer_level(pairs).is_none()
        {
            self.offer_fields(pairs, guess_field_role, &mut selection);
        }
        selection
    }

    fn offer_fields<'a>(
        &mut self,
        pairs: &'a Fields,
        get_role: impl Fn(&str) -> Option<(Role, u8)>,
        selection: &mut Selection<'a>,
    ) {
        for (index, (name, value)) in pairs.iter().enumerate() {
            let Some((role, mut rank)) = get_role(name) else { continue };
            let best_rank = selection.candidates[role as usize].map_or(u8::MAX, |best| best.rank);
            if best_rank <= rank {
                continue;
            }
            let (mut stamp, mut level) = (selection.stamp, selection.level);
            let is_fallback = match role {
                Role::Time if name == "time" && value.is_empty() => {
                    stamp = None;
                    Some(false)
                }
                Role::Time => {
                    stamp = self.clock.value(value);
                    // CloudWatch Logs Insights writes UTC without a zone.
                    if name == "@timestamp"
                        && stamp.is_some_and(|stamp| stamp.assumed == Assumed::Zone)
                        && !value.contains('@')
                    {
                        stamp = self.clock.parse_with_format(value, None, true);
                    }
                    stamp.map(|stamp| stamp.assumed != Assumed::Nothing)
                }
                // Loggers number their levels in different ways, so a name is preferred.
                Role::Level => {
                    level = parse_level_field(name, value);
                    level.map(|_| value.starts_with(|c: char| c.is_ascii_digit()))
                }
                Role::Service => extract_service(name, value).map(is_collector),
                // `line` is more often a line number.
                Role::Message => (rank < 60 || value.parse::<u32>().is_err()).then_some(false),
            };
            let Some(is_fallback) = is_fallback else { continue };
            rank = rank.saturating_add(if is_fallback { FALLBACK_RANK } else { 0 });
            if rank < best_rank {
                selection.candidates[role as usize] = Some(Candidate { rank, index, name, value });
                (selection.stamp, selection.level) = (stamp, level);
            }
        }
    }

    fn interpret_record(&mut self, text: &str, pairs: &Fields, depth: usize, event: &mut LogEvent) {
        // A line that `LogLine::to_json_line` wrote has been interpreted already.
        let is_captured = pairs.iter().map(|(name, _)| name).take(4).eq(CAPTURED_FIELDS);
        let Selection { candidates, stamp, level } = match is_captured {
            true => self.select_captured_fields(pairs),
            false => self.select_fields(pairs),
        };
        let [time, _, service, message] = candidates;
        for (index, (name, value)) in pairs.iter().enumerate() {
            // `app` names the service, and is still a field that people search by.
            let is_consumed = candidates.iter().flatten().any(|used| used.index == index)
                && service.is_none_or(|service| service.index != index || name == "service");
            if !is_consumed {
                event.fields.push(name, value);
            }
        }
        if let Some(stamp) = stamp {
            self.set_time(stamp, event);
        }
        self.form.timed |= time.is_some();
        match service {
            Some(Candidate { name, value, .. }) => {
                write_service(name, value, &mut self.workloads, &mut event.service);
            }
            // stern's JSON output
            None if pairs.get("containerName").is_some() => {
                if let Some(pod) = pairs.get("podName") {
                    self.workloads.write_workload(pod, &mut event.service);
                }
            }
            None => {}
        }
        event.level = level.or_else(|| infer_level(pairs)).unwrap_or(event.level);
        match message {
            Some(Candidate { name: "log", value, .. }) => {
                self.form.unfinished |= value.len() >= DOCKER_CHUNK_BYTES && !value.ends_with('\n');
                self.has_runtime_time |= self.form.timed;
                let (line, wrapper_level) = (cleaned(value), std::mem::take(&mut event.level));
                line.trim_end_matches(['\r', '\n']).clone_into(&mut event.raw);
                self.parse_layer(&line, depth + 1, event);
                if event.level == Level::Unknown {
                    event.level = wrapper_level;
                }
            }
            Some(Candidate { name, value, .. })
                if !is_captured && is_wrapped_line(name, value, level) =>
            {
                let line = cleaned(value);
                // Escaped twice, a record's secrets could not be found in the raw text.
                if line.starts_with('{') {
                    line.as_ref().clone_into(&mut event.raw);
                }
                self.parse_wrapped(&line, depth, event);
            }
            _ => {
                self.form.structured = true;
                match message.filter(|message| is_captured || !message.value.is_empty()) {
                    Some(message) => event.message.push_str(message.value),
                    None if write_request_message(pairs, &mut event.message).is_some() => {}
                    None if message.is_none() => event.message.push_str(text),
                    None => {}
                }
                if level.is_none() && event.level == Level::Unknown {
                    event.level = get_message_level(&event.message);
                }
            }
        }
    }

    fn select_captured_fields<'a>(&mut self, pairs: &'a Fields) -> Selection<'a> {
        let mut selection = Selection::default();
        for (index, (name, value)) in pairs.iter().enumerate().take(CAPTURED_FIELDS.len()) {
            selection.candidates[index] = Some(Candidate { rank: 0, index, name, value });
        }
        let get_value = |role: Role| selection.candidates[role as usize].map(|field| field.value);
        let stamp = get_value(Role::Time).and_then(|value| self.clock.value(value));
        let level = get_value(Role::Level).and_then(level_of);
        match stamp.is_some() || get_value(Role::Time) == Some("") {
            true => Selection { stamp, level, ..selection },
            false => self.select_fields(pairs),
        }
    }
}

/// In the order of [`Role`].
const CAPTURED_FIELDS: [&str; 4] = ["time", "level", "service", "message"];

fn is_wrapped_line(name: &str, value: &str, level: Option<Level>) -> bool {
    let is_loggers = name == "msg" || name == "@mt";
    !value.trim_ascii().is_empty()
        && !is_loggers
        && (level.is_none() || value.starts_with("{\"") || is_wrapper_field(name))
}

fn parse_level_field(name: &str, value: &str) -> Option<Level> {
    match name {
        // Application Insights numbers the levels from 0.
        "severityLevel" | "SeverityLevel" if let Ok(index) = value.parse::<usize>() => {
            Level::KNOWN.get(index).copied()
        }
        "error_severity" if value == "LOG" => Some(Level::Info),
        _ => level_of(value),
    }
}

/// For a record without a level field.
fn infer_level(pairs: &Fields) -> Option<Level> {
    let from_status =
        |(name, value)| is_status_field(strip_context(name)).then(|| level_of_status(value))?;
    pairs.iter().filter_map(from_status).max().or_else(|| {
        let levels = pairs.iter().filter_map(|(name, value)| match name {
            // Lambda's platform events
            "type" if value.starts_with("platform.") => Some(Level::Info),
            "record.status" if matches!(value, "timeout" | "error" | "failure") => {
                Some(Level::Error)
            }
            // Datadog, Heroku, Kibana and Vercel
            "status" | "Status" | "attributes.status" | "at" | "type" => Level::named(value),
            "context.logLevel" => level_of(value),
            "s" if pairs.get("t.$date").is_some() => level_of_initial(value),
            // Serilog's compact format omits the default level.
            "@t" | "@mt" | "@i" => Some(Level::Info),
            _ => None,
        });
        levels.max()
    })
}

fn get_message_level(message: &str) -> Level {
    match plain::split_level(message).0 {
        Level::Unknown => status_in(message).and_then(level_of_status).unwrap_or_default(),
        level => level,
    }
}

/// Writes `METHOD PATH STATUS` for an access record, which has no message.
fn write_request_message(pairs: &Fields, message: &mut String) -> Option<()> {
    let find_value = |is_match: fn(&str, &str) -> bool| {
        pairs
            .iter()
            .find(|(name, value)| is_match(strip_context(name), value))
            .map(|(_, value)| value)
    };
    let status = find_value(|name, value| is_status_field(name) && parse_status(value).is_some())?;
    let mut words =
        [find_value(|name, _| is_method_field(name)), find_value(|name, _| is_path_field(name))];
    if words[1].is_none() {
        words =
            [None, Some(["request", "req", "routeKey"].iter().find_map(|name| pairs.get(name))?)];
    }
    message.extend(words.into_iter().flatten().flat_map(|word| [word, " "]).chain([status]));
    Some(())
}

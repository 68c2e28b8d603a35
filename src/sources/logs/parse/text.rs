//! The general parser of plain text, which infers where a line's time and level are.

use super::{
    Joint, Parser, access,
    fields::{get_field_role, is_method_field},
    plain,
    roles::{Role, level_of_status},
    structured,
};
use crate::domain::{Level, LogEvent, is_path_field, is_status_field, parse_status, status_in};
use crate::packs::log_format::get_format_index;

impl Parser {
    /// A fast path for the two commonest layouts, which no embedded format matches:
    /// `2006-01-02T15:04:05Z INFO message` and an access log's `10.0.0.1 - - [time] "GET ...`.
    pub(super) fn parse_common_layout(&mut self, text: &str, event: &mut LogEvent) -> Option<()> {
        let is_address_byte = |byte: &u8| matches!(byte, b'0'..=b'9' | b'.');
        let (number, rest) = text.split_at(text.bytes().take_while(is_address_byte).count());
        (!number.is_empty() && !get_format_index().has_user_formats).then_some(())?;
        if let Some(rest) = rest.strip_prefix(" - - [") {
            let (stamp, length) = self.clock.leading(rest)?;
            access::read(number, rest[length..].strip_prefix("] ")?, event)?;
            self.set_time(stamp, event);
        } else {
            let (stamp, length) = self.clock.leading(text)?;
            let (level, message) = plain::split_leading_level(&text[length..])?;
            self.set_time(stamp, event);
            event.level = level;
            self.finish_message(message, event);
        }
        Some(())
    }

    pub(super) fn parse_text(&mut self, text: &str, depth: usize, event: &mut LogEvent) {
        let (mut before, mut stamp, mut rest) = ("", None, text);
        let max_prose_words = usize::from(!self.form.timed);
        if let Some((level, found, message)) = plain::klog(text, &mut self.clock) {
            (event.level, stamp, rest) = (level, Some(found), message);
        } else if let Some((found, message)) = plain::wire_syslog(text, &mut self.clock, event) {
            found.into_iter().for_each(|found| self.set_time(found, event));
            return self.parse_wrapped(message.trim_ascii_start(), depth, event);
        } else if plain::continues(text) && self.clock.leading(text.trim_ascii_start()).is_none() {
            self.set_joint(Joint::Continues, text);
            return event.message.push_str(text);
        } else if let Some((head, found, tail)) =
            plain::split_time(text, max_prose_words, &mut self.clock)
        {
            let is_syslog = head.is_empty() && text.as_bytes().get(3) == Some(&b' ');
            let message = plain::syslog_header(tail, is_syslog, event);
            // `--timestamps` makes Docker and kubectl write all nine digits of the fraction.
            let is_runtime = head.is_empty()
                && matches!(text.len() - tail.len(), 30 | 35)
                && text.as_bytes()[10] == b'T';
            if let Some(line) = message.or(is_runtime.then_some(tail)).filter(|_| head.is_empty()) {
                self.set_time(found, event);
                self.has_runtime_time |= message.is_none();
                return self.parse_wrapped(line.trim_prefix(' '), depth, event);
            }
            (before, stamp) = (head.trim_ascii(), Some(found));
            rest = message.unwrap_or(tail).trim_ascii_start();
        } else if plain::opens_trace(text) {
            self.set_joint(Joint::OpensTrace, text);
        } else if plain::may_be_in_trace(text) {
            self.set_joint(Joint::MayBeInTrace, text);
        }
        if let Some(stamp) = stamp {
            self.set_time(stamp, event);
            // Oracle and others put the time on a line of its own.
            self.form.is_header = depth == 0 && before.is_empty() && rest.is_empty();
            let may_be_record = rest.starts_with('{') || plain::starts_with_pair(rest);
            if access::read(before, rest, event).is_some()
                || may_be_record && self.parse_record(rest, depth + 1, event)
            {
                return;
            }
            if let Some(detail) = plain::find_postgres_detail(rest) {
                self.set_joint(Joint::Continues, detail);
                return event.message.push_str(rest);
            }
            if before.is_empty()
                && let Some(parted) = rest.strip_prefix("- ").or(rest.strip_prefix('|'))
            {
                rest = plain::dashed_header(parted, event).unwrap_or(parted.trim_ascii_start());
            }
        }
        let mut header = "";
        if !before.is_empty() {
            let (level, _) = plain::split_level(before);
            event.level = plain::redis_level(before, rest).unwrap_or(level);
            if level == Level::Unknown || before.contains(' ') {
                header = before;
            }
        }
        if event.level == Level::Unknown {
            (event.level, rest) = plain::split_level(rest);
        }
        if event.level == Level::Unknown {
            if self.parse_prefixed_json(rest, depth, event) {
                return;
            }
            event.level =
                plain::infer_level(before, true).max(plain::infer_level(rest, self.form.timed));
        }
        if !header.is_empty() {
            event.message.extend([header, " "]);
        }
        self.finish_message(rest, event);
        // Ruby's logger begins each line with its level's initial.
        if before == "I,"
            && let Some((_, message)) = rest.split_once(" -- ")
            && let Some(status) = plain::rails_status(message.trim_prefix(": "))
        {
            event.fields.push("status", status);
        }
    }

    /// Appends `message`, and extracts the request that it records.
    pub(super) fn finish_message(&mut self, message: &str, event: &mut LogEvent) {
        let message = self.strip_json_fields(message, event).unwrap_or(message);
        event.message.push_str(message);
        if self.form.joint != Joint::Starts {
            return;
        }
        let status = status_in(message).inspect(|status| event.fields.push("status", status));
        if let Some(status) = status.or_else(|| push_request_pairs(message, event))
            && event.level == Level::Unknown
        {
            event.level = level_of_status(status).unwrap_or_default();
        }
    }

    /// A logger's JSON record behind a prefix that no format describes.
    fn parse_prefixed_json(&mut self, text: &str, depth: usize, event: &mut LogEvent) -> bool {
        let Some((_, json)) = split_trailing_json(text) else { return false };
        let mut pairs = self.field_buffers.pop().unwrap_or_default();
        structured::json(json, &mut self.field_name, &mut pairs);
        let has_role = |expected| {
            pairs
                .iter()
                .any(|(name, _)| get_field_role(name).is_some_and(|(role, _)| role == expected))
        };
        let is_record = has_role(Role::Level) && (has_role(Role::Message) || has_role(Role::Time));
        self.field_buffers.push(pairs);
        if is_record {
            self.form.joint = Joint::Starts;
        }
        is_record && self.parse_record(json, depth + 1, event)
    }

    /// Moves the JSON that zap's console encoder and others append to a message into the fields.
    fn strip_json_fields<'a>(&mut self, text: &'a str, event: &mut LogEvent) -> Option<&'a str> {
        let (message, json) =
            split_trailing_json(text).filter(|(message, _)| !message.is_empty())?;
        let mut pairs = self.field_buffers.pop().unwrap_or_default();
        let are_fields = structured::json(json, &mut self.field_name, &mut pairs)
            && (message.ends_with('\t') || pairs.iter().any(|(name, _)| is_method_field(name)));
        if are_fields {
            pairs.iter().for_each(|(name, value)| event.fields.push(name, value));
        }
        self.field_buffers.push(pairs);
        are_fields.then(|| message.trim_ascii_end())
    }
}

fn split_trailing_json(text: &str) -> Option<(&str, &str)> {
    text.ends_with('}').then(|| Some(text.split_at(text.find("{\"")?)))?
}

/// Adds the fields of a request such as `done method=GET path=/a status=500`, and returns its status.
fn push_request_pairs<'a>(message: &'a str, event: &mut LogEvent) -> Option<&'a str> {
    let bytes = message.as_bytes();
    let is_status_value = |index: usize| {
        matches!(bytes[index + 1..], [b'1'..=b'5', b'0'..=b'9', b'0'..=b'9', ref rest @ ..]
            if rest.first().is_none_or(|next| !next.is_ascii_alphanumeric()))
    };
    memchr::memchr_iter(b'=', bytes).any(is_status_value).then_some(())?;
    let pairs = || {
        let pairs = message.split([' ', ',', '{', '}']).filter_map(|word| word.split_once('='));
        pairs.map(|(name, value)| (name, value.trim_matches(['"', '\''])))
    };
    let (_, status) =
        pairs().find(|(name, value)| is_status_field(name) && parse_status(value).is_some())?;
    pairs().find(|(name, _)| is_method_field(name) || is_path_field(name))?;
    for (name, value) in pairs() {
        let is_duration =
            ["duration", "latency", "elapsed"].iter().any(|word| name.starts_with(word));
        if is_duration
            || name == "controller"
            || is_status_field(name)
            || is_method_field(name)
            || is_path_field(name)
        {
            event.fields.push(name, value);
        }
    }
    Some(status)
}

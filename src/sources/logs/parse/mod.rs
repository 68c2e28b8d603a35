//! Parses one line of a log into an event, layer by layer: a tool's prefix, a runtime's or an
//! export's wrapper, then the program's own line. No state is kept between lines, because real
//! files mix formats and are parsed in blocks on several threads.

mod access;
mod fields;
mod format;
mod plain;
mod prefix;
mod record;
mod roles;
mod structured;
mod text;
mod time;

use std::{borrow::Cow, mem::take, sync::LazyLock};

use regex::Regex;

pub(super) use fields::get_field_role;
pub(super) use roles::{Role, level_of, level_values, role};
pub(super) use time::Assumed;
pub use time::Zone;

use crate::domain::{Fields, Level, LogEvent, Timestamp};
use time::{Clock, Stamp};

/// How many wrappers are removed from one line.
const MAX_DEPTH: usize = 5;

static COLOUR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]").expect("a valid pattern"));

/// How a line stands to the one before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Joint {
    #[default]
    Starts,
    Continues,
    /// It belongs to the error before it, if there is one.
    OpensTrace,
    /// It belongs to the warning, error or stack trace before it, if there is one.
    MayContinue,
    /// It belongs to the stack trace before it, if there is one.
    MayBeInTrace,
    Blank,
}

/// What parsing learnt besides the event.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Form {
    pub joint: Joint,
    pub assumed: Assumed,
    /// The line says when it was written, or says that this is not known.
    pub timed: bool,
    pub structured: bool,
    /// The container runtime split the line, and the next one holds more of it.
    pub unfinished: bool,
    /// The following lines without a timestamp belong to this one.
    pub is_header: bool,
}

pub(super) struct Parser {
    clock: Clock,
    form: Form,
    /// The time is a container runtime's, which no inner layer replaces.
    has_runtime_time: bool,
    /// The program's text with its indentation, if `form.joint` may join it to another line.
    continuation: String,
    workloads: prefix::WorkloadCache,
    formats: format::MatchBuffers,
    field_name: String,
    /// One buffer for each layer that is a record.
    field_buffers: Vec<Fields>,
}

impl Parser {
    pub fn new(zone: Zone, near: Timestamp) -> Self {
        let (form, continuation, workloads, formats, field_name, field_buffers) =
            Default::default();
        Self {
            clock: Clock::new(zone, near),
            form,
            has_runtime_time: false,
            continuation,
            workloads,
            formats,
            field_name,
            field_buffers,
        }
    }

    /// Leaves `event.service` empty when the line names none. A `stamped` line begins with the
    /// time at which a runtime received it.
    pub fn parse(&mut self, line: &str, stamped: bool, event: &mut LogEvent) -> Form {
        (event.at, event.level, self.form) = (None, Level::Unknown, Form::default());
        self.has_runtime_time = false;
        event.service.clear();
        event.message.clear();
        event.fields.clear();
        let line = cleaned(line);
        let line =
            prefix::strip_container_prefix(&line, &mut self.workloads, event).unwrap_or(&line);
        let line = self.unwrap_runtime(line, stamped, event).unwrap_or(line);
        line.clone_into(&mut event.raw);
        self.parse_layer(line, 0, event);
        self.form
    }

    /// Reads anew a line that has been put together from its parts.
    pub fn reparse(&mut self, event: &mut LogEvent) -> Form {
        let (raw, at) = (take(&mut event.raw), event.at);
        let form = self.parse(&raw, false, event);
        event.at = at;
        Form { timed: true, assumed: Assumed::Nothing, ..form }
    }

    /// Returns the text that the line last parsed adds to the event before it.
    pub fn get_continuation(&self) -> &str {
        &self.continuation
    }

    /// `2006-01-02T15:04:05Z stdout F line`, as CRI runtimes write.
    fn unwrap_runtime<'a>(
        &mut self,
        line: &'a str,
        stamped: bool,
        event: &mut LogEvent,
    ) -> Option<&'a str> {
        line.as_bytes().get(10).filter(|byte| **byte == b'T')?;
        let (time, mut rest) = line.split_once(' ')?;
        if !stamped {
            let tagged = rest.strip_prefix("stdout ").or_else(|| rest.strip_prefix("stderr "))?;
            let (tag, text) = tagged.split_once(' ').unwrap_or((tagged, ""));
            self.form.unfinished = matches!(tag, "P" | "F").then_some(tag == "P")?;
            rest = text;
        }
        let stamp = self.clock.value(time)?;
        self.set_time(stamp, event);
        self.has_runtime_time = true;
        Some(rest)
    }

    /// An inner time replaces a wrapper's if it has a zone, because an export's time is often
    /// that of ingestion. One that differs by over a day is part of the message.
    fn set_time(&mut self, stamp: Stamp, event: &mut LogEvent) {
        let replaces = |outer: Timestamp| {
            !self.has_runtime_time
                && stamp.assumed == Assumed::Nothing
                && (stamp.at - outer).num_days() == 0
        };
        if !self.form.timed || event.at.is_some_and(replaces) {
            (event.at, self.form.assumed, self.form.timed) = (Some(stamp.at), stamp.assumed, true);
        }
    }

    fn set_joint(&mut self, joint: Joint, text: &str) {
        self.form.joint = joint;
        text.clone_into(&mut self.continuation);
    }

    fn parse_layer(&mut self, text: &str, depth: usize, event: &mut LogEvent) {
        let text = text.trim_ascii_end();
        if text.is_empty() {
            self.form.joint = Joint::Blank;
        } else if depth >= MAX_DEPTH {
            event.message.push_str(text);
        } else if self.parse_common_layout(text, event).is_none()
            && !self.parse_format(text, depth, event)
            && !self.parse_record(text, depth, event)
        {
            self.parse_text(text, depth, event);
        }
    }

    /// Parses a program's line inside a collector's wrapper. `event.level` is the wrapper's, and
    /// is kept if the line has none.
    fn parse_wrapped(&mut self, line: &str, depth: usize, event: &mut LogEvent) {
        let wrapper_level = take(&mut event.level);
        let unpadded = line.trim_ascii_start();
        // Some programs pad their level, and some their every line.
        let has_level = line != unpadded && plain::split_level(unpadded).0 != Level::Unknown;
        self.parse_layer(if has_level { unpadded } else { line }, depth + 1, event);
        if self.form.joint == Joint::Continues && self.continuation == line.trim_ascii_end() {
            self.form.joint = Joint::MayContinue;
            unpadded.trim_ascii_end().clone_into(&mut event.message);
        }
        if event.level == Level::Unknown {
            event.level = wrapper_level;
        }
    }
}

/// Without colour codes, nor no-break spaces if its time has one, as Java's has before `PM`.
fn cleaned(text: &str) -> Cow<'_, str> {
    const NO_BREAK: [char; 2] = ['\u{a0}', '\u{202f}'];
    const TIME_BYTES: usize = 40;
    // The first bytes of all three.
    if memchr::memchr3(0x1b, 0xc2, 0xe2, text.as_bytes()).is_none() {
        return text.into();
    }
    let text = COLOUR.replace_all(text, "");
    let follows_digit = |at: usize| text[..at].ends_with(|c: char| c.is_ascii_digit());
    let mut early =
        text.match_indices(NO_BREAK).map(|(at, _)| at).take_while(|at| *at < TIME_BYTES);
    if !text.starts_with('{') && early.any(follows_digit) {
        text.replace(NO_BREAK, " ").into()
    } else {
        text
    }
}

//! The events of one block: joins stack traces, and gives a time to lines that have none.

use std::{borrow::Cow, mem::swap, ops::Range};

use chrono::{TimeDelta, Utc};
use memchr::{memchr, memrchr};
use regex::bytes::Regex;

use super::{
    LogInput,
    blocks::{CUT_MARK, MAX_LINE_BYTES},
    readability::ReadabilityCounter,
};
use crate::{
    domain::{Level, LogEvent, Scope, Timestamp, Window},
    sources::logs::{
        parse::{Assumed, Form, Joint, Parser, Zone},
        scope::admits,
    },
};

/// A timestamp that is further ahead of this machine's clock is in the future.
const CLOCK_TOLERANCE: TimeDelta = TimeDelta::seconds(5);
/// A window that ended at most this long ago includes the lines stamped in the future.
const LIVE_WINDOW_AGE: TimeDelta = TimeDelta::minutes(1);

/// What was seen of one log, for the notes and the gaps.
#[derive(Debug, Clone, Default)]
pub(super) struct Tally {
    /// The newest time up to the window's end.
    pub newest: Option<Timestamp>,
    /// The newest of the times that name no zone, wherever it lies.
    pub last_zoneless: Option<Timestamp>,
    pub dateless: bool,
    /// Of the events taken: those with a neighbour's time, and those with none.
    pub borrowed: u64,
    pub untimed: u64,
    pub cut: u64,
    /// Of the events in the window: those that the scope admits, and the others.
    pub in_scope: u64,
    pub out_of_scope: u64,
    pub error: Option<String>,
    pub readability: ReadabilityCounter,
    /// How far the latest timestamp is ahead of this machine's clock.
    pub skew: Option<TimeDelta>,
    pub future_count: u64,
}

impl Tally {
    /// Returns the skew of a file that one clock stamped: it has one service, and its lines in
    /// the future are too many to be strays and no further ahead than a time zone can be.
    pub fn estimate_clock_skew(&self) -> Option<TimeDelta> {
        let has_one_clock = self.readability.count_services() <= 1 && self.future_count >= 3;
        self.skew.filter(|skew| has_one_clock && *skew <= TimeDelta::hours(15))
    }

    pub fn merge(&mut self, other: Self) {
        self.newest = self.newest.max(other.newest);
        self.last_zoneless = self.last_zoneless.max(other.last_zoneless);
        self.dateless |= other.dateless;
        self.borrowed += other.borrowed;
        self.untimed += other.untimed;
        self.cut += other.cut;
        self.in_scope += other.in_scope;
        self.out_of_scope += other.out_of_scope;
        self.readability.merge(other.readability);
        self.future_count += other.future_count;
        self.skew = self.skew.max(other.skew);
        self.error = self.error.take().or(other.error);
    }
}

pub(super) struct Events<'a> {
    input: &'a LogInput,
    window: Window,
    is_live: bool,
    scope: &'a Scope,
    parser: Parser,
    line: LogEvent,
    /// The event being put together.
    open: LogEvent,
    pub tally: Tally,
}

impl<'a> Events<'a> {
    pub fn new(input: &'a LogInput, zone: Zone, window: Window, scope: &'a Scope) -> Self {
        let (line, open, tally) = Default::default();
        // A missing year is never taken from a window that only reaches into the future.
        let near = window.end.min(Utc::now().max(window.start));
        let is_live = (Utc::now() - window.end).abs() <= LIVE_WINDOW_AGE;
        Self { input, window, is_live, scope, parser: Parser::new(zone, near), line, open, tally }
    }

    /// Where the last event of these whole lines begins.
    pub fn boundary(&mut self, lines: &[u8]) -> usize {
        const LOOK_BACK: usize = 32 << 10;
        let floor = line_start(lines, lines.len().saturating_sub(LOOK_BACK));
        let last = line_start(lines, lines.len().saturating_sub(1));
        self.start_before(lines, floor, last, true)
            .or_else(|| self.start_before(lines, 0, last, false))
            .unwrap_or(0)
    }

    /// Offers each event of the window and scope to `take`, which says whether it took it. With a
    /// `sieve`, the lines around its matches are the only ones parsed.
    pub fn read(
        &mut self,
        block: &[u8],
        sieve: Option<&Regex>,
        take: &mut impl FnMut(&LogEvent) -> bool,
    ) {
        let Some(sieve) = sieve.filter(|_| self.note_last_time(block)) else {
            self.assemble(block, 0, &mut |_| false, take);
            return;
        };
        let next_match = |from: usize| sieve.find_at(block, from).map(|found| found.start());
        let (mut done, mut ahead) = (0, next_match(0));
        while let Some(found) = ahead {
            let start = self.start_before(block, done, line_start(block, found), true);
            let mut is_idle = |line: Range<usize>| {
                if ahead.is_some_and(|found| found < line.start) {
                    ahead = next_match(line.start);
                }
                ahead.is_none_or(|found| found >= line.end)
            };
            done = self.assemble(block, start.unwrap_or(done), &mut is_idle, take);
            if done >= block.len() {
                break;
            }
        }
    }

    /// Tallies the block's last time. False if the window ends inside it, so that it must be read.
    fn note_last_time(&mut self, block: &[u8]) -> bool {
        const LOOK_BACK: usize = 4 << 10;
        let floor = line_start(block, block.len().saturating_sub(LOOK_BACK));
        let last = line_start(block, block.len().saturating_sub(1));
        let Some(start) = self.start_before(block, floor, last, true) else { return true };
        let form = self.parse(&block[line_at(block, start)]);
        self.note_time(self.line.at, form);
        let end = Some(self.window.end);
        self.line.at <= end || !self.is_live && self.first_time(block) > end
    }

    /// The last line from `floor` to `from` with which an event surely begins.
    fn start_before(
        &mut self,
        block: &[u8],
        floor: usize,
        from: usize,
        timed: bool,
    ) -> Option<usize> {
        let mut start = from;
        loop {
            let form = self.parse(&block[line_at(block, start)]);
            let starts = form.joint == Joint::Starts && (form.timed || !timed);
            if start <= floor {
                return (starts && start == 0).then_some(0);
            }
            let previous = line_start(block, start - 1);
            // Only a long line is split by a runtime, or one with CRI's tag.
            let text = &block[previous..start];
            let may_be_split =
                text.len() >= 16_000 || text.windows(3).take(48).any(|tag| tag == b" P ");
            if starts && !(may_be_split && self.parse(text).unfinished) {
                return Some(start);
            }
            start = previous;
        }
    }

    fn first_time(&mut self, block: &[u8]) -> Option<Timestamp> {
        block.split(|byte| *byte == b'\n').take(200).find_map(|line| {
            self.parse(line);
            self.line.at
        })
    }

    /// Reads from `start` until an event begins on a line that `is_idle`, and returns that place.
    fn assemble(
        &mut self,
        block: &[u8],
        mut start: usize,
        is_idle: &mut impl FnMut(Range<usize>) -> bool,
        take: &mut impl FnMut(&LogEvent) -> bool,
    ) -> usize {
        let mut open: Option<Form> = None;
        let mut neighbour = None;
        // Whether a line that is not idle has been read: the run goes at least that far.
        let mut reached = false;
        while start < block.len() {
            let line = line_at(block, start);
            let form = self.parse(&block[line.clone()]);
            let idle = is_idle(line.clone());
            if !open.as_mut().is_some_and(|open| self.join(open, form))
                && form.joint != Joint::Blank
            {
                let has_previous = open.is_some();
                if let Some(open) = open.take() {
                    self.offer(open, take);
                }
                if idle && reached && form.timed && form.joint == Joint::Starts {
                    return start;
                }
                // In an export, a line without a time or a service is part of the record before it.
                if has_previous && !form.timed && self.line.service.is_empty() {
                    self.line.service.push_str(&self.open.service);
                }
                swap(&mut self.open, &mut self.line);
                if form.timed {
                    neighbour = self.open.at.map(Some).or(neighbour);
                } else {
                    self.open.at =
                        *neighbour.get_or_insert_with(|| self.first_time(&block[start..]));
                }
                open = Some(form);
            }
            reached |= !idle;
            start = line.end;
        }
        if let Some(open) = open {
            self.offer(open, take);
        }
        start
    }

    /// Adds the line just parsed to the open event, if it belongs there.
    fn join(&mut self, open: &mut Form, line: Form) -> bool {
        if open.unfinished {
            if self.open.raw.len() < MAX_LINE_BYTES {
                self.open.raw.push_str(&self.line.raw);
            } else {
                self.mark_cut();
            }
            if !line.unfinished {
                *open = self.parser.reparse(&mut self.open);
            }
            return true;
        }
        let in_trace = matches!(open.joint, Joint::Continues | Joint::OpensTrace);
        let follows_trouble = self.open.level >= Level::Warn;
        let belongs = match line.joint {
            // A collector mixes the lines of many programs.
            _ if !self.line.service.is_empty() && self.line.service != self.open.service => false,
            Joint::Blank => false,
            _ if open.is_header && !line.timed => true,
            Joint::Starts => false,
            Joint::Continues => true,
            Joint::OpensTrace => {
                // Python names the exception after its frames; anywhere else the name opens a new trace.
                let so_far = &self.open.message;
                let last = so_far.rsplit('\n').next().unwrap_or_default();
                let ends_python = last.starts_with("  ") && so_far.contains("Traceback (");
                let is_chained = last.ends_with(':');
                !open.structured && (ends_python || is_chained || !in_trace && follows_trouble)
            }
            Joint::MayContinue => in_trace || follows_trouble,
            Joint::MayBeInTrace => in_trace,
        };
        if belongs {
            open.joint = Joint::Continues;
            if self.open.raw.len() + self.line.raw.len() < MAX_LINE_BYTES {
                let text = match line.joint {
                    Joint::Starts => self.line.raw.trim_ascii_end(),
                    _ => self.parser.get_continuation(),
                };
                self.open.raw.extend(["\n", text]);
                if open.is_header && self.open.message.is_empty() {
                    self.open.message.push_str(&self.line.message);
                } else {
                    self.open.message.extend(["\n", text]);
                }
                if open.is_header && self.open.level == Level::Unknown {
                    self.open.level = self.line.level;
                }
            } else {
                self.mark_cut();
            }
        }
        belongs
    }

    fn mark_cut(&mut self) {
        if !self.open.raw.ends_with(CUT_MARK) {
            self.open.raw.push_str(CUT_MARK);
            self.open.message.push_str(CUT_MARK);
            self.tally.cut += 1;
        }
    }

    fn offer(&mut self, form: Form, take: &mut impl FnMut(&LogEvent) -> bool) {
        let is_future = self.note_time(self.open.at, form);
        let event = &mut self.open;
        if is_future || !self.input.clock_skew.is_zero() {
            let correct = |at: Timestamp| at.checked_sub_signed(self.input.clock_skew);
            event.at = event.at.and_then(correct).map(|at| at.min(self.window.end));
        }
        if event.at.is_some_and(|at| !self.window.contains(at)) {
            return;
        }
        if event.service.is_empty() {
            event.service.push_str(&self.input.service);
        }
        for (name, value) in &self.input.labels {
            event.fields.push(name, value);
        }
        if !admits(self.scope, event) {
            self.tally.out_of_scope += 1;
            return;
        }
        self.tally.in_scope += 1;
        self.tally.readability.add(event, form.timed && event.at.is_some(), is_future);
        if take(event) {
            self.tally.untimed += u64::from(event.at.is_none());
            self.tally.borrowed += u64::from(event.at.is_some() && !form.timed);
        }
    }

    /// Returns whether `at` is in the future.
    fn note_time(&mut self, at: Option<Timestamp>, form: Form) -> bool {
        let late_time = at.filter(|at| self.is_live && *at > self.window.end);
        let skew = late_time.map(|at| at - Utc::now()).filter(|skew| *skew > CLOCK_TOLERANCE);
        if skew.is_some() {
            self.tally.skew = self.tally.skew.max(skew);
            self.tally.future_count += 1;
            self.tally.newest = Some(self.window.end);
        } else if at <= Some(self.window.end) {
            self.tally.newest = self.tally.newest.max(at);
        }
        if form.assumed != Assumed::Nothing {
            self.tally.last_zoneless = self.tally.last_zoneless.max(at);
            self.tally.dateless |= form.assumed == Assumed::DateAndZone;
        }
        skew.is_some()
    }

    fn parse(&mut self, line: &[u8]) -> Form {
        self.parser.parse(&line_text(line), self.input.stamped, &mut self.line)
    }
}

/// A line without its ending, and with U+FFFD for each invalid byte.
pub fn line_text(mut line: &[u8]) -> Cow<'_, str> {
    while let [rest @ .., b'\n' | b'\r'] = line {
        line = rest;
    }
    // `copytruncate` leaves a run of zeros, and joined files a byte order mark.
    while let [0, rest @ ..] | [0xef, 0xbb, 0xbf, rest @ ..] = line {
        line = rest;
    }
    str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Cow::Borrowed)
}

fn line_start(block: &[u8], inside: usize) -> usize {
    memrchr(b'\n', &block[..inside]).map_or(0, |end| end + 1)
}

fn line_at(block: &[u8], start: usize) -> Range<usize> {
    start..memchr(b'\n', &block[start..]).map_or(block.len(), |end| start + end + 1)
}

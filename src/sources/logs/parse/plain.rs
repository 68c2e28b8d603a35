//! Plain text: where its time and level stand, syslog's header and stack traces.

use super::{
    roles::{level_of, level_of_initial, level_of_status},
    time::{Clock, Stamp},
};
use crate::domain::{Level, LogEvent};

/// How many words may stand before a line's time or level.
const HEADER_WORDS: usize = 6;
const HEADER_BYTES: usize = 120;

fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut at = 0;
    let next = move || {
        let bytes = text.as_bytes();
        let is_gap = |byte: &u8| matches!(byte, b' ' | b'\t' | b'|');
        at += bytes[at..].iter().take_while(|byte| is_gap(byte)).count();
        let start = at;
        at += bytes[at..].iter().take_while(|byte| !is_gap(byte)).count();
        (start < at && start < HEADER_BYTES).then(|| (start, &text[start..at]))
    };
    std::iter::from_fn(next).filter(|(_, word)| *word != "-").take(HEADER_WORDS)
}

pub fn is_in_host_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'_')
}

/// The line's own time, with the text before and after it. Up to `most_prose` plain words may come
/// first: a date after a sentence is what the line speaks of, not when it was written.
pub fn split_time<'a>(
    text: &'a str,
    most_prose: usize,
    clock: &mut Clock,
) -> Option<(&'a str, Stamp, &'a str)> {
    if let Some((stamp, length)) = clock.leading(text) {
        return Some(("", stamp, text[length..].trim_prefix([']', ':', ','])));
    }
    let mut prose = 0;
    for (start, word) in words(text) {
        let open = ["[", "ts=", "time="]
            .iter()
            .find(|opening| word.starts_with(**opening))
            .map_or(0, |opening| opening.len());
        let found = (start + open > 0).then(|| clock.leading(&text[start + open..])).flatten();
        // Further in, a bare number or time of day is more likely part of the message.
        let is_dated = |length: usize| length >= 15 && text[start + open..][..length].contains(':');
        if let Some((stamp, length)) = found.filter(|(_, length)| start == 0 || is_dated(*length)) {
            let rest = &text[start + open + length..];
            let rest = rest.trim_prefix([']', ':', ',']);
            return Some((&text[..start], stamp, rest));
        }
        let is_word = word.bytes().all(|byte| byte.is_ascii_alphabetic());
        prose += usize::from(is_word && Level::named(word).is_none());
        if prose > most_prose {
            break;
        }
    }
    None
}

/// The level that a line declares, and the text without it if it came first.
pub fn split_level(text: &str) -> (Level, &str) {
    // Telegraf's `E! message`.
    if let Some(level) = level_of_initial(text).filter(|_| text[1..].starts_with("! ")) {
        return (level, &text[3..]);
    }
    for (start, word) in words(text) {
        // PostgreSQL's labels, after which any word may stand in the SQL that it quotes.
        match word {
            _ if !text[start + word.len()..].starts_with("  ") => {}
            "LOG:" => return (Level::Info, text),
            _ => {}
        }
        let bare = word.trim_matches(|c: char| !c.is_ascii_alphanumeric());
        // `level=error`, Apache's `core:error`, Monolog's `app.ERROR`, Python's `ERROR:root:`,
        // Elasticsearch's `[ERROR][o.e.Node]`, Celery's `ERROR/MainProcess` and RDS's `[7]:ERROR:`.
        let is_mark = |byte: u8| matches!(byte, b'=' | b':' | b'.' | b']' | b'/');
        let name = match bare.bytes().position(is_mark) {
            None => bare,
            Some(mark) if &bare[..mark] == "level" => bare[mark + 1..].trim_start_matches('"'),
            Some(mark) if is_upper(&bare[..mark]) && Level::named(&bare[..mark]).is_some() => {
                &bare[..mark]
            }
            Some(_) if let Some((_, last)) = bare.rsplit_once("]:") => last,
            Some(mark) if bare.as_bytes()[mark] == b'/' => continue,
            Some(mark) if word.starts_with('[') || is_upper(&bare[mark + 1..]) => &bare[mark + 1..],
            Some(_) => continue,
        };
        let marked = word.starts_with(['[', '<'])
            || word.ends_with(']') && text[..start].ends_with("[ ")
            || word.starts_with("level=");
        let declared = marked
            || is_upper(name)
            || start == 0
                && (word.ends_with(':')
                    || name.len() > 3 && text[word.len()..].starts_with(['\t', '|']));
        if let Some(level) = declared.then(|| Level::named(name)).flatten() {
            let is_label = start == 0 && name == bare && name != "panic";
            let rest = text[start + word.len()..].trim_start_matches([' ', '\t', '|']);
            let rest = rest.strip_prefix("- ").or(rest.strip_prefix("] ")).unwrap_or(rest);
            return (level, if is_label && !rest.is_empty() { rest } else { text });
        }
    }
    let opens = |openings: &[&str]| openings.iter().any(|opening| text.starts_with(opening));
    let is_rust_panic = opens(&["thread '"]) && text.contains(" panicked at ");
    let level = if opens(&["fatal error:", "Fatal ", "PHP Fatal "]) {
        Level::Fatal
    } else if opens(&["Error ", "error ", "http: panic "]) || is_rust_panic || opens_trace(text) {
        Level::Error
    } else {
        rails_status(text).and_then(level_of_status).unwrap_or_default()
    };
    (level, text)
}

/// Returns the text from the label of a line that PostgreSQL adds to the message before it.
pub fn find_postgres_detail(text: &str) -> Option<&str> {
    let prefix = &text.as_bytes()[..text.len().min(HEADER_BYTES)];
    let colon_index =
        memchr::memchr_iter(b':', prefix).find(|index| text[*index..].starts_with(":  "))?;
    let label = text[..colon_index].rsplit([' ', ':']).next()?;
    matches!(label, "STATEMENT" | "DETAIL" | "CONTEXT" | "HINT" | "QUERY" | "LOCATION")
        .then(|| &text[colon_index - label.len()..])
}

/// Whether `text` starts with `name=`.
pub fn starts_with_pair(text: &str) -> bool {
    let name_length = text.bytes().take_while(is_in_host_name).count();
    text.as_bytes().get(name_length) == Some(&b'=') && text.contains("msg=")
}

/// Returns the level of a line in which [`split_level`] found none. Only after a timestamp is a
/// bare word or initial taken for a level.
pub fn infer_level(text: &str, is_timed: bool) -> Level {
    // HAProxy sends the level of a state change as syslog's priority, which files do not keep.
    match text.split_once(' ') {
        Some(("Server", rest)) if rest.contains(" is DOWN") => return Level::Warn,
        Some(("Server", rest)) if rest.contains(" is UP") => return Level::Info,
        Some(("backend" | "proxy", rest)) if rest.ends_with("no server available!") => {
            return Level::Error;
        }
        _ if !is_timed => return Level::Unknown,
        _ => {}
    }
    // Ids, labels and a bracketed name can come first, as in logcat.
    for (_, word) in words(text) {
        let is_bracketed = word.contains(['[', ']']);
        let is_name = |word: &&str| {
            let names = ["debug", "info", "information", "warn", "warning", "error", "fatal"];
            names.iter().any(|name| name.eq_ignore_ascii_case(word))
        };
        let level = word.split(['[', ']', ':']).find_map(|part| match part.as_bytes() {
            [_] | [_, b'/', ..] if !word.ends_with(':') => level_of_initial(part),
            b"Note" | b"System" if is_bracketed => Some(Level::Info),
            _ => Level::named(part).filter(|_| is_bracketed || is_name(&part)),
        });
        if level.is_some() || !is_bracketed && !word.ends_with(':') && word.parse::<u32>().is_err()
        {
            return level.unwrap_or_default();
        }
    }
    Level::Unknown
}

/// Splits ` INFO message` or ` DEBUG message`, which are most of a log's lines.
pub fn split_leading_level(text: &str) -> Option<(Level, &str)> {
    let (level, length) = match text.as_bytes() {
        [b' ', b'I', b'N', b'F', b'O', b' ', ..] => (Level::Info, 6),
        [b' ', b'D', b'E', b'B', b'U', b'G', b' ', ..] => (Level::Debug, 7),
        _ => return None,
    };
    let message = text[length..].trim_ascii_start();
    (!message.starts_with(['-', '|', ']']) && !message.is_empty()).then_some((level, message))
}

/// `Completed 500 Internal Server Error in 12ms`, perhaps after the tag of its request.
pub fn rails_status(text: &str) -> Option<&str> {
    let tagged = text.strip_prefix('[').and_then(|rest| rest.split_once("] "));
    let (status, rest) =
        tagged.map_or(text, |it| it.1).strip_prefix("Completed ")?.split_once(' ')?;
    let reason = status.parse::<http::StatusCode>().ok()?.canonical_reason()?;
    (rest.split(' ').next() == reason.split(' ').next()).then_some(status)
}

/// What follows the time in Python's usual format: `- LOGGER - LEVEL - message`.
pub fn dashed_header<'a>(text: &'a str, event: &mut LogEvent) -> Option<&'a str> {
    let (logger, rest) = text.split_once(" - ").filter(|(logger, _)| !logger.contains(' '))?;
    let (level, message) = rest.split_once(" - ").filter(|(level, _)| is_upper(level))?;
    event.level = Level::named(level).filter(|_| Level::named(logger).is_none())?;
    event.fields.push("logger", logger);
    Some(message)
}

fn is_upper(word: &str) -> bool {
    word.len() >= 3 && word.bytes().all(|byte| byte.is_ascii_uppercase())
}

/// `E0102 15:04:05.000000    1 file.go:12] message`.
pub fn klog<'a>(text: &'a str, clock: &mut Clock) -> Option<(Level, Stamp, &'a str)> {
    let level = level_of_initial(text)?;
    let (stamp, length) = clock.klog(&text[1..])?;
    Some((
        level,
        stamp,
        text[1 + length..].trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()),
    ))
}

/// Syslog as it is sent, with its `<priority>`. Returns the time, if it has one, and the message.
pub fn wire_syslog<'a>(
    text: &'a str,
    clock: &mut Clock,
    event: &mut LogEvent,
) -> Option<(Option<Stamp>, &'a str)> {
    let (priority, rest) = text.strip_prefix('<')?.split_once('>')?;
    event.level = level_of(&(priority.parse::<u8>().ok()? % 8).to_string())?;
    let Some(rest) = rest.strip_prefix("1 ") else {
        let (_, stamp, rest) = split_time(rest, 1, clock)?;
        return Some((Some(stamp), syslog_header(rest, true, event).unwrap_or(rest)));
    };
    let mut parts = rest.splitn(6, ' ');
    let stamp = clock.value(parts.next()?);
    for name in ["host", "service", "pid", "msgid"] {
        match (name, parts.next()?) {
            (_, "-") => {}
            ("service", service) => service.clone_into(&mut event.service),
            (name, value) => event.fields.push(name, value),
        }
    }
    let message = parts.next().unwrap_or_default();
    Some((stamp, message.trim_prefix("- ").trim_start_matches('\u{feff}')))
}

/// Reads `host program[pid]: `. Unless the line is known to be syslog's, the pid must be there.
pub fn syslog_header<'a>(text: &'a str, certain: bool, event: &mut LogEvent) -> Option<&'a str> {
    let mut header = words(text);
    let ((_, host), (start, tag)) = (header.next()?, header.next()?);
    let program = tag.strip_suffix(':')?;
    let (program, pid) = match program.strip_suffix(']').and_then(|tag| tag.split_once('[')) {
        Some((program, pid)) => (program, pid.parse::<u32>().is_ok().then_some(Some(pid))?),
        None => (program, (certain || program == "kernel").then_some(None)?),
    };
    let is_host = host.as_bytes().iter().all(is_in_host_name);
    if !is_host || program.is_empty() || Level::named(host).is_some() {
        return None;
    }
    program.trim_suffix(".service").clone_into(&mut event.service);
    event.fields.push("host", host);
    if let Some(pid) = pid {
        event.fields.push("pid", pid);
    }
    Some(&text[start + tag.len()..])
}

/// Redis's `1:M TIME # message`, whose mark is its level.
pub fn redis_level(before: &str, after: &str) -> Option<Level> {
    let (pid, "M" | "S" | "C" | "X") = before.split_once(':')? else { return None };
    pid.parse::<u32>().ok()?;
    match after.get(..2)? {
        "# " => Some(split_level(&after[2..]).0.max(Level::Warn)),
        "* " => Some(Level::Info),
        "- " | ". " => Some(Level::Debug),
        _ => None,
    }
}

/// `Traceback (most recent call last):` or `java.io.IOException: ...`.
pub fn opens_trace(text: &str) -> bool {
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'$');
    let (name, rest) = text.split_at(text.bytes().take_while(is_name).count());
    let is_exception = name.ends_with("Exception") || name.ends_with("Error");
    is_exception && (rest.is_empty() || rest.starts_with(':') || rest.starts_with(" in thread"))
        || name == "Traceback"
}

/// A line that only makes sense as part of the one before it.
pub fn continues(text: &str) -> bool {
    const OPENINGS: [&str; 10] = [
        "Stack trace:",
        "[stacktrace]",
        "Caused by",
        "During handling of",
        "The above exception",
        "goroutine ",
        "created by ",
        "[signal ",
        "stack backtrace:",
        "--- End of",
    ];
    // Some collectors strip the indent of a frame.
    let is_frame = text.starts_with("at ") && text.ends_with(')');
    is_frame
        || text.starts_with([' ', '\t', '}'])
        || text.starts_with('#')
            && text[1..].split_once(' ').is_some_and(|(index, _)| index.parse::<u16>().is_ok())
        || OPENINGS.iter().any(|opening| text.starts_with(opening))
}

/// Go's `main.(*T).run(0x1)`, or a Python exception with any name: `socket.timeout: timed out`.
pub fn may_be_in_trace(text: &str) -> bool {
    let name = text.split([' ', '(']).next().unwrap_or_default();
    let is_call = text.ends_with(')') && text[name.len()..].starts_with('(');
    let is_class = name.bytes().filter(u8::is_ascii_uppercase).count() > 1;
    let is_label = name.strip_suffix(':').is_some_and(|label| Level::named(label).is_none());
    is_call || is_label && (name.contains('.') || is_class)
}

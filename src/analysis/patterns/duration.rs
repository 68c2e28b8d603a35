//! Reads the duration of the operation that a line records, from a field or from its text.

use super::tokens::{Kind, Token};

const MILLISECOND: f32 = 1e-3;
const MICROSECOND: f32 = 1e-6;
const NANOSECOND: f32 = 1e-9;

/// Returns the seconds in a field, if `name` is that of a duration.
pub(super) fn parse_duration_field(name: &str, value: &str) -> Option<f32> {
    let unit = get_field_unit(name)?;
    if let Some(seconds) = parse_duration(value) {
        return Some(seconds);
    }
    let number = value.parse::<f32>().ok().filter(|number| (0.0..1e18).contains(number))?;
    let unit_seconds = match unit {
        Unit::Fixed(seconds) => seconds,
        _ if value.contains(['.', 'e']) => 1.0,
        Unit::Unknown if number >= 1e5 => NANOSECOND,
        Unit::Unknown | Unit::SecondsOrMilliseconds => MILLISECOND,
    };
    Some(number * unit_seconds)
}

/// The unit of a number that is written without one.
enum Unit {
    /// This many seconds.
    Fixed(f32),
    /// Seconds if it has a fraction.
    SecondsOrMilliseconds,
    /// The same, but a large integer is nanoseconds, as Go's `slog` writes.
    Unknown,
}

#[rustfmt::skip]
fn get_field_unit(name: &str) -> Option<Unit> {
    Some(match name {
        "request_time" | "reqtime" | "rt" | "query_time" | "elapsed_seconds" | "duration_s" | "duration_sec"
        | "duration_seconds" | "latency_seconds" | "httpRequest.latency" | "protoPayload.latency"
        | "request_duration_seconds" => Unit::Fixed(1.0),
        "duration_ms" | "durationMs" | "DurationMs" | "durationMillis" | "latency_ms" | "latencyMs"
        | "elapsed_ms" | "elapsedMs" | "took_ms" | "time_ms" | "response_time_ms" | "request_time_ms"
        | "responseTime" | "responseTimeMs" | "responseLatency" | "Elapsed" | "ElapsedMilliseconds"
        | "http.resp.took_ms" | "grpc.time_ms" | "latencies.request" | "metrics.durationMs"
        | "EdgeTimeToFirstByteMs" | "TimeTaken" | "turnAroundTimeMSec" => Unit::Fixed(MILLISECOND),
        "duration_us" | "latency_us" | "elapsed_us" | "time_elapsed" => Unit::Fixed(MICROSECOND),
        "duration_ns" | "latency_ns" | "elapsed_ns" | "event.duration" | "Duration" => Unit::Fixed(NANOSECOND),
        "time-taken" | "timeTaken" | "time_taken" | "requestTime" => Unit::SecondsOrMilliseconds,
        "duration" | "dur" | "latency" | "elapsed" | "elapsed_time" | "took" | "response_time"
        | "request_duration" | "http.duration" | "http.latency" => Unit::Unknown,
        _ => return None,
    })
}

/// Parses `12ms`, `1.5 s` or Go's `1m30s` at the start of `text`.
fn parse_duration(text: &str) -> Option<f32> {
    let digit_count =
        text.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b'.').count();
    let (number, rest) = text.split_at(digit_count);
    let rest = rest.trim_prefix(' ');
    let unit_length =
        rest.bytes().take_while(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii()).count();
    let (unit, rest) = rest.split_at(unit_length);
    let (unit_seconds, remainder) = match unit {
        "ms" | "msec" | "msecs" | "millis" | "milliseconds" => (MILLISECOND, 0.0),
        "s" | "sec" | "secs" | "second" | "seconds" => (1.0, 0.0),
        "us" | "µs" | "μs" | "micros" | "microseconds" => (MICROSECOND, 0.0),
        "ns" => (NANOSECOND, 0.0),
        "m" if !rest.contains('m') => (60.0, parse_duration(rest)?),
        _ => return None,
    };
    let number = number.parse::<f32>().ok().filter(|number| *number < 1e18)?;
    Some(number * unit_seconds + remainder)
}

/// Returns a bit mask of the indexes of the tokens that can hold the line's duration. It depends
/// only on the fixed words, so it is computed once for each shape.
pub(super) fn find_duration_tokens(text: &str, tokens: &[Token], is_request: bool) -> u128 {
    const LABELS: &str = "took in after duration elapsed latency time taken cost dur rt response_time elapsed_time request_time";
    // These introduce a delay or a limit, not a measurement.
    const EXCLUDED: &str = "retry retrying again reconnect reconnecting restart restarting expire expires expiring next sleep sleeping wait backoff changes scheduled timeout";
    let is_listed = |list: &str, token: &Token| {
        list.split(' ').any(|word| word.eq_ignore_ascii_case(&text[token.start..token.end]))
    };
    let mut mask = 0;
    for (index, _) in tokens.iter().enumerate().filter(|(_, token)| token.kind == Kind::Value) {
        let mut words = tokens[..index].iter().rev().filter(|token| token.kind != Kind::Mark);
        let is_labelled = words.clone().next().is_some_and(|word| is_listed(LABELS, word));
        let is_excluded = words.by_ref().take(3).any(|word| is_listed(EXCLUDED, word));
        mask |= u128::from((is_labelled || is_request) && !is_excluded) << index;
    }
    mask
}

/// Returns the first duration in the tokens selected by `mask`.
pub(super) fn parse_duration_tokens(text: &str, tokens: &[Token], mut mask: u128) -> Option<f32> {
    while mask != 0 {
        let token = tokens.get(mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        // One token holds adjacent values, as in `200 12ms`.
        let bytes = &text.as_bytes()[..token.end];
        let is_word_start =
            |index: &usize| *index == token.start || matches!(bytes[index - 1], b' ' | b'|');
        let mut starts = (token.start..token.end).filter(is_word_start);
        if let Some(seconds) = starts.find_map(|start| parse_duration(text.get(start..)?)) {
            return Some(seconds);
        }
    }
    None
}

//! Access logs, whose level is that of their status.

use super::{roles::level_of_status, structured::quoted_length};
use crate::domain::{Level, LogEvent};

#[derive(Default)]
struct Exchange<'a> {
    client: Option<&'a str>,
    method: &'a str,
    target: &'a str,
    status: &'a str,
    bytes: Option<&'a str>,
    user_agent: Option<&'a str>,
    /// HAProxy's, as `pool/server`.
    backend: Option<&'a str>,
    /// The duration's field name, which implies its unit, and its value.
    duration: Option<(&'static str, &'a str)>,
    /// How HAProxy says that the session ended.
    termination: Option<&'a str>,
}

/// Takes the text before and after the line's time.
pub fn read(before: &str, after: &str, event: &mut LogEvent) -> Option<()> {
    let exchange = match before {
        "[GIN]" | "" if after.starts_with('|') => gin(after),
        _ => common(before, after).or_else(|| haproxy(before, after)),
    }?;
    let Exchange { method, target, status, .. } = exchange;
    // HAProxy's, for a request that got no response.
    event.level = if status == "-1" { Level::Warn } else { level_of_status(status)? };
    event.message.extend([method, " ", target, " ", status]);
    let fields = [
        ("client", exchange.client),
        ("method", Some(method)),
        ("path", Some(&target[..memchr::memchr(b'?', target.as_bytes()).unwrap_or(target.len())])),
        ("status", Some(status)),
        ("bytes", exchange.bytes.filter(|size| size.parse::<u64>().is_ok())),
        ("user_agent", exchange.user_agent),
        ("backend", exchange.backend),
        exchange.duration.map_or(("", None), |(name, value)| (name, Some(value))),
        ("termination", exchange.termination),
    ];
    for (name, value) in fields {
        if let Some(value) = value {
            event.fields.push(name, value);
        }
    }
    Some(())
}

/// `"GET /path HTTP/1.1"`, and the text after it.
fn request(text: &str) -> Option<(Exchange<'_>, &str)> {
    let (length, _) = quoted_length(text)?;
    let mut words = text[1..length - 1].split_ascii_whitespace();
    let (method, target) = (words.next()?, words.next()?);
    words.next().filter(|protocol| protocol.starts_with("HTTP/"))?;
    Some((Exchange { method, target, ..Exchange::default() }, &text[length..]))
}

/// The common and combined formats, and Envoy's: `"GET /path HTTP/1.1" 200 ...`.
fn common<'a>(before: &'a str, after: &'a str) -> Option<Exchange<'a>> {
    let (request, rest) = request(after)?;
    let mut words = rest.split_ascii_whitespace();
    let mut quote_indexes = memchr::memchr_iter(b'"', rest.as_bytes()).skip(2);
    let user_agent = quote_indexes.next().zip(quote_indexes.next());
    Some(Exchange {
        client: before.split_ascii_whitespace().next(),
        status: words.next()?,
        bytes: words.next(),
        user_agent: user_agent.map(|(start, end)| &rest[start + 1..end]),
        duration: find_request_time(match user_agent {
            Some((_, end)) if words.next().is_some_and(|word| word.starts_with('"')) => {
                &rest[end + 1..]
            }
            _ => rest,
        })
        .map(|value| ("request_time", value)),
        ..request
    })
}

/// nginx's `$request_time`: labelled, or the first unquoted number with three or more decimals. Traefik
/// writes `12ms`.
fn find_request_time(text: &str) -> Option<&str> {
    // Most lines have nothing after the user agent.
    (!text.is_empty()).then_some(())?;
    let mut unquoted_words = text.split('"').step_by(2).flat_map(str::split_ascii_whitespace);
    unquoted_words.find_map(|word| {
        let value =
            word.trim_prefix("rt=").trim_prefix("request_time=").trim_prefix("response_time:");
        let number = value.trim_suffix("ms");
        let has_decimals = number.split_once('.').is_some_and(|(_, decimals)| decimals.len() >= 3);
        ((has_decimals || number != word) && number.parse::<f32>().is_ok()).then_some(value)
    })
}

/// `front pool/server 0/0/1/2/3 503 217 - - SC-- 1/1/0/0/0 0/0 "GET /path HTTP/1.1"`.
fn haproxy<'a>(client: &'a str, after: &'a str) -> Option<Exchange<'a>> {
    (client.contains(':') && after.ends_with('"')).then_some(())?;
    let (figures, quoted) = after.split_at(after.find('"')?);
    let mut words = figures.split(' ').skip(1);
    let backend = words.next().filter(|backend| backend.contains('/'))?;
    let timers = words.next().filter(|timers| timers.matches('/').count() == 4)?;
    Some(Exchange {
        client: client.rsplit_once(':').map(|(address, _)| address),
        backend: Some(backend),
        duration: timers.rsplit(['/', '+']).next().map(|total| ("duration_ms", total)),
        status: words.next()?,
        bytes: words.next(),
        termination: words.nth(2),
        ..request(quoted)?.0
    })
}

/// `| 500 |   1.2ms |  10.0.0.1 | GET      "/path"`. Fiber's is nearly the same.
fn gin(after: &str) -> Option<Exchange<'_>> {
    let mut cells = after.strip_prefix('|')?.splitn(4, '|').map(str::trim_ascii);
    let (status, took, client) = (cells.next()?, cells.next(), cells.next());
    let (method, target) = cells.next()?.split_once(' ')?;
    let target = target.trim_start_matches([' ', '"', '|']).split([' ', '"']).next()?;
    Some(Exchange {
        client,
        method,
        target,
        status,
        duration: took.map(|value| ("took", value)),
        ..Exchange::default()
    })
}

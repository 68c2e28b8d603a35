//! Finds the unit, container, backend or process that a supervisor's message is about.

use std::sync::{LazyLock, OnceLock};

use regex::Regex;

use super::tokens::{Kind, Token};

struct SubjectRule {
    /// A substring of every matching message. `pattern` is compiled when one is first seen.
    keyword: &'static str,
    /// Captures `subject` and `event`. The template ends where `details` starts.
    pattern: &'static str,
    /// The wording is common in applications too, so the service must be systemd or its journal.
    requires_systemd: bool,
}

const fn define_rule(keyword: &'static str, pattern: &'static str) -> SubjectRule {
    SubjectRule { keyword, pattern, requires_systemd: false }
}

const RULES: [SubjectRule; 16] = [
    // systemd
    define_rule(
        ".service",
        r"^(?:(?<event>Start(?:ing|ed)|Stopp(?:ing|ed)|Reload(?:ing|ed)|Finished|Failed to start|Dependency failed for|Unit|start request repeated too quickly for) )?(?<subject>[\w@:.\\-]+)\.service(?:: | - |\.*$| (?:entered|failed|holdoff|stop|start|watchdog))",
    ),
    SubjectRule { requires_systemd: true, ..define_rule("Start", UNIT_DESCRIPTION) },
    SubjectRule { requires_systemd: true, ..define_rule("Stopp", UNIT_DESCRIPTION) },
    SubjectRule { requires_systemd: true, ..define_rule("Failed to start", UNIT_DESCRIPTION) },
    // Podman's events, whose labels are in random order, and `docker events`
    define_rule(
        "name=",
        r"\bcontainer (?<event>[a-z_]+(?:: [a-z]+)?) [0-9a-f]{12,64} \((?:[^\n]*?, )??name=(?<subject>[\w.-]+)(?:, health_status=(?<state>[a-z]+))?(?<details>)",
    ),
    // dockerd and containerd
    define_rule(
        "ContainerMetadata{",
        r"^(?<event>[A-Za-z]+) [^\n]*?ContainerMetadata\{Name:(?<subject>[\w.-]+)",
    ),
    // HAProxy
    define_rule(
        "erver ",
        r"\b[Ss]erver (?<subject>[\w.:-]+)/[\w.:-]+ (?<event>is (?:going )?(?:DOWN|UP)|was DOWN|enters drain)",
    ),
    define_rule(
        "has no server available",
        r"\b(?:backend|proxy) '?(?<subject>[\w.:-]+)'? has no server available",
    ),
    // nginx, and Apache's mod_proxy
    define_rule(
        "upstream: \"",
        r#"(?<event>connect\(\)|(?:recv|send|writev|readv|SSL_do_handshake)\(\) failed|no live upstreams|upstream (?:timed out|prematurely closed|server temporarily disabled))[^\n]*upstream: "[a-z]+://(?<subject>unix:[^:"]+|[^/"]+)"#,
    ),
    define_rule(
        "attempt to connect to ",
        r"AH0095[27]: [^\n]*attempt to connect to (?<subject>[^ ]+) ",
    ),
    // Envoy's health check and outlier detection events
    define_rule("_event\"", ENVOY_EVENT),
    define_rule("EJECT\"", ENVOY_EVENT),
    // The kernel
    define_rule("illed process ", r"\b[Kk]illed process \d+ \((?<subject>[^)]+)\)"),
    define_rule("Kill process ", r"\bKill process \d+ \((?<subject>[^)]+)\)"),
    define_rule("oom-kill:", r"\boom-kill:[^\n]*,task=(?<subject>[^,]+)"),
    define_rule("]: segfault at ", r"(?<subject>[\w.-]+)\[\d+\]: segfault at "),
];

/// A description identifies a unit only when it is one word.
const UNIT_DESCRIPTION: &str = r"^(?<event>Start(?:ing|ed)|Stopp(?:ing|ed)|Failed to start) (?<subject>[\w@-]+)(?: container| service| daemon)?\.+$";
const ENVOY_EVENT: &str = r#"^\{[^\n]*"cluster_name": ?"(?<subject>[^"]+)"[^\n]*"(?<event>eject_unhealthy_event|add_healthy_event|health_check_failure_event|(?:UN)?EJECT)""#;

pub(super) struct Subject<'a> {
    pub name: &'a str,
    /// The lifecycle words, such as `died` and `unhealthy`. Patterns that differ in one never merge.
    pub event: [&'a str; 2],
    /// The length of the prefix of the message that its template is built from.
    pub headline_length: usize,
}

static KEYWORDS: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(&RULES.map(|rule| regex::escape(rule.keyword)).join("|")));

/// Whether a message with the shape of this one can have a subject. `.service` can be part of a
/// value at the start of one message, and absent from another.
pub(super) fn may_have_subject(message: &str, tokens: &[Token]) -> bool {
    tokens.iter().take(2).any(|token| {
        token.kind == Kind::Value && message[token.start..token.end].contains(char::is_alphabetic)
    }) || KEYWORDS.is_match(message)
}

pub(super) fn find_subject<'a>(service: &str, message: &'a str) -> Option<Subject<'a>> {
    static PATTERNS: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];
    if !KEYWORDS.is_match(message) {
        return None;
    }
    let is_systemd = service.starts_with("systemd") || service.contains("journal");
    RULES.iter().zip(&PATTERNS).find_map(|(rule, pattern)| {
        if rule.requires_systemd && !is_systemd || !message.contains(rule.keyword) {
            return None;
        }
        let captures = pattern.get_or_init(|| compile_pattern(rule.pattern)).captures(message)?;
        let get_group = |name| captures.name(name).map_or("", |group| group.as_str());
        let name = get_group("subject");
        // Transient units are named after a container's id, which identifies no service.
        (name.bytes().take_while(u8::is_ascii_hexdigit).count() < 32).then(|| Subject {
            name,
            event: [get_group("event"), get_group("state")],
            headline_length: captures.name("details").map_or(message.len(), |group| group.start()),
        })
    })
}

/// ASCII classes compile about ten times faster than Unicode's.
fn compile_pattern(pattern: &str) -> Regex {
    let pattern = pattern.replace(r"\w", "0-9A-Za-z_").replace(r"\d", "[0-9]");
    Regex::new(&pattern.replace(r"\b", r"(?-u:\b)")).expect("a valid pattern")
}

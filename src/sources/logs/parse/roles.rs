//! Which field of a structured line is its time, level, service or message.

use crate::domain::Level;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Time,
    Level,
    Service,
    Message,
}

/// A field's role, and its rank among those of the same role: the lowest is believed.
pub fn role(name: &str) -> Option<(Role, u8)> {
    Some(match name {
        "time" => (Role::Time, 0),
        "@timestamp" | "timestamp" | "ts" | "Timestamp" | "@t" | "t.$date" => (Role::Time, 1),
        "asctime"
        | "datetime"
        | "date"
        | "t"
        | "timeMillis"
        | "timeUnixNano"
        | "time_local"
        | "time_iso8601"
        | "start_time"
        | "StartUTC"
        | "__REALTIME_TIMESTAMP"
        | "instant.epochSecond" => (Role::Time, 2),
        "level" => (Role::Level, 0),
        "severity" | "log.level" | "levelname" | "level_name" | "lvl" | "loglevel"
        | "log_level" | "severity_text" | "severityText" | "SeverityText" | "Level"
        | "LogLevel" | "@l" | "@level" | "detected_level" | "error_severity" => (Role::Level, 1),
        "PRIORITY" => (Role::Level, 2),
        "service" => (Role::Service, 0),
        "service.name"
        | "service_name"
        | "serviceName"
        | "resource.service.name"
        | "resource.attributes.service.name"
        | "dd.service"
        | "serviceContext.service" => (Role::Service, 1),
        "app"
        | "application"
        | "app_name"
        | "appname"
        | "svc"
        | "kubernetes.labels.app"
        | "kubernetes.labels.app.kubernetes.io/name" => (Role::Service, 2),
        "kubernetes.container_name"
        | "kubernetes.container.name"
        | "k8s.container.name"
        | "SYSLOG_IDENTIFIER" => (Role::Service, 3),
        "message" => (Role::Message, 0),
        "msg" | "MESSAGE" | "Message" | "@message" | "@m" | "@mt" | "short_message"
        | "RenderedMessage" => (Role::Message, 1),
        "log" => (Role::Message, 2),
        "body" | "Body" | "event" | "textPayload" | "MessageTemplate" => (Role::Message, 3),
        _ => return None,
    })
}

/// A level by name, by syslog's number or by pino's and Bunyan's.
pub fn level_of(value: &str) -> Option<Level> {
    Level::named(value).or_else(|| {
        Some(match value.parse::<u8>().ok()? {
            0..=2 | 60 => Level::Fatal,
            3 | 50 => Level::Error,
            4 | 40 => Level::Warn,
            5 | 6 | 30 => Level::Info,
            7 | 10 | 20 => Level::Debug,
            _ => return None,
        })
    })
}

/// As klog and MongoDB write it.
pub fn level_of_initial(text: &str) -> Option<Level> {
    Some(match text.as_bytes().first()? {
        b'D' => Level::Debug,
        b'I' => Level::Info,
        b'W' => Level::Warn,
        b'E' => Level::Error,
        b'F' => Level::Fatal,
        _ => return None,
    })
}

/// Every value that [`level_of`] takes for one of these, in lower case.
pub fn level_values(levels: &[Level]) -> impl Iterator<Item = String> {
    let numbers = (0..8).chain((10..=60).step_by(10)).map(|number: u8| number.to_string());
    Level::KNOWN
        .into_iter()
        .flat_map(Level::spellings)
        .map(|word| (*word).to_owned())
        .chain(numbers)
        .filter(|value| level_of(value).is_some_and(|level| levels.contains(&level)))
}

pub fn level_of_status(status: &str) -> Option<Level> {
    match status.parse::<u16>().ok()? {
        100..400 => Some(Level::Info),
        400..500 => Some(Level::Warn),
        500..600 => Some(Level::Error),
        _ => None,
    }
}

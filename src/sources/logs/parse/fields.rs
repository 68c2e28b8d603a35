//! The roles of the fields of loggers' records and of the exports that wrap them.

use super::{
    prefix::WorkloadCache,
    roles::{Role, role},
};
use crate::domain::strip_envelope;

/// Leaves ranks for the fields of exports between those of [`role`].
const RANK_SCALE: u8 = 4;
/// Added to the rank of a field that is nested in an envelope.
const NESTED_RANK: u8 = 40;

/// Returns a field's role and its rank. The lowest rank of each role is used.
pub fn get_field_role(name: &str) -> Option<(Role, u8)> {
    let get_role = |name| match role(name) {
        Some((role, rank)) => Some((role, rank * RANK_SCALE)),
        None => get_export_role(name),
    };
    get_role(name).or_else(|| {
        let (role, rank) = get_role(strip_envelope(name)?)?;
        Some((role, rank + if name.starts_with("jsonPayload.") { 0 } else { NESTED_RANK }))
    })
}

/// A slower lookup by a name's last segment, for a record in which known names are missing.
pub fn guess_field_role(name: &str) -> Option<(Role, u8)> {
    const GUESSED_RANK: u8 = 100;
    let word = name.rsplit('.').next()?.trim_start_matches(['_', '@']).replace(['_', '-'], "");
    let role = match &*word.to_ascii_lowercase() {
        "level" | "loglevel" | "levelname" | "severity" | "severitytext" => Role::Level,
        "msg" | "message" | "log" | "logline" => Role::Message,
        "timestamp" | "eventtimestamp" | "time" | "logtime" | "eventtime" | "datetime" => {
            Role::Time
        }
        _ => return None,
    };
    Some((role, GUESSED_RANK))
}

fn get_export_role(name: &str) -> Option<(Role, u8)> {
    Some(match name {
        "_time" | "tsNs" | "TimeGenerated" | "eventTime" | "EdgeStartTimestamp" | "Time"
        | "requestTimeEpoch" | "timestampInMs" | "EventTimestampMs" | "TimeStamp" | "timeStamp"
        | "generated_at" | "log_time" | "time.timestamp" | "timestamp.seconds" | "_timestamp"
        | "started_at" | "created_at" | "created" | "dt" | "T" | "StartLocal" | "requestTime"
        | "observed_timestamp" | "ObservedTimestamp" | "TimeCreated" | "_messagetimems"
        | "reqTimeSec" => (Role::Time, 10),
        "level.name"
        | "levelName"
        | "logLevel"
        | "Severity"
        | "severityLevel"
        | "SeverityLevel"
        | "severity_label"
        | "log.syslog.severity.name"
        | "L"
        | "_meta.logLevelName"
        | "LevelDisplayName" => (Role::Level, 6),
        "resource.labels.service_name"
        | "resource.labels.function_name"
        | "function_name"
        | "resource.labels.module_id"
        | "resource.labels.job_name"
        | "AppRoleName"
        | "cloud_RoleName"
        | "ContainerAppName"
        | "ContainerAppName_s"
        | "labels.k8s-pod/app"
        | "fly.app.name"
        | "ScriptName"
        | "scriptName"
        | "entity.name"
        | "resources_string.service.name"
        | "projectName" => (Role::Service, 9),
        _ if is_pod_field(name) => (Role::Service, 10),
        "CONTAINER_NAME" => (Role::Service, 11),
        "resource.labels.container_name"
        | "resource.labels.backend_service_name"
        | "_SYSTEMD_UNIT"
        | "labels.unit"
        | "stream.unit"
        | "labels.container"
        | "stream.container"
        | "syslog_identifier"
        | "container_name"
        | "container.name" => (Role::Service, 13),
        "logGroup" | "logGroupName" | "@log" => (Role::Service, 90),
        "logStream" | "logStreamName" | "@logStream" => (Role::Service, 89),
        "sourcetype" | "result.sourcetype" | "labels.job" | "stream.job" | "_COMM"
        | "resourceId" => (Role::Service, 91),
        "_raw" | "LogEntry" | "LogMessage" | "Log_s" | "ResultDescription"
        | "resultDescription" | "M" => (Role::Message, 13),
        "line" | "Line" | "content" | "text" => (Role::Message, 60),
        _ => return None,
    })
}

/// The pod that wrote a line. A bare `pod` is often one that the line is about.
fn is_pod_field(name: &str) -> bool {
    matches!(
        name,
        "kubernetes.pod_name"
            | "kubernetes.pod.name"
            | "k8s.pod.name"
            | "resource.labels.pod_name"
            | "labels.pod"
            | "stream.pod"
            | "PodName"
    )
}

/// Whether a message field always holds a program's whole line, with its own time and level.
pub fn is_wrapper_field(name: &str) -> bool {
    matches!(
        strip_envelope(name).unwrap_or(name),
        "log" | "_raw" | "MESSAGE" | "textPayload" | "line" | "Line" | "LogEntry" | "LogMessage"
    )
}

pub fn is_method_field(name: &str) -> bool {
    ["method", "Method", "verb"].iter().any(|suffix| name.ends_with(suffix))
}

/// Whether `service` names what collected a line, which is used only if nothing else is named.
pub fn is_collector(service: &str) -> bool {
    matches!(service, "systemd-journal" | "journal" | "varlogs" | "syslog")
        || service.starts_with("unknown_service")
}

/// Returns the part of a field's value that names a service, or a pod for [`write_service`].
pub fn extract_service<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let service = match name {
        "_SYSTEMD_UNIT" | "labels.unit" | "stream.unit" => value.strip_suffix(".service")?,
        // `PREFIX/CONTAINER/TASK` on ECS. Lambda's `2006/01/02/[$LATEST]ID` names nothing.
        "logStream" | "logStreamName" | "@logStream" => {
            let [_, container, _] = *value.split('/').collect::<Vec<_>>() else { return None };
            container
        }
        "resourceId" => value.starts_with('/').then(|| value.rsplit('/').next())??,
        "logGroup" | "logGroupName" | "@log" => {
            // `/aws/rds/instance/orders/error`
            let is_stream = |part: &&str| {
                matches!(*part, "error" | "slowquery" | "postgresql" | "general" | "application")
            };
            value.rsplit(['/', ':']).find(|part| !is_stream(part))?
        }
        "sourcetype" | "result.sourcetype" | "labels.job" | "stream.job" | "container_name" => {
            value.rsplit(['/', ':']).next().filter(|name| !name.starts_with('_'))?
        }
        _ => value,
    };
    Some(service).filter(|service| !service.is_empty())
}

pub fn write_service(name: &str, value: &str, workloads: &mut WorkloadCache, service: &mut String) {
    match extract_service(name, value) {
        Some(pod) if is_pod_field(name) => workloads.write_workload(pod, service),
        Some(name) => name.clone_into(service),
        None => {}
    }
}

//! The entity at a network address.

use std::net::IpAddr;

use crate::domain::{EntityId, EntityKind};

/// Splits a URL or `host:port` into its host and its explicit or default port.
pub fn split_address(address: &str) -> (&str, Option<&str>) {
    let (scheme, rest) = address.split_once("://").unwrap_or(("", address));
    let authority = if scheme.is_empty() { rest } else { rest.split('/').next().unwrap_or(rest) };
    let authority = authority.rsplit('@').next().unwrap_or(authority);
    match authority.rsplit_once(':') {
        Some((host, port))
            if port.parse::<u16>().is_ok() && authority.parse::<IpAddr>().is_err() =>
        {
            (host, Some(port))
        }
        _ if scheme == "http" => (authority, Some("80")),
        _ if scheme == "https" => (authority, Some("443")),
        _ => (authority, None),
    }
}

/// Whether `host` is an IP address or `localhost`, and so names no component.
pub fn is_anonymous_host(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}

/// Returns the service and namespace of a cluster DNS name, with or without a leading pod name.
pub(super) fn parse_cluster_name(host: &str) -> Option<(&str, &str)> {
    let prefix = host.strip_suffix(".svc").or_else(|| Some(host.split_once(".svc.")?.0))?;
    let (rest, namespace) = prefix.rsplit_once('.')?;
    Some((rest.rsplit('.').next()?, namespace))
}

/// Returns the entity at `address`. `port` applies if the address has none.
///
/// A cluster DNS name gives its workload, a single-label host name an external entity of that
/// name, and any other host an external entity named `host:port`.
pub fn resolve_address(address: &str, port: Option<&str>) -> EntityId {
    let (host, own_port) = split_address(address);
    if let Some((name, namespace)) = parse_cluster_name(host) {
        return EntityId {
            namespace: Some(namespace.to_owned()),
            ..EntityId::new(EntityKind::Workload, name)
        };
    }
    let name = match own_port.or(port) {
        Some(port) if host.contains('.') || is_anonymous_host(host) => format!("{host}:{port}"),
        _ => host.to_owned(),
    };
    EntityId::new(EntityKind::External, name)
}

//! Which dependency an error names: by its client library, its address or its name.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    analysis::{
        naming::{is_anonymous_host, split_address},
        patterns::ERROR_FIELDS,
        topology::{EntityIndex, Topology},
    },
    domain::{EntityId, EntityKind, LogPattern},
    packs::technology::{self, Technology},
};

const MAX_ERROR_LINES: usize = 12;
const MAX_LINE_BYTES: usize = 1000;
/// Fields that hold the other end of a call.
const PEER_FIELDS: [&str; 5] = ["upstream", "upstream_addr", "upstream_host", "peer", "target"];

/// Returns what a pattern's example says, without stack frames, which name every library.
pub fn extract_error_text(pattern: &LogPattern) -> String {
    let mut lines = pattern.example.message.lines();
    let headline = lines.next();
    let is_message = |line: &&str| !line.is_empty() && !line.starts_with([' ', '\t']);
    let mut chained: Vec<_> = lines.filter(is_message).collect();
    chained.drain(..chained.len().saturating_sub(MAX_ERROR_LINES));
    let field_names = ERROR_FIELDS.iter().chain(&PEER_FIELDS);
    let fields = field_names.filter_map(|name| pattern.example.fields.get(*name));
    let field_lines =
        fields.flat_map(|value| value.lines().filter(is_message).take(MAX_ERROR_LINES));
    let lines = headline.into_iter().chain(chained).chain(field_lines);
    lines
        .map(|line| &line[..line.floor_char_boundary(MAX_LINE_BYTES)])
        .collect::<Vec<_>>()
        .join("\n")
}

/// Returns the address that `text` says was called, as `host:port` or `host`.
pub fn find_address(text: &str) -> Option<String> {
    static FORMS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            // urllib3, libpq and the MySQL clients.
            r#"(?:host='|server at "|server on ')([\w.-]+)['"](?: \([\w.:]+\))?(?:, port[= ](\d+))?"#,
            r"\b(?:https?|grpcs?|amqps?|rediss?|postgres(?:ql)?|mysql)://(?:[\w:%.*-]*@)?([\w.-]+)(?::(\d+))?",
            // Go writes a connection as `local->remote`, and Java an address as `name/ip:port`.
            r#"(?:->|tcp |(?:to|upstream|from|ECONNREFUSED|ETIMEDOUT|refused:) ["'\[/]?)([\w.-]*[a-z0-9])(?:/[\d.]+)?:(\d{2,5})(?:[ :.,;)"'\]\n]|$)"#,
        ]
        .map(|pattern| Regex::new(&format!("(?-u){pattern}")).expect("a valid pattern"))
    });
    // nginx appends the page that the client came from.
    let text = text.split(", referrer: ").next().unwrap_or(text);
    let captures = FORMS.iter().find_map(|form| form.captures(text))?;
    Some(
        captures
            .get(2)
            .map_or(captures[1].to_owned(), |port| format!("{}:{}", &captures[1], port.as_str())),
    )
}

/// Returns the known entities, other than `reporter`, that `text` names outside of any URL path.
pub fn find_named_entities(
    topology: &Topology,
    reporter: EntityIndex,
    text: &str,
) -> Vec<EntityIndex> {
    let is_path = |word: &&str| word.trim_start_matches(['"', '\'', '(', '[']).starts_with('/');
    let words: Vec<_> = text.split_whitespace().filter(|word| !is_path(word)).collect();
    let mut named = topology.find_mentioned(&words.join(" "));
    named.retain(|entity| {
        *entity != reporter
            && !topology.find_transitive_dependencies(*entity).contains_key(&reporter)
    });
    named
}

/// Returns the dependency that an error of `reporter` is about, adding it if it has no telemetry.
/// A database's error about one of its own sessions resolves to the database.
pub fn resolve_dependency(
    topology: &mut Topology,
    reporter: EntityIndex,
    text: &str,
    rule_technology: Option<&str>,
) -> Option<EntityIndex> {
    let product: Option<&Technology> = rule_technology
        .and_then(technology::find_by_name)
        .or_else(|| technology::find_by_client(&text.to_ascii_lowercase()));
    if product.is_some_and(|product| product.is_instance(&topology.get(reporter).name)) {
        return Some(reporter);
    }
    let address = find_address(text);
    let known = (address.as_deref().and_then(|address| topology.find_by_address(address)))
        .filter(|entity| *entity != reporter)
        .or_else(|| topology.find_instance(product?, Some(reporter)));
    let has_host_name = |address: &&str| !is_anonymous_host(split_address(address).0);
    match (known, address.as_deref(), product) {
        (Some(known), ..) => Some(known),
        (None, Some(address), product) if product.is_none() || has_host_name(&address) => {
            Some(topology.insert_peer(address)).filter(|entity| *entity != reporter)
        }
        (None, _, product) => (find_named_entities(topology, reporter, text).first().copied())
            .or_else(|| Some(topology.insert(EntityId::new(EntityKind::Database, &product?.name)))),
    }
}

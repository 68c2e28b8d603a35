//! `[[technology]]` tables: how to recognise a product by its names, ports and client libraries.

use std::sync::LazyLock;

use regex::{RegexSet, RegexSetBuilder};
use serde::Deserialize;

use super::get_packs;
use crate::domain::EntityKind;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Technology {
    pub name: String,
    #[serde(default)]
    pub kind: EntityKind,
    /// A regular expression for the whole names that mean the one instance on a system.
    #[serde(default, deserialize_with = "deserialize_pattern")]
    aliases: Option<String>,
    /// Words that mark an instance with a name of its own, such as `redis` in `session-redis`.
    #[serde(default)]
    words: Vec<String>,
    /// Lower-case text that only errors from its client libraries contain.
    #[serde(default)]
    pub clients: Vec<String>,
    #[serde(default)]
    ports: Vec<u16>,
    /// It forwards requests, so its 5xx responses are normally those of a backend.
    #[serde(default)]
    pub is_proxy: bool,
}

fn deserialize_pattern<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    let pattern = format!("^(?:{})$", String::deserialize(deserializer)?);
    regex_syntax::parse(&pattern).map_err(serde::de::Error::custom)?;
    Ok(Some(pattern))
}

impl Technology {
    pub fn is_instance(&self, entity_name: &str) -> bool {
        let mut words = entity_name.split(|c: char| !c.is_alphanumeric());
        words.any(|word| self.words.iter().any(|known| known.eq_ignore_ascii_case(word)))
    }
}

fn list_technologies() -> impl Iterator<Item = &'static Technology> {
    get_packs().iter().flat_map(|pack| &pack.technology)
}

/// `name` is in lower case, with hyphens for underscores.
pub fn find_by_alias(name: &str) -> Option<&'static Technology> {
    static ALIASES: LazyLock<RegexSet> = LazyLock::new(|| {
        let patterns = list_technologies().filter_map(|technology| technology.aliases.as_ref());
        RegexSetBuilder::new(patterns).build().unwrap_or_else(|_| RegexSet::empty())
    });
    let index = ALIASES.is_match(name).then(|| ALIASES.matches(name).into_iter().next())??;
    list_technologies().filter(|technology| technology.aliases.is_some()).nth(index)
}

pub fn find_by_name(name: &str) -> Option<&'static Technology> {
    list_technologies().find(|technology| technology.name == name)
}

pub fn find_by_port(port: u16) -> Option<&'static Technology> {
    list_technologies().find(|technology| technology.ports.contains(&port))
}

/// Returns the product whose client library `error_text`, in lower case, names.
pub fn find_by_client(error_text: &str) -> Option<&'static Technology> {
    list_technologies()
        .find(|technology| technology.clients.iter().any(|client| error_text.contains(client)))
}

pub fn is_proxy(entity_name: &str) -> bool {
    list_technologies().any(|technology| technology.is_proxy && technology.is_instance(entity_name))
}

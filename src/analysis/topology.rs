//! The entities of a system, with one identity across all sources, and the edges between them.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::naming::{is_anonymous_host, resolve_address, split_address};
use crate::{
    domain::{EntityId, EntityKind},
    packs::technology::{self, Technology},
};

/// Under these, the first label of a host name is a service's name.
const PRIVATE_DOMAINS: [&str; 5] = [".internal", ".local", ".lan", ".localdomain", ".consul"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntityIndex(pub usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EdgeKind {
    /// From spans, a service graph or client metrics, which list all of a caller's calls.
    Calls,
    /// From an error message, which shows one call and says nothing of the others.
    Mentions,
    RunsOn,
}

#[derive(Debug, Default)]
pub struct Topology {
    entities: Vec<EntityId>,
    /// By normalised name. A name may exist in several namespaces.
    by_name: HashMap<String, Vec<EntityIndex>>,
    /// By `host:port` and by IP address alone; `None` where several entities share the key.
    by_address: HashMap<String, Option<EntityIndex>>,
    dependencies: Vec<Vec<(EntityIndex, EdgeKind)>>,
    is_mapped: Vec<bool>,
}

/// `postgres` for `postgresql-15-main`, and `order-api` for `Order_API`.
fn normalise_name(name: &str) -> String {
    let name = name.to_lowercase().replace('_', "-");
    technology::find_by_alias(&name).map_or(name, |technology| technology.name.clone())
}

/// Returns the keys of `address` in the address index: `host:port`, then any host but loopback.
fn list_address_keys(address: &str) -> impl Iterator<Item = String> {
    let (host, port) = split_address(address);
    let host = if host == "localhost" { "127.0.0.1" } else { host };
    let with_port = port.map(|port| format!("{host}:{port}"));
    with_port.into_iter().chain((!host.starts_with("127.")).then(|| host.to_owned()))
}

impl Topology {
    /// Returns the index of `entity`, merging it with a known entity of the same identity.
    pub fn insert(&mut self, mut entity: EntityId) -> EntityIndex {
        if entity.kind == EntityKind::External {
            if let Some(known) = self.find_by_address(&entity.name) {
                return known;
            }
            // Only an IP address needs its port to identify a service.
            let (host, _) = split_address(&entity.name);
            if !is_anonymous_host(host) {
                entity.name = host.to_owned();
            }
        }
        let key = normalise_name(&entity.name);
        if let Some(product) = technology::find_by_alias(&key) {
            entity.kind = entity.kind.max(product.kind);
            // `postgresql-15-main` is a package's name for its log, and nobody's for the database.
            if entity.name.contains('-') {
                entity.name.clone_from(&key);
            }
        }
        let same_name = self.by_name.entry(key).or_default();
        let is_compatible = |index: &&EntityIndex| {
            let known = &self.entities[index.0].namespace;
            known.is_none() || entity.namespace.is_none() || *known == entity.namespace
        };
        if let Some(&index) = same_name.iter().find(is_compatible) {
            let known = &mut self.entities[index.0];
            known.kind = known.kind.max(entity.kind);
            known.namespace = known.namespace.take().or(entity.namespace);
            return index;
        }
        let index = EntityIndex(self.entities.len());
        same_name.push(index);
        self.entities.push(entity);
        self.dependencies.push(Vec::new());
        self.is_mapped.push(false);
        index
    }

    pub fn insert_workload(&mut self, name: &str) -> EntityIndex {
        self.insert(EntityId::new(EntityKind::Workload, name))
    }

    /// Returns the entity at `address`, adding it as a third party if it is not known.
    pub fn insert_peer(&mut self, address: &str) -> EntityIndex {
        self.insert(resolve_address(address, None))
    }

    /// Records that `entity` is scraped at `address`.
    pub fn add_address(&mut self, address: &str, entity: EntityIndex) {
        for key in list_address_keys(address) {
            let owner = self.by_address.entry(key).or_insert(Some(entity));
            owner.take_if(|owner| *owner != entity);
        }
    }

    pub fn add_edge(&mut self, from: EntityIndex, to: EntityIndex, kind: EdgeKind) {
        if from != to && !self.has_edge(from, to) {
            self.dependencies[from.0].push((to, kind));
        }
        if kind == EdgeKind::Calls {
            (self.is_mapped[from.0], self.is_mapped[to.0]) = (true, true);
        }
    }

    pub fn get(&self, index: EntityIndex) -> &EntityId {
        &self.entities[index.0]
    }

    pub fn iter(&self) -> impl Iterator<Item = (EntityIndex, &EntityId)> {
        self.entities.iter().enumerate().map(|(index, entity)| (EntityIndex(index), entity))
    }

    pub fn find_by_name(&self, name: &str) -> Option<EntityIndex> {
        self.by_name.get(&normalise_name(name))?.first().copied()
    }

    /// Looks up a scrape address, then a well-known port, then a host name.
    pub fn find_by_address(&self, address: &str) -> Option<EntityIndex> {
        let (host, port) = split_address(address);
        let mut scraped =
            list_address_keys(address).filter_map(|key| *self.by_address.get(&key)?);
        scraped.find(|entity| self.get(*entity).kind != EntityKind::Node).or_else(|| {
            match is_anonymous_host(host) {
                true => self.find_instance(technology::find_by_port(port?.parse().ok()?)?, None),
                false => self.find_by_name(&resolve_address(host, None).name).or_else(|| {
                    let is_private = PRIVATE_DOMAINS.iter().any(|domain| host.ends_with(domain));
                    self.find_by_name(host.split('.').next().filter(|_| is_private)?)
                }),
            }
        })
    }

    /// Returns the only instance of `technology`, or the only one that `caller` is known to call.
    pub fn find_instance(
        &self,
        technology: &Technology,
        caller: Option<EntityIndex>,
    ) -> Option<EntityIndex> {
        let named = self.iter().filter(|(_, entity)| technology.is_instance(&entity.name));
        let mut instances: Vec<_> = named.map(|(index, _)| index).collect();
        if instances.len() > 1 {
            instances.retain(|index| caller.is_some_and(|caller| self.has_edge(caller, *index)));
        }
        instances.first().copied().filter(|_| instances.len() == 1)
    }

    /// Returns the entities whose names `text` has as whole words, in order of appearance.
    pub fn find_mentioned(&self, text: &str) -> Vec<EntityIndex> {
        let is_separator = |c: char| !c.is_alphanumeric() && !"-_.:".contains(c);
        let mut mentioned = Vec::new();
        for token in text.split(is_separator).map(|token| token.trim_matches(['.', ':'])) {
            let by_part = token.split([':', '.']).next().and_then(|part| self.find_by_name(part));
            let found = self.find_by_name(token).or(by_part);
            mentioned.extend(found.filter(|index| !mentioned.contains(index)));
        }
        mentioned
    }

    pub fn has_edge(&self, from: EntityIndex, to: EntityIndex) -> bool {
        self.list_dependencies(from).any(|dependency| dependency == to)
    }

    /// Whether `entity` is in a call graph, so that a missing edge means that there is no call.
    pub fn is_mapped(&self, entity: EntityIndex) -> bool {
        self.is_mapped[entity.0]
    }

    pub fn list_dependencies(&self, entity: EntityIndex) -> impl Iterator<Item = EntityIndex> {
        self.dependencies[entity.0].iter().map(|(dependency, _)| *dependency)
    }

    /// Maps each transitive dependency of `entity` to its predecessor on the shortest path.
    pub fn find_transitive_dependencies(
        &self,
        entity: EntityIndex,
    ) -> BTreeMap<EntityIndex, EntityIndex> {
        let (mut found, mut queue) = (BTreeMap::new(), VecDeque::from([entity]));
        while let Some(caller) = queue.pop_front() {
            for dependency in self.list_dependencies(caller) {
                if dependency != entity && !found.contains_key(&dependency) {
                    found.insert(dependency, caller);
                    queue.push_back(dependency);
                }
            }
        }
        found
    }

    /// Returns the path by which a fault in `cause` reaches `victim`, starting with `cause`.
    pub fn find_path(&self, cause: EntityIndex, victim: EntityIndex) -> Option<Vec<EntityIndex>> {
        let predecessors = self.find_transitive_dependencies(victim);
        let path = std::iter::successors(Some(cause), |entity| predecessors.get(entity).copied());
        predecessors.contains_key(&cause).then(|| path.collect())
    }
}

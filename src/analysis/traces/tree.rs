//! Walks the spans of one trace to tell a service's own work from its waiting.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashMap;

use crate::{analysis::naming::resolve_address, domain::Span};

/// One request or call. Times are in seconds, and `start` in Unix nanoseconds.
pub struct Sample {
    pub start: i64,
    pub duration: f64,
    pub own: Option<f64>,
    pub failed: bool,
    pub failed_here: bool,
}

/// A service, and the name of a span of it.
pub type Operation = (Arc<str>, Arc<str>);

/// An inner span by its name, or a call by the callee's operation and name.
pub type Step = (Arc<str>, Option<Arc<str>>);

/// One visit to a service: a span with no parent in that service, and all beneath it that are.
pub struct Request<'a> {
    pub root: &'a Span,
    pub sample: Sample,
    pub steps: BTreeSet<Step>,
    /// Each with its callee.
    pub calls: Vec<(Arc<str>, Sample)>,
}

/// A client span's operation, and its peer attribute.
type ClientCall = (Operation, Option<Arc<str>>);

/// Whom a client span of this service, name and peer calls, where it is always the same.
#[derive(Default)]
pub struct UsualCallees(HashMap<ClientCall, Option<Arc<str>>>);

impl UsualCallees {
    pub fn learn(&mut self, tree: &Tree) {
        for (at, span) in tree.spans.iter().enumerate() {
            if let Some(Span { service: callee, .. }) = tree.answer(at) {
                let usual = self
                    .0
                    .entry((operation(span), span.peer.clone()))
                    .or_insert_with(|| Some(callee.clone()));
                usual.take_if(|usual| usual != callee);
            }
        }
    }
}

pub fn operation(span: &Span) -> Operation {
    (span.service.clone(), span.name.clone())
}

pub struct Tree {
    spans: Vec<Span>,
    parents: Vec<Option<usize>>,
    children: Vec<Vec<usize>>,
}

impl Tree {
    pub fn new(mut spans: Vec<Span>) -> Self {
        spans.sort_by_key(|span| span.id);
        // Exporters retry, and searches overlap.
        spans.dedup_by_key(|span| span.id);
        let parent = |span: &Span| {
            span.parent.and_then(|parent| spans.binary_search_by_key(&parent, |it| it.id).ok())
        };
        let parents: Vec<_> = spans.iter().map(parent).collect();
        let mut children = vec![Vec::new(); spans.len()];
        for (child, parent) in parents.iter().enumerate() {
            parent.iter().for_each(|parent| children[*parent].push(child));
        }
        Self { spans, parents, children }
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// The span at which each request began.
    pub fn roots(&self) -> impl Iterator<Item = &Span> {
        self.entries().map(|entry| &self.spans[entry])
    }

    pub fn requests(&self, usual: &UsualCallees) -> impl Iterator<Item = Request<'_>> {
        self.entries().map(|entry| self.request(entry, usual))
    }

    fn entries(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|at| self.is_entry(*at))
    }

    fn is_entry(&self, at: usize) -> bool {
        self.parents[at].is_none_or(|parent| self.spans[parent].service != self.spans[at].service)
    }

    /// The callee's span, if this one does nothing but wait for it.
    fn answer(&self, at: usize) -> Option<&Span> {
        match self.children[at][..] {
            [only] if self.is_entry(only) && !self.is_entry(at) => Some(&self.spans[only]),
            _ => None,
        }
    }

    /// Whom a span called that left no span of its own.
    fn silent_callee(&self, at: usize, usual: &UsualCallees) -> Option<Arc<str>> {
        let span = self.children[at].is_empty().then(|| &self.spans[at])?;
        let named = || span.peer.as_deref().map(|peer| resolve_address(peer, None).name.into());
        let callee =
            usual.0.get(&(operation(span), span.peer.clone())).cloned().flatten().or_else(named);
        callee.filter(|callee| *callee != span.service)
    }

    fn request(&self, entry: usize, usual: &UsualCallees) -> Request<'_> {
        let root = &self.spans[entry];
        let (mut steps, mut waits, mut calls) = (BTreeSet::new(), Vec::new(), Vec::new());
        let mut inner = self.children[entry].clone();
        while let Some(at) = inner.pop() {
            let span = &self.spans[at];
            let server = if self.is_entry(at) { Some(span) } else { self.answer(at) };
            let callee = server.map(|it| it.service.clone());
            let Some(callee) = callee.or_else(|| self.silent_callee(at, usual)) else {
                steps.insert((span.name.clone(), None));
                inner.extend(&self.children[at]);
                continue;
            };
            let failed = span.failed || server.is_some_and(|it| it.failed);
            waits.push((span.start_unix_nanos, span.end_unix_nanos));
            steps.insert((server.unwrap_or(span).name.clone(), Some(callee.clone())));
            let sample = Sample {
                start: span.start_unix_nanos,
                duration: duration(span),
                // Durations, not instants: two machines' clocks differ.
                own: self.answer(at).map(|it| (duration(span) - duration(it)).max(0.0)),
                failed,
                failed_here: failed && server.is_none_or(|it| !it.failed),
            };
            calls.push((callee, sample));
        }
        let sample = Sample {
            start: root.start_unix_nanos,
            duration: duration(root),
            own: Some((duration(root) - covered(waits, root)).max(0.0)),
            failed: root.failed,
            failed_here: root.failed && calls.iter().all(|(_, call)| !call.failed),
        };
        Request { root, sample, steps, calls }
    }
}

fn seconds(from: i64, to: i64) -> f64 {
    to.saturating_sub(from).max(0) as f64 / 1e9
}

fn duration(span: &Span) -> f64 {
    seconds(span.start_unix_nanos, span.end_unix_nanos)
}

/// How much of the span some wait covers. Parallel calls count once.
fn covered(mut waits: Vec<(i64, i64)>, span: &Span) -> f64 {
    waits.sort_unstable();
    let (mut total, mut reached) = (0.0, span.start_unix_nanos);
    for (start, end) in waits {
        let end = end.min(span.end_unix_nanos);
        total += seconds(start.max(reached), end);
        reached = reached.max(end);
    }
    total
}

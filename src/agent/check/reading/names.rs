//! Tells names from English.

use std::collections::BTreeMap;

use super::{
    tokens::{self, Kind, Token},
    words::{self, among},
};
use crate::{
    analysis::naming,
    domain::{Data, Investigation},
};

/// A log file may give a service one of these names, but in a sentence they are plain English.
const ORDINARY: &str = "a all error errors log logs metrics service traces alerts unknown";

/// A long watch repeats the same names, and each of its answers would read them all again.
const RECENT_EVIDENCE: usize = 300;

/// The services and nodes that the investigation has met, by their names in lower case.
#[derive(Debug, Default)]
pub struct Services(BTreeMap<String, String>);

impl Services {
    pub fn of(investigation: &Investigation) -> Self {
        let mut names: Vec<&str> =
            investigation.findings.services.iter().map(String::as_str).collect();
        for evidence in investigation.evidence.iter().rev().take(RECENT_EVIDENCE) {
            match &evidence.data {
                Data::Metrics(data) => {
                    names.extend(data.series.iter().filter_map(|it| naming::subject(&it.labels)));
                }
                Data::Logs(data) => names.extend(data.lines.iter().map(|it| it.service.as_str())),
                Data::Patterns(data) => {
                    names.extend(data.patterns.iter().map(|it| it.service.as_str()))
                }
                Data::Traces(summary) => names.extend(summary.services.iter().map(String::as_str)),
                Data::Alerts(alerts) => {
                    names.extend(alerts.iter().filter_map(|it| naming::subject(&it.labels)))
                }
                Data::Changes(changes) => {
                    names.extend(changes.iter().filter_map(|it| it.service.as_deref()))
                }
                _ => {}
            }
        }
        names.sort_unstable();
        names.dedup();
        let names = names.into_iter().filter(|name| !among(name, ORDINARY) && !name.is_empty());
        Self(names.map(|name| (name.to_lowercase(), name.to_owned())).collect())
    }

    pub fn spelling<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.get(name).map_or(name, String::as_str)
    }

    pub fn mentioned(&self, text: &str) -> impl Iterator<Item = String> {
        tokens::of_evidence(text).into_iter().filter_map(|token| self.named(&token))
    }

    /// The service that a pod or address belongs to: the longest known name that begins it.
    pub fn behind<'a>(&self, value: &'a str) -> Option<&'a str> {
        let cuts = value.rmatch_indices(['-', ':', '.']).map(|(at, _)| &value[..at]);
        std::iter::once(value).chain(cuts).find(|start| self.0.contains_key(*start))
    }

    /// The known service that a token names.
    pub fn named(&self, token: &Token) -> Option<String> {
        if !matches!(token.kind, Kind::Word | Kind::Code | Kind::Quote) {
            return None;
        }
        let name = self.behind(&token.lower).filter(|_| !token.lower.contains(' '))?;
        // `cart-7d9f` is a pod of cart; `cart-db` is something else.
        let rest = &token.lower[name.len()..];
        (rest.is_empty() || rest.contains(char::is_numeric) || among(rest, "-service -svc"))
            .then(|| name.to_owned())
    }

    /// Whether a word can only be the name of something, which the evidence must then hold.
    pub fn looks_like_name(&self, token: &Token) -> bool {
        const ENDINGS: &str = "api db service svc worker cache proxy gateway server queue job \
            primary replica store broker app backend frontend";
        const TERMS: &str = "postgresql promql mysql graphql opentelemetry opensearch javascript \
            github mongodb pagerduty rabbitmq grpc k8s ipv4 ipv6 http2 i/o";
        let word = token.word();
        let measure = words::percentile(word).is_some()
            || word.ends_with("xx")
            || word.starts_with(char::is_numeric) && word.ends_with(char::is_alphabetic);
        if token.kind != Kind::Word || measure || among(word, TERMS) {
            return false;
        }
        let humps = !word.contains('-')
            && words::parts(&token.text).iter().filter(|part| part.len() > 2).count() > 1;
        let compound = word.rsplit_once('-').is_some_and(|(start, end)| {
            let family = self
                .0
                .keys()
                .any(|known| known.rsplit_once('-').is_some_and(|known| known.1 == end));
            (family || among(end, ENDINGS)) && !among(start, "per cross inter multi single in on")
        });
        humps || compound || word.contains(char::is_numeric) || word.contains(['_', '/'])
    }
}

/// Whether the word at `at` stands where a service's name would, and is no English that we know:
/// `billing's`, `the billing service`, `billing latency`.
pub fn in_place_of_name(tokens: &[Token], at: usize) -> bool {
    let (token, word) = (&tokens[at], tokens[at].word());
    let measured = |next: &Token| {
        next.among("'s service pod pods latency cpu memory error errors logged logs")
            || words::percentile(next.word()).is_some()
    };
    let opens =
        at == 0 || tokens[at - 1].kind == Kind::Mark || tokens[at - 1].among("the and while but");
    let owns = tokens.get(at + 1).is_some_and(|next| next.among("'s"));
    let common_noun = owns && at > 0 && tokens[at - 1].among("the");
    token.kind == Kind::Word
        && opens
        && !common_noun
        && tokens.get(at + 1).is_some_and(measured)
        && !word.ends_with("ly")
        && !word.ends_with("ed")
        && !word.starts_with(char::is_numeric)
        && !token.among(words::FILLER)
        && !token.among(words::QUALIFIERS)
        && !token.among(words::NEGATIONS)
        && words::Topics::of(word).is_empty()
        && words::direction(word).is_none()
        && words::happening(word).is_none()
        && words::percentile(word).is_none()
}

//! Counts patterns without fetching their lines: a page is mined, the server counts the lines that
//! have each template's phrases, and the same is done to the lines that are left.

use chrono::DateTime;
use serde_json::{Value, json};

use super::{
    Hit, Index,
    schema::{Kind, dsl, exists},
};
use crate::{
    analysis::patterns::{ERROR_FIELDS, Miner, WILDCARD, slice_seconds},
    domain::{Failure, FailureKind, LogEvent, LogPattern, STATUS_FIELDS, Window},
    mask::Masker,
    query::spl::{LEVEL, SERVICE},
    sources::logs::{
        Zone, off_thread,
        parse::Parser,
        remote::{Clause, Counted, Line, PAGE, Selection, Session},
    },
};

const ROUNDS: usize = 4;
/// In all rounds: a query may have 1,024 clauses.
const MOST_PHRASES: usize = 600;
const PHRASES_OF_A_TEMPLATE: usize = 4;
/// A template that is rarer in a full page is left to be read.
const COMMON: u64 = 3;
const MOST_GROUPS: usize = 500;
/// With no level field, these lines are never counted along with others that only look alike.
const TROUBLE: &str = "fatal panic error exception warn warning";
/// Nor, at any level, are those that may give a request's failure in their text.
const FAILED: &str = "500 502 503 504";
const REQUEST: &str = "get post put patch delete head completed";

/// Runs of fixed words, which the lines of one template share.
#[derive(PartialEq)]
struct Phrases {
    phrases: Vec<String>,
    example: String,
}

impl Index<'_> {
    pub async fn peel(
        &self,
        rest: &mut Selection,
        mut page: Vec<Line>,
    ) -> Result<Vec<Counted>, Failure> {
        let message = self.schema.message.as_deref();
        let Some(message) = message.filter(|field| self.schema.kind(field) == Some(Kind::Text))
        else {
            return Ok(Vec::new());
        };
        let Some(span) = self.span(rest).await? else { return Ok(Vec::new()) };
        let (mut counted, mut room, mut countable) = (Vec::new(), MOST_PHRASES, rest.clone());
        let apart = self.apart(message);
        countable.without.push(dsl(apart.clone()));
        for _ in 0..ROUNDS {
            let (masker, window) = (self.server.masker.clone(), rest.window);
            let mut templates =
                off_thread(move || common_templates(&page, window, &masker)).await?;
            templates.retain(|template| {
                room.checked_sub(template.phrases.len()).map(|left| room = left).is_some()
            });
            if templates.is_empty() {
                break;
            }
            let query = |template: &Phrases| {
                let phrases = template
                    .phrases
                    .iter()
                    .map(|phrase| Clause::Leaf(json!({"match_phrase": {message: phrase}})));
                Clause::all(phrases.collect())
            };
            // Where one template's lines would also pass for another's, the longer keeps them.
            let exclusive = templates.iter().enumerate().map(|(index, template)| {
                let longer =
                    templates[..index].iter().filter(|longer| template.is_in(&longer.example));
                dsl(Clause::all(vec![
                    query(template),
                    Clause::any(longer.map(query).collect()).negated(),
                ]))
            });
            let any = dsl(Clause::any(templates.iter().map(query).collect()));
            match self.count_each(&countable, exclusive.collect(), &any, span).await {
                Ok(Some(groups)) => counted.extend(groups),
                // Too many buckets or clauses for this server: the lines stay among the rest.
                Ok(None) | Err(Failure { kind: FailureKind::BadQuery, .. }) => break,
                Err(failure) => return Err(failure),
            }
            countable.without.push(any);
            let taken =
                Clause::any(countable.without[1..].iter().cloned().map(Clause::Leaf).collect());
            rest.without = vec![dsl(Clause::all(vec![taken, apart.clone().negated()]))];
            page = self.page(&countable, PAGE).await?;
            if page.len() < PAGE {
                break;
            }
        }
        Ok(counted)
    }

    /// The lines whose pattern depends on more than their message.
    fn apart(&self, message: &str) -> Clause<Value> {
        let errors = ERROR_FIELDS
            .iter()
            .filter(|field| self.schema.kind(field).is_some())
            .map(|field| exists(field));
        let unlevelled =
            self.schema.level.as_deref().map_or(Clause::TRUE, |field| exists(field).negated());
        let any_of = |words: &str| Clause::Leaf(json!({"match": {message: words}}));
        let trouble = Clause::all(vec![unlevelled, any_of(&format!("{TROUBLE} {FAILED}"))]);
        let failed_request = Clause::all(vec![any_of(REQUEST), any_of(FAILED)]);
        Clause::any(errors.chain([trouble, failed_request]).collect())
    }

    /// From the first line to the last.
    async fn span(&self, selection: &Selection) -> Result<Option<Window>, Failure> {
        let answer = self
            .search(json!({"size": 0, "query": self.schema.query(selection), "aggs": self.ends()}))
            .await?;
        Ok(ends(&answer.aggregations))
    }

    fn ends(&self) -> Value {
        json!({"first": {"min": {"field": self.schema.time}}, "last": {"max": {"field": self.schema.time}}})
    }

    /// `None` if the counts would not add up to the lines that `any` matches.
    async fn count_each(
        &self,
        selection: &Selection,
        filters: Vec<Value>,
        any: &Value,
        span: Window,
    ) -> Result<Option<Vec<Counted>>, Failure> {
        let step = slice_seconds(selection.window.end, span) * 1000;
        let offset = (selection.window.end.timestamp_millis() + 1).rem_euclid(step);
        let mut aggs = self.ends();
        aggs["example"] = json!({"top_hits": self.newest(1)});
        aggs["times"] = json!({"date_histogram": {
            "field": self.schema.time, "fixed_interval": format!("{step}ms"), "offset": format!("+{offset}ms"), "min_doc_count": 1,
        }});
        let status = STATUS_FIELDS.iter().find_map(|field| self.schema.whole(field));
        for (field, kind) in
            [status, self.schema.whole(LEVEL), self.schema.whole(SERVICE)].into_iter().flatten()
        {
            let missing = if kind == Kind::Number { json!(-1) } else { json!("") };
            aggs = json!({"groups": {"terms": {"field": field, "size": MOST_GROUPS, "missing": missing}, "aggs": aggs}});
        }
        let query = json!({"bool": {"filter": [self.schema.query(selection), any]}});
        let aggs = json!({"groups": {"filters": {"filters": filters}, "aggs": aggs}});
        let answer = self.search(json!({"size": 0,  "query": query, "aggs": aggs})).await?;
        let mut counted = Vec::new();
        self.collect(&answer.aggregations, step, &mut counted);
        let sum: u64 = counted
            .iter()
            .flat_map(|group| &group.counts)
            .fold(0, |sum, (_, count)| sum.saturating_add(*count));
        let total = answer.total();
        if sum > total && sum - total <= total / 100 {
            self.gaps.add(format!("{} lines fit two patterns and are counted twice", sum - total));
        }
        Ok((sum >= total && sum - total <= total / 100).then_some(counted))
    }

    fn collect(&self, bucket: &Value, step: i64, counted: &mut Vec<Counted>) {
        match bucket["groups"]["buckets"].as_array() {
            Some(groups) => groups.iter().for_each(|group| self.collect(group, step, counted)),
            None => counted.extend(self.counted(bucket, step)),
        }
    }

    fn counted(&self, bucket: &Value, step: i64) -> Option<Counted> {
        let hit: Hit =
            serde_json::from_str(&bucket["example"]["hits"]["hits"].get(0)?.to_string()).ok()?;
        let span = ends(bucket)?;
        let slice = |slice: &Value| {
            let middle =
                DateTime::from_timestamp_millis(slice["key"].as_i64()?.checked_add(step / 2)?)?;
            Some((middle.clamp(span.start, span.end), slice["doc_count"].as_u64()?))
        };
        let mut counts: Vec<_> =
            bucket["times"]["buckets"].as_array()?.iter().map(slice).collect::<Option<_>>()?;
        // The first and last lines keep their own times, which reports quote.
        counts.first_mut()?.0 = span.start;
        let last = counts.last_mut()?;
        last.1 = last.1.checked_sub(1)?;
        counts.push((span.end, 1));
        counts.retain(|(_, count)| *count > 0);
        Some(Counted { example: self.line(hit)?, counts, alike: true })
    }
}

fn ends(bucket: &Value) -> Option<Window> {
    let time = |name: &str| DateTime::from_timestamp_millis(bucket[name]["value"].as_f64()? as i64);
    Some(Window { start: time("first")?, end: time("last")? }).filter(|span| span.start <= span.end)
}

/// The longest first.
fn common_templates(page: &[Line], window: Window, masker: &Masker) -> Vec<Phrases> {
    let (mut parser, mut event) = (Parser::new(Zone::UTC, window.end), LogEvent::default());
    let mut miner = Miner::new(window, masker);
    for line in page {
        line.parse(&mut parser, masker, &mut event);
        event.fields.clear();
        miner.add_counted(&event, &[(line.at, 1)], true);
    }
    let mut patterns = miner.finish().patterns;
    patterns.sort_by_key(|pattern| std::cmp::Reverse(pattern.count));
    let mut templates: Vec<Phrases> = Vec::new();
    for template in patterns
        .iter()
        .filter(|pattern| pattern.count >= COMMON)
        .filter_map(Phrases::of)
        .take(MOST_PHRASES / 3)
    {
        if !templates.iter().any(|known| known.phrases == template.phrases) {
            templates.push(template);
        }
    }
    templates.sort_by_key(|template| {
        std::cmp::Reverse(template.phrases.iter().map(String::len).sum::<usize>())
    });
    templates
}

impl Phrases {
    fn of(pattern: &LogPattern) -> Option<Self> {
        let runs = pattern.template.split(" | ").flat_map(|part| part.split(WILDCARD));
        // An analyser joins `user:` or `v.` to the value after it, so such a word is not a token.
        let joins = |c: char| c.is_alphanumeric() || ":._'".contains(c);
        let trimmed = runs.enumerate().map(|(index, run)| {
            let run = if index > 0 { run.trim_start_matches(joins) } else { run };
            if pattern.template.ends_with(run) { run } else { run.trim_end_matches(joins) }
        });
        let mut phrases: Vec<_> = trimmed.map(tokens).filter(|phrase| !phrase.is_empty()).collect();
        phrases.sort_by_key(|phrase| std::cmp::Reverse(phrase.len()));
        phrases.truncate(PHRASES_OF_A_TEMPLATE);
        (!phrases.is_empty())
            .then(|| Self { phrases, example: format!(" {} ", tokens(&pattern.example.message)) })
    }

    fn is_in(&self, example: &str) -> bool {
        self.phrases.iter().all(|phrase| example.contains(&format!(" {phrase} ")))
    }
}

/// Close to what the standard analyser makes of it.
fn tokens(text: &str) -> String {
    use unicode_segmentation::UnicodeSegmentation;
    text.unicode_words().collect::<Vec<_>>().join(" ").to_lowercase()
}

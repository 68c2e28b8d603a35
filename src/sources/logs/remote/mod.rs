//! What the log servers share: one way to answer a request from pages and counts.

mod clause;
mod gather;
mod session;

use async_trait::async_trait;
use chrono::TimeDelta;

pub(super) use clause::{Bound, Clause};
pub(super) use session::{
    Count, Counted, Gaps, Line, NO_SERVICE, PAGE, Selection, Server, Session,
};

use super::{
    Zone,
    job::{Job, Newest, Sink},
    off_thread,
    parse::{Parser, level_of},
    scope::admits,
};
use crate::{
    domain::{
        Capability, Data, Failure, LogEvent, LogLine, Query, Request, Scope, Timestamp, Window,
        clip,
    },
    mask::Masker,
    query::spl::{Filter, LEVEL, SERVICE, Vocabulary},
    sources::{Backend, Dump, Reading},
};
use gather::{Gathered, Gatherer, MOST_FETCHED};

/// How many lines the hints for an empty result are drawn from.
const GLANCE: usize = 500;

pub(super) struct Remote<S> {
    pub server: S,
    pub masker: Masker,
}

#[async_trait]
impl<S: Server> Backend for Remote<S> {
    fn capabilities(&self) -> Vec<Capability> {
        vec![Capability::Logs]
    }

    async fn probe(&self) -> Result<String, Failure> {
        self.server.probe().await
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        let gaps = Gaps::default();
        let session = self.server.open(request.window, &gaps).await?;
        let everything = Selection {
            filter: Filter::default(),
            bound: Bound::Wide,
            scope: request.scope.clone(),
            window: request.window,
            indexes: Vec::new(),
            fields: Vec::new(),
            without: Vec::new(),
        };
        let gatherer = Gatherer { session: &*session, gaps: &gaps };
        let (mut reading, newest) = match Job::off_thread(request, &self.masker).await {
            Ok(job) => tokio::try_join!(
                self.answer(&gatherer, request, job),
                newest(&*session, everything)
            )?,
            Err(failure) => {
                let reading = pass_on(&*session, request, failure).await?;
                (reading, newest(&*session, everything).await.unwrap_or_default())
            }
        };
        reading.newest = newest;
        reading.gaps.extend(gaps.take());
        Ok(reading)
    }

    async fn dump_logs(&self, request: &Request, limit: usize) -> Result<Dump<LogLine>, Failure> {
        let (job, gaps) = (Job::off_thread(request, &self.masker).await?, Gaps::default());
        let session = self.server.open(job.window, &gaps).await?;
        let selection = select(&job, &request.scope);
        let page = session.page(&selection, PAGE).await?;
        let lines =
            Gatherer { session: &*session, gaps: &gaps }.page_on(&selection, page, limit).await?;
        let mut dump = off_thread(move || {
            let mut newest = Newest::new(&job, limit);
            feed(lines.iter().rev(), &job, &selection.scope, &mut newest);
            newest.finish()
        })
        .await?;
        dump.gaps.extend(gaps.take());
        Ok(dump)
    }
}

impl<S: Server> Remote<S> {
    async fn answer(
        &self,
        gatherer: &Gatherer<'_>,
        request: &Request,
        job: Job,
    ) -> Result<Reading, Failure> {
        let session = gatherer.session;
        let selection = select(&job, &request.scope);
        let gathered = gatherer.gather(&job.search, &selection).await?;
        if let Gathered::TooMany(lines) = gathered {
            let commands: Vec<_> = job.search.stages.iter().map(|stage| stage.name()).collect();
            let refusal = format!(
                "this source cannot run `{}` on the server, and {lines} lines are over the limit of {MOST_FETCHED} \
                 to fetch; narrow the search or the window, or count by an indexed field",
                commands.join(" | ")
            );
            return pass_on(session, request, Failure::bad_query(refusal)).await;
        }
        let scope = request.scope.clone();
        let (job, (mut reading, matched)) = off_thread(move || {
            let results = compute(&job, &scope, gathered);
            (job, results)
        })
        .await?;
        if job.is_search && (matched == 0 || reading.data.is_empty()) {
            let all = Selection { filter: Filter::default(), ..selection.clone() };
            let sample = session.page(&all, GLANCE).await?;
            let hints = off_thread(move || {
                let mut vocabulary = Vocabulary::new(&job.masker);
                feed(sample.iter(), &job, &all.scope, &mut vocabulary);
                vocabulary.hints(&job.search)
            });
            reading.notes.extend(hints.await?);
            reading.notes.push(format!(
                "sent as {}",
                clip(&self.masker.mask(&session.spell(&selection)), 200)
            ));
        }
        Ok(reading)
    }
}

async fn pass_on(
    session: &dyn Session,
    request: &Request,
    refusal: Failure,
) -> Result<Reading, Failure> {
    let Query::Logs { spl } = &request.query else { return Err(refusal) };
    let table =
        session.pass_on(spl, &request.scope, request.window).await.unwrap_or(Err(refusal))?;
    Ok(Data::Table(table).into())
}

/// Looks back past the window, because a pipeline that stopped before it is the stalest of all.
async fn newest(
    session: &dyn Session,
    mut everything: Selection,
) -> Result<Option<Timestamp>, Failure> {
    let mut page = session.page(&everything, 1).await?;
    if page.is_empty() {
        everything.window = Window::ending(everything.window.start, TimeDelta::days(7));
        page = match session.page(&everything, 1).await {
            Err(failure) if failure.kind == crate::domain::FailureKind::BadQuery => Vec::new(),
            page => page?,
        };
    }
    Ok(page.first().map(|line| line.at))
}

fn select(job: &Job, scope: &Scope) -> Selection {
    Selection {
        filter: job.search.filter.clone(),
        bound: Bound::Wide,
        scope: scope.clone(),
        window: job.window,
        indexes: job.search.indexes.clone(),
        fields: job.search.fields().into_iter().map(str::to_owned).collect(),
        without: Vec::new(),
    }
}

fn feed<'a>(lines: impl Iterator<Item = &'a Line>, job: &Job, scope: &Scope, sink: &mut impl Sink) {
    let (mut parser, mut event) = (Parser::new(Zone::UTC, job.window.end), LogEvent::default());
    for line in lines {
        line.parse(&mut parser, &job.masker, &mut event);
        if admits(scope, &event) {
            sink.take(&event);
        }
    }
}

/// The reading, and how many lines went into it.
fn compute(job: &Job, scope: &Scope, gathered: Gathered) -> (Reading, u64) {
    let (mut results, mut notes) = (job.sink(), Vec::new());
    let (mut parser, mut event) = (Parser::new(Zone::UTC, job.window.end), LogEvent::default());
    match gathered {
        Gathered::Lines(lines) => feed(lines.iter(), job, scope, &mut results),
        Gathered::Survey(lines, counted) => {
            for line in lines {
                line.parse(&mut parser, &job.masker, &mut event);
                results.add(&event, 1);
            }
            for group in &counted {
                group.example.parse(&mut parser, &job.masker, &mut event);
                results.add_counted(&event, &group.counts, group.alike);
            }
            if counted.iter().any(|group| group.alike) {
                notes.push("the server counted the common patterns by their words; a rarer line with the same words, service and level is counted with them".to_owned());
            }
        }
        Gathered::Counts(by, counts) => {
            for count in counts {
                event = LogEvent {
                    at: count.at,
                    service: NO_SERVICE.to_owned(),
                    ..LogEvent::default()
                };
                for (field, value) in
                    by.iter().zip(count.values).filter_map(|(field, value)| Some((field, value?)))
                {
                    match field.as_str() {
                        SERVICE => event.service = value,
                        LEVEL => event.level = level_of(&value).unwrap_or_default(),
                        _ => event.fields.push(field, &value),
                    }
                }
                results.add(&event, count.count);
            }
        }
        Gathered::TooMany(_) => {}
    }
    let matched = results.matched;
    let mut reading = results.finish();
    reading.notes.extend(notes);
    (reading, matched)
}

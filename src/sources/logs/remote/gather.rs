//! Decides what to fetch and what to have counted, so that no figure comes from a cut-off page.

use std::collections::BTreeMap;

use chrono::TimeDelta;

use super::{Bound, Count, Counted, Gaps, Line, NO_SERVICE, PAGE, Selection, Session};
use crate::{
    analysis::patterns::slice_seconds,
    domain::{Failure, Level, Window},
    query::spl::{self, Filter, LEVEL, SERVICE, Search, Stage, TIME},
};

/// Up to this many lines are all fetched, and then treated as a file's would be.
pub const MOST_FETCHED: usize = 4 * PAGE;
const MOST_BYTES: usize = 64 << 20;

pub enum Gathered {
    /// They may hold more than matches, so each is tested here.
    Lines(Vec<Line>),
    /// Some lines read and the others counted. All of them match.
    Survey(Vec<Line>, Vec<Counted>),
    /// For the search's first command, by these fields.
    Counts(Vec<String>, Vec<Count>),
    /// This many lines match, and the commands need every one.
    TooMany(u64),
}

pub struct Gatherer<'a> {
    pub session: &'a dyn Session,
    pub gaps: &'a Gaps,
}

impl Gatherer<'_> {
    pub async fn gather(&self, search: &Search, wide: &Selection) -> Result<Gathered, Failure> {
        let (narrow, literal) = (wide.bounded(Bound::Narrow), wide.bounded(Bound::Literal));
        let is_exact = self.session.spell(wide) == self.session.spell(&narrow);
        let counting = counting(search, wide.window);
        // Any other field may have been extracted from a secret's place, which only the line shows.
        let is_own = |field: &String| [SERVICE, LEVEL].contains(&field.as_str());
        if let Some((by, step)) =
            counting.as_ref().filter(|(by, _)| is_exact && by.iter().all(is_own))
            && let Some(counts) = self.session.count(wide, by, *step).await?
            && !counts.is_empty()
            && counts.iter().all(|count| count.values.iter().all(Option::is_some))
        {
            return Ok(Gathered::Counts(by.clone(), counts));
        }
        let head = search
            .stages
            .iter()
            .find(|stage| !matches!(stage, Stage::Table(_) | Stage::Rex { .. }));
        if let Some(&Stage::Head(most @ ..=PAGE)) = head.filter(|_| is_exact) {
            return Ok(Gathered::Lines(self.session.page(wide, most).await?));
        }
        let page = self.session.page(wide, PAGE).await?;
        if page.len() < PAGE {
            return Ok(Gathered::Lines(page));
        }
        let most = self.total(wide).await?;
        if most <= MOST_FETCHED as u64 {
            return Ok(Gathered::Lines(self.page_on(wide, page, MOST_FETCHED).await?));
        }
        let fewest = if is_exact { most } else { self.total(&narrow).await? };
        let uncertain = || {
            if fewest < most {
                self.gaps.add(format!("the server cannot run this filter exactly: between {fewest} and {most} lines match"));
            }
        };
        if fewest > 0 && search.stages.is_empty() {
            uncertain();
            return self.survey(literal, page).await;
        }
        if let Some((by, step)) = counting.filter(|_| fewest > 0)
            && let Some(counts) = self.session.count(&literal, &by, step).await?
            && counts.iter().any(|count| count.values.iter().all(Option::is_some))
        {
            uncertain();
            return Ok(Gathered::Counts(by, counts));
        }
        let mut before_head =
            search.stages.iter().take_while(|stage| !matches!(stage, Stage::Head(_)));
        if before_head.any(|stage| !stage.is_streaming()) {
            return Ok(Gathered::TooMany(most));
        }
        if fewest < most || !matches!(head, Some(Stage::Head(..=PAGE))) {
            self.gaps
                .add(format!("only the newest {PAGE} of {most} lines that may match were read"));
        }
        Ok(Gathered::Lines(page))
    }

    async fn total(&self, selection: &Selection) -> Result<u64, Failure> {
        let counts = self.session.count(selection, &[], None).await?;
        Ok(counts.iter().flatten().fold(0, |sum: u64, count| sum.saturating_add(count.count)))
    }

    /// Adds older pages to the first, up to `limit` lines. There is no cursor that all servers
    /// have, so each page ends at the oldest time of the last, whose lines are read again.
    pub async fn page_on(
        &self,
        selection: &Selection,
        mut lines: Vec<Line>,
        limit: usize,
    ) -> Result<Vec<Line>, Failure> {
        let mut is_full = lines.len() >= PAGE;
        while let Some(end) = lines.last().map(|line| line.at).filter(|_| is_full) {
            let newer = lines.partition_point(|line| line.at > end);
            let bytes: usize = lines.iter().map(|line| line.text.len()).sum();
            if lines.len() > limit || bytes > MOST_BYTES || lines.len() - newer >= PAGE {
                break;
            }
            let older =
                Selection { window: Window { end, ..selection.window }, ..selection.clone() };
            let page = self.session.page(&older, PAGE).await?;
            is_full = page.len() >= PAGE;
            let had = lines.len();
            lines.splice(newer.., page.into_iter().filter(|line| line.at <= end));
            if is_full && lines.len() <= had {
                break;
            }
        }
        if is_full || lines.len() > limit {
            lines.truncate(limit);
            self.gaps.add(format!("only the newest {} lines were read", lines.len()));
        }
        Ok(lines)
    }

    /// Too many lines to read. The server counts the common patterns if it can. Of the rest, each
    /// level is read if it fits in a page, and otherwise counted by service.
    async fn survey(&self, mut rest: Selection, page: Vec<Line>) -> Result<Gathered, Failure> {
        let mut counted = self.session.count_patterns(&mut rest, page).await?;
        if !counted.is_empty() && self.total(&rest).await? <= MOST_FETCHED as u64 {
            let page = self.session.page(&rest, PAGE).await?;
            return Ok(Gathered::Survey(self.page_on(&rest, page, MOST_FETCHED).await?, counted));
        }
        let trouble = spl::parse("fatal OR panic OR error OR *exception OR warn OR warning")
            .map_err(Failure::bad_query)?;
        let levels = [Level::Fatal, Level::Error, Level::Warn]
            .map(|level| (level, Filter::Level(vec![level])));
        let mut strata = Vec::new();
        for (level, filter) in levels.into_iter().chain([(Level::Unknown, trouble.filter)]) {
            strata.push((level, rest.and(filter.clone())));
            rest = rest.and(Filter::Not(Box::new(filter)));
        }
        strata.push((Level::Unknown, rest));
        let mut lines = Vec::new();
        for (level, stratum) in strata {
            let page = self.session.page(&stratum, PAGE).await?;
            match page.len() < PAGE {
                true => lines.extend(page),
                false => counted.extend(self.count_services(&stratum, level, page).await?),
            }
        }
        Ok(Gathered::Survey(lines, counted))
    }

    async fn count_services(
        &self,
        selection: &Selection,
        level: Level,
        page: Vec<Line>,
    ) -> Result<Vec<Counted>, Failure> {
        let window = selection.window;
        let step = slice_seconds(window.end, window);
        let counts = match self.session.count(selection, &[SERVICE.to_owned()], Some(step)).await? {
            Some(counts) => counts,
            None => self.session.count(selection, &[], Some(step)).await?.unwrap_or_default(),
        };
        let mut services: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for Count { values, at, count } in counts {
            let middle =
                at.and_then(|at| at.checked_add_signed(TimeDelta::milliseconds(step * 500)));
            let at = middle.unwrap_or(window.end).clamp(window.start, window.end);
            services.entry(values.into_iter().next().flatten()).or_default().push((at, count));
        }
        let counted = services.into_iter().map(|(service, counts)| {
            let seen = page.iter().find(|line| line.service == service).cloned();
            let unseen = Line { at: counts[0].0, text: "(not read)".to_owned(), ..Line::default() };
            let service = Some(service.unwrap_or_else(|| NO_SERVICE.to_owned()));
            let example =
                Line { service, level: Some(level.word().to_owned()), ..seen.unwrap_or(unseen) };
            Counted { example, counts, alike: false }
        });
        Ok(counted.collect())
    }
}

/// The fields and the slice of time to count by, if the search begins by only counting.
fn counting(search: &Search, window: Window) -> Option<(Vec<String>, Option<i64>)> {
    let (bin, aggregate) = match search.stages.as_slice() {
        [Stage::Aggregate(aggregate), ..] => (None, aggregate),
        [Stage::Bin(span), Stage::Aggregate(aggregate), ..] => (Some(*span), aggregate),
        _ => return None,
    };
    let (times, by): (Vec<_>, Vec<_>) =
        aggregate.by.iter().cloned().partition(|field| field == TIME);
    let step = bin.or(aggregate.span(window));
    let is_fine = step.is_some_and(|step| window.length().num_seconds() / step > 10_000);
    let is_text = by.iter().any(|field| [spl::RAW, spl::MESSAGE].contains(&field.as_str()));
    (aggregate.only_counts() && !is_fine && !is_text && (times.is_empty() || bin.is_some()))
        .then_some((by, step))
}

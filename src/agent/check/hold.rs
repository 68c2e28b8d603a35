//! Holds one clause against the records of the evidence that it cites.

use chrono::TimeDelta;

use super::{
    numbers::{self, Support},
    reading::{
        amounts::Dimension,
        clauses::{About, Clause, TimeRole},
        figures::{Bound, Figure, Phase, Stat},
        times::Stamp,
        words::{self, Direction, Topics},
    },
    record::{Course, Gauge, Record, Track},
};
use crate::{
    analysis::naming::mentions,
    domain::{Timestamp, Window},
};

/// The records of one piece of evidence.
pub struct Exhibit {
    pub records: Vec<Record>,
    pub window: Window,
    /// Times that the evidence is about as a whole.
    pub moments: Vec<Timestamp>,
    pub query: String,
}

/// What a check found. Anything but `Ok(Support::Yes)` keeps a claim from being verified.
pub type Finding = Result<Support, String>;

impl Exhibit {
    pub fn mentions(&self, name: &str) -> bool {
        self.records.iter().any(|record| record.concerns(name))
    }

    /// The records that the clause can be speaking of.
    pub fn about(&self, about: &About, subject: Option<&str>) -> Vec<&Record> {
        let owns_subject =
            subject.is_some_and(|name| self.records.iter().any(|it| it.is_owned_by(name)));
        let belongs = |record: &&Record| match subject {
            None => true,
            Some(name) if record.is_owned_by(name) => true,
            Some(_) if record.owners.is_empty() && record.total => about.implied && !owns_subject,
            // A line of one service may speak of another.
            Some(name) => {
                let named_owner = about.others.iter().any(|other| record.is_owned_by(other));
                !record.is_series()
                    && !about.authored
                    && record.concerns(name)
                    && (record.owners.is_empty() || named_owner || about.others.is_empty())
            }
        };
        let mut records: Vec<&Record> = self.records.iter().filter(belongs).collect();
        // Each further thing that the clause names picks among them, if any record has it.
        let mut prefer = |wanted: &dyn Fn(&Record) -> bool| {
            if records.iter().any(|record| wanted(record)) {
                records.retain(|record| wanted(record));
            }
        };
        for quote in &about.quotes {
            prefer(&|record| record.holds_quote(quote));
        }
        for other in &about.others {
            prefer(&|record| record.concerns(other));
        }
        for word in &about.words {
            prefer(&|record| {
                record.is_series() && record.labels.iter().any(|label| label.1 == *word)
            });
        }
        for word in about.words.iter().filter(|word| Topics::of(word).is_empty()) {
            let in_name = |record: &Record| {
                record.labels.iter().any(|(label, name)| {
                    label == "__name__" && name.split('_').any(|part| part == word)
                })
            };
            if records.iter().any(|record| in_name(record)) {
                records.retain(|record| in_name(record) || !record.is_series());
            }
        }
        let telling = about.words.iter().filter(|word| {
            word.len() > 3
                && about.quotes.is_empty()
                && !words::among(word, words::QUALIFIERS)
                && !Topics::of(word)
                    .meets(Topics::ERRORS | Topics::LINES | Topics::TRAFFIC | Topics::WARNINGS)
        });
        let stems: Vec<_> = telling.map(|word| words::stem(word)).collect();
        let shares = |record: &Record| stems.iter().any(|stem| record.text.contains(stem));
        if records.iter().any(|record| !record.is_series() && shares(record)) {
            records.retain(|record| record.is_series() || record.total || shares(record));
        }
        records
    }
}

impl Record {
    pub fn is_owned_by(&self, name: &str) -> bool {
        self.owners.iter().any(|owner| owner == name)
    }

    pub fn concerns(&self, name: &str) -> bool {
        self.is_owned_by(name) || self.text.contains(name) && mentions(&self.text, name)
    }
}

/// One clause, for one of its subjects.
pub struct Hearing<'a> {
    clause: &'a Clause,
    /// Every figure of the statement.
    figures: &'a [&'a Figure],
    exhibits: &'a [&'a Exhibit],
    records: Vec<&'a Record>,
    stamps: &'a [Stamp],
    whose: String,
}

impl<'a> Hearing<'a> {
    pub fn new(
        clause: &'a Clause,
        subject: Option<&str>,
        (figures, stamps): (&'a [&'a Figure], &'a [Stamp]),
        exhibits: &'a [&'a Exhibit],
    ) -> Self {
        let records = exhibits.iter().flat_map(|it| it.about(&clause.about, subject)).collect();
        let whose = subject.map(|name| format!(" for {name}")).unwrap_or_default();
        Self { clause, figures, exhibits, records, stamps, whose }
    }

    pub fn hold(mut self) -> Finding {
        let mut least = Support::Yes;
        for (said, happening) in &self.clause.happenings {
            let shows =
                |record: &&Record| happening.shown.iter().any(|sign| record.text.contains(sign));
            if !self.records.iter().any(shows) {
                if !self.clause.subordinate {
                    return Err(format!("does not show \"{said}\"{}", self.whose));
                }
                least = Support::Unsure;
            } else if self.clause.happenings.len() == 1 {
                self.records.retain(|record| record.is_series() || shows(record));
            }
        }
        for figure in &self.clause.figures {
            least = least.min(self.figure(figure)?);
        }
        if let Some((said, direction)) = &self.clause.direction {
            match self.direction(*direction) {
                Support::No => return Err(format!("does not bear out \"{said}\"{}", self.whose)),
                support => least = least.min(support),
            }
        }
        for (said, stamp, role) in &self.clause.times {
            if !self.time(stamp, *role) {
                let what = match role {
                    TimeRole::Onset => "no such start",
                    TimeRole::Peak => "no such peak",
                    TimeRole::End => "no such end",
                    TimeRole::Any | TimeRole::Edge => "nothing of the kind",
                };
                return Err(format!("shows {what} at {said}{}", self.whose));
            }
        }
        Ok(least)
    }

    fn way(&self) -> Option<Direction> {
        self.clause.direction.as_ref().map(|said| said.1)
    }

    fn in_record(&self, figure: &Figure, record: &Record) -> Support {
        let (way, throughout) = (self.way(), self.clause.throughout);
        let held = |track: &Track| numbers::in_track(figure, track, way, throughout);
        let sampled = record.courses.iter().filter(|it| numbers::measures(figure, &it.gauge));
        let sampled =
            sampled.filter(|_| figure.stat == Stat::Any && !figure.is_bound()).flat_map(|course| {
                let values = self.clause.times.iter().flat_map(|time| course.at(&time.1));
                values.map(|value| numbers::equals(figure, &course.gauge, value))
            });
        let labelled =
            figure.amount.is_bare() && record.labels.iter().any(|it| it.1 == figure.text);
        match Support::best(record.tracks(self.stamps).iter().map(held).chain(sampled)) {
            _ if labelled => Support::Yes,
            Support::Yes => Support::Yes,
            measured => measured.max(Support::best(record.written().0.iter().map(held))),
        }
    }

    /// The levels of one change must all come from one record, so each narrows the search.
    fn figure(&mut self, figure: &Figure) -> Finding {
        if figure.stat == Stat::Elapsed && self.elapsed(figure) {
            return Ok(Support::Yes);
        }
        let paired = self.clause.figures.iter().any(|it| it.phase == Phase::Before);
        let status = figure.amount.is_bare()
            && self.records.iter().any(|it| it.labels.iter().any(|label| label.1 == figure.text));
        let chained = paired || status || self.way().is_some() || !self.clause.times.is_empty();
        let mut best = Support::No;
        let mut holding = Vec::new();
        for &record in &self.records {
            let support = self.in_record(figure, record);
            best = best.max(support);
            holding.extend((support > Support::No).then_some(record));
            if best == Support::Yes && !chained {
                break;
            }
        }
        if best > Support::No && chained && figure.stat != Stat::Whole {
            self.records = holding;
        }
        if best < Support::Yes && self.derived(figure) {
            best = Support::Yes;
        }
        match (best, figure.stat) {
            (Support::No, Stat::Peak) => {
                Err(format!("shows no peak of {}{}", figure.text, self.whose))
            }
            (Support::No, _) => Err(format!("does not show {}{}", figure.text, self.whose)),
            _ => Ok(best),
        }
    }

    /// A figure that follows from others: a share, a ratio, a total, a status code.
    fn derived(&self, figure: &Figure) -> bool {
        let all = || self.exhibits.iter().flat_map(|exhibit| &exhibit.records);
        if figure.stat == Stat::Whole {
            let mut wholes = all().filter(|it| {
                it.total || self.clause.about.subjects.iter().any(|name| it.is_owned_by(name))
            });
            return wholes.any(|record| self.in_record(figure, record) == Support::Yes);
        }
        let asked = |text: &str| self.exhibits.iter().any(|it| words::stands_in(&it.query, text));
        if figure.amount.is_bare() && (500.0..600.0).contains(&figure.amount.number) && asked("5..")
        {
            return words::among(&figure.noun, "errors responses status");
        }
        if figure.amount.is(Dimension::Seconds)
            && asked(&format!("[{}m]", figure.amount.value() / 60.0))
        {
            return words::among(&figure.noun, "rate window average windows");
        }
        let is_share = figure.amount.is(Dimension::Fraction) && figure.stat != Stat::Difference;
        let is_ratio = figure.amount.is(Dimension::Times) || figure.stat == Stat::Difference;
        let share = |part: f64, whole: f64| figure.agrees(part / whole * 100.0);
        let others = || self.figures.iter().filter(|other| other.text != figure.text);
        let stated = others().any(|first| {
            let kind = first.amount.units.first().map(|unit| unit.0);
            let gauge = Gauge {
                dimension: kind,
                rate: first.amount.per.is_some(),
                ..Gauge::counting(Topics::NONE)
            };
            others().filter(|second| second.amount.units.first().map(|unit| unit.0) == kind).any(
                |second| {
                    let pair = (first.amount.value(), second.amount.value());
                    is_share && second.stat == Stat::Whole && share(pair.0, pair.1)
                        || is_ratio
                            && first.text != second.text
                            && first.phase != Phase::After
                            && numbers::relates(figure, &gauge, pair, self.way()) == Support::Yes
                },
            )
        });
        stated || is_share && figure.noun == "of" && !figure.is_bound() && self.shares(&share)
    }

    /// "95% of its limit", "35% of all lines".
    fn shares(&self, agrees: &dyn Fn(f64, f64) -> bool) -> bool {
        let sizes = |record: &&Record| {
            let tracks = record.tracks(&[]).into_iter().filter(|track| !track.gauge.rate);
            let size = |track: Track| {
                let whole = |value: &&(Phase, Stat, f64)| {
                    value.0 != Phase::Before
                        && matches!(value.1, Stat::Peak | Stat::Count | Stat::Any)
                };
                let sizes = track.values.iter().filter(whole);
                sizes
                    .map(|value| (track.gauge.dimension, value.2 * track.gauge.scale))
                    .collect::<Vec<_>>()
            };
            tracks.flat_map(size).collect::<Vec<_>>()
        };
        let all = self.exhibits.iter().flat_map(|exhibit| &exhibit.records);
        let subjects = &self.clause.about.subjects;
        let wholes = all.filter(|it| {
            let capacity =
                ["limit", "max", "capacity", "size"].iter().any(|word| it.text.contains(word));
            it.total && it.owners.is_empty()
                || (capacity || it.total) && subjects.iter().any(|name| it.is_owned_by(name))
        });
        let wholes: Vec<_> = wholes.take(8).flat_map(|record| sizes(&record)).collect();
        self.records.iter().take(8).flat_map(sizes).any(|part| {
            wholes
                .iter()
                .any(|whole| whole.0 == part.0 && whole.1 > part.1 && agrees(part.1, whole.1))
        })
    }

    /// A length of time: that of the window, or from a start to now or to another start.
    fn elapsed(&self, figure: &Figure) -> bool {
        let starts = |record: &&Record| {
            let onsets = record.courses.iter().flat_map(|course| course.onsets());
            record.began.into_iter().chain(onsets).collect::<Vec<_>>()
        };
        let own: Vec<_> = self.records.iter().take(50).flat_map(starts).collect();
        let others =
            self.exhibits.iter().flat_map(|it| it.records.iter().filter(|it| !it.total).take(20));
        let mut ends: Vec<_> = self.exhibits.iter().map(|exhibit| exhibit.window.end).collect();
        if words::among(&figure.noun, "before after earlier later prior") {
            ends = others.flat_map(|record| starts(&record)).collect();
        } else {
            ends.extend(self.records.iter().take(50).flat_map(|record| &record.moments));
        }
        let spans = own.iter().flat_map(|start| ends.iter().map(move |end| (*end - *start).abs()));
        let windows = self.exhibits.iter().map(|exhibit| exhibit.window.length());
        let lags =
            self.exhibits.iter().flat_map(|it| it.moments.iter().map(|at| it.window.end - *at));
        let loose = Figure { bound: Bound::About, ..figure.clone() };
        let size = figure.amount.size_in(Dimension::Seconds).unwrap_or(1.0);
        spans.chain(windows).chain(lags).any(|span| loose.agrees(span.as_seconds_f64() / size))
    }

    fn direction(&self, direction: Direction) -> Support {
        let level = |phase: Phase| {
            let figure = self
                .clause
                .figures
                .iter()
                .find(|it| it.phase == phase && it.stat != Stat::Whole)?;
            Some(figure.amount.value())
        };
        if let (Some(before), Some(after)) = (level(Phase::Before), level(Phase::After)) {
            return Support::of(match direction {
                Direction::Up => after > before,
                Direction::Down => after < before,
                Direction::Flat => (after - before).abs() <= 0.25 * before.abs(),
                Direction::Back | Direction::Moved => true,
            });
        }
        let measured = |it: &Figure| it.stat == Stat::Difference || it.amount.is(Dimension::Times);
        if self.clause.figures.iter().any(measured) && direction != Direction::Flat {
            return Support::Yes;
        }
        let about = &self.clause.about;
        let fits = |gauge: &Gauge| {
            about.topics.admits(gauge.topics)
                && about.percentile.zip(gauge.percentile).is_none_or(|(said, is)| said == is)
        };
        let mut verdicts: Vec<Option<bool>> = Vec::new();
        for record in &self.records {
            let courses = record.courses.iter().filter(|course| fits(&course.gauge));
            verdicts.extend(courses.map(|course| course.moved(direction)));
            if record.courses.is_empty() {
                let tracks =
                    record.tracks(&[]).into_iter().chain(record.written().0.iter().cloned());
                let shifts =
                    tracks.filter(|track| fits(&track.gauge)).flat_map(|track| track.shifts);
                verdicts.extend(shifts.map(|(before, after)| match direction {
                    Direction::Up => Some(after > before * 1.1),
                    Direction::Down => Some(after < before / 1.1),
                    Direction::Flat => Some(after <= before * 1.5 && before <= after * 1.5),
                    _ => None,
                }));
            }
            if direction != Direction::Flat && verdicts.contains(&Some(true)) {
                break;
            }
        }
        let support = |verdict: &Option<bool>| verdict.map_or(Support::Unsure, Support::of);
        match verdicts.iter().map(support) {
            // Series of something else say nothing of it; a text may.
            _ if verdicts.is_empty()
                && self.records.iter().all(|it| it.is_series() || it.total) =>
            {
                Support::No
            }
            _ if verdicts.is_empty() => Support::Unsure,
            all if direction == Direction::Flat => all.min().unwrap_or(Support::No),
            all => Support::best(all),
        }
    }

    fn time(&self, stamp: &Stamp, role: TimeRole) -> bool {
        let names = |at: &Timestamp| stamp.names(*at, TimeDelta::zero());
        let about = &self.clause.about;
        let is_first = self.way().is_none()
            && about.words.iter().any(|it| words::among(it, "first began started"));
        let in_record = |record: &&Record| {
            let mut courses =
                record.courses.iter().filter(|it| about.topics.admits(it.gauge.topics));

            let dated = stamp.time.is_none();
            let counts_from = |course: &Course| {
                let figures = &self.clause.figures;
                course
                    .count_from(stamp)
                    .iter()
                    .any(|&count| figures.iter().any(|it| it.agrees(count)))
            };
            let sampled = |course: &Course| {
                let near = |figure: &Figure, value: &f64| {
                    let bound = if figure.is_bound() { figure.bound } else { Bound::About };
                    numbers::equals(&Figure { bound, ..figure.clone() }, &course.gauge, *value)
                        > Support::No
                };
                self.clause
                    .figures
                    .iter()
                    .any(|figure| course.at(stamp).iter().any(|value| near(figure, value)))
            };
            role != TimeRole::End && record.began.iter().any(names)
                || (role != TimeRole::Onset || record.began.is_none())
                    && record.moments.iter().any(names)
                || courses.any(|course| match role {
                    _ if dated => course.turns_at(stamp),
                    TimeRole::Onset if is_first && record.began.is_some() => false,
                    TimeRole::Onset => {
                        course.began(stamp, self.stamps)
                            || self.way() == Some(Direction::Back) && course.turns_at(stamp)
                    }
                    TimeRole::Peak => course.peaked(stamp),
                    TimeRole::End => {
                        course.ended(stamp, self.stamps)
                            || course.began(stamp, &[])
                            || course.turns_at(stamp)
                    }
                    TimeRole::Edge if counts_from(course) => true,
                    TimeRole::Any | TimeRole::Edge => {
                        course.began(stamp, self.stamps)
                            || course.peaked(stamp)
                            || course.turns_at(stamp)
                            || sampled(course)
                    }
                })
                || record.written().1.iter().any(|it| {
                    let now =
                        self.exhibits.first().map(|exhibit| exhibit.window.end).unwrap_or_default();
                    it.instants(now).iter().any(names)
                })
        };
        let flat = self.way() == Some(Direction::Flat) || self.clause.denied.is_some();
        let bounds = |exhibit: &&Exhibit| {
            let edges = [exhibit.window.start, exhibit.window.end];
            let inside =
                stamp.instants(exhibit.window.end).iter().any(|at| exhibit.window.contains(*at));
            flat && inside
                || matches!(role, TimeRole::Edge | TimeRole::End)
                    && edges.iter().chain(&exhibit.moments).any(names)
        };
        self.exhibits.iter().any(bounds) || self.records.iter().any(in_record)
    }
}

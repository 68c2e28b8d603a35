//! Splits a statement into clauses, and settles whom and what each is about.

use std::ops::Range;

use super::{
    amounts::Dimension,
    figures::{self, Figure, Phase, Stat},
    names::Services,
    times::Stamp,
    tokens::{Kind, Token},
    words::{self, Direction, Happening, Topics},
};

/// Whom and what a clause speaks of. A clause that does not say takes it from the one before.
#[derive(Debug, Clone, Default)]
pub struct About {
    /// The facts must hold for each of these.
    pub subjects: Vec<String>,
    /// The subject is not named in this clause, so a total may stand for it.
    pub implied: bool,
    /// The subject is said to have written it: "cart logged".
    pub authored: bool,
    /// The other services that it names.
    pub others: Vec<String>,
    pub topics: Topics,
    pub percentile: Option<u32>,
    /// Quotations and identifiers, in lower case.
    pub quotes: Vec<String>,
    /// The words that carry meaning, in lower case.
    pub words: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeRole {
    /// When something began.
    Onset,
    Peak,
    /// One end of a stretch of time.
    Edge,
    /// When it ended, or was last seen.
    End,
    Any,
}

#[derive(Clone)]
pub struct Clause {
    pub about: About,
    pub figures: Vec<Figure>,
    pub times: Vec<(String, Stamp, TimeRole)>,
    pub direction: Option<(String, Direction)>,
    pub happenings: Vec<(String, &'static Happening)>,
    /// The words that follow a negation, with `or` between alternatives.
    pub denied: Option<Vec<String>>,
    /// "stayed", "throughout": it speaks of the whole window.
    pub throughout: bool,
    /// It speaks of the time before the one that it names.
    pub before_time: bool,
    /// It hangs on "after" or "because".
    pub subordinate: bool,
    pub tokens: Range<usize>,
}

const JOINERS: &str = ", ; ( ) — | : and but while whereas with vs versus against compared then \
    which whose where yet";
const SUBORDINATORS: &str = "because after before when following causing so due as since until \
    although though leading given";

fn negates(token: &Token) -> bool {
    token.among(words::NEGATIONS) || token.word().ends_with("n't")
}

fn states_something(token: &Token) -> bool {
    token.amount().is_some()
        || negates(token)
        || words::direction(token.word()).is_some()
        || words::happening(token.word()).is_some()
}

fn opens_clause(tokens: &[Token], at: usize) -> bool {
    let (token, next) = (&tokens[at], tokens.get(at + 1));
    let next_is_value = |skip: usize| {
        let mut rest =
            tokens[at + skip..].iter().skip_while(|word| word.among("about around ~ roughly"));
        rest.next()
            .is_none_or(|next| next.is_time() || next.amount().is_some() || next.kind == Kind::Mark)
    };
    match token.word() {
        "and" => !tokens[..at].iter().rev().take(3).any(|earlier| earlier.among("between")),
        ":" => !next_is_value(1) && next.is_some_and(|next| next.kind == Kind::Word),
        "as" => next.is_some_and(|next| !next.among("high low of much many")) && !next_is_value(1),
        _ if token.among(SUBORDINATORS) => !next_is_value(1),
        _ => token.among(JOINERS),
    }
}

/// Stretches that each state something. One that states nothing joins the next.
fn stretches(tokens: &[Token], services: &Services) -> Vec<Range<usize>> {
    let mut stretches: Vec<Range<usize>> = Vec::new();
    let (mut start, mut stated, mut named) = (0, false, false);
    for (at, token) in tokens.iter().enumerate() {
        let is_name = services.named(token).is_some();
        let new_subject = is_name && named && at > 0 && tokens[at - 1].amount().is_some();
        let denied_list = token.among(",")
            && tokens[start..at].iter().any(|word| word.among("no"))
            && tokens[at..].iter().take(5).any(|word| word.among("or"));
        let name_at = |at: usize| tokens.get(at).is_some_and(|it| services.named(it).is_some());
        let name_list = token.among(", and")
            && at > 0
            && name_at(at - 1)
            && name_at(at + 1)
            && tokens.get(at + 2).is_none_or(|next| next.among(", . ; ) and or at since in"));
        if stated && (opens_clause(tokens, at) && !denied_list && !name_list || new_subject) {
            stretches.push(start..at);
            (start, stated, named) = (at, false, false);
        }
        named |= is_name;
        let leads = at - start < 3;
        stated |= states_something(token) || token.is_time() && !leads && (named || start > 0);
    }
    stretches.push(start..tokens.len());
    stretches
}

pub fn read(tokens: &[Token], services: &Services, context: Vec<String>) -> Vec<Clause> {
    let mut clauses: Vec<Clause> = Vec::new();
    let mut carried = About { subjects: context, ..About::default() };
    for range in stretches(tokens, services) {
        let mut clause = Clause::read(tokens, range.clone(), services);
        let about = &mut clause.about;
        let relative =
            tokens[range.clone()].iter().take(2).any(|word| word.among("which whose where"));
        let pronoun = tokens[range].iter().any(|word| word.among("it its"));
        if !clause.subordinate || pronoun {
            if about.subjects.is_empty() {
                about.implied = true;
                about.subjects = match carried.others.last().filter(|_| relative) {
                    Some(last) => vec![last.clone()],
                    None => carried.subjects.clone(),
                };
                about.others.extend(carried.others.iter().cloned());
            }
            if about.topics.is_empty() && about.quotes.is_empty() && clause.happenings.is_empty() {
                about.topics = carried.topics;
                about.percentile = about.percentile.or(carried.percentile);
                if about.implied {
                    about.quotes.clone_from(&carried.quotes);
                    about.words.extend(carried.words.iter().cloned());
                }
            }
        }
        let is_latest = clause.figures.len() == 1
            && tokens[clause.tokens.clone()]
                .iter()
                .any(|it| it.among("now currently latest settled"));
        for figure in &mut clause.figures {
            if figure.stat != Stat::Whole {
                figure.topics = figure.topics.or(about.topics);
            }
            // What "stayed at" a level is still there.
            if (clause.throughout || is_latest)
                && figure.phase == Phase::Any
                && !figure.is_bound()
                && !clause.before_time
            {
                figure.phase = Phase::After;
            }
            figure.percentile = figure.percentile.or(about.percentile);
        }
        carried = about.clone();
        clauses.push(clause);
    }
    // "Latency rose to 2 s, mostly on cart": the name comes last.
    let named = clauses.iter().filter(|clause| !clause.subordinate);
    let later = named.map(|clause| clause.about.subjects.clone()).find(|names| !names.is_empty());
    if let [first, second, ..] = &mut clauses[..]
        && first.about.subjects.is_empty()
        && second.figures.is_empty()
        && second.direction.is_none()
    {
        (first.about.subjects, first.about.implied) = (later.unwrap_or_default(), true);
    }
    clauses
}

impl Clause {
    fn read(all: &[Token], range: Range<usize>, services: &Services) -> Self {
        let tokens = &all[range.clone()];
        let plain = || tokens.iter().filter(|token| services.named(token).is_none());
        let has = |list: &str| tokens.iter().any(|token| token.among(list));
        let mut clause = Self {
            about: about(tokens, services),
            figures: range.clone().filter_map(|at| figure(all, at, &range, services)).collect(),
            times: Vec::new(),
            direction: direction(tokens),
            happenings: plain()
                .filter_map(|token| Some((token.text.clone(), words::happening(token.word())?)))
                .collect(),
            denied: tokens.iter().position(negates).map(|at| {
                let things = tokens[at + 1..].split(|token| token.among("or nor ,"));
                let things =
                    things.map(|thing| meaningful(thing, services)).filter(|it| !it.is_empty());
                things.collect::<Vec<_>>().join(&"or".to_owned())
            }),
            throughout: has("stayed remained stays remains throughout always never consistently"),
            before_time: has("before until prior"),
            subordinate: range.start > 0
                && range
                    .clone()
                    .take(2)
                    .any(|at| all[at].among(SUBORDINATORS) && opens_clause(all, at)),
            tokens: range,
        };
        let moved = clause.direction.as_ref().is_some_and(|said| said.1 != Direction::Flat);
        for (at, token) in tokens.iter().enumerate() {
            let Kind::Time(stamp) = token.kind else { continue };
            let lead = tokens[..at]
                .iter()
                .rev()
                .find(|word| !word.among("about around roughly ~ approximately"));
            let later = &all[clause.tokens.start + at..];
            let led_by = |list: &str| lead.is_some_and(|word| word.among(list));
            let role =
                if led_by("until") || !led_by("since") && has("stopped ended resolved recovered") {
                    TimeRole::End
                } else if led_by("before")
                    && later.iter().any(|word| word.among("after afterwards since"))
                {
                    TimeRole::Onset
                } else if led_by("between to and by - – before from → of")
                    || tokens.get(at + 1).is_some_and(|next| next.among("- – to"))
                {
                    TimeRole::Edge
                } else if has("peak peaked peaking") {
                    TimeRole::Peak
                } else if moved
                    || led_by("since")
                    || has("began started starting beginning first onset")
                {
                    TimeRole::Onset
                } else {
                    TimeRole::Any
                };
            clause.times.push((token.text.clone(), stamp, role));
        }
        clause
    }

    /// Whether it says anything that evidence could contradict, names aside.
    pub fn has_facts(&self) -> bool {
        !self.figures.is_empty()
            || !self.times.is_empty()
            || self.direction.is_some()
            || !self.happenings.is_empty()
    }
}

fn direction(tokens: &[Token]) -> Option<(String, Direction)> {
    let has = |list: &str| tokens.iter().any(|token| token.among(list));
    let said = |(at, token): (usize, &Token)| {
        let next = tokens.get(at + 1);
        let measured = next
            .is_some_and(|next| next.amount().is_some() || next.among("from by about"))
            || at > 0 && tokens[at - 1].among("went gone");
        let direction = match token.word() {
            "up" if measured => Direction::Up,
            "down" if measured => Direction::Down,
            "normal" if has("back returned") => Direction::Back,
            "normal"
                if has("stayed remained looks look is are was were") && !has("than from above") =>
            {
                Direction::Flat
            }
            // Packets and connections are dropped without anything falling.
            "dropped" | "dropping"
                if next.is_some_and(|next| !Topics::of(next.word()).is_empty()) =>
            {
                return None;
            }
            word => words::direction(word)?,
        };
        Some((token.text.clone(), if has("back") { Direction::Back } else { direction }))
    };
    tokens.iter().enumerate().find_map(said)
}

/// A figure measures the noun after it, or else the nearest thing named before it.
fn figure(all: &[Token], at: usize, clause: &Range<usize>, services: &Services) -> Option<Figure> {
    let mut figure = figures::read(all, at)?;
    // "Three possible suspects" counts parts of the answer, not telemetry.
    let of_answer =
        |it: &Token| it.among("suspects causes hypotheses options steps explanations reasons");
    if figure.amount.is_bare() && all[at + 1..clause.end].iter().take(2).any(of_answer) {
        return None;
    }
    let plain = |token: &&Token| services.named(token).is_none();
    let nouns = all[at + 1..clause.end].iter().take(3).take_while(|token| {
        token.kind == Kind::Word && (token.among("of log") || !token.among(words::FILLER))
    });
    let counted = topics(nouns.filter(plain));
    let before = all[clause.start..at].iter().rev().filter(plain);
    figure.percentile = before.clone().find_map(|token| words::percentile(token.word()));
    let said = topics(before.take_while(|token| token.amount().is_none()));
    figure.topics = match figure.amount.is(Dimension::Fraction) {
        // "5% of requests" is a share of something else.
        true if counted.narrowed() == Topics::TRAFFIC => said,
        _ if figure.stat == Stat::Whole => counted,
        _ => counted.or(said),
    };
    Some(figure)
}

fn topics<'a>(tokens: impl Iterator<Item = &'a Token>) -> Topics {
    let words: Vec<_> = tokens.filter(|token| token.kind == Kind::Word).map(Token::word).collect();
    let timed = words.contains(&"response") && words.iter().any(|word| word.starts_with("time"));
    let tail = words.iter().any(|word| words::percentile(word).is_some());
    let named = Topics::of(&words.join(" "));
    if timed || tail { named | Topics::LATENCY } else { named }.narrowed()
}

fn meaningful(tokens: &[Token], services: &Services) -> Vec<String> {
    let kept = tokens.iter().filter(|token| {
        token.kind == Kind::Word && !token.among(words::FILLER) && services.named(token).is_none()
    });
    kept.map(|token| token.lower.clone()).collect()
}

fn about(tokens: &[Token], services: &Services) -> About {
    let names: Vec<(usize, String)> = tokens
        .iter()
        .enumerate()
        .filter_map(|(at, token)| Some((at, services.named(token)?)))
        .collect();
    let stated = tokens.iter().position(|token| states_something(token) && !negates(token));
    let stated = stated.unwrap_or(tokens.len());
    let last_joint =
        (0..stated).rev().find(|&at| opens_clause(tokens, at) && !tokens[at].among("( )"));
    let is_object = |at: usize| {
        let mut before = tokens[..at].iter().rev().skip_while(|token| token.among("the"));
        before.next().is_some_and(|token| token.among("to → than calling calls like unlike"))
    };
    let relative = last_joint.filter(|&at| tokens[at].among("which whose where"));
    let free = || (0..names.len()).filter(|&n| !is_object(names[n].0));
    let subject = relative
        .and_then(|joint| names.iter().rposition(|name| name.0 < joint))
        .or_else(|| free().find(|&n| (last_joint.unwrap_or(0)..stated).contains(&names[n].0)))
        .or_else(|| free().next());
    // "cart, checkout and search" are subjects together.
    let joined = |n: usize| {
        let between = &tokens[names[n].0 + 1..names[n + 1].0];
        !between.is_empty() && between.iter().all(|token| token.among(", and or nor"))
    };
    let mut group = subject.map_or(0..0, |n| n..n + 1);
    while group.start > 0 && joined(group.start - 1) {
        group.start -= 1;
    }
    while group.end > 0 && group.end < names.len() && joined(group.end - 1) {
        group.end += 1;
    }
    let listed = group.len() > 1
        && tokens[names[group.start].0..names[group.end - 1].0]
            .iter()
            .any(|word| word.among("and or nor"));
    let group = if listed { group } else { subject.map_or(0..0, |n| n..n + 1) };
    let name = |n: usize| names[n].1.clone();
    let plain = || tokens.iter().filter(|token| services.named(token).is_none());
    let quoted = |token: &&Token| {
        matches!(token.kind, Kind::Quote | Kind::Code) || services.looks_like_name(token)
    };
    // A pod's own name narrows its service down to that pod.
    let pods =
        names.iter().filter(|(at, name)| tokens[*at].lower != *name).map(|(at, _)| &tokens[*at]);
    About {
        subjects: group.clone().map(name).collect(),
        implied: false,
        authored: subject.is_some_and(|n| {
            tokens[names[n].0 + 1..]
                .iter()
                .take(3)
                .any(|it| it.among("logged logs log logging emitted"))
        }),
        others: (0..names.len()).filter(|n| !group.contains(n)).map(name).collect(),
        topics: topics(plain()),
        percentile: plain().find_map(|token| words::percentile(token.word())),
        quotes: plain()
            .filter(quoted)
            .chain(pods.filter(|pod| pod.lower.contains(char::is_numeric)))
            .map(|token| token.lower.clone())
            .collect(),
        words: meaningful(tokens, services),
    }
}

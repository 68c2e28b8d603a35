//! Claims that something is not there, and claims that a source could not be seen.

use std::sync::Arc;

use foldhash::HashSet;

use super::{
    hold::{Exhibit, Finding},
    numbers::Support,
    reading::{
        clauses::Clause,
        figures::Bound,
        tokens::Token,
        words::{self, Direction, Topics, among},
    },
    record::Record,
};
use crate::domain::{Capability, Data, Evidence, Level, Query, clock};

const CHANGE: &str = "change changes changed anomaly anomalies anomalous movement deviation \
    abnormal unusual degradation degrade degraded affected impacted move";

/// The same clause in positive words, where it denies a movement or a bound.
pub fn restated(clause: &Clause) -> Option<Clause> {
    let denied = clause.denied.as_ref()?;
    let mut positive = Clause { throughout: true, ..clause.clone() };
    let rises = |word: &String| among(word, "exceed above rose rise");
    if let Some(figure) = positive
        .figures
        .iter_mut()
        .find(|it| it.is_bound() || denied.iter().any(|word| word == "exceed"))
    {
        figure.bound = if figure.bound == Bound::Below && !denied.iter().any(rises) {
            Bound::Above
        } else {
            Bound::Below
        };
        positive.direction = None;
        return Some(positive);
    }
    let moves = clause.direction.is_some()
        || !clause.about.topics.is_empty()
            && clause.about.topics != Topics::CHANGES
            && denied.iter().any(|word| among(word, CHANGE));
    let back = matches!(clause.direction, Some((_, Direction::Back | Direction::Flat)));
    positive.direction = Some((format!("no {}", denied.join(" ")), Direction::Flat));
    (moves && !back && clause.figures.is_empty()).then_some(positive)
}

/// The kind of source that a word stands for.
fn capability(word: &str) -> Option<Capability> {
    let lists = [
        ("log logs logged logging", Capability::Logs),
        ("metric metrics", Capability::Metrics),
        ("trace traces tracing spans", Capability::Traces),
        ("alert alerts alerting", Capability::Alerts),
        (
            "deploy deploys deployment deployments deployed rollouts releases changes",
            Capability::Changes,
        ),
        ("runbook runbooks", Capability::Runbooks),
    ];
    lists.into_iter().find(|(list, _)| among(word, list)).map(|(_, capability)| capability)
}

/// Whether the clause says that something is absent, as against denying an opinion.
pub fn is_absence(clause: &Clause, tokens: &[Token]) -> bool {
    let own = &tokens[clause.tokens.clone()];
    let Some(denied) = &clause.denied else { return false };
    let observable = |word: &String| {
        !Topics::of(word).is_empty() || words::happening(word).is_some() || among(word, CHANGE)
    };
    let opinion = denied.iter().any(|word| {
        among(word, "cause caused explain explains responsible blame culprit need needed enough sure clear know")
    });
    let names_source = own.iter().any(|token| capability(token.word()).is_some());
    !opinion
        && (denied.iter().any(observable)
            || !clause.about.quotes.is_empty() && names_source
            || own.iter().any(|token| token.among("no nothing none")) && names_source)
}

/// Why an absence in this evidence proves nothing.
pub fn incomplete(evidence: &Evidence) -> Option<String> {
    let stale = evidence.stale_since.map(|newest| format!("has nothing after {}", clock(newest)));
    let why = stale
        .or_else(|| (!evidence.is_whole()).then(|| format!("is {}", evidence.outcome.word())))?;
    Some(format!("{} {why}, so it cannot show that something did not happen", evidence.id))
}

pub fn hold(clause: &Clause, tokens: &[Token], cited: &[(&Evidence, &Exhibit)]) -> Finding {
    let own = &tokens[clause.tokens.clone()];
    let mut places: Vec<_> = own.iter().filter_map(|token| capability(token.word())).collect();
    if places.contains(&Capability::Changes)
        && places.len() > 1
        && !own.iter().any(|it| it.among("or nor"))
    {
        places.retain(|place| *place != Capability::Changes);
    }
    let of_place = |evidence: &Evidence, place| evidence.request.query.capability() == Some(place);
    if let Some(place) = places.iter().find(|&&place| !cited.iter().any(|it| of_place(it.0, place)))
    {
        return Err(format!("holds no {place}"));
    }
    let relevant = cited
        .iter()
        .filter(|it| places.is_empty() || places.iter().any(|&place| of_place(it.0, place)));
    let subjects = clause.about.subjects.iter().map(|name| Some(name.as_str()));
    let subjects: Vec<_> =
        subjects.chain(clause.about.subjects.is_empty().then_some(None)).collect();
    let mut least = Support::Yes;
    for subject in subjects {
        let mut findings = Vec::new();
        for (evidence, exhibit) in relevant.clone() {
            if let Some(record) =
                exhibit.records.iter().find(|it| contradicts(it, clause, subject, evidence))
            {
                let first_line =
                    record.text.lines().find(|line| !line.is_empty()).unwrap_or_default();
                return Err(format!("shows the opposite: {}", crate::domain::clip(first_line, 80)));
            }
            findings.push(covers(evidence, exhibit, clause, subject));
        }
        let best = findings.into_iter().max_by_key(|finding| finding.clone().ok());
        least = least.min(best.unwrap_or(Ok(Support::Unsure))?);
    }
    Ok(least)
}

/// What the clause denies, as alternatives: "no timeouts or connection errors" has two.
fn denied_things(clause: &Clause) -> Vec<Vec<&str>> {
    let denied = clause.denied.iter().flatten().map(String::as_str);
    let kept =
        denied.filter(|word| !among(word, "lines line entries messages events raised found"));
    let things = kept.collect::<Vec<_>>();
    things.split(|word| *word == "or").map(<[_]>::to_vec).collect()
}

fn contradicts(
    record: &Record,
    clause: &Clause,
    subject: Option<&str>,
    evidence: &Evidence,
) -> bool {
    if record.total || subject.is_some_and(|name| !record.is_owned_by(name)) {
        return false;
    }
    let times = || record.began.iter().chain(&record.moments);
    let outside = clause.times.iter().any(|(_, stamp, _)| {
        let at = stamp.instants(evidence.request.window.end);
        let early = clause.before_time;
        clause.times.len() == 1
            && times().count() > 0
            && at.first().is_some_and(|at| times().all(|time| (time >= at) == early))
    });
    let shows = |word: &&str| match Topics::of(word) {
        _ if record.is_series() => record.topics().meets(Topics::of(word)),
        Topics::ERRORS => {
            record.level >= Level::Error
                || Topics::of(&record.text).meets(Topics::ERRORS) && record.level == Level::Unknown
        }
        Topics::WARNINGS => record.level == Level::Warn,
        _ => match words::happening(word) {
            Some(happening) => happening.shown.iter().any(|sign| record.text.contains(sign)),
            None => record.text.contains(&words::stem(word)),
        },
    };
    let nonzero = !record.is_series()
        || record.courses.iter().any(|it| it.values().iter().any(|v| *v != 0.0));
    let quoted = clause.about.quotes.iter().all(|quote| record.holds_quote(quote));
    !outside
        && nonzero
        && quoted
        && denied_things(clause).iter().any(|thing| thing.iter().all(shows))
}

/// Whether the query would have found the thing, had it been there.
fn covers(
    evidence: &Evidence,
    exhibit: &Exhibit,
    clause: &Clause,
    subject: Option<&str>,
) -> Finding {
    let known = |word: &&str| {
        !Topics::of(word).is_empty()
            || words::happening(word).is_some()
            || capability(word).is_some()
            || words::stands_in(&exhibit.query, word)
    };
    let understood = denied_things(clause).iter().flatten().all(known)
        && !clause.about.words.iter().any(|word| among(word, "except apart besides"));
    let sure = if understood { Support::Yes } else { Support::Unsure };
    let said: Vec<String> = (clause.about.words.iter().chain(&clause.about.quotes))
        .flat_map(|word| words::parts(word))
        .chain(subject.into_iter().flat_map(words::parts))
        .map(|word| words::stem(&word))
        .collect();
    let too_narrow = |term: &str| Err(format!("looked only at \"{term}\""));
    let trimmed = match &evidence.data {
        Data::Logs(data) => data.summary.total_patterns > data.summary.patterns.len(),
        Data::Patterns(data) => data.total_patterns > data.patterns.len(),
        Data::Metrics(data) => data.total_series > data.series.len(),
        Data::Table(_) | Data::Text(_) => true,
        _ => false,
    };
    match &evidence.request.query {
        Query::Logs { spl } => {
            const SYNTAX: &str =
                "search index service app level severity source sourcetype or and in main";
            let errors = clause.about.topics.meets(Topics::ERRORS);
            let terms = words::parts(spl.split('|').next().unwrap_or_default());
            let unsaid = terms.iter().find(|term| {
                let of_errors = errors && Topics::of(term).meets(Topics::ERRORS | Topics::WARNINGS);
                !(of_errors || among(term, SYNTAX) || said.contains(&words::stem(term)))
            });
            match unsaid {
                Some(_) if spl.contains(" OR ") => return Ok(Support::Unsure),
                Some(term) => return too_narrow(term),
                None => {}
            }
        }
        Query::LogPatterns { service: Some(only) } | Query::Traces { service: Some(only) }
            if subject != Some(&only.to_lowercase()) =>
        {
            return too_narrow(only);
        }
        // No series at all may only mean that the name was wrong.
        Query::Metrics { .. } | Query::MetricsNow { .. } => {
            let about = exhibit.about(&clause.about, subject);
            let measured =
                about.iter().any(|it| it.is_series() && it.topics().meets(clause.about.topics));
            return Ok(if measured && !trimmed { sure } else { Support::Unsure });
        }
        _ => {}
    }
    let unseen = matches!(evidence.data, Data::Patterns(_) | Data::Traces(_))
        && subject.is_some_and(|name| !exhibit.mentions(name));
    Ok(if trimmed || unseen { Support::Unsure } else { sure })
}

/// The evidence that a statement calls unreadable, stale or partial, if it does.
pub fn called_blind<'a>(
    tokens: &[Token],
    sources: &HashSet<&str>,
    evidence: &'a [Arc<Evidence>],
) -> Option<Vec<&'a Evidence>> {
    const BLIND: &str = "unavailable unreachable stale partial incomplete unreadable missing lagging \
        behind offline blind inaccessible";
    const FAILED: &str = "down failed refused timed";
    const READ: &str = "read reach reached query queried available checked check see seen access \
        accessed retrieve retrieved fetch fetched examined respond responding answer configured";
    let is_source = |token: &Token| {
        capability(token.word()).is_some()
            || sources.iter().any(|source| source.eq_ignore_ascii_case(&token.text))
    };
    let says = |at: usize| {
        let before = &tokens[at.saturating_sub(4)..at];
        let after = &tokens[at + 1..tokens.len().min(at + 4)];
        let of_source = before.iter().rev().find(|it| !it.among("is are was were has have source backend search query pipeline data also still currently"));
        let negated =
            before.iter().any(|it| it.among("not cannot unable no") || it.word().ends_with("n't"));
        (tokens[at].among(BLIND) || tokens[at].among(FAILED))
            && of_source.is_some_and(|it| {
                is_source(it) || it.amount().is_some() && tokens[at].among("behind")
            })
            || tokens[at].among(BLIND) && after.first().is_some_and(is_source)
            || tokens[at].among(READ) && negated && before.iter().chain(after).any(is_source)
    };
    let named: Vec<_> = tokens.iter().filter(|token| is_source(token)).collect();
    let is_named = |it: &&Evidence| {
        named.iter().any(|token| {
            it.source.as_str().eq_ignore_ascii_case(&token.text)
                || capability(token.word())
                    .is_some_and(|said| it.request.query.capability() == Some(said))
        })
    };
    (!named.is_empty() && (0..tokens.len()).any(says))
        .then(|| evidence.iter().map(|it| &**it).filter(is_named).collect())
}

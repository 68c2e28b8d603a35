//! Decides what kind of statement it is, and whether its evidence bears it out.

use std::{cell::OnceCell, iter::once};

use super::{
    absence,
    hold::{Exhibit, Finding, Hearing},
    numbers::Support,
    reading::{
        clauses::{self, Clause},
        figures::Stat,
        names::{self, Services},
        statements::{Statement, cause_named},
        tokens::{self, Kind, Token},
        words::{self, Direction},
    },
    record::{Record, plain, records},
};
use crate::domain::{Check, Data, Evidence, Investigation, Outcome, Query};

pub struct Judge<'a> {
    investigation: &'a Investigation,
    pub services: Services,
    sources: foldhash::HashSet<&'a str>,
    /// By evidence, made when first cited.
    exhibits: Vec<OnceCell<Exhibit>>,
}

struct Reading {
    tokens: Vec<Token>,
    clauses: Vec<Clause>,
}

const MAX_TOKENS: usize = 400;

impl<'a> Judge<'a> {
    pub fn new(investigation: &'a Investigation) -> Self {
        let exhibits = investigation.evidence.iter().map(|_| OnceCell::new()).collect();
        let sources = investigation.evidence.iter().map(|it| it.source.as_str()).collect();
        Self { investigation, services: Services::of(investigation), sources, exhibits }
    }

    fn exhibit(&self, evidence: &Evidence) -> Option<&Exhibit> {
        let cell = self.exhibits.get((evidence.id.0 as usize).checked_sub(1)?)?;
        Some(cell.get_or_init(|| Exhibit {
            records: records(evidence, &self.services),
            window: evidence.request.window,
            moments: Vec::from_iter(evidence.stale_since),
            query: plain(&evidence.request.query.to_string()),
        }))
    }

    /// An error is the reason why the statement is unsupported.
    pub fn judge(&self, statement: &Statement) -> Result<Check, String> {
        let find = |id| self.investigation.evidence(id).ok_or(format!("there is no evidence {id}"));
        let cited = statement.cited.iter().map(|&id| find(id).map(|found| &**found));
        let cited: Vec<&Evidence> = cited.collect::<Result<_, _>>()?;
        let tokens = tokens::of_answer(&statement.text);
        if tokens.len() > MAX_TOKENS {
            return Err(format!(
                "it is longer than the {MAX_TOKENS} words that one claim may have"
            ));
        }
        let mut reading = self.read(statement, tokens);
        if let Some(check) = self.blindness(&reading, &cited) {
            return check;
        }
        if let Some(failed) = cited.iter().find(|it| matches!(it.outcome, Outcome::Failed(_))) {
            return Err(format!("{} failed, so it shows nothing", failed.id));
        }
        let says = |list: &str| reading.tokens.iter().any(|token| token.among(list));
        let of_runbook =
            !cited.is_empty() && cited.iter().all(|it| matches!(it.data, Data::Runbooks(_)));
        let (hedged, history, runbook) =
            (says(words::HEDGES), says(words::HISTORY), says("runbook runbooks"));
        let opinion =
            hedged || statement.text.ends_with('?') || cause_named(&statement.text).is_some();
        if is_advice(statement, &reading.tokens, &self.services) {
            return self.advice(reading, &cited);
        }
        // A runbook's words may be repeated, but they tell nothing about this incident.
        if of_runbook && !runbook {
            let states =
                reading.clauses.iter().any(|it| it.has_facts() || !it.about.quotes.is_empty());
            return if states && !hedged {
                self.hold(&reading, &cited).map(|_| Check::Unchecked)
            } else {
                Ok(Check::Unchecked)
            };
        }
        if cited.is_empty() {
            return self.uncited(&reading, hedged || statement.heading);
        }
        // Recalled incidents and runbooks say nothing about now.
        let is_recall = |it: &&Evidence| matches!(it.request.query, Query::Recall { .. });
        let dated =
            reading.clauses.iter().flat_map(|it| &it.times).any(|time| time.1.date.is_some());
        if cited.iter().all(is_recall) && !history && !dated {
            return Err("it cites a past incident, which says nothing about this one".to_owned());
        }
        let usable = cited.iter().copied().filter(|it| {
            (history || dated || !is_recall(it))
                && (runbook || !matches!(it.data, Data::Runbooks(_)))
        });
        if hedged {
            reading.clauses.iter_mut().for_each(|clause| clause.happenings.clear());
        }
        let held = self.hold(&reading, &usable.collect::<Vec<_>>())?;
        Ok(if held == Support::Yes && !opinion { Check::Verified } else { Check::Unchecked })
    }

    fn read(&self, statement: &Statement, tokens: Vec<Token>) -> Reading {
        let named = |text: &String| {
            let names: Vec<_> =
                tokens::of_answer(text).iter().filter_map(|it| self.services.named(it)).collect();
            // A lead-in that names several services leaves open which one is meant.
            (!names.is_empty()).then(|| {
                if names.iter().all(|name| *name == names[0]) {
                    names[..1].to_vec()
                } else {
                    Vec::new()
                }
            })
        };
        let context = statement.context.iter().find_map(named).unwrap_or_default();
        Reading { clauses: clauses::read(&tokens, &self.services, context), tokens }
    }

    /// "The logs could not be read" is the one thing that failed evidence does show.
    fn blindness(&self, reading: &Reading, cited: &[&Evidence]) -> Option<Result<Check, String>> {
        let called_blind =
            |tokens| absence::called_blind(tokens, &self.sources, &self.investigation.evidence);
        let meant = called_blind(&reading.tokens)?;
        let flawed = |it: &&Evidence| !it.is_whole() || it.data.is_empty();
        if !meant.is_empty() && !meant.iter().any(flawed) {
            return Some(Err(format!("{} answered in full", meant[0].source)));
        }
        // Whatever else it says is checked as usual.
        let more = reading.clauses.iter().any(|clause| {
            let own = &reading.tokens[clause.tokens.clone()];
            let speaks = clause.figures.iter().any(|it| it.stat != Stat::Elapsed)
                || absence::is_absence(clause, &reading.tokens);
            speaks
                && called_blind(own).is_none()
                && !own.iter().any(|it| it.kind == Kind::Code || it.among("http"))
        });
        let bare = reading.clauses.len() == 1
            && reading.clauses.iter().all(|it| it.figures.is_empty() && it.times.is_empty());
        let shown = cited.iter().any(|it| {
            let failed = matches!(it.outcome, Outcome::Failed(_));
            let late = reading
                .tokens
                .iter()
                .any(|token| token.among("stale lagging behind partial incomplete"));
            meant.iter().any(|one| one.id == it.id) && !it.is_whole() && failed != late
        });
        (!more).then_some(Ok(if shown && bare { Check::Verified } else { Check::Unchecked }))
    }

    /// Advice is never verified, but the facts that it gives as its reason must hold.
    fn advice(&self, mut reading: Reading, cited: &[&Evidence]) -> Result<Check, String> {
        let gives_reason = |token: &Token| token.among("because since given");
        if cited.iter().any(|it| matches!(it.data, Data::Runbooks(_))) {
            return Ok(Check::Unchecked);
        }
        let Some(at) = reading.tokens.iter().position(gives_reason).filter(|&at| at > 0) else {
            return Ok(Check::Unchecked);
        };
        let tokens = reading.tokens.split_off(at + 1);
        let named = reading.tokens.iter().filter_map(|token| self.services.named(token));
        let reason = Reading {
            clauses: clauses::read(&tokens, &self.services, named.take(1).collect()),
            tokens,
        };
        if reason.clauses.iter().any(|clause| !clause.figures.is_empty()) {
            if cited.is_empty() {
                return self.uncited(&reason, false);
            }
            self.hold(&reason, cited)?;
        }
        Ok(Check::Unchecked)
    }

    /// With no citation, a fact may still repeat what the engineer or the page said.
    fn uncited(&self, reading: &Reading, loose: bool) -> Result<Check, String> {
        let Reading { tokens, clauses } = reading;
        let states = |clause: &Clause| {
            let named = !clause.about.subjects.is_empty() || !clause.about.topics.is_empty();
            let happened = clause.direction.is_some() || !clause.happenings.is_empty();
            !clause.figures.is_empty()
                || !clause.times.is_empty()
                || !loose && (named && happened || absence::is_absence(clause, tokens))
        };
        let quotes = tokens.iter().any(|it| {
            it.kind == Kind::Quote && self.services.named(it).is_none()
                || it.kind == Kind::Code && it.text.contains(' ')
        });
        if !quotes && !clauses.iter().any(states) {
            return Ok(Check::Unchecked);
        }
        let told = tokens
            .iter()
            .any(|it| it.among("you your note notes noted operator engineer page paged question"));
        let investigation = self.investigation;
        if let Some(inquiry) = investigation.inquiry().filter(|_| told) {
            let notes = investigation.notes.iter().map(|note| (&note.text, note.when));
            let asked =
                investigation.turns.iter().map(|it| (&it.inquiry.question, it.inquiry.window.end));
            let said = notes.chain(asked).map(|(text, when)| Record::saying(text).at(when));
            let records = said.chain(inquiry.page.iter().map(Record::of_alert)).collect();
            let exhibit = Exhibit {
                records,
                window: inquiry.window,
                moments: Vec::new(),
                query: String::new(),
            };
            if self.names(reading, &[&exhibit]).is_ok()
                && self.clauses(reading, &[], &[&exhibit]).is_ok()
            {
                return Ok(Check::Unchecked);
            }
        }
        Err("it cites no evidence".to_owned())
    }

    fn hold(&self, reading: &Reading, cited: &[&Evidence]) -> Finding {
        let exhibits: Vec<_> = cited.iter().filter_map(|it| self.exhibit(it)).collect();
        let denies = |clause: &&Clause| {
            absence::is_absence(clause, &reading.tokens)
                || absence::restated(clause).is_some()
                || matches!(clause.direction, Some((_, Direction::Flat)))
        };
        if reading.clauses.iter().any(|clause| denies(&clause))
            && let Some(reason) = cited.iter().find_map(|it| absence::incomplete(it))
        {
            return Err(reason);
        }
        let ids = cited.iter().map(|it| it.id.to_string()).collect::<Vec<_>>().join(" with ");
        let held = self
            .names(reading, &exhibits)
            .and_then(|named| Ok(named.min(self.clauses(reading, cited, &exhibits)?)));
        held.map_err(|reason| format!("{ids} {reason}"))
    }

    /// Every name and quotation must be in the evidence, unless it is said to be absent.
    fn names(&self, reading: &Reading, exhibits: &[&Exhibit]) -> Finding {
        let records = || exhibits.iter().flat_map(|exhibit| &exhibit.records);
        let asserted =
            reading.clauses.iter().filter(|it| !absence::is_absence(it, &reading.tokens));
        let mut least = Support::Yes;
        for (clause, at) in asserted.flat_map(|it| it.tokens.clone().map(move |at| (it, at))) {
            let token = &reading.tokens[at];
            let is_query = || {
                exhibits.iter().any(|it| !it.records.is_empty() && it.query == plain(&token.text))
            };
            let is_source = || self.sources.contains(token.text.as_str());
            let anywhere = || records().any(|record| record.holds_quote(&token.text));
            let missing =
                || Err(format!("does not mention \"{}\"", crate::domain::clip(&token.text, 80)));
            if let Some(name) = self.services.named(token) {
                let pod = token.lower != name && token.lower.contains(char::is_numeric);
                if !exhibits.iter().any(|it| it.mentions(&name)) || pod && !anywhere() {
                    return missing();
                }
            } else if matches!(token.kind, Kind::Quote | Kind::Code)
                || self.services.looks_like_name(token)
            {
                let subjects = clause
                    .about
                    .subjects
                    .iter()
                    .filter(|_| clause.tokens.start == 0 || !clause.about.implied);
                let held = |record: &&Record| {
                    record.holds_quote(&token.text)
                        || token.kind == Kind::Code && record.matches_selector(&token.text)
                };
                let holders: Vec<_> = records().filter(held).collect();
                if holders.is_empty() && !is_query() && !is_source() {
                    return missing();
                }
                let theirs = |name: &String| {
                    holders.iter().any(|it| {
                        it.owners.is_empty()
                            || it.is_owned_by(name)
                            || !clause.about.authored && it.concerns(name)
                    })
                };
                let of_other = clause.about.others.iter().any(theirs) && !clause.about.authored;
                if let Some(name) = subjects
                    .into_iter()
                    .find(|name| !holders.is_empty() && !of_other && !theirs(name))
                {
                    return Err(format!(
                        "has \"{}\", but not for {name}",
                        crate::domain::clip(&token.text, 80)
                    ));
                }
            } else if names::in_place_of_name(&reading.tokens, at)
                && !records().any(|it| it.text.contains(&words::stem(&token.lower)))
            {
                if reading.tokens.get(at + 1).is_some_and(|next| next.among("'s service logged")) {
                    return missing();
                }
                least = Support::Unsure;
            }
        }
        Ok(least)
    }

    fn clauses(&self, reading: &Reading, cited: &[&Evidence], exhibits: &[&Exhibit]) -> Finding {
        let Reading { tokens, clauses } = reading;
        let figures: Vec<_> = clauses.iter().flat_map(|clause| &clause.figures).collect();
        let stamps: Vec<_> = clauses.iter().flat_map(|it| &it.times).map(|time| time.1).collect();
        let paired: Vec<_> = cited.iter().copied().zip(exhibits.iter().copied()).collect();
        let (mut least, mut checked) = (Support::Yes, false);
        for clause in clauses {
            let restated = absence::restated(clause);
            if restated.is_none() && clause.denied.is_some() {
                let absent = absence::is_absence(clause, tokens);
                let held =
                    if absent { absence::hold(clause, tokens, &paired)? } else { Support::Unsure };
                let longest = exhibits
                    .iter()
                    .map(|it| it.window.length().as_seconds_f64())
                    .fold(0.0, f64::max);
                let within = clause
                    .figures
                    .iter()
                    .all(|it| it.stat == Stat::Elapsed && it.amount.value() <= longest * 1.05);
                (least, checked) = (least.min(if within { held } else { Support::Unsure }), true);
                continue;
            }
            let clause = restated.as_ref().unwrap_or(clause);
            let subjects = clause.about.subjects.iter().map(|name| Some(name.as_str()));
            for subject in subjects.chain(once(None).filter(|_| clause.about.subjects.is_empty())) {
                match Hearing::new(clause, subject, (&figures, &stamps), exhibits).hold() {
                    Err(_) if tokens.iter().any(|it| it.among("respectively")) => {
                        least = Support::Unsure
                    }
                    finding => least = least.min(finding?),
                }
                checked |= clause.has_facts() || spelt_out(clause, subject, exhibits);
            }
        }
        let in_evidence = |token: &Token| {
            exhibits
                .iter()
                .flat_map(|it| &it.records)
                .any(|it| it.text.contains(&words::stem(token.word())))
        };
        let bare_condition = figures.is_empty()
            && tokens.iter().any(|token| token.among(words::CONDITIONS) && !in_evidence(token));
        Ok(if checked && !bare_condition { least } else { Support::Unsure })
    }
}

/// With no figure, time or movement, a clause is borne out by a quotation, or by one record that
/// holds all of its words.
fn spelt_out(clause: &Clause, subject: Option<&str>, exhibits: &[&Exhibit]) -> bool {
    let about = &clause.about;
    let stems: Vec<_> = about.words.iter().map(|word| words::stem(word)).collect();
    let holds = |record: &&Record| {
        !record.is_series() && !record.total && stems.iter().all(|stem| record.text.contains(stem))
    };
    about.quotes.iter().any(|quote| quote.contains(' '))
        || !stems.is_empty() && exhibits.iter().any(|it| it.about(about, subject).iter().any(holds))
}

fn is_advice(statement: &Statement, tokens: &[Token], services: &Services) -> bool {
    let labelled = tokens.iter().take(4).position(|token| token.among(":"));
    let label_advises =
        labelled.is_some_and(|at| tokens[..at].iter().any(|it| it.among(words::ADVICE_HEADINGS)));
    let mut opening = tokens
        .iter()
        .skip_while(|it| it.kind == Kind::Mark || it.among("then first next also finally now"));
    let commands = opening
        .next()
        .is_some_and(|first| first.among(words::IMPERATIVES) && services.named(first).is_none())
        && !opening.take(3).any(|it| {
            it.among(
                "is was are were rose fell shows showed returned found has had failed count counts",
            )
        });
    statement.advisory
        || label_advises
        || commands
        || tokens.iter().any(|it| it.among(words::ADVICE))
}

//! BM25 over pages, with more weight on what a page says that it is about.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use foldhash::HashMap;
use regex::Regex;
use rust_stemmers::{Algorithm, Stemmer};

use super::page::Page;

const SATURATION: f64 = 1.2;
const LENGTH_PENALTY: f64 = 0.75;
/// How many times a word counts in a name or in the first section, which say what a page is about.
const LEAD_WEIGHT: u32 = 3;
/// What two words add for standing together in the query and in a page's lead.
const PHRASE_WEIGHT: f64 = 0.5;
/// Descriptions and alert names both open with the thing that is broken. Each of the first two
/// words that they share adds this much.
const SUBJECT_BONUS: f64 = 0.25;
/// A page is relevant if the share of its name that the query holds and the share of the query
/// that it holds add up to this.
const LEAST_OVERLAP: f64 = 0.8;
const MAX_QUERY_WORDS: usize = 256;

/// Half of all alerts have these words, however rare they are among a few runbooks.
const VAGUE: [&str; 3] = ["high", "low", "rate"];
const VAGUE_RARITY: f64 = 0.5;

const STOP_WORDS: &str = "a an and any are as at be been being but by can do does for from had has \
    have how i if in into is it its just may of on or our s so than that the their then there \
    these this to us was we were what when which while who why will with you your runbook";

/// The lower-case words of a text, with CamelCase taken apart. Numbers, links and the
/// placeholders of an alert's template say nothing of the subject.
pub(super) fn words(text: &str) -> impl Iterator<Item = String> {
    spellings(text).filter_map(word)
}

fn spellings(text: &str) -> impl Iterator<Item = &str> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        let word = r"\p{Lu}+\p{Ll}*|\p{Ll}+|\p{Lo}|[1-5]xx";
        Regex::new(&format!(r"\{{\{{[^}}]*\}}\}}|https?://\S+|{word}"))
            .expect("the pattern is valid")
    });
    let found = WORD.find_iter(text).map(|it| it.as_str()).filter(|it| !it.contains(['{', '/']));
    found.flat_map(split_acronym).filter(|spelling| !spelling.is_empty())
}

fn word(spelling: &str) -> Option<String> {
    static STOP: LazyLock<BTreeSet<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
    Some(spelling.to_lowercase()).filter(|word| word.len() > 1 && !STOP.contains(word.as_str()))
}

/// `APIDown` is `API` and `Down`, but `CPUs` is one word.
fn split_acronym(word: &str) -> [&str; 2] {
    let last_capital = word.rfind(char::is_uppercase).filter(|at| word.len() - at > 2);
    word.split_at(last_capital.unwrap_or(0)).into()
}

/// A stem, by its number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Term(u32);

/// Numbers the stems of the pages. Each spelling is stemmed once.
#[derive(Default)]
struct Vocabulary<'a> {
    stems: HashMap<String, Term>,
    spellings: HashMap<&'a str, Option<Term>>,
}

impl<'a> Vocabulary<'a> {
    fn terms(&mut self, text: &'a str) -> impl Iterator<Item = Term> {
        spellings(text).filter_map(|spelling| {
            *self.spellings.entry(spelling).or_insert_with(|| {
                let unused = Term(self.stems.len() as u32);
                Some(*self.stems.entry(stem(&word(spelling)?)).or_insert(unused))
            })
        })
    }
}

/// With the short forms that alert names use.
fn stem(word: &str) -> String {
    match Stemmer::create(Algorithm::English).stem(word).as_ref() {
        "failur" => "fail",
        "configur" => "config",
        "kubernet" => "kube",
        "databas" => "db",
        "certif" => "cert",
        other => other,
    }
    .to_owned()
}

struct Entry {
    names: Vec<Vec<Term>>,
    lead: Vec<Term>,
    length: f64,
}

pub(super) struct Index {
    entries: Vec<Entry>,
    stems: HashMap<String, Term>,
    /// For each term, the place of each page that has it, and its weighted count there.
    postings: Vec<Vec<(u32, u32)>>,
    vague: Vec<Term>,
    mean_length: f64,
}

impl Index {
    pub fn new(pages: &[Page]) -> Self {
        let (mut entries, mut postings) = (Vec::new(), Vec::new());
        let mut vocabulary = Vocabulary::default();
        let vague = VAGUE.iter().filter_map(|word| vocabulary.terms(word).next()).collect();
        for (place, page) in (0..).zip(pages) {
            let names: Vec<Vec<_>> =
                page.names.iter().map(|name| vocabulary.terms(name).collect()).collect();
            let mut counts: HashMap<_, _> =
                names.iter().flatten().map(|term| (*term, LEAD_WEIGHT)).collect();
            let mut lead = Vec::new();
            for (number, section) in page.sections.iter().enumerate() {
                let mut terms: Vec<_> = vocabulary.terms(&section.heading).collect();
                terms.extend(vocabulary.terms(&section.body));
                for term in &terms {
                    *counts.entry(*term).or_default() += if number == 0 { LEAD_WEIGHT } else { 1 };
                }
                if number == 0 {
                    lead = terms;
                }
            }
            entries.push(Entry { names, lead, length: counts.values().sum::<u32>().into() });
            postings.resize_with(vocabulary.stems.len(), Vec::new);
            for (Term(number), count) in counts {
                postings[number as usize].push((place, count));
            }
        }
        let mean_length = entries.iter().map(|it| it.length).sum::<f64>() / entries.len() as f64;
        Self { entries, stems: vocabulary.stems, postings, vague, mean_length }
    }

    /// Words that no page has get numbers of their own, since they count against every page.
    fn terms(&self, text: &str) -> Vec<Term> {
        let mut unknown = HashMap::default();
        let term = |stem: String| {
            let unused = Term((self.stems.len() + unknown.len()) as u32);
            self.stems.get(&stem).copied().unwrap_or_else(|| *unknown.entry(stem).or_insert(unused))
        };
        words(text).take(MAX_QUERY_WORDS).map(|word| stem(&word)).map(term).collect()
    }

    fn holders(&self, Term(number): Term) -> &[(u32, u32)] {
        self.postings.get(number as usize).map_or(&[], Vec::as_slice)
    }

    fn rarity(&self, term: &Term) -> f64 {
        let holders = self.holders(*term).len().max(1) as f64;
        let rarity = (1.0 + (self.entries.len() as f64 - holders + 0.5) / (holders + 0.5)).ln();
        if self.vague.contains(term) { rarity.min(VAGUE_RARITY) } else { rarity }
    }

    /// The places of the relevant pages with their scores, best first.
    pub fn search(&self, text: &str) -> Vec<(usize, f64)> {
        let terms = self.terms(text);
        let query = BTreeSet::from_iter(&terms);
        let whole_query: f64 = query.iter().map(|term| self.rarity(term)).sum();
        let mut matches = BTreeMap::<usize, (f64, f64)>::new();
        for term in &query {
            let rarity = self.rarity(term);
            for &(place, count) in self.holders(**term) {
                let (place, count) = (place as usize, f64::from(count));
                let length = self.entries[place].length / self.mean_length;
                let damping = SATURATION * (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * length);
                let (score, share) = matches.entry(place).or_default();
                *score += rarity * count / (count + damping);
                *share += rarity / whole_query;
            }
        }
        let judge = |(place, (score, query_share)): (usize, (f64, f64))| {
            let entry = &self.entries[place];
            let shares = entry.names.iter().map(|name| self.share(name, &query));
            let name_share = shares.fold(0.0, f64::max);
            (name_share + query_share >= LEAST_OVERLAP).then(|| {
                let opening = |name: &Vec<_>| {
                    name.iter().zip(&terms).take(2).take_while(|(a, b)| a == b).count()
                };
                let subject = entry.names.iter().map(opening).max().unwrap_or(0) as f64;
                let score = score + PHRASE_WEIGHT * self.phrases(entry, &terms);
                (place, score * (1.0 + name_share) * (1.0 + SUBJECT_BONUS * subject))
            })
        };
        let mut ranked: Vec<_> = matches.into_iter().filter_map(judge).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
    }

    /// How much of a name, by the rarity of its terms, the query holds.
    fn share(&self, name: &[Term], query: &BTreeSet<&Term>) -> f64 {
        let held: f64 = name.iter().filter(|it| query.contains(it)).map(|it| self.rarity(it)).sum();
        held / name.iter().map(|term| self.rarity(term)).sum::<f64>()
    }

    /// The rarity of each pair of neighbours that the query shares with a name or the lead.
    fn phrases(&self, entry: &Entry, terms: &[Term]) -> f64 {
        let own = entry.names.iter().chain([&entry.lead]).flat_map(|terms| terms.windows(2));
        let (own, asked) = (BTreeSet::from_iter(own), BTreeSet::from_iter(terms.windows(2)));
        own.intersection(&asked).map(|pair| self.rarity(&pair[0]).min(self.rarity(&pair[1]))).sum()
    }
}

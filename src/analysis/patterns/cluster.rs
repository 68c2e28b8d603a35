//! Groups messages into templates. It sees them all at once, so their order does not matter.

use std::hash::Hasher;

use foldhash::{HashMap, HashSet};

use super::{
    constants::{Constants, find_common_part},
    tokens::{self, Kind},
};
use crate::mask::is_placeholder_in;

pub const WILDCARD: &str = "<*>";
/// How many different words in one place make it a variable: after a word that introduces a name,
/// if they could be names, whatever they are, and with hardly a fixed word around them.
const WORDS_AFTER_NOUN: usize = 2;
const WORDS_LIKE_NAMES: usize = 4;
const WORDS_OF_ANY_KIND: usize = 12;
const WORDS_ALONE: usize = 50;

/// A value stays in a template when it is equal in all its lines, and there are this many.
const MIN_LINES_FOR_CONSTANT: u64 = 3;

const NOUNS: [&str; 10] =
    ["user", "username", "account", "host", "hostname", "node", "pod", "queue", "topic", "tenant"];

/// Words that say how something went. Lines that differ in one are different events.
const OUTCOMES: [&str; 48] = [
    "success",
    "successful",
    "successfully",
    "succeeded",
    "ok",
    "fail",
    "failed",
    "failure",
    "error",
    "denied",
    "refused",
    "rejected",
    "accepted",
    "timeout",
    "start",
    "started",
    "starting",
    "stop",
    "stopped",
    "stopping",
    "opened",
    "closed",
    "up",
    "down",
    "not",
    "info",
    "warn",
    "warning",
    "debug",
    "fatal",
    "reset",
    "timed",
    "unreachable",
    "unavailable",
    "exceeded",
    "exhausted",
    "expired",
    "forbidden",
    "unauthorized",
    "canceled",
    "cancelled",
    "aborted",
    "die",
    "died",
    "killed",
    "exited",
    "healthy",
    "unhealthy",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    Mark,
    Word,
    /// A word that is never a value: it says how something went, or names the value after it.
    Anchor,
    /// A word that looks like a value or stands where one would: a path, a host, `user=NAME`.
    Name,
    Variable,
}

#[derive(Debug, Clone, Copy)]
struct Part<'a> {
    role: Role,
    text: &'a str,
    spaced: bool,
    /// Of a variable: the value, or its `:port` suffix, that every line has.
    constant: Option<&'a str>,
}

#[derive(Default)]
pub(super) struct Message<'a> {
    /// Messages of different families are never grouped.
    pub family: u64,
    pub text: &'a str,
    pub constants: Option<&'a Constants>,
    pub line_count: u64,
}

struct Group<'a> {
    family: u64,
    line_count: u64,
    parts: Vec<Part<'a>>,
    members: Vec<usize>,
}

pub struct Template {
    pub text: String,
    /// Indexes of the messages, in order.
    pub members: Vec<usize>,
}

/// Templates in order of their first message.
pub(super) fn cluster<'a>(messages: impl Iterator<Item = Message<'a>>) -> Vec<Template> {
    let group = |(index, Message { family, text, constants, line_count })| Group {
        family,
        line_count,
        parts: parts(text, constants),
        members: vec![index],
    };
    let mut groups: Vec<_> = messages.enumerate().map(group).collect();
    groups = merge_names(groups);
    for _ in 0..4 {
        let before = groups.len();
        groups = merge_names(merge_places(groups));
        if groups.len() == before {
            break;
        }
    }
    let mut templates: Vec<_> = groups.into_iter().map(Group::into_template).collect();
    templates.sort_by_key(|template| template.members.first().copied());
    templates
}

fn parts<'a>(text: &'a str, constants: Option<&Constants>) -> Vec<Part<'a>> {
    let mut found = Vec::new();
    tokens::split(text, &mut found);
    let mut parts: Vec<Part> = Vec::with_capacity(found.len());
    let mut end = 0;
    for (index, token) in found.into_iter().enumerate() {
        let (word, spaced) = (&text[token.start..token.end], token.start > end);
        let assigned = !spaced && text[..token.start].trim_end_matches(['"', '\'']).ends_with('=');
        let after = &text[token.end..];
        let is_label = after.starts_with(['=', '('])
            || after.starts_with("\":")
            || after.starts_with(": ") && !word.contains(['/', '.']);
        let role = match token.kind {
            Kind::Mark => Role::Mark,
            Kind::Value => Role::Variable,
            Kind::Word if is_placeholder_in(word) => Role::Variable,
            Kind::Word if is_outcome(word) || is_label && !assigned => Role::Anchor,
            Kind::Word if assigned || looks_like_name(word) => Role::Name,
            Kind::Word => Role::Word,
        };
        end = token.end;
        // Constants come from unmasked lines, so only text that survived masking is used.
        let constant =
            constants.and_then(|constants| find_common_part(word, constants.get(index)?));
        parts.push(Part { role, text: word, spaced, constant });
    }
    parts
}

fn is_outcome(word: &str) -> bool {
    let word = word.trim_end_matches(['.', '!']);
    OUTCOMES.iter().any(|outcome| outcome.eq_ignore_ascii_case(word))
        || tokens::is_exception_type(word)
        // `ECONNREFUSED` and other names of error numbers.
        || word.len() > 4 && word.starts_with('E') && word.bytes().all(|byte| byte.is_ascii_uppercase())
}

fn looks_like_name(word: &str) -> bool {
    let word = word.trim_end_matches('.');
    // With a capital, a dotted word is a class or a method, and not a host or a file.
    word.contains(['/', '\\', '@'])
        || word.contains('.') && !word.contains(char::is_uppercase)
        || matches!(word, "true" | "false" | "null")
}

/// Verbs and constants come in small sets, each of which is an event of its own.
fn could_be_name(word: &str) -> bool {
    word.starts_with(char::is_lowercase) && !word.ends_with("ed") && !word.ends_with("ing")
}

/// Joins the groups that differ only in names and variables.
fn merge_names(groups: Vec<Group>) -> Vec<Group> {
    let mut merged: Vec<Group> = Vec::new();
    let mut places = HashMap::default();
    for group in groups {
        // With hardly a word besides, the names are all that the line says.
        let loose = group.words() >= 2;
        let mut hasher = tokens::hasher();
        hasher.write_u64(group.family);
        for (part, _) in group.runs(loose) {
            hasher.write(part.map_or("", |part| part.text).as_bytes());
            hasher.write_u8(0);
        }
        match *places.entry(hasher.finish()).or_insert(merged.len()) {
            place if place < merged.len() => merged[place].absorb(group),
            _ => merged.push(group),
        }
    }
    merged
}

/// Makes a variable of each place where groups that are otherwise alike have enough different words.
fn merge_places(mut groups: Vec<Group>) -> Vec<Group> {
    let mut alike: HashMap<u64, Vec<(usize, usize)>> = HashMap::default();
    for (index, group) in groups.iter().enumerate() {
        let hashes: Vec<_> =
            group.parts.iter().enumerate().map(|(place, part)| part.hash(place)).collect();
        let whole = hashes.iter().fold(group.family, |sum, hash| sum.wrapping_add(*hash));
        for (place, part) in group.parts.iter().enumerate() {
            if !matches!(part.role, Role::Mark | Role::Anchor) {
                let key = whole.wrapping_sub(hashes[place]).wrapping_add(place as u64);
                alike.entry(key).or_default().push((index, place));
            }
        }
    }
    let mut changes = Vec::new();
    for places in alike.into_values().filter(|places| places.len() > 1) {
        if let Some(role) = shared_role(&groups, &places) {
            changes.extend(places.into_iter().map(|place| (place, role)));
        }
    }
    for ((index, place), role) in changes {
        let part = &mut groups[index].parts[place];
        if part.role != Role::Variable {
            part.role = role;
        }
    }
    groups
}

/// What these places are, if they are one variable. Each is a group's index and a part's.
fn shared_role(groups: &[Group], places: &[(usize, usize)]) -> Option<Role> {
    let &(index, place) = places.first()?;
    let group = &groups[index];
    let parts = || places.iter().map(|&(index, place)| groups[index].parts[place]);
    let texts: HashSet<_> = parts().map(|part| part.text).collect();
    let others = group.words() - usize::from(group.parts[place].role == Role::Word);
    if others < 2 {
        return (others == 1 && texts.len() >= WORDS_ALONE).then_some(Role::Variable);
    }
    let before = group.parts[..place].iter().rev().find(|part| part.role != Role::Mark);
    let enough = match before {
        Some(noun)
            if NOUNS.iter().any(|known| known.eq_ignore_ascii_case(noun.text))
                && texts.iter().all(|text| could_be_name(text)) =>
        {
            WORDS_AFTER_NOUN
        }
        Some(_) if parts().any(|part| part.role != Role::Word) => 1,
        Some(_) if texts.iter().filter(|text| could_be_name(text)).count() * 2 > texts.len() => {
            WORDS_LIKE_NAMES
        }
        _ => WORDS_OF_ANY_KIND,
    };
    (texts.len() >= enough).then_some(Role::Name)
}

impl Part<'_> {
    fn hash(&self, place: usize) -> u64 {
        let mut hasher = tokens::hasher();
        hasher.write_usize(place);
        if matches!(self.role, Role::Mark | Role::Word | Role::Anchor) {
            hasher.write(self.text.as_bytes());
        }
        hasher.finish()
    }
}

impl<'a> Group<'a> {
    fn words(&self) -> usize {
        self.parts.iter().filter(|part| matches!(part.role, Role::Word | Role::Anchor)).count()
    }

    /// Each fixed part, and `None` for each run of variables, with the parts that it covers. When
    /// `loose`, names vary too, and brackets with no fixed word in them go with what is before them.
    fn runs(&self, loose: bool) -> Vec<(Option<&Part<'a>>, &[Part<'a>])> {
        let varies = |part: &Part| part.role == Role::Variable || loose && part.role == Role::Name;
        let mut runs = Vec::new();
        let mut rest = self.parts.as_slice();
        while let Some(first) = rest.first() {
            let joined = rest.iter().take_while(|part| {
                varies(first) && (varies(part) || matches!(part.text, "," | ":"))
            });
            let last = joined.enumerate().filter(|(_, part)| varies(part)).last();
            let mut length = last.map_or(1, |(place, _)| place + 1);
            if let [Part { text: "(", spaced: true, .. }, inside @ ..] = &rest[length..] {
                let values = inside.iter().take_while(|part| varies(part)).count();
                if loose && inside.get(values).is_some_and(|part| part.text == ")") {
                    length += values + 2;
                }
            }
            let (run, after) = rest.split_at(length);
            runs.push((last.is_none().then_some(first), run));
            rest = after;
        }
        runs
    }

    /// Keeps what the two agree on.
    fn absorb(&mut self, other: Self) {
        let mut parts = Vec::with_capacity(self.parts.len());
        let loose = self.words() >= 2;
        for ((fixed, ours), (_, theirs)) in self.runs(loose).into_iter().zip(other.runs(loose)) {
            if ours.len() != theirs.len() {
                parts.push(fixed.copied().unwrap_or(Part {
                    role: Role::Variable,
                    constant: None,
                    ..ours[0]
                }));
                continue;
            }
            parts.extend(ours.iter().zip(theirs).map(|(ours, theirs)| {
                let same = ours.text == theirs.text && theirs.role != Role::Variable;
                let constants = ours.constant.zip(theirs.constant);
                let constant = constants.and_then(|(ours, theirs)| find_common_part(ours, theirs));
                if same { *ours } else { Part { role: Role::Variable, constant, ..*ours } }
            }));
        }
        self.parts = parts;
        self.line_count += other.line_count;
        self.members.extend(other.members);
    }

    fn into_template(mut self) -> Template {
        let mut text = String::new();
        for (fixed, run) in self.runs(false) {
            if run[0].spaced && !text.is_empty() {
                text.push(' ');
            }
            let constant = run[run.len() - 1].constant;
            match (fixed, constant.filter(|_| self.line_count >= MIN_LINES_FOR_CONSTANT)) {
                (Some(part), _) => text.push_str(part.text),
                (None, Some(port)) if port.starts_with(':') => text.extend([WILDCARD, port]),
                (None, Some(value)) if run.len() == 1 => text.push_str(value),
                (None, _) => text.push_str(WILDCARD),
            }
        }
        self.members.sort_unstable();
        Template { text, members: self.members }
    }
}

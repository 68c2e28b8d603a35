//! Runs the rules of `rules.toml` on a text and on each layer of its escaping.

use std::{
    ops::Range,
    sync::{LazyLock, OnceLock},
};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::{
    assignments::find_assigned_secrets,
    checks::Check,
    escapes::DecodedText,
    extent::{Value, read_value},
    placeholder::SecretKind,
};

const MAX_ESCAPE_DEPTH: usize = 4;
/// Abbreviations in patterns: the gap between two arguments of a command line or an argument
/// list, and any further arguments of the same command.
const MACROS: [(&str, &str); 2] = [
    ("<ARGUMENTS>", r#"(?:["',\x20\t][^\n|;]*?)??<GAP>["']?"#),
    ("<GAP>", r#"(?:["']?,\x20?|["']?[\x20\t]+)"#),
];

pub(super) struct Secret {
    pub range: Range<usize>,
    pub kind: SecretKind,
    pub is_fallback: bool,
}

/// The fields are described in `rules.toml`.
#[derive(Deserialize)]
pub(super) struct Rule {
    #[serde(default)]
    kind: SecretKind,
    keywords: Vec<String>,
    pattern: Option<String>,
    #[serde(default)]
    check: Check,
    #[serde(default)]
    is_fallback: bool,
    #[serde(skip)]
    regex: OnceLock<Regex>,
}

pub(super) struct RuleTable {
    pub rules: Vec<Rule>,
    keywords: AhoCorasick,
    /// For each keyword, the index in `rules` of its rule, and its spelling if its case matters.
    keyword_owners: Vec<(usize, Option<String>)>,
}

pub(super) const RULES_SOURCE: &str = include_str!("rules.toml");

pub(super) static RULE_TABLE: LazyLock<RuleTable> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct RuleFile {
        rule: Vec<Rule>,
    }
    let rules = toml::from_str::<RuleFile>(RULES_SOURCE).expect("valid built-in rules").rule;
    assert!(rules.len() <= u64::BITS as usize, "a set of rules is a 64-bit mask");
    let (keyword_owners, keywords): (Vec<_>, Vec<_>) = (rules.iter().enumerate())
        .flat_map(|(index, rule)| rule.keywords.iter().map(move |keyword| (index, keyword)))
        .map(|(index, keyword)| {
            ((index, keyword.contains(char::is_uppercase).then(|| keyword.clone())), keyword)
        })
        .unzip();
    let keywords = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .kind(Some(AhoCorasickKind::DFA))
        .build(keywords)
        .expect("valid built-in keywords");
    RuleTable { rules, keywords, keyword_owners }
});

/// Compiles a built-in pattern. ASCII classes build several times faster than Unicode ones.
pub(super) fn compile_pattern(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("a valid built-in pattern")
}

/// Returns whether `text` has a run that could be a token, and one that could be a card number.
/// The rules with no keywords need one of them.
fn find_long_runs(text: &str) -> (bool, bool) {
    const MIN_TOKEN_RUN: usize = 27;
    const MIN_CARD_DIGITS: usize = 13;
    let is_token_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/_-".contains(byte);
    let is_card_byte = |byte: &u8| matches!(byte, b'0'..=b'9' | b' ' | b'-');
    let is_token = |run: &[u8]| run.iter().any(u8::is_ascii_uppercase) || run.len() >= 64;
    let is_card = |run: &[u8]| run.iter().filter(|b| b.is_ascii_digit()).count() >= MIN_CARD_DIGITS;
    (
        has_run(text.as_bytes(), MIN_TOKEN_RUN, is_token_byte, is_token),
        has_run(text.as_bytes(), MIN_CARD_DIGITS, is_card_byte, is_card),
    )
}

/// Tests each window of `min_length` bytes from its end, so that most bytes are skipped.
fn has_run(
    mut bytes: &[u8],
    min_length: usize,
    is_member: impl Fn(&u8) -> bool,
    accepts: impl Fn(&[u8]) -> bool,
) -> bool {
    while let Some(window) = bytes.get(..min_length) {
        if let Some(index) = window.iter().rposition(|byte| !is_member(byte)) {
            bytes = &bytes[index + 1..];
            continue;
        }
        let run;
        (run, bytes) = bytes.split_at(bytes.iter().take_while(|byte| is_member(byte)).count());
        if accepts(run) {
            return true;
        }
    }
    false
}

impl RuleTable {
    /// Appends the secrets of `text`, which may overlap, to `secrets`.
    pub fn find_secrets(&self, text: &str, secrets: &mut Vec<Secret>) {
        self.find_in_layer(text, 0, secrets);
    }

    fn find_in_layer(&self, text: &str, depth: usize, secrets: &mut Vec<Secret>) {
        let (mut triggered_rules, mut key_offsets) = (0_u64, Vec::new());
        for keyword in self.keywords.find_overlapping_iter(text) {
            let (index, ref spelling) = self.keyword_owners[keyword.pattern()];
            if spelling.as_ref().is_some_and(|spelling| *spelling != text[keyword.range()]) {
                continue;
            }
            triggered_rules |= 1 << index;
            if self.rules[index].pattern.is_none() {
                key_offsets.push(keyword.start());
            }
        }
        let (has_token_run, has_digit_run) = find_long_runs(text);
        // Only percent-encoding can hide a keyword.
        if triggered_rules == 0
            && !has_token_run
            && !has_digit_run
            && memchr::memchr(b'%', text.as_bytes()).is_none()
        {
            return;
        }
        for (index, rule) in self.rules.iter().enumerate() {
            let has_run = if rule.kind == SecretKind::Card { has_digit_run } else { has_token_run };
            if triggered_rules & (1 << index) != 0 || rule.keywords.is_empty() && has_run {
                let ranges = rule.find_ranges(text, &key_offsets);
                let Rule { kind, is_fallback, .. } = *rule;
                secrets.extend(ranges.into_iter().map(|range| Secret { range, kind, is_fallback }));
            }
        }
        if depth < MAX_ESCAPE_DEPTH
            && let Some(decoded) = DecodedText::decode(text)
        {
            let known_count = secrets.len();
            self.find_in_layer(&decoded.text, depth + 1, secrets);
            for secret in &mut secrets[known_count..] {
                secret.range = decoded.to_source_range(&secret.range);
            }
        }
    }

    /// Whether `name` has a keyword of the rule for sensitive keys.
    pub fn has_key_keyword(&self, name: &str) -> bool {
        let mut keywords = self.keywords.find_overlapping_iter(name);
        keywords
            .any(|keyword| self.rules[self.keyword_owners[keyword.pattern()].0].pattern.is_none())
    }
}

impl Rule {
    pub fn find_ranges(&self, text: &str, key_offsets: &[usize]) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        let Some(pattern) = &self.pattern else {
            find_assigned_secrets(text, key_offsets.iter().copied(), &mut ranges);
            return ranges;
        };
        let regex = self.regex.get_or_init(|| {
            let expand = |pattern: String, (name, body): &(&str, &str)| pattern.replace(name, body);
            compile_pattern(&MACROS.iter().fold(pattern.clone(), expand))
        });
        if !regex.is_match(text.as_bytes()) {
            return ranges;
        }
        for captures in regex.captures_iter(text.as_bytes()) {
            let group = captures.iter().flatten().last().unwrap_or(captures.get_match());
            let range =
                text.floor_char_boundary(group.start())..text.ceil_char_boundary(group.end());
            if ranges.last().is_some_and(|last| range.end < last.end) {
                continue;
            }
            let value = match range.is_empty() {
                true => read_value(text, range.start),
                false => Some(Value { range, is_quoted: true }),
            };
            let value = value.filter(|value| self.check.accepts(text, value.range.clone()));
            ranges.extend(value.map(|value| value.get_full_range(text)));
        }
        ranges
    }
}

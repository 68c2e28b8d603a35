//! Finds the cause, the fix and the other fields among the sections of a postmortem.

use std::sync::LazyLock;

use regex::Regex;

use super::outline::{LABEL_LEVEL, Section};
use crate::domain::TO_FILL_IN;

/// Section names, separated by `|`, in order of preference.
const CAUSE_NAMES: &str = "root cause|cause|rca|why it happened|why this happened|\
    why did it happen|why did this happen|contributing factor|fault|trigger|five why|5 why|\
    what went wrong|what broke|what happened";
const FIX_NAMES: &str = "what fixed it|how we fixed|how it was fixed|how was it fixed|resolution|\
    how we resolved|how it was resolved|how was it resolved|fix|solution|remediation|mitigation|\
    mitigate|recovery|workaround|what we did|action taken|step taken";
const DATE_NAMES: &str = "incident date|date of incident|date|start time|started|onset";
/// Further labels that end the text of the label before them, even in plain text.
const OTHER_NAMES: &str = "title|author|owner|status|severity|summary|impact|detection|duration|\
    timeline|background|lesson learned|action item|follow up|next step|prevention|example|\
    fault type|responder|service|what went well|time to resolution";
/// A section whose name contains one of these describes a plan or a dead end.
const EXCLUDED_NAMES: &str = "proposed|planned|future|long term|recommended|recommendation|\
    suggested|prevent|prevention|action item|corrective action|follow up|next step|todo|\
    attempted|failed fix|rejected fix|fix already run|ruled out|not the cause|not the root|how could|what could|\
    could have|should have|would have|what should|example";
/// A name that contains one of these is neither the cause's nor the fix's.
const UNRELATED_NAMES: &str = "time to|resolution time|recovery time|resolution date|diagnosed|\
    fault type|fault tolerance|dns resolution|name resolution|did well";
const POSTMORTEM_NAMES: &str = "cause|the cause|rca|contributing factor|what happened|\
    why it happened|resolution|fix|the fix|what fixed it|how we fixed it";
const RUNBOOK_NAMES: &str = "meaning|diagnosis|troubleshooting|triage|possible cause|common cause";
const QUALIFIERS: &str = "the|our|immediate|short|term|temporary|permanent|primary|underlying|\
    incident|final|analysis";
/// Labels that annotate the surrounding text, and so belong to it.
const ASIDE_NAMES: &str = "note|warning|caution|important|danger|update|edit|nb|but|never|do not";

/// Text that a template puts where the author is to write.
static PROMPT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?ix)^\W*(?:
        (?:please\s+|briefly\s+)?(?:
            (?:describe|summari[sz]e|fill\s+(?:in|out))\b
          | (?:explain|include|write|list|provide|detail|note|outline|document|identify|insert|enter|state)
            \s+(?:an?|the|any|all|what|how|why|each|your|here)\b)
      | (?:an?\s+|give\s+(?:an?\s+)?)?(?:(?:short|brief|concise|detailed|technical|clear|one.paragraph)\s+)*
        (?:description|explanation|summary|overview|narrative|sentence)\s+(?:of|about|or)\b
      | (?:what\s+happened\s+and\s+why|what\s+was\s+done|(?:steps|actions)\s+taken\s+to)\b[^.:]*\W*$
      | (?:e\.g\.|for\s+example|example)[,:\s]
      | (?:tbd|tbc|todo|unknown|none|n/a|x+)\W*$
      | (?:tbd|todo):
      | (?:what|why|how|who|when|where|which|was|were|did|do|is|are)\b[^.]*\?\W*$
      | $)";
    Regex::new(pattern).expect("a valid pattern")
});
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\{+[^{}]*\}+|\[[^\[\]]*\]|<[^<>]*>|^\([^()]*\)$").expect("a valid pattern")
});

/// Returns `name` as lower-case singular words, with a space before and after each.
fn normalize_name(name: &str) -> String {
    let name = name.to_lowercase().replace("(s)", "");
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let singular = words.map(|word| match word {
        "fixes" => "fix",
        _ => word.strip_suffix('s').unwrap_or(word),
    });
    singular.fold(" ".to_owned(), |joined, word| joined + word + " ")
}

fn normalize_names(names: &str) -> Vec<String> {
    names.split('|').map(normalize_name).collect()
}

static CAUSE: LazyLock<Vec<String>> = LazyLock::new(|| normalize_names(CAUSE_NAMES));
static FIX: LazyLock<Vec<String>> = LazyLock::new(|| normalize_names(FIX_NAMES));
static DATE: LazyLock<Vec<String>> = LazyLock::new(|| normalize_names(DATE_NAMES));
static OTHER: LazyLock<Vec<String>> = LazyLock::new(|| normalize_names(OTHER_NAMES));
static EXCLUDED: LazyLock<Vec<String>> = LazyLock::new(|| normalize_names(EXCLUDED_NAMES));
static UNRELATED: LazyLock<Vec<String>> = LazyLock::new(|| normalize_names(UNRELATED_NAMES));
static QUALIFIER: LazyLock<Vec<String>> = LazyLock::new(|| normalize_names(QUALIFIERS));
static ASIDE: LazyLock<Vec<String>> = LazyLock::new(|| normalize_names(ASIDE_NAMES));

fn contains_any(normalized_name: &str, names: &[String]) -> bool {
    names.iter().any(|name| normalized_name.contains(name))
}

/// Whether all of `label`, apart from a qualifier such as `immediate`, is the name of a field.
pub fn is_field_name(label: &str) -> bool {
    let name = normalize_name(label);
    let unqualified = QUALIFIER.iter().fold(name.clone(), |name, word| name.replace(word, " "));
    let mut known = [&CAUSE, &FIX, &DATE, &OTHER].into_iter().flat_map(|names| names.iter());
    known.any(|known| *known == name || *known == unqualified)
        || contains_any(&name, &EXCLUDED) && contains_any(&name, &FIX) && name.len() < 30
}

pub fn is_aside_label(label: &str) -> bool {
    let name = normalize_name(label);
    ASIDE.iter().any(|aside| name.starts_with(aside))
}

fn is_prompt(block: &str) -> bool {
    block.starts_with(TO_FILL_IN) || PROMPT.is_match(&PLACEHOLDER.replace_all(block, ""))
}

/// The sections of a postmortem, without template prompts and excluded sections.
pub struct Fields {
    /// Each section with its normalized name.
    sections: Vec<(String, Section)>,
}

impl Fields {
    pub fn new(all_sections: Vec<Section>) -> Self {
        let (mut sections, mut excluded_level) = (Vec::new(), None);
        for mut section in all_sections {
            excluded_level.take_if(|level| section.level <= *level);
            let name = normalize_name(&section.name);
            // "Remediation and prevention" starts with what was done.
            let first_topic = name.split_inclusive(" and ").next().unwrap_or_default();
            let is_excluded =
                section.name.starts_with("Runbook:") || contains_any(first_topic, &EXCLUDED);
            if excluded_level.is_none() && is_excluded {
                excluded_level = Some(section.level);
                // An empty section keeps the level, which ends the section before it.
                sections
                    .push((String::new(), Section { level: section.level, ..Section::default() }));
            }
            if excluded_level.is_none() {
                section.blocks.retain(|block| !is_prompt(block));
                sections.push((name, section));
            }
        }
        Self { sections }
    }

    pub fn find_cause(&self) -> Option<String> {
        // Beside "What went well", "What went wrong" reviews the response, so it comes last.
        let is_retrospective = self
            .sections
            .iter()
            .any(|(name, _)| name.contains(" went well ") || name.contains(" went right "));
        let mut names: Vec<_> = CAUSE.iter().collect();
        names.sort_by_key(|name| is_retrospective && name.contains(" went wrong "));
        names.into_iter().find_map(|name| self.find_text(name, &FIX))
    }

    pub fn find_fix(&self) -> Option<String> {
        FIX.iter().find_map(|name| self.find_text(name, &CAUSE))
    }

    /// Returns the values of the date labels, in order of preference.
    pub fn list_dates(&self) -> impl Iterator<Item = &str> {
        DATE.iter().filter_map(|name| self.find_value(name))
    }

    /// Returns the first block of the section that has exactly this name.
    pub fn find_value(&self, name: &str) -> Option<&str> {
        let expected = normalize_name(name);
        let mut named = self.sections.iter().filter(|(name, _)| *name == expected);
        named.find_map(|(_, section)| section.blocks.first().map(String::as_str))
    }

    /// Whether it has the sections of a runbook, and no record of one occurrence.
    pub fn is_runbook(&self) -> bool {
        let has_any = |names: &str| {
            let names = normalize_names(names);
            self.sections.iter().any(|(name, _)| contains_any(name, &names))
        };
        has_any(RUNBOOK_NAMES) && !has_any("timeline|root cause|what happened|went wrong|lesson")
    }

    /// Whether a section with text has a name that few documents other than a postmortem use.
    pub fn has_postmortem_section(&self) -> bool {
        let exact_names = normalize_names(POSTMORTEM_NAMES);
        let mut named = self.sections.iter().enumerate().filter(|(_, (name, _))| {
            exact_names.contains(name)
                || name.contains(" root cause ")
                || name.contains(" went wrong ")
        });
        named.any(|(index, _)| self.join_subtree(index, &[]).is_some())
    }

    pub fn count_words(&self) -> usize {
        let blocks = self.sections.iter().flat_map(|(_, section)| &section.blocks);
        blocks.map(|block| block.split(' ').count()).sum()
    }

    /// Returns the first non-empty text under a name that contains `expected`. A subsection that
    /// is named in `other_names` belongs to the other field.
    fn find_text(&self, expected: &str, other_names: &[String]) -> Option<String> {
        let is_match = |name: &str| name.contains(expected) && !contains_any(name, &UNRELATED);
        let mut indexes: Vec<_> =
            (0..self.sections.len()).filter(|index| is_match(&self.sections[*index].0)).collect();
        // "Root cause" is preferred to "Timeline and root cause".
        indexes.sort_by_key(|index| self.sections[*index].0 != expected);
        indexes.into_iter().find_map(|index| self.join_subtree(index, other_names))
    }

    fn join_subtree(&self, index: usize, other_names: &[String]) -> Option<String> {
        let (_, root) = &self.sections[index];
        let descendants =
            self.sections[index + 1..].iter().take_while(|(_, section)| section.level > root.level);
        let (mut blocks, mut skipped_level) = (root.blocks.clone(), None);
        for (name, section) in descendants {
            skipped_level.take_if(|level| section.level <= *level);
            if skipped_level.is_none() && is_field_name(name) && contains_any(name, other_names) {
                skipped_level = Some(section.level);
            }
            if let (None, Some((first, rest))) = (skipped_level, section.blocks.split_first()) {
                let is_label = section.level >= LABEL_LEVEL && !section.name.is_empty();
                blocks.push(if is_label {
                    format!("{}: {first}", section.name)
                } else {
                    first.clone()
                });
                blocks.extend_from_slice(rest);
            }
        }
        blocks.into_iter().reduce(|text, block| {
            let is_terminated = text.ends_with(['.', '!', '?', ':', ';', ',']);
            text + if is_terminated { " " } else { "; " } + &block
        })
    }
}

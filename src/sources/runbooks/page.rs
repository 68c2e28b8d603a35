//! Markdown, cut into the sections of a runbook.

use std::{collections::BTreeMap, ops::Range, sync::LazyLock};

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use regex::Regex;

use crate::domain::{RunbookSection, SectionRole};

/// A file with this many headings that are alert names holds a runbook under each.
const LEAST_ALERTS_IN_A_COLLECTION: usize = 3;

#[derive(Debug, Clone)]
pub(super) struct Page {
    pub title: String,
    pub location: String,
    /// What it is known by: its title, its file's name and the alerts of its front matter.
    pub names: Vec<String>,
    pub sections: Vec<RunbookSection>,
}

struct Heading {
    level: HeadingLevel,
    text: String,
    place: Range<usize>,
}

impl Page {
    /// The runbooks of one document, usually one. `name` is the file's or the page's.
    pub fn parse(markdown: &str, name: &str, location: &str) -> Vec<Self> {
        let markdown = &markdown.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
        let (front_matter, headings) = outline(markdown);
        let alerts = alert_headings(&headings);
        if alerts.len() >= LEAST_ALERTS_IN_A_COLLECTION {
            return split_collection(
                markdown,
                name,
                location,
                front_matter.end,
                &headings,
                &alerts,
            );
        }
        let (first, rest) = match headings.split_first() {
            Some((first, rest)) if is_title(first, rest) => (Some(first), rest),
            _ => (None, headings.as_slice()),
        };
        let start = first.map_or(front_matter.end, |title| title.place.end);
        let front_matter = &markdown[front_matter];
        let mut names: Vec<_> = first.map(|title| title.text.clone()).into_iter().collect();
        names.extend(values(front_matter, &["title"]).into_iter().take(1));
        names.push(name.to_owned());
        names.extend(values(front_matter, &["alert", "alerts", "alertname"]));
        let sections = sections(markdown, start..markdown.len(), rest);
        let page = Self { title: names[0].clone(), location: location.to_owned(), names, sections };
        if page.sections.is_empty() { Vec::new() } else { vec![page] }
    }
}

/// Returns a page for each alert, for each other topic, and for the text before the first heading.
fn split_collection(
    markdown: &str,
    name: &str,
    location: &str,
    body_start: usize,
    headings: &[Heading],
    alerts: &BTreeMap<usize, &str>,
) -> Vec<Page> {
    let get_start =
        |index: usize| headings.get(index).map_or(markdown.len(), |next| next.place.start);
    let mut pages = vec![Page {
        title: name.to_owned(),
        location: location.to_owned(),
        names: Vec::new(),
        sections: sections(markdown, body_start..get_start(0), &[]),
    }];
    let mut index = 0;
    while let Some(heading) = headings.get(index) {
        let alert = alerts.get(&index).copied();
        // Under `Errors catalog` each subheading is a topic. Under `err-disk-full` it is a section.
        let owns_subheadings = alert.is_some() || is_identifier(&heading.text);
        let is_section = |&later: &usize| {
            headings[later].level > heading.level
                && !alerts.contains_key(&later)
                && (owns_subheadings || role(&headings[later].text).is_some())
        };
        let end = index + 1 + (index + 1..headings.len()).take_while(is_section).count();
        let title = alert.unwrap_or(heading.text.trim());
        pages.push(Page {
            title: title.to_owned(),
            location: format!("{location}#{}", title.to_lowercase().replace(' ', "-")),
            names: vec![title.to_owned(), heading.text.clone()],
            sections: sections(
                markdown,
                heading.place.end..get_start(end),
                &headings[index + 1..end],
            ),
        });
        index = end;
    }
    pages.retain(|page| !page.sections.is_empty());
    pages
}

/// Whether `heading` is one word such as `err-disk-full` or `E1042`, as an error's id is.
pub(super) fn is_identifier(heading: &str) -> bool {
    !heading.trim().contains(' ')
        && heading.contains(|c: char| c.is_ascii_digit() || "-_".contains(c))
}

/// A first heading is the title if it stands above the others, and is not `Symptoms` or the like.
fn is_title(first: &Heading, rest: &[Heading]) -> bool {
    let is_above = rest.iter().all(|other| other.level > first.level);
    let is_generic = role(&first.text).is_some() && first.text.split_whitespace().count() <= 2;
    !is_generic && (is_above || first.level == HeadingLevel::H1)
}

/// Where the front matter is, and the headings. A `#` in a code block is no heading.
fn outline(markdown: &str) -> (Range<usize>, Vec<Heading>) {
    let options = Options::ENABLE_YAML_STYLE_METADATA_BLOCKS
        | Options::ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS
        | Options::ENABLE_HEADING_ATTRIBUTES;
    let (mut front_matter, mut headings, mut open) = (0..0, Vec::new(), None);
    for (event, place) in Parser::new_ext(markdown, options).into_offset_iter() {
        match (event, &mut open) {
            (Event::Start(Tag::MetadataBlock(_)), _) if place.start == 0 => front_matter = place,
            (Event::Start(Tag::Heading { level, .. }), _) => {
                open = Some(Heading { level, text: String::new(), place });
            }
            (Event::Text(text) | Event::Code(text), Some(heading)) => heading.text += &text,
            (Event::End(TagEnd::Heading(_)), _) => headings.extend(open.take()),
            _ => {}
        }
    }
    (front_matter, headings)
}

/// The values of these keys, each a scalar, a list in brackets or a list of `- ` lines.
fn values(front_matter: &str, keys: &[&str]) -> Vec<String> {
    let (mut found, mut is_wanted) = (Vec::new(), false);
    for line in front_matter.lines().map(str::trim) {
        let value = line.strip_prefix("- ").unwrap_or_else(|| {
            let (key, value) = line.split_once([':', '=']).unwrap_or_default();
            is_wanted = keys.contains(&key.trim());
            value.trim()
        });
        match value.strip_prefix('[') {
            _ if !is_wanted => {}
            Some(list) => found.extend(list.trim_end_matches(']').split(',')),
            None => found.push(value),
        }
    }
    let bare = found.into_iter().map(|value| value.trim_matches([' ', '"', '\'']));
    bare.filter(|value| !value.is_empty()).map(str::to_owned).collect()
}

/// The headings that name alerts, by their places. `StatefulSet` under `Mitigation` looks like
/// one, but is a part of the runbook that `Mitigation` and its like make up.
fn alert_headings(headings: &[Heading]) -> BTreeMap<usize, &str> {
    let roles: Vec<_> = headings.iter().map(|it| role(&it.text)).collect();
    let mut parts = BTreeMap::<HeadingLevel, usize>::new();
    for (heading, _) in headings.iter().zip(&roles).filter(|(_, role)| role.is_some()) {
        *parts.entry(heading.level).or_default() += 1;
    }
    let (mut alerts, mut within_part) = (BTreeMap::new(), None);
    for (at, Heading { level, text, .. }) in headings.iter().enumerate() {
        within_part.take_if(|part| level <= part);
        if within_part.is_some() {
            continue;
        }
        match alert_name(text) {
            Some(alert) => drop(alerts.insert(at, alert)),
            None => within_part = roles[at].filter(|_| parts[level] > 1).map(|_| *level),
        }
    }
    alerts
}

fn alert_name(heading: &str) -> Option<&str> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^(?:Alert(?: [Nn]ame)?:? +)?["“]?([A-Z]\w+[A-Z][a-z]\w*)["”]?$"#)
            .expect("the pattern is valid")
    });
    Some(NAME.captures(heading.trim())?.get(1)?.as_str())
}

/// A subsection that says nothing else of itself has the role of the section above it.
fn sections(markdown: &str, whole: Range<usize>, headings: &[Heading]) -> Vec<RunbookSection> {
    let mut ends = headings.iter().map(|it| it.place.start).chain([whole.end]);
    let mut section = |heading: &str, role, start: usize| {
        let body = ends.next().and_then(|end| markdown.get(start..end)).unwrap_or_default();
        RunbookSection { heading: heading.to_owned(), role, body: body.trim().to_owned() }
    };
    let mut all = vec![section("Overview", SectionRole::Meaning, whole.start)];
    let mut above: Vec<(HeadingLevel, SectionRole)> = Vec::new();
    for Heading { level, text, place } in headings {
        above.retain(|(higher, _)| higher < level);
        let role = match (above.last().map(|it| it.1), role(text)) {
            (_, Some(own @ (SectionRole::Rollback | SectionRole::Verification))) => own,
            (None | Some(SectionRole::Other), own) => own.unwrap_or(SectionRole::Other),
            (Some(inherited), _) => inherited,
        };
        above.push((*level, role));
        all.push(section(text, role, place.end));
    }
    all.retain(|section| !section.body.is_empty());
    all
}

fn role(heading: &str) -> Option<SectionRole> {
    const STEMS: [(SectionRole, &str); 6] = [
        (SectionRole::Rollback, "rollback|roll back|rolling back|revert|undo"),
        (SectionRole::Verification, "verif|validat|confirm recovery|confirm the fix"),
        (SectionRole::Diagnosis, "diagnos|investigat|troubleshoot|triage|debug|check|cause"),
        (SectionRole::Mitigation, "mitigat|remediat|resol|fix|recover|workaround|solution"),
        (SectionRole::Meaning, "meaning|overview|summary|description|symptom|impact|background"),
        (SectionRole::Mitigation, "action|steps|procedure|what to do|response"),
    ];
    let heading = format!(" {}", heading.to_lowercase());
    let begins_a_word = |stem| heading.contains(&format!(" {stem}"));
    STEMS.iter().find(|(_, stems)| stems.split('|').any(begins_a_word)).map(|(role, _)| *role)
}

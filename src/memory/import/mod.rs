//! A past incident from a postmortem that someone wrote in Markdown.

mod fields;
mod outline;

use std::{path::Path, sync::LazyLock};

use anyhow::{Result, ensure};
use chrono::{NaiveDate, NaiveTime};
use regex::Regex;
use sha2::{Digest, Sha256};

use crate::{
    config::read_text,
    domain::{
        FaultType, InvestigationId, PastIncident, SYNTHETIC_NOTICE, Scope, Timestamp, clip,
        truncate_sentences,
    },
};
use fields::{Fields, is_field_name};
use outline::{LABEL_LEVEL, Section, parse_sections};

const MAX_BYTES: u64 = 4 << 20;
const MAX_TITLE_CHARS: usize = 400;
const MAX_FIELD_CHARS: usize = 4000;
/// A document with neither a cause nor a fix needs this many words besides template prompts.
const MIN_NARRATIVE_WORDS: usize = 20;
const OPENING_BYTES: usize = 600;
const DATE_FORMATS: [&str; 3] = ["%Y %m %d", "%d %B %Y", "%B %d %Y"];

/// Dates whose order of day and month is unambiguous.
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let month = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?";
    let day = "[0-9]{1,2}(?:st|nd|rd|th)?";
    let pattern = format!(
        "(?i)[0-9]{{4}}[-/._][0-9]{{1,2}}[-/._][0-9]{{1,2}}|\\b20[0-9]{{6}}\\b|\
         \\b{day}[ -]{month},?[ -][0-9]{{4}}|\\b{month} {day},? [0-9]{{4}}"
    );
    Regex::new(&pattern).expect("a valid pattern")
});
static DATE_PART: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?i)[0-9]+|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
        .expect("a valid pattern")
});
/// File names and titles of documents about the postmortem process.
static GENERIC_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)^_?(readme|index|contributing|changelog|license)$|^_?template([\W_]+(for|post|incident).*)?$|(post.?mortem|incident|report|review|analysis)[ _-]template|^how to |^runbook\b|\bguide to\b|(templates?|guide(lines)?|checklist)\W*$";
    Regex::new(pattern).expect("a valid pattern")
});
/// A date, a time or a title that is yet to be filled in.
static BLANK_METADATA: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\bYYYY\b|\bHH:MM\b|[\[{<][\w /-]*\b(date|title)\b[\w /-]*[\]}>]([^(]|$)")
        .expect("a valid pattern")
});
static INCIDENT_WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)incident|outage|post.?mortem|downtime|unavailab|degrad|failure|went down")
        .expect("a valid pattern")
});

/// The file is readable, but does not describe an incident.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotAPostmortem(&'static str);

pub struct Postmortem {
    pub incident: PastIncident,
    /// The whole document, for the text index.
    pub text: String,
    /// False if `incident.when` is only the file's modification time.
    pub has_date: bool,
}

/// Returns the id of the memory that importing `file` creates or replaces.
pub fn get_import_id(file: &Path) -> Result<InvestigationId> {
    let hash = Sha256::digest(std::path::absolute(file)?.to_string_lossy().as_bytes());
    Ok(format!("import-{}", &hex::encode(hash)[..8]).into())
}

/// Reads `file`, with all its text masked by `mask`.
pub fn read(file: &Path, scope: &Scope, mask: impl Fn(&str) -> String) -> Result<Postmortem> {
    let text = read_text(file, MAX_BYTES)?;
    ensure!(!text.contains('\0'), "{} is not text; save it as Markdown", file.display());
    // Masking removes control characters, and a lone carriage return is a line break.
    let text = mask(&text.replace("\r\n", "\n").replace('\r', "\n"));
    ensure!(!text.trim().is_empty(), NotAPostmortem("it is empty"));
    ensure!(
        !text.contains(SYNTHETIC_NOTICE),
        "{} is about a demo, and demos stay out of memory",
        file.display()
    );
    let path = std::path::absolute(file)?;
    let file_stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let directory_name = path.parent().and_then(Path::file_name).unwrap_or_default();

    let mut sections = parse_sections(&text);
    let heading = take_title(&mut sections);
    let fields = Fields::new(sections);
    let title = heading.or_else(|| fields.find_value("title").map(str::to_owned));
    let title = title.unwrap_or_else(|| mask(&file_stem));
    let stated_date = find_date(&file_stem)
        .or_else(|| fields.list_dates().find_map(find_date))
        .or_else(|| find_date(&title))
        .or_else(|| find_date(&directory_name.to_string_lossy()));
    let date = stated_date.or_else(|| find_date(&text));
    let (cause, fix) = (fields.find_cause(), fields.find_fix());

    // A `README.md` or `index.md` is a postmortem only with a date of its own.
    let is_generic = GENERIC_NAME.is_match(&file_stem) || GENERIC_NAME.is_match(&title);
    ensure!(
        !is_generic || stated_date.is_some() && (cause.is_some() || fix.is_some()),
        NotAPostmortem(
            "it is named like a README, a guide or a template, and has no dated incident"
        )
    );
    ensure!(
        date.is_some() || !BLANK_METADATA.is_match(&text),
        NotAPostmortem("it has a placeholder for its date or title, and no date")
    );
    ensure!(
        stated_date.is_some() || !fields.is_runbook(),
        NotAPostmortem("it has the sections of a runbook, and no date of its own")
    );
    let is_narrative = stated_date.or_else(|| find_date(get_opening(&text))).is_some()
        && fields.count_words() >= MIN_NARRATIVE_WORDS
        && INCIDENT_WORD.is_match(&text);
    let is_named_as_incident = stated_date.is_some() || INCIDENT_WORD.is_match(&title);
    ensure!(
        fields.has_postmortem_section()
            || is_named_as_incident && (cause.is_some() || fix.is_some())
            || is_narrative,
        NotAPostmortem("it has no text under a heading such as \"Root cause\" or \"Resolution\"")
    );

    let truncate = |field: Option<String>| {
        truncate_sentences(&field.unwrap_or_default(), MAX_FIELD_CHARS).into_owned()
    };
    let incident = PastIncident {
        id: get_import_id(file)?,
        when: date.map_or_else(|| file.metadata()?.modified().map(Timestamp::from), Ok)?,
        title: clip(&title, MAX_TITLE_CHARS).into_owned(),
        scope: scope.clone(),
        fault_type: fields
            .find_value("fault type")
            .and_then(|name| super::parse_fault_type(name).ok())
            .unwrap_or(FaultType::UNKNOWN),
        cause: truncate(cause),
        fix: truncate(fix),
        imported_from: Some(mask(&path.to_string_lossy())),
    };
    Ok(Postmortem { incident, text, has_date: date.is_some() })
}

/// Returns the start of `text`, where an account of an incident says when it was.
fn get_opening(text: &str) -> &str {
    &text[..text.floor_char_boundary(OPENING_BYTES)]
}

/// Removes the title from its section, since it may contain a word such as "cause" or "fix".
fn take_title(sections: &mut [Section]) -> Option<String> {
    let top_level = sections.iter().map(|section| section.level).min()?;
    let mut headings = sections.iter_mut().filter(|section| section.level < LABEL_LEVEL);
    let first = headings.next()?;
    let is_title = first.level == 1
        || first.level == top_level && headings.all(|other| other.level > top_level);
    (is_title && !is_field_name(&first.name) && !first.name.is_empty())
        .then(|| std::mem::take(&mut first.name))
}

fn find_date(text: &str) -> Option<Timestamp> {
    let date = DATE.find_iter(text).find_map(|found| {
        let parts: Vec<_> = DATE_PART.find_iter(found.as_str()).map(|part| part.as_str()).collect();
        let parts = parts.join(" ");
        DATE_FORMATS.iter().find_map(|format| NaiveDate::parse_from_str(&parts, format).ok())
    })?;
    Some(date.and_time(NaiveTime::MIN).and_utc())
}

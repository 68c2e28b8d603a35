//! Picks the runbooks for an alert: by its link, then by its name, then by its words.

use std::{cmp::Reverse, collections::BTreeSet};

use percent_encoding::percent_decode_str;

use super::{
    Wanted,
    index::{Index, words},
    page::{Page, is_identifier},
};
use crate::{
    domain::{Data, Runbook, RunbookSection, SectionRole, clip},
    sources::Reading,
};

const MAX_RUNBOOKS: usize = 3;
const MAX_SECTIONS: usize = 12;
const MAX_SECTION_CHARS: usize = 4000;
/// A runner-up is offered only if it scores at least this share of the best.
const RUNNER_UP: f64 = 0.6;

pub(super) struct Library {
    pages: Vec<Page>,
    index: Index,
}

impl Library {
    pub fn new(pages: Vec<Page>) -> Self {
        Self { index: Index::new(&pages), pages }
    }

    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    /// Best first, and none rather than one that is beside the point.
    pub fn find(&self, wanted: &Wanted) -> Reading {
        let alert = wanted.alert.as_deref().unwrap_or_default();
        let linked = wanted.url.as_deref().and_then(|url| self.linked(url));
        let named = linked.or_else(|| self.named(alert).next());
        let ranked = self.index.search(&format!("{alert} {}", wanted.text));
        let least = ranked.first().map_or(0.0, |(_, best)| best * RUNNER_UP);
        let searched = ranked.iter().filter(|it| it.1 >= least).map(|it| &self.pages[it.0]);
        // The index drops numbers, so it cannot tell `E1042` from `E1043`.
        let by_heading = self.pages.iter().find(|page| {
            let headings = page.sections.iter().map(|section| &section.heading);
            page.names.iter().chain(headings).any(|name| is_cited(name, &wanted.text))
        });
        let mut seen: BTreeSet<_> = named.map(std::ptr::from_ref).into_iter().collect();
        let searched = (by_heading.into_iter().chain(searched))
            .filter(|page| seen.insert(std::ptr::from_ref(*page)));
        let found =
            named.map(|page| (page, true)).into_iter().chain(searched.map(|it| (it, false)));
        build_reading(found.take(MAX_RUNBOOKS), &wanted.text)
    }

    /// The part of a linked document that the link or the alert names, or else its best matches.
    pub fn only(&self, wanted: &Wanted) -> Reading {
        let linked = wanted.url.as_deref().and_then(|url| self.linked(url));
        let named = linked.or_else(|| self.named(wanted.alert.as_deref()?).next());
        match named.or(self.pages.first().filter(|_| self.pages.len() == 1)) {
            Some(page) => build_reading([(page, true)], &wanted.text),
            None => self.find(wanted),
        }
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &Page> {
        let name = folded(name);
        let is_named = move |page: &&Page| {
            // `Runbook: DiskFull` is named too, but a page on `High disk use` is not `Disk`'s.
            let spells =
                |word: &str| word.chars().skip(1).any(char::is_uppercase) && folded(word) == name;
            page.names.iter().any(|own| folded(own) == name || own.split(' ').any(spells))
                && !name.is_empty()
        };
        self.pages.iter().filter(is_named)
    }

    /// A site that publishes these files keeps their names, whatever its host.
    fn linked(&self, url: &str) -> Option<&Page> {
        let url = percent_decode_str(url).decode_utf8_lossy();
        let (path, fragment) = url.split_once('#').unwrap_or((&url, ""));
        let path = segments(path.split('?').next()?);
        let shared_folders = |page: &&Page| {
            let own = segments(&page.location);
            Reverse(own.iter().zip(&path).take_while(|(a, b)| a == b).count())
        };
        let by_fragment = self.named(fragment).filter(|page| page.location.contains('#'));
        by_fragment
            .min_by_key(shared_folders)
            .or_else(|| self.named(path.first()?).min_by_key(shared_folders))
    }
}

/// The parts of a path, last first, without what publishing adds or takes away.
fn segments(path: &str) -> Vec<String> {
    let parts = path.rsplit(['/', '\\']).map(|part| {
        folded(
            [".md", ".markdown", ".mdx", ".html"]
                .iter()
                .find_map(|it| part.strip_suffix(it))
                .unwrap_or(part),
        )
    });
    parts.filter(|part| !["", "index", "readme"].contains(&part.as_str())).collect()
}

/// `KubePodCrashLooping`, `kube-pod-crash-looping` and `Kube Pod Crash Looping` are one name.
fn folded(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether `heading` is an identifier that `text` has as a word.
fn is_cited(heading: &str, text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
    is_identifier(heading) && words.any(|word| word.eq_ignore_ascii_case(heading.trim()))
}

/// Returns an excerpt of each page, which is paired with whether it is an exact match.
fn build_reading<'a>(pages: impl IntoIterator<Item = (&'a Page, bool)>, text: &str) -> Reading {
    let (mut runbooks, mut gaps) = (Vec::new(), Vec::new());
    for (page, is_exact) in pages {
        let runbook = excerpt(page, text, is_exact);
        let count_bytes = |sections: &[RunbookSection]| -> usize {
            sections.iter().map(|section| section.body.len()).sum()
        };
        if count_bytes(&runbook.sections) != count_bytes(&page.sections) {
            gaps.push(format!("only part of {} is shown, because of its length", page.location));
        }
        runbooks.push(runbook);
    }
    Reading { gaps, ..Data::Runbooks(runbooks).into() }
}

/// Of a long page, the sections with a known role and the most of the query's words, in order.
fn excerpt(page: &Page, text: &str, exact: bool) -> Runbook {
    let query: BTreeSet<_> = words(text).collect();
    let mut chosen: Vec<_> = page.sections.iter().enumerate().collect();
    chosen.sort_by_cached_key(|(place, section)| {
        let is_first_of_role =
            page.sections[..*place].iter().rev().all(|it| it.role != section.role);
        let own: BTreeSet<_> = words(&section.heading).chain(words(&section.body)).collect();
        let has_role = section.role != SectionRole::Other;
        Reverse((
            is_cited(&section.heading, text),
            has_role && is_first_of_role,
            own.intersection(&query).count(),
            has_role,
        ))
    });
    chosen.truncate(MAX_SECTIONS);
    chosen.sort_by_key(|(place, _)| *place);
    let shortened = chosen.into_iter().map(|(_, section)| RunbookSection {
        heading: section.heading.clone(),
        role: section.role,
        body: whole_lines(&section.body),
    });
    let (title, location) = (clip(&page.title, 200).into_owned(), page.location.clone());
    Runbook { title, location, exact, sections: shortened.collect() }
}

/// Half a command is worse than none.
fn whole_lines(body: &str) -> String {
    let kept = clip(body, MAX_SECTION_CHARS);
    match kept.rsplit_once('\n') {
        Some((lines, _)) if kept != body => format!("{lines}\n…"),
        _ => kept.into_owned(),
    }
}

//! Web pages and Confluence's storage format, as Markdown.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use quick_xml::{
    Reader,
    escape::{resolve_html5_entity, unescape},
    events::{BytesStart, Event},
};
use regex::Regex;

/// Elements whose text is no part of the runbook. An `ac:adf-node` is repeated by its fallback.
const SKIPPED: [&str; 11] = [
    "nav",
    "aside",
    "footer",
    "title",
    "svg",
    "button",
    "ac:task-id",
    "ac:task-uuid",
    "ac:task-status",
    "ac:placeholder",
    "ac:adf-node",
];
/// The kinds of callout, as Confluence's macros and the classes of an `aside` name them.
const CALLOUTS: [&str; 7] = ["Warning", "Danger", "Caution", "Important", "Note", "Info", "Tip"];
/// Macros with no body, whose parameters are all of their content.
const INLINE_MACROS: [&str; 4] = ["toc", "anchor", "status", "jira"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PageReference {
    /// `None` for the space of the page that refers to it.
    pub space: Option<String>,
    pub title: String,
}

#[derive(Default)]
pub struct Markdown {
    pub text: String,
    /// What the source shows and `text` does not.
    pub omissions: BTreeSet<String>,
    /// The pages that `include` macros refer to, and that were not supplied.
    pub missing_includes: BTreeSet<PageReference>,
}

impl Markdown {
    pub fn describe_omissions(&self, location: &str) -> Option<String> {
        let omissions: Vec<_> = self.omissions.iter().take(5).map(String::as_str).collect();
        (!omissions.is_empty())
            .then(|| format!("{location} has content that was not read: {}", omissions.join(", ")))
    }
}

#[derive(Default)]
struct Macro {
    name: String,
    has_body: bool,
    page: Option<PageReference>,
}

struct Link {
    /// The length of the output where the link's text starts.
    text_start: usize,
    target: String,
}

#[derive(Default)]
struct Writer<'a> {
    markdown: String,
    /// For each open list, the number of its last item, or none if it has bullets.
    lists: Vec<Option<usize>>,
    in_code_block: bool,
    /// The open element that is being skipped, and how many of its name are open.
    skipping: Option<(String, usize)>,
    macros: Vec<Macro>,
    link: Option<Link>,
    included_pages: Option<&'a BTreeMap<PageReference, String>>,
    omissions: BTreeSet<String>,
    missing_includes: BTreeSet<PageReference>,
}

pub fn to_markdown(html: &str) -> Markdown {
    to_markdown_with_includes(html, &BTreeMap::new())
}

/// `included_pages` has the Markdown that replaces each `include` macro.
pub fn to_markdown_with_includes(
    html: &str,
    included_pages: &BTreeMap<PageReference, String>,
) -> Markdown {
    // Scripts and styles are not markup, and would derail the reader.
    static RAW: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?is)<script\b.*?</script>|<style\b.*?</style>").expect("the pattern is valid")
    });
    let main = html.find("<main").zip(html.rfind("</main>")).and_then(|(a, b)| html.get(a..b));
    let html = RAW.replace_all(main.unwrap_or(html), "");
    let mut reader = Reader::from_str(&html);
    let config = reader.config_mut();
    config.check_end_names = false;
    config.allow_unmatched_ends = true;
    config.allow_dangling_amp = true;
    config.expand_empty_elements = true;
    let mut writer = Writer { included_pages: Some(included_pages), ..Writer::default() };
    loop {
        match reader.read_event() {
            Ok(Event::Start(tag)) => writer.open_element(&tag),
            Ok(Event::End(tag)) => writer.close_element(&tag.name().as_ref().to_lowercase()),
            Ok(Event::Text(text)) => writer.text(&text),
            Ok(Event::CData(text)) => writer.text(&text),
            Ok(Event::GeneralRef(entity)) => match entity.resolve_char_ref() {
                Ok(Some(character)) => writer.text(&character.to_string()),
                _ => writer.text(&resolve(&entity)),
            },
            Ok(Event::Eof) => break,
            Err(_) => {
                writer.markdown += "\n\n(the rest of this page could not be read)";
                writer.omissions.insert("the text after a markup error".to_owned());
                break;
            }
            Ok(_) => {}
        }
    }
    let Writer { markdown: text, omissions, missing_includes, .. } = writer;
    Markdown { text, omissions, missing_includes }
}

/// Typographic quotes become plain ones, so that a command in prose can be pasted.
fn resolve(entity: &str) -> String {
    let known = match entity {
        "lsquo" | "rsquo" => Some("'"),
        "ldquo" | "rdquo" => Some("\""),
        _ => resolve_html5_entity(entity),
    };
    known.map_or_else(|| format!("&{entity};"), str::to_owned)
}

fn get_attribute(tag: &BytesStart, name: &str) -> Option<String> {
    let value = tag.html_attributes().flatten().find(|found| found.key.as_ref() == name)?.value;
    Some(unescape(&value).map_or_else(|_| value.to_string(), Into::into))
}

impl Writer<'_> {
    fn open_element(&mut self, tag: &BytesStart) {
        let name = tag.name().as_ref().to_lowercase();
        if let Some((skipped, open_count)) = &mut self.skipping {
            *open_count += usize::from(*skipped == name);
            return;
        }
        let attribute = |name: &str| get_attribute(tag, name).unwrap_or_default();
        let find_callout = |names: String| {
            let words = || names.split(|c: char| !c.is_alphabetic());
            CALLOUTS.into_iter().find(|kind| words().any(|word| word.eq_ignore_ascii_case(kind)))
        };
        match name.as_str() {
            "aside" if let Some(kind) = find_callout(attribute("class")) => {
                self.write_callout(kind)
            }
            "ac:parameter" if ["title", "key", "url"].contains(&&*attribute("ac:name")) => {}
            // The parameter with no name holds the page that a macro includes.
            "ac:parameter" if attribute("ac:name").is_empty() && self.is_in_include() => {}
            _ if name == "ac:parameter" || SKIPPED.contains(&&*name) => {
                self.skipping = Some((name, 1));
            }
            "ac:structured-macro" | "ac:macro" => {
                if let Some(kind) = find_callout(attribute("ac:name")) {
                    self.write_callout(kind);
                }
                self.macros.push(Macro { name: attribute("ac:name"), ..Macro::default() });
            }
            "ac:rich-text-body" | "ac:plain-text-body" => {
                self.macros.last_mut().into_iter().for_each(|open| open.has_body = true);
                self.tag(&name, true);
            }
            "a" | "ac:link" => {
                let target = Some(attribute("href")).filter(|href| !href.starts_with('#'));
                let target = target.unwrap_or_else(|| attribute("ac:anchor"));
                self.link = Some(Link { text_start: self.markdown.len(), target });
            }
            "ri:page" if self.is_in_include() => {
                let space = get_attribute(tag, "ri:space-key");
                let page = PageReference { space, title: attribute("ri:content-title") };
                self.macros.last_mut().into_iter().for_each(|open| open.page = Some(page.clone()));
            }
            "ri:page" | "ri:blog-post" => self.set_link_target(attribute("ri:content-title")),
            "ri:attachment" => self.set_link_target(attribute("ri:filename")),
            "ri:url" => self.set_link_target(attribute("ri:value")),
            "ri:user" => match get_attribute(tag, "ri:username") {
                Some(user) => self.set_link_target(format!("@{user}")),
                None => self.omit("a user's name".to_owned()),
            },
            "time" if self.link.is_none() => {
                let (text_start, target) = (self.markdown.len(), attribute("datetime"));
                self.link = Some(Link { text_start, target });
            }
            "img" if !attribute("alt").is_empty() => {
                self.omit(format!("the image \"{}\"", attribute("alt")));
            }
            "ac:image" | "img" => self.omit("an image".to_owned()),
            "iframe" | "video" => self.omit("embedded content".to_owned()),
            _ => self.tag(&name, true),
        }
    }

    fn close_element(&mut self, name: &str) {
        if let Some((skipped, open_count)) = &mut self.skipping {
            *open_count -= usize::from(skipped == name);
            self.skipping.take_if(|(_, open_count)| *open_count == 0);
            return;
        }
        match name {
            "ac:parameter" => self.text(" "),
            "ac:structured-macro" | "ac:macro" => self.close_macro(),
            "a" | "ac:link" | "time" => self.close_link(),
            _ => self.tag(name, false),
        }
    }

    fn is_in_include(&self) -> bool {
        self.macros.last().is_some_and(|open| open.name.ends_with("include"))
    }

    fn write_callout(&mut self, kind: &str) {
        self.start_line();
        self.text(&format!("**{kind}:** "));
    }

    /// Records what is dropped, and marks its position in the text.
    fn omit(&mut self, description: String) {
        self.text(&format!("[not read: {description}] "));
        self.omissions.insert(description);
    }

    fn set_link_target(&mut self, target: String) {
        match &mut self.link {
            Some(link) => link.target = target,
            None => self.text(&format!("{target} ")),
        }
    }

    fn close_link(&mut self) {
        let Some(Link { text_start, target }) = self.link.take() else { return };
        let text = self.markdown.get(text_start..).unwrap_or_default().trim();
        let recent = self.markdown.bytes().rev().take(500).take_while(|byte| *byte != b'\n');
        // A heading's text is an alert's name, which a target would spoil.
        let is_in_heading = recent.last() == Some(b'#');
        if text.is_empty() && !is_in_heading {
            self.text(&target);
        } else if !(target.is_empty() || text == target || is_in_heading || self.in_code_block) {
            self.text(&format!(" ({target})"));
        }
    }

    fn close_macro(&mut self) {
        let Some(Macro { name, has_body, page }) = self.macros.pop() else { return };
        let Some(page) = page else {
            if !has_body && !INLINE_MACROS.contains(&&*name) {
                self.omit(format!("the macro `{name}`"));
            }
            return;
        };
        let is_whole_page = name == "include";
        match self.included_pages.and_then(|pages| pages.get(&page)).filter(|_| is_whole_page) {
            Some(included) if self.markdown.len() < super::MAX_PAGE_BYTES => {
                self.start_line();
                self.markdown += included;
                self.start_line();
            }
            _ => {
                self.omit(format!("the included page \"{}\"", page.title));
                self.missing_includes.extend(is_whole_page.then_some(page));
            }
        }
    }

    fn tag(&mut self, name: &str, opens: bool) {
        match (name, opens) {
            ("pre" | "ac:plain-text-body", _) => {
                self.start_line();
                self.markdown += "```\n";
                self.in_code_block = opens;
            }
            ("br", true) => self.markdown.push('\n'),
            _ if self.in_code_block => {}
            ("h1" | "h2" | "h3" | "h4" | "h5" | "h6", true) => {
                self.start_line();
                self.markdown += &format!("\n{} ", "#".repeat(name[1..].parse().unwrap_or(1)));
            }
            ("ul" | "ol" | "ac:task-list", true) => self.lists.push((name == "ol").then_some(0)),
            ("ul" | "ol" | "ac:task-list", false) => {
                self.lists.pop();
                self.start_line();
            }
            ("li" | "ac:task", true) => self.item(),
            ("code", _) => self.markdown.push('`'),
            // A struck-out step must not read as a current one.
            ("del" | "s" | "strike", _) => self.markdown += "~~",
            ("td" | "th", false) => self.markdown += " | ",
            ("h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "tr", false) => self.start_line(),
            ("p" | "div", false) if self.lists.is_empty() && !self.markdown.ends_with("\n\n") => {
                self.start_line();
                self.markdown.push('\n');
            }
            ("p", false) => self.text(" "),
            _ => {}
        }
    }

    fn item(&mut self) {
        self.start_line();
        self.markdown += &"   ".repeat(self.lists.len().clamp(1, 6) - 1);
        match self.lists.last_mut() {
            Some(Some(number)) => {
                *number += 1;
                self.markdown += &format!("{number}. ");
            }
            _ => self.markdown += "- ",
        }
    }

    fn start_line(&mut self) {
        self.markdown.truncate(self.markdown.trim_end_matches(' ').len());
        if !self.markdown.is_empty() && !self.markdown.ends_with('\n') {
            self.markdown.push('\n');
        }
    }

    fn text(&mut self, text: &str) {
        for character in text.chars().filter(|_| self.skipping.is_none()) {
            if self.in_code_block || !character.is_whitespace() {
                self.markdown.push(character);
            } else if self.markdown.ends_with(|last: char| !last.is_whitespace()) {
                self.markdown.push(' ');
            }
        }
    }
}

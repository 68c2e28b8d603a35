//! What is wrong, how sure we are, and what we could not see.

use super::{Context, footer::suggestion};
use crate::{
    domain::{Check, Data, EvidenceId, Investigation, Standing, Suspect, Verdict},
    tui::{
        draw::{
            Line, Span, markdown,
            scroll::Picker,
            surface::{Slot, Surface},
            text::{self, blank, counted, faint, plain, span, strong},
        },
        keys::Action,
        theme::{self, badge},
        zone,
    },
};

const MOST_SUSPECTS: usize = 5;

#[derive(Default)]
pub struct Findings {
    pub suspects: Picker<String>,
    /// Which of a suspect's evidence the user has stepped to.
    stepped: Option<(String, EvidenceId)>,
}

impl Findings {
    /// The evidence chosen for the chosen suspect: its first chart, until the user picks another.
    pub fn evidence(&self, investigation: &Investigation) -> Option<EvidenceId> {
        let suspect = self.suspect(investigation)?;
        let stepped = self.stepped.as_ref().filter(|(name, _)| *name == suspect.name);
        let charted = |id: &&EvidenceId| {
            investigation.evidence(**id).is_some_and(|one| matches!(one.data, Data::Metrics(_)))
        };
        let ids = &suspect.evidence;
        stepped.map(|(_, id)| id).or(ids.iter().find(charted)).or(ids.first()).copied()
    }

    pub fn step(&mut self, investigation: &Investigation, by: isize) {
        let (Some(suspect), current) = (self.suspect(investigation), self.evidence(investigation))
        else {
            return;
        };
        let at = suspect.evidence.iter().position(|id| Some(*id) == current).unwrap_or_default();
        let next = (at as isize + by).rem_euclid(suspect.evidence.len().max(1) as isize);
        self.stepped = suspect.evidence.get(next as usize).map(|id| (suspect.name.clone(), *id));
    }

    fn suspect<'a>(&self, investigation: &'a Investigation) -> Option<&'a Suspect> {
        let name = self.suspects.chosen.as_ref()?;
        investigation.standing()?.suspects.into_iter().find(|suspect| suspect.name == *name)
    }

    pub fn draw(&mut self, surface: &mut Surface, slot: Slot, cx: Context) {
        let investigation = &cx.session.investigation;
        let standing = investigation.standing();
        let suspects = standing.as_ref().map_or(&[][..], |standing| &standing.suspects);
        let (width, height) = (slot.width(), slot.height());
        surface.frame(slot, "Findings", corner(cx));

        // What could not be seen gives way last; then come the suspects, then their reasons.
        let roomy = height >= 12;
        let mut head = head(cx, standing.as_ref(), width, roomy);
        let foot = foot(cx, width, (height / 3).max(1), roomy);
        head.truncate(height.saturating_sub(foot.len() + suspects.len().min(1)).max(1));
        let room = height.saturating_sub(head.len() + foot.len());
        let names: Vec<_> = suspects.iter().map(|suspect| suspect.name.clone()).collect();
        let listed = room.min(MOST_SUSPECTS.max(room / 3));
        let shown = self.suspects.view(&names, 0, listed);
        let name_width = text::widest(&names, width / 3);
        let chosen_evidence = self.evidence(investigation).filter(|_| slot.focused);

        surface.lines(slot.inner(), &head);
        let mut offset = head.len();
        for index in shown.clone() {
            let (suspect, chosen) = (suspects[index], index == self.suspects.index());
            let mut line = vec![faint(format!("{} ", index + 1))];
            line.extend(text::column([plain(&suspect.name)], name_width));
            line.push(blank(2));
            let spare = room - shown.len();
            let mut below =
                if chosen && spare >= 2 { reasons(suspect, cx, width) } else { Vec::new() };
            if below.is_empty() {
                let unnamed = suspect.summary.strip_prefix(&format!("{} ", suspect.name));
                line.extend(cx.localised(vec![plain(unnamed.unwrap_or(&suspect.summary))]));
            }
            let cites = &suspect.evidence[..suspect.evidence.len().min(3)];
            let cites = markdown::cited("", if below.is_empty() { cites } else { &[] });
            let mut line = text::spread(line, cites, width);
            if below.len() > spare {
                below.truncate(spare - 1);
                below.push(vec![blank(2), faint("… z zooms to show the rest")].into());
            }
            if chosen {
                let spans = below.iter_mut().chain([&mut line]).flat_map(|line| &mut line.spans);
                spans
                    .filter(|_| chosen_evidence.is_some())
                    .filter(|span| markdown::citation(span) == chosen_evidence)
                    .for_each(|span| span.style = theme::CHOSEN_CITATION);
            }
            surface.row(slot, offset, index, chosen, line);
            surface.lines(slot.below(offset + 1), &below);
            offset += 1 + below.len();
        }
        surface.lines(slot.below(height.saturating_sub(foot.len())), &foot);
        if shown.len() < names.len() {
            let position = format!("suspect {} of {}", self.suspects.index() + 1, names.len());
            surface.footnote(slot.area, vec![faint(position)]);
        }
    }
}

/// The lines that the pane would like, borders aside.
pub fn wanted_height(cx: Context, width: usize, roomy: bool) -> usize {
    let standing = cx.session.investigation.standing();
    let suspects = standing.as_ref().map_or(&[][..], |standing| &standing.suspects);
    let listed = &suspects[..suspects.len().min(if roomy { MOST_SUSPECTS } else { 3 })];
    let reasons = listed.iter().filter(|_| roomy).map(|suspect| reasons(suspect, cx, width).len());
    head(cx, standing.as_ref(), width, roomy).len()
        + listed.len()
        + reasons.max().unwrap_or_default()
        + foot(cx, width, 4, roomy).len()
}

fn corner(cx: Context) -> Vec<Span> {
    let session = cx.session;
    if let Some((trend, when)) = session.trend {
        let (word, style) = theme::trend(trend);
        return vec![span(word, theme::bold(style)), faint(format!(" at {}", cx.zone.time(when)))];
    }
    let findings = &session.investigation.findings;
    let Some(window) = findings.window.or(session.investigation.window()) else { return vec![] };
    let age = match session.origin().is_live() && (cx.now - window.end).num_minutes() > 0 {
        true => format!(", {} ago", zone::age(window.end, cx.now)),
        false => String::new(),
    };
    vec![faint(format!("as of {}{age}", cx.zone.time(window.end)))]
}

fn head(cx: Context, standing: Option<&Standing>, width: usize, roomy: bool) -> Vec<Line> {
    let investigation = &cx.session.investigation;
    let running = investigation.is_running() || investigation.id.is_none();
    let looking = span(format!("{} Looking at every source", cx.spinner()), theme::ACCENT);
    let Some(standing) = standing else {
        let idle = suggestion("Nothing yet. Press ", Action::Ask, " to ask what is wrong.");
        return vec![if running { looking.into() } else { idle.into() }];
    };
    let findings = &investigation.findings;
    let unsettled = standing.report.is_none() && !findings.settled;
    let mut verdict = vec![match unsettled {
        true if running => badge("SO FAR", theme::ACCENT),
        true => badge("UNFINISHED", theme::WARNING),
        false => {
            badge(standing.verdict.to_string().to_uppercase(), theme::verdict(standing.verdict))
        }
    }];
    match standing.suspects.first() {
        Some(top) => {
            let lead = if standing.cause().is_some() && !unsettled { " " } else { " leading: " };
            verdict.extend([plain(lead), strong(&top.name)]);
            let since = top.since.or(findings.onset);
            verdict.extend(since.map(|since| plain(format!(" since {}", cx.zone.time(since)))));
        }
        None if standing.verdict != Verdict::NoFault => verdict.push(plain(" no suspect")),
        None => {}
    }
    let tally = tally(standing, width.saturating_sub(text::width(&verdict) + 1));
    let mut lines = vec![text::spread(verdict, tally, width)];
    let mut add = |label: &str, value: Vec<Span>| match roomy {
        true => lines.extend(text::field(label, value, width)),
        false => {
            lines.push(text::fit([vec![faint(format!("{label}: "))], value].concat(), width).into())
        }
    };
    if let Some(confirmed) = &investigation.confirmed {
        add("Confirmed", vec![span(&confirmed.cause, theme::GOOD)]);
    }
    if let Some(doubt) = &findings.doubt
        && standing.verdict == Verdict::Inconclusive
        && !unsettled
    {
        add("Doubt", markdown::phrase(doubt));
    }
    if let Some(own) = standing.overruled() {
        let words = [plain("without the model, the cause is "), strong(&own.name)];
        add("Analyst", words.into());
    }
    if roomy {
        for symptom in findings.symptoms.iter().take(1) {
            add("Impact", cx.localised(markdown::cited(&symptom.text, &symptom.evidence)));
        }
        let top = standing.suspects.first().map(|top| &top.name);
        if findings.chain.len() > 1 && findings.chain.first() == top {
            add("Path", vec![plain(findings.chain.join(" → "))]);
        }
        for past in investigation.recalled().iter().take(1) {
            add("History", vec![faint(format!("{past} (not evidence about now)"))]);
        }
        lines.push(Line::default());
    }
    lines
}

/// How the answer's claims fared. An unsupported one is never the part that is left out.
fn tally(standing: &Standing, room: usize) -> Vec<Span> {
    let Some(report) = standing.report else { return Vec::new() };
    let part = |check, word: &str| {
        let count = report.claims.iter().filter(|claim| claim.check == check).count();
        let (mark, style) = theme::check(check);
        (count > 0).then(|| span(format!("  {mark} {count} {word}"), style))
    };
    let unsupported = part(Check::Unsupported, "unsupported");
    let both: Vec<_> =
        part(Check::Verified, "verified").into_iter().chain(unsupported.clone()).collect();
    if text::width(&both) <= room { both } else { unsupported.into_iter().collect() }
}

fn reasons(suspect: &Suspect, cx: Context, width: usize) -> Vec<Line> {
    let lines = suspect.reasons.iter().flat_map(|reason| {
        text::hang(
            vec![faint("  • ")],
            cx.localised(markdown::cited(&reason.text, &reason.evidence)),
            width,
        )
    });
    lines.collect()
}

/// The blind spots in at most `most` lines, and the offer to fill one.
fn foot(cx: Context, width: usize, most: usize, roomy: bool) -> Vec<Line> {
    let (session, spots) = (cx.session, &cx.session.blind_spots);
    let label = || vec![span("▲ Not seen ", theme::bold(theme::WARNING))];
    let words = |spot: &crate::domain::BlindSpot| {
        cx.localised(vec![strong(&spot.source), plain(format!(": {}", spot.reason))])
    };
    let mut lines: Vec<Line> =
        spots.iter().flat_map(|spot| text::hang(label(), words(spot), width)).collect();
    if lines.len() > most {
        let short = |spot| text::fit([label(), words(spot)].concat(), width).into();
        lines = spots.iter().map(short).collect();
    }
    if lines.len() > most {
        let mut names: Vec<_> = spots.iter().map(|spot| spot.source.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        lines = text::hang(label(), [strong(names.join(", "))], width);
    }
    let investigation = &session.investigation;
    if spots.is_empty() && !investigation.is_running() && investigation.report().is_some() {
        lines.push(faint("No blind spots among these sources.").into());
    }
    for (source, count) in session.recovered.iter().take(1) {
        let missed = counted(*count, "query", "queries");
        let mut offer = vec![span(format!("● {source} is answering. "), theme::GOOD)];
        offer.extend(suggestion(
            "Press ",
            Action::RunMissed,
            &format!(" to run the {missed} it missed."),
        ));
        lines.push(text::fit(offer, width).into());
    }
    if roomy && !lines.is_empty() {
        lines.insert(0, Line::default());
    }
    lines
}

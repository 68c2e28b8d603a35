//! One file that a colleague can open with no access to the sources: gzipped JSON lines, a
//! header and then the events. gzip's checksum finds damage.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read, Write},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{
    agent::check,
    domain::{
        Check, Claim, Decider, Event, EventKind, Investigation, Origin, Progress, Redact, Report,
        Verdict, inert,
    },
    mask::Masker,
};

pub const EXTENSION: &str = "sentinel";
const FORMAT: &str = "sentinel-handoff";
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 256 << 20;
const MAX_EVENT_BYTES: u64 = 8 << 20;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
}

pub fn encode(investigation: &Investigation) -> Result<Vec<u8>> {
    ensure!(investigation.id.is_some(), "there is nothing to hand off yet");
    let mut file = GzEncoder::new(Vec::new(), Compression::fast());
    let header = serde_json::to_vec(&Header { format: FORMAT.to_owned(), version: VERSION })?;
    file.write_all(&header)?;
    let mut size = header.len() as u64;
    for event in &investigation.events {
        let event = Event { kind: disarmed(event.kind.clone()), ..*event };
        let line = format!("\n{}", serde_json::to_string(&event)?);
        size += line.len() as u64;
        ensure!(
            size <= MAX_BYTES,
            "the investigation is larger than a hand-off file's limit of 256 MiB; export its postmortem"
        );
        file.write_all(line.as_bytes())?;
    }
    Ok(file.finish()?)
}

/// No path of the sender's machine, and nothing that could be approved or run. A proposal
/// keeps the record of what became of it.
fn disarmed(kind: EventKind) -> EventKind {
    match kind {
        EventKind::Started { id, title, origin, profile } => EventKind::Started {
            id,
            title,
            origin: Origin::HandOff { synthetic: origin.is_synthetic() },
            profile,
        },
        EventKind::Proposed(mut proposal) => {
            if let Some(action) = proposal.action.take() {
                proposal.sender_command = Some(action.command);
            }
            proposal.cli_flags.clear();
            EventKind::Proposed(proposal)
        }
        EventKind::Progressed {
            proposal,
            progress: Progress::Approved(Decider::Human(_)),
            when,
        } => {
            let progress = Progress::Approved(Decider::Human("the sender".to_owned()));
            EventKind::Progressed { proposal, progress, when }
        }
        kind => kind,
    }
}

/// The file is not trusted: its text is masked and its claims are checked again. The same file
/// always gets the same id.
pub fn read(file: &Path, masker: &Masker) -> Result<Investigation> {
    let name = file.display();
    ensure!(!file.exists() || file.is_file(), "{name} is not a plain file");
    let unpacked = || {
        let opened = File::open(file).with_context(|| format!("cannot read {name}"))?;
        anyhow::Ok(GzDecoder::new(opened).take(MAX_BYTES + 1))
    };
    // Measured first, so that a file past the limit costs no memory.
    let size = std::io::copy(&mut unpacked()?, &mut std::io::sink()).unwrap_or_default();
    ensure!(size <= MAX_BYTES, "{name} unpacks to more than the limit of 256 MiB");
    let mut lines = BufReader::new(unpacked()?);
    let mut next_line = || -> Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        (&mut lines).take(MAX_EVENT_BYTES).read_until(b'\n', &mut line)?;
        ensure!((line.len() as u64) < MAX_EVENT_BYTES, "an event is past the limit of 8 MiB");
        Ok(Some(line).filter(|line| !line.is_empty()))
    };
    let header =
        next_line().ok().flatten().and_then(|line| serde_json::from_slice::<Header>(&line).ok());
    match header.filter(|header| header.format == FORMAT) {
        None => bail!(
            "{name} is not a hand-off file, or it is damaged; `sentinel export --handoff` writes one"
        ),
        Some(Header { version, .. }) => ensure!(
            version <= VERSION,
            "a newer sentinel wrote {name} (format {version}); upgrade sentinel"
        ),
    }
    let mut replay = || -> Result<Investigation> {
        let (mut investigation, mut hash) = (Investigation::default(), Sha256::new());
        while let Some(line) = next_line()? {
            hash.update(&line);
            let event = received(serde_json::from_slice(&line)?, &investigation, masker)?;
            investigation.apply(event);
        }
        ensure!(investigation.id.is_some(), "it holds no investigation");
        investigation.id = Some(format!("handoff-{}", &hex::encode(hash.finalize())[..8]).into());
        Ok(investigation)
    };
    replay().with_context(|| format!("{name} is damaged; ask for it again"))
}

fn received(mut event: Value, so_far: &Investigation, masker: &Masker) -> Result<Event> {
    defuse(&mut event);
    let Event { seq, at, kind } = serde_json::from_value(event)?;
    let in_order = match &kind {
        EventKind::Gathered(evidence) => evidence.id.0 as usize == so_far.evidence.len() + 1,
        EventKind::Ended { began, .. } => *began < seq,
        _ => true,
    };
    ensure!(in_order && seq.0 as usize == so_far.events.len(), "event {} is out of order", seq.0);
    let mut kind = disarmed(kind);
    kind.redact(masker);
    if let EventKind::Reported(report) = &mut kind {
        check_again(report, so_far, masker);
    }
    Ok(Event { seq, at, kind })
}

fn check_again(report: &mut Report, investigation: &Investigation, masker: &Masker) {
    let unsupported = |report: &Report| {
        report.claims.iter().filter(|claim| claim.check == Check::Unsupported).count()
    };
    let admitted = unsupported(report);
    report.claims = check::claims(&report.answer, investigation);
    // The analyst's own conclusions, such as its confidence, are in no evidence.
    let conclusions = crate::agent::analyst::write_answer(investigation, masker).claims;
    for conclusion in conclusions.iter().filter(|claim| claim.check == Check::Unchecked) {
        let Some(start) = report.answer.find(&conclusion.text) else { continue };
        let end = start + conclusion.text.len();
        report.claims.retain(|claim| claim.span.start < start || claim.span.end > end);
        report.claims.push(Claim { span: start..end, ..conclusion.clone() });
    }
    report.claims.sort_by_key(|claim| claim.span.start);
    if unsupported(report) > admitted {
        report.verdict = Verdict::Inconclusive;
    }
}

/// Names that are ours in a local record, such as a source's, come from outside here.
fn defuse(value: &mut Value) {
    match value {
        Value::String(text) => *text = inert(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(defuse),
        Value::Object(fields) => {
            fields.retain(|name, _| inert(name) == *name);
            fields.values_mut().for_each(defuse);
        }
        _ => {}
    }
}

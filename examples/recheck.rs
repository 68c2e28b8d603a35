//! Checks every answer in a data folder again, and times the check.
//!
//! `cargo run --release --example recheck -- DATA_DIR [--all]`
//!
//! It lists the unsupported claims, or with `--all` every claim, and exits 1 if there are any.

use std::{collections::BTreeMap, process::ExitCode, time::Instant};

use anyhow::{Context, Result};
use sentinel::{agent::check::claims, domain::Check, store::Store};

fn main() -> Result<ExitCode> {
    let folder = std::env::args().nth(1).context("usage: recheck DATA_DIR [--all]")?;
    let all = std::env::args().any(|argument| argument == "--all");
    let store = Store::open(folder.as_ref())?;
    let (mut counts, mut times) = (BTreeMap::<String, usize>::new(), Vec::new());
    for summary in store.history(u32::MAX)? {
        let investigation = store.load(&summary.id)?;
        let Some(report) = investigation.report() else { continue };
        let timed = || {
            let started = Instant::now();
            (claims(&report.answer, &investigation), started.elapsed())
        };
        // The least of three leaves out most of what other processes took.
        let (found, time) =
            [timed(), timed(), timed()].into_iter().min_by_key(|it| it.1).context("no run")?;
        times.push(time);
        for claim in found {
            *counts.entry(format!("{:?}", claim.check)).or_default() += 1;
            if all || claim.check == Check::Unsupported {
                let reason =
                    claim.reason.map(|reason| format!("  <- {reason}")).unwrap_or_default();
                println!("{} {:?}: {}{reason}", summary.id, claim.check, claim.text);
            }
        }
    }
    times.sort_unstable();
    let (median, longest) = times.get(times.len() / 2).zip(times.last()).context("no answers")?;
    println!("{} answers, {counts:?}; median {median:.1?}, longest {longest:.1?}", times.len());
    Ok(ExitCode::from(u8::from(counts.contains_key("Unsupported"))))
}

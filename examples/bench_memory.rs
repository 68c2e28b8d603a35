//! Measures recall and the gate's rules: `cargo run --release --example bench_memory INCIDENTS`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::{Context, Result};
use sentinel::{
    actions::{Asker, Gate, Policy},
    config::{Config, read_toml},
    domain::{ActionCall, Confirmation, Investigation, Origin},
    engine::{Engine, Setup},
    memory::{Cue, Memory},
    store::Store,
};

const POLICY: &str = "[[action]]\nname = 'restart'\ncommand = ['true', '{service}']\nparameters.service.type = 'string'\n\
    [[grant]]\nagent = 'bot'\nactions = ['restart']\ntargets = ['*']\nexpires = 2999-01-01T00:00:00Z\n[gate]\nprotected = ['*-db']";

#[derive(serde::Deserialize, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Truth {
    root_cause: String,
    fault: String,
}

#[tokio::main]
async fn main() -> Result<()> {
    let folder = PathBuf::from(std::env::args().nth(1).context("give a folder of scenarios")?);
    let mut cases = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let scenario = entry?.path();
        if let Ok(truth) = read_toml::<Truth>(&scenario.join("expected.toml")) {
            cases.push((investigate(&scenario, &truth).await?, truth));
        }
    }
    let data = tempfile::tempdir()?;
    let memory = Memory(Store::open(data.path())?);
    accuracy(&memory, &cases)?;
    let mut stored = cases.len();
    for size in [1_000, 10_000] {
        for (copy, (case, _)) in (stored..size).zip(cases.iter().cycle()) {
            memory
                .remember(&Investigation { id: Some(copy.to_string().into()), ..case.clone() })?;
        }
        stored = size;
        time(&format!("recall over {size}"), cases.len(), |turn| {
            memory.similar(&Cue::of(&cases[turn].0)).map(drop)
        })?;
    }
    gate(&memory.0)
}

async fn investigate(scenario: &Path, truth: &Truth) -> Result<Investigation> {
    let origin = Origin::Scenario { folder: scenario.to_string_lossy().into_owned() };
    let investigation = Engine::start(&Setup { origin, ..Setup::default() })?
        .ask(String::new(), None, |_| {})
        .await?;
    let confirmed = Some(Confirmation {
        cause: truth.root_cause.clone(),
        fix: String::new(),
        ..Confirmation::default()
    });
    Ok(Investigation { confirmed, title: "An incident".to_owned(), ..investigation })
}

/// Every other incident is remembered. A case counts if one of those has its service and fault.
fn accuracy(memory: &Memory, cases: &[(Investigation, Truth)]) -> Result<()> {
    cases.iter().try_for_each(|(case, _)| memory.remember(case))?;
    let truths: BTreeMap<_, _> =
        cases.iter().filter_map(|(case, truth)| Some((case.id.clone()?, truth))).collect();
    let (mut found, mut total) = (0, 0);
    for (case, truth) in cases
        .iter()
        .filter(|(_, truth)| truths.values().filter(|other| **other == truth).count() > 1)
    {
        total += 1;
        found += usize::from(
            memory.similar(&Cue::of(case))?.iter().any(|recalled| truths[&recalled.id] == truth),
        );
    }
    println!("same service and fault in the top three: {found} of {total}");
    Ok(())
}

fn gate(store: &Store) -> Result<()> {
    let policy = Policy::new(&Config::parse(POLICY, Path::new("config.toml"))?)?;
    let gate = Gate::open(policy.clone().into(), store, &Default::default())?;
    let call = ActionCall {
        action: "restart".into(),
        parameters: [("service".into(), "web".into())].into(),
    };
    let asker = Asker::new("bot".into());
    time("scope and rule layers", 1000, |_| {
        gate.objections(&policy.plan(&call, None)?, &asker).map(drop)
    })
}

fn time(what: &str, turns: usize, work: impl Fn(usize) -> Result<()>) -> Result<()> {
    let timed = |turn| {
        let started = Instant::now();
        work(turn).map(|()| started.elapsed())
    };
    let mut times = (0..turns).map(timed).collect::<Result<Vec<_>>>()?;
    times.sort();
    println!("{what}: median {:.2?}, worst {:.2?}", times[turns / 2], times[turns - 1]);
    Ok(())
}

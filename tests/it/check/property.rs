//! True claims from the evidence of the bundled scenarios, in many wordings, and corrupted copies.

use std::collections::BTreeMap;

use fastrand::Rng;
use sentinel::{
    agent::check::claims,
    domain::{Check, Claim, Investigation, Origin},
    engine::{Engine, Setup},
    sources::scenario::Scenario,
};

use super::facts::{self, Fact};

const CLAIMS_PER_SCENARIO: usize = 170;

async fn investigations() -> Vec<Investigation> {
    let mut all = Vec::new();
    for (name, _) in Scenario::list_bundled() {
        let mut engine =
            Engine::start(&Setup { origin: Origin::Demo { name }, ..Setup::default() }).unwrap();
        all.push(engine.ask(String::new(), None, |_| {}).await.unwrap());
    }
    all
}

fn worded(fact: &Fact, wording: &str, random: &mut Rng) -> String {
    let fill = |text: String, (key, part): (&char, &facts::Part)| {
        text.replace(&format!("{{{key}}}"), &part.spell(random))
    };
    fact.parts.iter().fold(wording.replace('⏎', "\n"), fill)
}

#[derive(Default, Debug)]
struct Tally {
    true_ones: usize,
    verified: usize,
    flagged: usize,
    /// By what was corrupted: how many were caught, and of how many.
    corrupted: BTreeMap<&'static str, (usize, usize)>,
}

/// Each line of `wordings` is a kind of fact, a space, and a way to say it.
fn measure(runs: &[Investigation], wordings: &str) -> Tally {
    let wordings: Vec<_> = wordings.lines().filter_map(|line| line.split_once(' ')).collect();
    let seed = std::env::var("SENTINEL_SEED").map_or(7, |seed| seed.parse().unwrap());
    let (mut tally, mut random) = (Tally::default(), Rng::with_seed(seed));
    for run in runs {
        let facts: Vec<_> = run.evidence.iter().flat_map(|evidence| facts::of(evidence)).collect();
        for _ in 0..CLAIMS_PER_SCENARIO {
            let &(kind, wording) = random.choice(&wordings).unwrap();
            let fitting: Vec<_> = facts.iter().filter(|fact| fact.kind == kind).collect();
            let Some(fact) = random.choice(fitting) else { continue };
            let answer = worded(fact, wording, &mut random);
            let found = claims(&answer, run);
            let flag = found.iter().find_map(|claim| claim.reason.as_ref());
            tally.true_ones += 1;
            tally.flagged += usize::from(flag.is_some());
            tally.verified +=
                usize::from(flag.is_none() && found.iter().any(|it| it.check == Check::Verified));
            flag.inspect(|reason| println!("flagged: {answer:?}: {reason}"));

            let used: Vec<_> =
                fact.parts.keys().filter(|key| wording.contains(&format!("{{{key}}}"))).collect();
            let (mut copy, key) = (fact.clone(), *random.choice(&used).unwrap());
            let (what, part) = fact.parts[key].corrupt(run, &mut random);
            copy.parts.insert(*key, part);
            // Two services may well have the same figure, and then the copy is true too.
            let same = |it: &&Fact| {
                it.kind == kind && used.iter().all(|key| it.parts[key].resembles(&copy.parts[key]))
            };
            if facts.iter().any(|it| same(&it)) {
                continue;
            }
            let answer = worded(&copy, wording, &mut random);
            let caught = claims(&answer, run).iter().any(|claim| claim.check == Check::Unsupported);
            let counts = tally.corrupted.entry(what).or_default();
            *counts = (counts.0 + usize::from(caught), counts.1 + 1);
            if !caught {
                println!("missed ({what}): {answer:?}");
            }
        }
    }
    println!("{tally:?}");
    tally
}

/// What a model writes when it repeats the line of one service's series.
fn copied_from_digests(run: &Investigation) -> Vec<Claim> {
    let line = regex::Regex::new(
        r#"(?m)^\{[^}\n]*?\b(?:service|workload|job)="([^"]+)"[^}\n]*\}: ([^;\n]+)"#,
    )
    .unwrap();
    let mut found = Vec::new();
    for evidence in &run.evidence {
        for said in line.captures_iter(&evidence.digest) {
            found.extend(claims(&format!("{} {} [{}].", &said[1], &said[2], evidence.id), run));
        }
    }
    found
}

#[tokio::test]
async fn corrupted_claims_are_caught_and_true_ones_pass() {
    let runs = investigations().await;

    let copied: Vec<_> = runs.iter().flat_map(copied_from_digests).collect();
    let flagged: Vec<_> = copied.iter().filter(|claim| claim.reason.is_some()).collect();
    println!(
        "{} of {} digest lines are flagged: {:#?}",
        flagged.len(),
        copied.len(),
        Vec::from_iter(flagged.iter().map(|it| (&it.text, &it.reason)))
    );
    let tallies = [include_str!("wordings/first.txt"), include_str!("wordings/second.txt")]
        .map(|it| measure(&runs, it));
    let own = runs.iter().filter_map(Investigation::report).flat_map(|report| &report.claims);
    assert_eq!(Vec::from_iter(own.filter(|claim| claim.reason.is_some())), Vec::<&Claim>::new());
    assert!(copied.len() > 100 && flagged.len() * 100 <= copied.len() * 3);
    let counts = tallies.iter().flat_map(|tally| tally.corrupted.values());
    let (caught, corrupted) = counts.fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    assert!(corrupted > 1000 && caught * 100 >= corrupted * 98);
    for tally in tallies {
        assert!(tally.flagged * 100 <= tally.true_ones * 3);
        assert!(tally.verified * 100 >= tally.true_ones * 90);
    }
}

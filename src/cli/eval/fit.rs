//! `sentinel eval --fit`: fits the model, and scores it by leaving one system out.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};

use super::{expected::Expected, scores::Case, select_scenario};
use crate::{
    agent::sweep,
    analysis::{
        diagnosis::diagnose,
        infer::{
            Evaluation,
            fit::{Example, fit_weights},
            model::Model,
        },
        input::AnalysisInput,
    },
    domain::{EvidenceId, Investigation, Profile, Verdict},
    engine::{Setup, Workspace},
};

/// `cause_found` must be right this often on the systems that were left out.
const MIN_PRECISION: f64 = 0.95;
/// The lowest threshold for `cause_found`, in per cent.
const MIN_THRESHOLD_PERCENT: u8 = 60;

struct Sample<'a> {
    directory: &'a Path,
    expected: &'a Expected,
    input: AnalysisInput,
    seconds: f64,
    entity_names: BTreeSet<String>,
    examples: Vec<Example>,
}

/// Writes the model fitted on all of `labelled` to `output_file`, and returns each case as scored
/// by a model that was fitted without its system.
pub async fn fit_model(
    setup: &Setup,
    labelled: &[(Expected, PathBuf)],
    job_count: usize,
    output_file: &Path,
) -> Result<Vec<Case>> {
    let loads =
        stream::iter(labelled).map(|(expected, directory)| load_sample(setup, directory, expected));
    let mut samples: Vec<_> = loads.buffered(job_count).try_collect().await?;
    let systems = assign_systems(&samples);
    // A system with many recordings must not outvote the others.
    let mean_size = samples.len() as f64 / systems.iter().collect::<BTreeSet<_>>().len() as f64;
    for (sample, system) in samples.iter_mut().zip(&systems) {
        let size = systems.iter().filter(|other| *other == system).count() as f64;
        sample
            .examples
            .iter_mut()
            .for_each(|example| example.weight = (mean_size / size).sqrt().min(2.0));
    }
    let fit = |excluded: Option<usize>| {
        let included =
            samples.iter().zip(&systems).filter(|(_, system)| Some(**system) != excluded);
        let examples: Vec<_> = included.flat_map(|(sample, _)| &sample.examples).collect();
        Model { min_cause_confidence: 0.0, weights: fit_weights(&examples) }
    };
    let system_count = systems.iter().max().map_or(0, |last| last + 1);
    let mut models: Vec<_> = (0..system_count).map(|system| fit(Some(system))).collect();
    let score_all = |models: &[Model]| -> Vec<Case> {
        samples
            .iter()
            .zip(&systems)
            .map(|(sample, system)| score_sample(sample, &models[*system]))
            .collect()
    };
    let unthresholded = score_all(&models);
    // The threshold of a system that is left out is chosen on the other systems too.
    let choose = |excluded: Option<usize>| {
        let included =
            unthresholded.iter().zip(&systems).filter(|(_, system)| Some(**system) != excluded);
        choose_threshold(&included.map(|(case, _)| case).collect::<Vec<_>>())
    };
    for (system, model) in models.iter_mut().enumerate() {
        model.min_cause_confidence = choose(Some(system));
    }
    let model = Model { min_cause_confidence: choose(None), ..fit(None) };
    let header = format!(
        "# Written by `sentinel eval --fit`, from {} scenarios of {system_count} systems.\n",
        samples.len()
    );
    std::fs::write(output_file, header + &toml::to_string(&model)?)
        .with_context(|| format!("cannot write {}", output_file.display()))?;
    Ok(score_all(&models))
}

async fn load_sample<'a>(
    setup: &Setup,
    directory: &'a Path,
    expected: &'a Expected,
) -> Result<Sample<'a>> {
    let started = Instant::now();
    let (workspace, _notices) =
        Workspace::open(&select_scenario(setup, directory), Investigation::default())
            .with_context(|| format!("cannot open scenario {}", directory.display()))?;
    let inquiry = workspace.inquire("", None).await?;
    let (findings, input) =
        sweep::run_with_input(workspace.collector(), &inquiry, &Profile::default()).await;
    let seconds = started.elapsed().as_secs_f64();
    let examples = build_examples(&Evaluation::new(&input), expected);
    Ok(Sample {
        directory,
        expected,
        input,
        seconds,
        entity_names: findings.services.into_iter().collect(),
        examples,
    })
}

/// Returns the choice of an entity and, where it is labelled, the choice of its fault type.
fn build_examples(evaluation: &Evaluation, expected: &Expected) -> Vec<Example> {
    let candidates = &evaluation.candidates;
    let is_cause = |index: &usize| {
        expected.accepts_name(&evaluation.found.topology.get(candidates[*index].entity).name)
    };
    let causes: Vec<_> = (0..candidates.len()).filter(is_cause).collect();
    let typed = causes.iter().filter_map(|index| {
        let (types, alternatives): (Vec<_>, Vec<_>) =
            candidates[*index].fault_types.iter().cloned().unzip();
        let accepted: Vec<_> =
            (0..types.len()).filter(|index| expected.accepts_fault_type(&types[*index])).collect();
        let unknown = types.iter().position(|fault_type| fault_type.is_unknown());
        let accepted = if accepted.is_empty() { vec![unknown?] } else { accepted };
        expected.fault_type.is_some().then_some(Example { alternatives, accepted, weight: 1.0 })
    });
    let mut examples: Vec<_> = typed.take(1).collect();
    let accepted = match (&expected.root_cause, causes.is_empty()) {
        (None, _) => vec![candidates.len() + 1],
        (Some(_), true) => vec![candidates.len()],
        (Some(_), false) => causes,
    };
    examples.push(Example {
        alternatives: evaluation.list_alternatives().cloned().collect(),
        accepted,
        weight: 1.0,
    });
    examples
}

/// Returns a system number for each sample. Samples of one group, or with half of their entities'
/// names in common, record the same system.
fn assign_systems(samples: &[Sample]) -> Vec<usize> {
    let groups: Vec<_> =
        samples.iter().map(|sample| Case::new(sample.directory, sample.expected).group).collect();
    let is_same_system = |a: usize, b: usize| {
        let (first, second) = (&samples[a], &samples[b]);
        let shared_count = first.entity_names.intersection(&second.entity_names).count();
        // A group of false pages may be drawn from several systems.
        let are_incidents =
            first.expected.root_cause.is_some() && second.expected.root_cause.is_some();
        2 * shared_count > first.entity_names.len().max(second.entity_names.len())
            || are_incidents && groups[a] == groups[b]
    };
    let mut systems: Vec<Option<usize>> = vec![None; samples.len()];
    let mut system_count = 0;
    while let Some(seed) = systems.iter().position(Option::is_none) {
        let mut pending = vec![seed];
        systems[seed] = Some(system_count);
        while let Some(member) = pending.pop() {
            for (other, system) in systems.iter_mut().enumerate() {
                if system.is_none() && is_same_system(member, other) {
                    *system = Some(system_count);
                    pending.push(other);
                }
            }
        }
        system_count += 1;
    }
    systems.into_iter().flatten().collect()
}

fn score_sample(sample: &Sample, model: &Model) -> Case {
    let findings = diagnose(&sample.input, model, &mut |_, _| EvidenceId(0)).findings;
    let mut case = Case::new(sample.directory, sample.expected);
    case.seconds = sample.seconds;
    case.grade(findings.verdict, &findings.suspects, sample.expected);
    case
}

/// Returns the lowest confidence from which the causes announced in `cases` are precise enough.
fn choose_threshold(cases: &[&Case]) -> f64 {
    let is_precise = |threshold: &f64| {
        let announced = cases.iter().filter(|case| {
            case.verdict == Verdict::CauseFound && case.confidence >= Some(*threshold)
        });
        let (right, wrong): (Vec<&&Case>, Vec<_>) =
            announced.partition(|case| case.rank == Some(1));
        right.len() as f64 >= MIN_PRECISION * (right.len() + wrong.len()) as f64
    };
    (MIN_THRESHOLD_PERCENT..100)
        .map(|percent| f64::from(percent) / 100.0)
        .find(is_precise)
        .unwrap_or(0.99)
}

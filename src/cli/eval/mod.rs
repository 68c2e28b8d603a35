//! `sentinel eval`: scores scenarios against their known causes, and fits the analyst's model.

mod expected;
mod fit;
mod scores;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    time::Instant,
};

use anyhow::Result;
use futures::{StreamExt, stream};

use super::{Options, print};
use crate::{
    domain::{Check, Investigation, Origin},
    engine::{Engine, Setup},
};
use expected::{Expected, find_scenarios};
use scores::{Case, Scores};

#[derive(clap::Args)]
pub struct Args {
    /// Scenarios with an expected.toml, or directories of them
    #[arg(value_name = "DIR", required = true)]
    directories: Vec<PathBuf>,
    /// Print every case and score as JSON
    #[arg(long)]
    json: bool,
    /// Scenarios to run at once; more than one inflates their times
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    jobs: u8,
    /// Fit the analyst's weights and write them to FILE; score each system with weights fitted on the others
    #[arg(long, value_name = "FILE")]
    fit: Option<PathBuf>,
}

pub async fn run(args: Args, options: &Options) -> Result<ExitCode> {
    // With no store, a run neither joins the history nor is helped by it.
    let setup = Setup { data_dir: None, ..options.setup()? };
    let mut labelled = Vec::new();
    for directory in &args.directories {
        for scenario in find_scenarios(directory)? {
            labelled.push((Expected::load(&scenario)?, scenario));
        }
    }
    let report_progress = |case: &Case| eprintln!("{}", crate::domain::inert(&case.format_line()));
    let cases: Vec<Case> = match &args.fit {
        Some(output_file) => {
            let cases = fit::fit_model(&setup, &labelled, args.jobs.into(), output_file).await?;
            cases.into_iter().inspect(report_progress).collect()
        }
        None => {
            let runs = stream::iter(&labelled)
                .map(|(expected, directory)| score_scenario(&setup, directory, expected));
            runs.buffered(args.jobs.into()).inspect(report_progress).collect().await
        }
    };
    let scores = Scores::new(cases);
    let printed = print(&match (args.json, setup.config.providers.is_empty()) {
        (true, _) => serde_json::to_string_pretty(&scores)?,
        (false, true) => scores.format_tables(),
        (false, false) => format!("{}\n\n{}", scores.format_tables(), scores.format_authors()),
    })?;
    Ok(if scores.cases.iter().any(|case| case.error.is_some()) {
        ExitCode::FAILURE
    } else {
        printed
    })
}

async fn score_scenario(setup: &Setup, directory: &Path, expected: &Expected) -> Case {
    let mut case = Case::new(directory, expected);
    let started = Instant::now();
    let result = investigate(&select_scenario(setup, directory)).await;
    case.seconds = started.elapsed().as_secs_f64();
    match result {
        Err(error) => case.error = Some(format!("{error:#}")),
        Ok(investigation) => {
            case.tokens = investigation
                .usage()
                .values()
                .map(|usage| usage.input_tokens + usage.output_tokens)
                .sum();
            if let Some(report) = investigation.report() {
                case.grade(report.verdict, &report.suspects, expected);
                case.answered_by = report.answered_by.to_string();
                let unsupported =
                    report.claims.iter().filter(|claim| claim.check == Check::Unsupported);
                case.unsupported_claims = unsupported.map(|claim| claim.text.clone()).collect();
            }
        }
    }
    case
}

fn select_scenario(setup: &Setup, directory: &Path) -> Setup {
    Setup {
        origin: Origin::Scenario { folder: directory.to_string_lossy().into_owned() },
        ..setup.clone()
    }
}

async fn investigate(setup: &Setup) -> Result<Investigation> {
    let mut engine = Engine::start(setup)?;
    let investigation = engine.ask(String::new(), None, |_| {}).await;
    engine.close().await;
    investigation
}

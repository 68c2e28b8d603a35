//! `sentinel learn`: turns failed investigations into regression cases and fixes.

use std::{fmt::Display, process::ExitCode};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::{Options, print};
use crate::{
    domain::{Expectation, ProfileVersion, Truth},
    learn::{Learner, Progress, Tested},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Learn from these investigations only, demos included [default: every run that is no demo]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Also have a model grade the latest 20 runs
    #[arg(long)]
    review: bool,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Say what an investigation should have found, or confirm what it did find
    Correct {
        /// [default: the latest]
        id: Option<String>,
        #[command(flatten)]
        said: Said,
    },
    /// List the latest runs with their grades
    Runs {
        /// How many to grade
        #[arg(long, default_value_t = 50)]
        limit: u32,
    },
    /// List the regression cases
    Cases,
    /// Run every case on the active profile; exits 1 if any fails
    Test {
        /// Run each case's variants too
        #[arg(long)]
        variants: bool,
    },
    /// Delete a case and its telemetry
    Forget { case: String },
    /// List the profile versions; the active one has a *
    Profiles,
    /// Show what a profile version changed
    Diff {
        /// [default: the active one]
        #[arg(id = "profile", value_name = "VERSION")]
        version: Option<u32>,
        /// The version to compare it with [default: its parent]
        #[arg(long, value_name = "VERSION")]
        from: Option<u32>,
    },
    /// Make another profile version active
    Rollback {
        /// [default: the parent of the active one]
        #[arg(id = "profile", value_name = "VERSION")]
        version: Option<u32>,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Said {
    /// The service that was at fault
    #[arg(long, value_name = "NAME")]
    cause: Option<String>,
    /// Nothing was wrong
    #[arg(long, conflicts_with = "cause")]
    no_fault: bool,
    /// Words that no answer should hold; repeat for more
    #[arg(long, value_name = "TEXT")]
    never_say: Vec<String>,
}

pub async fn run(args: Args, options: &Options) -> Result<ExitCode> {
    let (learner, store) = (Learner::open(&options.setup()?)?, options.store()?);
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}")?;
    let bar =
        ProgressBar::new(0).with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    let observe = |Progress { doing, done, total }| {
        bar.set_message(doing);
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    };
    let output = Output { json: args.json, bar: &bar };
    let Some(action) = args.action else {
        let named: Vec<_> =
            args.ids.iter().map(|id| store.find(Some(id))).collect::<Result<_>>()?;
        let outcomes = learner.learn(&named, args.review, &observe).await?;
        let hint = "Nothing to learn. If a report was wrong, say so: sentinel learn correct [ID] --cause NAME";
        return output.list(&outcomes, hint);
    };
    match action {
        Action::Correct { id, said: Said { cause, no_fault, never_say } } => {
            let truth = cause.map(Truth::Cause).or(no_fault.then_some(Truth::NoFault));
            let id = store.find(id.as_deref())?;
            let graded = learner.correct(&id, Expectation { truth, never_say, reviewed: false })?;
            let mut arguments = vec!["learn"];
            arguments.extend(graded.summary.origin.is_synthetic().then_some(id.as_str()));
            let command = crate::actions::format_command(&arguments, &options.list_flags()?);
            output.one(&graded, &format!("{graded}\nRun `{command}` when the incident is over."))
        }
        Action::Runs { limit } => output.list(&learner.runs(limit)?, "No investigations yet."),
        Action::Cases => output.list(&learner.cases()?, "No cases yet."),
        Action::Test { variants } => {
            let tested = learner.test(variants, &observe).await?;
            let printed = output.list(&tested, "No cases yet.")?;
            Ok(if tested.iter().all(Tested::passes) { printed } else { ExitCode::FAILURE })
        }
        Action::Forget { case } => {
            learner.forget(&case.as_str().into())?;
            output.one(&case, &format!("Case {case} is deleted."))
        }
        Action::Profiles => output.list(&learner.versions()?, ""),
        Action::Diff { version, from } => {
            let lines = learner.diff(from.map(ProfileVersion), version.map(ProfileVersion))?;
            output.list(&lines, "No difference.")
        }
        Action::Rollback { version } => {
            let active = learner.roll_back(version.map(ProfileVersion))?;
            output.one(&active, &format!("Profile version {} is now active.", active.0))
        }
    }
}

struct Output<'a> {
    json: bool,
    bar: &'a ProgressBar,
}

impl Output<'_> {
    fn one(&self, value: &impl Serialize, text: &str) -> Result<ExitCode> {
        self.bar.finish_and_clear();
        if self.json { print(&serde_json::to_string_pretty(value)?) } else { print(text) }
    }

    fn list(&self, items: &[impl Serialize + Display], if_empty: &str) -> Result<ExitCode> {
        let lines: String = items.iter().map(|item| format!("{item}\n")).collect();
        self.one(&items, if items.is_empty() { if_empty } else { &lines })
    }
}

//! `sentinel patterns`: the template miner, on its own.

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail, ensure};

use super::{Options, print};
use crate::{
    analysis::{digest::logs::counted, patterns::Assigner},
    domain::{Data, Level, LogPatterns, Masked, Query, Request, Scope, Timestamp, Window, inert},
    sources::{
        Backend,
        logs::{LogFiles, LogInput, Zone},
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// Log files, plain or gzipped, or folders of them; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print a pattern id for each input line, taking every line as a message; takes no folder
    #[arg(long)]
    assign: bool,
    /// Print the patterns as JSON, with their counts over time and an example of each
    #[arg(long, conflicts_with = "assign")]
    json: bool,
}

pub async fn run(args: Args, options: &Options) -> Result<ExitCode> {
    let stdins = args.files.iter().filter(|file| file.as_os_str() == "-");
    ensure!(stdins.count() <= 1, "`-` is given twice, and standard input can be read only once");
    if args.assign {
        return assign(args.files);
    }
    let (mut pipes, mut paths) = (Vec::new(), Vec::new());
    for file in args.files {
        match pipe(&file)? {
            Some(pipe) => pipes.push(pipe),
            None => paths.push(file),
        }
    }
    let setup = options.setup()?;
    let masker = setup.masker(setup.open_store().ok().as_ref())?;
    let request = Request {
        query: Query::LogPatterns { service: None },
        window: Window { start: Timestamp::UNIX_EPOCH, end: "2100-01-01T00:00:00Z".parse()? },
        scope: Scope(options.scope.iter().cloned().collect()),
    };
    let reading = LogFiles::new(pipes, Zone::default(), &masker).and(paths).read(&request).await?;
    let Data::Patterns(patterns) = Masked::new(reading.data, &masker).into_inner() else {
        bail!("no patterns were mined")
    };
    let gaps = reading.gaps.join("; ");
    if !gaps.is_empty() {
        ensure!(patterns.total_lines > 0, "{}", inert(&gaps));
        eprintln!("sentinel: {}", inert(&gaps));
    }
    print(&if args.json { serde_json::to_string_pretty(&patterns)? } else { listing(&patterns) })
}

/// `None` for a file or a folder.
fn pipe(file: &Path) -> Result<Option<LogInput>> {
    if file.as_os_str() == "-" {
        return Ok(Some(LogInput::pipe(None)));
    }
    let kind = file.metadata().with_context(|| unreadable(file))?.file_type();
    Ok((!kind.is_file() && !kind.is_dir()).then(|| LogInput::pipe(Some(file.to_owned()))))
}

fn unreadable(file: &Path) -> String {
    format!("cannot read {}", file.display())
}

fn assign(files: Vec<PathBuf>) -> Result<ExitCode> {
    let mut assigner = Assigner::default();
    for file in files {
        let input = pipe(&file)?.unwrap_or_else(|| LogInput::file(file.clone()));
        let add = |line: &str| assigner.add(line).map_err(io::Error::other);
        input.each_line(add).with_context(|| unreadable(&file))?;
    }
    let mut output = BufWriter::new(io::stdout().lock());
    assigner.finish().try_for_each(|id| writeln!(output, "{id}"))?;
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn listing(mined: &LogPatterns) -> String {
    let width = mined
        .patterns
        .iter()
        .map(|pattern| pattern.service.chars().count())
        .max()
        .unwrap_or(0)
        .min(32);
    let rows = mined.patterns.iter().map(|pattern| {
        let level = if pattern.level == Level::Unknown {
            "-".to_owned()
        } else {
            pattern.level.to_string()
        };
        format!(
            "{:>9}  {level:5}  {:width$}  {}\n",
            pattern.count,
            pattern.service,
            pattern.format_template()
        )
    });
    let totals =
        [counted(mined.total_lines, "line"), counted(mined.total_patterns as u64, "pattern")];
    rows.collect::<String>() + &totals.join(", ")
}

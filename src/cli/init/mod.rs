//! `sentinel init`: a commented configuration, from flags or a few questions.

mod template;

use std::{io::Write, path::Path, process::ExitCode};

use anyhow::{Context, Result, ensure};

use super::{Options, is_interactive, print};
use crate::{
    actions::shell_word,
    config::{Config, default_config_file},
    export::write_file,
    mask::Masker,
    sources,
};
use template::{Provider, Source};

#[derive(clap::Args)]
pub struct Args {
    /// Any other source: loki=URL, kubernetes=CONTEXT, git=DIR; repeat for more
    #[arg(long, value_name = "KIND=WHERE")]
    source: Vec<String>,
    /// The variable that holds the key for --llm
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
    /// Replace an existing file
    #[arg(long)]
    force: bool,
}

pub async fn run(args: Args, options: &Options) -> Result<ExitCode> {
    let file = options.config.clone().or_else(default_config_file);
    let file = file.context("there is no config folder; name a file with --config")?;
    ensure!(
        args.force || !file.exists(),
        "{} exists; edit it, or replace it with --force",
        file.display()
    );
    let (mut sources, mut provider) = from_flags(&args, options)?;
    if sources.is_empty() && provider.is_none() && is_interactive() {
        (sources, provider) = tokio::task::spawn_blocking(from_questions).await??;
    }
    let text = template::render(&sources, provider.as_ref(), &options.scope);
    validate(&text).context("nothing was written")?;
    if let Some(folder) = file.parent() {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
    }
    write_file(&file, text.as_bytes(), args.force)?;
    let flag = options
        .config
        .as_ref()
        .map(|file| format!(" --config {}", shell_word(&file.to_string_lossy())));
    let next = if sources.is_empty() { "Add a source to it" } else { "Add any credentials to it" };
    print(&format!(
        "Wrote {}.\n{next}, then run: sentinel doctor{}",
        file.display(),
        flag.unwrap_or_default()
    ))
}

fn from_flags(args: &Args, options: &Options) -> Result<(Vec<Source>, Option<Provider>)> {
    let mut given = Vec::new();
    given.extend(options.prometheus.iter().map(|url| ("prometheus", url.as_str())));
    given.extend(options.alertmanager.iter().map(|url| ("alertmanager", url.as_str())));
    given.extend(options.logs.iter().map(|path| ("files", path.as_str())));
    given.extend(options.runbooks.iter().map(|path| ("runbooks", path.as_str())));
    given.extend(args.source.iter().map(|text| kind_and_place(text)));
    let sources = given.into_iter().map(|(kind, place)| Source::new(kind, place));
    let provider = options.llm.as_deref().zip(options.model.as_deref());
    ensure!(provider.is_some() || args.api_key_env.is_none(), "--api-key-env goes with --llm");
    let provider = provider.map(|(at, model)| Provider::new(at, model, args.api_key_env.clone()));
    Ok((sources.collect::<Result<_>>()?, provider.transpose()?))
}

fn kind_and_place(text: &str) -> (&str, &str) {
    text.split_once('=').map_or((text.trim(), ""), |(kind, place)| (kind.trim(), place.trim()))
}

fn from_questions() -> Result<(Vec<Source>, Option<Provider>)> {
    const USUAL: [(&str, &str); 5] = [
        ("prometheus", "Prometheus URL"),
        ("alertmanager", "Alertmanager URL"),
        ("files", "Log file, folder or glob"),
        ("kubernetes", "Kubernetes context"),
        ("runbooks", "Folder of Markdown runbooks"),
    ];
    eprintln!("Press Enter to skip a question.");
    let mut sources = Vec::new();
    for (kind, question) in USUAL {
        sources.extend(ask(question, |place| Source::new(kind, place))?);
    }
    let other = |text: &str| {
        let (kind, place) = kind_and_place(text);
        Source::new(kind, place)
    };
    while let Some(source) = ask("Another source, such as loki=URL or jaeger=URL", other)? {
        sources.push(source);
    }
    let text = |text: &str| Ok(text.to_owned());
    let question =
        "Model provider, which will see masked telemetry (a preset such as openai, or a URL)";
    let Some(endpoint) = ask(question, |at| Provider::new(at, "any", None).and(text(at)))? else {
        return Ok((sources, None));
    };
    let Some(model) = ask("Model", text)? else { return Ok((sources, None)) };
    let keyed = |name: &str| Provider::new(&endpoint, &model, Some(name.to_owned()));
    let provider = ask("Name of the variable that holds its key, if not the usual one", keyed)?;
    Ok((sources, Some(provider.map_or_else(|| Provider::new(&endpoint, &model, None), Ok)?)))
}

/// Asks until the answer is good or empty.
fn ask<T>(question: &str, read: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
    loop {
        eprint!("{question}: ");
        std::io::stderr().flush()?;
        let mut line = String::new();
        std::io::stdin().read_line(&mut line)?;
        if line.trim().is_empty() {
            return Ok(None);
        }
        match read(line.trim()) {
            Ok(answer) => return Ok(Some(answer)),
            Err(error) => eprintln!("  {}", crate::domain::inert(&format!("{error:#}"))),
        }
    }
}

/// The file is read back as any other command would read it.
fn validate(text: &str) -> Result<()> {
    let config = Config::parse(text, Path::new("the new file"))?;
    let masker = Masker::default();
    config.sources.iter().try_for_each(|source| sources::connect(source, &masker).map(drop))
}

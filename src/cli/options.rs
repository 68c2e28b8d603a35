//! The flags that every subcommand takes.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use chrono::{DateTime, TimeDelta, Utc};

use crate::{
    config::{
        Config, Section, SourceConfig, default_config_file, default_data_dir, parse_duration,
    },
    domain::{Fault, Origin, Timestamp},
    engine::Setup,
    http::with_scheme,
    llm,
};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Sources, models and time")]
pub struct Options {
    /// The configuration file [default: config.toml in your config folder]
    #[arg(long, global = true, env = "SENTINEL_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Recorded telemetry, in place of live sources
    #[arg(long, global = true, value_name = "DIR", conflicts_with_all = ["prometheus", "alertmanager", "logs", "runbooks"])]
    pub scenario: Option<PathBuf>,
    /// A Prometheus to read
    #[arg(long, global = true, value_name = "URL")]
    pub prometheus: Option<String>,
    /// An Alertmanager to read
    #[arg(long, global = true, value_name = "URL")]
    pub alertmanager: Option<String>,
    /// A log file, folder or quoted glob; repeat for more
    #[arg(long, global = true, value_name = "PATH")]
    pub logs: Vec<String>,
    /// A folder of Markdown runbooks
    #[arg(long, global = true, value_name = "DIR")]
    pub runbooks: Option<String>,
    /// An OpenAI-compatible endpoint or a preset's name, in place of the configured providers
    #[arg(long, global = true, value_name = "URL", requires = "model")]
    pub llm: Option<String>,
    /// The model to ask at --llm
    #[arg(long, global = true, value_name = "NAME", requires = "llm")]
    pub model: Option<String>,
    /// Use only the built-in analyst
    #[arg(long, global = true, conflicts_with = "llm")]
    pub no_llm: bool,
    /// Start from the alert with this name
    #[arg(long, global = true, value_name = "NAME")]
    pub alert: Option<String>,
    /// Leave this suspect out of the ranking; repeat for more
    #[arg(long, global = true, value_name = "NAME")]
    pub dismiss: Vec<String>,
    /// Keep to this environment, cluster or namespace; repeat for more
    #[arg(long, global = true, value_name = "LABEL=VALUE", value_parser = pair)]
    pub scope: Vec<(String, String)>,
    /// Investigate as of this time: 2027-01-02T03:14:00Z, or "2h ago"
    #[arg(long, global = true, value_name = "TIME", value_parser = time)]
    pub at: Option<Timestamp>,
    /// How far back to look, healthy baseline included [default: 1h, widened as needed]
    #[arg(long, global = true, value_name = "DURATION", value_parser = parse_duration)]
    pub since: Option<TimeDelta>,
    /// Inject kill, hang, slow or flap into a source, a provider or all `providers`
    #[arg(long, global = true, value_name = "NAME=FAULT", value_parser = fault, value_delimiter = ',')]
    pub chaos: Vec<(String, Fault)>,
}

impl Options {
    /// The configuration with the flags applied. A flag's source replaces one of the same name.
    pub fn setup(&self) -> Result<Setup> {
        let mut config = Config::load(self.config.as_deref())?;
        if let Some(file) = self.config.clone().or_else(default_config_file) {
            crate::packs::load_user_packs(&file.with_file_name("packs"))?;
        }
        for source in self.sources()? {
            config.sources.retain(|configured| configured.name != source.name);
            config.sources.push(source);
        }
        if self.no_llm {
            config.providers.clear();
        }
        config.providers = self.provider().map_or(config.providers, |provider| vec![provider]);
        config.scope.0.extend(self.scope.iter().cloned());
        let origin = match &self.scenario {
            Some(folder) => Origin::Scenario {
                folder: std::path::absolute(folder)?.to_string_lossy().into_owned(),
            },
            None => Origin::Live,
        };
        Ok(Setup {
            config,
            origin,
            data_dir: default_data_dir(),
            at: self.at,
            since: self.since,
            alert: self.alert.clone(),
            chaos: self.chaos.clone(),
            cli_flags: self.list_flags()?,
            dismissed: self.dismiss.clone(),
            ..Setup::default()
        })
    }

    /// Returns the flags that give a later command, in any directory, the same configuration,
    /// sources and model.
    pub fn list_flags(&self) -> Result<Vec<String>> {
        let mut flags = Vec::new();
        let paths = (self.config.iter().map(|path| ("--config", path.as_path())))
            .chain(self.logs.iter().map(|path| ("--logs", path.as_ref())))
            .chain(self.runbooks.iter().map(|path| ("--runbooks", path.as_ref())));
        for (flag, path) in paths {
            let path = std::path::absolute(Section::default().resolve(path))?;
            flags.extend([flag.to_owned(), path.to_string_lossy().into_owned()]);
        }
        for (flag, value) in [
            ("--prometheus", &self.prometheus),
            ("--alertmanager", &self.alertmanager),
            ("--llm", &self.llm),
            ("--model", &self.model),
        ] {
            flags.extend(value.iter().flat_map(|value| [flag.to_owned(), value.clone()]));
        }
        flags.extend(self.no_llm.then(|| "--no-llm".to_owned()));
        Ok(flags)
    }

    /// For commands that only read the store, and should work whatever the configuration says.
    pub fn store(&self) -> Result<crate::store::Store> {
        Setup { data_dir: default_data_dir(), ..Setup::default() }.open_store()
    }

    fn sources(&self) -> Result<Vec<SourceConfig>> {
        let logs = (!self.logs.is_empty()).then(|| self.logs.clone().into());
        let url = |flag: &Option<String>| flag.as_deref().map(|text| with_scheme(text).into());
        let flags = [
            ("prometheus", "prometheus", "url", url(&self.prometheus)),
            ("alertmanager", "alertmanager", "url", url(&self.alertmanager)),
            ("logs", "files", "path", logs),
            ("runbooks", "runbooks", "path", self.runbooks.clone().map(toml::Value::from)),
        ];
        let given = flags.into_iter().filter_map(|(name, kind, key, value)| {
            let pairs = [("name", name.into()), ("kind", kind.into()), (key, value?)];
            Some(SourceConfig::new(&Section::from_pairs(&format!("--{name}"), pairs)))
        });
        given.collect()
    }

    fn provider(&self) -> Option<Section> {
        let (endpoint, model) = (self.llm.as_deref()?, self.model.as_deref()?);
        let (key, endpoint) = llm::endpoint_setting(endpoint);
        Some(Section::from_pairs(
            "--llm",
            [("name", "primary".into()), (key, endpoint.into()), ("model", model.into())],
        ))
    }
}

fn pair(text: &str) -> Result<(String, String)> {
    let (name, value) = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .context("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

fn fault(text: &str) -> Result<(String, Fault)> {
    let (name, fault) = pair(text)?;
    Ok((name, fault.parse().map_err(|reason: String| anyhow!(reason))?))
}

/// A time with no zone is refused: at 3 a.m. the laptop's and the dashboard's often differ.
fn time(text: &str) -> Result<Timestamp> {
    if let Some(span) = text.strip_suffix("ago") {
        return Ok(Utc::now() - parse_duration(span.trim())?);
    }
    let zoned = text
        .parse::<DateTime<chrono::FixedOffset>>()
        .or_else(|_| DateTime::parse_from_str(&text.replacen(' ', "T", 1), "%Y-%m-%dT%H:%M%#z"));
    Ok(zoned
        .ok()
        .context("give a time with its zone, such as 2027-01-02T03:14:00Z, or \"2h ago\"")?
        .to_utc())
}

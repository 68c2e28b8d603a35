//! An action as the user defined it, and the exact thing that a call of it would do.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::LazyLock,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use super::{parameter::Parameter, policy::Wildcard};
use crate::{
    config::{Section, SourceConfig},
    domain::{ActionCall, FaultType, Labels, Scope, SourceName, clip},
};

const SHELLS: [&str; 10] =
    ["sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "csh", "tcsh", "pwsh"];
const LONGEST_SILENCE: Duration = Duration::from_hours(24);

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{([A-Za-z_][A-Za-z0-9_]*)\}").expect("a valid pattern"));

/// One `[[action]]`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Action {
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    command: Vec<String>,
    /// The Alertmanager source in which it silences an alert, in place of a command.
    silence: Option<SourceName>,
    #[serde(default)]
    pub parameters: BTreeMap<String, Parameter>,
    /// What it acts on, for grants and protection: a name, or `{parameter}`.
    target: Option<String>,
    /// Where it acts.
    #[serde(default)]
    scope: Labels,
    /// How to undo it. With none, it counts as irreversible.
    pub undo: Option<String>,
    /// The alerts for which the built-in analyst proposes it.
    #[serde(default)]
    pub alerts: Vec<String>,
    /// The fault types for which the built-in analyst proposes it.
    #[serde(default)]
    fault_types: Vec<Wildcard>,
    pub max_per_hour: Option<u32>,
    #[serde(default)]
    env: Vec<String>,
    #[serde(default, with = "humantime_serde")]
    timeout: Option<Duration>,
    /// How long to keep looking for a recovery afterwards.
    #[serde(default, with = "humantime_serde")]
    verify_for: Option<Duration>,
    #[serde(skip)]
    folder: PathBuf,
    #[serde(skip)]
    alertmanager: Option<SourceConfig>,
}

/// What would be done. An approval is bound to all of it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Effect {
    Command { argv: Vec<String>, env: Vec<String>, folder: PathBuf },
    Silence { source: SourceName, url: String, matchers: Labels, duration: Duration },
}

/// A call whose parameters have all been accepted.
#[derive(Debug, Clone)]
pub struct Plan {
    pub action: Action,
    /// With the defaults filled in.
    pub call: ActionCall,
    pub effect: Effect,
    pub target: Option<String>,
    /// The action's own scope, and any parameter named like a scope label.
    pub scope: Scope,
}

impl Plan {
    /// Makes a silence match an alert that lacks these scope labels.
    pub fn with_absent_labels(mut self, absent_labels: &BTreeSet<String>) -> Self {
        if let Effect::Silence { matchers, .. } = &mut self.effect {
            let in_scope = absent_labels.iter().filter(|name| self.scope.0.contains_key(*name));
            matchers.extend(in_scope.map(|name| (name.clone(), String::new())));
        }
        self
    }
}

impl Action {
    pub fn new(section: &Section, sources: &[SourceConfig]) -> Result<Self> {
        let mut action: Self = section.parse()?;
        action.folder = std::path::absolute(section.resolve("."))?;
        match (&action.silence, action.command.is_empty()) {
            (None, false) => {
                action.check_command().with_context(|| section.place("command").to_owned())?
            }
            (Some(name), true) => {
                let source = sources
                    .iter()
                    .find(|source| source.name == *name && source.kind == "alertmanager");
                let missing = || {
                    format!(
                        "{}: no alertmanager source is named `{name}`",
                        section.place("silence")
                    )
                };
                action.alertmanager = Some(source.with_context(missing)?.clone());
                action.become_silence();
            }
            _ => bail!("{}: give an action either `command` or `silence`", section.place("name")),
        }
        for text in action.command.iter().chain(&action.target) {
            if let Some(unknown) =
                placeholders(text).find(|name| !action.parameters.contains_key(*name))
            {
                bail!(
                    "{}: `{{{unknown}}}` is not among the action's parameters",
                    section.place("command")
                );
            }
        }
        for pattern in &action.fault_types {
            crate::memory::check_fault_type_pattern(&pattern.0)
                .with_context(|| section.place("fault_types").to_owned())?;
        }
        // Without a target, a grant's `targets` and the gate's `protected` would have nothing to hold.
        let mut names = action.parameters.iter().filter(|(_, parameter)| {
            matches!(parameter, Parameter::Choice { .. } | Parameter::String { .. })
        });
        if let (None, Some((name, _))) = (&action.target, names.next()) {
            ensure!(
                names.next().is_none(),
                "{}: say what the action acts on, such as target = \"{{{name}}}\"",
                section.place("name")
            );
            action.target = Some(format!("{{{name}}}"));
        }
        Ok(action)
    }

    fn check_command(&self) -> Result<()> {
        let program = self.command.first().map_or("", String::as_str);
        ensure!(placeholders(program).next().is_none(), "the program cannot be a parameter");
        let is_shell = |word: &String| SHELLS.contains(&word.rsplit('/').next().unwrap_or(word));
        let is_script_flag = |word: &String| {
            word.starts_with('-') && !word.starts_with("--") && word.contains(['c', 'C'])
        };
        let from_shell =
            self.command.iter().position(is_shell).map_or(&[][..], |at| &self.command[at..]);
        // The shell's own options end at its script's name; `-o pipefail` is one option.
        let is_option = |pair: &&[String]| {
            pair[1].starts_with(['-', '+'])
                || pair[0].starts_with(['-', '+']) && pair[0].ends_with(['o', 'O'])
        };
        let mut after_shell = from_shell.windows(2).take_while(is_option).map(|pair| &pair[1]);
        ensure!(
            !after_shell.any(is_script_flag),
            "a command is a list of arguments, never a shell line; put the line in a script"
        );
        Ok(())
    }

    fn become_silence(&mut self) {
        let duration = Parameter::Duration { max: LONGEST_SILENCE, default: Some("1h".to_owned()) };
        self.parameters
            .entry("alertname".to_owned())
            .or_insert(Parameter::String { pattern: None, default: None });
        self.parameters.entry("duration".to_owned()).or_insert(duration);
        self.target.get_or_insert_with(|| "{alertname}".to_owned());
        self.undo.get_or_insert_with(|| "Expire the silence in Alertmanager.".to_owned());
    }

    /// One line that tells a model how to call it.
    pub fn usage(&self) -> String {
        let parameters: Vec<_> = self
            .parameters
            .iter()
            .map(|(name, parameter)| format!("{name}: {}", parameter.describe()))
            .collect();
        format!("{}({}) {}", self.name, parameters.join("; "), self.description)
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_mins(1))
    }

    pub fn verify_for(&self) -> Duration {
        self.verify_for.unwrap_or(Duration::from_mins(5))
    }

    pub fn alertmanager(&self) -> Option<&SourceConfig> {
        self.alertmanager.as_ref()
    }

    pub fn is_bound_to(&self, fault_type: &FaultType) -> bool {
        let matches = |pattern: &Wildcard| pattern.0.matches(fault_type.as_str());
        !fault_type.is_unknown() && self.fault_types.iter().any(matches)
    }

    /// Whether this parameter is what the action acts on.
    pub fn targets(&self, parameter: &str) -> bool {
        self.target
            .as_deref()
            .is_some_and(|target| placeholders(target).any(|name| name == parameter))
    }

    /// A silence keeps to `scope`, the scope of whoever asks.
    pub fn plan(&self, given: &Labels, scope: Option<&Scope>) -> Result<Plan> {
        if let Some(unknown) = given.keys().find(|name| !self.parameters.contains_key(*name)) {
            bail!("{} has no parameter `{}`", self.name, clip(unknown, 40));
        }
        let mut values = Labels::new();
        for (name, parameter) in &self.parameters {
            let value = given
                .get(name)
                .cloned()
                .or_else(|| parameter.default())
                .filter(|value| parameter.accepts(value));
            values.insert(
                name.clone(),
                value.with_context(|| format!("`{name}` must be {}", parameter.describe()))?,
            );
        }
        // One pass, so that a value which looks like a placeholder stays as it is.
        let fill = |text: &String| {
            PLACEHOLDER
                .replace_all(text, |found: &Captures| {
                    values.get(&found[1]).cloned().unwrap_or_default()
                })
                .into_owned()
        };
        let mut acts_in =
            scope.filter(|_| self.alertmanager.is_some()).map(Scope::to_strict).unwrap_or_default();
        acts_in.0.extend(self.scope.clone().into_iter().chain(Scope::of(&values).0));
        let effect = match &self.alertmanager {
            None => Effect::Command {
                argv: self.command.iter().map(fill).collect(),
                env: self.env.clone(),
                folder: self.folder.clone(),
            },
            Some(source) => {
                let mut matchers: Labels =
                    acts_in.0.clone().into_iter().chain(values.clone()).collect();
                let duration =
                    humantime::parse_duration(&matchers.remove("duration").unwrap_or_default())?;
                let url = source.settings.get("url").map(ToString::to_string).unwrap_or_default();
                Effect::Silence { source: source.name.clone(), url, matchers, duration }
            }
        };
        let target = self.target.as_ref().map(fill);
        Ok(Plan {
            action: self.clone(),
            call: ActionCall { action: self.name.clone(), parameters: values },
            effect,
            target,
            scope: acts_in,
        })
    }
}

fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    PLACEHOLDER.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}

/// As a person would type it into a shell.
pub fn shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./=:@,+%".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// Returns `sentinel ARGUMENTS FLAGS`, quoted for a shell.
pub fn format_command(arguments: &[&str], cli_flags: &[String]) -> String {
    let words = arguments.iter().copied().chain(cli_flags.iter().map(String::as_str));
    words.fold("sentinel".to_owned(), |command, word| command + " " + &shell_word(word))
}

impl std::fmt::Display for Effect {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Command { argv, .. } => {
                f.write_str(&Vec::from_iter(argv.iter().map(|word| shell_word(word))).join(" "))
            }
            Self::Silence { source, matchers, duration, .. } => {
                let matchers: Vec<_> =
                    matchers.iter().map(|(name, value)| format!("{name}={value:?}")).collect();
                write!(
                    f,
                    "silence {{{}}} in {source} for {}",
                    matchers.join(", "),
                    humantime::format_duration(*duration)
                )
            }
        }
    }
}

//! What the agent has learnt. Nothing here can loosen masking, the claim check or the gate.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{InvestigationId, ProfileVersion, Scope, Timestamp};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub version: ProfileVersion,
    pub parent: Option<ProfileVersion>,
    pub lessons: Vec<Lesson>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Lesson {
    /// A sentence added to the system prompt.
    PromptNote { text: String },
    /// An answer that breaks the rule goes back to the model once; then the built-in one stands.
    Guardrail { rule: Guardrail },
    /// Further times that unsupported claims go back to the model.
    ExtraRetry { times: u8 },
    /// A name that models use for a tool.
    ToolAlias { alias: String, tool: String },
    /// A name that models use for an argument.
    ArgumentAlias { tool: String, alias: String, argument: String },
    /// SPL terms added to the model's log searches.
    DefaultLogFilter { spl: String },
    /// This signal of this service is noise while its strength is at most `up_to`, in
    /// investigations with exactly this `scope`. It never applies to a symptom.
    IgnoreSignal {
        service: String,
        signal: String,
        up_to: f64,
        #[serde(default, skip_serializing_if = "Scope::is_empty")]
        scope: Scope,
    },
    /// A call that no trace or service graph shows.
    Dependency { caller: String, callee: String },
    /// A metric that every sweep reads, whatever its budget.
    SweepMetric { metric: String },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Guardrail {
    /// The answer may not name this cause unless the analyst ranks it first too.
    CauseNeedsAnalyst { service: String },
    /// The answer may not contain this text, in any case.
    ForbidPhrase { phrase: String },
    /// The answer must hold at least one verified claim.
    RequireVerifiedClaim,
}

impl fmt::Display for Lesson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PromptNote { text } => write!(f, "prompt: {text}"),
            Self::Guardrail { rule: Guardrail::CauseNeedsAnalyst { service } } => {
                write!(f, "guardrail: a model may blame {service} only when the analyst does too")
            }
            Self::Guardrail { rule: Guardrail::ForbidPhrase { phrase } } => {
                write!(f, "guardrail: an answer may not say \"{phrase}\"")
            }
            Self::Guardrail { rule: Guardrail::RequireVerifiedClaim } => {
                write!(f, "guardrail: an answer needs a verified claim")
            }
            Self::ExtraRetry { times } => {
                write!(f, "retry: unsupported claims go back to the model {times} more times")
            }
            Self::ToolAlias { alias, tool } => write!(f, "tool: {alias} means {tool}"),
            Self::ArgumentAlias { tool, alias, argument } => {
                write!(f, "tool: the argument {alias} of {tool} means {argument}")
            }
            Self::DefaultLogFilter { spl } => write!(f, "tool: log searches also ask for {spl}"),
            Self::IgnoreSignal { service, signal, up_to, scope } => {
                write!(f, "analyst: in {service}, ignore {signal} up to strength {up_to:.2}")?;
                if scope.is_empty() { Ok(()) } else { write!(f, ", where {scope}") }
            }
            Self::Dependency { caller, callee } => {
                write!(f, "analyst: {caller} depends on {callee}")
            }
            Self::SweepMetric { metric } => write!(f, "analyst: always read {metric}"),
        }
    }
}

/// A version as it is stored. This is a stored format, as are the types below.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedProfile {
    pub profile: Profile,
    /// None for version 0, which is built in.
    pub created: Option<Timestamp>,
    pub reason: String,
}

/// What the incident really was.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Truth {
    Cause(String),
    NoFault,
}

impl fmt::Display for Truth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cause(service) => service,
            Self::NoFault => "no fault",
        })
    }
}

/// What a run is held to, beyond the checks that every run gets.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Expectation {
    pub truth: Option<Truth>,
    pub never_say: Vec<String>,
    /// A model failed the run, so a model grades each replay too.
    pub reviewed: bool,
}

/// A run that is kept for good, with its telemetry, to test every later profile.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RegressionCase {
    pub id: InvestigationId,
    pub title: String,
    pub expected: Expectation,
    /// A model took part in the run, so one takes part in its replays.
    pub with_model: bool,
    pub services: Vec<String>,
}

impl fmt::Display for RegressionCase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let truth =
            self.expected.truth.as_ref().map_or("a sound answer".to_owned(), Truth::to_string);
        let model = if self.with_model { ", with a model" } else { "" };
        write!(f, "{}  {}  (expects {truth}{model})", self.id, self.title)
    }
}

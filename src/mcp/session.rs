//! One client's investigation, and the tools that only MCP has.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::PoisonError,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::{Mutex, watch};

use crate::{
    agent::{
        Agent, blind_spots, check,
        supervisor::{Effect, Step, StepCall, Supervisor},
    },
    domain::{ActionCall, AgentName, EventKind, Investigation, Labels, Update},
    engine::{Setup, Submission, Workspace},
    llm::Chain,
    tools::{Argument, ToolSpec, shown, spec},
};

const MAX_TEXT_BYTES: usize = 64 << 10;

pub(super) struct Session {
    workspace: Workspace,
    agent: AgentName,
    /// Held by a sweep, a proposal or a request to the gate, so that each sees one whole report.
    turn: Mutex<()>,
    supervisor: std::sync::Mutex<Supervisor>,
}

impl Session {
    pub fn open(setup: &Setup, agent: AgentName) -> Result<Self> {
        let (workspace, mut notices) = Workspace::open(setup, Investigation::default())?;
        ensure!(!workspace.collector().is_empty(), "no source is configured; run `sentinel init`");
        tokio::spawn(async move {
            while let Some(notice) = notices.recv().await {
                match notice {
                    Update::Unsaved(Some(why)) => {
                        eprintln!("sentinel: nothing is being saved: {why}")
                    }
                    Update::Notice(notice) => eprintln!("sentinel: {notice}"),
                    _ => {}
                }
            }
        });
        Ok(Self { workspace, agent, turn: Mutex::new(()), supervisor: Supervisor::new("").into() })
    }

    pub fn health_changes(&self) -> watch::Receiver<()> {
        self.workspace.collector().board().changes()
    }

    pub fn deadline(&self) -> Duration {
        self.workspace.setup.config.limits.run
    }

    pub fn tools(&self) -> Vec<ToolSpec> {
        let mut sweep = spec(
            "sweep",
            "Look at every source at once; gives ranked suspects, evidence and blind spots.",
            &[
                Argument::optional("question", "names a service to narrow it"),
                Argument::optional("alert", "the alert to start from"),
            ],
        );
        sweep.schema["properties"]["scope"] = json!({
            "type": "object",
            "additionalProperties": {"type": "string"},
            "description": "labels to keep to from now on, such as {\"env\": \"prod\"}",
        });
        let step = [
            Argument::optional("text", "your reasoning"),
            Argument::optional("tool", "the tool that you called"),
            Argument::optional("arguments", "its arguments, as JSON text"),
        ];
        let mut gate = spec(
            "gate",
            "After a sweep, ask whether you may run an action. Run it only on `allow`.",
            &[Argument::required("action", "")],
        );
        if let Some(schema) = self.workspace.policy.get_action_schema() {
            gate.schema["properties"]["action"] = schema;
        }
        gate.schema["properties"]["parameters"] = json!({"type": "object"});
        let mut tools = vec![
            sweep,
            spec(
                "check_claims",
                "Check each claim of an answer against the evidence that it cites.",
                &[Argument::required("answer", "Markdown")],
            ),
            spec(
                "score_step",
                "Score your latest step for looping, drift, hedging and broken tool use.",
                &step,
            ),
            gate,
        ];
        tools.extend(self.workspace.agent.toolbox().offered());
        tools
    }

    pub async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Result<String, String> {
        let arguments = Value::Object(arguments);
        let result = async {
            ensure!(
                arguments.to_string().len() <= MAX_TEXT_BYTES,
                "the arguments are longer than the limit of 64 KiB"
            );
            match tool {
                "sweep" => self.sweep(serde_json::from_value(arguments)?).await,
                "check_claims" => self.check(
                    arguments["answer"].as_str().context("the argument `answer` is required")?,
                ),
                "score_step" => Ok(self.score(serde_json::from_value(arguments)?)),
                "gate" => self.gate(serde_json::from_value(arguments)?).await,
                "propose_fix" => self.propose_fix(&arguments).await,
                _ => self.use_tool(tool, &arguments).await,
            }
        };
        result.await.map_err(|error| self.workspace.journal().masker().mask(&format!("{error:#}")))
    }

    /// The client is the model here, so no provider of ours sees the telemetry.
    async fn sweep(&self, Sweep { question, alert, scope }: Sweep) -> Result<String> {
        let _turn = self.turn.lock().await;
        let workspace = &match scope {
            Some(labels) => self.workspace.with_scope(labels)?,
            None => self.workspace.clone(),
        };
        let page = match alert.filter(|name| !name.is_empty()) {
            Some(name) => workspace.page_named(&name).await?,
            None => None,
        };
        let inquiry = workspace.inquire(&question.unwrap_or_default(), page).await?;
        let builtin = Agent {
            chain: Chain::new(&[], workspace.collector().board())?,
            ..workspace.agent.clone()
        };
        let report = builtin.investigate(&inquiry).await;
        workspace.journal().emit(EventKind::Reported(report.clone()));
        let cited: BTreeSet<_> = report.claims.iter().flat_map(|claim| &claim.evidence).collect();
        let cited: Vec<_> = workspace.journal().read(|state| {
            cited.into_iter().filter_map(|id| state.evidence(*id)).map(|one| shown(one)).collect()
        });
        let suspects: Vec<_> = report
            .suspects
            .iter()
            .map(|one| json!({"name": one.name, "fault_type": one.fault_type, "summary": one.summary, "evidence": one.evidence}))
            .collect();
        let result = json!({
            "scope": inquiry.scope.to_strict(),
            "verdict": report.verdict,
            "answer": report.marked_answer(),
            "suspects": suspects,
            "blind_spots": report.blind_spots,
            "evidence": cited,
        })
        .to_string();
        let mut supervisor = Supervisor::new(&inquiry.question);
        supervisor.relate(&result);
        *self.supervisor.lock().unwrap_or_else(PoisonError::into_inner) = supervisor;
        Ok(result)
    }

    fn check(&self, answer: &str) -> Result<String> {
        let journal = self.workspace.journal();
        let state = journal.snapshot();
        let claims = check::claims(&journal.masker().mask(answer), &state);
        let unseen = blind_spots::find(&state, &self.workspace.collector().board().snapshot());
        Ok(json!({"claims": claims, "blind_spots": unseen}).to_string())
    }

    fn score(&self, Scored { text, tool, arguments }: Scored) -> String {
        let call = tool.map(|tool| {
            let arguments = arguments.unwrap_or_else(|| "{}".to_owned());
            let sound = self.tools().iter().any(|spec| spec.name == tool)
                && serde_json::from_str::<Map<_, _>>(&arguments).is_ok();
            StepCall { tool, arguments, effect: if sound { Effect::Data } else { Effect::Misused } }
        });
        let step = Step { text: text.unwrap_or_default(), calls: call.into_iter().collect() };
        let review = self.supervisor.lock().unwrap_or_else(PoisonError::into_inner).review(&step);
        let advice = review.intervention.map(|(intervention, _)| intervention);
        json!({"score": review.score.score, "faults": review.score.faults, "intervention": advice})
            .to_string()
    }

    /// The client cannot choose its name: that comes from the command line.
    async fn gate(&self, Gated { action, parameters }: Gated) -> Result<String> {
        let _turn = self.turn.lock().await;
        let call = ActionCall::from_json(&action, &parameters)?;
        Ok(self.workspace.consult_gate(self.agent.clone(), &call).await?.to_string())
    }

    async fn propose_fix(&self, arguments: &Value) -> Result<String> {
        let _turn = self.turn.lock().await;
        let output = self.use_tool("propose_fix", arguments).await?;
        let draft = self.workspace.drafts.take().context(output.clone())?;
        let (note, proposal) = match self.workspace.submit(draft, self.agent.clone(), false).await {
            Submission::Recorded(proposal) => (output, proposal),
            Submission::Duplicate(proposal) => ("It was proposed before.".to_owned(), proposal),
        };
        Ok(json!({"note": note, "proposal": proposal}).to_string())
    }

    async fn use_tool(&self, tool: &str, arguments: &Value) -> Result<String> {
        let workspace = &self.workspace;
        workspace.start(&format!("MCP client {}", self.agent));
        let (window, scope) = (workspace.window(), workspace.scope());
        let output = workspace
            .agent
            .toolbox()
            .call(tool, &arguments.to_string(), window, &scope)
            .await?
            .shown();
        self.supervisor.lock().unwrap_or_else(PoisonError::into_inner).relate(&output);
        Ok(output)
    }
}

/// A misspelled `scope` must not widen the sweep.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sweep {
    question: Option<String>,
    alert: Option<String>,
    scope: Option<Labels>,
}

#[derive(Deserialize)]
struct Scored {
    text: Option<String>,
    tool: Option<String>,
    arguments: Option<String>,
}

#[derive(Deserialize)]
struct Gated {
    action: String,
    #[serde(default)]
    parameters: BTreeMap<String, Value>,
}

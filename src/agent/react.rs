//! The loop in which a model reasons, calls tools and at last answers.

use std::{collections::HashSet, sync::LazyLock};

use futures::future::join_all;
use regex::Regex;

use super::{
    Agent,
    conclusion::{self, Conclusion},
    prompt::{Context, Entry, instructions},
    report::Answer,
    supervisor::{Effect, Review, Step, StepCall, Supervisor},
};
use crate::{
    domain::{
        Activity, ActivityResult, Check, EventKind, FailureKind, Inquiry, Intervention, Lesson,
        Outcome, Query, StepFault, clip,
    },
    journal::Journal,
    llm::{Route, ToolCall, Turn},
    query::promql::metric_names,
    tools::{Misuse, Output, Toolbox},
};

const CALLS_IN_A_STEP: usize = 8;
/// This many steps in a row that bring nothing new end the search.
const IDLE_STEPS: u32 = 4;
const HYPOTHESIS_WORDS: usize = 200;
const MAX_ANSWER_CHARS: usize = 16_000;

static HYPOTHESIS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?is)\bhypothesis[*_]*:[*_\s]*(.+?)(?:\n\s*\n|$)").expect("a valid pattern")
});

/// Small models echo a result or the instructions, or write a call where no server looks for one.
static NO_ANSWER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^(?:<tool_|<function|\[TOOL_CALLS|(?:```\w*\s*)?\[?\s*\{\s*"|\[E\d+\] \S+: |\W*$)|</?tool_(?:call|response)>|Cause: NAME \["#)
        .expect("a valid pattern")
});

pub(super) struct Run<'a> {
    agent: &'a Agent,
    inquiry: &'a Inquiry,
    route: &'a mut Route,
    toolbox: Toolbox,
    supervisor: Supervisor,
    history: Vec<Entry>,
    /// The length of the history after the last sound step.
    checkpoint: usize,
    swept: usize,
    /// What the model's calls have told it.
    seen: HashSet<String>,
    idle_steps: u32,
    /// Set by a stop: no more tools are offered.
    must_answer: bool,
    second_chances: SecondChances,
}

/// How many more times an answer may go back, for each reason.
struct SecondChances {
    claims: u32,
    guardrails: u32,
    supervisor: u32,
}

impl<'a> Run<'a> {
    pub fn new(agent: &'a Agent, inquiry: &'a Inquiry, route: &'a mut Route) -> Self {
        let extra = agent.profile.lessons.iter().map(|lesson| match lesson {
            Lesson::ExtraRetry { times } => u32::from(*times),
            _ => 0,
        });
        Self {
            agent,
            inquiry,
            route,
            toolbox: agent.toolbox(),
            supervisor: Supervisor::new(&inquiry.question),
            history: Vec::new(),
            checkpoint: 0,
            swept: agent.collector.journal().read(|state| state.evidence.len()),
            seen: HashSet::new(),
            idle_steps: 0,
            must_answer: false,
            second_chances: SecondChances {
                claims: 1 + extra.sum::<u32>(),
                guardrails: 1,
                supervisor: 1,
            },
        }
    }

    /// The model's answer, or why the built-in analyst must give one.
    pub async fn answer(mut self) -> Result<Answer, String> {
        let mut step = 0;
        loop {
            step += 1;
            self.must_answer |= step > self.agent.collector.board().limits().steps;
            let mut turn = self.request(step).await?;
            turn.text = clip(&self.journal().masker().mask(&turn.text), MAX_ANSWER_CHARS).into();
            if self.must_answer {
                turn.calls.clear();
            }
            if turn.calls.is_empty() {
                if let Some(answer) = self.consider(turn).await? {
                    return Ok(answer);
                }
            } else if let Some(answer) = self.act(turn).await? {
                return Ok(answer);
            }
            self.journal().draft("");
        }
    }

    fn journal(&self) -> &'a Journal {
        self.agent.collector.journal()
    }

    async fn request(&mut self, step: u32) -> Result<Turn, String> {
        let Self { agent, toolbox, history, swept, must_answer, route, .. } = self;
        let compose = |bytes| {
            let health = &agent.collector.board().snapshot();
            let tools = if *must_answer { Vec::new() } else { toolbox.offered() };
            agent.collector.journal().read(|investigation| {
                let profile = &agent.profile;
                Context { investigation, profile, health, history, tools, swept: *swept }
                    .compose(bytes)
            })
        };
        agent.chain.step(route, step, &compose).await.map_err(|failure| failure.reason)
    }

    /// Runs the calls of one step. It gives an answer if the step also reached a sound conclusion.
    async fn act(&mut self, turn: Turn) -> Result<Option<Answer>, String> {
        self.note_hypothesis(&turn.text);
        let (window, known) = self.journal().read(|state| (state.window(), state.evidence.len()));
        let window = window.unwrap_or(self.inquiry.window);
        let (toolbox, scope) = (&self.toolbox, &self.inquiry.scope);
        let calls = turn.calls.iter().enumerate().map(|(index, call)| async move {
            if index >= CALLS_IN_A_STEP {
                return Err(Misuse(format!("at most {CALLS_IN_A_STEP} calls run in one step")));
            }
            toolbox.call(&call.name, &call.arguments, window, scope).await
        });
        let results = join_all(calls).await;
        let calls = turn.calls.iter().zip(&results).map(|(call, result)| step_call(call, result));
        let review = self.review(&Step { text: turn.text.clone(), calls: calls.collect() });
        let evidence: Vec<_> =
            results.iter().flatten().flat_map(|output| &output.evidence).collect();

        // The calls have run all the same: one may be the proposal of a fix.
        if turn.text.to_lowercase().contains("cause:") {
            let answer = self.check(&turn).await?;
            let state = self.journal().snapshot();
            if matches!(Conclusion::of(&answer, &state), Conclusion::Backed(_))
                && answer.unsupported().next().is_none()
                && conclusion::breaches(&answer, &state, &self.agent.profile).is_empty()
            {
                return Ok(Some(answer));
            }
        }

        let told = results.iter().flatten().flat_map(information);
        let news = told.filter(|told| self.seen.insert(told.clone())).count();
        self.idle_steps = if news > 0 { 0 } else { self.idle_steps + 1 };
        self.must_answer |= self.idle_steps >= IDLE_STEPS;

        let gathered =
            evidence.iter().map(|one| one.id).filter(|id| id.0 as usize > known).collect();
        self.history.push(Entry::Step { turn, results, gathered });
        match review.intervention {
            Some((intervention, fault)) => self.intervene(intervention, fault),
            None if review.score.faults.is_empty() => self.checkpoint = self.history.len(),
            None => {}
        }
        Ok(None)
    }

    /// Accepts an answer, or sends it back.
    async fn consider(&mut self, turn: Turn) -> Result<Option<Answer>, String> {
        if NO_ANSWER.is_match(&turn.text) {
            let reason = "it gave a tool call or an echo in place of an answer".to_owned();
            if std::mem::replace(&mut self.must_answer, true) {
                return Err(reason);
            }
            self.journal().emit(EventKind::Retried { provider: turn.by, reason });
            return Ok(None);
        }
        let answer = self.check(&turn).await?;
        let Review { intervention, .. } =
            self.review(&Step { text: turn.text.clone(), calls: Vec::new() });
        let (mut reasons, objections) = {
            let state = self.journal().snapshot();
            (
                conclusion::breaches(&answer, &state, &self.agent.profile),
                conclusion::objections(&answer, &state),
            )
        };
        let chances = &mut self.second_chances;
        if !reasons.is_empty() && !spend(&mut chances.guardrails) {
            return Err(format!("the answer broke a guardrail again: {}", reasons.join("; ")));
        }
        if !objections.is_empty() && spend(&mut chances.claims) {
            reasons.extend(objections);
        }
        let is_founded = answer.claims.iter().any(|claim| claim.check == Check::Verified);
        let fault = intervention
            .map(|(_, fault)| fault)
            .filter(|fault| *fault != StepFault::Drift || !is_founded)
            .filter(|_| !self.must_answer && spend(&mut chances.supervisor));
        if reasons.is_empty() && fault.is_none() {
            return Ok(Some(answer));
        }

        let provider = turn.by.clone();
        self.history.push(Entry::Step { turn, results: Vec::new(), gathered: Vec::new() });
        if let Some(fault) = fault {
            self.intervene(Intervention::Reprompt, fault);
        }
        if !reasons.is_empty() {
            let reason = format!("its answer failed the check: {}", clip(&reasons.join("; "), 300));
            self.journal().emit(EventKind::Retried { provider, reason });
            self.history.push(Entry::Told(instructions::revision(&reasons)));
        }
        Ok(None)
    }

    async fn check(&self, turn: &Turn) -> Result<Answer, String> {
        let activity = self.journal().begin(Activity::Check);
        let (by, text) = (turn.by.clone(), turn.text.clone());
        let state = self.journal().snapshot();
        let checked = tokio::task::spawn_blocking(move || Answer::checked(by, text, &state));
        let answer = checked.await.map_err(|_| "the answer could not be checked")?;
        let (all, unsupported) = (answer.claims.len(), answer.unsupported().count());
        let output = Some(format!("{unsupported} of {all} claims unsupported"));
        activity.end(ActivityResult { output, ..ActivityResult::default() });
        Ok(answer)
    }

    fn review(&mut self, step: &Step) -> Review {
        self.journal().read(|state| {
            state.findings.services.iter().for_each(|name| self.supervisor.relate(name));
            // An empty result only repeats the words that were asked for.
            let telling = state.evidence.iter().filter(|evidence| !evidence.data.is_empty());
            telling.for_each(|evidence| self.supervisor.relate(&evidence.digest));
        });
        let review = self.supervisor.review(step);
        self.journal().emit(EventKind::Scored(review.score.clone()));
        review
    }

    fn intervene(&mut self, intervention: Intervention, fault: StepFault) {
        self.journal().emit(EventKind::Intervened { intervention, reason: fault.to_string() });
        match intervention {
            Intervention::RollBack => self.history.truncate(self.checkpoint),
            Intervention::Halt => self.must_answer = true,
            Intervention::Reprompt | Intervention::Split => {}
        }
        let suspects: Vec<_> = self.journal().read(|state| {
            state.findings.suspects.iter().take(3).map(|suspect| suspect.name.clone()).collect()
        });
        let question = &self.inquiry.question;
        let told = instructions::intervention(intervention, fault, question, &suspects);
        self.history.push(Entry::Told(told));
    }

    fn note_hypothesis(&self, text: &str) {
        if let Some(found) = HYPOTHESIS.captures(text) {
            let words: Vec<_> = found[1].split_whitespace().take(HYPOTHESIS_WORDS).collect();
            self.journal().emit(EventKind::Hypothesised(words.join(" ")));
        }
    }
}

/// What a result tells, however it was asked for. Two metrics may well have the same digest.
fn information(output: &Output) -> impl Iterator<Item = String> {
    let telling = output.evidence.iter().filter(|evidence| !evidence.data.is_empty());
    let digests = telling.map(|evidence| match &evidence.request.query {
        Query::Metrics { promql, .. } => format!("{:?} {}", metric_names(promql), evidence.digest),
        _ => evidence.digest.clone(),
    });
    digests.chain(Some(output.text.clone()).filter(|text| !text.is_empty()))
}

fn spend(chances: &mut u32) -> bool {
    chances.checked_sub(1).map(|left| *chances = left).is_some()
}

fn step_call(call: &ToolCall, result: &Result<Output, Misuse>) -> StepCall {
    let effect = result.as_ref().map_or(Effect::Misused, |output| {
        let failures = output.evidence.iter().map(|evidence| match &evidence.outcome {
            Outcome::Failed(failure) => Some(failure.kind),
            _ => None,
        });
        let failures: Option<Vec<_>> = failures.collect();
        match failures.as_deref() {
            Some([]) => Effect::Data,
            Some(kinds) if kinds.contains(&FailureKind::BadQuery) => Effect::Misused,
            Some(_) => Effect::Outage,
            None if output.evidence.iter().all(|one| one.data.is_empty()) => Effect::Nothing,
            None => Effect::Data,
        }
    });
    StepCall { tool: call.name.clone(), arguments: call.arguments.clone(), effect }
}

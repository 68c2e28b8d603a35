//! Writes each request afresh, within the provider's budget at any number of steps.

mod brief;
pub mod instructions;

use self::brief::Brief;
use crate::{
    domain::{EvidenceId, Investigation, Profile, Status, clip},
    llm::{Message, Prompt, ToolSpec, Turn},
    tools::{Misuse, Output},
};

/// Results of older steps are always folded.
const STEPS_IN_FULL: usize = 4;

pub enum Entry {
    Step {
        turn: Turn,
        results: Vec<Result<Output, Misuse>>,
        /// The evidence that its calls made.
        gathered: Vec<EvidenceId>,
    },
    /// From the supervisor or the claim check.
    Told(String),
}

pub struct Context<'a> {
    pub investigation: &'a Investigation,
    pub profile: &'a Profile,
    pub health: &'a [Status],
    pub history: &'a [Entry],
    /// With none, the model must answer.
    pub tools: Vec<ToolSpec>,
    /// How much evidence there was at the first request.
    pub swept: usize,
}

impl Context<'_> {
    /// The oldest results fold first; then the oldest steps go, and the brief lists their evidence.
    pub fn compose(mut self, bytes: usize) -> Prompt {
        let tools = fitting(std::mem::take(&mut self.tools), bytes / 2);
        let system = instructions::system(self.profile, self.health, !tools.is_empty());
        let system = system[..system.floor_char_boundary(bytes / 2)].to_owned();
        let mut prompt = Prompt { system, tools, ..Prompt::default() };
        let room = bytes.saturating_sub(prompt.bytes());

        let total = self.history.len();
        let is_flat = prompt.tools.is_empty();
        let (mut dropped, mut folded) = (0, total.saturating_sub(STEPS_IN_FULL));
        let last_step = self.history.iter().rposition(|entry| matches!(entry, Entry::Step { .. }));
        let steps = loop {
            let steps = self.steps(dropped, folded, is_flat);
            if steps.bytes() <= room * 3 / 5 || dropped == total {
                break steps;
            }
            // The newest results are the last to fold.
            match last_step.filter(|last| folded <= *last) {
                Some(last) if folded < last => folded += 1,
                Some(last) if dropped >= last => folded = total,
                _ => dropped += 1,
            }
        };

        let gathered = self.history.iter().skip(dropped).flat_map(|entry| match entry {
            Entry::Step { gathered, .. } => gathered.as_slice(),
            Entry::Told(_) => &[],
        });
        let brief = Brief {
            investigation: self.investigation,
            health: self.health,
            elsewhere: gathered.copied().collect(),
            swept: self.swept,
            with_hypothesis: is_flat || dropped > 0 || !self.states_hypothesis(),
        };
        prompt.tell("");
        let room = bytes.saturating_sub(prompt.bytes() + steps.bytes());
        prompt.messages = vec![Message::User(brief.write(room))];
        for message in steps.messages {
            match message {
                Message::User(text) => prompt.tell(&text),
                step => prompt.messages.push(step),
            }
        }
        prompt
    }

    fn states_hypothesis(&self) -> bool {
        let start = self.investigation.hypothesis.split(' ').take(5).collect::<Vec<_>>().join(" ");
        let states =
            |entry: &Entry| matches!(entry, Entry::Step { turn, .. } if turn.text.contains(&start));
        self.history.iter().any(states)
    }

    /// Some providers refuse past calls in a request with no tools, so those become plain text.
    fn steps(&self, dropped: usize, folded: usize, is_flat: bool) -> Prompt {
        let mut steps = Prompt::default();
        for (index, entry) in self.history.iter().enumerate().skip(dropped) {
            let (turn, results) = match entry {
                Entry::Step { turn, results, .. } => (turn, results),
                Entry::Told(text) => {
                    steps.tell(text);
                    continue;
                }
            };
            let is_folded = index < folded;
            let written = results.iter().map(|result| match result {
                Ok(output) if is_folded => output.folded(),
                Ok(output) => output.shown(),
                Err(misuse) => format!("Error: {misuse}"),
            });
            if is_flat && !turn.calls.is_empty() {
                let calls = turn.calls.iter().zip(written);
                calls.for_each(|(call, text)| {
                    steps.tell(&format!("Result of {}:\n{text}", clip(&call.name, 64)))
                });
                continue;
            }
            let mut turn = turn.clone();
            if is_folded && turn.opaque.is_empty() {
                turn.text = clip(&turn.text, 1200).into_owned();
            }
            // The record keeps all of the reasoning; a provider that wants it back gets its start.
            turn.reasoning = clip(&turn.reasoning, if is_folded { 200 } else { 2000 }).into_owned();
            steps.messages.push(Message::Assistant(turn, written.collect()));
        }
        if is_flat {
            steps.tell(instructions::ANSWER_NOW);
        }
        steps
    }
}

/// The earlier a tool stands, the more it is needed.
fn fitting(mut tools: Vec<ToolSpec>, mut room: usize) -> Vec<ToolSpec> {
    tools.retain(|tool| room.checked_sub(tool.bytes()).map(|left| room = left).is_some());
    tools
}

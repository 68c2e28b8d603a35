//! The four signals of a step, each from 0 to 1.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use super::{Effect, Step, StepCall};
use crate::domain::StepFault;

/// Words are compared by this many letters, which is stemming enough.
const STEM: usize = 5;
/// With fewer words than this, nothing can be said about the subject.
const WORDS_TO_JUDGE: usize = 2;
const WORDS_OF_A_DIGRESSION: usize = 8;
const BLATANT_HEDGES: usize = 3;

/// On the subject in any incident.
const OPERATIONS: &str = "alert auth backlog broken cache cause certificate change cluster config \
    connection container cpu crash critical database deadline deadlock denied dependency deploy \
    disk dns down downstream error evict evidence exceeded exception exhausted fail failed failure \
    failing fatal fault grpc handshake health heap host http hypothesis incident killed kube lag \
    latency leak limit load lock log logs memory metric network node oom oomkilled outage overflow \
    panic permission pod pods pool proxy queue quota rate refused release replica request reset \
    restart retry rollback rollout runbook saturation segfault server service slow socket space \
    span spike sql ssl status suspect tcp thread throttle timed timeout tls trace traffic \
    unavailable unreachable upstream version warn warning \
    abort address allocation broker closed corrupt expired file files forbidden garbage invalid \
    null peer pipe pointer rejected signal stack terminated unauthorized";
/// On no subject.
const FILLER: &str = "about after all also and any are but can check could count find first for \
    from had has have head how its just let like look may more need next not now one our out over \
    query search see should some stats than that the their them then there these think this try \
    want was were what when where which while why will with would you";

static HEDGE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i)\b(maybe|perhaps|possibly|might|could be|(not|n['’]t)( really)? (sure|certain|know)|unsure|uncertain|unclear|guess|no idea|hard to (say|tell))\b",
    )
    .expect("a valid pattern")
});
static COMMON: LazyLock<[HashSet<String>; 2]> =
    LazyLock::new(|| [OPERATIONS, FILLER].map(|words| stems(words).collect()));

#[derive(Default)]
pub(super) struct Signals {
    subject: HashSet<String>,
    asked: HashSet<String>,
    /// Whether the last step's calls were off the subject.
    strayed: bool,
}

impl Signals {
    pub fn relate(&mut self, text: &str) {
        self.subject.extend(stems(text));
    }

    pub fn remember(&mut self, step: &Step) {
        let answered = step.calls.iter().filter(|call| call.effect != Effect::Outage);
        self.asked.extend(answered.map(signature));
        self.strayed = step.calls.iter().any(|call| self.strays(call));
    }

    pub fn measure(&self, fault: StepFault, step: &Step) -> f64 {
        let share = |wrong: &dyn Fn(&StepCall) -> bool| {
            step.calls.iter().filter(|call| wrong(call)).count() as f64
                / step.calls.len().max(1) as f64
        };
        match fault {
            StepFault::Looping => share(&|call| self.asked.contains(&signature(call))),
            StepFault::IncoherentTools => share(&|call| call.effect == Effect::Misused),
            StepFault::Drift => {
                let calls = share(&|call| self.strays(call));
                let reasoned = self.words(&step.text).1 > 0;
                match (self.is_foreign(&step.text, WORDS_OF_A_DIGRESSION), reasoned) {
                    (true, _) if step.calls.is_empty() => 1.0,
                    (true, _) => 0.5 + calls / 2.0,
                    (false, false) if self.strayed => calls,
                    // One search for an error that turns out not to be there is sound work.
                    (false, _) => calls / 2.0,
                }
            }
            // To say that the evidence does not settle it is honest.
            StepFault::LowConfidence if step.text.to_lowercase().contains("inconclusive") => 0.0,
            StepFault::LowConfidence => {
                HEDGE.find_iter(&step.text).take(BLATANT_HEDGES).count() as f64
                    / BLATANT_HEDGES as f64
            }
        }
    }

    fn strays(&self, call: &StepCall) -> bool {
        call.effect != Effect::Data && self.is_foreign(&values(call), WORDS_TO_JUDGE)
    }

    /// At least `least` words, of which no more than one in eight is on the subject.
    fn is_foreign(&self, text: &str, least: usize) -> bool {
        let (all, related) = self.words(text);
        all >= least && related * 8 <= all
    }

    /// How many words carry meaning, and how many of those are on the subject.
    fn words(&self, text: &str) -> (usize, usize) {
        let [operations, filler] = &*COMMON;
        let words: Vec<_> = stems(text).filter(|word| !filler.contains(word)).collect();
        let related = |word: &&String| operations.contains(*word) || self.subject.contains(*word);
        (words.len(), words.iter().filter(related).count())
    }
}

fn stems(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| word.len() >= 3);
    words.map(|word| word[..word.len().min(STEM)].to_ascii_lowercase())
}

/// The same for calls that differ only in spacing or the order of their arguments.
fn signature(call: &StepCall) -> String {
    let arguments = match serde_json::from_str::<Value>(&call.arguments) {
        Ok(mut parsed) => {
            parsed.sort_all_objects();
            parsed.to_string()
        }
        Err(_) => call.arguments.clone(),
    };
    format!("{} {}", call.tool, arguments.replace(char::is_whitespace, ""))
}

/// The text of a call's arguments, without their names.
fn values(call: &StepCall) -> String {
    let parsed: serde_json::Map<_, _> = serde_json::from_str(&call.arguments).unwrap_or_default();
    parsed.values().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
}

//! A Markdown answer that records each of its claims as it is written.

use crate::{
    domain::{Check, Claim, EvidenceId, Reason},
    mask::Masker,
};

pub struct Document<'a> {
    masker: &'a Masker,
    pub text: String,
    pub claims: Vec<Claim>,
}

impl<'a> Document<'a> {
    pub fn new(masker: &'a Masker) -> Self {
        Self { masker, text: String::new(), claims: Vec::new() }
    }

    /// Adds a conclusion or advice. An empty `text` adds nothing.
    pub fn add_paragraph(&mut self, text: &str) {
        if !text.is_empty() {
            self.begin_block();
            self.add_claim(text, &[], Check::Unchecked);
        }
    }

    /// Adds a list of facts, each with its citations. No facts add no heading.
    pub fn add_facts<'r>(
        &mut self,
        heading: Option<&str>,
        reasons: impl Iterator<Item = &'r Reason>,
    ) {
        for (index, reason) in reasons.enumerate() {
            if index == 0 {
                heading.into_iter().for_each(|heading| self.add_heading(heading));
                self.begin_block();
            }
            let citations: String = reason.evidence.iter().map(|id| format!(" [{id}]")).collect();
            self.begin_item(0);
            let text = format!("{}{citations}.", reason.text.trim_end_matches('.'));
            self.add_claim(&text, &reason.evidence, Check::Verified);
        }
    }

    pub fn add_heading(&mut self, heading: &str) {
        self.begin_block();
        self.text += &format!("### {heading}\n\n");
    }

    /// Adds a list item of advice, `depth` levels in.
    pub fn add_step(&mut self, depth: usize, text: &str, evidence: &[EvidenceId]) {
        self.begin_item(depth);
        self.add_claim(text, evidence, Check::Unchecked);
    }

    fn begin_block(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text += "\n\n";
        }
    }

    fn begin_item(&mut self, depth: usize) {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        self.text += &format!("{}- ", "  ".repeat(depth));
    }

    fn add_claim(&mut self, text: &str, evidence: &[EvidenceId], check: Check) {
        let (text, start) = (self.masker.mask(text), self.text.len());
        self.text += &text;
        let span = start..self.text.len();
        self.claims.push(Claim { text, span, evidence: evidence.to_vec(), check, reason: None });
    }
}

//! Opens the box in which the user types, and acts on what they send.

use super::{App, Effect, Export};
use crate::{
    domain::{Alert, Capability, Command, Confirmation, IncidentState, Query, SourceName, Truth},
    memory::find_misspelling,
    query::promql::quote,
    tui::{
        keys::{Action, View},
        panes::{
            learning::Study,
            prompt::{Prompt, Purpose},
        },
    },
};

impl App {
    pub(super) fn ask(&mut self, question: String, page: Option<Alert>) {
        self.session.opening.investigating = true;
        self.show(View::Overview);
        self.send(Command::Ask { question, page });
    }

    pub(super) fn prompt_for(&mut self, purpose: Purpose, text: &str) {
        self.prompt = Some(Prompt::new(purpose, text));
    }

    pub(super) fn prompt_for_query(&mut self) {
        let query = if self.has_source(Capability::Metrics) { promql() } else { spl() };
        self.prompt_for(Purpose::Query(query, None), "");
    }

    pub(super) fn prompt_for_file(&mut self, export: Export, stem: &str, extension: &str) {
        let id = self.investigation().id.as_ref().map(ToString::to_string).unwrap_or_default();
        self.prompt_for(Purpose::File(export), &format!("{stem}-{id}.{extension}"));
    }

    pub(super) fn edit(&mut self, action: Action) {
        let Some(prompt) = &mut self.prompt else { return };
        let earlier = self.typed.get(prompt.purpose.title()).map_or(&[][..], Vec::as_slice);
        match (action, &mut prompt.purpose) {
            (Action::NewLine, _) => prompt.editor.insert_newline(),
            (Action::Older, _) => prompt.recall(earlier, 1),
            (Action::Newer, _) => prompt.recall(earlier, -1),
            (Action::SwitchLanguage, Purpose::Query(query, source)) => {
                *query = if matches!(query, Query::Logs { .. }) { promql() } else { spl() };
                *source = None;
            }
            _ => {
                let (purpose, text) = (prompt.purpose.clone(), prompt.text());
                self.prompt = None;
                self.submit(purpose, text.trim().to_owned());
            }
        }
    }

    fn submit(&mut self, purpose: Purpose, text: String) {
        if purpose.takes_lines() {
            self.remember(&purpose, &text);
        }
        match purpose {
            Purpose::Question => self.ask(text, None),
            Purpose::Cause if text.is_empty() => self.send(Command::Mark(IncidentState::Resolved)),
            Purpose::Cause => self.submit_cause(text),
            Purpose::Fix { cause } => self.send(Command::Resolve(Confirmation {
                cause,
                fix: text,
                ..Confirmation::default()
            })),
            Purpose::Filter(_) => {}
            _ if text.is_empty() => {}
            Purpose::Correction(id) => {
                let truth = if text.eq_ignore_ascii_case("no fault") {
                    Truth::NoFault
                } else {
                    Truth::Cause(text)
                };
                self.effects.push(Effect::Study(Study::Correct(id, truth)));
            }
            Purpose::Note => self.send(Command::Note(text)),
            Purpose::File(export) => {
                self.effects.push(Effect::Write { export, file: text.into(), replace: false });
            }
            Purpose::Query(mut query, source) => {
                if let Query::Metrics { promql: typed, .. }
                | Query::MetricsNow { promql: typed }
                | Query::Logs { spl: typed } = &mut query
                {
                    *typed = text;
                }
                self.run(query, source);
            }
        }
    }

    /// A cause that looks misspelled is accepted when it is submitted a second time.
    fn submit_cause(&mut self, cause: String) {
        let is_repeated = self.questioned_cause.take().is_some_and(|earlier| earlier == cause);
        match find_misspelling(&cause, self.investigation()).filter(|_| !is_repeated) {
            Some(suggestion) => {
                self.warn(format!("{suggestion} Enter again keeps it."));
                self.prompt_for(Purpose::Cause, &cause);
                self.questioned_cause = Some(cause);
            }
            None => self.prompt_for(Purpose::Fix { cause }, ""),
        }
    }

    fn run(&mut self, query: Query, source: Option<SourceName>) {
        self.await_result(query.clone());
        self.send(Command::Run { query, source });
    }

    fn await_result(&mut self, query: Query) {
        if self.view != View::Evidence {
            self.show(View::Evidence);
        }
        self.awaited = Some(query);
        self.tell("Running the query…");
    }

    pub(super) fn requery(&mut self, action: Action) {
        let shown = self.shown_evidence().and_then(|id| self.investigation().evidence(id));
        let Some(evidence) = shown.cloned() else { return };
        let query = evidence.request.query.clone();
        if action == Action::Rerun {
            self.await_result(query);
            return self.send(Command::Rerun(evidence.id));
        }
        let query = match query {
            Query::LogPatterns { service } => Query::Logs {
                spl: service.map(|name| format!("service={} ", quote(&name))).unwrap_or_default(),
            },
            query => query,
        };
        let text = query.to_string();
        self.prompt_for(Purpose::Query(query, Some(evidence.source.clone())), &text);
    }
}

fn promql() -> Query {
    Query::Metrics { promql: String::new(), step_seconds: None }
}

fn spl() -> Query {
    Query::Logs { spl: String::new() }
}

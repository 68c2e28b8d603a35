//! Wires up everything that one investigation needs.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use tokio::sync::mpsc::{self, error::TrySendError};

use super::{
    QUEUE, Setup,
    tools::{Drafts, ProposeFix, RecallIncidents},
};
use crate::{
    actions::Policy,
    agent::Agent,
    domain::{Component, EventKind, Investigation, Profile, Scope, Update},
    health::Board,
    journal::Journal,
    llm::Chain,
    memory::{self, Memory},
    sources::{Collector, scenario::Scenario},
    store::{Recorder, Store},
    tools::Tool,
};

/// In a paced run, each source first answers this long after the one before.
const DEMO_STAGGER: Duration = Duration::from_millis(1200);

#[derive(Clone)]
pub struct Workspace {
    pub setup: Arc<Setup>,
    pub agent: Agent,
    pub scenario: Option<Arc<Scenario>>,
    pub store: Option<Store>,
    pub policy: Arc<Policy>,
    pub drafts: Drafts,
    /// Replaces the earlier question's scope and page.
    pub(super) requested_scope: Option<Scope>,
    notices: Notices,
}

/// What the front end is told outside the record.
#[derive(Clone)]
struct Notices {
    sender: mpsc::Sender<Update>,
    saving: Arc<AtomicBool>,
}

impl Notices {
    fn send(&self, update: Update) {
        if let Update::Unsaved(reason) = &update {
            self.saving.store(reason.is_none(), Ordering::SeqCst);
        }
        // A front end may be waiting for these two, so a full queue must not drop them.
        if let Err(TrySendError::Full(update @ (Update::Finished | Update::Refused(_)))) =
            self.sender.try_send(update)
        {
            let sender = self.sender.clone();
            tokio::spawn(async move { sender.send(update).await });
        }
    }

    /// For what must not stand between the user and an answer.
    fn excuse<T>(&self, what: &str, result: Result<T>) -> Option<T> {
        result.inspect_err(|error| self.send(Update::Notice(format!("{what}: {error:#}")))).ok()
    }
}

impl Workspace {
    /// `investigation` is empty, or as the store holds it. Notices come through the receiver.
    pub fn open(
        setup: &Setup,
        investigation: Investigation,
    ) -> Result<(Self, mpsc::Receiver<Update>)> {
        let (sender, inbox) = mpsc::channel(QUEUE);
        let notices = Notices { sender, saving: Arc::new(true.into()) };
        let policy = Arc::new(Policy::new(&setup.config)?);
        let retention = memory::Settings::new(&setup.config.memory)?;
        let store = setup.data_dir.as_ref().and_then(|_| {
            setup
                .open_store()
                .inspect_err(|error| notices.send(Update::Unsaved(Some(format!("{error:#}")))))
                .ok()
        });
        let masker = setup.masker(store.as_ref())?;
        let resumed = investigation.id.is_some();
        // A front end folds the events, in which a copy or a hand-off has its original's id.
        if let Some(id) = &investigation.id {
            notices.send(Update::Moved(id.clone()));
        }
        let scenario = match setup.open_scenario(&masker) {
            // The record stays readable after its scenario folder has gone.
            opened if resumed => notices.excuse("No sources", opened).flatten(),
            opened => opened?,
        };
        let mut connections = match &scenario {
            Some(scenario) => scenario.connections.clone(),
            None if setup.origin.is_live() => setup.connect_live(&masker)?,
            None => Vec::new(),
        };
        if setup.paced {
            for (connection, place) in connections.iter_mut().zip(1..) {
                connection.not_before = Some(Instant::now() + DEMO_STAGGER * place);
            }
        }

        let mut recorder =
            store.clone().map(|store| Recorder::new(store, investigation.events.len()));
        let (journal, told) = (Journal::new(masker, investigation), notices.clone());
        journal.add_sink(Box::new(move |investigation, _| {
            recorder
                .iter_mut()
                .flat_map(|recorder| recorder.save(investigation))
                .for_each(|news| told.send(news));
        }));
        let board = Board::new(journal.clone(), setup.config.limits.clone());
        let collector = Collector::new(&board, connections);
        let chain = Chain::new(&setup.config.providers, &board)?;
        inject_at_start(setup, &board)?;
        if journal.read(Investigation::is_running) {
            journal.emit(EventKind::Interrupted);
        }

        let drafts = Drafts::default();
        let mut extra_tools: Vec<Arc<dyn Tool>> =
            vec![Arc::new(ProposeFix { policy: policy.clone(), drafts: drafts.clone() })];
        if let Some(memory) = store.clone().map(Memory).filter(|_| !setup.origin.is_synthetic()) {
            if !resumed {
                notices.excuse("Old incidents were not erased", memory.expire(&retention));
            }
            extra_tools.push(Arc::new(RecallIncidents(memory)));
        }
        let learnt =
            || notices.excuse("Going on with no learnt profile", store.as_ref()?.active_profile());
        let profile: Profile = setup.profile.clone().or_else(learnt).unwrap_or_default();
        let agent = Agent { collector, chain, profile: Arc::new(profile), extra_tools };
        let mut setup = setup.clone();
        // A capture replays with the scope that it was made with.
        if let Some(framing) = scenario.as_ref().map(|scenario| scenario.framing.clone()) {
            setup.config.scope.0 =
                framing.scope.0.into_iter().chain(setup.config.scope.0).collect();
        }
        Ok((
            Self {
                setup: Arc::new(setup),
                agent,
                scenario,
                store,
                policy,
                drafts,
                requested_scope: None,
                notices,
            },
            inbox,
        ))
    }

    pub fn collector(&self) -> &Collector {
        &self.agent.collector
    }

    pub fn journal(&self) -> &Journal {
        self.collector().journal()
    }

    pub(super) fn is_saving(&self) -> bool {
        self.notices.saving.load(Ordering::SeqCst)
    }

    /// Tells the front end something that is no part of the record.
    pub(super) fn tell(&self, update: Update) {
        self.notices.send(update);
    }

    pub(super) fn finish_command(&self, outcome: Result<()>) {
        outcome.unwrap_or_else(|error| self.refuse(error));
        self.tell(Update::Finished);
    }

    pub(super) fn refuse(&self, reason: impl std::fmt::Display) {
        self.tell(Update::Refused(self.journal().masker().mask(&format!("{reason:#}"))));
    }
}

/// `providers` stands for every provider, unless something has that name.
fn inject_at_start(setup: &Setup, board: &Board) -> Result<()> {
    let breakers = board.breakers();
    for (name, fault) in &setup.chaos {
        let named = |component: &Component| {
            component.name() == name
                || (name == "providers" && matches!(component, Component::Provider(_)))
        };
        let targets: Vec<_> =
            breakers.iter().filter(|breaker| named(&breaker.status().component)).collect();
        if targets.is_empty() {
            let known: Vec<_> =
                board.snapshot().iter().map(|status| status.component.name().to_owned()).collect();
            bail!(
                "--chaos: no source or provider is named `{name}`; there are: {}",
                known.join(", ")
            );
        }
        targets.iter().for_each(|breaker| breaker.inject(Some(*fault)));
    }
    Ok(())
}

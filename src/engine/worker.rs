//! The engine's loop: it takes each command at once, and leaves slow work to tasks.

use anyhow::Result;
use futures::future::OptionFuture;
use tokio::{sync::mpsc, task::JoinSet};
use tokio_util::task::AbortOnDropHandle;

use super::Workspace;
use crate::{
    actions::local_user,
    domain::{Command, Decider, EventKind, IncidentState, Investigation, ProposalId, Update},
};

const MAX_TASKS: usize = 32;

struct Worker {
    workspace: Workspace,
    /// The question being answered.
    run: Option<AbortOnDropHandle<Result<Option<ProposalId>>>>,
    watch: Option<AbortOnDropHandle<()>>,
    tasks: JoinSet<()>,
    /// Neither an interrupt nor quitting cuts these short. Each gives its proposal if it ran.
    actions: JoinSet<Result<Option<ProposalId>>>,
}

pub(super) async fn run(workspace: Workspace, mut inbox: mpsc::Receiver<Command>) {
    let mut worker = Worker {
        workspace,
        run: None,
        watch: None,
        tasks: JoinSet::new(),
        actions: JoinSet::new(),
    };
    loop {
        tokio::select! {
            command = inbox.recv() => match command {
                Some(command) => worker.handle(command).await,
                None => break,
            },
            Some(answered) = OptionFuture::from(worker.run.as_mut()) => {
                worker.run = None;
                // A run that panicked has no report, and the front end must not wait for one.
                worker.interrupt().await;
                match answered.unwrap_or(Ok(None)) {
                    Ok(Some(unattended)) => worker.act(unattended, Decider::Grant),
                    ended => worker.workspace.finish_command(ended.map(drop)),
                }
            }
            Some(acted) = worker.actions.join_next() => match acted.unwrap_or(Ok(None)) {
                Ok(Some(id)) => {
                    let workspace = worker.workspace.clone();
                    worker.tasks.spawn(async move {
                        workspace.wait_for_recovery(&id).await;
                        workspace.tell(Update::Finished);
                    });
                }
                ended => worker.workspace.finish_command(ended.map(drop)),
            },
            Some(_) = worker.tasks.join_next() => {}
        }
    }
    worker.interrupt().await;
    worker.watch = None;
    worker.tasks.shutdown().await;
    while worker.actions.join_next().await.is_some() {}
}

impl Worker {
    async fn handle(&mut self, command: Command) {
        let workspace = self.workspace.clone();
        let (journal, when) = (self.workspace.journal().clone(), workspace.now());
        match command {
            Command::Ask { question, page } => {
                self.interrupt().await;
                self.run =
                    Some(AbortOnDropHandle::new(tokio::spawn(workspace.answer(question, page))));
            }
            Command::Interrupt => self.interrupt().await,
            Command::Run { query, source } => self.spawn(workspace.run_query(query, source)),
            Command::Rerun(id) => match journal.read(|state| state.evidence(id).cloned()) {
                Some(old) => self.spawn(
                    workspace.run_query(old.request.query.clone(), Some(old.source.clone())),
                ),
                None => workspace.refuse(format!("there is no evidence {id}")),
            },
            Command::RunMissed(source) => self.spawn(workspace.run_missed(source)),
            Command::ListPages => self.spawn(async move {
                let (alerts, problems) = workspace.pages().await;
                workspace.tell(Update::Pages { alerts, problems });
            }),
            Command::Watch(true) if workspace.collector().is_empty() => {
                workspace.refuse("there are no sources to watch")
            }
            Command::Watch(on) => {
                workspace.tell(Update::Watching(on));
                self.watch = on.then(|| AbortOnDropHandle::new(tokio::spawn(workspace.watch())));
            }
            Command::Note(text) => {
                workspace.start(&text);
                journal.emit(EventKind::Noted { text, when });
            }
            Command::Dismiss(suspect) => workspace
                .dismiss_suspect(suspect)
                .await
                .unwrap_or_else(|error| workspace.refuse(error)),
            Command::Mark(state) => {
                workspace.mark_state(state).await.unwrap_or_else(|error| workspace.refuse(error));
                if state != IncidentState::Open {
                    self.spawn(async move { workspace.record_late_recoveries(None).await });
                }
            }
            Command::Inject { target, fault } => {
                let breakers = workspace.collector().board().breakers();
                breakers
                    .iter()
                    .filter(|breaker| breaker.status().component == target)
                    .for_each(|breaker| breaker.inject(fault));
            }
            Command::Resolve(confirmation) => {
                let outcome = workspace.resolve(confirmation).await;
                self.tasks.spawn(async move {
                    workspace.record_late_recoveries(None).await;
                    workspace.finish_command(outcome);
                });
            }
            Command::Verify(id) => {
                self.spawn(
                    async move { workspace.finish_command(workspace.verify_proposal(&id).await) },
                )
            }
            Command::Approve(id) => self.act(id, Decider::Human(local_user())),
            Command::Reject(id) => {
                drop(self.actions.spawn(async move { workspace.reject(&id).await.map(|()| None) }))
            }
            Command::Revoke => workspace.revoke().unwrap_or_else(|error| workspace.refuse(error)),
            Command::Restore => {
                let breakers = workspace.collector().board().breakers();
                breakers
                    .iter()
                    .filter(|breaker| breaker.status().injected.is_some())
                    .for_each(|breaker| breaker.inject(None));
            }
        }
    }

    fn act(&mut self, id: ProposalId, by: Decider) {
        let workspace = self.workspace.clone();
        self.actions.spawn(async move { Ok(workspace.carry_out(&id, by).await?.then_some(id)) });
    }

    fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        if self.tasks.len() >= MAX_TASKS {
            return self.workspace.refuse("too much is running; wait for some of it to finish");
        }
        self.tasks.spawn(task);
    }

    async fn interrupt(&mut self) {
        if let Some(run) = self.run.take() {
            run.abort();
            let _ = run.await;
        }
        let journal = self.workspace.journal();
        if journal.read(Investigation::is_running) {
            journal.draft("");
            journal.emit(EventKind::Interrupted);
        }
    }
}

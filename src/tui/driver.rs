//! The loop that joins the terminal, the engine and the clock to the [`App`]. It never waits on
//! anything but all of them at once.

use std::{ops::ControlFlow, time::Duration};

use anyhow::{Context, Result};
use chrono::Utc;
use crossterm::event::{Event, EventStream};
use futures::{StreamExt, future::OptionFuture};
use signal_hook::consts::SIGTSTP;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
    task::{AbortHandle, JoinSet},
    time::{Instant, MissedTickBehavior, interval, sleep, sleep_until},
};

use super::{
    Start,
    app::{App, Effect, Reply},
    jobs,
    panes::learning::Study,
    session::Opening,
    terminal::Terminal,
};
use crate::{
    domain::{Command, Update},
    engine::{Ending, Engine, Setup},
    learn::Progress,
};

/// A burst of updates is drawn at most this often. A key is drawn at once.
const FRAME: Duration = Duration::from_millis(25);
const PAGES_EVERY: Duration = Duration::from_secs(15);

enum Finished {
    /// With an opening, it replaces the investigation on screen.
    Opened(Result<Engine>, Option<Opening>),
    Replied(Result<Reply>),
}

pub struct Driver {
    setup: Setup,
    pub app: App,
    pub engine: Option<Engine>,
    /// Commands given before the first engine was ready.
    early: Vec<Command>,
    jobs: JoinSet<Finished>,
    learning: Option<AbortHandle>,
    progress: watch::Sender<Option<Progress>>,
    /// Engines that were left, and are finishing their work.
    pub closing: JoinSet<()>,
}

impl Driver {
    pub fn new(setup: Setup, start: Start) -> Self {
        let colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let app = App::new(jobs::opening(&setup, &start), colour, Utc::now());
        let (mut jobs, first) = (JoinSet::new(), setup.clone());
        jobs.spawn_blocking(move || Finished::Opened(jobs::start_engine(&first, start), None));
        Self {
            setup,
            app,
            engine: None,
            early: Vec::new(),
            jobs,
            learning: None,
            progress: watch::Sender::new(None),
            closing: JoinSet::new(),
        }
    }

    /// Returns with the terminal restored.
    pub async fn run(&mut self) -> Result<()> {
        let mut ending = Ending::listen()?;
        let mut stop = signal(SignalKind::from_raw(SIGTSTP))?;
        let mut terminal = Terminal::enter()?;
        let mut input = EventStream::new();
        let mut progress = self.progress.subscribe();
        let mut pages = interval(PAGES_EVERY);
        pages.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut drawn, mut due) = (Instant::now(), Some(Instant::now()));
        let mut urgent = true;
        loop {
            if urgent || (!self.app.is_frozen() && due.is_some_and(|due| due <= Instant::now())) {
                self.app.set_time(Utc::now());
                terminal.show(self.app.render(terminal.area()?), !self.app.is_frozen())?;
                (drawn, due, urgent) = (Instant::now(), None, false);
            }
            let thawed = !self.app.is_frozen();
            let tick = (self.app.next_change() - Utc::now()).to_std().unwrap_or_default();
            let ended = ending.asked();
            let (listing, connected) = (self.app.at_start(), self.engine.is_some());
            let updates = OptionFuture::from(self.engine.as_mut().map(|one| one.updates.recv()));
            tokio::select! {
                biased;
                _ = ended => return Ok(()),
                _ = stop.recv() => {
                    terminal.suspend()?;
                    urgent = true;
                }
                event = input.next() => {
                    let Some(Ok(event)) = event else { return Ok(()) };
                    if matches!(event, Event::Resize(..)) {
                        terminal.invalidate()?;
                    }
                    self.app.set_time(Utc::now());
                    self.app.input(event);
                    urgent = true;
                }
                () = sleep_until(due.unwrap_or(drawn)), if thawed && due.is_some() => {}
                Some(finished) = self.jobs.join_next() => {
                    // A job that was stopped has nothing to say, and the panic hook speaks for the rest.
                    if let Ok(finished) = finished && self.finish(finished)? {
                        pages.reset_immediately();
                    }
                }
                Ok(()) = progress.changed() => {
                    if let Some(step) = progress.borrow_and_update().clone() {
                        self.app.reply(Reply::Studying(step));
                    }
                }
                Some(update) = updates => {
                    self.app.set_time(Utc::now());
                    self.app.update(update.context("the engine stopped; `sentinel resume` carries on")?);
                }
                _ = pages.tick(), if listing && connected => self.send(Command::ListPages),
                () = sleep(tick), if thawed => {}
            }
            due = Some(drawn + FRAME);
            if let Some(panic) = terminal.take_panic() {
                self.app.reply(Reply::Failed(format!("A part of sentinel failed: {panic}")));
            }
            for effect in self.app.take_effects() {
                if self.perform(effect, &mut terminal)?.is_break() {
                    return Ok(());
                }
            }
        }
    }

    /// Returns whether there is a new engine.
    fn finish(&mut self, finished: Finished) -> Result<bool> {
        match finished {
            Finished::Opened(Err(error), None) => return Err(error),
            Finished::Opened(Ok(engine), opening) => {
                if let Some(old) = self.engine.replace(engine) {
                    self.closing.spawn(old.close());
                }
                opening.into_iter().for_each(|opening| self.app.reopen(opening));
                std::mem::take(&mut self.early).into_iter().for_each(|command| self.send(command));
                return Ok(true);
            }
            Finished::Replied(Ok(reply)) => self.app.reply(reply),
            Finished::Opened(Err(error), _) | Finished::Replied(Err(error)) => {
                self.app.reply(Reply::Failed(format!("{error:#}")));
            }
        }
        Ok(false)
    }

    fn perform(&mut self, effect: Effect, terminal: &mut Terminal) -> Result<ControlFlow<()>> {
        match effect {
            Effect::Send(command) => self.send(command),
            // The first engine is a moment away, and must not replace a later one.
            Effect::Open(_) if self.engine.is_none() => {
                self.app.reply(Reply::Failed("Still starting; try again.".to_owned()));
            }
            Effect::Open(destination) => {
                let first = self.setup.clone();
                self.jobs.spawn_blocking(move || match jobs::route(&first, destination) {
                    Ok((setup, start)) => {
                        let opening = jobs::opening(&setup, &start);
                        Finished::Opened(jobs::start_engine(&setup, start), Some(opening))
                    }
                    Err(error) => Finished::Replied(Err(error)),
                });
            }
            Effect::ListHistory => {
                let setup = self.setup.clone();
                self.work(move || jobs::history(&setup));
            }
            Effect::Study(study) => {
                // Learning can be stopped at any point; a correction is always carried through.
                self.learning.take().inspect(|earlier| earlier.abort());
                let stoppable = matches!(study, Study::Learn(_) | Study::Look);
                let job = jobs::study(self.setup.clone(), study, self.progress.clone());
                let job = self.jobs.spawn(async {
                    Finished::Replied(Ok(Reply::Studied(
                        job.await.map_err(|error| format!("{error:#}")),
                    )))
                });
                self.learning = stoppable.then_some(job);
            }
            Effect::Write { export, file, replace } => {
                let investigation = self.app.investigation().clone();
                self.work(move || jobs::write(&investigation, export, &file, replace));
            }
            Effect::Copy(text) => {
                terminal.copy(&text)?;
                if std::env::var_os("TMUX").is_some() {
                    self.jobs.spawn(async {
                        let copied = jobs::copy_through_tmux(text)
                            .await
                            .context("tmux may not have taken the copy");
                        Finished::Replied(copied.map(|()| {
                            Reply::Done(
                                "Copied to tmux's buffer, and sent to the clipboard.".to_owned(),
                            )
                        }))
                    });
                }
            }
            Effect::Bell => terminal.bell()?,
            Effect::Suspend => terminal.suspend()?,
            Effect::Quit => return Ok(ControlFlow::Break(())),
        }
        Ok(ControlFlow::Continue(()))
    }

    fn work(&mut self, job: impl FnOnce() -> Result<Reply> + Send + 'static) {
        self.jobs.spawn_blocking(|| Finished::Replied(job()));
    }

    fn send(&mut self, command: Command) {
        let Some(engine) = &self.engine else { return self.early.push(command) };
        if engine.commands.try_send(command).is_err() {
            self.app.update(Update::Refused("The engine is busy; try again.".to_owned()));
        }
    }
}

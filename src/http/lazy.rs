//! Something slow to set up, such as a token or a session, made when first needed.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use futures::future::{BoxFuture, FutureExt, Shared};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::domain::Failure;

/// It is made again no sooner than this: making it may prompt the user, or be costly.
const SHORTEST_LIFE: Duration = Duration::from_secs(3);
const DEADLINE: Duration = Duration::from_mins(1);

tokio::task_local! {
    /// Whether the current call is waiting for a [`Lazy`] value.
    static IS_IN_SETUP: watch::Sender<bool>;
}

/// Runs `call` for at most `timeout`, counted from the end of any wait for a [`Lazy`] value. That
/// wait, such as for a credential command, may take `setup_timeout`. The error is the timeout that
/// elapsed.
pub async fn timeout_excluding_setup<T>(
    timeout: Duration,
    setup_timeout: Duration,
    call: impl Future<Output = T>,
) -> Result<T, Duration> {
    let (sender, mut is_in_setup) = watch::channel(false);
    let timer = async {
        loop {
            let limit = if *is_in_setup.borrow_and_update() { setup_timeout } else { timeout };
            if !matches!(tokio::time::timeout(limit, is_in_setup.changed()).await, Ok(Ok(()))) {
                return limit;
            }
        }
    };
    tokio::select! {
        biased;
        output = IS_IN_SETUP.scope(sender, call) => Ok(output),
        elapsed = timer => Err(elapsed),
    }
}

type Attempt<T> = (Instant, Shared<BoxFuture<'static, Result<T, Failure>>>);

/// The making runs apart from the call that began it, so it outlives a short health probe.
pub struct Lazy<T>(Mutex<Option<Attempt<T>>>);

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone + Send + Sync + 'static> Lazy<T> {
    pub async fn get<F>(&self, make: impl FnOnce() -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>> + Send + 'static,
    {
        let start = || {
            let task = AbortOnDropHandle::new(tokio::spawn(tokio::time::timeout(DEADLINE, make())));
            let late = |_| Failure::unavailable("it was not ready after a minute");
            let made = async move { task.await.map_err(Failure::unavailable)?.map_err(late)? };
            (Instant::now(), made.boxed().shared())
        };
        self.discard_if(Result::is_err);
        let attempt = self.lock().get_or_insert_with(start).1.clone();
        if let Some(result) = attempt.peek() {
            return result.clone();
        }
        let _ = IS_IN_SETUP.try_with(|state| state.send_replace(true));
        let result = attempt.await;
        let _ = IS_IN_SETUP.try_with(|state| state.send_replace(false));
        result
    }

    /// It has stopped working, so the next call makes another.
    pub fn expire(&self) {
        self.discard_if(|_| true);
    }

    fn discard_if(&self, spent: fn(&Result<T, Failure>) -> bool) {
        self.lock()
            .take_if(|(at, made)| made.peek().is_some_and(spent) && at.elapsed() > SHORTEST_LIFE);
    }

    fn lock(&self) -> MutexGuard<'_, Option<Attempt<T>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

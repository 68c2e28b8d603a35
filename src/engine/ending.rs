//! The signals that ask a process to end. A front end catches them so that it can close its engine.

use futures::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Ending(Vec<Signal>);

impl Ending {
    /// From here on, none of them kills the process.
    pub fn listen() -> std::io::Result<Self> {
        let kinds =
            [SignalKind::terminate, SignalKind::hangup, SignalKind::interrupt, SignalKind::quit];
        kinds.into_iter().map(|kind| signal(kind())).collect::<Result<_, _>>().map(Self)
    }

    pub async fn asked(&mut self) {
        select_all(self.0.iter_mut().map(|one| Box::pin(one.recv()))).await;
    }
}

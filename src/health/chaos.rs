//! Injected faults. They act inside the breaker, so they count like real ones.

use std::time::Duration;

use tokio::{sync::watch, time::Instant};

use crate::domain::{Failure, Fault};

pub(super) struct Chaos {
    fault: watch::Sender<Option<(Fault, Instant)>>,
    /// The probe deadline: a slow call stays within it, and each half of a flap outlasts it.
    period: Duration,
}

impl Chaos {
    pub fn new(period: Duration) -> Self {
        Self { fault: watch::Sender::new(None), period }
    }

    pub fn set(&self, fault: Option<Fault>) {
        self.fault.send_replace(fault.map(|fault| (fault, Instant::now())));
    }

    /// Runs `call` as the fault allows, and heeds one injected or lifted while it waits.
    pub async fn around<T>(&self, call: impl Future<Output = T>) -> Result<T, Failure> {
        let mut changes = self.fault.subscribe();
        let mut call = std::pin::pin!(call);
        loop {
            let fault = *changes.borrow_and_update();
            let affected = async {
                self.suffer(fault).await?;
                Ok((&mut call).await)
            };
            tokio::select! {
                biased;
                _ = changes.changed() => {}
                result = affected => return result,
            }
        }
    }

    async fn suffer(&self, fault: Option<(Fault, Instant)>) -> Result<(), Failure> {
        let refusal = || Err(Failure::unavailable("connection refused (injected fault)"));
        match fault {
            None => Ok(()),
            Some((Fault::Kill, _)) => refusal(),
            Some((Fault::Hang, _)) => std::future::pending().await,
            Some((Fault::Slow, _)) => {
                tokio::time::sleep(self.period.mul_f64(0.75)).await;
                Ok(())
            }
            Some((Fault::Flap, since)) => {
                let phase = since.elapsed().div_duration_f64(self.period * 2) as u64;
                if phase.is_multiple_of(2) { refusal() } else { Ok(()) }
            }
        }
    }
}

//! The back end behind every kind of recorded data: it loads once, and answers off the runtime.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, OnceLock, mpsc},
};

use anyhow::Result;
use async_trait::async_trait;
use tokio::sync::oneshot;

use super::folder::DataFile;
use crate::{
    domain::{Capability, Failure, Request, Span},
    sources::{Backend, Dump, Reading},
};

pub(super) trait Contents: Sized + Send + Sync + 'static {
    const CAPABILITY: Capability;

    fn load(files: &[DataFile]) -> Result<Self>;

    fn answer(&self, request: &Request) -> Result<Reading, Failure>;

    fn spans(&self, _request: &Request) -> Vec<Span> {
        Vec::new()
    }
}

pub(super) struct Recorded<C> {
    files: Arc<[DataFile]>,
    contents: Arc<OnceLock<Result<C, Failure>>>,
    /// To a thread that ends with the back end.
    jobs: mpsc::Sender<Box<dyn FnOnce() + Send>>,
}

impl<C: Contents> Recorded<C> {
    /// None if there are no files.
    pub fn backend(files: impl IntoIterator<Item = DataFile>) -> Option<Arc<dyn Backend>> {
        let files: Arc<[_]> = files.into_iter().collect();
        (!files.is_empty()).then(|| {
            // A query holds all that it selects, and the allocator keeps what each thread has
            // freed. So queries take turns on one thread, which takes far less memory.
            let (jobs, queue) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
            std::thread::spawn(|| {
                queue.into_iter().for_each(|job| drop(catch_unwind(AssertUnwindSafe(job))));
            });
            Arc::new(Self { files, contents: Arc::default(), jobs }) as _
        })
    }

    async fn with<T: Send + 'static>(
        &self,
        request: &Request,
        work: fn(&C, &Request) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (files, contents) = (self.files.clone(), self.contents.clone());
        let request = request.clone();
        let (reply, answer) = oneshot::channel();
        let job = move || {
            let contents = contents.get_or_init(|| C::load(&files).map_err(unreadable));
            if !reply.is_closed() {
                let contents = contents.as_ref().map_err(Failure::clone);
                let _ = reply.send(contents.and_then(|contents| work(contents, &request)));
            }
        };
        let _ = self.jobs.send(Box::new(job));
        answer.await.map_err(|_| Failure::unavailable("sentinel failed while reading its data"))?
    }
}

#[async_trait]
impl<C: Contents> Backend for Recorded<C> {
    fn capabilities(&self) -> Vec<Capability> {
        vec![C::CAPABILITY]
    }

    /// It does not wait for loading: a large file is no outage.
    async fn probe(&self) -> Result<String, Failure> {
        match self.contents.get() {
            Some(Err(failure)) => Err(failure.clone()),
            _ => Ok(format!("recorded {}", C::CAPABILITY)),
        }
    }

    async fn read(&self, request: &Request) -> Result<Reading, Failure> {
        self.with(request, C::answer).await
    }

    async fn dump_spans(&self, request: &Request) -> Result<Dump<Span>, Failure> {
        let items = self.with(request, |contents, request| Ok(contents.spans(request))).await?;
        Ok(Dump { items, gaps: Vec::new() })
    }
}

pub(super) fn unreadable(error: anyhow::Error) -> Failure {
    Failure::unavailable(format!("{error:#}"))
}

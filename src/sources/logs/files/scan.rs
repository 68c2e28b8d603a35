//! Reads many logs at once, on all cores, in bounded memory.

use std::{
    num::NonZero,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use regex::bytes::Regex;
use tokio_util::sync::CancellationToken;

use super::{
    LogInput,
    blocks::Blocks,
    events::{Events, Tally},
};
use crate::{
    domain::Request,
    sources::logs::{Zone, job::Sink},
};

/// Each thread has its own tables, so this bounds memory too.
const MOST_THREADS: usize = 4;

enum Progress {
    Waiting,
    Reading(Blocks),
    Done,
}

pub(super) struct Scan<'a> {
    pub inputs: &'a [LogInput],
    pub zone: Zone,
    pub request: &'a Request,
    /// Matches somewhere in every event that can be of use.
    pub sieve: Option<&'a Regex>,
    /// Read only the first block of each log.
    pub glance: bool,
    pub stop: &'a CancellationToken,
}

impl Scan<'_> {
    /// The sink with every event in it, and a tally for each input.
    pub fn run<S: Sink>(&self, new_sink: impl Fn() -> S + Sync) -> (S, Vec<Tally>) {
        let logs: Vec<_> =
            self.inputs.iter().map(|_| Mutex::new((Progress::Waiting, Tally::default()))).collect();
        let claimed = AtomicUsize::new(0);
        let work = || {
            let (mut sink, mut block) = (new_sink(), Vec::new());
            let own = std::iter::repeat_with(|| claimed.fetch_add(1, Ordering::Relaxed));
            // A thread that finds no log of its own left helps with the others'.
            for index in own.take_while(|index| *index < logs.len()).chain(0..logs.len()) {
                self.drain(&self.inputs[index], &logs[index], &mut block, &mut sink);
            }
            sink
        };
        let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS);
        let sink = thread::scope(|scope| {
            let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
            let mut sink = work();
            for other in others {
                sink.merge(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            sink
        });
        let tallies =
            logs.into_iter().map(|log| log.into_inner().unwrap_or_else(PoisonError::into_inner).1);
        (sink, tallies.collect())
    }

    fn drain(
        &self,
        input: &LogInput,
        log: &Mutex<(Progress, Tally)>,
        block: &mut Vec<u8>,
        sink: &mut impl Sink,
    ) {
        let lock = || log.lock().unwrap_or_else(PoisonError::into_inner);
        let mut events = Events::new(input, self.zone, self.request.window, &self.request.scope);
        // A label can match where the text does not.
        let sieve = self.sieve.filter(|_| input.labels.is_empty()).cloned();
        while !self.stop.is_cancelled() && self.next_block(input, &mut lock().0, block, &mut events)
        {
            events.read(block, sieve.as_ref(), &mut |event| sink.take(event));
        }
        lock().1.merge(events.tally);
    }

    fn next_block(
        &self,
        input: &LogInput,
        progress: &mut Progress,
        block: &mut Vec<u8>,
        events: &mut Events,
    ) -> bool {
        let blocks = match std::mem::replace(progress, Progress::Done) {
            Progress::Waiting => input.open().map(Blocks::new),
            Progress::Reading(blocks) => Ok(blocks),
            Progress::Done => return false,
        };
        let read = blocks.and_then(|mut blocks| {
            let more = blocks.next(block, |lines| events.boundary(lines))?;
            events.tally.cut += std::mem::take(&mut blocks.cut_lines);
            if more && !self.glance {
                *progress = Progress::Reading(blocks);
            }
            Ok(more)
        });
        read.unwrap_or_else(|error| {
            events.tally.error = Some(error.to_string());
            false
        })
    }
}

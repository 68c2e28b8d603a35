//! Follows each request through the services.

use sentinel::domain::{Level, Span, SpanId, TraceId};

use super::{
    run::{Run, TICK, WINDOW_MINUTES},
    scrape::BUCKETS,
    services::{Operation, PAGES, named},
    story::Effect,
};

const REQUESTS_IN_A_TICK: f64 = 240.0;
/// One request in this many is traced and logged, and one failure in this many is logged.
const TRACED: u32 = 40;
const FAILURES_LOGGED: u32 = 8;
const MILLIS_IN_A_MINUTE: f64 = 60_000.0;

#[derive(Clone, Copy)]
struct Context {
    trace: u128,
    parent: Option<SpanId>,
    is_traced: bool,
    logs_failures: bool,
}

/// When a call ended, and with what error.
type Ending = (f64, Option<&'static str>);

impl Run {
    pub fn serve_visitors(&mut self, minute: f64) {
        let count = (REQUESTS_IN_A_TICK * self.jitter(0.12)) as u32;
        let in_window = minute > -f64::from(WINDOW_MINUTES);
        let pages: Vec<_> =
            PAGES.iter().flat_map(|(share, page)| vec![page; *share as usize]).collect();
        for _ in 0..count {
            let page = pages[self.dice.u32(..pages.len() as u32) as usize];
            let is_traced = in_window && self.dice.u32(..TRACED) == 0;
            let logs_failures = is_traced || (in_window && self.dice.u32(..FAILURES_LOGGED) == 0);
            let context =
                Context { trace: self.dice.u128(..), parent: None, is_traced, logs_failures };
            let start = minute - TICK * self.dice.f64();
            self.call(None, page, start, context);
        }
    }

    /// The caller's side: a client span around the network and the callee's handler.
    fn call(
        &mut self,
        caller: Option<&str>,
        operation: &Operation,
        start: f64,
        context: Context,
    ) -> Ending {
        let id = SpanId(self.dice.u64(1..));
        let network = 0.4 * self.jitter(0.5) / MILLIS_IN_A_MINUTE;
        let inner = Context { parent: caller.map(|_| id), ..context };
        let (end, error) = match (self.story.call)(operation.service, start, self.dice.f64()) {
            Effect::Unanswered(millis, error) => (start + millis / MILLIS_IN_A_MINUTE, Some(error)),
            effect => self.handle(operation, effect, start + network, inner),
        };
        let ending = (end + network, error);
        if let Some(caller) = caller {
            self.trace(id, caller, operation, start, ending, context);
        }
        ending
    }

    fn handle(
        &mut self,
        operation: &Operation,
        effect: Effect,
        start: f64,
        context: Context,
    ) -> Ending {
        let Operation { service, name, millis, calls } = *operation;
        let id = SpanId(self.dice.u64(1..));
        let tail = if self.dice.u32(..25) == 0 { 1.0 + 2.0 * self.dice.f64() } else { 1.0 };
        let delay = if let Effect::Slow(millis) = effect { millis } else { 0.0 };
        let mut end = start + (millis * tail * self.jitter(0.5) + delay) / MILLIS_IN_A_MINUTE;
        let mut problem = match effect {
            Effect::Throws(exception) => Some(exception.to_owned()),
            // It has always failed now and then.
            _ if service == "search" && self.dice.u32(..100) == 0 => {
                Some("QueryParseException: unbalanced quote in the search text".to_owned())
            }
            _ => None,
        };
        for next in calls {
            if problem.is_none() {
                let error;
                (end, error) =
                    self.call(Some(service), next, end, Context { parent: Some(id), ..context });
                problem = error.map(|error| format!("call to {} failed: {error}", next.service));
            }
        }
        let seconds = (end - start) * 60.0;
        self.count(service, seconds, problem.is_some());
        let ending = (end, problem.as_ref().map(|_| "status 500"));
        if !named(service).is_store() {
            self.trace(id, service, operation, start, ending, context);
            match &problem {
                Some(problem) if context.logs_failures => {
                    self.log_in_trace(end, service, Level::Error, problem, Some(context.trace));
                }
                _ => {}
            }
            if context.is_traced {
                self.log_request(end, service, name, problem.is_some(), seconds, context.trace);
            }
        }
        ending
    }

    fn count(&mut self, service: &str, seconds: f64, failed: bool) {
        let replica = self.dice.u32(..named(service).replicas) as usize;
        let pod = self.pods.iter_mut().filter(|pod| pod.service.name == service).nth(replica);
        let counters = &mut pod.expect("every replica has a pod").counters;
        *if failed { &mut counters.failed } else { &mut counters.succeeded } += 1.0;
        counters.seconds += seconds;
        counters.recent_calls += 1.0;
        for (count, bound) in counters.buckets.iter_mut().zip(BUCKETS) {
            *count += f64::from(seconds <= bound);
        }
    }

    fn trace(
        &mut self,
        id: SpanId,
        service: &str,
        operation: &Operation,
        start: f64,
        (end, error): Ending,
        context: Context,
    ) {
        let nanos = |minute| self.time(minute).timestamp_micros() * 1000;
        if context.is_traced && end <= 0.0 {
            self.spans.push(Span {
                trace: TraceId(context.trace),
                id,
                parent: context.parent,
                service: service.into(),
                name: operation.name.into(),
                peer: (service != operation.service).then(|| operation.service.into()),
                start_unix_nanos: nanos(start),
                end_unix_nanos: nanos(end),
                failed: error.is_some(),
            });
        }
    }
}

//! The loop that every controller runs in, for one term of leadership.
//!
//! A controller makes *passes*: it looks at all its caches, plans, and writes what differs. Any
//! change starts another pass, so bursts coalesce, and rules that span objects need no queue.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use k8s_openapi::jiff::Timestamp;

use super::events;
use super::retry::Retries;
use super::status::{Custom, Fields, Outcome, Report, Status};
use crate::reason::{Note, Reason};
use crate::runtime::cache::handle::{Cache, Loads, worst};
use crate::runtime::cache::object::{Body, Meta, Object, Resource};
use crate::runtime::cache::watch::{Phase, Watch};
use crate::runtime::client::api::{Api, is_outage};
use crate::runtime::client::error::{Error, Retry};
use crate::runtime::serve::metrics::Metrics;
use crate::runtime::wake::Wake;

const CONCURRENT_WRITES: usize = 8;
/// A pass with much to write starts over after this long if its inputs have changed.
const SLICE: Duration = Duration::from_millis(250);

pub struct Context {
    pub api: Api,
    pub wake: Wake,
    name: &'static str,
    retries: RefCell<Retries>,
    next_pass: Cell<Option<Instant>>,
    missing: RefCell<Vec<String>>,
    /// Standing warnings: those raised in the last complete pass, and in this one.
    raised: RefCell<[HashSet<(String, Note)>; 2]>,
    complete: Cell<bool>,
    quiet: Cell<bool>,
}

impl Context {
    pub fn new(api: Api, name: &'static str) -> Self {
        Self {
            api,
            name,
            wake: Wake::default(),
            retries: RefCell::default(),
            next_pass: Cell::default(),
            missing: RefCell::default(),
            raised: RefCell::default(),
            complete: Cell::default(),
            quiet: Cell::default(),
        }
    }

    pub fn metrics(&self) -> &Metrics {
        &self.api.process().metrics
    }

    pub fn watch<B: Body>(&self, watch: Watch) -> Cache<B> {
        Cache::start(&self.api, &self.wake, watch)
    }

    /// Makes passes until the process stops. One that is under way then starts no more writes.
    pub async fn drive(&self, mut pass: impl AsyncFnMut() -> Result<(), Error>) {
        let stop = &self.api.process().stop;
        while stop.run_until_cancelled(self.wake.wait(self.next_pass.take())).await.is_some() {
            let started = Instant::now();
            self.complete.set(true);
            let result = pass().await;
            if result.is_ok() && self.complete.get() {
                let [before, now] = &mut *self.raised.borrow_mut();
                *before = std::mem::take(now);
            }
            self.ended("", 0, result);
            self.retries.borrow_mut().tidy(started);
            self.metrics().reconciled(self.name, started.elapsed());
        }
    }

    /// Asks for a pass at `time`, even if nothing changes.
    pub fn again_at(&self, time: Instant) {
        self.next_pass.set(Some(self.next_pass.get().map_or(time, |earlier| earlier.min(time))));
    }

    /// The worst phase among `caches`. Says once which CRDs are being waited for.
    pub fn phase(&self, caches: &[&dyn Loads]) -> Phase {
        let phase = worst(caches);
        if phase == Phase::Failing {
            self.metrics().failed(self.name, Reason::WatchFailed);
        }
        if phase > Phase::Missing {
            self.complete.set(false);
            return phase;
        }
        let missing = caches.iter().filter(|cache| cache.phase() == Phase::Missing);
        let missing: Vec<_> = missing.map(|cache| cache.resource().name()).collect();
        let before = self.missing.replace(missing.clone());
        if missing.iter().any(|name| !before.contains(name)) {
            tracing::warn!(crds = missing.join(", "), "waiting for CRDs to be installed");
        } else if missing.is_empty() && !before.is_empty() {
            tracing::info!("the CRDs are installed");
        }
        self.metrics().set_waiting(self.name, !missing.is_empty());
        phase
    }

    /// Works on each item, a few at a time. One that fails backs off alone.
    pub async fn each<'a, T>(
        &self,
        items: impl IntoIterator<Item = (&'a Meta, T)>,
        work: impl AsyncFn(T) -> Result<(), Error>,
    ) {
        let (started, work) = (Instant::now(), &work);
        let worked = Cell::new(None);
        let go_on = |_: &_| {
            let interrupted = self.wake.is_set() && worked.get().is_some_and(|at: Instant| at.elapsed() > SLICE);
            let go_on = !interrupted && !self.api.process().stop.is_cancelled();
            self.complete.set(self.complete.get() && go_on);
            go_on
        };
        let attempt = |(meta, item): (&'a Meta, T)| {
            let worked = &worked;
            async move {
                let waits = self.retries.borrow().waits_until(&meta.uid, meta.generation, started);
                if let Some(due) = waits {
                    return self.again_at(due);
                }
                let mut work = std::pin::pin!(work(item));
                // The slice starts at the first request, so that every pass makes some headway.
                let result = std::future::poll_fn(|context| {
                    let poll = work.as_mut().poll(context);
                    if poll.is_pending() && worked.get().is_none() {
                        worked.set(Some(Instant::now()));
                    }
                    poll
                });
                self.ended(&meta.uid, meta.generation, result.await);
            }
        };
        stream::iter(items.into_iter().take_while(go_on)).for_each_concurrent(CONCURRENT_WRITES, attempt).await;
    }

    /// Works on each input, and writes the status that results.
    pub async fn each_input<'a, S, F: Fields, T>(
        &self,
        cache: &Cache<Custom<S, F>>,
        inputs: impl IntoIterator<Item = (&'a Object<Custom<S, F>>, T)>,
        work: impl AsyncFn(&'a Object<Custom<S, F>>, T) -> Result<Option<Report<F>>, Error>,
    ) where
        Custom<S, F>: Body,
    {
        let items = inputs.into_iter().map(|item| (&item.0.meta, item));
        self.each(items, async |(input, item)| {
            let (report, result) = match work(input, item).await {
                Ok(report) => (report, Ok(())),
                Err(error) => (
                    error.refusal().map(|note| Report::new(Outcome::Problem(note), input.fields().clone())),
                    Err(error),
                ),
            };
            if let Some(report) = report {
                self.report(cache, &input.meta, &input.body.status, &report).await?;
            }
            result
        })
        .await;
        let not_ready = cache.snapshot().iter().filter(|input| !input.body.status.is_ready()).count();
        self.metrics().set_not_ready(self.name, not_ready);
    }

    /// Writes status if it changed, and announces the problems that are new in it.
    pub async fn report<B: Body, F: Fields>(
        &self,
        cache: &Cache<B>,
        meta: &Meta,
        status: &Status<F>,
        report: &Report<F>,
    ) -> Result<(), Error> {
        let now = || Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        let Some(new) = status.after(report, meta.generation, now) else { return Ok(()) };
        cache.replace_status(meta, serde_json::to_value(new)?).await?;
        for note in status.news(report) {
            self.warn(cache.resource(), meta, note).await;
        }
        Ok(())
    }

    pub async fn warn(&self, resource: &Resource, about: &Meta, note: &Note) {
        events::log(resource, about, note);
        self.metrics().failed(self.name, note.reason);
        if !self.quiet.get() {
            events::publish(&self.api, resource, about, note).await;
        }
    }

    /// Warns of a state that no status shows, once for as long as passes keep raising it.
    pub async fn raise(&self, resource: &Resource, about: &Meta, note: &Note) {
        if self.is_news(about, note) {
            self.warn(resource, about, note).await;
        }
    }

    /// Like [`Self::raise`] for a state that may rightly last, so that a restart writes no Event.
    pub fn remark(&self, resource: &Resource, about: &Meta, note: &Note) {
        if self.is_news(about, note) {
            events::log(resource, about, note);
        }
    }

    fn is_news(&self, about: &Meta, note: &Note) -> bool {
        let (key, [before, now]) = ((about.name.clone(), note.clone()), &mut *self.raised.borrow_mut());
        !before.contains(&key) & now.insert(key)
    }

    /// Keeps warnings to the log.
    pub fn without_events(&self) {
        self.quiet.set(true);
    }

    fn ended(&self, key: &str, generation: i64, result: Result<(), Error>) {
        let mut retries = self.retries.borrow_mut();
        let Err(error) = result else { return retries.succeeded(key) };
        let now = Instant::now();
        let due = retries.failed(key, generation, error.retry(), now);
        self.again_at(due);
        // A stale read that rereading does not cure is something else, such as a CRD with no status.
        if error.retry() == Retry::Now && due - now < Duration::from_secs(2) {
            return tracing::debug!(error = error.to_string(), "reading again");
        }
        self.metrics().failed(self.name, error.reason());
        if !is_outage(&error) {
            tracing::warn!(error = error.to_string(), "a request failed; retrying");
        }
    }
}

//! One run of the work on one key: what it reads, the status that it writes, and what it announces.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;

use super::events::{self, Event, Kind, Outbox};
use super::meters::Meters;
use super::queue::{Queue, Read};
use crate::model::{
    Body, Custom, Fields, Key, Meta, Note, Object, Outcome, Reason, Report, Resource, fingerprint, key,
};
use crate::runtime::cache::crd::Check;
use crate::runtime::cache::{Cache, Loads};
use crate::runtime::client::Error;

/// After this long, an object's status says what it is waiting for.
const SLOW: Duration = Duration::from_secs(3);
const REQUEST_TROUBLE: [Reason; 3] = [Reason::RequestSlow, Reason::RequestFailed, Reason::RequestRefused];

/// What the jobs of one term share.
pub(super) struct Common {
    pub queue: Queue,
    pub meters: Meters,
    pub outbox: Outbox,
    pub publishes_events: Cell<bool>,
    /// The fingerprints of the standing problems that each job has announced.
    pub standing: RefCell<HashMap<Key, HashSet<u64>>>,
}

pub struct Job<'a> {
    pub key: Key,
    common: &'a Common,
    started: Instant,
    found_anything: Cell<bool>,
    again_at: Cell<Option<Instant>>,
    raised: RefCell<HashSet<u64>>,
    writing: RefCell<Option<String>>,
}

impl<'a> Job<'a> {
    pub(super) fn start(key: Key, common: &'a Common) -> Self {
        common.queue.forget_reads(&key);
        Self {
            key,
            common,
            started: Instant::now(),
            found_anything: Cell::default(),
            again_at: Cell::default(),
            raised: RefCell::default(),
            writing: RefCell::default(),
        }
    }

    pub(super) fn finish(self, result: Result<(), Error>) {
        let Common { queue, meters, standing, .. } = self.common;
        let now = Instant::now();
        meters.reconciled(now - self.started);
        let mut raised = self.raised.take();
        let earlier = standing.borrow_mut().remove(&self.key);
        match result {
            Ok(()) => queue.schedule().succeeded(&self.key, self.again_at.get(), now),
            Err(error) => {
                // It may not have got as far as raising them again.
                raised.extend(earlier.unwrap_or_default());
                let pause = queue.schedule().failed(&self.key, &error, fastrand::f64(), now);
                meters.request_failed(&self.key, &error, pause);
                if let Some(time) = self.again_at.get() {
                    queue.schedule().run_no_later_than(&self.key, time);
                }
            }
        }
        if !raised.is_empty() {
            standing.borrow_mut().insert(self.key.clone(), raised);
        }
        if !self.found_anything.get() {
            queue.forget_reads(&self.key);
        }
    }

    pub fn namespace(&self) -> &str {
        self.key.split_once('/').unwrap_or_default().0
    }

    pub fn name(&self) -> &str {
        self.key.split_once('/').unwrap_or_default().1
    }

    /// Reads an object, and runs this job again when it comes, changes or goes.
    pub fn read<B: Body>(&self, cache: &Cache<B>, namespace: &str, name: &str) -> Option<Rc<Object<B>>> {
        let key = key(namespace, name);
        self.common.queue.note_read(&self.key, cache, &Read::Object(&key));
        cache.by_key(&key).inspect(|_| self.found_anything.set(true))
    }

    /// Like [`Self::read`], for the object that has this job's namespace and name.
    pub fn read_own<B: Body>(&self, cache: &Cache<B>) -> Option<Rc<Object<B>>> {
        self.read(cache, self.namespace(), self.name())
    }

    /// Like [`Self::read`], for a whole group.
    pub fn read_group<B: Body>(&self, cache: &Cache<B>, group: &str) -> Vec<Rc<Object<B>>> {
        self.common.queue.note_read(&self.key, cache, &Read::Group(group));
        cache.members(group)
    }

    /// Asks for another run at `time`, even if nothing changes, and even if this run fails.
    pub fn again_at(&self, time: Instant) {
        self.again_at.set(Some(self.again_at.get().map_or(time, |earlier| earlier.min(time))));
    }

    /// Asks about the CRD of `inputs`. Without an answer, says why on `about`, and runs this job again later.
    pub async fn check_crd<B: Body>(&self, inputs: &Cache<B>, resource: &Resource, about: &Meta) -> Check {
        let check = inputs.check_crd().await;
        if let Check::Unknown { note, pause } = &check {
            note.iter().for_each(|note| self.raise(resource, about, note));
            self.again_at(Instant::now() + *pause);
        }
        check
    }

    /// Names the object that the next requests are about, in case they are slow.
    pub fn writing(&self, resource: &Resource, name: &str) {
        self.writing.replace(Some(format!("the {} {name:?}", resource.kind)));
    }

    /// Does `work` for one of our objects, and writes the status that results: its report, or why
    /// it failed, and meanwhile why it is taking long.
    pub async fn reconcile<S, F: Fields>(
        &self,
        cache: &Cache<Custom<S, F>>,
        input: &Object<Custom<S, F>>,
        work: impl Future<Output = Result<Option<Report<F>>, Error>>,
    ) -> Result<(), Error>
    where
        Custom<S, F>: Body,
    {
        let mut work = pin!(work);
        let result = match tokio::time::timeout(SLOW, &mut work).await {
            Ok(result) => result,
            Err(_) => tokio::join!(work, Box::pin(self.report_delay(cache, input))).0,
        };
        match result {
            Ok(Some(report)) => self.report(cache, input, &report).await,
            Ok(None) => Ok(()),
            Err(error) => {
                if let Some(note) = error.refusal() {
                    self.report(cache, input, &input.unchanged(Outcome::Problem(note))).await?;
                }
                Err(error)
            }
        }
    }

    async fn report_delay<S, F: Fields>(&self, cache: &Cache<Custom<S, F>>, input: &Object<Custom<S, F>>)
    where
        Custom<S, F>: Body,
    {
        // How the last try ended says more than that this one is slow too.
        if input.body.status.gives(&REQUEST_TROUBLE, input.meta.generation) {
            return;
        }
        let object = self.writing.borrow().clone().unwrap_or_else(|| "its outputs".into());
        let message = format!(
            "the API server has not answered a request about {object} for {SLOW:?}: look for a slow admission webhook"
        );
        let report = input.unchanged(Outcome::Waiting(Note::new(Reason::RequestSlow, message)));
        // The status that follows the work will fail the same way, and is retried.
        let _ = self.report(cache, input, &report).await;
    }

    /// Writes the status of `about` if it changed, and announces the problems that are new in it.
    pub async fn report<S, F: Fields>(
        &self,
        cache: &Cache<Custom<S, F>>,
        about: &Object<Custom<S, F>>,
        report: &Report<F>,
    ) -> Result<(), Error>
    where
        Custom<S, F>: Body,
    {
        let generation = about.meta.generation;
        let latest = cache.get(&about.meta.namespace, &about.meta.name);
        let latest = latest.filter(|latest| latest.meta.uid == about.meta.uid && latest.meta.generation == generation);
        let Object { meta, body: Custom { status, .. } } = &*latest.ok_or(Error::Stale)?;
        if status.shows(report, generation) {
            return Ok(());
        }
        let stored = cache.replace_status(meta, &status.after(report, generation, Timestamp::now())).await?;
        if stored.body.status.observed_generation.is_none() {
            return Err(Error::Pruned(cache.resource().name()));
        }
        for note in status.news(report) {
            // Failed requests have their own lines in the log, whose rate is limited.
            if !REQUEST_TROUBLE.contains(&note.reason) {
                events::log(cache.resource(), meta, note);
            }
            self.publish(Kind::Warning, cache.resource(), meta, note);
        }
        Ok(())
    }

    /// Publishes a Normal Event about something that has just been done. The caller logs it.
    pub fn inform(&self, resource: &Resource, about: &Meta, note: &Note) {
        if self.common.publishes_events.get() {
            self.common.outbox.push(Event::new(Kind::Normal, resource, about, note));
        }
    }

    /// Warns of something that has just happened.
    pub fn warn(&self, resource: &Resource, about: &Meta, note: &Note) {
        events::log(resource, about, note);
        self.publish(Kind::Warning, resource, about, note);
    }

    /// Warns of a state that no status shows, once for as long as this job keeps raising it. The
    /// Event is not repeated after a restart.
    pub fn raise(&self, resource: &Resource, about: &Meta, note: &Note) {
        if self.is_news(about, note) {
            events::log(resource, about, note);
            self.publish(Kind::Standing, resource, about, note);
        }
    }

    /// Like [`Self::raise`], for a `message` that must be a whole line of the log, with nothing cut.
    pub fn raise_verbatim(&self, resource: &Resource, about: &Meta, reason: Reason, message: &str) {
        let note = Note::new(reason, message);
        if self.is_news(about, &note) {
            tracing::warn!(reason = reason.as_str(), "{message}");
            self.publish(Kind::Standing, resource, about, &note);
        }
    }

    /// Like [`Self::raise`] with no Event, for a state that may rightly last.
    pub fn remark(&self, resource: &Resource, about: &Meta, note: &Note) {
        if self.is_news(about, note) {
            events::log(resource, about, note);
        }
    }

    fn is_news(&self, about: &Meta, note: &Note) -> bool {
        let problem = fingerprint((&about.name, note));
        let was_standing = self.common.standing.borrow().get(&self.key).is_some_and(|all| all.contains(&problem));
        let is_first_in_this_run = self.raised.borrow_mut().insert(problem);
        is_first_in_this_run && !was_standing
    }

    fn publish(&self, kind: Kind, resource: &Resource, about: &Meta, note: &Note) {
        self.common.meters.count(note.reason);
        if self.common.publishes_events.get() {
            self.common.outbox.push(Event::new(kind, resource, about, note));
        }
    }
}

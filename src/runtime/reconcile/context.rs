//! The loop that runs a controller's jobs, for one term of leadership.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Instant;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;

use super::events::Outbox;
use super::job::{Common, Job};
use super::meters::Meters;
use super::queue::Queue;
use crate::model::{Body, Custom, Fields, Key, Object, Reason};
use crate::runtime::cache::{Cache, Loads, Phase, Watch, worst};
use crate::runtime::client::{Api, Error};
use crate::runtime::metrics::Metrics;
use crate::runtime::wake::Wake;

pub struct Context {
    pub api: Api,
    wake: Wake,
    common: Common,
    not_ready: Rc<Cell<i64>>,
    phase_changes: Cell<Option<u64>>,
    missing_crds: RefCell<Vec<String>>,
    first_job_done: CancellationToken,
}

impl Context {
    /// `wake` is the one that the controller's caches were started with.
    pub fn new(api: &Api, wake: &Wake, name: &'static str, first_job_done: CancellationToken) -> Self {
        Self {
            api: api.clone(),
            wake: wake.clone(),
            common: Common {
                queue: Queue::new(wake),
                meters: Meters::new(&api.process().metrics, name),
                outbox: Outbox::default(),
                publishes_events: Cell::new(true),
                standing: RefCell::default(),
            },
            not_ready: Rc::default(),
            phase_changes: Cell::default(),
            missing_crds: RefCell::default(),
            first_job_done,
        }
    }

    pub fn metrics(&self) -> &Metrics {
        &self.api.process().metrics
    }

    pub fn queue(&self) -> Queue {
        self.common.queue.clone()
    }

    /// Starts a cache that only the leader needs.
    pub fn watch<B: Body>(&self, watch: Watch<B>) -> Cache<B> {
        Cache::start(&self.api, &self.wake, watch)
    }

    /// Without Events, warnings are only logged.
    pub fn publish_events(&self, on: bool) {
        self.common.publishes_events.set(on);
    }

    /// Makes each of the controller's own objects a job, which runs whenever the object changes.
    pub fn work_on<S, F: Fields>(&self, inputs: &Cache<Custom<S, F>>)
    where
        Custom<S, F>: Body,
    {
        self.count_not_ready(inputs);
        let queue = self.queue();
        inputs
            .on_change(move |change| if change.is_edit() { queue.add_now(change.key) } else { queue.add(change.key) });
    }

    /// Keeps the gauge of objects that are not Ready, for a controller that queues its jobs itself.
    pub fn count_not_ready<S, F: Fields>(&self, inputs: &Cache<Custom<S, F>>)
    where
        Custom<S, F>: Body,
    {
        let not_ready = self.not_ready.clone();
        let count = |input: Option<&Object<Custom<S, F>>>| input.map_or(0, |it| i64::from(!it.body.status.is_ready()));
        inputs.on_change(move |change| not_ready.update(|total| total + count(change.new) - count(change.old)));
    }

    /// The worst phase among `caches`, which must be all that the controller has. When any phase has
    /// changed, the jobs that read a cache run again.
    pub fn phase(&self, caches: &[&dyn Loads]) -> Phase {
        self.phase_beside(caches, &[])
    }

    /// Like [`Self::phase`], where only some jobs need the `optional` caches.
    pub fn phase_beside(&self, caches: &[&dyn Loads], optional: &[&dyn Loads]) -> Phase {
        let phase = worst(caches);
        let changes = Some(caches.iter().chain(optional).map(|cache| cache.phase_changes()).sum());
        if self.phase_changes.replace(changes) != changes {
            self.common.queue.add_all_readers();
            match phase {
                Phase::Failing => self.common.meters.count(Reason::WatchFailed),
                Phase::Loading => {}
                Phase::Synced | Phase::Missing => self.announce_missing_crds(caches),
            }
        }
        phase
    }

    fn announce_missing_crds(&self, caches: &[&dyn Loads]) {
        let missing = caches.iter().filter(|cache| cache.phase() == Phase::Missing);
        let missing: Vec<_> = missing.map(|cache| cache.resource().name()).collect();
        let before = self.missing_crds.replace(missing.clone());
        if missing.iter().any(|name| !before.contains(name)) {
            tracing::warn!(crds = missing.join(", "), "waiting for CRDs to be installed");
        } else if missing.is_empty() && !before.is_empty() {
            tracing::info!("the CRDs are installed");
        }
        self.common.meters.set_waiting(!missing.is_empty());
    }

    /// Runs `work` for each job that falls due, while `may_start` says that the caches allow it.
    /// When the process stops, the jobs that are under way finish, and then their Events are sent.
    pub async fn drive(&self, may_start: impl Fn() -> bool, work: impl AsyncFn(&Job) -> Result<(), Error>) {
        let finished = CancellationToken::new();
        let jobs = async {
            self.run_jobs(may_start, work).await;
            finished.cancel();
        };
        tokio::join!(jobs, self.common.outbox.run(&self.api, &finished));
    }

    async fn run_jobs(&self, may_start: impl Fn() -> bool, work: impl AsyncFn(&Job) -> Result<(), Error>) {
        let Common { queue, meters, .. } = &self.common;
        let mut stopped = std::pin::pin!(self.api.process().stop.cancelled());
        let mut running = FuturesUnordered::new();
        // The count means little until every object has been looked at once.
        let mut counts = false;
        loop {
            let mut due = None;
            if may_start() {
                let now = Instant::now();
                let starting = std::iter::from_fn(|| queue.schedule().next(now));
                running.extend(starting.map(|key| self.run_job(key, &work)));
                counts |= queue.schedule().has_caught_up(now);
                due = queue.schedule().next_due(now);
            }
            if counts {
                meters.set_not_ready(self.not_ready.get());
            }
            tokio::select! {
                biased;
                () = &mut stopped => break,
                // Jobs with nothing to write never wait, and must not keep the watches from running.
                Some(()) = running.next() => tokio::task::coop::consume_budget().await,
                () = self.wake.wait(due) => {}
            }
        }
        while running.next().await.is_some() {}
    }

    async fn run_job(&self, key: Key, work: &impl AsyncFn(&Job) -> Result<(), Error>) {
        let job = Job::start(key, &self.common);
        let result = work(&job).await;
        job.finish(result);
        self.first_job_done.cancel();
    }
}

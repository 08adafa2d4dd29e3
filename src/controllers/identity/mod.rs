//! Keeps one line in `kube-system/aws-auth` for each IAMIdentityMapping, beside everyone else's,
//! or an AccessEntry, or both.
//!
//! This folder only watches, reads and writes. `access` decides, and words what there is to say.

mod announce;
mod dry_run;
mod entry_job;
mod entry_writes;
mod flags;
mod ledger_job;
mod map_job;
mod statuses;
mod view;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use crate::access::Engine;
use crate::access::entries::Freshness;
use crate::model::Key;
use crate::runtime::cache::{Loads, Phase};
use crate::runtime::client::Error;
use crate::runtime::reconcile::{Context, Job, Reconciler, Verdict};
use announce::Gauges;
use dry_run::DryRun;
use entry_writes::EntryWrites;
use statuses::Statuses;

pub use flags::Flags;
pub use view::View;

/// The job that plans and writes the map. A job with an object's key writes that mapping's status, or that AccessEntry.
const MAP_JOB: &str = "aws-auth";
const LEDGER_JOB: &str = "ledger";
/// The job that asks for a plan after a pause, so that a move of many mappings is planned only now and then.
const PAUSE_JOB: &str = "pause";
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// A plan costs more with each mapping, so during a large move the pause grows with those that are under way.
const PAUSE_PER_MAPPING: Duration = Duration::from_millis(1);

impl Reconciler for View {
    fn lead<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, ()> {
        Identity::new(context, self).run().boxed_local()
    }

    fn judge(&self, object: &str) -> Result<Verdict, Error> {
        self.admit(object)
    }

    fn judged_from(&self) -> Vec<&dyn Loads> {
        self.caches()
    }
}

struct Identity<'a> {
    context: &'a Context,
    view: &'a View,
    statuses: Rc<Statuses>,
    entry_writes: EntryWrites<'a>,
    engine: Rc<RefCell<Engine>>,
    gauges: Gauges,
    dry_run: DryRun<'a>,
    /// The mappings that waited for ACK, or for a write of their entry, in the last plan.
    moving: Cell<usize>,
    /// Lines waited for the ledger in the last plan.
    awaits_ledger: Cell<bool>,
}

impl<'a> Identity<'a> {
    fn new(context: &'a Context, view: &'a View) -> Self {
        Self {
            context,
            view,
            statuses: Rc::new(Statuses::new(context.queue())),
            entry_writes: EntryWrites::new(&view.entries.cache, &view.settings.entries.namespace, context.queue()),
            engine: Rc::new(Engine::new(view.settings.clone()).into()),
            gauges: Gauges::new(context.metrics()),
            dry_run: DryRun::new(context, view),
            moving: Cell::default(),
            awaits_ledger: Cell::default(),
        }
    }

    async fn run(self) {
        let Self { context, view, .. } = self;
        context.count_not_ready(&view.mappings);
        self.plan_on_changes();
        // The chart's mappings do not wait for the CRD: they are the way back in.
        let caches = view.caches();
        let optional: [&dyn Loads; 3] = [&view.ledger.cache, &view.entries.cache, &view.bindings.cache];
        let may_start = || {
            let is_loaded = context.phase_beside(&caches, &optional) <= Phase::Missing;
            is_loaded && view.ledger.freshness() != Freshness::Loading
        };
        let work = async |job: &Job| match &*job.key {
            MAP_JOB => self.reconcile_map(job).await,
            LEDGER_JOB => self.write_ledger(job).await,
            PAUSE_JOB => self.plan_after_pause().await,
            _ if job.namespace().is_empty() => self.statuses.write(job, &view.mappings).await,
            _ => self.write_entry(job).await,
        };
        context.drive(may_start, work).await;
    }

    fn plan_on_changes(&self) {
        let queue = self.context.queue();
        let job = Key::from(MAP_JOB);
        queue.make_urgent(&job);
        let plan_again = move || queue.add_now(&job);
        plan_again();
        let on_map_change = plan_again.clone();
        self.view.maps.on_change(move |_| on_map_change());
        let queue = self.context.queue();
        let plan_soon = move || queue.add_now(&PAUSE_JOB.into());
        let on_entry_change = plan_soon.clone();
        self.view.entries.cache.on_change(move |_| on_entry_change());
        let on_ledger_change = plan_soon.clone();
        self.view.ledger.cache.on_change(move |_| on_ledger_change());
        let on_admin_change = plan_soon.clone();
        self.view.bindings.cache.on_change(move |change| {
            if change.both().any(|binding| !binding.body.is_empty()) {
                on_admin_change();
            }
        });
        let statuses = self.statuses.clone();
        let engine = self.engine.clone();
        self.view.mappings.on_change(move |change| {
            let leaving = change.both().last().filter(|last| change.new.is_none() || last.meta.is_deleting());
            if let Some(object) = leaving {
                engine.borrow_mut().note_deleted(object);
            }
            if change.is_edit() {
                plan_again();
            } else if !statuses.expects(change) {
                plan_soon();
            }
        });
    }

    async fn plan_after_pause(&self) -> Result<(), Error> {
        let mappings = u32::try_from(self.moving.get()).unwrap_or(u32::MAX);
        tokio::time::sleep(SHORTEST_PAUSE.max(PAUSE_PER_MAPPING * mappings)).await;
        self.context.queue().add_now(&MAP_JOB.into());
        Ok(())
    }
}

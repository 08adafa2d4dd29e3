//! Discloses each Vendor with an Active profile as a Subprocessor of the same name.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::json;

use crate::model::{Custom, Key, Report, UID_LABEL};
use crate::runtime::cache::crd::Check;
use crate::runtime::cache::{Cache, Phase, Watch};
use crate::runtime::client::{Api, Error};
use crate::runtime::reconcile::{Context, Job, Reconciler};
use crate::runtime::wake::Wake;
use crate::vendors::api::{
    self, Disclosure, SUBPROCESSOR, StoredSubprocessor, StoredVendor, SubprocessorFields, SubprocessorSpec, VENDOR,
    VendorFields, VendorSpec,
};
use crate::vendors::notice::{Notice, notice};
use crate::vendors::plan::{self, Action};

/// Milo's own controller puts this on every Vendor, and is no longer there to take it off.
const UPSTREAM_FINALIZER: &str = "compliance.miloapis.com/vendor-protection";

pub struct Compliance {
    vendors: Cache<Custom<VendorSpec, VendorFields>>,
    subprocessors: Cache<Custom<SubprocessorSpec, SubprocessorFields>>,
    /// The Subprocessors that a write was sent for, as they were, until notice has been given.
    before_change: RefCell<HashMap<Key, Rc<StoredSubprocessor>>>,
}

impl Reconciler for Compliance {
    fn lead<'a>(&'a self, context: &'a Context) -> LocalBoxFuture<'a, ()> {
        context.work_on(&self.vendors);
        // A Subprocessor's name is a job even if its Vendor went during downtime.
        let queue = context.queue();
        self.subprocessors.on_change(move |change| queue.add(change.key));
        let may_start = || context.phase(&[&self.vendors, &self.subprocessors]) == Phase::Synced;
        context.drive(may_start, async |job| self.reconcile(job).await).boxed_local()
    }
}

impl Compliance {
    pub fn open(api: &Api, wake: &Wake) -> Self {
        Self {
            vendors: Cache::start(api, wake, Watch::all(VENDOR).input().guarded().limited(api::LIMITS)),
            subprocessors: Cache::start(api, wake, Watch::all(SUBPROCESSOR)),
            before_change: RefCell::default(),
        }
    }

    async fn reconcile(&self, job: &Job<'_>) -> Result<(), Error> {
        self.give_notice(job);
        let found = job.read_own(&self.subprocessors);
        match (job.read_own(&self.vendors), found.as_ref()) {
            (Some(vendor), found) => job.reconcile(&self.vendors, &vendor, self.provide(job, &vendor, found)).await,
            (None, Some(orphan)) if plan::is_ours(orphan) && !orphan.meta.is_deleting() => {
                self.withdraw_orphan(job, orphan).await
            }
            (None, _) => Ok(()),
        }
    }

    async fn withdraw_orphan(&self, job: &Job<'_>, orphan: &Rc<StoredSubprocessor>) -> Result<(), Error> {
        // When both are restored together, the Vendor's watch may be the slower one.
        match self.vendors.fetch("", &orphan.meta.name).await? {
            Some(_) => Err(Error::Stale),
            None => self.withdraw_deleted(job, orphan).await.map(drop),
        }
    }

    /// Withdraws only if the Vendor itself was deleted, and does not just go with its CRD. False if that is not known yet.
    async fn withdraw_deleted(&self, job: &Job<'_>, subprocessor: &Rc<StoredSubprocessor>) -> Result<bool, Error> {
        let meta = &subprocessor.meta;
        match job.check_crd(&self.vendors, &SUBPROCESSOR, meta).await {
            Check::Live if self.vendors.crd().covers(meta) => self.withdraw(job, subprocessor).await?,
            Check::Live | Check::NotLive => job.raise(&SUBPROCESSOR, meta, &plan::orphaned(&meta.name)),
            Check::Unknown { .. } => return Ok(false),
        }
        Ok(true)
    }

    async fn create(&self, name: &str) -> Result<Rc<StoredSubprocessor>, Error> {
        let crd = self.vendors.crd();
        let labels = crd.label().map(|uid| json!({UID_LABEL: uid}));
        let new = json!({"metadata": {"name": name, "labels": labels}, "spec": {"vendorRef": name}});
        self.subprocessors.create("", &new).await
    }

    /// A Vendor that is restored under a new CRD takes its Subprocessor back.
    async fn take_back(&self, found: &Rc<StoredSubprocessor>) -> Result<Rc<StoredSubprocessor>, Error> {
        let crd = self.vendors.crd();
        match crd.label().filter(|_| !crd.covers(&found.meta)) {
            Some(uid) => self.subprocessors.merge(&found.meta, json!({"metadata": {"labels": {UID_LABEL: uid}}})).await,
            None => Ok(found.clone()),
        }
    }

    async fn withdraw(&self, job: &Job<'_>, subprocessor: &Rc<StoredSubprocessor>) -> Result<(), Error> {
        self.expect_change(job, subprocessor, None);
        self.subprocessors.delete(&subprocessor.meta).await?;
        self.give_notice(job);
        Ok(())
    }

    async fn publish(
        &self,
        job: &Job<'_>,
        subprocessor: &Rc<StoredSubprocessor>,
        public: &Report<SubprocessorFields>,
    ) -> Result<(), Error> {
        self.expect_change(job, subprocessor, public.fields.disclosure.as_ref());
        job.report(&self.subprocessors, subprocessor, public).await?;
        self.give_notice(job);
        Ok(())
    }

    fn expect_change(&self, job: &Job<'_>, subprocessor: &Rc<StoredSubprocessor>, next: Option<&Disclosure>) {
        if subprocessor.fields().disclosure.as_ref() != next {
            self.before_change.borrow_mut().insert(job.key.clone(), subprocessor.clone());
        }
    }

    /// Goes by what is stored, so a write whose reply was lost gets its notice when the watch shows it.
    fn give_notice(&self, job: &Job<'_>) {
        let Some(was) = self.before_change.borrow().get(&job.key).cloned() else { return };
        let name = job.name();
        let stored = self.subprocessors.get("", name).filter(|stored| !stored.meta.is_deleting());
        let now = stored.as_ref().and_then(|stored| stored.fields().disclosure.as_ref());
        let Some(Notice { what, fields, before, after, event }) = notice(name, was.fields().disclosure.as_ref(), now)
        else {
            return;
        };
        self.before_change.borrow_mut().remove(&job.key);
        tracing::info!(vendor = name, fields, before, after, "{what}");
        match self.vendors.get("", name) {
            Some(vendor) => job.inform(&VENDOR, &vendor.meta, &event),
            None => job.inform(&SUBPROCESSOR, &was.meta, &event),
        }
    }

    async fn provide(
        &self,
        job: &Job<'_>,
        vendor: &StoredVendor,
        found: Option<&Rc<StoredSubprocessor>>,
    ) -> Result<Option<Report<VendorFields>>, Error> {
        let name = &vendor.meta.name;
        let (action, report) = plan::plan(vendor, found.map(Rc::as_ref));
        job.writing(&SUBPROCESSOR, name);
        match (action, found) {
            (Action::Publish(public), Some(found)) => self.publish(job, &self.take_back(found).await?, &public).await?,
            (Action::Publish(public), None) => self.publish(job, &self.create(name).await?, &public).await?,
            (Action::Withdraw, Some(found)) if vendor.meta.is_deleting() => {
                let is_settled = self.withdraw_deleted(job, found).await?;
                if !is_settled {
                    return Ok(None);
                }
            }
            (Action::Withdraw, Some(found)) => self.withdraw(job, found).await?,
            _ => {}
        }
        if !vendor.meta.is_deleting() {
            return Ok(Some(report));
        }
        let kept: Vec<_> = vendor.meta.finalizers.iter().filter(|f| *f != UPSTREAM_FINALIZER).collect();
        if kept.len() < vendor.meta.finalizers.len() {
            self.vendors.merge(&vendor.meta, json!({"metadata": {"finalizers": kept}})).await?;
        }
        Ok(None)
    }
}

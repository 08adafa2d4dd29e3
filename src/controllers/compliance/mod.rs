//! Discloses each Vendor with an Active profile as a Subprocessor of the same name.

mod api;
mod plan;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use serde_json::json;

use api::{
    SUBPROCESSOR, StoredSubprocessor, StoredVendor, SubprocessorFields, SubprocessorSpec, VENDOR, VendorFields,
    VendorSpec,
};
use plan::Action;

use crate::runtime::cache::handle::Cache;
use crate::runtime::cache::watch::{Phase, Watch};
use crate::runtime::client::error::Error;
use crate::runtime::reconcile::context::Context;
use crate::runtime::reconcile::status::{Custom, Report, Status};

/// Milo's own controller puts this on every Vendor, and is no longer there to take it off.
const UPSTREAM_FINALIZER: &str = "compliance.miloapis.com/vendor-protection";

pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![api::Vendor::crd(), api::Subprocessor::crd()]
}

struct Compliance<'a> {
    context: &'a Context,
    vendors: Cache<Custom<VendorSpec, VendorFields>>,
    subprocessors: Cache<Custom<SubprocessorSpec, SubprocessorFields>>,
}

pub async fn run(context: Context) {
    let compliance = Compliance {
        context: &context,
        vendors: context.watch(Watch::all(VENDOR)),
        subprocessors: context.watch(Watch::all(SUBPROCESSOR)),
    };
    context.drive(async || compliance.pass().await).await;
}

impl Compliance<'_> {
    async fn pass(&self) -> Result<(), Error> {
        if self.context.phase(&[&self.vendors, &self.subprocessors]) != Phase::Synced {
            return Ok(());
        }
        let (vendors, subprocessors) = (self.vendors.snapshot(), self.subprocessors.snapshot());
        let orphans = subprocessors
            .iter()
            .filter(|s| plan::is_ours(s) && !s.meta.is_deleting() && vendors.get("", &s.meta.name).is_none());
        self.context.each(orphans.map(|s| (&s.meta, s)), async |orphan| self.withdraw_orphan(orphan).await).await;
        let pairs = vendors.iter().map(|vendor| (vendor, subprocessors.get("", &vendor.meta.name)));
        self.context.each_input(&self.vendors, pairs, async |vendor, found| self.reconcile(vendor, found).await).await;
        Ok(())
    }

    async fn withdraw_orphan(&self, orphan: &StoredSubprocessor) -> Result<(), Error> {
        // When both are restored together, the Vendor's watch may be the slower one.
        match self.vendors.fetch("", &orphan.meta.name).await? {
            Some(_) => Err(Error::Stale),
            None => self.withdraw(orphan).await,
        }
    }

    async fn withdraw(&self, subprocessor: &StoredSubprocessor) -> Result<(), Error> {
        self.subprocessors.delete(&subprocessor.meta).await?;
        tracing::info!(vendor = subprocessor.meta.name, "withdrawn");
        Ok(())
    }

    async fn reconcile(
        &self,
        vendor: &StoredVendor,
        found: Option<&StoredSubprocessor>,
    ) -> Result<Option<Report<VendorFields>>, Error> {
        let name = &vendor.meta.name;
        let (action, report) = plan::plan(vendor, found);
        match (action, found) {
            (Action::Publish(public), Some(found)) => {
                self.context.report(&self.subprocessors, &found.meta, &found.body.status, &public).await?;
            }
            (Action::Publish(public), None) => {
                let created = self
                    .subprocessors
                    .create("", json!({"metadata": {"name": name}, "spec": {"vendorRef": name}}))
                    .await?;
                self.context.report(&self.subprocessors, &created, &Status::default(), &public).await?;
                tracing::info!(vendor = name, "disclosed");
            }
            (Action::Withdraw, Some(found)) => self.withdraw(found).await?,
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

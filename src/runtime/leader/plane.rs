//! A control plane: an API server, the controllers that run against it, and one Lease on it.

use std::rc::Rc;
use std::time::Duration;

use futures::future::{LocalBoxFuture, join_all};
use tokio::sync::mpsc;
use tracing::Instrument;

use super::fence::Fence;
use super::lease::Campaign;
pub use super::lease::Election;
use crate::runtime::Process;
use crate::runtime::client::api::Api;
use crate::runtime::reconcile::context::Context;

/// How long writes that are under way may take to finish when the process stops.
const DRAIN: Duration = Duration::from_secs(5);

pub struct Task {
    pub name: &'static str,
    pub run: Box<dyn Fn(Context) -> LocalBoxFuture<'static, ()>>,
}

pub struct Plane {
    pub api: Api,
    /// None when leader election is off.
    pub election: Option<Election>,
    pub tasks: Vec<Task>,
}

impl Plane {
    /// Runs until the process stops. An error is a wrong configuration found at start.
    pub fn run(self, process: &Rc<Process>) -> impl Future<Output = Result<(), String>> + use<> {
        let (process, hold) = (process.clone(), process.readiness.hold());
        async move {
            process.metrics.set_leader(self.api.plane(), false);
            let Some(election) = &self.election else {
                drop(hold);
                self.term(&self.api, std::future::pending()).await;
                return Ok(());
            };
            let mut campaign = Campaign::new(&self.api, election);
            process.stop.run_until_cancelled(campaign.check()).await.transpose()?;
            drop(hold);
            let (won, mut terms) = mpsc::unbounded_channel::<Fence>();
            let lead = async {
                while let Some(Some(fence)) = process.stop.run_until_cancelled(terms.recv()).await {
                    let api = self.api.behind(fence.clone());
                    self.term(&api, fence.closed()).await;
                }
            };
            tokio::select! {
                () = campaign.run(|fence| drop(won.send(fence))) => {}
                () = lead => {}
            }
            campaign.release().await;
            Ok(())
        }
    }

    /// Runs the controllers, with caches of their own, until `lost` or until they have drained.
    async fn term(&self, api: &Api, lost: impl Future<Output = ()>) {
        let (plane, process) = (api.plane(), api.process());
        tracing::info!(plane, server = api.server(), "leading");
        process.metrics.set_leader(plane, true);
        let controllers = self.tasks.iter().map(|task| {
            let span = tracing::error_span!("reconcile", controller = task.name);
            (task.run)(Context::new(api.clone(), task.name)).instrument(span)
        });
        let drained = async {
            process.stop.cancelled().await;
            tokio::time::sleep(DRAIN).await;
        };
        tokio::select! {
            () = lost => tracing::warn!(plane, "no longer leading; campaigning again"),
            _ = join_all(controllers) => {}
            () = drained => {}
        }
        process.metrics.set_leader(plane, false);
        self.tasks.iter().for_each(|task| process.metrics.forget(task.name));
    }
}
